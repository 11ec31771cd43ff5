"""The long-run optimum of one decision maker, where it may differ from state to state.

Play ends up in an end component, and within one the optimum is constant. So first bound each component's own optimum.
Then shrink each to a single state, which may *stop* and take that optimum. Every policy stops in the end, and the
value is the greatest expected payment on stopping. Any vector whose expectation no choice can raise bounds that above.
"""

from dataclasses import replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics, group_of_items, group_starts, make_dynamics
from gamelang.model.rearrange import outcomes_of
from gamelang.solvers.chain import Equations, WarmStart
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.graphs import empty_attractor, end_components, extend_attractor, incoming
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.newton import iterate, warm_start
from gamelang.solvers.problem import Problem, Solution, restricted
from gamelang.solvers.shapley import accumulate, drift
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline, Report

_MARGINS = (1e-14, 1e-21, 1e-28)
_MOST_ROUNDS = 100
_RUNAWAY = 1e3  # values this many times the payments come from dawdling to collect the margin


def solve_mdp(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None = None, report: Report | None = None
) -> Solution:
    """For a long-run problem of about unit size in which at most one player has choices. Its strategy is pure."""
    dynamics = problem.dynamics
    if dynamics.columns.max() > 1:
        turned = make_dynamics(dynamics.columns, dynamics.rows, *dynamics[-3:])
        mirror = replace(problem, dynamics=turned, reward=-problem.reward)
        found = solve_mdp(mirror, tolerance, deadline, None if bias is None else -bias, report)
        return Solution(Bracket(-found.bracket.upper, -found.bracket.lower), found.strategies[::-1], -found.bias)
    component, staying = end_components(dynamics)
    if not component.any():
        bounds = iterate(problem, tolerance, deadline, warm_start(bias), report=report)
        return Solution(Bracket(bounds.lower[0], bounds.upper[0]), bounds.strategies, bounds.estimate.bias)

    owner = group_of_items(dynamics.cell_start)
    cells = np.flatnonzero(staying)
    cells = cells[np.argsort(component[owner[cells]], kind="stable")]
    inner, states = _within(problem, cells, owner[cells])
    ends, block_start = np.unique(component[states], return_index=True)
    warm = warm_start(None if bias is None else bias[states])
    bounds = iterate(inner, tolerance / 4, deadline.share(0.7), warm, np.append(block_start, len(states)), report)

    stopping = _Stopping(dynamics, component, np.flatnonzero(~staying), ends, np.bincount(component, problem.start))
    lower, upper = float(bounds.lower.min()), float(bounds.upper.max())
    choice = stopping.first
    for margin in _MARGINS:
        if found_lower := stopping.bound(bounds.lower, -margin, deadline.share(0.6)):
            lower, choice = max((lower, choice), found_lower, key=lambda each: each[0])
        if upper - lower > tolerance and (found_upper := stopping.bound(bounds.upper, margin, deadline)):
            upper = min(upper, found_upper[0])
        if upper - lower <= tolerance or deadline.passed:
            break

    chosen = stopping.cell[choice]
    policy = _steer(dynamics, staying, chosen[chosen >= 0])
    stays = chosen[component[owner[cells]]] < 0
    policy[cells[stays]] = bounds.strategies[0][stays]
    bias = np.zeros(len(component))
    bias[states] = bounds.estimate.bias
    return Solution(Bracket(lower, upper), (policy, np.ones(len(component))), bias)


def _within(problem: Problem, cells: np.ndarray, owner: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The problem with only these cells, which come grouped by state and lead nowhere else; and its old states."""
    old = problem.dynamics
    first = np.flatnonzero(np.diff(owner, prepend=-1))
    states, renumbered = owner[first], np.zeros(len(old.rows), np.int32)
    renumbered[states] = np.arange(len(states))
    successor = renumbered[old.successor[outcomes_of(old, cells)]]
    return restricted(problem, cells, np.diff(first, append=len(cells)), successor), states


def _steer(dynamics: Dynamics, staying: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """A pure policy that, in each component with one of `exits`, makes its way to that cell and plays it."""
    graph = incoming(dynamics)
    attractor = empty_attractor(np.where(staying, graph.owner, -1), np.ones(len(dynamics.rows)))
    extend_attractor(graph, attractor, 0, graph.owner[exits].astype(np.int64))
    policy = np.zeros(len(staying))
    policy[attractor.via[attractor.via >= 0]] = policy[exits] = 1
    return policy


class _Stopping:
    """The problem on components, each of which may take a cell that leaves it or, if it is one of `ends`, stop."""

    def __init__(
        self, dynamics: Dynamics, component: np.ndarray, exits: np.ndarray, ends: np.ndarray, start: np.ndarray
    ) -> None:
        owner = np.append(component[group_of_items(dynamics.cell_start)[exits]], ends)
        order = np.argsort(owner, kind="stable")
        self.owner, self.start = owner[order], start  # [choice], [component]
        self.cell = np.append(exits, np.full(len(ends), -1))[order]  # [choice], or -1 to stop
        self.stop = self.cell < 0
        outcomes = outcomes_of(dynamics, self.cell[~self.stop])
        self.dynamics = make_dynamics(
            np.bincount(owner),
            np.ones(len(start)),
            group_starts(np.where(self.stop, 0, np.diff(dynamics.outcome_start)[self.cell])),
            component[dynamics.successor[outcomes]],
            dynamics.probability[outcomes],
        )
        self.first = self.dynamics.cell_start[:-1]
        source = group_of_items(self.dynamics.outcome_start)
        moves = self.dynamics.probability * (self.dynamics.successor != self.owner[source])
        self.leaves = self.stop + np.bincount(source, moves, len(owner))  # [choice]: its probability of moving on

    def bound(self, payments: np.ndarray, margin: float, deadline: Deadline) -> tuple[float, np.ndarray] | None:
        """With a positive `margin`, an upper bound; with a negative one, a lower bound and the choices that earn it.

        This is policy iteration in which each move pays the margin, and a little more than its rounding error. So the
        test of a bound is passed with room to spare, at a cost of the margin times the expected number of moves.
        """
        side, states = np.sign(margin), len(self.start)
        runaway = _RUNAWAY * max(1.0, np.abs(payments).max())
        value, fine, choice, experience = np.zeros(states), np.zeros(states), self.first, WarmStart()
        for _ in range(_MOST_ROUNDS + states):
            gain, error = _drifts(self.dynamics, value, fine)
            here = self.owner[self.stop]
            gain[self.stop], error[self.stop] = payments - value[here] - fine[here], 4 * EPSILON * np.abs(payments)
            room = 2 * error + abs(margin) * self.leaves
            gain += side * (error + room)
            improvable = np.logical_or.reduceat(~(gain <= room / 2), self.first)
            if not improvable.any() and (gain >= -room / 2)[choice].all():
                weighted = self.start * value
                return float(weighted.sum() + side * 32 * EPSILON * np.abs(weighted).sum()), choice
            choice = np.where(improvable, np.lexsort((-gain, self.owner))[self.first], choice)
            policy = np.bincount(choice, minlength=len(self.owner)).astype(float)
            chain, _ = induced_chain(self.dynamics, policy, np.ones(states), np.empty(0), 1.0)
            equations = Equations(chain, self.stop[choice].astype(float), experience)
            accumulate(value, fine, equations.solve(gain[choice], 1e-6, deadline))
            if deadline.passed or not equations.converged or not np.abs(value).max() < runaway:
                break
        return None


@kernel
def _drifts(dynamics: Dynamics, value: np.ndarray, fine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the expected change of `value + fine`, and a bound on its rounding error."""
    gain, error = np.empty(len(dynamics.outcome_start) - 1), np.empty(len(dynamics.outcome_start) - 1)
    for state in range(len(value)):
        for cell in range(dynamics.cell_start[state], dynamics.cell_start[state + 1]):
            begin, end = dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]
            change, size = drift(dynamics.successor, dynamics.probability, begin, end, value, state)
            fine_change, fine_size = drift(dynamics.successor, dynamics.probability, begin, end, fine, state)
            gain[cell], error[cell] = change + fine_change, (end - begin + 8) * EPSILON * (size + fine_size)
    return gain, error
