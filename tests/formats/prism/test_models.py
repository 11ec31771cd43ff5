"""The meaning of PRISM's models: their states, choices and probabilities, and the places of their errors."""

import random
from collections import defaultdict
from fractions import Fraction
from itertools import product

import pytest

import gamelang
from gamelang.formats.prism.expressions import Expressions
from gamelang.formats.prism.model import read_model
from gamelang.formats.prism.syntax import parse_expression
from gamelang.support.errors import Source, SpecError
from tests.formats.prism.models import LADDER


def random_modules(rng):
    """Three modules of one variable each. A command is an action, a guard, and pairs of a chance and a new value."""

    def guard():
        atoms = [f"v{rng.randrange(3)} {rng.choice(['=', '!=', '<', '>='])} {rng.choice('012')}" for _ in range(2)]
        atoms.append(f"v{rng.randrange(3)} {rng.choice(['=', '<', '>'])} {rng.choice(['v0', 'v1', 'ONE'])}")
        return rng.choice(["{0}", "{2}", "{0} & {1}", "{0} | {2}", "!({0} & {2})"]).format(*atoms)

    def command():
        chances = rng.choice([[1], [0.25, 0.75]])
        return rng.choice(["", "a", "a", "b"]), guard(), [(chance, rng.randrange(3)) for chance in chances]

    return [[command() for _ in range(7)] for _ in range(3)]


def choices_by_definition(modules, state):
    """Lists each choice of a state, as its distribution of the next state."""
    names = {f"v{index}": value for index, value in enumerate(state)} | {"ONE": 1}
    python = {" = ": " == ", "&": "and", "|": "or", "!(": "not ("}

    def enabled(index, action):
        for own_action, guard, updates in modules[index]:
            for symbol, word in python.items():
                guard = guard.replace(symbol, word)
            if own_action == action and eval(guard, names):
                yield [(chance, index, value) for chance, value in updates]

    combinations = [(updates,) for index in range(3) for updates in enabled(index, "")]
    for action in "ab":
        sharing = [index for index in range(3) if any(command[0] == action for command in modules[index])]
        combinations += product(*(enabled(index, action) for index in sharing)) if sharing else []

    choices = []
    for combination in combinations or [()]:
        distribution = defaultdict(float)
        for updates in product(*combination):
            successor = list(state)
            weight = 1
            for chance, index, value in updates:
                successor[index] = value
                weight *= chance
            distribution[tuple(successor)] += weight
        choices.append(distribution)
    return choices


@pytest.mark.parametrize(("kind", "seed"), [("mdp", 0), ("mdp", 1), ("mdp", 2), ("dtmc", 3), ("dtmc", 4)])
def test_choices_are_those_of_the_definition(saved, kind, seed):
    modules = random_modules(random.Random(seed))
    lines = [kind, "const ONE = 1;"]
    for index, commands in enumerate(modules):
        lines.append(f"module m{index} v{index} : [0..2];")
        for action, guard, updates in commands:
            lines.append(f"[{action}] {guard} -> {' + '.join(f'''{p}:(v{index}'={v})''' for p, v in updates)};")
        lines.append("endmodule")
    game = gamelang.load(saved("\n".join(lines)))
    dynamics = game.dynamics
    states = [tuple(row) for row in game.valuation.tolist()]
    assert len(states) > 5

    for number, state in enumerate(states):
        found = []
        for cell in range(dynamics.cell_start[number], dynamics.cell_start[number + 1]):
            outcomes = range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1])
            found.append({states[dynamics.successor[each]]: dynamics.probability[each] for each in outcomes})
        expected = choices_by_definition(modules, state)
        if kind == "mdp":
            assert sorted(sorted(each.items()) for each in found) == sorted(sorted(each.items()) for each in expected)
        else:
            mean = {key: sum(each.get(key, 0) for each in expected) / len(expected) for key in set().union(*expected)}
            assert found == [pytest.approx(mean)]


def test_modules_with_exclusive_guards_do_not_multiply_out(saved):
    lines = ["const LOW = 0; const HIGH = 1;"]
    lines.append("module m0 x0 : [0..1]; [tick] x0=LOW -> (x0'=HIGH); [tick] x0=HIGH -> (x0'=LOW); endmodule")
    lines += [f"module m{index} = m0 [x0=x{index}] endmodule" for index in range(1, 14)]
    path = saved("\n".join(lines))
    game = gamelang.load(path)
    assert game.actions[0].labels == ("tick",)
    assert "let LOW = 0" in game.spec.module.source.text  # as a param it could be set so that the guards overlap
    with pytest.raises(SpecError, match="16,384 actions"):
        gamelang.load(path, HIGH=0)


def test_a_renaming_reaches_inside_formulas(saved):
    model = """
        formula ahead = x > y;
        formula may_move = !ahead & x < 2;
        module a  x : [0..2];  [] may_move -> (x'=x+1);  endmodule
        module b = a [x=y, y=x] endmodule
    """
    states = gamelang.load(saved(model)).valuation.tolist()
    assert states == [[x, y] for x in range(3) for y in range(3) if abs(x - y) <= 1]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("22/7", Fraction(22, 7)),
        ("mod(-7, 3) + 2 * mod(7, 3)", 4),
        ("round(-1.5) * 100 + round(2.5) * 10 + ceil(0.1) + floor(-0.1)", -70),
        ("-2^2 + 2^3^2 - pow(2.0, -1)", Fraction(1031, 2)),
        ("func(max, 1, 3, 2) - min(1, 0.5)", Fraction(5, 2)),
        ("floor(log(9, 2))", 3),
        ("10 - (3 - 2) - 1 / (2 * 2)", Fraction(35, 4)),
        ("false => false => false", True),
        ("true | false <=> false", False),
        ("!1 = 2 & 1 < 2 = true", True),
        ("1 = 2 = false", True),
        ("false ? 1 : true ? 2 : 3", 2),
        ("(true ? 1 : 2) + 1", 2),
    ],
)
def test_expressions(text, value):
    model = read_model(Source("empty", "module m endmodule"))
    assert Expressions(model, {}).evaluate(parse_expression(Source("text", text))) == value


def test_names_that_are_special_in_our_language(ask):
    model = """
        const int state = 2;  const int t_2 = 1;  const int horizon = 3;
        formula match = t < state;
        module scheduler
          t : [0..state];  pass : bool;  until : bool;
          [if] match -> (t'=t+t_2);
          [pass] match -> (pass'=true);
          [t] match -> (until'=true);
        endmodule
        label "t" = t=state & pass & until;
        rewards  true : horizon;  endrewards
    """
    assert 5 * (3 + 2) in ask(model, 'Rmin=? [F "t"]', state=3, horizon=5).value


def test_probabilities_may_miss_one_as_far_as_prism_allows(ask):
    model = "dtmc module m x : [0..3]; [] x=0 -> 0.333333:(x'=1) + 0.333333:(x'=2) + 0.333333:(x'=3); endmodule"
    assert 1 / 3 in ask(model, "P=? [X x=1]").value


def test_a_file_as_windows_saves_it(saved):
    path = saved("\ufeff// größer\r\n" + LADDER.replace("\n", "\r\n"), "LADDER.NM")
    properties = saved('\ufeffconst k = 1; // one\r\nPmax=? [F<=k\r\n "top"]\r\n', "ladder.props")
    assert 0.4 in gamelang.analyze(path, property=properties, constants={"top": 2}).value


ONE = "module m x : [0..2];\n{}\nendmodule\n"
TURNS = "smg player p [a] endplayer player q [b] endplayer " + ONE
AT_ONCE = "csg player p m endplayer player q n endplayer module n [b] true -> true; [c] true -> true; endmodule " + ONE


@pytest.mark.parametrize(
    ("model", "place", "message"),
    [
        (ONE.format("[] x=0 -> (x'=x+1);\n[] x>0 -> (x'=x+1);"), "3:15", "(?s)3.*when x = 2"),
        (ONE.format("[] true -> 0.5:(x'=1) + x/2:(x'=0);"), "2:12", "(?s)sum to 0.5.*when x = 0"),
        (ONE.format("[] 1/x > 0 -> true;"), "2:6", "division by zero"),
        (ONE.format("[] true -> (x'=pow(2, x-1));"), "2:23", "negative power"),
        (ONE.format("[] x -> true;"), "2:4", "expected true or false"),
        (ONE.format("[] true -> (x'=x/1);"), "2:16", "expected an integer"),
        (ONE.format("[] xx=0 -> true;"), "2:4", "unknown name `xx`"),
        (ONE.format("[] x=0 -> (x'=1)"), "3:1", "expected .*`;`"),
        (ONE.format("[] x=0 -> (x'=1);") + "module n [] true -> (x'=0); endmodule", "4:25", "cannot set `x`"),
        (ONE.format("") + "module n = m [y=z] endmodule", "4:8", "must rename the variable `x`"),
        (ONE.format("[] f -> true;") + "formula f = !f;", "4:14", "in terms of itself"),
        (ONE.format("[] x<N -> true;") + "const N;", "4:7", "--set N="),
        ("module m x : [0..2] init 3; endmodule", "1:26", "3"),
        (TURNS.format("[a] true -> true; [b] true -> true;"), "1:12", "both sides have a choice"),
        (TURNS.format("[] true -> true; [] true -> (x'=1); [a] x=1 -> true; [b] x=2 -> true;"), "1:12", "none of them"),
        (AT_ONCE.format("[a] true -> true;\n[a] x=0 -> (x'=1);"), "3:1", "can run both"),
        (AT_ONCE.format("[a,b] true -> true;"), "2:1", "(?s)no command for `a`.*q = c"),
        ("ctmc " + ONE, "1:1", "not support continuous-time"),
        ("pomdp " + ONE, "1:1", "not support partially observable"),
        (ONE.format("c : clock;"), "2:3", "not support timed automata"),
        (ONE.format("") + "system m endsystem", "4:10", "not support process algebra"),
    ],
    ids=lambda value: value[:24],
)
def test_an_error_names_its_place_in_the_prism_file(saved, model, place, message):
    with pytest.raises(SpecError, match=message) as error:
        gamelang.load(saved(model))
    assert f"model.prism:{place}\n" in str(error.value)
