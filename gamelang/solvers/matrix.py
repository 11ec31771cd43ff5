"""Solves zero-sum matrix games, in which the row player maximises and the column player minimises.

Once the matrix A is shifted to have a positive value, max Σy subject to Ay ≤ 1, y ≥ 0 has the optimum 1/value. Its
solution and its dual are the optimal strategies, up to scale. A dense simplex with steepest-edge pricing solves it.

The first attempt scales A by the gap between the pure guarantees, so that one huge entry cannot drown the others. If
near ties spoil its answer, the second scales by the whole range, and settles for nine digits to keep its pivots large.

No bound rests on the simplex. It proposes two distributions, and `_guaranteed_bracket` evaluates them.

In the tableau, the first `rows` rows are the constraints, with their right-hand sides in column `columns`. Three more
rows hold the reduced costs, each column's squared length, and a copy of the pivot row. `labels` names the variable of
each row, then of each column: a < rows is the slack of row a, and rows + b is y(b).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gamelang.model.bracket import Bracket
from gamelang.support import jit
from gamelang.support.errors import GamelangError
from gamelang.support.jit import helper, kernel
from gamelang.support.progress import NEVER, Deadline

EPSILON = 2.0**-52  # the spacing of doubles at 1: twice the greatest relative error of one operation

# How far a constraint may be broken, in the first attempt and in the second.
_TIGHT_MARGIN = 1e-15
_LOOSE_MARGIN = 1e-9

_PIVOTS_PER_ACTION = 50
_ENTRIES_PER_CALL = 10**8  # updated between two looks at the deadline
_MOST_INTERPRETED_WORK = 4000


@dataclass(frozen=True, eq=False)
class MatrixSolution:
    """The value of a matrix game, with the strategies that prove it.

    Attributes:
        bracket: Contains the value.
        strategies: The row player's, which guarantees `bracket.lower`, and the column player's, which concedes at
            most `bracket.upper`.
    """

    bracket: Bracket
    strategies: tuple[np.ndarray, np.ndarray]


class _Extremes(NamedTuple):
    """What pure strategies guarantee to each player, between which the value lies; and the range of the entries."""

    maximin: float
    minimax: float
    least: float
    greatest: float


def solve_matrix(matrix: ArrayLike, tolerance: float = 1e-8, deadline: Deadline = NEVER) -> MatrixSolution:
    """Computes the value of a matrix game and optimal strategies.

    Args:
        matrix: [row, column], the row player's rewards.
        tolerance: The gap that counts as converged, as a share of the range of the entries.
        deadline: When it passes, the bracket is wider but still true.

    Raises:
        GamelangError: If `matrix` is not a matrix of finite numbers.
    """
    payoff = np.array(matrix, np.float64, order="C")
    if payoff.ndim != 2 or payoff.size == 0 or not np.isfinite(payoff).all():
        raise GamelangError("a matrix game needs at least one row and one column of finite numbers")
    with jit.interpreted(payoff.size * min(payoff.shape) <= _MOST_INTERPRETED_WORK):
        f, g = _interruptible_simplex(payoff, deadline)
    return MatrixSolution(_guaranteed_bracket(payoff, f, g, tolerance), (f, g))


def _guaranteed_bracket(payoff: np.ndarray, f: np.ndarray, g: np.ndarray, tolerance: float) -> Bracket:
    """Returns what f earns against its worst column and g concedes to the best row, widened for rounding.

    Claim: the value lies in the bracket, whatever the distributions f and g. Normalising a strategy with n nonzero
    weights, and then summing n products, moves a mean by at most n × EPSILON times the mean of the terms' sizes.
    """
    rounding = (np.count_nonzero(f) + np.count_nonzero(g) + 2) * EPSILON
    lower = float((f @ payoff - rounding * (f @ np.abs(payoff))).min())
    upper = float((payoff @ g + rounding * (np.abs(payoff) @ g)).max())

    least = float(payoff.min())
    greatest = float(payoff.max())
    allowed_gap = max(tolerance * greatest - tolerance * least, 4 * rounding * max(-least, greatest))
    return Bracket(lower, upper, upper - lower <= allowed_gap)


def _interruptible_simplex(matrix: np.ndarray, deadline: Deadline) -> tuple[np.ndarray, np.ndarray]:
    """Does what `simplex` does, but pivots in batches and looks at the deadline between them."""
    rows, columns = matrix.shape
    payoff = matrix.ravel()
    f = np.empty(rows)
    g = np.empty(columns)
    tableau, labels = simplex_space(rows, columns)
    batch = max(1, _ENTRIES_PER_CALL // matrix.size)

    extremes = _safest_pure_strategies(payoff, f, g)
    if not extremes.maximin < extremes.minimax:  # a saddle point
        return f, g

    for margin in (_TIGHT_MARGIN, _LOOSE_MARGIN):
        half_range = _fill_tableau(payoff, rows, columns, extremes, margin, tableau, labels)
        for _ in range(0, _PIVOTS_PER_ACTION * (rows + columns), batch):
            finished = _run_pivots(rows, columns, tableau, labels, margin, batch)
            if finished or deadline.passed:
                break
        _read_strategies(f, g, tableau, labels)
        if _duality_gap(payoff, f, g, tableau) <= _LOOSE_MARGIN * half_range or deadline.passed:
            break
    return f, g


@kernel
def simplex_space(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocates the `tableau` and `labels` that `simplex` needs for any matrix up to this size."""
    return np.empty((rows + 3, columns + 1)), np.empty(rows + columns, np.int64)


@kernel
def simplex(payoff: np.ndarray, f: np.ndarray, g: np.ndarray, tableau: np.ndarray, labels: np.ndarray) -> None:
    """Writes optimal strategies of a matrix game into `f` and `g`, without allocating.

    The strategies are always distributions, but are not proved optimal. A caller that needs a guarantee evaluates them.

    Args:
        payoff: The matrix, row by row: entry (a, b) is `payoff[a * len(g) + b]`.
        f: [row], receives the row player's strategy.
        g: [column], receives the column player's strategy.
        tableau: Work space from `simplex_space`.
        labels: Work space from `simplex_space`.
    """
    extremes = _safest_pure_strategies(payoff, f, g)
    if not extremes.maximin < extremes.minimax:  # a saddle point
        return

    for margin in (_TIGHT_MARGIN, _LOOSE_MARGIN):
        half_range = _fill_tableau(payoff, len(f), len(g), extremes, margin, tableau, labels)
        _run_pivots(len(f), len(g), tableau, labels, margin, _PIVOTS_PER_ACTION * (len(f) + len(g)))
        _read_strategies(f, g, tableau, labels)
        if _duality_gap(payoff, f, g, tableau) <= _LOOSE_MARGIN * half_range:
            return


@kernel
def _fill_tableau(
    payoff: np.ndarray,
    rows: int,
    columns: int,
    extremes: _Extremes,
    margin: float,
    tableau: np.ndarray,
    labels: np.ndarray,
) -> float:
    """Writes an attempt's first tableau. Returns half the range of the entries, since the whole might overflow."""
    maximin, minimax, least, greatest = extremes

    # The value lies between `bottom` and `top`, and the scaling moves that interval to [1/2, 1].
    bottom = maximin if margin == _TIGHT_MARGIN else least
    top = minimax if margin == _TIGHT_MARGIN else greatest
    scale = 1 / (top / 2 - bottom / 2)
    for a in range(rows):
        for b in range(columns):
            tableau[a, b] = (payoff[a * columns + b] / 4 - bottom / 4) * scale + 0.5
        tableau[a, columns] = 1.0
    for b in range(columns + 1):
        tableau[rows, b] = -1.0
        tableau[rows + 1, b] = 1.0
    for variable in range(rows + columns):
        labels[variable] = variable
    return greatest / 2 - least / 2


@kernel
def _safest_pure_strategies(payoff: np.ndarray, f: np.ndarray, g: np.ndarray) -> _Extremes:
    """Writes the row with the greatest minimum into `f`, and the column with the least maximum into `g`."""
    rows = len(f)
    columns = len(g)
    for b in range(columns):
        g[b] = -np.inf  # holds the column's maximum until the last step

    maximin = -np.inf
    least = np.inf
    safest_row = 0
    for a in range(rows):
        row_minimum = np.inf
        for b in range(columns):
            row_minimum = min(row_minimum, payoff[a * columns + b])
            g[b] = max(g[b], payoff[a * columns + b])
        if row_minimum > maximin:
            maximin = row_minimum
            safest_row = a
        least = min(least, row_minimum)
        f[a] = 0.0

    minimax = np.inf
    greatest = -np.inf
    safest_column = 0
    for b in range(columns):
        if g[b] < minimax:
            minimax = g[b]
            safest_column = b
        greatest = max(greatest, g[b])
        g[b] = 0.0

    f[safest_row] = 1.0
    g[safest_column] = 1.0
    return _Extremes(maximin, minimax, least, greatest)


@kernel
def _run_pivots(rows: int, columns: int, tableau: np.ndarray, labels: np.ndarray, margin: float, most: int) -> bool:
    """Makes up to `most` pivots. Returns whether the simplex has finished."""
    for _ in range(most):
        entering = _entering_column(rows, columns, tableau, margin)
        if entering < 0:
            return True
        leaving = _leaving_row(rows, columns, tableau, margin, entering)
        if leaving < 0:
            return True
        _pivot(rows, columns, tableau, leaving, entering)
        labels[leaving], labels[rows + entering] = labels[rows + entering], labels[leaving]
    return False


@helper
def _entering_column(rows: int, columns: int, tableau: np.ndarray, margin: float) -> int:
    """Returns the column that improves the objective most per unit of length (steepest edge), or -1 at an optimum."""
    entering = -1
    steepest = 0.0
    for b in range(columns):
        cost = tableau[rows, b]
        squared_length = tableau[rows + 1, b]
        if cost < -margin and cost * cost > steepest * squared_length:
            entering = b
            steepest = cost * cost / squared_length
    return entering


@helper
def _leaving_row(rows: int, columns: int, tableau: np.ndarray, margin: float, entering: int) -> int:
    """Returns the constraint that the entering variable meets first (the ratio test), or -1 if there is none."""
    leaving = -1
    tightest = 0.0
    for a in range(rows):
        # The margin favours large pivots among nearly tied rows. It differs by row, so that ties do not cycle.
        room = max(tableau[a, columns], 0.0) + margin * (1 + a / rows)
        if tableau[a, entering] > tightest * room:
            leaving = a
            tightest = tableau[a, entering] / room
    return leaving


@helper
def _pivot(rows: int, columns: int, tableau: np.ndarray, leaving: int, entering: int) -> None:
    """Exchanges the variables of a row and a column, and recomputes the columns' squared lengths."""
    lengths = rows + 1
    pivot_row_copy = rows + 2  # reading from a copy lets the inner loop vectorise

    inverse = 1 / tableau[leaving, entering]
    tableau[leaving, entering] = 1.0
    tableau[leaving, columns] = max(tableau[leaving, columns], 0.0)
    for b in range(columns + 1):
        entry = tableau[leaving, b] * inverse
        tableau[leaving, b] = entry
        tableau[pivot_row_copy, b] = entry
        tableau[lengths, b] = 1 + entry * entry

    for a in range(rows + 1):
        if a == leaving:
            continue
        factor = tableau[a, entering]
        tableau[a, entering] = 0.0
        for b in range(columns + 1):
            entry = tableau[a, b] - factor * tableau[pivot_row_copy, b]
            tableau[a, b] = entry
            tableau[lengths, b] += entry * entry


@kernel
def _read_strategies(f: np.ndarray, g: np.ndarray, tableau: np.ndarray, labels: np.ndarray) -> None:
    """Writes the tableau's dual solution into `f` and its primal solution into `g`, as distributions."""
    rows = len(f)
    columns = len(g)
    for a in range(rows):
        f[a] = 0.0
    for b in range(columns):
        g[b] = 0.0
        if labels[rows + b] < rows:
            f[labels[rows + b]] = tableau[rows, b]
    for a in range(rows):
        if labels[a] >= rows:
            g[labels[a] - rows] = tableau[a, columns]
    _normalise(f)
    _normalise(g)


@kernel
def _duality_gap(payoff: np.ndarray, f: np.ndarray, g: np.ndarray, tableau: np.ndarray) -> float:
    """Returns the most that `g` concedes, less the least that `f` earns. Overwrites the tableau's first row."""
    columns = len(g)
    for b in range(columns):
        tableau[0, b] = 0.0  # what f earns against column b

    upper = -np.inf
    for a in range(len(f)):
        conceded = 0.0
        for b in range(columns):
            conceded += payoff[a * columns + b] * g[b]
            tableau[0, b] += payoff[a * columns + b] * f[a]
        upper = max(upper, conceded)

    lower = np.inf
    for b in range(columns):
        lower = min(lower, tableau[0, b])
    return upper - lower


@helper
def _normalise(weights: np.ndarray) -> None:
    """Turns any numbers into a distribution, in place. Those that are not positive and finite count as 0."""
    total = 0.0
    for index in range(len(weights)):
        if not 0 < weights[index] < np.inf:
            weights[index] = 0.0
        total += weights[index]
    for index in range(len(weights)):
        weights[index] = weights[index] / total if total > 0 else 1 / len(weights)
