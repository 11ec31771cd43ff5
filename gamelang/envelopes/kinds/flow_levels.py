"""Brackets `cbe` without a search, at any size.

The upper end is the rate of the pair that the frequencies suggest: P2's empirical strategy, and a best response to it.
The lower end comes from `core.relaxation`. The bracket closes where the frequencies determine what P1 earned.
"""

from collections import deque
from dataclasses import replace
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EXACT, OUTSIDE, ROUNDING, EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.hull import Cut, Point
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, Target
from gamelang.envelopes.core.projection import Metric, Projection, nearest_mixture
from gamelang.envelopes.core.relaxation import FlowRelaxation
from gamelang.envelopes.core.restricted_game import RestrictedGame
from gamelang.envelopes.core.units import least_rate_of
from gamelang.envelopes.kinds.ebe import EmpiricalBayes
from gamelang.support.progress import Deadline

_LEAST_VISITS = (10, 30, 100)  # for a state's empirical strategy to be trusted
_ROUGH_TOLERANCE = 1e-4
_MOST_POINTS = 64
_MOST_CUTS = 8
_ROUNDING_ERROR = 1e-13  # as a share of a sum's terms


class FlowLevels:
    """Answers questions about one game, and keeps the latest points and cuts for the next question.

    Attributes:
        cuts: The latest cuts from the linear program.
    """

    def __init__(self, responses: BestResponses, relaxation: FlowRelaxation) -> None:
        self._responses = responses
        self._relaxation = relaxation
        self._restricted_game = RestrictedGame(responses.problem)
        self._shortest_stage = responses.frequencies.least_per_coordinate(responses.units.duration)
        self._vectors: deque[np.ndarray] = deque(maxlen=_MOST_POINTS)
        self.cuts: deque[Cut] = deque(maxlen=_MOST_CUTS)

    def at(self, frequencies: np.ndarray, point: Point | None, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Brackets the level at some frequencies, given the `point` of a best response to their empirical strategy."""
        level = self._upper_end(frequencies, point, tolerance, deadline.share(0.6))
        if level.bracket is None:
            return level
        answered_at = frequencies if level.moved_to is None else level.moved_to
        return self._with_lower_end(level, answered_at, tolerance, deadline)

    def points_near(self, frequencies: np.ndarray, deadline: Deadline) -> list[Point]:
        """Returns the points of some pairs that a run's frequencies suggest, the nearest first.

        A best response to the empirical strategy would make for the states in which a few lucky stages flatter it. So
        the other pairs let P2 do its worst in the states that the run seldom visited.
        """
        responses = self._responses
        g, visited = responses.frequencies.opponent_strategy(frequencies)
        visits = np.bincount(responses.frequencies.state, frequencies) / frequencies[frequencies > 0].min()
        points = [responses.against(g, deadline)]

        trusted_before = np.ones(len(visited), bool)
        for least_visits in _LEAST_VISITS:
            trusted = visited & (visits >= least_visits)
            if (trusted != trusted_before).any() and not deadline.passed:
                hostile = self._restricted_game.solve(g, trusted, _ROUGH_TOLERANCE, deadline).saddle.g
                points.append(responses.against(hostile, deadline))
            trusted_before = trusted

        found = [point for point in points if point is not None]
        self._vectors.extend(point.vector for point in found)
        return sorted(found, key=lambda point: float(np.linalg.norm(point.vector[FREQUENCIES] - frequencies)))

    def first_closed(self, points: list[Point], tolerance: float, deadline: Deadline) -> tuple[Point, EnvelopeValue]:
        """Returns the first point at whose frequencies the bracket converges, or else the first; and its level."""
        levels = []
        for point in points:
            level = self.at(point.vector[FREQUENCIES], point, tolerance, deadline)
            if level.bracket is not None and level.bracket.converged:
                return point, level
            levels.append(level)
            if deadline.passed:
                break
        return points[0], levels[0]

    def project(self, metric: Metric, origin: np.ndarray, tolerance: float) -> Projection:
        """Projects the play `origin` on the mixtures of the latest `points_near`. The lower end is only 0."""
        _, offset = nearest_mixture(metric.offsets(np.array(self._vectors), origin))
        return metric.projection(origin, offset, 0.0, tolerance)

    def _upper_end(
        self, frequencies: np.ndarray, point: Point | None, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Looks for one pair with these frequencies. The answer's lower end is not to be used."""
        responses = self._responses
        distance = np.inf if point is None else point.distance(frequencies)
        level = responses.units.undecided()
        if point is not None and distance <= ROUNDING:
            level = responses.level(point, tolerance, asked=frequencies)
        if distance <= EXACT or deadline.passed:
            return level

        if not level.in_domain:
            _, breaks_flow_balance = FlowPolytope.of(responses.frequencies).nearest(frequencies, deadline.share(0.5))
            if breaks_flow_balance:
                return OUTSIDE
        # Another best response may fit, where actions tie or y leaves P2's strategy open. `ebe` tries them all.
        if responses.frequencies.counts != "signals" and not deadline.passed:
            single = self._ebe.at_in_window(frequencies, tolerance, deadline)
            if single.in_domain and (single.moved_to is None or not level.in_domain):
                return single
        return level

    def _with_lower_end(
        self, level: EnvelopeValue, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Replaces a level's lower end by the best that the cuts prove, and adds a cut if the known ones fall short."""
        assert level.bracket is not None
        units = self._responses.units
        upper = float(units.rate(level.bracket.upper))
        lower = self._proved_rate(frequencies)
        if level.in_domain and not units.is_narrow(lower, upper, tolerance / 2):
            bound = self._relaxation.bound(Target.point(frequencies), deadline)
            if bound is not None:
                self.cuts.append(bound.cut)
                lower = max(lower, bound.rate)

        bracket = units.bracket(lower, upper - units.margin, tolerance)
        bracket = replace(bracket, lower=min(bracket.lower, level.bracket.upper), upper=level.bracket.upper)
        return replace(level, bracket=bracket)

    def _proved_rate(self, frequencies: np.ndarray) -> float:
        """Returns the greatest lower bound that the known cuts give: r − ρτ + λ·y ≥ b gives r/τ ≥ ρ + (b − λ·y)/τ."""
        rate = self._responses.units.bottom
        for weights, bound, _ in self.cuts:
            prices = weights[FREQUENCIES]
            surplus = bound - prices @ frequencies - _ROUNDING_ERROR * np.abs(prices) @ frequencies
            rate = max(rate, least_rate_of(surplus, self._shortest_stage @ frequencies) - weights[DURATION])
        return float(rate)

    @cached_property
    def _ebe(self) -> EmpiricalBayes:
        responses = self._responses
        return EmpiricalBayes(responses.game, responses.ties, responses.frequencies.counts, responses.units.window)
