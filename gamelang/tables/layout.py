"""Where a table of numbers lies in its file, and which of its sides have headers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gamelang.model.game import Label
from gamelang.support.errors import GamelangError
from gamelang.tables.cells import error_at, label_finder, plain
from gamelang.tables.margins import fit_of, is_margin, names_margin
from gamelang.tables.numerals import is_number, parse_numbers

_BLANKS = {"", "-", "--", "---", "–", "—", "−", "x", "×", "*", ".", "na", "n/a", "#n/a", "nan"}
_TO_MARK_HEADERS = "give both sides headers, and leave the top left cell empty"


@dataclass(frozen=True)
class Layout:
    """Which sides have headers."""

    top: bool
    left: bool
    doubt: str = ""  # for the user, if another layout is possible too


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or has one of the marks that people put for no number."""
    return cell.strip().lower() in _BLANKS


def is_text(cell: str) -> bool:
    return bool(cell.strip()) and not is_number(cell)


def rectangle(path: str | Path, rows: list[tuple[int, list[str]]]) -> tuple[list[int], list[list[str]]]:
    """The line numbers and the cells of the table, without titles above it or empty columns beside it."""
    if not rows:
        raise error_at(path, "the file is empty")
    indent = min(next(index for index, cell in enumerate(row) if cell.strip()) for _, row in rows)
    lines = [line for line, _ in rows]
    grid = [row[indent:] for _, row in rows]
    lengths = [_filled_length(row) for row in grid]
    if max(lengths) > 1:
        titles = next(index for index, row in enumerate(grid) if lengths[index] > 1 or not is_text(row[0]))
        lines, grid, lengths = lines[titles:], grid[titles:], lengths[titles:]

    width = max(lengths)
    header = grid[0][: lengths[0]]
    if len(header) == width - 1 and all(map(is_text, [*header, grid[-1][0]])) and len(grid[0]) < len(grid[-1]):
        grid[0] = ["", *header]  # R leaves the corner out
    grid = [row[:width] for row in grid]
    for line, row in zip(lines, grid, strict=True):
        if len(row) != len(grid[0]):
            problem = f"the row has {len(row)} cells, but line {lines[0]} has {len(grid[0])}"
            raise error_at(f"{path}:{line}", f"{problem}; fill every cell, and put one that holds a comma in quotes")
    return lines, grid


def layout_of(grid: list[list[str]], labels: Sequence[Sequence[Label]]) -> Layout:
    """Tells headers by being text. Where they are numbers, the top left cell or a spec's labels may settle it.

    Args:
        grid: The cells, with each pair of payoffs replaced by a number.
        labels: The sets of labels that a spec declares, starting with each player's actions.
    """
    corner = grid[0][0].strip()
    across = grid[0][1:]
    down = [row[0] for row in grid[1:]]
    if _is_bare_with_blank_diagonal(grid):
        return Layout(top=False, left=False)
    if not corner or "\\" in corner:
        return Layout(top=True, left=True)

    text_across = _are_headers(across, down)
    text_down = _are_headers(down, across)
    if not is_text(corner):
        # A margin's name shows that the numbers beside it are headers.
        top = text_across and not all(map(is_text, across))
        left = text_down and not all(map(is_text, down))
        has_shape_of_actions = [len(each) for each in labels[:2]] == [len(grid), len(grid[0])]
        return Layout(top, left, "" if top or left or has_shape_of_actions else _doubt_without_text(grid))
    if not across or not down:
        top = text_across or not across
        return Layout(top, left=not top)
    if text_down:
        # Beside numbered rows, the top left cell is not the name of one.
        has_numbered_rows = any(map(is_number, down))
        return Layout(top=text_across or has_numbered_rows or _margin_skips_first(grid), left=True)
    if text_across and all(map(is_text, across)):
        return Layout(top=True, left=_margin_skips_first([list(column) for column in zip(*grid, strict=True)]))
    return _under_mixed_headers(corner, down, labels)


def _filled_length(row: list[str]) -> int:
    length = len(row)
    while not row[length - 1].strip():
        length -= 1
    return length


def _is_bare_with_blank_diagonal(grid: list[list[str]]) -> bool:
    """Whether the empty top left cell belongs to a blank diagonal, in a table with no headers."""
    if len(grid) < 2 or len(grid) != len(grid[0]) or not all(is_blank(row[index]) for index, row in enumerate(grid)):
        return False
    across = [cell.strip() for cell in grid[0][1:]]
    down = [row[0].strip() for row in grid[1:]]
    return all(map(is_number, across + down)) and sorted(across) != sorted(down)


def _are_headers(cells: list[str], other_side: list[str]) -> bool:
    """Whether a side is all text, or is numbers apart from the name of a margin, which both sides may share."""
    texts = [cell for cell in cells if is_text(cell)]
    if not texts:
        return False
    if not any(map(is_number, cells)):
        return not all(map(is_blank, cells)) or len(texts) == len(cells)
    return all(not is_blank(text) and (names_margin(text) or text in other_side) for text in texts)


def _margin_skips_first(lines: list[list[str]]) -> bool:
    """Whether a margin sums up the lines but for the first, which shows that the first one's numbers are headers."""
    margins = [line for line in lines[1:] if names_margin(line[0])]
    if not margins:
        return False
    width = len(lines[0]) - 1
    margin = _values(margins[0][1:])
    body = _values([cell for line in lines if line not in margins for cell in line[1:]])
    if not margin.size or len(body) < 3 * width:
        return False
    with_first = fit_of(margin, body.reshape(-1, width))
    without = fit_of(margin, body[width:].reshape(-1, width))
    if with_first and with_first.is_exact:
        return False
    return without is not None and is_margin(without, is_named=True)


def _under_mixed_headers(corner: str, down: list[str], labels: Sequence[Sequence[Label]]) -> Layout:
    """For a header row like `none,10,20` above numbers: its first cell is an action, or it names the first column."""
    if any(map(is_text, down)):
        return Layout(top=True, left=True)
    finders = [label_finder(each) for each in labels]
    if any(find(plain(corner)) is not None for find in finders):
        return Layout(top=True, left=False)
    if any(all(find(cell.strip()) is not None for cell in down) for find in finders):
        return Layout(top=True, left=True)
    if len(down) == 1 or _is_sorted(_values(down)):
        advice = "if it holds payoffs, add a column of names before it"
        return Layout(True, True, f"the first column, `{corner}`, is read as the names of the rows; {advice}")
    advice = "if it names the rows, leave the top left cell empty"
    return Layout(True, False, f"the first column, `{corner}`, is read as payoffs; {advice}")


def _doubt_without_text(grid: list[list[str]]) -> str:
    """A table of numbers alone has no headers, but its first row or column may look like some."""
    if len(grid) < 2 or len(grid[0]) < 2:
        return ""
    sides = {
        "row": (grid[0], grid[1:]),
        "column": ([row[0] for row in grid], [row[1:] for row in grid]),
    }
    doubtful = [side for side, (first, rest) in sides.items() if _look_like_headers(first, rest)]
    if not doubtful:
        return ""
    shape = f"{len(grid)}×{len(grid[0])}"
    problem = f"the file is read as {shape} payoffs with no headers"
    return f"{problem}; if the first {' or '.join(doubtful)} names actions, {_TO_MARK_HEADERS}"


def _look_like_headers(first: list[str], rest: list[list[str]]) -> bool:
    """Whether the numbers all differ, and are sorted or unlike the rest of the table."""
    values = _values(first)
    others = _values([cell for row in rest[:20] for cell in row[:20]])
    if not others.size or len(set(values)) < len(first):
        return False
    lie_apart = ((values < others.min()) | (values > others.max())).all()
    alone_are_whole = not (values % 1).any() and (others % 1).any()
    return bool(_is_sorted(values) or lie_apart or alone_are_whole)


def _is_sorted(values: np.ndarray) -> bool:
    """Whether they rise, or three or more fall."""
    steps = np.diff(values)
    return bool(len(steps) and (steps > 0).all()) or bool(len(steps) > 1 and (steps < 0).all())


def _values(cells: list[str]) -> np.ndarray:
    """The cells as numbers, or none if any is not one; reading the table proper reports that."""
    try:
        return parse_numbers(cells, "", str)
    except GamelangError:
        return np.empty(0)
