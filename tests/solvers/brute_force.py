"""Exact answers for tiny games, in fractions, that share no code with the solvers."""

from fractions import Fraction
from itertools import product

import numpy as np

from gamelang.model.game import Game


def random_game(seed, objective=None):
    """Up to four states, with zeros, ties, absorbing states, rare transitions and extreme scales."""
    rng = np.random.default_rng(seed)
    states = rng.integers(1, 5)
    rows = rng.integers(1, 4)
    columns = rng.integers(1, 4)
    shape = (states, rows, columns)
    weights = rng.integers(1, 4, (*shape, states)) * (rng.random((*shape, states)) < rng.choice([0, 0.2, 0.5, 1]))
    weights = weights + np.eye(states)[rng.integers(states, size=shape)]
    if rng.random() < 0.2:
        weights = np.where(rng.random(weights.shape) < 0.5, weights * rng.choice([1e-4, 1e-12]), weights)
    for state in np.flatnonzero(rng.random(states) < rng.choice([0, 0, 0.4])):
        weights[state] = np.eye(states)[state]
    if rng.random() < 0.3:
        weights = np.broadcast_to(weights[:, :1] if rng.random() < 0.5 else weights[:, :, :1], weights.shape)
    reward = rng.integers(-2, 3, shape) if rng.random() < 0.5 else rng.normal(size=shape)
    reward = reward * rng.choice([1, 1, 1e-9, 1e9]) + rng.choice([0, 0, 0, 1000])
    options = {
        "average": {},
        "rate": {"duration": rng.choice([1, 2, 3, rng.choice([0.001, 1, 1000])], shape)},
        "discounted": {"discount": rng.choice([0, 0.5, 0.95, 0.999999])},
        "episodic": {"horizon": int(rng.integers(1, 5))},
    }[objective or rng.choice(["average", "average", "rate", "discounted", "episodic"])]
    start = rng.dirichlet(np.ones(states)) if rng.random() < 0.3 else 0
    return Game.from_arrays(reward, weights / weights.sum(-1, keepdims=True), start=start, **options)


def distribution(weights):
    exact = [Fraction(weight) for weight in weights]
    return [weight / sum(exact) for weight in exact]


def solve_linear(matrix, vector):
    rows = [[*row, value] for row, value in zip(matrix, vector, strict=True)]
    for column in range(len(rows)):
        pivot = next(index for index in range(column, len(rows)) if rows[index][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        rows[column] = [entry / rows[column][column] for entry in rows[column]]
        for index, row in enumerate(rows):
            if index != column and row[column]:
                rows[index] = [entry - row[column] * other for entry, other in zip(row, rows[column], strict=True)]
    return [row[-1] for row in rows]


def chain(game, f, g):
    """The transition matrix of a stationary pair, with each state's mean reward and duration."""
    dynamics = game.dynamics
    states = range(game.states)
    matrix = [[Fraction(0) for _ in states] for _ in states]
    reward = [0 for _ in states]
    time = [0 for _ in states]
    for state in states:
        first = distribution(f[dynamics.row_start[state] : dynamics.row_start[state + 1]])
        second = distribution(g[dynamics.column_start[state] : dynamics.column_start[state + 1]])
        for cell, (p, q) in enumerate(product(first, second), dynamics.cell_start[state]):
            if p and q:
                reward[state] += p * q * Fraction(game.reward.mean[cell])
                time[state] += p * q * (Fraction(game.duration.mean[cell]) if game.duration else 1)
                outcomes = slice(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1])
                for to, chance in zip(
                    dynamics.successor[outcomes], distribution(dynamics.probability[outcomes]), strict=True
                ):
                    matrix[state][to] += p * q * chance
    return matrix, reward, time


def closure(matrix):
    """[s, t]: whether t can follow s, in any number of steps."""
    step = np.array(matrix, bool) | np.eye(len(matrix), dtype=bool)
    return np.linalg.matrix_power(step, len(matrix))


def long_run(matrix, reward, time):
    """From each state, the expected long-run rate of a run."""
    states = range(len(matrix))
    reach = closure(matrix)
    system = [[(s == t) - matrix[s][t] for t in states] for s in states]
    known = [Fraction(0) for _ in states]
    for state in states:
        members = np.flatnonzero(reach[state])
        if reach[members, state].all():
            balance = [[matrix[s][t] - int(s == t) for s in members] for t in members[1:]]
            mass = solve_linear([[Fraction(1)] * len(members), *balance], [Fraction(1)] + [0] * len(balance))
            known[state] = np.dot(mass, [reward[s] for s in members]) / np.dot(mass, [time[s] for s in members])
            system[state] = [Fraction(state == t) for t in states]
    return solve_linear(system, known)


def worth(game, f, g):
    """The game's objective under a stationary pair."""
    matrix, reward, time = chain(game, f, g)
    states = range(game.states)
    if game.discount is None:
        values = long_run(matrix, reward, time)
    else:
        system = [[(s == t) - Fraction(game.discount) * matrix[s][t] for t in states] for s in states]
        values = solve_linear(system, reward)
    return np.dot(distribution(game.start), values) * (game.horizon or 1)


def pure_strategies(game, seat):
    for choices in product(*(np.eye(count) for count in np.diff(game.state_action_start(seat)))):
        yield np.concatenate(choices)


def best_response(game, seat, other):
    """The objective, when the player in `seat` does its best against the stationary strategy `other`."""
    best = min if seat else max

    def pair(own):
        return (other, own) if seat else (own, other)

    if game.horizon is None:
        return best(worth(game, *pair(own)) for own in pure_strategies(game, seat))
    counts = np.diff(game.state_action_start(seat))
    values = [0] * game.states
    options = [chain(game, *pair(np.tile(action, len(counts)))) for action in np.eye(counts[0])]
    for state in reversed(range(game.states)):
        goes_on = game.step[state] < game.horizon - 1
        values[state] = best(
            reward[state] + int(goes_on) * np.dot(matrix[state], values) for matrix, reward, _ in options
        )
    return np.dot(distribution(game.start), values)


def traps(game, seat):
    """Every set of states in which the player in `seat` can surely keep play. For `None`, both players help."""
    dynamics = game.dynamics
    for inside in map(np.array, product([False, True], repeat=game.states)):
        stays = np.logical_and.reduceat(inside[dynamics.successor], dynamics.outcome_start[:-1])
        stays = stays.reshape(game.states, dynamics.rows[0], dynamics.columns[0])
        can_stay = stays.any((1, 2)) if seat is None else stays.all(2 - seat).any(1)
        if inside.any() and can_stay[inside].all():
            yield inside
