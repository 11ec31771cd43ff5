"""The mean of a figure over a log's rows, with a 95% interval that allows for dependence between the rows."""

import numpy as np

from gamelang.play.logs.grouping import Groups
from gamelang.play.matches.estimate import Estimate
from gamelang.support import jit
from gamelang.support.jit import kernel

_MOST_INTERPRETED = 2000  # rows
_SHORT_BATCHES = 1024
_FEWEST_LONG_BATCHES = 8
_MOST_LONG_BATCHES = 30


class RowMeans:
    """Estimates means by the method of batch means.

    The rows are cut into a few long batches. Rows may depend on their neighbours, yet the batches' means are nearly
    independent, so Student's interval applies to them. A few batches can agree by chance, so the interval also covers
    that from many short batches. If the log has several runs, it covers that from batches taken run by run too.
    """

    def __init__(self, rows: int, run: np.ndarray | None = None) -> None:
        """Prepares for figures that are in the order of time.

        Args:
            rows: The number of rows.
            run: int [row], the number of each row's run, if the log has several.
        """
        long_batches = int(np.clip(round(rows ** (1 / 3)), _FEWEST_LONG_BATCHES, _MOST_LONG_BATCHES))
        self._long_edges = _edges(rows, long_batches)
        self._short_edges = _edges(rows, _SHORT_BATCHES)
        self._run_by_run = None if run is None else Groups.by(run).order

    def estimate(self, values: np.ndarray) -> Estimate:
        """Returns the mean of `values`, float [row], with its interval. One row gives an infinite interval."""
        mean = float(values.mean())
        if len(values) == 1:
            return Estimate(mean, (-np.inf, np.inf))

        intervals = [_interval(values, mean, self._long_edges), _interval(values, mean, self._short_edges)]
        if self._run_by_run is not None:
            intervals.append(_interval(values[self._run_by_run], mean, self._long_edges))
        lows, highs = zip(*intervals, strict=True)
        return Estimate(mean, (mean + min(0.0, *lows), mean + max(0.0, *highs)))


def _edges(rows: int, batches: int) -> np.ndarray:
    """Returns the first row of each batch, and then the end. The batches differ in length by at most one row."""
    batches = min(batches, rows)
    return np.arange(batches + 1) * rows // batches


def _interval(values: np.ndarray, mean: float, edges: np.ndarray) -> tuple[float, float]:
    """Returns the interval, around 0, from the batches between `edges`."""
    sums = np.empty(len(edges) - 1)
    with jit.interpreted(len(values) <= _MOST_INTERPRETED):
        _sum_deviations(values, mean, edges, sums)
    return Estimate.of(sums / (len(values) / len(sums))).ci95


@kernel
def _sum_deviations(values: np.ndarray, mean: float, edges: np.ndarray, sums: np.ndarray) -> None:
    for batch in range(len(sums)):
        total = 0.0
        for row in range(edges[batch], edges[batch + 1]):
            total += values[row] - mean
        sums[batch] = total
