"""Plays learners that users write as plain Python classes.

The engine calls back into Python for their probabilities, and draws the actions itself. One form of learner has
`play(state)` and `update(outcome)`, and an instance for each run. The other has `play_all(states)` and
`update_all(outcomes)`, and an instance for each block of runs. Either may have `start(seat)`.
"""

import reprlib
from abc import abstractmethod
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE
from gamelang.model.arrays import PROBABILITY_TOLERANCE
from gamelang.model.game import Game, format_label
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.engine.state import State
from gamelang.play.players.options import MIXED
from gamelang.play.players.view import Outcome, OutcomeReader, Seat, hidden_fields
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.jit import F2, I1, I2, U1, Call, routine

_GUESSED_BYTES = 1024
_MOST_NUMBERS_QUOTED = 4
_SEEN_BY_UPDATE = ("me", "other", "reward", "duration", "signal", "next")


class PythonLearner(PlayerFactory):
    """A user's Python learner as a player.

    Args:
        template: A class, which is called with no arguments, or an instance, which is copied and never changed.
        game: The game to be played.
        seat: 0 for P1, 1 for P2.
        stages: The length of a run.
        feedback: What P1 is shown after a stage, as in `--feedback`.

    Attributes:
        is_batched: Whether it has the form for many runs.
        play_method: The name of its method that plays.
        learns: Whether it has the matching method that updates.
        is_mixed: Whether it gets mixed feedback.
        hidden: The fields of an outcome that it may not read, with the reasons.

    Raises:
        UsageError: If it has no method that plays, or mixes the two forms.
    """

    bytes_per_run = _GUESSED_BYTES
    in_python = True
    stages_before = 0  # that it played in earlier runs

    def __init__(self, template: Any, game: Game, seat: int, stages: int, feedback: str | None) -> None:
        self.is_batched = hasattr(template, "play_all")
        if not (self.is_batched or hasattr(template, "play")):
            raise UsageError(
                f"a player is a name, or a class with `play` or `play_all`, unlike {reprlib.repr(template)}"
            )
        self.template = template
        self.name = _name_of(template)

        self.play_method = "play_all" if self.is_batched else "play"
        update = "update_all" if self.is_batched else "update"
        wrong_update = "update" if self.is_batched else "update_all"
        self.learns = hasattr(template, update)
        if hasattr(template, wrong_update) and not self.learns:
            raise UsageError(
                f"`{self.name}` has `{self.play_method}`, so it learns in `{update}`, not `{wrong_update}`"
            )

        self.seat = Seat(game, seat, stages)
        self.is_mixed = feedback == MIXED
        self.hidden = hidden_fields(game, seat, feedback)
        seen = ("state", "clock", *_SEEN_BY_UPDATE) if self.learns else ("state", "clock")
        self.sees = dict.fromkeys(what for what in seen if what not in self.hidden)

    def new_learner(self, **seat_fields: Any) -> Any:
        """Returns a new instance of the user's learner, started with a `Seat` that also has these fields."""
        learner = self.template() if isinstance(self.template, type) else deepcopy(self.template)
        seat = copy(self.seat)
        vars(seat).update(seat_fields)
        if hasattr(learner, "start"):
            learner.start(seat)
        return learner

    def copy_learners(self, learners: list[Any]) -> list[Any]:
        """Returns deep copies of some instances, which still share the game and its read-only tables."""
        already_copied = {id(each): each for each in self.seat._read_only_parts()}
        return deepcopy(learners, already_copied)

    def bind(self, stage: Stage) -> Player:
        return _BatchedPlayer(stage, self) if self.is_batched else _PerRunPlayer(stage, self)


def _name_of(template: Any) -> str:
    """Returns a learner's attribute `name`, or else its own `repr`, or else the name of its class."""
    name = getattr(template, "name", None)
    if isinstance(name, str):
        return name
    if isinstance(template, type):
        return template.__name__
    kind = type(template)
    if kind.__repr__ is object.__repr__:
        return kind.__name__
    return repr(template).replace(kind.__qualname__, kind.__name__, 1)


class _PythonPlayer(Player):
    """Calls the user's instances from the play loop, and checks their answers.

    Attributes:
        learners: The instances. The state holds deep copies of them, with any random generators that they keep.
        answers: float64 [run, action], their probabilities over all the seat's actions, available or not.
        current_run: The position in the block of the run that is being called, for error messages.
    """

    def __init__(self, stage: Stage, factory: PythonLearner) -> None:
        super().__init__(stage, factory.seat.index)
        stage.hides_chance = True
        self.factory = factory
        self.actions = stage.game.actions[self.seat]
        self.reader = OutcomeReader(stage, self.seat, factory.hidden)
        self.read_fields: Callable[[], dict[str, np.ndarray]] = self.reader.fields
        self.answers = np.zeros((len(stage), len(self.actions.labels)))
        self.current_run = 0
        self._exception: BaseException | None = None

        self.stages_before = factory.stages_before
        self.generators = [np.random.default_rng(key) for key in stage.keys(f"memory {self.seat}").tolist()]
        self.learners = self.start_learners(self.generators)

        menus = (self.actions.menus, self.actions.menu_of)
        accept = _accept_answers(self.answers, *menus, stage.state, self.probabilities, stage.status)
        self.before = [self._callback(self.ask), accept.owned_by(self)]
        self.after = [self._callback(self.tell)] if factory.learns else []

    @abstractmethod
    def start_learners(self, generators: list[np.random.Generator]) -> list[Any]:
        """Returns the instances, given each run's random generator."""

    @abstractmethod
    def ask(self) -> None:
        """Asks the instances to play, and fills `answers`."""

    @abstractmethod
    def tell(self) -> None:
        """Shows the instances the stage that has just been played."""

    def meet(self, opponent: Player, factory: PlayerFactory, /) -> None:
        if self.factory.is_mixed:
            opponent.reveal()
            self.read_fields = partial(self.reader.expected_fields, self.factory.seat, opponent)

    def shared_fields(self) -> dict[str, Any]:
        """Returns what the `Outcome`s of all runs have in common."""
        return {"t": self.stages_before + self.stage.time, "_hidden": self.factory.hidden, "_seat": self.factory.seat}

    def get_state(self) -> State:
        return {**super().get_state(), "learners": self.factory.copy_learners(self.learners)}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.learners = self.factory.copy_learners(state["learners"])

    def _callback(self, step: Callable[[], None]) -> Call:
        """An exception cannot cross native code, so the call keeps it until the engine asks for `error`."""

        def guarded_step() -> None:
            try:
                step()
            except BaseException as exception:
                self._exception = exception
                self.stage.status[FAILURE] = 1
                self.stage.status[FAILED_ROW] = self.current_run

        return Call.to_python(guarded_step, self)

    def error(self, status: np.ndarray, where: str) -> BaseException:
        """Returns the user's exception, with a note of where it was raised, or else an error about a bad answer."""
        exception = self._exception
        self._exception = None  # an agent plays on after an error
        if exception is None:
            return GamelangError(f"`{self.factory.name}` {self._describe_bad_answer(int(status[FAILED_ROW]))}, {where}")
        exception.add_note(f"while `{self.factory.name}` played {self.place_of_exception(where)}")
        return exception

    def place_of_exception(self, where: str) -> str:
        """Words the place of an exception, given the engine's words for the current run."""
        return where

    def _describe_bad_answer(self, run: int) -> str:
        available = self.actions.available(int(self.stage.state[run]))
        for label, probability in zip(self.actions.labels, self.answers[run].tolist(), strict=True):
            if not probability >= 0:  # negative, or NaN
                return f"gave `{format_label(label)}` the probability {probability:g}"
            if probability and label not in available:
                return f"gave `{format_label(label)}`, which is not available, the probability {probability:g}"
        return f"gave probabilities that sum to {self.answers[run].sum():.12g}, not 1"

    def store_answer(self, answer: Any, rows: np.ndarray) -> None:
        """Writes probabilities or actions' indices to `rows`, which is [action] for one run or [run, action]."""
        try:
            given = np.asarray(answer)
        except ValueError:  # a ragged list
            given = np.asarray(None)

        count = rows.shape[-1]
        kind = given.dtype.kind
        if given.shape == rows.shape and kind in "fiub":
            rows[...] = given
        elif given.shape == rows.shape[:-1] and kind in "iu" and given.min() >= 0 and given.max() < count:
            rows[...] = given[..., None] == np.arange(count)
        else:
            for_each = f", for each of the {len(rows)} runs," if rows.ndim > 1 else ""
            shown = reprlib.repr(answer)
            if given.size > _MOST_NUMBERS_QUOTED:
                shown = f"an array of the shape {list(given.shape)}"
            raise GamelangError(
                f"`{self.factory.play_method}` of `{self.factory.name}` must return{for_each} {count} probabilities "
                f"or an action's index from 0 to {count - 1}, not {shown}"
            )


class _PerRunPlayer(_PythonPlayer):
    def __init__(self, stage: Stage, factory: PythonLearner) -> None:
        super().__init__(stage, factory)
        self._answer_rows = list(self.answers)
        self._action_counts = np.diff(stage.game.state_action_start(self.seat))

    def start_learners(self, generators: list[np.random.Generator]) -> list[Any]:
        return [self.factory.new_learner(rng=generator, runs=1) for generator in generators]

    def ask(self) -> None:
        states = self.reader.state
        for run, (state, count) in enumerate(zip(states.tolist(), self._action_counts[states].tolist(), strict=True)):
            if count == 1:  # there is no choice to ask about
                continue
            self.current_run = run
            answer = self.learners[run].play(state)
            row = self._answer_rows[run]
            if type(answer) is int and 0 <= answer < len(row):  # `store_answer` would cost more than most rules do
                row.fill(0)
                row[answer] = 1
            else:
                self.store_answer(answer, row)

    def tell(self) -> None:
        fields = self.read_fields()
        shared = self.shared_fields()
        columns = (values.tolist() if values.ndim == 1 else values for values in fields.values())
        values_by_run = zip(*columns, strict=True)
        for run, values in enumerate(values_by_run):
            self.current_run = run
            self.learners[run].update(Outcome(dict(zip(fields, values), **shared)))  # noqa: B905 (a keyword is slow)


class _BatchedPlayer(_PythonPlayer):
    def start_learners(self, generators: list[np.random.Generator]) -> list[Any]:
        return [self.factory.new_learner(rngs=generators, runs=len(generators))]

    def ask(self) -> None:
        self.store_answer(self.learners[0].play_all(self.reader.state.copy()), self.answers)

    def tell(self) -> None:
        fields = {**self.read_fields(), **self.shared_fields()}
        self.learners[0].update_all(Outcome(fields))

    def place_of_exception(self, where: str) -> str:
        runs = self.stage.runs
        return f"runs {runs.start + 1} to {runs.stop}, at stage {self.stage.time + 1} (t = {self.stage.time})"


@routine
def _accept_answers(answers: F2, menus: I2, menu_of: I1, state: U1, rows: F2, status: I1) -> None:
    """Checks each run's answer, and writes its probabilities for the actions that are available in the run's state.

    Where there is no choice, the answer is ignored.
    """
    for run in range(len(rows)):
        total = 0.0
        nonnegative = True
        for action in range(answers.shape[1]):
            total += answers[run, action]
            nonnegative &= answers[run, action] >= 0

        menu = menu_of[state[run]]
        total_available = 0.0
        for position in range(menus.shape[1]):
            action = menus[menu, position]
            rows[run, position] = answers[run, action] if action >= 0 else 0.0
            total_available += rows[run, position]

        has_choice = menus.shape[1] > 1 and menus[menu, 1] >= 0
        if not has_choice:
            rows[run, 0] = 1.0
        elif not (nonnegative and total_available == total and abs(total - 1) <= PROBABILITY_TOLERANCE):
            status[FAILURE] = 1
            status[FAILED_ROW] = run
            return
