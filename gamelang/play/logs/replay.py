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
from gamelang.play.matches.trace import is_certain
from gamelang.play.regret.baseline import Idle, Readings
from gamelang.support import progress
from gamelang.support.jit import F1, I1, N1, U1, Call, routine


class Recorded(PlayerFactory):
    """Plays one seat's actions from the log."""

    def __init__(self, log: Log, seat: int) -> None:
        self.name, self.seat, self.actions = "the log", seat, log.actions[seat]

    def bind(self, stage: Stage) -> Player:
        return _RecordedPlayer(stage, self)


class RecordedCategories(Classifier):
    """Gives each stage the category that its row has."""

    def __init__(self, name: str, category: np.ndarray) -> None:
        self.name, self.category, self.sees = name, category, {}
        self.bytes_per_run = 0

    def bind(self, stage: Stage) -> Categories:
        return _RecalledCategories(stage, self.category)


class CategoryOfRows(Recorder):
    """Reads "category": which one a rule puts each stage in."""

    def __init__(self, classifier: Classifier, rows: int) -> None:
        self.classifier, self.rows = classifier, rows

    def bind(self, block: Block) -> Observer:
        return _NotedCategories(block.stage, self.classifier.bind(block.stage), self.rows)


def replay(
    log: Log, learner: PlayerFactory | None, recorders: Sequence[Recorder], stops: Sequence[int], conditions: Conditions
) -> Record:
    """The states and P2's actions are the log's, so a learner can replace P1 only where P1 does not steer."""
    entrants = learner or Recorded(log, 0), Recorded(log, 1)
    with progress.task(f"replaying {entrants[0].name}") as report:
        game = log.from_its_start()
        record = play(game, entrants, [_Recall(log, learner is None), *recorders], stops, conditions, report)
    return replace(record, readings=record.readings[1:])


def replays_alike(log: Log, learner: PlayerFactory) -> bool:
    """Whether every replay with this learner must earn the same."""
    if any(each and each.realised is not None for each in (log.game.reward, log.game.duration)):
        return False
    block = Block(log.from_its_start(), (learner, Recorded(log, 1)), range(1), seed=0)
    _Recall(log, as_played=False).bind(block)
    return is_certain(block, len(log), outcomes_recorded=True)


class _Recall(Recorder):
    def __init__(self, log: Log, as_played: bool) -> None:
        self.log, self.as_played = log, as_played

    def bind(self, block: Block) -> Observer:
        stage, log, dynamics = block.stage, self.log, self.log.game.dynamics
        if stage.outcome is not stage.cell:
            outcomes = dynamics.outcome_start, dynamics.successor, dynamics.probability
            find = (
                rules.copy_recorded(log.outcome, stage.clock, stage.outcome)
                if self.as_played
                else _draw_given_next(
                    stage.keys("chance"), stage.clock, log.state, stage.cell, *outcomes, stage.outcome
                )
            )
            block.resolve = [rules.find_cell(stage), find, *rules.draw_outcome(stage)[1:]]
        return Idle()


class _RecordedPlayer(Player):
    def __init__(self, stage: Stage, entrant: Recorded) -> None:
        self.stage, self.seat, self._actions = stage, entrant.seat, entrant.actions
        self.probabilities = np.zeros((len(stage), 0))  # a log does not show them

    def draw(self) -> list[Call]:
        return [rules.copy_recorded(self._actions, self.stage.clock, self.stage.actions[self.seat])]


class _RecalledCategories(Categories):
    def __init__(self, stage: Stage, category: np.ndarray) -> None:
        self.category, self.capacity = np.zeros(len(stage), np.uint64), int(category.max()) + 1
        self.before = [rules.copy_recorded(category, stage.clock, self.category)]


class _NotedCategories(Composite, Observer):
    def __init__(self, stage: Stage, categories: Categories, rows: int) -> None:
        self._noted = np.zeros(rows, np.int64)
        self.parts = [categories, Calls(before=[_note(categories.category, stage.clock, self._noted)])]

    def read(self) -> Readings:
        return {"category": self._noted[None]}


@routine
def _note(source: U1, clock: I1, noted: I1) -> None:
    noted[clock[TIME]] = source[0]


@routine
def _draw_given_next(
    keys: U1, clock: I1, states: I1, cell: U1, outcome_start: I1, successor: N1, probability: F1, chosen: U1
) -> None:
    """Draws among the outcomes that lead to the log's next state; after its last row, among all."""
    time = clock[TIME]
    following = states[time + 1] if time + 1 < len(states) else -1
    for run in range(len(keys)):
        first, last, left = outcome_start[cell[run]], outcome_start[cell[run] + np.uint64(1)], 0.0
        for outcome in range(first, last):
            left += probability[outcome] * (following < 0 or successor[outcome] == following)
        left *= uniform(keys[run], time)
        for outcome in range(first, last):
            if left >= 0 and (following < 0 or successor[outcome] == following):
                chosen[run] = outcome
                left -= probability[outcome]
