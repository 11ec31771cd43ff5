"""`ebe-feasible` and its hull: their domain, other things to count, and large games."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang import analyze, load
from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.model.game import Signal
from gamelang.solvers.value import game_value
from gamelang.support.progress import Deadline
from tests.envelopes.asking import level_at
from tests.envelopes.awkward import dense_game
from tests.envelopes.definitions import Definitions


@pytest.mark.parametrize("name", ["ebe-feasible", "cbe-feasible"])
def test_the_feasible_pair_has_a_domain(name):
    game = load("example-1")
    assert level_at(name, game, [0.4, 0.4, 0.1, 0.1]).in_domain is False
    rounded = level_at(name, game, [0.3751, 0.125, 0.375, 0.1249])
    assert rounded.moved_to[:2].sum() == pytest.approx(1 / 2)
    assert rounded.bracket.upper == pytest.approx(0.375, abs=1e-3)


@pytest.mark.parametrize("counts", ["signals", "joint"])
def test_the_feasible_hull_counts_other_things(counts):
    signal = Signal(("same", "other"), np.tile([0, 1, 1, 0], 2).repeat(2))
    game = replace(dense_game(2, 2, 2, 2), signal=signal)
    definitions = Definitions(game, counts)
    brute = definitions.brute
    random = np.random.default_rng(0)
    points = np.vstack(
        [definitions.feasible_point(f, brute.opponents(random, 300), definitions.anchor) for f in brute.pure]
    )
    y = points[::97].mean(axis=0)[2:]

    level = level_at("cbe-feasible", game, y, counts=counts)
    assert level.bracket.converged
    assert definitions.check_mixture(level, definitions.feasible_point) == pytest.approx(y, abs=1e-7)
    assert level.bracket.lower <= brute.least_rate(points, y) <= level.bracket.upper + 0.05


def test_a_game_too_large_to_search_still_gets_a_feasible_bracket():
    game = dense_game(0, 40, 10, 10)
    y = analyze(game, "bayes", grid=2).points[0].frequencies
    level = make_envelope("cbe-feasible", game).at(y, 0.05, Deadline(20))
    assert level.in_domain
    assert game_value(game).bracket.lower - 1e-3 <= level.bracket.lower < level.bracket.upper < 1
