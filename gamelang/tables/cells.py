"""The text of a cell, and the label that it stands for."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from gamelang.model.game import Label, format_label
from gamelang.support.errors import GamelangError, comma_list, did_you_mean, printable
from gamelang.tables.numerals import Place

_DECIMAL = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,39})(?:\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?(?:e[-+]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}\.[0-9]{3}")


def needs_guard(text: str) -> bool:
    """Whether a spreadsheet would take the text for a formula, or the reader would trim it."""
    text = text.lstrip("'")
    return text.startswith(("=", "+", "-", "@")) or text != text.strip()


def plain(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and needs_guard(cell) else cell.strip()


def loose(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def label_of(text: str) -> Label:
    """An integer where the text is exactly how one is written, else the text."""
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else text


def meaning(text: str) -> Decimal | str:
    """What the spellings of one value share: `Wet` and `wet`, or `1` and `1.0`. A code such as `007` stays text."""
    text = loose(text)
    number = text.replace("−", "-")
    return Decimal(number.replace(",", ".")) if _DECIMAL.fullmatch(number) else text


def label_finder(labels: Sequence[Label]) -> Callable[[str], int | None]:
    """Finds the one label that a text stands for: as written, in another letter case, or as a number like `2.0`."""
    exact: dict[object, list[int]] = {}
    alike: dict[object, list[int]] = {}
    for index, label in enumerate(() if isinstance(labels, range) else labels):
        exact.setdefault(format_label(label), []).append(index)
        alike.setdefault(meaning(format_label(label)), []).append(index)
        if isinstance(label, bool):
            alike.setdefault(int(label), []).append(index)

    def find(text: str) -> int | None:
        # A label is a known number, so leading zeros do no harm. `2.000` may be two thousand.
        value = None if _THOUSANDS.fullmatch(text) else meaning(re.sub(r"^([-+]?)0+(?=\d)", r"\1", text))
        if isinstance(labels, range):
            is_whole = isinstance(value, Decimal) and value == int(value)
            return labels.index(int(value)) if value is not None and is_whole and int(value) in labels else None
        found = exact.get(text) or alike.get(loose(text)) or alike.get(value, [])
        return found[0] if len(found) == 1 else None

    return find


def coded(
    cells: list[str], code: Callable[[str], int | None], place: Place, known: Sequence[Label] = (), advice: str = ""
) -> np.ndarray:
    """The code of each cell's text, worked out once for each different one. `advice` is for a text with no code."""
    codes = {}
    for cell in dict.fromkeys(cells):
        text = plain(cell)
        codes[cell] = code(text) if text else None
        if codes[cell] is None:
            unknown = "; ".join(filter(None, [f"`{text}` is unknown", hint(text, known), advice]))
            raise error_at(place(cells.index(cell)), unknown if text else "the cell is empty")
    return np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))


def hint(name: str, known: Sequence[Label]) -> str:
    if isinstance(known, range):
        return f"the choices are {known.start}..{known.stop - 1}"
    names = [format_label(each) for each in known if each != ""]
    return did_you_mean(name, names[:1000]) or f"the choices are {comma_list(names)}"


def error_at(place: str | Path, problem: str) -> GamelangError:
    return GamelangError(printable(f"{place}: {problem}"))
