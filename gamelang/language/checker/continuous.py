"""Checks the continuous distributions. Each is a standard one, shifted and scaled once its arguments are checked."""

import sys
from collections.abc import Callable

from gamelang.language.checker.builtins import FUNCTIONS, Arguments
from gamelang.language.checker.sequences import Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.computed import Continuous
from gamelang.language.ir.terms import Term
from gamelang.language.ir.types import REAL

_LARGEST = sys.float_info.max


def has_continuous_draw(*roots: Term) -> bool:
    """Returns whether any of the terms draws from a continuous distribution."""
    return any(isinstance(term, Continuous) for term in terms.walk(*(root for root in roots if root.random)))


def _reals(arguments: Arguments) -> list[Term]:
    """Checks that there are two arguments, and returns them as reals."""
    return [build.cast(number, REAL) for number in arguments.numbers(2)]


def _is_finite(number: Term) -> Term:
    return build.all_of([build.compare(">=", number, build.real(-_LARGEST)), _is_below_infinity(number)])


def _is_below_infinity(number: Term) -> Term:
    return build.compare("<=", number, build.real(_LARGEST))


def _shifted_and_scaled(name: str, location: Term, scale: Term) -> Term:
    """Returns the distribution of `location + scale * x`, where x has a standard distribution."""
    return build.map_values(Continuous(REAL, name), lambda x: build.op("+", location, build.op("*", scale, x)))


def _uniform(arguments: Arguments) -> Value:
    """Checks `uniform(low, high)`. With one argument, `uniform` is the finite distribution that the model has too."""
    if len(arguments.nodes(1, 2)) == 1:
        return FUNCTIONS["uniform"](arguments)

    def checked(ends: list[Term]) -> Term:
        low, high = ends
        width = build.op("-", high, low)
        is_valid = build.all_of([build.compare("<=", low, high), _is_below_infinity(width)])
        failure = build.fail(
            arguments.span, "`uniform` needs a finite interval, low end first, not ", low, " to ", high
        )
        return build.guarded_by(is_valid, _shifted_and_scaled("uniform", low, width), failure)

    return build.bind_all(_reals(arguments), checked)


def _with_location_and_scale(name: str, location_name: str, scale_name: str) -> Callable[[Arguments], Value]:
    """Returns the function that checks a distribution of two such arguments. Errors call them by these names."""

    def check(arguments: Arguments) -> Value:
        location_node, scale_node = arguments.nodes(2)

        def checked(given: list[Term]) -> Term:
            location, scale = given
            bad_location = build.fail(location_node.span, f"the {location_name} must be finite, but this is ", location)
            bad_scale = build.fail(
                scale_node.span, f"the {scale_name} must be finite and at least 0, but this is ", scale
            )
            has_scale = build.all_of([build.compare(">=", scale, build.real(0)), _is_below_infinity(scale)])
            distribution = build.guarded_by(has_scale, _shifted_and_scaled(name, location, scale), bad_scale)
            return build.guarded_by(_is_finite(location), distribution, bad_location)

        return build.bind_all(_reals(arguments), checked)

    return check


def _beta(arguments: Arguments) -> Value:
    def checked(shapes: list[Term]) -> Term:
        distribution: Term = Continuous(REAL, "beta", tuple(shapes))
        for node, shape in reversed(list(zip(arguments.nodes(2), shapes, strict=True))):
            is_valid = build.all_of([build.compare(">", shape, build.real(0)), _is_below_infinity(shape)])
            failure = build.fail(node.span, "a shape of `beta` must be finite and above 0, but this is ", shape)
            distribution = build.guarded_by(is_valid, distribution, failure)
        return distribution

    return build.bind_all(_reals(arguments), checked)


DISTRIBUTIONS: dict[str, Callable[[Arguments], Value]] = {
    "beta": _beta,
    "gumbel": _with_location_and_scale("gumbel", "location", "scale"),
    "normal": _with_location_and_scale("normal", "mean", "standard deviation"),
    "uniform": _uniform,
}
