"""Reads a CSV file that holds a rectangle of numbers, such as a payoff table.

Throughout, axis 0 is the rows and axis 1 is the columns.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from gamelang.model.game import Label
from gamelang.support import progress
from gamelang.support.errors import printable
from gamelang.tables.cells import cell_text, error_at, label_finder
from gamelang.tables.diagonal import diagonal_columns, sum_of_opposites
from gamelang.tables.layout import Grid, crop_table, detect_layout, is_blank, is_text
from gamelang.tables.margins import Finding, find_margins
from gamelang.tables.numerals import parse_numbers
from gamelang.tables.pairs import read_pairs, rejoin_pairs, split_pair
from gamelang.tables.rows import ambiguous_marks, count_filled, numbered_rows, rank_delimiters
from gamelang.tables.sources import read_csv

ACTION_MARK = "'"  # before the header of a line that looks like a margin, and is not one

_LINE_NAMES = ("row", "column")  # by axis


@dataclass(frozen=True, eq=False)
class Matrix:
    """A rectangle of numbers from a file, with the headers that it had.

    Attributes:
        path: The file.
        values: float64 [row, column], the numbers. Where the cells hold pairs, these are P1's payoffs.
        rows: The headers of the rows, or None.
        columns: The headers of the columns, or None.
        corner: The cell above the row headers, if both sides have headers.
        second_values: float64 [row, column], P2's payoffs where the cells hold pairs, or else None.
        is_doubtful: Whether the user has been told that the headers could lie elsewhere.
    """

    path: str
    values: np.ndarray
    rows: tuple[str, ...] | None
    columns: tuple[str, ...] | None
    corner: str = ""
    second_values: np.ndarray | None = None
    is_doubtful: bool = False


def read_matrix(path: str | Path, labels: Sequence[Sequence[Label]] = (), *, pairs: bool = False) -> Matrix:
    """Reads a table without its margins, and gives a notice wherever the file could be read in another way.

    Args:
        path: The file.
        labels: The sets of labels that a spec declares, starting with each player's actions. A row or a column that
            has one of them for its header is never taken for a margin.
        pairs: Whether the cells may hold a payoff for each player.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # sums of huge numbers simply do not fit
        reader = _MatrixReader(path, labels)
        reader.read_numbers(pairs)
        reader.leave_out_margins()
        reader.fill_diagonal()
    return reader.finish()


class _MatrixReader:
    """The steps from a file to a `Matrix`.

    Attributes:
        grid: The table's cells, headers included.
        line_numbers: The line of the file on which each row of the grid starts.
        kept: For each axis, the rows or the columns of the grid that hold payoffs.
        values: float64 [kept row, kept column, player], with NaN for a blank.
        notices: What to tell the user once the whole file is known to be good. Empty ones are skipped.
    """

    def __init__(self, path: str | Path, labels: Sequence[Sequence[Label]]) -> None:
        self.path = path
        self.labels = labels
        text = read_csv(path)
        self.delimiter = rank_delimiters(text)[0]
        rows = [
            (line, row) for line, row in numbered_rows(path, io.StringIO(text), self.delimiter) if count_filled(row)
        ]
        if "(" in text or "[" in text:
            rows = [(line, rejoin_pairs(row)) for line, row in rows]
        self.line_numbers, self.grid = crop_table(path, rows)
        self.layout = detect_layout(_without_pairs(self.grid), labels)
        self.notices = [self.layout.notice]

        first_row = 1 if self.layout.top else 0
        first_column = 1 if self.layout.left else 0
        self.kept = [list(range(first_row, len(self.grid))), list(range(first_column, len(self.grid[0])))]
        if not all(self.kept):
            raise error_at(path, "there are no numbers in the table")
        self.values = np.empty((0, 0, 1))

    def read_numbers(self, allow_pairs: bool) -> None:
        """Sets `values` from the cells."""
        rows, columns = self.kept
        width = len(columns)
        cells = [cell for row in self.grid[rows[0] :] for cell in row[columns[0] :]]
        blanks = set(filter(is_blank, set(cells)))
        cells = ["" if cell in blanks else cell for cell in cells]

        reading = read_pairs(cells, width, self.delimiter, allow_pairs)
        if reading.pairs and not allow_pairs:
            self._refuse_pairs(cells, width)
        self.notices.append(reading.notice)

        players = 1
        texts = cells
        if reading.pairs:
            players = 2
            texts = [text for pair in reading.pairs for text in pair]

        def place(index: int) -> str:
            row, column = divmod(index // players, width)
            return self._place(row, column)

        values = parse_numbers([text or "0" for text in texts], ambiguous_marks(self.delimiter), place)
        if blanks:
            values[[not text for text in texts]] = np.nan
        self.values = values.reshape(len(rows), width, players)

    def _refuse_pairs(self, cells: list[str], width: int) -> NoReturn:
        first = next(index for index, cell in enumerate(cells) if cell)
        row, column = divmod(first, width)
        problem = f"`{cells[first]}` looks like a payoff for each player, but a spec's table has one in each cell"
        advice = "write it with a decimal point, or let `gamelang convert` make a spec of the file"
        raise error_at(self._place(row, column), f"{problem}; {advice}")

    def leave_out_margins(self) -> None:
        """Removes the margins from `values` and `kept`, unless they are marked or declared as actions."""
        headers = [self._headers(0), self._headers(1)]
        margins: list[list[int]] = [[], []]
        for finding in find_margins(self.values, headers):
            names = headers[finding.axis]
            name = names[finding.index] if names else None
            if name and name.startswith(ACTION_MARK):
                row, column = self._header_cell(finding.axis, finding.index)
                self.grid[row][column] = name.removeprefix(ACTION_MARK)
            elif not (name and self._is_declared(name)):
                self.notices.append(_describe_finding(finding, name))
                if finding.is_margin:
                    margins[finding.axis].append(finding.index)

        for axis, indices in enumerate(margins):
            self.values = np.delete(self.values, indices, axis)
            self.kept[axis] = np.delete(self.kept[axis], indices).tolist()

    def _is_declared(self, name: str) -> bool:
        return any(label_finder(label_set)(name) is not None for label_set in self.labels)

    def fill_diagonal(self) -> None:
        """Fills the blanks where an action meets itself with half the sum of opposite cells. Others are errors."""
        blank = np.isnan(self.values[..., 0])
        if not blank.any():
            return
        columns = diagonal_columns(blank.shape, self._headers(0), self._headers(1))
        self._refuse_blanks_off_diagonal(blank, columns)

        sums = [sum_of_opposites(self.values[:, columns, player]) for player in range(self.values.shape[2])]
        if sums[0] is None or sums[-1] is None:
            row, column = np.argwhere(blank)[0]
            problem = "the diagonal is blank, and opposite cells do not have one sum from which it would follow"
            raise error_at(self._place(row, column), f"{problem}; fill it in")
        self.values[blank] = np.array(sums) / 2
        reading = f"opposite cells add up to {sums[0]:g}, so the blank diagonal is read as {sums[0] / 2:g}"
        self.notices.append(f"{reading}; fill it in if it is anything else")

    def _refuse_blanks_off_diagonal(self, blank: np.ndarray, diagonal: list[int]) -> None:
        """`blank` is bool [row, column], and `diagonal` has each row's column on the diagonal, if there is one."""
        elsewhere = blank.copy()
        elsewhere[range(len(diagonal)), diagonal] = False
        if not elsewhere.any():
            return
        row, column = np.argwhere(elsewhere)[0]
        cell = self.grid[self.kept[0][row]][self.kept[1][column]].strip()
        problem = f"`{cell}` is not a number" if cell else "the cell is empty"
        if np.array_equal(blank, np.eye(len(blank))):
            problem += "; the diagonal may be blank only if the rows and the columns have the same names"
        raise error_at(self._place(row, column), problem)

    def finish(self) -> Matrix:
        """Checks the headers, gives the notices, and returns the matrix."""
        self._check_headers(0)
        self._check_headers(1)
        for notice in filter(None, self.notices):
            progress.notice(printable(f"{self.path}: {notice}"))
        rows = self._headers(0)
        columns = self._headers(1)
        return Matrix(
            path=str(self.path),
            values=np.ascontiguousarray(self.values[..., 0]),
            rows=rows,
            columns=columns,
            corner=cell_text(self.grid[0][0]) if rows and columns else "",
            second_values=self.values[..., 1] if self.values.shape[2] == 2 else None,
            is_doubtful=bool(self.layout.notice),
        )

    def _place(self, row: int, column: int) -> str:
        """Names a cell of `values` for a message."""
        return self._place_in_grid(self.kept[0][row], self.kept[1][column])

    def _place_in_grid(self, row: int, column: int) -> str:
        return f"{self.path}:{self.line_numbers[row]}: column {column + 1}"

    def _header_cell(self, axis: int, index: int) -> tuple[int, int]:
        """Where in the grid the header of a row or a column of `values` is."""
        position = self.kept[axis][index]
        return (position, 0) if axis == 0 else (0, position)

    def _headers(self, axis: int) -> tuple[str, ...] | None:
        has_headers = self.layout.left if axis == 0 else self.layout.top
        if not has_headers:
            return None
        cells = (self._header_cell(axis, index) for index in range(len(self.kept[axis])))
        return tuple(cell_text(self.grid[row][column]) for row, column in cells)

    def _check_headers(self, axis: int) -> None:
        """Refuses a header that is empty or repeated."""
        seen = set()
        for index, name in enumerate(self._headers(axis) or ()):
            if not name or name in seen:
                row, column = self._header_cell(axis, index)
                problem = f"the header `{name}` is there twice; rename one" if name else "the cell is empty"
                raise error_at(self._place_in_grid(row, column), problem)
            seen.add(name)


def _without_pairs(grid: Grid) -> Grid:
    """The grid with a number in place of each pair of payoffs, so that no pair passes for the text of a header."""
    bottom_right = [cell for row in grid[-2:] for cell in row[-2:]]
    if not any(is_text(cell) and split_pair(cell) for cell in bottom_right):
        return grid
    return [["0" if split_pair(cell) else cell for cell in row] for row in grid]


def _describe_finding(finding: Finding, name: str | None) -> str:
    """Says what was done with a line that looks like a margin, and how to have it otherwise.

    `name` is the line's header, or None if its side has no headers.
    """
    line_name = _LINE_NAMES[finding.axis]
    if name is None:
        line = f"the {'last' if finding.index else 'first'} {line_name}"
    elif name:
        line = f"the {line_name} `{name}`"
    else:
        line = f"the {line_name} with no name"

    relation = f"the {finding.statistic} of other {line_name}s"
    if finding.is_margin:
        advice = f"if it is an action, head it `{ACTION_MARK}{name or 'name'}`"
        return f"{line} is left out as a margin, since it is {relation}; {advice}"
    if not finding.statistic:
        return f"{line} is read as an action, since it is not the sum of the others; if it holds totals, remove it"
    return f"{line} is read as an action, though it may be {relation}; if it is a margin, remove it"
