"""Records how the players played: how often each cell came up, and their average and last mixed actions."""

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer, Reading, Recorder
from gamelang.play.engine.stage import Composite, Player
from gamelang.play.regret.mixed import BYTES_PER_WEIGHT, ExpectedCounts
from gamelang.play.regret.tally import Tally, state_action_keys, tally_bytes
from gamelang.solvers.problem import uniform
from gamelang.support.jit import F2, I1, U1, routine

_BYTES_PER_COUNT = 24


class CellCounts(Recorder):
    """Counts the cells. Its reading "counts" is for `tally.join_counts`.

    Args:
        game: The game played.
        stages: The length of a run.
        mixed: Whether to sum each cell's probability, in place of counting the one that was drawn.

    Attributes:
        bytes_per_reading: The size of one run's reading.
    """

    def __init__(self, game: Game, stages: int, mixed: bool = False) -> None:
        self._mixed = mixed
        self.bytes_per_run = BYTES_PER_WEIGHT * game.cells if mixed else tally_bytes(game.cells, stages)
        self.bytes_per_reading = _BYTES_PER_COUNT * (game.cells if mixed else min(game.cells, stages))

    def bind(self, block: Block) -> Observer:
        stage = block.stage
        counter = ExpectedCounts(block) if self._mixed else Tally(stage, stage.cell, stage.game.cells)
        return _Counting(counter, stage.runs.start)


class _Counting(Composite, Observer):
    def __init__(self, counter: Tally | ExpectedCounts, first_run: int) -> None:
        self._counter = counter
        self._first_run = first_run
        self.parts = [counter]

    def read(self) -> Reading:
        return {"counts": self._counter.counts().as_reading(self._first_run)}


class Strategies(Recorder):
    """Reads one seat's play as stationary strategies, [run, state-action pair].

    The reading "last" has the mixed action that was last used in each state. In a state that play has not met, that is
    uniform, unless the player is stationary. The reading "average" has how often each action was played in the state,
    or else the same as "last".

    Args:
        game: The game played.
        seat: The seat.
        average: Whether to read "average" too.
        mixed: Whether the average is of the mixed actions, in place of the actions drawn.

    Attributes:
        bytes_per_reading: The size of one run's reading.
    """

    def __init__(self, game: Game, seat: int, average: bool = False, mixed: bool = False) -> None:
        self._seat = seat
        self._average = average
        self._mixed = mixed
        self.bytes_per_reading = 8 * (1 + average) * int(game.state_action_start(seat)[-1])
        self.bytes_per_run = 2 * self.bytes_per_reading

    def bind(self, block: Block) -> Observer:
        stage = block.stage
        counter: Tally | ExpectedCounts | None = None
        if self._average and self._mixed:
            counter = ExpectedCounts(block, self._seat)
        elif self._average:
            key, key_calls = state_action_keys(stage, self._seat)
            counter = Tally(stage, key, int(stage.game.state_action_start(self._seat)[-1]), key_calls)
        return _Following(block.players[self._seat], counter)


class _Following(Observer):
    state_fields = ("_last", "_counter")

    def __init__(self, player: Player, counter: Tally | ExpectedCounts | None) -> None:
        stage = player.stage
        game = stage.game
        player.reveal()
        self._counter = counter
        self._start = game.state_action_start(player.seat)
        self._last = player.probabilities[:, : self._start[-1]]
        self._keep = []
        if game.states > 1:
            first = uniform(game.dynamics, player.seat) if player.fixed_strategy is None else player.fixed_strategy
            self._last = np.tile(first, (len(stage), 1))
            self._keep = [_keep_rows(stage.state, self._start, player.probabilities, self._last)]

    def prepare(self) -> None:
        self.after = self._keep
        if self._counter:
            self._counter.prepare()
            self.after = [*self._keep, *self._counter.after]

    def read(self) -> Reading:
        last = self._last.copy()
        if self._counter is None:
            return {"last": last}
        run, state_action, times = self._counter.counts()
        counts = np.zeros(last.shape)
        counts[run, state_action] = times
        visits = np.add.reduceat(counts, self._start[:-1], axis=1)[:, group_of_items(self._start)]
        return {"last": last, "average": np.divide(counts, visits, out=last.copy(), where=visits > 0)}


@routine
def _keep_rows(state: U1, start: I1, probabilities: F2, strategies: F2) -> None:
    """Copies each run's mixed action to the place of its state in `strategies`."""
    for run in range(len(state)):
        first = start[state[run]]
        for action in range(start[state[run] + np.uint64(1)] - first):
            strategies[run, np.uint64(first + action)] = probabilities[run, action]
