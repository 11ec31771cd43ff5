"""Reads the columns of a log that programs ask for with `context(…)`, as values of the language."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gamelang.language.checker.modules import Module
from gamelang.language.ir.types import BOOL, INT, REAL, Labels, Type
from gamelang.language.syntax import tree
from gamelang.model.game import format_label
from gamelang.support.errors import GamelangError
from gamelang.tables.numerals import is_number
from gamelang.tables.table import Table

_LARGEST_EXACT_INTEGER = 2**53
_TRUTH_VALUES = {"false": 0, "true": 1}


class Column(NamedTuple):
    """A column's type, and its value at each stage: float64 for reals, and otherwise int64."""

    type: Type
    values: np.ndarray


@dataclass(eq=False)
class AuditedLog:
    """The log whose columns `context("column")` reads.

    Attributes:
        table: The log, with all its columns.
        table_row: int [stage], each stage's row in the table, or None if they are in the same order.
        roles: For each column that holds part of the play, by its position: "state", "reward" or, for anything else
            that is known only after the stage, "other".
    """

    table: Table
    table_row: np.ndarray | None
    roles: Mapping[int, str]
    _columns: dict[str, Column] = field(default_factory=dict)  # each member of a family asks for the same ones

    def role(self, header: str) -> str | None:
        """Returns the role of a column, or None if it holds no part of the play."""
        return self.roles.get(self.table.column(header))

    def column(self, header: str) -> Column:
        """Returns a column in the order of the stages."""
        if header not in self._columns:
            kind, values = read_column(self.table, header)
            self._columns[header] = Column(kind, values if self.table_row is None else values[self.table_row])
        return self._columns[header]


def reads_audited_log(module: Module) -> bool:
    """Returns whether a file, or one that it imports, calls `context` without naming a file."""
    calls = (node for each in module.with_imports() for node in each.nodes() if isinstance(node, tree.Call))
    return any(call.function.text == "context" and not call.names_file for call in calls)


def read_column(table: Table, header: str) -> Column:
    """Reads a column as integers, as reals, as true and false, or else as labels.

    Raises:
        GamelangError: If the column is missing, has an empty cell, or holds mostly numbers but not only those.
    """
    try:
        numbers = table.numbers(header)
    except GamelangError:
        labels, index = table.distinct(header)
        texts = [format_label(label) for label in labels]
        if np.array([is_number(text) for text in texts])[index].mean() > 0.5:
            raise
        if all(text.lower() in _TRUTH_VALUES for text in texts):
            return Column(BOOL, np.array([_TRUTH_VALUES[text.lower()] for text in texts], np.int64)[index])
        return Column(Labels(labels, f"a value of the column `{header}`"), index)

    if np.abs(numbers).max() <= _LARGEST_EXACT_INTEGER and np.array_equal(numbers, numbers.round()):
        return Column(INT, numbers.astype(np.int64))
    return Column(REAL, numbers)
