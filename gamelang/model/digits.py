"""Writes brackets as text. Every digit shown is true, and there are enough to tell a game's rewards apart."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.model.offset import reward_rates

# Numbers of significant digits.
_USUAL_DIGITS = 6
_LEAST_DIGITS_BEYOND_OFFSET = 4
_DIGITS_OF_GAP = 2  # that are shown of a bracket's width, and of the ends of a narrow bracket around 0
_MOST_DIGITS = 17  # tell any two doubles apart

_LEAST_OFFSET = 1000  # a number this many times the spread of the rewards gets extra digits
_MOST_REWARDS = 100_000  # that are looked at to find the spread
_ROUNDING_ULPS = 8  # rewards this many units in the last place apart differ only by rounding

# A bracket around 0 is shown as 0 if its width is within this share of the spread, and within this absolute size.
_ZERO_RELATIVE_GAP = 1e-10
_ZERO_ABSOLUTE_GAP = 1e-6

_NEGLIGIBLE_END = 1e-9  # an end smaller than this share of the bracket's width gets one digit


def reward_spread(game: Game) -> float:
    """Returns the size of the differences that matter between P1's rewards, or 0 if the rewards are all equal.

    It is the lower quartile of the distances of the distinct rewards, per unit of time, from their median. An offset
    does not change it, and huge penalties hardly do. If the objective is a total, it is scaled by the number of stages.
    """
    stages = game.horizon or 1 / (1 - (game.discount or 0))
    rates = reward_rates(game)
    distinct = np.unique(rates[:_MOST_REWARDS])
    if len(distinct) == 1:
        return stages * float(np.ptp(rates))

    median = distinct[len(distinct) // 2]
    distances = np.abs(distinct - median)
    distances = distances[distances > _ROUNDING_ULPS * np.spacing(abs(median))]
    if not len(distances):
        return 0.0
    return stages * float(np.quantile(distances, 0.25, method="lower"))


def format_ends(bracket: Bracket, spread: float = 0.0) -> tuple[str, str]:
    """Writes the two ends of a bracket.

    Args:
        bracket: The bracket.
        spread: The size of the differences that matter, from `reward_spread`, or 0 if unknown. Digits that only
            spell out an offset do not count towards the usual six.

    Returns:
        The same number twice, if the bracket has converged and both ends round to it. Otherwise the lower end rounded
        down and the upper end rounded up.
    """
    is_around_zero = bracket.converged and 0 in bracket
    if is_around_zero and _is_negligible(bracket, spread):
        return "0", "0"

    offset_digits = _offset_digits(bracket, spread)
    digits = min(_USUAL_DIGITS + offset_digits, _MOST_DIGITS)
    if bracket.converged or bracket.lower == bracket.upper:
        fewest = min(_LEAST_DIGITS_BEYOND_OFFSET + offset_digits, digits) if offset_digits else digits
        text = _common_rounding(bracket, fewest, digits)
        if text is not None:
            return text, text

    if is_around_zero:
        digits = _DIGITS_OF_GAP  # the rest is noise
    elif not bracket.converged and 0 < bracket.gap < math.inf:
        # Rounding must not hide how wide the bracket is.
        size = max(abs(bracket.lower), abs(bracket.upper))
        needed = _magnitude(size) - _magnitude(bracket.gap) + _DIGITS_OF_GAP
        digits = min(max(digits, needed), _MOST_DIGITS)

    def round_outwards(end: float, direction: str) -> str:
        is_negligible = abs(end) < _NEGLIGIBLE_END * bracket.gap < math.inf
        return _round(end, direction, 1 if is_negligible else digits)

    return round_outwards(bracket.lower, ROUND_FLOOR), round_outwards(bracket.upper, ROUND_CEILING)


def _is_negligible(bracket: Bracket, spread: float) -> bool:
    """Whether a converged bracket around 0 is narrow enough to be shown as 0."""
    if not spread:
        return bracket.is_zero
    return bracket.gap <= min(_ZERO_RELATIVE_GAP * spread, _ZERO_ABSOLUTE_GAP)


def _common_rounding(bracket: Bracket, fewest_digits: int, most_digits: int) -> str | None:
    """The longest number, within those counts of digits, to which both ends round, or None if there is none."""
    for digits in range(most_digits, fewest_digits - 1, -1):
        text = _round(bracket.lower, ROUND_HALF_EVEN, digits)
        if text == _round(bracket.upper, ROUND_HALF_EVEN, digits):
            return text
    return None


def _offset_digits(bracket: Bracket, spread: float) -> int:
    """How many leading digits are too coarse to show a difference of `spread`, if the ends are far larger than that."""
    size = min(abs(bracket.lower), abs(bracket.upper))
    if not (spread and _LEAST_OFFSET * spread <= size < math.inf):
        return 0
    return _magnitude(size) - _magnitude(spread)


def _magnitude(size: float) -> int:
    """The power of ten of a positive number's first digit."""
    return math.floor(math.log10(size))


def _round(value: float, direction: str, digits: int) -> str:
    """Rounds a number to some significant digits, and writes it in the style of the format `g`.

    The work is done in decimal, since a double cannot hold every number of 17 digits.
    """
    if not math.isfinite(value) or value == 0:
        return f"{value + 0.0:g}"  # adding 0 turns -0.0 into 0.0
    context = Context(digits, direction)
    number = context.normalize(Decimal(repr(float(value))))
    exponent = number.adjusted()
    if -4 <= exponent < max(digits, _USUAL_DIGITS):
        return f"{number:f}"
    return f"{context.scaleb(number, -exponent):f}e{exponent:+03d}"
