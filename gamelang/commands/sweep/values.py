"""Expands the ranges and lists of a sweep. Values are kept as .game text, so that ranges are exact."""

import re
from decimal import Context
from fractions import Fraction
from typing import Any

from gamelang.play.matches.options import split_at_commas
from gamelang.support import limits
from gamelang.support.arguments import plain
from gamelang.support.errors import UsageError

# The lengths are bounded so that no number is too large to compute with.
_FRACTION = r"[0-9]{1,99}/0*[1-9][0-9]{0,99}"
_DECIMAL = r"(?:[0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99})(?:[eE][-+]?[0-9]{1,2})?"
_NUMBER = rf"[-+]?(?:{_FRACTION}|{_DECIMAL})"
_MOST_DIGITS = 400

RANGE = re.compile(rf"({_NUMBER})\s*(?::|\.\.)\s*({_NUMBER})(?:\s*:\s*({_NUMBER}))?")
_MALFORMED_RANGE = re.compile(r"[-+.\d\s/e]*:[^\"]*")


def expand_values(name: str, given: Any) -> list[str]:
    """Returns the distinct values that were given for one axis, in order, as .game text.

    Args:
        name: The name of the axis, for messages.
        given: Text such as "0:1:0.25,2", a Python sequence of values, or one value.
    """
    if isinstance(given, str):
        groups = [_expand_range(name, item) or [item] for item in split_at_commas(given)]
    else:
        given = plain(given)
        if not isinstance(given, list | tuple | range):
            given = [given]
        check_count(len(given))
        groups = [[_as_source(value) for value in given]]
    check_count(sum(map(len, groups)))

    distinct: dict[str, str] = {}
    for group in groups:
        for value in group:
            distinct.setdefault(canonical(value), value)
    if not distinct or "" in distinct:
        raise UsageError(f"a value of `{name}` is missing in `{given}`")
    return list(distinct.values())


def check_count(count: int) -> None:
    """Refuses a part of a grid that is already too large, before its values are listed."""
    limits.require("members", count, "the sweep has at least {} cells")


def canonical(text: str) -> str:
    """Returns one spelling for each number, such as "1/2" for "0.5" and ".50". Other text is unchanged."""
    return str(Fraction(text)) if re.fullmatch(_NUMBER, text) else text


def for_table(text: str) -> int | float | bool | str:
    """Returns the number, truth value or label that some .game text stands for."""
    if re.fullmatch(_NUMBER, text):
        return int(text) if _is_integer(text) else float(Fraction(text))
    if text in ("true", "false"):
        return text == "true"
    return text.strip('"')


def _is_integer(text: str) -> bool:
    return text.lstrip("+-").isdigit()


def _as_source(value: Any) -> str:
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_as_source, value))}]"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def _expand_range(name: str, text: str) -> list[str] | None:
    """Lists FIRST:LAST:STEP, with both ends, or returns None if the text is not a range.

    The values are integers only if all three numbers are written as integers. Then the step may be left out.
    """
    match = RANGE.fullmatch(text)
    if not match:
        if _MALFORMED_RANGE.fullmatch(text):
            raise UsageError(f"a range of `{name}` is FIRST:LAST:STEP, as in 0.1:0.9:0.1, not `{text}`")
        return None

    parts = match.groups(default="1")
    has_step = match[3] is not None
    of_integers = all(map(_is_integer, parts))
    if not (of_integers or has_step):
        raise UsageError(f"the range `{text}` of `{name}` needs a step, as in 0.1:0.9:0.1")
    first, last, step = map(Fraction, parts)
    if step == 0 or (last - first) * step < 0:
        raise UsageError(
            f"the range `{text}` of `{name}` never gets from {parts[0]} to {parts[1]} in steps of {parts[2]}"
        )

    count = (last - first) // step + 1
    check_count(count)
    values = [first + index * step for index in range(count)]
    return [str(value) if of_integers else _as_real(value) for value in values]


def _as_real(value: Fraction) -> str:
    """Writes a number exactly: with a decimal point if its decimal expansion ends, and otherwise as a fraction."""
    if 10**_MOST_DIGITS % value.denominator:
        return str(value)
    decimal = Context(prec=_MOST_DIGITS).divide(value.numerator, value.denominator)
    return f"{decimal:f}.0" if value.denominator == 1 else f"{decimal:f}"
