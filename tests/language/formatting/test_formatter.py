"""The formatter: its style on examples, and its properties on the fuzzer's specs with scrambled layouts."""

import dataclasses
import random
import re
import sys

import pytest

from gamelang.language.formatting.formatter import format_source
from gamelang.language.syntax import tree
from gamelang.language.syntax.concrete import parse_concrete, tokens
from gamelang.language.syntax.parser import parse_spec
from gamelang.support import files
from gamelang.support.errors import GamelangError, Source, SpecError
from tests.fuzzing import mutated

LONG = "a_name_that_is_long_enough_to_fill_a_line_when_it_is_used_twice"


def formatted(text):
    return format_source(Source("spec.game", text))


def meaning(node):
    """A syntax tree without its places in the source."""
    if isinstance(node, tree.Node):
        fields = [field.name for field in dataclasses.fields(node) if field.name != "span"]
        return type(node).__name__, [meaning(getattr(node, name)) for name in fields]
    return [meaning(each) for each in node] if isinstance(node, list | tuple) else node


def words_of(text):
    return [token.text for token in tokens(parse_concrete(Source("", text))[0])]


def comments_of(text):
    return re.findall(r"# note \d+", text)


def scrambled(words, rng, gaps):
    """The words with random gaps between them. Each comment gets a number of its own."""
    return "".join(word + rng.choice(gaps).replace("#", f"# note {at}") for at, word in enumerate(words))


def fuzzed_words(seeds):
    """Yields each seed whose mutated spec still parses, with that spec's tokens."""
    for seed in seeds:
        text = mutated(seed)
        try:
            parse_spec(Source("", text))
        except SpecError:
            continue
        yield seed, words_of(text)


def check_properties(seed, words):
    rng = random.Random(seed)
    plain = scrambled(words, rng, [" ", "\t ", "\n", " \n   "])
    assert formatted(plain) == formatted(" ".join(words)), seed

    spaces = [" "] * rng.choice([1, 10, 100])
    commented = scrambled(words, rng, [*spaces, "\n\n\n", " #\n", "\n#\n", " #\n\n #\n#\n\n"])
    for text in (plain, commented):
        result = formatted(text)
        assert meaning(parse_spec(Source("", result))) == meaning(parse_spec(Source("", text))), seed
        assert comments_of(result) == comments_of(text), seed
        assert formatted(result) == result, seed


def test_one_style_that_keeps_meaning_and_comments_and_is_idempotent():
    specs = list(fuzzed_words(range(80)))
    assert len(specs) > 25
    for seed, words in specs:
        check_properties(seed, words)


@pytest.mark.parametrize("name", files.bundled_specs())
def test_the_bundled_specs_are_formatted(name):
    text = files.read_text(files.bundled_specs()[name])
    assert formatted(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\n\n# alone   \n\n", "# alone\n"),
        (
            "actions p:a,b,1 .. n-1 when not x reward p=- x**2",
            "actions p: a, b, 1..n - 1 when not x\nreward p = -x ** 2\n",
        ),
        ("let f (a ,b)=1 / 3*m [a ,b]/1/2", "let f(a, b) = 1/3 * m[a, b] / 1 / 2\n"),
        ("let a = 1\n\n\n\nlet b = (1,)", "let a = 1\n\nlet b = (1,)\n"),
        ('let a = "# not,a  comment"#one', 'let a = "# not,a  comment"  #one\n'),
        ("let a = 1 # x\nlet longer = 2 # y", "let a = 1       # x\nlet longer = 2  # y\n"),
        ("let m = [[1,2],[3,4],]", "let m = [\n  [1, 2],\n  [3, 4],\n]\n"),
        ("let a = match x {b->1, # why\n_->2}", "let a = match x {\n  b -> 1,  # why\n  _ -> 2,\n}\n"),
        ("let a = b # why\n+ c", "let a =\n  b  # why\n  + c\n"),
        (f"let a = {LONG} + {LONG}", f"let a =\n  {LONG}\n  + {LONG}\n"),
        (f"let a = if x then {LONG} else {LONG}", f"let a =\n  if x then {LONG}\n  else {LONG}\n"),
        (f"let a = max({LONG}, {LONG} + 1)", f"let a = max(\n  {LONG},\n  {LONG} + 1,\n)\n"),
        (
            "strategy s(k in 1 ..) for p {memory n=0 play a update {n+=1 if n>k {n=0}}}",
            "strategy s(k in 1..) for p {\n  memory n = 0\n  play a\n  update {\n    n += 1\n    if n > k { n = 0 }\n  }\n}\n",
        ),
    ],
)
def test_the_style(text, expected):
    assert formatted(text) == expected
    assert formatted(expected) == expected


def test_a_long_row_of_numbers_fills_its_lines_and_stays_one_token():
    result = formatted("let row = [" + ",\n".join(map(str, range(100))) + "]")
    assert 3 < len(result.splitlines()) < 8
    assert max(map(len, result.splitlines())) <= 120
    assert parse_spec(Source("", result))[0].value.values == list(range(100))


def test_the_deepest_nesting_is_formatted_or_refused():
    assert formatted("let a = " + "(1 + " * 190 + "1" + ")" * 190).count("(") == 190
    with pytest.raises(GamelangError, match="nested too deep"):
        formatted("let a = " + "(" * 5000 + "1" + ")" * 5000)


if __name__ == "__main__":
    for spec in fuzzed_words(range(int(sys.argv[1]))):
        check_properties(*spec)
