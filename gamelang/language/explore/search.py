"""A breadth-first search over rows of integers, which serves for a game's states and for a program's memories.

The search itself is generated code. It explores rows in the order in which it found them, and returns when one of its
arrays is full. `Search.run` then makes room and calls it again, and it starts the current row afresh.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gamelang.language.codegen import native, numerics
from gamelang.language.codegen.emitter import I32, Array, Value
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
_LARGEST_DIRECT_INDEX = 2**25
_FIRST_ELEMENTS = 2**12  # about how many elements a group has room for at first
_GROWTH = 4

MOST_ROWS = 2**31 - 2  # the index holds 1 + a row's number in 32 bits


class Search:
    """The growing arrays of one search, the code that looks rows up in them, and the driver that runs that code.

    A row's number is found through an *index*. That is a direct table if the rows have few possible values, and
    otherwise a hash table with linear probing.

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
        self._groups = {**groups, "rows": {**groups["rows"], "rows": (np.int64, width)}}
        self._capacity = dict.fromkeys(groups, 0)
        self.arrays: dict[str, np.ndarray] = {}
        for group in self._groups.values():
            for name, (dtype, elements) in group.items():
                self.arrays[name] = np.empty((0, elements), dtype)
        self.counters = np.zeros(_COUNTERS, np.int64)
        self.status = np.zeros(native.STATUS_WORDS, np.int64)

        self._ranges = ranges or ()
        self._direct_size = 0  # it stays 0 if the index is a hash table
        if ranges is not None and width <= _WIDEST_DIRECT_ROW:
            possible_rows = math.prod(high - low + 1 for low, high in ranges)
            if possible_rows <= _LARGEST_DIRECT_INDEX:
                self._direct_size = possible_rows
        self._index = np.zeros(self._direct_size, np.int32)

    # Generating the code

    def update_index(self, code: Routine) -> None:
        """Indexes the rows again if the driver has replaced the index. Every entry point must begin with this."""
        counters = code.array("counters")
        with code.for_(counters[FOUND], start=counters[_INDEXED]) as number:
            entry = number + 1
            self._index_entry(code, code.array("rows") + number * self.width)[0] = entry
        counters[_INDEXED] = code.value(_ALL_INDEXED)

    def number_of(self, code: Routine, row: Array) -> Value:
        """Returns the number of a row. A new row is added, with the next number."""
        counters = code.array("counters")
        entry = self._index_entry(code, row)
        with code.if_(entry[0].equals(0)):
            found = counters[FOUND]
            self.require_room(code, "rows", found)
            code.copy(code.array("rows") + found * self.width, row, self.width)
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

    def _index_entry(self, code: Routine, row: Array) -> Array:
        """Returns the entry of the index that holds 1 + the row's number, or the 0 that is to be replaced by that."""
        index = code.array("index", I32)
        if self._direct_size:
            position = code.value(0)
            for cell, (low, high) in enumerate(self._ranges):
                position = position * (high - low + 1) + (row[cell] - low)
            return index + position
        return index + self._probe(code, index, row)

    def _probe(self, code: Routine, index: Array, row: Array) -> Value:
        """Returns the first position, from the row's hash on, that is empty or holds the row."""
        position = code.variable(0)
        done = code.block()
        with code.for_(self.width) as cell:
            position.value = numerics.mix(position.value + numerics.GOLDEN + row[cell])
        position.value &= code.number("index mask")

        with code.while_(lambda: index[position.value].differs(0)):
            stored = code.array("rows") + (index[position.value] - 1) * self.width
            differences = code.variable(0)
            with code.for_(self.width) as cell:
                differences.value |= stored[cell] ^ row[cell]
            with code.if_(differences.value.equals(0)):
                code.go(done)
            position.value = (position.value + 1) & code.number("index mask")
        code.arrive(done)
        return position.value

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
            self._index = np.zeros_like(self._index)
        for name, array in self.arrays.items():
            self.arrays[name] = np.empty_like(array)
            if name == "rows":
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
        first_capacity = _FIRST_ELEMENTS // elements_per_item + 1
        capacity = min(most, max(_GROWTH * used, first_capacity))
        self._capacity[group] = capacity

        for name, (dtype, elements) in self._groups[group].items():
            larger: np.ndarray = np.empty((capacity, elements), dtype)  # pages that are never written take no memory
            larger[:used] = self.arrays[name]
            self.arrays[name] = larger

        if group == "rows" and not self._direct_size:
            self._index = np.zeros(2 ** (2 * capacity).bit_length(), np.int32)  # so it is never over half full
            self.counters[_INDEXED] = 0
