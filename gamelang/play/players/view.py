"""The game and its stages as Python code sees them from one seat. An action is an index into `Seat.actions`."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.model.dynamics import cell_actions, read_only
from gamelang.model.game import Game, Label, Quantity
from gamelang.play.engine.stage import Stage
from gamelang.play.engine.totals import yielded
from gamelang.support import limits
from gamelang.support.errors import GamelangError


class Seat:
    """What a learner written in Python is told before play. Its arrays are read-only."""

    rng: np.random.Generator  # the run's own stream, in the form for one run
    rngs: list[np.random.Generator]  # one for each run, in the form for many
    runs: int

    def __init__(self, game: Game, index: int, stages: int) -> None:
        self.game, self.index, self.stages = game, index, stages
        self.actions: tuple[Label, ...] = game.actions[index].labels
        self.other_actions: tuple[Label, ...] = game.actions[1 - index].labels
        self.reward_bounds: tuple[float, float] = game.reward_of(index).bounds
        self._tables: dict[Quantity | None, np.ndarray] = {}  # shared with copies

    @property
    def available(self) -> np.ndarray:
        """bool [state, action]."""
        if None not in self._tables:
            own = self.game.actions[self.index]
            limits.require("bytes", self.game.states * len(self.actions), "`seat.available` needs {} bytes")
            self._tables[None] = read_only((own.positions >= 0)[own.menu_of], np.bool_)
        return self._tables[None]

    @property
    def payoff(self) -> np.ndarray:
        """[state, own action, other's action]: the seat's expected reward; 0 where an action is not available."""
        return self._dense(self.game.reward_of(self.index))

    @property
    def duration(self) -> np.ndarray:
        """The expected length of a stage, laid out as `payoff` is."""
        return self._dense(self.game.duration) if self.game.duration else np.broadcast_to(1.0, self._shape)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return self.game.states, len(self.actions), len(self.other_actions)

    def _dense(self, quantity: Quantity) -> np.ndarray:
        if quantity not in self._tables:
            game, (states, own, other) = self.game, self._shape
            limits.require("bytes", 8 * states * own * other, "a table over all states and actions needs {} bytes")
            state, *within = cell_actions(game.dynamics)
            chosen = [each.index(state, at) for each, at in zip(game.actions, within, strict=True)]
            table = np.zeros(self._shape)
            table[state, chosen[self.index], chosen[1 - self.index]] = quantity.mean
            self._tables[quantity] = read_only(table, np.float64)
        return self._tables[quantity]


class Outcome:
    """A stage that has been played. In the form for many runs, each field but `t` is an array over the runs."""

    t: int  # the stages played before this one
    state: Any
    me: Any  # as executed, after any noise
    other: Any
    reward: Any
    duration: Any
    signal: Any  # an index into `game.signal.labels`
    next_state: Any

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = fields

    def __repr__(self) -> str:
        return f"Outcome({', '.join(f'{name}={value}' for name, value in vars(self).items() if name[0] != '_')})"

    if not TYPE_CHECKING:  # which would take any name for a field

        def __getattr__(self, name):
            if reason := vars(self).get("_withheld", {}).get(name):
                raise GamelangError(f"cannot read `outcome.{name}`: {reason}")
            raise AttributeError(f"an outcome has no `{name}`")


def withheld(game: Game, seat: int, feedback: str | None) -> dict[str, str]:
    """The fields of an outcome that the seat cannot read, with the reasons. Feedback limits P1 alone."""
    hidden = {"reward": ("other", "signal"), "signal": ("other",)}.get(feedback or "", ()) if seat == 0 else ()
    reasons = dict.fromkeys(hidden, f"--feedback {feedback} hides it")
    return reasons if game.signal else {**reasons, "signal": "this game has no `signal`"}


class OutcomeReader:
    """Reads the stage that has just been played, before the state moves on."""

    def __init__(self, stage: Stage, seat: int, withheld: Mapping[str, str]) -> None:
        self.stage, self.seat, self.withheld = stage, seat, withheld
        self.state, self._successor = stage.state.view(np.int64), stage.successor.view(np.int64)

    def fields(self) -> dict[str, np.ndarray]:
        """New arrays, over the runs."""
        fields = {"state": self.state.copy(), "next_state": self._successor.copy()}
        for name, (values, index) in self._look_ups.items():
            fields[name] = values[index()]
        return fields

    @cached_property
    def _look_ups(self) -> dict[str, tuple[np.ndarray, Any]]:
        stage, game = self.stage, self.stage.game

        def action(seat: int) -> tuple[np.ndarray, Any]:
            actions, chosen = game.actions[seat], stage.actions[seat].view(np.int64)
            if len(actions.menus) == 1:
                return actions.menus[0], lambda: chosen
            return actions.menus, lambda: (actions.menu_of[self.state], chosen)

        def amount(values: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, Any]:
            signed = index.view(np.int64)
            return values, lambda: signed

        found = {
            "me": action(self.seat),
            "other": action(1 - self.seat),
            "reward": amount(*yielded(stage, game.reward_of(self.seat))),
            "duration": amount(*yielded(stage, game.duration or Quantity(np.broadcast_to(1.0, game.cells)))),
        }
        if game.signal:
            found["signal"] = amount(game.signal.index, stage.outcome)
        return {name: each for name, each in found.items() if name not in self.withheld}
