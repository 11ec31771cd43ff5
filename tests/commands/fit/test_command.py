"""What `fit` says of params that it cannot estimate and of a spec that does not fit, and the file that it writes."""

import json

import pandas as pd
import pytest

import gamelang
from gamelang.commands.shared.display import text
from gamelang.support.errors import GamelangError, UsageError
from tests.commands.fit.logs import QUEUE, queue_log, rewards


def test_params_that_act_only_together_are_named():
    source = """
        param p = 0.5  param q = 0.5  param r = 0.5  param unused = 3  actions a: go
        chance x = bernoulli(p * q)  chance y = bernoulli(r)  reward a = x + 2 * y
    """
    result = gamelang.fit(gamelang.parse(source), rewards(42, 18, 28, 12), param=["p", "q", "r", "unused"])
    assert [param.estimate for param in result.params.values()] == [None, None, pytest.approx(0.4, abs=1e-5), None]
    assert [param.confounded_with for param in result.params.values()] == [["q"], ["p"], [], []]
    assert "`p` and `q` separately" in result.notes[0]
    assert "cannot identify `unused`" in result.notes[1]
    assert result.game.reward.mean == pytest.approx([1.1], abs=1e-5)


def test_a_param_of_a_situation_that_never_arose_is_named():
    log = {"queue": [3, 3, 2, 2, 2], "gate": ["reject"] * 5, "server": ["fast"] * 5}
    params = gamelang.fit(gamelang.parse(QUEUE), log, param=["load", "quick", "sluggish"]).params
    assert [name for name, param in params.items() if param.identified] == ["quick"]


def test_a_threshold_is_not_given_an_interval():
    game = gamelang.parse("param k = 1.5  actions a: 1..3  reward a = bernoulli(if a > k then 0.9 else 0.1)")
    result = gamelang.fit(game, {"a": [1, 2, 2, 3], "reward": [0, 0, 0, 1]}, param="k")
    assert (result.params["k"].ci95, "a threshold" in result.notes[0]) == (None, True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("size", "`size` cannot be fitted, since <text>:3 needs it fixed"),
        ("limit", "it changes the actions of a"),
        ("tries", "the spec fails at every other value"),
        ("flag", "not a single number"),
        ("half", "declare it in <text> as `param half"),
        ("sise", "has no param `sise`; did you mean `size`"),
    ],
)
def test_a_param_that_cannot_be_fitted_is_refused(name, message):
    source = """param size = 2  param limit = 1  param tries = 2  param flag = true  let half = 0.5
        actions a: stay  actions a: go when x < limit
        state x: 0..size  reward a = binomial(tries, half)
    """
    with pytest.raises(UsageError, match=message):
        gamelang.fit(gamelang.parse(source), {"a": ["go"], "reward": [1]}, param=name)


def test_a_row_that_no_values_allow_is_named():
    log = {"queue": [0, 1, 3], "gate": ["admit"] * 3, "server": ["fast"] * 3}
    with pytest.raises(GamelangError, match=r"row 2 \(from 0\): queue = 3 has probability 0 after .*--run"):
        gamelang.fit(gamelang.parse(QUEUE), log, param="load")


def test_the_state_that_breaks_the_spec_is_shown():
    game = gamelang.parse(QUEUE, load=0.45, sluggish=0.2)
    result = gamelang.fit(game, queue_log(5000, tiring=0.6), param="quick")
    assert result.goodness.p_value < 1e-6
    assert result.goodness.worst[0].when == "queue = 3, gate = admit, server = fast"
    assert "does not fit" in text(result)


def test_rewards_that_fit_no_outcome_are_set_aside_with_a_note():
    result = gamelang.fit(gamelang.parse(QUEUE, quick=0.7, sluggish=0.2), queue_log(500, cost=0.3), param="load")
    assert "the reward fits no outcome" in result.notes[0]
    assert result.params["load"].ci95[0] < 0.45 < result.params["load"].ci95[1]


def test_an_opponent_with_a_memory_is_noted():
    game = gamelang.parse("actions a: go  actions b: x, y  reward a = 0")
    assert "its own previous action" in gamelang.fit(game, {"b": list("xxxxxxxxyyyyyyyy") * 9}).notes[0]
    assert not gamelang.fit(game, {"b": list("xxyy") * 36}).notes


def test_the_written_spec_is_the_fitted_game_with_its_opponent(cli, tmp_path):
    (tmp_path / "queue.game").write_text(QUEUE)
    log = pd.DataFrame(queue_log(1000)).rename(columns={"queue": "length"})
    log.to_csv(tmp_path / "log.csv")
    words = ["fit", "queue.game", "log.csv", "--param", "load", "--column", "queue=length", "--set", "quick=0.7"]
    printed = json.loads(cli(*words, "--out", "fitted.game", "--json").stdout)
    load = printed["params"]["load"]["estimate"]
    from_frame = gamelang.fit(gamelang.parse(QUEUE, quick=0.7), log, param="load", column={"queue": "length"})
    assert from_frame.params["load"].estimate == load

    written = (tmp_path / "fitted.game").read_text()
    assert f"param load = {load}  # of arrivals\nparam quick = 0.7\n" in written
    assert printed["strategy"] == "fitted_server"
    assert gamelang.load("fitted.game").reward.mean == pytest.approx(from_frame.game.reward.mean)
    assert "stationary" in cli("check", "fitted.game").stdout
    for state in printed["opponent"]["states"]:
        assert state["probabilities"]["fast"] == pytest.approx((log.server == "fast").mean(), abs=0.03)

    assert "is an input" in cli(*words, "--out", "queue.game").stderr
