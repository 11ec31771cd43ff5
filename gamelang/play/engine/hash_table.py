"""A hash table for each run of a block, from 64-bit keys to positive integers, for use inside the play loop.

The tables use open addressing with linear probing. A routine cannot allocate, so one that fills a table half way asks
for a pause, and the table's owner calls `resize` from its `prepare`.
"""

import numpy as np

from gamelang.language.codegen import numerics
from gamelang.play.engine.state import State, Stateful
from gamelang.support.jit import I2, I3, U1, ByRun, kernel, routine

# The two words of an entry. A place whose value is 0 is empty.
KEY = 0
VALUE = 1


class HashTables(Stateful):
    """The tables of all the runs of a block.

    Args:
        runs: The number of runs.
        places: The size of each table, a power of two.

    Attributes:
        entries: int64 [run, place, 2], the KEY and the VALUE at each place. `resize` and `set_state` may replace this
            array, after which the calls that use it must be rebuilt.
        used: int64 [run], the number of keys in each table. The routine that adds a key must count it here.
    """

    state_fields = ("entries", "used")

    def __init__(self, runs: int, places: int) -> None:
        self.entries = np.zeros((runs, places, 2), np.int64)
        self.used = np.zeros(runs, np.int64)

    @property
    def places(self) -> int:
        """The size of each table."""
        return self.entries.shape[1]

    def is_half_full(self) -> bool:
        """Returns whether some run has filled half of its table, so that the tables should grow."""
        return bool(2 * self.used.max() >= self.places)

    def resize(self, places: int) -> None:
        """Moves the entries to larger tables, whose size `places` is a power of two."""
        entries = np.zeros((len(self.entries), places, 2), np.int64)
        _rehash(self.entries, entries)()
        self.entries = entries

    def items(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the run, the key and the value of every entry, as three arrays sorted by run and then by key."""
        run, place = np.nonzero(self.entries[:, :, VALUE])
        key, value = self.entries[run, place].T
        order = np.lexsort((key, run))
        return run[order], key[order], value[order]

    def set_state(self, state: State) -> None:
        places = state["entries"].shape[1]
        if places != self.places:
            self.entries = np.zeros((len(self.entries), places, 2), np.int64)
        super().set_state(state)
        keys_held = np.count_nonzero(self.entries[:, :, VALUE], axis=1)
        if places.bit_count() > 1 or (keys_held != self.used).any():
            raise ValueError("the saved state does not fit: a hash table is inconsistent")


@kernel
def find_place(entries: I3, run: int, key: int | np.int64) -> np.uint64:
    """Returns the place of a key in a run's table or, if the key is absent, the empty place where it belongs."""
    mask = np.uint64(entries.shape[1] - 1)
    place = (np.uint64(key) * np.uint64(numerics.GOLDEN) >> np.uint64(32)) & mask
    while entries[run, place, KEY] != key and entries[run, place, VALUE]:
        place = (place + np.uint64(1)) & mask
    return place


@routine
def count_keys(key: ByRun[U1], counts: ByRun[I2]) -> None:
    """Adds 1 to `counts[run, key[run]]` in each run. Keys that are small numbers need no hashing."""
    for run in range(len(key)):
        counts[run, key[run]] += 1


@routine
def _rehash(old: I3, new: I3) -> None:
    for run in range(len(old)):
        for old_place in range(old.shape[1]):
            if old[run, old_place, VALUE]:
                place = find_place(new, run, old[run, old_place, KEY])
                new[run, place, KEY] = old[run, old_place, KEY]
                new[run, place, VALUE] = old[run, old_place, VALUE]
