"""Strategies, frequencies and witnesses in the user's own names, as plain dicts."""

from functools import cached_property
from typing import Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.hull import Mixture
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, format_label

_MOST_ENTRIES = 100_000  # a larger strategy or witness is left to `--out` and the Python API


class Naming:
    def __init__(self, game: Game, counts: str = "actions") -> None:
        self.game, self._counts = game, counts

    def frequencies(self, point: np.ndarray) -> dict[str, float] | None:
        """Without the coordinates that are 0."""
        used = np.flatnonzero(point)
        return {self._names[index]: float(point[index]) for index in used} if len(used) <= _MOST_ENTRIES else None

    def strategy(self, seat: int, strategy: np.ndarray) -> dict[str, float] | None:
        """The probability of each `state.action` that is played where there is a choice."""
        game, first = self.game, self.game.state_action_start(seat)
        state = group_of_items(first)
        used = np.flatnonzero((strategy > 0) & (np.diff(first)[state] > 1)).tolist()
        if len(used) > _MOST_ENTRIES:
            return None
        named = {}
        for slot in used:
            action = format_label(game.actions[seat].available(state[slot])[slot - first[state[slot]]])
            named[f"{self._states[state[slot]]}.{action}" if game.states > 1 else action] = float(strategy[slot])
        return named

    def witness(self, witness: Any) -> Any:
        """Witnesses are named tuples, and a field's name says what it holds."""
        parts = len(witness.shares) if isinstance(witness, Mixture) else 1
        if witness is None or parts * self.game.dynamics.column_start[-1] > _MOST_ENTRIES:
            return None
        if isinstance(witness, Mixture):
            return {
                "mixture": [{"share": float(share), **self.witness(each)} for share, each in zip(*witness, strict=True)]
            }
        named: dict[str, Any] = {}
        for field, value in witness._asdict().items():
            match field:
                case "f" | "g":
                    named[field] = self.strategy("fg".index(field), value)
                case "start" | "visits":
                    named[field] = {self._states[state]: float(value[state]) for state in np.flatnonzero(value)}
                case "state":
                    named[field] = self._states[value]
                case "action":
                    named[field] = self.game.actions[0].available(witness.state)[value]
                case _:
                    named[field] = self.witness(value)
        return named

    @cached_property
    def _names(self) -> list[str]:
        return Frequencies(self.game, self._counts).names

    @cached_property
    def _states(self) -> list[str]:
        return [self.game.state_name(state) for state in range(self.game.states)]
