"""Finds the correlated equilibria of a bimatrix game with the greatest and the least sum of rewards.

Each is a linear program over the cells' probabilities, with an *incentive constraint* for each action that a player may
be told to take and each that it could take instead. HiGHS solves it only to a tolerance. So the outer end of the
bracket is worked out from the duals, and the inner end from a distribution that is proved to meet every constraint.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.solvers.equilibria.bimatrix import READING_ULPS, Bimatrix, expectation
from gamelang.solvers.equilibria.nash import Equilibrium
from gamelang.solvers.equilibria.tableau import Tableau, as_set
from gamelang.solvers.lp import LinearProgram, Solution
from gamelang.support.progress import Deadline
from gamelang.support.reprs import Record

_EPSILON = np.finfo(np.float64).eps
_TOLERANCE = 1e-7  # of how much the sums of rewards vary
_NEGLIGIBLE = 1e-11  # a smaller probability is rounding
_TIGHT = 1e-9
_LARGEST_ENTRY = 1e7  # of the program. A huge penalty is clipped, which is safe since every answer is checked
_MARGINS = (1e-11, 1e-8)  # by which the constraints are tightened in turn, as shares of their coefficients
_QUICK_SUPPORT = 25  # cells, for which exact arithmetic is quicker than another linear program
_MOST_DENSE_ENTRIES = 1_000_000
_LEAST_SECONDS_PER_SQUARED_ENTRY = 5e-11  # a program with n nonzero entries seldom takes less than this × n² seconds


@dataclass(frozen=True, eq=False)
class CorrelatedEquilibrium(Record):
    """The correlated equilibrium with the greatest or the least sum of rewards, or the nearest that was found.

    Attributes:
        total: A bracket on that greatest or least sum.
        rewards: What each player expects under `distribution`.
        gap: The most that either player gains by departing from its advice. It is 0 but for rounding.
        distribution: [P1's action, P2's action], the probability that the players are told to take them.
    """

    total: Bracket
    rewards: tuple[float, float]
    gap: float
    distribution: np.ndarray = field(repr=False)


def extreme_correlated(
    game: Bimatrix, nash: Sequence[Equilibrium], deadline: Deadline
) -> dict[str, CorrelatedEquilibrium]:
    """Returns the "best" and the "worst" correlated equilibrium. If time runs out, a Nash equilibrium stands in.

    Args:
        game: The game.
        nash: Some Nash equilibria, by falling sum of rewards. If there is none and time runs out, nothing is returned.
        deadline: For both.
    """
    program = _Program(game)
    best = program.solve(1, nash[0] if nash else None, deadline.share(0.5))
    worst = program.solve(-1, nash[-1] if nash else None, deadline)
    return {"best": best, "worst": worst} if best and worst else {}


class _Program:
    """The linear program, over the cells of the surviving actions in row-major order."""

    def __init__(self, game: Bimatrix) -> None:
        self._game = game
        first, second = game.own
        rows, columns = game.shape
        self._entries = rows * columns * (rows + columns - 2)

        # Rewards are measured from their medians, which keeps an offset out of the program.
        self._reference = _median(first) + _median(second)
        shifted = (first - _median(first), second.T - _median(second))
        self._sums = (shifted[0] + shifted[1]).ravel()
        self._spread = _typical_difference(self._sums)
        sizes = np.abs(shifted[0]) + np.abs(shifted[1])
        self._sum_errors = (4 * _EPSILON * sizes + _reading_error(first) + _reading_error(second.T)).ravel()

    def solve(self, sign: int, nash: Equilibrium | None, deadline: Deadline) -> CorrelatedEquilibrium | None:
        """Maximises `sign` times the sum of rewards, starting from what a Nash equilibrium proves."""
        game = self._game
        objective = sign * self._sums
        outer = float((objective + self._sum_errors).max())
        inner = float((objective - self._sum_errors).min())
        best = None
        if nash is not None:
            best = np.outer(nash.strategies[0][game.kept[0]], nash.strategies[1][game.kept[1]]).ravel()
            if nash.exact:
                inner = self._earned(objective, best)

        is_affordable = deadline.allows(_LEAST_SECONDS_PER_SQUARED_ENTRY * self._entries**2)
        for unit in self._units() if is_affordable else []:
            if best is not None and self._is_narrow(inner, outer):
                break
            solution = self._run(objective / unit, 0.0, deadline)
            if not solution.optimal:
                continue
            outer = min(outer, *(self._dual_bound(objective, unit, solution, cap) for cap in (np.inf, _LARGEST_ENTRY)))
            if best is not None and self._is_narrow(inner, outer):
                break
            proved = self._proved(objective / unit, solution, deadline)
            if proved is None:
                best = _cleaned(solution.x)
            elif (earned := self._earned(objective, proved)) >= inner or best is None:
                inner = max(inner, earned)
                best = proved
        return None if best is None else self._describe(best, self._bracket(sign, inner, outer))

    def _units(self) -> list[float]:
        """Returns the units to try for the objective: its usual size and, if that clips some sums, its greatest."""
        greatest = float(np.abs(self._sums).max())
        return [self._spread, greatest] if greatest > _LARGEST_ENTRY * self._spread else [self._spread]

    def _is_narrow(self, inner: float, outer: float) -> bool:
        rounding = _median(self._sum_errors) + _EPSILON * min(abs(inner), abs(outer))
        return bool(outer - inner <= _TOLERANCE * self._spread + 100 * rounding)

    def _bracket(self, sign: int, inner: float, outer: float) -> Bracket:
        lower, upper = sorted(self._reference + sign * end for end in (inner, outer))
        rounding = math.ulp(self._reference) + math.ulp(max(-lower, upper))
        return Bracket(lower - rounding, upper + rounding, self._is_narrow(inner, outer))

    def _earned(self, objective: np.ndarray, distribution: np.ndarray) -> float:
        """Returns a lower bound on the objective under a distribution whose probabilities were rounded."""
        rounding = (np.count_nonzero(distribution) + 4) * _EPSILON * np.abs(objective)
        return float(distribution @ (objective - rounding - self._sum_errors))

    def _run(self, objective: np.ndarray, margin: float, deadline: Deadline) -> Solution:
        """Solves the program. Its rows are P1's constraints by [advice, departure], then P2's, then the total of 1."""
        game = self._game
        rows, columns = game.shape
        cells = np.arange(rows * columns).reshape(rows, columns)
        constraints = rows**2 + columns**2
        values = [np.ones(cells.size)]
        places = [np.stack([np.full(cells.size, constraints), cells.ravel()])]
        for rewards, cell_of, first_row in zip(game.own, (cells, cells.T), (0, rows**2), strict=True):
            advantages = _advantages(rewards) / _row_scales(rewards)[..., np.newaxis]
            advice, departure, other = np.nonzero(advantages)
            entries = np.clip(advantages[advice, departure, other], -_LARGEST_ENTRY, _LARGEST_ENTRY)
            values.append(entries - margin * np.abs(entries))
            places.append(np.stack([first_row + advice * len(rewards) + departure, cell_of[advice, other]]))

        program = LinearProgram(np.append(np.zeros(constraints), 1), np.append(np.full(constraints, np.inf), 1))
        matrix = _matrix(np.concatenate(values), np.hstack(places), (constraints + 1, cells.size))
        program.add_columns(np.clip(-objective, -_LARGEST_ENTRY, _LARGEST_ENTRY), matrix)
        return program.solve(deadline)

    def _multipliers(self, solution: Solution) -> list[np.ndarray]:
        """Returns, for each player, the duals of its constraints as [advice, departure], none of them negative."""
        rows, columns = self._game.shape
        duals = np.maximum(solution.duals[:-1], 0)
        return [duals[: rows**2].reshape(rows, rows), duals[rows**2 :].reshape(columns, columns)]

    def _dual_bound(self, objective: np.ndarray, unit: float, solution: Solution, cap: float) -> float:
        """Returns an upper bound: the most that a cell earns when the constraints are priced at their duals.

        Any prices give a true bound. A constraint with an entry above `cap` gets none, since its dual may be for a
        clipped entry. The duals are those of the objective divided by `unit`.
        """
        priced = objective + self._sum_errors
        for seat, (rewards, duals) in enumerate(zip(self._game.own, self._multipliers(solution), strict=True)):
            advantages = _advantages(rewards)
            scales = _row_scales(rewards)
            prices = np.where(advantages.max(axis=2) / scales > cap, 0.0, duals * unit / scales)
            doubt = _reading_error(rewards)
            most = advantages + (len(rewards) + 8) * _EPSILON * np.abs(advantages) + doubt + doubt[:, np.newaxis]
            added = np.einsum("ad,ado->ao", prices, most)
            priced = priced + (added.T if seat else added).ravel()
        return float(priced.max())

    def _proved(self, objective: np.ndarray, solution: Solution, deadline: Deadline) -> np.ndarray | None:
        """Returns a distribution near the program's answer that is proved to be a correlated equilibrium, or None."""
        is_small = np.count_nonzero(_cleaned(solution.x)) <= _QUICK_SUPPORT
        if is_small and (exact := self._exact_vertex(solution, deadline)) is not None:
            return exact
        for margin in _MARGINS:
            tightened = self._run(objective, margin, deadline)
            if not tightened.optimal:
                break
            if self._is_surely_obeyed(_cleaned(tightened.x)):
                return _cleaned(tightened.x)
        return None if is_small else self._exact_vertex(solution, deadline)

    def _is_surely_obeyed(self, distribution: np.ndarray) -> bool:
        """Returns whether every constraint holds by more than the rounding of its sum."""
        joint = distribution.reshape(self._game.shape)
        for rewards, advice in zip(self._game.own, (joint, joint.T), strict=True):
            advantages = _advantages(rewards)
            least = advantages - (rewards.shape[1] + 4) * _EPSILON * np.abs(advantages)
            if np.einsum("ao,ado->ad", advice, least).min() < 0:
                return False
        return True

    def _exact_vertex(self, solution: Solution, deadline: Deadline) -> np.ndarray | None:
        """Solves the answer's tight constraints on its support in integers. Returns None if that breaks any other."""
        distribution = _cleaned(solution.x)
        support = np.flatnonzero(distribution)
        actions = np.unravel_index(support, self._game.shape)

        tight = []  # each constraint's dual and its coefficients
        constraints = []
        for seat, duals in enumerate(self._multipliers(solution)):
            integers = np.array(self._game.integers[seat], object)
            own = actions[seat]
            other = actions[1 - seat]
            for advice in np.unique(own):
                advantages = (integers[advice, other] - integers[:, other]) * (own == advice)
                for row, dual in zip(advantages.tolist(), duals[advice], strict=True):
                    if largest := max(map(abs, row)):
                        constraints.append(row)
                        if np.dot([entry / largest for entry in row], distribution[support]) < _TIGHT:
                            tight.append((dual, row))

        tight.sort(key=lambda entry: -entry[0])
        tableau = Tableau.at_origin([*(row for _, row in tight), [1] * len(support)], [0] * len(tight) + [1])
        slacks = as_set(tableau.basic)
        for column in range(len(support)):
            if len(support) > _QUICK_SUPPORT and deadline.passed:
                return None
            tableau = tableau.exchange(column, slacks)

        weights = tableau.point()
        total = sum(weights)
        if min(weights) < 0 or not total or any(sum(map(int.__mul__, row, weights)) < 0 for row in constraints):
            return None
        distribution[support] = [weight / total for weight in weights]
        return distribution

    def _describe(self, distribution: np.ndarray, total: Bracket) -> CorrelatedEquilibrium:
        """Works out the rewards and the gap of a distribution, in the whole game."""
        first, second = self._game.rewards
        joint = np.zeros(first.shape)
        joint[np.ix_(*self._game.kept)] = distribution.reshape(self._game.shape)
        gap = max(_swap_gain(first, joint), _swap_gain(second.T, joint.T))
        return CorrelatedEquilibrium(total, (expectation(joint, first), expectation(joint, second)), gap, joint)


def _advantages(rewards: np.ndarray) -> np.ndarray:
    """Returns [advice, departure, the other's action]: how much more the advice earns."""
    return rewards[:, np.newaxis] - rewards


def _row_scales(rewards: np.ndarray) -> np.ndarray:
    """Returns [advice, departure], the size of that constraint's coefficients, not counting huge penalties."""
    largest = np.abs(_advantages(rewards)).max(axis=2)
    return np.where(largest > 0, np.minimum(largest, 100 * _typical_difference(rewards)), 1.0)


def _median(values: np.ndarray) -> float:
    return float(np.partition(values.ravel(), values.size // 2)[values.size // 2])


def _typical_difference(values: np.ndarray) -> float:
    """Returns how much some numbers vary, in a way that a few huge ones do not change; or 1 if they are all equal."""
    distances = np.abs(values - _median(values)).ravel()
    distances = distances[distances > 8 * math.ulp(_median(values))]
    return -_median(-distances) if len(distances) else 1.0


def _reading_error(rewards: np.ndarray) -> np.ndarray:
    """Returns how far each reward may be from the fraction that `Bimatrix.integers` takes it for."""
    is_whole = (rewards == np.round(rewards)) & (np.abs(rewards) <= 2**53)
    return np.where(is_whole, 0.0, (READING_ULPS + 1) * np.spacing(np.abs(rewards)))


def _cleaned(probabilities: np.ndarray) -> np.ndarray:
    kept = np.where(probabilities > _NEGLIGIBLE, probabilities, 0.0)
    return kept / kept.sum()


def _matrix(values: np.ndarray, places: np.ndarray, shape: tuple[int, int]) -> Any:
    """Returns the matrix with `values` at `places` [2, entry]. A small one is dense, which saves importing SciPy."""
    if shape[0] * shape[1] > _MOST_DENSE_ENTRIES:
        from scipy.sparse import coo_array

        return coo_array((values, tuple(places)), shape=shape)
    matrix = np.zeros(shape)
    matrix[tuple(places)] = values
    return matrix


def _swap_gain(rewards: np.ndarray, joint: np.ndarray) -> float:
    """Returns what a player gains by its best departure from each advice. Both are [its action, the other's]."""
    gain = 0.0
    for advice in np.flatnonzero(joint.any(axis=1)):
        played = np.flatnonzero(joint[advice])
        gain += ((rewards[:, played] - rewards[advice, played]) @ joint[advice, played]).max()
    return float(gain)
