"""Column generation on a hull of four points, with a pricing that knows them all."""

import numpy as np
import pytest

from gamelang import Game
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.hull import Cut, Hull, Point
from gamelang.envelopes.core.units import Units
from gamelang.support.progress import NEVER

# (reward, duration, y). The first two span the domain, and the last two lie below the line between them.
VECTORS = np.array([[0.8, 1, 0.9, 0.1], [0.6, 1, 0.1, 0.9], [0.2, 1, 0.6, 0.4], [0.1, 1, 0.4, 0.6]])


class ExactPricing:
    def __init__(self, reveals_points):
        self.reveals_points = reveals_points

    def propose(self, weights, near, deadline):
        return []

    def enclose(self, target, rated, deadline):
        return iter(())

    def prove(self, weights, slack, deadline):
        costs = VECTORS @ weights
        points = [Point(VECTORS[costs.argmin()], int(costs.argmin()))] if self.reveals_points else []
        return Cut(weights, costs.min(), points)


def level_at(y, reveals_points=True):
    game = Game.from_arrays(np.eye(2))  # its rates span [0, 1], so its units are the user's
    hull = Hull(ExactPricing(reveals_points), Units(game), Frequencies(game))
    hull.add([Point(VECTORS[0], 0), Point(VECTORS[1], 1)])
    return hull.at(np.array(y), floor=0.0, tolerance=1e-6, deadline=NEVER)


def test_the_search_finds_the_points_that_it_lacks():
    level = level_at([0.5, 0.5])
    assert level.bracket.converged and 0.15 in level.bracket
    assert sorted(level.witness.origins) == [2, 3]


def test_the_lower_end_is_only_what_the_pricing_proves():
    """The known points mix to 0.7. Below their line, the third point lies 0.525 and the fourth 0.575."""
    bracket = level_at([0.5, 0.5], reveals_points=False).bracket
    assert not bracket.converged
    assert (bracket.lower, bracket.upper) == pytest.approx((0.7 - 0.575, 0.7), abs=1e-5)


def test_a_point_beyond_the_hull_is_outside_the_domain():
    assert level_at([0.95, 0.05]).in_domain is False
