"""The size of the rewards that play can earn, as opposed to the range of all rewards.

A penalty that marks an action as forbidden widens the range of all rewards without limit. It does not move the figures
here, and they follow an offset or a change of unit exactly. So tolerances are shares of these.
"""

from dataclasses import dataclass

import numpy as np

from gamelang import jit
from gamelang.jit import kernel
from gamelang.model.dynamics import cell_slots, make_dynamics, owners
from gamelang.progress import Deadline
from gamelang.solvers.chain import (
    LEAST_ITERATIVE_LEAK,
    NEGLIGIBLE,
    QUICK_WORK,
    VANISHING_LEAK,
    Equations,
    Experience,
    cell_shares,
    fits,
)
from gamelang.solvers.elimination import Chain, induced_chain
from gamelang.solvers.graphs import Incoming, components, incoming, reachable_states
from gamelang.solvers.problem import Problem, Strategies, is_small

_SHARE_ACCURACY = 1e-3
_GRACE_SECONDS = 0.2  # a finished solution cannot be judged without its play


@dataclass(frozen=True, eq=False)
class Play:
    """What a pair of stationary strategies meets, from the start. Figures are per stage or unit of time, and rough."""

    shares: np.ndarray  # [cell]: the share of stages, weighted as the objective weights them
    mean: float  # of the reward
    deviation: float  # the mean absolute deviation of the reward
    size: float  # the mean absolute reward
    blur: float  # the mean of `Problem.blur`
    time: float  # the mean duration of a stage

    @classmethod
    def of(cls, problem: Problem, strategies: Strategies, deadline: Deadline) -> "Play":
        visits = _visits(problem, strategies, Deadline(deadline.remaining + _GRACE_SECONDS, deadline))
        shares = cell_shares(problem.dynamics, visits / visits.sum(), *strategies)
        time = float((shares * problem.times).sum())

        def rate(amounts: np.ndarray) -> float:
            return float((shares * amounts).sum() / time)

        mean = rate(problem.reward)
        deviation = rate(np.abs(problem.reward - mean * problem.times))
        blur = 0.0 if problem.blur is None else rate(problem.blur)
        return cls(shares, mean, deviation, rate(np.abs(problem.reward)), blur, time)


def _visits(problem: Problem, strategies: Strategies, deadline: Deadline) -> np.ndarray:
    """[state]: in proportion to the visits that count in the objective."""
    discount = 1.0 if problem.discount is None else problem.discount
    chain, _ = induced_chain(problem.dynamics, *strategies, np.empty(0), discount)
    visits = np.array(problem.start)
    if problem.step is not None:
        _carry_forward(chain, np.array(problem.step), visits)
        return visits
    exact = fits(chain, QUICK_WORK)
    leak = max(1 - discount, VANISHING_LEAK if exact else LEAST_ITERATIVE_LEAK)
    equations = Equations(chain, np.full(len(visits), leak), Experience(), transposed=True)
    visits = leak * equations.solve(visits, _SHARE_ACCURACY, deadline)
    visits[~(visits > NEGLIGIBLE)] = 0
    if not exact:
        # Iteration leaves a trace in every state, which a huge reward would magnify.
        counted = _counted_states(chain, problem)
        visits = visits * counted if visits[counted].any() else counted.astype(float)
    return visits


def _counted_states(chain: Chain, problem: Problem) -> np.ndarray:
    """A mask of the states that the chain reaches; for the long run, of those that recur."""
    ones = np.ones(len(problem.start))
    dynamics = make_dynamics(ones, ones, *chain)
    reached = reachable_states(dynamics, problem.start > 0)
    if not problem.is_long_run:
        return reached
    component = components(dynamics, np.ones(len(chain.target), bool))
    source = component[owners(chain.start)]
    return reached & ~np.isin(component, source[source != component[chain.target]])


@kernel
def _carry_forward(chain: Chain, step: np.ndarray, mass: np.ndarray) -> None:
    """Turns `mass`, the distribution of an episode's first state, into the chance of visiting each state."""
    for state in range(len(mass)):
        for move in range(chain.start[state], chain.start[state + 1]):
            if step[chain.target[move]] > step[state]:
                mass[chain.target[move]] += mass[state] * chain.rate[move]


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
    row_slot, _ = cell_slots(dynamics)
    worst = np.minimum.reduceat(rates, np.flatnonzero(np.diff(row_slot, prepend=-1)))
    with jit.interpreted(is_small(dynamics)):
        reached = reachable_states(dynamics, problem.start > 0)
        last = _last_slot_given_up(
            incoming(dynamics),
            row_slot,
            owners(dynamics.row_start),
            np.argsort(worst),
            np.array(dynamics.rows),
            problem.start > 0,
        )
    return float(worst[last]), float(rates[reached[owners(dynamics.cell_start)]].max())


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
