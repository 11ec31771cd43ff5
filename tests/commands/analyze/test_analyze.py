"""The numbers, text, JSON and plots of `analyze`, checked against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gamelang
from gamelang import Game, analyze
from gamelang.cli.main import group
from gamelang.commands.shared.display import text
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.model.bracket import Bracket
from tests.envelopes.awkward import dense_game


def run(line, status=0):
    result = CliRunner().invoke(group, ["analyze", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in line and not status else result.output


def holds(ends, truth):
    return ends["converged"] and ends["lower"] - 1e-12 <= truth <= ends["upper"] + 1e-12


@pytest.mark.parametrize(
    ("spec", "value", "responses"),
    [
        ("rock-paper-scissors", 0, {"biased": 0.3}),
        ("example-1", 1 / 4, {"always_heads": 1 / 2, "biased": 3 / 8}),
        ("example-2", 3 / 4, {"biased": 3 / 8 + 0.45}),
        ("example-3", 1 / 2, {"biased": 1 / 4 + 0.45}),
        ("section-5", -1, {"steady": 2 * (0.99 * 0.75 + 0.01 * 0.5) - 1}),
        ("duration", 5 / 16, {"mostly_left": 1 / 2}),
    ],
)
def test_values_and_best_responses_of_the_bundled_specs(spec, value, responses):
    found = run(f"{spec} --json")
    assert holds(found["value"], value) and found["structure"]["reachable"]
    assert found["structure"]["irreducible"] == ("example" not in spec)
    assert found["envelope"] is None and found["points"] == []
    by_name = {each["name"]: each["best_response"] for each in found["opponents"]}
    assert all(holds(by_name[name], truth) for name, truth in responses.items())


def test_the_json_of_an_envelope():
    points = "--at s1.heads=1/4,s1.tails=1/4,s2=1/2 --at s1.heads=1/2,s3=1/2"
    found = run(f"example-1 --envelope cbe {points} --against biased --json")
    inside, outside = found["points"]
    assert (found["states"], found["envelope"], found["structure"]["controller"]) == (3, "cbe", "both")
    assert found["strategies"]["p2"] == pytest.approx({"s1.heads": 0.5, "s1.tails": 0.5})
    assert found["envelopes"]["cbe"]["attainable"] and "s1" in found["envelopes"]["cbe"]["rests_on"]
    assert inside["at"] == {"s1.heads": 0.25, "s1.tails": 0.25, "s2": 0.5}
    assert inside["in_domain"] and holds(inside, 1 / 2)
    assert (outside["in_domain"], outside["lower"], outside["upper"]) == (False, None, None)
    assert holds(found["opponents"][0]["guarantee"], 3 / 8)
    # Half the time heads against heads, and half the time tails against tails.
    mixture = inside["witness"]["mixture"]
    both_heads = [part["share"] * part["f"].get("s1.heads", 0) * part["g"].get("s1.heads", 0) for part in mixture]
    assert sum(both_heads) == pytest.approx(0.5)


def test_every_envelope_has_a_witness_in_names():
    names = ["bayes", "ebe", "cbe", "ebe-state", "cbe-state", "ebe-feasible", "cbe-feasible"]
    found = analyze("example-1", names, at="s1.heads=3/8,s1.tails=1/8,s2=3/8,s3=1/8", against="biased").to_json()
    for name in names:
        for level in found["points"][0]["levels"][name], found["opponents"][0]["guarantees"][name]:
            assert holds(level, 5 / 16 if name == "cbe-state" else 3 / 8) and "s1.heads" in json.dumps(level["witness"])


@pytest.mark.parametrize(("ties", "guarantee"), [("all", 1 / 2), ("first", 1 / 2), ("last", 0.7)])
def test_ties(ties, guarantee):
    found = run(f"example-3 --envelope cbe --ties {ties} --grid 3 --json")
    assert holds(found["opponents"][0]["guarantee"], guarantee)
    assert {each["in_domain"] for each in found["points"]} == {True}


def test_counting_both_players_actions():
    point = "s1.heads.heads=1/4,s1.tails.tails=1/4,s2=1/2"
    assert holds(run(f"example-1 --counts joint --at {point} --json")["points"][0], 1 / 2)


def test_with_nothing_declared_there_is_a_line_of_points():
    result = analyze(Game.from_arrays([[1, 0], [0, 3]]), "cbe")
    assert [(each.name, each.guarantee.middle) for each in result.opponents] == [
        ("uniform", pytest.approx(1.5)),
        ("minimax", pytest.approx(0.75)),
    ]
    assert [point.upper for point in result.points] == pytest.approx([3, 2.25, 1.5, 0.75, 1])
    assert [row["x"] for row in result.table() if row["quantity"] == "level"] == [0, 0.25, 0.5, 0.75, 1]


def test_figure_1():
    result = analyze("section-5", ["cbe-state", "cbe"], grid=3)
    assert result.axes == ("probability of s1.0", "probability of s2.0") and len(result.points) == 9
    for point in result.to_json()["points"]:
        m, big = sorted(point["position"])
        w = (99 / 9800 - m / 99) / (99 / 98 - big - m / 99)
        assert holds(point["best_response"], 2 * (0.99 * big + 0.01 * m) - 1)
        assert holds(point["guarantee"], 1.98 * (0.99 * m + 0.01 * big) - 1)
        assert holds(point["guarantees"]["cbe"], 2 * (w * big + (1 - w) * m) - 1)
    assert [each.get_text() for each in gamelang.plot(result).axes[0].get_legend().texts] == [
        "best response",
        "cbe-state guarantee",
        "cbe guarantee",
        "value",
    ]


def test_the_four_curves_of_the_duration_game():
    lines = gamelang.plot(analyze("duration", ["bayes", "calibration", "temporal"], grid=5)).axes[0].lines
    curves = {line.get_label(): line.get_ydata()[len(line.get_ydata()) // 2] for line in lines}
    truths = {"bayes (best response)": 2.5, "calibration": 42.5 / 31, "temporal": 1.25, "value": 5 / 16}
    assert curves == pytest.approx(truths, abs=1e-3)


def test_slices():
    triangle = analyze("rock-paper-scissors", grid=4)
    assert len(triangle.points) == 10 and min(each.best_response.upper for each in triangle.points) < 1e-9
    varied = analyze("rock-paper-scissors", against="biased", vary="rock", grid=3)
    assert varied.points[1].strategy == pytest.approx([0.5, 0.3, 0.2])
    assert varied.points[0].strategy == pytest.approx([0, 0.6, 0.4])
    line = analyze("admission", against="usually_fast", grid=6)
    assert line.points[4].best_response.middle == pytest.approx(line.opponents[0].best_response.middle)
    segment = analyze("example-1", at=["s1.heads=1/2,s2=1/2", "s1.heads=1/2,s3=1/2"], grid=3)
    assert [each.in_domain for each in segment.points] == [True, False, False]


@pytest.mark.parametrize(
    "line",
    [
        "rock-paper-scissors --grid 2",
        "example-1 --at s2=1 --at s3=1 --at s1.heads=1/2,s2=1/2 --grid 2",
        "duration --set horizon=none",
    ],
)
def test_plots_are_saved(line, tmp_path):
    run(f"{line} --plot {tmp_path}/plot.svg")
    assert "value" in (tmp_path / "plot.svg").read_text()


def test_other_objectives_and_failed_assumptions():
    assert holds(run("example-1 --set horizon=3 --json")["value"], 1)
    assert "0.666667 in total, discounted by 0.5" in run("example-1 --set discount=0.5")
    forked = gamelang.parse(
        "state s: a, b, c  actions p: go  transition s = if s == a then {b: 1/2, c: 1/2} else s  reward p = s == c"
    )
    result = analyze(forked)
    assert 0.5 in result.value and "never leaves {b}" in text(result) and result.opponents == []


def test_running_out_of_time_is_said():
    game = dense_game(0, 8, 3, 3)
    result = analyze(game, "cbe-state", grid=2, time_limit=1e-9)
    truth = analyze(game).value.middle
    assert truth in result.value and not result.value.converged and not result.points[0].converged
    assert "not converged" in text(result) and "raise --time-limit" in text(result)
    json.dumps(result.to_json(), allow_nan=False)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("example-1 --envelope cbee", 2, "did you mean `cbe`"),
        ("example-1 --envelope temporal", 1, "use `cbe`"),
        ("example-1 --envelope bayes --set discount=0.9", 1, "--set discount=none"),
        ("example-1 --against nobody", 2, "there is no strategy"),
        ("rain --against seattle", 1, "`gamelang simulate` can play against any program"),
        ("example-1 --at s2=2", 2, "sum to 2"),
        ("example-1 --at missing.csv", 1, "no such file"),
        ("example-1 --grid 1", 2, "at least 2"),
        ("example-1 --grid 0", 2, "at least 2"),
        ("section-5 --grid 100000", 1, "10,000,000,000 points"),
        ("example-1 --vary s2", 2, "leaves no action"),
        ("example-1 --tol 0", 2, "--tol"),
        ("example-1 --time-limit nan", 2, "--time-limit"),
        ("example-1 --time-limit -1", 2, "--time-limit"),
        ("example-1 --out best.txt", 2, "must end in .game or .csv"),
        ("example-1 --out no/such/best.game", 1, "there is no folder"),
    ],
)
def test_mistakes_get_a_message(line, status, message):
    assert message in run(line, status)


def test_the_spec_is_never_overwritten(tmp_path):
    spec = tmp_path / "spec.game"
    source = "actions a: x, y  reward a = a == x"
    spec.write_text(source)
    assert "is an input" in run(f"{spec} --out {spec}", 2) and spec.read_text() == source


def test_a_large_game_prints_little():
    result = analyze(Game.from_arrays(np.random.default_rng(0).random((40, 40))))
    assert len(text(result)) < 1000 and "--out" in text(result)


def test_the_time_limit_covers_the_search_of_an_opponents_memories():
    game = gamelang.parse("""actions a: x, y actions b: x, y reward a = a == b
        strategy large {
          memory n: 0..899999
          play if sum((n + k) % 7 for k in 1..80) % 2 == 0 then x else y
          update { n = (n + 1) % 900000 }
        }""")
    found = gamelang.analyze(game, against="large", time_limit=1e-3)
    assert "large" not in [each.name for each in found.opponents]
    assert any("time ran out before all the memories of large" in note for note in found.notes)


def test_a_hurried_guarantee_is_no_higher_than_the_best_response(monkeypatch):
    monkeypatch.setattr(ConvexBayes, "guarantee", lambda *_: EnvelopeValue(True, Bracket(-9, 9, False)))
    found = gamelang.analyze("example-1", "cbe", against="biased")
    assert found.opponents[0].guarantee == Bracket(found.value.lower, found.opponents[0].best_response.upper, False)


def test_a_general_sum_game_has_a_security_level(tmp_path):
    game = Game.from_arrays([[5, 2], [4, 1]], opponent_reward=[[7, 0], [8, 0]], players=("ann", "bob"))
    result = analyze(game, grid=3, out=tmp_path / "safe.game")
    legend = [each.get_text() for each in gamelang.plot(result).axes[0].get_legend().texts]
    printed = text(result).replace(str(tmp_path), "")
    assert "security level  2 per stage" in printed and "worst case for ann" in printed and "security level" in legend
    assert result.written[:2] == ("security_ann", "worst_case_for_ann")
    for words in printed, " ".join(legend), (tmp_path / "safe.game").read_text():
        assert "optimal" not in words and "value" not in words
    assert result.to_json()["general_sum"] and holds(result.to_json()["value"], 2)


def test_a_constant_sum_game_has_a_value():
    shares = np.array([[0.7, 0.1], [0.2, 0.6]])
    result = analyze(Game.from_arrays(shares, opponent_reward=1 - shares))
    assert "value  0.4 per stage" in text(result) and "optimal for p2" in text(result) and result.notes == []


def test_a_strategy_is_called_optimal_only_if_that_is_proved(tmp_path):
    big_match = gamelang.parse("""state phase: open, won, lost
        actions row: wait, stop when phase == open
        actions col: left, right when phase == open
        transition phase = if phase == open and row == stop then (if col == right then won else lost) else phase
        reward row = match phase { open -> [[3, 1], [1, 3]], won -> 3, lost -> 1 }""")
    result = analyze(big_match, out=tmp_path / "found.game")
    printed = text(result).replace(str(tmp_path), "")
    assert "optimal for row" not in printed and "row: guarantees at least" in printed and "optimal for col" in printed
    assert result.written[:2] == ("best_found_row", "optimal_col")
    assert "raise --time-limit" not in printed


@pytest.mark.parametrize(("offset", "unit", "value"), [(1e9, 1, "1000000000.75"), (0, 1e-9, "7.5e-10")])
def test_text_and_plots_show_the_digits_that_matter(offset, unit, value):
    result = analyze(Game.from_arrays(offset + unit * np.array([[1, 0], [0, 3]])), grid=5)
    assert f"value  {value} per stage" in text(result)
    axes = gamelang.plot(result).axes[0]
    labels = [float(each.get_text()) for each in axes.get_yticklabels()]
    assert len(labels) >= 4 and labels == pytest.approx(axes.get_yticks(), rel=0, abs=1e-3 * unit)


@pytest.mark.parametrize("columns", [2, 3])
def test_a_flat_envelope_is_plotted_at_its_level(columns):
    result = analyze(Game.from_arrays([[7] * columns, [5] * columns]), "cbe", grid=3)
    axes = gamelang.plot(result).axes[0]
    ticks = axes.get_yticklabels() if columns == 2 else axes.get_zticklabels()
    assert "7" in [each.get_text() for each in ticks]
    assert "cbe: 7 everywhere on the grid" in [each.get_text() for each in axes.get_legend().texts]


@pytest.mark.parametrize("container", [np.array, tuple, pd.Series, pd.Index])
def test_arrays_work_as_lists_do(container):
    lists = {"envelope": ["bayes", "cbe"], "against": ["biased", "uniform"], "vary": ["rock"], "at": [0.5, 0.25, 0.25]}
    scalars = {"grid": 2, "tol": 2.0**-10, "time_limit": 30, "ties": "all", "counts": "actions"}
    arrays = {name: container(each) for name, each in lists.items()}
    arrays |= {name: np.array([each])[0] for name, each in scalars.items()}
    expected = analyze("rock-paper-scissors", **lists, **scalars).to_json()
    assert json.dumps(analyze("rock-paper-scissors", **arrays).to_json()) == json.dumps(expected)


def test_points_in_pandas_are_read_by_their_labels():
    table = pd.DataFrame({"scissors": [0.5, 0.0], "rock": [0.5, 0.25], "paper": [0.0, 0.75]})
    points = analyze("rock-paper-scissors", "bayes", at=[table, table.iloc[1]], grid=np.False_).points
    assert [each.frequencies.tolist() for each in points] == [[0.5, 0, 0.5], [0.25, 0.75, 0], [0.25, 0.75, 0]]
