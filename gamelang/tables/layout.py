"""Finds where a table of numbers lies in its file, and which of its sides have headers.

A *grid* is a list of rows of cells, headers included. The *corner* is its top left cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gamelang.model.game import Label
from gamelang.support.errors import GamelangError
from gamelang.tables.cells import cell_text, error_at, label_finder
from gamelang.tables.margin_fit import fit_of, is_margin
from gamelang.tables.margin_names import names_margin
from gamelang.tables.numerals import is_number, parse_numbers

Grid = list[list[str]]

_BLANKS = {"", "-", "--", "---", "–", "—", "−", "x", "×", "*", ".", "na", "n/a", "#n/a", "nan"}
_SAMPLE_SIZE = 20  # rows and columns with which a line that may be headers is compared


@dataclass(frozen=True)
class Layout:
    """Which sides of a table have headers.

    Attributes:
        top: Whether the first row names the columns.
        left: Whether the first column names the rows.
        notice: What to tell the user if another layout is possible too, or else "".
    """

    top: bool
    left: bool
    notice: str = ""


def is_blank(cell: str) -> bool:
    """Returns whether a cell is empty, or has one of the marks that people put for no number."""
    return cell.strip().lower() in _BLANKS


def is_text(cell: str) -> bool:
    """Returns whether a cell is neither empty nor a number."""
    return bool(cell.strip()) and not is_number(cell)


def crop_table(path: str | Path, rows: list[tuple[int, list[str]]]) -> tuple[list[int], Grid]:
    """Cuts a table out of its file, leaving behind the titles above it and the empty columns beside it.

    Args:
        path: The file, for error messages.
        rows: The line number and the cells of each row that is not empty.

    Returns:
        The line number of each row of the table, and its grid, whose rows are equally long.
    """
    if not rows:
        raise error_at(path, "the file is empty")
    indent = min(_first_filled(row) for _, row in rows)
    titles = _count_titles([row[indent:] for _, row in rows])
    lines = [line for line, _ in rows[titles:]]
    grid = [row[indent:] for _, row in rows[titles:]]

    width = max(map(_filled_length, grid))
    header = grid[0][: _filled_length(grid[0])]
    is_one_short = len(header) == width - 1 and len(grid[0]) < len(grid[-1])
    if is_one_short and all(map(is_text, header)) and is_text(grid[-1][0]):
        grid[0] = ["", *header]  # R leaves the corner out

    grid = [row[:width] for row in grid]
    for line, row in zip(lines, grid, strict=True):
        if len(row) != len(grid[0]):
            problem = f"the row has {len(row)} cells, but line {lines[0]} has {len(grid[0])}"
            raise error_at(f"{path}:{line}", f"{problem}; fill every cell, and put one that holds a comma in quotes")
    return lines, grid


def _first_filled(row: list[str]) -> int:
    return next(index for index, cell in enumerate(row) if cell.strip())


def _filled_length(row: list[str]) -> int:
    """The length of a row without the empty cells at its end."""
    length = len(row)
    while not row[length - 1].strip():
        length -= 1
    return length


def _count_titles(grid: Grid) -> int:
    """How many rows at the top hold just one text. A table of one column has no titles."""
    if all(_filled_length(row) == 1 for row in grid):
        return 0
    return next(index for index, row in enumerate(grid) if _filled_length(row) > 1 or not is_text(row[0]))


def detect_layout(grid: Grid, labels: Sequence[Sequence[Label]]) -> Layout:
    """Decides which sides of a table have headers.

    Headers are usually told by being text. Where they are numbers, the corner, a margin or a spec's labels may show it.

    Args:
        grid: The cells, with each pair of payoffs replaced by a number.
        labels: The sets of labels that a spec declares, starting with each player's actions.
    """
    corner = grid[0][0].strip()
    if _is_bare_with_blank_diagonal(grid):
        return Layout(top=False, left=False)
    if not corner or "\\" in corner:
        return Layout(top=True, left=True)
    if is_number(corner):
        return _layout_with_number_in_corner(grid, labels)
    return _layout_with_text_in_corner(grid, labels)


def _sides(grid: Grid) -> tuple[list[str], list[str]]:
    """The first row and the first column, both without the corner."""
    return grid[0][1:], [row[0] for row in grid[1:]]


def _layout_with_number_in_corner(grid: Grid, labels: Sequence[Sequence[Label]]) -> Layout:
    across, down = _sides(grid)
    # A margin's name shows that the numbers beside it are headers.
    top = _are_headers(across, down) and not all(map(is_text, across))
    left = _are_headers(down, across) and not all(map(is_text, down))
    has_shape_of_actions = [len(actions) for actions in labels[:2]] == [len(grid), len(grid[0])]
    if top or left or has_shape_of_actions:
        return Layout(top, left)
    return Layout(top=False, left=False, notice=_notice_for_bare_numbers(grid))


def _layout_with_text_in_corner(grid: Grid, labels: Sequence[Sequence[Label]]) -> Layout:
    across, down = _sides(grid)
    has_headers_across = _are_headers(across, down)
    if not across or not down:
        top = has_headers_across or not across
        return Layout(top, left=not top)
    if _are_headers(down, across):
        # Beside numbered rows, the corner is not the name of a row.
        has_numbered_rows = any(map(is_number, down))
        return Layout(top=has_headers_across or has_numbered_rows or _margin_skips_first(grid), left=True)
    if has_headers_across and all(map(is_text, across)):
        columns = [list(column) for column in zip(*grid, strict=True)]
        return Layout(top=True, left=_margin_skips_first(columns))
    return _layout_under_mixed_headers(grid[0][0].strip(), down, labels)


def _layout_under_mixed_headers(corner: str, down: list[str], labels: Sequence[Sequence[Label]]) -> Layout:
    """Decides whether the corner of a header row like `none,10,20` is an action, or names the column of row headers."""
    if any(map(is_text, down)):
        return Layout(top=True, left=True)
    finders = [label_finder(label_set) for label_set in labels]
    if any(find(cell_text(corner)) is not None for find in finders):
        return Layout(top=True, left=False)
    for find in finders:
        if all(find(cell.strip()) is not None for cell in down):
            return Layout(top=True, left=True)

    reading = f"the first column, `{corner}`, is read as"
    if len(down) == 1 or _is_sorted(_numbers_or_empty(down)):
        advice = "if it holds payoffs, add a column of names before it"
        return Layout(top=True, left=True, notice=f"{reading} the names of the rows; {advice}")
    advice = "if it names the rows, leave the top left cell empty"
    return Layout(top=True, left=False, notice=f"{reading} payoffs; {advice}")


def _is_bare_with_blank_diagonal(grid: Grid) -> bool:
    """Whether the empty corner belongs to a blank diagonal, in a table with no headers."""
    if len(grid) < 2 or len(grid) != len(grid[0]):
        return False
    if not all(is_blank(row[index]) for index, row in enumerate(grid)):
        return False
    across, down = _sides(grid)
    # Numbers that head both sides of a table of matchups would be the same numbers.
    return all(map(is_number, across + down)) and sorted(map(str.strip, across)) != sorted(map(str.strip, down))


def _are_headers(cells: list[str], other_side: list[str]) -> bool:
    """Whether a side is all text, or is numbers apart from the name of a margin, which both sides may share."""
    texts = [cell for cell in cells if is_text(cell)]
    if not texts:
        return False
    if not any(map(is_number, cells)):
        return not all(map(is_blank, cells)) or len(texts) == len(cells)
    return all(not is_blank(text) and (names_margin(text) or text in other_side) for text in texts)


def _margin_skips_first(lines: Grid) -> bool:
    """Whether a margin sums up all the lines but the first, which shows that the first one's numbers are headers.

    `lines` are the grid's rows or its columns, each starting with its name.
    """
    margins = [line for line in lines[1:] if names_margin(line[0])]
    if not margins:
        return False
    width = len(lines[0]) - 1
    margin = _numbers_or_empty(margins[0][1:])
    body = _numbers_or_empty([cell for line in lines if line not in margins for cell in line[1:]])
    if not margin.size or len(body) < 3 * width:
        return False

    body = body.reshape(-1, width)
    fit_with_first = fit_of(margin, body)
    if fit_with_first and fit_with_first.is_exact:
        return False
    fit_without_first = fit_of(margin, body[1:])
    return fit_without_first is not None and is_margin(fit_without_first, is_named=True)


def _notice_for_bare_numbers(grid: Grid) -> str:
    """The notice for a table of numbers alone whose first row or column looks like headers, or "" if neither does."""
    if len(grid) < 2 or len(grid[0]) < 2:
        return ""
    sides = []
    if _look_like_headers(grid[0], grid[1:]):
        sides.append("row")
    if _look_like_headers([row[0] for row in grid], [row[1:] for row in grid]):
        sides.append("column")
    if not sides:
        return ""
    reading = f"the file is read as {len(grid)}×{len(grid[0])} payoffs with no headers"
    advice = "give both sides headers, and leave the top left cell empty"
    return f"{reading}; if the first {' or '.join(sides)} names actions, {advice}"


def _look_like_headers(first: list[str], rest: Grid) -> bool:
    """Whether the numbers of the first row or column all differ, and are sorted or unlike the rest of the table."""
    values = _numbers_or_empty(first)
    others = _numbers_or_empty([cell for row in rest[:_SAMPLE_SIZE] for cell in row[:_SAMPLE_SIZE]])
    if not others.size or len(set(values)) < len(first):
        return False
    lie_outside_others = ((values < others.min()) | (values > others.max())).all()
    alone_are_whole = not (values % 1).any() and (others % 1).any()
    return bool(_is_sorted(values) or lie_outside_others or alone_are_whole)


def _is_sorted(values: np.ndarray) -> bool:
    """Whether there are two or more values that rise, or three or more that fall."""
    steps = np.diff(values)
    rise = len(values) >= 2 and (steps > 0).all()
    fall = len(values) >= 3 and (steps < 0).all()
    return bool(rise or fall)


def _numbers_or_empty(cells: list[str]) -> np.ndarray:
    """The cells as numbers, or an empty array if one is not a number. That is reported later, with its place."""
    try:
        return parse_numbers(cells, ambiguous_marks="", place=str)
    except GamelangError:
        return np.empty(0)
