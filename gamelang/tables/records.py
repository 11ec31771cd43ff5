"""Reads a CSV file of records, such as a log: a header that names the columns, and then a row for each record."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NoReturn

import numpy as np

from gamelang.model.game import Label
from gamelang.support import progress
from gamelang.support.errors import comma_list, printable
from gamelang.tables.cells import (
    cell_text,
    comparison_key,
    encode_cells,
    error_at,
    label_finder,
    label_of,
    suggest_label,
)
from gamelang.tables.numerals import Place, is_number, parse_numbers
from gamelang.tables.rows import (
    NO_DELIMITER,
    ambiguous_marks,
    count_filled,
    first_rows,
    numbered_rows,
    rank_delimiters,
    row_reader,
)
from gamelang.tables.sources import read_csv

EDGE_ROWS = 8  # rows at each end of a table whose cells are all kept, even in the columns that are not read

_CELL_SEPARATOR = "\r"  # no cell holds one, since every line ending is read as `\n`
_SAMPLE_CELLS = 10_000  # that may settle the decimal mark of another column
_BATCH_ROWS = 256  # more would outlive the youngest generation of the garbage collector


class Table(ABC):
    """Records whose columns can be read as numbers or as labels. `len` counts the rows, and `in` looks for a header.

    A column is named by its header, in any letter case. Rows count from 0, among those that `keep` has left. The
    abstract methods that take a row count instead from the first record of the source.

    Attributes:
        path: The name that messages give the table.
        headers: The header of each column.
    """

    path: str
    headers: tuple[str, ...]
    _rows: range  # the source's records that `keep` has left

    @abstractmethod
    def _row_name(self, row: int) -> str:
        """Names one of the source's records for a message."""

    @abstractmethod
    def _cells(self, row: int) -> list[str]:
        """Returns the text in every column of one of the source's records."""

    @abstractmethod
    def _texts(self, header: str) -> list[str]:
        """Returns the text of a column, in the rows that `keep` has left."""

    @abstractmethod
    def numbers(self, header: str) -> np.ndarray:
        """Reads a column as finite numbers, float64 [row]."""

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, header: str) -> bool:
        return bool(self._matching_columns(header))

    def cells(self, row: int) -> list[str]:
        """Returns the text in every column of a row, which must be among the source's first or last `EDGE_ROWS`."""
        return self._cells(self._rows[row])

    def keep(self, rows: slice) -> None:
        """Leaves out the rows before and after a slice."""
        self._rows = self._rows[rows]

    def place(self, row: int, header: str = "") -> str:
        """Names a row for the start of a message or, given a header, one of the row's cells."""
        name = self._row_name(self._rows[row])
        return printable(f"{name}: column `{header}`" if header else name)

    def column(self, header: str) -> int:
        """Returns a column's position among `headers`. It is an error if no column, or more than one, has the name."""
        matches = self._matching_columns(header)
        if len(matches) > 1:
            raise error_at(self.path, f"{len(matches)} columns are named `{header}`; rename all but one")
        if not matches:
            raise error_at(self.path, f"there is no column `{header}`; {suggest_label(header, self.headers)}")
        return matches[0]

    def indices(self, header: str, labels: Sequence[Label], advice: str = "") -> np.ndarray:
        """Reads a column of known labels.

        Args:
            header: The column.
            labels: The labels that it may hold, which may be a long range.
            advice: What to add to the error for a cell that is none of them.

        Returns:
            int64 [row], the position of each cell among `labels`.
        """
        return encode_cells(self._texts(header), label_finder(labels), self._places_in(header), labels, advice)

    def distinct(self, header: str) -> tuple[tuple[Label, ...], np.ndarray]:
        """Reads a column of labels that are not known beforehand. Spellings of one value are merged, with a notice.

        Returns:
            The labels in order of appearance, and int64 [row], the position of each cell among them. A label is spelt
            as it first appears or, if it is a number, in the shortest way that it appears.
        """
        position_of: dict[object, int] = {}
        spellings: list[list[str]] = []

        def encode(text: str) -> int:
            key = comparison_key(text)
            if key not in position_of:
                position_of[key] = len(spellings)
                spellings.append([])
            spellings[position_of[key]].append(text)
            return position_of[key]

        positions = encode_cells(self._texts(header), encode, self._places_in(header))
        names = []
        changes = []
        for texts in spellings:
            name = min(texts, key=len) if is_number(texts[0]) else texts[0]
            names.append(name)
            changes += [f"`{text}` as `{name}`" for text in texts if text != name]
        if changes:
            progress.notice(printable(f"{self.path}: column `{header}`: read {comma_list(changes, 3)}"))
        return tuple(map(label_of, names)), positions

    def _places_in(self, header: str) -> Place:
        return lambda row: self.place(row, header)

    def _matching_columns(self, header: str) -> list[int]:
        """The columns with exactly this header or, if there are none, those with another spelling of it."""
        exact = [index for index, name in enumerate(self.headers) if name == header]
        key = comparison_key(header)
        return exact or [index for index, name in enumerate(self.headers) if comparison_key(name) == key]


def read_table(path: str | Path, expected: Iterable[str] = (), only_expected: bool = False) -> Table:
    """Reads a CSV file of records.

    Args:
        path: The file.
        expected: Headers to look for, which need not all be there. The header row is the first with the most of them.
        only_expected: Whether to drop the other columns, which saves much time and memory on a wide log.
    """
    return _CsvTable(str(path), set(map(comparison_key, expected)), only_expected)


class _CsvTable(Table):
    """A table from a file. A column is stored as long strings, since a string for each cell takes far more room."""

    def __init__(self, path: str, expected: set[object], only_expected: bool) -> None:
        self.path = path
        self._text = read_csv(path)
        self._delimiter, self._rows_above, header = _find_header(self._text, expected)
        self.headers = tuple(map(cell_text, header))
        if len(header) == 1:
            self._text = self._text.rstrip()

        # For each column that is kept, its cells in each batch, joined.
        self._joined_cells: dict[int, list[str]] = {}
        for index, name in enumerate(self.headers):
            if not only_expected or comparison_key(name) in expected:
                self._joined_cells[index] = []
        self._sample_cells: list[str] = []
        self._first_rows: list[list[str]] = []
        self._last_rows: list[list[str]] = []
        self._length = 0
        if header:
            for rows in filter(None, self._read_batches()):
                self._store(rows)

        if not self._length:
            raise error_at(path, "there are no rows under a header")
        self._rows = range(self._length)
        if len(header) == 1 and "\n\n" in self._text:
            self._mention_empty_lines()

    def numbers(self, header: str) -> np.ndarray:
        marks = ambiguous_marks(self._delimiter)
        return parse_numbers(self._texts(header), marks, self._places_in(header), self._sample_cells)

    def _row_name(self, row: int) -> str:
        return f"{self.path}:{self._line_numbers[row]}"

    def _cells(self, row: int) -> list[str]:
        return self._first_rows[row] if row < EDGE_ROWS else self._last_rows[row - self._length]

    def _texts(self, header: str) -> list[str]:
        texts = _CELL_SEPARATOR.join(self._joined_cells[self.column(header)]).split(_CELL_SEPARATOR)
        if len(self) == self._length:
            return texts
        return texts[self._rows.start : self._rows.stop]

    def _read_batches(self) -> Iterator[list[list[str]]]:
        """Yields the records in batches. Each record is as wide as the header."""
        reader = row_reader(self._text, self._delimiter)
        width = len(self.headers)
        try:
            _skip_filled_rows(reader, self._rows_above)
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

    def _store(self, rows: list[list[str]]) -> None:
        for index, batches in self._joined_cells.items():
            batches.append(_CELL_SEPARATOR.join(map(itemgetter(index), rows)))
        if len(self._sample_cells) < _SAMPLE_CELLS:
            self._sample_cells += [row[index] for row in rows for index in self._joined_cells]
        if len(self._first_rows) < EDGE_ROWS:
            self._first_rows += rows[:EDGE_ROWS]
        self._last_rows = self._last_rows[-EDGE_ROWS:] + rows[-EDGE_ROWS:]
        self._length += len(rows)

    def _is_record(self, row: list[str]) -> bool:
        """Whether a row is not empty. In a file of one column, `""` is an empty cell rather than an empty row."""
        if len(self.headers) == 1:
            return bool(row)
        return count_filled(row) > 0

    def _numbered_rows_below_header(self) -> Iterator[tuple[int, list[str]]]:
        """Reads the text again, with line numbers. Counting lines is slow, and only a message needs them."""
        rows = numbered_rows(self.path, self._text, self._delimiter)
        _skip_filled_rows((row for _, row in rows), self._rows_above)
        return rows

    @cached_property
    def _line_numbers(self) -> list[int]:
        """The line on which each record starts."""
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
