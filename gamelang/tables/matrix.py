"""A CSV file that holds a rectangle of numbers, such as payoffs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gamelang.errors import listing
from gamelang.model.game import Label, show
from gamelang.tables.cells import coded, error_at, hint, label_finder, label_of, plain
from gamelang.tables.numerals import Place, is_number, numbers
from gamelang.tables.rows import delimiters, doubtful_marks, numbered_rows, read_csv


@dataclass(frozen=True, eq=False)
class Matrix:
    """A rectangle of numbers, with the headers that it had."""

    path: str
    values: np.ndarray  # float64 [row, column]
    rows: tuple[str, ...] | None
    columns: tuple[str, ...] | None
    corner: str = ""  # the cell above the row headers

    def ordered(self, rows: Sequence[Label], columns: Sequence[Label]) -> np.ndarray:
        """The entries for these labels: by name along a side with headers (which may have more), else by position."""
        return self.values[np.ix_(self._order(0, self.rows, rows), self._order(1, self.columns, columns))]

    def _order(self, axis: int, headers: Sequence[str] | None, labels: Sequence[Label]) -> list[int]:
        side, count = ("row", "column")[axis], self.values.shape[axis]
        if headers is None:
            if count != len(labels):
                problem = f"the table has {count} {side}s, for {len(labels)} actions ({listing(labels)})"
                raise error_at(self.path, f"{problem}; if its headers are numbers, leave the top left cell empty")
            return list(range(count))
        find, names = label_finder([label_of(header) for header in headers]), list(map(show, labels))
        order = []
        for name in names:
            position = find(name)
            if position is None:
                raise error_at(self.path, f"there is no {side} for `{name}`; {hint(name, headers)}")
            order.append(position)
        if len(set(order)) < len(order):
            raise error_at(self.path, f"two of {listing(names)} match the same {side}; give each its own")
        return order


def read_matrix(path: str | Path) -> Matrix:
    """Headers are told by being text. Ones that are numbers need a top left cell that is empty or has a `\\`."""
    text = read_csv(path)
    delimiter = delimiters(text)[0]
    lines, grid = _grid(path, list(numbered_rows(path, text, delimiter)))
    corner, across, down = grid[0][0].strip(), grid[0][1:], [row[0] for row in grid[1:]]
    text_across, text_down = (bool(side) and all(map(_is_text, side)) for side in (across, down))
    both = not corner or "\\" in corner or (_is_text(corner) and bool(across and down) and text_across == text_down)
    top = int(both or (_is_text(corner) and (text_across or not across)))
    left = int(both or (_is_text(corner) and not top))
    height, width = len(grid) - top, len(grid[0]) - left
    if not height or not width:
        raise error_at(path, "there are no numbers in the table")

    def place(index: int) -> str:
        return f"{path}:{lines[top + index // width]}: column {left + index % width + 1}"

    def headers(cells: list[str], place: Place) -> tuple[str, ...]:
        seen: dict[str, int] = {}
        repeated = coded(cells, lambda name: seen.setdefault(name, len(seen)), place) != np.arange(len(cells))
        if repeated.any():
            first = int(repeated.argmax())
            raise error_at(place(first), f"the header `{plain(cells[first])}` is there twice; rename one")
        return tuple(seen)

    cells = [cell for row in grid[top:] for cell in row[left:]]
    if delimiter == "," and all("," in cell for cell in cells):
        fix = "write one payoff in each cell, with a decimal point"
        raise error_at(place(0), f"`{cells[0]}` may be one number or a payoff for each player; {fix}")
    return Matrix(
        str(path),
        numbers(cells, doubtful_marks(delimiter), place).reshape(height, width),
        headers([row[0] for row in grid[top:]], lambda row: f"{path}:{lines[top + row]}: column 1") if left else None,
        headers(grid[0][left:], lambda column: f"{path}:{lines[0]}: column {left + column + 1}") if top else None,
        plain(corner) if both else "",
    )


def _grid(path: str | Path, rows: list[tuple[int, list[str]]]) -> tuple[list[int], list[list[str]]]:
    """The line numbers and the cells of a rectangle, without titles above it or empty columns beside it."""
    if not rows:
        raise error_at(path, "the file is empty")
    margin = min(next(index for index, cell in enumerate(row) if cell.strip()) for _, row in rows)
    lines, grid = [line for line, _ in rows], [row[margin:] for _, row in rows]
    for row in grid:
        while not row[-1].strip():
            row.pop()
    width = len(grid[-1])
    titles = next((index for index, row in enumerate(grid) if len(row) > 1 or not _is_text(row[0])), 0)
    if width > 1:
        lines, grid = lines[titles:], grid[titles:]
    if len(grid[0]) == width - 1 and all(map(_is_text, [*grid[0], grid[-1][0]])):
        grid[0].insert(0, "")  # R leaves the corner out
    for line, row in zip(lines, grid, strict=True):
        if len(row) != len(grid[0]):
            problem = f"the row has {len(row)} cells, but line {lines[0]} has {len(grid[0])}"
            raise error_at(f"{path}:{line}", f"{problem}; fill every cell, and put one that holds a comma in quotes")
    return lines, grid


def _is_text(cell: str) -> bool:
    return bool(cell.strip()) and not is_number(cell)
