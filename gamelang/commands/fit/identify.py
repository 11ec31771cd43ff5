"""Finds the params that a log cannot identify, from the null space of a Jacobian."""

from collections.abc import Sequence

import numpy as np

_SINGULAR = 1e-5  # of a Jacobian whose columns have length 1; finite differences are good to about 1e-7
_INVOLVED = 1e-3


def null_space(jacobian: np.ndarray) -> np.ndarray:
    """Returns float64 [param, direction], the changes of the params that change nothing, to first order.

    An entry is exactly 0 where its param takes no real part in the change.
    """
    lengths = np.linalg.norm(jacobian, axis=0)
    lengths[lengths == 0] = 1
    scaled = jacobian / lengths
    squares, directions = np.linalg.eigh(scaled.T @ scaled)
    null = directions[:, squares < _SINGULAR**2]
    projection = null @ null.T  # unlike the eigenvectors, it does not mix unrelated groups of params
    projection[np.abs(projection) < _INVOLVED**2] = 0
    projection[np.diag(projection) == 0] = 0
    return projection[:, np.diag(projection) > 0] / lengths[:, None]


def confounded(null: np.ndarray, free: Sequence[int]) -> dict[int, list[int]]:
    """Returns, for each of the params `free` that a null space involves, the others that can make up for it."""
    is_involved = null != 0
    together = is_involved @ is_involved.T
    return {
        index: [other for other, is_partner in zip(free, row, strict=True) if is_partner and other != index]
        for index, row in zip(free, together, strict=True)
        if row.any()
    }
