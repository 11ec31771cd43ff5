"""Distances and directions from play to the target set of `cbe`."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest

from gamelang import Game
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.formats.load import load
from gamelang.solvers.problem import Problem
from gamelang.solvers.solve import solve
from gamelang.support.progress import Deadline
from tests.envelopes.awkward import dense_game, passive_game
from tests.envelopes.enumeration import Enumeration


def scaled(game, vectors):
    """Divides the reward and the duration by their ranges. One that never varies counts for nothing."""
    ranges = np.ptp(Enumeration(game).yields[:, :2], axis=0)
    return vectors / np.concatenate([np.where(ranges > 0, ranges, np.inf), np.ones(vectors.shape[-1] - 2)])


def distance_to_hull(points, play):
    shares = cp.Variable(len(points), nonneg=True)
    extra_reward = cp.Variable(nonneg=True)
    gap = shares @ points + extra_reward * np.eye(len(play))[0] - play
    return cp.Problem(cp.Minimize(cp.norm(gap)), [cp.sum(shares) == 1]).solve(solver="CLARABEL")


def test_example_1_by_hand():
    envelope = ConvexBayes(load("example-1", stake=1000))
    y = np.array([0.25, 0.25, 0.25, 0.25])
    assert envelope.project(300, 1, y, 1e-6, Deadline(30)).distance.upper < 1e-6

    # The reward is 0.1 short at the edge of the domain, and the frequencies are just off it.
    found = envelope.nearest(150, 1, y + 0.01 * np.array([1, 1, -1, -1]), 1e-6, Deadline(30))
    assert np.hypot(0.1, 0.02) in found.projection.distance and found.projection.distance.converged
    assert found.projection.direction == pytest.approx(np.array([10, 0, -1, -1, 1, 1]) / 104**0.5)
    assert found.frequencies == pytest.approx(y) and 250 in found.level.bracket


@pytest.mark.parametrize(
    "game", [load("duration"), load("section-5"), dense_game(0, 2, 2, 2), passive_game(0, 2, 2, durations=True)]
)
def test_distances_match_a_dense_sample_and_blackwell_s_condition_holds(game):
    envelope = ConvexBayes(game)
    brute = Enumeration(game)
    random = np.random.default_rng(0)
    points = scaled(game, brute.points(random, 300, game.start, halvings=20))
    for cells in random.dirichlet(np.full(game.cells, 0.5), 4):
        play = cells @ brute.yields
        found = envelope.project(*play[:2], play[2:], 1e-4, Deadline(30))
        sampled = distance_to_hull(points, scaled(game, play))
        assert found.distance.converged and found.distance.lower - 1e-7 <= sampled <= found.distance.upper + 5e-3
        assert np.ptp(found.payoff - scaled(game, brute.yields) @ found.direction) < 1e-9
        secured = solve(Problem(game.dynamics, found.payoff, game.start)).bracket.upper
        assert secured - cells @ found.payoff >= found.distance.lower - 1e-7


@pytest.mark.parametrize("durations", [False, True])
def test_the_quadratic_program_agrees_with_the_hull(durations, monkeypatch):
    game = passive_game(1, 3, 2, durations)
    for cells in np.random.default_rng(0).dirichlet(np.ones(game.cells), 3):
        play = cells @ Enumeration(game).yields
        found = []
        for few in (100, 0):
            monkeypatch.setattr("gamelang.envelopes.kinds.cbe._FEW_COORDINATES", few)
            found.append(ConvexBayes(game).nearest(*play[:2], play[2:], 1e-6, Deadline(30)))
        assert all(each.projection.distance.converged for each in found)
        assert found[0].projection.distance.middle == pytest.approx(found[1].projection.distance.middle, abs=2e-6)
        assert found[0].frequencies == pytest.approx(found[1].frequencies, abs=1e-4)


def test_projecting_in_two_threads_leaves_warnings_alone(monkeypatch):
    """Thirteen actions are enough for the quadratic program."""
    game = Game.from_arrays(np.eye(13))
    y = np.full(13, 1 / 13)

    def distance(reward):
        return ConvexBayes(game).project(reward, 1.0, y, 1e-4, Deadline(30)).distance

    distance(0.0)  # imports may set filters
    monkeypatch.delattr(warnings, "catch_warnings")
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(distance, [0.0, 0.05]))
    monkeypatch.undo()
    assert [each.middle for each in found] == pytest.approx([1 / 13, 1 / 13 - 0.05], abs=1e-3)
