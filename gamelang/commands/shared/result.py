"""What the results of all studies share."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def strict_json(value: Any) -> Any:
    """Plain lists, dicts and numbers, with null for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        return {field.name: strict_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return value
