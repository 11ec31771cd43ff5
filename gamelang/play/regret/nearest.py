"""Evaluates an envelope at one run's frequencies, which may lie outside the envelope's domain.

A finite run seldom produces frequencies that are exactly in the domain, so a nearby point of the domain stands in.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.master import FREQUENCIES
from gamelang.envelopes.kinds.cbe import ConvexBayes, Nearest
from gamelang.envelopes.kinds.registry import Kind
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.convex import solve_convex
from gamelang.solvers.response import best_response
from gamelang.support.progress import Deadline

_TOLERANCE = 1e-4
_SHARE_FOR_STAND_IN = 0.3  # of the time for one point
_LEAST_FLOW = 1e-8  # a smaller flow is the solver's noise


class Evaluation(NamedTuple):
    """What is known of an envelope at one run."""

    value: Bracket | None  # None where nothing is known
    distance: Bracket  # to the approachable set: Euclidean, with the reward and the duration each scaled to unit range
    moved: float = 0.0  # the frequencies are this far from the domain at least, or from their stand-in if not convex
    may_be_nearer: bool = False  # whether the domain may have a nearer point than the one at which the value is taken

    def improved_by(self, later: "Evaluation") -> "Evaluation":
        """Combines two answers for one run. Their values may be for different points, so only one of them is kept."""
        upper = min(self.distance.upper, later.distance.upper)
        distance = Bracket(min(max(self.distance.lower, later.distance.lower), upper), upper)
        if self.value is None or later.value is None:
            return (later if self.value is None else self)._replace(distance=distance)
        is_better = not later.may_be_nearer or later.value.converged or later.value.gap <= self.value.gap
        return (later if is_better else self)._replace(distance=distance)


class StandIn(NamedTuple):
    """A point of the domain, at which the value is taken."""

    frequencies: np.ndarray
    moved: float  # as in `Evaluation`


def evaluator_for(kind: Kind, envelope: Any, game: Game) -> "Evaluator":
    """Returns the evaluator that suits an envelope's domain."""
    if isinstance(envelope, ConvexBayes):
        return _ByProjection(envelope, game, kind.convex)
    by_domain = {"everywhere": Evaluator, "balanced": _ByFlowBalance, "best replies": _ByBestResponse}
    return by_domain[kind.domain](envelope, game, kind.convex)


class Evaluator:
    """Evaluates an envelope that is defined everywhere. Subclasses deal with smaller domains."""

    farthest = 2.0  # the greatest distance: √2 in the frequencies, 1 in the reward and 1 in the duration

    def __init__(self, envelope: Any, game: Game, convex: bool) -> None:
        self.envelope = envelope
        self.game = game
        self.convex = convex

    @cached_property
    def responses(self) -> BestResponses:
        return BestResponses(self.game, "all", "actions")

    def empirical_strategy(self, frequencies: np.ndarray) -> np.ndarray:
        """Returns the stationary strategy of P2 that the frequencies of its state-action pairs show."""
        return self.responses.frequencies.opponent_strategy(frequencies)[0]

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> StandIn | None:
        """Returns the point of the domain at which to evaluate the envelope, or None if none was found in time."""
        return StandIn(frequencies, 0.0)

    def best_response_value(self, frequencies: np.ndarray, deadline: Deadline) -> float:
        """Bounds from above what P1 can earn against P2's empirical strategy. Counts of signals give infinity."""
        if self.envelope.frequencies.counts != "actions":
            return np.inf
        return best_response(self.game, self.empirical_strategy(frequencies), _TOLERANCE, deadline).bracket.upper

    def evaluate_quickly(
        self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline
    ) -> Evaluation | None:
        """Returns a first answer, where one takes far less time than `evaluate`. The arguments are the same."""
        return None

    @property
    def can_improve(self) -> bool:
        """Whether `evaluate` may do better than a first answer."""
        return True

    def evaluate(self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline) -> Evaluation:
        """Brackets the envelope's value at a run, and the run's distance from the approachable set.

        Args:
            reward: The run's mean reward per stage.
            duration: Its mean duration per stage.
            frequencies: Its frequencies, in the envelope's coordinates.
            deadline: When it passes, the brackets are wider but still true.
        """
        point = self.stand_in(frequencies, deadline.share(_SHARE_FOR_STAND_IN))
        value = None if point is None else self.envelope.at(point.frequencies, _TOLERANCE, deadline).bracket
        if point is None or value is None:
            return Evaluation(None, Bracket(0.0, self.farthest))

        moved = float(np.linalg.norm(point.frequencies - frequencies))
        shortfall = max(0.0, value.upper * duration - reward) / (np.ptp(self.game.reward.bounds) or 1.0)
        distance = Bracket(min(point.moved, moved), min(float(np.hypot(moved, shortfall)), self.farthest))
        return Evaluation(value, distance, point.moved)


class _ByProjection(Evaluator):
    """For an envelope that can project a run onto its approachable set, which gives the distance itself."""

    def evaluate_quickly(
        self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline
    ) -> Evaluation | None:
        found = self.envelope.nearest_without_search(reward, duration, frequencies, _TOLERANCE, deadline)
        return None if found is None else self._evaluation(found, frequencies)

    @property
    def can_improve(self) -> bool:
        return bool(self.envelope.can_search)

    def evaluate(self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline) -> Evaluation:
        found = self.envelope.nearest(reward, duration, frequencies, _TOLERANCE, deadline)
        return self._evaluation(found, frequencies)

    def _evaluation(self, found: Nearest, frequencies: np.ndarray) -> Evaluation:
        distance = found.projection.distance
        moved = float(np.linalg.norm(found.frequencies - frequencies)) - _TOLERANCE
        return Evaluation(found.level.bracket, distance, min(moved, distance.lower), not found.is_proved)


class _ByBestResponse(Evaluator):
    """For a domain that is not convex. The stand-in is what a best response to the same mixed actions produces."""

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> StandIn | None:
        point = self.responses.against(self.empirical_strategy(frequencies), deadline)
        if point is None:
            return None
        produced = point.vector[FREQUENCIES]
        return StandIn(produced, float(np.linalg.norm(produced - frequencies)))


class _ByFlowBalance(Evaluator):
    """The stand-in is the nearest point that obeys flow balance.

    If the envelope is not convex, the stand-in must also keep P2's mixed actions.
    """

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> StandIn | None:
        import cvxpy as cp

        if self.game.states == 1 and self.envelope.frequencies.counts == "actions":
            return StandIn(frequencies, 0.0)

        strategy = None if self.convex else self.empirical_strategy(frequencies)
        flows = FlowPolytope.of(self.envelope.frequencies, strategy)
        flow = cp.Variable(len(flows.state), nonneg=True)
        gap = cp.norm(flows.counted @ flow - frequencies)
        balanced = flows.balance @ flow == 0
        problem = cp.Problem(cp.Minimize(gap), [balanced, cp.sum(flow) == 1])
        if not solve_convex(problem, deadline):
            return None
        nearest = flows.counted @ np.where(flow.value > _LEAST_FLOW, flow.value, 0.0)
        nearest /= nearest.sum()
        return StandIn(nearest, least_distance(flows, frequencies, nearest, balanced.dual_value))


def least_distance(flows: FlowPolytope, frequencies: np.ndarray, nearest: np.ndarray, potentials: np.ndarray) -> float:
    """Returns a lower bound on the distance from the frequencies to the balanced flows, however rough the solver was.

    A distance is at least its length along any unit vector, and potentials on the states leave the cost of a
    balanced flow as it is. So no such flow lies less far along the vector than the cheapest way to play a stage.

    Args:
        flows: The balanced flows.
        frequencies: The point whose distance is wanted.
        nearest: The solver's nearest balanced point, which gives the direction.
        potentials: [state], the solver's multipliers for the balance equations.
    """
    direction = nearest - frequencies
    direction /= np.linalg.norm(direction) or 1.0
    cheapest = (direction @ flows.counted + potentials @ flows.balance).min()
    rounding = 1e-12 * (1 + np.abs(potentials).max())
    return max(0.0, float(cheapest - direction @ frequencies - rounding))
