"""Finds the range of the rewards that good play can earn, as opposed to the range of all rewards.

A penalty that marks an action as forbidden widens the range of all rewards without limit. It does not move the range
that is found here, which also follows an offset or a change of unit exactly. So tolerances are shares of this range.
"""

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.graphs import Incoming, incoming, reachable_states
from gamelang.solvers.problem import Problem, is_small
from gamelang.support import jit
from gamelang.support.jit import kernel


def earnable_range(problem: Problem) -> tuple[float, float]:
    """Bounds what a best response of P1 earns per stage, or per unit of time, whatever P2 plays.

    The lower end is the highest reward that P1 can secure in every stage, by keeping clear of the actions and states
    that risk less. The upper end is the highest reward that play can reach. The ends may be equal. A single stage of a
    best response may pay less than the lower end, where that is an investment.

    Args:
        problem: `Problem.of(game)`. To leave out the actions that a known opponent never plays, pass
            `fix_strategy(Problem.of(game), 1, opponent)`.

    Returns:
        The lower and the upper end.
    """
    dynamics = problem.dynamics
    rates = problem.reward if problem.duration is None else problem.reward / problem.duration
    row_of_cell, _ = cell_state_actions(dynamics)
    worst_rate = np.minimum.reduceat(rates, np.flatnonzero(np.diff(row_of_cell, prepend=-1)))
    is_start = problem.start > 0

    with jit.interpreted(is_small(dynamics)):
        reachable = reachable_states(dynamics, is_start)
        bottleneck = _first_indispensable_row(
            graph=incoming(dynamics),
            row_of_cell=row_of_cell,
            state_of_row=group_of_items(dynamics.row_start),
            order=np.argsort(worst_rate),
            rows_left=np.array(dynamics.rows),
            is_start=is_start,
        )
    reachable_rates = rates[reachable[group_of_items(dynamics.cell_start)]]
    return float(worst_rate[bottleneck]), float(reachable_rates.max())


@kernel
def _first_indispensable_row(
    graph: Incoming,
    row_of_cell: np.ndarray,
    state_of_row: np.ndarray,
    order: np.ndarray,
    rows_left: np.ndarray,
    is_start: np.ndarray,
) -> int:
    """Removes P1's state-action pairs (rows) in `order`, and returns the one that leaves a start state without any.

    A state that loses its last row takes with it every row that may lead there.

    Args:
        graph: The reversed transitions.
        row_of_cell: int [cell].
        state_of_row: int [row].
        order: int [row], all rows.
        rows_left: int [state], how many rows it has. It is counted down in place.
        is_start: bool [state].
    """
    removed = np.zeros(len(order), np.int64)
    stack = np.empty(len(order), np.int64)
    for row in order:
        if removed[row]:
            continue
        removed[row] = 1
        stack[0] = row
        size = 1
        while size:
            size -= 1
            state = state_of_row[stack[size]]
            rows_left[state] -= 1
            if rows_left[state]:
                continue
            if is_start[state]:
                return int(row)
            for index in range(graph.start[state], graph.start[state + 1]):
                source = row_of_cell[graph.cell[index]]
                if not removed[source]:
                    removed[source] = 1
                    stack[size] = source
                    size += 1
    return -1
