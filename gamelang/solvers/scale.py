"""The size of the rewards that play can earn, as opposed to the range of all rewards.

A penalty that marks an action as forbidden widens the range of all rewards without limit. It does not move the figures
here, and they follow an offset or a change of unit exactly. So tolerances are shares of these.
"""

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.graphs import Incoming, incoming, reachable_states
from gamelang.solvers.problem import Problem, is_small
from gamelang.support import jit
from gamelang.support.jit import kernel


def earnable_range(problem: Problem) -> tuple[float, float]:
    """Bounds on what a best response of P1 earns per stage, or per unit of time, whatever P2 plays.

    The lower end is the highest reward that P1 can secure in every stage, by keeping clear of the actions and states
    that risk less. The upper end is the highest reward that play can reach. The ends may be equal. A single stage of a
    best response may pay less than the lower end, where that is an investment.

    Args:
        problem: `Problem.of(game)`. To leave out the actions that a known opponent never plays, pass
            `hold(Problem.of(game), 1, opponent)`.

    Returns:
        The lower and the upper end.
    """
    dynamics = problem.dynamics
    rates = problem.reward if problem.duration is None else problem.reward / problem.duration
    row_slot, _ = cell_state_actions(dynamics)
    worst = np.minimum.reduceat(rates, np.flatnonzero(np.diff(row_slot, prepend=-1)))
    with jit.interpreted(is_small(dynamics)):
        reached = reachable_states(dynamics, problem.start > 0)
        last = _last_slot_given_up(
            incoming(dynamics),
            row_slot,
            group_of_items(dynamics.row_start),
            np.argsort(worst),
            np.array(dynamics.rows),
            problem.start > 0,
        )
    return float(worst[last]), float(rates[reached[group_of_items(dynamics.cell_start)]].max())


@kernel
def _last_slot_given_up(
    graph: Incoming, slot_of: np.ndarray, state_of: np.ndarray, order: np.ndarray, left: np.ndarray, first: np.ndarray
) -> int:
    """Gives up P1's slots in `order`, and returns the one that leaves P1 no action in a state of the mask `first`.

    A state with no action `left` takes with it every slot that may lead there.
    """
    gone = np.zeros(len(order), np.int64)
    pending = np.empty(len(order), np.int64)
    for slot in order:
        if gone[slot]:
            continue
        gone[slot] = 1
        pending[0] = slot
        size = 1
        while size:
            size -= 1
            state = state_of[pending[size]]
            left[state] -= 1
            if left[state]:
                continue
            if first[state]:
                return int(slot)
            for index in range(graph.start[state], graph.start[state + 1]):
                source = slot_of[graph.cell[index]]
                if not gone[source]:
                    gone[source] = 1
                    pending[size] = source
                    size += 1
    return -1
