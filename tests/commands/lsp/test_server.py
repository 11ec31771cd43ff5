"""The language server, over stdio."""

import random

import pytest

from gamelang.commands.lsp import vocabulary
from gamelang.commands.lsp.colours import TOKEN_TYPES
from gamelang.language.checker.builtins import FUNCTIONS
from gamelang.language.checker.expressions import PROGRAM_FUNCTIONS
from gamelang.language.syntax.words import RESERVED, SOFT_KEYWORDS
from tests.commands.lsp.editor import Editor

SPEC = """\
# The most jobs that can *wait*.
param capacity = 2 * 5
actions gate: reject, admit
actions server: fast, slow
state queue: 0..capacity
chance arrives = bernoulli(0.6)
let cost(amount) = 0.1 * amount
let longer = queue + arrives
transition queue = clamp(longer - (server == fast), 0, capacity)
reward gate = (gate == admit) - cost(queue) - sum(amount for amount in 1..3)

family threshold(k in 0..capacity) for gate = if queue < k then admit else reject
strategy wary for gate {
  memory mood: calm, angry
  play if mood == calm then admit else reject
  update {
    let slowed = other == slow
    if slowed { mood = angry }
  }
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("a folder é")


@pytest.fixture(scope="module")
def editor(folder):
    editor = Editor(folder / "spec.game")
    yield editor
    editor.quit()


def checked(editor, text):
    editor.type(text)
    return editor.diagnostics()


def test_errors_come_and_go_as_the_text_changes(editor):
    assert checked(editor, SPEC) == []
    (error,) = checked(editor, SPEC.replace("queue + arrives", "queue + arives"))
    assert error.message == "unknown name `arives`\ndid you mean `arrives`?"
    assert (error.range.start, error.range.end) == (editor.position("|arives"), editor.position("arives|"))
    (error,) = checked(editor, SPEC.replace(", 0, capacity)", ", 0, 11)"))
    assert "`queue` would be 11" in error.message
    assert checked(editor, SPEC) == []


def test_warnings_and_the_run_time_errors_of_programs_are_shown(editor):
    (warning,) = checked(editor, SPEC + "automaton a { node one plays fast  node lost plays slow }")
    assert (warning.severity, warning.range.start) == (2, editor.position("|lost"))
    assert checked(editor, SPEC + "strategy s for gate = {admit: 1 / queue, reject: 1 - 1 / queue}") == []
    (error,) = editor.diagnostics()
    assert "division by zero" in error.message


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_positions_count_utf_16_units(editor, ending):
    text = '# \u2028 \f\nactions p: "😀😀", größe\nreward p = (p == "😀😀") + (p == größe) + wrong\n'
    (error,) = checked(editor, text.replace("\n", ending))
    assert (error.range.start, error.range.end) == (editor.position("|wrong"), editor.position("wrong|"))
    assert editor.definition("== |größe").range.start == editor.position("|größe")


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("0..cap|acity", ["param capacity = 2 * 5", "an integer: 10", r"The most jobs that can \*wait\*."]),
        ("state qu|eue", ["state queue: 0..capacity", "an integer in 0..10"]),
        ("clamp(lon|ger", ["let longer = queue + arrives", "an integer in 0..11"]),
        ("(ser|ver ==", ["one of fast, slow"]),
        ("+ arr|ives", ["true or false"]),
        ("if mo|od", ["one of calm, angry"]),
        ("= ot|her", ["The opponent", "one of fast, slow"]),
        ("cla|mp", ["clamp(x, low, high)"]),
    ],
)
def test_hover_gives_the_declaration_the_type_and_the_range(editor, marked, expected):
    if editor.text != SPEC:
        checked(editor, SPEC)
    text = editor.hover(marked)
    assert all(piece in text for piece in expected), text


def test_hover_claims_no_value_for_the_parameter_of_a_family_and_says_nothing_in_a_comment(editor):
    checked(editor, SPEC + "# queue")
    assert editor.hover("queue < |k").endswith("\n\nan integer")
    assert editor.hover("# qu|eue") is None


@pytest.mark.parametrize(
    ("use", "declaration"),
    [
        ("transition |queue", "state |queue"),
        ("== ad|mit", "reject, |admit"),
        ("- co|st(", "let |cost"),
        ("0.1 * |amount", "cost(|amount"),
        ("sum(|amount", "for |amount"),
        ("queue < |k", "threshold(|k"),
        ("= |angry", "calm, |angry"),
        ("if |slowed", "let |slowed"),
    ],
)
def test_definition_follows_the_scopes(editor, use, declaration):
    editor.type(SPEC)
    assert editor.definition(use).range.start == editor.position(declaration)


def test_imports_are_followed_and_their_errors_shown(editor, folder):
    library = folder / "prices.game"
    library.write_text("\nlet price = 3\n")
    spec = 'actions p: a\nimport "prices.game"\nreward p = price'
    assert checked(editor, spec) == []
    target = editor.definition("= pri|ce")
    assert (target.uri, target.range.start.line) == (library.resolve().as_uri(), 1)

    library.write_text("\nlet price = (\n")
    (error,) = checked(editor, spec)
    assert "prices.game:2:" in error.message
    assert error.range.start == editor.position("|import")


def test_a_library_is_not_asked_for_a_model(editor):
    assert checked(editor, "strategy nice = cooperate") == []


def test_completion_works_on_a_half_typed_line(editor):
    editor.type(SPEC.replace("play if mood == calm then admit else reject", "play if mo"))
    assert editor.completions("if mo|") == ["mood"]
    editor.type(SPEC.replace("0.1 * amount", "0.1 * (a"))
    assert editor.completions("* (a|")[:3] == ["amount", "arrives", "admit"]
    editor.type(SPEC[: SPEC.index("slowed {")] + "slo")
    assert editor.completions("if slo|") == ["slowed", "slow"]
    editor.type(SPEC + "tran")
    assert editor.completions("}\ntran|") == ["transition"]


def test_formatting_keeps_the_line_ending_and_leaves_a_broken_file_alone(editor):
    editor.type('let a="😀"\r\nlet b =2')
    (edit,) = editor.format()
    assert edit.new_text == 'let a = "😀"\r\nlet b = 2\r\n'
    assert edit.range.end == editor.position("=2|")
    editor.type(edit.new_text)
    assert list(editor.format()) == []
    editor.type("let a = (")
    assert editor.format() is None


def test_colours_are_placed_relative_to_each_other(editor):
    editor.type('let a = "😀" # b\r\n  let')
    keyword, text, comment = map(TOKEN_TYPES.index, ["keyword", "string", "comment"])
    assert editor.colours() == [0, 0, 3, keyword, 0, 0, 8, 4, text, 0, 0, 5, 3, comment, 0, 1, 2, 3, keyword, 0]


def test_every_request_is_answered_while_the_spec_is_typed(editor):
    for end in random.Random(0).sample(range(1, len(SPEC)), 40):
        editor.type(SPEC[:end])
        editor.hover(SPEC[:end] + "|")
        editor.definition(SPEC[:end] + "|")
        editor.completions(SPEC[:end] + "|")
    assert checked(editor, SPEC) == []


def test_a_huge_file_neither_blocks_requests_nor_delays_the_next_version(editor):
    editor.type(SPEC + "".join(f"let v{n} = {n} * capacity + 1\n" for n in range(100_000)))
    assert editor.definition("99999 * cap|acity").range.start == editor.position("|capacity")
    assert len(checked(editor, SPEC + "let")) == 1


def test_the_vocabulary_covers_the_language():
    assert vocabulary.FUNCTIONS.keys() == {*FUNCTIONS, *PROGRAM_FUNCTIONS, "next"}
    assert vocabulary.WORDS.keys() == (RESERVED | SOFT_KEYWORDS) - {"_"}
