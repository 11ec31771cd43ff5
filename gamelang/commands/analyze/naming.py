"""Converts strategies, frequencies and witnesses from arrays to dicts whose keys are the user's own names."""

from functools import cached_property
from typing import Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.hull import Mixture
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, format_label

_MOST_ENTRIES = 100_000  # a larger strategy or witness is left to `--out` and the Python API


class Namer:
    """Names the entries of one game's arrays. Each method returns None for an array that is too large to print."""

    def __init__(self, game: Game, counts: str = "actions") -> None:
        self._game = game
        self._counts = counts

    def frequencies(self, point: np.ndarray) -> dict[str, float] | None:
        """Returns the coordinates of a point that are not 0, by name."""
        nonzero = np.flatnonzero(point)
        if len(nonzero) > _MOST_ENTRIES:
            return None
        return {self._coordinate_names[index]: float(point[index]) for index in nonzero}

    def strategy(self, seat: int, strategy: np.ndarray) -> dict[str, float] | None:
        """Returns the probability of each `state.action` that is played in a state with a choice.

        Args:
            seat: 0 for P1, or 1 for P2.
            strategy: Probabilities over that player's state-action pairs.
        """
        game = self._game
        start = game.state_action_start(seat)
        state_of = group_of_items(start)
        has_choice = np.diff(start)[state_of] > 1
        played = np.flatnonzero((strategy > 0) & has_choice).tolist()
        if len(played) > _MOST_ENTRIES:
            return None

        probabilities = {}
        for state_action in played:
            state = state_of[state_action]
            action = format_label(game.actions[seat].available(state)[state_action - start[state]])
            name = f"{self._state_names[state]}.{action}" if game.states > 1 else action
            probabilities[name] = float(strategy[state_action])
        return probabilities

    def witness(self, witness: Any) -> Any:
        """Returns an envelope's witness, which is a named tuple or a mixture of them, as nested dicts."""
        parts = len(witness.shares) if isinstance(witness, Mixture) else 1
        if witness is None or parts * self._game.dynamics.column_start[-1] > _MOST_ENTRIES:
            return None
        if isinstance(witness, Mixture):
            mixture = [{"share": float(share), **self.witness(part)} for share, part in zip(*witness, strict=True)]
            return {"mixture": mixture}
        return {name: self._witness_field(witness, name) for name in witness._fields}

    def _witness_field(self, witness: Any, name: str) -> Any:
        """Converts one field. In every kind of witness, a field's name says what it holds."""
        value = getattr(witness, name)
        match name:
            case "f":
                return self.strategy(0, value)
            case "g":
                return self.strategy(1, value)
            case "start" | "visits":
                return {self._state_names[state]: float(value[state]) for state in np.flatnonzero(value)}
            case "frequencies":
                return self.frequencies(value)
            case "state":
                return self._state_names[value]
            case "action":
                return self._game.actions[0].available(witness.state)[value]
            case _:
                return self.witness(value)

    @cached_property
    def _coordinate_names(self) -> list[str]:
        return Frequencies(self._game, self._counts).names

    @cached_property
    def _state_names(self) -> list[str]:
        return [self._game.state_name(state) for state in range(self._game.states)]
