"""Parses .game files, and expressions from the command line, with Lark's LALR parser."""

import functools
import re
import tempfile
import threading
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedCharacters, UnexpectedToken

from gamelang.language.syntax import tree
from gamelang.language.syntax.builder import TreeBuilder
from gamelang.language.syntax.messages import character_error, token_error
from gamelang.language.syntax.words import DECLARATION_KEYWORDS
from gamelang.support import cache
from gamelang.support.errors import Diagnostic, Source, SpecError
from gamelang.support.recursion import deep_recursion

OPTIONS: dict[str, Any] = {
    "parser": "lalr",
    "lexer": "basic",
    "start": ["spec", "argument_text"],
    "keep_all_tokens": True,
}
_MOST_ERRORS = 10
_DECLARATION_LINE = re.compile(rf"^({'|'.join(DECLARATION_KEYWORDS)})\b", re.MULTILINE)
_builder = TreeBuilder()
_lock = threading.Lock()  # all threads share the builder


def grammar(name: str = "game") -> str:
    """Returns the text of a grammar."""
    return resources.files("gamelang.grammar").joinpath(f"{name}.lark").read_text(encoding="utf-8")


def parse_spec(source: Source) -> list[tree.Declaration]:
    """Parses a file into its declarations.

    Raises:
        SpecError: With up to ten syntax errors. After each, parsing resumes at the next line that starts a declaration.
    """
    diagnostics: list[Diagnostic] = []
    text = source.text
    while True:
        try:
            declarations = _parse(source, text, "spec")
        except SpecError as error:
            diagnostics += error.diagnostics
            resume = _DECLARATION_LINE.search(text, diagnostics[-1].span.start + 1)
            if resume and len(diagnostics) < _MOST_ERRORS:
                # Blanking the earlier text, instead of cutting it, keeps the spans right.
                text = " " * resume.start() + text[resume.start() :]
                continue
        if diagnostics:
            raise SpecError(*diagnostics)
        return declarations


def parse_argument(text: str, origin: str) -> tree.Node:
    """Parses an expression from the command line. In messages, `origin` takes the place of a file's name."""
    return _parse(Source(origin, text), text, "argument_text")


def parse_with(builder: object, text: str) -> Any:
    """Parses a file that has no syntax errors, with another transformer in place of the tree builder."""
    with _lock:
        return _parser(builder).parse(text, start="spec")


def _parse(source: Source, text: str, start: str) -> Any:
    with _lock, deep_recursion():
        _builder.source = source
        try:
            return _parser(_builder).parse(text, start=start)
        except UnexpectedCharacters as error:
            raise character_error(source, error) from None
        except UnexpectedToken as error:
            patterns = {terminal.name: terminal.pattern.value for terminal in _parser(_builder).terminals}
            raise token_error(source, text, error, patterns) from None


@functools.cache
def _parser(builder: object) -> Lark:
    return build_parser("game", builder, OPTIONS)


class _UnhashedPath(str):
    """A path that prints as nothing. Lark keys its tables by how its options print, and each copy has a new path."""

    def __str__(self) -> str:
        return ""


def build_parser(name: str, builder: object, options: dict[str, Any]) -> Lark:
    """Builds a parser, from cached tables if there are any.

    Lark does not check the tables that it caches, so it is given a private copy of ones that our cache has checked.

    Args:
        name: The grammar, which is the file grammar/NAME.lark.
        builder: The transformer that the parser feeds.
        options: Lark's options.
    """
    folder = cache.folder("grammar")
    if folder:
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as private:
            copy = Path(private, "tables")
            tables = cache.read(folder / name)
            if tables:
                copy.write_bytes(tables)
            parser = Lark(grammar(name), transformer=builder, cache=_UnhashedPath(copy), **options)
            if copy.read_bytes() != tables:
                cache.write(folder / name, copy.read_bytes())
            return parser
    return Lark(grammar(name), transformer=builder, **options)
