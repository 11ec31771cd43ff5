"""A breadth-first search over rows of integers, which serves for a game's states and for a program's memories.

The search itself is generated code. It explores rows in the order in which it found them, and returns when one of its
arrays is full. `Search.run` then makes room and calls it again, and it starts the current row afresh.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gamelang.language.codegen import native, numerics
from gamelang.language.codegen.emitter import I32, I64, Array, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.unit import Routine
from gamelang.support.threads import in_background

# The entries of the array "counters".
EXPLORED = 0  # rows whose successors are all known
FOUND = 1  # rows
_INDEXED = 2  # the first row that the index lacks
_EXIT_REASON = 3  # 1 + the number of the group that is full, or _GAVE_UP, or 0
FIRST_FREE_COUNTER = 4  # this and the entries after it are for the code that uses the search
_COUNTERS = FIRST_FREE_COUNTER + 8

_GAVE_UP = -1
_ALL_INDEXED = 2**62
_WIDEST_DIRECT_ROW = 64
_WIDEST_PACKED_ROW = 256
_LARGEST_DIRECT_INDEX = 2**25
_FIRST_ELEMENTS = 2**12  # about how many elements a group has room for at first
_GROWTH = 4
# Copying is slow, and pages that are never written take no memory. So a group of many elements jumps to very many.
_MANY_ELEMENTS = 2**18
_VERY_MANY_ELEMENTS = 2**26
_MOST_KEY_VALUES = 2**63

MOST_ROWS = 2**31 - 2  # the index holds 1 + a row's number in 32 bits


class Search:
    """The growing arrays of one search, the code that looks rows up in them, and the driver that runs that code.

    A row's number is found through an *index*. That is a direct table if the rows have few possible values, and
    otherwise a hash table with linear probing. Where the ranges of the cells are known, that works on *keys*: copies of
    the rows that are packed into a word or a few, and so are more often in the processor's cache.

    Attributes:
        width: The number of cells in a row.
        arrays: By name, [capacity, elements]. The array "rows" holds the rows themselves.
        counters: int64, the counts that last from one call of the generated code to the next.
        status: The generated code's array for errors, as `native` describes.
    """

    def __init__(
        self,
        width: int,
        groups: dict[str, dict[str, tuple[type, int]]],
        ranges: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        """Makes a search that has found nothing yet.

        Args:
            width: The number of cells in a row.
            groups: For each kind of item that is counted, the arrays that grow with it, as name: (dtype, elements for
                each item). The first group is "rows".
            ranges: The least and greatest value of each cell of a row, if they are known.
        """
        self.width = width
        self._ranges = ranges or ()
        self._direct_size = 0  # it stays 0 if the index is a hash table
        if ranges is not None and width <= _WIDEST_DIRECT_ROW:
            possible_rows = math.prod(high - low + 1 for low, high in ranges)
            if possible_rows <= _LARGEST_DIRECT_INDEX:
                self._direct_size = possible_rows
        self._index = np.zeros(self._direct_size, np.int32)

        # The cells that each word of a key holds. There are none if the rows are their own keys.
        self._packing = _packing(self._ranges) if width <= _WIDEST_PACKED_ROW and not self._direct_size else []
        self._key_width = len(self._packing) or width
        own_arrays = {"rows": (np.int64, width), "keys": (np.int64, len(self._packing))}
        self._groups = {**groups, "rows": {**groups["rows"], **own_arrays}}
        if not self._direct_size:
            self._groups["index"] = {}
        self._capacity = dict.fromkeys(self._groups, 0)
        self.arrays: dict[str, np.ndarray] = {}
        for group in self._groups.values():
            for name, (dtype, elements) in group.items():
                self.arrays[name] = np.empty((0, elements), dtype)
        self.counters = np.zeros(_COUNTERS, np.int64)
        self.status = np.zeros(native.STATUS_WORDS, np.int64)

    # Generating the code

    def update_index(self, code: Routine) -> None:
        """Indexes the rows again if the driver has replaced the index. Every entry point must begin with this."""
        counters = code.array("counters")
        with code.for_(counters[FOUND], start=counters[_INDEXED]) as number:
            if self._direct_size:
                entry = self._direct_entry(code, code.array("rows") + number * self.width)
            else:
                entry = self._hashed_entry(code, self._stored_key(code, number))
            entry[0] = number + 1
        counters[_INDEXED] = code.value(_ALL_INDEXED)

    def number_of(self, code: Routine, row: Array) -> Value:
        """Returns the number of a row. A new row is added, with the next number."""
        counters = code.array("counters")
        key = self._pack(code, row) if self._packing else row
        entry = self._direct_entry(code, row) if self._direct_size else self._hashed_entry(code, key)
        with code.if_(entry[0].equals(0)):
            found = counters[FOUND]
            self.require_room(code, "rows", found)
            if not self._direct_size:
                self.require_room(code, "index", found)
            code.copy(code.array("rows") + found * self.width, row, self.width)
            if self._packing:
                code.copy(self._stored_key(code, found), key, self._key_width)
            now_found = found + 1
            entry[0] = now_found
            counters[FOUND] = now_found
        return entry[0] - 1

    def require_room(self, code: Routine, group: str, used: Value) -> None:
        """Returns to the driver unless a group that has `used` items has room for one more."""
        with code.if_(used >= code.number(f"{group} capacity"), rarely=True):
            self._exit(code, 1 + list(self._groups).index(group))

    def give_up(self, code: Routine) -> None:
        """Ends the search, and makes `gave_up` true."""
        self._exit(code, _GAVE_UP)

    def exit_if_stopped(self, code: Routine) -> None:
        """Returns to the driver if that has asked for a stop, as on Ctrl-C or at the time limit."""
        with code.if_(code.array("status").load_atomic(native.STOP).differs(0), rarely=True):
            code.go(code.failed)

    def _exit(self, code: Routine, reason: int) -> None:
        code.array("counters")[_EXIT_REASON] = reason
        code.go(code.failed)

    def _direct_entry(self, code: Routine, row: Array) -> Array:
        """Returns the entry of the index that holds 1 + the row's number, or the 0 that is to be replaced by that."""
        return code.array("index", I32) + self._as_one_number(code, row, range(self.width))

    def _as_one_number(self, code: Routine, row: Array, cells: Sequence[int]) -> Value:
        """Reads some cells of a row as the digits of a number, each in the base that its range needs."""
        number = code.value(0)
        for cell in cells:
            low, high = self._ranges[cell]
            number = number * (high - low + 1) + (row[cell] - low)
        return number

    def _pack(self, code: Routine, row: Array) -> Array:
        key = Array(code, code.reserve(I64, self._key_width), I64, "key")
        for word, cells in enumerate(self._packing):
            key[word] = self._as_one_number(code, row, cells)
        return key

    def _stored_key(self, code: Routine, number: Value) -> Array:
        return code.array("keys" if self._packing else "rows") + number * self._key_width

    def _hashed_entry(self, code: Routine, key: Array) -> Array:
        """As `_direct_entry`. It is the first entry, from the key's hash on, that is empty or holds the key."""
        index = code.array("index", I32)
        position = code.variable(0)
        done = code.block()
        with code.for_(self._key_width) as word:
            position.value = numerics.mix(position.value + numerics.GOLDEN + key[word])
        position.value &= code.number("index mask")

        with code.while_(lambda: index[position.value].differs(0)):
            stored = self._stored_key(code, index[position.value] - 1)
            differences = code.variable(0)
            with code.for_(self._key_width) as word:
                differences.value |= stored[word] ^ key[word]
            with code.if_(differences.value.equals(0)):
                code.go(done)
            position.value = (position.value + 1) & code.number("index mask")
        code.arrive(done)
        return index + position.value

    # Running the code

    def run(
        self,
        compiled: CompiledCode,
        function: str,
        most: dict[str, int],
        watch: Callable[[], None],
        **given: np.ndarray,
    ) -> str | None:
        """Calls a generated function, making room as it asks, until it ends, fails, gives up or reaches a limit.

        Args:
            compiled: The generated code.
            function: The name of its entry point.
            most: The limit on the number of items in each group.
            watch: Is called now and then while the code runs, to report progress.
            given: The function's other arguments.

        Returns:
            The name of the group that has reached its limit, or None.
        """
        most = {**most, "index": most["rows"]}
        for group, capacity in self._capacity.items():
            if capacity == 0:
                self._grow(group, most[group])

        while True:
            self.counters[_EXIT_REASON] = 0
            call = compiled.bind(function, **self._arguments(), **given)
            in_background([call], watch, lambda: self.status.put(native.STOP, 1))

            reason = self.counters[_EXIT_REASON]
            if reason <= 0:
                return None
            full_group = list(self._groups)[reason - 1]
            if self._capacity[full_group] >= most[full_group]:
                return full_group
            self._grow(full_group, most[full_group])

    def rewind(self, rows: int) -> None:
        """Prepares to search again, with the first `rows` rows already found, so that they keep their numbers.

        The other arrays are replaced, so views of the last search's results stay as they are.
        """
        has_extra_rows = self.counters[FOUND] > rows
        self.counters[:] = 0
        self.counters[FOUND] = rows
        self.status[:] = 0
        if has_extra_rows:
            self._index = np.zeros(len(self._index), np.int32)
        for name, array in self.arrays.items():
            self.arrays[name] = np.empty_like(array)
            if name in ("rows", "keys"):
                self.arrays[name][:rows] = array[:rows]

    @property
    def gave_up(self) -> bool:
        """Whether the last run ended in `give_up`."""
        return bool(self.counters[_EXIT_REASON] == _GAVE_UP)

    def _arguments(self) -> dict[str, np.ndarray | int]:
        return {
            **self.arrays,
            **{f"{group} capacity": capacity for group, capacity in self._capacity.items()},
            "counters": self.counters,
            "status": self.status,
            "index": self._index,
            "index mask": len(self._index) - 1,
        }

    def _grow(self, group: str, most: int) -> None:
        """Enlarges the arrays of a group, to at most `most` items."""
        used = self._capacity[group]
        elements_per_item = max(1, sum(elements for _, elements in self._groups[group].values()))
        is_large = group != "index" and used * elements_per_item >= _MANY_ELEMENTS
        least_elements = _VERY_MANY_ELEMENTS if is_large else _FIRST_ELEMENTS
        capacity = min(most, max(1, _GROWTH * used, least_elements // elements_per_item))
        self._capacity[group] = capacity

        for name, (dtype, elements) in self._groups[group].items():
            larger: np.ndarray = np.empty((capacity, elements), dtype)
            larger[:used] = self.arrays[name]
            self.arrays[name] = larger

        if group == "index":
            self._index = np.zeros(2 ** (2 * capacity - 1).bit_length(), np.int32)  # so it is never over half full
            self.counters[_INDEXED] = 0


def _packing(ranges: Sequence[tuple[int, int]]) -> list[list[int]]:
    """Shares out the cells of a row among words, each of which takes as many as fit."""
    words: list[list[int]] = []
    values = math.inf
    for cell, (low, high) in enumerate(ranges):
        values *= high - low + 1
        if values > _MOST_KEY_VALUES:
            words.append([])
            values = high - low + 1
        words[-1].append(cell)
    return words
