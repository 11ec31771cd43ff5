"""Long-run planning from inside a kernel, for learners that solve many similar games.

Rewards should be of about unit size, and the value the same in every state (as under Assumption 1). Each solve starts
from `bias` and leaves its own there. The bounds are true for the strategies written, even if `rounds` run out first.
"""

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.chain import VANISHING_LEAK
from gamelang.solvers.elimination import bandwidth, eliminate, induced_chain, substitute
from gamelang.solvers.shapley import Estimate, Greedy, greedy_space, sweep
from gamelang.support.jit import kernel

_DIRECT_WORK = 3 * 10**7  # states × bandwidth², up to which equations are solved by elimination
_FEW_STATES = 100  # up to here, elimination costs no more than a sweep or two
_LEAK = 1e-7
_DAMPING = 0.75  # breaks periodicity


@kernel
def plan_long_run(
    dynamics: Dynamics,
    reward: np.ndarray,
    duration: np.ndarray,
    held: bool,
    f: np.ndarray,
    g: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    rounds: int,
) -> tuple[float, float]:
    """Writes ε-optimal strategies into `f` and `g`, and returns bounds on the value.

    With `held`, `g` is given, and `f` is a pure best reply to it. An empty `duration` stands for ones.
    """
    states = len(bias)
    greedy, level, kept = greedy_space(dynamics), np.zeros(states), np.empty(states)
    estimate = Estimate(level, bias, np.empty(0))
    shortest = np.inf if len(duration) else 1.0
    for time in duration:
        shortest = min(shortest, time)
    _copy(g, greedy.g)
    lower, upper, record, previous = -np.inf, np.inf, np.inf, np.inf
    newton, setbacks, resume = False, 0, 0
    for turn in range(rounds):
        # With a literal 0, Numba would compile the sweep a second time.
        sweep(dynamics, reward, duration, 1.0, held, estimate, greedy, states - states, states)
        low, high = np.inf, -np.inf
        for state in range(states):
            low, high = min(low, greedy.low[state]), max(high, greedy.high[state])
        if level[0] + low >= lower:
            lower = level[0] + low
            _copy(greedy.f, f)
        if level[0] + high <= upper:
            upper = level[0] + high
            _copy(greedy.g, g)
        if high - low < record:
            record, setbacks = high - low, 0
            _copy(bias, kept)
        elif newton:
            setbacks += 1
        if upper - lower <= epsilon:
            break
        if setbacks > (8 if held else 2):
            # Newton's steps can cycle. Go back, and let value iteration work for as long again.
            _copy(kept, bias)
            newton, setbacks, resume = False, 0, 2 * turn
            continue
        newton = newton or (turn >= resume and (states <= _FEW_STATES or high - low > 0.25 * previous))
        previous = high - low
        if newton and not _newton_step(dynamics, duration, greedy, level, bias):
            newton, resume = False, rounds
        if not newton:
            shift, size = (greedy.low[0] + greedy.high[0]) / 2, shortest * (_DAMPING if resume else 1.0)
            for state in range(states):
                bias[state] += size * ((greedy.low[state] + greedy.high[state]) / 2 - shift)
                level[state] += shift
    if not upper - lower <= epsilon:
        _copy(kept, bias)
    return lower, upper


@kernel
def _newton_step(dynamics: Dynamics, duration: np.ndarray, greedy: Greedy, level: np.ndarray, bias: np.ndarray) -> bool:
    """Solves the greedy pair's equations, unless that is too much work."""
    chain, leak = induced_chain(dynamics, greedy.f, greedy.g, duration, 1.0)
    width, change = bandwidth(chain), greedy.residual
    if len(bias) * width**2 > _DIRECT_WORK:
        return False
    scale = _LEAK / leak[0]
    for state in range(len(bias)):
        leak[state] *= scale
    substitute(eliminate(chain, leak, width), change, False)
    for state in range(len(bias)):
        bias[state] += change[state] - change[0]
        level[state] += scale * change[0]
    return True


@kernel
def long_run_distribution(dynamics: Dynamics, f: np.ndarray, g: np.ndarray, mass: np.ndarray, rounds: int) -> None:
    """Turns `mass`, a distribution of the first state, into the long-run share of stages in each state.

    That is exact for narrow chains and those of up to 300 states. Others take up to `rounds` steps of the chain.
    """
    chain, leak = induced_chain(dynamics, f, g, np.empty(0), 1.0)
    states, width = len(mass), bandwidth(chain)
    if states * width**2 <= _DIRECT_WORK:
        for state in range(states):
            leak[state] = VANISHING_LEAK
        substitute(eliminate(chain, leak, width), mass, True)
        for state in range(states):
            mass[state] *= VANISHING_LEAK
        return
    for _ in range(rounds):
        change, moved = np.zeros(states), 0.0
        for state in range(states):
            for move in range(chain.start[state], chain.start[state + 1]):
                change[chain.target[move]] += mass[state] * chain.rate[move]
                change[state] -= mass[state] * chain.rate[move]
        for state in range(states):
            mass[state] += _DAMPING * change[state]
            moved += abs(change[state])
        if moved < 1e-12:
            break


@kernel
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for index in range(len(source)):  # a slice assignment would take a second to compile
        destination[index] = source[index]
