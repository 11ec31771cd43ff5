"""The hash tables of a block's runs, against Python's dicts."""

from collections import Counter

import numpy as np

from gamelang.play.engine.hash_table import KEY, VALUE, HashTables, find_place


def test_keys_keep_their_counts_as_the_tables_grow_and_are_restored():
    rng = np.random.default_rng(0)
    keys = rng.choice([-1, 0, 2**62, *rng.integers(-(2**63), 2**63, 60)], size=(400, 2))
    tables = HashTables(runs=2, places=2)
    for row in keys:
        for run, key in enumerate(row):
            entry = tables.entries[run, find_place(tables.entries, run, key)]
            tables.used[run] += entry[VALUE] == 0
            entry[KEY] = key
            entry[VALUE] += 1
        if tables.is_half_full():
            tables.resize(2 * tables.places)

    restored = HashTables(runs=2, places=2)
    restored.set_state(tables.get_state())
    expected = [(run, key, count) for run in (0, 1) for key, count in sorted(Counter(keys[:, run]).items())]
    assert list(zip(*restored.items(), strict=True)) == expected
    assert restored.places == 128
