"""Random small games, some with all that trips a solver: zero probabilities, ties, absorbing states, extreme scales."""

import numpy as np

from gamelang import Game
from gamelang.model.dynamics import group_starts, make_dynamics
from gamelang.model.game import Actions, Quantity, Signal, Variable
from gamelang.solvers.structure import structure


def dense_game(seed, states, rows, columns):
    """Every move has some chance."""
    random = np.random.default_rng(seed)
    shape = (states, rows, columns)
    return Game.from_arrays(random.random(shape), random.dirichlet(np.ones(states), shape))


def timed_arrays(seed, states, rows, columns):
    """The rewards, transitions and durations of a dense game whose stages last from 1 to 4."""
    random = np.random.default_rng(seed)
    shape = (states, rows, columns)
    return random.random(shape), random.dirichlet(np.ones(states), shape), 1 + 3 * random.random(shape)


def passive_game(seed, states, actions, durations):
    """P1 affects neither transitions nor durations."""
    random = np.random.default_rng(seed)
    shape = (states, 1, actions)
    transition = random.dirichlet(np.ones(states), shape).repeat(actions, axis=1)
    duration = (1 + 3 * random.random(shape)).repeat(actions, axis=1)
    reward = random.random((states, actions, actions))
    return Game.from_arrays(reward, transition, duration=duration if durations else None)


def awkward_game(seed, line=False):
    """It satisfies Assumption 1, and has a signal. In a `line` there are more states, and moves are short."""
    random = np.random.default_rng(seed)
    while True:
        game = _any_game(random, line)
        if structure(game).reachable:
            return game


def _any_game(random, line):
    states = random.choice([6, 7] if line else [1, 2, 2, 3, 3])
    rows, columns = random.choice([1, 2, 2, 2, 3], (2, states))
    transition = _transitions(random, rows * columns, line)
    cell, successor = np.nonzero(transition)
    duration = _durations(random, len(transition))
    reward = _rewards(random, len(transition))
    return Game(
        title="",
        actions=(_actions("p1", rows), _actions("p2", columns)),
        variables=(Variable("s", range(states)),),
        valuation=np.arange(states)[:, None],
        start=np.eye(states)[0],
        dynamics=make_dynamics(rows, columns, group_starts(np.bincount(cell)), successor, transition[cell, successor]),
        reward=Quantity(reward),
        duration=None if duration is None else Quantity(duration),
        signal=Signal(("x", "y"), random.integers(2, size=len(cell))),
    )


def _transitions(random, cells_per_state, line):
    states = len(cells_per_state)
    shape = (cells_per_state.sum(), states)
    weights = random.random(shape) ** random.choice([1, 1, 4])
    weights *= random.random(shape) < random.choice([1, 0.9, 0.7] if line else [1, 0.7, 0.3, 0])
    if line:
        step = np.arange(states) - np.arange(states).repeat(cells_per_state)[:, None]
        weights *= (step >= -1) & (step <= random.choice([1, 1, 2]))
    empty = ~weights.any(axis=1)
    weights[empty, random.integers(states, size=empty.sum())] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def _durations(random, cells):
    very_long = random.integers(1, 4, cells) * 1e5
    very_uneven = 10 ** random.uniform(-3, 0, cells)
    return [None, None, very_long, very_uneven][random.integers(4)]


def _rewards(random, cells):
    has_ties = random.random() < 0.5
    reward = random.integers(3, size=cells).astype(float) if has_ties else random.random(cells)
    if random.random() < 0.9:
        return reward * random.choice([1, 1, 1e-9, 1e9])
    return reward + 1000.0


def _actions(player, counts):
    every_action = np.arange(counts.max())
    menus = np.where(every_action < counts[:, None], every_action, -1)
    return Actions(player, tuple("abc"[: counts.max()]), menus, np.arange(len(counts)))
