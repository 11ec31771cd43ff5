"""The learners that are written in .game, against their formulas and their guarantees."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

import gamelang
from gamelang.play.players import build
from gamelang.play.players.resolve import library
from gamelang.support.errors import SpecError
from tests.games import CALLING, GUARDED
from tests.playing import block, dictated, load, parse, recorded, result, seated, totals

LEARNERS = [name for name, source in library().programs.items() if source.kind == "learner"]
CONSISTENT = [name for name in LEARNERS if name not in ("fictitious_play", "q_learning", "ucb", "thompson_sampling")]

# It knows what fictitious play will call, which is also the likelier call of any learner that follows the scores.
SPOILED = (
    CALLING
    + """
strategy spoiler {
  memory lead = 0
  play if lead > 0 then heads else tails
  update { lead += if me == tails then 1 else -1 }
}
strategy contrary = if t > 0 and last(other) == heads then tails else heads
strategy turning = if t < 3000 then {heads: 0.9, tails: 0.1} else {heads: 0.2, tails: 0.8}
"""
)

CORRIDOR = """
state x: 0..5 = 0
actions walker: back, on
transition x = if walker == back then 0 else {min(5, x + 1): 0.9, x: 0.1}
reward walker = if walker == back then 0.2 else if x == 5 then 1 else 0
"""


@pytest.mark.parametrize("learner", LEARNERS)
def test_contract(learner):
    """In both seats of a game with guarded actions: distributions, any units, and the same runs however split."""
    game = parse(GUARDED)
    whole = block(parse(GUARDED), learner, learner, range(6))
    state, *mixed = recorded(
        whole, 60, lambda: whole.stage.state, *(lambda each=each: each.probabilities for each in whole.players)
    )
    for rows, counts in zip(mixed, (game.dynamics.rows, game.dynamics.columns), strict=True):
        assert rows.min() >= 0
        assert np.allclose(rows.sum(axis=2), 1)
        assert not rows[1:][np.arange(rows.shape[2]) >= counts[state[:-1]][..., None]].any()

    part = block(parse(GUARDED, scale=1024, shift=-65536), learner, learner, range(4, 6))
    for ours, theirs in zip(
        recorded(part, 60, *(lambda each=each: each.probabilities for each in part.players)), mixed, strict=True
    ):
        assert np.allclose(ours, theirs[:, 4:], atol=1e-9)

    alone, shared = (totals(game, seated(game, learner, learner), [30_000], runs=8, jobs=jobs) for jobs in (1, 2))
    assert (alone == shared).all()
    assert np.ptp(alone) > 0


@pytest.mark.parametrize("learner", LEARNERS)
def test_equal_rewards_are_no_trouble(learner):
    assert result(parse("actions a: x, y actions b: u, v reward a = 7"), learner, "uniform", steps=50).reward.mean == 7


@pytest.mark.parametrize("learner", CONSISTENT)
def test_no_regret_against_adaptive_opponents(learner):
    opponents = ["spoiler", "contrary", "turning", "regret-matching"]
    for pairing in gamelang.simulate(parse(SPOILED), learner, opponents, runs=16, jobs=1, baseline="bayes").results:
        assert pairing.regret["bayes"].mean < (0.03 if learner in ("exp3", "tsallis_inf") else np.sqrt(2 / 10_000))


def test_exact_fictitious_play_is_exploited():
    assert result(parse(SPOILED), "fictitious-play", "spoiler").regret["bayes"].mean == pytest.approx(0.5)


def test_a_fixed_temperature_leaves_some_regret():
    fixed, falling = (
        result("rock-paper-scissors", f"smooth-fictitious-play({given})", "biased").regret["bayes"].mean
        for given in ("temperature=0.1", "")
    )
    worth = np.array([-0.1, 0.3, -0.2])
    assert fixed == pytest.approx(0.3 - softmax(worth / 2 / 0.1) @ worth, abs=0.005)
    assert falling < 0.003


@pytest.mark.parametrize(
    ("stages", "regret"), list(enumerate(map(Fraction, ["1/2", "3/4", "7/8", "49/48", "7/6", "611/480"]), 1))
)
def test_worst_regret_of_regret_matching(stages, regret):
    game = parse(CALLING)
    sequences = np.array(list(product((0, 1), repeat=stages)))
    other = np.repeat(sequences, len(sequences), axis=0)
    own = np.tile(sequences, (len(sequences), 1))
    mixed = dictated(game, build.player_factory(game, "regret-matching", 0), other, own)
    chance = np.take_along_axis(mixed, own[..., None], axis=2).prod(axis=(1, 2))
    earned = (chance * (own == other).sum(axis=1)).reshape(len(sequences), -1).sum(axis=1)
    best = np.maximum(sequences.sum(axis=1), stages - sequences.sum(axis=1))
    assert (best - earned).max() == pytest.approx(float(regret), abs=1e-12)


def test_each_rule_against_its_formula():
    rng = np.random.default_rng(0)
    reward = rng.uniform(-3, 9, (3, 4))
    own = rng.integers(3, size=200)
    other = rng.integers(4, size=200)
    game = gamelang.Game.from_arrays(reward)
    unit = (reward - reward.min()) / np.ptp(reward)
    scores = np.cumsum(unit.T[other], axis=0) - unit.T[other]
    n = np.arange(200)[:, None]
    plus, losses = np.zeros((2, 201, 3))
    for t in range(200):
        mix = plus[t] / plus[t].sum() if plus[t].any() else np.full(3, 1 / 3)
        pace = np.sqrt(np.log(3) / (3 * t + 3))
        plus[t + 1] = np.maximum(0, plus[t] + unit[:, other[t]] - mix @ unit[:, other[t]])
        estimate = (1 - unit[own[t], other[t]]) / (softmax(-pace * losses[t])[own[t]] + pace / 2)
        losses[t + 1] = losses[t] + estimate * np.eye(3)[own[t]]
    expected = {
        "hedge": softmax(2 * np.sqrt(np.log(3) / (n + 1)) * scores, axis=1),
        "hedge(rate=0.1)": softmax(0.1 * scores, axis=1),
        "fictitious-play": np.eye(3)[scores.argmax(axis=1)],
        "conditional-fictitious-play(temperature=0.3)": softmax((scores + unit.sum(axis=1)) / (n + 4) / 0.3, axis=1),
        "regret-matching-plus": np.vstack([np.full(3, 1 / 3), plus[1:200] / plus[1:200].sum(axis=1, keepdims=True)]),
        "exp3": softmax(-np.sqrt(np.log(3) / (3 * n + 3)) * losses[:200], axis=1),
    }
    for learner, mixed in expected.items():
        assert np.allclose(dictated(game, build.player_factory(game, learner, 0), other, own)[0], mixed), learner


def test_hedge_on_scores_of_1000_and_0():
    game = parse(CALLING)
    assert dictated(game, build.player_factory(game, "hedge(rate=1)", 0), [0] * 1001)[0, -1].tolist() == [1, 0]


@pytest.mark.parametrize("learner", ["hedge(rate=-1)", "q-learning(exploration=1.5)"])
def test_a_rate_outside_its_range_is_refused(learner):
    with pytest.raises(SpecError, match=r"must be in 0\.\."):
        build.player_factory(parse(CALLING), learner, 0)


def test_swap_regret_reaches_correlated_equilibrium_where_hedge_cycles():
    """Shapley's game. The two swap regrets are by how much the joint play breaks the equilibrium's inequalities."""
    reward = np.eye(3)
    games = [gamelang.Game.from_arrays(reward, opponent_reward=np.roll(reward, side, axis=1)) for side in (1, -1)]
    swaps = {
        learner: [result(game, learner, learner, steps=50_000, baseline="swap").regret["swap"].mean for game in games]
        for learner in ("swap-regret", "hedge")
    }
    assert max(swaps["swap-regret"]) < 0.01
    assert min(swaps["hedge"]) > 0.05


def test_swap_regret_falls_with_many_actions_against_an_adaptive_opponent():
    game = gamelang.Game.from_arrays(np.random.default_rng(1).random((12, 12)))
    pairing = result(game, "swap-regret", "fictitious-play", steps=40_000, runs=4, baseline="swap", checkpoints=2500)
    assert pairing.regret["swap"].mean < min(0.015, pairing.checkpoints[0].regret["swap"].mean / 2.5)


@pytest.mark.parametrize("opponent", ["steady", "contrary"])
def test_a_learner_for_each_state_attains_bayes_when_the_opponent_steers(opponent):
    def regret(learner, **options):
        pairing = result("single-controller", learner, opponent, steps=50_000, baseline="bayes", **options)
        return pairing.regret["bayes"].mean

    assert regret("regret-matching") < 0.005
    assert regret("exp3", feedback="reward") < 0.04
    assert min(regret("pure(buy)"), regret("pure(sell)")) > 0.1


def test_a_learner_for_each_state_misses_the_cbe_when_it_steers():
    game = parse(
        "state fit: bool = false actions a: rest, train transition fit = bernoulli(if a == train then 0.9 else 0.1) "
        "reward a = fit + 0.2 * (a == rest)"
    )
    myopic, patient = (
        result(game, learner, "uniform", baseline="cbe", runs=2).regret["cbe"].mean
        for learner in ("regret-matching", "q-learning")
    )
    assert myopic == pytest.approx(0.9 - 0.3, abs=0.02)
    assert patient < 0.05


@pytest.mark.parametrize(
    ("objective", "low", "high"),
    [
        ({}, 0.95, 1),
        ({"discount": 0.95}, 0.95, 1),
        ({"discount": 0.5}, 0.19, 0.2),  # the far end is not worth the walk
        ({"horizon": 12}, 5.6 / 12, 6.45 / 12),
        ({"horizon": 5}, 0.19, 0.2),  # nor can it be reached
    ],
)
def test_q_learning_follows_the_objective(objective, low, high):
    game = parse(CORRIDOR, **objective)
    early, late = totals(game, seated(game, "q-learning", "uniform"), [30_000, 60_000], runs=8, jobs=1)
    assert low < (late - early).mean() / 30_000 <= high


def test_only_q_learning_counts_time():
    """Against `mostly_left`, `quick` earns 0.5 in a stage of length 1, and `slow` 0.9 in one of length 3."""
    assert result("duration", "q-learning", "mostly_left").reward.mean == pytest.approx(0.5, abs=0.02)
    assert result("duration", "regret-matching", "mostly_left").reward.mean == pytest.approx(0.3, abs=0.01)


def test_fictitious_play_is_dominated():
    game = load("dominance")
    sequences = np.array(list(product((0, 1), repeat=10)))
    before, after = (
        np.take_along_axis(dictated(game, build.player_factory(game, name, 0), sequences), sequences[..., None], axis=2)
        for name in ("fictitious-play", "improved")
    )
    gain = (after - before)[..., 0].cumsum(axis=1)
    assert gain.min() == -1
    assert gain[0b1010101010].tolist() == list(range(1, 11))


@pytest.mark.parametrize("learner", ["regret-matching", "q-learning"])
def test_no_learner_matches_the_truth_of_every_opponent(learner):
    regret = result("unlearnable", learner, "decided", baseline=["truth", "bayes"]).regret
    assert regret["truth"].mean == pytest.approx(1, abs=0.02)
    assert regret["bayes"].mean < 0.03


def test_the_library_is_deaf_to_the_names_of_the_game():
    game = parse(
        "param rate = 5 param scaled = 2 state value: 0..1 = 0 transition value = 1 - value "
        "actions a: score, pace, reward_range actions b: q, gain reward a = if a == pace then 1 else 0"
    )
    for learner in ("hedge", "exp3", "q-learning", "conditional-fictitious-play"):
        assert result(game, learner, "uniform", steps=2000).reward.mean > 0.8
