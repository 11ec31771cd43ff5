"""What `audit` says that a learner, or the best response, would have earned."""

import numpy as np
import pytest

import gamelang
from tests.games import MARKET, MARKET_PAYOFF
from tests.playing import load, parse

MARKET_LOG = {
    "mood": ["calm", "wild", "wild", "calm"],
    "buyer": ["buy", "hedge", "hold", "hold"],
    "seller": ["high", "high", "crash", "low"],
}


def test_without_rewards_their_expected_values_stand_in_and_a_learner_meets_the_logs_states():
    result = gamelang.audit(parse(MARKET), MARKET_LOG, learner="follower", runs=2000)
    assert result.reward.total == sum(MARKET_PAYOFF[row] for row in zip(*MARKET_LOG.values(), strict=True))
    assert "expected value stands in" in result.notes[0]
    follower = zip(MARKET_LOG["mood"], ["hold", "buy", "buy", "hold"], MARKET_LOG["seller"], strict=True)
    assert result.learners[0].reward.mean == pytest.approx(np.mean([MARKET_PAYOFF[row] for row in follower]), abs=0.07)


def test_where_the_player_steers_a_learner_can_be_simulated():
    log = {"queue": [3, 4, 4], "gate": ["admit", "reject", "admit"], "server": ["slow"] * 3}
    result = gamelang.audit(load("admission"), log, learner="uniform", simulated=True)
    assert result.learners[0].basis == "model" and "best-response" in result.regret
    assert any("simulated on the spec" in note for note in result.notes)


STORE = """actions shop: idle  actions shop: buy when stock < 60  actions shop: sell when stock > 0  actions price: 2, 6
state stock: 0..60  transition stock = stock + (shop == buy) - (shop == sell)
reward shop = price * ((shop == sell) - (shop == buy)) - 0.25 * (shop == idle)
strategy still for shop = idle
strategy drift for shop = if stock == 0 then buy else if stock == 60 then sell else {buy: 0.5, sell: 0.5}
strategy fair for price = {2: 0.5, 6: 0.5}
strategy by_parity for price = if stock % 2 == 0 then 2 else 6"""


@pytest.mark.parametrize(
    ("player", "opponent", "best"), [("still", "fair", 0), ("drift", "fair", 0), ("drift", "by_parity", 2)]
)
def test_the_default_for_steering_credits_patterns_but_not_noise(tmp_path, player, opponent, best):
    game = parse(STORE)
    gamelang.simulate(game, player, opponent, steps=2000, runs=1, trace=tmp_path / "log.csv")
    result = gamelang.audit(game, tmp_path / "log.csv")
    assert result.would_earn["best-response"].mean == pytest.approx(best, abs=0.1)
