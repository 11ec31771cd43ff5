"""Random small games with all that trips a solver: zeros in the kernel, ties, absorbing states, extreme scales."""

import numpy as np

from gamelang import Game
from gamelang.model.dynamics import group_starts, make_dynamics
from gamelang.model.game import Actions, Quantity, Signal, Variable
from gamelang.solvers.structure import structure


def dense_game(seed, states, rows, columns):
    random, shape = np.random.default_rng(seed), (states, rows, columns)
    return Game.from_arrays(random.random(shape), random.dirichlet(np.ones(states), shape))


def passive_game(seed, states, actions, durations):
    """P1 affects neither transitions nor durations."""
    random, shape = np.random.default_rng(seed), (states, 1, actions)
    transition, duration = random.dirichlet(np.ones(states), shape), 1 + 3 * random.random(shape)
    duration = duration.repeat(actions, axis=1) if durations else None
    return Game.from_arrays(random.random((states, actions, actions)), transition.repeat(actions, 1), duration=duration)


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
    cells = rows @ columns
    transition = random.random((cells, states)) ** random.choice([1, 1, 4])
    transition *= random.random((cells, states)) < random.choice([1, 0.9, 0.7] if line else [1, 0.7, 0.3, 0])
    if line:
        step = np.arange(states) - np.arange(states).repeat(rows * columns)[:, None]
        transition *= (step >= -1) & (step <= random.choice([1, 1, 2]))
    empty = ~transition.any(axis=1)
    transition[empty, random.integers(states, size=empty.sum())] = 1
    cell, successor = np.nonzero(transition)
    probability = (transition / transition.sum(axis=1, keepdims=True))[cell, successor]
    duration = [None, None, random.integers(1, 4, cells) * 1e5, 10 ** random.uniform(-3, 0, cells)][random.integers(4)]
    reward = random.integers(3, size=cells) if random.random() < 0.5 else random.random(cells)
    reward = reward * random.choice([1, 1, 1e-9, 1e9]) if random.random() < 0.9 else reward + 1000.0

    def actions(player, counts):
        menus = np.where(np.arange(counts.max()) < counts[:, None], np.arange(counts.max()), -1)
        return Actions(player, tuple("abc"[: counts.max()]), menus, np.arange(states))

    return Game(
        title="",
        actions=(actions("p1", rows), actions("p2", columns)),
        variables=(Variable("s", range(states)),),
        valuation=np.arange(states)[:, None],
        start=np.eye(states)[0],
        dynamics=make_dynamics(rows, columns, group_starts(np.bincount(cell)), successor, probability),
        reward=Quantity(reward.astype(float)),
        duration=None if duration is None else Quantity(duration),
        signal=Signal(("x", "y"), random.integers(2, size=len(cell))),
    )
