"""Frequency vectors as people give them: text such as `s1.heads=1/4,s2=3/4`, a CSV file, a dict or an array."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.support import limits
from gamelang.support.errors import GamelangError, UsageError, comma_list, did_you_mean, printable
from gamelang.tables.numerals import is_number, parse_numbers
from gamelang.tables.records import read_table
from gamelang.tables.sources import is_table

_SUM_TOLERANCE = 1e-4  # frequencies copied from a printed table are this near to summing to 1


class Coordinates:
    """Finds the coordinate that a name stands for: as it is written or, failing that, in any letter case."""

    def __init__(self, frequencies: Frequencies) -> None:
        self.names, self._frequencies = frequencies.names, frequencies

    def find(self, name: str) -> int | None:
        found = self._exact.get(name) or self._loose.get(_loosely(name), [])
        return found[0] if len(found) == 1 else None

    def index(self, name: str, place: str, error: type[GamelangError] = UsageError) -> int:
        found = self.find(name)
        if found is None:
            within = [each for each in self.names if each.startswith(f"{name}.") or each.endswith(f".{name}")]
            hint = (not within and did_you_mean(name, self.names[:1000])) or f"use {comma_list(within or self.names)}"
            fault = "could mean several things" if _loosely(name) in self._loose else "is unknown"
            raise error(printable(f"{place}: `{name}` {fault}; {hint}"))
        return found

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _grouped(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        """An action that is the only one of its state may be named too."""
        game, spellings = self._frequencies.game, list(zip(self.names, range(len(self.names)), strict=True))
        if self._frequencies.counts == "actions" and game.states > 1:
            for state in np.flatnonzero(game.dynamics.columns == 1).tolist():
                slot = int(game.dynamics.column_start[state])
                spellings.append((f"{self.names[slot]}.{game.actions[1].available(state)[0]}", slot))
        return _grouped((_loosely(name), index) for name, index in spellings)


def _grouped(pairs: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for name, index in pairs:
        groups.setdefault(name, []).append(index)
    return groups


def _loosely(name: str) -> str:
    return re.sub(r'[\s"]', "", name).casefold()


def read_points(given: Any, frequencies: Frequencies) -> list[np.ndarray]:
    """Any one of those forms, or a sequence of them. What is not named is 0."""
    return _points(given, Coordinates(frequencies))


def _points(given: Any, coordinates: Coordinates) -> list[np.ndarray]:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and ("=" not in given or os.path.isfile(given))):
        if isinstance(given, str) and not os.path.exists(given) and not is_table(given):
            example = ",".join(f"{name}=1/{len(coordinates.names[:2])}" for name in coordinates.names[:2])
            raise UsageError(printable(f"--at {given}: expected a CSV file, or frequencies such as {example}"))
        return _from_table(given, coordinates)
    if isinstance(given, str):
        return [_from_pairs(_pairs(given), coordinates, printable(f"--at {given}"))]
    if hasattr(given, "columns") and hasattr(given, "to_dict"):  # a DataFrame, with a row for each point
        labelled = all(isinstance(name, str) for name in given.columns)
        return _points(given.to_dict("records") if labelled else given.to_numpy(), coordinates)
    if isinstance(given, Mapping) or _is_labelled_series(given):
        return [_from_pairs([(str(name), str(value)) for name, value in given.items()], coordinates, "at")]
    if not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        raise UsageError(f"at: expected text, a dict or an array of frequencies, not {given!r}")
    items = list(given)
    if not items or not all(isinstance(item, Real) for item in items):
        return [point for item in items for point in _points(item, coordinates)]
    if len(items) != len(coordinates.names):
        count, names = len(coordinates.names), comma_list(coordinates.names)
        raise UsageError(f"at: expected {count:,} frequencies, for {names}, but there are {len(items):,}")
    return [_checked(np.array(items, np.float64), coordinates, "at", UsageError)]


def _is_labelled_series(given: Any) -> bool:
    """Whether it is a pandas Series of numbers under names, which must not be read by position."""
    if not (hasattr(given, "items") and len(given)):
        return False
    return all(isinstance(name, str) and isinstance(value, Real) for name, value in given.items())


def _pairs(text: str) -> list[tuple[str, str]]:
    """A name may hold commas, so each number runs only to the first comma after its `=`."""
    parts = re.split(r"=([^,=]*)(?:,|$)", text)
    if parts[-1].strip():
        raise UsageError(printable(f"--at {text}: expected NAME=NUMBER, not `{parts[-1].strip()}`"))
    return [(name.strip(), value.strip()) for name, value in zip(parts[::2], parts[1::2], strict=False)]


def _from_pairs(pairs: list[tuple[str, str]], coordinates: Coordinates, place: str) -> np.ndarray:
    indices = [coordinates.index(name, place) for name, _ in pairs]
    for name, value in pairs:
        if not value:
            raise UsageError(printable(f"{place}: `{name}` has no frequency"))
    try:
        values = parse_numbers([value for _, value in pairs], "", lambda _: place)
    except GamelangError as error:
        raise UsageError(str(error)) from None
    return _assembled(indices, values, coordinates, place, UsageError)


def _from_table(path: Any, coordinates: Coordinates) -> list[np.ndarray]:
    """Either a column for each coordinate and a row for each point, or one point with a row for each coordinate."""
    table = read_table(path)
    headers = [header for header in table.headers if header]
    if len(headers) > 1 and is_number(headers[-1]) and coordinates.find(headers[-1]) is None:
        raise GamelangError(f"{path}: the first row holds a frequency; put headers above it, such as `name,frequency`")
    if len(headers) < 2 or any(coordinates.find(header) is not None for header in headers):
        limits.require("members", len(table), f"{path} has {{}} points")
        limits.require("bytes", 8 * len(table) * len(coordinates.names), f"the points of {path} take {{}} bytes")
        known = [header for header in headers if coordinates.find(header) is not None]
        rows = np.array([table.numbers(header) for header in known]).reshape(len(known), len(table)).T
        # Other columns are remarks only if the points are whole without them.
        needed = known if np.abs(rows.sum(axis=1) - 1).max() <= _SUM_TOLERANCE else headers
        indices = [coordinates.index(header, str(path), GamelangError) for header in needed]
        return [_assembled(indices, row, coordinates, table.place(n), GamelangError) for n, row in enumerate(rows)]
    parts = [[str(labels[each]) for each in index] for labels, index in map(table.distinct, headers[:-1])]
    names = [".".join(row) for row in zip(*parts, strict=True)]
    indices = [coordinates.index(name, table.place(row), GamelangError) for row, name in enumerate(names)]
    return [_assembled(indices, table.numbers(headers[-1]), coordinates, str(path), GamelangError)]


def _assembled(
    indices: list[int], values: np.ndarray, coordinates: Coordinates, place: str, error: type[GamelangError]
) -> np.ndarray:
    if len(set(indices)) < len(indices):
        raise error(printable(f"{place}: `{coordinates.names[np.bincount(indices).argmax()]}` is given twice"))
    point = np.zeros(len(coordinates.names))
    point[indices] = values
    return _checked(point, coordinates, place, error)


def _checked(point: np.ndarray, coordinates: Coordinates, place: str, error: type[GamelangError]) -> np.ndarray:
    if not (point >= 0).all():
        worst = int((point >= 0).argmin())
        raise error(printable(f"{place}: `{coordinates.names[worst]}` is {point[worst]:g}, but must be at least 0"))
    total = point.sum()
    if not abs(total - 1) <= _SUM_TOLERANCE:
        hint = "a fraction such as 1/3 is exact" if abs(total - 1) < 0.02 else "each is a share of all the stages"
        raise error(f"{place}: the frequencies sum to {total:.6g}, not 1; {hint}")
    return point / total
