"""Learners play alike whatever the unit or offset of the rewards, and learn beside a huge penalty."""

import numpy as np
import pytest

import gamelang
from gamelang.play.engine.block import Block
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.scale import reward_scale
from gamelang.play.players.stationary import Stationary

KNOWING = ["regret-matching", "regret-matching-plus", "hedge", "fictitious-play", "smooth-fictitious-play"]
KNOWING += ["conditional-fictitious-play", "swap-regret", "approach", "blackwell", "calibrated"]
KNOWING += ["optimistic-hedge", "predictive-regret-matching-plus", "fixed-share", "projected-gradient"]
KNOWING += ["follow-the-perturbed-leader"]
LEARNERS = [*KNOWING, "exp3", "q-learning", "tsallis-inf", "ucb", "thompson-sampling"]

PAYOFF = np.array([[0.5, -1, 1.25], [1, 0, -1], [-1.5, 1, 0]])
OPPONENT = [0.5, 0.125, 0.375]  # the first action earns 0.59, the second 0.125


def actions_of(game, learner, stages, opponent=OPPONENT):
    """The learner's actions [stage, run] in the last hundred stages, and the set of those in the first twenty."""
    opposing = np.pad(opponent, (0, game.actions[1].width - len(opponent)))
    rival = Stationary("rival", game, 1, np.tile(opposing, game.states))
    block = Block(game, (build.player_factory(game, learner, 0, PlayerOptions(stages=stages)), rival), range(8), 0)
    played = []
    for stage in (*range(1, 21), *range(stages - 99, stages + 1)):
        block.play_until(stage)
        played.append(block.stage.actions[0].copy())
    return np.array(played[20:]), set(np.ravel(played[:20]).tolist())


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_offset_and_a_unit_change_no_action(learner):
    even = [0.375, 0.375, 0.25]  # keeps the learner undecided
    plain, moved = (
        actions_of(gamelang.Game.from_arrays(payoff), learner, 3000, even)[0]
        for payoff in (PAYOFF, (PAYOFF + 2.0**44) / 2.0**60)
    )
    assert (plain == moved).all()


@pytest.mark.parametrize("learner", ["q-learning", "calibrated", "approach"])
def test_an_offset_per_unit_of_time_does_not_stop_a_learner(learner):
    duration = np.array([[1.0, 2, 4]] * 3).T
    plain, moved = (
        actions_of(gamelang.Game.from_arrays(PAYOFF + 2 + offset * duration, duration=duration), learner, 2000)[0]
        for offset in (0, 2.0**30)
    )
    assert np.mean(plain == moved) > 0.95
    assert np.mean(moved == 0) > 0.9


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_learns_beside_forbidden_actions_of_both_players(learner):
    payoff = np.pad(PAYOFF, (0, 1), constant_values=1e10)
    payoff[3] = -1e10
    late, early = actions_of(gamelang.Game.from_arrays(payoff), learner, 3000)
    assert np.mean(late == 0) > 0.9
    assert 3 not in late
    assert 3 not in early or learner not in KNOWING


@pytest.mark.parametrize(
    "learner",
    [
        "regret-matching",
        "regret-matching-plus",
        "hedge",
        "exp3",
        "q-learning",
        "predictive-regret-matching-plus",
        "fixed-share",
        "projected-gradient",
        "tsallis-inf",
        "thompson-sampling",
    ],
)
def test_a_learner_learns_beside_a_penalty_in_one_cell(learner):
    late, _ = actions_of(gamelang.Game.from_arrays(np.vstack([PAYOFF, [-1e10, 1, 1]])), learner, 3000)
    assert np.mean(late == 0) > 0.9
    assert 3 not in late


@pytest.mark.parametrize(
    ("payoff", "expected"),
    [
        (PAYOFF, (-1.5, 1.25)),
        ([*PAYOFF, [-100, -100, -90]], (-1.5, 1.25)),
        ([*PAYOFF, [-100, 1, 1]], (-100, 1.25)),  # a risk that an opponent could exploit
        ([*PAYOFF, [-1e10, 1, 1]], (-1.5, 1.25)),
        ([[3, 0], [5, 1]], (0, 5)),
        ([[1], [0]], (0, 1)),
        ([[2], [1], [-1e10]], (1, 2)),
        ([[0, 1, 1e10], [1, 0, 1e10]], (0, 1)),
        ([[0, 1, 1e10], [1, 0, 2e10]], (0, 2e10)),  # there is much to learn against that action
    ],
)
def test_the_scale_leaves_out_penalties_alone(payoff, expected):
    assert reward_scale(gamelang.Game.from_arrays(payoff), 0)[:2] == expected
    assert reward_scale(gamelang.Game.from_arrays(-np.array(payoff).T), 1)[:2] == expected


def test_the_scale_leaves_out_a_state_that_can_be_avoided_but_not_one_that_cannot():
    source = """
    state jailed: bool = false
    actions p: work, rest, steal
    actions q: fair, frame
    transition jailed = {}
    reward p = if jailed then -1e10 else [[2, 1], [0, 0], [1, 1]][p][q]
    """
    assert reward_scale(gamelang.parse(source.format("p == steal")), 0)[:2] == (0, 2)
    assert reward_scale(gamelang.parse(source.format("q == frame")), 0)[:2] == (-1e10, 2)


@pytest.mark.parametrize("learner", ["regret-matching", "hedge"])
def test_a_rare_loss_counts_by_its_mean(learner):
    game = gamelang.parse("""
    actions p: risky, safe
    chance loss = bernoulli(1e-6)
    reward p = if p == safe then 1 else 3 - 2500000 * loss
    """)
    late, _ = actions_of(game, learner, 3000, [1.0])
    assert (late == 1).all()


@pytest.mark.parametrize("learner", ["op-exp3", "adaptive-op-exp3"])
def test_an_episodic_learner_learns_beside_a_forbidden_action(learner):
    game = gamelang.Game.from_arrays(np.vstack([PAYOFF, [-1e10] * 3]), horizon=2)
    late, _ = actions_of(game, learner, 2000)
    assert np.mean(late == 0) > 0.9
