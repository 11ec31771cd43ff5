"""Reads P2's strategy from frequencies, and looks for stationary play of P1 that produces them against it."""

from functools import cached_property

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses, Pair
from gamelang.envelopes.core.envelope import EXACT
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Point
from gamelang.envelopes.core.restricted_game import RestrictedGame
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline


def refuse_signals(counts: str, name: str, instead: str) -> None:
    """Raises an error that recommends the envelope `instead`, if the envelope `name` is asked to count signals."""
    if counts == "signals":
        raise GamelangError(
            f"`{name}` reads the opponent's strategy from the frequencies, and signals hide it; use `{instead}`"
        )


class EmpiricalStrategy:
    """P2's empirical strategy g at one point y. States that the anchor does not lead to count as unvisited.

    Args:
        responses: The game.
        restricted_game: The same game, for solving with P2's strategy fixed in some states.
        frequencies: The point y.
        tolerance: The gap to aim for in `solution`.
        deadline: For `solution`.

    Attributes:
        solution: That of the game in which P2 must play g in the visited states, and P1 picks one of them to start in.
    """

    def __init__(
        self,
        responses: BestResponses,
        restricted_game: RestrictedGame,
        frequencies: np.ndarray,
        tolerance: float,
        deadline: Deadline,
    ) -> None:
        self._responses = responses
        self._frequencies = frequencies
        self._g, _ = responses.frequencies.opponent_strategy(frequencies)
        shares = np.bincount(responses.frequencies.state, frequencies) * responses.recurrent
        self._visited = shares > 0
        self.solution = restricted_game.solve_from_best_state(self._g, shares, tolerance, deadline)

    def optimal_point(self, deadline: Deadline) -> Point | None:
        """Returns the point of the optimal strategies, if its frequencies are y. This can spare a linear program."""
        point = self._responses.evaluate(Pair(*self.solution.saddle), deadline)
        if point is not None and point.distance(self._frequencies) <= EXACT:
            return point
        return None

    @cached_property
    def flows(self) -> FlowPolytope:
        """The flows against g that use only the actions of P1 that keep play in the visited states."""
        flows = FlowPolytope.of(self._responses.frequencies, self._g)
        never_leaves = ~self._visited @ flows.balance == 0
        return flows.using(self._visited[flows.state] & never_leaves)

    def nearest_point(self, flows: FlowPolytope, deadline: Deadline) -> tuple[Point | None, bool]:
        """Finds the flow nearest to y, and turns it into a pair that is optimal in the states without flow.

        Args:
            flows: `self.flows`, or a part of it.
            deadline: When to give up.

        Returns:
            The pair's point, or None if no flow was found within `ROUNDING` of y; and whether y is proved to be
            outside the polytope.
        """
        flow, is_outside = flows.nearest(self._frequencies, deadline)
        if flow is None:
            return None, is_outside

        optimal_f, g, _ = self.solution.saddle
        state_shares = np.bincount(flows.state, flow, len(self._visited))
        action_shares = np.bincount(flows.original_index, flow, len(optimal_f))
        totals = state_shares.repeat(self._responses.game.dynamics.rows)
        f = np.divide(action_shares, totals, out=optimal_f.copy(), where=totals > 0)
        return self._responses.point(Pair(f, g, state_shares), flows.cells @ flow), False
