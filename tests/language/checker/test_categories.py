"""Different categories get different numbers."""

from itertools import product

from gamelang.language.checker.categories import category_number
from gamelang.language.checker.sequences import Table
from gamelang.language.ir import build, folding
from gamelang.language.ir.terms import Local, integer
from gamelang.language.ir.types import INT
from gamelang.support.errors import Source, Span

SPAN = Span(Source("test", "x"), 0, 1)


def number_of(items):
    """The number of a list, when the checker knows only that it has up to three items from 0 to 2."""
    length = Local(INT, bounds=(0, 3))
    padded = [*items, 0, 1, 2]
    term = category_number(Table(length, lambda position: build.lookup(INT, padded, position)), SPAN)
    number = folding.evaluate(build.let(length, integer(len(items)), term), SPAN).value
    assert term.bounds[0] <= number <= term.bounds[1]
    return number


def test_short_lists_of_any_length_are_told_apart():
    lists = [items for length in range(4) for items in product(range(3), repeat=length)]
    assert sorted(map(number_of, lists)) == list(range(len(lists)))
