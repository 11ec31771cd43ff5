"""The bounds of integer operations hold every result, since run-time checks are left out on their word."""

from itertools import combinations_with_replacement, product

import pytest

from gamelang.language.ir.build import bounds_after
from gamelang.language.ir.folding import PRIMITIVES

INTERVALS = list(combinations_with_replacement(range(-3, 4), 2))


@pytest.mark.parametrize("name", ["+", "-", "*", "//", "%", "min", "max"])
def test_bounds_hold_every_result(name):
    for left, right in product(INTERVALS, repeat=2):
        low, high = bounds_after(name, left, right)
        for a, b in product(range(left[0], left[1] + 1), range(right[0], right[1] + 1)):
            if b != 0 or name not in ("//", "%"):
                assert low <= PRIMITIVES[name](a, b) <= high
