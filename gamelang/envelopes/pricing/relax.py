"""What the optimality equation allows in each state, when (ρ, h) is known only to lie in a box of coordinates u.

P1's action a must be a best reply to P2's mixed action q, and have no advantage. These constraints are bilinear in q
and u. They are written over the *corners* of the simplex {q ≥ floor}, one for each cell: the floor rises as the box
shrinks, and the coefficients of a small simplex are sharper.

`shape[state]` is the number of actions of each player. `advantages[cell]` holds the slopes in u and then the constant.
A box is the rows LOWER and UPPER of an array. `margin` covers the rounding in a coefficient. No margin covers a
coordinate that has no upper end, so a sum of its slopes is rounded down in proportion to the terms of that sum.
"""

import numpy as np

from gamelang.envelopes.pricing.simplex import dual_simplex
from gamelang.support.jit import kernel

LOWER, UPPER = 0, 1
UNBOUNDED = 1e200  # the upper end of a box that has none
_SLOPE_ROUNDING = 1e-12  # bounds the error in a sum of up to a thousand terms, as a share of their sizes


@kernel
def contract(
    shape: np.ndarray,
    advantages: np.ndarray,
    box: np.ndarray,
    margin: float,
    tableau: np.ndarray,
    labels: np.ndarray,
    answer: np.ndarray,
) -> bool:
    """Shrinks each state's own coordinate, which lowers its advantages. False if nothing is left of the box.

    Some cell must have an advantage of at least 0; and against any mixed action, some action of P2's must leave none.
    """
    size, first = len(shape), 0
    for own in range(size):
        rows, columns, lower, reach, least = shape[own, 0], shape[own, 1], box[LOWER, own], -1.0, 0.0
        for a in range(rows):
            for b in range(columns):
                cell = first + a * columns + b
                most = middle = advantages[cell, size] + margin
                for k in range(size):
                    most += max(advantages[cell, k] * box[LOWER, k], advantages[cell, k] * box[UPPER, k])
                    middle += advantages[cell, k] * min((box[LOWER, k] + box[UPPER, k]) / 2, box[LOWER, k] + 1e3)
                if most >= 0:
                    reach = max(reach, most / -advantages[cell, own] if advantages[cell, own] < 0 else np.inf)
                tableau[b, a], least = middle, min(least, middle)
        for a in range(rows + 1):  # the mixed action that is optimal in the middle of the box
            for b in range(columns):
                tableau[b, a] = least - 1 - tableau[b, a] if a < rows else -1.0
            tableau[columns, a] = 1.0
        dual_simplex(tableau, columns, rows, labels, answer)
        rise = np.inf
        for b in range(columns):
            least, fall = -margin, 0.0
            for k in range(size + 1):
                slope = 0.0
                sizes = 0.0
                for a in range(rows):
                    term = answer[a] * advantages[first + a * columns + b, k]
                    slope += term
                    sizes += abs(term)
                if k == own:
                    least, fall = least + slope * lower, -slope
                elif k < size and box[UPPER, k] >= UNBOUNDED and slope < _SLOPE_ROUNDING * sizes:
                    least = -np.inf
                else:
                    least += slope if k == size else min(slope * box[LOWER, k], slope * box[UPPER, k])
            rise = min(rise, 0.0 if least <= 0 else least / fall if fall > 0 else np.inf)
        box[LOWER, own], first = lower + rise, first + rows * columns
        if reach < 1e100:
            box[UPPER, own] = min(box[UPPER, own], lower + reach)
        if box[LOWER, own] > box[UPPER, own]:
            return False
    return True


@kernel
def constrain(
    shape: np.ndarray,
    advantages: np.ndarray,
    box: np.ndarray,
    margin: float,
    floor: np.ndarray,
    raised: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Copies `raised` to `floor`, writes each action's constraints at the corners of that floor, and raises it further.

    The rows say that no other action does better, that this one has an advantage of at most 0, and of at least 0.
    Each is `terms[corner, row] @ (v, 1) <= 0`, where v(k) runs from -1 to 1 across the box, or from 0 upwards where
    the box has no upper end. A floor that adds up to more than 1 rules its action out.
    """
    size, first = len(shape), 0
    for state in range(size):
        rows, columns = shape[state, 0], shape[state, 1]
        for action in range(rows):
            cell, free = first + action * columns, 1.0
            for b in range(cell, cell + columns):
                free, floor[b] = free - raised[b], raised[b]
            for row in range(rows + 1 if free >= 0 else 0):
                other = first + min(row, rows - 1) * columns
                plus, minus = 0.0 if row == rows else 1.0, 0.0 if row == action else 1.0
                for k in range(size, -1, -1):
                    base = 0.0
                    sizes = 0.0
                    for b in range(columns):
                        term = floor[cell + b] * (plus * advantages[other + b, k] - minus * advantages[cell + b, k])
                        base += term
                        sizes += abs(term)
                    for b in range(columns):
                        term = free * (plus * advantages[other + b, k] - minus * advantages[cell + b, k])
                        slope = base + term
                        if k == size:
                            terms[cell + b, row, k] = terms[cell + b, row, size + 1] = slope - margin
                            continue
                        endless = box[UPPER, k] >= UNBOUNDED
                        radius = 0.0 if endless else (box[UPPER, k] - box[LOWER, k]) / 2
                        centre = slope * (box[LOWER, k] + radius)
                        rounding = _SLOPE_ROUNDING * (sizes + abs(term))
                        terms[cell + b, row, k] = slope - rounding if endless else slope * radius
                        terms[cell + b, row, size] += centre
                        terms[cell + b, row, size + 1] += -np.inf if endless else centre - abs(slope) * radius
            for b in range(cell, cell + columns if free >= 0 else 0):
                share = 0.0
                for row in range(rows + 1):  # the last of the terms is the row's least value over the box
                    others, mine = np.inf, terms[b, row, size + 1]
                    for c in range(cell, cell + columns):
                        others = min(others, np.inf if c == b else terms[c, row, size + 1])
                    if others > 0:
                        share = max(share, np.inf if mine > 0 else 1 / (1 - mine / others))
                raised[b] += 2.0 if share > 1 else free * share * (1 - 1e-9)
        first += rows * columns
