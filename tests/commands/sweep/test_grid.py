"""How ranges and lists become the grid of a sweep."""

from fractions import Fraction

import numpy as np
import pytest

from gamelang.commands.sweep.grid import Grid
from gamelang.commands.sweep.values import expand_values, for_table
from gamelang.support.errors import UsageError
from gamelang.support.limits import LimitError


@pytest.mark.parametrize(
    "given, expected",
    [
        ("0.1:0.5:0.1", "0.1 0.2 0.3 0.4 0.5"),
        ("0:1:0.4", "0.0 0.4 0.8"),
        ("0:1:1/3", "0.0 1/3 2/3 1.0"),
        ("3:-3:-3", "3 0 -3"),
        ("1:3, 10,2", "1 2 3 10"),
        ("1..3", "1 2 3"),
        ("1e-7:3e-7:1e-7", "0.0000001 0.0000002 0.0000003"),
        ("0.5, 1/2, .50", "0.5"),
        ('[1,2],[3],none,"a,b:c"', '[1,2] [3] none "a,b:c"'),
        (np.array([0.1, 0.25]), "0.1 0.25"),
        ([True, None, Fraction(1, 3)], "true none 1/3"),
        (7, "7"),
    ],
)
def test_values(given, expected):
    assert expand_values("p", given) == expected.split()


def test_a_long_range_does_not_drift():
    assert [for_table(each) for each in expand_values("p", "0:1:0.001")] == [step / 1000 for step in range(1001)]


@pytest.mark.parametrize(
    "given, message",
    [
        ("0:1:0", "never gets"),
        ("1:0:0.1", "never gets"),
        ("0.1:0.9", "needs a step"),
        ("0:1:2:3", "FIRST:LAST:STEP"),
        ("0:1:1/0", "FIRST:LAST:STEP"),
        ("0:1e999999999:1", "FIRST:LAST:STEP"),
        ("1,,2", "missing"),
        ([], "missing"),
    ],
)
def test_bad_values(given, message):
    with pytest.raises(UsageError, match=message):
        expand_values("p", given)


def test_players_take_turns_and_do_not_multiply():
    grid = Grid.of({"p": "1,2"}, None, ["f(7, a=1:2, b=[1, 2], c=x,y)", "hedge(rate=0.1)"], [])
    assert grid.size == len(list(grid)) == 10
    assert grid.learners[1] == ("f(7, a=1, b=[1, 2], c=y)", {"a": "1", "c": "y"}, "f(7, b=[1, 2])")
    assert grid.learners[4] == ("hedge(rate=0.1)", {}, "hedge(rate=0.1)")
    with pytest.raises(UsageError, match="name the argument"):
        Grid.of({}, None, ["every(1:3)"], [])


@pytest.mark.parametrize(
    "params", [{"p": "0:1:1e-30"}, {"p": range(10**12)}, dict.fromkeys("pqr", "1:101"), dict.fromkeys("pq", "1:2000")]
)
def test_a_large_grid_is_refused(params):
    with pytest.raises(LimitError, match="--limit members"):
        Grid.of(params, None, [], [])
