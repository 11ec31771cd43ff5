"""Plays the first run of many pairings at once, as the runs of one block.

Setting up a match takes longer than playing a short one. Here each player is set up once, for all its opponents, and
the block is a grid with a row for each player of P1 and a column for each player of P2. The first run is all that a
match needs if there is only one, or if nothing in it is left to chance.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import product
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Conditions
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.engine.totals import Totals
from gamelang.play.matches.certainty import ChanceWatcher, is_always_random, play_in_stretches, sees_draws
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.stationary import Stationary
from gamelang.support import progress
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F2, U1, Call, routine

_LONGEST_SIDE = 50  # of a grid, so that it stays in the processor's cache
_MOST_BYTES_A_RUN = 2**14  # of one player's memory

Pair = tuple[PlayerFactory, PlayerFactory]


class FirstRun(NamedTuple):
    """What the first run of a match showed.

    Attributes:
        totals: The readings of `Totals`, as (name, total). None if the match needs its other runs.
        is_certain: Whether nothing was left to chance.
    """

    totals: tuple[tuple[str, float], ...] | None
    is_certain: bool


def first_runs(
    game: Game, seats: Sequence[Sequence[PlayerFactory]], stages: int, conditions: Conditions
) -> dict[Pair, FirstRun]:
    """Plays the first run of each player of one seat against each of the other, as far as that saves time.

    Args:
        game: The game to play.
        seats: The players of each seat.
        stages: The length of a run.
        conditions: Those of the whole matches.

    Returns:
        The first runs by pairing. It lacks those that have to be played on their own.
    """
    if game.restarts_at_goal or (conditions.runs > 1 and is_always_random(game, conditions.noise)):
        return {}
    grids = list(product(*(_sides(factories) for factories in seats)))
    found: dict[Pair, FirstRun] = {}
    with progress.task("the first run of each match") as report:
        for done, (rows, columns) in enumerate(grids):

            def report_part(share: float, done: int = done) -> None:
                report((done + share) / len(grids))

            try:
                found.update(_play_grid(game, rows, columns, stages, conditions, report_part))
            except GamelangError:  # the match that fails will say so, when it is played on its own
                break
    return found


def _sides(factories: Sequence[PlayerFactory]) -> list[list[PlayerFactory]]:
    """Splits the players that can share a block into groups. They are those whose calls never change."""
    fitting: list[PlayerFactory] = [
        each
        for each in factories
        if isinstance(each, ProgramFactory | Stationary) and each.bytes_per_run <= _MOST_BYTES_A_RUN
    ]
    return [fitting[first : first + _LONGEST_SIDE] for first in range(0, len(fitting), _LONGEST_SIDE)]


def _play_grid(
    game: Game,
    rows: Sequence[PlayerFactory],
    columns: Sequence[PlayerFactory],
    stages: int,
    conditions: Conditions,
    report: progress.Report,
) -> Iterator[tuple[Pair, FirstRun]]:
    """Yields the first run of each pairing of a grid."""
    pairs = list(product(rows, columns))
    sides = [_Side(rows, 0), _Side(columns, 1)]
    block = _Grid(game, sides, range(len(pairs)), conditions.seed, conditions.noise)
    totals = Totals().bind(block)
    block.observers.append(totals)

    certain = np.zeros(len(pairs), bool)  # a single run has no interval, so it is not asked
    if conditions.runs == 1:
        for _ in play_in_stretches(block, stages, report):
            pass
    else:
        watcher = ChanceWatcher(block)
        block.observers.append(watcher)
        is_watched = np.logical_or.outer(*([sees_draws([each]) for each in side] for side in (rows, columns))).ravel()
        hides_chance = np.logical_or.outer(*(side.hides_chance for side in sides)).ravel()
        for _ in play_in_stretches(block, stages, report):
            certain = watcher.certain(is_watched) & ~hides_chance
            if not certain.any():
                break

    readings = totals.read()
    by_run = zip(*(array.tolist() for array in readings.values()), strict=True)
    for pair, values, is_certain in zip(pairs, by_run, certain.tolist(), strict=True):
        is_enough = is_certain or conditions.runs == 1
        yield pair, FirstRun(tuple(zip(readings, values, strict=True)) if is_enough else None, is_certain)


class _FirstRuns(Stage):
    """A stage in which every run has the random streams of a match's first."""

    def keys(self, role: str) -> np.ndarray:
        return np.full(len(self), super().keys(role)[0])


class _Grid(Block):
    stage_class = _FirstRuns


class _Side(PlayerFactory):
    """Several players as one. P1's each play a row of the grid, and P2's each play a column.

    Attributes:
        hides_chance: For each player, once it is bound, whether it makes draws that its mixed actions do not show.
    """

    name = "several players"

    def __init__(self, factories: Sequence[PlayerFactory], seat: int) -> None:
        self.factories = factories
        self.seat = seat
        self.hides_chance: list[bool] = []

    def bind(self, stage: Stage) -> Player:
        side = _SidePlayer(stage, self.seat, self.factories)
        self.hides_chance = [player.stage.hides_chance for player in side.players]
        return side


class _SidePlayer(Player):
    """A player's runs must lie together in memory, so P2's play on a transposed copy of the stage."""

    def __init__(self, stage: Stage, seat: int, factories: Sequence[PlayerFactory]) -> None:
        super().__init__(stage, seat)
        opponents = len(stage) // len(factories)
        self._places = np.arange(len(stage), dtype=np.uint64)  # in the grid, of each run of `_own_stage`
        self._own_stage = stage
        if seat == 1:
            self._places = self._places.reshape(opponents, -1).T.ravel()
            self._own_stage = _FirstRuns(stage.game, stage.runs, stage.seed, stage.noise)
            self._own_stage.state[:] = stage.state[self._places]
            self._own_stage.successor[:] = self._own_stage.state
            self._own_stage.clock = stage.clock
            self._own_stage.status = stage.status

        self._parts = [slice(first, first + opponents) for first in range(0, len(stage), opponents)]
        self.players = [
            factory.bind(_part_of(self._own_stage, part)) for factory, part in zip(factories, self._parts, strict=True)
        ]
        stage.recurses |= any(player.stage.recurses for player in self.players)
        self._showing: list[Call] = []

    def prepare(self) -> None:
        stage = self.stage
        own = self._own_stage
        known_before = []
        known_after = [*zip(stage.actions, own.actions, strict=True), (stage.cell, own.cell)]
        if stage.outcome is not stage.cell:
            known_after.append((stage.outcome, own.outcome))
        if stage.game.states > 1:
            known_before.append((stage.state, own.state))
            known_after.append((stage.successor, own.successor))

        policies = [call for player in self.players for call in player.before]
        updates = [call for player in self.players for call in player.after]
        self.before = [*self._copying(known_before), *policies, *self._showing]
        self.after = [*self._copying(known_after), *updates] if updates else []

    def draw(self) -> list[Call]:
        calls = [call for player in self.players for call in player.draw()]
        if self._own_stage is not self.stage:
            calls.append(_scatter(self._own_stage.actions[self.seat], self._places, self.stage.actions[self.seat]))
        return calls

    def reveal(self) -> None:
        for player, part in zip(self.players, self._parts, strict=True):
            player.reveal()
            self._showing.append(_scatter_rows(player.probabilities, self._places[part], self.probabilities))

    def _copying(self, arrays: list[tuple[np.ndarray, np.ndarray]]) -> list[Call]:
        """Returns the calls that copy each array of the grid to its like in the players' own stage."""
        return [_gather(source, self._places, target) for source, target in arrays if source is not target]


def _part_of(stage: Stage, runs: slice) -> Stage:
    """Returns a stage that shares some of the runs of another, and its clock."""
    part = copy(stage)
    part.runs = range(runs.stop - runs.start)
    part.state = stage.state[runs]
    part.actions = [actions[runs] for actions in stage.actions]
    part.cell = stage.cell[runs]
    part.outcome = stage.outcome[runs]
    part.successor = stage.successor[runs]
    return part


@routine
def _gather(source: U1, places: U1, target: U1) -> None:
    for run in range(len(places)):
        target[run] = source[places[run]]


@routine
def _scatter(source: U1, places: U1, target: U1) -> None:
    for run in range(len(places)):
        target[places[run]] = source[run]


@routine
def _scatter_rows(source: F2, places: U1, target: F2) -> None:
    for run in range(len(places)):
        for entry in range(source.shape[1]):
            target[places[run], entry] = source[run, entry]
