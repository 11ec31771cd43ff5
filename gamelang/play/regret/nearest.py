"""Judges one run against an envelope whose domain its frequencies may have missed."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.master import FREQUENCIES
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.registry import Kind
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.convex import solve_convex
from gamelang.solvers.response import best_response
from gamelang.support.progress import Deadline

_TOLERANCE = 1e-4


class Verdict(NamedTuple):
    level: Bracket | None  # None where nothing is known
    distance: Bracket  # Euclidean, with the reward and the duration each scaled to unit range
    moved: float = 0.0  # the frequencies are this far from the domain at least, or from their stand-in if not convex


class StandIn(NamedTuple):
    """A point of the domain, at which the level is taken."""

    frequencies: np.ndarray
    moved: float  # as in `Verdict`


def judge(kind: Kind, envelope: Any, game: Game) -> "Judge":
    by_domain = {"everywhere": Judge, "balanced": _Balancing, "best replies": _Replying}
    return (_Projecting if isinstance(envelope, ConvexBayes) else by_domain[kind.domain])(envelope, game, kind.convex)


class Judge:
    """For an envelope that is defined everywhere. Without a projection, the distance is only bracketed."""

    farthest = 2.0  # √2 in the frequencies, 1 in the reward and 1 in the duration

    def __init__(self, envelope: Any, game: Game, convex: bool) -> None:
        self.envelope, self.game, self.convex = envelope, game, convex

    @cached_property
    def replies(self) -> BestResponses:
        return BestResponses(self.game, "all", "actions")

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> StandIn | None:
        return StandIn(frequencies, 0.0)

    def best_reply(self, frequencies: np.ndarray, deadline: Deadline) -> float:
        """The most that P1 can earn against the mixed actions that the frequencies show; infinite if they show none."""
        if self.envelope.frequencies.counts != "actions":
            return np.inf
        return best_response(self.game, self.replies.seen(frequencies)[0], _TOLERANCE, deadline).bracket.upper

    def verdict(self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline) -> Verdict:
        """`reward` and `duration` are means per stage."""
        point = self.stand_in(frequencies, deadline.share(0.3))
        level = None if point is None else self.envelope.at(point.frequencies, _TOLERANCE, deadline).bracket
        if point is None or level is None:
            return Verdict(None, Bracket(0.0, self.farthest))
        moved = float(np.linalg.norm(point.frequencies - frequencies))
        short = max(0.0, level.upper * duration - reward) / (np.ptp(self.game.reward.bounds) or 1.0)
        distance = Bracket(min(point.moved, moved), min(float(np.hypot(moved, short)), self.farthest))
        return Verdict(level, distance, point.moved)


class _Projecting(Judge):
    def verdict(self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline) -> Verdict:
        found = self.envelope.nearest(reward, duration, frequencies, _TOLERANCE, deadline)
        moved = float(np.linalg.norm(found.frequencies - frequencies)) - _TOLERANCE
        return Verdict(found.level.bracket, found.projection.distance, min(moved, found.projection.distance.lower))


class _Replying(Judge):
    """This domain is not convex. The stand-in is what a best reply to the same mixed actions produces."""

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> StandIn | None:
        point = self.replies.against(self.replies.seen(frequencies)[0], deadline)
        if point is None:
            return None
        produced = point.vector[FREQUENCIES]
        return StandIn(produced, float(np.linalg.norm(produced - frequencies)))


class _Balancing(Judge):
    """The stand-in is the nearest point that obeys flow balance; without the hull, for the same mixed actions."""

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> StandIn | None:
        import cvxpy as cp

        if self.game.states == 1 and self.envelope.frequencies.counts == "actions":
            return StandIn(frequencies, 0.0)
        flows = FlowPolytope.of(self.envelope.frequencies, None if self.convex else self.replies.seen(frequencies)[0])
        flow = cp.Variable(len(flows.state), nonneg=True)
        gap = cp.norm(flows.counted @ flow - frequencies)
        balanced = flows.balance @ flow == 0
        problem = cp.Problem(cp.Minimize(gap), [balanced, cp.sum(flow) == 1])
        if not solve_convex(problem, deadline):
            return None
        nearest = flows.counted @ np.where(flow.value > 1e-8, flow.value, 0.0)
        nearest /= nearest.sum()
        return StandIn(nearest, least_distance(flows, frequencies, nearest, balanced.dual_value))


def least_distance(flows: FlowPolytope, frequencies: np.ndarray, nearest: np.ndarray, potentials: np.ndarray) -> float:
    """A lower bound on the distance from the frequencies to the balanced flows, true however rough the solver was.

    A distance is at least its length along any unit vector, and potentials on the states leave the cost of a
    balanced flow as it is. So no such flow lies less far along the vector than the cheapest way to play a stage.
    """
    direction = nearest - frequencies
    direction /= np.linalg.norm(direction) or 1.0
    cheapest = (direction @ flows.counted + potentials @ flows.balance).min()
    rounding = 1e-12 * (1 + np.abs(potentials).max())
    return max(0.0, float(cheapest - direction @ frequencies - rounding))
