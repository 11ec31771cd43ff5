"""The rewards that a pair of stationary strategies meets. They set the scale of a tolerance, and prove nothing."""

from dataclasses import dataclass

import numpy as np

from gamelang.model.dynamics import group_of_items, make_dynamics
from gamelang.solvers.chain import NEGLIGIBLE, QUICK_WORK, VANISHING_LEAK, Equations, WarmStart, cell_occupation, fits
from gamelang.solvers.elimination import Chain, induced_chain
from gamelang.solvers.graphs import reachable_states, strong_components
from gamelang.solvers.problem import Problem, Strategies
from gamelang.support.jit import kernel

_WALKS = 8
_MOVES = 2**15


@dataclass(frozen=True, eq=False)
class Play:
    """What a pair of stationary strategies meets, from the start. Figures are per stage or unit of time, and rough."""

    shares: np.ndarray  # [cell]: the share of stages, weighted as the objective weights them
    mean: float  # of the reward
    deviation: float  # the mean absolute deviation of the reward
    size: float  # the mean absolute reward
    rounding_error: float  # the mean of `Problem.rounding_error`
    time: float  # the mean duration of a stage

    @classmethod
    def of(cls, problem: Problem, strategies: Strategies) -> "Play":
        visits = _visits(problem, strategies)
        shares = cell_occupation(problem.dynamics, visits / visits.sum(), *strategies)
        time = float((shares * problem.times).sum())

        def rate(amounts: np.ndarray) -> float:
            return float((shares * amounts).sum() / time)

        mean = rate(problem.reward)
        deviation = rate(np.abs(problem.reward - mean * problem.times))
        rounding_error = 0.0 if problem.rounding_error is None else rate(problem.rounding_error)
        return cls(shares, mean, deviation, rate(np.abs(problem.reward)), rounding_error, time)


def _visits(problem: Problem, strategies: Strategies) -> np.ndarray:
    """[state]: in proportion to the visits that count in the objective.

    A chain that is too wide to eliminate is sampled, with a fixed seed. Iteration would cost as much as the solution
    did, and leave a trace in every state for a huge reward to magnify.
    """
    discount = 1.0 if problem.discount is None else problem.discount
    chain, _ = induced_chain(problem.dynamics, *strategies, np.empty(0), discount)
    start = np.array(problem.start)
    if problem.step is not None:
        _carry_forward(chain, np.array(problem.step), start)
        return start
    leak = max(1 - discount, VANISHING_LEAK)
    if fits(chain, QUICK_WORK):
        visits = leak * Equations(chain, np.full(len(start), leak), WarmStart(), transposed=True).solve(start, 0)
        return np.where(visits > NEGLIGIBLE, visits, 0.0)
    generator = np.random.default_rng(0)
    visits = np.zeros(len(start))
    for first in generator.choice(len(start), _WALKS, p=start / start.sum()):
        _walk(chain, leak, int(first), generator.random(_MOVES), visits)
    if not problem.is_long_run:
        return visits
    recurrent = _recurrent_states(chain, start)
    return visits * recurrent if visits[recurrent].any() else recurrent.astype(float)


@kernel
def _walk(chain: Chain, leak: float, state: int, draws: np.ndarray, visits: np.ndarray) -> None:
    """Adds one path's share of time in each state to `visits`. Its second half stands for all that follows."""
    half = len(draws) // 2
    path = np.empty(len(draws), np.int64)
    stay = np.empty(len(draws))
    weight = 1.0
    later = 0.0
    for index in range(len(draws)):
        outflow = 0.0
        for move in range(chain.start[state], chain.start[state + 1]):
            outflow += chain.rate[move]
        path[index] = state
        stay[index] = 1 / (leak + outflow)
        if index < half:
            visits[state] += weight * leak * stay[index]
            weight *= outflow * stay[index]
        else:
            later += stay[index]
        left = draws[index] * outflow
        for move in range(chain.start[state], chain.start[state + 1]):
            left -= chain.rate[move]
            if left <= 0:
                state = int(chain.target[move])
                break
    for index in range(half, len(draws)):
        visits[path[index]] += weight * stay[index] / later


def _recurrent_states(chain: Chain, start: np.ndarray) -> np.ndarray:
    """A mask of the states that the chain can reach from `start`, and then visits for ever."""
    ones = np.ones(len(start))
    dynamics = make_dynamics(ones, ones, *chain)
    component = strong_components(dynamics, np.ones(len(chain.target), bool))
    source = component[group_of_items(chain.start)]
    return reachable_states(dynamics, start > 0) & ~np.isin(component, source[source != component[chain.target]])


@kernel
def _carry_forward(chain: Chain, step: np.ndarray, mass: np.ndarray) -> None:
    """Turns `mass`, the distribution of an episode's first state, into the chance of visiting each state."""
    for state in range(len(mass)):
        for move in range(chain.start[state], chain.start[state + 1]):
            if step[chain.target[move]] > step[state]:
                mass[chain.target[move]] += mass[state] * chain.rate[move]
