"""Writes down what the optimality equation allows in each state, when (ρ, h) is known only to lie in a box.

This is step 2 of branch and bound in docs/internals/certification.md. If P1's action a is a best response to P2's
mixed action q, then q and the coordinates u obey constraints that are bilinear. For each action a, q is known to be at
least a *floor*, so it is a mixture of the *corners* of the simplex {q ≥ floor}. Corner b gives P2's action b all the
probability that the floor leaves free, and has the same index as the cell (a, b).

The floor rises as the box shrinks, and the constraints over a small simplex are sharper. `workspace` describes the
arrays.
"""

import numpy as np

from gamelang.envelopes.pricing.workspace import LOWER, UNBOUNDED, UPPER
from gamelang.support.jit import helper, kernel

SLOPE_ROUNDING = 1e-12  # bounds the error in a sum of up to a thousand terms, as a share of their sizes
_FLOOR_ROUNDING = 1e-9  # the share by which a rise of the floor is rounded down
_IMPOSSIBLE_FLOOR = 2.0


@kernel
def constrain(
    shape: np.ndarray,
    advantages: np.ndarray,
    box: np.ndarray,
    margin: float,
    floor: np.ndarray,
    next_floor: np.ndarray,
    constraints: np.ndarray,
) -> None:
    """Writes the constraints of every action of P1's at its corners, and raises the floor for the parts of the box.

    An action a, in a state where P1 has n actions, has n + 1 constraints on the mean advantages A against q:

    - Constraint a says that A(a) ≤ 0, and constraint n says that −A(a) ≤ 0.
    - Each other constraint i says that A(i) − A(a) ≤ 0.

    Claim: if a is a best response to q at a solution v in the box, then q is a mixture of a's corners, and that same
    mixture of `constraints[corner, i, :-1] @ (v, 1)` is at most 0 for every i.

    Args:
        margin: The most that rounding moves an advantage in the box.
        floor: float64 [cell]. Receives the floor whose corners are used. An action whose floor adds up to more than 1
            is never a best response in the box, and gets no constraints.
        next_floor: float64 [cell], a floor that holds in the box. It is copied to `floor`, and then raised.
        constraints: float64 [corner, constraint, states + 2]. Receives each constraint's slopes in v, its constant, and
            its least value over the box.
    """
    for cell in range(len(floor)):
        floor[cell] = next_floor[cell]

    first = 0
    for state in range(len(shape)):
        rows = shape[state, 0]
        columns = shape[state, 1]
        for action in range(rows):
            own = first + action * columns
            free = free_probability(floor, own, columns)
            if free < 0:
                continue

            for i in range(rows + 1):
                rival = first + min(i, rows - 1) * columns
                rival_weight = 0.0 if i == rows else 1.0
                own_weight = 0.0 if i == action else 1.0
                _write_constraint(
                    advantages, box, margin, floor, free, columns, rival, rival_weight, own, own_weight, constraints, i
                )
            _raise_floor(constraints, own, rows + 1, columns, free, next_floor)
        first += rows * columns


@helper
def free_probability(floor: np.ndarray, first: int, columns: int) -> float:
    """Returns 1 less the floor of the action whose cells start at `first`."""
    free = 1.0
    for cell in range(first, first + columns):
        free -= floor[cell]
    return free


@helper
def _write_constraint(
    advantages: np.ndarray,
    box: np.ndarray,
    margin: float,
    floor: np.ndarray,
    free: float,
    columns: int,
    rival: int,
    rival_weight: float,
    own: int,
    own_weight: float,
    constraints: np.ndarray,
    i: int,
) -> None:
    """Writes rival_weight × A(rival) − own_weight × A(own) ≤ 0 as constraint i, at each corner of the action `own`.

    `rival` and `own` are the first cells of two actions.

    Claim: what is written is nowhere in the box above the exact left side. The constant is lowered by the margin. No
    margin covers a coordinate with no upper end, so its slope is lowered instead, which is safe because v(k) ≥ 0.
    """
    states = box.shape[1]
    constant = states
    least = states + 1
    for k in range(states, -1, -1):  # the constant comes first, since the coordinates add to it
        at_floor = 0.0
        sizes = 0.0
        for b in range(columns):
            term = floor[own + b] * (rival_weight * advantages[rival + b, k] - own_weight * advantages[own + b, k])
            at_floor += term
            sizes += abs(term)

        for b in range(columns):
            corner = own + b
            term = free * (rival_weight * advantages[rival + b, k] - own_weight * advantages[own + b, k])
            coefficient = at_floor + term
            if k == constant:
                constraints[corner, i, constant] = coefficient - margin
                constraints[corner, i, least] = coefficient - margin
            elif box[UPPER, k] >= UNBOUNDED:
                constraints[corner, i, k] = coefficient - SLOPE_ROUNDING * (sizes + abs(term))
                constraints[corner, i, constant] += coefficient * box[LOWER, k]
                constraints[corner, i, least] = -np.inf
            else:
                radius = (box[UPPER, k] - box[LOWER, k]) / 2
                at_centre = coefficient * (box[LOWER, k] + radius)
                constraints[corner, i, k] = coefficient * radius
                constraints[corner, i, constant] += at_centre
                constraints[corner, i, least] += at_centre - abs(coefficient) * radius


@helper
def _raise_floor(
    constraints: np.ndarray, first: int, count: int, columns: int, free: float, next_floor: np.ndarray
) -> None:
    """Raises the floor of the action whose corners start at `first`, using its `count` constraints.

    Claim: every q to which the action is a best response in the box is at least the raised floor.

    Proof: let a constraint be at least `others` > 0 at all corners but one, and at least `own` at that one. A mixture
    that gives that corner the share x needs x × own + (1 − x) × others ≤ 0, so x ≥ 1 / (1 − own / others). If `own` is
    positive too, no mixture will do.
    """
    least = constraints.shape[2] - 1
    for corner in range(first, first + columns):
        share = 0.0
        for i in range(count):
            own = constraints[corner, i, least]
            others = np.inf
            for other in range(first, first + columns):
                if other != corner:
                    others = min(others, constraints[other, i, least])

            if others > 0 and own > 0:
                share = np.inf
            elif others > 0:
                share = max(share, 1 / (1 - own / others))

        if share > 1:
            next_floor[corner] += _IMPOSSIBLE_FLOOR
        else:
            next_floor[corner] += free * share * (1 - _FLOOR_ROUNDING)
