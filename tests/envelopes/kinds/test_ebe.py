"""The dynamics-based empirical envelope, and the domain that it shares with its neighbours."""

import numpy as np
import pytest

from gamelang import Game
from gamelang.envelopes.kinds.ebe import EmpiricalBayes
from gamelang.formats.load import load, parse
from gamelang.support.progress import Deadline
from tests.envelopes.asking import guarantee, level_at
from tests.envelopes.enumeration import Enumeration


@pytest.mark.parametrize(
    ("name", "ties", "y", "truth"),
    [
        ("example-1", "all", [0.3, 0.2, 0.3, 0.2], 0.3),
        ("example-1", "all", [0.3, 0.2, 0.2, 0.3], None),  # P1 plays the worse action
        ("example-1", "all", [0.25, 0.25, 0.5, 0], None),  # only a mixture of pairs has these frequencies
        ("example-2", "all", [0.5, 0.5, 0, 0], 0.75),
        ("example-2", "all", [0.5, 0, 0.25, 0.25], None),
        ("example-2", "all", [0.5, 0.1, 0.3, 0.1], 0.75),  # P1 mixes two best responses
        ("example-3", "all", [0.5, 0.5, 0, 0], 0.5),
        ("example-3", "first", [0.5, 0.5, 0, 0], 0.5),
        ("example-3", "last", [0.5, 0.5, 0, 0], None),
        ("example-3", "last", [0.5, 0, 0.4, 0.1], 0.65),
        ("section-5", "all", [0.99, 0, 0.005, 0.005], 0.99),
        ("section-5", "all", [0.01, 0, 0.495, 0.495], None),
        ("duration", "all", [0.5, 0.5], 2.5),
        ("duration", "all", [0.96, 0.04], 0.32),
    ],
)
def test_levels(name, ties, y, truth):
    game = load(name)
    level = level_at("ebe", game, y, ties=ties)
    assert level.in_domain is (truth is not None)
    if level.in_domain:
        assert truth in level.bracket and level.bracket.converged
        assert Enumeration(game).witnessed(level) == pytest.approx(y, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "ties", "g", "truth"),
    [
        ("example-1", "all", [0.3, 0.7, 1, 1], 0.35),
        ("example-2", "all", [1, 1, 0.1, 0.9], 0.75),  # by resting, P1 never sees the weakness
        ("example-3", "all", [1, 1, 0.3, 0.7], 0.5),
        ("example-3", "last", [1, 1, 0.3, 0.7], 0.6),
        ("section-5", "all", [0.5, 0.5, 0.75, 0.25], 2 * (0.99 * 0.75 + 0.01 * 0.5) - 1),
    ],
)
def test_guarantees(name, ties, g, truth):
    bracket = guarantee("ebe", load(name), g, ties=ties).bracket
    assert truth in bracket and bracket.converged


def test_a_guarantee_where_play_stays_away_from_the_anchor():
    """The value is 0 from state 0. But against this g, P1 either stays in state 1 for 1 a stage, or errs."""
    transition = np.zeros((2, 2, 2, 2))
    transition[0, :, 0, 1] = 1
    transition[0, :, 1, 0] = 1
    transition[1, :, :, 0] = 1
    transition[1, 0, 0] = 0, 1
    game = Game.from_arrays([np.zeros((2, 2)), [[1, 0], [0, 0]]], transition)
    bracket = guarantee("ebe", game, [0.5, 0.5, 1, 0]).bracket
    assert 1 in bracket and bracket.converged


def test_joint_frequencies_must_be_those_of_independent_play():
    envelope = EmpiricalBayes(load("example-1"), counts="joint")
    assert 0.25 in envelope.at(np.array([1, 1, 1, 1, 2, 2]) / 8, 1e-4, Deadline(30)).bracket
    assert envelope.at(np.array([1, 0, 0, 1, 2, 0]) / 4, 1e-4, Deadline(30)).in_domain is False


def test_where_play_settles_in_two_rooms_the_best_response_finds_the_better():
    game = parse("""
        state room: hall, good, poor  actions p1: 0, 1  actions p2: 0, 1
        let stays = p1 == 0 and p2 == 0
        transition room = if room == hall then (if p2 == 0 then good else poor) else if stays then room else hall
        reward p1 = stays * match room { hall -> 0, good -> 1, poor -> 0.5 }
    """)
    bracket = level_at("ebe-feasible", game, [0, 0, 0.5, 0, 0.5, 0]).bracket
    assert 1 in bracket and bracket.converged
    assert level_at("ebe", game, [0, 0, 0.5, 0, 0.5, 0]).in_domain is False
    assert 0.5 in level_at("ebe", game, [0, 0, 0, 0, 1, 0]).bracket


@pytest.mark.parametrize("name", ["ebe", "ebe-feasible", "cbe"])
def test_no_point_of_the_domain_stays_where_the_anchor_does_not_lead(name):
    game = parse("""
        state room: porch, hall  actions p1: 0, 1  actions p2: 0, 1
        transition room = if room == porch and p1 == 0 and p2 == 0 then porch else hall
        reward p1 = if room == porch then 0.6 else (p1 == p2)
    """)
    assert level_at(name, game, [1, 0, 0, 0]).in_domain is False
    assert guarantee(name, game, [1, 0, 1, 0]).bracket.lower == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["ebe", "ebe-feasible", "cbe", "cbe-feasible"])
def test_rare_moves_must_balance_too(name):
    transition = np.zeros((2, 2, 2, 2))
    transition[0] = 1 - 1e-10, 1e-10
    transition[1] = 3e-10, 1 - 3e-10
    game = Game.from_arrays([np.ones((2, 2)), np.zeros((2, 2))], transition)
    assert level_at(name, game, [0.05, 0.05, 0.45, 0.45]).in_domain is False
    assert 0.75 in level_at(name, game, [0.375, 0.375, 0.125, 0.125]).bracket


@pytest.mark.parametrize("name", ["ebe", "cbe"])
def test_a_tie_survives_the_rounding_of_large_rewards(name):
    """P1 chooses between two rounds of two stages, which earn 0.1 + 0.7 and 0.4 + 0.4."""
    transition = np.zeros((3, 2, 1, 3))
    transition[0, 0, 0, 1] = 1
    transition[0, 1, 0, 2] = 1
    transition[1:, :, :, 0] = 1
    game = Game.from_arrays(1e8 + np.array([[0.1, 0.4], [0.7, 0.7], [0.4, 0.4]])[..., None], transition)
    assert all(level_at(name, game, y).in_domain for y in ([0.5, 0.5, 0], [0.5, 0, 0.5]))
