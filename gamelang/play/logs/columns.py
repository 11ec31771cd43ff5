"""Opens a log as a `Table`, whether it is a CSV file, a pandas DataFrame, a dict of columns or a structured array."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from gamelang.play.logs.grouping import number_by_appearance
from gamelang.support.errors import GamelangError, UsageError, printable
from gamelang.tables.columns import Encoded
from gamelang.tables.numerals import parse_numbers
from gamelang.tables.records import read_table
from gamelang.tables.table import Table

_NAME = "the log"  # stands for the path in messages
_MISSING = ("None", "nan", "<NA>", "NaT")  # how Python, NumPy and pandas print a missing value


def as_table(log: Any, expected: Iterable[str], every_column: bool = False) -> Table:
    """Opens a log.

    Args:
        log: A path, a pandas DataFrame, a dict of columns or a structured array.
        expected: The headers of the columns to read from a file. They also help to find its header row.
        every_column: Whether to read a file's other columns too.
    """
    if isinstance(log, str | os.PathLike):
        return read_table(os.fspath(log), expected, only_expected=not every_column)
    if isinstance(log, np.ndarray) and log.dtype.names:
        return _InMemory([(header, np.atleast_1d(log[header])) for header in log.dtype.names])
    if not hasattr(log, "items"):
        kinds = "a path, a pandas DataFrame, a dict of columns or a structured array"
        raise UsageError(f"a log is {kinds}, not a {type(log).__name__}")
    return _InMemory([(str(header), column) for header, column in log.items()])


class _InMemory(Table):
    """A table made from pairs of a header and a column, which is a list, an array or a pandas Series."""

    def __init__(self, named: list[tuple[str, Any]]) -> None:
        _check_columns(named)
        self.path = _NAME
        self.headers = tuple(header for header, _ in named)
        self._columns = [column if hasattr(column, "tolist") else list(column) for _, column in named]
        self._rows = range(len(self._columns[0]))

    def _row_name(self, row: int) -> str:
        return f"{_NAME}, row {row} (from 0)"

    def _cells(self, row: int) -> list[str]:
        return [_as_texts(_slice_rows(column, range(row, row + 1)))[0] for column in self._columns]

    def numbers(self, header: str) -> np.ndarray:
        values = np.asarray(_slice_rows(self._columns[self.column(header)], self._rows))
        is_plain = values.ndim == 1 and values.dtype.kind in "biuf" and np.isfinite(values).all()
        if is_plain:
            return values.astype(np.float64)
        cells = self._encoded(header)
        return parse_numbers(cells.texts, ",", cells.first_places(self._places_in(header)))[cells.codes]

    def _encoded(self, header: str) -> Encoded:
        column = _slice_rows(self._columns[self.column(header)], self._rows)
        if hasattr(column, "factorize") and column.dtype != object:  # among objects, pandas takes True for 1
            codes, values = column.factorize(use_na_sentinel=False)
            return Encoded(_as_texts(values), codes)
        if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biu":
            first_rows, codes = number_by_appearance(column)
            return Encoded(_as_texts(column[first_rows]), codes)
        return Encoded.of(_as_texts(column))


def _check_columns(named: list[tuple[str, Any]]) -> None:
    """Raises a `GamelangError` unless the columns are sequences of one length, which is not 0."""
    for header, column in named:
        is_scalar = not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0
        if is_scalar or isinstance(column, str | dict | set):
            raise GamelangError(printable(f"{_NAME}: column `{header}` must be a list or an array"))
        first_header, first_column = named[0]
        if len(column) != len(first_column):
            lengths = f"`{header}` has {len(column):,} rows, but `{first_header}` has {len(first_column):,}"
            raise GamelangError(printable(f"{_NAME}: column {lengths}"))
    if not named or not len(named[0][1]):
        raise GamelangError(f"{_NAME} has no rows")


def _slice_rows(column: Any, rows: range) -> Any:
    """Returns some rows of a column, by position even if it is a Series with an index of its own."""
    return getattr(column, "iloc", column)[rows.start : rows.stop]


def _as_texts(column: Any) -> list[str]:
    """Returns a column as a CSV file would hold it, with missing values blank."""
    values = column.tolist() if hasattr(column, "tolist") else column
    return [value if type(value) is str else _as_text(value) for value in values]


def _as_text(value: object) -> str:
    text = str(value)
    return "" if text in _MISSING else text
