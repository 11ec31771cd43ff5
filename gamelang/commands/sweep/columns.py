"""Interprets the columns of a sweep's table, for both its text and its plot."""

from typing import Any

from gamelang.commands.shared import terminal
from gamelang.commands.sweep.result import Sweep
from gamelang.model.game import format_label
from gamelang.play.matches.estimate import end_columns

Row = dict[str, Any]

# The columns by which `analyze` and `simulate` tell their own rows apart.
_LABEL_COLUMNS = ("learner", "opponent", "step", "quantity", "envelope", "point", "x", "y")


def successful_rows(result: Sweep) -> list[Row]:
    """Returns the rows of the grid points that did not fail."""
    return [row for row in result.rows if not row.get("error")]


def label_columns(result: Sweep, rows: list[Row]) -> list[str]:
    """Returns the columns that say what a row is about: the axes, and then those of the command that are in use."""
    columns = list(result.axes)
    for name in _LABEL_COLUMNS:
        values = {row.get(name) for row in rows}
        is_only_step = name == "step" and len(values) == 1
        if name not in result.axes and values - {None} and not is_only_step:
            columns.append(name)
    return columns


def estimate_columns(row: Row) -> list[str]:
    """Returns the columns that hold a mean, whose interval is in two further columns."""
    return [name for name in row if end_columns(name)[0] in row]


def column_title(name: str) -> str:
    """Returns the heading of a column, such as "regret: bayes" for `regret_bayes`."""
    return name.replace("regret_", "regret: ").replace("_", " ")


def format_value(value: object) -> str:
    """Formats an entry of one of the `label_columns`."""
    if value is None:
        return ""
    return terminal.number(value, 10) if isinstance(value, float) else format_label(value)
