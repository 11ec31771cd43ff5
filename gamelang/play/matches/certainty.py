"""Finds whether anything in a run is left to chance. If nothing is, every run of the match is the same."""

from collections.abc import Iterator, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.stage import Participant, PlayerFactory
from gamelang.support import progress
from gamelang.support.jit import F2, I1, U1, routine
from gamelang.support.threads import in_background

_DRAWN = frozenset({"reward", "duration", "signal"})  # what a player can see of chance, beside the next state
_FIRST_STRETCH = 64  # stages

# How far chance reaches, in ascending order.
_NOWHERE = 0
_PAYMENTS = 1  # it draws a reward, a duration or a signal, which matters only to a player that reads those
_PLAY = 2  # it draws an action or the next state

_reach_by_game: WeakKeyDictionary[Game, np.ndarray] = WeakKeyDictionary()


def is_certain(block: Block, stages: int, outcomes_recorded: bool = False) -> bool:
    """Plays one run, and returns whether nothing in it was left to chance.

    Args:
        block: One run, at its start.
        stages: The length of the run.
        outcomes_recorded: Whether the outcomes come from a log, so that only the players could draw.
    """
    stage = block.stage
    if stage.hides_chance or is_always_random(stage.game, stage.noise):
        return False
    watcher = ChanceWatcher(block, outcomes_recorded)
    block.observers.append(watcher)
    is_watched = sees_draws(block.factories)
    return all(watcher.certain(is_watched).item() for _ in play_in_stretches(block, stages))


def is_always_random(game: Game, noise: float) -> bool:
    """Returns whether something is left to chance, whoever plays."""
    return bool(noise or game.start.max() < 1)


def sees_draws(factories: Sequence[PlayerFactory]) -> bool:
    """Returns whether one of the players reads a reward, a duration or a signal."""
    return any(not _DRAWN.isdisjoint(factory.sees) for factory in factories)


def play_in_stretches(block: Block, stages: int, report: progress.Report = lambda done: None) -> Iterator[None]:
    """Plays a block for so many stages, and yields after ever longer stretches, so that the caller can stop early."""
    stage = block.stage
    while stage.time < stages:
        end = min(stages, 4 * stage.time + _FIRST_STRETCH)
        in_background([partial(block.play_until, end)], lambda: report(stage.time / stages), block.stop)
        yield


class ChanceWatcher(Participant):
    """Notes what has been left to chance in each run of a block. The arguments are those of `is_certain`."""

    state_fields = ("_reach",)

    def __init__(self, block: Block, outcomes_recorded: bool = False) -> None:
        stage = block.stage
        self._reach = np.full(len(stage), _NOWHERE)
        for player in block.players:
            player.reveal()
        calls = [_note_mixing(player.probabilities, self._reach) for player in block.players]
        if not outcomes_recorded and len(stage.game.dynamics.successor) > stage.game.cells:
            calls.append(_note_outcomes(_reach_of_cells(stage.game), stage.cell, self._reach))
        self.after = calls

    def certain(self, is_watched: bool | np.ndarray) -> np.ndarray:
        """Returns bool [run]: whether nothing has been left to chance, given `sees_draws` of the run's players."""
        return self._reach < np.where(is_watched, _PAYMENTS, _PLAY)


def _reach_of_cells(game: Game) -> np.ndarray:
    """Returns int64 [cell]: how far chance reaches there."""
    if game not in _reach_by_game:
        dynamics = game.dynamics
        first = dynamics.outcome_start[:-1]
        moves = np.minimum.reduceat(dynamics.successor, first) < np.maximum.reduceat(dynamics.successor, first)
        _reach_by_game[game] = np.select([moves, np.diff(dynamics.outcome_start) > 1], [_PLAY, _PAYMENTS], _NOWHERE)
    return _reach_by_game[game]


@routine
def _note_mixing(probabilities: F2, reach: I1) -> None:
    for run in range(len(reach)):
        if reach[run] == _PLAY:
            continue
        possible = 0
        for action in range(probabilities.shape[1]):
            possible += probabilities[run, action] != 0
        if possible > 1:
            reach[run] = _PLAY


@routine
def _note_outcomes(reach_of_cells: I1, cell: U1, reach: I1) -> None:
    for run in range(len(reach)):
        reach[run] = max(reach[run], reach_of_cells[cell[run]])
