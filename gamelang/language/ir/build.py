"""Constructors of terms that fold constants and track the bounds of integers. Operands already have fitting types."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import TypeVar

import numpy as np

from gamelang.language.ir import terms
from gamelang.language.ir.folding import fold
from gamelang.language.ir.terms import FALSE, TRUE, UNBOUNDED, Bounds, Const, Local, Op, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Number, Type
from gamelang.support.errors import Span

T = TypeVar("T")
INT_MIN, INT_MAX = -(2**63), 2**63 - 1


def real(value: int | Fraction | float) -> Const:
    return Const(REAL, Fraction(value))


def zero(kind: Type) -> Const:
    return real(0) if kind is REAL else Const(kind, 0)


def cast(term: Term, kind: Type) -> Term:
    """The same number as another type: a label's position is a number too."""
    if term.type is kind:
        return term
    if isinstance(term, Op) and term.name == "cast" and term.operands[0].type is kind and term.type is not REAL:
        return term.operands[0] if kind is not REAL else Op(kind, "cast", (term,))
    low, high = terms.bounds_of(kind)
    bounds = UNBOUNDED if kind is REAL else (max(low, term.bounds[0]), min(high, term.bounds[1]))
    return fold(Op(kind, "cast", (term,), bounds=bounds))


def op(name: str, left: Term, right: Term, span: Span | None = None) -> Term:
    """Arithmetic. Without a span it is known not to overflow."""
    if isinstance(right, Const) and right.value == {"+": 0, "-": 0, "*": 1}.get(name):
        return left
    if isinstance(left, Const) and left.value == {"+": 0, "*": 1}.get(name):
        return right
    bounds = bounds_after(name, left.bounds, right.bounds) if left.type is INT else UNBOUNDED
    if bounds[0] > INT_MIN and bounds[1] <= INT_MAX:
        span = span if name == "**" else None
    else:
        bounds = (bounds[0] if bounds[0] > INT_MIN else -math.inf, bounds[1] if bounds[1] <= INT_MAX else math.inf)
    return fold(Op(left.type, name, (left, right), span, bounds=bounds))


def bounds_after(name: str, left: Bounds, right: Bounds) -> Bounds:
    if max(abs(end) for end in (*left, *right, 0) if not isinstance(end, float)) > 2**64:
        return UNBOUNDED
    match name:
        case "+":
            return left[0] + right[0], left[1] + right[1]
        case "-":
            return left[0] - right[1], left[1] - right[0]
        case "*":
            products = [a * b if a and b else 0 for a in left for b in right]
            return min(products), max(products)
        case "min":
            return min(left[0], right[0]), min(left[1], right[1])
        case "max":
            return max(left[0], right[0]), max(left[1], right[1])
        case "%" if right[0] >= 0:
            return 0, max(0, right[1] - 1)
        case "//" if right[0] > 0 and left[0] >= 0:
            return 0, left[1] if isinstance(left[1], float) else left[1] // right[0]
        case "**" if left[0] >= 0:
            return 0, math.inf
    return UNBOUNDED


def offset(outer: Term, stride: int | Term, inner: Term) -> Term:
    return op("+", op("*", outer, terms.integer(stride) if isinstance(stride, int) else stride), inner)


def compare(name: str, left: Term, right: Term, span: Span | None = None) -> Term:
    if name in (">", ">="):
        return compare(name.replace(">", "<"), right, left, span)
    return fold(Op(BOOL, name, (left, right), span))


def between(value: Term, low: Term, high: Term) -> Term:
    """`low <= value <= high`, for terms that can be read twice; sides that the bounds settle are left out."""
    sides = [(low, value), (value, high)]
    return all_of([compare("<=", less, more) for less, more in sides if not less.bounds[1] <= more.bounds[0]])


def negation(condition: Term) -> Term:
    return fold(Op(BOOL, "not", (condition,)))


def all_of(conditions: Sequence[Term]) -> Term:
    return choice(BOOL, [(negation(each), FALSE) for each in conditions[:-1]], conditions[-1]) if conditions else TRUE


def any_of(conditions: Sequence[Term]) -> Term:
    return choice(BOOL, [(each, TRUE) for each in conditions[:-1]], conditions[-1]) if conditions else FALSE


def live(branches: Sequence[tuple[Term, T]], otherwise: T) -> tuple[list[tuple[Term, T]], T]:
    """The branches that constant conditions leave."""
    kept = []
    for condition, value in branches:
        if not isinstance(condition, Const):
            kept.append((condition, value))
        elif condition.value:
            return kept, value
    return kept, otherwise


def choice(kind: Type, branches: Sequence[tuple[Term, Term]], otherwise: Term) -> Term:
    branches, otherwise = live(branches, otherwise)
    if not branches:
        return cast(otherwise, kind) if otherwise.type is NEVER else otherwise
    ends = [value.bounds for value in [*(value for _, value in branches), otherwise] if value.type is not NEVER]
    bounds = (min(low for low, _ in ends), max(high for _, high in ends)) if ends else UNBOUNDED
    return fold(terms.If(kind, tuple(branches), otherwise, bounds=bounds))


def is_simple(term: Term) -> bool:
    """Whether reading it twice costs nothing."""
    if isinstance(term, terms.Seen) or (isinstance(term, Op) and term.name == "cast"):
        return is_simple(term.parts()[0])
    return not term.random and term.size <= 2 and (bool(term.reads) or isinstance(term, Const))


def named(value: Term) -> Local:
    return Local(value.type, bounds=value.bounds)


def let(local: Local, value: Term, body: Term) -> Term:
    return fold(terms.Let(body.type, local, value, body, bounds=body.bounds))


def bind(value: Term, use: Callable[[Term], Term]) -> Term:
    """`use(value)`, evaluating the value once."""
    if is_simple(value):
        return use(value)
    local = named(value)
    body = use(local)
    return value if body is local else let(local, value, body)


def bind_all(values: Sequence[Term], use: Callable[[list[Term]], Term]) -> Term:
    names = [value if is_simple(value) else named(value) for value in values]
    pairs = [(name, value) for name, value in zip(names, values, strict=True) if name is not value]
    return reduce(lambda body, pair: let(pair[0], pair[1], body), reversed(pairs), use(names))  # type: ignore[arg-type]


def fail(span: Span, *message: str | Term, hint: str = "") -> Term:
    return terms.Fail(NEVER, span, message, hint)


def provided(condition: Term, value: Term, failure: Term) -> Term:
    return choice(value.type, [(condition, value)], failure)


def narrowed(term: Term, bounds: Bounds) -> Term:
    """A term whose value has been checked to lie within the bounds."""
    bounds = (max(bounds[0], term.bounds[0]), min(bounds[1], term.bounds[1]))
    return replace(term, bounds=bounds) if isinstance(term, terms.If | terms.Let) and bounds[0] <= bounds[1] else term


def lookup(kind: Type, values: Sequence[Number] | np.ndarray, position: Term, span: Span | None = None) -> Term:
    bounds = UNBOUNDED
    if kind is INT and len(values) and not isinstance(position, Const):
        low, high = (values.min(), values.max()) if isinstance(values, np.ndarray) else (min(values), max(values))
        bounds = (int(low), int(high))
    return fold(terms.Lookup(kind, values, position, span, bounds=bounds))


def load(place: terms.Place, position: Term = terms.ZERO) -> terms.Load:
    return terms.Load(place.type, place, position, bounds=place.bounds)


def seen(what: str, value: Term, span: Span) -> Term:
    return terms.Seen(value.type, what, value, span, bounds=value.bounds)


def loop(count: Term, span: Span) -> terms.Loop:
    return terms.Loop(Local(INT, bounds=(0, max(0, count.bounds[1] - 1))), count, span)


def mapped(term: Term, change: Callable[[Term], Term]) -> Term:
    """`change` applied to a value, or to each value of a distribution."""
    if not term.random:
        return change(term)
    match term:
        case terms.Lottery():
            chances = tuple((mapped(value, change), chance) for value, chance in term.chances)
            return terms.Lottery(chances[0][0].type, chances)
        case terms.Weighted():
            key = mapped(term.key, change)
            return terms.Weighted(key.type, term.loops, key, term.value, term.span, term.rule)
        case terms.If():
            values = [value for _, value in term.branches] + [term.otherwise]
            values = [value if value.type is NEVER else mapped(value, change) for value in values]
            kind = next((value.type for value in values if value.type is not NEVER), NEVER)
            return choice(
                kind, [(each, value) for (each, _), value in zip(term.branches, values, strict=False)], values[-1]
            )
        case terms.Let():
            return let(term.local, term.value, mapped(term.body, change))
    local = named(term)
    return let(local, term, change(local))


def function(name: str, argument: Term, span: Span) -> Term:
    """A function of one real that Python's `math` and the C library both have."""
    return fold(Op(REAL, name, (argument,), span))


def reduced(operation: str, loops: tuple[terms.Loop, ...], key: Term, value: Term, span: Span) -> Term:
    if operation in ("argmax", "argmin"):
        return fold(terms.Reduce(key.type, loops, key, value, span, operation, bounds=key.bounds))
    bounds = UNBOUNDED
    if operation == "sum" and value.type is INT:
        bounds = value.bounds
        for each in loops:
            bounds = bounds_after("*", bounds, (0, each.count.bounds[1]))
    return fold(terms.Reduce(value.type, loops, key, value, span, operation, bounds=bounds))
