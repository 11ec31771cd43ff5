"""64-bit hashes of rows of numbers, which find equal rows far more quickly than sorting the rows does."""

import numpy as np

_MIXING_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)  # odd, so that multiplying by it loses nothing
_HALF_WORD = np.uint64(32)
_DROPPED_BITS = 10


def hash_rows(*columns: np.ndarray) -> np.ndarray:
    """Returns uint64 [row], a hash of each row of a table whose columns are integer arrays [row]."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += column.astype(np.uint64) + np.uint64(1)
        for _ in range(2):
            hashes = (hashes ^ (hashes >> _HALF_WORD)) * _MIXING_MULTIPLIER
    return hashes


def quantise(weights: np.ndarray) -> np.ndarray:
    """Rounds off the last 10 bits of each float64, and returns the other bits as an int64, ready for hashing.

    Two weights that differ only by rounding, as when computed along different paths, then nearly always agree.
    """
    half = 1 << (_DROPPED_BITS - 1)
    return (weights.view(np.int64) + half) >> _DROPPED_BITS
