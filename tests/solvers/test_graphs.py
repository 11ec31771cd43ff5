"""End components, against a search of all sets of states."""

from itertools import product

import numpy as np

from gamelang.solvers.graphs import end_components
from gamelang.support import jit
from tests.solvers import brute_force, games


def cells_in_end_components(successor):
    """`successor` is [state, action, outcome]. Returns a mask [state, action]."""
    states = len(successor)
    found = np.zeros(successor.shape[:2], bool)
    for inside in map(np.array, product([False, True], repeat=states)):
        stays = inside[:, None] & inside[successor].all(axis=2)
        edges = np.zeros((states, states), bool)
        for state, action in zip(*np.nonzero(stays), strict=True):
            edges[state, successor[state, action]] = True
        if brute_force.closure(edges)[inside][:, inside].all():
            found |= stays
    return found


def test_end_components_of_random_decision_problems():
    rng = np.random.default_rng(0)
    for _ in range(60):
        states = rng.integers(2, 7)
        outcomes = rng.integers(1, 3)
        successor = rng.integers(states, size=(states, 2, outcomes))
        game = games.sparse(np.zeros((states, 2, 1)), successor.reshape(-1, outcomes), 1 / outcomes)
        with jit.interpreted():
            _, staying = end_components(game.dynamics)
        assert staying.tolist() == cells_in_end_components(successor).ravel().tolist()


def test_a_cycle_through_a_cell_that_may_leave_is_no_end_component():
    """State 0 can wait, or risk the absorbing state 2 on the way to state 1, which leads back."""
    successor = np.array([[0, 0], [1, 2], [0, 0], [0, 0], [2, 2], [2, 2]])
    game = games.sparse(np.zeros((3, 2, 1)), successor, 0.5)
    with jit.interpreted():
        component, staying = end_components(game.dynamics)
    assert staying.tolist() == [True, False, False, False, True, True]
    assert len(set(component)) == 3
