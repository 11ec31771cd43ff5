"""Judges one run against an envelope whose domain its frequencies may have missed."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.catalogue import Kind
from gamelang.envelopes.cbe import ConvexBayes
from gamelang.envelopes.flows import Flows
from gamelang.envelopes.master import FREQUENCIES
from gamelang.envelopes.replies import Replies
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.progress import Deadline
from gamelang.solvers.convex import solve_convex

_TOLERANCE = 1e-4


class Verdict(NamedTuple):
    level: Bracket | None  # None where nothing is known
    distance: Bracket  # Euclidean, with the reward and the duration each scaled to unit range


def judge(kind: Kind, envelope: Any, game: Game) -> "Judge":
    by_domain = {"everywhere": Judge, "balanced": _Balancing, "best replies": _Replying}
    return (_Projecting if isinstance(envelope, ConvexBayes) else by_domain[kind.domain])(envelope, game, kind.convex)


class Judge:
    """For an envelope that is defined everywhere. Without a projection, the distance is only bracketed."""

    farthest = 2.0  # √2 in the frequencies, 1 in the reward and 1 in the duration

    def __init__(self, envelope: Any, game: Game, convex: bool) -> None:
        self.envelope, self.game, self.convex = envelope, game, convex

    @cached_property
    def replies(self) -> Replies:
        return Replies(self.game, "all", "actions")

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> np.ndarray | None:
        return frequencies

    def verdict(self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline) -> Verdict:
        """`reward` and `duration` are means per stage."""
        point = self.stand_in(frequencies, deadline.share(0.3))
        level = None if point is None else self.envelope.at(point, _TOLERANCE, deadline).bracket
        if point is None or level is None:
            return Verdict(None, Bracket(0.0, self.farthest))
        moved = float(np.linalg.norm(point - frequencies))
        short = max(0.0, level.upper * duration - reward) / (np.ptp(self.game.reward.bounds) or 1.0)
        return Verdict(level, Bracket(max(0.0, moved - _TOLERANCE), min(float(np.hypot(moved, short)), self.farthest)))


class _Projecting(Judge):
    def verdict(self, reward: float, duration: float, frequencies: np.ndarray, deadline: Deadline) -> Verdict:
        found = self.envelope.nearest(reward, duration, frequencies, _TOLERANCE, deadline)
        return Verdict(found.level.bracket, found.projection.distance)


class _Replying(Judge):
    """This domain is not convex. The stand-in is what a best reply to the same mixed actions produces."""

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> np.ndarray | None:
        point = self.replies.against(self.replies.seen(frequencies)[0], deadline)
        return None if point is None else point.vector[FREQUENCIES]


class _Balancing(Judge):
    """The stand-in is the nearest point that obeys flow balance; without the hull, for the same mixed actions."""

    def stand_in(self, frequencies: np.ndarray, deadline: Deadline) -> np.ndarray | None:
        import cvxpy as cp

        if self.game.states == 1 and self.envelope.frequencies.counts == "actions":
            return frequencies
        flows = Flows.of(self.envelope.frequencies, None if self.convex else self.replies.seen(frequencies)[0])
        flow = cp.Variable(len(flows.state), nonneg=True)
        gap = cp.norm(flows.counted @ flow - frequencies)
        problem = cp.Problem(cp.Minimize(gap), [flows.balance @ flow == 0, cp.sum(flow) == 1])
        if not solve_convex(problem, deadline):
            return None
        nearest = flows.counted @ np.where(flow.value > 1e-8, flow.value, 0.0)
        return nearest / nearest.sum()
