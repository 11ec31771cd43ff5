"""Constant folding: evaluates terms that read nothing, exactly, with integers of any size and fractions."""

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
_OPTIONAL_STEPS = 50_000
_REQUIRED_STEPS = 2_000_000
_left_for_later: WeakSet[Term] = WeakSet()  # terms that `fold` gave up on, and does not try again inside larger ones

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


class _CannotFold(Exception):
    """The steps ran out, or the term has a part that only generated code can evaluate."""


def fold(term: Term) -> Term:
    """Replaces a term by its value, if it is a constant that is quick to evaluate.

    A constant that fails stays as it is, so that its error is reported only if it is ever evaluated.
    """
    if term.reads or term.random or isinstance(term, Const):
        return term
    try:
        return Const(term.type, Evaluator(_OPTIONAL_STEPS).value(term), getattr(term, "span", None))
    except (SpecError, _CannotFold, RecursionError):
        _left_for_later.add(term)
        return term


def evaluate(term: Term, span: Span) -> Const:
    """Evaluates a term that reads nothing, where the checker cannot go on without the value.

    Raises:
        SpecError: If the term fails, or takes too long.
    """
    try:
        return Const(term.type, Evaluator(_REQUIRED_STEPS).value(term), span)
    except (_CannotFold, RecursionError):
        raise SpecError.at(span, "this constant takes too long to work out", "is a recursion endless?") from None


def evaluate_with(term: Term, known: dict[Any, Number]) -> Const | None:
    """Evaluates a term, given the values of its locals and, by name, of its inputs. Returns None if that fails."""
    evaluator = Evaluator(_OPTIONAL_STEPS)
    evaluator.locals = dict(known)
    try:
        return Const(term.type, evaluator.value(term))
    except (SpecError, _CannotFold, RecursionError):
        return None


def tabulate(function: terms.Function, rows: Iterator[tuple[Number, ...]]) -> list[Number] | None:
    """Evaluates a function on each row of arguments, or returns None if any fails or it takes too long.

    Results are remembered from row to row, so a recurrence whose rows come in order never recurses deeply.
    """
    evaluator = Evaluator(_REQUIRED_STEPS)
    try:
        return [evaluator.call(function, row) for row in rows]
    except (SpecError, _CannotFold, RecursionError):
        return None


def failure(fail: terms.Fail, values: list[Number], *notes: str) -> SpecError:
    """Returns the error that a `Fail` reports when the terms in its message have these values."""
    remaining = iter(values)
    words = [part if isinstance(part, str) else format_value(next(remaining), part.type) for part in fail.message]
    return SpecError.at(fail.span, "".join(words), *notes, fail.hint)


def exact(value: Any, kind: Type) -> Number:
    """Converts a number to the exact form of a type.

    A float stands for the shortest decimal that reads back as it, which is what the user wrote.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if kind is REAL:
        return Fraction(repr(value)) if isinstance(value, float) else Fraction(value)
    return bool(value) if kind is BOOL else int(value)


class Evaluator:
    """An interpreter of constant terms, which gives up after a number of steps."""

    def __init__(self, steps: int) -> None:
        self.is_optional = steps == _OPTIONAL_STEPS
        self.steps = steps
        self.locals: dict[Term | str, Number] = {}
        self.results: dict[tuple[Any, ...], Number] = {}

    def value(self, term: Term) -> Number:
        """Evaluates a term."""
        self.steps -= 1
        if self.steps < 0 or (self.is_optional and term in _left_for_later):
            raise _CannotFold
        match term:
            case Const():
                return term.value
            case terms.Local():
                return self.locals[term]
            case terms.Input() if term.name in self.locals:
                return self.locals[term.name]
            case terms.Seen():
                return self.value(term.value)
            case terms.Op():
                return self._primitive(term, [self.value(operand) for operand in term.operands])
            case terms.If():
                chosen = next((value for condition, value in term.branches if self.value(condition)), term.otherwise)
                return self.value(chosen)
            case terms.Let():
                self.locals[term.local] = self.value(term.value)
                return self.value(term.body)
            case terms.Lookup() if 0 <= self.value(term.offset) < len(term.values):
                return exact(term.values[int(self.value(term.offset))], term.type)
            case terms.Apply():
                return self.call(term.function, tuple(self.value(argument) for argument in term.arguments))
            case terms.Reduce():
                return self._reduce(term)
            case terms.Fail():
                raise failure(term, [self.value(part) for part in term.parts()])
        raise _CannotFold

    def call(self, function: terms.Function, arguments: tuple[Number, ...]) -> Number:
        """Evaluates a call, and remembers its result."""
        key = (function, *arguments)
        if key not in self.results:
            if function.body is None:
                raise _CannotFold
            callers_locals = self.locals
            self.locals = dict(zip(function.parameters, arguments, strict=True))
            self.results[key] = self.value(function.body)
            self.locals = callers_locals
        return self.results[key]

    def _primitive(self, term: terms.Op, operands: list[Any]) -> Number:
        try:
            if term.name == "**":
                result = self._power(term, *operands)
            else:
                operation = PRIMITIVES.get(term.name) or getattr(math, term.name)
                result = operation(*operands)
        except (ArithmeticError, ValueError):
            raise _CannotFold from None
        result = exact(result, term.type)
        self._charge_for(result, term.span)
        return result

    def _power(self, term: terms.Op, base: Any, exponent: Any) -> Any:
        if exponent.denominator != 1:
            return math.pow(base, exponent)
        self._require_bits((_bits(base) - 1) * abs(exponent), term.span)
        return base ** int(exponent)

    def _charge_for(self, value: Number, span: Span | None) -> None:
        """Refuses a number that is too large, and counts a step for each 64 bits of any other."""
        bits = _bits(value)
        self._require_bits(bits, span)
        self.steps -= bits // 64

    def _require_bits(self, bits: int, span: Span | None) -> None:
        if span is not None and bits > limits.limit("bits"):
            message = f"this constant needs {limits.format_count(int(bits))} bits"
            raise SpecError.at(span, message, limits.how_to_raise("bits"))

    def _reduce(self, term: terms.Reduce) -> Number:
        values = (self.value(term.value) for _ in self._rounds(term.loops))
        match term.operation:
            case "any":
                return any(values)
            case "all":
                return all(values)
            case "sum":
                total = exact(0, term.type)
                for value in values:
                    total += value
                    self._charge_for(total, term.span)
                return total
            case "hash":
                raise _CannotFold

        sign = 1 if term.operation == "argmax" else -1
        scores_and_keys = [(sign * value, self.value(term.key)) for value in values]
        if not scores_and_keys:
            raise failure(nothing_to_choose(term), [])
        _, key = max(scores_and_keys, key=operator.itemgetter(0))
        return key

    def _rounds(self, loops: tuple[terms.Loop, ...]) -> Iterator[None]:
        """Yields once for each round of nested loops, with their counters set."""
        if not loops:
            yield
            return
        outer = loops[0]
        count = int(self.value(outer.count))
        if count > self.steps:
            raise _CannotFold
        self.steps -= count
        for position in range(count):
            self.locals[outer.counter] = position
            if outer.condition is None or self.value(outer.condition):
                yield from self._rounds(loops[1:])


def nothing_to_choose(term: terms.Looping) -> terms.Fail:
    """Returns the failure of a maximum, a minimum or a distribution whose loops have no rounds."""
    return terms.Fail(INT, term.span, ("there is nothing to choose from",))


def _bits(value: Any) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())
