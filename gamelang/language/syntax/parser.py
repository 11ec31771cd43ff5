"""Parses source text, and explains where it cannot."""

import functools
import re
import tempfile
import threading
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from gamelang.language.syntax import tree
from gamelang.language.syntax.builder import TreeBuilder
from gamelang.language.syntax.words import DECLARATION_KEYWORDS, KEYWORDS
from gamelang.support import cache
from gamelang.support.errors import Diagnostic, Source, Span, SpecError, did_you_mean

OPTIONS: dict[str, Any] = {
    "parser": "lalr",
    "lexer": "basic",
    "start": ["spec", "argument_text"],
    "keep_all_tokens": True,
}
_MOST_ERRORS = 10
_DECLARATION_LINE = re.compile(rf"^({'|'.join(DECLARATION_KEYWORDS)})\b", re.MULTILINE)
_CUT_SHORT = re.compile(r"([-+*/%=<>,:]+|\b(?:then|else|and|or|when))[ \t]*(#.*)?\n\s*(reward|state|actions)[ \t]+\Z")
_CODE_OR_COMMENT = re.compile(r'#.*|"(?:[^"\\\n]|\\.)*"|[^\s#"]+')
_CHARACTER_HINTS = {
    '"': "this text has no closing quote on its line",
    "'": "labels are quoted with double quotes",
    "“": 'use straight double quotes: "',
    "^": "a power is written `**`",
    "&": "write `and`",
    "!": "write `not`",
    ";": "nothing is needed between declarations or statements",
    "−": "use the hyphen `-` for minus",
    "×": "use `*` to multiply",
    ".": "a range is written `1..5`, and a number needs a digit after its point",
}
_builder = TreeBuilder()
_lock = threading.Lock()


def grammar() -> str:
    return resources.files("gamelang.grammar").joinpath("game.lark").read_text(encoding="utf-8")


@functools.cache
def _parser() -> Lark:
    """Lark does not check the tables that it caches, so it gets a private copy of ones that the cache has checked."""
    if folder := cache.folder("grammar"):
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as private:
            copy = Path(private, "tables")
            if tables := cache.read(folder / "tables"):
                copy.write_bytes(tables)
            parser = Lark(grammar(), transformer=_builder, cache=str(copy), **OPTIONS)
            if copy.read_bytes() != tables:
                cache.write(folder / "tables", copy.read_bytes())
            return parser
    return Lark(grammar(), transformer=_builder, **OPTIONS)


def parse_spec(source: Source) -> list[tree.Declaration]:
    """After a syntax error, reads on from the next line that starts a declaration, to report the rest too."""
    problems: list[Diagnostic] = []
    text = source.text
    while True:
        try:
            declarations = _parse(source, text, "spec")
        except SpecError as error:
            problems += error.diagnostics
            resume = _DECLARATION_LINE.search(text, problems[-1].span.start + 1)
            if resume and len(problems) < _MOST_ERRORS:
                text = " " * resume.start() + text[resume.start() :]
                continue
        if problems:
            raise SpecError(*problems)
        return declarations


def parse_argument(text: str, origin: str) -> tree.Node:
    """An expression from the command line; `origin` stands for the file's name in messages."""
    return _parse(Source(origin, text), text, "argument_text")


def _parse(source: Source, text: str, start: str) -> Any:
    with _lock:
        _builder.source = source
        try:
            return _parser().parse(text, start=start)
        except UnexpectedCharacters as error:
            span = Span(source, error.pos_in_stream or 0, (error.pos_in_stream or 0) + 1)
            shown = f"`{span.text}`" if span.text.isprintable() else f"U+{ord(span.text):04X}"
            raise SpecError.at(span, f"unexpected character {shown}", _CHARACTER_HINTS.get(span.text, "")) from None
        except UnexpectedToken as error:
            raise _explained(source, text, error) from None


def _explained(source: Source, text: str, error: UnexpectedToken) -> SpecError:
    token: Token = error.token
    patterns = {terminal.name: terminal.pattern.value for terminal in _parser().terminals}
    stack = error.interactive_parser.parser_state.value_stack
    last = stack[-1] if stack else None
    unclosed = _unclosed(stack)
    # Finding what may follow runs the reductions on a copy, without our builder.
    accepted = {name if name in ("NAME", "NUMBER", "$END") else patterns.get(name) for name in error.accepts}
    span = _builder.span_of(token)
    found = "the end" if token.type == "$END" else f"`{token}`" if len(token) < 30 else "this"
    starts_line = token.type != "$END" and not text[text.rfind("\n", 0, span.start) + 1 : span.start].strip()
    next_declaration = token.type == "$END" or (starts_line and token.value in DECLARATION_KEYWORDS)

    # `reward` and its kin are values too, so a line that ends too early swallows the next declaration's keyword.
    if cut := _CUT_SHORT.search(text, max(0, span.start - 1000), span.start):
        note = "a trailing comma is allowed inside brackets only" if cut[1] == "," and not unclosed else ""
        return SpecError.at(Span(source, *cut.span(1)), f"expected a value after `{cut[1]}`", note)
    if token == "if" and "NUMBER" in accepted and isinstance(last, Token) and last not in (":", ","):
        return SpecError.at(span, "an `if` inside a larger expression needs parentheses")
    if next_declaration and isinstance(last, Token) and "NUMBER" in accepted and last is not unclosed:
        note = "a trailing comma is allowed inside brackets only" if last == "," and not unclosed else ""
        if last != "," or not unclosed:
            return SpecError.at(_builder.span_of(last), f"expected a value after `{last}`", note)
    if next_declaration and unclosed and not accepted & {"then", "else"}:
        return SpecError.at(_builder.span_of(unclosed), f"this `{unclosed}` is never closed")
    if token.value in KEYWORDS and "NAME" in accepted and not next_declaration:
        note = f'as a label, write "{token}"' if "NUMBER" in accepted else "choose another name"
        return SpecError.at(span, f"`{token}` is a keyword, so it cannot be a name", note)
    if token == "//" and (starts_line or "NUMBER" in accepted):
        return SpecError.at(span, "unexpected `//`", "a comment starts with `#`")
    if token == "=" and "==" in accepted:
        return SpecError.at(span, "unexpected `=`", "to compare, write `==`")
    if "param" in accepted:
        hint = did_you_mean(token, DECLARATION_KEYWORDS) if token.type == "NAME" else ""
        if not hint and token.type == "NAME" and "," in accepted and not starts_line:
            hint = "labels are separated by commas; quote one that has a space"
        if token == "if":
            hint = "the condition comes first: `if … then … else …`"
        return SpecError.at(span, f"expected a declaration, found {found}", hint)
    if next_declaration and last is not None:
        pieces = _CODE_OR_COMMENT.finditer(text, 0, span.start if token.type != "$END" else span.end)
        end = max((piece.end() for piece in pieces if not piece[0].startswith("#")), default=0)
        span = Span(source, max(0, end - 1), end)
    return SpecError.at(span, f"expected {_expectation(accepted)}, found {found}")


def _unclosed(stack: list[Any]) -> Token | None:
    opened = [item for item in stack if isinstance(item, Token) and item.value in "([{)]}"]
    return opened[-1] if opened and opened[-1].value in "([{" else None


def _expectation(accepted: set[str | None]) -> str:
    if "NUMBER" in accepted:
        return "a value"
    # After a value any operator may follow, which is never what was missed.
    operators = {"+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">", ">=", "..", "[", "(", "|"}
    skipped = operators | {"and", "or", "not", "in"} if "+" in accepted else set()
    names = {"NAME": "a name", "$END": "the end"}
    words = sorted(
        {names.get(word, "quoted text" if word[0] == '"' else f"`{word}`") for word in accepted - skipped if word}
    )
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
