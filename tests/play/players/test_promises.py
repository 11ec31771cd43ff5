"""What sets a learning rule apart, beside a control that lacks it, and the rules against their formulas."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ndtr, softmax

import gamelang
from gamelang.play.players import build
from gamelang.support.errors import UsageError
from tests.language.codegen.random_programs import projection
from tests.play.players.test_learners import SPOILED
from tests.playing import dictated, parse, result, seated, totals

ZERO_SUM = "actions p: 0..2  actions q: 0..2  reward p = [[0, -1, 3], [1, 0, -1], [-2, 2, 0]]"
ARMS = "actions p: 0..3  chance wins = bernoulli([0.3, 0.5, 0.7, 0.4][p])  reward p = wins"


def total_regret_on_arms(learner):
    """The regret to the best arm after 2,000 stages, and after 64 times as many."""
    game = parse(ARMS)
    stops = np.array([2000, 128_000])
    return 0.7 * stops - totals(game, seated(game, learner, "uniform"), list(stops), runs=16, jobs=1).mean(axis=1)


def scaled_gaps(learner):
    """T times the Nash gap of the average play, for T = 400 and 40,000."""
    options = {"feedback": "mixed", "steps": 40_000, "checkpoints": 400, "runs": 1, "baseline": "none"}
    pairing = result(parse(ZERO_SUM), learner, learner, **options)
    return 400 * pairing.checkpoints[0].gaps["nash"].mean, 40_000 * pairing.gaps["nash"].mean


def regret(learner, opponent, **options):
    return result(parse(SPOILED), learner, opponent, baseline="bayes", **options).regret["bayes"].mean


@pytest.mark.parametrize(
    ("predicting", "plain"),
    [("optimistic-hedge", "hedge"), ("predictive-regret-matching-plus", "regret-matching-plus")],
)
def test_predictions_close_the_gap_of_self_play_as_one_over_time(predicting, plain):
    early, late = scaled_gaps(predicting)
    assert late < 1.2 * early
    early, late = scaled_gaps(plain)
    assert late > 3 * early


def test_noise_saves_the_leader_from_an_opponent_that_knows_the_scores():
    assert regret("follow-the-perturbed-leader", "spoiler") < 0.01
    assert regret("follow-the-perturbed-leader(deviation=0.01)", "spoiler") > 0.2


def test_the_perturbed_leader_has_the_probabilities_of_normal_noise():
    game = parse(SPOILED)
    mixed = dictated(game, build.player_factory(game, "follow-the-perturbed-leader", 0), np.zeros((8000, 6), int))
    lead = np.arange(6)
    assert mixed[:, :, 0].mean(axis=0) == pytest.approx(ndtr(lead / np.sqrt(2 * (lead + 1))), abs=0.02)


def test_projected_gradient_has_no_regret_only_if_its_steps_shrink():
    assert regret("projected-gradient", "spoiler") < np.sqrt(2 / 10_000)
    assert regret("projected-gradient(rate=1)", "spoiler") > 0.2


def test_fixed_share_follows_a_switch_that_hedge_is_slow_to_believe():
    best = (3000 * 0.9 + 4000 * 0.8) / 7000
    shared, plain = (
        result(parse(SPOILED), each, "turning", steps=7000).reward.mean for each in ("fixed-share", "hedge")
    )
    assert shared > best - 0.03
    assert plain < best - 0.25


@pytest.mark.parametrize("learner", ["ucb", "thompson-sampling", "tsallis-inf"])
def test_regret_on_random_arms_is_logarithmic(learner):
    """The bound is that of UCB1. Regret that grew as the root of the time would rise eightfold."""
    early, late = total_regret_on_arms(learner)
    assert late < 8 * np.log(128_000) * (1 / 0.4 + 1 / 0.2 + 1 / 0.3)
    assert late < 300 + early


def test_steady_exploration_and_none_at_all_both_have_more_regret():
    for learner in ("q-learning(exploration=0.1)", "ucb(exploration=1e-9)"):
        early, late = total_regret_on_arms(learner)
        assert late > 2000 + early


def test_an_adversary_beats_ucb_but_not_tsallis_inf():
    foreseeing = """
        strategy foreseeing {
          memory tries[a in actions(other)] = 0
          play if argmin(tries[a] for a in actions(other)) == heads then tails else heads
          update { tries[other] += 1 }
        }"""
    game = parse(SPOILED + foreseeing)
    beaten, safe = (result(game, each, "foreseeing", baseline="bayes") for each in ("ucb", "tsallis-inf"))
    assert beaten.regret["bayes"].mean == pytest.approx(0.5)
    assert safe.regret["bayes"].mean < 0.03


@pytest.mark.parametrize("size", [3, 21])
def test_each_rule_against_its_formula(size):
    stages = 60
    rng = np.random.default_rng(size)
    reward = rng.uniform(-3, 9, (size, 4))
    other = rng.integers(4, size=stages)
    own = rng.integers(size, size=stages)
    worths = ((reward - reward.min()) / np.ptp(reward)).T[other]
    start = rng.integers(1, 9, size)
    even = np.full(size, 1 / size)

    def optimistic_hedge():
        for t in range(stages):
            misses = 1 + (np.abs(np.diff(worths[:t], axis=0)).max(axis=1) ** 2).sum()
            scores = worths[:t].sum(axis=0) + (worths[t - 1] if t else 0)
            yield softmax(np.log(start) + np.sqrt(np.log(size) / misses) * scores)

    def predictive():
        mix = even
        regrets = np.zeros(size)
        for worth in worths:
            yield mix
            latest = worth - mix @ worth
            regrets = np.maximum(0, regrets + latest)
            weights = np.maximum(0, regrets + latest)
            mix = weights / weights.sum() if weights.any() else even

    def fixed_share():
        mix = even
        for n, worth in enumerate(worths, 1):
            yield mix
            mix = (n * softmax(np.log(mix) + np.sqrt(np.log(size * n) / n) * worth) + even) / (n + 1)

    def projected_gradient():
        mix = start / start.sum()
        for n, worth in enumerate(worths, 1):
            yield mix
            mix = np.array(projection(*(mix + 2 / np.sqrt(size * n) * worth)))

    def tsallis_inf():
        loss = np.zeros(size)
        for n, (action, worth) in enumerate(zip(own, worths, strict=True), 1):
            shift = brentq(lambda z, n=n: (n / (loss + z) ** 2).sum() - 1, 0.5 - loss.min(), 1e4)
            yield n / (loss + shift) ** 2
            loss[action] += (1 - worth[action]) / max(
                1e-30, mixed[n - 1, action]
            )  # errors would grow in the formula's own

    def ucb():
        for t in range(stages):
            tries = np.bincount(own[:t], minlength=size)
            sums = np.bincount(own[:t], worths[np.arange(t), own[:t]], size)
            bounds = (sums + np.sqrt(2 * np.log(max(2, t)) * tries)) / np.maximum(1, tries)
            yield np.eye(size)[np.where(tries > 0, bounds, np.inf).argmax()]

    game = gamelang.Game.from_arrays(reward)
    rules = {
        f"optimistic-hedge(start={start.tolist()})": optimistic_hedge,
        "predictive-regret-matching-plus": predictive,
        "fixed-share": fixed_share,
        f"projected-gradient(start={start.tolist()})": projected_gradient,
        "tsallis-inf": tsallis_inf,
        "ucb": ucb,
    }
    for learner, rule in rules.items():
        mixed = dictated(game, build.player_factory(game, learner, 0), other, own)[0]
        assert mixed == pytest.approx(np.array(list(rule())), abs=0.003 if rule is tsallis_inf else 1e-9), learner


def test_an_agent_that_draws_goes_on_alike_after_loading_and_claims_no_propensities(tmp_path):
    def play(agent, stages):
        actions = []
        for stage in range(stages):
            actions.append(agent.act())
            agent.observe(reward=stage % 2)
        return actions

    agent = gamelang.agent(parse(ARMS), "thompson-sampling", seed=3)
    play(agent, 10)
    agent.save(tmp_path / "agent.npz")
    assert play(gamelang.load_agent(tmp_path / "agent.npz"), 50) == play(agent, 50)
    agent.act()
    with pytest.raises(UsageError, match="probabilities of its choices are not known"):
        agent.probabilities()


@pytest.mark.parametrize("learner", ["exp3", "tsallis-inf"])
def test_estimated_losses_are_unbiased_under_noise(learner):
    game = parse("actions p: 0..2  reward p = [1, 0.5, 0][p]")
    (pairing,) = gamelang.simulate(game, learner, noise=0.3, steps=4000, runs=16, baseline="none").results
    losses = np.asarray(pairing.memory["p"]["loss"]).mean(axis=0).ravel() / 4000
    assert losses == pytest.approx([0, 0.5, 1], rel=0.1)


@pytest.mark.parametrize("start", [[1, 2], [1, 2, 3, 4]])
def test_start_needs_a_weight_for_each_action(start):
    with pytest.raises(gamelang.SpecError, match=f"each action, 3 in all, but has {len(start)}"):
        gamelang.simulate(parse(ZERO_SUM), f"hedge(start={start})", "uniform", steps=1, runs=1)
