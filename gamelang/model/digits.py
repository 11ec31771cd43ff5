"""Brackets as text, in digits that are true, and enough of them to tell a game's rewards apart."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.game import Game

_DIGITS = 6
_LEAST_DIGITS_BEYOND_OFFSET = 4
_MOST_DIGITS = 17  # tell any two doubles apart
_LEAST_OFFSET = 1000  # times the spread of the rewards
_MOST_REWARDS = 100_000


def reward_spread(game: Game) -> float:
    """How far a typical one of P1's distinct rewards, per unit of time, is from their median; 0 if all are equal.

    An offset does not change it, and huge penalties hardly do. Where the objective is a total, so is this.
    """
    stages = game.horizon or 1 / (1 - (game.discount or 0))
    rates = game.reward.mean if game.duration is None else game.reward.mean / game.duration.mean
    distinct = np.unique(rates[:_MOST_REWARDS])
    if len(distinct) == 1:
        return stages * float(np.ptp(rates))
    middle = distinct[len(distinct) // 2]
    gaps = np.abs(distinct - middle)
    gaps = gaps[gaps > 8 * np.spacing(abs(middle))]  # less is rounding
    return stages * float(np.quantile(gaps, 0.25, method="lower")) if len(gaps) else 0.0


def ends(bracket: Bracket, spread: float = 0.0) -> tuple[str, str]:
    """The two ends as text: the same number if the bracket has converged and both round to it, else rounded outwards.

    Args:
        bracket: The bracket.
        spread: The size of the differences that matter, from `reward_spread`, or 0 if unknown. Digits that only
            spell out an offset do not count towards the usual six.
    """
    lower = bracket.lower
    upper = bracket.upper
    around_zero = bracket.converged and lower <= 0 <= upper
    if around_zero and (bracket.gap <= min(1e-10 * spread, 1e-6) if spread else bracket.is_zero):
        return "0", "0"
    extra = _offset_digits(bracket, spread)
    digits = min(_DIGITS + extra, _MOST_DIGITS)
    if bracket.converged or lower == upper:
        fewest = min(_LEAST_DIGITS_BEYOND_OFFSET + extra, digits) if extra else digits
        for count in range(digits, fewest - 1, -1):
            text = _rounded(lower, ROUND_HALF_EVEN, count)
            if text == _rounded(upper, ROUND_HALF_EVEN, count):
                return text, text
    if around_zero:
        digits = 2  # the rest is noise
    elif not bracket.converged and 0 < bracket.gap < math.inf:
        # Rounding must not hide how wide it is.
        needed = _magnitude(max(abs(lower), abs(upper))) - _magnitude(bracket.gap) + 2
        digits = min(max(digits, needed), _MOST_DIGITS)

    def outwards(end: float, direction: str) -> str:
        negligible = abs(end) < 1e-9 * bracket.gap < math.inf
        return _rounded(end, direction, 1 if negligible else digits)

    return outwards(lower, ROUND_FLOOR), outwards(upper, ROUND_CEILING)


def _offset_digits(bracket: Bracket, spread: float) -> int:
    """How many leading digits are too coarse to show a difference of `spread`, if the ends are far larger than that."""
    size = min(abs(bracket.lower), abs(bracket.upper))
    if not (spread and _LEAST_OFFSET * spread <= size < math.inf):
        return 0
    return _magnitude(size) - _magnitude(spread)


def _magnitude(size: float) -> int:
    return math.floor(math.log10(size))


def _rounded(value: float, direction: str, digits: int) -> str:
    """In the style of the format `g`. It stays in decimal, since a double cannot hold every number of 17 digits."""
    if not math.isfinite(value) or value == 0:
        return f"{value + 0.0:g}"
    context = Context(digits, direction)
    number = context.normalize(Decimal(repr(float(value))))
    exponent = number.adjusted()
    if -4 <= exponent < max(digits, _DIGITS):
        return f"{number:f}"
    return f"{context.scaleb(number, -exponent):f}e{exponent:+03d}"
