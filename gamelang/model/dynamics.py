"""The unlabelled skeleton of a game, in a form that compiled kernels take as one argument."""

from typing import NamedTuple

import numpy as np


class Dynamics(NamedTuple):
    """Who can do what, and where it leads.

    Actions are numbered within a state, from 0. A *cell* is a state with an action of each player:
    `cell_start[s] + a * columns[s] + b`. A *slot* is a state with an action of one player: `row_start[s] + a` for P1
    and `column_start[s] + b` for P2. Rewards are vectors over cells; stationary strategies are vectors over slots.

    The *outcomes* of a cell are `outcome_start[cell]` up to `outcome_start[cell + 1]`. Their probabilities are
    positive and sum to 1 up to rounding. Several may share a successor, where chance also decides the reward.
    """

    rows: np.ndarray  # int64 [state]: how many actions P1 has
    columns: np.ndarray  # int64 [state]: how many actions P2 has
    row_start: np.ndarray  # int64 [state + 1]
    column_start: np.ndarray  # int64 [state + 1]
    cell_start: np.ndarray  # int64 [state + 1]
    outcome_start: np.ndarray  # int64 [cell + 1]
    successor: np.ndarray  # int32 [outcome]
    probability: np.ndarray  # float64 [outcome]


def make_dynamics(
    rows: np.ndarray, columns: np.ndarray, outcome_start: np.ndarray, successor: np.ndarray, probability: np.ndarray
) -> Dynamics:
    """Every array is read-only and of one type, so that each kernel compiles once."""
    rows, columns = read_only(rows, np.int64), read_only(columns, np.int64)
    return Dynamics(
        rows,
        columns,
        read_only(group_starts(rows), np.int64),
        read_only(group_starts(columns), np.int64),
        read_only(group_starts(rows * columns), np.int64),
        read_only(outcome_start, np.int64),
        read_only(successor, np.int32),
        read_only(probability, np.float64),
    )


def read_only(values: np.ndarray, dtype: type) -> np.ndarray:
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def group_starts(counts: np.ndarray) -> np.ndarray:
    """Where each of several consecutive groups starts, and where the last one ends."""
    result = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=result[1:])
    return result


def group_of_items(start: np.ndarray) -> np.ndarray:
    """The group of each item: `owners(cell_start)` is the state of each cell."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def concatenated_ranges(first: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges `first[i]` up to `first[i] + counts[i]`, joined."""
    offsets = group_starts(counts)
    return np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], counts)


def cell_actions(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state, P1's action and P2's action, for each cell."""
    state = group_of_items(dynamics.cell_start)
    row, column = np.divmod(np.arange(len(state)) - dynamics.cell_start[state], dynamics.columns[state])
    return state, row, column


def cell_state_actions(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
    """P1's slot and P2's slot, for each cell."""
    state, row, column = cell_actions(dynamics)
    return dynamics.row_start[state] + row, dynamics.column_start[state] + column
