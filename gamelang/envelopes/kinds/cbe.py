"""The convex Bayes envelope of Mannor and Shimkin (2002), Definition 3.2, extended to stages of varying duration.

Let C be the closed convex hull of the long-run (reward, duration, y) of the pairs (f, g) in which g is stationary and f
is a best response to it. The envelope at y is the least reward/duration in C at y. Under Assumption 1 it is attainable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.automata import AutomatonWitness
from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EXACT, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Hull, Mixture, Point
from gamelang.envelopes.core.master import FREQUENCIES, Target
from gamelang.envelopes.core.projection import HullProjector, Metric, Projection, require_point
from gamelang.envelopes.core.relaxation import FlowRelaxation
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.bayes import Bayes
from gamelang.envelopes.kinds.floor import Floor
from gamelang.envelopes.kinds.flow_levels import FlowLevels
from gamelang.envelopes.kinds.passive import Passive, is_passive
from gamelang.envelopes.pricing.elimination import Elimination, suits_elimination
from gamelang.envelopes.pricing.pricing import BestResponsePricing, NoSearch, is_searchable, pricing_for
from gamelang.model.game import Game
from gamelang.support.progress import NEVER, Deadline

_FEW_STATES = 5  # up to here, the search is quick enough without the linear programs over flows
_MOST_DENSE_ENTRIES = 4 * 10**6  # in a target that is searched
_ELIMINATION_SHARE = 0.5  # of the time, where a search comes after it
_FEW_COORDINATES = 12  # up to here, least squares on known points is quicker than a quadratic program


@dataclass(frozen=True, eq=False)
class Nearest:
    """How some play stands to the envelope.

    Attributes:
        projection: The play's projection on the target set.
        frequencies: The nearest point of the domain to the play's frequencies that was found.
        level: The envelope at that point.
        is_proved: Whether no point of the domain is nearer by more than the tolerance.
    """

    projection: Projection
    frequencies: np.ndarray
    level: EnvelopeValue
    is_proved: bool


class ConvexBayes(ScaledEnvelope):
    """The envelopes `cbe` and `calibration`. A witness is a `Mixture` of `Pair`s.

    The points and cuts found for one question are kept, so later questions are quicker.
    """

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self._responses = BestResponses(game, ties, counts, window)
        self.frequencies = self._responses.frequencies
        self._closed_form = Passive(self._responses) if is_passive(self._responses) else None
        self._floor = Floor(self._responses)
        self._elimination: Elimination | None = None

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Searches the hull at a point, and falls back on `Floor` for the lower end."""
        level = self.search_at(frequencies, tolerance, deadline.share(self._search_share))
        point = frequencies if level.moved_to is None else level.moved_to
        return self._floor.raise_lower_end(
            level, lambda cbe_state, aim: cbe_state.at_in_window(point, aim, deadline), tolerance, deadline
        )

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Searches the hull over the opponent's frequencies, and falls back on `Floor` for the lower end."""
        level = self.search_guarantee(opponent, tolerance, deadline.share(self._search_share))
        return self._floor.raise_lower_end(
            level, lambda cbe_state, aim: cbe_state.guarantee_in_window(opponent, aim, deadline), tolerance, deadline
        )

    def least_over(
        self, target: Target, known: Sequence[np.ndarray], tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Searches the hull over a target, and falls back on `Floor` for the lower end."""
        if self._closed_form:
            return Bayes(self.game).least_over(target, known, tolerance, deadline)

        level = self._search_target(target, known, tolerance, deadline.share(self._search_share))
        if level.witness is not None:
            level = replace(level, witness=AutomatonWitness(self._frequencies_of(level.witness), level.witness))
        return self._floor.raise_lower_end(
            level, lambda cbe_state, aim: cbe_state.least_over(target, known, aim, deadline), tolerance, deadline
        )

    def _search_target(
        self, target: Target, known: Sequence[np.ndarray], tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        responses = self._responses
        best = None
        for frequencies in reversed(known):
            point = self._suggested_point(frequencies, deadline.share(0.2))
            if point is not None:
                point = self._hull.points[self._hull.index_of(point)]
                if point.distance(frequencies) <= EXACT and (best is None or point.rate < best.rate):
                    best = point

        floor = self._least_rate(target, deadline.share(0.5))
        entries = (target.counted.shape[0] + target.balance.shape[0]) * target.counted.shape[1]
        if self._suits_elimination and entries <= _MOST_DENSE_ENTRIES:
            floor = self._raise_by_elimination(floor, target.dense(), deadline)
        if not is_searchable(self.game) or entries > _MOST_DENSE_ENTRIES:
            return responses.units.undecided(floor) if best is None else responses.level(best, tolerance, lower=floor)
        if best is not None:
            return self._hull.over(target.dense(), best, floor, tolerance, deadline)
        if not self._hull.points:
            point = self._suggested_point(np.asarray(target.counted.mean(axis=1)), deadline)
            if point is None:
                return responses.units.undecided(floor)
            self._hull.add([point])
        return self._hull.over_any(target.dense(), floor, tolerance, deadline)

    def _suggested_point(self, frequencies: np.ndarray, deadline: Deadline) -> Point | None:
        """Returns the point of a best response to P2's empirical strategy, or None if time runs out."""
        return self._responses.against(self.frequencies.opponent_strategy(frequencies)[0], deadline)

    def _least_rate(self, target: Target, deadline: Deadline) -> float:
        """Returns a lower bound on the rate over a target, from the game's value and from flow balance."""
        value = self._responses.value(deadline.share(0.3))
        bound = self._relaxation.bound(target, deadline) if self.game.states > _FEW_STATES else None
        return value if bound is None else max(value, bound.rate)

    def _raise_by_elimination(self, floor: float, target: Target, deadline: Deadline) -> float:
        """Returns the greater of `floor` and the bound that `Elimination` proves over a dense target."""
        if is_searchable(self.game):
            deadline = deadline.share(_ELIMINATION_SHARE)
        if deadline.passed:
            return floor
        if self._elimination is None:
            self._elimination = Elimination(self._responses, self._responses.value(deadline.share(0.2)))
        return max(floor, self._elimination.least_rate(target, deadline))

    def _frequencies_of(self, witness: Mixture) -> np.ndarray:
        """Returns the frequencies of a mixture of points that the hull knows."""
        by_origin = {id(point.origin): point.vector[FREQUENCIES] for point in self._hull.points}
        return np.asarray(witness.shares @ np.array([by_origin[id(origin)] for origin in witness.origins]))

    def search_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes `at_in_window` without `Floor`: from the flows, and then by search if the game is small enough."""
        if self._closed_form:
            return self._closed_form.at(frequencies, tolerance, deadline)

        point = self._suggested_point(frequencies, deadline.share(0.8))
        if not is_searchable(self.game):
            return self._flow_levels.at(frequencies, point, tolerance, deadline)

        from_flows = None
        if self.game.states > _FEW_STATES:
            from_flows = self._flow_levels.at(frequencies, point, tolerance, deadline.share(0.6))
            # A point that had to move may itself be in the domain, which is worth a search that is likely to succeed.
            is_final = from_flows.moved_to is None or not self._pricing.likely_to_prove
            if from_flows.bracket is None or (from_flows.bracket.converged and is_final):
                return from_flows
            if self._flow_levels.cuts:
                self._hull.accept(self._flow_levels.cuts[-1])

        if point is not None:
            self._hull.add([point])
        level = self._hull.at(frequencies, self._responses.value(deadline.share(0.2)), tolerance, deadline)
        return from_flows if from_flows and from_flows.in_domain and level.in_domain is None else level

    def search_guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes `guarantee_in_window` by the search alone."""
        if self._closed_form:
            return self._closed_form.guarantee(opponent, tolerance, deadline)

        responses = self._responses
        point = responses.against(opponent, deadline)
        if point is None:
            return responses.units.unknown()
        if not is_searchable(self.game) and not self._suits_elimination:
            return responses.level(point, tolerance, lower=responses.units.bottom)

        target = FlowPolytope.of(self.frequencies, opponent).reachable(self.game.start).target()
        floor = responses.value(deadline.share(0.2))
        if self._suits_elimination:
            floor = self._raise_by_elimination(floor, target, deadline)
        if not is_searchable(self.game):
            return responses.level(point, tolerance, lower=floor)
        return self._hull.over(target, point, floor, tolerance, deadline)

    def project(
        self, reward: float, duration: float, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Projection:
        """Projects play on the target set: C, and all that differs from it only by a higher reward.

        Args:
            reward: The play's mean reward per stage.
            duration: Its mean duration per stage.
            frequencies: [coordinate], its frequencies.
            tolerance: The gap in the distance to aim for.
            deadline: When it passes, the bracket is wider but still true.
        """
        metric = self._full_metric
        return self._project(metric, metric.vector(reward, duration, frequencies), tolerance, deadline)

    def nearest(
        self, reward: float, duration: float, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Nearest:
        """Computes `project`, and also the level from which to take regret: real play lies just off the domain."""
        if not self.can_search:
            found = self.nearest_without_search(reward, duration, frequencies, tolerance, deadline)
            if found is not None:
                return found

        projection = self.project(reward, duration, frequencies, tolerance, deadline.share(1 / 3))
        metric = self._frequency_metric
        origin = metric.vector(reward, duration, frequencies)
        on_domain = self._project(metric, origin, tolerance, deadline.share(1 / 3))
        level = self.at(on_domain.frequencies, tolerance, deadline)
        return Nearest(projection, on_domain.frequencies, level, on_domain.distance.converged)

    def nearest_without_search(
        self, reward: float, duration: float, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Nearest | None:
        """Like `nearest`, but far quicker, since it tries only a few pairs that the frequencies suggest.

        Returns:
            None if time runs out, or if `nearest` is itself quick in this game.
        """
        if self._closed_form or self.game.states <= _FEW_STATES:
            return None
        points = self._flow_levels.points_near(frequencies, deadline.share(0.6))
        if not points:
            return None
        metric = self._full_metric
        projection = self._flow_levels.project(metric, metric.vector(reward, duration, frequencies), tolerance)

        point, level = self._flow_levels.first_closed(points, tolerance, deadline)
        level = self._floor.raise_lower_end(level, None, tolerance, deadline)
        produced = point.vector[FREQUENCIES]
        return Nearest(projection, produced, level, is_proved=bool(np.linalg.norm(produced - frequencies) <= tolerance))

    @property
    def can_search(self) -> bool:
        """Whether `nearest` can do better than `nearest_without_search`."""
        return self._closed_form is not None or self.game.states <= _FEW_STATES or is_searchable(self.game)

    def _project(self, metric: Metric, origin: np.ndarray, tolerance: float, deadline: Deadline) -> Projection:
        has_many_coordinates = self.frequencies.size > _FEW_COORDINATES
        if self._closed_form and (has_many_coordinates or not is_searchable(self.game)):
            return self._closed_form.project(metric, origin, tolerance, deadline)

        g, _ = self.frequencies.opponent_strategy(origin[FREQUENCIES])
        if not self._hull.points:
            self._hull.add([require_point(self._responses.against(g, NEVER))])
        elif has_many_coordinates:  # the known points are likely to be far off
            point = self._responses.against(g, deadline.share(0.5))
            if point is not None:
                self._hull.add([point])
        return self._projector.project(metric, origin, tolerance, deadline)

    @property
    def _search_share(self) -> float:
        """The share of the time for the search. The rest is for the floor."""
        if self._closed_form:
            return 1.0
        return 0.9 if self._pricing.likely_to_prove else 0.6

    @property
    def _suits_elimination(self) -> bool:
        return suits_elimination(self.game, self.frequencies.size)

    @cached_property
    def _pricing(self) -> BestResponsePricing | NoSearch:
        return pricing_for(self._responses)

    @cached_property
    def _relaxation(self) -> FlowRelaxation:
        return FlowRelaxation(self._responses)

    @cached_property
    def _flow_levels(self) -> FlowLevels:
        return FlowLevels(self._responses, self._relaxation)

    @cached_property
    def _hull(self) -> Hull:
        return Hull(self._pricing, self._responses.units, self.frequencies)

    @cached_property
    def _projector(self) -> HullProjector:
        return HullProjector(self._hull)

    @cached_property
    def _full_metric(self) -> Metric:
        return Metric(self._responses, frequencies_only=False)

    @cached_property
    def _frequency_metric(self) -> Metric:
        return Metric(self._responses, frequencies_only=True)
