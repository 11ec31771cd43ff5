"""Classifiers: how categories are numbered and refined, and what a learner gains by them."""

from collections import Counter
from math import isqrt

import numpy as np
import pytest

import gamelang
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.support.errors import UsageError
from gamelang.support.limits import LimitError, with_limits
from tests.games import CALLING
from tests.playing import block, dictated, levels_of, load, parse, recorded, result, seated, totals

LEARNER = "conditional-fictitious-play"
GAME = (
    CALLING
    + """
classifier moment = t
classifier scattered = (t * t % 101 - 50) * 2**40
classifier nested = [recent(other, 2), [t % 3 - 1]]
classifier streak { memory n = 0  class min(n, 5)  update { n = if other == heads then n + 1 else 0 } }
"""
)


def numbered(keys):
    numbers = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def categories(game, stages, **player_options):
    """The opponent's actions and the categories, each [run, stage]."""
    played = block(game, "regret-matching", "uniform", range(2), stages=stages, **player_options)
    classifier = played.players[0].categories
    other, category = recorded(played, stages, lambda: played.stage.actions[1], lambda: classifier.category)
    return other.T.tolist(), category.T.tolist()


def earnings(game, learner, opponent, stops, runs, **player_options):
    return totals(game, seated(game, learner, opponent, stages=max(stops), **player_options), stops, runs=runs, jobs=1)


@pytest.mark.parametrize(
    ("rule", "key"),
    [
        ("order(4)", lambda past: tuple(past[-4:])),
        ("order(12)", lambda past: tuple(past[-12:])),
        ("order(70)", lambda past: tuple(past[-70:])),
        ("nested", lambda past: (tuple(past[-2:]), len(past) % 3 - 1)),
        ("scattered", lambda past: len(past) ** 2 % 101),
        ("streak", lambda past: min(5, [*past[::-1], 1].index(1))),
    ],
)
def test_stages_share_a_category_just_when_the_rule_says(rule, key):
    for other, found in zip(*categories(parse(GAME), 300, classifier=rule), strict=True):
        assert numbered(found) == numbered(key(other[:time]) for time in range(300))


def test_refinement_by_time():
    levels = np.repeat(range(4), [16, 64, 256, 64]).tolist()
    for other, found in zip(*categories(parse(GAME), 400, classifier="order", refine="time"), strict=True):
        assert found == numbered(tuple(other[time - level : time]) for time, level in enumerate(levels))


def test_refinement_by_class():
    for other, found in zip(*categories(parse(GAME), 900, classifier="order"), strict=True):
        samples = Counter()
        keys = []
        for time in range(900):
            level = next(i for i in range(9) if samples[tuple(other[time - i : time])] < 32 * 2**i)
            keys.append(tuple(other[time - level : time]))
            samples[keys[-1]] += 1
        assert found == numbered(keys)
        assert max(map(len, keys)) == 3


def test_a_finite_family_stops_at_its_finest_rule():
    for refine in ("time", "class"):
        assert np.max(categories(parse(GAME), 400, classifier="order[:2]", refine=refine)[1]) == 2


@pytest.mark.parametrize("refine", ["time", "class"])
def test_refinement_stays_safe_when_rules_branch_widely(refine):
    """With 8 actions, order k has more classes than 4^(k+2) stages could fill."""
    game = parse("actions a: x, y actions b: 1..8 reward a = if (a == x) == (b <= 6) then 1 else 0")
    earned = earnings(game, LEARNER, "uniform", [100_000], 2, classifier="order", refine=refine)
    assert earned.mean() / 100_000 > 0.73


def test_a_category_is_a_learner_of_its_own():
    game = parse(GAME)
    other = np.random.default_rng(0).integers(2, size=300)
    mixed = dictated(game, build.player_factory(game, "hedge", 0, PlayerOptions(300, classifier="scattered")), other)[0]
    for category in (1, 4, 100):
        stages = np.arange(300) ** 2 % 101 == category
        assert np.allclose(mixed[stages], dictated(game, build.player_factory(game, "hedge", 0), other[stages])[0])


def test_categories_and_states_do_not_share_memory():
    game = parse(
        "state s: 0..2 = 0 transition s = uniform(0..2) actions a: 0..1 actions b: 0..1 "
        "reward a = if a == (b + s) % 2 then 1 else 0 strategy cycle for b = t % 7 % 2 classifier day = t % 7"
    )
    assert result(game, "fictitious-play", "cycle", classifier="day").reward.mean >= 1 - 21 / 10_000
    assert result(game, "fictitious-play", "cycle").reward.mean < 0.6


def test_runs_do_not_depend_on_when_their_neighbours_grow():
    few, many = (earnings(load("third-order"), LEARNER, "remembering", [3000], n, classifier="order") for n in (1, 9))
    assert few[0, 0] == many[0, 0]


def test_parity_learns_what_consistency_does_not():
    assert result("alternating", LEARNER, "alternate", classifier="parity").reward.mean > 0.999
    assert abs(result("alternating", LEARNER, "alternate").reward.mean) < 0.03


@pytest.mark.parametrize(("rule", "reward"), [("coarse", 1), ("fine", 3)])
def test_noguchis_example(rule, reward):
    pairing = result("coarse-rule", LEARNER, "cycle", classifier=rule, steps=100_000, runs=8)
    assert pairing.reward.mean == pytest.approx(reward, abs=0.02)
    assert pairing.regret["categories"].mean < 0.02


@pytest.mark.parametrize("learner", [LEARNER, "regret-matching"])
def test_the_third_order_envelope_is_attained_against_a_learner(learner):
    pairing = result("third-order", learner, "q-learning", classifier="order(3)", baseline="order(3)", steps=40_000)
    assert pairing.regret["order(3)"].mean < 0.03


def test_order_one_misses_the_third_order_opponent():
    first, third = (
        result("third-order", LEARNER, "remembering", classifier=rule, baseline="order(3)", steps=100_000, runs=8)
        for rule in ("order(1)", "order(3)")
    )
    assert first.regret["order(3)"].mean == pytest.approx(0.51, abs=0.01)
    assert third.regret["order(3)"].mean < 0.001
    assert third.reward.mean == pytest.approx(0.7149, abs=0.003)


@pytest.mark.parametrize("refine", ["time", "class"])
def test_refinement_finds_the_order(refine):
    game = load("third-order")
    stops = [10**5, 10**6]
    best = earnings(game, "informed", "remembering", stops, 2)
    earned = earnings(game, LEARNER, "remembering", stops, 2, classifier="order", refine=refine)
    assert best[1].mean() / 10**6 == pytest.approx(0.7149, abs=0.002)
    assert ((best - earned).mean(axis=1) / stops < [0.008, 0.0015]).all()


def at_stages(opponent, stages, **player_options):
    """The mean reward in each of some stages, counted from 1."""
    played = block(load("rare-tails"), LEARNER, opponent, range(1), stages=stages[-1], **player_options)
    rewards = []
    for stage in stages:
        played.play_until(stage)
        assert played.stage.actions[1].all()
        rewards.append(2 * played.players[0].probabilities[:, 1].mean() - 1)
    return np.array(rewards)


def test_rare_tails_are_called_only_with_their_own_rule():
    tails = [n * (n + 3) // 2 for n in range(1, 1413)]
    assert all(isqrt(8 * t + 9) ** 2 == 8 * t + 9 for t in tails)
    assert tails[-1] <= 10**6 < tails[-1] + 1414
    assert at_stages("spreading", tails, classifier="squares").mean() >= 0.98
    assert at_stages("spreading", tails, classifier="order").mean() < -0.98


@pytest.mark.parametrize(("refine", "reward"), [("time", 0), ("class", 1)])
def test_only_refinement_by_class_is_optimal_in_each_class(refine, reward):
    rewards = at_stages("quadrupling", [4**k for k in range(6, 11)], classifier="powers", refine=refine)
    assert rewards == pytest.approx(reward, abs=0.01)


def test_yesterday_predicts_the_rain():
    assert result("rain", LEARNER, "seattle", classifier="yesterday").reward.mean == pytest.approx(
        1052 / 1460, abs=0.005
    )
    assert result("rain", LEARNER, "seattle").reward.mean < 0.6


@pytest.mark.parametrize(("limit", "unit"), [({"memory": 1000}, "memory cells"), ({"bytes": 100_000}, "bytes")])
def test_endless_categories_meet_a_limit(limit, unit):
    with with_limits(**limit), pytest.raises(LimitError, match=rf"`moment` needs room for 256 categories.* {unit}"):
        earnings(parse(GAME), "hedge", "uniform", [1000], 16, classifier="moment")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": "streek"}, "did you mean `streak`"),
        ({"classifier": "every(2)"}, "the classifiers are moment, scattered, nested, streak"),
        ({"classifier": "streak", "refine": "time"}, "`streak` is a single rule"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(UsageError, match=message):
        gamelang.simulate(parse(GAME), "hedge", "uniform", **options)


def test_a_rule_may_number_its_classes_past_the_length_of_the_run():
    spec = "actions a: h, k actions b: h, k reward a = a == b strategy turns = if t % 2 == 0 then h else k"
    game = gamelang.parse(f"{spec} classifier far = 4000 + t % 2")
    (found,) = gamelang.simulate(game, "uniform", "turns", classifier="far", steps=10).results
    assert levels_of(found)["categories"] == pytest.approx(1)
