"""The boxes from which branch and bound starts. They hold the gain and bias of P1's best response to every strategy.

See "The first box" in docs/internals/certification.md.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.passage import longest_times
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.workspace import UNBOUNDED

_WIDENING = 1 + 1e-5  # covers the bonus that breaks ties, and rounding
_ROUNDING = 1e-9  # in a change of basis, as a share of the widest coordinate
_WORST_CONDITION = 1e4
_FAR = 1e3  # a bias that may exceed this many ranges of the rates is treated as having no upper end
_MOST_ORDERED_STATES = 5


class Box(NamedTuple):
    """The lower and upper ends of some coordinates. An end may be infinite."""

    lower: np.ndarray
    upper: np.ndarray


class Chart(NamedTuple):
    """A box in coordinates u, which are a linear function of the gain and bias.

    Attributes:
        slope: float [cell, coordinate]. The advantages of the cells are `reward + slope @ u`.
        lower: float [coordinate].
        upper: float [coordinate], with UNBOUNDED where there is no upper end.
        magnification: The factor by which the change of coordinates may have increased the rounding errors in `slope`.
    """

    slope: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    magnification: float


def first_box(equation: Equation) -> Box:
    """Returns a box that holds (ρ, h(1), h(2), …) for every solution of the equation.

    Proof: ρ lies in the range of the rates, and in expectation a stage changes the bias by no more than its duration
    times that range. In that unit, h(s) is at most the longest expected time to reach state 0 from s, and at least
    minus the time in which P1 can force play there. Where play can avoid state 0, the longest time is infinite.
    """
    longest = longest_times(equation.transition, equation.duration, equation.cell_state)
    forced = longest
    if equation.forcing is not None:
        columns = np.arange(len(equation.game_columns))[:, None]
        mixing = (equation.cell_column == columns) * equation.forcing[equation.cell_row]  # [column, cell]
        times = longest_times(mixing @ equation.transition, mixing @ equation.duration, equation.column_state)
        forced = np.minimum(longest, times)

    bottom = equation.units.bottom
    top = equation.units.top
    spare = (_WIDENING - 1) * (top - bottom)
    return Box(
        lower=np.append(bottom - spare, (bottom - top) * forced[1:]),
        upper=np.append(top + spare, (top - bottom) * longest[1:]),
    )


def charts(equation: Equation, box: Box) -> Iterator[Chart]:
    """Yields charts that together cover a box of the gain and bias, in coordinates that suit the search."""
    rate_range = equation.units.top - equation.units.bottom
    far_states = (1 + np.flatnonzero(box.upper[1:] > _FAR * rate_range)).tolist()
    if 0 < len(far_states) <= _MOST_ORDERED_STATES:
        for order in permutations(far_states):
            yield _step_chart(equation, box, list(order))
        return

    mean_slope = -np.add.reduceat(equation.slope, equation.cell_start[:-1])
    mean_slope /= (equation.rows * equation.columns)[:, None]
    if rate_range > _FAR or np.isinf(box.upper - box.lower).any() or np.linalg.cond(mean_slope) > _WORST_CONDITION:
        yield Chart(equation.slope, box.lower, np.minimum(box.upper, UNBOUNDED), magnification=1.0)
    else:
        yield _reward_chart(equation, box, mean_slope)


def _reward_chart(equation: Equation, box: Box, mean_slope: np.ndarray) -> Chart:
    """Returns a chart that holds the image of the box under u = mean_slope @ (ρ, h).

    u(s) is the reward that would leave state s no advantage under its mean transition and duration. That is close to
    the state's own best reward, whatever happens in the other states, so each state can narrow its own coordinate.
    """
    lower, upper = box
    basis = np.linalg.inv(mean_slope)
    centre = mean_slope @ (upper + lower) / 2
    radius = _WIDENING * np.abs(mean_slope) @ (upper - lower) / 2 + _ROUNDING * (upper - lower).max()
    magnification = float(np.abs(basis).sum(axis=0).max())
    return Chart(equation.slope @ basis, centre - radius, centre + radius, magnification)


def _step_chart(equation: Equation, box: Box, order: list[int]) -> Chart:
    """Returns a chart for the part of the box in which h rises along the states of `order`.

    The coordinates of those states are the steps by which h rises, since a step can be small while h is huge.
    """
    above_step = np.zeros((len(box.lower), len(order)), bool)  # [state, step]
    above_step[order] = np.tri(len(order), dtype=bool)
    slope = equation.slope.copy()
    slope[:, order] = equation.drift(above_step)

    lower = box.lower.copy()
    lower[order[1:]] = 0.0
    upper = box.upper.copy()
    upper[order] = UNBOUNDED
    return Chart(slope, lower, upper, magnification=1.0)
