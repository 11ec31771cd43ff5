"""Solves a long-run Markov decision process whose optimal gain may differ from state to state.

Play ends up in an end component, and within one the optimal gain is constant. So the method has three steps, which
docs/concepts/values.md states under "One player, several gains":

1. Bound each end component's own optimal gain.
2. Shrink each component to a single state, which may *stop* and be paid that gain. Every policy stops in the end, and
   the value is the greatest expected payment. Bound that.
3. Turn the choices of this stopping problem into a policy of the original one.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics, group_of_items, group_starts, make_dynamics, outcomes_of
from gamelang.solvers.chain import Equations, WarmStart
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.graphs import empty_attractor, end_components, extend_attractor, incoming
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.newton import Bounds, iterate, warm_start
from gamelang.solvers.problem import Problem, Solution, exchange_players, restrict_to_cells
from gamelang.solvers.shapley import OTHER_ROUNDINGS, START_ROUNDING, add_compensated, expected_change
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline, Report

_MARGINS = (1e-14, 1e-21, 1e-28)  # to pay for each move, tried in turn until the bracket is narrow enough
_SPARE_ROUNDS = 100  # of policy iteration, beyond one for each component
_RUNAWAY = 1e3  # values this many times the payments come from delaying the stop to collect the margin
_STOP = -1


def solve_mdp(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None = None, report: Report | None = None
) -> Solution:
    """Solves a long-run problem in which at most one player has choices. That player's strategy is pure.

    Args:
        problem: Its rewards and durations are of about unit size.
        tolerance: The gap to aim for.
        deadline: When it passes, the bracket is wider but still true.
        bias: [state], a warm start.
        report: Takes the share of the work that is done.
    """
    dynamics = problem.dynamics
    if dynamics.columns.max() > 1:
        return _solve_for_p2(problem, tolerance, deadline, bias, report)
    component, staying = end_components(dynamics)
    if not component.any():
        return iterate(problem, tolerance, deadline, warm_start(bias), report=report).as_solution()

    # Step 1: keep only the cells that stay, so that each end component is a closed block of states.
    owner = group_of_items(dynamics.cell_start)
    found = component_gains(problem, component, staying, tolerance / 4, deadline.share(0.7), bias, report)
    cells, inner_states, can_stop, gains = found

    # Step 2: choose where to end up.
    start = np.bincount(component, problem.start)
    stopping = _StoppingProblem(dynamics, component, exits=np.flatnonzero(~staying), can_stop=can_stop, start=start)
    bracket, choice = stopping.solve(gains, tolerance, deadline)

    # Step 3: head for the chosen exit or, in a component that stops, play the strategy that earns its gain.
    chosen_cell = stopping.cell[choice]
    policy = _policy_towards(dynamics, staying, chosen_cell[chosen_cell != _STOP])
    stops = chosen_cell[component[owner[cells]]] == _STOP
    policy[cells[stops]] = gains.strategies[0][stops]

    bias = np.zeros(len(component))
    bias[inner_states] = gains.estimate.bias
    return Solution(bracket, (policy, np.ones(len(component))), bias)


class ComponentGains(NamedTuple):
    """Bounds on the best gain within each end component.

    Attributes:
        cells: The cells that stay in their component, component by component.
        states: The states of those cells, in the same order.
        components: The components that have such cells, in increasing order.
        bounds: For each of those components, with strategies over `cells`.
    """

    cells: np.ndarray
    states: np.ndarray
    components: np.ndarray
    bounds: Bounds


def component_gains(
    problem: Problem,
    component: np.ndarray,
    staying: np.ndarray,
    tolerance: float,
    deadline: Deadline,
    bias: np.ndarray | None = None,
    report: Report | None = None,
) -> ComponentGains:
    """Solves each end component of a decision problem for P1 on its own.

    `component` and `staying` are as from `graphs.end_components`, and the other arguments as for `solve_mdp`.
    """
    owner = group_of_items(problem.dynamics.cell_start)
    cells = np.flatnonzero(staying)
    cells = cells[np.argsort(component[owner[cells]], kind="stable")]
    inner_problem, states = _closed_subproblem(problem, cells, owner[cells])
    components, block_start = np.unique(component[states], return_index=True)
    warm = warm_start(None if bias is None else bias[states])
    bounds = iterate(inner_problem, tolerance, deadline, warm, np.append(block_start, len(states)), report)
    return ComponentGains(cells, states, components, bounds)


def _solve_for_p2(
    problem: Problem, tolerance: float, deadline: Deadline, bias: np.ndarray | None, report: Report | None
) -> Solution:
    """Solves a problem in which only P2 chooses, by exchanging the players and negating the reward."""
    found = solve_mdp(exchange_players(problem), tolerance, deadline, None if bias is None else -bias, report)
    g, f = found.strategies
    return Solution(found.bracket.negated(), (f, g), -found.bias)


def _closed_subproblem(problem: Problem, cells: np.ndarray, owner: np.ndarray) -> tuple[Problem, np.ndarray]:
    """Returns the problem that has only some cells, and the original number of each of its states.

    Args:
        problem: A decision problem for P1.
        cells: The cells to keep, grouped by state. They lead only to states that keep a cell.
        owner: The state of each of those cells.
    """
    old = problem.dynamics
    first_cell = np.flatnonzero(np.diff(owner, prepend=-1))
    states = owner[first_cell]
    new_number = np.zeros(len(old.rows), np.int32)
    new_number[states] = np.arange(len(states))
    successor = new_number[old.successor[outcomes_of(old, cells)]]
    rows = np.diff(first_cell, append=len(cells))
    return restrict_to_cells(problem, cells, rows, successor), states


def _policy_towards(dynamics: Dynamics, staying: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """Returns a pure policy for the components that have one of the cells `exits`, and zeros elsewhere.

    Claim: the policy plays that exit with probability 1. Each other cell that it plays stays in the component, and may
    lead to a state that joined the exit's attractor earlier.
    """
    graph = incoming(dynamics)
    attractor = empty_attractor(np.where(staying, graph.owner, -1), np.ones(len(dynamics.rows)))
    extend_attractor(graph, attractor, 0, graph.owner[exits].astype(np.int64))
    policy = np.zeros(len(staying))
    policy[attractor.via[attractor.via >= 0]] = 1
    policy[exits] = 1
    return policy


class _StoppingProblem:
    """The decision problem whose states are components. A *choice* is to play a cell that leaves one, or to stop.

    Args:
        dynamics: Of the original problem.
        component: int [state].
        exits: The cells that may leave their component.
        can_stop: The components in which play can stay, in increasing order.
        start: [component], the distribution of the first one.

    Attributes:
        owner: int [choice], its component.
        cell: int [choice], the cell of the original problem that it plays, or `_STOP`.
        stops: bool [choice].
        first_choice: int [component].
        chance_of_leaving: [choice], its probability of stopping or of reaching another component.
    """

    def __init__(
        self, dynamics: Dynamics, component: np.ndarray, exits: np.ndarray, can_stop: np.ndarray, start: np.ndarray
    ) -> None:
        owner = np.append(component[group_of_items(dynamics.cell_start)[exits]], can_stop)
        order = np.argsort(owner, kind="stable")
        self.start = start
        self.owner = owner[order]
        self.cell = np.append(exits, np.full(len(can_stop), _STOP))[order]
        self.stops = self.cell == _STOP

        outcomes = outcomes_of(dynamics, self.cell[~self.stops])
        outcome_counts = np.where(self.stops, 0, np.diff(dynamics.outcome_start)[self.cell])
        self.dynamics = make_dynamics(
            rows=np.bincount(owner),
            columns=np.ones(len(start)),
            outcome_start=group_starts(outcome_counts),
            successor=component[dynamics.successor[outcomes]],
            probability=dynamics.probability[outcomes],
        )
        self.first_choice = self.dynamics.cell_start[:-1]

        choice = group_of_items(self.dynamics.outcome_start)
        leaving = np.where(self.dynamics.successor != self.owner[choice], self.dynamics.probability, 0.0)
        self.chance_of_leaving = self.stops + np.bincount(choice, leaving, len(owner))

    def solve(self, gains: Bounds, tolerance: float, deadline: Deadline) -> tuple[Bracket, np.ndarray]:
        """Returns a bracket on the greatest expected payment, and int [component], choices that earn its lower end.

        Claim: the payment grows with the gains. So their lower bounds give a lower bound, and likewise the upper.
        """
        lower = float(gains.lower.min())
        upper = float(gains.upper.max())
        choice = self.first_choice
        for margin in _MARGINS:
            from_below = self._bound(gains.lower, -margin, deadline.share(0.6))
            if from_below is not None and from_below[0] > lower:
                lower, choice = from_below
            if upper - lower > tolerance:
                from_above = self._bound(gains.upper, margin, deadline)
                if from_above is not None:
                    upper = min(upper, from_above[0])
            if upper - lower <= tolerance or deadline.passed:
                break
        return Bracket(lower, upper), choice

    def _bound(self, payments: np.ndarray, margin: float, deadline: Deadline) -> tuple[float, np.ndarray] | None:
        """Proves a bound on the greatest expected payment, by policy iteration in which each move pays `margin`.

        Claim: values whose expectation no choice can raise are an upper bound. Values whose expectation some policy
        never lowers are a lower bound. The margin lets the iteration pass these tests without converging exactly, at a
        cost of the margin times the expected number of moves.

        Args:
            payments: For stopping, in each component that can stop.
            margin: Positive for an upper bound, and negative for a lower bound.
            deadline: When to give up.

        Returns:
            The bound, and int [component], the last choices, which earn a lower bound. None if no bound was proved.
        """
        side = np.sign(margin)
        components = len(self.start)
        runaway = _RUNAWAY * max(1.0, np.abs(payments).max())
        value = np.zeros(components)
        value_tail = np.zeros(components)
        choice = self.first_choice
        warm = WarmStart()

        for _ in range(_SPARE_ROUNDS + components):
            advantage, error = self._advantages(payments, value, value_tail)
            room = 2 * error + abs(margin) * self.chance_of_leaving
            advantage += side * (error + room)

            # For an upper bound, the first test gives exact advantages of at most -room / 2 for all choices. For a
            # lower bound, the second gives at least room / 2 for those that are made. A NaN fails both.
            improvable = np.logical_or.reduceat(~(advantage <= room / 2), self.first_choice)
            if not improvable.any() and (advantage >= -room / 2)[choice].all():
                weighted = self.start * value
                return float(weighted.sum() + side * START_ROUNDING * np.abs(weighted).sum()), choice

            best_choice = np.lexsort((-advantage, self.owner))[self.first_choice]
            choice = np.where(improvable, best_choice, choice)
            equations = self._equations(choice, warm)
            change = equations.solve(advantage[choice], accuracy=1e-6, deadline=deadline)
            add_compensated(value, value_tail, change)
            if deadline.passed or not equations.converged or not np.abs(value).max() < runaway:
                break
        return None

    def _advantages(self, payments: np.ndarray, value: np.ndarray, tail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns for each choice the expected change of `value + tail`, and a bound on its rounding error."""
        advantage, error = _expected_changes(self.dynamics, value, tail)
        stopping = self.owner[self.stops]
        advantage[self.stops] = payments - value[stopping] - tail[stopping]
        error[self.stops] = 4 * EPSILON * np.abs(payments)
        return advantage, error

    def _equations(self, choice: np.ndarray, warm: WarmStart) -> Equations:
        """Returns the equations for the expected total until stopping, when each component makes its `choice`."""
        policy = np.bincount(choice, minlength=len(self.owner)).astype(float)
        chain, _ = induced_chain(self.dynamics, policy, np.ones(len(self.start)), np.empty(0), 1.0)
        return Equations(chain, self.stops[choice].astype(float), warm)


@kernel
def _expected_changes(dynamics: Dynamics, value: np.ndarray, tail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each cell the expected change of `value + tail`, and a bound on its rounding error."""
    cells = len(dynamics.outcome_start) - 1
    changes = np.empty(cells)
    error = np.empty(cells)
    for state in range(len(value)):
        for cell in range(dynamics.cell_start[state], dynamics.cell_start[state + 1]):
            begin = dynamics.outcome_start[cell]
            end = dynamics.outcome_start[cell + 1]
            change, size = expected_change(dynamics.successor, dynamics.probability, begin, end, value, state)
            tail_change, tail_size = expected_change(dynamics.successor, dynamics.probability, begin, end, tail, state)
            changes[cell] = change + tail_change
            error[cell] = (end - begin + OTHER_ROUNDINGS) * EPSILON * (size + tail_size)
    return changes, error
