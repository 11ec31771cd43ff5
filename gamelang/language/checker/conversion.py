"""Turns a term of one type into another: at compile time where that can never work, else with a run-time check."""

from collections.abc import Callable

from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ZERO, Const, Term, integer
from gamelang.language.ir.types import BOOL, INT, NEVER, REAL, Labels, Type, format_value, same
from gamelang.model.game import Label
from gamelang.support.errors import Span, SpecError, comma_list, did_you_mean

_WIDEST_INVERSE_TABLE = 2**16


def label(value: Label, span: Span | None = None) -> Const:
    return Const(Labels((value,), written_out=True), 0, span)


def converted(term: Term, kind: Type, span: Span) -> Term:
    """Also converts each value of a distribution."""
    return term if same(term.type, kind) else build.mapped(term, lambda value: _converted(value, kind, span))


def _converted(term: Term, kind: Type, span: Span) -> Term:
    if term.type is NEVER or same(term.type, kind):
        return build.cast(term, kind)
    if isinstance(kind, Labels):
        return _as_label(term, kind, span)
    term = number(term, span, str(kind))
    if kind is REAL:
        return build.cast(term, REAL)
    term = term if term.type is INT else _whole(term, span)
    if kind is INT:
        return term
    return build.cast(within(term, ZERO, terms.ONE, span, lambda value: (value, " is not true or false")), BOOL)


def number(term: Term, span: Span, wanted: str = "a number") -> Term:
    """An integer or a real."""
    kind = term.type
    if not isinstance(kind, Labels):
        return term if kind is REAL else build.cast(term, INT)
    if not kind.integers:
        raise SpecError.at(span, f"expected {wanted}, but this is {kind}")

    def value_of(choice: Term) -> Term:
        position, first = build.cast(choice, INT), kind.integers[0]
        if kind.values[: len(kind.integers)] == tuple(range(first, first + len(kind.integers))):
            last = integer(len(kind.integers) - 1)
            is_number, value = build.between(position, ZERO, last), build.op("+", position, integer(first))
        else:
            flags = [isinstance(each, int) for each in kind.values]
            is_number = terms.TRUE if all(flags) else build.lookup(BOOL, flags, position)
            value = build.lookup(INT, [each if isinstance(each, int) else first for each in kind.values], position)
        return build.provided(is_number, value, build.fail(span, "`", choice, "` is not a number"))

    return build.bind(term, value_of)


def numbers(left: Term, right: Term, left_span: Span, right_span: Span) -> tuple[Term, Term]:
    """Two numbers of one type."""
    left, right = number(left, left_span), number(right, right_span)
    return (left, right) if left.type is right.type else (build.cast(left, REAL), build.cast(right, REAL))


def condition(term: Term, span: Span) -> Term:
    if term.type is REAL or (isinstance(term.type, Labels) and not term.type.numeric):
        raise SpecError.at(span, f"expected true or false, but this is {term.type}", "compare it with something")
    return term if term.type is BOOL else build.compare("!=", number(term, span), ZERO)


def _whole(term: Term, span: Span) -> Term:
    def checked(value: Term) -> Term:
        floor = build.function("floor", value, span)
        fits = build.between(value, build.real(build.INT_MIN), build.real(2**63 - 1024))
        failure = build.fail(span, "expected an integer, but this is ", value, hint="`//` and `floor` round down")
        overflow = build.fail(span, value, " does not fit in a 64-bit integer")
        rounded = build.provided(build.compare("==", floor, value, span), build.cast(value, INT), failure)
        return build.provided(fits, rounded, overflow)

    return build.bind(term, checked)


def within(term: Term, low: Term, high: Term, span: Span, message: Callable[[Term], tuple[str | Term, ...]]) -> Term:
    """An integer, checked to lie in a range."""

    def checked(value: Term) -> Term:
        return build.provided(build.between(value, low, high), value, build.fail(span, *message(value)))

    return build.narrowed(build.bind(term, checked), (low.bounds[0], high.bounds[1]))


def position_among(term: Term, labels: Labels, span: Span) -> Term:
    """Where a label or an integer stands among `labels`, or -1."""
    if isinstance(term.type, Labels):
        table = [labels.position.get(value, -1) for value in term.type.values]
        position = build.cast(term, INT)
        return position if table == list(range(len(table))) else build.lookup(INT, table, position)
    low, high = min(labels.integers), max(labels.integers)

    def found(value: Term) -> Term:
        if high - low >= _WIDEST_INVERSE_TABLE + len(labels.values):
            tests = [(build.compare("==", value, integer(each)), labels.position[each]) for each in labels.integers]
            return build.choice(INT, [(test, integer(position)) for test, position in tests], integer(-1))
        table = [labels.position.get(each, -1) for each in range(low, high + 1)]
        inside = build.between(value, integer(low), integer(high))
        position = build.op("-", value, integer(low))
        if table != list(range(len(table))):
            position = build.lookup(INT, table, position)
        return build.narrowed(build.choice(INT, [(inside, position)], integer(-1)), (-1, len(labels.values) - 1))

    return build.bind(converted(term, INT, span), found)


def _as_label(term: Term, labels: Labels, span: Span) -> Term:
    kind = term.type
    if isinstance(kind, Labels):
        certain = [kind.values[int(term.value)]] if isinstance(term, Const) else kind.values if kind.written_out else []
        for value in certain:
            if value not in labels.position:
                raise not_among(value, labels, span)
        possible = any(value in labels.position for value in kind.values)
    else:
        possible = bool(labels.integers)
        if possible and isinstance(term, Const) and term.value not in labels.position:
            raise not_among(format_value(term.value, kind), labels, span)
    if not possible:
        raise SpecError.at(span, f"expected {_one_of(labels)}, but this is {kind}", _choices(labels))

    def checked(value: Term) -> Term:
        failure = build.fail(span, "`", value, f"` is not {_one_of(labels)}", hint=_choices(labels))
        return build.bind(
            position_among(value, labels, span),
            lambda at: build.provided(build.between(at, ZERO, integer(build.INT_MAX)), build.cast(at, labels), failure),
        )

    return build.bind(term, checked)


def not_among(value: Label, labels: Labels, span: Span) -> SpecError:
    hint = did_you_mean(str(value), [each for each in labels.values if isinstance(each, str)])
    return SpecError.at(span, f"`{value}` is not {_one_of(labels)}", hint or _choices(labels))


def _one_of(labels: Labels) -> str:
    return labels.role or "one of the labels allowed here"


def _choices(labels: Labels) -> str:
    return f"the choices are {comma_list(labels.values)}"
