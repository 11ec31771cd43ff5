"""Derives new dynamics from old ones: by choosing states, by swapping the players, or by unrolling a horizon.

Each function returns a `Selection`, with which `Game.select` carries the labels and rewards over to the new dynamics.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import (
    Dynamics,
    cell_state_actions,
    cells_of,
    concatenated_ranges,
    group_starts,
    make_dynamics,
    outcomes_of,
)
from gamelang.support import limits


class Selection(NamedTuple):
    """New dynamics, and the index in the old ones of each of their states, cells and outcomes."""

    dynamics: Dynamics
    states: np.ndarray | None  # int [state], or None if the states are unchanged
    cells: np.ndarray | slice  # int [cell], or a slice of them all
    outcomes: np.ndarray  # int [outcome]


def select_states(old: Dynamics, states: np.ndarray, successor: np.ndarray) -> Selection:
    """Makes dynamics whose state i is a copy of the old state `states[i]`.

    Args:
        old: The old dynamics.
        states: int [new state]. An old state may appear several times, or not at all.
        successor: int [new outcome], the new state to which each outcome leads.
    """
    cells = cells_of(old, states)
    outcomes = outcomes_of(old, cells)
    outcome_start = group_starts(np.diff(old.outcome_start)[cells])
    dynamics = make_dynamics(old.rows[states], old.columns[states], outcome_start, successor, old.probability[outcomes])
    return Selection(dynamics, states, cells, outcomes)


def swap_players(old: Dynamics) -> Selection:
    """Makes dynamics in which P2 chooses the row and P1 the column."""
    cells = np.lexsort(cell_state_actions(old))  # sorts by the last key first: P2's pair, then P1's
    outcomes = outcomes_of(old, cells)
    outcome_start = group_starts(np.diff(old.outcome_start)[cells])
    dynamics = make_dynamics(old.columns, old.rows, outcome_start, old.successor[outcomes], old.probability[outcomes])
    return Selection(dynamics, None, cells, outcomes)


def unroll(old: Dynamics, start: np.ndarray, horizon: int) -> tuple[Selection, np.ndarray]:
    """Makes dynamics with a copy of each state for each step of an episode at which play can be there.

    The successors of the last step are not valid states. Replace them with `add_restarts`.

    Args:
        old: The old dynamics.
        start: float [old state], the distribution of the first state.
        horizon: The number of steps.

    Returns:
        The selection, and the step of each new state, int64 [new state], in ascending order.
    """
    limits.require("states", horizon, "the horizon alone makes {} states")
    layers = []  # the old states that can be reached at each step
    successors = []
    state_count = 0
    transition_count = 0
    layer = np.flatnonzero(start)
    for _ in range(horizon):
        layers.append(layer)
        reached = old.successor[outcomes_of(old, cells_of(old, layer))]
        state_count += len(layer)
        transition_count += len(reached)
        limits.require("states", state_count, "over its horizon the game has at least {} states")
        limits.require("transitions", transition_count, "over its horizon the game has at least {} transitions")

        layer, index_in_layer = np.unique(reached, return_inverse=True)
        successors.append(state_count + index_in_layer)

    step = np.repeat(np.arange(horizon), [len(states) for states in layers])
    return select_states(old, np.concatenate(layers), np.concatenate(successors)), step


def add_restarts(old: Dynamics, start: np.ndarray, is_final: np.ndarray) -> Selection:
    """Makes dynamics in which every outcome of a final state leads back to the start, whatever its successor was.

    Such an outcome is split into one copy for each state in which play can start.

    Args:
        old: The old dynamics.
        start: float [state], the distribution of the first state.
        is_final: bool [state], true for the states of an episode's last step.
    """
    first_states = np.flatnonzero(start)
    outcomes_per_state = np.diff(old.outcome_start[old.cell_start])
    ends_episode = np.repeat(is_final, outcomes_per_state)
    copies = np.where(ends_episode, len(first_states), 1)
    limits.require("transitions", int(copies.sum()), "over its horizon the game has {} transitions")

    original = np.repeat(np.arange(len(copies)), copies)
    copy_number = concatenated_ranges(np.zeros_like(copies), copies)
    first_state = first_states[copy_number]
    restarts = ends_episode[original]
    successor = np.where(restarts, first_state, old.successor[original])
    probability = old.probability[original] * np.where(restarts, start[first_state], 1)

    outcome_start = group_starts(copies)[old.outcome_start]
    dynamics = make_dynamics(old.rows, old.columns, outcome_start, successor, probability)
    return Selection(dynamics, None, slice(None), original)
