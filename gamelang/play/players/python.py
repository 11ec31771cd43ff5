"""Learners written as plain Python classes. The engine calls back for their probabilities, and draws the actions.

One form has `play(state)` and `update(outcome)`, and a copy for each run. The other has `play_all(states)` and
`update_all(outcomes)`, and a copy for each block of runs. Either may have `start(seat)`.
"""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy, deepcopy
from reprlib import repr as brief
from typing import Any

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE
from gamelang.model.arrays import PROBABILITY_TOLERANCE
from gamelang.model.game import Game, format_label
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.view import Outcome, OutcomeReader, Seat, withheld
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.jit import F2, I1, I2, U1, Call, routine

_GUESSED_BYTES = 1024


class PythonLearner(PlayerFactory):
    bytes_per_run, in_python = _GUESSED_BYTES, True

    def __init__(self, given: Any, game: Game, seat: int, stages: int, feedback: str | None) -> None:
        """`given` is a class, which is called with no arguments, or an instance, which is copied and never changed."""
        self.for_many = hasattr(given, "play_all")
        if not (self.for_many or hasattr(given, "play")):
            raise UsageError(f"a player is a name, or a class with `play` or `play_all`, unlike {brief(given)}")
        self.given, self.name = given, _name_of(given)
        play, update, stray = (
            ("play_all", "update_all", "update") if self.for_many else ("play", "update", "update_all")
        )
        if hasattr(given, stray) and not hasattr(given, update):
            raise UsageError(f"`{self.name}` has `{play}`, so it learns in `{update}`, not `{stray}`")
        self.method, self.learns = play, hasattr(given, update)
        self.seat, self.withheld = Seat(game, seat, stages), withheld(game, seat, feedback)
        told = ("me", "other", "reward", "duration", "signal", "next") if self.learns else ()
        self.sees = dict.fromkeys(each for each in ("state", "clock", *told) if each not in self.withheld)

    def started(self, **streams: Any) -> Any:
        learner, seat = self.given() if isinstance(self.given, type) else deepcopy(self.given), copy(self.seat)
        vars(seat).update(streams)
        if hasattr(learner, "start"):
            learner.start(seat)
        return learner

    def bind(self, stage: Stage) -> Player:
        return (_ManyAtOnce if self.for_many else _OneByOne)(stage, self)


def _name_of(given: Any) -> str:
    if isinstance(name := getattr(given, "name", None), str):
        return name
    if isinstance(given, type):
        return given.__name__
    if type(given).__repr__ is object.__repr__:
        return type(given).__name__
    return repr(given).replace(type(given).__qualname__, type(given).__name__, 1)


class _PythonPlayer(Player):
    def __init__(self, stage: Stage, entrant: PythonLearner) -> None:
        super().__init__(stage, entrant.seat.index)
        self.entrant, self.actions = entrant, stage.game.actions[self.seat]
        self.witness = OutcomeReader(stage, self.seat, entrant.withheld)
        self.offered = np.zeros((len(stage), len(self.actions.labels)))
        self.raised: BaseException | None = None
        stage.hides_chance = True
        self.row = 0  # the run that is being asked
        self.begin([np.random.default_rng(key) for key in stage.keys(f"memory {self.seat}").tolist()])
        menus = self.actions.menus, self.actions.menu_of
        checked = _accept(self.offered, *menus, stage.state, self.probabilities, stage.status)
        self.before = [self._calling(self.ask), checked.owned_by(self)]
        self.after = [self._calling(self.tell)] if entrant.learns else []

    @abstractmethod
    def begin(self, streams: list[np.random.Generator]) -> None: ...

    @abstractmethod
    def ask(self) -> None:
        """Fills `offered`."""

    @abstractmethod
    def tell(self) -> None: ...

    def _calling(self, step: Callable[[], None]) -> Call:
        """An exception cannot cross native code, so it is kept until the engine asks for `error`."""

        def guarded() -> None:
            try:
                step()
            except BaseException as error:
                self.raised = error
                self.stage.status[[FAILURE, FAILED_ROW]] = 1, self.row

        return Call.to_python(guarded, self)

    def error(self, status: np.ndarray, where: str) -> BaseException:
        if self.raised is None:
            return GamelangError(f"`{self.entrant.name}` {self._fault(int(status[FAILED_ROW]))}, {where}")
        self.raised.add_note(f"while `{self.entrant.name}` played {self.place(where)}")
        return self.raised

    def place(self, where: str) -> str:
        return where

    def _fault(self, row: int) -> str:
        available = self.actions.available(int(self.stage.state[row]))
        for label, share in zip(self.actions.labels, self.offered[row].tolist(), strict=True):
            if not share >= 0 or (share and label not in available):
                cause = "" if not share >= 0 else ", which is not available,"
                return f"gave `{format_label(label)}`{cause} the probability {share:g}"
        return f"gave probabilities that sum to {self.offered[row].sum():.12g}, not 1"

    def offer(self, answer: Any, rows: np.ndarray) -> None:
        """Writes what was returned to `rows`, which is [action] for one run and [run, action] for many."""
        try:
            given = np.asarray(answer)
        except ValueError:
            given = np.asarray(None)
        count, kind = rows.shape[-1], given.dtype.kind
        if given.shape == rows.shape and kind in "fiub":
            rows[...] = given
        elif given.shape == rows.shape[:-1] and kind in "iu" and given.min() >= 0 and given.max() < count:
            rows[...] = given[..., None] == np.arange(count)
        else:
            each = f", for each of the {len(rows)} runs," if rows.ndim > 1 else ""
            shown = f"an array of the shape {list(given.shape)}" if given.size > 4 else brief(answer)
            raise GamelangError(
                f"`{self.entrant.method}` of `{self.entrant.name}` must return{each} {count} probabilities "
                f"or an action's index from 0 to {count - 1}, not {shown}"
            )


class _OneByOne(_PythonPlayer):
    def begin(self, streams: list[np.random.Generator]) -> None:
        self.learners = [self.entrant.started(rng=each, runs=1) for each in streams]
        self.rows = list(self.offered)
        self.choices = np.diff(self.stage.game.state_action_start(self.seat))

    def ask(self) -> None:
        states = self.witness.state
        for row, (state, choices) in enumerate(zip(states.tolist(), self.choices[states].tolist(), strict=True)):
            if choices > 1:
                self.row = row
                answer, offered = self.learners[row].play(state), self.rows[row]
                if type(answer) is int and 0 <= answer < len(offered):  # spared NumPy, which costs more than most rules
                    offered.fill(0)
                    offered[answer] = 1
                else:
                    self.offer(answer, offered)

    def tell(self) -> None:
        fields, shared = self.witness.fields(), {"t": self.stage.time, "_withheld": self.entrant.withheld}
        for row, values in enumerate(zip(*(each.tolist() for each in fields.values()), strict=True)):
            self.row = row
            self.learners[row].update(Outcome(dict(zip(fields, values), **shared)))  # noqa: B905


class _ManyAtOnce(_PythonPlayer):
    def begin(self, streams: list[np.random.Generator]) -> None:
        self.learner = self.entrant.started(rngs=streams, runs=len(streams))

    def ask(self) -> None:
        self.offer(self.learner.play_all(self.witness.state.copy()), self.offered)

    def tell(self) -> None:
        shared = {"t": self.stage.time, "_withheld": self.entrant.withheld}
        self.learner.update_all(Outcome({**self.witness.fields(), **shared}))

    def place(self, where: str) -> str:
        runs = self.stage.runs
        return f"runs {runs.start + 1} to {runs.stop}, at stage {self.stage.time + 1} (t = {self.stage.time})"


@routine
def _accept(offered: F2, menus: I2, menu_of: I1, state: U1, rows: F2, status: I1) -> None:
    """Checks each run's probabilities, and numbers them within its state. Where there is no choice, none is read."""
    for run in range(len(rows)):
        menu, total, inside, valid = menu_of[state[run]], 0.0, 0.0, True
        for action in range(offered.shape[1]):
            total += offered[run, action]
            valid &= offered[run, action] >= 0
        for position in range(menus.shape[1]):
            rows[run, position] = offered[run, menus[menu, position]] if menus[menu, position] >= 0 else 0.0
            inside += rows[run, position]
        if menus.shape[1] == 1 or menus[menu, 1] < 0:
            rows[run, 0] = 1.0
        elif not (valid and inside == total and abs(total - 1) <= PROBABILITY_TOLERANCE):
            status[FAILURE], status[FAILED_ROW] = 1, run
            return
