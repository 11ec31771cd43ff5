"""Rare costly outcomes lie inside the intervals, and what cannot happen stays out of them."""

import numpy as np
import pytest

import gamelang
from gamelang.play.matches.estimate import Estimate
from tests.play.matches import coverage


def width(estimate):
    return estimate.ci95[1] - estimate.ci95[0]


@pytest.mark.parametrize("kind", coverage.KINDS, ids=lambda kind: kind.__name__)
def test_an_outcome_that_the_runs_miss_is_inside_the_interval(kind):
    case = coverage.case_of(kind, 0.03)
    found = case.scores(seed=0)
    for name, truth in case.truth.items():
        low, high = found[name].ci95
        assert low <= truth <= high
        assert high - low < 8 * abs(found[name].mean - truth) + 0.05  # and it is not much wider than it must be


def test_coverage_where_the_outcome_comes_up_a_few_times():
    assert coverage.case_of(coverage.action_of_the_opponent, 5.5).coverage(100) >= 0.92


def test_a_learner_meets_a_rare_action_in_differences_and_tournaments():
    case = coverage.case_of(coverage.action_of_the_player, 0.03)
    game = gamelang.parse(case.source + "\nstrategy careful for shop = open")
    result = gamelang.simulate(game, ["careful", "always"], "usual", steps=1000, runs=32)
    low, high = result.differences[0].reward.ci95
    assert -2 < low <= -1 <= high < 0.05
    assert [note.split(":")[0] for note in result.notes if "too rare" in note] == ["always against usual"]
    tournament = gamelang.tournament(game, steps=1000, runs=32)
    assert sum("too rare" in note for note in tournament.notes) == 1
    standings = {each.entrant: each.reward for each in tournament.ranking}
    assert standings["always"].ci95[0] <= 1 <= standings["always"].ci95[1]
    assert standings["usual"].ci95[0] <= 3.5 <= standings["usual"].ci95[1]
    assert width(standings["careful"]) < 0.05


def test_an_experts_rare_action_is_inside_the_interval():
    game = gamelang.parse(coverage.case_of(coverage.action_of_the_player, 0.03).source)
    reward = gamelang.simulate(game, "hedge", "usual", experts="always", steps=1000, runs=32).results[0].reward
    assert 0.5 < reward.ci95[0] <= 1


def test_a_regret_that_cannot_vary_is_exact_beside_a_rare_loss():
    game = gamelang.parse("""
    actions p: best, worse
    actions q: low, high, crash
    reward p = [[1, 2, -1e6], [0, 1, -2e6]]
    strategy always for p = best
    strategy usual for q = {low: 0.5, high: 0.5 - 1e-7, crash: 1e-7}
    """)
    (found,) = gamelang.simulate(game, "always", "usual", steps=1000, baseline="swap").results
    assert found.reward.ci95[0] < 1.4
    assert found.regret["swap"].ci95 == (0, 0)


def test_rates_that_cannot_vary_are_exact():
    duration = np.array([[0.1, 0.7], [3, 1.3]])
    game = gamelang.Game.from_arrays(0.3 * duration, duration=duration)
    result = gamelang.simulate(game, ["uniform", "hedge"], "uniform", steps=500, baseline="swap")
    for each in result.results:
        assert each.reward.ci95 == pytest.approx((0.3, 0.3), abs=1e-15)
        assert each.regret["swap"].ci95 == (0, 0)
    assert result.notes == []


@pytest.mark.parametrize("learner", ["steady", "mixing", "remembering", "hedge", "Python"])
def test_an_action_that_is_never_played_changes_no_interval(learner):
    class Python:
        def play(self, state):
            return 0

    source = """
    param penalty = -100
    actions p: flat, risky, banned
    actions q: low, high
    reward p = [[1, 1], [0, 1.5], [penalty, penalty]]
    strategy steady for p = flat
    strategy mixing for p = {flat: 0.5, risky: 0.5}
    strategy remembering for p = if t > 100 and last(other) == last(other, 2) and t > 1e6 then risky else flat
    """
    player = Python if learner == "Python" else learner
    mild, huge = (
        gamelang.simulate(gamelang.parse(source, penalty=penalty), player, "uniform", steps=50, baseline="swap").table()
        for penalty in (-100, -1e10)
    )
    assert huge[0] == pytest.approx(mild[0], abs=1e-9)
    assert huge[0]["reward_high"] - huge[0]["reward_low"] < 0.1


@pytest.mark.parametrize("offset", [1e9, 1e12])
def test_an_offset_moves_the_reward_and_makes_no_regret(offset):
    def simulated(offset):
        game = gamelang.Game.from_arrays(np.array([[0.3, 0.1], [0, 0]]) + offset)
        return gamelang.simulate(game, "fictitious-play", "uniform", runs=8, baseline="swap").results[0]

    plain = simulated(0)
    moved = simulated(offset)
    assert moved.reward.mean - offset == pytest.approx(plain.reward.mean, abs=2 * np.spacing(offset))
    assert moved.regret["swap"].mean == 0
    assert width(moved.regret["swap"]) < 1e-3


def test_a_chain_that_mixes_slowly_gets_no_wider_interval_than_the_runs_give():
    game = gamelang.parse("""
    state level: 0..100 = 0
    actions p: wait
    chance move = uniform(-3..2)
    chance gust = binomial(4, 0.1)
    transition level = clamp(level + move + gust, 0, 100)
    reward p = level
    """)
    result = gamelang.simulate(game, "uniform", "uniform", baseline="none")
    runs = [row["reward"] for row in result.curves() if row["step"] == 10_000]
    assert width(result.results[0].reward) < 1.25 * width(Estimate.of(np.array(runs)))
