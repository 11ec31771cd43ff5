"""Reads frequency vectors as people give them: text such as `s1.heads=1/4,s2=3/4`, a CSV file, a dict or an array.

A mistake in a file is a `GamelangError`, and one in an option is a `UsageError`, so helpers take the class to raise.
"""

import os
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from gamelang.commands.analyze.coordinates import Coordinates
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.support import limits
from gamelang.support.errors import GamelangError, UsageError, comma_list, printable
from gamelang.tables.numerals import is_number, parse_numbers
from gamelang.tables.records import read_table
from gamelang.tables.sources import is_table
from gamelang.tables.table import Table

_SUM_TOLERANCE = 1e-4  # frequencies copied from a printed table are this near to summing to 1
_COARSE_ROUNDING = 0.02  # a sum that is off by less probably comes from numbers such as 0.33

# A name may begin with a state in parentheses, which has `=` signs of its own.
_PAIR = re.compile(r"(?P<name>\s*(?:\([^()]*\))?+.*?)=(?P<number>[^,=]*)(?:,|$)", re.DOTALL)


def read_points(given: Any, frequencies: Frequencies) -> list[np.ndarray]:
    """Reads the points that `--at` gives.

    Args:
        given: Text, the path of a CSV file, a dict, an array, a pandas Series or DataFrame, or a sequence of those.
        frequencies: The coordinates of a point.

    Returns:
        For each point, float [coordinate], which sums to 1. A coordinate that is not named is 0.
    """
    return _read(given, Coordinates(frequencies))


def _read(given: Any, coordinates: Coordinates) -> list[np.ndarray]:
    if isinstance(given, os.PathLike):
        return _from_file(given, coordinates)
    if isinstance(given, str):
        return _from_text(given, coordinates)
    if hasattr(given, "columns") and hasattr(given, "to_dict"):  # a DataFrame, with a row for each point
        has_names = all(isinstance(name, str) for name in given.columns)
        return _read(given.to_dict("records") if has_names else given.to_numpy(), coordinates)
    if isinstance(given, Mapping) or _is_labelled_series(given):
        pairs = [(str(name), str(value)) for name, value in given.items()]
        return [_from_pairs(pairs, coordinates, "at")]
    if not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        raise UsageError(f"at: expected text, a dict or an array of frequencies, not {given!r}")

    items = list(given)
    if items and all(isinstance(item, Real) for item in items):
        return [_from_numbers(items, coordinates)]
    return [point for item in items for point in _read(item, coordinates)]


def _is_labelled_series(given: Any) -> bool:
    """Whether it is a pandas Series of numbers under names, which must not be read by position."""
    if not (hasattr(given, "items") and len(given)):
        return False
    return all(isinstance(name, str) and isinstance(value, Real) for name, value in given.items())


def _from_numbers(numbers: list[Any], coordinates: Coordinates) -> np.ndarray:
    names = coordinates.names
    if len(numbers) != len(names):
        listed = comma_list(map(coordinates.text, range(len(names))))
        raise UsageError(f"at: expected {len(names):,} frequencies, for {listed}, but there are {len(numbers):,}")
    return _normalize(np.array(numbers, np.float64), coordinates, "at", UsageError)


def _from_text(text: str, coordinates: Coordinates) -> list[np.ndarray]:
    """Reads NAME=NUMBER pairs, or the file that the text names."""
    if "=" in text and not os.path.isfile(text):
        return [_from_pairs(_split_pairs(text), coordinates, printable(f"--at {text}"))]
    if os.path.exists(text) or is_table(text):
        return _from_file(text, coordinates)
    names = [coordinates.text(index) for index in range(min(2, len(coordinates.names)))]
    example = ",".join(f"{name}=1/{len(names)}" for name in names)
    raise UsageError(printable(f"--at {text}: expected a CSV file, or frequencies such as {example}"))


def _split_pairs(text: str) -> list[tuple[str, str]]:
    """Splits `a=1/4,b=3/4`. A name may hold commas, so each number runs only to the first comma after its `=`."""
    pairs = []
    position = 0
    while match := _PAIR.match(text, position):
        pairs.append((match["name"].strip(), match["number"].strip()))
        position = match.end()
    if rest := text[position:].strip():
        raise UsageError(printable(f"--at {text}: expected NAME=NUMBER, not `{rest}`"))
    return pairs


def _from_pairs(pairs: list[tuple[str, str]], coordinates: Coordinates, place: str) -> np.ndarray:
    indices = [coordinates.index(name, place) for name, _ in pairs]
    for name, value in pairs:
        if not value:
            raise UsageError(printable(f"{place}: `{name}` has no frequency"))
    try:
        values = parse_numbers([value for _, value in pairs], "", lambda _: place)
    except GamelangError as error:
        raise UsageError(str(error)) from None
    return _assemble(indices, values, coordinates, place, UsageError)


def _from_file(path: Any, coordinates: Coordinates) -> list[np.ndarray]:
    """Reads a CSV file in either layout. If some header names a coordinate, it has a column for each."""
    table = read_table(path)
    headers = [header for header in table.headers if header]
    if len(headers) > 1 and is_number(headers[-1]) and coordinates.find(headers[-1]) is None:
        raise GamelangError(f"{path}: the first row holds a frequency; put headers above it, such as `name,frequency`")
    if len(headers) < 2 or any(coordinates.find(header) is not None for header in headers):
        return _from_wide_table(table, headers, coordinates, str(path))
    return [_from_long_table(table, headers, coordinates, str(path))]


def _from_wide_table(table: Table, headers: list[str], coordinates: Coordinates, path: str) -> list[np.ndarray]:
    """Reads a table that has a column for each coordinate and a row for each point."""
    limits.require("members", len(table), f"{path} has {{}} points")
    limits.require("bytes", 8 * len(table) * len(coordinates.names), f"the points of {path} take {{}} bytes")
    known = [header for header in headers if coordinates.find(header) is not None]
    rows = np.array([table.numbers(header) for header in known]).reshape(len(known), len(table)).T

    # The other columns are remarks if the points sum to 1 without them. Otherwise one is probably misspelt.
    is_complete = np.abs(rows.sum(axis=1) - 1).max() <= _SUM_TOLERANCE
    indices = [coordinates.index(header, path, GamelangError) for header in (known if is_complete else headers)]
    return [_assemble(indices, values, coordinates, table.place(row), GamelangError) for row, values in enumerate(rows)]


def _from_long_table(table: Table, headers: list[str], coordinates: Coordinates, path: str) -> np.ndarray:
    """Reads one point, with a row for each coordinate. The last column has the frequency, and the rest the name."""
    *name_headers, frequency_header = headers
    name_columns = []
    for header in name_headers:
        labels, label_of_row = table.distinct(header)
        name_columns.append([str(labels[label]) for label in label_of_row])
    names = [".".join(parts) for parts in zip(*name_columns, strict=True)]
    indices = [coordinates.index(name, table.place(row), GamelangError) for row, name in enumerate(names)]
    return _assemble(indices, table.numbers(frequency_header), coordinates, path, GamelangError)


def _assemble(
    indices: list[int], values: np.ndarray, coordinates: Coordinates, place: str, error: type[GamelangError]
) -> np.ndarray:
    """Returns the point that has these values at these coordinates, and 0 elsewhere."""
    if len(set(indices)) < len(indices):
        repeated = coordinates.text(int(np.bincount(indices).argmax()))
        raise error(printable(f"{place}: `{repeated}` is given twice"))
    point = np.zeros(len(coordinates.names))
    point[indices] = values
    return _normalize(point, coordinates, place, error)


def _normalize(point: np.ndarray, coordinates: Coordinates, place: str, error: type[GamelangError]) -> np.ndarray:
    """Checks that a point is a distribution but for rounding, and scales it to sum to 1. NaN fails both checks."""
    is_valid = point >= 0
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise error(printable(f"{place}: `{coordinates.text(index)}` is {point[index]:g}, but must be at least 0"))

    total = point.sum()
    if not abs(total - 1) <= _SUM_TOLERANCE:
        is_close = abs(total - 1) < _COARSE_ROUNDING
        hint = "a fraction such as 1/3 is exact" if is_close else "each is a share of all the stages"
        raise error(f"{place}: the frequencies sum to {total:.6g}, not 1; {hint}")
    return point / total
