"""Distributions, with the checks that make them distributions."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

from gamelang.language.checker import conversion, sequences
from gamelang.language.ir import build, terms
from gamelang.language.ir.build import op, real
from gamelang.language.ir.terms import FALSE, ONE, TRUE, ZERO, Const, Term
from gamelang.language.ir.types import BOOL, INT, REAL, format_value
from gamelang.support.errors import Span

_ROUNDING = Fraction(1, 10**9)


def probability(term: Term, span: Span) -> Term:
    """A number from 0 to 1. Rounding may have put it just outside, as in `1 - 0.9 - 0.1` at run time."""

    def checked(value: Term) -> Term:
        inside = build.all_of(
            [build.compare("<=", real(-_ROUNDING), value, span), build.compare("<=", value, real(1 + _ROUNDING))]
        )
        clamped = op("min", real(1), op("max", real(0), value))
        return build.provided(
            inside, clamped, build.fail(span, "a probability must be from 0 to 1, but this is ", value)
        )

    return build.bind(conversion.converted(term, REAL, span), checked)


def lottery(values: Sequence[Term], chances: Sequence[Term], span: Span) -> Term:
    kind, values = sequences.unified(values, span, "the outcomes")

    def checked(chances: list[Term]) -> Term:
        def normalised(total: Term) -> Term:
            failure = build.fail(span, "probabilities sum to ", total, ", not 1", hint=_fractions_meant(chances))
            result = terms.Lottery(kind, tuple(zip(values, [op("/", each, total) for each in chances], strict=True)))
            return build.provided(build.between(total, real(1 - _ROUNDING), real(1 + _ROUNDING)), result, failure)

        return build.bind(reduce(lambda total, each: op("+", total, each), chances), normalised)

    return build.bind_all(chances, checked)


def _fractions_meant(chances: Sequence[Term]) -> str:
    """Suggests 1/3 for 0.333, where that would make the sum 1."""
    written = [Fraction(each.value) for each in chances if isinstance(each, Const)]
    meant = {each: each.limit_denominator(30) for each in written}
    if sum(meant[each] for each in written) != 1 or any(abs(each - meant[each]) > 0.007 for each in written):
        return ""
    return "write " + ", ".join(
        f"{meant[each]} for {format_value(each, REAL)}" for each in meant if each != meant[each]
    )


def bernoulli(chance: Term, span: Span) -> Term:
    return build.bind(
        probability(chance, span), lambda p: terms.Lottery(BOOL, ((FALSE, op("-", real(1), p)), (TRUE, p)))
    )


def binomial(trials: Term, chance: Term, trials_span: Span, chance_span: Span) -> Term:
    """A softmax of the log-probabilities, which neither overflows nor underflows however many the trials."""
    span = trials_span.to(chance_span)
    trials = conversion.converted(trials, INT, trials_span)
    most = terms.integer(build.INT_MAX - 1)
    trials = conversion.within(trials, ZERO, most, trials_span, lambda n: ("the number of trials cannot be ", n))

    def log_factorial(count: Term) -> Term:
        return build.function("lgamma", build.cast(op("+", count, ONE), REAL), span)

    def distribution(given: list[Term]) -> Term:
        n, p = given
        loop = build.loop(op("+", n, ONE), trials_span)
        k = loop.counter
        odds = op("*", build.cast(k, REAL), build.function("log", op("/", p, op("-", real(1), p)), span))
        score = op("-", odds, op("+", log_factorial(k), log_factorial(op("-", n, k))))
        certain = [(build.compare("==", p, real(0)), ZERO), (build.compare("==", p, real(1)), n)]
        return build.choice(INT, certain, terms.Weighted(INT, (loop,), k, score, span, "softmax"))

    return build.bind_all([trials, probability(chance, chance_span)], distribution)
