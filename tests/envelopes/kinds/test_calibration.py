"""`cbe` with one state and durations, where it is the calibration envelope."""

import numpy as np
import pytest

from gamelang import Game
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.formats.load import load
from gamelang.solvers.value import game_value
from gamelang.support.progress import Deadline


def bracket_at(envelope, y, tolerance=1e-4):
    bracket = envelope.at(np.array(y, float), tolerance, Deadline(30)).bracket
    assert bracket.converged
    return bracket


def test_the_slides_game():
    envelope = ConvexBayes(load("duration"))
    for y in [*np.linspace(0, 1, 21), 15 / 16]:
        truth = (75 - 65 * y) / (15 + 32 * y) if y <= 15 / 16 else y / 3
        assert truth in bracket_at(envelope, [y, 1 - y])
        assert truth in envelope.guarantee(np.array([y, 1 - y]), 1e-4, Deadline(30)).bracket


def test_a_tie_at_an_irrational_point():
    game = Game.from_arrays([[3, 1], [1, 3]], duration=[[1, 1], [1, 2]])
    assert 5 / 2 - 17**0.5 / 6 in bracket_at(ConvexBayes(game), [0.5, 0.5], 1e-7)


def test_curved_regions_of_best_response():
    game = Game.from_arrays([[3, 0, 1], [0, 3, 1], [1, 1, 2]], duration=[[1, 2, 3], [3, 1, 1], [1, 3, 2]])
    bracket = bracket_at(ConvexBayes(game), [1 / 3] * 3, 1e-6)
    assert 0.784726 < bracket.lower < bracket.upper < 0.786507


@pytest.mark.parametrize("seed", range(6))
def test_properties_3_to_6_of_the_slides(seed):
    random = np.random.default_rng(seed)
    reward = random.random((3, 3))
    duration = random.uniform(1, 4, (3, 3))
    game = Game.from_arrays(reward, duration=duration)
    envelope = ConvexBayes(game)
    passive = ConvexBayes(Game.from_arrays(reward, duration=duration[[0, 0, 0]]))
    for pure in np.eye(3):
        assert (reward @ pure / (duration @ pure)).max() in bracket_at(envelope, pure)
    for y in random.dirichlet(np.ones(3), 3):
        bracket = bracket_at(envelope, y)
        assert game_value(game).bracket.lower <= bracket.upper <= (reward @ y / (duration @ y)).max() + 1e-8
        assert (reward @ y).max() / (duration[0] @ y) in bracket_at(passive, y)
