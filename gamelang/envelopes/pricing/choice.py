"""Each state's cheapest choice in a box: an action of P1, and a mixture of pairs (corner, vertex of the box).

That is a small linear program for each action, solved by adding the pairs that its multipliers favour. Any multipliers
at all give a true lower bound, so nothing rests on the program being solved exactly.
"""

import numpy as np

from gamelang.envelopes.pricing.relax import UNBOUNDED, UPPER
from gamelang.envelopes.pricing.simplex import dual_simplex
from gamelang.support.jit import kernel

ROUNDS = 8
_TILT = 1e-9  # makes the multipliers leave an endless coordinate a slope above 0, which the bound requires


@kernel
def choose(
    shape: np.ndarray,
    values: np.ndarray,
    terms: np.ndarray,
    floor: np.ndarray,
    box: np.ndarray,
    policy: np.ndarray,
    outcome: np.ndarray,
    tableaus: np.ndarray,
    labels: np.ndarray,
    answer: np.ndarray,
) -> float:
    """A true lower bound on the mean of `values[cell] @ (v, 1)` over every choice of every state; infinite if some
    state has none. The rows of `values` past the cells are scratch space.

    `policy` gets the cheapest choices, and `outcome[state]` the slopes in v of their constraints and then their bound.
    """
    size, cells, overall, first = len(shape), len(terms), np.inf, 0
    tableau, pool = tableaus[0], tableaus[1]  # a column of the pool: its constraints, its cost, and its corner or -1
    for state in range(size):
        rows, columns, best = shape[state, 0] + 1, shape[state, 1], np.inf
        last = first + shape[state, 0] * columns
        for cell in range(first, last, columns):
            free = 1.0
            for b in range(cell, cell + columns):
                free -= floor[b]
            if free < 0:
                continue
            for k in range(size + 1):
                base = 0.0
                for b in range(cell, cell + columns):
                    base += floor[b] * values[b, k]
                for b in range(cell, cell + columns):
                    values[cells + b, k] = base + free * values[b, k]

            bound, mixed, feasible, count, key = -np.inf, np.inf, 1.0, 0, 0
            for row in range(rows):
                answer[row] = 0.0
            for _ in range(ROUNDS):
                least, added = np.inf, count
                for b in range(cell, cell + columns):
                    new, added, spent, total = added, added + 1, values[cells + b, size], 0.0
                    for row in range(rows):
                        pool[new, row] = terms[b, row, size]
                    for k in range(size):
                        slope = feasible * values[cells + b, k]
                        for row in range(rows):
                            slope += answer[count + row] * terms[b, row, k]
                        if box[UPPER, k] < UNBOUNDED:
                            side = 1.0 if slope < 0 else -1.0 if slope > 0 else 0.0
                            spent += side * values[cells + b, k]
                            for row in range(rows):
                                pool[new, row] += side * terms[b, row, k]
                        elif slope < 0:  # a vanishing share at a huge coordinate: it costs nothing, and takes no room
                            for row in range(rows):
                                pool[added, row] = terms[b, row, k] - _TILT * abs(terms[b, row, k])
                            pool[added, rows], pool[added, rows + 1], added, total = 0.0, -1.0, added + 1, -np.inf
                    pool[new, rows], pool[new, rows + 1] = spent, b
                    for row in range(rows):
                        total += answer[count + row] * pool[new, row]
                    least = min(least, total + feasible * spent)
                bound = max(bound, least if feasible else np.inf if least > 0 else -np.inf)
                if bound >= min(best, mixed - 1e-11) or added > 2 * ROUNDS * columns:
                    break

                count = max(added, columns)  # the cheapest column takes the share that the others leave
                for j in range(count):
                    if pool[j, rows + 1] >= 0 and pool[j, rows] < pool[key, rows]:
                        key = j
                for j in range(count):
                    room = 1.0 if pool[j, rows + 1] >= 0 else 0.0
                    for row in range(rows):
                        tableau[row, j], tableau[row, count] = pool[j, row] - room * pool[key, row], -pool[key, row]
                    tableau[rows, j], tableau[rows + 1, j] = room * (j != key), room * (pool[j, rows] - pool[key, rows])
                tableau[rows, count], tableau[rows + 1, count] = 1.0, 0.0
                feasible = 1.0 if dual_simplex(tableau, rows + 1, count, labels, answer) else 0.0
                mixed = pool[key, rows] - tableau[rows + 1, count] if feasible else np.inf
                if bound >= mixed - 1e-11:
                    break

            if bound < best:
                best, others = bound, 0.0
                for b in range(first, last):
                    policy[b] = floor[b] if cell <= b < cell + columns else 0.0
                for k in range(size):
                    outcome[state, k] = 0.0
                for j in range(count):
                    others += answer[j] if j != key and pool[j, rows + 1] >= 0 else 0.0
                for j in range(count):
                    b, share = (
                        int(pool[j, rows + 1]),
                        max(1 - others, 0.0) if j == key else answer[j] / max(others, 1.0),
                    )
                    if b >= 0 and share > 0:
                        policy[b] += free * share
                        for row in range(rows):
                            for k in range(size):
                                outcome[state, k] += feasible * share * answer[count + row] * terms[b, row, k]
        if best == np.inf:
            return np.inf
        outcome[state, size], overall, first = best, min(overall, best), last
    return overall
