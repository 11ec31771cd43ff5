"""Reads the text of a cell, and matches it to a label however it is spelt."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from gamelang.model.game import Label, format_label
from gamelang.support.errors import GamelangError, comma_list, did_you_mean, printable
from gamelang.tables.columns import Encoded
from gamelang.tables.numerals import Place

LabelFinder = Callable[[str], int | None]
"""Takes a text, and returns the position of the label that it stands for, or None."""

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,39})(?:\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?(?:e[-+]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}\.[0-9]{3}")
_LEADING_ZEROS = re.compile(r"^([-+]?)0+(?=\d)")
_MOST_LABELS_FOR_SUGGESTION = 1000


def needs_guard(text: str) -> bool:
    """Returns whether a text needs a leading `'`, without which it would be run as a formula, or trimmed."""
    text = text.lstrip("'")
    return text.startswith(("=", "+", "-", "@")) or text != text.strip()


def cell_text(cell: str) -> str:
    """Returns the text of a cell, without the `'` that guards it or, if it has none, the spaces around it."""
    if cell.startswith("'") and needs_guard(cell):
        return cell[1:]
    return cell.strip()


def normalise(text: str) -> str:
    """Returns a text in lower case and in Unicode's form NFKC, with one space for each run of spaces and `_`."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(folded.replace("_", " ").split())


def label_of(text: str) -> Label:
    """Returns an integer if the text is exactly how that integer is written, and otherwise the text."""
    return int(text) if _INTEGER.fullmatch(text) else text


def comparison_key(text: str) -> Decimal | str:
    """Returns a key that is equal for the spellings of one value, such as `Wet` and `wet`, or `1` and `1.0`.

    A code with leading zeros, such as `007`, is compared as text.
    """
    text = normalise(text)
    number = text.replace("−", "-")
    if _DECIMAL.fullmatch(number):
        return Decimal(number.replace(",", "."))
    return text


def label_finder(labels: Sequence[Label]) -> LabelFinder:
    """Returns a function that finds the label that a text stands for.

    A text matches a label as it is written, or else in another letter case, or else as a number like `2.0`. A text that
    matches several labels equally well matches none. `labels` may be a long range.
    """
    if isinstance(labels, range):
        return lambda text: _find_in_range(text, labels)

    by_text: dict[object, list[int]] = {}
    by_key: dict[object, list[int]] = {}
    for index, label in enumerate(labels):
        by_text.setdefault(format_label(label), []).append(index)
        by_key.setdefault(comparison_key(format_label(label)), []).append(index)
        if isinstance(label, bool):
            by_key.setdefault(int(label), []).append(index)

    def find(text: str) -> int | None:
        matches = by_text.get(text) or by_key.get(normalise(text)) or by_key.get(_numeric_key(text), [])
        return matches[0] if len(matches) == 1 else None

    return find


def _find_in_range(text: str, labels: range) -> int | None:
    value = _numeric_key(text)
    if isinstance(value, Decimal) and value == int(value) and int(value) in labels:
        return labels.index(int(value))
    return None


def _numeric_key(text: str) -> Decimal | str | None:
    """The key of a text that is compared with known labels, where leading zeros do no harm.

    A text like `2.000` has none, since it may mean two thousand.
    """
    if _THOUSANDS.fullmatch(text):
        return None
    return comparison_key(_LEADING_ZEROS.sub(r"\1", text))


def encode_cells(
    cells: Encoded, encode: LabelFinder, place: Place, known: Sequence[Label] = (), advice: str = ""
) -> np.ndarray:
    """Turns a column of cells into integer codes.

    Args:
        cells: The cells.
        encode: Gives the code of a text, or None if it has none. It is called once for each different cell.
        place: Names a row for an error message.
        known: The labels to suggest for a text that has no code.
        advice: What else to tell the user about such a text.

    Returns:
        int64 [row], the codes.

    Raises:
        GamelangError: For the first cell that is empty or has no code.
    """
    first_place = cells.first_places(place)
    codes = []
    for index, text in enumerate(map(cell_text, cells.texts)):
        if not text:
            raise error_at(first_place(index), "the cell is empty")
        code = encode(text)
        if code is None:
            parts = [f"`{text}` is unknown", suggest_label(text, known), advice]
            raise error_at(first_place(index), "; ".join(filter(None, parts)))
        codes.append(code)
    return np.array(codes, np.int64)[cells.codes]


def suggest_label(name: str, known: Sequence[Label]) -> str:
    """Returns the part of a message that suggests the known label closest to an unknown name, or lists them."""
    if isinstance(known, range):
        return f"the choices are {known.start}..{known.stop - 1}"
    names = [format_label(label) for label in known if label != ""]
    return did_you_mean(name, names[:_MOST_LABELS_FOR_SUGGESTION]) or f"the choices are {comma_list(names)}"


def error_at(place: str | Path, problem: str) -> GamelangError:
    """Returns the error "place: problem", without any control characters that the user's file brought in."""
    return GamelangError(printable(f"{place}: {problem}"))
