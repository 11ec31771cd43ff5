"""Reads the cells of a payoff table that hold a payoff for each player, such as `(4, 2)`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gamelang.tables.numerals import is_number

_SEPARATORS = (";", "|", "\\", ", ", ",", "/")  # a comma comes late, since it may also be a decimal mark
_TWO_INTEGERS = re.compile(r"[-+−]?\d{1,18}[,/]\d{1,18}")

Pair = tuple[str, str]


@dataclass(frozen=True)
class PairReading:
    """Whether the cells of a table are read as pairs.

    Attributes:
        pairs: The two numbers in each cell, which are both "" in an empty one. None if each cell holds one number.
        notice: What to tell the user if the other reading is possible too, or else "".
    """

    pairs: list[Pair] | None
    notice: str = ""


def split_pair(cell: str) -> Pair | None:
    """Returns the two numbers in a cell, as text, or None if it cannot be read as two."""
    text = cell.strip()
    if text[:1] + text[-1:] in ("()", "[]", "{}"):
        text = text[1:-1]
    for separator in _SEPARATORS:
        first, found, second = text.partition(separator)
        if found and is_number(first) and is_number(second):
            return first.strip(), second.strip()
    return None


def rejoin_pairs(row: list[str]) -> list[str]:
    """Mends the pairs in brackets that lacked quotes and were cut at their comma: `(4` and `2)` become `(4, 2)`."""
    cells: list[str] = []
    for cell in row:
        follows_open_pair = cells and cells[-1].startswith(("(", "[")) and not split_pair(cells[-1])
        if follows_open_pair and split_pair(f"{cells[-1]}, {cell}"):
            cells[-1] += f", {cell}"
        else:
            cells.append(cell)
    return cells


def read_pairs(cells: Sequence[str], width: int, delimiter: str, expects_pairs: bool) -> PairReading:
    """Decides whether every cell of a table holds two payoffs. `3,3` and `3/3` may also be one number.

    Args:
        cells: The table's cells, row by row. Empty ones are ignored.
        width: The number of columns.
        delimiter: The file's delimiter. Where it is not a comma, decimal commas are usual.
        expects_pairs: Whether the table is a whole game, rather than one quantity of a spec.
    """
    pairs = []
    for cell in cells:
        pair = split_pair(cell) if cell else ("", "")
        if pair is None:
            return PairReading(None)
        pairs.append(pair)

    filled_cells = [cell.strip() for cell in cells if cell]
    if not filled_cells:
        return PairReading(None)
    if not all(map(is_number, filled_cells)):
        return PairReading(pairs)

    # Every cell is both a pair and a number.
    filled_pairs = [pair for pair in pairs if pair[0]]
    if _look_like_single_numbers(filled_cells, filled_pairs):
        return PairReading(None)
    example = filled_cells[0]
    first, second = filled_pairs[0]
    if "," in example and (delimiter == "," or (expects_pairs and _is_symmetric(pairs, width))):
        notice = f"`{example}` is read as a payoff for each player; if it is one number, write {first}.{second}"
        return PairReading(pairs, f"{notice}, and so on")
    if not expects_pairs:
        return PairReading(None)
    notice = f"`{example}` is read as one number; if it is a payoff for each player, write ({first}, {second})"
    return PairReading(None, f"{notice}, and so on")


def _look_like_single_numbers(cells: list[str], pairs: list[Pair]) -> bool:
    """Whether the cells are like 0,58 or 1,05 or 1,250, or are fractions in their lowest terms."""
    if not all(map(_TWO_INTEGERS.fullmatch, cells)):
        return True
    if all("/" in cell for cell in cells):
        return all(_is_in_lowest_terms(*pair) for pair in pairs)
    has_leading_zero = any(re.match(r"0\d", second) for _, second in pairs)
    are_below_one = all(first.lstrip("-−") == "0" for first, _ in pairs)
    may_be_thousands = all(len(second) == 3 for _, second in pairs)
    return has_leading_zero or are_below_one or may_be_thousands


def _is_in_lowest_terms(numerator: str, denominator: str) -> bool:
    return denominator != "1" and math.gcd(int(numerator.lstrip("−")), int(denominator)) == 1


def _is_symmetric(pairs: list[Pair], width: int) -> bool:
    """Whether the pairs make a symmetric game, which decimal numbers would hardly do by chance."""
    if width < 2 or len(pairs) != width * width:
        return False
    return all(
        pairs[row * width + column] == pairs[column * width + row][::-1]
        for row in range(width)
        for column in range(row + 1)
    )
