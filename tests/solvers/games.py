"""Small games with known answers, and programs to play against."""

import numpy as np
from scipy.sparse import csr_array

from gamelang.model.controller import Controller
from gamelang.model.dynamics import group_starts
from gamelang.model.game import Game

DILEMMA = [[3, 0], [5, 1]]


def sure(reward, successor, **options):
    """A game whose next state is `successor[state][a][b]`."""
    return Game.from_arrays(reward, np.eye(len(successor))[np.array(successor)], **options)


def chain(matrix, reward, **options):
    """A game with no choices."""
    return Game.from_arrays(np.reshape(reward, (-1, 1, 1)), np.array(matrix)[:, None, None], **options)


def sparse(reward, successor, probability, **options):
    """`successor` and `probability` are [cell, outcome]."""
    cells, each = successor.shape
    probability = np.broadcast_to(probability, successor.shape)
    matrix = csr_array((probability.ravel(), successor.ravel(), each * np.arange(cells + 1)), (cells, len(reward)))
    return Game.from_arrays(reward, matrix, **options)


def big_match():
    """P1 may stop, which fixes that stage's reward for ever. The value is 1/2."""
    reward = [np.eye(2), np.ones((2, 2)), np.zeros((2, 2))]
    return sure(reward, [[[1, 2], [0, 0]], [[1, 1]] * 2, [[2, 2]] * 2], states=["playing", "won", "lost"])


def example_1(scale=1):
    """Mannor and Shimkin's: matching pennies, then a stage in a state that records whether they matched."""
    reward = [scale * np.eye(2), np.zeros((2, 2)), np.zeros((2, 2))]
    return sure(reward, [[[1, 2], [2, 1]], [[0, 0]] * 2, [[0, 0]] * 2])


def example_2(sure_reward=0.75):
    """P1 chooses between a sure reward and matching pennies. With 1/2 this is their Example 3."""
    reward = [np.full((2, 2), sure_reward), np.full((2, 2), sure_reward), np.eye(2)]
    return sure(reward, [[[1, 1], [2, 2]], [[0, 0]] * 2, [[0, 0]] * 2])


def section_5():
    """P1 names the next state, and P2 the reward."""
    transition = np.broadcast_to(np.array([[0.99, 0.01], [0.01, 0.99]])[:, None], (2, 2, 2, 2))
    return Game.from_arrays(np.broadcast_to([1, -1], (2, 2, 2)), transition)


def wandering(side, rows, columns, seed=0, **options):
    """A game on a square grid, where each cell leads to three random neighbours: slow to mix, and wide."""
    rng = np.random.default_rng(seed)
    cells = side * side * rows * columns
    x, y = np.divmod(np.arange(side * side).repeat(rows * columns)[:, None], side)
    x, y = (np.clip(each + rng.integers(-1, 2, (cells, 3)), 0, side - 1) for each in (x, y))
    reward = rng.random((side * side, rows, columns))
    return sparse(reward, x * side + y, rng.dirichlet(np.ones(3), cells), **options)


def scattered(states, actions, discount=None, seed=0):
    """Rewards are uniform in [0, 1], and each cell has three random successors: quick to mix."""
    rng = np.random.default_rng(seed)
    cells = states * actions**2
    successor = rng.integers(states, size=(cells, 3))
    probability = rng.dirichlet(np.ones(3), cells)
    return sparse(rng.random((states, actions, actions)), successor, probability, discount=discount)


def two_queues(side, arrival=0.15):
    """Each step is an arrival at one of two queues, or a service of the chosen one. The cost is x + 2y."""
    x, y = np.divmod(np.arange(side * side, dtype=np.int32), side)
    arrivals = [np.minimum(x + 1, side - 1) * side + y, x * side + np.minimum(y + 1, side - 1)]
    services = [np.maximum(x - 1, 0) * side + y, x * side + np.maximum(y - 1, 0)]
    successor = np.column_stack([*arrivals, services[0], *arrivals, services[1]])
    reward = -(x + 2.0 * y).repeat(2).reshape(-1, 2, 1)
    return sparse(reward, successor.reshape(-1, 3), [arrival, arrival, 1 - 2 * arrival])


def program(game, play, move, first=None):
    """P2's automaton: `play(node, state)` is a mixed action, and `move(node, a, b, next state)` a law of nodes."""
    dynamics = game.dynamics
    start = {(s, n): game.start[s] * p for s in np.flatnonzero(game.start) for n, p in (first or {0: 1}).items()}
    positions = list(start)
    edges = []
    counts = []
    for state, node in positions:
        before = len(edges)
        for cell in range(dynamics.cell_start[state], dynamics.cell_start[state + 1]):
            a, b = divmod(cell - dynamics.cell_start[state], dynamics.columns[state])
            for outcome in range(*dynamics.outcome_start[cell : cell + 2]) if play(node, state)[b] else ():
                for following, chance in move(node, a, b, dynamics.successor[outcome]).items():
                    position = dynamics.successor[outcome], following
                    if position not in positions:
                        positions.append(position)
                    edges.append((outcome, positions.index(position), chance))
        counts.append(len(edges) - before)
    return Controller(
        1,
        *np.array(positions).T,
        np.array([start.get(position, 0.0) for position in positions]),
        np.array([play(node, state) for state, node in positions], float),
        group_starts(np.array(counts)),
        *map(np.array, zip(*edges, strict=True)),
    )
