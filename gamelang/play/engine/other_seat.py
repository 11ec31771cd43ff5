"""Lets a recorder that was written for P1 measure P2, by showing it the play with the seats exchanged."""

from copy import copy

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine import rules
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer, Reading, Recorder
from gamelang.play.engine.stage import Calls, Composite
from gamelang.support.jit import I1, U1, ByRun, aligned, routine


class FromOtherSeat(Recorder):
    """Runs a recorder on P2's view of each block. The view's players keep their own `seat`.

    The view has an `outcome` only in a game that restarts at its goal, whose totals read it.

    Args:
        recorder: What to measure.
        game: The game in which P2 is the first player, as `from_seat` gives it.
    """

    def __init__(self, recorder: Recorder, game: Game) -> None:
        self._recorder = recorder
        self._game = game
        self.bytes_per_run = recorder.bytes_per_run

    def bind(self, block: Block) -> Observer:
        stage = copy(block.stage)
        stage.game = self._game
        stage.actions = stage.actions[::-1]
        stage.cell = aligned(len(stage), stage.cell.dtype.type)
        calls = [rules.find_cell(stage)]
        if self._game.restarts_at_goal:
            real = block.stage
            stage.outcome = aligned(len(stage), stage.cell.dtype.type)
            starts = (real.game.dynamics.outcome_start, self._game.dynamics.outcome_start)
            calls.append(_find_outcome(*starts, real.cell, real.outcome, stage.cell, stage.outcome))
        else:
            del stage.outcome

        view = copy(block)
        view.stage = stage
        view.players = block.players[::-1]
        view.factories = block.factories[::-1]
        return _Viewing(self._recorder.bind(view), Calls(after=calls))


class _Viewing(Composite, Observer):
    def __init__(self, observer: Observer, translation: Calls) -> None:
        self._observer = observer
        self.parts = [translation, observer]

    def read(self) -> Reading:
        return self._observer.read()


@routine
def _find_outcome(
    real_start: I1, start: I1, real_cell: ByRun[U1], real_outcome: ByRun[U1], cell: ByRun[U1], outcome: ByRun[U1]
) -> None:
    """Exchanging the seats moves the cells, but keeps the order of each one's outcomes."""
    for run in range(len(cell)):
        outcome[run] = np.int64(real_outcome[run]) - real_start[real_cell[run]] + start[cell[run]]
