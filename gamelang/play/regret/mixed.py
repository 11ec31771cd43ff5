"""Regret under mixed feedback, where a stage counts for each pair of actions in proportion to its probability."""

from collections.abc import Mapping

import numpy as np

from gamelang.model.dynamics import cell_actions, cell_state_actions, group_of_items
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import Participant
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.conditional import hindsight
from gamelang.play.regret.tally import Counts
from gamelang.support.jit import F2, I1, U1, routine

BYTES_PER_WEIGHT = 16


class ExpectedCounts(Participant):
    """Sums the probabilities of what may be played in each stage: of the cells, or of one seat's state-action pairs.

    Args:
        block: The block of runs.
        seat: The seat whose state-action pairs to count, or None to count the cells.
    """

    state_fields = ("_sums", "_rounding")

    def __init__(self, block: Block, seat: int | None = None) -> None:
        stage = block.stage
        dynamics = stage.game.dynamics
        for player in block.players:
            player.reveal()

        start = dynamics.cell_start
        counts = [dynamics.rows, dynamics.columns]
        mixed = [player.probabilities for player in block.players]
        if seat is not None:
            start = stage.game.state_action_start(seat)
            counts = [np.ones_like(dynamics.rows), counts[seat]]
            mixed = [np.ones((len(stage), 1)), mixed[seat]]
        self._sums = np.zeros((len(stage), start[-1]))
        self._rounding = np.zeros_like(self._sums)
        self.after = [_add_products(stage.state, start, *counts, *mixed, self._sums, self._rounding)]

    def counts(self) -> Counts:
        """Returns the sums so far, as `Tally.counts` does."""
        run, key = np.nonzero(self._sums)
        return Counts(run, key, self._sums[run, key] - self._rounding[run, key])


class MixedConditional(Baseline):
    """The baselines `bayes`, `swap` and `clairvoyant` (see `conditional.py`), against P2's mixed actions."""

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.game = context.scored
        dynamics = self.game.dynamics
        self.state_of_state_action = group_of_items(dynamics.column_start)
        state_actions = len(self.state_of_state_action)

        # The key that `hindsight` wants, for each thing that is counted.
        self.keys = np.arange(state_actions)
        if name == "clairvoyant":
            self.keys += state_actions * (self.keys - dynamics.column_start[self.state_of_state_action])
        elif name == "swap":
            self.keys = state_actions * cell_actions(dynamics)[1] + cell_state_actions(dynamics)[1]
        self.bytes_per_run = BYTES_PER_WEIGHT * len(self.keys)

    def bind(self, block: Block) -> Observer:
        return _BestRate(block, self)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["rate"] * (self.game.horizon or 1) - played.earned)}


class _BestRate(Observer):
    state_fields = ("_counter",)

    def __init__(self, block: Block, baseline: MixedConditional) -> None:
        self._baseline = baseline
        self._runs = len(block.stage)
        self._counter = ExpectedCounts(block, seat=None if baseline.name == "swap" else 1)
        self.after = self._counter.after

    def read(self) -> Readings:
        baseline = self._baseline
        counts = self._counter.counts()
        counts = counts.with_keys(baseline.keys[counts.key])
        return {"rate": hindsight(baseline.game, baseline.state_of_state_action, counts, self._runs).rate}


@routine
def _add_products(state: U1, start: I1, rows: I1, columns: I1, first: F2, second: F2, sums: F2, rounding: F2) -> None:
    """Adds the outer product of two rows by Kahan's summation, so that a small gap keeps its digits in a long run."""
    for run in range(len(state)):
        here = state[run]
        width = np.uint64(columns[here])
        for row in range(rows[here]):
            weight = first[run, row]
            first_key = np.uint64(start[here] + row * columns[here])
            for column in range(width):
                key = first_key + column
                before = sums[run, key]
                amount = weight * second[run, column] - rounding[run, key]
                total = before + amount
                rounding[run, key] = (total - before) - amount
                sums[run, key] = total
