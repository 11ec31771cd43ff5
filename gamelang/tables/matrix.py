"""A CSV file that holds a rectangle of numbers, such as payoffs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gamelang.model.game import Label, format_label
from gamelang.support import progress
from gamelang.support.errors import comma_list, printable
from gamelang.tables.cells import error_at, hint, label_finder, label_of, plain
from gamelang.tables.diagonal import diagonal_columns, sum_of_opposites
from gamelang.tables.layout import is_blank, is_text, layout_of, rectangle
from gamelang.tables.margins import Finding, find_margins
from gamelang.tables.numerals import parse_numbers
from gamelang.tables.pairs import pair_in, reading_of, rejoined
from gamelang.tables.rows import delimiters, doubtful_marks, filled, numbered_rows
from gamelang.tables.sources import read_csv

ACTION_MARK = "'"  # before the header of a line that looks like a margin, and is not one


@dataclass(frozen=True, eq=False)
class Matrix:
    """A rectangle of numbers, with the headers that it had."""

    path: str
    values: np.ndarray  # float64 [row, column]
    rows: tuple[str, ...] | None
    columns: tuple[str, ...] | None
    corner: str = ""  # the cell above the row headers
    second_values: np.ndarray | None = None  # float64 [row, column], where each cell holds a payoff for each player
    is_doubtful: bool = False  # whether the user has been told that the headers could lie elsewhere

    def ordered(self, rows: Sequence[Label], columns: Sequence[Label]) -> np.ndarray:
        """The entries for these labels: by name along a side with headers (which may have more), else by position."""
        return self.values[np.ix_(self._order(0, self.rows, rows), self._order(1, self.columns, columns))]

    def _order(self, axis: int, headers: Sequence[str] | None, labels: Sequence[Label]) -> list[int]:
        side, count = ("row", "column")[axis], self.values.shape[axis]
        if headers is None:
            if count != len(labels):
                problem = f"the table has {count} {side}s, for {len(labels)} actions ({comma_list(labels)})"
                raise error_at(self.path, f"{problem}; if its headers are numbers, leave the top left cell empty")
            return list(range(count))
        find, names = label_finder([label_of(header) for header in headers]), list(map(format_label, labels))
        order = []
        for name in names:
            position = find(name)
            if position is None:
                raise error_at(self.path, f"there is no {side} for `{name}`; {hint(name, headers)}")
            order.append(position)
        if len(set(order)) < len(order):
            raise error_at(self.path, f"two of {comma_list(names)} match the same {side}; give each its own")
        return order


def read_matrix(path: str | Path, labels: Sequence[Sequence[Label]] = (), *, pairs: bool = False) -> Matrix:
    """Reads a table without its margins, and gives a notice wherever the file could be read in another way.

    Args:
        path: The file.
        labels: The sets of labels that a spec declares, starting with each player's actions. A row or a column that
            has one of them for its header is never taken for a margin.
        pairs: Whether the cells may hold a payoff for each player.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # sums of huge numbers simply do not fit
        reader = _Reader(path, labels)
        reader.read_numbers(pairs)
        reader.leave_out_margins()
        reader.fill_diagonal()
    return reader.matrix()


class _Reader:
    """The steps from a file to a `Matrix`. Notices wait until the whole file is known to be good."""

    def __init__(self, path: str | Path, labels: Sequence[Sequence[Label]]) -> None:
        self.path = path
        self.labels = labels
        text = read_csv(path)
        self.delimiter = delimiters(text)[0]
        rows = [(line, row) for line, row in numbered_rows(path, text, self.delimiter) if filled(row)]
        if "(" in text or "[" in text:
            rows = [(line, rejoined(row)) for line, row in rows]
        self.lines, self.grid = rectangle(path, rows)
        self.layout = layout_of(self._with_single_numbers(), labels)
        self.notices = [self.layout.doubt]

        # The rows and the columns of the grid that hold payoffs.
        self.kept = [list(range(self.layout.top, len(self.grid))), list(range(self.layout.left, len(self.grid[0])))]
        if not all(self.kept):
            raise error_at(path, "there are no numbers in the table")
        self.values = np.empty((0, 0, 1))  # [row, column, player], with NaN for a blank

    def read_numbers(self, pairs: bool) -> None:
        rows, columns = self.kept
        cells = [cell for row in self.grid[rows[0] :] for cell in row[columns[0] :]]
        blanks = set(filter(is_blank, set(cells)))
        cells = ["" if cell in blanks else cell for cell in cells]
        reading = reading_of(cells, len(columns), self.delimiter, pairs)
        if reading.pairs and not pairs:
            first = next(index for index, cell in enumerate(cells) if cell)
            problem = f"`{cells[first]}` looks like a payoff for each player, but a spec's table has one in each cell"
            advice = "write it with a decimal point, or let `gamelang convert` make a spec of the file"
            raise error_at(self._place(*divmod(first, len(columns))), f"{problem}; {advice}")
        self.notices.append(reading.doubt)

        players = 2 if reading.pairs else 1
        texts = [text for pair in reading.pairs for text in pair] if reading.pairs else cells
        values = parse_numbers(
            [text or "0" for text in texts],
            doubtful_marks(self.delimiter),
            lambda index: self._place(*divmod(index // players, len(columns))),
        )
        if blanks:
            values[[not text for text in texts]] = np.nan
        self.values = values.reshape(len(rows), len(columns), players)

    def leave_out_margins(self) -> None:
        headers = [self._headers(0), self._headers(1)]
        margins: list[list[int]] = [[], []]
        for found in find_margins(self.values, headers):
            names = headers[found.axis]
            name = names[found.index] if names else None
            if name and name.startswith(ACTION_MARK):
                self._set_header(found.axis, found.index, name.removeprefix(ACTION_MARK))
            elif not name or all(label_finder(each)(name) is None for each in self.labels):
                self.notices.append(_described(found, name))
                if found.is_margin:
                    margins[found.axis].append(found.index)
        for axis, indices in enumerate(margins):
            self.values = np.delete(self.values, indices, axis)
            self.kept[axis] = np.delete(self.kept[axis], indices).tolist()

    def fill_diagonal(self) -> None:
        """Any other blank is an error."""
        blank = np.isnan(self.values[..., 0])
        if not blank.any():
            return
        columns = diagonal_columns(blank.shape, self._headers(0), self._headers(1))
        elsewhere = blank.copy()
        elsewhere[range(len(columns)), columns] = False
        if elsewhere.any():
            row, column = np.argwhere(elsewhere)[0]
            cell = self.grid[self.kept[0][row]][self.kept[1][column]].strip()
            problem = f"`{cell}` is not a number" if cell else "the cell is empty"
            if np.array_equal(blank, np.eye(len(blank))):
                problem += "; the diagonal may be blank only if the rows and the columns have the same names"
            raise error_at(self._place(row, column), problem)

        totals = [sum_of_opposites(self.values[:, columns, player]) for player in range(self.values.shape[2])]
        if totals[0] is None or totals[-1] is None:
            problem = "the diagonal is blank, and opposite cells do not have one sum from which it would follow"
            raise error_at(self._place(*np.argwhere(blank)[0]), f"{problem}; fill it in")
        self.values[blank] = np.array(totals) / 2
        reading = f"opposite cells add up to {totals[0]:g}, so the blank diagonal is read as {totals[0] / 2:g}"
        self.notices.append(f"{reading}; fill it in if it is anything else")

    def matrix(self) -> Matrix:
        rows = self._checked_headers(0)
        columns = self._checked_headers(1)
        for notice in filter(None, self.notices):
            progress.notice(printable(f"{self.path}: {notice}"))
        return Matrix(
            str(self.path),
            np.ascontiguousarray(self.values[..., 0]),
            rows,
            columns,
            corner=plain(self.grid[0][0]) if rows and columns else "",
            second_values=self.values[..., 1] if self.values.shape[2] == 2 else None,
            is_doubtful=bool(self.layout.doubt),
        )

    def _with_single_numbers(self) -> list[list[str]]:
        """The grid, in which no pair of payoffs along the top or the left can pass for a header."""
        if not any(is_text(cell) and pair_in(cell) for row in self.grid[-2:] for cell in row[-2:]):
            return self.grid
        return [["0" if pair_in(cell) else cell for cell in row] for row in self.grid]

    def _place(self, row: int, column: int) -> str:
        return f"{self.path}:{self.lines[self.kept[0][row]]}: column {self.kept[1][column] + 1}"

    def _header_cell(self, axis: int, index: int) -> tuple[int, int]:
        """Where in the grid the header of a row (axis 0) or a column (axis 1) of payoffs is."""
        position = self.kept[axis][index]
        return (position, 0) if axis == 0 else (0, position)

    def _headers(self, axis: int) -> tuple[str, ...] | None:
        if not (self.layout.left, self.layout.top)[axis]:
            return None
        cells = (self._header_cell(axis, index) for index in range(len(self.kept[axis])))
        return tuple(plain(self.grid[row][column]) for row, column in cells)

    def _set_header(self, axis: int, index: int, name: str) -> None:
        row, column = self._header_cell(axis, index)
        self.grid[row][column] = name

    def _checked_headers(self, axis: int) -> tuple[str, ...] | None:
        headers = self._headers(axis)
        seen = set()
        for index, name in enumerate(headers or ()):
            if not name or name in seen:
                row, column = self._header_cell(axis, index)
                problem = f"the header `{name}` is there twice; rename one" if name else "the cell is empty"
                raise error_at(f"{self.path}:{self.lines[row]}: column {column + 1}", problem)
            seen.add(name)
        return headers


def _described(found: Finding, name: str | None) -> str:
    """What was done with a line that looks like a margin, and how to have it otherwise."""
    side = ("row", "column")[found.axis]
    if name is None:
        line = f"the {'last' if found.index else 'first'} {side}"
    else:
        line = f"the {side} `{name}`" if name else f"the {side} with no name"
    relation = f"the {found.statistic} of other {side}s"
    if found.is_margin:
        advice = f"if it is an action, head it `{ACTION_MARK}{name or 'name'}`"
        return f"{line} is left out as a margin, since it is {relation}; {advice}"
    if not found.statistic:
        return f"{line} is read as an action, since it is not the sum of the others; if it holds totals, remove it"
    return f"{line} is read as an action, though it may be {relation}; if it is a margin, remove it"
