"""What must hold of the convex Bayes envelope in any game."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang import Game, GamelangError, load, parse
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.ebe import EmpiricalBayes
from gamelang.model.game import Signal
from gamelang.solvers.value import game_value
from gamelang.support.progress import Deadline
from tests.envelopes.asking import level_at, overlap
from tests.envelopes.awkward import dense_game, passive_game
from tests.envelopes.enumeration import Enumeration


def point_in_domain(game, counts="actions"):
    return Enumeration(game, counts).points(np.random.default_rng(0), 4, game.start)[:, 2:].mean(axis=0)


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 2, 2), (2, 3, 3), (5, 2, 2)])
def test_dense_games_close_at_or_below_what_sampling_finds(shape):
    game = dense_game(0, *shape)
    brute = Enumeration(game)
    y = point_in_domain(game)
    level = level_at("cbe", game, y)
    assert level.bracket.converged
    assert brute.witnessed(level) == pytest.approx(y, abs=1e-8)
    assert level.bracket.lower <= brute.least_rate(brute.points(np.random.default_rng(0), 100, game.start), y)


def test_a_game_whose_bias_has_no_bound():
    """The players can agree to stay in the arena, and a rare chance of getting there can sway P1 outside it."""
    game = parse("""
        state room: hall, arena
        actions p1: wait, move
        actions p2: open, shut
        transition room = if p2 == open and room == hall and p1 == move then arena
                          else if room == arena and p1 == wait and p2 == shut then arena else hall
        reward p1 = if room == hall then [[0.4, 0.5], [0.1, 0]] else [[0.2, 1], [0.3, 0.6]]
    """)
    brute = Enumeration(game)
    y = np.array([0.05, 0.5, 0.05, 0.4])
    level = level_at("cbe", game, y)
    assert level.bracket.converged
    assert brute.witnessed(level) == pytest.approx(y, abs=1e-8)
    sampled = brute.least_rate(brute.points(np.random.default_rng(0), 800, game.start, halvings=25), y)
    assert level.bracket.lower <= sampled <= level.bracket.upper + 5e-3


@pytest.mark.parametrize("seed", range(3))
def test_theorem_3_2_the_guarantee_beats_the_value_unless_the_opponent_is_optimal(seed):
    game = dense_game(seed, 2, 2, 2)
    value = game_value(game)
    envelope = ConvexBayes(game)
    against_optimal = envelope.guarantee(value.strategies[1], 1e-4, Deadline(30)).bracket
    assert against_optimal.converged and value.bracket.converged
    assert overlap(against_optimal, value.bracket)
    for g in Enumeration(game).opponents(np.random.default_rng(seed), 4):
        mistaken = 0.8 * g + 0.1
        assert envelope.guarantee(mistaken, 1e-5, Deadline(30)).bracket.lower > value.bracket.upper


@pytest.mark.parametrize("durations", [False, True])
def test_proposition_4_1_and_its_short_cut_agree_with_the_search(durations):
    game = passive_game(0, 3, 2, durations)
    brute = Enumeration(game)
    y = point_in_domain(game)
    earned = np.einsum("sab,sb->sa", game.reward.mean.reshape(3, 2, 2), y.reshape(3, 2)).max(axis=1).sum()
    mean_duration = y @ brute.yields[:, 1].reshape(3, 2, 2)[:, 0].ravel()
    truth = earned / mean_duration

    exact = level_at("cbe", game, y)
    assert truth in exact.bracket and exact.bracket.gap < 1e-8
    assert brute.witnessed(exact) == pytest.approx(y)
    assert truth in level_at("ebe", game, y).bracket

    # A signal that names P2's action gives the same envelope, but by the general method.
    with_signal = replace(game, signal=Signal(("a", "b"), np.arange(game.cells).repeat(3) % 2))
    searched = level_at("cbe", with_signal, y, counts="signals").bracket
    assert truth in searched and searched.converged

    unbalanced = np.eye(6)[0]
    assert level_at("cbe", game, unbalanced).in_domain is False
    assert level_at("cbe", with_signal, unbalanced, counts="signals").in_domain is False

    rounded = level_at("cbe", game, y.round(4) / y.round(4).sum())
    assert brute.witnessed(rounded) == pytest.approx(rounded.moved_to)
    assert rounded.moved_to == pytest.approx(y, abs=1e-3)


def test_seeing_more_raises_the_envelope():
    game = dense_game(5, 2, 2, 2)
    joint = point_in_domain(game, "joint")
    actions = joint.reshape(2, 2, 2).sum(axis=1)
    blind = replace(game, signal=Signal(("nothing",), np.zeros(16, np.int64)))

    least = level_at("cbe", blind, actions.sum(axis=1), counts="signals").bracket
    middle = level_at("cbe", game, actions.ravel()).bracket
    most = level_at("cbe", game, joint, counts="joint").bracket
    assert game_value(game).bracket.upper < least.upper < middle.lower < middle.upper < most.lower
    assert joint @ game.reward.mean in most


@pytest.mark.parametrize(("factor", "shift", "pace"), [(1e9, 0, 1), (1e-9, 0, 1e6), (1, 1e6, 1e-6)])
def test_units_and_labels_change_nothing(factor, shift, pace):
    random = np.random.default_rng(2)
    reward = random.random((3, 2, 2))
    duration = 1 + random.random((3, 2, 2))
    transition = random.dirichlet([1] * 3, (3, 2, 2))
    game = Game.from_arrays(reward, transition, duration=duration)
    y = point_in_domain(game)
    original = level_at("cbe", game, y).bracket

    order = [2, 0, 1]
    relabel = np.s_[order, ::-1, ::-1]
    other_game = Game.from_arrays(
        ((factor * reward + shift * duration) * pace)[relabel],
        transition[..., order][relabel],
        duration=(duration * pace)[relabel],
    )
    other = level_at("cbe", other_game, y.reshape(3, 2)[order, ::-1].ravel()).bracket
    assert original.converged and other.converged
    assert overlap(original, replace(other, lower=(other.lower - shift) / factor, upper=(other.upper - shift) / factor))


@pytest.mark.parametrize("seconds", [0, 0.01, 0.1])
def test_a_bracket_cut_short_is_still_true(seconds):
    game = dense_game(3, 6, 2, 2)
    y = point_in_domain(game)
    hurried = ConvexBayes(game).at(y, 1e-6, Deadline(seconds))
    assert hurried.in_domain is not False
    assert overlap(hurried.bracket, level_at("cbe", game, y, 1e-3).bracket)
    if seconds == 0:
        assert not hurried.bracket.converged


def test_a_game_too_large_to_search_gets_a_true_bracket_and_a_domain_test():
    game = load("admission", capacity=300)
    envelope = ConvexBayes(game)
    level = envelope.guarantee(np.tile([0.8, 0.2], 301), 1e-4, Deadline(2))
    assert game_value(game).bracket.lower - 1e-4 <= level.bracket.lower <= level.bracket.upper < 2
    assert envelope.at(np.eye(602)[100], 1e-4, Deadline(10)).in_domain is False


@pytest.mark.parametrize("kind", [ConvexBayes, EmpiricalBayes])
def test_refusals_name_the_cause(kind):
    game = dense_game(0, 2, 2, 2)
    apart = Game.from_arrays(np.zeros((2, 1, 1)), np.eye(2)[:, None, None], states=["left", "right"])
    for arguments, cause in [
        ([apart], "Assumption 1.*never leaves {left}"),
        ([game.with_objective(discount=0.9)], "has a discount"),
        ([game.with_objective(horizon=3)], "has a horizon"),
        ([game, "middle"], "all, first, last"),
        ([game, "all", "sheep"], "actions, signals, joint"),
        ([game, "all", "signals"], "signals"),
    ]:
        with pytest.raises(GamelangError, match=cause):
            kind(*arguments)
