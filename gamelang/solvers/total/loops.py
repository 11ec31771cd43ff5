"""Sorts the end components of a decision problem by what P1 can earn by staying in them for ever."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamelang.solvers.graphs import end_components
from gamelang.solvers.multichain import component_gains
from gamelang.solvers.problem import Problem
from gamelang.solvers.total.qualitative import Backwards
from gamelang.support.progress import Deadline

_GAIN_TOLERANCE = 1e-13  # as a share of the largest reward in the end component


class Gains(NamedTuple):
    """The end components in which the total may grow without limit.

    Attributes:
        growing: bool [state], whether P1 can stay for ever and earn a positive reward per stage.
        choice: int [state], a cell by which it does so.
        undecided: bool [state], whether rewards of both signs balance there, as far as rounding lets one tell.
    """

    growing: np.ndarray
    choice: np.ndarray
    undecided: np.ndarray


def find_gains(problem: Problem, search: Backwards, staying: np.ndarray, deadline: Deadline) -> Gains:
    """Finds the end components whose best reward per stage is not negative.

    Args:
        problem: A decision problem for P1, whose rewards are taken to be exact.
        search: For its dynamics.
        staying: bool [cell], the cells of its end components, none of which can do without rewards.
        deadline: When it passes, more components are undecided.
    """
    dynamics = problem.dynamics
    reward = problem.reward
    owner = search.graph.owner
    undecided = np.zeros(len(dynamics.rows), bool)
    if not (staying & (reward > 0)).any():
        return Gains(undecided, np.full(len(undecided), -1), undecided)

    # Without losses, it is enough to come back to one gain again and again.
    _, lossless = end_components(dynamics, staying & (reward >= 0), search.graph)
    paying = np.flatnonzero(lossless & (reward > 0))
    pays = np.zeros(len(undecided), bool)
    pays[owner[paying]] = True
    growing, choice = search.reaching(pays, lossless)
    choice[owner[paying]] = paying
    growing, nearer = search.reaching(growing, staying)
    choice = np.where(choice >= 0, choice, nearer)

    mixed = staying & ~growing[owner]
    if not (mixed & (reward > 0)).any():
        return Gains(growing, choice, undecided)

    component, mixed = end_components(dynamics, mixed, search.graph)
    mixed &= np.bincount(component[owner], mixed & (reward > 0))[component[owner]] > 0
    cells, lower, upper, played = _gain_bounds(problem, component, mixed, deadline)
    growing[owner[cells[lower > 0]]] = True
    choice[owner[cells[played]]] = cells[played]
    undecided[owner[cells[(lower <= 0) & (upper >= 0)]]] = True
    return Gains(growing, choice, undecided)


def _gain_bounds(
    problem: Problem, component: np.ndarray, staying: np.ndarray, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the staying cells and, for each, bounds on its component's gain and whether the best policy plays it."""
    cell_component = component.repeat(problem.dynamics.rows)
    size = np.zeros(len(component))
    np.maximum.at(size, cell_component[staying], np.abs(problem.reward[staying]))
    scaled = np.where(staying, problem.reward, 0.0) / np.where(staying, size[cell_component], 1.0)
    long_run = replace(problem, reward=scaled, duration=None, ended=None)
    found = component_gains(long_run, component, staying, _GAIN_TOLERANCE, deadline)
    block = np.searchsorted(found.components, cell_component[found.cells])
    gains = found.bounds
    return found.cells, gains.lower[block], gains.upper[block], gains.strategies[0] > 0
