"""Cells that hold a payoff for each player, such as `(4, 2)`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gamelang.tables.numerals import is_number

_SEPARATORS = (";", "|", "\\", ", ", ",", "/")  # a comma comes late, since it may also be a decimal mark

Pair = tuple[str, str]


@dataclass(frozen=True)
class Reading:
    """How the cells of a table are read."""

    pairs: list[Pair] | None  # for each cell; None if each holds one number
    doubt: str = ""  # for the user, if the other reading is possible too


def pair_in(cell: str) -> Pair | None:
    """The two numbers in a cell, if it can be read as two."""
    text = cell.strip()
    if text[:1] + text[-1:] in ("()", "[]", "{}"):
        text = text[1:-1]
    for separator in _SEPARATORS:
        first, found, second = text.partition(separator)
        if found and is_number(first) and is_number(second):
            return first.strip(), second.strip()
    return None


def rejoined(row: list[str]) -> list[str]:
    """Mends the pairs in brackets that were cut at their comma for want of quotes."""
    cells: list[str] = []
    for cell in row:
        if cells and cells[-1].startswith(("(", "[")) and not pair_in(cells[-1]) and pair_in(f"{cells[-1]}, {cell}"):
            cells[-1] += f", {cell}"
        else:
            cells.append(cell)
    return cells


def reading_of(cells: Sequence[str], width: int, delimiter: str, expects_pairs: bool) -> Reading:
    """Decides whether every cell holds two payoffs. `3,3` and `3/3` may also be one number.

    Args:
        cells: The table's cells, row by row. Empty ones are ignored.
        width: The number of columns.
        delimiter: The file's. Where it is not a comma, decimal commas are usual.
        expects_pairs: Whether the table is a whole game, rather than one quantity of a spec.
    """
    pairs = []
    for cell in cells:
        pair = pair_in(cell) if cell else ("", "")
        if pair is None:
            return Reading(None)
        pairs.append(pair)
    filled = [cell.strip() for cell in cells if cell]
    if not filled:
        return Reading(None)
    if not all(map(is_number, filled)):
        return Reading(pairs)

    known = [pair for pair in pairs if pair[0]]
    if _are_plainly_single(filled, known):
        return Reading(None)
    example = filled[0]
    first, second = known[0]
    has_commas = "," in example
    if has_commas and (delimiter == "," or (expects_pairs and _is_symmetric(pairs, width))):
        doubt = f"`{example}` is read as a payoff for each player; if it is one number, write {first}.{second}"
        return Reading(pairs, f"{doubt}, and so on")
    if not expects_pairs:
        return Reading(None)
    doubt = f"`{example}` is read as one number; if it is a payoff for each player, write ({first}, {second})"
    return Reading(None, f"{doubt}, and so on")


def _are_plainly_single(cells: list[str], pairs: list[Pair]) -> bool:
    """Whether they are like 0,58 or 1,05 or 1,250, or fractions in their lowest terms."""
    if not all(re.fullmatch(r"[-+−]?\d{1,18}[,/]\d{1,18}", cell) for cell in cells):
        return True
    if all("/" in cell for cell in cells):
        return all(math.gcd(int(top.lstrip("−")), int(bottom)) == 1 and bottom != "1" for top, bottom in pairs)
    has_leading_zero = any(re.match(r"0\d", second) for _, second in pairs)
    are_below_one = all(first.lstrip("-−") == "0" for first, _ in pairs)
    may_be_thousands = all(len(second) == 3 for _, second in pairs)
    return has_leading_zero or are_below_one or may_be_thousands


def _is_symmetric(pairs: list[Pair], width: int) -> bool:
    """Whether the pairs make a symmetric game, which decimal numbers would hardly do by chance."""
    if width < 2 or len(pairs) != width * width:
        return False
    return all(
        pairs[row * width + column] == pairs[column * width + row][::-1]
        for row in range(width)
        for column in range(row + 1)
    )
