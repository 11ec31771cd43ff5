"""Groups a log's rows by whole numbers. Where these are small it counts them, which is far quicker than sorting."""

import numpy as np

_COUNTING_RANGE = 4  # keys up to so many times their number are counted


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the distinct keys in ascending order, the position of each row's key among them, and their counts."""
    if keys.dtype != np.int64 or not len(keys) or keys.min() < 0 or keys.max() > _COUNTING_RANGE * len(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(keys)
    is_present = counts > 0
    if is_present.all():
        return np.arange(len(counts)), keys, counts
    position = np.cumsum(is_present) - 1
    return np.flatnonzero(is_present), position[keys], counts[is_present]


def first_rows(group: np.ndarray, groups: int) -> np.ndarray:
    """Returns int [group], the first row of each group, given int [row], each row's group."""
    first = np.full(groups, len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    return first


def number_by_appearance(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the distinct keys as they first appear. Returns the first row with each, and each row's number."""
    distinct, group, _ = number_keys(keys)
    first = first_rows(group, len(distinct))
    order = np.argsort(first)
    return first[order], np.argsort(order)[group]
