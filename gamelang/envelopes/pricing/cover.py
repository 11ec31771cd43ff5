"""Covers the solutions of the optimality equation state by state, where each state has few neighbours, as in a queue.

The coordinates u are the gain, and the differences of the bias along a spanning tree of the likeliest moves. A state's
advantages depend only on those differences that its moves cross. The range of the gain is cut into *intervals*, and so
is each difference within each of those. A *piece* is an action of P1's with an interval of each coordinate that its
state depends on. So their number grows with the sum over the states, where that of whole boxes grows with the product.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.pricing.box import Box
from gamelang.envelopes.pricing.equation import Equation
from gamelang.model.dynamics import group_of_items
from gamelang.support.progress import Deadline

_ROUNDING = 4e-15
_FEW_STATES = 5
_DENSITY = 0.6  # the greatest share of the coordinates on which one state may depend
_MOST_COLUMNS = 100_000  # of a linear program
_MOST_NUMBERS = 10**7  # in one array


class Pieces(NamedTuple):
    """In each solution, every state has a piece that holds its best action, P2's mixed action and the coordinates."""

    option: np.ndarray  # [piece]
    interval: np.ndarray  # [piece, k]: for the k-th coordinate of the piece's state. The first is the gain
    lower: np.ndarray  # [piece, k]: a box within those intervals
    upper: np.ndarray
    floor: np.ndarray  # [piece, b]: the least probability of each of P2's actions

    def where(self, chosen: np.ndarray) -> "Pieces":
        return Pieces(*(each[chosen] for each in self))

    @property
    def corners(self) -> np.ndarray:
        """[piece, corner, b]: the extreme mixed actions above the floor."""
        return self.floor[:, None] + (1 - self.floor.sum(axis=1))[:, None, None] * np.eye(self.floor.shape[1])

    @property
    def extents(self) -> Box:
        """The ends of each interval."""
        return _extremes(self.interval, self.lower, self.upper)

    @property
    def widths(self) -> np.ndarray:
        """[piece, k]: of its intervals."""
        lower, upper = self.extents
        return (upper - lower)[self.interval]

    def halved(self, chosen: np.ndarray) -> "Pieces":
        """Splits the intervals of a mask. Each half of an interval of the gain takes its own copy of the others."""
        pieces, count, middles = self, len(chosen), np.mean(self.extents, axis=0)
        for k in range(self.interval.shape[1]):
            split = chosen[pieces.interval[:, k] % count]
            below, above = pieces.where(split), pieces.where(split)
            middle = middles[below.interval[:, k] % count]
            below.upper[:, k] = np.minimum(below.upper[:, k], middle)
            above.lower[:, k] = np.maximum(above.lower[:, k], middle)
            above.interval[:, k if k else slice(None)] += count if k else 2 * count
            pieces = Pieces(*map(np.concatenate, zip(pieces.where(~split), below, above, strict=True)))
        return pieces.possible()

    def possible(self) -> "Pieces":
        """Those that are not empty, with their intervals numbered afresh."""
        kept = self.where((self.lower <= self.upper).all(axis=1) & (self.floor.sum(axis=1) <= 1))
        return kept._replace(interval=np.unique(kept.interval, return_inverse=True)[1].reshape(kept.lower.shape))


class _Tree(NamedTuple):
    order: np.ndarray  # the states, outwards from state 0
    parent: np.ndarray
    depth: int
    slope: np.ndarray  # [cell, coordinate]: of the advantage
    depends: np.ndarray  # [state, coordinate]

    @classmethod
    def of(cls, equation: Equation) -> "_Tree":
        from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

        moves = np.add.reduceat(equation.transition, equation.cell_start[:-1])
        lengths = (moves + moves.T > 0) / (1 + moves + moves.T)
        order, parent = breadth_first_order(minimum_spanning_tree(lengths), 0, directed=False)
        beneath = np.eye(len(order), dtype=bool)
        for state in order[1:]:
            beneath[state] |= beneath[parent[state]]
        slope = np.column_stack([-equation.duration, equation.drift(beneath[:, 1:])])
        depends = np.logical_or.reduceat(slope != 0, equation.cell_start[:-1])
        return cls(order, np.maximum(parent, 0), beneath.sum(axis=1).max(), slope, depends)


class Cover:
    """States are padded to one shape: with copies of an action, and with a last coordinate that is always 0."""

    @classmethod
    def of(cls, equation: Equation) -> "Cover | None":
        """None where pieces would be too like whole boxes to be of use, or too many."""
        if len(equation.states) <= _FEW_STATES:
            return None
        tree = _Tree.of(equation)
        rows, columns, size = equation.rows.max(), equation.columns.max(), tree.depends.sum(axis=1).max() + 1
        most_pieces = min(_MOST_COLUMNS, _MOST_NUMBERS // (2 * rows * max(columns, size))) // (columns * size)
        useful = size - 1 <= _DENSITY * len(equation.states) and len(equation.options) <= most_pieces
        return cls(equation, tree, most_pieces) if useful else None

    def __init__(self, equation: Equation, tree: _Tree, most_pieces: int) -> None:
        self.order, self._parent, self.most_pieces, states = tree.order, tree.parent, most_pieces, len(tree.order)
        self.is_long = tree.depth >= states / 2
        coordinates = np.sort(np.where(tree.depends, np.arange(states), states))[:, : tree.depends.sum(axis=1).max()]
        self._dependants = np.append(tree.depends.sum(axis=0), (coordinates[:, -1] == states).sum())
        slope = np.pad(tree.slope, [(0, 0), (0, 1)])

        self.state = state = group_of_items(equation.row_start)  # [option]
        self.coordinates = coordinates[state]  # [option, k]
        columns = np.minimum(np.arange(equation.columns.max()), equation.columns[state, None] - 1)
        self.cells = equation.option_start[:-1, None] + columns  # [option, b]
        # [option, b, the slopes in u and then the constant]
        self.advantages = np.dstack(
            [slope[self.cells[..., None], self.coordinates[:, None]], equation.reward[self.cells]]
        )
        actions = np.arange(len(state)) - equation.row_start[state]
        turned = (actions[:, None] + np.arange(equation.rows.max())) % equation.rows[state, None]
        self._rivals = equation.row_start[state, None] + turned  # [option, a]: itself first
        # [option, k]: bounds the rounding error in a slope, and then in the constant
        terms = states + self.cells.shape[1]
        self.rounding_error = _ROUNDING * terms * np.abs(self.advantages).max(axis=1)[self._rivals].max(axis=1)
        self.rounding_error[:, -1] += _ROUNDING + equation.rounding_error

    def constraints(self, pieces: Pieces) -> np.ndarray:
        """[piece, row, corner, k]: each row has `mean @ (u, 1) <= 0`, for a mean over the corners that gives q.

        The action's advantage is at least 0 and at most 0, and no other action's is greater.
        """
        every = self.advantages[self._rivals[pieces.option]]
        own = every[:, :1]
        return pieces.corners[:, None] @ np.concatenate([-own, own, every[:, 1:] - own], axis=1)

    def whole(self, box: Box, deadline: Deadline) -> Pieces:
        """A piece for each action that can be best, given a box of the gain and the bias."""
        lower, upper = (np.append(0.0, each[1:]) for each in box)
        lower, upper = (
            np.concatenate([gain[:1], (own - other[self._parent])[1:], [0]])[self.coordinates]
            for gain, own, other in ((box.lower, lower, upper), (box.upper, upper, lower))
        )
        pieces = Pieces(np.arange(len(lower)), self.coordinates, lower, upper, np.zeros(self.cells.shape))
        return self.contracted(pieces.possible(), 10 * len(self.order), deadline)

    def contracted(self, pieces: Pieces, rounds: int, deadline: Deadline) -> Pieces:
        """Removes what a state's own constraints rule out, then what some other state has no piece for; and again."""
        for _ in range(rounds):
            before, pieces = pieces, self._agreed(self._tightened(pieces))
            same = len(before.option) == len(pieces.option)
            if deadline.passed or (same and (pieces.upper - pieces.lower >= 0.9 * (before.upper - before.lower)).all()):
                break
        return pieces

    def _tightened(self, pieces: Pieces) -> Pieces:
        """Each row must hold at some corner, and at a mixture of the corners for some u."""
        rows = self.constraints(pieces)
        rows = np.concatenate([rows, rows[:, 2:] + rows[:, 1:2]], axis=1)  # implied, but not for a box
        slope, rounding_error = rows[..., :-1], self.rounding_error[pieces.option, None, None]
        lower, upper = pieces.lower[:, None, None], pieces.upper[:, None, None]
        with np.errstate(all="ignore"):  # an end may be infinite
            ends = [(slope - rounding_error[..., :-1] * np.sign(end)) * end for end in (lower, upper)]
            terms = np.minimum(*(np.where(np.isnan(each), 0, each) for each in ends))
            constant = rows[..., -1] - rounding_error[..., -1]
            least = terms.sum(axis=-1) + constant
            limit = -(_of_others(terms, np.add, 0.0) + constant[..., None]) / slope
            limit += np.abs(limit) * 2 * rounding_error[..., :-1] / slope
            clear, broken = np.abs(slope) > 2 * rounding_error[..., :-1], least[..., None] > 0
            below = np.where(broken, -np.inf, np.where(clear & (slope > 0), limit, np.inf)).max(axis=2).min(axis=1)
            above = np.where(broken, np.inf, np.where(clear & (slope < 0), limit, -np.inf)).min(axis=2).max(axis=1)
            others = _of_others(least, np.minimum, np.inf)
            share = np.where((others > 0) & (least > -np.inf), 1 / (1 - np.minimum(least, 0) / others), 0).max(axis=1)
        floor = pieces.floor + (1 - pieces.floor.sum(axis=1, keepdims=True)) * share * (1 - 1e-9)
        return pieces._replace(
            lower=np.maximum(pieces.lower, above), upper=np.minimum(pieces.upper, below), floor=floor
        ).possible()

    def _agreed(self, pieces: Pieces) -> Pieces:
        """An interval keeps only the part for which every state that depends on it has a piece."""
        states, interval = len(self.order), pieces.interval
        pairs, pair = np.unique(interval * states + self.state[pieces.option, None], return_inverse=True)
        lower, upper = _extremes(pair.reshape(interval.shape), pieces.lower, pieces.upper)
        upper, lower = _extremes(pairs // states, upper, lower)
        missing = np.bincount(pairs // states)[interval] < self._dependants[self.coordinates[pieces.option]]
        pieces = pieces._replace(
            lower=np.maximum(pieces.lower, lower[interval]), upper=np.minimum(pieces.upper, upper[interval])
        )
        return pieces.where(~missing.any(axis=1)).possible()


def _extremes(group: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Box:
    """For each group, the least of `lower` and the greatest of `upper`."""
    box = Box(np.full(group.max() + 1, np.inf), np.full(group.max() + 1, -np.inf))
    np.minimum.at(box.lower, group.ravel(), lower.ravel())
    np.maximum.at(box.upper, group.ravel(), upper.ravel())
    return box


def _of_others(values: np.ndarray, combine: np.ufunc, neutral: float) -> np.ndarray:
    """Combines the last axis, leaving out each entry in turn."""
    return combine.reduce(np.where(np.eye(values.shape[-1], dtype=bool), neutral, values[..., None, :]), axis=-1)
