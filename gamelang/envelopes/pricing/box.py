"""Boxes that hold the gain and bias of P1's best reply to every g, in coordinates that suit the search.

A stage changes the bias by no more than its duration times the range of the rates. In that unit, and with h(0) = 0,
h(s) is at least minus the time in which P1 can force play to state 0, and at most the longest that this can take.
Where the players together can keep away from state 0, h has no upper bound, and a box has no upper end.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.passage import longest_times
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.relax import UNBOUNDED

_SPARE = 1 + 1e-5  # covers the bonus that breaks ties, and rounding
_WORST_CONDITION = 1e4
_FAR = 1e3
_MOST_ORDERED = 5


class Box(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray


class Chart(NamedTuple):
    """A box of coordinates u, in which the advantages of the cells are `reward + slope @ u`."""

    slope: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    magnification: float  # of rounding errors in `slope`


def first_box(equation: Equation) -> Box:
    """Holds (ρ, h(1), h(2), …) of every solution of the equation."""
    below = above = longest_times(equation.transition, equation.duration, equation.cell_state)
    if equation.forcing is not None:
        slots = np.arange(len(equation.slots))[:, None]
        mixing = (equation.cell_state_action == slots) * equation.forcing[equation.cell_option]
        forced = longest_times(mixing @ equation.transition, mixing @ equation.duration, equation.state_of_state_action)
        below = np.minimum(above, forced)
    bottom, top = equation.units.bottom, equation.units.top
    spare = (_SPARE - 1) * (top - bottom)
    lower = np.append(bottom - spare, (bottom - top) * below[1:])
    return Box(lower, np.append(top + spare, (top - bottom) * above[1:]))


def charts(equation: Equation, box: Box) -> Iterator[Chart]:
    """Together they cover the box."""
    lower, upper = box
    width = equation.units.top - equation.units.bottom
    far = (1 + np.flatnonzero(upper[1:] > _FAR * width)).tolist()
    mean = -np.add.reduceat(equation.slope, equation.cell_start[:-1])
    mean /= (equation.rows * equation.columns)[:, None]
    if 0 < len(far) <= _MOST_ORDERED:
        yield from (_ordered(equation, list(order), lower, upper) for order in permutations(far))
    elif width > _FAR or np.isinf(upper - lower).any() or np.linalg.cond(mean) > _WORST_CONDITION:
        yield Chart(equation.slope, lower, np.minimum(upper, UNBOUNDED), 1.0)
    else:
        # u(s) is the reward that state s would need under its mean transition: nearly its own best reward, whatever
        # happens in the other states.
        basis, centre = np.linalg.inv(mean), mean @ (upper + lower) / 2
        radius = _SPARE * np.abs(mean) @ (upper - lower) / 2 + 1e-9 * (upper - lower).max()
        yield Chart(equation.slope @ basis, centre - radius, centre + radius, float(np.abs(basis).sum(axis=0).max()))


def _ordered(equation: Equation, order: list[int], lower: np.ndarray, upper: np.ndarray) -> Chart:
    """Where h rises along these states. Its steps are the coordinates, since a step can be small while h is huge."""
    above_step = np.zeros((len(lower), len(order)), bool)
    above_step[order] = np.tri(len(order), dtype=bool)
    slope, lower, upper = equation.slope.copy(), lower.copy(), upper.copy()
    slope[:, order], lower[order[1:]], upper[order] = equation.drift(above_step), 0.0, UNBOUNDED
    return Chart(slope, lower, upper, 1.0)
