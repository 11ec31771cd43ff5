"""Random small games with goals, and what pure stationary strategies earn in them, in exact fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_starts, make_dynamics
from gamelang.solvers.problem import Problem
from tests.solvers.brute_force import solve_linear

REWARDS = {"gains": (0, 0, 0, 1, 2), "costs": (0, 0, 0, -1, -2), "both": (0, 0, 0, 1, -1, -1, -2)}
SPLITS = ((1,), (1,), (0.5, 0.5), (0.25, 0.75), (0.25, 0.25, 0.5))
UNDEFINED = (-math.inf, math.inf)


def random_problem(seed, choosers, signs, unending):
    """A game full of loops and ties, whose last state is terminal. `choosers` is p1, p2, turns or both."""
    rng = np.random.default_rng(seed)
    states = int(rng.integers(2, 5 if choosers == "both" else 7))
    counts = np.append(rng.integers(1, 3, states - 1) + (rng.random(states - 1) < 0.2), 1)
    is_p2 = {"p1": False, "p2": True}.get(choosers, rng.random(states) < 0.5)
    rows, columns = np.where(is_p2, 1, counts), np.where(is_p2, counts, 1)
    if choosers == "both":
        rows = columns = np.minimum(counts + (np.arange(states) == 0), 2)
    cells = int(rows @ columns)
    splits = [SPLITS[index] for index in rng.integers(len(SPLITS), size=cells - 1)] + [(1,)]
    probability = np.concatenate(splits)
    successor = np.append(rng.integers(states, size=len(probability) - 1), states - 1)
    dynamics = make_dynamics(rows, columns, group_starts([len(split) for split in splits]), successor, probability)
    reward = np.append(rng.choice(REWARDS[signs], cells - 1), 0.0)
    if signs != "both" and rng.random() < 0.4:  # the probability of a goal
        reward *= np.add.reduceat(probability * (successor == states - 1), dynamics.outcome_start[:-1])
    ended = np.arange(cells) == cells - 1
    return Problem(dynamics, reward, np.eye(states)[0], ended=ended, unending_reward=unending)


def pure(counts):
    """Every pure stationary strategy of a player with so many actions in each state."""
    for actions in itertools.product(*map(range, counts)):
        yield np.concatenate([np.eye(count)[action] for count, action in zip(counts, actions, strict=True)])


def exact_chain(problem, f, g):
    dynamics = problem.dynamics
    states = len(problem.start)
    chain = [[Fraction(0)] * states for _ in range(states)]
    reward = [Fraction(0)] * states
    row, column = cell_state_actions(dynamics)
    for state in range(states):
        cells = range(dynamics.cell_start[state], dynamics.cell_start[state + 1])
        weights = [Fraction(f[row[cell]]) * Fraction(g[column[cell]]) for cell in cells]
        for cell, weight in zip(cells, weights, strict=True):
            reward[state] += weight / sum(weights) * Fraction(problem.reward[cell])
            for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
                chance = weight / sum(weights) * Fraction(dynamics.probability[outcome])
                chain[state][dynamics.successor[outcome]] += chance
    return chain, reward


def worth_of_class(problem, chain, reward, members):
    """What staying for ever in a recurrent class adds to the total, or NaN if the partial sums oscillate."""
    if problem.terminal[members].all():
        return 0
    if problem.unending_reward is not None:
        return problem.unending_reward
    if not any(reward[state] for state in members):
        return 0
    balance = [[chain[s][t] - (s == t) for s in members] for t in members[1:]]
    shares = solve_linear([[Fraction(1)] * len(members), *balance], [1] + [0] * len(balance))
    gain = sum(share * reward[state] for share, state in zip(shares, members, strict=True))
    return math.copysign(math.inf, gain) if gain else math.nan


def totals(problem, f, g):
    """For each state, the total under two stationary strategies twice over, or `UNDEFINED`."""
    chain, reward = exact_chain(problem, f, g)
    states = len(reward)
    reaches = np.linalg.matrix_power(np.array([[p > 0 for p in row] for row in chain]) | np.eye(states, dtype=bool), 8)
    recurrent = [state for state in range(states) if (reaches[state] <= reaches[:, state]).all()]
    worth = {s: worth_of_class(problem, chain, reward, np.flatnonzero(reaches[s]).tolist()) for s in recurrent}
    matrix = [[(s == t) - chain[s][t] * (s not in worth) for t in range(states)] for s in range(states)]
    finite = solve_linear(matrix, [0 if state in worth else reward[state] for state in range(states)])
    results = []
    for state in range(states):
        endless = sum(worth[other] for other in recurrent if reaches[state, other])
        results.append(UNDEFINED if math.isnan(endless) else (endless or finite[state],) * 2)
    return results


def guaranteed(problem, f):
    """For each state, the least that P1's strategy earns against a pure stationary one."""
    results = [totals(problem, f, g) for g in pure(problem.dynamics.columns)]
    return [min(low for low, _ in each) for each in zip(*results, strict=True)]


def conceded(problem, g):
    """For each state, the most that P2's strategy concedes to a pure stationary one."""
    results = [totals(problem, f, g) for f in pure(problem.dynamics.rows)]
    return [max(high for _, high in each) for each in zip(*results, strict=True)]


def check(problem, found):
    """Asserts that the strategies attain their bounds. That puts the value between them too."""
    f, g = found.strategies
    for strategy, start in ((f, problem.dynamics.row_start), (g, problem.dynamics.column_start)):
        assert np.allclose(np.add.reduceat(strategy, start[:-1]), 1) and (strategy >= 0).all()
    low, high = guaranteed(problem, f), conceded(problem, g)
    assert found.guarantees.lower <= low[0] and high[0] <= found.guarantees.upper
    if found.guarantees == found.bracket:
        is_pure = set(np.append(f, g).tolist()) <= {0, 1}
        for state in range(len(low) if is_pure else 1):
            assert float(found.lower[state]) <= low[state]
            assert high[state] <= float(found.upper[state]) or found.upper[state] == -math.inf or not is_pure
