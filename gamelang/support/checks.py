"""Checks of the numbers that users give as options and as arguments of built-in players.

Each check returns the number or raises a `UsageError`. True and False never count as numbers.
"""

import math
from numbers import Real
from typing import Any

from gamelang.support.errors import UsageError


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Returns an option that must be a whole number from `least` to `most`. A float such as 1e6 is accepted."""
    if _is_number(value) and value % 1 == 0 and least <= value <= most:
        return int(value)
    allowed = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
    raise UsageError(f"{name} must be a whole number {allowed}, not {value!r}")


def number_up_to(name: str, value: Any, most: float, meaning: str) -> float:
    """Returns an option that must be a number from 0 to `most`.

    Args:
        name: The option, as the message names it.
        value: What the user gave.
        most: The largest value allowed, which may be infinite.
        meaning: What the option must be, such as "a probability, from 0 to 1".
    """
    if _is_number(value) and 0 <= float(value) <= most:
        return float(value)
    raise UsageError(f"the {name} must be {meaning}, not {value!r}")


def integer_argument(name: str, value: Any, least: int = 1, player: str | None = None) -> int:
    """Returns an argument of a built-in player that must be an `int` of at least `least`.

    Args:
        name: The parameter.
        value: What the user gave.
        least: The smallest value allowed.
        player: The player as the user wrote it. If given, the message quotes it in place of the value.
    """
    if type(value) is int and value >= least:
        return value
    rule = f"`{name}` must be a whole number, at least {least}"
    if player is None:
        raise UsageError(f"{rule}, not {value}")
    raise UsageError(f"cannot make `{player}`: {rule}")


def nonnegative_argument(name: str, value: Any, player: str) -> float:
    """Returns the argument `name` of the built-in `player`, which must be a finite number of at least 0."""
    if _is_number(value) and 0 <= float(value) < math.inf:
        return float(value)
    raise UsageError(f"cannot make `{player}`: `{name}` must be a number, at least 0")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
