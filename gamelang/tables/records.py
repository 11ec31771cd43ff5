"""Records under a row of headers, such as a log."""

import csv
from abc import ABC, abstractmethod
from collections import deque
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
from gamelang.tables.cells import coded, error_at, hint, label_finder, label_of, meaning, plain
from gamelang.tables.numerals import is_number, parse_numbers
from gamelang.tables.rows import (
    NO_DELIMITER,
    delimiters,
    doubtful_marks,
    filled,
    first_rows,
    numbered_rows,
    row_reader,
)
from gamelang.tables.sources import read_csv

EDGE_ROWS = 8  # at each end of a table, whose every cell is kept
_BETWEEN = "\r"  # no cell holds one, since every line ending is read as `\n`
_TELLING_CELLS = 10_000  # that may settle the decimal mark of another column
_BATCH = 256  # rows; more would outlive the youngest generation of the garbage collector


class Table(ABC):
    """Rows count from 0. A column is named by its header, in any letter case."""

    path: str
    headers: tuple[str, ...]
    _rows: range  # of the source, without those that were left out

    @abstractmethod
    def _row_name(self, row: int) -> str:
        """For a row of the source."""

    @abstractmethod
    def _texts(self, header: str) -> list[str]: ...

    @abstractmethod
    def _cells(self, row: int) -> list[str]:
        """For a row of the source."""

    @abstractmethod
    def numbers(self, header: str) -> np.ndarray:
        """A column as finite floats."""

    def __len__(self) -> int:
        return len(self._rows)

    def cells(self, row: int) -> list[str]:
        """The text in every column, for one of the first or last `EDGE_ROWS` rows of the source."""
        return self._cells(self._rows[row])

    def keep(self, rows: slice) -> None:
        """Leaves out the rows before and after these."""
        self._rows = self._rows[rows]

    def __contains__(self, header: str) -> bool:
        return bool(self._candidates(header))

    def place(self, row: int, header: str = "") -> str:
        """The start of a message about a row, or about one of its cells."""
        return printable(self._row_name(self._rows[row]) + (f": column `{header}`" if header else ""))

    def column(self, header: str) -> int:
        """The column's position among `headers`."""
        found = self._candidates(header)
        if len(found) > 1:
            raise error_at(self.path, f"{len(found)} columns are named `{header}`; rename all but one")
        if not found:
            raise error_at(self.path, f"there is no column `{header}`; {hint(header, self.headers)}")
        return found[0]

    def indices(self, header: str, labels: Sequence[Label], advice: str = "") -> np.ndarray:
        """For each row, the position of its cell among `labels`, which may be a long range."""
        return coded(self._texts(header), label_finder(labels), lambda row: self.place(row, header), labels, advice)

    def distinct(self, header: str) -> tuple[tuple[Label, ...], np.ndarray]:
        """A column's values, and each row's position among them. Text is spelt as it first is, and a number shortly."""
        positions: dict[object, int] = {}
        spellings: list[list[str]] = []

        def code(text: str) -> int:
            position = positions.setdefault(meaning(text), len(positions))
            if position == len(spellings):
                spellings.append([])
            spellings[position].append(text)
            return position

        index = coded(self._texts(header), code, lambda row: self.place(row, header))
        names = [min(texts, key=len) if is_number(texts[0]) else texts[0] for texts in spellings]
        respelt = [
            f"`{text}` as `{name}`"
            for name, texts in zip(names, spellings, strict=True)
            for text in texts
            if text != name
        ]
        if respelt:
            progress.notice(printable(f"{self.path}: column `{header}`: read {comma_list(respelt, 3)}"))
        return tuple(map(label_of, names)), index

    def _candidates(self, header: str) -> list[int]:
        exact = [index for index, each in enumerate(self.headers) if each == header]
        return exact or [index for index, each in enumerate(self.headers) if meaning(each) == meaning(header)]


def read_table(path: str | Path, expected: Iterable[str] = (), only_expected: bool = False) -> Table:
    """The header row is the first with the most of the `expected` headers, which need not all be there.

    With `only_expected`, the other columns cannot be read, which saves much time and memory on a wide log.
    """
    return _CsvTable(str(path), set(map(meaning, expected)), only_expected)


class _CsvTable(Table):
    def __init__(self, path: str, wanted: set[object], only_wanted: bool) -> None:
        self.path = path
        self._text = read_csv(path)
        self._delimiter, self._above, header = _header(self._text, wanted)
        self.headers = tuple(map(plain, header))
        if len(header) == 1:
            self._text = self._text.rstrip()
        kept = [index for index, each in enumerate(self.headers) if not only_wanted or meaning(each) in wanted]
        self._pieces: dict[int, list[str]] = {index: [] for index in kept}  # a string for each cell takes far more room
        self._first_cells: list[str] = []
        self._first_rows: list[list[str]] = []
        self._last_rows: list[list[str]] = []
        self._length = 0
        for rows in filter(None, self._batches() if header else ()):
            for index, pieces in self._pieces.items():
                pieces.append(_BETWEEN.join(map(itemgetter(index), rows)))
            if len(self._first_cells) < _TELLING_CELLS:
                self._first_cells += [row[index] for row in rows for index in kept]
            if len(self._first_rows) < EDGE_ROWS:
                self._first_rows += rows[:EDGE_ROWS]
            self._last_rows = self._last_rows[-EDGE_ROWS:] + rows[-EDGE_ROWS:]
            self._length += len(rows)
        if not self._length:
            raise error_at(path, "there are no rows under a header")
        self._rows = range(self._length)
        if len(header) == 1 and "\n\n" in self._text:
            self._mention_empty_lines()

    def _is_record(self, row: list[str]) -> bool:
        """In a file of one column, `""` is an empty cell rather than an empty row."""
        return bool(row if len(self.headers) == 1 else filled(row))

    def _mention_empty_lines(self) -> None:
        """In a file of one column, a spreadsheet writes an empty cell as an empty line."""
        rows = self._below_header()
        empty = next((line for line, row in rows if not row and line > self._lines[0]), None)
        if empty:
            advice = "if it stands for a missing value, fill it in, since later rows move up"
            progress.notice(printable(f"{self.path}:{empty}: an empty line is skipped; {advice}"))

    def _batches(self) -> Iterator[list[list[str]]]:
        """The records, each as wide as the header. Python looks only at batches with an odd row."""
        reader, width = row_reader(self._text, self._delimiter), len(self.headers)
        try:
            deque(islice(filter(filled, reader), self._above), maxlen=0)
            while rows := list(islice(reader, _BATCH)):
                if set(map(len, rows)) != {width} or not all(map(str.strip, map(itemgetter(0), rows))):
                    if any(filled(row[width:]) for row in rows):
                        self._refuse()
                    rows = [(row + [""] * width)[:width] for row in rows if self._is_record(row)]
                yield rows
        except csv.Error:
            self._refuse()

    def _below_header(self) -> Iterator[tuple[int, list[str]]]:
        """Reads again, since counting lines is slow and only a message needs them."""
        rows = numbered_rows(self.path, self._text, self._delimiter)
        deque(islice((row for _, row in rows if filled(row)), self._above), maxlen=0)
        return rows

    def _refuse(self) -> NoReturn:
        """For the first row that is too long, unless reading meets one that is not CSV."""
        width = len(self.headers)
        line, row = next((line, row) for line, row in self._below_header() if filled(row[width:]))
        problem = f"the row has {len(row)} cells, but the header has {width}"
        raise error_at(f"{self.path}:{line}", f"{problem}; put a cell that holds `{self._delimiter}` in double quotes")

    @cached_property
    def _lines(self) -> list[int]:
        return [line for line, row in self._below_header() if self._is_record(row)]

    def _row_name(self, row: int) -> str:
        return f"{self.path}:{self._lines[row]}"

    def _cells(self, row: int) -> list[str]:
        return self._first_rows[row] if row < EDGE_ROWS else self._last_rows[row - self._length]

    def _texts(self, header: str) -> list[str]:
        texts = _BETWEEN.join(self._pieces[self.column(header)]).split(_BETWEEN)
        return texts if len(self) == self._length else texts[self._rows.start : self._rows.stop]

    def numbers(self, header: str) -> np.ndarray:
        doubtful = doubtful_marks(self._delimiter)
        return parse_numbers(self._texts(header), doubtful, lambda row: self.place(row, header), self._first_cells)


def _header(text: str, wanted: set[object]) -> tuple[str, int, list[str]]:
    """The delimiter, how many rows that are not empty lie above the records, and the last of those."""

    def likeness(row: list[str]) -> tuple[int, bool]:
        return len(wanted.intersection(meaning(plain(cell)) for cell in row)), filled(row) > 1

    samples = {delimiter: first_rows(text, delimiter) for delimiter in delimiters(text)}
    delimiter = max(samples, key=lambda each: max((likeness(row)[0] for row in samples[each]), default=0))
    sample = samples[delimiter] or [[]]
    header = max(sample, key=likeness)
    return NO_DELIMITER if len(header) == 1 else delimiter, sample.index(header) + 1, header
