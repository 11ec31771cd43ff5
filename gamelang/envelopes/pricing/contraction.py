"""Shrinks a box of coordinates without losing any solution of P1's optimality equation.

This is step 1 of branch and bound in docs/internals/certification.md. State s shrinks the coordinate u(s), because the
charts of `box` are chosen so that raising u(s) tends to lower the advantages in state s. `workspace` describes the
arrays. In this module, `cells` is the part of `advantages` that belongs to one state.
"""

import numpy as np

from gamelang.envelopes.pricing.relax import SLOPE_ROUNDING
from gamelang.envelopes.pricing.simplex import dual_simplex
from gamelang.envelopes.pricing.workspace import LOWER, UNBOUNDED, UPPER
from gamelang.support.jit import helper

_MOST_PASSES = 100
_LEAST_SHRINKAGE = 0.98  # a pass that leaves this share of the width is the last
_FARTHEST_MIDDLE = 1e3  # from the lower end, for a coordinate that is very wide or has no upper end
_LONGEST_REACH = 1e100  # a greater distance comes from UNBOUNDED, and bounds nothing


@helper
def contract(
    shape: np.ndarray,
    advantages: np.ndarray,
    box: np.ndarray,
    rounding_error: float,
    magnitude: float,
    enough: float,
    tableau: np.ndarray,
    labels: np.ndarray,
    answer: np.ndarray,
) -> bool:
    """Shrinks a box in place, in repeated passes over the states.

    Claim: every solution of the optimality equation that was in the box is still in it.

    Args:
        rounding_error: See `rounding_margin`.
        magnitude: See `rounding_margin`.
        enough: The passes stop once the widths of the box add up to less than this.
        tableau: Scratch space for `dual_simplex`, as are `labels` and `answer`.

    Returns:
        False if the box holds no solution.
    """
    width = _total_width(box)
    for _ in range(_MOST_PASSES):
        margin = rounding_margin(box, rounding_error, magnitude)
        first = 0
        for state in range(len(shape)):
            rows = shape[state, 0]
            columns = shape[state, 1]
            cells = advantages[first : first + rows * columns]
            first += rows * columns

            # The margin grows if an earlier state has moved the ends of a coordinate that had no upper end.
            margin = max(margin, rounding_margin(box, rounding_error, magnitude))
            reach = _greatest_distance(cells, box, state, margin)
            _solve_middle_game(cells, rows, columns, box, margin, tableau, labels, answer)
            rise = _least_distance(cells, rows, columns, box, state, margin, answer)

            lower = box[LOWER, state]
            box[LOWER, state] = lower + rise
            if reach < _LONGEST_REACH:
                box[UPPER, state] = min(box[UPPER, state], lower + reach)
            if box[LOWER, state] > box[UPPER, state]:
                return False

        width_before = width
        width = _total_width(box)
        if width >= _LEAST_SHRINKAGE * width_before or width < enough:
            break
    return True


@helper
def rounding_margin(box: np.ndarray, rounding_error: float, magnitude: float) -> float:
    """Returns the most that rounding moves an advantage in the box: rounding_error × (magnitude + Σ max |u(k)|).

    A coordinate with no upper end counts at its lower end only. Beyond that end, its slopes are rounded down instead.

    Args:
        rounding_error: Bounds the error of a coefficient of an advantage, relative to the sum in brackets.
        magnitude: Bounds the sizes of the rewards.
    """
    margin = rounding_error * magnitude
    for k in range(box.shape[1]):
        largest = abs(box[LOWER, k])
        if box[UPPER, k] < UNBOUNDED:
            largest = max(largest, abs(box[UPPER, k]))
        margin += rounding_error * largest
    return margin


@helper
def _greatest_distance(cells: np.ndarray, box: np.ndarray, own: int, margin: float) -> float:
    """Returns the most by which u(own) can exceed its lower end in a solution. It is negative if there is no solution.

    Proof: the best response has a mean advantage of 0, so some cell has an advantage of at least 0. A cell whose slope
    in u(own) is negative takes its greatest advantage at the lower end, and has none left beyond greatest / −slope.
    """
    states = box.shape[1]
    distance = -1.0
    for cell in range(len(cells)):
        greatest = cells[cell, states] + margin
        for k in range(states):
            greatest += max(cells[cell, k] * box[LOWER, k], cells[cell, k] * box[UPPER, k])
        if greatest >= 0:
            if cells[cell, own] >= 0:
                return np.inf
            distance = max(distance, greatest / -cells[cell, own])
    return distance


@helper
def _least_distance(
    cells: np.ndarray, rows: int, columns: int, box: np.ndarray, own: int, margin: float, weights: np.ndarray
) -> float:
    """Returns the least by which u(own) must exceed its lower end in a solution. It is infinite if there is none.

    Proof: no action of P1's has a positive mean advantage against P2's mixed action, so no weighted sum of them has.
    Hence some action b of P2's leaves that sum no advantage. If the sum against b is at least `least` > 0 at the lower
    end of u(own), then u(own) must rise by least / −slope for b to be that action.

    Args:
        weights: [P1's action], any weights of at least 0 that add up to at most 1.
    """
    states = box.shape[1]
    distance = np.inf
    for b in range(columns):
        least = -margin
        own_slope = 0.0
        for k in range(states + 1):
            coefficient = 0.0
            sizes = 0.0
            for a in range(rows):
                term = weights[a] * cells[a * columns + b, k]
                coefficient += term
                sizes += abs(term)

            if k == states:
                least += coefficient
            elif k == own:
                least += coefficient * box[LOWER, own]
                own_slope = coefficient
            elif box[UPPER, k] >= UNBOUNDED and coefficient < SLOPE_ROUNDING * sizes:
                least = -np.inf  # the true slope may be negative, and the coordinate has no upper end
            else:
                least += min(coefficient * box[LOWER, k], coefficient * box[UPPER, k])

        if least <= 0:
            return 0.0
        if own_slope < 0:
            distance = min(distance, least / -own_slope)
    return distance


@helper
def _solve_middle_game(
    cells: np.ndarray,
    rows: int,
    columns: int,
    box: np.ndarray,
    margin: float,
    tableau: np.ndarray,
    labels: np.ndarray,
    answer: np.ndarray,
) -> None:
    """Writes to `answer` weights for `_least_distance`: P1's optimal mixed action in the middle of the box.

    This is the usual linear program of a matrix game: minimise Σ x subject to x·A ≥ 1. The advantages A are first
    shifted to be at least 1, so that the weights x add up to at most 1.
    """
    states = box.shape[1]
    least = 0.0
    for a in range(rows):
        for b in range(columns):
            advantage = cells[a * columns + b, states] + margin
            for k in range(states):
                middle = min((box[LOWER, k] + box[UPPER, k]) / 2, box[LOWER, k] + _FARTHEST_MIDDLE)
                advantage += cells[a * columns + b, k] * middle
            tableau[b, a] = advantage
            least = min(least, advantage)

    for b in range(columns):
        for a in range(rows):
            tableau[b, a] = least - 1 - tableau[b, a]
        tableau[b, rows] = -1.0
    for a in range(rows + 1):
        tableau[columns, a] = 1.0
    dual_simplex(tableau, columns, rows, labels, answer)


@helper
def _total_width(box: np.ndarray) -> float:
    """Adds up the widths of the coordinates that have an upper end."""
    width = 0.0
    for k in range(box.shape[1]):
        if box[UPPER, k] < UNBOUNDED:
            width += box[UPPER, k] - box[LOWER, k]
    return width
