"""Parses other languages than .game, each by its own grammar, into trees of one plain kind of node."""

import functools
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from gamelang.language.syntax.builder import DEEPEST_NESTING
from gamelang.language.syntax.messages import one_of, quote_token, unexpected_character
from gamelang.language.syntax.parser import build_parser
from gamelang.support.errors import Span, SpecError


@dataclass(frozen=True, slots=True)
class Node:
    """A token, or a use of a rule. Two nodes are equal if they are spelt alike, wherever they stand.

    Attributes:
        kind: The grammar's name for the token or the rule.
        span: The text that it was parsed from.
        text: The characters of a token.
        parts: The parts of a rule, without its punctuation. An optional part that is absent is None.
        depth: The height of the tree under the node.
    """

    kind: str
    span: Span = field(compare=False)
    text: str = ""
    parts: tuple[Any, ...] = ()
    depth: int = field(default=0, compare=False)

    def descendants(self) -> Iterator["Node"]:
        """Yields this node and all the nodes under it, in source order."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += filter(None, reversed(node.parts))


class Grammar:
    """A parser for grammar/NAME.lark. A rule called `group` is an expression in parentheses, and leaves no node."""

    def __init__(
        self,
        name: str,
        starts: list[str],
        punctuation: Collection[str],
        operators: Collection[str],
        spellings: Mapping[str, list[str]],
    ) -> None:
        """Makes a parser, whose tables are loaded when it is first used.

        Args:
            name: The grammar.
            starts: The rules at which parsing may start.
            punctuation: The tokens to leave out of the tree.
            operators: The tokens that may follow any value, which an error need not list as expected.
            spellings: How an error lists each token that is given by a pattern, apart from NAME and TEXT.
        """
        self._name = name
        self._starts = starts
        self._operators = set(operators)
        self._spellings = spellings
        self._builder = _Builder(frozenset(punctuation))
        self._lock = threading.Lock()  # all threads share the builder

    def parse(self, span: Span, start: str) -> Node:
        """Parses the text of a span as the rule `start`.

        Raises:
            SpecError: At the first syntax error.
        """
        with self._lock:
            self._builder.whole = span
            try:
                return self._builder.node(self._parser.parse(span.text, start=start))
            except UnexpectedCharacters as error:
                position = span.start + (error.pos_in_stream or 0)
                place = Span(span.source, position, position + 1)
                raise SpecError.at(place, unexpected_character(place.text)) from None
            except UnexpectedToken as error:
                place = self._builder.node(error.token).span
                message = f"expected {self._expectation(error)}, found {quote_token(error.token.value)}"
                raise SpecError.at(place, message) from None

    @functools.cached_property
    def _parser(self) -> Lark:
        options = {"parser": "lalr", "start": self._starts, "keep_all_tokens": True}
        return build_parser(self._name, self._builder, options)

    def _expectation(self, error: UnexpectedToken) -> str:
        accepted = set(error.accepts or error.expected)
        if "NUMBER" in accepted and "MINUS" in accepted:
            return "a value"
        spellings = set()
        for terminal in self._parser.terminals:
            if terminal.name in accepted:
                spelling = "NAME" if terminal.name == "NAME" else terminal.pattern.value
                spellings.update(self._spellings.get(terminal.name, [spelling]))
        spellings |= accepted & {"$END"}
        return one_of(spellings - self._operators if "*" in spellings and "+" in spellings else spellings)


class _Builder:
    """Lark's transformer, which calls `__default__` for every rule. The parser sets `whole` before each parse."""

    whole: Span

    def __init__(self, punctuation: frozenset[str]) -> None:
        self._punctuation = punctuation

    def node(self, part: Any) -> Any:
        """Converts a token to a node, and returns any other part as it is."""
        if not isinstance(part, Token):
            return part
        offset = self.whole.start
        span = Span(self.whole.source, offset + (part.start_pos or 0), offset + (part.end_pos or 0))
        return Node(part.type, span, part.value)

    def __default__(self, kind: str, children: list[Any], meta: object) -> Any:
        if kind.startswith("_"):
            return _Inlined(children)
        nodes = [self.node(child) for child in children]
        present = [node for node in nodes if node]
        span = present[0].span.to(present[-1].span) if present else self.whole
        if kind == "group":
            inner = nodes[1]
            return Node(inner.kind, span, inner.text, inner.parts, inner.depth)

        depth = 1 + max((node.depth for node in present), default=0)
        if depth > DEEPEST_NESTING:
            raise SpecError.at(span, f"this is nested more than {DEEPEST_NESTING} deep")
        parts = tuple(node for node in nodes if not (node and node.text in self._punctuation))
        return Node(str(kind), span, "", parts, depth)


@dataclass
class _Inlined:
    """The parts of a rule whose name starts with `_`, which Lark moves into the rule around it."""

    children: list[Any]
