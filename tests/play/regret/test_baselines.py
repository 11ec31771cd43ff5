"""Each baseline against a plain recomputation from the trace of one run."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest

import gamelang
from gamelang.play.regret import envelopes
from tests.games import DILEMMA, MARKET, MARKET_MENU, MARKET_PAYOFF
from tests.playing import levels_of, load, parse, rows_of

STEPS = 2000
BASELINES = ["bayes", "order(0)", "order(2)", "order(11)", "swap", "clairvoyant", "categories", "experts", "truth"]
ADVICE = {"experts": ["follower", "coin"], "classifier": "phase"}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "market.csv"
    options = {"steps": STEPS, "runs": 1, "baseline": [*BASELINES, "ebe-state"], "trace": path, **ADVICE}
    (result,) = gamelang.simulate(parse(MARKET), "uniform", "moody", **options).results
    rows = rows_of(path)
    assert result.reward.mean == pytest.approx(expected_reward(rows))
    return rows, levels_of(result)


def expected_reward(rows):
    return np.mean([MARKET_PAYOFF[row["mood"], row["buyer"], row["seller"]] for row in rows])


def best_given(rows, context):
    groups = defaultdict(list)
    for t, row in enumerate(rows):
        groups[row["mood"], context(t)].append(row["seller"])
    best = [
        max(sum(MARKET_PAYOFF[mood, a, b] for b in seen) for a in MARKET_MENU[mood])
        for (mood, _), seen in groups.items()
    ]
    return sum(best) / len(rows)


def test_conditional_baselines(market):
    rows, levels = market
    seller = [row["seller"] for row in rows]
    contexts = {
        "bayes": lambda t: 0,
        **{f"order({k})": lambda t, k=k: tuple(seller[max(0, t - k) : t]) for k in (0, 2, 11)},
        "swap": lambda t: rows[t]["buyer"],
        "clairvoyant": lambda t: seller[t],
        "categories": lambda t: t % 3,
    }
    expected = {name: best_given(rows, context) for name, context in contexts.items()}
    assert {name: levels[name] for name in contexts} == pytest.approx(expected)
    assert expected["bayes"] < expected["order(2)"] < expected["order(11)"] < expected["clairvoyant"]


def test_experts(market):
    rows, levels = market
    before = ["low"] + [row["seller"] for row in rows]

    def earned(share_of_buy):
        pay = [[MARKET_PAYOFF[row["mood"], a, row["seller"]] for a in ("hold", "buy")] for row in rows]
        return np.mean([hold + share_of_buy(t) * (buy - hold) for t, (hold, buy) in enumerate(pay)])

    assert levels["experts"] == pytest.approx(max(earned(lambda t: before[t] == "high"), earned(lambda t: 0.7)))


def test_truth_overall_and_in_its_worst_class(market):
    rows, levels = market
    best = []
    classes = defaultdict(list)
    for row in rows:
        shares = {b: float(row[f"P(seller={b})"]) for b in ("low", "high", "crash")}
        mixed = {b: share for b, share in shares.items() if share}
        worth = {
            a: sum(p * MARKET_PAYOFF[row["mood"], a, b] for b, p in mixed.items()) for a in MARKET_MENU[row["mood"]]
        }
        best.append(max(worth.values()))
        classes[row["mood"], *mixed.values()].append(best[-1] - worth[row["buyer"]])
    reward = expected_reward(rows)
    assert len(classes) == 4
    assert levels["truth"] == pytest.approx(np.mean(best))
    assert levels["truth-worst-class"] - reward == pytest.approx(max(map(np.mean, classes.values())))


def test_the_state_based_envelope_is_the_best_long_run_reward_against_the_conditional_frequencies(market):
    rows, levels = market
    seen = {mood: Counter(row["seller"] for row in rows if row["mood"] == mood) for mood in MARKET_MENU}
    to_wild = {mood: 0.7 * counts["high"] / counts.total() for mood, counts in seen.items()}
    wild = to_wild["calm"] / (1 + to_wild["calm"] - to_wild["wild"])
    best = {mood: best_given([row for row in rows if row["mood"] == mood], lambda t: 0) for mood in seen}
    assert levels["ebe-state"] == pytest.approx((1 - wild) * best["calm"] + wild * best["wild"], abs=1e-5)


def test_large_games_take_another_way_to_the_same_levels(market, monkeypatch):
    monkeypatch.setattr(envelopes, "_MOST_STATE_ACTIONS_TOGETHER", 0)
    (result,) = gamelang.simulate(
        parse(MARKET), "uniform", "moody", steps=STEPS, runs=1, baseline="bayes,ebe-state"
    ).results
    assert levels_of(result) == pytest.approx({name: market[1][name] for name in ("bayes", "ebe-state")}, abs=1e-5)


def test_threads_and_blocks_change_nothing(monkeypatch):
    def figures(jobs, runs=7):
        options = {"steps": 300, "runs": runs, "jobs": jobs, "baseline": [*BASELINES, "ebe-state"], **ADVICE}
        return gamelang.simulate(parse(MARKET), "coin", "moody", noise=0.1, **options).curves()

    monkeypatch.setattr("gamelang.play.engine.match._LEAST_STAGES_A_THREAD", 1)
    alone = figures(jobs=1)
    assert figures(jobs=3) == alone
    assert figures(jobs=1, runs=2)[-1] == pytest.approx([row for row in alone if row["run"] == 2][-1], abs=1e-5)


def test_with_durations_the_best_is_a_ratio_of_totals(tmp_path):
    options = {"steps": 500, "runs": 1, "baseline": "bayes,order(1)", "trace": tmp_path / "t.csv"}
    (result,) = gamelang.simulate(load("duration"), "uniform", "uniform", **options).results
    rows = rows_of(tmp_path / "t.csv")
    plays = [row["col"] for row in rows]
    stage = {("quick", "left"): (0, 1), ("quick", "right"): (5, 1), ("slow", "left"): (1, 3), ("slow", "right"): (0, 3)}

    def rate(policy):
        reward, time = np.sum([stage[policy[last], b] for last, b in zip([None, *plays], plays, strict=False)], axis=0)
        return reward / time

    policies = [dict(zip((None, "left", "right"), each, strict=True)) for each in product(("quick", "slow"), repeat=3)]
    left = plays.count("left") / len(plays)
    levels = levels_of(result)
    assert result.reward.mean == pytest.approx(
        np.divide(*(sum(float(row[x]) for row in rows) for x in ("reward", "duration")))
    )
    assert levels["bayes"] == pytest.approx(max(5 * (1 - left), left / 3))
    assert levels["order(1)"] == pytest.approx(max(map(rate, policies)))


def test_hull_regret_is_taken_at_the_nearest_point_of_the_domain(tmp_path):
    options = {
        "steps": 400,
        "runs": 1,
        "baseline": "cbe,cbe-state,ebe,ebe-feasible,cbe-feasible",
        "trace": tmp_path / "t.csv",
    }
    example = load("example-1")
    (result,) = gamelang.simulate(example, "uniform", "uniform", **options).results
    rows = rows_of(tmp_path / "t.csv")
    (variable,) = example.variables
    other = example.players[1]
    counts = Counter((row[variable.name], row[other]) for row in rows)
    y11, y12, y2 = (counts[key] / 400 for key in [("s1", "heads"), ("s1", "tails"), ("s2", "pass")])
    levels = levels_of(result)

    # The domain is y11 + y12 = 1/2 and y2 ≥ max(y11, y12), where the envelope is y2; and reward equals y2 too.
    a, b = np.meshgrid(np.linspace(0, 0.5, 2001), np.linspace(0, 0.5, 2001))
    off = np.where(b >= np.maximum(a, 0.5 - a), 2 * (a - y11) ** 2 + 2 * (b - y2) ** 2, np.inf)
    assert result.reward.mean == pytest.approx(y2)
    assert off.min() > 0
    assert levels["cbe"] == pytest.approx(b.flat[off.argmin()], abs=2e-3)
    assert result.distance.mean == pytest.approx(np.sqrt((off + np.maximum(b - y2, 0) ** 2).min()), abs=5e-4)
    assert levels["cbe-state"] == pytest.approx(1 / 4 + abs(y11 - y12) / 4, abs=2e-4)
    assert levels["ebe"] == pytest.approx(max(y11, y12), abs=2e-4)
    assert levels["ebe-feasible"] == pytest.approx(max(y11, y12), abs=2e-4)
    assert 1 / 4 - 2e-4 <= levels["cbe-feasible"] <= levels["ebe-feasible"] + 2e-4


def test_signals_hide_what_the_hull_could_otherwise_promise():
    blind = parse("actions p: a, b  actions q: a, b  reward p = if p == q then 1 else 0  signal = 0  strategy s = a")

    def level(feedback):
        (result,) = gamelang.simulate(
            blind, "uniform", "s", steps=50, runs=2, baseline="cbe", feedback=feedback
        ).results
        return levels_of(result)["cbe"]

    assert (level("actions"), level("signal")) == pytest.approx((1, 0.5), abs=1e-3)


def test_best_response_allows_for_reactions_and_noise():
    def level(opponent, **options):
        (result,) = gamelang.simulate(
            parse(DILEMMA), "mean", opponent, steps=100, baseline="best-response", **options
        ).results
        return levels_of(result)["best-response"]

    assert level("grim") == pytest.approx(3)
    assert level("kind", noise=0.25) == pytest.approx(4)
    with pytest.raises(gamelang.GamelangError, match="not known under --noise"):
        level("grim", noise=0.1)
    with pytest.raises(gamelang.GamelangError, match="not a finite automaton"):
        level("regret-matching")


def test_an_opponent_with_too_many_classes_has_no_worst():
    result = gamelang.simulate(load("rock-paper-scissors"), "uniform", "regret-matching", runs=2, baseline="truth")
    assert list(result.results[0].regret) == ["truth"]
    assert any("more than 1,024 classes" in note for note in result.notes)


def test_running_out_of_time_widens_the_interval_and_is_said():
    def regret(**options):
        result = gamelang.simulate(parse(MARKET), "coin", "steady", steps=200, runs=4, baseline="ebe-state", **options)
        return result.results[0].regret["ebe-state"], " ".join(result.notes)

    (full, quiet) = regret()
    (hurried, notes) = regret(time_limit=0)
    assert hurried.ci95[0] < full.ci95[0] < full.ci95[1] < hurried.ci95[1]
    assert "time ran out" in notes and "only known to within" in notes and not quiet


def test_with_durations_a_small_quick_reward_beats_a_large_slow_one():
    game = parse("""
        actions p: quick, medium, slow
        actions q: a, b
        reward p = match p { quick -> 2, medium -> 7, slow -> 10 }
        duration = match p { quick -> 1, medium -> 4, slow -> 10 }
    """)
    (result,) = gamelang.simulate(game, "uniform", "uniform", steps=50, runs=2, baseline="bayes,order(1)").results
    assert levels_of(result) == pytest.approx({"bayes": 2, "order(1)": 2})


@pytest.mark.parametrize(("opening", "worst"), [(4, 0), (5, 1)])
def test_a_class_needs_five_stages_to_be_the_worst(opening, worst):
    game = parse(f"""
        actions p: a, b
        actions q: a, b
        reward p = p == q
        strategy steady for p = a
        strategy opener for q = if t < {opening} then b else a
    """)
    (result,) = gamelang.simulate(game, "steady", "opener", steps=50, runs=1, baseline="truth").results
    assert result.regret["truth-worst-class"].mean == worst
