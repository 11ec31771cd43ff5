"""Covers the solutions of the optimality equation state by state, where each state has few neighbours, as in a queue.

These are steps 1 and 2 of the enclosure in docs/internals/certification.md. The coordinates u are the gain, and the
differences of the bias along a spanning tree of the likeliest moves. A state's advantages depend only on the gain and
on those differences that its moves cross.

The range of the gain is cut into *intervals*, and so is the range of each difference within each of those. A *piece* is
a state, an action of P1's, and an interval of each coordinate on which the state depends. So the number of pieces grows
with a sum over the states, where that of whole boxes grows with a product.

In the arrays, `k` counts the coordinates of one state, the gain first, and `b` counts P2's actions. `Equation` defines
a row, and `relax` defines floors and corners.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.pricing.box import Box
from gamelang.envelopes.pricing.equation import Equation
from gamelang.model.dynamics import group_of_items
from gamelang.support.progress import Deadline

_ROUNDING = 4e-15  # for each term of a sum
_FLOOR_ROUNDING = 1e-9  # the share by which a rise of the floor is rounded down
_FEW_STATES = 5  # up to this many, branch and bound does better
_MOST_DENSITY = 0.6  # the greatest share of the coordinates on which one state may depend
_MOST_COLUMNS = 100_000  # of a linear program
_MOST_ENTRIES = 10**7  # of one array
_LEAST_SHRINKAGE = 0.9  # a round of contraction that leaves this share of every width is the last


class Pieces(NamedTuple):
    """A set of pieces. For each solution of the equation, every state has a piece that holds its part of the solution.

    Attributes:
        row: int [piece], the state and P1's best response in it.
        interval: int [piece, k], the number of the interval of each coordinate.
        lower: float [piece, k], the lower ends of a box within those intervals.
        upper: float [piece, k], its upper ends.
        floor: float [piece, b], the least probability of each of P2's actions.
    """

    row: np.ndarray
    interval: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    floor: np.ndarray

    @property
    def corners(self) -> np.ndarray:
        """[piece, corner, b]: the extreme mixed actions above the floor."""
        free = 1 - self.floor.sum(axis=1)
        return self.floor[:, None] + free[:, None, None] * np.eye(self.floor.shape[1])

    @property
    def extents(self) -> Box:
        """[interval]: the ends of each interval, which are the farthest that its pieces reach."""
        return _extremes_by_group(self.interval, self.lower, self.upper)

    @property
    def widths(self) -> np.ndarray:
        """[piece, k]: the widths of each piece's intervals."""
        lower, upper = self.extents
        return (upper - lower)[self.interval]

    def select(self, mask: np.ndarray) -> "Pieces":
        """Returns a copy of the pieces where `mask` is true."""
        return Pieces(*(field[mask] for field in self))

    def halve(self, chosen: np.ndarray) -> "Pieces":
        """Splits the intervals of the mask `chosen`, and with them their pieces. The halves cover what was split."""
        count = len(chosen)
        middles = np.mean(self.extents, axis=0)
        pieces = self
        for k in range(self.interval.shape[1]):
            # A new interval's number is its parent's plus a multiple of `count`.
            split = chosen[pieces.interval[:, k] % count]
            below = pieces.select(split)
            above = pieces.select(split)
            middle = middles[below.interval[:, k] % count]
            below.upper[:, k] = np.minimum(below.upper[:, k], middle)
            above.lower[:, k] = np.maximum(above.lower[:, k], middle)
            if k == 0:  # each half of an interval of the gain takes its own copy of the other intervals
                above.interval[:] += 2 * count
            else:
                above.interval[:, k] += count

            fields = zip(pieces.select(~split), below, above, strict=True)
            pieces = Pieces(*(np.concatenate(parts) for parts in fields))
        return pieces.drop_empty()

    def drop_empty(self) -> "Pieces":
        """Returns the pieces that are not empty, with their intervals numbered afresh."""
        pieces = self.select((self.lower <= self.upper).all(axis=1) & (self.floor.sum(axis=1) <= 1))
        _, interval = np.unique(pieces.interval, return_inverse=True)
        return pieces._replace(interval=interval.reshape(pieces.lower.shape))


class _SpanningTree(NamedTuple):
    """A spanning tree of the likeliest moves, rooted at state 0. Coordinate s > 0 is h(s) − h(parent of s).

    Attributes:
        order: int [state], the states outwards from the root.
        parent: int [state].
        depth: The number of states on the longest path from the root.
        slope: float [cell, coordinate], the slopes of the advantages.
        depends: bool [state, coordinate], whether some cell of the state has a slope in the coordinate.
    """

    order: np.ndarray
    parent: np.ndarray
    depth: int
    slope: np.ndarray
    depends: np.ndarray

    @classmethod
    def of(cls, equation: Equation) -> "_SpanningTree":
        from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

        moves = np.add.reduceat(equation.transition, equation.cell_start[:-1])
        lengths = (moves + moves.T > 0) / (1 + moves + moves.T)
        order, parent = breadth_first_order(minimum_spanning_tree(lengths), 0, directed=False)

        in_subtree = np.eye(len(order), dtype=bool)  # [state, root of the subtree]
        for state in order[1:]:
            in_subtree[state] |= in_subtree[parent[state]]
        slope = np.column_stack([-equation.duration, equation.drift(in_subtree[:, 1:])])
        return cls(
            order=order,
            parent=np.maximum(parent, 0),
            depth=in_subtree.sum(axis=1).max(),
            slope=slope,
            depends=np.logical_or.reduceat(slope != 0, equation.cell_start[:-1]),
        )


class Cover:
    """The optimality equation in the coordinates of a spanning tree, and the operations that shrink its pieces.

    All states are padded to one shape, with copies of an action and with a last coordinate that is always 0.

    Attributes:
        order: int [state], the states outwards from the root of the tree.
        is_long: Whether the tree is at least half as deep as there are states.
        most_pieces: The greatest number of pieces that the linear programs can take.
        state: int [row].
        coordinates: int [row, k], the coordinates on which the row's state depends.
        cells: int [row, b].
        advantages: float [row, b, k + 1], the slopes in those coordinates and then the constant.
        rounding_error: float [row, k + 1], bounds the error in each of those coefficients of a constraint.
    """

    @classmethod
    def of(cls, equation: Equation) -> "Cover | None":
        """Returns the cover, or None if its pieces would be too like whole boxes to be of use, or too many."""
        states = len(equation.states)
        if states <= _FEW_STATES:
            return None

        tree = _SpanningTree.of(equation)
        rows = equation.rows.max()
        columns = equation.columns.max()
        coordinates = tree.depends.sum(axis=1).max()
        terms = coordinates + 1
        most_columns = min(_MOST_COLUMNS, _MOST_ENTRIES // (2 * rows * max(columns, terms)))
        most_pieces = most_columns // (columns * terms)
        if coordinates > _MOST_DENSITY * states or len(equation.game_rows) > most_pieces:
            return None
        return cls(equation, tree, most_pieces)

    def __init__(self, equation: Equation, tree: _SpanningTree, most_pieces: int) -> None:
        states = len(tree.order)
        self.order = tree.order
        self.is_long = tree.depth >= states / 2
        self.most_pieces = most_pieces
        self._parent = tree.parent

        padding = states  # the number of the coordinate that is always 0
        most_coordinates = tree.depends.sum(axis=1).max()
        coordinates = np.sort(np.where(tree.depends, np.arange(states), padding))[:, :most_coordinates]
        padded_states = (coordinates[:, -1] == padding).sum()
        self._dependants = np.append(tree.depends.sum(axis=0), padded_states)  # [coordinate]: how many states

        state = group_of_items(equation.row_start)
        self.state = state
        self.coordinates = coordinates[state]
        p2_actions = np.minimum(np.arange(equation.columns.max()), equation.columns[state, None] - 1)
        self.cells = equation.row_cell_start[:-1, None] + p2_actions
        slope = np.pad(tree.slope, [(0, 0), (0, 1)])
        own_slopes = slope[self.cells[..., None], self.coordinates[:, None]]
        self.advantages = np.dstack([own_slopes, equation.reward[self.cells]])

        action = np.arange(len(state)) - equation.row_start[state]
        rotated = (action[:, None] + np.arange(equation.rows.max())) % equation.rows[state, None]
        self._rivals = equation.row_start[state, None] + rotated  # [row, a]: the rows of its state, itself first

        terms = states + self.cells.shape[1]
        largest = np.abs(self.advantages).max(axis=1)[self._rivals].max(axis=1)
        self.rounding_error = _ROUNDING * terms * largest
        self.rounding_error[:, -1] += _ROUNDING + equation.rounding_error

    def constraints(self, pieces: Pieces) -> np.ndarray:
        """Returns [piece, constraint, corner, k + 1]: the coefficients of the optimality equation at each corner.

        The constraints say that the action's advantage is at least 0, that it is at most 0, and that no other action's
        is greater. Each holds as `mean @ (u, 1) <= 0`, for the mean over the corners that gives P2's mixed action.
        """
        rivals = self.advantages[self._rivals[pieces.row]]
        own = rivals[:, :1]
        return pieces.corners[:, None] @ np.concatenate([-own, own, rivals[:, 1:] - own], axis=1)

    def first_pieces(self, box: Box, deadline: Deadline) -> Pieces:
        """Returns a piece for each action that can be a best response, given a box that holds the gain and bias."""
        least_bias = np.append(0.0, box.lower[1:])
        greatest_bias = np.append(0.0, box.upper[1:])
        least_difference = least_bias - greatest_bias[self._parent]
        greatest_difference = greatest_bias - least_bias[self._parent]
        lower = np.concatenate([box.lower[:1], least_difference[1:], [0]])
        upper = np.concatenate([box.upper[:1], greatest_difference[1:], [0]])

        pieces = Pieces(
            row=np.arange(len(self.state)),
            interval=self.coordinates,
            lower=lower[self.coordinates],
            upper=upper[self.coordinates],
            floor=np.zeros(self.cells.shape),
        )
        return self.contract(pieces.drop_empty(), 10 * len(self.order), deadline)

    def contract(self, pieces: Pieces, rounds: int, deadline: Deadline) -> Pieces:
        """Shrinks the pieces for at most so many rounds, and drops those that become empty. No solution is lost."""
        for _ in range(rounds):
            before = pieces
            pieces = self._intersect_states(self._apply_constraints(pieces))
            if deadline.passed:
                break
            if len(pieces.row) == len(before.row):
                widths = pieces.upper - pieces.lower
                if (widths >= _LEAST_SHRINKAGE * (before.upper - before.lower)).all():
                    break
        return pieces

    def _apply_constraints(self, pieces: Pieces) -> Pieces:
        """Removes from each piece, by interval arithmetic, what its own constraints rule out."""
        constraints = self.constraints(pieces)
        # That no rival has a positive advantage follows from the rest, but interval arithmetic would not see it.
        constraints = np.concatenate([constraints, constraints[:, 2:] + constraints[:, 1:2]], axis=1)
        rounding_error = self.rounding_error[pieces.row, None, None]
        slope = constraints[..., :-1]
        slope_error = rounding_error[..., :-1]
        constant = constraints[..., -1] - rounding_error[..., -1]

        with np.errstate(all="ignore"):  # an end may be infinite
            terms = _least_terms(slope, slope_error, pieces)
            least = terms.sum(axis=-1) + constant  # [piece, constraint, corner]
            lower, upper = _feasible_ends(slope, slope_error, constant, terms, least)
            shares = _least_shares(least)

        free = 1 - pieces.floor.sum(axis=1, keepdims=True)
        return pieces._replace(
            lower=np.maximum(pieces.lower, lower),
            upper=np.minimum(pieces.upper, upper),
            floor=pieces.floor + free * shares * (1 - _FLOOR_ROUNDING),
        ).drop_empty()

    def _intersect_states(self, pieces: Pieces) -> Pieces:
        """Keeps only that part of each interval for which every state that depends on it has a piece.

        Claim: no solution is lost, since a solution has one value of each coordinate, which all those states share.
        """
        states = len(self.order)
        interval = pieces.interval

        # Group the pieces by interval and state, and find how far each group reaches.
        keys, group = np.unique(interval * states + self.state[pieces.row, None], return_inverse=True)
        group_interval = keys // states
        reach = _extremes_by_group(group.reshape(interval.shape), pieces.lower, pieces.upper)

        # An interval keeps the least of its groups' upper ends, and the greatest of their lower ends.
        upper, lower = _extremes_by_group(group_interval, reach.upper, reach.lower)
        lacks_a_state = np.bincount(group_interval)[interval] < self._dependants[self.coordinates[pieces.row]]
        pieces = pieces._replace(
            lower=np.maximum(pieces.lower, lower[interval]),
            upper=np.minimum(pieces.upper, upper[interval]),
        )
        return pieces.select(~lacks_a_state.any(axis=1)).drop_empty()


def _least_terms(slope: np.ndarray, slope_error: np.ndarray, pieces: Pieces) -> np.ndarray:
    """Returns [piece, constraint, corner, k]: the least of slope × u(k) over the piece, allowing for the error."""
    at_ends = []
    for ends in (pieces.lower, pieces.upper):
        end = ends[:, None, None]
        term = (slope - slope_error * np.sign(end)) * end
        at_ends.append(np.where(np.isnan(term), 0, term))  # a slope of exactly 0 at an infinite end
    return np.minimum(*at_ends)


def _feasible_ends(
    slope: np.ndarray, slope_error: np.ndarray, constant: np.ndarray, terms: np.ndarray, least: np.ndarray
) -> Box:
    """Returns [piece, k]: ends between which each coordinate must lie.

    Proof: a constraint that holds at a mixture of the corners holds at some corner. There, slope × u(k) is at most
    minus the constant and the least of the other terms. So each constraint allows the union over its corners, and the
    piece keeps the intersection over its constraints.
    """
    limit = -(_combine_others(terms, np.add, neutral=0.0) + constant[..., None]) / slope
    limit += np.abs(limit) * 2 * slope_error / slope  # outwards, by the error in the slope
    has_sign = np.abs(slope) > 2 * slope_error
    never_holds = least[..., None] > 0

    upper = np.where(has_sign & (slope > 0), limit, np.inf)
    upper = np.where(never_holds, -np.inf, upper)
    lower = np.where(has_sign & (slope < 0), limit, -np.inf)
    lower = np.where(never_holds, np.inf, lower)
    return Box(lower.min(axis=2).max(axis=1), upper.max(axis=2).min(axis=1))


def _least_shares(least: np.ndarray) -> np.ndarray:
    """Returns [piece, corner]: the least share that each corner must have, by the proof of `relax._raise_floor`."""
    others = _combine_others(least, np.minimum, neutral=np.inf)
    share = 1 / (1 - np.minimum(least, 0) / others)
    return np.where((others > 0) & (least > -np.inf), share, 0).max(axis=1)


def _extremes_by_group(group: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Box:
    """Returns, for each group, the least of `lower` and the greatest of `upper`. All three arrays have one shape."""
    groups = group.max() + 1
    box = Box(np.full(groups, np.inf), np.full(groups, -np.inf))
    np.minimum.at(box.lower, group.ravel(), lower.ravel())
    np.maximum.at(box.upper, group.ravel(), upper.ravel())
    return box


def _combine_others(values: np.ndarray, combine: np.ufunc, neutral: float) -> np.ndarray:
    """Replaces each entry by the combination of all the other entries along the last axis."""
    itself = np.eye(values.shape[-1], dtype=bool)
    return combine.reduce(np.where(itself, neutral, values[..., None, :]), axis=-1)
