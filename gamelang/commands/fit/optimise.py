"""Minimises a sum of squares over a region that is known only by trying points.

SciPy's trust-region method does the work, and shortens any step that leaves the region. A param that has reached the
boundary, and would gain by crossing it, is *blocked*: it is held there while the others move. Where blocked params
share a boundary, as two probabilities that sum to 1 do, the Nelder–Mead method moves along it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import optimize

TOLERANCE = 1e-10  # a gain in the sum of squares that is not worth another step

_STEP_OF_VALUE = 1e-6
_STEP_OF_SIZE = 1e-7
_AT_BOUNDARY = 0.05  # of a step
_RANK_TOLERANCE = 1e-7
_MOST_ROUNDS = 12
_MOST_STEPS = 200  # in a round

Function = Callable[[np.ndarray], np.ndarray | None]
"""Maps values of all the params to a vector, or to None if they are infeasible."""


class Slopes(NamedTuple):
    """The finite differences of a function, for some of the params."""

    jacobian: np.ndarray  # float64 [entry, param]
    can_rise: np.ndarray  # bool [param]: whether a small step up is feasible
    can_fall: np.ndarray


class _EndOfRound(Exception):
    """Stops SciPy's method, whose own tests depend on the params' units."""


class SumOfSquares:
    """A function to minimise.

    Args:
        residuals: The numbers whose squares are summed.
        sizes: float64 [param], the typical size of each param.
        coarseness: Multiplies the steps of finite differences, for a function whose own rounding is large.
    """

    def __init__(self, residuals: Function, sizes: np.ndarray, coarseness: float = 1.0) -> None:
        self.residuals = residuals
        self.sizes = sizes
        self.coarseness = coarseness

    def __call__(self, values: np.ndarray) -> float:
        """Returns the sum of squares, which is infinite if the values are infeasible."""
        residuals = self.residuals(values)
        return math.inf if residuals is None else float(residuals @ residuals)

    def step(self, values: np.ndarray, index: int) -> np.ndarray:
        """Returns a vector that changes one param by the step of a finite difference."""
        step = np.zeros(len(values))
        step[index] = _STEP_OF_VALUE * abs(values[index]) + _STEP_OF_SIZE * self.sizes[index]
        return self.coarseness * step

    def slopes(self, function: Function, values: np.ndarray, free: Sequence[int]) -> Slopes:
        """Differentiates a function at feasible values, by central differences where there is room for them.

        A change that rounding could explain counts as none. Where only the central difference vanishes, at a turning
        point, the forward one is used, to show that the param matters.
        """
        here = function(values)
        assert here is not None
        slopes = Slopes(np.zeros((len(here), len(free))), np.zeros(len(free), bool), np.zeros(len(free), bool))
        for column, index in enumerate(free):
            step = self.step(values, index)
            above = function(values + step)
            below = function(values - step)
            slopes.can_rise[column] = above is not None
            slopes.can_fall[column] = below is not None
            for high, low, steps in (above, below, 2), (above, here, 1), (here, below, 1):
                if high is not None and low is not None and differ(high, low):
                    slopes.jacobian[:, column] = (high - low) / (steps * step[index])
                    break
        return slopes

    def minimise(self, start: np.ndarray, free: Sequence[int], tolerance: float = TOLERANCE) -> np.ndarray:
        """Returns the values at a local minimum near a feasible start. Only the params `free` change."""
        values = start
        for _ in range(_MOST_ROUNDS if free else 0):
            this_round = _Round(self, values, list(free), tolerance)
            values = this_round.run()
            if this_round.has_settled:
                return self._along_shared_boundary(values, list(free), this_round.outward, tolerance)
        return values

    def make_feasible(self, values: np.ndarray, free: Sequence[int], distance: np.ndarray) -> np.ndarray | None:
        """Returns feasible values that differ in `free` params by a few times `distance` at most, or None."""
        return next((each for each in _neighbours(values, free, distance) if self(each) < math.inf), None)

    def tidy(self, values: np.ndarray, free: Sequence[int]) -> np.ndarray:
        """Rounds each free param to as few digits as will leave the sum of squares as small."""
        values = values.copy()
        most = self(values) * (1 + 1e-15) + TOLERANCE
        for index in free:
            for rounded in _roundings(values[index]):
                trial = values.copy()
                trial[index] = rounded
                if self(trial) <= most:
                    values = trial
                    break
        return values

    def onto_boundary(self, values: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Moves one param to the boundary that lies within `step` of it. That is a round number if one is near."""
        slack = _AT_BOUNDARY * step
        if self(values + slack) < math.inf:
            while np.abs(step).max() > np.abs(slack).max() / 16:
                step = step / 2
                if self(values + step) < math.inf:
                    values = values + step
        index = int(np.abs(slack).argmax())
        rounded = values.copy()
        rounded[index] = roundest(values[index], abs(slack[index]))
        return rounded if self(rounded) < math.inf else values

    def _along_shared_boundary(
        self, values: np.ndarray, free: list[int], outward: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """Goes on by Nelder–Mead, if moving one blocked param inwards makes room for another."""
        steps = [sign * self.step(values, index) for index, sign in zip(free, outward, strict=True) if sign]
        if all(self(values + out - 1000 * back) == math.inf for out, back in permutations(steps, 2)):
            return values

        def objective(scaled: np.ndarray) -> float:
            return self(with_values(values, free, scaled * self.sizes[free]))

        best = values[free] / self.sizes[free]
        least = objective(best)
        inward = np.where(outward, -outward, 1.0)
        for spread in np.geomspace(0.1, 1e-4, _MOST_ROUNDS):  # the simplex flattens against the boundary, so restart
            simplex = best + spread * np.vstack([np.zeros(len(free)), np.diag(inward)])
            options = {"initial_simplex": simplex, "xatol": math.sqrt(tolerance) / 100, "fatol": 100 * tolerance}
            with np.errstate(invalid="ignore"):
                found = optimize.minimize(objective, best, method="Nelder-Mead", options=options)
            if not found.fun < least - 1000 * tolerance:
                break
            best = found.x
            least = found.fun
        return with_values(values, free, best * self.sizes[free]) if least < self(values) else values


class _Round:
    """One run of the trust-region method, which lasts until it converges or the set of blocked params changes.

    Attributes:
        outward: [free param], the direction in which each is blocked, or 0.
        has_settled: Whether there is nothing more to gain with those params held.
    """

    def __init__(self, objective: SumOfSquares, start: np.ndarray, free: list[int], tolerance: float) -> None:
        self.objective = objective
        self.values = start
        self.free = free
        self.tolerance = tolerance
        self.outward = np.zeros(len(free))
        self.has_settled = False
        self._is_first_step = True
        self._latest = np.zeros(0)  # the residuals at the last feasible point

    def run(self) -> np.ndarray:
        """Returns the best values that the round finds."""
        objective = self.objective
        before = objective(self.values)
        limits = {"ftol": None, "gtol": None, "xtol": 1e-15, "max_nfev": _MOST_STEPS}
        try:
            with np.errstate(all="ignore"):
                optimize.least_squares(self._residuals, self.values[self.free], self._jacobian, x_scale="jac", **limits)
            self.has_settled = before - objective(self.values) < self.tolerance
        except _EndOfRound:
            pass
        for index, sign in zip(self.free, self.outward, strict=True):
            if sign:
                self.values = objective.onto_boundary(self.values, sign * objective.step(self.values, index))
        return self.values

    def _residuals(self, point: np.ndarray) -> np.ndarray:
        residuals = self.objective.residuals(with_values(self.values, self.free, point))
        if residuals is None:
            return np.full(len(self._latest), np.inf)
        self._latest = residuals
        return residuals

    def _jacobian(self, point: np.ndarray) -> np.ndarray:
        """Returns the Jacobian, without the blocked params. SciPy asks for it at each point that it accepts."""
        self.values = with_values(self.values, self.free, point)
        residuals = self._latest
        jacobian, can_rise, can_fall = self.objective.slopes(self.objective.residuals, self.values, self.free)
        gradient = residuals @ jacobian
        outward = 1.0 * ((gradient < 0) & ~can_rise) - ((gradient > 0) & ~can_fall)
        has_changed = not self._is_first_step and not np.array_equal(outward, self.outward)
        self.outward = outward
        self._is_first_step = False
        if has_changed:  # the trust region has shrunk on the way to the boundary, so start a new one
            raise _EndOfRound

        jacobian[:, outward != 0] = 0
        gradient[outward != 0] = 0
        predicted_gain = gradient @ inverse_gram(jacobian) @ gradient
        if predicted_gain < self.tolerance + 1e-14 * (residuals @ residuals):
            self.has_settled = True
            raise _EndOfRound
        return jacobian


def inverse_gram(jacobian: np.ndarray) -> np.ndarray:
    """Returns a generalised inverse of JᵀJ. What counts as singular does not depend on the units of the columns."""
    lengths = np.linalg.norm(jacobian, axis=0)
    lengths[lengths == 0] = 1
    scaled = jacobian / lengths
    return np.linalg.pinv(scaled.T @ scaled, rcond=_RANK_TOLERANCE**2, hermitian=True) / np.outer(lengths, lengths)


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Returns whether two vectors differ by more than the rounding of a long calculation."""
    return bool((np.abs(first - second) > 1e-13 * np.abs(first)).any())


def with_values(values: np.ndarray, indices: Sequence[int], new: np.ndarray | float) -> np.ndarray:
    """Returns a copy of `values` with some entries replaced."""
    values = values.copy()
    values[list(indices)] = new
    return values


def roundest(value: float, distance: float) -> float:
    """Returns the number with the fewest digits within a distance of `value`."""
    return next(each for each in _roundings(value) if abs(each - value) <= distance)


def _roundings(value: float) -> list[float]:
    """Returns 0, and then a number rounded to more and more digits. The last is the number itself."""
    return [0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 18))]


def _neighbours(values: np.ndarray, free: Sequence[int], distance: np.ndarray) -> Iterator[np.ndarray]:
    yield values
    moves = [np.eye(len(values))[index] for index in free]
    if len(moves) > 1:
        moves.append(np.sum(moves, axis=0))
    for factor in 0.25, 1.001, 4:
        for move in moves:
            yield values - factor * distance * move
            yield values + factor * distance * move
