"""Converts results to values that strict JSON can hold."""

import math
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def strict_json(value: Any) -> Any:
    """Returns a copy made of plain lists, dicts and numbers, with None for each number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        return fields_as_json(value)
    if isinstance(value, dict):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return value


def fields_as_json(result: Any, without: Collection[str] = ()) -> dict[str, Any]:
    """Returns a dataclass's fields as strict JSON, in their order.

    Args:
        result: An instance of a dataclass.
        without: The names of fields to leave out, such as those that only a plot needs.
    """
    names = [field.name for field in fields(result) if field.name not in without]
    return {name: strict_json(getattr(result, name)) for name in names}
