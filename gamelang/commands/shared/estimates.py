"""Formats sampled means with their 95% intervals, and names their units."""

import math
import sys

from gamelang.commands.shared.terminal import number
from gamelang.model.game import Game
from gamelang.play.matches.estimate import Estimate

# A margin whose last digit is outside these powers of ten is written with an exponent.
_FINEST_PLACE = -7
_COARSEST_PLACE = 9

# A margin is left out only if it is below both. The second matters beside a huge mean, which may be mostly an offset.
_NEGLIGIBLE_SHARE = 1e-9
_NEGLIGIBLE_MARGIN = 1e-6


def estimate(value: Estimate) -> str:
    """Formats an estimate as `mean ± margin`, a range that holds its whole interval.

    The margin is the interval's longer side, rounded up to two digits. A mean with no margin is exact to the digits
    shown, and `± ?` means that there is no interval.
    """
    low, high = value.ci95
    margin = max(value.mean - low, high - value.mean)
    if not math.isfinite(margin):
        return f"{number(value.mean)} ± ?"
    if _is_negligible(margin, value.mean):
        return number(value.mean)

    last_place = max(math.floor(math.log10(margin)) - 1, sys.float_info.min_10_exp)
    mean = round(value.mean, -last_place) + 0.0  # adding 0 turns -0 into 0
    if last_place < _FINEST_PLACE and low < 0 <= high:
        mean = 0.0

    # Rounding moved the mean, so the margin is measured again from there.
    margin = math.ceil(max(mean - low, high - mean) / 10**last_place) * 10**last_place
    if not _FINEST_PLACE <= last_place <= _COARSEST_PLACE:
        return f"{mean:.15g} ± {margin:.2g}"
    decimals = max(0, -last_place)
    return f"{mean:.{decimals}f} ± {margin:.{decimals}f}"


def per_unit(game: Game) -> str:
    """Returns "per stage", "per unit of time" or "per episode", whichever the game's means are taken over."""
    return f"per {game.reward_unit}"


def objective_name(game: Game) -> str:
    """Returns the name of what a player maximizes, such as "reward per stage" or "discounted return"."""
    return f"reward {per_unit(game)}" if game.discount is None else "discounted return"


def _is_negligible(margin: float, mean: float) -> bool:
    rounding_error = 8 * math.ulp(mean) if mean else 0.0
    invisible = min(_NEGLIGIBLE_SHARE * abs(mean), _NEGLIGIBLE_MARGIN)
    return margin <= max(invisible, rounding_error)
