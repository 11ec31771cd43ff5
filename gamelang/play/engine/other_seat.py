"""Lets a recorder that was written for P1 measure P2, by showing it the play with the seats exchanged."""

from copy import copy

from gamelang.model.game import Game
from gamelang.play.engine import rules
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer, Reading, Recorder
from gamelang.play.engine.stage import Calls, Composite
from gamelang.support.jit import aligned


class FromOtherSeat(Recorder):
    """Runs a recorder on P2's view of each block. The view has no `outcome`, and its players keep their own `seat`.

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
        del stage.outcome

        view = copy(block)
        view.stage = stage
        view.players = block.players[::-1]
        view.factories = block.factories[::-1]
        return _Viewing(self._recorder.bind(view), Calls(after=[rules.find_cell(stage)]))


class _Viewing(Composite, Observer):
    def __init__(self, observer: Observer, find_cell: Calls) -> None:
        self._observer = observer
        self.parts = [find_cell, observer]

    def read(self) -> Reading:
        return self._observer.read()
