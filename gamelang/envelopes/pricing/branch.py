"""Branch and bound on the gain and bias (ρ, h), for a lower bound on a cost over all best-reply pairs.

In a box, let each state make its own choice of P1's action, P2's mixed action and the point u of the box. That is a
Markov decision problem, and for *any* potential w, its long-run cost is at least the least over the states of
min [cost + P w] − w(s). The potential may depend on u, since in a real pair all states share one u. A potential that is
linear in u charges each state for what it gains by choosing its own, and leaves an error of second order.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.pricing.box import Chart
from gamelang.envelopes.pricing.choice import ROUNDS, choose
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.relax import LOWER, UNBOUNDED, UPPER, constrain, contract
from gamelang.support.jit import kernel

DONE, PAUSED, TINY = 0, 1, 2
_POTENTIAL = 2
_LEAK = 1e-9  # makes every policy's equations solvable, whatever its recurrent classes
_ROUNDING = 1e-14
_TINY = 1e-11
_CHARGE = 0.8  # charging in full overshoots, as the charge itself changes the choices


class Tree(NamedTuple):
    """A depth-first search that can be paused."""

    shape: np.ndarray
    transition: np.ndarray
    advantages: np.ndarray
    rounding_error: float  # bounds the rounding error in a coefficient, as a share of `magnitude` + Σ|u|
    magnitude: float  # of the rewards
    boxes: np.ndarray  # [depth, (lower end, upper end, potential), coordinate]: the boxes still to be searched
    floors: np.ndarray  # [depth, cell]
    size: np.ndarray  # [1]: how many there are
    deepest: np.ndarray  # [cell]: the relaxed policy of the smallest box that the last call could not discard
    figures: np.ndarray  # that policy's cost, and the least bound of any box discarded so far

    @classmethod
    def of(cls, equation: Equation, chart: Chart) -> "Tree":
        cells, states = equation.transition.shape
        boxes, floors = np.zeros((100 * states, 3, states)), np.zeros((100 * states, cells))
        boxes[0, LOWER], boxes[0, UPPER] = chart.lower, chart.upper
        advantages = np.column_stack([chart.slope, equation.reward])
        rounding_error = 4e-15 * states * chart.magnification + equation.rounding_error
        # The rounding of the user's own numbers, `equation.rounding_error`, does not grow with the largest reward.
        magnitude = 1 + (equation.units.magnitude - 1) * (1 - equation.rounding_error / rounding_error)
        shape = np.column_stack([equation.rows, equation.columns])
        search = boxes, floors, np.ones(1, np.int64), np.zeros(cells), np.full(2, np.inf)
        return cls(shape, equation.transition, advantages, rounding_error, magnitude, *search)

    def advance(self, cost: np.ndarray, threshold: float, budget: int) -> int:
        """Discards boxes in which the long-run cost is proved to be at least `threshold`, and splits the others.

        Returns DONE, PAUSED after `budget` boxes, or TINY at a box too small to split, which is left to be searched.
        """
        (cells, states), (rows, columns) = self.transition.shape, self.shape.max(axis=0).tolist()
        pool = 2 * ROUNDS * columns + columns * (states + 1)
        side = max(cells, 2 * (pool + rows + states + 3))
        terms, values = np.empty((cells, rows + 1, states + 2)), np.empty((2 * cells, states + 1))
        space = np.empty((3, states, states + 1)), np.empty((2, pool + rows + 3, pool + rows + 3))
        return _search(
            self,
            cost - threshold,
            threshold,
            budget,
            terms,
            values,
            *space,
            np.empty(side, np.int64),
            np.empty((5, side)),
        )


@kernel
def _search(
    tree: Tree,
    cost: np.ndarray,
    threshold: float,
    budget: int,
    terms: np.ndarray,
    values: np.ndarray,
    squares: np.ndarray,
    tableaus: np.ndarray,
    labels: np.ndarray,
    vectors: np.ndarray,
) -> int:
    shape, transition, advantages, rounding_error, magnitude, boxes, floors, size, deepest, figures = tree
    answer, floor, policy, surplus, excess = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    inverse, outcome, potential = squares[0], squares[1], squares[2]
    states, narrowest = len(shape), np.inf
    while budget > 0 and size[0] > 0:
        budget, top = budget - 1, size[0] - 1
        box, size[0] = boxes[top], top

        span, margin, possible, bounded = np.inf, 0.0, True, True
        for turn in range(100):  # a large box is worth shrinking again and again
            before = span
            span = _total_width(box)
            margin = _rounding_margin(box, rounding_error, magnitude)
            bounded = _is_bounded(box)
            if not possible or (turn > 0 and (span >= 0.98 * before or (top > 0 and span < states))):
                break
            possible = contract(shape, advantages, box, margin, tableaus[0], labels, answer)
        if not possible:
            continue
        constrain(shape, advantages, box, margin, floor, floors[top], terms)

        # Policy iteration, until it is clear on which side of the threshold the cost lies; first with a potential that
        # ignores u. A box with no upper end forgets that a pair's own rate is ρ, so there that equation is put back,
        # with a multiplier `weight` found by bisection.
        for state in range(states):
            for k in range(states + 1):
                potential[state, k] = box[_POTENTIAL, state] if k == states else 0.0
        bound, gain, charged, weight, least_weight, greatest_weight = -np.inf, np.inf, False, 0.0, -np.inf, np.inf
        for _ in range(24):
            rate = box[UPPER if weight >= 0 else LOWER, 0]
            for cell in range(len(cost)):
                surplus[cell] = 0.0 if bounded else advantages[cell, states] + advantages[cell, 0] * rate
                values[cell, states] = cost[cell] + weight * surplus[cell]
                values[cell, states] -= _ROUNDING * abs(weight) * (magnitude + abs(rate))
            _add_changes(shape, transition, potential, states * (not charged), values)
            bound = choose(shape, values, terms, floor, box, policy, outcome, tableaus, labels, answer)
            if bound >= 0 or gain - bound < 1e-12:
                break
            _invert(shape, transition, policy, surplus, inverse)
            for state in range(states):
                excess[state] = outcome[state, states] - _LEAK * potential[state, states]
            gain, cheapest = np.inf, 0
            for state in range(states):
                for k in range(states):
                    potential[state, states] += inverse[state, k] * excess[k]
                if not charged:
                    box[_POTENTIAL, state] = potential[state, states]
                if _LEAK * potential[state, states] < gain:
                    gain, cheapest = _LEAK * potential[state, states], state
            if gain >= 0:
                continue
            if bounded:
                if charged or not _charge(inverse, inverse[cheapest], outcome, potential):
                    break
                charged, gain = True, np.inf
                continue
            slope = 0.0
            for k in range(states):
                slope += _LEAK * inverse[cheapest, k] * inverse[k, states]
            enough = weight - gain / slope
            least_weight, greatest_weight = (enough, greatest_weight) if slope > 0 else (least_weight, enough)
            if abs(slope) < 1e-7 or least_weight >= greatest_weight:
                break
            bracketed = greatest_weight - least_weight < np.inf
            gain, weight = np.inf, (least_weight + greatest_weight) / 2 if bracketed else 2 * enough
        if bound >= 0:
            figures[1] = min(figures[1], bound + threshold)
            continue

        split, widest = 0, 0.0
        for k in range(states):  # far out, only ratios matter
            span = box[UPPER, k] - box[LOWER, k] if box[UPPER, k] < UNBOUNDED else 1.0
            span /= 1 + max(max(box[LOWER, k], -box[UPPER, k]), 0.0)
            if span > widest:
                split, widest = k, span
        tiny = widest < _TINY or top + 1 == len(boxes)
        if tiny or widest < narrowest:
            narrowest, figures[0] = widest, threshold + min(gain, 0.0)
            for cell in range(len(cost)):
                deepest[cell] = policy[cell]
        if tiny:
            size[0] = top + 1
            return TINY
        for cell in range(len(cost)):
            floors[top + 1, cell] = floors[top, cell]
        for part in range(3):
            for k in range(states):
                boxes[top + 1, part, k] = box[part, k]
        middle = min((box[LOWER, split] + box[UPPER, split]) / 2, 2 + 3 * abs(box[LOWER, split]))
        box[LOWER, split], boxes[top + 1, UPPER, split], size[0] = middle, middle, top + 2
    return PAUSED if size[0] else DONE


@kernel
def _total_width(box: np.ndarray) -> float:
    """Of the coordinates that have an upper end."""
    width = 0.0
    for k in range(box.shape[1]):
        if box[UPPER, k] < UNBOUNDED:
            width += box[UPPER, k] - box[LOWER, k]
    return width


@kernel
def _is_bounded(box: np.ndarray) -> bool:
    bounded = True
    for k in range(box.shape[1]):
        bounded = bounded and box[UPPER, k] < UNBOUNDED
    return bounded


@kernel
def _rounding_margin(box: np.ndarray, rounding_error: float, magnitude: float) -> float:
    """The most that rounding moves an advantage in the box: rounding_error × (magnitude + Σ max |u[k]|).

    A coordinate with no upper end counts at its lower end only. Beyond that, `relax` rounds its slopes down.
    """
    margin = rounding_error * magnitude
    for k in range(box.shape[1]):
        largest = abs(box[LOWER, k])
        if box[UPPER, k] < UNBOUNDED:
            largest = max(largest, abs(box[UPPER, k]))
        margin += rounding_error * largest
    return margin


@kernel
def _add_changes(
    shape: np.ndarray, transition: np.ndarray, potential: np.ndarray, first_column: int, values: np.ndarray
) -> None:
    """Adds P w − w(s), rounded down, to each cell's value. Both have their slopes in v and then their constant.

    The potential is 0 before `first_column`.
    """
    states, first = len(shape), 0
    for state in range(states):
        last = first + shape[state, 0] * shape[state, 1]
        for cell in range(first, last):
            for k in range(states):
                values[cell, k] = 0.0
        for k in range(first_column, states + 1):
            for to in range(states):
                change = potential[to, k] - potential[state, k]
                for cell in range(first, last):
                    values[cell, k] += transition[cell, to] * change
                    values[cell, states] -= transition[cell, to] * _ROUNDING * abs(change)
        first = last


@kernel
def _invert(
    shape: np.ndarray, transition: np.ndarray, policy: np.ndarray, surplus: np.ndarray, inverse: np.ndarray
) -> None:
    """Writes the policy's expected visits from each state to each, until the chain leaks; then its mean `surplus`."""
    states, cell = len(shape), 0
    for state in range(states):
        for k in range(states + 1):
            inverse[state, k] = 1 + _LEAK if k == state else 0.0
        for _ in range(shape[state, 0] * shape[state, 1]):
            for k in range(states):
                inverse[state, k] -= policy[cell] * transition[cell, k]
            inverse[state, states], cell = inverse[state, states] + policy[cell] * surplus[cell], cell + 1
    for k in range(states):  # the matrix is diagonally dominant, so no rows need be exchanged
        scale, inverse[k, k] = 1 / inverse[k, k], 1.0
        for j in range(states):
            inverse[k, j] *= scale
        for i in range(states):
            if i != k:
                factor, inverse[i, k] = inverse[i, k], 0.0
                for j in range(states):
                    inverse[i, j] -= factor * inverse[k, j]


@kernel
def _charge(inverse: np.ndarray, visits: np.ndarray, outcome: np.ndarray, potential: np.ndarray) -> bool:
    """Gives the potential slopes that cancel what each state gains from the others' coordinates, and bill each
    coordinate's own state for it instead. False if that gain is nothing."""
    states, gained = len(inverse), 0.0
    for k in range(states):
        outcome[k, k] = total = 0.0
        for state in range(states):
            total += _LEAK * visits[state] * outcome[state, k]
            gained += abs(outcome[state, k])
        visited = _LEAK * visits[k] > 1e-4
        outcome[k, k] = -total / (_LEAK * visits[k]) if visited else 0.0
        for state in range(states):
            for other in range(states):
                potential[state, k] += (
                    _CHARGE * inverse[state, other] * (outcome[other, k] - (0.0 if visited else total))
                )
    return gained > 0
