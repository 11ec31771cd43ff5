"""The strategy of Mannor and Shimkin (2002), Theorem 3.1: steer towards the projection of the mean payoff on C.

C has no finite description, so each run projects on the hull of a few points of it, and generates more until the
value of the projected game reaches the projection. That is Blackwell's condition, for a set that lies within C.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.envelopes.core.master import REWARD
from gamelang.model.dynamics import Dynamics
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import InEpochs, Planner
from gamelang.play.players.steering import Plans, Vectors, steer
from gamelang.support.jit import F1, F2, F3, kernel

_MOST_POINTS = 32
_NEW_POINTS = 8  # in one epoch
_STEPS = 300
_SLACK = 0.05  # the share of the way to the projection that the projected game's value may fall short by


def blackwell(name: str, game: Game, seat: int, setup: PlayerOptions, ties: str = "all") -> PlayerFactory:
    planner = Planner(name, game, seat, setup, ties, _Projecting)
    planner.bytes_per_run += 8 * _MOST_POINTS * planner.size
    return planner


class _Projecting(InEpochs):
    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        count = min(2 * planner.size, _MOST_POINTS)
        self.points = self.plans.point[:, None].repeat(count, axis=1)
        self.shares = np.eye(1, count).repeat(len(stage), axis=0)
        self.prepare()  # compiles, before play is timed

    def plan(self, length: int, epsilon: float) -> None:
        planner, means = self.planner, self.realised / max(self.stage.time, 1)
        _plan(planner.dynamics, planner.vectors, means, self.points, self.shares, epsilon, self.plans)

    def metrics(self) -> Mapping[str, np.ndarray]:
        return {"certificate": self.shortfall(self.stage.time * (self.shares[:, :, None] * self.points).sum(axis=1))}


@kernel
def _plan(
    dynamics: Dynamics, vectors: Vectors, means: F2, points: F3, shares: F2, epsilon: float, plans: Plans
) -> None:
    offsets = np.empty((1, means.shape[1]))
    offset = offsets[0]
    for run in range(len(means)):
        mean, point = means[run], plans.point[run]
        own = Plans(plans.f[run : run + 1], plans.bias[run : run + 1], plans.point[run : run + 1])
        for _ in range(_NEW_POINTS):
            square = _project(points[run], shares[run], mean, offset)
            if square < (epsilon / 100) ** 2:  # inside the set, any strategy will do
                break
            steer(dynamics, vectors, offsets, epsilon * min(1.0, np.sqrt(square)), own)
            _keep(points[run], shares[run], point)
            reached = 0.0
            for index in range(len(offset)):
                reached += offset[index] * (point[index] - mean[index])
            if reached >= (1 - _SLACK) * square:
                break


@kernel
def _project(points: F2, shares: F1, mean: F1, offset: F1) -> float:
    """Writes the way from `mean` to the set above the points' hull, and returns its squared length.

    Each step moves a share from the furthest point to the nearest (Mitchell, Demyanov and Malozemov, 1974).
    """
    count, size = points.shape
    for index in range(size):
        offset[index] = -mean[index]
        for point in range(count):
            offset[index] += shares[point] * points[point, index]
    for _ in range(_STEPS):
        lead, nearest, furthest, least, most = max(offset[REWARD], 0.0), 0, 0, np.inf, -np.inf
        for point in range(count):
            along = lead * points[point, REWARD]
            for index in range(REWARD + 1, size):
                along += offset[index] * points[point, index]
            if along < least:
                nearest, least = point, along
            if along > most and shares[point] > 0:
                furthest, most = point, along
        square, apart = lead**2 - offset[REWARD] ** 2, 0.0
        for index in range(size):
            square += offset[index] ** 2
            apart += (points[nearest, index] - points[furthest, index]) ** 2
        if most - least <= _SLACK / 4 * square + 1e-15:
            break
        moved = min(shares[furthest], (most - least) / apart)
        shares[nearest] += moved
        shares[furthest] -= moved
        for index in range(size):
            offset[index] += moved * (points[nearest, index] - points[furthest, index])
    offset[REWARD] = max(offset[REWARD], 0.0)
    return square


@kernel
def _keep(points: F2, shares: F1, new: F1) -> None:
    """Puts a point first, in place of the oldest with the least share. That share stays in the mixture."""
    spare = 0
    for point in range(len(shares)):
        if shares[point] <= shares[spare]:
            spare = point
    if shares[spare] > 0:
        heir = (spare + 1) % len(shares)
        shares[heir] += shares[spare]
        for index in range(len(new)):
            points[heir, index] += shares[spare] / shares[heir] * (points[spare, index] - points[heir, index])
    for point in range(spare, -1, -1):
        shares[point] = shares[point - 1] if point else 0.0
        for index in range(len(new)):
            points[point, index] = points[point - 1, index] if point else new[index]
