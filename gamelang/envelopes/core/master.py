"""The master problem of column generation: a linear program that mixes known points to meet target frequencies."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import EXACT
from gamelang.solvers.lp import LinearProgram
from gamelang.support.progress import Deadline

# The parts of a point's vector.
REWARD = 0
DURATION = 1
FREQUENCIES = slice(2, None)

_ROUNDING_ERROR = 1e-14  # as a share of a sum's terms
_SHORT_STAGE = 1e-3  # as a share of the unit of time
_HUGE_REWARD = 1e3  # in windows
_RARE_FREQUENCY = 1e-4
_STRAY_PRICE = 2  # times the greatest reward, for each unit of frequency where the target has none


class Target(NamedTuple):
    """A polytope of frequencies: `counted @ z`, over the distributions z with `balance @ z == 0`.

    Attributes:
        counted: [coordinate, variable].
        balance: [equation, variable]. Both are dense for a `Master`, and elsewhere may be sparse.
    """

    counted: Any
    balance: Any

    @classmethod
    def point(cls, frequencies: np.ndarray) -> "Target":
        """Returns the target that consists of one frequency vector."""
        return cls(frequencies[:, None], np.zeros((0, 1)))

    def dense(self) -> "Target":
        """Returns a sparse target with dense matrices."""
        return Target(self.counted.toarray(), self.balance.toarray())

    def least(self, prices: np.ndarray, potentials: np.ndarray) -> float:
        """Returns a lower bound on `prices @ y` over the target.

        Claim: it holds for any potentials [equation]. For y = counted @ z with balance @ z = 0, that product is a mean
        of the terms whose minimum is taken.
        """
        rounding_error = _ROUNDING_ERROR * (np.abs(prices) @ self.counted + np.abs(potentials) @ abs(self.balance))
        return float((prices @ self.counted - potentials @ self.balance - rounding_error).min())


class SideConstraints(NamedTuple):
    """Side constraints on the shares of the points, with which the master ranges over any polytope.

    Attributes:
        matrix: Sparse [constraint, point].
        equations: So many of the first rows of `matrix @ shares` must be 0, and the rest at most 0.
        block_size: If it is not 0, the points fall into blocks of this size, and no inequality involves two of them.
    """

    matrix: Any
    equations: int
    block_size: int = 0


@dataclass(frozen=True)
class MasterSolution:
    """A mixture of points, with the duals that price new ones.

    Attributes:
        shares: [point], each point's share of the stages.
        vector: [2 + coordinates], the mixture's reward, duration and frequencies.
        miss: Its L1 distance from the target.
        weights: [2 + coordinates]. On the target, `weights @ vector` is at most r − objective × τ, or at most 0 if
            the master is not rated, however inexact the duals are. At a point that would improve the mixture, it is
            less than at the mixture.
        side_prices: [constraint], the duals of the side constraints.
    """

    shares: np.ndarray
    vector: np.ndarray
    miss: float
    weights: np.ndarray
    side_prices: np.ndarray

    @property
    def objective(self) -> float:
        """The optimal value of a rated master: the rate, plus the penalty for the miss."""
        return -float(self.weights[DURATION])


class Master:
    """Minimises a mixture's rate, plus a penalty for each unit by which it misses the target.

    A rate is a ratio, so the shares are scaled to a total duration of 1, which makes it linear (Charnes and Cooper).
    The rows are that scale, equal mass in the mixture and the target, the frequencies, the target's balance, and the
    side constraints. The columns are the misses in either direction, the target's variables, and the points.

    Args:
        target: The frequencies to meet.
        rated: Whether the rate counts. If not, only the miss is minimised.
        side: Further constraints on the shares.
        stage: A typical mean duration. If it is very short it becomes the unit of time, so that shares stay near 1.
        magnitude: A bound on the rewards, as in `Units`.
    """

    def __init__(
        self,
        target: Target,
        rated: bool,
        side: SideConstraints | None = None,
        stage: float = 1.0,
        magnitude: float = 1.0,
    ) -> None:
        self._target = target
        self._rated = rated
        self._side = side
        self._magnitude = magnitude
        self._time_unit = stage if stage < _SHORT_STAGE else 1.0
        self._always_zero = ~target.counted.any(axis=1)  # bool [coordinate], over the whole target
        self._size = len(target.counted)
        self._main_rows = 2 + self._size + len(target.balance)
        self._known_points = 0
        self._program = self._program_without_points()

    def is_scaled_for(self, stage: float) -> bool:
        """Returns whether the shares of a mixture with this mean duration are near enough to 1 for the solver."""
        return _SHORT_STAGE * self._time_unit <= stage <= self._time_unit / _SHORT_STAGE

    def solve(self, vectors: np.ndarray, penalty: float, deadline: Deadline) -> MasterSolution | None:
        """Finds the best mixture, starting from the last solution.

        Args:
            vectors: [point, 2 + coordinates]: those of the last call, and then any new ones.
            penalty: The cost of each unit of L1 distance from the target.
            deadline: When to give up.

        Returns:
            The solution, or None if time ran out or the solver failed.
        """
        self._add_points(vectors[self._known_points :])
        self._known_points = len(vectors)
        miss_columns = 2 * self._size
        self._program.set_costs(np.arange(miss_columns), penalty)
        solution = self._program.solve(deadline)
        if not solution.optimal:
            return None

        counted, balance = self._target
        z, shares = np.split(np.maximum(solution.x[miss_columns:], 0), [counted.shape[1]])
        if not (z.any() and shares.any()):  # numerical trouble
            return None
        z = z / z.sum()
        shares = shares / (shares @ vectors[:, FREQUENCIES]).sum()
        vector = shares @ vectors
        miss = np.abs(vector[FREQUENCIES] - counted @ z).sum() + np.abs(balance @ z).sum()

        duals = self._time_unit * solution.duals[2:]
        prices, potentials, side_prices = np.split(duals, [self._size, self._main_rows - 2])
        weights = self._pricing_weights(solution.value, prices, potentials)
        return MasterSolution(shares, vector, float(miss), weights, side_prices)

    def _program_without_points(self) -> Any:
        rows = self._main_rows
        equations = self._main_rows
        if self._side is not None:
            rows += self._side.matrix.shape[0]
            equations += self._side.equations
        upper = np.eye(1, rows)[0]
        lower = np.where(np.arange(rows) < equations, upper, -np.inf)
        program: Any
        if self._side is not None and self._side.block_size:
            from gamelang.solvers.interior_point import BlockProgram

            program = BlockProgram(upper[:equations], rows - equations, self._side.block_size)
        else:
            program = LinearProgram(lower, upper, interior=self._side is not None)

        misses = np.eye(self._main_rows, self._size, -2)
        program.add_columns(1.0, np.hstack([misses, -misses]))
        counted, balance = self._target
        variables = counted.shape[1]
        program.add_columns(0.0, np.vstack([np.zeros(variables), -np.ones(variables), -counted, balance]))
        return program

    def _add_points(self, vectors: np.ndarray) -> None:
        mass = vectors[:, FREQUENCIES].any(axis=1)  # a column that only serves the side constraints has none
        columns = np.zeros((self._main_rows, len(vectors)))
        columns[0] = vectors[:, DURATION] / self._time_unit if self._rated else mass
        columns[1] = mass
        columns[2 : 2 + self._size] = vectors[:, FREQUENCIES].T
        if self._side is not None:
            from scipy.sparse import csr_array, vstack

            columns = vstack([csr_array(columns), self._side.matrix])

        costs = vectors[:, REWARD] / self._time_unit if self._rated else np.zeros(len(vectors))
        if self._magnitude <= _HUGE_REWARD:
            self._program.add_columns(costs, columns)
        else:
            self._program.add_columns(costs, columns, upper=self._greatest_shares(vectors))

    def _greatest_shares(self, vectors: np.ndarray) -> np.ndarray:
        """Returns [point]: 0 for a point that rests on a huge reward that the target never meets, and else infinity.

        A chance of 1e-10 of a reward of 1e9 changes the best response, but is too small to count as missing the target.
        """
        stray = vectors[:, FREQUENCIES] @ self._always_zero
        barred = stray * self._magnitude > EXACT
        if not self._rated:
            barred &= stray < _RARE_FREQUENCY
        return np.where(barred, 0.0, np.inf)

    def _pricing_weights(self, objective: float, prices: np.ndarray, potentials: np.ndarray) -> np.ndarray:
        """Returns `MasterSolution.weights`, from the duals of the frequencies and of the target's balance."""
        least = self._target.least(prices, potentials)
        on_reward_and_duration = [1, -objective] if self._rated else [0, 0]
        weights = np.concatenate([on_reward_and_duration, least - prices])
        if self._rated and self._magnitude > _HUGE_REWARD:  # so that barred points do not look worth adding
            weights[FREQUENCIES] += _STRAY_PRICE * self._magnitude * self._always_zero
        return weights
