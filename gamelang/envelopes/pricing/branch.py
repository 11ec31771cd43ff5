"""Branch and bound on the gain and bias (ρ, h), for a lower bound on the long-run cost of every best-response pair.

docs/internals/certification.md gives the proof. `_search` runs its steps on one box after another: it contracts the box
(`contraction`), writes its constraints (`relax`), bounds its cost (`potential` and `choice`), and then discards or
splits it. `workspace` describes the arrays.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.pricing.box import Chart
from gamelang.envelopes.pricing.contraction import contract, rounding_margin
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.potential import bound_cost
from gamelang.envelopes.pricing.relax import constrain
from gamelang.envelopes.pricing.workspace import LOWER, UNBOUNDED, UPPER, Workspace
from gamelang.support.jit import helper, kernel

# How a call of `Tree.advance` ends.
DONE = 0
PAUSED = 1
TOO_SMALL = 2

_ROUNDING_PER_STATE = 4e-15
_DEPTH_PER_STATE = 100
_SMALLEST_WIDTH = 1e-11

# The entries of `Tree.summary`.
_RELAXED_COST = 0
_LEAST_BOUND = 1


class Tree(NamedTuple):
    """A depth-first search of one chart, which can be paused.

    Attributes:
        shape: See `workspace`, as for `transition` and `advantages`.
        rounding_error: Bounds the rounding error in an advantage, as a share of `magnitude` + Σ |u(k)|.
        magnitude: Bounds the sizes of the rewards.
        boxes: float64 [depth, 3, coordinate], the stack of boxes still to be searched.
        floors: float64 [depth, cell], the floor of P2's mixed actions in each of those boxes.
        size: int64 [1], the number of boxes on the stack.
        relaxed_policy: float64 [cell], the policy of the smallest box that the last call could not discard.
        summary: float64 [2], read through `relaxed_cost` and `bound`.
    """

    shape: np.ndarray
    transition: np.ndarray
    advantages: np.ndarray
    rounding_error: float
    magnitude: float
    boxes: np.ndarray
    floors: np.ndarray
    size: np.ndarray
    relaxed_policy: np.ndarray
    summary: np.ndarray

    @classmethod
    def of(cls, equation: Equation, chart: Chart) -> "Tree":
        """Starts a search whose only box is the whole chart."""
        cells, states = equation.transition.shape
        depth = _DEPTH_PER_STATE * states
        boxes = np.zeros((depth, 3, states))
        boxes[0, LOWER] = chart.lower
        boxes[0, UPPER] = chart.upper

        rounding_error = _ROUNDING_PER_STATE * states * chart.magnification + equation.rounding_error
        # The rounding of the user's own numbers, `equation.rounding_error`, does not grow with the largest reward.
        magnitude = 1 + (equation.units.magnitude - 1) * (1 - equation.rounding_error / rounding_error)
        return cls(
            shape=np.column_stack([equation.rows, equation.columns]),
            transition=equation.transition,
            advantages=np.column_stack([chart.slope, equation.reward]),
            rounding_error=rounding_error,
            magnitude=magnitude,
            boxes=boxes,
            floors=np.zeros((depth, cells)),
            size=np.ones(1, np.int64),
            relaxed_policy=np.zeros(cells),
            summary=np.full(2, np.inf),
        )

    @property
    def bound(self) -> float:
        """The least bound of any box discarded so far. After DONE, no pair in the chart costs less."""
        return float(self.summary[_LEAST_BOUND])

    @property
    def relaxed_cost(self) -> float:
        """An estimate of the cost of `relaxed_policy`, capped at the threshold."""
        return self.summary[_RELAXED_COST]

    def advance(self, cost: np.ndarray, threshold: float, budget: int) -> int:
        """Discards boxes in which the long-run cost is proved to be at least `threshold`, and splits the others.

        Args:
            cost: float64 [cell]. It must be the same in every call.
            threshold: May differ from call to call.
            budget: The most boxes to look at.

        Returns:
            DONE if no box is left, PAUSED if the budget is spent, or TOO_SMALL at a box that can be neither discarded
            nor split. That box stays on the stack, to be tried again with a lower threshold.
        """
        return _search(self, cost - threshold, threshold, budget, Workspace.of(self.shape))


@kernel
def _search(tree: Tree, cost: np.ndarray, threshold: float, budget: int, work: Workspace) -> int:
    """Carries out `Tree.advance`, for a `cost` from which the threshold has been subtracted.

    Claim: each best-response pair in the chart lies in a box on the stack, or else costs at least `tree.bound`.
    """
    shape, transition, advantages, rounding_error, magnitude, boxes, floors, size, relaxed_policy, summary = tree
    narrowest = np.inf
    while budget > 0 and size[0] > 0:
        budget -= 1
        size[0] -= 1
        top = size[0]
        box = boxes[top]

        # A large box, or the last on the stack, is worth contracting again and again.
        enough = float(len(shape)) if top > 0 else -np.inf
        if not contract(
            shape, advantages, box, rounding_error, magnitude, enough, work.tableau, work.labels, work.answer
        ):
            continue

        margin = rounding_margin(box, rounding_error, magnitude)
        constrain(shape, advantages, box, margin, work.floor, floors[top], work.constraints)
        bound, estimate = bound_cost(shape, transition, advantages, magnitude, cost, box, work)
        if bound >= 0:
            summary[_LEAST_BOUND] = min(summary[_LEAST_BOUND], bound + threshold)
            continue

        coordinate, width = _widest_coordinate(box)
        too_small = width < _SMALLEST_WIDTH or top + 1 == len(boxes)
        if too_small or width < narrowest:
            narrowest = width
            summary[_RELAXED_COST] = threshold + min(estimate, 0.0)
            for cell in range(len(cost)):
                relaxed_policy[cell] = work.policy[cell]
        if too_small:
            size[0] = top + 1
            return TOO_SMALL

        _split(boxes, floors, top, coordinate)
        size[0] = top + 2
    return PAUSED if size[0] > 0 else DONE


@helper
def _widest_coordinate(box: np.ndarray) -> tuple[int, float]:
    """Returns the coordinate to split, and its width relative to its distance from 0: far out, only ratios matter."""
    widest = 0
    greatest_width = 0.0
    for k in range(box.shape[1]):
        width = box[UPPER, k] - box[LOWER, k] if box[UPPER, k] < UNBOUNDED else 1.0
        distance = max(max(box[LOWER, k], -box[UPPER, k]), 0.0)
        width /= 1 + distance
        if width > greatest_width:
            widest = k
            greatest_width = width
    return widest, greatest_width


@helper
def _split(boxes: np.ndarray, floors: np.ndarray, top: int, coordinate: int) -> None:
    """Cuts the box at `top` in two. The upper part stays in its place, and the lower part goes on top of it.

    Claim: the parts cover the box, and the box's floor holds in both.
    """
    for cell in range(floors.shape[1]):
        floors[top + 1, cell] = floors[top, cell]
    for row in range(boxes.shape[1]):
        for k in range(boxes.shape[2]):
            boxes[top + 1, row, k] = boxes[top, row, k]

    lower = boxes[top, LOWER, coordinate]
    upper = boxes[top, UPPER, coordinate]
    middle = min((lower + upper) / 2, 2 + 3 * abs(lower))  # a huge range is cut in geometric steps
    boxes[top, LOWER, coordinate] = middle
    boxes[top + 1, UPPER, coordinate] = middle
