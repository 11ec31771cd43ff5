"""Estimates and intervals agree with closed forms."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import xlogy

import gamelang
from tests.commands.fit.logs import QUEUE, queue_log, rewards

COIN = "param p = 0.5  actions a: go  reward a = bernoulli(p)"
DIE = "param p = 0.2  param q = 0.2  actions a: go  reward a = {0: p, 1: q, 2: 1 - p - q}"


def fit(text, log, *names, run=None, **params):
    return gamelang.fit(gamelang.parse(text, **params), log, param=names, run=run)


def likelihood_interval(hits, trials):
    """The likelihood-ratio interval for a binomial probability."""
    best = hits / trials

    def excess(p):
        return 2 * (xlogy(hits, best / p) + xlogy(trials - hits, (1 - best) / (1 - p))) - 1.959964**2

    return pytest.approx((brentq(excess, 1e-12, best), brentq(excess, best, 1 - 1e-12)), rel=2e-4)


@pytest.mark.parametrize(("hits", "trials", "start"), [(1, 12, 0), (3, 10_000, 1)])
def test_a_probability_is_its_frequency_from_any_start(hits, trials, start):
    found = fit(COIN, rewards(trials - hits, hits), "p", p=start).params["p"]
    assert found.estimate == pytest.approx(hits / trials, rel=1e-5)
    assert found.ci95 == likelihood_interval(hits, trials)
    assert not found.on_boundary


def test_an_estimate_on_a_boundary_has_the_clopper_pearson_interval():
    never = fit(COIN, rewards(50, 0), "p").params["p"]
    always = fit(COIN, rewards(0, 50), "p").params["p"]
    assert (never.estimate, never.on_boundary, always.estimate, always.on_boundary) == (0, True, 1, True)
    assert never.ci95 == pytest.approx((0, 1 - 0.025 ** (1 / 50)), rel=1e-3)
    assert always.ci95 == pytest.approx((0.025 ** (1 / 50), 1), rel=1e-4)


def test_probabilities_that_must_not_sum_past_1():
    params = fit(DIE, rewards(30, 70, 0), "p", "q").params
    assert [params["p"].estimate, params["q"].estimate] == pytest.approx([0.3, 0.7], abs=1e-4)
    assert params["q"].ci95 == likelihood_interval(70, 100)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_param_does_not_matter(unit):
    text = f"param x = {unit / 2}  param p = x / {unit}  actions a: go  reward a = bernoulli(p)"
    found = fit(text, rewards(70, 30), "x").params["x"]
    assert found.estimate / unit == pytest.approx(0.3, rel=1e-5)
    assert tuple(end / unit for end in found.ci95) == likelihood_interval(30, 100)


def test_a_log_odds_with_no_finite_estimate_has_an_open_interval():
    result = fit("param x = 0  actions a: go  reward a = bernoulli(1 / (1 + exp(-x)))", rewards(0, 40), "x")
    least = math.exp(-(1.959964**2) / 80)
    assert result.params["x"].ci95 == pytest.approx((math.log(least / (1 - least)), math.inf), rel=1e-3)
    assert result.to_json()["params"]["x"]["ci95"][1] is None
    assert "does not limit `x`" in result.notes[0]


def test_two_values_that_fit_alike_are_both_in_the_interval():
    result = fit("param p = 0.4  actions a: go  reward a = bernoulli(p * (1 - p))", rewards(8400, 1600), "p")
    low, high = result.params["p"].ci95
    assert (result.params["p"].estimate, low + high) == pytest.approx((0.2, 1), abs=1e-4)
    assert "about as likely with p = 0.8" in result.notes[0]


def test_a_start_that_reaches_none_of_the_logs_states_does_no_harm():
    log = queue_log(2000)
    stuck = fit(QUEUE, log, "load", "quick", load=0, quick=1)
    arrivals = [
        reward + queue / 10 > 1 for queue, gate, _, reward in zip(*log.values(), strict=True) if gate == "admit"
    ]
    assert stuck.params["load"].estimate == pytest.approx(np.mean(arrivals), abs=1e-6)
    assert stuck.params["load"].ci95 == likelihood_interval(sum(arrivals), len(arrivals))
    assert stuck.game.states == 7


def test_transitions_are_counted_within_runs_only():
    text = "param flip = 0.5  actions a: go  state x: 0..1  transition x = {1 - x: flip, x: 1 - flip}  reward a = x"
    log = {"id": list("ababababc"), "x": [0, 1, 0, 1, 0, 1, 1, 1, 0]}
    assert fit(text, log, "flip", run="id").params["flip"].estimate == pytest.approx(1 / 6, abs=1e-5)


def test_every_episode_shows_a_draw_of_the_start():
    text = "param p = 0.5  horizon = 2  actions a: go  state x: bool = bernoulli(p)  reward a = x"
    log = {"id": [1, 1, 1, 1, 2, 2, 3, 3], "x": [True, True, False, False, False, False, False, False]}
    assert fit(text, log, "p", run="id").params["p"].estimate == pytest.approx(0.25, abs=1e-5)


def test_durations_and_signals_count():
    text = """
        param late = 0.5  param loss = 0.5  actions a: go  reward a = 1
        duration = {1: 1 - late, 4/3: late}
        chance dropped = bernoulli(loss)  signal = if dropped then lost else heard
    """
    log = {"duration": [1, 1.33, 1, 1, 1], "signal": ["lost", "lost", "heard", "lost", "heard"]}
    params = fit(text, log, "late", "loss").params
    assert [params["late"].estimate, params["loss"].estimate] == pytest.approx([0.2, 0.6], abs=1e-5)


def test_a_param_of_an_exact_reward_is_found_exactly():
    result = fit(QUEUE, queue_log(300, cost=0.37), "cost", load=0.45, quick=0.7, sluggish=0.2)
    assert result.params["cost"].ci95 == pytest.approx((0.37, 0.37), abs=1e-5)
    assert len(result.notes) == 1


def test_an_offset_does_not_hide_a_param():
    log = {"a": [1, 2, 3], "reward": 1e9 - 0.37 * np.arange(1, 4)}
    found = fit("param c = 0.5  actions a: 1..3  reward a = 1e9 - c * a", log, "c").params["c"]
    assert found.estimate == pytest.approx(0.37, abs=1e-6)


def test_a_draw_whose_tails_underflow_is_fitted_by_likelihood():
    found = fit("param p = 0.01  actions a: go  reward a = binomial(2000, p)", {"reward": [1790, 1810]}, "p").params[
        "p"
    ]
    assert found.ci95 == likelihood_interval(3600, 4000)
    assert found.method == "likelihood"


def test_a_param_that_starts_at_0_may_have_to_stay_tiny():
    text = "param b = 0  actions a: 1..1000  reward a = bernoulli(b * a)"
    found = fit(text, {"a": [500] * 10, **rewards(8, 2)}, "b").params["b"]
    assert found.estimate == pytest.approx(0.2 / 500, rel=1e-4)


def test_least_squares_agrees_with_regression():
    random = np.random.default_rng(0)
    action = random.integers(1, 4, 500)
    reward = 2 - 0.5 * action + action * random.normal(size=500)
    text = "param base = 0  param slope = 1  actions a: 1..3  reward a = base + slope * a"
    slope = fit(text, {"a": action, "reward": reward}, "base", "slope").params["slope"]

    design = np.column_stack([np.ones(500), action])
    weights = np.linalg.pinv(design)
    errors = reward - design @ weights @ reward
    margin = 1.964739 * math.sqrt(np.square(weights[1] * errors).sum() * 500 / 498)
    assert slope.method == "least squares"
    assert slope.ci95 == pytest.approx((weights[1] @ reward - margin, weights[1] @ reward + margin), rel=1e-5)
