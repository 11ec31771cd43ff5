"""Places the boxes of a diagram, by stress majorization (Gansner, Koren and North, 2004).

It moves the boxes until the distance between any two is close to the number of arrows between them.
"""

from collections.abc import Iterable

import numpy as np
from scipy.sparse.csgraph import shortest_path

_ROUNDS = 300
_LONGEST_ROW = 5.5  # a layout that is longer than this, and thin, is bent into a ring
_LEAST_GAP = 0.9  # between two boxes


def place(count: int, arrows: Iterable[tuple[int, int]]) -> np.ndarray:
    """Returns float [box, 2], the centre of each box. Neighbours are about 1 apart, and box 0 is on the left."""
    if count == 1:
        return np.zeros((1, 2))
    adjacent = np.zeros((count, count))
    for source, target in arrows:
        adjacent[source, target] = 1
    wanted = shortest_path(adjacent, directed=False, unweighted=True)
    wanted[np.isinf(wanted)] = wanted[np.isfinite(wanted)].max() + 1

    points = _along_principal_axes(_majorize(wanted))
    width, height = np.ptp(points, axis=0)
    if width > _LONGEST_ROW and height < 1:
        angles = np.pi - 2 * np.pi * np.argsort(np.argsort(points[:, 0])) / count
        points = np.column_stack([np.cos(angles), np.sin(angles)]) * count / (2 * np.pi)
    gap = _distances(points)[~np.eye(count, dtype=bool)].min()
    return points * max(1, _LEAST_GAP / max(gap, _LEAST_GAP / 3))


def _majorize(wanted: np.ndarray) -> np.ndarray:
    """Starts from classical scaling, and applies the Guttman transform with weights of 1 / distance²."""
    count = len(wanted)
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-0.5 * centring @ wanted**2 @ centring)
    points = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]))
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)  # separates boxes with the same neighbours

    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    inverse_laplacian = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(_ROUNDS):
        pull = weights * wanted / np.maximum(_distances(points), 1e-9)
        points = inverse_laplacian @ (np.diag(pull.sum(axis=1)) - pull) @ points
    return points


def _distances(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[:, None] - points[None], axis=2)


def _along_principal_axes(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(axis=0)
    _, _, axes = np.linalg.svd(points)
    points = points @ axes.T
    return points * np.where(points[0] > 0, -1, 1)
