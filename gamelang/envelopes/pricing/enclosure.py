"""Ever smaller polytopes that enclose the hull of best-reply pairs, from the pieces of a `Cover`.

A pair spends its stages in pieces that agree on u. Play leaves each subtree as often as it enters it, and that stays so
when stages are weighted by any function of u. The polytope asks for this balance within each interval of the subtree's
coordinate, weighted by 1, by that coordinate and by the gain. Narrower intervals make that more exacting.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.master import Master, Side, Target
from gamelang.envelopes.pricing.box import Box
from gamelang.envelopes.pricing.cover import Cover, Pieces
from gamelang.envelopes.pricing.equation import Equation
from gamelang.support.progress import Deadline

_PENALTY = 1e3
_GROWTH = 0.6  # about this share of the pieces is split in one round
_NEGLIGIBLE_ERROR = 1e-11
_ROUNDING = 1e-13


class Enclosure(NamedTuple):
    """`weights @ vector >= bound` all over the hull. The rest is the polytope's best point."""

    weights: np.ndarray
    bound: float
    pieces: Pieces
    mass: np.ndarray  # [piece, b]: the share of the stages


def enclosures(
    replies: BestResponses, equation: Equation, cover: Cover, box: Box, target: Target, rated: bool, deadline: Deadline
) -> Iterator[Enclosure]:
    """Each solves the master over the polytope, in place of known points, and then refines where its answer lies."""
    pieces = cover.whole(box, deadline)
    if not np.isfinite(pieces.extents).all():
        return
    scale = np.ones(len(cover.order) + 1)  # of each coordinate
    scale[cover.coordinates[pieces.option]] = np.maximum(pieces.widths, 1e-9)
    while len(pieces.option) <= cover.most_pieces and not deadline.passed:
        before = deadline.remaining
        polytope = _Polytope(cover, pieces, len(equation.cells))
        vectors = polytope.cells.T @ replies.vectors(equation.cells)
        mix = Master(target, rated, polytope.side).solve(vectors, _PENALTY if rated else 1.0, deadline)
        if mix is None:
            return
        seconds, shares = before - deadline.remaining, mix.shares.reshape(polytope.columns.shape)
        mass = np.einsum("pc,pcb->pb", shares[..., -1], pieces.corners)
        yield Enclosure(mix.weights, polytope.least(vectors @ mix.weights, mix.side_prices), pieces, mass)

        placed = np.einsum("pcv,pvk->pk", shares, polytope.position)
        chosen = _worst(pieces, mass.sum(axis=1), placed, pieces.widths / scale[cover.coordinates[pieces.option]])
        if not chosen.any() or not deadline.allows(2 * seconds):  # a larger program would not be solved in time
            return
        pieces = cover.contracted(pieces.halved(chosen), 10, deadline)


def _worst(pieces: Pieces, mass: np.ndarray, placed: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A mask of the intervals to halve: the polytope errs where it spreads a wide interval's stages over both ends.

    `placed` is [piece, k], the mass times its mean position in the interval, and `widths` has the same shape.
    """
    interval = pieces.interval.ravel()
    total, high = (np.bincount(interval, each.ravel()) for each in np.broadcast_arrays(mass[:, None], placed))
    sizes = np.bincount(interval)
    error = high * (1 - high / np.maximum(total, 1e-300)) * (np.bincount(interval, widths.ravel()) / sizes) ** 2
    ranked = np.argsort(-error)
    split_before = np.empty_like(sizes)
    split_before[ranked] = sizes[ranked].cumsum() - sizes[ranked]
    return (split_before <= _GROWTH * len(mass)) & (error > max(1e-3 * error.max(), _NEGLIGIBLE_ERROR))


def starts(
    equation: Equation, cover: Cover, enclosure: Enclosure, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (f, g) for local search, drawn from the best point. Each state keeps to the intervals drawn so far."""
    pieces, total = enclosure.pieces, enclosure.mass.sum(axis=1)
    mixed = enclosure.mass + 1e-12 * pieces.corners.mean(axis=1)
    drawn, each = np.full((count, len(cover.order) + 1), -1), np.arange(count)[:, None]
    f, g = np.empty((count, len(cover.order)), np.int64), np.zeros((count, len(equation.slots)))
    for state in cover.order:
        own = np.flatnonzero(cover.state[pieces.option] == state)
        coordinates = cover.coordinates[equation.row_start[state]]
        known = drawn[:, None, coordinates]
        clashes = ((known >= 0) & (known != pieces.interval[own])).sum(axis=2)
        chosen = own[(np.log(total[own] + 1e-12) + random.gumbel(size=clashes.shape) - 100 * clashes).argmax(axis=1)]
        drawn[:, coordinates], option = pieces.interval[chosen], pieces.option[chosen]
        f[:, state] = option - equation.row_start[state]
        np.add.at(g, (each, equation.cell_state_action[cover.cells[option]]), mixed[chosen])
    return f, g / equation.by_state(g)[:, equation.state_of_state_action]


class _Polytope:
    """A corner of a piece has a column for its mass, and one for each coordinate: the mass times how far up it is."""

    def __init__(self, cover: Cover, pieces: Pieces, cells: int) -> None:
        from scipy.sparse import vstack

        (count, size), corners, option = pieces.interval.shape, pieces.corners, pieces.option
        self.columns = columns = np.arange(corners[..., 0].size * (size + 1)).reshape(count, -1, size + 1)
        self.cells = self._matrix(corners, cover.cells[option, None], columns[..., -1:], cells)

        # [piece, column, k]: what a column adds to the mean of (u, 1), and of the position in the interval, from 0 to 1
        means = np.append(pieces.upper - pieces.lower, np.ones((count, 1)), axis=1)[..., None] * np.eye(size + 1)
        low, high = (each[pieces.interval][:, None] for each in pieces.extents)
        means[:, -1, :-1] = pieces.lower
        self.position = (means[..., :-1] - low * means[..., -1:]) / np.where(high > low, high - low, 1)

        rows = cover.constraints(pieces) @ means.swapaxes(1, 2)[:, None]
        rounding_error = cover.rounding_error[option]
        margin = rounding_error[:, -1] + (rounding_error[:, :-1] * (abs(pieces.lower) + abs(pieces.upper))).sum(axis=1)
        rows[..., -1] -= margin[:, None, None]
        rows /= np.maximum(np.abs(rows).max(axis=(2, 3), keepdims=True), 1e-9)
        index = np.arange(count * rows.shape[1]).reshape(count, -1, 1, 1)
        best = self._matrix(rows, index, columns[:, None], index.size)

        drift, intervals = (corners @ cover.advantages[option])[:, :, None, 1:-1], pieces.interval.max() + 1
        balance = vstack(
            [
                self._matrix(drift * weight[:, None], pieces.interval[:, None, None, 1:], columns[..., None], intervals)
                for weight in (means[..., -1:], self.position[..., 1:], self.position[..., :1])
            ]
        )
        bounded = np.arange(columns[..., :-1].size).reshape(count, -1, size)
        raised, mass = (self._matrix(1.0, bounded, part, bounded.size) for part in np.split(columns, [size], axis=2))
        self.side = Side(vstack([balance, best, raised - mass]).tocsr(), balance.shape[0])
        self._priced = balance.shape[0] + best.shape[0]

    def least(self, costs: np.ndarray, prices: np.ndarray) -> float:
        """A true lower bound on the mean cost of a stage, whatever the prices of the side rows."""
        rows, prices = self.side.matrix[: self._priced], prices[: self._priced].copy()
        prices[self.side.equations :] = np.minimum(prices[self.side.equations :], 0)
        reduced = (costs - prices @ rows - _ROUNDING * (np.abs(prices) @ (rows != 0))).reshape(self.columns.shape)
        return float((reduced[..., -1] + np.minimum(reduced[..., :-1], 0).sum(axis=-1)).min())

    def _matrix(self, values: Any, row: np.ndarray, column: np.ndarray, rows: int) -> Any:
        from scipy.sparse import csr_array

        values, row, column = np.broadcast_arrays(values, row, column)
        used = values != 0
        return csr_array((values[used], (row[used], column[used])), (rows, self.columns.size))
