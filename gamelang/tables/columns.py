"""The cells of one column of a table, and their grouping by text, so that each different text is read only once."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gamelang.tables.numerals import Place, parse_numbers

_CELL_SEPARATOR = "\r"  # no cell holds one, since every line ending is read as `\n`


class Encoded(NamedTuple):
    """Cells in dictionary encoding.

    Attributes:
        texts: The different texts, in order of appearance.
        codes: int [row], the position of each cell among them.
    """

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: list[str]) -> "Encoded":
        """Encodes a list of cells."""
        code_of = {text: code for code, text in enumerate(dict.fromkeys(cells))}
        return cls(list(code_of), np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells)))

    def first_places(self, place: Place) -> Place:
        """Given a function that names rows, returns one that names the first row with each of `texts`."""
        return lambda code: place(int(np.argmax(self.codes == code)))


class Column(ABC):
    """A column of a CSV file. Each method takes the rows to read."""

    @abstractmethod
    def encoded(self, rows: range) -> Encoded:
        """Returns the cells, grouped by their text."""

    @abstractmethod
    def numbers(self, rows: range, ambiguous_marks: str, place: Place, neighbours: Sequence[str]) -> np.ndarray:
        """Reads the cells as `parse_numbers` does."""


class JoinedColumn(Column):
    """A column that is stored as a few long strings, since a string for each cell takes far more room."""

    def __init__(self) -> None:
        self._batches: list[str] = []

    def extend(self, cells: Iterable[str]) -> None:
        """Appends one or more cells."""
        self._batches.append(_CELL_SEPARATOR.join(cells))

    def encoded(self, rows: range) -> Encoded:
        return Encoded.of(self._cells(rows))

    def numbers(self, rows: range, ambiguous_marks: str, place: Place, neighbours: Sequence[str]) -> np.ndarray:
        return parse_numbers(self._cells(rows), ambiguous_marks, place, neighbours)

    def _cells(self, rows: range) -> list[str]:
        return _CELL_SEPARATOR.join(self._batches).split(_CELL_SEPARATOR)[rows.start : rows.stop]
