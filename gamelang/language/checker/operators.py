"""Checks the operators: which types each takes, and when it fails at run time.

`left_span` and `right_span` are where the two operands are written, for error messages.
"""

import math
import sys
from dataclasses import replace

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.sequences import Table, Value, as_scalar
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import FALSE, ZERO, Const, Term
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Labels
from gamelang.support.errors import Span, SpecError, comma_list

_MOST_UNROLLED = 32


def arithmetic(name: str, left: Term, right: Term, left_span: Span, right_span: Span) -> Term:
    """Checks `left NAME right`, for + - * / // % and **. Division gets a check for zero."""
    span = left_span.to(right_span)
    left, right = conversion.as_numbers(left, right, left_span, right_span)
    if name == "**":
        return _power(left, right, span)
    if name == "/":
        left = build.cast(left, REAL)
        right = build.cast(right, REAL)
    if name in ("/", "//", "%") and not _is_positive(right):
        failure = build.fail(right_span, "division by zero")
        checked = build.bind(right, lambda by: build.guarded_by(_compare_with("!=", by, 0, right_span), by, failure))
        right = build.narrow(checked, right.bounds)
    return build.op(name, left, right, span)


def _is_positive(number: Term) -> bool:
    """Returns whether a number cannot be 0 or less, by its bounds or because it is a `max` with a positive constant."""
    if isinstance(number, terms.Op) and number.name == "max" and number.type is REAL:
        return any(isinstance(operand, Const) and operand.value >= sys.float_info.min for operand in number.operands)
    return number.bounds[0] > 0


def _compare_with(name: str, value: Term, constant: int, span: Span) -> Term:
    return build.compare(name, value, build.cast(terms.integer(constant), value.type), span)


def _power(base: Term, exponent: Term, span: Span) -> Term:
    """Checks a power. That of two integers is an integer, unless the exponent is negated or bounded below 0."""
    is_negation = isinstance(exponent, terms.Op) and exponent.name == "-" and exponent.operands[0].bounds == (0, 0)
    if base.type is INT and not (is_negation or -math.inf < exponent.bounds[0] < 0):
        message = "an integer cannot be raised to a negative power; make the base a decimal, as in 2.0: the power is "
        exponent = conversion.check_range(exponent, ZERO, terms.integer(build.INT_MAX), span, lambda at: (message, at))
        return build.op("**", base, exponent, span)

    def checked(operands: list[Term]) -> Term:
        base, exponent = operands
        whole = build.compare("==", build.function("floor", exponent, span), exponent, span)
        pole = build.all_of([_compare_with("<", exponent, 0, span), _compare_with("==", base, 0, span)])
        imaginary = build.all_of([build.negation(whole), _compare_with("<", base, 0, span)])
        failures = [
            (pole, build.fail(span, "division by zero: 0 is raised to the power ", exponent)),
            (imaginary, build.fail(span, base, " has no real power ", exponent)),
        ]
        return build.choice(REAL, failures, build.op("**", base, exponent, span))

    return build.bind_all([build.cast(base, REAL), build.cast(exponent, REAL)], checked)


def negate(value: Value, span: Span) -> Value:
    """Checks `-value`. A table is negated entry by entry."""
    if isinstance(value, Table):
        return replace(value, at=lambda at: negate(value.at(at), span), range_from=None, domain=None, constants=None)
    number = conversion.as_number(as_scalar(value, span), span)
    return build.op("-", build.zero(number.type), number, span)


def logic(name: str, operands: list[Term], spans: list[Span]) -> Value:
    """Checks a chain of "and" or of "or". As in Python, the result is the operand that decides."""
    tests = [conversion.as_condition(operand, span) for operand, span in zip(operands, spans, strict=True)]
    if all(operand.type in (BOOL, NEVER) for operand in operands):
        return build.all_of(tests) if name == "and" else build.any_of(tests)
    decides = tests if name == "or" else [build.negation(test) for test in tests]
    cases = list(zip(decides, operands, strict=True))
    return sequences.branch(cases[:-1], operands[-1], spans[0].to(spans[-1]))


def inequality(name: str, left: Term, right: Term, left_span: Span, right_span: Span) -> Term:
    """Checks `left NAME right`, for <, <=, > and >=."""
    left, right = conversion.as_numbers(left, right, left_span, right_span)
    return build.compare(name, left, right, left_span.to(right_span))


def equal(left: Value, right: Value, left_span: Span, right_span: Span) -> Term:
    """Checks `left == right`. Labels compare by name, and lists entry by entry."""
    span = left_span.to(right_span) if left_span.start < right_span.start else right_span
    if isinstance(left, Table) and isinstance(right, Table):
        return _equal_tables(left, right, left_span, right_span)
    left = as_scalar(left, left_span)
    right = as_scalar(right, right_span)
    if NEVER in (left.type, right.type):
        return build.cast(left if left.type is NEVER else right, BOOL)

    # Put a label on the left, and one that varies if there is a choice.
    if not _is_label(left) or (_is_label(right) and isinstance(left, Const)):
        left, right = right, left
        left_span, right_span = right_span, left_span
    labels = left.type
    if not isinstance(labels, Labels) or not _is_label(left) or (right.type is REAL and labels.integers):
        return build.compare("==", *conversion.as_numbers(left, right, left_span, right_span), span)

    if isinstance(right.type, Labels):
        _refuse_foreign_label(labels, right, right_span, span)
    elif isinstance(left, Const) and isinstance(right, Const):
        return FALSE
    elif not labels.integers:
        raise SpecError.at(span, f"this compares {labels} with {right.type}")
    return build.compare("==", build.cast(left, INT), conversion.position_among(right, labels, right_span))


def _refuse_foreign_label(labels: Labels, other: Term, other_span: Span, span: Span) -> None:
    """Raises if a value of a declared set of labels is compared with a label that it can never equal."""
    assert isinstance(other.type, Labels)
    if not labels.role:
        return
    choices = other.type.values
    if isinstance(other, Const) and choices[int(other.value)] not in labels.position:
        raise conversion.unknown_label_error(choices[int(other.value)], labels, other_span)
    if other.type.role and labels.position.keys().isdisjoint(choices):
        note = f"one is among {comma_list(labels.values)}, and the other among {comma_list(choices)}"
        raise SpecError.at(span, "these can never be equal", note)


def _is_label(term: Term) -> bool:
    """Returns whether a term can be a label that is not an integer."""
    return isinstance(term.type, Labels) and len(term.type.integers) < len(term.type.values)


def _equal_tables(left: Table, right: Table, left_span: Span, right_span: Span) -> Term:
    if isinstance(left.count, Const) and isinstance(right.count, Const) and left.count.value != right.count.value:
        raise SpecError.at(right_span, f"this has {right.count.value} entries, but the other has {left.count.value}")

    def at(position: Term) -> Term:
        return equal(left.at(position), right.at(position), left_span, right_span)

    shorter = right if isinstance(right.count, Const) else left
    entries = quantify("all", Table(shorter.count, at), right_span)
    return build.all_of([build.compare("==", left.count, right.count), entries])


def member(value: Value, among: Table, left_span: Span, right_span: Span) -> Term:
    """Checks `value in among`. For a number and a range, it compares with the ends instead of searching."""
    if among.range_from is not None and isinstance(value, Term) and value.type in (INT, BOOL, REAL):
        first = among.range_from
        last = build.op("+", first, build.op("-", among.count, terms.ONE))
        number = as_scalar(value, left_span)
        if number.type is REAL:
            return _real_in_range(number, first, last, left_span.to(right_span))
        return build.between(build.cast(number, INT), first, last)
    matches = Table(among.count, lambda position: equal(value, among.at(position), left_span, right_span))
    return quantify("any", matches, right_span)


def _real_in_range(value: Term, first: Term, last: Term, span: Span) -> Term:
    """Whether a real is among the integers of a range. One between two of them is an error: either answer misleads."""

    def checked(number: Term) -> Term:
        low = build.compare("<=", build.cast(first, REAL), number, span)
        high = build.compare("<=", number, build.cast(last, REAL), span)
        whole = build.compare("==", build.function("floor", number, span), number)
        hint = "to test an interval, write `low <= x <= high`"
        failure = build.fail(span, "a range holds integers only, but ", number, " lies between two of them", hint=hint)
        return build.all_of([low, high, build.guarded_by(whole, terms.TRUE, failure)])

    return build.bind(value, checked)


def quantify(operation: str, tests: Table, span: Span) -> Term:
    """Builds "any" or "all" of a table of conditions. A short table is unrolled, and a long one is a loop."""
    if isinstance(tests.count, Const) and tests.count.value <= _MOST_UNROLLED:
        items = [as_scalar(item, span) for item in tests.items() or ()]
        return build.any_of(items) if operation == "any" else build.all_of(items)
    loop = build.loop(tests.count, span)
    return build.reduction(operation, (loop,), ZERO, as_scalar(tests.at(loop.counter), span), span)
