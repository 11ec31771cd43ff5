"""How the columns of `--by` become categories, and numbers become bands."""

import numpy as np
import pytest

import gamelang
from gamelang.play.logs.columns import as_table
from gamelang.play.logs.contexts import read_contexts
from gamelang.support.errors import UsageError

RANDOM = np.random.default_rng(0)


def contexts_of(values, bands=None):
    return read_contexts(as_table({"x": values}, []), ["x"], bands)


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.normal(size=1000),
        RANDOM.lognormal(0, 6, 1000),
        1e12 + RANDOM.integers(500, size=1000),
        np.maximum(0, RANDOM.normal(-1, 1, 1000)).round(2),
        np.minimum(100, RANDOM.normal(115, 10, 1000)),
        RANDOM.normal(size=1000) * 1e-200,
    ],
)
def test_every_number_lies_in_the_band_that_names_it(values):
    category, columns, (note,) = contexts_of(values)
    assert 2 <= category.max() + 1 <= 10 and np.bincount(category).min() > 0
    assert f"{category.max() + 1} bands" in note
    for value, label in zip(values, columns["x"][category], strict=True):
        if label.startswith("("):
            low, high = map(float, label[1:-1].split(","))
            assert low < value <= high
        else:
            assert (value > float(label[2:])) == label.startswith(">")


def test_bands_are_of_about_equal_size():
    assert np.bincount(contexts_of(RANDOM.normal(size=1000), bands=4).category) == pytest.approx([250] * 4, rel=0.15)


@pytest.mark.parametrize(
    ("values", "bands", "count"),
    [
        (np.arange(960) % 24, None, 24),
        (np.arange(960) % 24, 4, 4),
        (np.arange(1000) % 100, None, 10),
        (np.arange(1000) % 100, 0, 100),
        (np.arange(1000) % 3 / 4, None, 3),
    ],
)
def test_small_sets_of_codes_stay_categories(values, bands, count):
    assert contexts_of(values, bands).category.max() + 1 == count


def test_a_word_among_measurements_is_named():
    (note,) = contexts_of(["n/a", *map(str, range(50))]).notes
    assert "row 0" in note and "`n/a` is not a number" in note


def test_a_threshold_in_a_measurement_is_found():
    heat = RANDOM.uniform(-1, 1, 2000)
    log = {"heat": heat, "pick": ["A"] * 2000, "A": np.zeros(2000), "B": heat}
    assert gamelang.audit(log, chose="pick", rewards="A,B", by="heat").out_of_sample.mean == pytest.approx(0.25, 0.1)
    for bands in 1, -1, 2.5:
        with pytest.raises(UsageError, match="band"):
            gamelang.audit(log, chose="pick", rewards="A,B", by="heat", bands=bands)
