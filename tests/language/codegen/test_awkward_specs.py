"""Specs that try to break the generated code, or to make it grow without bound."""

import pytest

import gamelang
from gamelang import GamelangError

PAID = "actions p: a, b  actions q: 0..99  reward p = q\n"
CYCLE = "state x: 0..2 = 0  transition x = (x + 1) % 3\n"
MODEL = "actions p: a\n" + CYCLE


def mean_action(source, learner="uniform", steps=4, **options):
    """What the declared strategy plays on average."""
    result = gamelang.simulate(gamelang.parse(source), learner, steps=steps, runs=1, baseline="none", **options)
    return result.results[0].reward.mean


def doubling(first, link, count):
    return f"let a0 = {first}\n" + "".join(f"let a{i + 1} = {link.replace('@', f'a{i}')}\n" for i in range(count))


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("sum(next([10, 20, 30][i] + x) for i in x..2)", [63, 54, 30]),
        ("shifted(x) + 10 * shifted(x + 0 * x)", [11, 33, 22]),
        ("entries[next(entries[0]) % 2]", [2, 4, 6]),
    ],
)
def test_local_names_keep_their_values_inside_next(reward, expected):
    lets = "let shifted(v) = next(x + v)  let pair(v) = [v, v + 1]  let entries = pair(2 * x + 1)\n"
    assert gamelang.parse(f"{MODEL}{lets}reward p = {reward}").reward.mean.tolist() == expected


def test_a_loop_runs_over_the_list_as_it_was():
    update = "update { n = 0  w = 2  for v in [1, w] { w = 50  n += v } }"
    assert mean_action(PAID + f"strategy s {{ memory w = 2  memory n = 3  play n  {update} }}") == 3


def test_a_draw_from_a_long_range_has_random_low_bits():
    source = PAID + "strategy s { memory n = 0  play n % 2  update { n = uniform(1..2**60) } }"
    assert mean_action(source, steps=2000) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (MODEL + "let change(v) = next(v) - v  reward p = change(x + 1)", "`v` holds a value"),
        (PAID + "let before(v) = last(v)  strategy s for q = before(me + 1)", "`v` holds a value"),
        (PAID + "strategy s { memory u: 1..3  memory w = 6 // u each run  play w }", "`w` starts before `u`"),
        (PAID + "classifier c { memory n = 0.0  class 0  update { n = probability(me) } }", "plays nothing"),
        (
            PAID + "strategy s { memory f = true  play 0  update { for v in (if f then 0..999 else [1]) { f = 0 } } }",
            "this list depends on memory",
        ),
        (
            PAID + "strategy s { memory k: 0..50 = 50  play 0  update { for v in recent(me, k) { k = 0 } } }",
            "this list depends on memory",
        ),
        (
            CYCLE + "actions p: a  actions q: 0  actions q: 1..9 when x == 0  reward p = q"
            "  strategy s { memory n = 0.0  play 0  update { n = sum(next(payoff(c, a)) for c in actions(me)) } }",
            "`1` is not available",
        ),
    ],
)
def test_what_would_read_the_wrong_memory_is_an_error(source, message):
    with pytest.raises(GamelangError, match=message):
        mean_action(source)


def test_a_members_empty_range_has_no_start():
    family = "family f(k in [0, 10**9]) { memory n: k..3  play [a, b, a, b][n] }"
    with pytest.raises(GamelangError, match="outside its range"):
        mean_action(PAID + family, "hedge", experts="f")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (MODEL + doubling("bernoulli(0.5)", "{@: 0.5, @: 0.5}", 16) + "reward p = a16", "grows too large"),
        (MODEL + doubling("[x, 2]", "[@, @]", 40) + "reward p = a40" + "[x]" * 41, "grows too large"),
        (MODEL + doubling("[x, 2]", "if x > 0 then @ else @", 40) + "reward p = a40[x]", "grows too large"),
        (MODEL + doubling("[1, 2]", "[@, @]", 40) + "reward p = len(a40)", "--limit memory"),
        (PAID + "".join(f"state c{i}: bool = bernoulli(0.5)\n" for i in range(60)), "--limit outcomes"),
        (PAID + "".join(f"chance c{i} = {{1: 1}}\n" for i in range(201)), "more than 200 declarations"),
        (" " * 200_000 + "state x\nreward p = 1", "expected `:`"),
        (PAID + "strategy s = if t == 0 then 0 else last(me, t)", "stages of history"),
    ],
    ids=range(8),
)
def test_what_would_grow_without_bound_is_refused(source, message):
    with gamelang.with_limits(memory=1000), pytest.raises(GamelangError, match=message):
        mean_action(source, steps=2000)
