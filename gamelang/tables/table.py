"""A table of records, such as a log: named columns, which are read as numbers or as labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from gamelang.model.game import Label
from gamelang.support import progress
from gamelang.support.errors import comma_list, printable
from gamelang.tables.cells import comparison_key, encode_cells, error_at, label_finder, label_of, suggest_label
from gamelang.tables.columns import Encoded
from gamelang.tables.numerals import Place, is_number

EDGE_ROWS = 8  # rows at each end of a table whose cells are all kept, even in the columns that are not read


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
    def _encoded(self, header: str) -> Encoded:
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
        return encode_cells(self._encoded(header), label_finder(labels), self._places_in(header), labels, advice)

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

        positions = encode_cells(self._encoded(header), encode, self._places_in(header))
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
