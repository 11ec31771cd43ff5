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


def test_where_the_player_steers_a_learner_is_only_simulated():
    log = {"queue": [3, 4, 4], "gate": ["admit", "reject", "admit"], "server": ["slow"] * 3}
    result = gamelang.audit(load("admission"), log, learner="uniform")
    assert result.learners[0].basis == "model" and "ebe-state" in result.regret
    assert any("cannot be known from the log" in note for note in result.notes)
