"""Arranges the rows of a log that holds several trajectories, or runs, which may be interleaved."""

import numpy as np

from gamelang.play.logs.grouping import Groups
from gamelang.tables.table import Table


def group_runs(table: Table, header: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Puts a table's rows run by run. The runs come in order of appearance, and each keeps the order of its rows.

    Args:
        table: The log.
        header: The column that names each row's run, or None if the log is a single run.

    Returns:
        int64 [row], the table's rows in that order; and int64 [run + 1], where each run starts among them.
    """
    if header is None:
        return np.arange(len(table)), np.array([0, len(table)])
    runs = Groups.by(table.distinct(header)[1])
    return runs.order, runs.start


def next_states(state: np.ndarray, run_start: np.ndarray | None) -> np.ndarray:
    """Returns the state after each row, or -1 at the end of a run. With no `run_start`, there is one run."""
    following = np.append(state[1:], -1)
    if run_start is not None:
        following[run_start[1:] - 1] = -1
    return following
