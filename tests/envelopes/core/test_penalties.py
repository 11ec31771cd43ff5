"""Softening the penalties that mark an action as forbidden."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang import Game
from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.model.dynamics import cell_actions
from gamelang.model.game import Quantity
from tests.envelopes.asking import level_at
from tests.envelopes.awkward import awkward_game
from tests.envelopes.enumeration import Enumeration


def best_rates(game, opponents):
    brute = Enumeration(game)
    vectors = brute.vectors(brute.pure, opponents[:, None], game.start)
    return (vectors[..., 0] / vectors[..., 1]).max(axis=1)


@pytest.mark.parametrize("seed", range(40))
def test_softening_a_penalty_changes_no_best_response(seed):
    game = awkward_game(seed)
    random = np.random.default_rng(seed)
    state, action, _ = cell_actions(game.dynamics)
    forbidden = (action > 0) & (action == game.dynamics.rows[state] - 1)
    game = replace(game, reward=Quantity(np.where(forbidden, -1e12, random.random(game.cells))))
    softened = replace(game, reward=Quantity(softened_rewards(game)))

    opponents = Enumeration(game).opponents(random, 30)
    assert best_rates(softened, opponents) == pytest.approx(best_rates(game, opponents), rel=1e-9)


def test_a_penalty_that_is_worth_paying_stays():
    """Paying once is the only way to a state that P2 may let P1 keep for ever."""
    transition = np.zeros((2, 2, 2, 2))
    transition[0, 0, :, 0] = 1
    transition[0, 1, :, 1] = 1
    transition[1, :, 0, 1] = 1
    transition[1, :, 1, 0] = 1
    game = Game.from_arrays([[[0, 0], [-1e9, -1e9]], [[1, 1], [1, 1]]], transition)
    assert softened_rewards(game).min() == -1e9

    for leaving, truth in (0.0, 1.0), (1e-3, 0.0):
        bracket = level_at("ebe-state", game, [0.25, 0.25, 0.5 - leaving / 2, leaving / 2]).bracket
        assert truth in bracket and bracket.gap < 1e-3
