"""Learners that meet a log's real sequence with states of their own, against plain Python loops."""

import numpy as np
import pytest

import gamelang
from gamelang.support.errors import GamelangError
from tests.playing import parse

STOCK = """actions shop: 0..8 - stock
state stock: 0..8 = 4
transition stock = max(0, stock + shop - demand)
reward shop = 3 * min(stock + shop, demand) - shop - 2 * (shop > 0) - 0.25 * next(stock)
family threshold(low in 0..1, high in 5..7) for shop = if stock <= low then high - stock else 0
"""
BY_OPPONENT = STOCK + "actions demand: 0..6"
BY_CHANCE = STOCK + "chance demand = binomial(6, 0.3)"

_random = np.random.default_rng(0)
DEMAND = _random.binomial(6, np.repeat(_random.choice([0.1, 0.1, 0.9], 12), 5))


def by_hand(low, high, demands, stock=4):
    """The log of a threshold policy, and its total reward."""
    log = {"stock": [], "shop": [], "demand": list(demands)}
    total = 0
    for demand in demands:
        order = high - stock if stock <= low else 0
        log["stock"].append(stock)
        log["shop"].append(order)
        sold = min(stock + order, demand)
        stock += order - sold
        total += 3 * sold - order - 2 * (order > 0) - 0.25 * stock
    return log, total


@pytest.mark.parametrize("spec", [BY_OPPONENT, BY_CHANCE])
def test_a_family_is_ranked_on_a_bare_series(spec):
    result = gamelang.audit(parse(spec), {"demand": DEMAND}, learner="threshold")
    totals = {f"threshold({low}, {high})": by_hand(low, high, DEMAND)[1] for low in (0, 1) for high in (5, 6, 7)}
    assert [each.total_reward.mean for each in result.learners] == pytest.approx(sorted(totals.values())[::-1])
    for each in result.learners:
        assert each.total_reward.ci95 == pytest.approx((totals[each.learner],) * 2)
    assert result.to_json()["replayed"] == ["demand"]


@pytest.mark.parametrize("spec", [BY_OPPONENT, BY_CHANCE])
def test_interleaved_runs_start_from_their_own_states_and_the_logs_policy_gains_nothing(spec):
    halves = [(DEMAND[:30], 8), (DEMAND[30:], 0)]
    first, second = (by_hand(0, 5, *half)[0] for half in halves)
    log = {name: np.column_stack([first[name], second[name]]).ravel() for name in first} | {"site": ["a", "b"] * 30}
    same, other = gamelang.audit(parse(spec), log, run="site", learner=["threshold(0, 5)", "threshold(1, 7)"]).learners
    assert (same.basis, same.gain.ci95) == ("backtest", (0, 0))
    assert other.reward.mean * 60 == pytest.approx(sum(by_hand(1, 7, *half)[1] for half in halves))


def test_each_episode_starts_afresh():
    game = parse(BY_CHANCE + "\nhorizon = 3")
    (learner,) = gamelang.audit(game, {"demand": DEMAND}, learner="threshold(1, 6)").learners
    assert learner.reward.mean == pytest.approx(np.mean([by_hand(1, 6, days)[1] for days in DEMAND.reshape(-1, 3)]))
    with pytest.raises(GamelangError, match="ends inside an episode"):
        gamelang.audit(game, {"demand": DEMAND[:4]}, learner="threshold(1, 6)")


BATTERY = """actions owner: hold  actions owner: buy when not full  actions owner: sell when full
state full: bool  state price: 1..3 = 2
chance leaks = bernoulli(0.25)
chance noticed = bernoulli(if owner == sell then 0.9 else 0.1)
transition price = if price == 2 then uniform(1..3) else uniform([price, 2])
transition full = (owner == buy or (full and owner == hold)) and not leaks
reward owner = price * ((owner == sell) - (owner == buy))
strategy trade for owner = if full and price == 3 then sell else if not full and price == 1 then buy else hold"""


def test_an_exogenous_state_is_replayed_and_the_rest_is_drawn():
    log = {"price": [1, 2, 3, 2] * 50, "noticed": [True] * 200}
    result = gamelang.audit(parse(BATTERY), log, learner="trade", runs=400)
    assert result.replayed == ["price"] and "`noticed` cannot be replayed" in result.notes[1]
    assert result.learners[0].reward.mean == pytest.approx((3 * 0.75**2 - 1) / 4, abs=0.01)

    with pytest.raises(GamelangError, match=r"row 2 \(from 0\): the spec gives probability 0 to the next `price`"):
        gamelang.audit(parse(BATTERY), {"price": [2, 2, 1, 3]}, learner="trade")
    with pytest.raises(GamelangError, match="no column `owner`, and the log's `noticed` cannot be replayed"):
        gamelang.audit(parse(BATTERY), {"noticed": [True]}, learner="trade")


def test_an_action_that_the_learners_state_rules_out_is_not_replayed():
    game = parse("""actions door: shut, open  actions thief: wait  actions thief: enter when ajar
        state ajar: bool  transition ajar = door == open  reward door = -(thief == enter)
        strategy careful for door = shut""")
    log = {"ajar": [False, True], "door": ["open", "open"], "thief": ["wait", "enter"]}
    result = gamelang.audit(game, log, learner="careful")
    assert result.learners[0].basis == "model"
    assert any("`careful` reaches a state in which thief cannot play `enter`" in note for note in result.notes)


def test_a_logged_draw_must_fit_the_logs_states():
    with pytest.raises(GamelangError, match=r"row 0 .* this demand has probability 0"):
        gamelang.audit(parse(BY_CHANCE), {"stock": [4, 3], "shop": [0, 0], "demand": [2, 1]})


def test_simulate_replays_an_opponent_alike(tmp_path):
    (tmp_path / "days.csv").write_text("demand\n" + "\n".join(map(str, DEMAND)))
    (tmp_path / "shop.game").write_text(BY_OPPONENT + '\nstrategy real for demand = replay("days.csv", "demand")')
    (pairing,) = gamelang.simulate(tmp_path / "shop.game", "threshold(1, 6)", "real", runs=2, baseline="none").results
    assert pairing.reward.mean * 60 == pytest.approx(by_hand(1, 6, DEMAND)[1])
