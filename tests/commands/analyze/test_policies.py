"""What `analyze` says of strategies: the safe policy's reward, rules, the table of states, and the picture."""

import csv
import re

import numpy as np
import pytest

import gamelang
from gamelang import Game, analyze
from gamelang.commands.analyze.rules import summarise
from gamelang.commands.shared.display import text
from gamelang.solvers.state_values import state_values, state_visits
from gamelang.support.errors import UsageError
from tests.commands.analyze.test_analyze import holds, run

GRID = """state x: 0..{size} = uniform(0..{size})
    state y: 0..{size}
    actions ann: {actions}
    transition x = uniform(0..{size})
    transition y = (y + 1) % ({size} + 1)
    reward ann = ann == ({best})"""

PAIR = """state first: 0..1  state second: bool
    actions ann: 1, 2  actions you: fast, slow
    transition first = uniform(0..1)  transition second = bernoulli(0.5)
    reward ann = (ann == 1 + first) + (you == fast)"""


def dense(game, f, g):
    """The transition matrix, mean rewards and mean durations of two strategies, by plain loops."""
    d = game.dynamics
    chain, reward, time = np.zeros((game.states, game.states)), np.zeros(game.states), np.zeros(game.states)
    for s in range(game.states):
        for a, b in np.ndindex(d.rows[s], d.columns[s]):
            weight = f[d.row_start[s] + a] * g[d.column_start[s] + b]
            cell = d.cell_start[s] + a * d.columns[s] + b
            reward[s] += weight * game.reward.mean[cell]
            time[s] += weight * (game.duration.mean[cell] if game.duration else 1)
            for outcome in range(d.outcome_start[cell], d.outcome_start[cell + 1]):
                chain[s, d.successor[outcome]] += weight * d.probability[outcome]
    return chain, reward, time


def limit_of(chain):
    limit = (chain + np.eye(len(chain))) / 2
    for _ in range(50):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    return limit


def true_values(game, f, g):
    chain, reward, time = dense(game, f, g)
    identity = np.eye(game.states)
    if game.horizon:
        return np.linalg.solve(identity - chain * (game.step < game.horizon - 1)[:, None], reward)
    if game.discount:
        return np.linalg.solve(identity - game.discount * chain, reward)
    limit = limit_of(chain)
    gain = limit @ (limit @ reward / (limit @ time))
    return np.linalg.solve(identity - chain + limit, reward - gain * time)


def printed_rules(output, heading):
    """Reads a printed list of rules back, as pairs of a choice and a Python condition."""
    body = re.search(rf"^{heading}:(.*(?:\n  .*)*)", output, re.MULTILINE)[1].split("\n  (true")[0]
    rules = []
    for rule in re.split(r",?\s+else ", body.strip()):
        choice, _, condition = rule.partition(" when ")
        for old, new in {" = ": " == ", "≤": "<=", "≥": ">=", "×": "*"}.items():
            condition = condition.replace(old, new)
        rules.append((choice, condition or "True"))
    return rules


def states_where_true(result, name, heading):
    """For each state, whether the printed rules name just the actions that `policy()` has."""
    rules = printed_rules(text(result), heading)
    variables = [variable.name for variable in result.game.variables]
    played = {}
    for row in result.policy():
        if row["strategy"] == name:
            played.setdefault(tuple(row[each] for each in variables), set()).add(str(row["action"]))

    def value(expression, state):
        for variable, number in zip(variables, state, strict=True):
            expression = expression.replace(variable, str(number))
        return eval(expression)

    verdicts = []
    for state, actions in played.items():
        choice = next(choice for choice, condition in rules if value(condition, state))
        if choice.startswith("play "):
            said = {str(value(choice.removeprefix("play "), state))}
        else:
            said = set(re.findall(r"\w+", re.sub(r": [\d.]+|^mix | and", " ", choice)))
        verdicts.append(said == actions)
    return np.array(verdicts)


def test_the_safe_policy_against_a_strategy_and_an_automaton():
    # The safe policy is (3/4, 1/4, 0), and the third column is dominated. The automaton is there a third of the time.
    game = gamelang.parse("""actions ann: a, b  actions you: x, y, z  reward ann = [[1, 0, 5], [0, 3, 1]]
        strategy careless = {x: 0.5, z: 0.5}
        automaton spells {
          node one plays x { true -> {one: 0.9, two: 0.1} }
          node two plays z { true -> {one: 0.2, two: 0.8} }
        }""")
    result = analyze(game)
    truths = {"careless": (0.75 + 4) / 2, "spells": 0.75 * 2 / 3 + 4 / 3}
    assert all(holds(each["safe"], truths[each["name"]]) for each in result.to_json()["opponents"])
    assert {row["opponent"]: row["lower"] for row in result.table() if row["quantity"] == "safe"} == pytest.approx(
        truths
    )
    assert re.search(r"careless +a +2\.375 +3\n", text(result))


@pytest.mark.parametrize("objective", [{}, {"discount": 0.8}, {"horizon": 3}])
def test_an_automaton_that_forgets_earns_the_safe_policy_what_its_strategy_does(objective):
    source = gamelang.examples("admission").specs[0].source
    source += """strategy coin for server {
      memory n: 0..4 = uniform(0..4)
      play if n == 0 then slow else fast
      update { n = uniform(0..4) }
    }"""
    result = analyze(gamelang.parse(source, capacity=3, **objective), against=["usually_fast", "coin"])
    stationary, automaton = result.opponents
    assert automaton.strategy is None and automaton.safe.middle == pytest.approx(stationary.safe.middle)
    assert result.value.upper < stationary.safe.lower


def test_an_automaton_has_a_guarantee():
    # It plays heads half the time, and in a repeated game the envelope is the best fixed action's reward.
    game = gamelang.parse("""actions ann: heads, tails  actions bob: heads, tails  reward ann = [[3, 0], [0, 1]]
        strategy turns for bob = if t % 2 == 0 then heads else tails""")
    found = analyze(game, "cbe").to_json()["opponents"][0]
    assert holds(found["safe"], 0.75) and holds(found["guarantee"], 1.5) and holds(found["best_response"], 2)
    assert found["guarantee"]["witness"]["frequencies"] == pytest.approx({"heads": 0.5, "tails": 0.5})


def test_with_no_time_the_safe_policy_still_has_a_true_bracket():
    result = analyze(gamelang.load("battery", capacity=20), time_limit=1e-9)
    chain, reward, _ = dense(result.game, result.strategies[0], result.opponents[0].strategy)
    assert result.game.start @ limit_of(chain) @ reward in result.opponents[0].safe


@pytest.mark.parametrize(
    ("actions", "best", "rules"),
    [
        ("no, yes", "if x <= 2 then yes else no", {"yes when x ≤ 2, else no", "no when x ≥ 3, else yes"}),
        ("no, yes", "if x < y then yes else no", {"yes when x < y, else no", "no when x ≥ y, else yes"}),
        ("no, yes", "if x + y > 5 then yes else no", {"yes when x + y ≥ 6, else no", "no when x + y ≤ 5, else yes"}),
        (
            "0..4",
            "max(0, 4 - x)",
            {
                "play 4 - x when x ≤ 4, else play 0",
                "play 0 when x ≥ 4, else play 4 - x",
                "play 0 when x = 5, else play 4 - x",
            },
        ),
    ],
)
def test_a_policy_made_by_a_rule_is_printed_as_that_rule(actions, best, rules):
    output = text(analyze(gamelang.parse(GRID.format(size=5, actions=actions, best=best))))
    assert re.search("optimal for ann: (.*)", output)[1] in rules


def test_a_box_is_found_among_more_states_than_the_search_looks_at():
    game = gamelang.parse("""state x: 0..149  state y: 0..149  actions ann: no, yes  reward ann = 0
        transition x = (x + 1) % 150  transition y = (y + (x == 0)) % 150""")
    x, y = game.valuation.T
    inside = (x >= 31) & (x <= 77) & (y >= 90) & (y <= 131)
    summary = summarise(game, 0, np.column_stack([~inside, inside]).ravel() * 1.0, lambda: None)
    assert summary.exceptions == 0 and summary.rules[1:] == ["no"]
    assert set(summary.rules[0].removeprefix("yes when ").split(" and ")) == {"31 ≤ x ≤ 77", "90 ≤ y ≤ 131"}


@pytest.mark.parametrize("spec", ["battery", "intrusion", "maintenance", "reservoir", "two-lanes", "warehouse"])
def test_the_rules_of_an_application_are_true_where_they_say(spec):
    opponent = re.search(r"strategy (\w+)", gamelang.examples(spec).specs[0].source)[1]
    result = analyze(spec, against=opponent)
    output = text(result)
    player = result.game.players[0]
    is_true = states_where_true(result, f"optimal_{player}", f"optimal for {player}")
    claim = re.search(rf"optimal for {player}:(?:\n  .*)*true in (\d+) of .* make up ([\d.]+)%", output)
    assert is_true.sum() == (int(claim[1]) if claim else result.states)
    if claim:
        visits = result.game.start @ limit_of(dense(result.game, *result.strategies)[0])
        assert float(claim[2]) <= 100 * visits[is_true].sum() < float(claim[2]) + 0.1
    if "(below)" in output:
        assert states_where_true(result, f"best_against_{opponent}", f"best reply to {opponent}").all()
    assert "no short rule" not in output and len(output.splitlines()) < 50


def test_a_policy_with_no_pattern_gets_no_rules():
    generator = np.random.default_rng(0)
    game = Game.from_arrays(generator.random((60, 3, 1)), np.full((60, 3, 1, 60), 1 / 60))
    output = text(analyze(game))
    assert " when " not in output and "visited most" in output and "--out FILE.csv" in output


def test_a_reply_to_an_automaton_may_use_its_last_action():
    game = gamelang.parse("""actions ann: x, y  actions you: x, y  reward ann = ann == you
        strategy turns for you = if t % 2 == 0 then x else y""")
    assert re.search(
        r"turns +(x when last\(you\) = y, else y|y when last\(you\) = x, else x) +0.5 +1$", text(analyze(game))
    )


def test_states_are_written_out_and_read_back():
    game = gamelang.parse(PAIR)
    written_out = "(first=1, second=true).fast=0.5,(first=0, second=false).slow=0.5"
    result = analyze(
        game, "bayes", at=[written_out, "1:true.fast=0.5,0:false.slow=0.5"], vary="(first=1,second=true).fast"
    )
    output = text(result)
    assert result.points[0].frequencies.tolist() == result.points[1].frequencies.tolist()
    assert "first=1, second=true " in output and "probability of (first=1, second=true).fast" in output
    assert not re.search(r"\d:(true|false)", output) and "1:true.fast" in result.to_json()["points"][0]["at"]
    with pytest.raises(UsageError, match=r"use \(first=0, second=false\).fast"):
        analyze(game, at="fast=1")


@pytest.mark.parametrize(
    ("spec", "params"),
    [("admission", {}), ("admission", {"discount": 0.9}), ("admission", {"horizon": 4}), ("inventory", {})],
)
def test_the_table_has_each_strategy_with_the_values_of_its_states(spec, params):
    result = analyze(gamelang.load(spec, **params), against="uniform")
    game, opponent = result.game, result.opponents[0]
    pairs = {
        f"optimal_{game.players[0]}": (0, result.strategies),
        f"optimal_{game.players[1]}": (1, result.strategies),
        "best_against_uniform": (0, (opponent.response.strategy, opponent.strategy)),
    }
    expected = []
    for name, (seat, pair) in pairs.items():
        values = true_values(game, *pair)
        for state in range(game.states):
            probabilities = pair[seat][game.state_action_start(seat)[state] :]
            for action, p in zip(game.actions[seat].available(state), probabilities, strict=False):
                row = {"strategy": name, **game.assignment(state), "action": action, "probability": p}
                expected += [row | {"value": pytest.approx(values[state], abs=1e-9)}] * int(p > 0)
    assert result.policy() == expected
    if params:
        assert result.policy()[0]["value"] == pytest.approx(result.value.middle)


@pytest.mark.parametrize("seed", range(8))
def test_biases_and_visits_with_several_recurrent_classes(seed):
    generator = np.random.default_rng(seed)
    transition = np.zeros((9, 9))
    for state, targets in enumerate([range(9), range(9), range(9), [4], [3], [5], *[[6, 7, 8]] * 3]):
        transition[state, targets] = generator.dirichlet(np.ones(len(targets)))
    reward, duration = generator.random((2, 9, 1, 1))
    game = Game.from_arrays(reward, transition.reshape(9, 1, 1, 9), duration=duration + 0.5 if seed % 2 else None)
    one = np.ones(9)
    assert state_values(game, one, one) == pytest.approx(true_values(game, one, one), abs=1e-9)
    assert state_visits(game, one, one) == pytest.approx(limit_of(transition)[0], abs=1e-9)


def test_the_csv_file_has_the_same_rows_and_keeps_names_apart(tmp_path):
    game = gamelang.parse("""state value: bool  actions ann: stay, "=go"  discount = 0.5
        transition value = ann != stay  reward ann = value""")
    result = analyze(game, out=tmp_path / "policy.CSV")
    header, *rows = csv.reader((tmp_path / "policy.CSV").read_text().splitlines())
    assert header == list(result.policy()[0]) == ["strategy", "state.value", "action", "probability", "value"]
    assert rows == [["optimal_ann", "false", "'=go", "1.0", "1.0"], ["optimal_ann", "true", "'=go", "1.0", "2.0"]]


def test_the_picture_is_over_the_variables_that_matter():
    source = GRID.format(size=3, actions="no, yes", best="if y > z then yes else no")
    figure = gamelang.plot(analyze(gamelang.parse(f"{source}  state z: 0..2  transition z = uniform(0..2)")))
    panel = figure.axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("y", "z") and "mean over x" in " ".join(
        figure.get_supxlabel().split()
    )
    patches = panel.get_legend().legend_handles
    image = panel.images[0].get_array().reshape(3, 4, -1, 3)
    for z, y in np.ndindex(3, 4):
        assert np.allclose(image[z, y], patches[y > z].get_facecolor()[:3])


@pytest.mark.parametrize(("flags", "words"), [("", "optimal for gate"), ("--grid 2", "probability of fast")])
def test_plot_draws_the_policy_unless_a_slice_is_asked_for(flags, words, tmp_path):
    run(f"admission --against usually_fast {flags} --plot {tmp_path}/plot.svg")
    assert words in (tmp_path / "plot.svg").read_text()
