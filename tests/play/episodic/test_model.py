"""The estimated model against the frequencies and the bonus that the documentation gives."""

import numpy as np
import pytest

import gamelang
from gamelang.play.engine.stage import Stage
from gamelang.play.episodic.model import Estimator

COIN = """
    horizon = 2
    state s: 0..1
    actions p1: 0..0
    actions p2: 0..0
    transition s = uniform(0..1)
    reward p1 = 3 * s
"""


@pytest.mark.parametrize(("lazy", "visits", "share"), [(False, 6, 3 / 6), (True, 4, 3 / 4)])
def test_the_estimates_follow_the_counts(lazy, visits, share):
    game = gamelang.parse(COIN)
    stage = Stage(game, range(1), seed=0)
    estimator = Estimator(stage, seat=0, episodes=100, scale=0.5, span=3.0, lazy=lazy)
    (model,) = estimator.models
    assert model.bonus[0] == np.inf

    for outcome in (0, 0, 1, 0, 1, 1):
        stage.outcome[0] = outcome
        estimator.count()

    confidence = np.log(game.cells * 100 / 0.05)
    assert model.probability[:2] == pytest.approx([share, 1 - share])
    assert model.bonus[0] == pytest.approx(0.5 * 3 * np.sqrt(2 * confidence / visits))
