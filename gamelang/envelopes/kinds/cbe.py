"""The convex Bayes envelope of Mannor and Shimkin (2002), Definition 3.2, extended to stages of varying duration.

Let C be the closed convex hull of the long-run (reward, duration, y) of the pairs (f, g) in which g is stationary and f
is a best reply to it. The envelope at y is the least reward/duration in C at y. Under Assumption 1, P1 can attain it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import OUTSIDE, ROUNDING, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Hull
from gamelang.envelopes.core.master import FREQUENCIES
from gamelang.envelopes.core.projection import HullProjector, Metric, Projection, needed
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.floor import Floor
from gamelang.envelopes.kinds.passive import Passive, is_passive
from gamelang.envelopes.pricing.pricing import NoSearch, ReplyPricing, pricing_for, searchable
from gamelang.model.game import Game
from gamelang.support.progress import NEVER, Deadline

_FEW_STATES = 5  # up to here, the search tells quickly enough that a point breaks flow balance
_FEW_COORDINATES = 12  # up to here, least squares on known points is quicker than a quadratic program


@dataclass(frozen=True, eq=False)
class Nearest:
    projection: Projection  # on the set above C
    frequencies: np.ndarray  # the nearest point of the domain
    level: EnvelopeValue  # the envelope there


class ConvexBayes(ScaledEnvelope):
    """Keeps what it learns, so later questions are quicker. A witness is a `hull.Mixture` of `replies.Pair`s."""

    is_hull = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self._replies = replies = BestResponses(game, ties, counts, window)
        self.frequencies = replies.frequencies
        self._exact = Passive(replies) if is_passive(replies) else None
        self._floor = Floor(replies)

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        level = self.search_at(frequencies, tolerance, deadline.share(self._search_share))
        where = frequencies if level.moved_to is None else level.moved_to
        return self._floor.under(level, lambda other: other.level_at(where, tolerance, deadline), tolerance, deadline)

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        level = self.search_guarantee(opponent, tolerance, deadline.share(self._search_share))
        return self._floor.under(
            level, lambda other: other.least_level(opponent, tolerance, deadline), tolerance, deadline
        )

    def search_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """`at`, with no help from `cbe-state`."""
        if self._exact:
            return self._exact.at(frequencies, tolerance, deadline)
        replies, game = self._replies, self._replies.game
        point = replies.against(replies.seen(frequencies)[0], deadline.share(0.8))
        matches = point and point.distance(frequencies) <= ROUNDING
        doubtful = game.states > _FEW_STATES and not matches and not deadline.passed
        if doubtful and FlowPolytope.of(self.frequencies).nearest(frequencies, deadline.share(0.6))[1]:
            return OUTSIDE
        if searchable(game):
            self._hull.add([point] if point else [])
            return self._hull.at(frequencies, replies.value(deadline.share(0.2)), tolerance, deadline)
        return (
            replies.level(point, replies.units.bottom, tolerance, frequencies)
            if point and matches
            else replies.units.undecided()
        )

    def search_guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """`guarantee`, likewise."""
        if self._exact:
            return self._exact.guarantee(opponent, tolerance, deadline)
        replies = self._replies
        point = replies.against(opponent, deadline)
        if point is None:
            return replies.units.unknown()
        if not searchable(replies.game):
            return replies.level(point, replies.units.bottom, tolerance)
        target = FlowPolytope.of(self.frequencies, opponent).reachable(replies.game.start).target()
        return self._hull.over(target, point, replies.value(deadline.share(0.2)), tolerance, deadline)

    def project(
        self, reward: float, duration: float, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Projection:
        """Projects play, given by its means per stage, on the set above C. `tolerance` is a distance."""
        metric = self._metrics[True]
        return self._project(metric, metric.vector(reward, duration, frequencies), tolerance, deadline)

    def nearest(
        self, reward: float, duration: float, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Nearest:
        """`project`, and also the level from which to take regret: real frequencies usually lie just off the domain."""
        projection = self.project(reward, duration, frequencies, tolerance, deadline.share(1 / 3))
        metric = self._metrics[False]
        onto = self._project(metric, metric.vector(reward, duration, frequencies), tolerance, deadline.share(1 / 3))
        return Nearest(projection, onto.frequencies, self.at(onto.frequencies, tolerance, deadline))

    def _project(self, metric: Metric, origin: np.ndarray, tolerance: float, deadline: Deadline) -> Projection:
        if self._exact and (self.frequencies.size > _FEW_COORDINATES or not searchable(self._replies.game)):
            return self._exact.project(metric, origin, tolerance, deadline)
        hull, replies = self._hull, self._replies
        g = replies.seen(origin[FREQUENCIES])[0]
        if not hull.points:
            hull.add([needed(replies.against(g, NEVER))])
        elif self.frequencies.size > _FEW_COORDINATES:  # the known points are likely to be far off
            hull.add(filter(None, [replies.against(g, deadline.share(0.5))]))
        return self._projector.project(metric, origin, tolerance, deadline)

    @cached_property
    def _pricing(self) -> ReplyPricing | NoSearch:
        return pricing_for(self._replies)

    @property
    def _search_share(self) -> float:
        """Of the time; the rest is for the floor."""
        return 1.0 if self._exact else 0.9 if self._pricing.likely_to_prove else 0.6

    @cached_property
    def _hull(self) -> Hull:
        return Hull(self._pricing, self._replies.units, self.frequencies)

    @cached_property
    def _projector(self) -> HullProjector:
        return HullProjector(self._hull)

    @cached_property
    def _metrics(self) -> dict[bool, Metric]:
        return {whole: Metric(self._replies, whole) for whole in (False, True)}
