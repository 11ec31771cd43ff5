"""Turns the arguments of public functions into plain Python, so that NumPy and pandas work wherever lists do."""

from collections.abc import Iterator, Set, ValuesView
from typing import Any


def plain(value: Any) -> Any:
    """Replaces arrays, Series and Indexes with lists, and NumPy scalars with Python's, at any depth of a list or tuple.

    Anything else is returned as it is.
    """
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if type(value) in (list, tuple):
        return type(value)(plain(item) for item in value)
    return value


def as_list(given: Any) -> list[Any]:
    """Reads an argument that takes one item or several.

    Args:
        given: None, one item, or a list, tuple, range, set, iterator, array, Series or Index of items. A string, a
            path, a mapping and a function each count as one item.

    Returns:
        The items, each made `plain`. None gives an empty list.
    """
    given = plain(given)
    if given is None:
        return []
    if isinstance(given, list | tuple | range | Set | ValuesView | Iterator):
        return [plain(item) for item in given]
    return [given]
