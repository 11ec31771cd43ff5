from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gamelang.arguments import plain, several


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pd.Index, iter])
@pytest.mark.parametrize("items", [["a", "b"], [1, 2], [0.5, 2.5], [True, False], []])
def test_every_container_gives_the_same_plain_items(container, items):
    found = several(container(items))
    assert found == items
    assert [type(item) for item in found] == [type(item) for item in items]


def test_one_item_is_not_taken_apart():
    for item in ["ab", Path("a.csv"), {"a": 1}, len, np.ndarray, 0]:
        assert several(item) == [item]
    assert several(None) == []
    assert several(range(2)) == [0, 1]
    assert type(several(np.array(3))[0]) is int


def test_plain_reaches_inside_lists_and_tuples():
    assert repr(plain([np.eye(2, dtype=int), (np.float64(1), np.str_("a"))])) == "[[[1, 0], [0, 1]], (1.0, 'a')]"
