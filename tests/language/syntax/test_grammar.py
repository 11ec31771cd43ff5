"""The grammar is unambiguous, and agrees with the list of keywords."""

from lark import Lark

from gamelang.language.syntax.parser import OPTIONS, grammar, parse_spec
from gamelang.language.syntax.words import KEYWORDS, SOFT_KEYWORDS
from gamelang.support.errors import Source


def test_the_grammar_has_no_conflicts_and_its_keywords_are_listed():
    terminals = Lark(grammar(), strict=True, **OPTIONS).terminals
    assert {each.pattern.value for each in terminals if each.pattern.value.isalpha()} == KEYWORDS | SOFT_KEYWORDS


def test_keywords_end_at_a_word_boundary():
    (declaration,) = parse_spec(Source("test", "let iffy = format + notable"))
    assert declaration.words() == {"iffy", "format", "notable"}
