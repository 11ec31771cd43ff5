"""Finds how far play is from the target set of Blackwell's strategy, and in which direction that set lies.

The target set is the hull C of `kinds.cbe`, together with every point that differs from one of C only by a higher
reward. Distances are Euclidean, in (reward, duration, y) with the reward and the duration each scaled to [0, 1].
"""

from dataclasses import dataclass

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.hull import Hull, Point, minus_constant
from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.model.bracket import Bracket
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline

_NO_DISTANCE = 1e-12  # a shorter offset has no reliable direction
_ROUNDING_ERROR = 1e-9  # in a distance


@dataclass(frozen=True, eq=False)
class Projection:
    """The result of projecting play on a set.

    Attributes:
        distance: Bounds on the distance.
        direction: [2 + coordinates], a unit vector from the play towards the set, or 0 inside it.
        payoff: [cell], the reward of the game projected on that direction, up to a constant.
        frequencies: [coordinate], those of the point of the set that was reached.
    """

    distance: Bracket
    direction: np.ndarray
    payoff: np.ndarray
    frequencies: np.ndarray


class Metric:
    """Converts between vectors in `Units` and the space in which distances are taken.

    Args:
        responses: The game and its units.
        frequencies_only: Whether to ignore reward and duration, so that distances are to the envelope's domain.

    Attributes:
        stretch: [2, 2], the linear map of a difference in (reward, duration) from `Units` to this space.
    """

    def __init__(self, responses: BestResponses, frequencies_only: bool) -> None:
        self._responses = responses
        game = responses.game
        units = responses.units

        scales = [0.0, 0.0]
        if not frequencies_only:
            reward_range = np.ptp(game.reward.bounds)
            duration_range = 0 if game.duration is None else np.ptp(game.duration.bounds)
            scales = [units.longest / extent if extent else 0.0 for extent in (reward_range, duration_range)]
        self.stretch = np.diag(scales) @ [[units.range, units.zero], [0, 1]]

    def vector(self, reward: float, duration: float, frequencies: np.ndarray) -> np.ndarray:
        """Returns the vector in `Units` of play with these means per stage, which are in the user's units."""
        units = self._responses.units
        time = duration / units.longest
        return np.concatenate([[units.rate(reward / duration) * time, time], frequencies])

    def offsets(self, vectors: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Returns `vectors - origin` in this space, for vectors [..., 2 + coordinates] in `Units`."""
        differences = vectors - origin
        differences[..., :2] = differences[..., :2] @ self.stretch.T
        return differences

    def weights(self, direction: np.ndarray) -> np.ndarray:
        """Returns the weights that measure a vector in `Units` along a direction of this space."""
        return np.concatenate([direction[:2] @ self.stretch, direction[FREQUENCIES]])

    def projection(self, origin: np.ndarray, offset: np.ndarray, lower: float, tolerance: float) -> Projection:
        """Builds the result of a projection.

        Args:
            origin: The play, in `Units`.
            offset: From the play to a point of the set, in this space. Its length is the upper end.
            lower: A proved lower bound on the distance.
            tolerance: The gap that counts as converged.
        """
        upper = float(np.linalg.norm(offset))
        lower = max(float(lower), 0.0)
        distance = Bracket(min(lower, upper), upper + _ROUNDING_ERROR, bool(upper - lower <= tolerance))
        direction = offset / upper if upper > _NO_DISTANCE else np.zeros_like(offset)
        payoff = self._responses.per_cell(self.weights(direction))
        reached = np.maximum(origin[FREQUENCIES] + offset[FREQUENCIES], 0)
        return Projection(distance, direction, payoff, reached / reached.sum())


def require_point(point: Point | None) -> Point:
    """Returns the point, or raises an error if there is none: no distance can be bracketed without one."""
    if point is None:
        raise GamelangError("this game mixes too slowly for a best reply to be certified, so `cbe` has no distance")
    return point


class HullProjector:
    """Projects on a hull by column generation. The hull must know at least one point."""

    def __init__(self, hull: Hull) -> None:
        self._hull = hull
        self._last_proof_succeeded = False  # then the points are known, and local search only wastes time

    def project(self, metric: Metric, origin: np.ndarray, tolerance: float, deadline: Deadline) -> Projection:
        """Projects the play `origin`, a vector in `Units`, until the distance is known to within `tolerance`.

        Each round projects on the known points, which gives the upper end. It then asks whether any point of the hull
        lies nearer along that direction. A bound on how much nearer gives the lower end.
        """
        hull = self._hull
        lower = 0.0
        aim = 0.9 * tolerance
        while True:
            shares, offset = nearest_mixture(metric.offsets(hull.vectors, origin))
            upper = float(np.linalg.norm(offset))
            if upper - lower <= tolerance or deadline.passed:
                break

            weights = metric.weights(offset / upper)
            weights = minus_constant(weights, weights @ origin + upper)
            if not self._last_proof_succeeded and hull.search_locally(weights, shares, aim / 8, deadline):
                continue

            bound, has_new_points = hull.prove(minus_constant(weights, -aim), aim, deadline, keep=False)
            self._last_proof_succeeded = bound >= -aim / 100
            before = lower
            lower = max(lower, upper - aim + bound)
            if not has_new_points and lower < before + aim / 100:
                break
        return metric.projection(origin, offset, lower, tolerance)


def nearest_mixture(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the shares and the vector of the mixture of points that is nearest to 0, if reward may be added freely.

    Non-negative least squares with the extra row Σ shares = 1 gives exactly that mixture, though scaled down.
    """
    from scipy.optimize import nnls

    count, size = points.shape
    system = np.zeros((size + 1, count + 1))
    system[:size, :count] = points.T
    system[size, :count] = 1.0
    system[REWARD, count] = 1.0
    right_side = np.eye(1, size + 1, size)[0]
    try:
        shares = nnls(system, right_side, maxiter=100 * (count + size))[0][:count]
    except RuntimeError:  # it cycled; any mixture gives a true bracket, if a wider one
        shares = np.eye(1, count, int(np.linalg.norm(points, axis=1).argmin()))[0]

    shares /= shares.sum()
    nearest = shares @ points
    nearest[REWARD] = max(nearest[REWARD], 0.0)
    return shares, nearest
