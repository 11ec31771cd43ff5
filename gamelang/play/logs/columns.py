"""A log as a `Table`, whether it is a CSV file, a pandas DataFrame, a dict of columns or a structured array."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from gamelang.support.errors import GamelangError, UsageError, printable
from gamelang.tables.numerals import parse_numbers
from gamelang.tables.records import Table, read_table

_NAME = "the log"
_MISSING = ("None", "nan", "<NA>", "NaT")


def as_table(log: Any, expected: Iterable[str]) -> Table:
    if isinstance(log, str | os.PathLike):
        return read_table(os.fspath(log), expected, only_expected=True)
    if isinstance(log, np.ndarray) and log.dtype.names:
        return _InMemory([(header, np.atleast_1d(log[header])) for header in log.dtype.names])
    if not hasattr(log, "items"):
        kinds = "a path, a pandas DataFrame, a dict of columns or a structured array"
        raise UsageError(f"a log is {kinds}, not a {type(log).__name__}")
    return _InMemory([(str(header), column) for header, column in log.items()])


class _InMemory(Table):
    def __init__(self, named: list[tuple[str, Any]]) -> None:
        for header, column in named:
            if (
                isinstance(column, str | dict | set)
                or not hasattr(column, "__len__")
                or getattr(column, "ndim", 1) == 0
            ):
                raise GamelangError(printable(f"{_NAME}: column `{header}` must be a list or an array"))
            if len(column) != len(named[0][1]):
                lengths = f"`{header}` has {len(column):,} rows, but `{named[0][0]}` has {len(named[0][1]):,}"
                raise GamelangError(printable(f"{_NAME}: column {lengths}"))
        if not named or not len(named[0][1]):
            raise GamelangError(f"{_NAME} has no rows")
        self.path, self.headers = _NAME, tuple(header for header, _ in named)
        self._columns = [column if hasattr(column, "tolist") else list(column) for _, column in named]
        self._rows = range(len(self._columns[0]))

    def _row_name(self, row: int) -> str:
        return f"{_NAME}, row {row} (from 0)"

    def _cells(self, row: int) -> list[str]:
        return [_as_texts(_part(column, range(row, row + 1)))[0] for column in self._columns]

    def numbers(self, header: str) -> np.ndarray:
        values = np.asarray(_part(self._columns[self.column(header)], self._rows))
        is_plain = values.ndim == 1 and values.dtype.kind in "biuf" and np.isfinite(values).all()
        if is_plain:
            return values.astype(np.float64)
        return parse_numbers(self._texts(header), ",", lambda row: self.place(row, header))

    def _texts(self, header: str) -> list[str]:
        return _as_texts(_part(self._columns[self.column(header)], self._rows))


def _part(column: Any, rows: range) -> Any:
    """Some rows of a column, by position."""
    return getattr(column, "iloc", column)[rows.start : rows.stop]


def _as_texts(column: Any) -> list[str]:
    values = column.tolist() if hasattr(column, "tolist") else column
    return [each if type(each) is str else "" if (text := str(each)) in _MISSING else text for each in values]
