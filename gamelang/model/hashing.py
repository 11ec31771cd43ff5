"""Tells many rows of numbers apart at once, by 64-bit hashes, which are far quicker to sort than rows."""

import numpy as np

_DROPPED_BITS = 10


def hash_rows(*columns: np.ndarray) -> np.ndarray:
    """A hash of each row. The columns hold integers."""
    result = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        result += column.astype(np.uint64) + np.uint64(1)
        for _ in range(2):
            result = (result ^ (result >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return result


def quantise(weights: np.ndarray) -> np.ndarray:
    """Integers that are equal for weights that differ only in their last bits, as when reached by another path."""
    return (weights.view(np.int64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
