"""The linear program that mixes known points of a hull so that their frequencies meet a target."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import EXACT
from gamelang.solvers.lp import LinearProgram
from gamelang.support.progress import Deadline

REWARD, DURATION, FREQUENCIES = 0, 1, slice(2, None)
"""The parts of a point's vector."""
_ROUNDING = 1e-14
_SHORT = 1e-3
_HUGE = 1e3
_RARE = 1e-4
_STRAY_PRICE = 2


class Target(NamedTuple):
    """The frequencies `counted @ z`, over the distributions z with `balance @ z == 0`."""

    counted: np.ndarray
    balance: np.ndarray

    @classmethod
    def point(cls, frequencies: np.ndarray) -> "Target":
        return cls(frequencies[:, None], np.zeros((0, 1)))


class Side(NamedTuple):
    """Further rows on the shares, which make the points the columns of a polytope."""

    matrix: Any  # sparse [row, point]
    equations: int  # so many rows must be 0, and the rest at most 0


@dataclass(frozen=True)
class Mix:
    """A solution of the master, and its duals."""

    shares: np.ndarray  # [point]
    vector: np.ndarray  # of the mixture
    miss: float  # its distance from the target, as the sum of absolute differences
    # On the target, `weights @ vector` is at most r − objective × τ, or at most 0 if the master is not rated, however
    # inexact the duals are. A point that would improve the mixture makes it less than it is at the mixture.
    weights: np.ndarray
    side_prices: np.ndarray

    @property
    def objective(self) -> float:
        return -float(self.weights[DURATION])


class Master:
    """Minimises the rate of the mixture, if `rated`, plus `penalty` for each unit by which it misses the target.

    A rate is a ratio, so the shares are scaled to a total duration of 1, which makes it linear. If a typical
    `stage` is very short, time is counted in such stages, so that the shares stay near 1. `magnitude` is that of
    the rewards, as in `Units`.
    """

    def __init__(
        self, target: Target, rated: bool, side: Side | None = None, stage: float = 1.0, magnitude: float = 1.0
    ) -> None:
        self._magnitude = magnitude
        self._unmet = ~target.counted.any(axis=1)  # a mask of the coordinates that are 0 all over the target
        self._time_unit = stage if stage < _SHORT else 1.0
        self._target, self._rated, self._side = target, rated, side
        size, ways = target.counted.shape
        self._size, self._known = size, 0
        # Rows: the scale, equal mass on both sides, the frequencies, and the balance of the target; then the side's.
        self._rows = 2 + size + len(target.balance)
        upper = np.eye(1, self._rows + (side.matrix.shape[0] if side else 0))[0]
        lower = np.where(np.arange(len(upper)) < self._rows + (side.equations if side else 0), upper, -np.inf)
        self._program = LinearProgram(lower, upper, interior=side is not None)
        misses = np.eye(self._rows, size, -2)
        self._program.add_columns(1.0, np.hstack([misses, -misses]))
        self._program.add_columns(0.0, np.vstack([np.zeros(ways), -np.ones(ways), -target.counted, target.balance]))

    def suits(self, stage: float) -> bool:
        """Whether the shares of a mixture with this mean duration are near enough to 1."""
        return _SHORT * self._time_unit <= stage <= self._time_unit / _SHORT

    def _limits(self, vectors: np.ndarray) -> np.ndarray:
        """The greatest share of each point: 0 if it rests on a huge reward that the target never meets.

        A chance of 1e-10 of a reward of 1e9 changes the best reply, but is too small to count as missing the target.
        """
        stray = vectors[:, FREQUENCIES] @ self._unmet
        barred = (self._magnitude > _HUGE) & (stray * self._magnitude > EXACT) & (self._rated | (stray < _RARE))
        return np.where(barred, 0.0, np.inf)

    def solve(self, vectors: np.ndarray, penalty: float, deadline: Deadline) -> Mix | None:
        """`vectors` are those of the last call, and then any new ones."""
        size, (counted, balance) = self._size, self._target
        new, self._known = vectors[self._known :], len(vectors)
        columns, mass = np.zeros((self._rows, len(new))), new[:, FREQUENCIES].any(axis=1)
        columns[0], columns[1] = new[:, DURATION] / self._time_unit if self._rated else mass, mass
        columns[2 : 2 + size] = new[:, FREQUENCIES].T
        if self._side:
            from scipy.sparse import csr_array, vstack

            columns = vstack([csr_array(columns), self._side.matrix])
        self._program.add_columns(new[:, REWARD] / self._time_unit * self._rated, columns, upper=self._limits(new))
        self._program.set_costs(np.arange(2 * size), penalty)
        solution = self._program.solve(deadline)
        if not solution.optimal:
            return None
        ways, shares = np.split(np.maximum(solution.x[2 * size :], 0), [counted.shape[1]])
        if not (ways.any() and shares.any()):  # numerical trouble
            return None
        ways, shares = ways / ways.sum(), shares / (shares @ vectors[:, FREQUENCIES]).sum()
        vector = shares @ vectors
        miss = np.abs(vector[FREQUENCIES] - counted @ ways).sum() + np.abs(balance @ ways).sum()
        prices, potentials, side_prices = np.split(self._time_unit * solution.duals[2:], [size, self._rows - 2])
        least = (prices @ counted - potentials @ balance - _ROUNDING * np.abs(potentials) @ np.abs(balance)).min()
        weights = np.concatenate([[1, -solution.value] if self._rated else [0, 0], least - prices])
        if self._rated and self._magnitude > _HUGE:  # so that the points that are barred do not look worth adding
            weights[FREQUENCIES] += _STRAY_PRICE * self._magnitude * self._unmet
        return Mix(shares, vector, float(miss), weights, side_prices)
