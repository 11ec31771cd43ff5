"""Boxes that hold the gain and bias of P1's best reply to every g, in coordinates that suit the search.

Rates lie in [0, 1], so a stage changes the bias by no more than its duration. With h(0) = 0, h(s) is then at least
minus the time in which P1 can force play to state 0, and at most the longest time that getting there can take.
Where the players together can keep away from state 0, h has no upper bound, and a box has no upper end.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.equation import Equation, trap
from gamelang.envelopes.relax import ENDLESS

_SPARE = 1 + 1e-5  # covers the bonus that breaks ties, and rounding
_WORST_CONDITION = 1e4
_FAR = 1e3
_MOST_ORDERED = 5
_LONGEST = 1e16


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
        mixing = (equation.cell_slot == slots) * equation.forcing[equation.cell_option]
        forced = longest_times(mixing @ equation.transition, mixing @ equation.duration, equation.slot_state)
        below = np.minimum(above, forced)
    return Box(np.append(1 - _SPARE, -below[1:]), np.append(_SPARE, above[1:]))


def charts(equation: Equation, box: Box) -> Iterator[Chart]:
    """Together they cover the box."""
    lower, upper = box
    far = np.flatnonzero(upper > _FAR).tolist()
    mean = -np.add.reduceat(equation.slope, equation.cell_start[:-1])
    mean /= (equation.rows * equation.columns)[:, None]
    if 0 < len(far) <= _MOST_ORDERED:
        yield from (_ordered(equation, list(order), lower, upper) for order in permutations(far))
    elif np.isinf(upper - lower).any() or np.linalg.cond(mean) > _WORST_CONDITION:
        yield Chart(equation.slope, lower, np.minimum(upper, ENDLESS), 1.0)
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
    slope[:, order], lower[order[1:]], upper[order] = equation.drift(above_step), 0.0, ENDLESS
    return Chart(slope, lower, upper, 1.0)


def longest_times(transition: np.ndarray, duration: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Upper bounds, over all choices of rows, on the expected time to reach state 0. Infinite where there is none."""
    states, endless = transition.shape[1], trap(transition, owner, 0)
    for _ in range(states):
        endless[1:] |= (np.bincount(owner, transition @ endless, states) > 0)[1:]
    finite, bounds = np.flatnonzero(~endless)[1:], np.where(np.arange(states) > 0, np.inf, 0.0)
    if not len(finite):
        return bounds
    rows = np.isin(owner, finite)
    flow = (np.eye(states)[owner] - transition)[rows][:, finite]
    duration, owner, times = duration[rows], owner[rows], np.zeros(len(finite))
    for _ in range(10 * states):  # policy iteration
        order = np.lexsort((flow @ times - duration, owner))
        chosen = order[np.searchsorted(owner[order], finite)]
        try:
            before, times = times, np.linalg.solve(flow[chosen], duration[chosen])
        except np.linalg.LinAlgError:
            return bounds
        if not before.sum() * (1 + 1e-12) < times.sum() < _LONGEST:  # it has ended, or rounding has taken over
            break
    # Any vector that falls by at least the duration at every stage is a bound, however it was found.
    fall = flow @ times - 1e-15 * states * (np.abs(flow) + 1) @ np.abs(times)
    if fall.min() > 0:
        bounds[finite] = times * (duration / fall).max() * _SPARE
    return bounds
