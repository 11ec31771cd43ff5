"""The model half of the language, against arrays worked out by hand."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import gamelang
from gamelang import parse
from gamelang.support.errors import SpecError, UsageError
from gamelang.support.limits import LimitError

PENNIES = "actions row: heads, tails  actions col: heads, tails  "


def transition_matrix(game):
    """The transition probabilities, as [cell, next state]."""
    dynamics = game.dynamics
    result = np.zeros((game.cells, game.states))
    cell = np.repeat(np.arange(game.cells), np.diff(dynamics.outcome_start))
    np.add.at(result, (cell, dynamics.successor), dynamics.probability)
    return result


def constant(expression, prelude=""):
    return parse(f"{prelude} actions p: only  reward p = {expression}").reward.mean[0]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2 == 0.3", 1),
        ("sum(1/9 for i in 1..9) == 1", 1),
        ("2 ** 100 / 2 ** 98 - 2 ** -1", 3.5),
        ("-7 // 2 + -7 % 3 + -2 ** 2", -6),
        ("sum(i for i in 1..0) + len(3..7)", 5),
        ("argmax(-abs(i - 2.5) for i in 0..5) + 10 * argmin([4, 1, 1])", 12),
        ("sum(i * j for i in 1..3 for j in i..3 if i != j)", 11),
        ("(0 or 5) + (3 and 4)", 9),
        ("match 7 { 1 | 2 -> 0, 5..9 -> 1, _ -> 2 }", 1),
        ("[(1, 2), (3, 4),][1][0] + [[1, 2], [3, 4]][0, 1]", 5),
        ("(1, 2) in [(2, 1), (1, 2)]", 1),
        ("if false then 1 / 0 else 1_000 * 1e-3", 1),
    ],
)
def test_constants_are_exact(expression, value):
    assert constant(expression) == value


def test_recursion_and_tables():
    prelude = """let fib[i in 0..80] = if i < 2 then i else fib[i - 1] + fib[i - 2]
        let even(n) = if n == 0 then true else odd(n - 1)  let odd(n) = if n == 0 then false else even(n - 1)
        let halve(n) = if n == 0 then 1 else halve(n - 1) / 2  let total(xs) = sum(xs)"""
    game = parse(f"{prelude} actions p: 7, 70  reward p = fib[p] + even(p) + halve(p % 4) + total([1, p])")
    assert game.reward.mean.tolist() == [13 + 0 + 1 / 8 + 8, 190392490709135 + 1 + 1 / 4 + 71]


def test_a_chain_of_lets_that_doubles_is_evaluated_once_a_link():
    links = " ".join(f"let x{i + 1} = x{i} + x{i}" for i in range(40))
    assert parse(f"actions p: 1, 2  let x0 = p / 1  {links}  reward p = x40").reward.mean.tolist() == [2.0**40, 2.0**41]


def test_long_sums_and_chains_are_not_deep():
    terms = " + ".join(["p"] * 2000)
    chain = " ".join(f"if p == {i} then {i} else" for i in range(1000, 0, -1))
    assert parse(f"actions p: 1, 2  reward p = {terms} + ({chain} 0)").reward.mean.tolist() == [2001, 4002]


def test_the_admission_queue():
    game = gamelang.load("admission", capacity=2, load="1/2")
    assert [game.actions[0].available(state) for state in range(3)] == [("reject", "admit")] * 2 + [("reject",)]
    admit_fast_at_one = game.dynamics.cell_start[1] + 2
    assert transition_matrix(game)[admit_fast_at_one] == pytest.approx([0.5 * 0.7, 0.5 * 0.3 + 0.5 * 0.7, 0.5 * 0.3])
    assert game.reward.mean[admit_fast_at_one] == pytest.approx(0.9)
    assert game.reward.bounds == pytest.approx((-0.2, 2))


def test_reward_and_transition_see_the_same_draw():
    game = parse(
        "state x: bool  actions p: a  chance c = bernoulli(1/4)  transition x = c  reward p = 8 * (next(x) == c) * c"
    )
    assert game.reward.mean.tolist() == [2, 2]
    assert (game.reward.realised == 8 * game.dynamics.successor).all()


def test_indexed_variables_are_independent():
    game = parse(
        """state up[i in 1..3]: bool = i == 2  actions p: a  chance works[i in 1..3] = bernoulli(i / 4)
        transition up[i in 1..3] = works[i]  reward p = sum(up[i] * 10 ** i for i in 1..3)"""
    )
    assert game.state_name(game.start.argmax()) == "false:true:false"
    assert transition_matrix(game)[0] == pytest.approx(
        np.einsum("i,j,k", [3 / 4, 1 / 4], [1 / 2, 1 / 2], [1 / 4, 3 / 4]).ravel()
    )
    assert game.reward.mean[3] == 1100


def test_the_index_of_next_is_read_now():
    game = parse(
        """state at: 0..1  state x[i in 0..1]: 0..9 = 5 * i  actions p: a
        transition at = 1 - at  transition x[i in 0..1] = min(x[i] + 1, 6)  reward p = next(x[at])"""
    )
    assert game.reward.mean[0] == 1


def test_parts_of_an_array_have_their_own_transitions():
    game = parse(
        """state line[i in 0..2]: 0..1  actions p: 0..1  reward p = next(line[2])
        transition line[i in 0..0] = p  transition line[i in 1..2] = line[i - 1]"""
    )
    assert game.dynamics.successor.tolist() == [state // 2 + 4 * action for state in range(8) for action in (0, 1)]


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        ("binomial(4, 0.3)", stats.binom(4, 0.3).pmf(range(5))),
        ("binomial(2, 1)", [0, 0, 1]),
        ("uniform(1..2)", [0, 0.5, 0.5]),
        ("uniform([0, 1, 1])", [1 / 3, 2 / 3]),
        ("{0: 0.06, 1 - 1: 0.5, uniform(0..1): 0.44}", [0.78, 0.22]),
        ("weighted(i: i * i for i in 0..2)", [0, 0.2, 0.8]),
        ("weighted(i: 0 for i in 0..1)", [0.5, 0.5]),
        ("softmax(i: 1000 + i for i in 0..1)", [1 / (1 + math.e), 1 / (1 + 1 / math.e)]),
        ("softmax(i: 1000 * i for i in 0..1)", [0, 1]),
    ],
)
def test_distributions(distribution, expected):
    game = parse(f"state x: 0..9 = {distribution}  actions p: a  reward p = x")
    assert np.bincount(game.valuation[:, 0], game.start) == pytest.approx(expected, rel=1e-13)


def test_matrices_run_over_the_available_actions():
    game = parse(
        """state s: one, two  transition s = two  actions a: x  actions a: y, z when s == two  actions b: u, v
        reward a = match s { one -> [[1, 2]], two -> -[[3, 4], [5, 6], [7, 8]] }  reward b = 9  duration = if s == one then 2 else 1"""
    )
    assert game.reward.mean.tolist() == [1, 2, -3, -4, -5, -6, -7, -8]
    assert game.opponent_reward.mean.tolist() == [9] * 8
    assert game.duration.mean.tolist() == [2, 2] + [1] * 6


def test_a_range_of_actions_may_follow_the_state():
    game = parse(
        "state stock: 0..3  actions order: wait, 1..3 - stock  transition stock = min(3, stock + 1)  reward order = 0"
    )
    assert [game.actions[0].available(state) for state in (0, 2, 3)] == [("wait", 1, 2, 3), ("wait", 1), ("wait",)]


def test_long_rows_read_as_short_ones_do():
    matrix = np.random.default_rng(0).normal(size=(20, 20))
    assert (
        parse(f"actions a: 1..20  actions b: 1..20  reward a = {matrix.tolist()}").reward.mean == matrix.ravel()
    ).all()


def test_labels_index_by_position_and_integers_by_value():
    game = parse('actions a: max, "t", "go-left"  actions b: 2, 1  reward a = [[0, 1, 2], [3, 4, 5], [6, 7, 8]][a][b]')
    assert game.reward.mean.tolist() == [2, 1, 5, 4, 8, 7]


def test_signals():
    assert parse(PENNIES + "reward row = 0  signal = [[hit, miss], [miss, hit]]").signal.index.tolist() == [0, 1, 1, 0]
    pair = parse(PENNIES + "reward row = 0  signal = (row == col, col)").signal
    assert [pair.labels[at] for at in pair.index] == ["true:heads", "false:tails", "false:heads", "true:tails"]


def test_episodes_are_unrolled_to_their_horizon():
    game = parse(
        "horizon = 9  state n: 0..horizon  actions p: 0..1  transition n = n + p  reward p = step * n", horizon=3
    )
    assert [game.state_name(state) for state in range(game.states)] == ["0:0", "1:0", "1:1", "2:0", "2:1", "2:2"]
    assert game.reward.mean[::2].tolist() == [0, 0, 1, 0, 2, 4]
    assert transition_matrix(game)[6:, 0].tolist() == [1] * 6


def test_overrides():
    source = (
        'param p = 0.5  param mode = "easy"  discount = 0.9  actions a: x  reward a = if mode == "easy" then p else -p'
    )
    game = parse(source, p=Fraction(1, 4), mode="hard", discount=None)
    assert (game.reward.mean[0], game.discount) == (-0.25, None)
    with pytest.raises(UsageError, match="did you mean `mode`"):
        parse(source, mod="hard")
    with pytest.raises(UsageError, match="takes a number"):
        parse(source, p="much")


def test_files_are_found_beside_the_spec(tmp_path):
    (tmp_path / "pay.csv").write_text(";Tails;HEADS\r\ntails;1,5;2\r\nheads;3;4\r\n", encoding="utf-8-sig")
    (tmp_path / "shared.game").write_text('param k = 1  let pay = table("pay.csv")  let bonus = 10 * k')
    (tmp_path / "main.game").write_text(
        'import "shared.game"  param k = 2\r\n' + PENNIES + "reward row = pay  reward col = bonus"
    )
    game = gamelang.load(tmp_path / "main.game")
    assert (game.reward.mean.tolist(), game.opponent_reward.mean[0]) == ([4, 3, 2, 1.5], 20)


def test_warnings(notices):
    parse(
        """state s: a, b  transition s = b  actions p: x, y when s == a  actions q: x, y when s == a  reward p = p == q
        automaton m { node one plays x  node two plays y { true -> one } }"""
    )
    gamelang.load("example-1")
    assert [each.splitlines()[0] for each in notices] == [
        "warning: this holds only because both players `pass`",
        "warning: the node `two` can never be reached",
    ]
    assert notices[0].endswith("when s = b")


def test_huge_ranges_cost_only_what_is_reached():
    game = parse(
        "state x: 0..10 ** 15  state y: -5..10 ** 15  actions p: a  transition x = (x + 10 ** 10) % 10 ** 14  reward p = x"
    )
    assert game.states == 10_000
    assert (game.dynamics.successor == np.roll(np.arange(10_000), -1)).all()


@pytest.mark.parametrize("name", ["states", "cells", "transitions"])
def test_limits_on_the_model(name):
    with gamelang.with_limits(**{name: 5000}), pytest.raises(LimitError, match=f"5,000.*--limit {name}=N"):
        parse("state x: 0..10 ** 12  actions p: a, b  transition x = x + 1  reward p = 0")


def test_the_limit_on_variables():
    with pytest.raises(SpecError, match="--limit variables=N"):
        parse("state x[i in 1..1000, j in 1..1000]: bool  actions p: a  reward p = 0")


def test_limits_on_the_source(tmp_path):
    for depth in range(5):
        (tmp_path / f"{depth}.game").write_text(f'import "{depth + 1}.game"')
    with gamelang.with_limits(imports=3), pytest.raises(SpecError, match="--limit imports=N"):
        gamelang.load(tmp_path / "0.game")
    with gamelang.with_limits(source=10), pytest.raises(LimitError, match="--limit source=N"):
        gamelang.load(tmp_path / "0.game")
