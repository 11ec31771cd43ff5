"""Games whose chains are solved by iteration, which a time limit can cut short."""

import numpy as np
import pytest

from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.solvers import chain, play
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.asking import overlap
from tests.envelopes.awkward import dense_game, passive_game
from tests.envelopes.enumeration import Enumeration


@pytest.fixture(autouse=True)
def nothing_is_eliminated(monkeypatch):
    monkeypatch.setattr(chain, "can_eliminate", lambda *_: False)
    monkeypatch.setattr(play, "can_eliminate", lambda *_: False)
    monkeypatch.setattr(play, "_MOVES_PER_PATH", 256)  # enough for so few states, where it runs uncompiled
    monkeypatch.setattr(chain, "_GRACE_SECONDS", 0.0)


def test_iteration_finds_the_shares():
    game = dense_game(0, 4, 1, 1)
    truth = Enumeration(game).vectors(np.ones(4), np.ones(4), game.start)[2:]
    shares = chain.state_occupation(game.dynamics, np.ones(4), np.ones(4), game.start, NEVER)
    assert shares == pytest.approx(truth, abs=1e-12)


@pytest.mark.parametrize("name", ["bayes", "ebe-state", "ebe-feasible", "ebe", "cbe-state", "cbe-feasible", "cbe"])
@pytest.mark.parametrize("game", [dense_game(0, 2, 2, 2), passive_game(0, 2, 2, False)])
def test_with_no_time_for_a_chain_a_guarantee_has_no_witness_and_is_still_true(name, game):
    g = np.array([0.3, 0.7, 0.6, 0.4])
    hurried = make_envelope(name, game).guarantee(g, 1e-2, Deadline(0))
    careful = make_envelope(name, game).guarantee(g, 1e-2, Deadline(30))
    assert hurried.witness is None
    assert careful.witness and careful.bracket.converged
    assert overlap(hurried.bracket, careful.bracket)
