"""Makes tree nodes as the parser reduces rules. Each method is named after a rule of the grammar."""

import json
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import wraps
from typing import Any, NamedTuple

from lark import Token

from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Source, Span, SpecError

DEEPEST_NESTING = 200
_PUNCTUATION = frozenset("()[]{},:") | {"->", "|", ".."}


class Group(NamedTuple):
    """Several nodes that are not a node together."""

    span: Span
    items: tuple[Any, ...]


def rule(build: Callable[..., Any]) -> Callable[["TreeBuilder", list[Any]], Any]:
    """Calls `build` with the rule's span and its parts, less the punctuation."""

    @wraps(build)
    def reduce(self: "TreeBuilder", children: list[Any]) -> Any:
        present = [child for child in children if child is not None]
        span = self.span_of(present[0]).to(self.span_of(present[-1]))
        parts = [
            child.items if isinstance(child, Group) else child
            for child in children
            if not (isinstance(child, Token) and child.value in _PUNCTUATION)
        ]
        result = build(self, span, *parts)
        if isinstance(result, tree.Node):
            result.depth = 1 + max((child.depth for child in result.children()), default=0)
            if result.depth > DEEPEST_NESTING:
                raise SpecError.at(
                    span, f"this is nested more than {DEEPEST_NESTING} deep", "name its parts with `let`"
                )
        return result

    return reduce


class TreeBuilder:
    source: Source

    def span_of(self, part: Any) -> Span:
        return Span(self.source, part.start_pos or 0, part.end_pos or 0) if isinstance(part, Token) else part.span

    def word(self, token: Token) -> tree.Name:
        span = self.span_of(token)
        if token.type != "TEXT":
            return tree.Name(span, token.value)
        try:
            text = json.loads(token, strict=False)
            text.encode()
        except ValueError:
            raise SpecError.at(span, "this text has a bad escape", "write a backslash as \\\\") from None
        return tree.Name(span, text)

    def spec(self, declarations: list[tree.Declaration]) -> list[tree.Declaration]:
        return declarations

    def argument_text(self, children: list[tree.Node]) -> tree.Node:
        return children[0]

    @rule
    def first_members(self, span: Span, family: tree.Node, count: Token) -> tree.Node:
        if not count.isdigit() or len(count) > 18 or int(count) == 0:
            raise SpecError.at(self.span_of(count), "the number of members must be a positive integer")
        return tree.FirstMembers(span, family, int(count))

    @rule
    def bracketed(self, span: Span, *items: Any) -> Group:
        return Group(span, tuple(self.word(item) if isinstance(item, Token) else item for item in items))

    domain = bracketed

    @rule
    def pair(self, span: Span, first: Any, *rest: Any) -> Group:
        return Group(span, (self.word(first) if isinstance(first, Token) else first, rest[-1]))

    # Declarations

    @rule
    def title(self, span: Span, keyword: Token, text: Token) -> tree.Node:
        return tree.Definition(span, self.word(keyword), "game", tree.Literal(span, self.word(text).text))

    @rule
    def import_(self, span: Span, _: Token, name: Token) -> tree.Node:
        return tree.Import(span, self.word(name), bundled=name.type == "NAME")

    @rule
    def param(self, span: Span, keyword: Token, name: Token, _: Token, value: tree.Node) -> tree.Node:
        return tree.Definition(span, self.word(name), keyword.value, value)

    reward = param

    @rule
    def chance(self, span: Span, keyword: Token, name: Token, indices: Any, _: Token, value: tree.Node) -> tree.Node:
        if indices is not None and not (indices and isinstance(indices[0], tree.Binder)):
            return tree.Definition(span, self.word(name), keyword.value, value, formals=indices)
        return tree.Definition(span, self.word(name), keyword.value, value, indices or ())

    transition = let = chance

    @rule
    def setting(self, span: Span, keyword: Token, _: Token, value: tree.Node) -> tree.Node:
        return tree.Definition(span, self.word(keyword), keyword.value, value)

    output = rule(lambda self, span, keyword, value: tree.Definition(span, self.word(keyword), keyword.value, value))

    @rule
    def actions(self, span: Span, _: Token, name: Token, labels: Any, *guard: Any) -> tree.Node:
        return tree.Actions(span, self.word(name), labels, guard[-1])

    @rule
    def state(self, span: Span, _: Token, name: Token, indices: Any, domain: Any, *start: Any) -> tree.Node:
        return tree.Variable(span, self.word(name), indices or (), domain, start[-1])

    @rule
    def memory(self, span: Span, _: Token, name: Token, indices: Any, *rest: Any) -> tree.Node:
        *_domain, domain, _equals, start, _each, each = rest
        return tree.Variable(span, self.word(name), indices or (), domain, start, each and self.word(each))

    @rule
    def binder(self, span: Span, name: Token, _: Token, over: tree.Node) -> tree.Node:
        return tree.Binder(span, self.word(name), over)

    @rule
    def program(self, span: Span, kind: Token, name: Token, parameters: Any, *rest: Any) -> tree.Node:
        _, player, members = rest
        return tree.Program(span, self.word(name), kind.value, parameters or (), player and self.word(player), members)

    @rule
    def parameter(self, span: Span, name: Token, _in: Any, over: Any, _equals: Any, default: Any) -> tree.Node:
        return tree.Parameter(span, self.word(name), over, default)

    @rule
    def short_body(self, span: Span, _: Token, value: tree.Node) -> Group:
        return Group(span, (tree.Definition(value.span, tree.Name(value.span, "="), "=", value),))

    @rule
    def update(self, span: Span, keyword: Token, body: tree.Block) -> tree.Node:
        return tree.Update(self.span_of(keyword), body)

    @rule
    def node(self, span: Span, _: Token, name: Token, _plays: Token, plays: tree.Node, moves: Any) -> tree.Node:
        return tree.AutomatonNode(span, self.word(name), plays, moves or ())

    # Statements

    @rule
    def assign(self, span: Span, target: tree.Node, operator: Token, value: tree.Node) -> tree.Node:
        return tree.Assign(span, target, operator.value[:-1], value)

    @rule
    def local(self, span: Span, _: Token, name: Token, _equals: Token, value: tree.Node) -> tree.Node:
        return tree.Local(span, self.word(name), value)

    @rule
    def for_(self, span: Span, _: Token, binder: tree.Binder, body: tree.Block) -> tree.Node:
        return tree.For(span, binder, body)

    @rule
    def while_(self, span: Span, _: Token, condition: tree.Node, body: tree.Block) -> tree.Node:
        return tree.While(span, condition, body)

    @rule
    def if_(self, span: Span, *parts: Any) -> tree.Node:
        *branches, otherwise = _without_tokens(parts[:-2] + parts[-1:])
        return tree.If(span, _pairs(branches), otherwise or ())

    # Expressions

    @rule
    def conditional(self, span: Span, *parts: Any) -> tree.Node:
        *branches, otherwise = _without_tokens(parts)
        return tree.Conditional(span, _pairs(branches), otherwise)

    logic = rule(lambda self, span, *parts: tree.Logic(span, parts[::2], tuple(map(str, parts[1::2]))))
    compare = rule(lambda self, span, *parts: tree.Comparison(span, parts[::2], tuple(map(str, parts[1::2]))))
    arithmetic = rule(lambda self, span, *parts: tree.Arithmetic(span, parts[::2], tuple(map(str, parts[1::2]))))
    unary = rule(lambda self, span, operator, operand: tree.Unary(span, operator.value, operand))
    range = rule(lambda self, span, low, high: tree.Range(span, low, high))
    open_range = rule(lambda self, span, low: tree.Range(span, low, None))
    list_ = rule(lambda self, span, *items: tree.List(span, items))
    lottery = rule(lambda self, span, *chances: tree.Lottery(span, chances))
    match = rule(lambda self, span, _, subject, *arms: tree.Match(span, subject, arms))
    alternatives = rule(lambda self, span, *patterns: tree.Alternatives(span, patterns))
    clause = rule(lambda self, span, _, binder, _if, condition: Group(span, (binder, condition)))
    name = rule(lambda self, span, token: self.word(token))
    text = rule(lambda self, span, token: tree.Literal(span, self.word(token).text))
    truth = rule(lambda self, span, token: tree.Literal(span, token == "true"))

    def not_in(self, tokens: list[Token]) -> Token:
        return tokens[0].update(value="not in")

    def parenthesised(self, children: list[Any]) -> tree.Node:
        if len(children) > 3:
            return self.list_(children)
        inner = children[1]
        # A name keeps its own span, so that messages quote it as it is.
        span = inner.span if isinstance(inner, tree.Name) else self.span_of(children[0]).to(self.span_of(children[2]))
        result = replace(inner, span=span)
        result.depth = inner.depth
        return result

    @rule
    def index(self, span: Span, table: tree.Node, *indices: tree.Node) -> tree.Node:
        for index in indices:
            table = tree.Index(span, table, index)
        return table

    @rule
    def number(self, span: Span, token: Token) -> tree.Node:
        digits, _, exponent = token.lower().partition("e")
        if len(token) > 4000 or 3.33 * (len(digits) + abs(int(exponent or 0))) > limits.limit("bits"):
            raise SpecError.at(span, "this number has too many digits", limits.how_to_raise("bits"))
        return tree.Literal(span, Fraction(token) if exponent or "." in digits else int(token))

    @rule
    def number_row(self, span: Span, token: Token) -> tree.Node:
        entries = token[1:-1].split(",")
        if not any(mark in token for mark in ".eE/"):
            return tree.NumberRow(span, list(map(int, entries)))
        return tree.NumberRow(span, [Fraction(entry) if "/" in entry else float(entry) for entry in entries])

    @rule
    def call(self, span: Span, function: Token, *arguments: Any) -> tree.Node:
        plain = tuple(argument for argument in arguments if isinstance(argument, tree.Node))
        if arguments[: len(plain)] != plain:
            raise SpecError.at(plain[-1].span, "an argument without a name cannot follow one with a name")
        return tree.Call(span, self.word(function), plain, arguments[len(plain) :])

    @rule
    def generator(self, span: Span, head: Any, *clauses: Any) -> tree.Node:
        key, value = head if isinstance(head, tuple) else (None, head)
        return tree.Generator(span, key, value, clauses)


def _without_tokens(parts: tuple[Any, ...]) -> list[Any]:
    return [part for part in parts if not isinstance(part, Token)]


def _pairs(items: list[Any]) -> tuple[Any, ...]:
    return tuple(zip(items[::2], items[1::2], strict=True))
