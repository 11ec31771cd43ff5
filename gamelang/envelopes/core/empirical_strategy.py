"""What frequencies show of P2's strategy, and the stationary play that produces them against it."""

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
    if counts == "signals":
        raise GamelangError(
            f"`{name}` reads the opponent's strategy from the frequencies, and signals hide it; use `{instead}`"
        )


class EmpiricalStrategy:
    """`solved` is the game with P2 held to what is shown. States beyond the anchor's reach count as unvisited."""

    def __init__(
        self,
        replies: BestResponses,
        holding: RestrictedGame,
        frequencies: np.ndarray,
        tolerance: float,
        deadline: Deadline,
    ) -> None:
        self._replies, self._frequencies, self._g = replies, frequencies, replies.seen(frequencies)[0]
        shares = np.bincount(replies.frequencies.state, frequencies) * replies.recurrent
        self._visited, self.solved = shares > 0, holding.among(self._g, shares, tolerance, deadline)

    def optimal_point(self, deadline: Deadline) -> Point | None:
        """That of the optimal strategies, if it has the frequencies. This spares a large game its linear program."""
        point = self._replies.played(Pair(*self.solved.saddle), deadline)
        return point if point and point.distance(self._frequencies) <= EXACT else None

    @cached_property
    def flows(self) -> FlowPolytope:
        """P1's ways to keep play in the states visited."""
        flows = FlowPolytope.of(self._replies.frequencies, self._g)
        return flows.using(self._visited[flows.state] & (~self._visited @ flows.balance == 0))

    def nearest(self, flows: FlowPolytope, deadline: Deadline) -> tuple[Point | None, bool]:
        """`FlowPolytope.nearest` for some of those ways, as the point of a pair that is optimal in the other states."""
        flow, outside = flows.nearest(self._frequencies, deadline)
        if flow is None:
            return None, outside
        dynamics, (f, g, _) = self._replies.game.dynamics, self.solved.saddle
        start = np.bincount(flows.state, flow, len(self._visited))
        totals = start.repeat(dynamics.rows)
        f = np.divide(np.bincount(flows.way, flow, len(f)), totals, out=f.copy(), where=totals > 0)
        return self._replies.point(Pair(f, g, start), flows.cells @ flow), False
