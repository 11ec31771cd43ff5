"""The guarantee against an automaton, for the envelopes that have no search over a polytope of frequencies."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gamelang.envelopes.core.automata import AutomatonWitness
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Units
from gamelang.envelopes.kinds.bayes import Bayes
from gamelang.envelopes.kinds.registry import attainability
from gamelang.model.bracket import Bracket
from gamelang.solvers.structure import structure
from gamelang.support.lazy import import_from
from gamelang.support.progress import Deadline


class Sandwiched(ScaledEnvelope):
    """An envelope whose least level lies between that of a lower envelope and its own levels at some points.

    Attributes:
        lies_above: The lower envelope, as "module:Class" in this package, or None if there is none.
        is_bayes_in_one_state: Whether it equals `bayes` in every game of one state, also with durations.
    """

    lies_above: str | None = "cbe_state:ConvexStateBased"
    is_bayes_in_one_state = False

    def least_over(
        self, target: Target, known: Sequence[np.ndarray], tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Asks `bayes` if that is the same envelope. Otherwise the `known` points give the upper end."""
        if self._is_bayes:
            return Bayes(self.game).least_over(target, known, tolerance, deadline)

        upper = np.inf
        witness = None
        for frequencies in reversed(known):
            level = self.at_in_window(frequencies, tolerance, deadline.share(0.25))
            if level.in_domain and level.moved_to is None and level.bracket and level.bracket.upper < upper:
                upper = level.bracket.upper
                witness = AutomatonWitness(frequencies, level.witness)
            if deadline.passed:
                break

        units = Units(self.game, window=self.window)
        floor = units.unknown().bracket
        if self._lower_envelope is not None:
            floor = self._lower_envelope.least_over(target, known, tolerance, deadline).bracket or floor
        assert floor is not None
        lower = min(floor.lower, upper)
        converged = upper < np.inf and units.is_narrow(float(units.rate(lower)), float(units.rate(upper)), tolerance)
        return EnvelopeValue(True if witness else None, Bracket(lower, upper, converged), witness)

    @cached_property
    def _is_bayes(self) -> bool:
        """Where P1 affects neither transitions nor durations, a best response is the best action in each state."""
        counts = self.frequencies.counts
        if self.game.states == 1 and counts == "actions" and self.is_bayes_in_one_state:
            return True
        return structure(self.game).anchor is not None and attainability("bayes", self.game, counts).attainable

    @cached_property
    def _lower_envelope(self) -> Any:
        if self.lies_above is None or structure(self.game).anchor is None or self.frequencies.counts != "actions":
            return None
        # It is imported by name, since it may import this envelope's module.
        envelope_class = import_from("gamelang.envelopes.kinds", self.lies_above)
        return envelope_class(self.game, self._ties, "actions", self.window)
