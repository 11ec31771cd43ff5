"""A lower end for `cbe` and `cbe-feasible`, for use where their search fell short."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.cbe_state import ConvexStateBased
from gamelang.model.bracket import Bracket
from gamelang.support.progress import Deadline


class Floor:
    """Both envelopes are at least `cbe-state`. They are also at least the game's value, whatever y counts."""

    def __init__(self, responses: BestResponses) -> None:
        self._responses = responses

    def raise_lower_end(
        self,
        level: EnvelopeValue,
        ask: Callable[[ConvexStateBased], EnvelopeValue] | None,
        tolerance: float,
        deadline: Deadline,
    ) -> EnvelopeValue:
        """Raises the lower end of a bracket that has not converged.

        Args:
            level: The search's answer.
            ask: Puts the same question to `cbe-state`. Without it, the game's value is used.
            tolerance: The gap that counts as converged.
            deadline: If it has passed, the game's value is used.
        """
        if level.bracket is None or level.bracket.converged:
            return level

        units = self._responses.units
        if ask and self._responses.frequencies.counts == "actions" and not deadline.passed:
            floor = ask(self._cbe_state).bracket
        else:
            floor = units.bracket(self._responses.value(deadline), units.top, tolerance)
        assert floor is not None

        upper = level.bracket.upper
        lower = max(level.bracket.lower, floor.lower - units.margin * units.range)
        lower = min(lower, upper)
        converged = units.is_narrow(float(units.rate(lower)), float(units.rate(upper)), tolerance)
        return replace(level, bracket=Bracket(lower, upper, converged))

    @cached_property
    def _cbe_state(self) -> ConvexStateBased:
        return ConvexStateBased(self._responses.game, window=self._responses.units.window)
