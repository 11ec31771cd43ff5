"""Reads a CSV file of records, such as a log: a header that names the columns, and then a row for each record.

The `csv` module reads the header and the first rows of every file, and finds the line for a message. Arrow cuts up a
large file, unless its rows are ragged or its quotes irregular.
"""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NoReturn

import numpy as np

from gamelang.support import progress
from gamelang.support.errors import printable
from gamelang.support.files import as_text
from gamelang.tables.cells import cell_text, comparison_key, error_at
from gamelang.tables.columns import Column, Encoded, JoinedColumn
from gamelang.tables.rows import (
    NO_DELIMITER,
    SAMPLE_CHARACTERS,
    ambiguous_marks,
    count_filled,
    first_rows,
    numbered_rows,
    rank_delimiters,
    row_reader,
)
from gamelang.tables.sources import read_content
from gamelang.tables.table import EDGE_ROWS, Table

_LEAST_BYTES_FOR_ARROW = 2**20  # a smaller file is read in less time than it takes to import Arrow
_SAMPLE_CELLS = 10_000  # that may settle the decimal mark of another column
_BATCH_ROWS = 256  # more would outlive the youngest generation of the garbage collector


def read_table(path: str | Path, expected: Iterable[str] = (), only_expected: bool = False) -> Table:
    """Reads a CSV file of records.

    Args:
        path: The file.
        expected: Headers to look for, which need not all be there. The header row is the first with the most of them.
        only_expected: Whether to drop the other columns, which saves much time and memory on a wide log.
    """
    return _CsvTable(str(path), set(map(comparison_key, expected)), only_expected)


class _CsvTable(Table):
    """A table from a file."""

    def __init__(self, path: str, expected: set[object], only_expected: bool) -> None:
        self.path = path
        self._content = read_content(path)
        self._delimiter, self._rows_above, header = _find_header(
            as_text(self._content).read(SAMPLE_CHARACTERS), expected
        )
        self.headers = tuple(map(cell_text, header))
        if len(header) == 1:
            self._content = as_text(self._content).read().rstrip().encode()

        self._columns: dict[int, Column] = {}
        self._sample_cells: list[str] = []
        self._first_rows: list[list[str]] = []
        self._last_rows: list[list[str]] = []
        self._lines_above = 0
        self._length = 0
        if header:
            is_wanted = [not only_expected or comparison_key(name) in expected for name in self.headers]
            self._read(np.flatnonzero(is_wanted).tolist())

        if not self._length:
            raise error_at(path, "there are no rows under a header")
        self._rows = range(self._length)
        if len(header) == 1 and b"\n\n" in self._content:
            self._mention_empty_lines()

    def numbers(self, header: str) -> np.ndarray:
        column = self._columns[self.column(header)]
        return column.numbers(self._rows, ambiguous_marks(self._delimiter), self._places_in(header), self._sample_cells)

    def _row_name(self, row: int) -> str:
        return f"{self.path}:{self._line_numbers[row]}"

    def _cells(self, row: int) -> list[str]:
        return self._first_rows[row] if row < EDGE_ROWS else self._last_rows[row - self._length]

    def _encoded(self, header: str) -> Encoded:
        return self._columns[self.column(header)].encoded(self._rows)

    def _read(self, wanted: list[int]) -> None:
        """Stores the columns at some positions, the rows at both ends, and the sample of cells."""
        columns = {index: JoinedColumn() for index in wanted}
        self._columns.update(columns)
        may_use_arrow = len(self._content) >= _LEAST_BYTES_FOR_ARROW
        for rows in filter(None, self._read_batches()):
            for index, column in columns.items():
                column.extend(map(itemgetter(index), rows))
            if len(self._first_rows) < EDGE_ROWS:
                self._first_rows += rows[:EDGE_ROWS]
            self._last_rows = self._last_rows[-EDGE_ROWS:] + rows[-EDGE_ROWS:]
            self._length += len(rows)

            if len(self._sample_cells) < _SAMPLE_CELLS:
                self._sample_cells += [row[index] for row in rows for index in wanted]
            elif may_use_arrow and self._length >= EDGE_ROWS:
                if self._read_with_arrow(wanted):
                    return
                may_use_arrow = False

    def _read_with_arrow(self, wanted: list[int]) -> bool:
        """Replaces the columns and the last rows by those of the whole file. Returns False if Arrow cannot read it."""
        from gamelang.tables import arrow

        has_quotes = b'"' in self._content
        content = self._content
        if has_quotes and b"\r" in content:  # Arrow would keep it in a cell of several lines
            content = as_text(content).read().encode()
        lines = content[: 4 * SAMPLE_CHARACTERS].splitlines(keepends=True)
        start = sum(map(len, lines[: self._lines_above]))
        body = memoryview(content)[start:]
        if has_quotes and not arrow.has_regular_quotes(body, self._delimiter):
            return False
        columns = arrow.read_columns(body, self._delimiter, len(self.headers), wanted, has_quotes)
        if columns is None:
            return False

        self._columns.update(zip(wanted, columns, strict=True))
        self._length = len(columns[0])
        self._last_rows = self._read_last_rows(content, start)
        return True

    def _read_last_rows(self, content: bytes, body_start: int) -> list[list[str]]:
        """Returns at least `EDGE_ROWS` records from the end of a file whose quotes are regular."""
        rows: list[list[str]] = []
        start = len(content)
        while len(rows) < EDGE_ROWS and start > body_start:
            twice_as_far_back = max(body_start, 2 * start - len(content) - 2)
            start = max(body_start, content.rfind(b"\n", body_start, twice_as_far_back) + 1)
            while content.count(b'"', start) % 2:  # the line starts inside a cell
                start = max(body_start, content.rfind(b"\n", body_start, start - 1) + 1)
            records = filter(self._is_record, row_reader(as_text(content[start:]), self._delimiter))
            try:
                rows = list(deque(records, EDGE_ROWS))
            except csv.Error:
                self._refuse_bad_row()
        return rows

    def _read_batches(self) -> Iterator[list[list[str]]]:
        """Yields the records in batches. Each record is as wide as the header."""
        reader = row_reader(as_text(self._content), self._delimiter)
        width = len(self.headers)
        try:
            _skip_filled_rows(reader, self._rows_above)
            self._lines_above = reader.line_num
            while rows := list(islice(reader, _BATCH_ROWS)):
                # These tests run in C, so that Python loops only over the batches that have an odd row.
                are_all_as_wide = set(map(len, rows)) == {width}
                if are_all_as_wide and all(map(str.strip, map(itemgetter(0), rows))):
                    yield rows
                else:
                    yield self._mend(rows)
        except csv.Error:
            self._refuse_bad_row()

    def _mend(self, rows: list[list[str]]) -> list[list[str]]:
        """Drops the empty rows, pads the short ones, and cuts the empty cells off the long ones."""
        width = len(self.headers)
        if any(count_filled(row[width:]) for row in rows):
            self._refuse_bad_row()
        padding = [""] * width
        return [(row + padding)[:width] for row in rows if self._is_record(row)]

    def _is_record(self, row: list[str]) -> bool:
        """Whether a row is not empty. In a file of one column, `""` is an empty cell rather than an empty row."""
        if len(self.headers) == 1:
            return bool(row)
        return count_filled(row) > 0

    def _numbered_rows_below_header(self) -> Iterator[tuple[int, list[str]]]:
        """Reads the text again, with line numbers. Counting lines is slow, and only a message needs them."""
        rows = numbered_rows(self.path, as_text(self._content), self._delimiter)
        _skip_filled_rows((row for _, row in rows), self._rows_above)
        return rows

    @cached_property
    def _line_numbers(self) -> Sequence[int]:
        """The line on which each record starts."""
        content = self._content.rstrip()
        lines = 1 + content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
        if lines == self._lines_above + self._length:
            return range(self._lines_above + 1, lines + 1)
        return [line for line, row in self._numbered_rows_below_header() if self._is_record(row)]

    def _mention_empty_lines(self) -> None:
        """Gives a notice for a file of one column, where an empty line may be how a spreadsheet wrote an empty cell."""
        for line, row in self._numbered_rows_below_header():
            if not row and line > self._line_numbers[0]:
                advice = "if it stands for a missing value, fill it in, since later rows move up"
                progress.notice(printable(f"{self.path}:{line}: an empty line is skipped; {advice}"))
                return

    def _refuse_bad_row(self) -> NoReturn:
        """Raises an error for the first row that is too long. Reading raises its own at a row that is not CSV."""
        width = len(self.headers)
        line, row = next((line, row) for line, row in self._numbered_rows_below_header() if count_filled(row[width:]))
        problem = f"the row has {len(row)} cells, but the header has {width}"
        raise error_at(f"{self.path}:{line}", f"{problem}; put a cell that holds `{self._delimiter}` in double quotes")


def _skip_filled_rows(rows: Iterator[list[str]], count: int) -> None:
    """Advances an iterator past `count` rows that are not empty."""
    for _ in islice(filter(count_filled, rows), count):
        pass


def _find_header(text: str, expected: set[object]) -> tuple[str, int, list[str]]:
    """Finds the delimiter and the row that show the most expected headers, which are given by their comparison keys.

    Returns:
        The delimiter, how many rows that are not empty lie above the records, and the last of those, the header.
    """

    def count_expected(row: list[str]) -> int:
        return len(expected.intersection(comparison_key(cell_text(cell)) for cell in row))

    # `max` takes the first of equals: the likeliest delimiter, and the earliest row.
    samples = {delimiter: first_rows(text, delimiter) for delimiter in rank_delimiters(text)}
    delimiter = max(samples, key=lambda candidate: max(map(count_expected, samples[candidate]), default=0))
    sample = samples[delimiter] or [[]]
    header = max(sample, key=lambda row: (count_expected(row), count_filled(row) > 1))  # a title fills one cell
    if len(header) == 1:
        delimiter = NO_DELIMITER
    return delimiter, sample.index(header) + 1, header
