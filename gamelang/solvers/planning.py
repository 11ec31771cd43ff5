"""Solves long-run games from inside a kernel, for learners that solve many similar games while they play.

These are simpler forms of `newton.iterate` and `chain.state_occupation`, which compiled code cannot call.
"""

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.chain import VANISHING_LEAK
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, induced_chain, substitute
from gamelang.solvers.shapley import Estimate, Greedy, greedy_space, sweep
from gamelang.support.jit import kernel

_ELIMINATION_WORK = 3 * 10**7  # states × bandwidth², up to which equations are solved by elimination
_FEW_STATES = 100  # up to here, elimination costs no more than a sweep or two
_SLOW_CONTRACTION = 0.25  # value iteration is slow if a round leaves more than this share of the gap
_LEAK = 1e-7
_DAMPING = 0.75  # breaks periodicity
_SETTLED = 1e-12  # a distribution that moves less than this in a step has converged

# How many of Newton's steps may fail to narrow the gap before value iteration takes over.
_MOST_SETBACKS_ONE_PLAYER = 8
_MOST_SETBACKS_TWO_PLAYERS = 2


@kernel
def plan_long_run(
    dynamics: Dynamics,
    reward: np.ndarray,
    duration: np.ndarray,
    g_is_fixed: bool,
    f: np.ndarray,
    g: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    rounds: int,
) -> tuple[float, float]:
    """Finds ε-optimal strategies in a long-run game, by relative value iteration and Newton's method.

    Args:
        dynamics: The value must be the same in every state, as it is under Assumption 1.
        reward: [cell], of about unit size.
        duration: [cell]. Empty stands for ones.
        g_is_fixed: Whether `g` is given. Then `f` is a pure best response to it.
        f: Receives P1's strategy.
        g: Receives P2's strategy, unless that is fixed.
        bias: [state], a warm start. It is replaced by this solution's bias.
        epsilon: The gap to aim for.
        rounds: The most sweeps to make.

    Returns:
        What `f` guarantees and the most that `g` concedes. These are true even if the rounds run out.
    """
    states = len(bias)
    level = np.zeros(states)
    estimate = Estimate(level, bias, np.empty(0))
    greedy = greedy_space(dynamics)
    _copy(g, greedy.g)
    shortest_time = np.inf if len(duration) else 1.0
    for time in duration:
        shortest_time = min(shortest_time, time)
    most_setbacks = _MOST_SETBACKS_ONE_PLAYER if g_is_fixed else _MOST_SETBACKS_TWO_PLAYERS

    lower = -np.inf
    upper = np.inf
    least_gap = np.inf
    previous_gap = np.inf
    best_bias = np.empty(states)  # from the sweep with the least gap
    use_newton = False
    setbacks = 0
    next_newton_round = 0
    for round_number in range(rounds):
        sweep(dynamics, reward, duration, 1.0, g_is_fixed, estimate, greedy, 0, states)
        low = np.inf
        high = -np.inf
        for state in range(states):
            low = min(low, greedy.low[state])
            high = max(high, greedy.high[state])

        # Keep each bound that is the best so far, with the strategy that proves it.
        if level[0] + low >= lower:
            lower = level[0] + low
            _copy(greedy.f, f)
        if level[0] + high <= upper:
            upper = level[0] + high
            _copy(greedy.g, g)
        if upper - lower <= epsilon:
            return lower, upper

        gap = high - low
        if gap < least_gap:
            least_gap = gap
            setbacks = 0
            _copy(bias, best_bias)
        elif use_newton:
            setbacks += 1
        if setbacks > most_setbacks:
            # Newton's steps can cycle. Go back, and let value iteration work for as long again.
            _copy(best_bias, bias)
            use_newton = False
            setbacks = 0
            next_newton_round = 2 * round_number
            continue

        if round_number >= next_newton_round and (states <= _FEW_STATES or gap > _SLOW_CONTRACTION * previous_gap):
            use_newton = True
        previous_gap = gap
        if use_newton and not _newton_step(dynamics, duration, greedy, level, bias):
            use_newton = False
            next_newton_round = rounds
        if not use_newton:
            step_size = shortest_time * (_DAMPING if next_newton_round else 1.0)
            _value_iteration_step(greedy, step_size, level, bias)

    _copy(best_bias, bias)
    return lower, upper


@kernel
def _value_iteration_step(greedy: Greedy, step_size: float, level: np.ndarray, bias: np.ndarray) -> None:
    """Adds state 0's advantage to the level, and a share of each state's difference from that to its bias."""
    shift = (greedy.low[0] + greedy.high[0]) / 2
    for state in range(len(bias)):
        bias[state] += step_size * ((greedy.low[state] + greedy.high[state]) / 2 - shift)
        level[state] += shift


@kernel
def _newton_step(dynamics: Dynamics, duration: np.ndarray, greedy: Greedy, level: np.ndarray, bias: np.ndarray) -> bool:
    """Moves the level and the bias to those of the greedy strategies. Returns False if that is too much work."""
    chain, leak = induced_chain(dynamics, greedy.f, greedy.g, duration, 1.0)
    chain, hub, rate_to_hub = _without_hub(chain)
    width = bandwidth(chain)
    if len(bias) * width**2 > _ELIMINATION_WORK:
        return False

    leak_per_time = _LEAK / leak[0]  # `leak` holds the mean durations so far
    for state in range(len(bias)):
        leak[state] *= leak_per_time
        rate_to_hub[state] += leak[state]
    factors = eliminate(chain, rate_to_hub, width)

    # Solve for the sum until play leaks or enters the hub, and for the chance that it leaks first.
    change = greedy.residual
    substitute(factors, change, False)
    substitute(factors, leak, False)
    at_hub = change[hub] / leak[hub]
    for state in range(len(bias)):
        change[state] -= leak[state] * at_hub  # the solution, less its value at the hub

    for state in range(len(bias)):
        bias[state] += change[state] - change[0]
        level[state] += leak_per_time * (change[0] + at_hub)
    return True


@kernel
def _without_hub(chain: Chain) -> tuple[Chain, int, np.ndarray]:
    """Takes out the moves into the *hub*, the state that is entered from furthest away.

    Many games have a state to which play can jump from anywhere, such as a breakdown. Those moves alone would make the
    band as wide as the game, so they are treated as a leak, and the solution is corrected afterwards.

    Returns:
        The chain with those moves turned into self-loops, the hub, and [state], the rate of the moves into it.
    """
    start, target, rate = chain
    states = len(start) - 1
    distance = np.zeros(states)
    hub = 0
    for state in range(states):
        for move in range(start[state], start[state + 1]):
            distance[target[move]] += abs(np.int64(target[move]) - state)
    for state in range(states):
        if distance[state] > distance[hub]:
            hub = state

    new_target = np.empty(len(target), np.uint32)
    rate_to_hub = np.zeros(states)
    for state in range(states):
        for move in range(start[state], start[state + 1]):
            new_target[move] = target[move]
            if target[move] == hub:
                new_target[move] = state
                rate_to_hub[state] += rate[move]
    return Chain(start, new_target, rate), hub, rate_to_hub


@kernel
def long_run_distribution(dynamics: Dynamics, f: np.ndarray, g: np.ndarray, mass: np.ndarray, rounds: int) -> None:
    """Computes the long-run share of stages in each state, under a pair of stationary strategies.

    The result is exact for chains that are narrow apart from one hub, and for those of up to 300 states. Others are
    stepped until they converge.

    Args:
        dynamics: The actions and the transitions.
        f: P1's strategy.
        g: P2's strategy.
        mass: [state], the distribution of the first state. It is replaced by the shares.
        rounds: The most steps to take.
    """
    states = len(mass)
    chain, _ = induced_chain(dynamics, f, g, np.empty(0), 1.0)
    narrow_chain, hub, leak = _without_hub(chain)
    width = bandwidth(narrow_chain)
    if states * width**2 <= _ELIMINATION_WORK:
        for state in range(states):
            leak[state] += VANISHING_LEAK
        factors = eliminate(narrow_chain, leak, width)

        # Count the visits until play first enters the hub. The rest of the time goes to cycles from the hub.
        cycle = np.zeros(states)
        cycle[hub] = 1.0
        substitute(factors, mass, True)
        substitute(factors, cycle, True)
        share_of_cycles = 1.0
        cycle_length = 0.0
        for state in range(states):
            mass[state] *= VANISHING_LEAK
            share_of_cycles -= mass[state]
            cycle_length += cycle[state]
        for state in range(states):
            mass[state] += max(share_of_cycles, 0.0) * cycle[state] / cycle_length
        return

    for _ in range(rounds):
        change = np.zeros(states)
        for state in range(states):
            for move in range(chain.start[state], chain.start[state + 1]):
                flow = mass[state] * chain.rate[move]
                change[chain.target[move]] += flow
                change[state] -= flow
        moved = 0.0
        for state in range(states):
            mass[state] += _DAMPING * change[state]
            moved += abs(change[state])
        if moved < _SETTLED:
            break


@kernel
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for index in range(len(source)):  # a slice assignment would take a second to compile
        destination[index] = source[index]
