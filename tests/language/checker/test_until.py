"""`until` ends play on entering a state, and is an ordinary name anywhere else."""

import math

import pytest

from gamelang import parse
from gamelang.support.errors import SpecError

WALK = """
actions walker: one, two
state at: 0..3
transition at = at + (if walker == one then 1 else min(2, 3 - at))
reward walker = 10 * (next(at) == 3) - 1 / (3 - at)
"""


def test_a_terminal_state_needs_no_valid_transition_or_reward():
    game = parse(WALK + "until at == 3")
    assert game.objective == "total"
    assert game.terminal.tolist() == [False, False, False, True]
    assert game.unending_reward is None
    assert game.reward.mean == pytest.approx([-1 / 3, -1 / 3, -1 / 2, 9.5, 9, 9, 0])
    assert game.dynamics.successor.tolist() == [1, 2, 2, 3, 3, 3, 3]
    assert [game.actions[0].available(state) for state in (2, 3)] == [("one", "two"), ("pass",)]


def test_states_beyond_the_goal_are_not_explored():
    assert parse(WALK + "until at >= 1").valuation.ravel().tolist() == [0, 1, 2]


def test_the_guards_of_a_terminal_state_are_not_read():
    game = parse("actions p: go when 1 / (1 - n) > 0  state n: 0..1  transition n = n + 1  reward p = 1  until n == 1")
    assert [game.actions[0].available(state) for state in (0, 1)] == [("go",), ("pass",)]


def test_the_start_may_be_terminal():
    game = parse(WALK + "until true")
    assert (game.states, game.cells, game.actions[0].width) == (1, 1, 1)
    assert game.reward.mean.tolist() == [0]


@pytest.mark.parametrize(("text", "reward"), [("else -inf", -math.inf), ("else inf", math.inf)])
def test_else_gives_the_reward_of_a_play_that_never_ends(text, reward):
    assert parse(f"{WALK} until if at > 0 then at == 3 else false {text}").unending_reward == reward


def test_a_horizon_or_a_discount_keeps_its_objective():
    discounted = parse(WALK + "until at == 3 else -inf  discount = 0.5")
    assert (discounted.objective, discounted.unending_reward) == ("discounted", None)

    episodic = parse(WALK + "until at == 3  horizon = 4")
    assert episodic.objective == "episodic"
    assert [episodic.state_name(state) for state in episodic.terminal.nonzero()[0]] == ["2:3", "3:3"]
    unrolled = parse(WALK + "until at == 3").with_objective(horizon=4)
    assert unrolled.dynamics.successor.tolist() == episodic.dynamics.successor.tolist()


def test_until_and_inf_are_ordinary_names():
    game = parse("""
        param inf = 2
        actions p: until, other_one
        let until(until_) = until_ + inf
        reward p = if p == until then until(1) else 0
        strategy until for p = until
    """)
    assert game.terminal is None
    assert game.reward.mean.tolist() == [3, 0]

    game = parse("actions p: a  state until: bool  transition until = true  reward p = 1  until until")
    assert game.terminal.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("until walker == one", "`until` can depend only on the state"),
        ("until next(at) == 3", "`until` can depend only on the state"),
        ("until step == 1  horizon = 3", "the horizon ends an episode by time"),
        ("until at == 3 else 5", "`-inf` or `inf`"),
        ("until at == 3  until at == 2", "declared twice"),
        ("until at == 3  duration = 2", "both a duration and an `until`"),
        ("untill at == 3", "until"),
        ("let x = 1 +\nuntil at == 3", "expected a value after `\\+`"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(SpecError, match=message):
        parse(WALK + text)
