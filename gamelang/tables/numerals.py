"""Reads numbers as spreadsheets write them: with either decimal mark, grouped digits, or as fractions and percentages.

A *mark* is the decimal mark, `.` or `,`. The other of the two may group the thousands.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gamelang.support.errors import GamelangError, printable

Place = Callable[[int], str]
"""Takes the index of a cell, and names the cell for a message."""

_MOST_DECIMALS = 12
_SAMPLE_NUMBERS = 1000


def _numeral_pattern(mark: str, group_separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group_separator}'’ \xa0\u202f]\d{{3}})+"
    digits = rf"[-+−]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    exponent = r"(?P<exponent>[eE][-+]?\d+)"
    percent = r"\s*(?P<percent>%)"
    denominator = r"\s*/\s*(?P<denominator>0*[1-9]\d*)"
    return re.compile(f"(?P<digits>{digits})(?:{exponent}|{percent}|{denominator})?")


_NUMERALS = {".": _numeral_pattern(".", ","), ",": _numeral_pattern(",", ".")}


def is_number(cell: str) -> bool:
    """Returns whether a cell is a number with either decimal mark."""
    return bool(_possible_marks(cell))


def parse_numbers(cells: list[str], ambiguous_marks: str, place: Place, neighbours: Sequence[str] = ()) -> np.ndarray:
    """Reads cells that share one decimal mark as numbers.

    Args:
        cells: The cells.
        ambiguous_marks: The marks that, before three digits, could be decimal marks or group thousands. A number like
            `1,234` with such a mark is an error unless another cell, or a neighbour, shows which it is.
        place: Names a cell for an error message.
        neighbours: Other cells of the same file.

    Returns:
        float64 [cell], all finite.

    Raises:
        GamelangError: For the first cell that is empty, ambiguous, or not a finite number.
    """
    mark = evident_mark(cells) or _assume_mark(cells, ambiguous_marks, place, neighbours)
    values = _parse_plain_numbers(cells, mark)
    if values is not None:
        return values

    value_of = {}
    for cell in dict.fromkeys(cells):
        value = _parse_number(cell.strip(), mark)
        if not math.isfinite(value):
            raise GamelangError(printable(f"{place(cells.index(cell))}: {_why_not_a_number(cell.strip(), mark)}"))
        value_of[cell] = value
    return np.fromiter(map(value_of.__getitem__, cells), np.float64, len(cells))


def evident_mark(cells: Iterable[str]) -> str:
    """Returns the decimal mark of the first cell that is a number with only one of the marks, or else ""."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = _possible_marks(cell)
            if len(marks) == 1:
                return marks
    return ""


def rounding_error(size: Any) -> Any:
    """Returns how far floating point may move a number of this size in a few operations. `size` may be an array."""
    return 8 * np.finfo(np.float64).eps * np.abs(size)


def last_place(values: np.ndarray) -> float:
    """Returns the unit to which numbers seem rounded: 1, 0.1, 0.01 and so on, or 0 if to none. NaN is ignored."""
    # A sample rules out the coarser units, each of which would cost a pass over all the numbers.
    coarsest = last_place(values.flat[:_SAMPLE_NUMBERS]) if values.size > _SAMPLE_NUMBERS else 1.0
    if not coarsest:
        return 0.0
    finer = values[np.abs(values) < 2**53]  # those that are not yet known to be whole units
    for decimals in range(round(-math.log10(coarsest)), _MOST_DECIMALS + 1):
        finer = finer[np.abs(finer - finer.round(decimals)) > rounding_error(finer)]
        if not finer.size:
            return 10.0**-decimals
    return 0.0


def _parse_plain_numbers(cells: list[str], mark: str) -> np.ndarray | None:
    """The quick way, by Python's `float`. Returns None if there is a fraction, grouped digits or a bad cell."""
    joined = "".join(cells)
    if "_" in joined or (mark == "," and "." in joined):  # `float` would accept these, and misread them
        return None
    texts = cells if mark == "." else (cell.replace(",", ".") for cell in cells)
    try:
        values = np.fromiter(map(float, texts), np.float64, len(cells))
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _parse_number(text: str, mark: str) -> float:
    """The value of a numeral with this decimal mark, or NaN if the text is none."""
    parts = _NUMERALS[mark].fullmatch(text)
    if not parts:
        return math.nan
    signed = parts["digits"].replace("−", "-")
    ungrouped = re.sub(rf"[^-\d{mark}]", "", signed)
    exponent = "e-2" if parts["percent"] else parts["exponent"] or ""
    return float(ungrouped.replace(mark, ".") + exponent) / float(parts["denominator"] or 1)


def _why_not_a_number(text: str, mark: str) -> str:
    if not text:
        return "the cell is empty"
    marks = _possible_marks(text)
    if mark in marks:
        return f"`{text}` is too large"
    if marks:
        return f"`{text}` does not have the decimal mark `{mark}` of the numbers before it; use one mark throughout"
    return f"`{text}` is not a number; write it like 2.5, 1e-3 or 1/3, with no unit"


def _possible_marks(cell: str) -> str:
    """The decimal marks with which the cell is a number: both, one or none."""
    return "".join(mark for mark, numeral in _NUMERALS.items() if numeral.fullmatch(cell.strip()))


def _assume_mark(cells: list[str], ambiguous_marks: str, place: Place, neighbours: Sequence[str]) -> str:
    """Chooses the decimal mark of cells that do not show it, or raises an error if a wrong choice would matter."""
    for mark in ambiguous_marks:
        example = next((cell for cell in cells if mark in cell and is_number(cell)), None)
        if example is None:
            continue
        if evident_mark(neighbours) == mark:
            return mark
        text = example.strip()
        whole = text.replace(mark, "")
        decimal = text.replace(mark, ".")
        problem = f"`{text}` may mean {whole} or {decimal}; write {whole} for the one, or {text}0 for the other"
        raise GamelangError(printable(f"{place(cells.index(example))}: {problem}"))
    return "."
