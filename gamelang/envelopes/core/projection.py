"""How far play is from the set above C, and in which direction: what Blackwell's strategy steers by.

Distances are Euclidean, in (reward, duration, y) with the reward and the duration of a stage each scaled to [0, 1].
"""

from dataclasses import dataclass

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.hull import Hull, Point, less
from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.model.bracket import Bracket
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline


@dataclass(frozen=True, eq=False)
class Projection:
    distance: Bracket
    direction: np.ndarray  # a unit vector from the play towards the set, or 0 inside it
    payoff: np.ndarray  # [cell]: the reward of the game projected on that direction, up to a constant
    frequencies: np.ndarray  # of the point of the set that was reached


class Metric:
    """The space in which distances are taken. Without `whole`, only frequencies count: the set is then the domain."""

    def __init__(self, replies: BestResponses, whole: bool) -> None:
        game, units = replies.game, replies.units
        self._replies = replies
        ranges = [np.ptp(game.reward.bounds), 0 if game.duration is None else np.ptp(game.duration.bounds)]
        scales = [whole * units.longest / each if each else 0.0 for each in ranges]
        # Turns a difference in (reward, duration) from `Units` into this space.
        self.stretch = np.diag(scales) @ [[units.range, units.zero], [0, 1]]

    def vector(self, reward: float, duration: float, frequencies: np.ndarray) -> np.ndarray:
        """Means per stage, as a point in `Units`."""
        units = self._replies.units
        time = duration / units.longest
        return np.concatenate([[units.rate(reward / duration) * time, time], frequencies])

    def offsets(self, vectors: np.ndarray, origin: np.ndarray) -> np.ndarray:
        differences = vectors - origin
        differences[..., :2] = differences[..., :2] @ self.stretch.T
        return differences

    def weights(self, direction: np.ndarray) -> np.ndarray:
        """A direction, as weights on a point in `Units`."""
        return np.concatenate([direction[:2] @ self.stretch, direction[FREQUENCIES]])

    def projection(self, origin: np.ndarray, offset: np.ndarray, lower: float, tolerance: float) -> Projection:
        upper = float(np.linalg.norm(offset))
        direction = offset / upper if upper > 1e-12 else np.zeros_like(offset)
        distance = Bracket(min(max(float(lower), 0.0), upper), upper + 1e-9, bool(upper - max(lower, 0) <= tolerance))
        reached = np.maximum(origin[FREQUENCIES] + offset[FREQUENCIES], 0)
        return Projection(distance, direction, self._replies.per_cell(self.weights(direction)), reached / reached.sum())


def needed(point: Point | None) -> Point:
    """No distance can be bracketed without one point of the set."""
    if point is None:
        raise GamelangError("this game mixes too slowly for a best reply to be certified, so `cbe` has no distance")
    return point


class HullProjector:
    """Projects on the known points, then asks the pricing whether any point lies on the near side."""

    def __init__(self, hull: Hull) -> None:
        self._hull, self._settled = hull, False

    def project(self, metric: Metric, origin: np.ndarray, tolerance: float, deadline: Deadline) -> Projection:
        hull, lower, aim = self._hull, 0.0, 0.9 * tolerance
        while True:
            shares, offset = _least_norm(metric.offsets(hull.vectors, origin))
            upper = float(np.linalg.norm(offset))
            if upper - lower <= tolerance or deadline.passed:
                return metric.projection(origin, offset, lower, tolerance)
            weights = metric.weights(offset / upper)
            weights = less(weights, weights @ origin + upper)
            # Once the points are known, guessing only wastes time.
            if not self._settled and hull.guess(weights, shares, aim / 8, deadline):
                continue
            bound, grown = hull.cut(less(weights, -aim), aim, deadline, keep=False)
            before, lower = lower, max(lower, upper - aim + bound)
            self._settled = bound >= -aim / 100
            if not grown and lower < before + aim / 100:
                return metric.projection(origin, offset, lower, tolerance)


def _least_norm(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares of the mixture of points that is nearest to 0 once reward is added to it freely, and that sum.

    Non-negative least squares with the row Σ shares = 1 gives exactly that mixture, though scaled down.
    """
    from scipy.optimize import nnls

    count, size = points.shape
    system = np.zeros((size + 1, count + 1))
    system[:size, :count], system[size, :count], system[REWARD, count] = points.T, 1.0, 1.0
    try:
        shares = nnls(system, np.eye(1, size + 1, size)[0], maxiter=100 * (count + size))[0][:count]
    except RuntimeError:  # it cycled; any mixture gives a true bracket, if a wider one
        shares = np.eye(1, count, int(np.linalg.norm(points, axis=1).argmin()))[0]
    shares /= shares.sum()
    nearest = shares @ points
    nearest[REWARD] = max(nearest[REWARD], 0.0)
    return shares, nearest
