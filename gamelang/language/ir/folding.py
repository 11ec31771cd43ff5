"""Evaluates constant terms exactly, with integers of any size and fractions."""

import math
import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any
from weakref import WeakSet

import numpy as np

from gamelang.language.ir import terms
from gamelang.language.ir.terms import Const, Term
from gamelang.language.ir.types import BOOL, INT, REAL, Number, Type, format_value
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

# A constant that takes longer than this is left to the generated code, unless its value is needed now.
_CASUAL_STEPS = 50_000
_NEEDED_STEPS = 2_000_000
_left_for_later: WeakSet[Term] = WeakSet()

PRIMITIVES: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    "not": operator.not_,
    "min": min,
    "max": max,
    "cast": lambda value: value,
}


class _TooLong(Exception):
    pass


def fold(term: Term) -> Term:
    """A constant in place of a term that is one. Its errors are left to happen if it is ever evaluated."""
    if term.reads or term.random or isinstance(term, Const):
        return term
    try:
        return Const(term.type, Evaluator(_CASUAL_STEPS).value(term), getattr(term, "span", None))
    except (SpecError, _TooLong, RecursionError):
        _left_for_later.add(term)
        return term


def needed(term: Term, span: Span) -> Const:
    """The value of a term that reads nothing."""
    try:
        return Const(term.type, Evaluator(_NEEDED_STEPS).value(term), span)
    except (_TooLong, RecursionError):
        raise SpecError.at(span, "this constant takes too long to work out", "is a recursion endless?") from None


def tabulated(function: terms.Function, rows: Iterator[tuple[Number, ...]]) -> list[Number] | None:
    """A function's values, in order so that each finds the earlier ones remembered; None if that fails."""
    evaluator = Evaluator(_NEEDED_STEPS)
    try:
        return [evaluator.applied(function, row) for row in rows]
    except (SpecError, _TooLong, RecursionError):
        return None


def failure(fail: terms.Fail, values: list[Number], *notes: str) -> SpecError:
    """The error of a `Fail` whose terms have these values."""
    remaining = iter(values)
    words = [part if isinstance(part, str) else format_value(next(remaining), part.type) for part in fail.message]
    return SpecError.at(fail.span, "".join(words), *notes, fail.hint)


def exact(value: Any, kind: Type) -> Number:
    """A float stands for the shortest decimal that reads back as it, which is what the user wrote."""
    if isinstance(value, np.generic):
        value = value.item()
    if kind is REAL:
        return Fraction(repr(value)) if isinstance(value, float) else Fraction(value)
    return bool(value) if kind is BOOL else int(value)


class Evaluator:
    def __init__(self, steps: int) -> None:
        self.casual = steps == _CASUAL_STEPS
        self.steps = steps
        self.locals: dict[Term, Number] = {}
        self.results: dict[tuple[Any, ...], Number] = {}

    def value(self, term: Term) -> Number:
        self.steps -= 1
        if self.steps < 0 or (self.casual and term in _left_for_later):
            raise _TooLong
        match term:
            case Const():
                return term.value
            case terms.Local():
                return self.locals[term]
            case terms.Op():
                return self.primitive(term, [self.value(operand) for operand in term.operands])
            case terms.If():
                chosen = next((value for condition, value in term.branches if self.value(condition)), term.otherwise)
                return self.value(chosen)
            case terms.Let():
                self.locals[term.local] = self.value(term.value)
                return self.value(term.body)
            case terms.Lookup() if 0 <= self.value(term.offset) < len(term.values):
                return exact(term.values[int(self.value(term.offset))], term.type)
            case terms.Apply():
                return self.applied(term.function, tuple(self.value(argument) for argument in term.arguments))
            case terms.Reduce():
                return self.reduced(term)
            case terms.Fail():
                raise failure(term, [self.value(part) for part in term.parts()])
        raise _TooLong

    def applied(self, function: terms.Function, arguments: tuple[Number, ...]) -> Number:
        key = (function, *arguments)
        if key not in self.results:
            if function.body is None:
                raise _TooLong
            outer, self.locals = self.locals, dict(zip(function.parameters, arguments, strict=True))
            self.results[key] = self.value(function.body)
            self.locals = outer
        return self.results[key]

    def primitive(self, term: terms.Op, operands: list[Any]) -> Number:
        try:
            if term.name == "**":
                result = self.power(term, *operands)
            else:
                result = (PRIMITIVES.get(term.name) or getattr(math, term.name))(*operands)
        except (ArithmeticError, ValueError):
            raise _TooLong from None
        return self.sized(exact(result, term.type), term.span)

    def power(self, term: terms.Op, base: Any, exponent: Any) -> Any:
        if exponent.denominator != 1:
            return math.pow(base, exponent)
        self.require_bits((_bits(base) - 1) * abs(exponent), term.span)
        return base ** int(exponent)

    def sized(self, value: Any, span: Span | None) -> Number:
        self.require_bits(_bits(value), span)
        self.steps -= _bits(value) // 64
        return value

    def require_bits(self, bits: int, span: Span | None) -> None:
        if span is not None and bits > limits.limit("bits"):
            message = f"this constant needs {limits.format_count(int(bits))} bits"
            raise SpecError.at(span, message, limits.how_to_raise("bits"))

    def reduced(self, term: terms.Reduce) -> Number:
        values = (self.value(term.value) for _ in self.rounds(term.loops))
        if term.operation in ("any", "all"):
            return any(values) if term.operation == "any" else all(values)
        if term.operation == "sum":
            total: Any = exact(0, term.type)
            for value in values:
                total = self.sized(total + value, term.span)
            return total
        if term.operation == "hash":
            raise _TooLong
        sign = 1 if term.operation == "argmax" else -1
        best = max(((sign * value, self.value(term.key)) for value in values), key=lambda pair: pair[0], default=None)
        if best is None:
            raise failure(nothing_to_choose(term), [])
        return best[1]

    def rounds(self, loops: tuple[terms.Loop, ...]) -> Iterator[None]:
        if not loops:
            yield
            return
        count = int(self.value(loops[0].count))
        if count > self.steps:
            raise _TooLong
        self.steps -= count
        for self.locals[loops[0].counter] in range(count):
            if loops[0].condition is None or self.value(loops[0].condition):
                yield from self.rounds(loops[1:])


def nothing_to_choose(term: terms.Looping) -> terms.Fail:
    return terms.Fail(INT, term.span, ("there is nothing to choose from",))


def _bits(value: Any) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())
