"""The rules of the operators: which types they take, and when they fail."""

import math
from dataclasses import replace

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.sequences import Table, Value, sure
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import FALSE, ZERO, Const, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Labels
from gamelang.support.errors import Span, SpecError, comma_list

_MOST_UNROLLED = 32


def arithmetic(name: str, left: Term, right: Term, left_span: Span, right_span: Span) -> Term:
    span = left_span.to(right_span)
    left, right = conversion.numbers(left, right, left_span, right_span)
    if name == "**":
        return _power(left, right, span)
    if name == "/":
        left, right = build.cast(left, REAL), build.cast(right, REAL)
    if name in ("/", "//", "%") and not right.bounds[0] > 0:
        failure = build.fail(right_span, "division by zero")
        checked = build.bind(right, lambda by: build.provided(_test("!=", by, 0, right_span), by, failure))
        right = build.narrowed(checked, right.bounds)
    return build.op(name, left, right, span)


def _test(name: str, value: Term, constant: int, span: Span) -> Term:
    return build.compare(name, value, build.cast(terms.integer(constant), value.type), span)


def _power(base: Term, exponent: Term, span: Span) -> Term:
    """Of two integers it is an integer, unless the exponent is plainly one that can be negative."""
    is_negation = isinstance(exponent, terms.Op) and exponent.name == "-" and exponent.operands[0].bounds == (0, 0)
    if base.type is INT and not (is_negation or -math.inf < exponent.bounds[0] < 0):
        message = "an integer cannot be raised to a negative power; make the base a decimal, as in 2.0: the power is "
        exponent = conversion.within(exponent, ZERO, terms.integer(build.INT_MAX), span, lambda at: (message, at))
        return build.op("**", base, exponent, span)

    def checked(operands: list[Term]) -> Term:
        base, exponent = operands
        whole = build.compare("==", build.function("floor", exponent, span), exponent, span)
        pole = build.all_of([_test("<", exponent, 0, span), _test("==", base, 0, span)])
        imaginary = build.all_of([build.negation(whole), _test("<", base, 0, span)])
        failures = [
            (pole, build.fail(span, "division by zero: 0 is raised to the power ", exponent)),
            (imaginary, build.fail(span, base, " has no real power ", exponent)),
        ]
        return build.choice(REAL, failures, build.op("**", base, exponent, span))

    return build.bind_all([build.cast(base, REAL), build.cast(exponent, REAL)], checked)


def negated(value: Value, span: Span) -> Value:
    if isinstance(value, Table):
        return replace(value, at=lambda at: negated(value.at(at), span), range_from=None, domain=None, constants=None)
    number = conversion.number(sure(value, span), span)
    return build.op("-", build.zero(number.type), number, span)


def logic(name: str, operands: list[Term], spans: list[Span]) -> Value:
    """As in Python, the result is the operand that decides."""
    tests = [conversion.condition(operand, span) for operand, span in zip(operands, spans, strict=True)]
    if all(operand.type in (BOOL, NEVER) for operand in operands):
        return build.all_of(tests) if name == "and" else build.any_of(tests)
    cases = [(test if name == "or" else build.negation(test), each) for test, each in zip(tests, operands, strict=True)]
    return sequences.branch(cases[:-1], operands[-1], spans[0].to(spans[-1]))


def ordered(name: str, left: Term, right: Term, left_span: Span, right_span: Span) -> Term:
    return build.compare(name, *conversion.numbers(left, right, left_span, right_span), left_span.to(right_span))


def equal(left: Value, right: Value, left_span: Span, right_span: Span) -> Term:
    """Labels compare by name, and lists entry by entry."""
    span = left_span.to(right_span) if left_span.start < right_span.start else right_span
    if isinstance(left, Table) and isinstance(right, Table):
        return _equal_tables(left, right, left_span, right_span)
    left, right = sure(left, left_span), sure(right, right_span)
    if NEVER in (left.type, right.type):
        return build.cast(left if left.type is NEVER else right, BOOL)
    if not _is_label(left) or (_is_label(right) and isinstance(left, Const)):
        left, right, left_span, right_span = right, left, right_span, left_span
    labels = left.type
    if not isinstance(labels, Labels) or not _is_label(left) or (right.type is REAL and labels.integers):
        return build.compare("==", *conversion.numbers(left, right, left_span, right_span), span)
    if not isinstance(right.type, Labels):
        if isinstance(left, Const) and isinstance(right, Const):
            return FALSE
        if not labels.integers:
            raise SpecError.at(span, f"this compares {labels} with {right.type}")
    elif labels.role and isinstance(right, Const) and right.type.values[int(right.value)] not in labels.position:
        raise conversion.not_among(right.type.values[int(right.value)], labels, right_span)
    elif labels.role and right.type.role and labels.position.keys().isdisjoint(right.type.values):
        choices = f"one is among {comma_list(labels.values)}, and the other among {comma_list(right.type.values)}"
        raise SpecError.at(span, "these can never be equal", choices)
    return build.compare("==", build.cast(left, INT), conversion.position_among(right, labels, right_span))


def _is_label(term: Term) -> bool:
    return isinstance(term.type, Labels) and len(term.type.integers) < len(term.type.values)


def _equal_tables(left: Table, right: Table, left_span: Span, right_span: Span) -> Term:
    if isinstance(left.count, Const) and isinstance(right.count, Const) and left.count.value != right.count.value:
        raise SpecError.at(right_span, f"this has {right.count.value} entries, but the other has {left.count.value}")

    def at(position: Term) -> Term:
        return equal(left.at(position), right.at(position), left_span, right_span)

    shorter = right if isinstance(right.count, Const) else left
    entries = quantified("all", Table(shorter.count, at), right_span)
    return build.all_of([build.compare("==", left.count, right.count), entries])


def member(value: Value, among: Table, left_span: Span, right_span: Span) -> Term:
    if among.range_from is not None and isinstance(value, Term) and value.type in (INT, BOOL):
        last = build.op("+", among.range_from, build.op("-", among.count, terms.ONE))
        return build.between(build.cast(sure(value, left_span), INT), among.range_from, last)
    if among.range_from is not None and isinstance(value, Term) and value.type is REAL:
        last = build.op("+", among.range_from, build.op("-", among.count, terms.ONE))
        return _real_in_range(sure(value, left_span), among.range_from, last, left_span.to(right_span))
    return quantified(
        "any", Table(among.count, lambda at: equal(value, among.at(at), left_span, right_span)), right_span
    )


def _real_in_range(value: Term, first: Term, last: Term, span: Span) -> Term:
    """Whether a real is among the integers of a range. One between two of them is an error: either answer misleads."""

    def tested(number: Term) -> Term:
        low = build.compare("<=", build.cast(first, REAL), number, span)
        high = build.compare("<=", number, build.cast(last, REAL), span)
        whole = build.compare("==", build.function("floor", number, span), number)
        hint = "to test an interval, write `low <= x <= high`"
        failure = build.fail(span, "a range holds integers only, but ", number, " lies between two of them", hint=hint)
        return build.all_of([low, high, build.provided(whole, terms.TRUE, failure)])

    return build.bind(value, tested)


def quantified(operation: str, tests: Table, span: Span) -> Term:
    """`any` or `all` of a table of conditions."""
    if isinstance(tests.count, Const) and tests.count.value <= _MOST_UNROLLED:
        items = [sure(item, span) for item in tests.items() or ()]
        return build.any_of(items) if operation == "any" else build.all_of(items)
    loop = build.loop(tests.count, span)
    return build.reduced(operation, (loop,), ZERO, sure(tests.at(loop.counter), span), span)
