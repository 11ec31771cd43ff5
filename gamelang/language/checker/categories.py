"""Encodes a classifier's category, which may be a tuple, as one 64-bit integer."""

from dataclasses import replace

from gamelang.language.checker import sequences
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import ONE, ZERO, Term, integer
from gamelang.language.ir.types import INT, REAL
from gamelang.support.errors import Span, SpecError

_MOST_UNROLLED = 16
_USABLE_BITS = 62


def category_number(value: Value, span: Span) -> Term:
    """Returns the number of a category: a single value's own number, or an encoding of a list's numbers."""
    if isinstance(value, Table):
        return _encode_list(value, span)
    term = sequences.as_scalar(value, span)
    if term.type is REAL:
        raise SpecError.at(span, "a category cannot be a real number", "round it with `floor`, or compare it")
    return build.cast(term, INT)


def _encode_list(items: Table, span: Span) -> Term:
    """Encodes a short list of small values exactly, and any other list by a hash."""
    if isinstance(items.count, terms.Const) and items.count.value <= _MOST_UNROLLED:
        # Encoding each item first lets the items of a tuple have different types.
        items = sequences.of_items([category_number(item, span) for item in items.items() or ()], span)
    loop = build.loop(items.count, span)
    item = category_number(items.at(loop.counter), span)
    longest = items.count.bounds[1]
    base = item.bounds[1] - item.bounds[0] + 1
    room = 2**_USABLE_BITS
    if not (0 < longest < _USABLE_BITS and min(base, room) ** longest * longest < room):
        return build.reduction("hash", (loop,), ZERO, item, span)

    # This is bijective numeration: the digits run from 1 to `base`, so lists of different lengths differ too.
    powers = [int(base) ** exponent for exponent in range(int(longest))]
    power = build.lookup(INT, powers, loop.counter)
    digit = build.op("+", build.op("-", item, integer(int(item.bounds[0]))), ONE)
    number = build.reduction("sum", (loop,), ZERO, build.op("*", digit, power), span)
    if isinstance(number, terms.Reduce):
        return replace(number, bounds=(0, int(base) * sum(powers)))
    return number
