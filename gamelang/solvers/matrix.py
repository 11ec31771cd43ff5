"""Zero-sum matrix games: the row player maximises, the column player minimises.

Once the matrix A is shifted to have a positive value, max Σy subject to Ay ≤ 1, y ≥ 0 has the optimum 1/value. Its
solution and its dual are the optimal strategies, up to scale. A dense simplex with steepest-edge pricing solves it.

The first attempt scales A by the gap between the pure guarantees, so that one huge entry cannot drown the others. If
near ties spoil its answer, the second scales by the whole range, and settles for nine digits to keep its pivots large.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gamelang.model.bracket import Bracket
from gamelang.support import jit
from gamelang.support.errors import GamelangError
from gamelang.support.jit import kernel
from gamelang.support.progress import NEVER, Deadline

EPSILON = 2.0**-52
_SHARP, _BLUNT = 1e-15, 1e-9  # how far a constraint may be broken, in the first attempt and in the second
_PIVOTS_PER_ACTION = 50
_ENTRIES_PER_CALL = 10**8


@dataclass(frozen=True, eq=False)
class MatrixSolution:
    """`strategies[0]` guarantees `bracket.lower`, and `strategies[1]` concedes at most `bracket.upper`."""

    bracket: Bracket
    strategies: tuple[np.ndarray, np.ndarray]


def solve_matrix(matrix: ArrayLike, tolerance: float = 1e-8, deadline: Deadline = NEVER) -> MatrixSolution:
    """The value and optimal strategies. `tolerance` is a share of the range of the entries."""
    payoff = np.array(matrix, np.float64, order="C")
    if payoff.ndim != 2 or payoff.size == 0 or not np.isfinite(payoff).all():
        raise GamelangError("a matrix game needs at least one row and one column of finite numbers")
    rows, columns = payoff.shape
    least, greatest = float(payoff.min()), float(payoff.max())
    f, g = np.empty(rows), np.empty(columns)
    with jit.interpreted(payoff.size * min(rows, columns) <= 4000):
        tableau, labels = simplex_space(rows, columns)
        burst, flat = max(1, _ENTRIES_PER_CALL // payoff.size), payoff.ravel()
        for margin in (_SHARP, _BLUNT):
            extent = _load(flat, f, g, tableau, labels, margin)
            if extent == 0:
                break
            for _ in range(0, _PIVOTS_PER_ACTION * (rows + columns), burst):
                if _pivot(rows, columns, tableau, labels, margin, burst) or deadline.passed:
                    break
            if _read(flat, f, g, tableau, labels) <= _BLUNT * extent or deadline.passed:
                break
    rounding = (np.count_nonzero(f) + np.count_nonzero(g) + 2) * EPSILON
    lower = float((f @ payoff - rounding * (f @ np.abs(payoff))).min())
    upper = float((payoff @ g + rounding * (np.abs(payoff) @ g)).max())
    enough = max(tolerance * greatest - tolerance * least, 4 * rounding * max(-least, greatest))
    return MatrixSolution(Bracket(lower, upper, upper - lower <= enough), (f, g))


@kernel
def simplex_space(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The `tableau` and `labels` that `simplex` needs for any matrix up to this size."""
    return np.empty((rows + 3, columns + 1)), np.empty(rows + columns, np.int64)


@kernel
def simplex(payoff: np.ndarray, f: np.ndarray, g: np.ndarray, tableau: np.ndarray, labels: np.ndarray) -> None:
    """Writes optimal strategies into `f` and `g`, without allocating. `payoff[a * len(g) + b]` is the matrix.

    The strategies are always distributions. Whoever needs a guarantee evaluates them.
    """
    for margin in (_SHARP, _BLUNT):
        extent = _load(payoff, f, g, tableau, labels, margin)
        if extent == 0:
            return
        _pivot(len(f), len(g), tableau, labels, margin, _PIVOTS_PER_ACTION * (len(f) + len(g)))
        if _read(payoff, f, g, tableau, labels) <= _BLUNT * extent:
            return


@kernel
def _load(
    payoff: np.ndarray, f: np.ndarray, g: np.ndarray, tableau: np.ndarray, labels: np.ndarray, margin: float
) -> float:
    """Writes the safest pure strategies. Returns 0 if they are optimal, else half the range, with a full tableau."""
    rows, columns = len(f), len(g)
    maximin, minimax, least, greatest, safest_row, safest_column = -np.inf, np.inf, np.inf, -np.inf, 0, 0
    for b in range(columns):
        g[b] = -np.inf
    for a in range(rows):
        worst = np.inf
        for b in range(columns):
            worst = min(worst, payoff[a * columns + b])
            g[b] = max(g[b], payoff[a * columns + b])
        if worst > maximin:
            maximin, safest_row = worst, a
        f[a], least = 0.0, min(least, worst)
    for b in range(columns):
        if g[b] < minimax:
            minimax, safest_column = g[b], b
        g[b], greatest = 0.0, max(greatest, g[b])
    f[safest_row] = g[safest_column] = 1.0
    if not maximin < minimax:
        return 0.0
    # The value moves into [1/2, 1].
    base, top = (maximin, minimax) if margin == _SHARP else (least, greatest)
    scale = 1 / (top / 2 - base / 2)
    for a in range(rows):
        for b in range(columns):
            tableau[a, b] = (payoff[a * columns + b] / 4 - base / 4) * scale + 0.5
        tableau[a, columns] = 1.0
    for b in range(columns + 1):
        tableau[rows, b], tableau[rows + 1, b] = -1.0, 1.0
    for variable in range(rows + columns):
        labels[variable] = variable
    return greatest / 2 - least / 2


@kernel
def _pivot(rows: int, columns: int, tableau: np.ndarray, labels: np.ndarray, margin: float, most: int) -> bool:
    """Makes up to `most` pivots, and says whether it has finished.

    Below the constraints lie the reduced costs, each column's squared length, and a copy of the pivot row, which lets
    the inner loop vectorise. `labels` names the variable of each row, then of each column.
    """
    costs, lengths, source = rows, rows + 1, rows + 2
    for _ in range(most):
        entering, steepest = -1, 0.0
        for b in range(columns):
            cost = tableau[costs, b]
            if cost < -margin and cost * cost > steepest * tableau[lengths, b]:
                entering, steepest = b, cost * cost / tableau[lengths, b]
        if entering < 0:
            return True
        leaving, tightest = -1, 0.0
        for a in range(rows):
            # The margin favours large pivots among nearly tied rows. It differs by row, so that ties do not cycle.
            room = max(tableau[a, columns], 0.0) + margin * (1 + a / rows)
            if tableau[a, entering] > tightest * room:
                leaving, tightest = a, tableau[a, entering] / room
        if leaving < 0:
            return True
        inverse = 1 / tableau[leaving, entering]
        tableau[leaving, entering], tableau[leaving, columns] = 1.0, max(tableau[leaving, columns], 0.0)
        for b in range(columns + 1):
            entry = tableau[leaving, b] = tableau[source, b] = tableau[leaving, b] * inverse
            tableau[lengths, b] = 1 + entry * entry
        for a in range(rows + 1):
            if a != leaving:
                factor, tableau[a, entering] = tableau[a, entering], 0.0
                for b in range(columns + 1):
                    entry = tableau[a, b] - factor * tableau[source, b]
                    tableau[a, b] = entry
                    tableau[lengths, b] += entry * entry
        labels[leaving], labels[rows + entering] = labels[rows + entering], labels[leaving]
    return False


@kernel
def _read(payoff: np.ndarray, f: np.ndarray, g: np.ndarray, tableau: np.ndarray, labels: np.ndarray) -> float:
    """Writes the strategies that the tableau holds, and returns the gap between their guarantees."""
    rows, columns = len(f), len(g)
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
    lower, upper = np.inf, -np.inf
    for b in range(columns):
        tableau[0, b] = 0.0
    for a in range(rows):
        total = 0.0
        for b in range(columns):
            total += payoff[a * columns + b] * g[b]
            tableau[0, b] += payoff[a * columns + b] * f[a]
        upper = max(upper, total)
    for b in range(columns):
        lower = min(lower, tableau[0, b])
    return upper - lower


@kernel
def _normalise(weights: np.ndarray) -> None:
    total = 0.0
    for index in range(len(weights)):
        if not 0 < weights[index] < np.inf:
            weights[index] = 0.0
        total += weights[index]
    for index in range(len(weights)):
        weights[index] = weights[index] / total if total > 0 else 1 / len(weights)
