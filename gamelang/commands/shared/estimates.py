"""Means with their intervals, as text."""

import math
import sys

from gamelang.commands.shared.terminal import number
from gamelang.model.game import Game
from gamelang.play.matches.estimate import Estimate

_FINEST = -7  # past this decimal place, a margin has an exponent
_HIDDEN = 1e-6  # a margin above this is shown even beside a huge mean, which may be mostly an offset


def estimate(value: Estimate) -> str:
    """A bare number is exact to its digits. Otherwise the margin is the interval's longer side, rounded up."""
    low, high = value.ci95
    margin = max(value.mean - low, high - value.mean)
    if not math.isfinite(margin):
        return f"{number(value.mean)} ± ?"
    if margin <= max(min(1e-9 * abs(value.mean), _HIDDEN), 8 * math.ulp(value.mean) if value.mean else 0.0):
        return number(value.mean)
    place = max(math.floor(math.log10(margin)) - 1, sys.float_info.min_10_exp)
    mean = 0.0 if place < _FINEST and low <= 0 <= high else round(value.mean, -place) + 0.0
    margin = math.ceil(max(mean - low, high - mean) / 10**place) * 10**place
    if not _FINEST <= place <= 9:
        return f"{mean:.15g} ± {margin:.2g}"
    return f"{mean:.{max(0, -place)}f} ± {margin:.{max(0, -place)}f}"


def per(game: Game) -> str:
    return f"per {game.reward_unit}"
