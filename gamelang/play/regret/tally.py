"""Counts how often each run of a block has met each key, in memory that grows only with the keys that it meets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.play.engine.hash_table import KEY, VALUE, HashTables, count_keys, find_place
from gamelang.play.engine.intrinsics import opaque_index
from gamelang.play.engine.stage import PAUSE, Participant, Stage
from gamelang.play.engine.state import State
from gamelang.support import limits
from gamelang.support.jit import I1, I3, U1, ByRun, Call, routine

_MOST_DENSE = 2**14  # up to this many keys are counted in a plain array
_FIRST_PLACES = 256
_BYTES_PER_PLACE = 16


class Counts(NamedTuple):
    """Sparse counts: an entry for each key that a run has met, sorted by run and then by key."""

    run: np.ndarray
    key: np.ndarray
    times: np.ndarray

    def with_keys(self, key: np.ndarray) -> "Counts":
        """Returns the counts with a new key for each entry, sorted again."""
        order = np.lexsort((key, self.run))
        return Counts(self.run[order], key[order], self.times[order])

    def as_reading(self, first_run: int) -> np.ndarray:
        """Returns a block's counts as an observer's reading, for `join_counts`."""
        reading = np.empty(1, object)
        reading[0] = Counts(self.run + first_run, self.key, self.times)
        return reading


def join_counts(readings: np.ndarray, runs: int) -> Counts:
    """Joins the readings [stop, block] of a match. The field `run` of the result holds `stop * runs + run`."""
    parts = []
    for stop, blocks in enumerate(readings):
        parts += [(stop * runs + block.run, block.key, block.times) for block in blocks]
    return Counts(*map(np.concatenate, zip(*parts, strict=True)))


def tally_bytes(keys: int, stages: int) -> int:
    """Returns the most memory that one run's tally can need, given the numbers of possible keys and of stages."""
    if keys <= _MOST_DENSE:
        return 8 * keys
    return 4 * _BYTES_PER_PLACE * min(keys, stages)  # a table that has just grown is a quarter full


class Tally(Participant):
    """Counts one key in each run after every stage.

    Args:
        stage: The block of runs.
        key: uint64 [run], which holds the keys to count.
        keys: The number of possible keys. All keys are below it.
        key_calls: Calls that write `key`, which are made first.
    """

    state_fields = ("_dense", "_tables")

    def __init__(self, stage: Stage, key: np.ndarray, keys: int, key_calls: Sequence[Call] = ()) -> None:
        self._stage = stage
        self._key = key
        self._key_calls = key_calls
        self._dense = np.zeros((len(stage), keys if keys <= _MOST_DENSE else 0), np.int64)
        self._tables: HashTables | None = None
        if keys > _MOST_DENSE:
            self._require_room(_FIRST_PLACES)
            self._tables = HashTables(len(stage), _FIRST_PLACES)
            self._tables.resize(_FIRST_PLACES)  # compiles the resizing before play is timed
        self._build_calls()

    def prepare(self) -> None:
        if self._tables is not None and self._tables.is_half_full():
            self._require_room(2 * self._tables.places)
            self._tables.resize(2 * self._tables.places)
            self._build_calls()

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._build_calls()

    def counts(self) -> Counts:
        """Returns the counts so far."""
        if self._tables is not None:
            return Counts(*self._tables.items())
        run, key = np.nonzero(self._dense)
        return Counts(run, key, self._dense[run, key])

    def _require_room(self, places: int) -> None:
        limits.require("bytes", _BYTES_PER_PLACE * places * len(self._stage), "the tallies of play need {} bytes")

    def _build_calls(self) -> None:
        if self._tables is None:
            count = count_keys(self._key, self._dense)
        else:
            count = _count_hashed(self._key, self._tables.entries, self._tables.used, self._stage.clock)
        self.after = [*self._key_calls, count]


def state_action_keys(stage: Stage, seat: int) -> tuple[np.ndarray, list[Call]]:
    """Returns a seat's state-action pair in each run, uint64 [run], and the calls that write it after a stage."""
    if stage.game.states == 1:
        return stage.actions[seat], []
    state_action = np.zeros(len(stage), np.uint64)
    return state_action, [look_up(stage.game.state_action_start(seat), stage.state, stage.actions[seat], state_action)]


@routine
def look_up(table: I1, index: ByRun[U1], offset: ByRun[U1], result: ByRun[U1]) -> None:
    """Sets `result[run]` to `table[index[run]] + offset[run]`."""
    for run in range(len(result)):
        result[run] = np.uint64(table[opaque_index(index[run])]) + offset[run]


@routine
def _count_hashed(key: ByRun[U1], entries: ByRun[I3], used: ByRun[I1], clock: I1) -> None:
    """Counts each run's key in its hash table, and asks for a pause when a table is half full."""
    for run in range(len(key)):
        place = find_place(entries, run, np.int64(key[run]))
        if entries[run, place, VALUE] == 0:
            entries[run, place, KEY] = key[run]
            used[run] += 1
            if 2 * used[run] >= entries.shape[1]:
                clock[PAUSE] = 1
        entries[run, place, VALUE] += 1
