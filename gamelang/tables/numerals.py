"""Numbers as spreadsheets write them: with either decimal mark, grouped digits, or as fractions and percentages."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gamelang.support.errors import GamelangError, printable

Place = Callable[[int], str]
"""Names the cell with a given index, for a message."""

_MOST_DECIMALS = 12
_NUMERALS = {
    mark: re.compile(
        rf"(?P<digits>[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+))"
        r"(?:(?P<exponent>[eE][-+]?\d+)|\s*(?P<percent>%)|\s*/\s*(?P<denominator>0*[1-9]\d*))?"
    )
    for mark, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def parse_numbers(cells: list[str], doubtful: str, place: Place, neighbours: Sequence[str] = ()) -> np.ndarray:
    """Finite floats from cells that share a decimal mark.

    A `doubtful` mark before three digits may also group thousands, so another cell or a neighbour must settle it.
    """
    mark = _evident_mark(cells) or _assumed_mark(cells, doubtful, place, neighbours)
    joined = "".join(cells)
    if "_" not in joined and (mark == "." or "." not in joined):
        plain = cells if mark == "." else (cell.replace(",", ".") for cell in cells)
        try:
            values = np.fromiter(map(float, plain), np.float64, len(cells))
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass  # fractions and grouped digits take the slow way, which also finds the bad cell
    known = {}
    for cell in dict.fromkeys(cells):
        known[cell] = _number(cell.strip(), mark)
        if not math.isfinite(known[cell]):
            raise GamelangError(printable(f"{place(cells.index(cell))}: {_not_a_number(cell.strip(), mark)}"))
    return np.fromiter(map(known.__getitem__, cells), np.float64, len(cells))


def rounding_error(size: Any) -> Any:
    """How far floating point may move a number of this size in a few operations. `size` may be an array."""
    return 8 * np.finfo(np.float64).eps * np.abs(size)


def last_place(values: np.ndarray) -> float:
    """The unit to which numbers seem rounded: 1, 0.1, 0.01 and so on, or 0 if to none. NaN is ignored."""
    values = values[np.abs(values) < 2**53]
    for decimals in range(_MOST_DECIMALS + 1):
        values = values[np.abs(values - values.round(decimals)) > rounding_error(values)]
        if not values.size:
            return 10.0**-decimals
    return 0.0


def _number(text: str, mark: str) -> float:
    parts = _NUMERALS[mark].fullmatch(text)
    if not parts:
        return math.nan
    digits = re.sub(rf"[^-\d{mark}]", "", parts["digits"].replace("−", "-")).replace(mark, ".")
    return float(digits + ("e-2" if parts["percent"] else parts["exponent"] or "")) / float(parts["denominator"] or 1)


def _not_a_number(text: str, mark: str) -> str:
    if not text:
        return "the cell is empty"
    if mark in _marks(text):
        return f"`{text}` is too large"
    if _marks(text):
        return f"`{text}` does not have the decimal mark `{mark}` of the numbers before it; use one mark throughout"
    return f"`{text}` is not a number; write it like 2.5, 1e-3 or 1/3, with no unit"


def _marks(cell: str) -> str:
    """The decimal marks with which the cell is a number."""
    return "".join(mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell.strip()))


def _evident_mark(cells: Iterable[str]) -> str:
    """The decimal mark of the first cell that is a number with only one of them."""
    return next((marks for cell in cells if ("." in cell or "," in cell) and len(marks := _marks(cell)) == 1), "")


def _assumed_mark(cells: list[str], doubtful: str, place: Place, neighbours: Sequence[str]) -> str:
    for mark in doubtful:
        if cell := next((cell for cell in cells if mark in cell and is_number(cell)), ""):
            if _evident_mark(neighbours) == mark:
                return mark
            text = cell.strip()
            whole, decimal = text.replace(mark, ""), text.replace(mark, ".")
            problem = f"`{text}` may mean {whole} or {decimal}; write {whole} for the one, or {text}0 for the other"
            raise GamelangError(printable(f"{place(cells.index(cell))}: {problem}"))
    return "."
