"""The game and its stages as a user's Python code sees them from one seat.

Here an action is an index into `Seat.actions`, which is the same in every state. The engine instead numbers an action
among those that are available in the state.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.language.checker.program_resolver import OBSERVED
from gamelang.model.dynamics import cell_actions, read_only
from gamelang.model.game import Game, Label, Quantity
from gamelang.play.engine.stage import Player, Stage
from gamelang.play.players.options import MIXED
from gamelang.support import limits
from gamelang.support.errors import GamelangError

_FIELDS_HIDDEN_BY_FEEDBACK = {"reward": ("other", "payoffs", "signal"), "signal": ("other", "payoffs")}


class Seat:
    """What a learner written in Python is told before play. Its arrays are read-only.

    Attributes:
        game: The game.
        index: 0 for P1, 1 for P2.
        stages: The length of a run.
        actions: The labels of the seat's own actions.
        other_actions: The labels of the opponent's actions.
        reward_bounds: The least and the greatest reward that a stage can pay the seat.
        runs: The number of runs that this instance of the learner plays.
        rng: The run's own random generator, in the form for one run.
        rngs: A generator for each run, in the form for many.
    """

    runs: int
    rng: np.random.Generator
    rngs: list[np.random.Generator]

    def __init__(self, game: Game, index: int, stages: int) -> None:
        self.game = game
        self.index = index
        self.stages = stages
        self.actions: tuple[Label, ...] = game.actions[index].labels
        self.other_actions: tuple[Label, ...] = game.actions[1 - index].labels
        self.reward_bounds: tuple[float, float] = game.reward_of(index).bounds
        self._tables: dict[str, np.ndarray] = {}  # made on demand, and shared with the copies that the runs get

    @property
    def available(self) -> np.ndarray:
        """bool [state, action]: whether the action can be played in the state."""
        if "available" not in self._tables:
            actions = self.game.actions[self.index]
            limits.require("bytes", self.game.states * len(self.actions), "`seat.available` needs {} bytes")
            self._tables["available"] = read_only((actions.positions >= 0)[actions.menu_of], np.bool_)
        return self._tables["available"]

    @property
    def payoff(self) -> np.ndarray:
        """float64 [state, own action, other's action]: the seat's expected reward, or 0 if one is not available."""
        return self._dense_table("payoff", self.game.reward_of(self.index))

    @property
    def duration(self) -> np.ndarray:
        """The expected length of a stage, laid out as `payoff` is."""
        if self.game.duration is None:
            return np.broadcast_to(1.0, self._shape)
        return self._dense_table("duration", self.game.duration)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return self.game.states, len(self.actions), len(self.other_actions)

    def _dense_table(self, name: str, quantity: Quantity) -> np.ndarray:
        if name not in self._tables:
            states, own, other = self._shape
            limits.require("bytes", 8 * states * own * other, "a table over all states and actions needs {} bytes")
            state, *positions = cell_actions(self.game.dynamics)
            indices = [self.game.actions[seat].index(state, positions[seat]) for seat in (0, 1)]
            table = np.zeros(self._shape)
            table[state, indices[self.index], indices[1 - self.index]] = quantity.mean
            self._tables[name] = read_only(table, np.float64)
        return self._tables[name]

    def _read_only_parts(self) -> list[object]:
        """What a copy of a learner may share with the original."""
        return [self.game, self._tables, *self._tables.values()]


class Outcome:
    """A stage that has been played. In the form for many runs, each field but `t` is an array over the runs.

    Reading a field that the feedback hides raises a `GamelangError`.

    Attributes:
        t: The number of stages before this one.
        state: The state in which it was played.
        me: The seat's own action, as executed after any noise.
        other: The opponent's action.
        reward: The seat's realised reward.
        duration: The realised length of the stage.
        signal: An index into `game.signal.labels`.
        next_state: The state that it led to.
        payoffs: float64 [action], the expected reward of each of the seat's actions against the opponent's action, or
            under mixed feedback against its mixed action. An action that is not available has 0.
        other_probabilities: float64 [other's action], the opponent's mixed action, under mixed feedback. `reward` and
            `duration` are then the means for the action `me`.
    """

    t: int
    state: Any
    me: Any
    other: Any
    reward: Any
    duration: Any
    signal: Any
    next_state: Any
    payoffs: Any
    other_probabilities: Any

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = fields

    def __repr__(self) -> str:
        fields = [f"{name}={value}" for name, value in vars(self).items() if not name.startswith("_")]
        return f"Outcome({', '.join(fields)})"

    if not TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept any name as a field

        def __getattr__(self, name):
            reason = vars(self).get("_hidden", {}).get(name)
            if reason:
                raise GamelangError(f"cannot read `outcome.{name}`: {reason}")
            if name == "payoffs" and "_seat" in vars(self):  # few learners want it, so it is made on demand
                return self._seat.payoff[self.state, :, self.other]
            raise AttributeError(f"an outcome has no `{name}`")


def hidden_fields(game: Game, seat: int, feedback: str | None) -> dict[str, str]:
    """Returns the fields of an `Outcome` that a seat cannot read, each with the reason.

    Mixed feedback is for both seats, and the other kinds limit P1 alone.
    """
    reasons = {}
    if feedback == MIXED:
        instead = "--feedback mixed gives `outcome.other_probabilities` and `outcome.payoffs` in its place"
        reasons = dict.fromkeys(("other", "signal"), instead)
    elif seat == 0 and feedback in _FIELDS_HIDDEN_BY_FEEDBACK:
        reasons = dict.fromkeys(_FIELDS_HIDDEN_BY_FEEDBACK[feedback], f"--feedback {feedback} hides it")
    if feedback != MIXED:
        reasons["other_probabilities"] = "only --feedback mixed gives it"
    if not game.signal:
        reasons["signal"] = "this game has no `signal`"
    return reasons


class OutcomeReader:
    """Reads the fields of an `Outcome` from a stage that has been played, before its state moves on.

    It indexes with int64 views of the stage's arrays, which NumPy takes faster than uint64.

    Args:
        stage: The stage.
        seat: The seat whose view it takes.
        hidden: The fields to leave out.

    Attributes:
        state: int64 [run], a live view of the stage's state.
    """

    def __init__(self, stage: Stage, seat: int, hidden: Mapping[str, str]) -> None:
        self.stage = stage
        self.seat = seat
        self.hidden = hidden
        self.state = stage.state.view(np.int64)

    def fields(self) -> dict[str, np.ndarray]:
        """Returns a new array over the runs for each field but `t`."""
        return {name: read() for name, read in self._readers.items()}

    def expected_fields(self, seat: Seat, opponent: Player) -> dict[str, np.ndarray]:
        """Returns the fields under mixed feedback, given the reader's seat and the player in the other."""
        fields = self.fields()
        runs = np.arange(len(self.state))
        actions = seat.game.actions[opponent.seat]
        mixed = np.zeros((len(runs), len(actions.labels) + 1))  # the padding of a menu goes to the last column
        mixed[runs[:, None], actions.menus[actions.menu_of[self.state]]] = opponent.probabilities[:, : actions.width]
        mixed = mixed[:, :-1]

        fields["other_probabilities"] = mixed
        fields["payoffs"] = (seat.payoff[self.state] * mixed[:, None]).sum(axis=2)
        fields["reward"] = fields["payoffs"][runs, fields["me"]]
        if seat.game.duration:
            fields["duration"] = (seat.duration[self.state, fields["me"]] * mixed).sum(axis=1)
        return fields

    @cached_property
    def _readers(self) -> dict[str, Callable[[], np.ndarray]]:
        game = self.stage.game
        readers: dict[str, Callable[[], np.ndarray]] = {
            "state": self.state.copy,
            "next_state": self.stage.successor.view(np.int64).copy,
            "me": self._action_reader(self.seat),
            "other": self._action_reader(1 - self.seat),
            "reward": self._amount_reader(game.reward_of(self.seat)),
            "duration": self._amount_reader(game.duration or Quantity(np.broadcast_to(1.0, game.cells))),
        }
        if game.signal:
            readers["signal"] = _table_reader(game.signal.index, self.stage.outcome)
        if self.stage.is_real:
            for word, name in enumerate(OBSERVED):
                readers[name] = self.stage.observed[word : word + 1].view(int if name == "signal" else float).copy
        return {name: read for name, read in readers.items() if name not in self.hidden}

    def _action_reader(self, seat: int) -> Callable[[], np.ndarray]:
        actions = self.stage.game.actions[seat]
        if len(actions.menus) == 1:
            return _table_reader(actions.menus[0], self.stage.actions[seat])
        position = self.stage.actions[seat].view(np.int64)
        return lambda: actions.menus[actions.menu_of[self.state], position]

    def _amount_reader(self, quantity: Quantity) -> Callable[[], np.ndarray]:
        if quantity.realised is None:
            return _table_reader(quantity.mean, self.stage.cell)
        return _table_reader(quantity.realised, self.stage.outcome)


def _table_reader(table: np.ndarray, index: np.ndarray) -> Callable[[], np.ndarray]:
    """Returns a function that looks up the current values of a uint64 `index` in a table."""
    signed_index = index.view(np.int64)
    return lambda: table[signed_index]
