"""A family, or any program with parameters, may call another program."""

import pytest

import gamelang
from gamelang.support.errors import SpecError
from tests.playing import parse, result

SPEC = """
import learners
actions p: wait, go
actions q: u, v
reward p = p == go
strategy threshold(k, last_stage = 100) {
  memory n = 0
  play if k <= n <= last_stage then go else wait
  update { n = min(n + 1, 20) }
}
family cautious(k in 1..9) = threshold(k)
"""


def rewards(source, learner):
    played = gamelang.simulate(parse(SPEC + source), learner, "uniform", steps=10, runs=2, baseline="none")
    return {pairing.learner: round(10 * pairing.reward.mean) for pairing in played.results}


def test_each_member_plays_as_the_strategy_that_it_calls():
    assert rewards("", "cautious") == {f"cautious({k})": 10 - k for k in range(1, 10)}


def test_arguments_are_read_in_the_caller_and_calls_may_be_chained():
    source = "family window(last_stage in 1..2, k in 5..5) = threshold(last_stage, k)  family doubled(j in 1..) = cautious(2 * j)"
    assert rewards(source, "window") == {"window(1, 5)": 5, "window(2, 5)": 4}
    assert rewards(source, "doubled[:2]") == {"doubled(1)": 8, "doubled(2)": 6}


def test_such_a_family_can_be_experts_or_learners():
    game = parse(SPEC + "family tuned(k in 1..3) = hedge(rate = k / 10)")
    options = {"experts": "cautious", "steps": 50, "baseline": "experts"}
    called, direct = (result(game, name, "uniform", **options) for name in ("tuned(2)", "hedge(rate=0.2)"))
    assert called.reward == direct.reward
    assert called.reward.mean + called.regret["experts"].mean == pytest.approx(49 / 50)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("family f(k in 1..2) = g(k)  family g(k in 1..2) = f(k)", "is defined in terms of itself"),
        ("family f(k in 1..2) = threshold()", "`threshold` needs a value for `k`"),
        ("family f(k in 1..2) = threshold(t)", "must be a constant"),
        ("family f(k in 1..2) = cautious(k + 9)", "`k` must be in 1..9"),
        ("family f(k in 1..2) = cautious", "a call must name one member"),
        ("family f(k in 1..2) = order(k)", "cannot call the classifier"),
        ("family f(k in 1..2) = if t > 3 then go else threshold(k)", "`threshold` is a program, not a function"),
    ],
)
def test_mistakes(source, message):
    with pytest.raises(SpecError, match=message):
        gamelang.parse(SPEC + source)
