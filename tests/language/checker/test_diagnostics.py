"""One run reports each independent mistake once, and nothing that only follows from another."""

import pytest

import gamelang
from gamelang.language.checker.expressions import PROGRAM_FUNCTIONS
from gamelang.language.checker.modules import load_module
from gamelang.language.checker.names import possible_game_names, unknown_names
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.support import files

PLAYERS = "actions row: up, down  actions col: up, down  "
GAME = PLAYERS + "reward row = 0  "


def marked(source):
    """The source text that each error points at."""
    with pytest.raises(gamelang.SpecError) as caught:
        gamelang.parse(source)
    return [diagnostic.span.text for diagnostic in caught.value.diagnostics]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("n = one  n += two(1)  three = 1", ["one", "two", "three"]),
        ("if one { n = two } else if three { n = four } else { n = five }", ["one", "two", "three", "four", "five"]),
        ("while one { n = two }", ["one", "two"]),
        ("for i in one { n = i[0]  n = two }", ["one", "two"]),
        ("let x = one  n = sum(x)  let y = x  y = 2  x = two  if y == up { n = three }", ["one", "two", "three"]),
        ("if true { let x = one }  n = x", ["one", "x"]),
        ("let x = one  let x = [1, 2]  n = x", ["one", "x"]),
        ("n = one  n = 0.5  n = two", ["one", "two"]),
    ],
)
def test_each_statement_reports_its_own_error(statements, expected):
    assert marked(GAME + f"strategy s {{ memory n = 0  play up  update {{ {statements} }} }}") == expected


def test_memory_with_an_error_does_not_hide_or_cause_others():
    program = """strategy s {
        memory mood[i in one]: calm, angry
        memory copy = mood[0]
        memory n = two
        let doubled = 2 * n
        play if doubled > 0 then up else down
        update { mood[0] = calm  n = three  copy = n }
    }"""
    assert marked(GAME + program) == ["one", "two", "three"]


def test_each_rule_of_an_automaton_reports_its_own_error():
    program = "automaton s { node a plays up { one -> b }  node b plays down { true -> two } }"
    assert marked(GAME + program) == ["one", "two"]


def test_programs_report_unknown_names_beside_the_errors_of_the_model():
    source = """state level: low, high = one  reward row = two
        let helper(x) = x + three
        strategy s { memory n = 0 each run  play if level == low then four else last(col)  update { n = five(n) } }
        strategy alias = s
        classifier c = if six(t) then early else late"""
    assert marked(PLAYERS + source) == ["one", "two", "three", "four", "five", "six"]


def test_a_library_is_not_blamed_for_the_labels_of_a_game():
    with pytest.raises(gamelang.SpecError, match="no players") as caught:
        gamelang.parse("strategy s = cooperate")
    assert len(caught.value.diagnostics) == 1


def test_the_search_for_unknown_names_finds_none_in_the_bundled_programs():
    searched = 0
    for path in files.bundled_specs().values():
        module = load_module(files.read_source(path), path.parent)
        game_names = possible_game_names(module) | {"cooperate", "defect"}
        for program in module.programs.values():
            errors = unknown_names(program, module, game_names | set(module.programs_in_scope()))
            assert [str(error) for error in errors] == []
            searched += 1
    assert searched > 30


def test_the_list_of_functions_for_programs_is_complete():
    resolver = ProgramResolver(Seating(gamelang.parse(GAME), 0))
    assert set(resolver.functions) == {*PROGRAM_FUNCTIONS, "next", "uniform"}
