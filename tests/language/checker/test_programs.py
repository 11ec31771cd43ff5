"""Programs: what they play, what class they are, and what their tables say."""

from itertools import islice

import numpy as np
import pytest

import gamelang
from gamelang.play.players.build import declared_strategies, player_factories, player_factory
from gamelang.play.players.resolve import parse_request, resolve
from gamelang.support.errors import SpecError, UsageError
from tests.playing import block, recorded, rows_of

DIGITS = "actions p1: 0..9  actions p2: 0..9  reward p1 = p1 - p2  strategy count = t % 10  "
DILEMMA = "actions p1: cooperate, defect  actions p2: cooperate, defect  reward p1 = [[3, 0], [5, 1]]  "


def played(source, stages, runs=1, against="count"):
    """[run, stage]: the actions of the strategy `s`, as P2."""
    playing = block(gamelang.parse(source), against, "s", range(runs), stages=stages)
    return recorded(playing, stages, lambda: playing.stage.actions[1])[0].T.astype(int)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("strategy s = if t < 2 then 9 else last(other, 2)", [9, 9, 0, 1, 2, 3]),
        ("strategy s = if t == 0 then 1 else (last(me) + last(p1)) % 10", [1, 1, 2, 4, 7, 1]),
        ("strategy s = if t == 0 then 3 else floor(abs(last(reward)))", [3, 3, 2, 0, 3, 1]),
        ("strategy s = sum(recent(other, 3)) % 10", [0, 0, 1, 3, 6, 9]),
        ("strategy s = sum(last(other, k) for k in 1..t) % 10", [0, 0, 1, 3, 6, 0]),
        ("strategy s = argmax(payoff(a, 4) for a in actions(me))", [9] * 6),
        (
            "strategy s { memory n = 0  play n  update { n = last_seen(other) }  let last_seen(x) = x + n // 2 }",
            [0, 0, 1, 2, 4, 6],
        ),
        ("strategy s { memory x = 0  play floor(x)  update { x += probability(me) / 2 } }", [0, 0, 1, 1, 2, 2]),
        ("strategy s { memory n = 1  play n  update { for i in n..n + 1 { n = i + 1 } } }", [1, 3, 5, 7, 9]),
        (
            "strategy s { memory a = 1  memory b = 2  play a  update { let old = [a, b]  a = old[1]  b = old[0] } }",
            [1, 2, 1, 2],
        ),
        ("family f(k in 1..) { memory m[i in 1..k] = i  play sum(m) }  strategy s = f(3)", [6, 6]),
        ("strategy f(moves = [4, 2, 7]) = moves[t % len(moves)]  strategy s = f([1, 8])", [1, 8, 1, 8]),
        (
            "automaton s { node a plays 1 { other == 2 -> b, other == 2 -> a }  node b plays 2 { t == 4 -> a } }",
            [1, 1, 1, 2, 2, 1],
        ),
        (
            "horizon = 2  strategy s { memory n = 0 each episode  play 3 * episode + n + step  update { n += 1 } }",
            [0, 2, 3, 5, 6, 8],
        ),
    ],
)
def test_traces(program, expected):
    assert played(DIGITS + program, len(expected))[0].tolist() == expected


def test_programs_see_states_past_and_next():
    model = DIGITS + "state x[i in 0..1]: 0..9 = i  transition x[i in 0..1] = (x[i] + 2) % 10  "
    assert played(model + "strategy s = if t == 0 then x[1] else last(x[t % 2])", 4)[0].tolist() == [1, 1, 2, 5]
    assert played(model + "strategy s { memory n = 0  play n  update { n = next(x[1]) } }", 3)[0].tolist() == [0, 3, 5]


def test_update_runs_where_a_strategy_is_not_consulted():
    source = """state on: bool  transition on = not on  actions p1: a  actions p2: 0..9 when on  reward p1 = 0
        strategy s { memory n = 0  play n  update { n += 1 } }"""
    assert played(source, 6, against="uniform")[0, 1::2].tolist() == [1, 3, 5]


def test_drawn_memory_is_each_runs_own():
    source = (
        DIGITS
        + "horizon = 2  strategy s { memory a = uniform(0..2)  memory b = {0: 0.2, 5: 0.8} each episode  play a + b }"
    )
    actions = played(source, 4, runs=4000)
    assert (actions[:, 0] == actions[:, 1]).all()
    assert (actions[:, 0] % 5 == actions[:, 3] % 5).all()
    assert np.bincount(actions[:, 0] % 5) / 4000 == pytest.approx([1 / 3] * 3, abs=0.03)
    assert np.mean(actions[:, 0] == actions[:, 2]) == pytest.approx(0.2**2 + 0.8**2, abs=0.03)


def test_an_error_names_the_line_the_run_and_the_stage():
    with pytest.raises(
        SpecError, match=r"(?s)`10` is not an action of `p2`.*<text>:2:14.*in run 1, at stage 11 \(t = 10\)"
    ):
        played(DIGITS + "\nstrategy s = t", 20)


def test_memory_that_is_given_labels_of_two_declarations_settles():
    source = """state room: hall, yard  actions p1: a, b  actions p2: 0, 1  reward p1 = 0
        strategy s { memory seen = room  play seen == b  update { seen = other } }  strategy always = b"""
    assert played(source, 3, against="always")[0].tolist() == [0, 1, 1]


def test_classes():
    game = gamelang.parse(
        DILEMMA
        + """strategy mixed = {cooperate: 0.3, defect: 0.7}
        automaton one { node a plays defect { other == defect -> b }  node b plays defect }
        strategy copycat = if t == 0 then cooperate else last(other)
        strategy wary = if t > 1 and last(other) == defect and last(other, 2) == defect then defect else cooperate
        strategy waltz = if (t + 1) // 2 % 3 == 0 then defect else cooperate
        strategy late = if t < 20 then cooperate else defect
        strategy patient { memory n = 0  play if n == 3 then defect else cooperate  update { n = min(3, n + (other == defect)) } }
        strategy secret { memory k = uniform(0..1)  play if t == 0 or k == 0 then cooperate else defect }
        strategy tally { memory n = 0  play if n > 9 then defect else cooperate  update { n += 1 } }
        strategy squares = if floor(sqrt(t)) ** 2 == t then defect else cooperate"""
    )
    assert {each.name: (each.category, each.nodes, each.reactive) for each in gamelang.check(game).programs} == {
        "mixed": ("stationary", 1, False),
        "one": ("stationary", 1, True),
        "copycat": ("finite", 2, True),
        "wary": ("finite", 3, True),
        "waltz": ("finite", 6, False),
        "late": ("finite", 21, False),
        "patient": ("finite", 4, True),
        "secret": ("finite", 3, False),
        "tally": ("general", None, False),
        "squares": ("general", None, False),
    }


def test_past_the_limit_on_nodes_a_program_is_general():
    game = gamelang.parse(DILEMMA + "strategy s = if t % 500 == 0 then defect else cooperate")
    assert player_factory(game, "s", 1).controller().nodes == 500
    with gamelang.with_limits(nodes=499):
        assert player_factory(game, "s", 1).controller() is None


def test_a_table_has_every_way_that_draws_can_fall():
    source = (
        "strategy s { memory n = 0  play n  update { if other == 0 { n = uniform(0..1)  n += {0: 0.25, 1: 0.75} } } }"
    )
    table = player_factory(gamelang.parse(DIGITS + source), "s", 1).controller()
    first = slice(*table.edge_start[:2])
    moves = table.edge_outcome[first] == 0
    assert table.policy[table.edge_target[first][moves]].argmax(axis=1).tolist() == [0, 1, 2]
    assert table.edge_probability[first][moves].tolist() == [0.125, 0.5, 0.375]
    assert table.edge_target[first][~moves].tolist() == [0] * 9


def members(parameters, count=None):
    game = gamelang.parse(DILEMMA + f"family f({parameters}) = defect")
    return list(islice(resolve(game, 1, parse_request("f")).members, count))


def test_families_reach_every_member():
    assert members("a in 1..2, b in a..2, c in [defect]") == [(1, 1, "defect"), (1, 2, "defect"), (2, 2, "defect")]
    first = members("a in 1.., b in 0..1, c in 5..", 200)
    assert len(set(first)) == 200
    assert {(a, b, c) for a in (1, 2, 3, 4) for b in (0, 1) for c in (5, 6, 7, 8)} <= set(first)


def test_naming_members():
    game = gamelang.parse(DILEMMA + "family every(k in 1.., rate = 0.5) = if t % k == 0 then defect else cooperate")
    assert [each.name for each in player_factories(game, "every[:2]", 1)] == ["every(1)", "every(2)"]
    with pytest.raises(UsageError, match="infinitely many"):
        player_factories(game, "every", 1)
    with pytest.raises(gamelang.GamelangError, match=r"`k` must be in 1\.\."):
        player_factories(game, "every(0)", 1)
    with pytest.raises(gamelang.GamelangError, match="did you mean `rate`"):
        player_factories(game, "every(2, rat=1)", 1)


def test_a_strategy_sits_where_it_fits():
    game = gamelang.parse(
        """actions a: up, down  actions b: up, left  reward a = 0
        strategy both = up  strategy first = down  strategy second = uniform([up, left])  strategy told for a = up"""
    )
    assert [[each.name for each in declared_strategies(game, seat)] for seat in (0, 1)] == [
        ["both", "first", "told"],
        ["both", "second"],
    ]


def test_a_total_whose_amounts_cancel_is_still_found_to_be_finite():
    game = gamelang.parse("""state day: bool transition day = not day actions a: x, y actions b: x, y reward a = 0
        strategy tide { memory n = 0  play if n > 0 then x else y  update { n += if day then -1 else 1 } }
        strategy lead { memory n = 0  play if n > 0 then x else y  update { n += if other == x then -1 else 1 } }""")
    assert [each.category for each in gamelang.check(game).programs] == ["stationary", "general"]


@pytest.mark.parametrize(
    ("signal", "test"),
    [
        ("b == y", "signal"),
        ("3 * (b == y)", "signal == 3"),
        ("(b == y) / 2", "signal > 0.1"),
        ("[lo, hi][b]", "signal == hi"),
    ],
)
def test_a_program_reads_each_kind_of_signal(tmp_path, signal, test):
    game = gamelang.parse(f"""actions a: x, y actions b: x, y reward a = 0 signal = {signal}
        strategy echo for a {{ memory seen = false  play if seen then y else x  update {{ seen = {test} }} }}""")
    gamelang.simulate(game, "echo", "uniform", steps=40, feedback="signal", trace=tmp_path / "trace.csv")
    rows = rows_of(tmp_path / "trace.csv")
    assert [row["a"] for row in rows[1:]] == [row["b"] for row in rows[:-1]]


def test_a_distribution_can_be_read_in_the_next_state():
    game = gamelang.parse("state s: 1..2 actions a: x transition s = 3 - s let d = {0: 1/4, s: 3/4} reward a = next(d)")
    assert game.reward.mean.tolist() == [1.5, 0.75]


def test_a_learner_counts_its_own_visits_and_the_stages_of_the_run():
    game = gamelang.parse(
        """state side: 0..3  actions p: early, late  transition side = (side + 1) % 4  reward p = p == late
        learner by_visits { play if t < 20 then early else late }
        learner by_stages { play if stages_played() < 20 then early else late }"""
    )
    results = gamelang.simulate(game, ["by_visits", "by_stages"], opponent="uniform", steps=100, runs=1).results
    assert [each.reward.mean for each in results] == pytest.approx([0.2, 0.8])


@pytest.mark.parametrize(
    ("condition", "nodes"),
    [("t <= 4", 6), ("t == 4", 6), ("t - 7 < 2", 10), ("t // 3 <= 2", 10), ("t % 4 == 0 and t % 6 == 0", 12)],
)
def test_keeping_time_to_a_cycle_loses_no_node(condition, nodes):
    game = gamelang.parse(DILEMMA + f"strategy s = if {condition} then defect else cooperate")
    assert gamelang.check(game).programs[0].nodes == nodes
