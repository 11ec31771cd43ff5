"""Builds ever smaller polytopes that enclose the hull of best-response pairs, from the pieces of a `Cover`.

These are steps 3 to 5 of the enclosure in docs/internals/certification.md. A pair spends its stages in pieces that
agree on the coordinates u. Play leaves each subtree as often as it enters it, and that stays so when the stages are
weighted by any function of u. The polytope asks for this balance within each interval of the subtree's coordinate,
weighted by 1, by that coordinate and by the gain. Narrower intervals make the polytope smaller.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.master import Master, SideConstraints, Target
from gamelang.envelopes.pricing.box import Box
from gamelang.envelopes.pricing.cover import Cover, Pieces
from gamelang.envelopes.pricing.equation import Equation
from gamelang.support.progress import Deadline

_PENALTY = 1e3  # on missing the target, when the master program minimises a rate
_GROWTH = 0.6  # about this share of the pieces is split in one round
_CONTRACTION_ROUNDS = 10
_NEGLIGIBLE_ERROR = 1e-11
_LEAST_ERROR_SHARE = 1e-3  # an interval is not split if its error is below this share of the greatest
_ROUNDING = 1e-13  # in a reduced cost, for each unit of the prices that enter it
_SMALLEST_SCALE = 1e-9
_SMALLEST_MASS = 1e-12  # is given to every piece, so that any may be drawn
_CLASH_PENALTY = 100  # on the logarithm of a piece's chance, for each interval that disagrees with those drawn before


class Enclosure(NamedTuple):
    """A cut from one polytope, and the polytope's best point.

    Attributes:
        weights: float [2 + frequency]. All over the hull, `weights @ vector >= bound`.
        bound: See `weights`.
        pieces: Those from which the polytope was built.
        mass: float [piece, b], the share of the stages that the best point spends in each piece and action of P2's.
    """

    weights: np.ndarray
    bound: float
    pieces: Pieces
    mass: np.ndarray


def enclosures(
    responses: BestResponses,
    equation: Equation,
    cover: Cover,
    box: Box,
    target: Target,
    rated: bool,
    deadline: Deadline,
) -> Iterator[Enclosure]:
    """Yields cuts: each round solves the master program over a polytope, and refines the pieces at its solution.

    Args:
        responses: Gives the vector (reward, duration, frequencies) of each cell.
        equation: The game.
        cover: The cover of `equation`.
        box: Holds the gain and bias of every best response.
        target: With `rated`, describes the master program, as in `core.master.Master`.
        deadline: The rounds stop when it is near, when there are too many pieces, or when no interval is worth
            splitting. There are none if some coordinate has no finite bound.
    """
    pieces = cover.first_pieces(box, deadline)
    if not np.isfinite(pieces.extents).all():
        return
    first_widths = np.ones(len(cover.order) + 1)  # [coordinate]
    first_widths[cover.coordinates[pieces.row]] = np.maximum(pieces.widths, _SMALLEST_SCALE)

    while len(pieces.row) <= cover.most_pieces and not deadline.passed:
        remaining_before = deadline.remaining
        polytope = _Polytope(cover, pieces, len(equation.cells))
        vectors = polytope.cell_shares.T @ responses.vectors(equation.cells)
        mix = Master(target, rated, polytope.side).solve(vectors, _PENALTY if rated else 1.0, deadline)
        if mix is None:
            return
        seconds = remaining_before - deadline.remaining

        solution = mix.shares.reshape(polytope.variables.shape)
        mass = np.einsum("pc,pcb->pb", solution[..., -1], pieces.corners)
        bound = polytope.least_cost(vectors @ mix.weights, mix.side_prices)
        yield Enclosure(mix.weights, bound, pieces, mass)

        moments = np.einsum("pcv,pvk->pk", solution, polytope.position)
        widths = pieces.widths / first_widths[cover.coordinates[pieces.row]]
        chosen = _intervals_to_halve(pieces, mass.sum(axis=1), moments, widths)
        if not chosen.any() or not deadline.allows(2 * seconds):  # a larger program would not be solved in time
            return
        pieces = cover.contract(pieces.halve(chosen), _CONTRACTION_ROUNDS, deadline)


def _intervals_to_halve(pieces: Pieces, mass: np.ndarray, moments: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Returns bool [interval]. The polytope errs most where it spreads the stages of a wide interval over both ends.

    Args:
        mass: [piece], its share of the stages.
        moments: [piece, k], the mass times its mean position in the interval, which runs from 0 to 1.
        widths: [piece, k], as shares of the first widths.
    """
    interval = pieces.interval.ravel()
    piece_counts = np.bincount(interval)
    total_mass = np.bincount(interval, mass.repeat(moments.shape[1]))
    upper_mass = np.bincount(interval, moments.ravel())
    width = np.bincount(interval, widths.ravel()) / piece_counts
    error = upper_mass * (1 - upper_mass / np.maximum(total_mass, 1e-300)) * width**2

    worst_first = np.argsort(-error)
    pieces_split_before = np.empty_like(piece_counts)
    pieces_split_before[worst_first] = piece_counts[worst_first].cumsum() - piece_counts[worst_first]
    least_error = max(_LEAST_ERROR_SHARE * error.max(), _NEGLIGIBLE_ERROR)
    return (pieces_split_before <= _GROWTH * len(mass)) & (error > least_error)


def draw_starts(
    equation: Equation, cover: Cover, enclosure: Enclosure, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws starts for local search from the best point of an enclosure.

    Each state in turn draws a piece in proportion to its mass, keeping if it can to the intervals drawn so far.

    Returns:
        P1's actions f, int [count, state], and P2's strategies g, float [count, column].
    """
    pieces = enclosure.pieces
    states = len(cover.order)
    log_mass = np.log(enclosure.mass.sum(axis=1) + _SMALLEST_MASS)
    p2_weights = enclosure.mass + _SMALLEST_MASS * pieces.corners.mean(axis=1)

    starts = np.arange(count)[:, None]
    drawn_intervals = np.full((count, states + 1), -1)  # [start, coordinate]
    f = np.empty((count, states), np.int64)
    g = np.zeros((count, len(equation.game_columns)))
    for state in cover.order:
        candidates = np.flatnonzero(cover.state[pieces.row] == state)
        coordinates = cover.coordinates[equation.row_start[state]]
        known = drawn_intervals[:, None, coordinates]
        clashes = ((known >= 0) & (known != pieces.interval[candidates])).sum(axis=2)
        scores = log_mass[candidates] + random.gumbel(size=clashes.shape) - _CLASH_PENALTY * clashes
        chosen = candidates[scores.argmax(axis=1)]  # the Gumbel-max method

        drawn_intervals[:, coordinates] = pieces.interval[chosen]
        row = pieces.row[chosen]
        f[:, state] = row - equation.row_start[state]
        np.add.at(g, (starts, equation.cell_column[cover.cells[row]]), p2_weights[chosen])
    return f, equation.normalise(g)


class _Polytope:
    """The linear constraints that the long-run play of every best-response pair obeys, given the pieces.

    Each corner of each piece has a variable for each coordinate k, and last a variable for its *mass*, which is its
    share of the stages. The variable of k is the mass times how far up the piece's box u(k) lies, from 0 to 1.

    Attributes:
        variables: int [piece, corner, k + 1], the number of each variable.
        cell_shares: Sparse [cell, variable], what each variable adds to the share of the stages in each cell.
        position: float [piece, k + 1, k], what each variable adds to the mass times its position in each interval.
        side: The constraints, for the master program.
    """

    def __init__(self, cover: Cover, pieces: Pieces, cells: int) -> None:
        from scipy.sparse import vstack

        count, size = pieces.interval.shape
        corners = pieces.corners
        self.variables = np.arange(corners[..., 0].size * (size + 1)).reshape(count, -1, size + 1)
        self.cell_shares = self._matrix(corners, cover.cells[pieces.row, None], self.variables[..., -1:], cells)

        # [piece, variable, k + 1]: what each variable adds to the mass times (u, 1)
        diagonal = np.append(pieces.upper - pieces.lower, np.ones((count, 1)), axis=1)
        moments = diagonal[..., None] * np.eye(size + 1)
        moments[:, -1, :-1] = pieces.lower

        extents = pieces.extents
        low = extents.lower[pieces.interval][:, None]
        high = extents.upper[pieces.interval][:, None]
        self.position = (moments[..., :-1] - low * moments[..., -1:]) / np.where(high > low, high - low, 1)

        balance = self._balance_rows(cover, pieces, moments)
        optimality = self._optimality_rows(cover, pieces, moments)
        rows = vstack([balance, optimality, self._box_rows()]).tocsr()
        self.side = SideConstraints(rows, equations=balance.shape[0], block_size=self.variables[0].size)
        self._priced_rows = balance.shape[0] + optimality.shape[0]

    def least_cost(self, costs: np.ndarray, prices: np.ndarray) -> float:
        """Returns a lower bound on the mean cost of a stage over the polytope, which is true for any prices.

        Proof: with the prices of the inequalities clipped to at most 0, subtracting the priced rows raises no point's
        cost. What is left is least when all the mass is at one corner, with each coordinate at its cheaper end.

        Args:
            costs: float [variable].
            prices: float [row of `side`], the duals of the master program.
        """
        rows = self.side.matrix[: self._priced_rows]
        prices = prices[: self._priced_rows].copy()
        inequalities = slice(self.side.equations, None)
        prices[inequalities] = np.minimum(prices[inequalities], 0)

        rounding = _ROUNDING * (np.abs(prices) @ (rows != 0))
        reduced = (costs - prices @ rows - rounding).reshape(self.variables.shape)
        corner_costs = reduced[..., -1] + np.minimum(reduced[..., :-1], 0).sum(axis=-1)
        return float(corner_costs.min())

    def _balance_rows(self, cover: Cover, pieces: Pieces, moments: np.ndarray) -> Any:
        """Returns rows that must be 0: the net flow into a subtree, within each interval of its coordinate.

        Claim: they hold for a pair, because it has one u, and its long-run flow into any set of states is 0.
        """
        from scipy.sparse import vstack

        # The slope of an advantage in a difference of the bias is the net flow into that subtree.
        net_flow = (pieces.corners @ cover.advantages[pieces.row])[:, :, None, 1:-1]
        interval = pieces.interval[:, None, None, 1:]
        intervals = pieces.interval.max() + 1

        by_mass = moments[..., -1:]
        by_own_coordinate = self.position[..., 1:]
        by_gain = self.position[..., :1]
        blocks = [
            self._matrix(net_flow * weight[:, None], interval, self.variables[..., None], intervals)
            for weight in (by_mass, by_own_coordinate, by_gain)
        ]
        return vstack(blocks)

    def _optimality_rows(self, cover: Cover, pieces: Pieces, moments: np.ndarray) -> Any:
        """Returns rows that must be at most 0: each piece's `Cover.constraints` times its mass, less a margin."""
        rows = cover.constraints(pieces) @ moments.swapaxes(1, 2)[:, None]  # [piece, constraint, corner, variable]
        rounding_error = cover.rounding_error[pieces.row]
        sizes = abs(pieces.lower) + abs(pieces.upper)
        margin = rounding_error[:, -1] + (rounding_error[:, :-1] * sizes).sum(axis=1)
        rows[..., -1] -= margin[:, None, None]
        rows /= np.maximum(np.abs(rows).max(axis=(2, 3), keepdims=True), _SMALLEST_SCALE)

        numbers = np.arange(len(rows) * rows.shape[1]).reshape(len(rows), -1, 1, 1)
        return self._matrix(rows, numbers, self.variables[:, None], numbers.size)

    def _box_rows(self) -> Any:
        """Returns rows that must be at most 0: the variable of each coordinate less the mass."""
        coordinates = self.variables[..., :-1]
        mass = self.variables[..., -1:]
        numbers = np.arange(coordinates.size).reshape(coordinates.shape)
        return self._matrix(1.0, numbers, coordinates, numbers.size) - self._matrix(1.0, numbers, mass, numbers.size)

    def _matrix(self, values: Any, row: np.ndarray, variable: np.ndarray, rows: int) -> Any:
        """Builds a sparse matrix [row, variable] from three arrays that broadcast together. Repeated entries add up."""
        from scipy.sparse import csr_array

        values, row, variable = np.broadcast_arrays(values, row, variable)
        used = values != 0
        return csr_array((values[used], (row[used], variable[used])), (rows, self.variables.size))
