"""Constructors of terms, which fold constants and track the bounds of integers.

They check nothing: the caller has already converted the operands to fitting types.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

import numpy as np

from gamelang.language.ir import terms
from gamelang.language.ir.folding import fold
from gamelang.language.ir.terms import FALSE, TRUE, UNBOUNDED, Bounds, Const, Local, Op, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Number, Type
from gamelang.support.errors import Span

T = TypeVar("T")
INT_MIN = -(2**63)
INT_MAX = 2**63 - 1
_RIGHT_IDENTITIES = {"+": 0, "-": 0, "*": 1}
_LEFT_IDENTITIES = {"+": 0, "*": 1}


def real(value: int | Fraction | float) -> Const:
    """Returns a real constant."""
    return Const(REAL, Fraction(value))


def zero(kind: Type) -> Const:
    """Returns the zero of a type: 0, false or the first label."""
    return real(0) if kind is REAL else Const(kind, 0)


def cast(term: Term, kind: Type) -> Term:
    """Returns the same number as another type, unchecked. The number of a label is its position."""
    if term.type is kind:
        return term
    if isinstance(term, Op) and term.name == "cast" and term.operands[0].type is kind and term.type is not REAL:
        # This undoes an earlier cast, unless that one dropped the fraction of a real.
        return Op(kind, "cast", (term,)) if kind is REAL else term.operands[0]
    if isinstance(term, Const) and term.type is not REAL and kind in (INT, REAL):  # quicker than folding
        return real(term.value) if kind is REAL else terms.integer(int(term.value))
    bounds = UNBOUNDED if kind is REAL else _intersection(terms.bounds_of(kind), term.bounds)
    return fold(Op(kind, "cast", (term,), bounds=bounds))


def _intersection(first: Bounds, second: Bounds) -> Bounds:
    return max(first[0], second[0]), min(first[1], second[1])


def op(name: str, left: Term, right: Term, span: Span | None = None) -> Term:
    """Builds an arithmetic operation.

    Args:
        name: "+", "-", "*", "/", "//", "%", "**", "min" or "max".
        left: The first operand, whose type is the result's.
        right: The second operand, of the same type.
        span: Where to report an overflow. None if the caller knows that there can be none.
    """
    if isinstance(right, Const) and right.value == _RIGHT_IDENTITIES.get(name):
        return left
    if isinstance(left, Const) and left.value == _LEFT_IDENTITIES.get(name):
        return right

    low, high = bounds_after(name, left.bounds, right.bounds) if left.type is INT else UNBOUNDED
    if low > INT_MIN and high <= INT_MAX and name != "**":
        span = None  # the bounds prove that it cannot overflow
    if low <= INT_MIN:
        low = -math.inf
    if high > INT_MAX:
        high = math.inf
    return fold(Op(left.type, name, (left, right), span, bounds=(low, high)))


def bounds_after(name: str, left: Bounds, right: Bounds) -> Bounds:
    """Returns bounds on the result of an integer operation, by interval arithmetic."""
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
    """Builds `outer * stride + inner`, the position of an entry in a flattened array."""
    if isinstance(stride, int):
        stride = terms.integer(stride)
    return op("+", op("*", outer, stride), inner)


def compare(name: str, left: Term, right: Term, span: Span | None = None) -> Term:
    """Builds a comparison, such as "<" or "==". If `span` is given, a NaN is reported there."""
    if name in (">", ">="):
        return compare(name.replace(">", "<"), right, left, span)
    return fold(Op(BOOL, name, (left, right), span))


def between(value: Term, low: Term, high: Term) -> Term:
    """Builds `low <= value <= high`, without the sides that the bounds prove. `value` is evaluated twice."""
    sides = [(low, value), (value, high)]
    return all_of([compare("<=", less, more) for less, more in sides if not less.bounds[1] <= more.bounds[0]])


def negation(condition: Term) -> Term:
    """Builds `not condition`."""
    return fold(Op(BOOL, "not", (condition,)))


def all_of(conditions: Sequence[Term]) -> Term:
    """Builds the conjunction of conditions, which stops at the first that is false."""
    if not conditions:
        return TRUE
    return choice(BOOL, [(negation(condition), FALSE) for condition in conditions[:-1]], conditions[-1])


def any_of(conditions: Sequence[Term]) -> Term:
    """Builds the disjunction of conditions, which stops at the first that is true."""
    if not conditions:
        return FALSE
    return choice(BOOL, [(condition, TRUE) for condition in conditions[:-1]], conditions[-1])


def live_branches(branches: Sequence[tuple[Term, T]], otherwise: T) -> tuple[list[tuple[Term, T]], T]:
    """Drops the branches that constant conditions decide, and returns the rest with their `otherwise`."""
    undecided = []
    for condition, value in branches:
        if not isinstance(condition, Const):
            undecided.append((condition, value))
        elif condition.value:
            return undecided, value
    return undecided, otherwise


def choice(kind: Type, branches: Sequence[tuple[Term, Term]], otherwise: Term) -> Term:
    """Builds the value of the first branch whose condition holds. Each value has the type `kind`, or is a failure."""
    branches, otherwise = live_branches(branches, otherwise)
    if not branches:
        return cast(otherwise, kind) if otherwise.type is NEVER else otherwise

    values = [value for _, value in branches] + [otherwise]
    ends = [value.bounds for value in values if value.type is not NEVER]
    bounds = UNBOUNDED
    if ends:
        bounds = (min(low for low, _ in ends), max(high for _, high in ends))
    return fold(terms.If(kind, tuple(branches), otherwise, bounds=bounds))


def is_simple(term: Term) -> bool:
    """Returns whether a term is so cheap that evaluating it twice is no worse than naming it."""
    if isinstance(term, terms.Seen) or (isinstance(term, Op) and term.name == "cast"):
        return is_simple(term.parts()[0])
    return not term.random and term.size <= 2 and (bool(term.reads) or isinstance(term, Const))


def new_local(value: Term) -> Local:
    """Returns a new local that can hold the value."""
    return Local(value.type, bounds=value.bounds)


def let(local: Local, value: Term, body: Term) -> Term:
    """Builds `body` with `local` set to `value`."""
    return fold(terms.Let(body.type, local, value, body, bounds=body.bounds))


def bind(value: Term, use: Callable[[Term], Term]) -> Term:
    """Builds `use(value)` so that the value is evaluated only once."""
    if is_simple(value):
        return use(value)
    local = new_local(value)
    body = use(local)
    return value if body is local else let(local, value, body)


def bind_all(values: Sequence[Term], use: Callable[[list[Term]], Term]) -> Term:
    """Builds `use(values)` so that each value is evaluated only once, in order."""
    names = [value if is_simple(value) else new_local(value) for value in values]
    body = use(names)
    for name, value in zip(reversed(names), reversed(values), strict=True):
        if isinstance(name, Local) and name is not value:
            body = let(name, value, body)
    return body


def fail(span: Span, *message: str | Term, hint: str = "") -> Term:
    """Builds a run-time error. The terms in its message are replaced by their values."""
    return terms.Fail(NEVER, span, message, hint)


def guarded_by(condition: Term, value: Term, failure: Term) -> Term:
    """Builds `value if condition else failure`."""
    return choice(value.type, [(condition, value)], failure)


def narrow(term: Term, bounds: Bounds) -> Term:
    """Tightens the bounds of a term that checks at run time that its value lies within `bounds`."""
    low, high = _intersection(bounds, term.bounds)
    if isinstance(term, terms.If | terms.Let) and low <= high:
        return replace(term, bounds=(low, high))
    return term


def lookup(kind: Type, values: Sequence[Number] | np.ndarray, position: Term, span: Span | None = None) -> Term:
    """Builds `values[position]`, for a position that is known to be inside the values."""
    bounds = UNBOUNDED
    if kind is INT and len(values) and not isinstance(position, Const):
        if isinstance(values, np.ndarray):
            bounds = (int(values.min()), int(values.max()))
        else:
            bounds = (int(min(values)), int(max(values)))
    return fold(terms.Lookup(kind, values, position, span, bounds=bounds))


def load(place: terms.Place, position: Term = terms.ZERO) -> terms.Load:
    """Builds a read of one cell of a place."""
    return terms.Load(place.type, place, position, bounds=place.bounds)


def seen(what: str, value: Term, span: Span) -> Term:
    """Marks `value` as a read of `what`, such as "state" or "other", at a place in the source."""
    return terms.Seen(value.type, what, value, span, bounds=value.bounds)


def loop(count: Term, span: Span) -> terms.Loop:
    """Returns a loop of `count` rounds, with a new counter."""
    return terms.Loop(Local(INT, bounds=(0, max(0, count.bounds[1] - 1))), count, span)


def map_values(term: Term, change: Callable[[Term], Term]) -> Term:
    """Applies `change` to a value, or to each value of a distribution."""
    if not term.random:
        return change(term)
    match term:
        case terms.Lottery():
            chances = tuple((map_values(value, change), chance) for value, chance in term.chances)
            return terms.Lottery(chances[0][0].type, chances)
        case terms.Weighted():
            key = map_values(term.key, change)
            return terms.Weighted(key.type, term.loops, key, term.value, term.span, term.rule)
        case terms.If():
            conditions = [condition for condition, _ in term.branches]
            values = [value for _, value in term.branches] + [term.otherwise]
            values = [value if value.type is NEVER else map_values(value, change) for value in values]
            kind = next((value.type for value in values if value.type is not NEVER), NEVER)
            return choice(kind, list(zip(conditions, values[:-1], strict=True)), values[-1])
        case terms.Let():
            return let(term.local, term.value, map_values(term.body, change))
    local = new_local(term)
    return let(local, term, change(local))


def function(name: str, argument: Term, span: Span) -> Term:
    """Builds a call of a function of one real that both Python's `math` and the C library have."""
    return fold(Op(REAL, name, (argument,), span))


def reduction(operation: str, loops: tuple[terms.Loop, ...], key: Term, value: Term, span: Span) -> Term:
    """Builds a reduction over nested loops. `terms.Reduce` lists the operations."""
    if operation in ("argmax", "argmin"):
        return fold(terms.Reduce(key.type, loops, key, value, span, operation, bounds=key.bounds))
    bounds = UNBOUNDED
    if operation == "sum" and value.type is INT:
        bounds = value.bounds
        for each in loops:
            bounds = bounds_after("*", bounds, (0, each.count.bounds[1]))
    return fold(terms.Reduce(value.type, loops, key, value, span, operation, bounds=bounds))
