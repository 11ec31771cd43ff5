"""Long `match`es, chains of `if` and lists of guards give what testing each condition in turn gives."""

import random

import pytest

import gamelang
from gamelang.language.explore.exploration import Exploration
from gamelang.support.errors import SpecError

GRID = "state x: -3..12 = uniform(-3..12)  state y: 0..9 = uniform(0..9)  state on: bool = bernoulli(0.5)\n"


def random_condition(rng, exact):
    """Writes a condition that is also Python. Unless it is `exact`, a table cannot always decide it."""
    a = rng.randint(-4, 13)
    b = rng.randint(0, 9)
    forms = [f"x == {a} and y == {b}", f"{a} < x and x <= {a + 1} and not on", f"x in [{a}, {b}] and on and y != {b}"]
    forms += [f"not (x != {a} or y > {b})", f"x * 1000000 == {a * 10**6} and on", f"x >= 12 and y < {b}"]
    if not exact:
        forms += [f"x == {a} and y > x", f"y != 0 and {b} // y == 3 and x == {a}", f"x / 4 == {b}.25 and y == {b}"]
    return rng.choice(forms)


def random_value(rng):
    a, b, c = (rng.randint(-9, 9) for _ in range(3))
    forms = [f"{a}", f"{a}.5 * x + {b}", f"(x + {a}) // {abs(b) + 1}", f"[{a}, {b}, {c}][y % 3]", f"({a}) % (y + 2)"]
    return rng.choice([*forms, f"sum({a} * i for i in [y, {b}])", f"abs(x * y - {a})"])


def variables_by_state(game):
    return [game.assignment(state) for state in range(game.states)]


@pytest.mark.parametrize(("seed", "exact"), [(0, True), (1, False), (2, False)])
def test_a_chain_takes_the_first_branch_that_holds(seed, exact):
    rng = random.Random(seed)
    branches = [(random_condition(rng, exact), random_value(rng)) for _ in range(100)]
    chain = " else ".join(f"if {condition} then {value}" for condition, value in branches)
    game = gamelang.parse(f"{GRID} actions p: a  reward p = {chain} else 99")

    python = compile(
        " else ".join(f"({value}) if {condition}" for condition, value in branches) + " else 99", "", "eval"
    )
    assert game.reward.mean.tolist() == [eval(python, values) for values in variables_by_state(game)]


@pytest.mark.parametrize(("lines", "exact"), [(70, True), (300, False)])
def test_each_state_offers_the_actions_whose_guards_hold(lines, exact):
    rng = random.Random(lines)
    guards = [(rng.randrange(150), random_condition(rng, exact)) for _ in range(lines)]
    declared = "".join(f"actions p: a{action} when {guard}\n" for action, guard in guards)
    game = gamelang.parse(f"{GRID} {declared} reward p = 0")

    tests = [(f"a{action}", compile(guard, "", "eval")) for action, guard in guards]
    for state, values in enumerate(variables_by_state(game)):
        expected = {action for action, guard in tests if eval(guard, values)} or {"pass"}
        assert game.actions[0].available(state) == tuple(sorted(expected, key=game.actions[0].labels.index))


def test_arms_that_are_lotteries_keep_their_own_numbers():
    arms = ", ".join(f"{s} -> {{{(s + 1) % 50}: {s + 1}/64, {s}: {63 - s}/64}}" for s in range(50))
    dynamics = gamelang.parse(
        f"state s: 0..49  actions p: a  reward p = 0  transition s = match s {{ {arms} }}"
    ).dynamics
    assert dynamics.successor.tolist() == [each for s in range(50) for each in ((s + 1) % 50, s)]
    assert dynamics.probability.tolist() == [each / 64 for s in range(50) for each in (s + 1, 63 - s)]


@pytest.mark.parametrize(
    ("arm", "message"), [("{s} / (s - 31)", "division by zero"), ("(s // 31) * 2 ** 62 * {s}", "overflows")]
)
def test_an_error_is_reported_in_its_own_arm(arm, message):
    arms = ",\n".join(f"{s} -> {arm.format(s=s)}" for s in range(2, 50))
    with pytest.raises(SpecError, match=message) as caught:
        gamelang.parse(f"state s: 2..49  transition s = min(49, s + 1)  actions p: a\nreward p = match s {{ {arms} }}")
    assert caught.value.diagnostics[0].span.line == 31


def test_the_code_does_not_grow_with_the_number_of_arms():
    def length_of_code(count):
        arms = ", ".join(f"{s} -> if p == 1 then {s} else s / {s + 1}" for s in range(count))
        game = gamelang.parse(f"state s: 0..{count - 1}  actions p: 0..1  reward p = match s {{ {arms} }}")
        return str(Exploration(game.spec).unit.module).count("\n")

    assert length_of_code(600) == length_of_code(300)
