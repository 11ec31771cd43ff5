"""A lower end for the guarantee in a game that is too large for branch and bound, by ruling out P1's poor actions.

Every pair has an occupation measure that obeys flow balance, and the conditions that `differences` proves. The least
rate of such measures is a linear program. See "Differences in bias" in docs/internals/certification.md.
"""

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.hull import Cut
from gamelang.envelopes.core.master import DURATION, Master, SideConstraints, Target
from gamelang.envelopes.core.units import least_rate_of
from gamelang.envelopes.pricing.differences import BiasDifferences
from gamelang.envelopes.pricing.equation import Equation
from gamelang.model.game import Game
from gamelang.support.progress import Deadline

_LEAST_STATES = 13  # with fewer, branch and bound does better
_MOST_CELLS_BY_COORDINATES = 3 * 10**6  # the size of the dense arrays
_MOST_COUPLING_WORK = 2 * 10**9  # about how many operations one round of coupling may take
_GREATEST_COEFFICIENT = 1e6  # a condition with a greater one says next to nothing, and would trouble the solver
_SHARE_FOR_SPAN = 0.3  # of the time
_SHARE_FOR_TIGHTENING = 0.7  # of what is then left
_PENALTY = 1e3  # for missing the target
_ROUNDING = 1e-12  # in a cell's cost, as a share of the sizes of its terms


def suits_elimination(game: Game, coordinates: int) -> bool:
    """Returns whether a game, whose frequencies have so many coordinates, has a size and a sparsity that suit."""
    dynamics = game.dynamics
    columns = int(dynamics.columns.max())
    padded_cells = game.states * int(dynamics.rows.max()) * columns
    outcomes = min(len(dynamics.successor) / game.cells, game.states)
    coupling_work = padded_cells * game.states * columns * outcomes**3 / 3
    is_small = padded_cells * (coordinates + game.states) <= _MOST_CELLS_BY_COORDINATES
    return game.states >= _LEAST_STATES and is_small and coupling_work <= _MOST_COUPLING_WORK


class Elimination:
    """Proves lower bounds on the rate over targets. The bounds on the bias are kept from one target to the next.

    Args:
        responses: The game.
        least_gain: A lower bound on the game's value, and so on the gain of every best response.
    """

    def __init__(self, responses: BestResponses, least_gain: float) -> None:
        self._responses = responses
        self._equation = Equation(responses)
        self._differences = BiasDifferences(self._equation, least_gain)

    def least_rate(self, target: Target, deadline: Deadline) -> float:
        """Returns a lower bound, perhaps −∞, on the rate of the hull's points with frequencies in a dense target."""
        cut = self.cut(target, deadline)
        if cut is None:
            return -np.inf

        # The weights on the frequencies add at most 0 on the target, so there r − ρτ is at least the cut's bound.
        responses = self._responses
        shortest_stage = responses.frequencies.least_per_coordinate(responses.units.duration)
        return float(least_rate_of(cut.bound, (shortest_stage @ target.counted).min()) - cut.weights[DURATION])

    def cut(self, target: Target, deadline: Deadline) -> Cut | None:
        """Returns the cut that suits a dense target, or None if the bias has no bound or the program was not solved.

        Claim: the cut holds for any duals. A pair plays only allowed actions, its flows balance and its conditions
        hold. So the priced constraints do not raise its mean cost, which is then at least that of the cheapest cell.
        """
        if not self._differences.bound_span(deadline.share(_SHARE_FOR_SPAN)):
            return None
        self._differences.tighten(deadline.share(_SHARE_FOR_TIGHTENING))
        if deadline.passed:
            return None

        cells, side = self._constraints()
        vectors = self._responses.vectors(self._equation.cells[cells])
        master = Master(target, rated=True, side=side, magnitude=self._responses.units.magnitude)
        solution = master.solve(vectors, _PENALTY, deadline)
        if solution is None:
            return None

        prices = solution.side_prices.copy()
        prices[side.equations :] = np.minimum(prices[side.equations :], 0)
        costs = vectors @ solution.weights - prices @ side.matrix
        sizes = np.abs(vectors) @ np.abs(solution.weights) + np.abs(prices) @ abs(side.matrix)
        return Cut(solution.weights, float((costs - _ROUNDING * sizes).min()), [])

    def _constraints(self) -> tuple[np.ndarray, SideConstraints]:
        """Returns the cells of the allowed actions, which are the variables, and the constraints on their shares."""
        from scipy.sparse import csr_array, vstack

        equation = self._equation
        differences = self._differences
        is_unpadded = np.arange(differences.cells.shape[2]) < equation.columns[:, None, None]
        is_variable = differences.allowed[:, :, None] & is_unpadded
        cells = differences.cells[is_variable]
        variable = is_variable.cumsum().reshape(is_variable.shape) - 1

        coefficients = differences.conditions()
        can_bind = (coefficients.min(axis=3) < 0) & (np.abs(coefficients).max(axis=3) < _GREATEST_COEFFICIENT)
        state, action, condition = np.nonzero(can_bind & differences.allowed[:, :, None])
        row, b = np.nonzero(is_variable[state, action])
        entries = coefficients[state, action, condition][row, b]
        conditions = csr_array((entries, (row, variable[state, action][row, b])), (len(state), len(cells)))

        states = len(equation.states)
        balance = csr_array(equation.drift(np.eye(states, dtype=bool))[cells].T)
        return cells, SideConstraints(vstack([balance, -conditions]), states)
