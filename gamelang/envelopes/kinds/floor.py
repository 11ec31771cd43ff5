"""A lower end for `cbe` and `cbe-feasible`, for use where their search fell short."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.cbe_state import ConvexStateBased
from gamelang.model.bracket import Bracket
from gamelang.support.progress import Deadline

_NEGLIGIBLE = 0.02  # of a gap that stays open: the floor need not be known any better


class Floor:
    """Both envelopes are at least `cbe-state`. They are also at least the game's value, whatever y counts."""

    def __init__(self, responses: BestResponses) -> None:
        self._responses = responses

    def raise_lower_end(
        self,
        level: EnvelopeValue,
        ask: Callable[[ConvexStateBased, float], EnvelopeValue] | None,
        tolerance: float,
        deadline: Deadline,
    ) -> EnvelopeValue:
        """Raises the lower end of a bracket that has not converged.

        Args:
            level: The search's answer.
            ask: Puts the same question to `cbe-state`, with a tolerance. Without it, the game's value is used.
            tolerance: The gap that counts as converged.
            deadline: If it has passed, the game's value is used.
        """
        if level.bracket is None or level.bracket.converged:
            return level

        units = self._responses.units
        if ask and self._responses.frequencies.counts == "actions" and not deadline.passed:
            floor = self._ask_as_finely_as_helps(ask, level.bracket, tolerance, deadline)
        else:
            floor = units.bracket(self._responses.value(deadline), units.top, tolerance)

        upper = level.bracket.upper
        lower = max(level.bracket.lower, floor.lower - units.margin * units.range)
        lower = min(lower, upper)
        converged = units.is_narrow(float(units.rate(lower)), float(units.rate(upper)), tolerance)
        return replace(level, bracket=Bracket(lower, upper, converged))

    def _ask_as_finely_as_helps(
        self,
        ask: Callable[[ConvexStateBased, float], EnvelopeValue],
        known: Bracket,
        tolerance: float,
        deadline: Deadline,
    ) -> Bracket:
        """Brackets `cbe-state` to a small share of the gap that it leaves below the upper end of `known`."""
        units = self._responses.units
        upper = min(float(units.rate(known.upper)), units.top)
        aim = max(tolerance, _NEGLIGIBLE * min(upper - float(units.rate(known.lower)), 1.0))
        lower = -math.inf
        while True:
            floor = ask(self._cbe_state, aim).bracket
            assert floor is not None
            lower = max(lower, floor.lower)
            open_gap = upper - float(units.rate(max(floor.upper, known.lower)))
            # An upper end beyond the window tells nothing, since the answer in a wider window may have a close one.
            finer = tolerance if open_gap > 1 else max(tolerance, _NEGLIGIBLE * open_gap)
            is_fine_enough = aim == tolerance or tolerance < finer > aim / 2
            if is_fine_enough or not floor.converged or deadline.passed:
                return replace(floor, lower=lower)
            aim = finer

    @cached_property
    def _cbe_state(self) -> ConvexStateBased:
        return ConvexStateBased(self._responses.game, window=self._responses.units.window)
