"""Grouping by counting gives what sorting does, whatever the keys."""

import numpy as np
import pytest

from gamelang.play.logs.columns import as_table
from gamelang.play.logs.grouping import Groups, count_keys, number_keys, positions_among


@pytest.mark.parametrize("values", [[0], [0, 1, 2], [3, 40], [-2, 0, 5], [0, 10**15], range(300)])
def test_groups_agree_with_sorting(values):
    random = np.random.default_rng(0)
    keys = random.choice(values, 1000)
    distinct, position, counts = np.unique(keys, return_inverse=True, return_counts=True)
    np.testing.assert_equal(number_keys(keys), (distinct, position, counts))
    np.testing.assert_equal(count_keys(keys), (distinct, counts))

    sequence = random.permutation(1000)
    groups = Groups.by(keys, sequence)
    assert groups.order.tolist() == sorted(sequence, key=lambda row: keys[row])
    assert np.diff(groups.start).tolist() == counts.tolist()

    known = distinct[::2].tolist()
    expected = [known.index(key) if key in known else -1 for key in keys]
    assert positions_among(np.array(known), keys).tolist() == expected


@pytest.mark.parametrize("kind", ["list", "array", "int64", "Int64", "category", "object"])
def test_labels_in_memory_come_in_order_of_appearance(kind):
    pandas = pytest.importorskip("pandas")
    values = [7, -1, 7, 3]
    column = values if kind == "list" else np.array(values) if kind == "array" else pandas.Series(values, dtype=kind)
    labels, positions = as_table({"x": column}, []).distinct("x")
    assert (labels, positions.tolist()) == ((7, -1, 3), [0, 1, 0, 2])
