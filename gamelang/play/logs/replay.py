"""Runs a log through the engine: what was recorded takes the place of the draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamelang.play.engine import rules
from gamelang.play.engine.advice import Categories, Classifier
from gamelang.play.engine.block import Block
from gamelang.play.engine.intrinsics import uniform
from gamelang.play.engine.match import Conditions, Observer, Record, Recorder, play
from gamelang.play.engine.stage import TIME, Calls, Composite, Player, PlayerFactory, Stage
from gamelang.play.logs.logs import Log
from gamelang.play.matches.certainty import is_certain
from gamelang.play.regret.baseline import Idle, Readings
from gamelang.support import progress
from gamelang.support.jit import F1, I1, N1, U1, Call, routine


class Recorded(PlayerFactory):
    """Plays one seat's actions from the log."""

    def __init__(self, log: Log, seat: int) -> None:
        self.name = "the log"
        self.seat = seat
        self.actions = log.actions[seat]

    def bind(self, stage: Stage) -> Player:
        return _RecordedPlayer(stage, self)


class RecordedCategories(Classifier):
    """Gives each stage the category that its row has."""

    def __init__(self, name: str, category: np.ndarray) -> None:
        self.name = name
        self.category = category
        self.sees = {}
        self.bytes_per_run = 0

    def bind(self, stage: Stage) -> Categories:
        return _CategoriesFromLog(stage, self.category)


class CategoryOfRows(Recorder):
    """Records, as "category", the category that a classifier gives each row of the log."""

    def __init__(self, classifier: Classifier, rows: int) -> None:
        self.classifier = classifier
        self.rows = rows

    def bind(self, block: Block) -> Observer:
        return _CategoryObserver(block.stage, self.classifier.bind(block.stage), self.rows)


def replay(
    log: Log, learner: PlayerFactory | None, recorders: Sequence[Recorder], stops: Sequence[int], conditions: Conditions
) -> Record:
    """Plays through a log, and returns what the recorders read.

    The states and P2's actions are the log's, so a learner can replace P1 only if P1 does not affect the transitions.
    A log's runs are played one after another, each from its own first state, and the players keep their memories.

    Args:
        log: The recorded play.
        learner: Who plays in P1's place, or None for the log's own actions.
        recorders: What watches the play.
        stops: The numbers of rows after which they are read, in ascending order.
        conditions: The runs and their seed.
    """
    pair = (learner or Recorded(log, 0), Recorded(log, 1))
    with progress.task(f"replaying {pair[0].name}") as report:
        game = log.from_its_start()
        outcomes = _RecordedOutcomes(log, as_played=learner is None)
        record = play(game, pair, [outcomes, *recorders], stops, conditions, report)
    return replace(record, readings=record.readings[1:])


def replays_alike(log: Log, learner: PlayerFactory) -> bool:
    """Returns whether every replay with this learner must earn the same."""
    if any(each and each.realised is not None for each in (log.game.reward, log.game.duration)):
        return False
    block = Block(log.from_its_start(), (learner, Recorded(log, 1)), range(1), seed=0)
    _RecordedOutcomes(log, as_played=False).bind(block)
    return is_certain(block, len(log), outcomes_recorded=True)


class _RecordedOutcomes(Recorder):
    """Records nothing, but makes a block take its outcomes from the log.

    If the actions are not `as_played`, the outcome is drawn among those that lead to the log's next state.
    """

    def __init__(self, log: Log, as_played: bool) -> None:
        self.log = log
        self.as_played = as_played

    def bind(self, block: Block) -> Observer:
        stage = block.stage
        if stage.outcome is not stage.cell:  # otherwise each cell has one outcome
            block.resolve = [rules.find_cell(stage), self._find_outcome(stage), *rules.draw_outcome(stage)[1:]]
        if block.move_on:  # the next row may start another run, which no outcome leads to
            state_of_next_row = np.roll(self.log.state, -1)
            block.move_on = [rules.copy_recorded(state_of_next_row, stage.clock, stage.state)]
        return Idle()

    def _find_outcome(self, stage: Stage) -> Call:
        log = self.log
        if self.as_played:
            return rules.copy_recorded(log.outcome, stage.clock, stage.outcome)
        dynamics = log.game.dynamics
        outcomes = (dynamics.outcome_start, dynamics.successor, dynamics.probability)
        return _draw_given_next(stage.keys("chance"), stage.clock, log.successor, stage.cell, *outcomes, stage.outcome)


class _RecordedPlayer(Player):
    def __init__(self, stage: Stage, factory: Recorded) -> None:
        self.stage = stage
        self.seat = factory.seat
        self._actions = factory.actions
        self.probabilities = np.zeros((len(stage), 0))  # a log does not show them

    def draw(self) -> list[Call]:
        return [rules.copy_recorded(self._actions, self.stage.clock, self.stage.actions[self.seat])]


class _CategoriesFromLog(Categories):
    def __init__(self, stage: Stage, category: np.ndarray) -> None:
        self.category = np.zeros(len(stage), np.uint64)
        self.capacity = int(category.max()) + 1
        self.before = [rules.copy_recorded(category, stage.clock, self.category)]


class _CategoryObserver(Composite, Observer):
    state_fields = ("_categories",)

    def __init__(self, stage: Stage, categories: Categories, rows: int) -> None:
        self._categories = np.zeros(rows, np.int64)
        self.parts = [categories, Calls(before=[_record_category(categories.category, stage.clock, self._categories)])]

    def read(self) -> Readings:
        return {"category": self._categories[None]}


@routine
def _record_category(source: U1, clock: I1, categories: I1) -> None:
    categories[clock[TIME]] = source[0]


@routine
def _draw_given_next(
    keys: U1, clock: I1, logged: I1, cell: U1, outcome_start: I1, successor: N1, probability: F1, chosen: U1
) -> None:
    """Draws among the outcomes that lead to the log's next state, `logged`; at the end of a run, among all."""
    time = clock[TIME]
    following = logged[time]
    for run in range(len(keys)):
        first = outcome_start[cell[run]]
        last = outcome_start[cell[run] + np.uint64(1)]
        total = 0.0
        for outcome in range(first, last):
            if following < 0 or successor[outcome] == following:
                total += probability[outcome]

        left = total * uniform(keys[run], time)
        for outcome in range(first, last):
            if left >= 0 and (following < 0 or successor[outcome] == following):
                chosen[run] = outcome
                left -= probability[outcome]
