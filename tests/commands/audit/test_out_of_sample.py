"""The gain of the policy that `audit` learns from earlier rows, and its interval."""

import json
from collections import defaultdict

import numpy as np
import pytest

import gamelang
from tests.playing import load


def commute(seed, rows=1200):
    random = np.random.default_rng(seed)
    is_wet = random.random(rows) < 0.5
    return {
        "id": np.char.add("c", random.integers(rows // 3, size=rows).astype(str)),
        "weather": np.where(is_wet, "rain", "sun"),
        "route": random.choice(["A", "B"], rows),
        "A": 20 + 10 * is_wet + random.integers(-8, 9, rows),
        "B": 25 + random.integers(-8, 9, rows),
    }


def holds(estimate, value):
    return estimate.ci95[0] <= value <= estimate.ci95[1]


@pytest.mark.parametrize("by", ["id", "weather"])
@pytest.mark.parametrize("run", [None, "id"])
def test_the_gain_is_that_of_following_the_leader_down_the_table(by, run):
    log = commute(0, 300)
    spent = defaultdict(lambda: {"A": 0, "B": 0})
    saved = 0
    for row in range(300):
        action = log["route"][row]
        for totals in spent[None], spent[log[by][row]]:
            if totals["A"] != totals["B"]:
                action = min(totals, key=totals.get)
            for route in totals:
                totals[route] += log[route][row]
        saved += log[log["route"][row]][row] - log[action][row]

    result = gamelang.audit(log, chose="route", costs="A,B", by=by, run=run)
    assert result.out_of_sample.mean == pytest.approx(saved / 300)
    assert result.context_gain.mean == pytest.approx(saved / 300 - result.out_of_sample_fixed.mean)
    assert gamelang.plot(result).axes[0].lines[3].get_ydata()[-1] == pytest.approx(saved)


def test_random_ids_gain_only_in_hindsight_and_the_weather_gains_out_of_sample():
    by_id = [gamelang.audit(commute(seed), chose="route", costs="A,B", by="id") for seed in range(20)]
    assert min(each.regret["categories"].mean for each in by_id) > 1
    assert sum(holds(each.out_of_sample, 0) for each in by_id) >= 18
    by_weather = gamelang.audit(commute(0), chose="route", costs="A,B", by="weather")
    assert holds(by_weather.out_of_sample, 2.5) and by_weather.context_gain.ci95[0] > 1.5


def test_yesterdays_rain_is_found_and_leads_the_text(cli):
    cli("simulate", "rain", "--trace", "days.csv", "--runs=1")
    words = ["audit", "rain", "days.csv", "--classifier=yesterday"]
    document = json.loads(cli(*words, "--json").stdout)
    assert 0.04 < document["out_of_sample"]["ci95"][0] < document["out_of_sample"]["mean"]
    assert document["out_of_sample"]["mean"] < document["regret"]["categories"]["mean"]
    shown = cli(*words).stdout
    assert shown.index("earlier rows") < shown.index("yesterday helps") < shown.index("in hindsight")


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_the_interval_allows_for_rows_that_move_together(is_interleaved):
    group = np.arange(2000) % 40 if is_interleaved else np.arange(2000) // 50
    covered = 0
    for seed in range(30):
        noise = np.random.default_rng(seed).normal(size=40)[group]
        log = {"pick": ["B"] * 2000, "A": np.full(2000, 8), "B": noise, "machine": group}
        result = gamelang.audit(log, chose="pick", rewards="A,B", run="machine" if is_interleaved else None)
        covered += holds(result.out_of_sample, 8)
    assert covered >= 26  # an interval for independent rows would hold about 7


def test_with_durations_the_policy_learns_the_best_rate():
    game = gamelang.Game.from_arrays([[3.0], [2.0]], duration=[[3.0], [1.0]])
    result = gamelang.audit(game, {"p1": [0] * 500})
    assert result.out_of_sample.mean == pytest.approx((3 + 499 * 2) / (3 + 499) - 1)


def test_an_episodes_gain_is_summed_over_its_steps():
    game = gamelang.parse("actions p: low, high  reward p = p == high  horizon = 4")
    assert gamelang.audit(game, {"p": ["low"] * 40}).out_of_sample.mean == pytest.approx(36 / 10)


def test_where_the_player_steers_a_few_rows_give_no_gain():
    log = {"queue": [3, 9, 4, 9], "gate": ["admit", "reject"] * 2, "server": ["slow"] * 4, "day": [1, 2, 1, 2]}
    result = gamelang.audit(load("admission"), log, run="day")
    assert result.out_of_sample is None and any("out of sample" in note for note in result.notes)


# Taking pays at once, but brings a stage of rest. Waiting pays 2 if the sky is clear.
HARVEST = """actions p: take, wait  actions sky: clear, storm  state tired: 0..1 = 0
transition tired = if p == take then 1 - tired else 0
reward p = if tired == 1 then -3 else if p == take then 3 else 2 * (sky == clear) - (sky == storm)"""


@pytest.mark.parametrize(
    ("early", "late", "gain"), [("clear", "clear", 2), ("clear", "storm", -1), ("storm", "clear", 0)]
)
def test_where_the_player_steers_the_first_half_is_scored_on_the_second(early, late, gain):
    log = {"tired": [0, 1] * 40, "p": ["take"] * 80, "sky": [early] * 40 + [late] * 40}
    result = gamelang.audit(gamelang.parse(HARVEST), log)
    assert (result.basis, result.out_of_sample.mean) == ("model", pytest.approx(gain, abs=1e-5))


def test_where_the_player_steers_the_interval_has_the_width_of_the_second_halfs_noise():
    is_clear = np.random.default_rng(0).random(4000) < 0.8
    log = {"tired": [0, 1] * 2000, "p": ["take"] * 4000, "sky": np.where(is_clear, "clear", "storm")}
    gain = gamelang.audit(gamelang.parse(HARVEST), log).out_of_sample
    standard_error = 3 * np.sqrt(0.8 * 0.2 / 2000)
    assert holds(gain, 1.4) and 2.5 * standard_error < np.ptp(gain.ci95) < 8 * standard_error


def test_the_interval_allows_for_states_that_only_the_first_half_visits():
    game = gamelang.parse(
        """actions p: stay, move  actions sky: clear, storm  state away: 0..1 = 0
        transition away = if p == move then 1 - away else away  reward p = sky == clear"""
    )
    log = {"away": [0] * 40 + [1] * 40, "p": ["stay"] * 39 + ["move"] + ["stay"] * 40}
    gain = gamelang.audit(game, log | {"sky": ["clear"] * 40 + ["storm"] * 40}).out_of_sample
    assert gain.ci95 == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize(("offset", "unit"), [(2.0**40, 1), (0, 2.0**-40)])
def test_an_offset_a_unit_or_an_action_never_played_changes_nothing(offset, unit):
    log = commute(1)
    expected = gamelang.audit(log, chose="route", costs="A,B", by="id").out_of_sample
    log |= {"A": offset + unit * log["A"], "B": offset + unit * log["B"], "C": np.full(1200, 1e15)}
    found = gamelang.audit(log, chose="route", costs="A,B,C", by="id").out_of_sample
    assert found.moved(0, 1 / unit).ci95 == pytest.approx(expected.ci95)
