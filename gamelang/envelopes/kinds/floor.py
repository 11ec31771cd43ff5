"""The lower end of `cbe` or `cbe-feasible` where the search for it fell short."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.cbe_state import ConvexStateBased
from gamelang.model.bracket import Bracket
from gamelang.support.progress import Deadline


class Floor:
    """Both are at least `cbe-state`; and at least the game's value, which serves where y counts something else."""

    def __init__(self, replies: BestResponses) -> None:
        self._replies = replies

    def under(
        self,
        level: EnvelopeValue,
        ask: Callable[[ConvexStateBased], EnvelopeValue],
        tolerance: float,
        deadline: Deadline,
    ) -> EnvelopeValue:
        """`ask` puts the question that gave this level to another envelope."""
        if level.bracket is None or level.bracket.converged:
            return level
        units, upper = self._replies.units, level.bracket.upper
        if self._replies.frequencies.counts == "actions" and not deadline.passed:
            floor = ask(self._by_state).bracket
        else:
            floor = units.bracket(self._replies.value(deadline), units.top, tolerance)
        assert floor is not None
        lower = min(max(level.bracket.lower, floor.lower - units.margin * units.range), upper)
        converged = units.is_narrow(float(units.rate(lower)), float(units.rate(upper)), tolerance)
        return replace(level, bracket=Bracket(lower, upper, converged))

    @cached_property
    def _by_state(self) -> ConvexStateBased:
        return ConvexStateBased(self._replies.game, window=self._replies.units.window)
