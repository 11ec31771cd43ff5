"""Decides how tight a bound branch and bound can prove in the time that is left. This is a heuristic.

A depth-first search proves nothing until it ends, and its work grows steeply as its threshold nears 0. So a hard proof
is made in several searches, each with a smaller *gap*: the slack, plus the distance of the threshold below 0.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

_PLANNED_SHARE = 0.55  # of the time left, for the next search

# The work of a search is taken to be proportional to its gap to the power of minus some exponent.
_LEAST_EXPONENT = 0.5
_GREATEST_EXPONENT = 2.0

# The limits on the ratio of one gap to the last.
_LEAST_RATIO = 0.25
_GREATEST_RATIO = 0.85


class Search(NamedTuple):
    """A finished search: its gap, and the time that it took."""

    gap: float
    seconds: float


def next_gap(searches: Sequence[Search], seconds_left: float) -> float:
    """Returns the gap for the next search, by extrapolating from the last one or two, whose gaps must be falling."""
    last = searches[-1]
    exponent = _GREATEST_EXPONENT
    if len(searches) > 1 and min(searches[-2].seconds, last.seconds) > 0:
        before = searches[-2]
        measured = math.log(last.seconds / before.seconds) / math.log(before.gap / last.gap)
        exponent = min(max(measured, _LEAST_EXPONENT), _GREATEST_EXPONENT)

    planned_seconds = _PLANNED_SHARE * seconds_left
    ratio = (last.seconds / planned_seconds) ** (1 / exponent) if last.seconds < planned_seconds else 1.0
    return last.gap * min(max(ratio, _LEAST_RATIO), _GREATEST_RATIO)
