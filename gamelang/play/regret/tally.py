"""Counts how often each run of a block has met each key, in memory that grows only with the keys that it meets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.play.engine.intrinsics import opaque_index
from gamelang.play.engine.stage import PAUSE, Participant, Stage
from gamelang.support import limits
from gamelang.support.jit import I1, I2, U1, Call, kernel, routine

_MOST_DENSE = 2**14
_FIRST_ROOM = 256
EMPTY = -1


class Counts(NamedTuple):
    """Sorted by run, then key."""

    run: np.ndarray
    key: np.ndarray
    times: np.ndarray


def tally_bytes(keys: int, stages: int) -> int:
    """What one run can come to need."""
    return 8 * keys if keys <= _MOST_DENSE else 64 * min(keys, stages)


class Tally(Participant):
    """After each stage it makes the calls `keying`, then counts `key`, which is below `keys`."""

    def __init__(self, stage: Stage, key: np.ndarray, keys: int, keying: Sequence[Call] = ()) -> None:
        self._stage, self._key, self._keying = stage, key, keying
        self._used = np.zeros(len(stage), np.int64)
        self._keys: np.ndarray | None = None  # a hash table for each run; with few keys, a key is its own place
        self._counts = np.zeros((len(stage), keys if keys <= _MOST_DENSE else 0), np.int64)
        self.after = [*keying, _count(key, self._counts)]
        if keys > _MOST_DENSE:
            self._make_room(_FIRST_ROOM)

    def prepare(self) -> None:
        if self._keys is not None and 2 * self._used.max() >= self._keys.shape[1]:
            self._make_room(2 * self._keys.shape[1])

    def counts(self) -> Counts:
        run, place = np.nonzero(self._counts)
        if self._keys is None:
            return Counts(run, place, self._counts[run, place])
        key = self._keys[run, place]
        order = np.lexsort((key, run))
        return Counts(run[order], key[order], self._counts[run, place][order])

    def _make_room(self, room: int) -> None:
        limits.require("bytes", 16 * room * len(self._stage), "the tallies of play need {} bytes")
        keys, counts = np.full((len(self._stage), room), EMPTY), np.zeros((len(self._stage), room), np.int64)
        _move(keys[:0] if self._keys is None else self._keys, self._counts, keys, counts)()
        self._keys, self._counts = keys, counts
        self.after = [*self._keying, _count_hashed(self._key, keys, counts, self._used, self._stage.clock)]


def column_slots(stage: Stage) -> tuple[np.ndarray, list[Call]]:
    """P2's slot in each run, and the calls that keep it up to date."""
    if stage.game.states == 1:
        return stage.actions[1], []
    slots = np.zeros(len(stage), np.uint64)
    return slots, [looked_up(stage.game.dynamics.column_start, stage.state, stage.actions[1], slots)]


@routine
def looked_up(table: I1, index: U1, offset: U1, result: U1) -> None:
    for run in range(len(result)):
        result[run] = np.uint64(table[opaque_index(index[run])]) + offset[run]


@routine
def _count(key: U1, counts: I2) -> None:
    for run in range(len(key)):
        counts[run, key[run]] += 1


@kernel
def place_of(key: np.int64, keys: I2, run: int) -> np.int64:
    """Where a run's hash table has the key, or else has room for it. Its size is a power of two."""
    last = keys.shape[1] - 1
    place = (key * -0x61C8864680B583EB >> 32) & last
    while keys[run, place] != key and keys[run, place] != EMPTY:
        place = (place + 1) & last
    return place


@routine
def _count_hashed(key: U1, keys: I2, counts: I2, used: I1, clock: I1) -> None:
    for run in range(len(key)):
        place = place_of(np.int64(key[run]), keys, run)
        counts[run, place] += 1
        if keys[run, place] == EMPTY:
            keys[run, place] = key[run]
            used[run] += 1
            if 2 * used[run] >= keys.shape[1]:
                clock[PAUSE] = 1


@routine
def _move(old_keys: I2, old_counts: I2, keys: I2, counts: I2) -> None:
    for run in range(old_keys.shape[0]):
        for old in range(old_keys.shape[1]):
            if old_keys[run, old] != EMPTY:
                place = place_of(old_keys[run, old], keys, run)
                keys[run, place], counts[run, place] = old_keys[run, old], old_counts[run, old]
