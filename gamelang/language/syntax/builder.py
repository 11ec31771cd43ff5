"""Builds the syntax tree while Lark parses.

Lark calls the method of `TreeBuilder` that is named after each rule of grammar/game.lark that it reduces. An optional
part of a rule that is absent arrives as None.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import wraps
from typing import Any, NamedTuple

from lark import Token

from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Source, Span, SpecError

DEEPEST_NESTING = 200
_LONGEST_NUMBER = 4000  # characters; Python refuses to read much longer integers
_MOST_DIGITS_OF_A_COUNT = 18  # so that it fits in 64 bits
_BITS_PER_DIGIT = 3.33
_PUNCTUATION = frozenset("()[]{},:") | {"->", "|", ".."}


class Group(NamedTuple):
    """The parts of a helper rule, such as a bracketed list, which the enclosing rule receives as a tuple."""

    span: Span
    items: tuple[Any, ...]


def rule(build: Callable[..., Any]) -> Callable[["TreeBuilder", list[Any]], Any]:
    """Decorates a method so that it receives the rule's span and then its parts, without the punctuation."""

    @wraps(build)
    def reduce(self: "TreeBuilder", children: list[Any]) -> Any:
        present = [child for child in children if child is not None]
        first = present[0]
        last = present[-1]
        start = first.start_pos if isinstance(first, Token) else first.span.start
        end = last.end_pos if isinstance(last, Token) else last.span.end
        span = Span(self.source, start or 0, end or 0)

        parts = []
        for child in children:
            if isinstance(child, Group):
                parts.append(child.items)
            elif not (isinstance(child, Token) and child.value in _PUNCTUATION):
                parts.append(child)

        result = build(self, span, *parts)
        if isinstance(result, tree.Node):
            _record_depth(result, span)
        return result

    return reduce


def _leaf(node: tree.Node) -> tree.Node:
    """Finishes a name or a number. Most nodes are those, so they go without the general work of `rule`."""
    node.depth = 1
    return node


def _record_depth(node: tree.Node, span: Span) -> None:
    node.depth = 1 + max((child.depth for child in node.children()), default=0)
    if node.depth > DEEPEST_NESTING:
        raise SpecError.at(span, f"this is nested more than {DEEPEST_NESTING} deep", "name its parts with `let`")


class TreeBuilder:
    """Lark's transformer, with a method for each rule. The parser sets `source` before each parse."""

    source: Source

    def span_of(self, part: Any) -> Span:
        """Returns the span of a token, a node or a group."""
        if isinstance(part, Token):
            return Span(self.source, part.start_pos or 0, part.end_pos or 0)
        return part.span

    def word(self, token: Token) -> tree.Name:
        """Returns a token as a name. Quoted text loses its quotes, and its escapes are decoded."""
        span = self.span_of(token)
        if token.type != "TEXT":
            return tree.Name(span, token.value)
        try:
            text = json.loads(token, strict=False)
            text.encode()  # refuses half of a surrogate pair
        except ValueError:
            raise SpecError.at(span, "this text has a bad escape", "write a backslash as \\\\") from None
        return tree.Name(span, text)

    def spec(self, declarations: list[tree.Declaration]) -> list[tree.Declaration]:
        return declarations

    def argument_text(self, children: list[tree.Node]) -> tree.Node:
        return children[0]

    @rule
    def first_members(self, span: Span, family: tree.Node, count: Token) -> tree.Node:
        if not count.isdigit() or len(count) > _MOST_DIGITS_OF_A_COUNT or int(count) == 0:
            raise SpecError.at(self.span_of(count), "the number of members must be a positive integer")
        return tree.FirstMembers(span, family, int(count))

    @rule
    def bracketed(self, span: Span, *items: Any) -> Group:
        return Group(span, tuple(self.word(item) if isinstance(item, Token) else item for item in items))

    domain = bracketed

    @rule
    def pair(self, span: Span, first: Any, *rest: Any) -> Group:
        key = self.word(first) if isinstance(first, Token) else first
        return Group(span, (key, rest[-1]))

    # Declarations

    @rule
    def title(self, span: Span, keyword: Token, text: Token) -> tree.Node:
        return tree.Definition(span, self.word(keyword), "game", tree.Literal(span, self.word(text).text))

    @rule
    def import_(self, span: Span, _: Token, name: Token) -> tree.Node:
        return tree.Import(span, self.word(name), bundled=name.type != "TEXT")

    @rule
    def param(self, span: Span, keyword: Token, name: Token, _: Token, value: tree.Node) -> tree.Node:
        return tree.Definition(span, self.word(name), keyword.value, value)

    reward = param

    @rule
    def chance(self, span: Span, keyword: Token, name: Token, brackets: Any, _: Token, value: tree.Node) -> tree.Node:
        # The brackets hold indices, as in `x[i in 1..3]`, or a function's parameters, as in `f(a, b)`.
        if brackets is None:
            return tree.Definition(span, self.word(name), keyword.value, value)
        if brackets and isinstance(brackets[0], tree.Binder):
            return tree.Definition(span, self.word(name), keyword.value, value, indices=brackets)
        return tree.Definition(span, self.word(name), keyword.value, value, formals=brackets)

    transition = chance
    let = chance

    @rule
    def setting(self, span: Span, keyword: Token, _: Token, value: tree.Node) -> tree.Node:
        return tree.Definition(span, self.word(keyword), keyword.value, value)

    @rule
    def until(self, span: Span, keyword: Token, goal: tree.Node, _else: Any, unending: tree.Node | None) -> tree.Node:
        unending_reward = None if unending is None else _infinity(unending)
        return tree.Until(span, self.word(keyword), keyword.value, goal, unending_reward=unending_reward)

    @rule
    def output(self, span: Span, keyword: Token, value: tree.Node) -> tree.Node:
        return tree.Definition(span, self.word(keyword), keyword.value, value)

    @rule
    def actions(self, span: Span, _: Token, name: Token, labels: Any, *guard: Any) -> tree.Node:
        return tree.Actions(span, self.word(name), labels, guard[-1])

    @rule
    def state(self, span: Span, _: Token, name: Token, indices: Any, domain: Any, *start: Any) -> tree.Node:
        return tree.Variable(span, self.word(name), indices or (), domain, start[-1])

    @rule
    def memory(self, span: Span, _: Token, name: Token, indices: Any, *rest: Any) -> tree.Node:
        *_domain, domain, _equals, start, _each, each = rest
        lifetime = self.word(each) if each else None
        return tree.Variable(span, self.word(name), indices or (), domain, start, lifetime)

    @rule
    def binder(self, span: Span, name: Token, _: Token, over: tree.Node) -> tree.Node:
        return tree.Binder(span, self.word(name), over)

    @rule
    def program(self, span: Span, kind: Token, name: Token, parameters: Any, *rest: Any) -> tree.Node:
        _, player, members = rest
        player_name = self.word(player) if player else None
        return tree.Program(span, self.word(name), kind.value, parameters or (), player_name, members)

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
        *branches, _else, otherwise = parts
        return tree.If(span, _pairs(_without_tokens(branches)), otherwise or ())

    # Expressions

    @rule
    def conditional(self, span: Span, *parts: Any) -> tree.Node:
        *branches, otherwise = _without_tokens(parts)
        return tree.Conditional(span, _pairs(branches), otherwise)

    logic = rule(lambda self, span, *parts: _chain(tree.Logic, span, parts))
    compare = rule(lambda self, span, *parts: _chain(tree.Comparison, span, parts))
    arithmetic = rule(lambda self, span, *parts: _chain(tree.Arithmetic, span, parts))
    unary = rule(lambda self, span, operator, operand: tree.Unary(span, operator.value, operand))
    range = rule(lambda self, span, low, high: tree.Range(span, low, high))
    open_range = rule(lambda self, span, low: tree.Range(span, low, None))
    list_ = rule(lambda self, span, *items: tree.List(span, items))
    lottery = rule(lambda self, span, *chances: tree.Lottery(span, chances))
    match = rule(lambda self, span, _, subject, *arms: tree.Match(span, subject, arms))
    alternatives = rule(lambda self, span, *patterns: tree.Alternatives(span, patterns))
    clause = rule(lambda self, span, _, binder, _if, condition: Group(span, (binder, condition)))
    text = rule(lambda self, span, token: tree.Literal(span, self.word(token).text))
    truth = rule(lambda self, span, token: tree.Literal(span, token == "true"))

    def name(self, tokens: list[Token]) -> tree.Node:
        return _leaf(self.word(tokens[0]))

    def not_in(self, tokens: list[Token]) -> Token:
        return tokens[0].update(value="not in")

    def parenthesised(self, children: list[Any]) -> tree.Node:
        if len(children) > 3:  # a comma makes it a tuple
            return self.list_(children)
        opening, inner, closing = children
        span = self.span_of(opening).to(self.span_of(closing))
        if isinstance(inner, tree.Name):
            span = inner.span  # so that messages quote the name as it is
        result = replace(inner, span=span)
        result.depth = inner.depth
        return result

    @rule
    def index(self, span: Span, table: tree.Node, *indices: tree.Node) -> tree.Node:
        for index in indices:
            table = tree.Index(span, table, index)
        return table

    def number(self, tokens: list[Token]) -> tree.Node:
        span = self.span_of(tokens[0])
        text = tokens[0].value
        digits, _, exponent = text.lower().partition("e")
        is_short = len(text) <= _MOST_DIGITS_OF_A_COUNT and not exponent
        if not is_short and (len(text) > _LONGEST_NUMBER or _bits_needed(digits, exponent) > limits.limit("bits")):
            raise SpecError.at(span, "this number has too many digits", limits.how_to_raise("bits"))
        return _leaf(tree.Literal(span, Fraction(text) if exponent or "." in digits else int(text)))

    @rule
    def number_row(self, span: Span, token: Token) -> tree.Node:
        entries = token[1:-1].split(",")
        if not any(mark in token for mark in ".eE/"):
            return tree.NumberRow(span, list(map(int, entries)))
        return tree.NumberRow(span, [Fraction(entry) if "/" in entry else float(entry) for entry in entries])

    @rule
    def call(self, span: Span, function: Token, *arguments: Any) -> tree.Node:
        positional = tuple(argument for argument in arguments if isinstance(argument, tree.Node))
        if arguments[: len(positional)] != positional:
            raise SpecError.at(positional[-1].span, "an argument without a name cannot follow one with a name")
        return tree.Call(span, self.word(function), positional, named=arguments[len(positional) :])

    @rule
    def generator(self, span: Span, head: Any, *clauses: Any) -> tree.Node:
        key, value = head if isinstance(head, tuple) else (None, head)
        return tree.Generator(span, key, value, clauses)


def _chain(kind: type[tree.Chain], span: Span, parts: tuple[Any, ...]) -> tree.Chain:
    """Builds a chain from parts that alternate between operands and operators."""
    return kind(span, operands=parts[::2], operators=tuple(map(str, parts[1::2])))


def _infinity(node: tree.Node) -> float:
    """Returns the value of `inf` or `-inf`, which have that meaning only after the `else` of `until`."""
    match node:
        case tree.Name(text="inf") | tree.Unary(operator="+", operand=tree.Name(text="inf")):
            return math.inf
        case tree.Unary(operator="-", operand=tree.Name(text="inf")):
            return -math.inf
    hint = "without `else`, it earns the sum of its rewards"
    raise SpecError.at(node.span, "a play that never ends can be given `-inf` or `inf`, and nothing else", hint)


def _without_tokens(parts: Sequence[Any]) -> list[Any]:
    return [part for part in parts if not isinstance(part, Token)]


def _bits_needed(digits: str, exponent: str) -> float:
    return _BITS_PER_DIGIT * (len(digits) + abs(int(exponent or 0)))


def _pairs(items: list[Any]) -> tuple[Any, ...]:
    return tuple(zip(items[::2], items[1::2], strict=True))
