"""Estimates the rewards that a pair of stationary strategies meets. They set the scale of tolerances, not bounds."""

from dataclasses import dataclass

import numpy as np

from gamelang.solvers.chain import (
    NEGLIGIBLE,
    QUICK_WORK,
    VANISHING_LEAK,
    Equations,
    WarmStart,
    can_eliminate,
    cell_occupation,
    chain_graph,
)
from gamelang.solvers.elimination import Chain, induced_chain
from gamelang.solvers.graphs import closed_components, reachable_states
from gamelang.solvers.problem import Problem, Strategies
from gamelang.support.jit import kernel

_SAMPLED_PATHS = 8
_MOVES_PER_PATH = 2**15
_LIFETIMES_PER_PATH = 200  # in multiples of 1 / leak; the discount leaves next to nothing of later moves


@dataclass(frozen=True, eq=False)
class RewardStatistics:
    """Rough statistics of the rewards under a pair of stationary strategies, per stage or unit of time.

    Attributes:
        shares: [cell], the share of stages, from the start and weighted as the objective weights them.
        mean: The mean reward.
        deviation: The mean absolute deviation of the reward.
        size: The mean absolute reward.
        rounding_error: The mean of `Problem.rounding_error`.
        time: The mean duration of a stage.
    """

    shares: np.ndarray
    mean: float
    deviation: float
    size: float
    rounding_error: float
    time: float

    @classmethod
    def of(cls, problem: Problem, strategies: Strategies) -> "RewardStatistics":
        """Computes the statistics of `strategies` in `problem`."""
        visits = _visits(problem, strategies)
        shares = cell_occupation(problem.dynamics, visits / visits.sum(), *strategies)
        time = float((shares * problem.times).sum())

        def rate(amounts: np.ndarray) -> float:
            return float((shares * amounts).sum() / time)

        mean = rate(problem.reward)
        return cls(
            shares=shares,
            mean=mean,
            deviation=rate(np.abs(problem.reward - mean * problem.times)),
            size=rate(np.abs(problem.reward)),
            rounding_error=0.0 if problem.rounding_error is None else rate(problem.rounding_error),
            time=time,
        )


def _visits(problem: Problem, strategies: Strategies) -> np.ndarray:
    """Returns [state], numbers in proportion to the visits that count in the objective.

    A chain that is too wide to eliminate is sampled, with a fixed seed. Iteration would cost as much as the solution
    did, and leave a trace in every state for a huge reward to magnify.
    """
    f, g = strategies
    discount = 1.0 if problem.discount is None else problem.discount
    chain, _ = induced_chain(problem.dynamics, f, g, np.empty(0), discount)
    start = np.array(problem.start)
    if problem.step is not None:
        _propagate_episode(chain, np.array(problem.step), start)
        return start

    leak = max(1 - discount, VANISHING_LEAK)
    if can_eliminate(chain, QUICK_WORK):
        equations = Equations(chain, np.full(len(start), leak), WarmStart(), transposed=True)
        visits = leak * equations.solve(start, 0)
        return np.where(visits > NEGLIGIBLE, visits, 0.0)

    generator = np.random.default_rng(0)
    visits = np.zeros(len(start))
    moves = int(min(_MOVES_PER_PATH, _LIFETIMES_PER_PATH / leak))
    for first in generator.choice(len(start), _SAMPLED_PATHS, p=start / start.sum()):
        _sample_path(chain, leak, int(first), generator.random(moves), visits)
    if not problem.is_long_run:
        return visits

    recurrent = _recurrent_states(chain, start)
    if visits[recurrent].any():
        return np.where(recurrent, visits, 0.0)
    return recurrent.astype(float)


@kernel
def _sample_path(chain: Chain, leak: float, state: int, draws: np.ndarray, visits: np.ndarray) -> None:
    """Adds one path's discounted share of time in each state to `visits`. Its second half stands for all that follows.

    The path starts in `state`, and makes one move for each of the uniform `draws`.
    """
    half = len(draws) // 2
    path = np.empty(len(draws), np.int64)
    holding_time = np.empty(len(draws))
    survival = 1.0  # the chance that the chain has not leaked yet
    second_half_time = 0.0
    for index in range(len(draws)):
        outflow = 0.0
        for move in range(chain.start[state], chain.start[state + 1]):
            outflow += chain.rate[move]
        path[index] = state
        holding_time[index] = 1 / (leak + outflow)
        if index < half:
            visits[state] += survival * leak * holding_time[index]
            survival *= outflow * holding_time[index]
        else:
            second_half_time += holding_time[index]

        remaining = draws[index] * outflow
        for move in range(chain.start[state], chain.start[state + 1]):
            remaining -= chain.rate[move]
            if remaining <= 0:
                state = int(chain.target[move])
                break

    for index in range(half, len(draws)):
        visits[path[index]] += survival * holding_time[index] / second_half_time


def _recurrent_states(chain: Chain, start: np.ndarray) -> np.ndarray:
    """Returns a mask of the states that the chain can reach from `start`, and then visits for ever."""
    dynamics = chain_graph(chain)
    component, is_closed = closed_components(dynamics)
    return reachable_states(dynamics, start > 0) & is_closed[component]


@kernel
def _propagate_episode(chain: Chain, step: np.ndarray, mass: np.ndarray) -> None:
    """Turns `mass`, the distribution of an episode's first state, into the chance of visiting each state."""
    for state in range(len(mass)):
        for move in range(chain.start[state], chain.start[state + 1]):
            target = chain.target[move]
            if step[target] > step[state]:
                mass[target] += mass[state] * chain.rate[move]
