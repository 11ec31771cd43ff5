"""The parser's tables are built once, and then come from the cache."""

from lark import Lark

from gamelang.language.syntax import parser
from gamelang.language.syntax.builder import TreeBuilder


def test_a_second_parser_does_not_build_its_tables(monkeypatch):
    parser.build_parser("game", TreeBuilder(), parser.OPTIONS)
    monkeypatch.delattr(Lark, "_build_parser")
    assert parser.build_parser("game", TreeBuilder(), parser.OPTIONS).parse("", start="spec") == []
