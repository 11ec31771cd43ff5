"""A habit from another language, or a common slip, gets a message that says what to write."""

import pytest

from gamelang import parse
from gamelang.support.errors import SpecError

WALK = "actions walker: go, stay\nstate at: 0..3\ntransition at = min(3, at + (walker == go))\n"
PAID = "reward walker = -1\n"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (PAID + "goal at == 3", "`until CONDITION`"),
        ("cost walker = 1", "a cost is a negative reward"),
        ("reward = 1", "`reward PLAYER = …`"),
        (PAID + "at' = 3", "`transition at = …`"),
        (PAID + "chance gust ~ poisson(2)", "a draw is written with `=`"),
        (PAID + "// remark", "a comment starts with `#`"),
        ("reward walker = -1 // each step costs", "a comment starts with `#`"),
        (PAID + "state queue: 0..inf", "give a large bound"),
        (PAID + "state queue: int = 0", "give a range of integers"),
        (PAID + "state queue = 0", "`state x: 0..9 = 0`"),
        (PAID + "actions wind: [calm, gale]", "without brackets"),
        (PAID + "strategy mixed = if bernoulli(0.1) then stay else go", "give each choice its chance"),
        (PAID + "automaton copy { node on plays go { stay -> off } node off plays stay }", "`other == stay`"),
    ],
)
def test_the_error_says_what_to_write(text, advice):
    with pytest.raises(SpecError) as caught:
        parse(WALK + text)
    assert advice in caught.value.render()


@pytest.mark.parametrize(
    ("reward", "goal", "marked"),
    [
        ("at == 3", "at == 3", "at == 3"),
        ("10 * (at==3) - 1", "at == 2 or at == 3", "at==3"),
        ("if at == 3 then 10 else -1", "at == 3", "at == 3"),
        ("match at { 3 -> 10, _ -> -1 }", "at == 3", "3"),
        ("-1", "at == 4", "at == 4"),
        ("next(at) == 3", "at == 3", None),
        ("next(at == 3)", "at == 3", None),
        ("if at == 3 then 0 else -1", "at == 3", None),
        ("at == 2", "at == 3", None),
        ("0", "false", None),
    ],
)
def test_a_prize_that_is_never_paid_or_a_goal_that_is_never_reached_gets_a_warning(reward, goal, marked):
    warnings = parse(f"{WALK}reward walker = {reward}\nuntil {goal}").spec.warnings
    assert [each.span.text.strip("()") for each in warnings] == ([marked] if marked else [])
