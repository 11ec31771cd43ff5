"""Converts terms between types.

A conversion that can never work is a compile error. One that depends on the value gets a run-time check.
"""

from collections.abc import Callable

from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ZERO, Const, Term, integer
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Labels, Type, format_value, same_type
from gamelang.model.game import Label
from gamelang.support.errors import Span, SpecError, comma_list, did_you_mean

_WIDEST_INVERSE_TABLE = 2**16
_LARGEST_DOUBLE_IN_INT64 = 2**63 - 1024


def label(value: Label, span: Span | None = None) -> Const:
    """Returns a label that is written in the source, as a constant whose type has no other value."""
    return Const(Labels((value,), written_out=True), 0, span)


def convert(term: Term, kind: Type, span: Span) -> Term:
    """Converts a value, or each value of a distribution, to a type. Errors are reported at `span`."""
    if same_type(term.type, kind):
        return term
    return build.map_values(term, lambda value: _convert_value(value, kind, span))


def _convert_value(term: Term, kind: Type, span: Span) -> Term:
    if term.type is NEVER or same_type(term.type, kind):
        return build.cast(term, kind)
    if isinstance(kind, Labels):
        return _as_label(term, kind, span)
    term = as_number(term, span, str(kind))
    if kind is REAL:
        return build.cast(term, REAL)
    term = term if term.type is INT else _as_integer(term, span)
    if kind is INT:
        return term
    bit = check_range(term, ZERO, terms.ONE, span, lambda value: (value, " is not true or false"))
    return build.cast(bit, BOOL)


def as_number(term: Term, span: Span, wanted: str = "a number") -> Term:
    """Converts a term to an integer, unless it is a real. A label must be an integer, and gives that integer."""
    kind = term.type
    if not isinstance(kind, Labels):
        return term if kind is REAL else build.cast(term, INT)
    if not kind.integers:
        raise SpecError.at(span, f"expected {wanted}, but this is {kind}")
    first = kind.integers[0]
    count = len(kind.integers)

    def value_of(choice: Term) -> Term:
        position = build.cast(choice, INT)
        if kind.values[:count] == tuple(range(first, first + count)):
            is_number = build.between(position, ZERO, integer(count - 1))
            value = build.op("+", position, integer(first))
        else:
            flags = [isinstance(each, int) for each in kind.values]
            is_number = terms.TRUE if all(flags) else build.lookup(BOOL, flags, position)
            value = build.lookup(INT, [each if isinstance(each, int) else first for each in kind.values], position)
        return build.guarded_by(is_number, value, build.fail(span, "`", choice, "` is not a number"))

    return build.bind(term, value_of)


def as_numbers(left: Term, right: Term, left_span: Span, right_span: Span) -> tuple[Term, Term]:
    """Converts two terms to two integers or, if either is a real, to two reals."""
    left = as_number(left, left_span)
    right = as_number(right, right_span)
    if left.type is right.type:
        return left, right
    return build.cast(left, REAL), build.cast(right, REAL)


def as_condition(term: Term, span: Span) -> Term:
    """Converts a term to a bool. An integer is true unless it is 0; a real or a label is an error."""
    if term.type is REAL or (isinstance(term.type, Labels) and not term.type.numeric):
        raise SpecError.at(span, f"expected true or false, but this is {term.type}", "compare it with something")
    return term if term.type is BOOL else build.compare("!=", as_number(term, span), ZERO)


def _as_integer(term: Term, span: Span) -> Term:
    """Converts a real to an integer, checking that it is whole and fits in 64 bits."""

    def checked(value: Term) -> Term:
        floor = build.function("floor", value, span)
        fits = build.between(value, build.real(build.INT_MIN), build.real(_LARGEST_DOUBLE_IN_INT64))
        failure = build.fail(span, "expected an integer, but this is ", value, hint="`//` and `floor` round down")
        overflow = build.fail(span, value, " does not fit in a 64-bit integer")
        rounded = build.guarded_by(build.compare("==", floor, value, span), build.cast(value, INT), failure)
        return build.guarded_by(fits, rounded, overflow)

    return build.bind(term, checked)


def check_range(
    term: Term, low: Term, high: Term, span: Span, message: Callable[[Term], tuple[str | Term, ...]]
) -> Term:
    """Returns an integer, with a run-time check that `low <= term <= high`.

    Args:
        term: The integer.
        low: The least that it may be.
        high: The most that it may be.
        span: Where a failure is reported.
        message: Gives the parts of the failure's message, from the value.
    """

    def checked(value: Term) -> Term:
        return build.guarded_by(build.between(value, low, high), value, build.fail(span, *message(value)))

    if isinstance(term, Const) and low.bounds[1] <= term.value <= high.bounds[0]:
        return term
    return build.narrow(build.bind(term, checked), (low.bounds[0], high.bounds[1]))


def position_among(term: Term, labels: Labels, span: Span) -> Term:
    """Returns the position of a label or an integer among `labels`, or -1 if it is not one of them."""
    if isinstance(term.type, Labels):
        table = [labels.position.get(value, -1) for value in term.type.values]
        position = build.cast(term, INT)
        return position if table == list(range(len(table))) else build.lookup(INT, table, position)
    low = min(labels.integers)
    high = max(labels.integers)

    def position_of(value: Term) -> Term:
        if high - low >= _WIDEST_INVERSE_TABLE + len(labels.values):
            tests = [(build.compare("==", value, integer(each)), labels.position[each]) for each in labels.integers]
            return build.choice(INT, [(test, integer(position)) for test, position in tests], integer(-1))
        table = [labels.position.get(each, -1) for each in range(low, high + 1)]
        inside = build.between(value, integer(low), integer(high))
        position = build.op("-", value, integer(low))
        if table != list(range(len(table))):
            position = build.lookup(INT, table, position)
        return build.narrow(build.choice(INT, [(inside, position)], integer(-1)), (-1, len(labels.values) - 1))

    return build.bind(convert(term, INT, span), position_of)


def _as_label(term: Term, labels: Labels, span: Span) -> Term:
    _refuse_impossible_label(term, labels, span)
    if isinstance(term, Const) and isinstance(term.type, Labels):
        return Const(labels, labels.position[term.type.values[int(term.value)]])

    def checked(value: Term) -> Term:
        failure = build.fail(span, "`", value, f"` is not {_one_of(labels)}", hint=_choices(labels))

        def label_at(position: Term) -> Term:
            is_found = build.between(position, ZERO, integer(build.INT_MAX))
            return build.guarded_by(is_found, build.cast(position, labels), failure)

        return build.bind(position_among(value, labels, span), label_at)

    return build.bind(term, checked)


def _refuse_impossible_label(term: Term, labels: Labels, span: Span) -> None:
    """Raises if the term can never be one of `labels`, or if the source spells out a value that is not."""
    kind = term.type
    if isinstance(kind, Labels):
        written: tuple[Label, ...] = ()
        if isinstance(term, Const):
            written = (kind.values[int(term.value)],)
        elif kind.written_out:
            written = kind.values
        for value in written:
            if value not in labels.position:
                raise unknown_label_error(value, labels, span)
        possible = any(value in labels.position for value in kind.values)
    else:
        possible = bool(labels.integers)
        if possible and isinstance(term, Const) and term.value not in labels.position:
            raise unknown_label_error(format_value(term.value, kind), labels, span)
    if not possible:
        raise SpecError.at(span, f"expected {_one_of(labels)}, but this is {kind}", _choices(labels))


def unknown_label_error(value: Label, labels: Labels, span: Span) -> SpecError:
    """Returns the error for a value that is not among `labels`, with a suggestion."""
    hint = did_you_mean(str(value), [each for each in labels.values if isinstance(each, str)])
    return SpecError.at(span, f"`{value}` is not {_one_of(labels)}", hint or _choices(labels))


def _one_of(labels: Labels) -> str:
    return labels.role or "one of the labels allowed here"


def _choices(labels: Labels) -> str:
    return f"the choices are {comma_list(labels.values)}"
