"""Builds lotteries and the named distributions, with run-time checks of their parameters."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

from gamelang.language.checker import conversion, sequences
from gamelang.language.ir import build, terms
from gamelang.language.ir.build import op, real
from gamelang.language.ir.terms import FALSE, ONE, TRUE, ZERO, Const, Term
from gamelang.language.ir.types import BOOL, INT, REAL, format_value
from gamelang.support.errors import Span

_ROUNDING = Fraction(1, 10**9)  # how far a probability, or a sum of them, may be off
_LARGEST_SUGGESTED_DENOMINATOR = 30
_FARTHEST_SUGGESTION = 0.007  # enough for 0.33 and 0.66

_TAIL_EXPONENT = real(80 * math.log(2))  # a tail that is left out has a probability below exp(-this), or 2^-80
_NEWTON_STEPS = 3
_LEAST_RATE = real(1e-300)
_GREATEST_COUNT = 10**15  # doubles hold every integer up to this


def probability(term: Term, span: Span) -> Term:
    """Returns a real that is checked to lie from 0 to 1.

    A value that rounding has put just outside, as in `1 - 0.9 - 0.1` at run time, is clamped.
    """

    def checked(value: Term) -> Term:
        high_enough = build.compare("<=", real(-_ROUNDING), value, span)
        low_enough = build.compare("<=", value, real(1 + _ROUNDING))
        clamped = op("min", real(1), op("max", real(0), value))
        failure = build.fail(span, "a probability must be from 0 to 1, but this is ", value)
        return build.guarded_by(build.all_of([high_enough, low_enough]), clamped, failure)

    number = conversion.convert(term, REAL, span)
    return number if isinstance(number, Const) and 0 <= number.value <= 1 else build.bind(number, checked)


def lottery(values: Sequence[Term], chances: Sequence[Term], span: Span) -> Term:
    """Returns the distribution that gives each value its chance. The chances are checked to sum to 1."""
    kind, values = sequences.unify(values, span, "the outcomes")
    constants = [chance.value for chance in chances if isinstance(chance, Const)]
    if len(constants) == len(chances) and sum(constants) == 1:
        return terms.Lottery(kind, tuple(zip(values, chances, strict=True)))

    def checked(chances: list[Term]) -> Term:
        def normalise(total: Term) -> Term:
            failure = build.fail(span, "probabilities sum to ", total, ", not 1", hint=_fractions_meant(chances))
            shares = [op("/", chance, total) for chance in chances]
            result = terms.Lottery(kind, tuple(zip(values, shares, strict=True)))
            return build.guarded_by(build.between(total, real(1 - _ROUNDING), real(1 + _ROUNDING)), result, failure)

        return build.bind(reduce(lambda total, each: op("+", total, each), chances), normalise)

    return build.bind_all(chances, checked)


def _fractions_meant(chances: Sequence[Term]) -> str:
    """Suggests 1/3 for 0.333, where that would make the sum 1."""
    written = [Fraction(chance.value) for chance in chances if isinstance(chance, Const)]
    meant = {number: number.limit_denominator(_LARGEST_SUGGESTED_DENOMINATOR) for number in written}
    if sum(meant[number] for number in written) != 1:
        return ""
    if any(abs(number - meant[number]) > _FARTHEST_SUGGESTION for number in written):
        return ""
    changes = [f"{meant[number]} for {format_value(number, REAL)}" for number in meant if number != meant[number]]
    return "write " + ", ".join(changes)


def bernoulli(chance: Term, span: Span) -> Term:
    """Returns the distribution of a bool that is true with the given chance."""

    def distribution(p: Term) -> Term:
        return terms.Lottery(BOOL, ((FALSE, op("-", real(1), p)), (TRUE, p)))

    return build.bind(probability(chance, span), distribution)


def binomial(trials: Term, chance: Term, trials_span: Span, chance_span: Span) -> Term:
    """Returns the distribution of the number of successes in independent trials.

    It is the softmax over k of k log(p / (1 - p)) - log k! - log (n - k)!, which differs from the log-probability by a
    constant, and neither overflows nor underflows however many the trials.
    """
    span = trials_span.to(chance_span)
    trials = conversion.convert(trials, INT, trials_span)
    most = terms.integer(build.INT_MAX - 1)
    trials = conversion.check_range(trials, ZERO, most, trials_span, lambda n: ("the number of trials cannot be ", n))

    def log_factorial(count: Term) -> Term:
        return build.function("lgamma", build.cast(op("+", count, ONE), REAL), span)

    def distribution(given: list[Term]) -> Term:
        n, p = given
        loop = build.loop(op("+", n, ONE), trials_span)
        k = loop.counter
        log_odds = build.function("log", op("/", p, op("-", real(1), p)), span)
        log_factorials = op("+", log_factorial(k), log_factorial(op("-", n, k)))
        score = op("-", op("*", build.cast(k, REAL), log_odds), log_factorials)
        certain = [(build.compare("==", p, real(0)), ZERO), (build.compare("==", p, real(1)), n)]
        return build.choice(INT, certain, terms.Weighted(INT, (loop,), k, score, span, "softmax"))

    return build.bind_all([trials, probability(chance, chance_span)], distribution)


def poisson(rate: Term, span: Span) -> Term:
    """Returns the Poisson distribution, without its far tails. The rest is scaled to sum to 1."""

    def distribution(mean: Term) -> Term:
        def between(ends: list[Term]) -> Term:
            low, high = ends
            loop = build.loop(op("+", op("-", high, low), ONE), span)
            count = op("+", low, loop.counter)
            ratio = op("/", mean, build.cast(op("max", count, ONE), REAL))
            return terms.Weighted(INT, (loop,), count, ratio, span, "ratios")

        high_enough = build.compare("<=", real(0), mean, span)
        low_enough = build.compare("<=", mean, real(_GREATEST_COUNT))
        failure = build.fail(span, "a rate must be from 0 to 10^15, but this is ", mean)
        special_cases = [
            (build.negation(build.all_of([high_enough, low_enough])), failure),
            (build.compare("<", mean, _LEAST_RATE), ZERO),
        ]
        ends = [_least_poisson_count(mean, span), _greatest_poisson_count(mean, span)]
        return build.choice(INT, special_cases, build.bind_all(ends, between))

    return build.bind(conversion.convert(rate, REAL, span), distribution)


def _least_poisson_count(mean: Term, span: Span) -> Term:
    """Returns where to cut the lower tail, by the bound P(X ≤ mean − x) ≤ exp(−x² / (2 mean))."""
    distance = build.function("sqrt", op("*", op("*", real(2), _TAIL_EXPONENT), mean), span)
    return _as_count(op("-", mean, distance))


def _greatest_poisson_count(mean: Term, span: Span) -> Term:
    """Returns where to cut the upper tail, by Chernoff's bound P(X ≥ k) ≤ exp(k − mean − k log(k / mean)).

    Below a mean of 1 the tail must be smaller in proportion, so that a rare event is never cut off altogether.
    """
    exponent = op("-", _TAIL_EXPONENT, op("min", real(0), build.function("log", mean, span)))

    def solve(exponent: Term) -> Term:
        def newton_step(count: Term) -> Term:
            slope = build.function("log", op("/", count, mean), span)
            return op("/", op("+", op("-", count, mean), exponent), slope)

        # Bernstein's inequality gives a safe first guess. By convexity, Newton's method never steps past the root.
        spread = build.function("sqrt", op("*", op("*", real(2), exponent), mean), span)
        count = op("+", op("+", mean, spread), exponent)
        for _ in range(_NEWTON_STEPS):
            count = build.bind(count, newton_step)
        return count

    return _as_count(build.bind(exponent, solve))


def geometric(chance: Term, span: Span) -> Term:
    """Returns the distribution of the number of trials up to and including the first success, without its far tail."""

    def distribution(p: Term) -> Term:
        # More than n trials take n failures, which have the probability exp(n log(1 − p)).
        decay = op("-", real(0), build.function("log1p", op("-", real(0), p), span))
        loop = build.loop(op("+", _as_count(op("/", _TAIL_EXPONENT, decay)), terms.integer(2)), span)
        trials = terms.Weighted(INT, (loop,), op("+", loop.counter, ONE), op("-", real(1), p), span, "ratios")
        failure = build.fail(span, "`geometric` needs a probability above 0, or no trial would ever succeed")
        special_cases = [(build.compare("==", p, real(0)), failure), (build.compare("==", p, real(1)), ONE)]
        return build.choice(INT, special_cases, trials)

    return build.bind(probability(chance, span), distribution)


def _as_count(number: Term) -> Term:
    """Rounds a real down to an integer of at least 0. One that is far too large to count up to is capped."""
    most = 2 * _GREATEST_COUNT
    count = build.cast(op("min", real(most), op("max", real(0), number)), INT)
    return op("min", terms.integer(most), op("max", ZERO, count))  # only tightens the bounds
