"""Merging the positions of a controller that behave alike."""

import numpy as np
import pytest

from gamelang.model.controller import Controller
from gamelang.model.dynamics import group_starts
from gamelang.model.minimise import minimise_controller


def controller_of(actions, successors):
    """Builds a controller for a game with one state and one outcome. `successors` are {target: probability}."""
    positions = len(actions)
    targets = [target for edges in successors for target in edges]
    return Controller(
        seat=0,
        state=np.zeros(positions, np.int64),
        node=np.arange(positions),
        start=np.eye(positions)[0],
        policy=np.eye(2)[actions],
        edge_start=group_starts(np.array([len(edges) for edges in successors])),
        edge_outcome=np.zeros(len(targets), np.int64),
        edge_target=np.array(targets),
        edge_probability=np.array([chance for edges in successors for chance in edges.values()], float),
    )


@pytest.mark.parametrize(("pattern", "period"), [("000000", 1), ("010101", 2), ("001001", 3), ("000001", 6)])
def test_a_cycle_shrinks_to_its_period(pattern, period):
    actions = [int(letter) for letter in pattern]
    smallest = minimise_controller(controller_of(actions, [{(node + 1) % 6: 1} for node in range(6)]))
    assert smallest.policy.argmax(axis=1).tolist() == actions[:period]
    assert smallest.edge_target.tolist() == [(node + 1) % period for node in range(period)]
    assert smallest.node.tolist() == list(range(period))


def test_edges_to_merged_positions_are_added_up():
    smallest = minimise_controller(controller_of([0, 1, 1], [{1: 0.125, 0: 0.625, 2: 0.25}, {0: 1}, {0: 1}]))
    assert smallest.edge_target.tolist() == [0, 1, 0]
    assert smallest.edge_probability.tolist() == [0.625, 0.375, 1]


def test_positions_that_move_with_different_probabilities_stay_apart():
    successors = [{1: 0.5, 2: 0.5}, {1: 0.25, 2: 0.75}, {0: 1}]
    assert minimise_controller(controller_of([0, 0, 1], successors)).nodes == 3
    looping = [{0: 0.5, 2: 0.5}, {1: 0.25, 2: 0.75}, {1: 1}]
    assert minimise_controller(controller_of([0, 0, 1], looping)).nodes == 3
