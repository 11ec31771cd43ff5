"""The actions and transitions of a game, without labels or rewards, and helpers for indexing them.

States differ in how many actions they offer, so the arrays are flat, as in a sparse matrix in CSR form: items are
stored group after group, and an array named `…_start` gives the first item of each group.
"""

from typing import NamedTuple

import numpy as np


class Dynamics(NamedTuple):
    """What each player can do in each state, and where it leads. Compiled kernels take this as one argument.

    Actions are numbered within a state, from 0. In state s, with action a of P1 and action b of P2:

    - The *cell* (s, a, b) has the index `cell_start[s] + a * columns[s] + b`. Rewards are vectors over cells.
    - The *state-action pair* (s, a) has the index `row_start[s] + a`, and (s, b) has `column_start[s] + b`. A
      stationary strategy is a vector over its player's pairs.
    - The *outcomes* of a cell are `outcome_start[cell]` up to `outcome_start[cell + 1]`. Their probabilities are
      positive and sum to 1 up to rounding. Several may share a successor, where chance also decides the reward.
    """

    rows: np.ndarray  # int64 [state]: how many actions P1 has
    columns: np.ndarray  # int64 [state]: how many actions P2 has
    row_start: np.ndarray  # int64 [state + 1]: the state's first state-action pair of P1
    column_start: np.ndarray  # int64 [state + 1]: the state's first state-action pair of P2
    cell_start: np.ndarray  # int64 [state + 1]: the state's first cell
    outcome_start: np.ndarray  # int64 [cell + 1]: the cell's first outcome
    successor: np.ndarray  # int32 [outcome]: the next state
    probability: np.ndarray  # float64 [outcome]: given the cell


def make_dynamics(
    rows: np.ndarray, columns: np.ndarray, outcome_start: np.ndarray, successor: np.ndarray, probability: np.ndarray
) -> Dynamics:
    """Builds `Dynamics` from the fields of the same names, and computes the others.

    Every array is made read-only and given its field's dtype, so that each kernel compiles only once.
    """
    rows = read_only(rows, np.int64)
    columns = read_only(columns, np.int64)
    return Dynamics(
        rows=rows,
        columns=columns,
        row_start=read_only(group_starts(rows), np.int64),
        column_start=read_only(group_starts(columns), np.int64),
        cell_start=read_only(group_starts(rows * columns), np.int64),
        outcome_start=read_only(outcome_start, np.int64),
        successor=read_only(successor, np.int32),
        probability=read_only(probability, np.float64),
    )


def read_only(values: np.ndarray, dtype: type) -> np.ndarray:
    """Returns a read-only, C-ordered array of a dtype. It is a view of `values` unless they must be converted."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def group_starts(counts: np.ndarray) -> np.ndarray:
    """Returns where consecutive groups start, and where the last one ends: the sizes [2, 3] give [0, 2, 5]."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def group_of_items(start: np.ndarray) -> np.ndarray:
    """Returns the group of each item: the starts [0, 2, 5] give [0, 0, 1, 1, 1].

    For example, `group_of_items(dynamics.cell_start)` is the state of each cell.
    """
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def concatenated_ranges(first: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Joins the ranges from `first[i]` up to `first[i] + counts[i]`: [5, 0] and [2, 3] give [5, 6, 0, 1, 2]."""
    offsets = group_starts(counts)
    joined = np.arange(offsets[-1])
    joined += np.repeat(first - offsets[:-1], counts)
    return joined


def cells_of(dynamics: Dynamics, states: np.ndarray) -> np.ndarray:
    """Returns the indices of all the cells of some states, state by state."""
    counts = dynamics.rows[states] * dynamics.columns[states]
    return concatenated_ranges(dynamics.cell_start[states], counts)


def outcomes_of(dynamics: Dynamics, cells: np.ndarray) -> np.ndarray:
    """Returns the indices of all the outcomes of some cells, cell by cell."""
    first = dynamics.outcome_start[cells]
    return concatenated_ranges(first, dynamics.outcome_start[cells + 1] - first)


def cell_actions(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns three int64 [cell] arrays: each cell's state, P1's action and P2's action."""
    state = group_of_items(dynamics.cell_start)
    index_in_state = np.arange(len(state)) - dynamics.cell_start[state]
    row, column = np.divmod(index_in_state, dynamics.columns[state])
    return state, row, column


def cell_state_actions(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
    """Returns two int64 [cell] arrays: each cell's state-action pair of P1, and that of P2."""
    state, row, column = cell_actions(dynamics)
    return dynamics.row_start[state] + row, dynamics.column_start[state] + column
