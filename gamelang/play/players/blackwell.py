"""The learner `blackwell`: the strategy of Mannor and Shimkin (2002), Theorem 3.1.

It steers towards the projection of its mean vector payoff on the set above C (see `steering.py`). C has no finite
description, so each run projects on the hull of a few points of C, and generates more until the value of the projected
game reaches the projection. That is Blackwell's condition, for a set that lies within C. The distance to the hull is
the metric "certificate".
"""

from collections.abc import Mapping

import numpy as np

from gamelang.envelopes.core.master import REWARD
from gamelang.model.dynamics import Dynamics
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import EpochPlayer, Planner
from gamelang.play.players.steering import Plans, VectorPayoffs, steer
from gamelang.support.jit import F1, F2, F3, kernel

_MOST_POINTS = 32
_MOST_NEW_POINTS = 8  # in one epoch
_MOST_PROJECTION_STEPS = 300
_SLACK = 0.05  # the share of the way to the projection that the projected game's value may fall short by
_INSIDE = 100  # a mean that is within epsilon over this of the set counts as inside it
_ROUNDING = 1e-15


def blackwell(name: str, game: Game, seat: int, options: PlayerOptions, ties: str = "all") -> PlayerFactory:
    """Returns the learner. `ties` says which best responses define C when several tie: "all", "first" or "last"."""
    planner = Planner(name, game, seat, options, ties, _BlackwellPlayer)
    planner.bytes_per_run += 8 * _MOST_POINTS * planner.size
    return planner


class _BlackwellPlayer(EpochPlayer):
    """Keeps some points of C for each run.

    Attributes:
        points: float64 [run, point, coordinate], the newest first.
        shares: float64 [run, point], the convex weights of the last projection.
    """

    state_fields = ("points", "shares")

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        count = min(2 * planner.size, _MOST_POINTS)
        self.points = self.plans.point[:, None].repeat(count, axis=1)
        self.shares = np.eye(1, count).repeat(len(stage), axis=0)
        self.prepare()  # compiles, before play is timed

    def plan(self, length: int, epsilon: float) -> None:
        means = self.realised / max(self.stage.time, 1)
        _plan(self.planner.dynamics, self.planner.vectors, means, self.points, self.shares, epsilon, self.plans)

    def metrics(self) -> Mapping[str, np.ndarray]:
        projection = (self.shares[:, :, None] * self.points).sum(axis=1)
        return {"certificate": self.distance_to(self.stage.time * projection)}


@kernel
def _plan(
    dynamics: Dynamics, vectors: VectorPayoffs, means: F2, points: F3, shares: F2, epsilon: float, plans: Plans
) -> None:
    """For each run, projects and steers in turn, until the new point is nearly as far along as the projection."""
    directions = np.empty((1, means.shape[1]))
    direction = directions[0]
    for run in range(len(means)):
        mean = means[run]
        new_point = plans.point[run]
        end = run + 1
        plan = Plans(plans.f[run:end], plans.g[run:end], plans.bias[run:end], plans.point[run:end])
        for _ in range(_MOST_NEW_POINTS):
            squared_distance = _project_on_hull(points[run], shares[run], mean, direction)
            if squared_distance < (epsilon / _INSIDE) ** 2:  # inside the set, any strategy will do
                break
            steer(dynamics, vectors, directions, epsilon * min(1.0, np.sqrt(squared_distance)), plan)
            _insert_point(points[run], shares[run], new_point)

            reached = 0.0
            for index in range(len(direction)):
                reached += direction[index] * (new_point[index] - mean[index])
            if reached >= (1 - _SLACK) * squared_distance:
                break


@kernel
def _project_on_hull(points: F2, shares: F1, mean: F1, direction: F1) -> float:
    """Projects `mean` on the set above the convex hull of some points, and returns the squared distance.

    Each step moves weight from the point that is furthest along the current direction to the one that is least far
    (Mitchell, Demyanov and Malozemov, 1974).

    Args:
        points: [point, coordinate].
        shares: [point], convex weights to start from, which receive those of the projection.
        mean: [coordinate].
        direction: [coordinate], which receives the projection less `mean`.
    """
    count, size = points.shape
    for index in range(size):
        direction[index] = -mean[index]
        for point in range(count):
            direction[index] += shares[point] * points[point, index]

    for _ in range(_MOST_PROJECTION_STEPS):
        missing_reward = max(direction[REWARD], 0.0)  # more reward than the hull's is no distance
        nearest, furthest, spread = _extreme_points(points, shares, direction, missing_reward)
        squared_distance = missing_reward**2 - direction[REWARD] ** 2
        squared_separation = 0.0
        for index in range(size):
            squared_distance += direction[index] ** 2
            squared_separation += (points[nearest, index] - points[furthest, index]) ** 2
        if spread <= _SLACK / 4 * squared_distance + _ROUNDING:
            break

        moved = min(shares[furthest], spread / squared_separation)
        shares[nearest] += moved
        shares[furthest] -= moved
        for index in range(size):
            direction[index] += moved * (points[nearest, index] - points[furthest, index])

    direction[REWARD] = max(direction[REWARD], 0.0)
    return squared_distance


@kernel
def _extreme_points(points: F2, shares: F1, direction: F1, reward_weight: float) -> tuple[int, int, float]:
    """Returns the point least far along a direction, the furthest that has a share, and the gap between them."""
    nearest = 0
    furthest = 0
    least = np.inf
    most = -np.inf
    for point in range(len(points)):
        along = reward_weight * points[point, REWARD]
        for index in range(REWARD + 1, len(direction)):
            along += direction[index] * points[point, index]
        if along < least:
            nearest = point
            least = along
        if along > most and shares[point] > 0:
            furthest = point
            most = along
    return nearest, furthest, most - least


@kernel
def _insert_point(points: F2, shares: F1, new_point: F1) -> None:
    """Puts a point first, with no share, and drops the oldest point that has the least share.

    If that share is positive, the dropped point is merged into its neighbour, so the projection stays where it is.
    """
    dropped = 0
    for point in range(len(shares)):
        if shares[point] <= shares[dropped]:
            dropped = point

    if shares[dropped] > 0:
        neighbour = (dropped + 1) % len(shares)
        shares[neighbour] += shares[dropped]
        fraction = shares[dropped] / shares[neighbour]
        for index in range(len(new_point)):
            points[neighbour, index] += fraction * (points[dropped, index] - points[neighbour, index])

    for point in range(dropped, 0, -1):
        shares[point] = shares[point - 1]
        for index in range(len(new_point)):
            points[point, index] = points[point - 1, index]
    shares[0] = 0.0
    for index in range(len(new_point)):
        points[0, index] = new_point[index]
