"""Sorting, projection and matrix games, against NumPy and a linear program."""

import numpy as np
import pytest
from scipy.optimize import linprog

from gamelang.play.players.build import player_factory
from gamelang.solvers.matrix import solve_matrix
from gamelang.support.errors import SpecError
from tests.games import GUARDED
from tests.playing import block, parse

MODEL = "actions p: x, y, z  actions q: u, v  reward p = [[3, -1], [-2, 1], [-5, -5]]\n"


def after_one_stage(program, runs=1, model=MODEL):
    """The memory of each run, by the name of each cell."""
    played = block(
        parse(f"{model} strategy s {{ {program}  play actions(me)[0] }}"), "s", "uniform", range(runs), stages=1
    )
    played.play_until(1)
    return [played.players[0].remembered(run) for run in range(runs)]


def array(memory, name):
    return np.array([value for cell, value in memory.items() if cell.startswith(f"{name}[")])


def projection(point):
    descending = np.sort(point)[::-1]
    return np.maximum(0, point - ((descending.cumsum() - 1) / np.arange(1, len(point) + 1)).max())


@pytest.mark.parametrize("longest", [11, 150])
def test_sorting_and_projecting_lists_of_any_length(longest):
    program = """
        memory n = uniform(1..150)
        memory spread = uniform([0.001, 0.1, 10.0])
        memory given[i in 1..150] = uniform(k * spread for k in -20..20)
        memory sorted[i in 1..150] = 0.0
        memory order[i in 1..150] = 0
        memory nearest[i in 1..150] = 0.0
        let used = 1..min(n, 150)
        update {
          let values = sort(given[i] for i in used)
          let keys = sort(i: given[i] for i in used)
          let mix = project(given[i] for i in used)
          for i in used { sorted[i] = values[i - 1]  order[i] = keys[i - 1]  nearest[i] = mix[i] }
        }"""
    for memory in after_one_stage(program.replace("150", str(longest)), runs=60):
        given, ordered, order, nearest = (
            array(memory, name)[: memory["n"]] for name in ("given", "sorted", "order", "nearest")
        )
        assert (ordered == np.sort(given)).all()
        assert (order == 1 + np.argsort(given, kind="stable")).all()
        assert nearest == pytest.approx(projection(given), abs=1e-12)


def test_matrix_games_of_any_shape_most_of_them_degenerate():
    program = """
        memory rows = uniform(1..6)
        memory columns = uniform(1..7)
        memory m[i in 1..6, j in 1..7] = uniform(-2..2)
        memory f[i in 1..6] = 0.0
        memory g[j in 1..7] = 0.0
        let own = 1..min(rows, 6)
        let theirs = 1..min(columns, 7)
        memory value = game_value(m[i, j] for i in own for j in theirs)
        update {
          for k in own { f[k] = row_strategy(m[i, j] for i in own for j in theirs)[k] }
          for k in theirs { g[k] = column_strategy(m[i, j] for i in own for j in theirs)[k] }
        }"""
    for memory in after_one_stage(program, runs=80):
        rows, columns = memory["rows"], memory["columns"]
        matrix = array(memory, "m").reshape(6, 7)[:rows, :columns]
        f = array(memory, "f")[:rows]
        g = array(memory, "g")[:columns]
        value = -1 / linprog(-np.ones(columns), A_ub=matrix + 3, b_ub=np.ones(rows)).fun - 3
        assert [memory["value"], (f @ matrix).min(), (matrix @ g).max()] == pytest.approx([value] * 3, abs=1e-9)
        assert [f.sum(), g.sum()] == pytest.approx([1, 1])
        assert min(f.min(), g.min()) >= 0


def test_a_list_follows_what_it_reads_and_a_let_of_update_does_not():
    program = """
        memory w[i in 0..2] = [3, 1, 2][i]
        memory by_local = sum(10 ** k * sort(abs(w[i] - k) for i in 0..2)[2] for k in 0..3)
        memory recursive = deep(3)
        memory odd = len(sort(w[i] for i in 0..2 if w[i] % 2 == 1))
        memory worst = sort(a: payoff(a, v) for a in actions(me))[0]
        memory far = project([1e18, 1e18, -1e308])[0]
        memory mixed = row_strategy(payoff(a, b) for a in actions(me) for b in actions(other))[y]
        memory literal = column_strategy([[3, -1], [-2, 1]])[1]
        memory fresh = 0
        let rising = sort(w)
        let deep(n) = if n == 0 then 0 else sum(sort(deep(n - 1) + i for i in 1..2))
        update {
          let before = rising
          for i in 0..2 { w[i] = 10 * before[i] + rising[0] }
          for each_value in rising { fresh += each_value  w[0] = 100 }
        }"""
    (memory,) = after_one_stage(program)
    assert array(memory, "w").tolist() == [100, 21, 32]
    expected = {"by_local": 2123, "recursive": 21, "odd": 2, "worst": "z", "far": 0.5, "fresh": 11 + 21 + 32}
    assert {name: memory[name] for name in expected} == expected
    assert [memory["mixed"], memory["literal"]] == pytest.approx([4 / 7, 5 / 7])


def test_a_result_is_indexed_by_the_actions_of_each_state():
    source = """
        let stage_game = row_strategy(payoff(a, b) for a in actions(me) for b in actions(other))
        strategy s = weighted(a: stage_game[a] for a in actions(me))"""
    game = parse(GUARDED + source)
    strategy = player_factory(game, "s", 0).stationary()
    starts = game.state_action_start(0)
    for state, f in enumerate(np.split(strategy, starts[1:-1])):
        cells = slice(*game.dynamics.cell_start[state : state + 2])
        matrix = game.reward.mean[cells].reshape(len(f), -1)
        assert (f @ matrix).min() == pytest.approx(solve_matrix(matrix).bracket.lower)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("sort([huge - huge, 1])[0]", "one of these values is NaN"),
        ("project([huge, 1])[0]", "one of these values is infinite or NaN"),
        ("game_value(i for i in 1..min(t, 3) for j in 1..2)", "nothing to choose from"),
        ("game_value([[1, 2], [3]])", "every row of a matrix must have the same length"),
        ("game_value([1, 2])", "expected a matrix"),
        ("project(i for i in 1..3 if i > t)[1]", "with no `if`"),
        ("sort(i for i in 1..t)[0]", "needs a bound"),
    ],
)
def test_bad_arguments(value, message):
    with pytest.raises(SpecError) as caught:
        after_one_stage(f"memory r = 0.0  let huge = exp(t + 1000)  update {{ r = {value} }}")
    assert message in caught.value.render()
