"""PRISM's properties, against answers that are worked out by hand."""

import json
import math

import pytest

import gamelang
from gamelang.formats.prism import concurrency
from gamelang.formats.prism.properties import read_properties
from gamelang.solvers.horizon import value_of_first_steps
from gamelang.support.errors import GamelangError, Source
from gamelang.support.limits import with_limits
from gamelang.support.progress import Deadline
from tests.formats.prism.models import DOORS, LADDER, SEARCH, WEATHER

ANYWHERE = WEATHER.replace("rewards ", "init true endinit rewards ", 1)
MODELS = {"ladder": LADDER.replace("top;", "top = 2;", 1), "weather": WEATHER, "anywhere": ANYWHERE}
MODELS |= {"doors": DOORS, "search": SEARCH}


@pytest.mark.parametrize(
    ("model", "text", "expected"),
    [
        ("ladder", 'Pmin=? [F "top"]', 0.4),
        ("ladder", "Pmax=? [F rung=0]", 1),  # it holds at the start
        ("ladder", 'Pmax=? [F<=2 "top"]', 0.5 * 0.5 + 0.5 * 0.4),
        ("ladder", 'Pmax=? [F<1 "top"]', 0),
        ("ladder", 'Pmax=? [rung=0 U "top"]', 0.4),
        ("ladder", "Pmin=? [G !fallen]", 0.4),
        ("ladder", 'R{"effort"}min=? [F "top"]', 4),
        ("ladder", 'Rmax=? [F "top"]', math.inf),
        ("ladder", 'R{1}max=? [F "deadlock"]', 2 + 5),
        ("ladder", "Rmin=? [C]", 4),
        ("ladder", 'R{"height"}max=? [C<=2]', 0.4 * 2),
        ("ladder", 'R{"height"}min=? [S]', 0.4 * 2),
        ("ladder", 'filter(min, Rmin=? [F "top"], rung=0 | rung=1)', 2),
        ("ladder", 'Rmin=? [F "top" {rung=0 | rung=1}{max}]', 4),
        ("weather", "S=? [wet]", 1 / 3),
        ("weather", "P=? [G<=2 !wet]", 9 / 16),
        ("weather", "P=? [F[2,2] wet]", 3 / 16 + 1 / 8),
        ("weather", "P=? [!wet W<=1 false]", 3 / 4),
        ("weather", "R=? [I=1]", 3 / 4),
        ("anywhere", 'filter(min, P=? [X wet], "init")', 1 / 4),
        ("anywhere", 'filter(avg, P=? [F<=1 wet], "init")', (1 + 1 / 4) / 2),
        ("doors", '<<guest>> Pmax=? [F "open"]', 0.4),
        ("doors", '<<2>> Pmin=? [F "open"]', 0.25),
        ("doors", '<<host,guest>> Pmax=? [F "open"]', 0.5),
        ("search", "<<first,second>> Pmax=? [F found]", 2 / 3),
        ("search", "<<first>> Rmax=? [C<=3]", 10 + 1 / (1 / 6 + 1 / 3 + 1 / 2)),
    ],
)
def test_values(ask, model, text, expected):
    value = ask(MODELS[model], text).value
    assert value.converged
    assert (value.lower, value.upper) == pytest.approx((expected, expected), abs=1e-8)


@pytest.mark.parametrize(
    ("model", "text", "holds"),
    [
        ("ladder", 'P>=0.5 [F "top"]', False),  # for every scheduler
        ("ladder", 'P<1 [F "top"]', False),
        ("ladder", 'P>=1 [F "deadlock"]', True),
        ("ladder", 'P>0 [F<=1 "top"]', False),
        ("doors", '<<guest>> P>0.3 [F "open"]', True),
        ("doors", "<<host>> P>=1 [F<=1 door=2]", True),
        ("weather", "P>=1/4 [X wet]", None),
        ("anywhere", "P>0.3 [X wet]", False),  # from every initial state
    ],
)
def test_thresholds(ask, model, text, holds):
    assert ask(MODELS[model], text).answer.holds is holds


def test_a_probability_within_rounding_of_one_is_not_one(ask):
    model = "dtmc module m x : [0..2]; [] x=0 -> 1e-30 : (x'=1) + 1-1e-30 : (x'=2); endmodule"
    answers = ask(model, "P>=1 [F x=2]; P>=1 [F<=1 x=2]")
    assert [answer.holds for answer in answers.properties] == [False, False]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Pmax=? [F P>0.5 [X a]]", "nested queries"),
        ("1 - Pmax=? [F a]", "nested queries"),
        ("multi(Pmax=? [F a], P>=0.5 [F b])", "multi-objective queries"),
        ("<<p:q>>max=? (P[F a] + P[F b])", "equilibrium queries"),
        ("Pmax=? [G F a]", "LTL formulas"),
        ("Pmax=? [(F a) & b]", "LTL formulas"),
        ("A [G a]", "CTL and LTL queries"),
        ("filter(count, P>0 [F a])", "the filter `count`"),
        ('Pmax=? [F^{rew{"r"}<=3} a]', "reward-bounded paths"),
        ("Rmax=? [a U b]", "`U` inside `R`"),
    ],
)
def test_what_is_out_of_scope_is_refused_by_name(text, name):
    (found,) = read_properties(Source("text", text)).properties
    assert f"does not support {name}" in str(found.query)


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("ladder", 'P=? [F "top"]', "needs min or max"),
        ("ladder", 'Pmax=? [F "tpo"]', "unknown label"),
        ("ladder", 'R{"efort"}max=? [C]', 'did you mean `"effort"`'),
        ("ladder", 'Pmax=? [F<=rung "top"]', "must be a constant"),
        ("doors", '<<gest>> Pmax=? [F "open"]', "did you mean `guest`"),
        ("anywhere", "P=? [X wet]", "2 initial states"),
        ("ladder", None, """(?s)labels: "top".*rewards: "effort", "height".*--property 'Pmax=\\? \\[F "top"\\]'"""),
    ],
)
def test_mistakes(ask, model, text, message):
    with pytest.raises(GamelangError, match=message):
        ask(MODELS[model], text)


def test_a_file_of_properties_keeps_its_answers_when_one_is_refused(cli, saved):
    properties = """
        const int k;  // set from outside
        label "safe" = !fallen;
        "soon": Pmax=? [ F<=k
                         "top" ]
        Pmax=? [ G F "top" ]  // no semicolon is needed
        "always": P>=0.5 [ G "safe" ];
    """
    files = [saved(LADDER).name, "--property", saved(properties, "ladder.props").name]
    output = cli("analyze", *files, "--set", "top=2", "--set", "k=1", "--json").stdout
    soon, refused, always = json.loads(output)["properties"]
    assert (soon["name"], soon["value"]["upper"]) == ("soon", pytest.approx(0.4))
    assert refused["error"] == "ladder.props:6: gamelang does not support LTL formulas"
    assert (always["name"], always["holds"]) == ("always", False)


def test_converted_source_keeps_the_names_and_the_answer(cli, saved, tmp_path):
    output = cli(
        "convert", saved(LADDER).name, "ladder.game", "--set", "top=2", "--property", 'Rmin=? [F "top"]'
    ).stdout
    assert "the property is minus the game's value" in output
    text = (tmp_path / "ladder.game").read_text()
    assert all(line in text for line in ("param top = 2\n", "let fallen = rung < 0\n", "state rung: -1..top = 0\n"))
    assert -3 / 0.75 in gamelang.analyze(gamelang.load("ladder.game", top=3, p=0.75), value_only=True).value


def test_the_strategy_is_in_the_models_terms(saved):
    game = gamelang.load(saved(LADDER), top=2, property='Pmax=? [F<=2 "top"]')
    choices = {(row["step"], row["rung"]): row["action"] for row in gamelang.analyze(game).policy()}
    assert [choices[0, 0], choices[1, 0], choices[1, 1]] == ["step", "leap", "step"]


def test_a_large_coalition_has_its_combinations_numbered(ask, monkeypatch):
    monkeypatch.setattr(concurrency, "_MOST_NAMED_ACTIONS", 3)
    result = ask(SEARCH, "<<first,second>> Pmax=? [F found]")
    assert result.game.actions[0].available(0) == tuple(range(9))
    assert result.value.middle == pytest.approx(2 / 3)


def test_a_long_bound_needs_no_copy_of_the_states_for_each_step(ask):
    with with_limits(states=20):
        result = ask(WEATHER, "R=? [C<=100]")
    assert 100 - (1 - 0.25**100) / 0.75 in result.value  # step t is wet with chance (1 - 0.25 ** t) / 3
    assert result.value.gap < 1e-9
    assert 100 - 4 / 3 in value_of_first_steps(result.game, 100, Deadline(0))
    with pytest.raises(GamelangError, match="no strategy"):
        result.policy()
