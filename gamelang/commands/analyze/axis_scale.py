"""Chooses the limits and ticks of an axis of rewards, which may have a huge offset or a tiny range."""

import math
from typing import Any

import numpy as np

from gamelang.commands.shared import terminal

_LEAST_DIGITS = 6
_MOST_DIGITS = 16


def axis_limits(lower: np.ndarray, upper: np.ndarray, spread: float, padding: float = 0.05) -> tuple[float, float]:
    """Returns a range that shows some brackets. If they all overlap it is wide, so as not to magnify their errors.

    Args:
        lower: The brackets' lower ends. Brackets that are not finite are ignored.
        upper: Their upper ends.
        spread: How much the game's rewards vary.
        padding: The margin on each side, as a share of the range.
    """
    finite = np.isfinite(lower) & np.isfinite(upper)
    if not finite.any():
        return -1.0, 1.0
    lower = lower[finite]
    upper = upper[finite]
    least = float(lower.min())
    greatest = float(upper.max())

    rounding_error = 8 * np.spacing(max(-least, greatest))
    if lower.max() - upper.min() > rounding_error:
        margin = padding * (greatest - least)
    else:
        size = 0.0 if least <= 0 <= greatest else abs(least)
        scale = min((each for each in (spread, size) if each), default=1.0)
        margin = max(scale / 2, (greatest - least) / 20)
    return least - margin, greatest + margin


def ticks_and_labels(limits: tuple[float, float], most: int) -> tuple[Any, list[str]]:
    """Returns about `most` ticks or fewer, with labels in full. Matplotlib's would hide an offset in a corner."""
    least, greatest = limits
    ticks = round_numbers(least, greatest, most)
    ticks = ticks[(least <= ticks) & (ticks <= greatest)]

    step = (greatest - least) / most
    digits_needed = math.ceil(math.log10(max(abs(least), abs(greatest)) / step)) + 2
    digits = min(max(_LEAST_DIGITS, digits_needed), _MOST_DIGITS)
    return ticks, [terminal.number(tick, digits) for tick in ticks]


def round_numbers(least: float, greatest: float, most: int) -> np.ndarray:
    """Returns evenly spaced round numbers that cover a range in about `most` steps or fewer."""
    finest_step = 4 * np.spacing(max(abs(least), abs(greatest)))
    rough_step = max((greatest - least) / most, finest_step)
    power = 10.0 ** math.floor(math.log10(rough_step))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough_step)
    return np.arange(math.floor(least / step), math.ceil(greatest / step) + 1) * step
