"""Groups a log's rows by whole numbers. Where these are small it counts them, which is far quicker than sorting."""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import group_starts

_COUNTING_RANGE = 4  # keys up to so many times their number are counted


class Groups(NamedTuple):
    """Rows, grouped by a key. The groups are numbered in the order of their keys.

    Attributes:
        of_row: int64 [row], each row's group.
        order: int64 [row], the rows group by group.
        start: int64 [group + 1], where each group starts in `order`.
    """

    of_row: np.ndarray
    order: np.ndarray
    start: np.ndarray

    @classmethod
    def by(cls, keys: np.ndarray, sequence: np.ndarray | None = None) -> "Groups":
        """Groups rows by int [row]. Within a group they keep their order, or take that of `sequence`."""
        if not keys.any():
            order = np.arange(len(keys)) if sequence is None else sequence
            return cls(keys.astype(np.int64, copy=False), order, np.array([0, len(keys)]))
        _, group, sizes = number_keys(keys)
        short = group.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts short integers much faster
        if sequence is None:
            return cls(group, np.argsort(short, kind="stable"), group_starts(sizes))
        return cls(group, sequence[np.argsort(short[sequence], kind="stable")], group_starts(sizes))

    @property
    def first_row(self) -> np.ndarray:
        """int64 [group], the row that comes first in each group."""
        return self.order[self.start[:-1]]


def count_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct keys in ascending order, and their counts."""
    if not _are_small(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys)
    return np.flatnonzero(counts), counts[counts > 0]


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the distinct keys in ascending order, the position of each row's key among them, and their counts."""
    if not _are_small(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(keys)
    is_present = counts > 0
    position = keys if is_present.all() else (np.cumsum(is_present) - 1)[keys]
    return np.flatnonzero(is_present), position, counts[is_present]


def number_by_appearance(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the distinct keys as they first appear. Returns the first row with each, and each row's number."""
    groups = Groups.by(keys)
    order = np.argsort(groups.first_row)
    return groups.first_row[order], np.argsort(order)[groups.of_row]


def positions_among(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Returns the position of each of `keys` among some ascending, distinct integers, or -1 if it is none of them."""
    if not _are_small(keys) or known[0] < 0 or known[-1] > _COUNTING_RANGE * len(keys):
        position = np.searchsorted(known, keys).clip(max=len(known) - 1)
        return np.where(known[position] == keys, position, -1)
    position_of = np.full(max(known[-1], keys.max(initial=0)) + 1, -1)
    position_of[known] = np.arange(len(known))
    return position_of[keys]


def _are_small(keys: np.ndarray) -> bool:
    """Returns whether keys can index a table that is not much longer than they are. A negative one wraps round."""
    return keys.dtype == np.int64 and keys.view(np.uint64).max(initial=0) <= _COUNTING_RANGE * len(keys)
