"""What the searches for a game's states and for a program's positions share: a growing set of rows, and its driver.

The search is generated code. It explores rows in the order in which it found them, and returns when an array is full;
the driver makes room and calls it again, and it starts the current row afresh.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gamelang.language.codegen import native, numerics
from gamelang.language.codegen.emitter import I32, Array, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.unit import Routine
from gamelang.support.threads import in_background

# The words of the array "tally". The ones after these are each search's own.
EXPLORED, FOUND, INDEXED, FULL, OWN = range(5)
_LARGEST_DIRECT_INDEX = 2**25
_FIRST_CAPACITY = 2**12


class Search:
    """`groups` names the kinds of thing that are counted, the first being "rows"; each has its arrays, as
    name: (dtype, elements for each). `ranges` are those of a row's cells, if they are known."""

    def __init__(
        self,
        width: int,
        groups: dict[str, dict[str, tuple[type, int]]],
        ranges: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        self.width, self.groups = width, groups
        groups["rows"]["rows"] = (np.int64, width)
        sizes = [high - low + 1 for low, high in ranges] if ranges is not None and width <= 64 else [math.inf]
        self.direct_size = int(math.prod(sizes)) if math.prod(sizes) <= _LARGEST_DIRECT_INDEX else 0
        self._ranges = ranges or ()
        self.tally = np.zeros(OWN + 8, np.int64)
        self.status = np.zeros(native.STATUS_WORDS, np.int64)
        self.capacity = dict.fromkeys(groups, 0)
        self.arrays: dict[str, np.ndarray] = {
            name: np.empty((0, each), kind) for group in groups.values() for name, (kind, each) in group.items()
        }
        self._index = np.zeros(self.direct_size, np.int32)

    # Generating

    def need_room(self, code: Routine, group: str, used: Value) -> None:
        """Returns to the driver unless there is room for one more."""
        with code.if_(used >= code.number(f"{group} capacity"), rarely=True):
            self._leave(code, 1 + list(self.groups).index(group))

    def give_up(self, code: Routine) -> None:
        self._leave(code, -1)

    def _leave(self, code: Routine, reason: int) -> None:
        code.array("tally")[FULL] = reason
        code.go(code.failed)

    def catch_up(self, code: Routine) -> None:
        """Indexes the rows again, after the driver has made a larger index."""
        tally = code.array("tally")
        with code.for_(tally[FOUND], tally[INDEXED]) as number:
            self._slot(code, code.array("rows") + number * self.width)[0] = number + 1
        tally[INDEXED] = code.value(2**62)

    def heed_stop(self, code: Routine) -> None:
        with code.if_(code.array("status").watch(native.STOP).differs(0), rarely=True):
            code.go(code.failed)

    def number_of(self, code: Routine, row: Array) -> Value:
        """A row's number, which is the next one if it is new."""
        tally, slot = code.array("tally"), self._slot(code, row)
        with code.if_(slot[0].equals(0)):
            self.need_room(code, "rows", found := tally[FOUND])
            code.copy(code.array("rows") + found * self.width, row, self.width)
            slot[0] = tally[FOUND] = found + 1
        return slot[0] - 1

    def _slot(self, code: Routine, row: Array) -> Array:
        """Where the index has 1 + the row's number, or else the 0 that is to be replaced by it."""
        index = code.array("index", I32)
        if self.direct_size:
            position = code.value(0)
            for column, (low, high) in enumerate(self._ranges):
                position = position * (high - low + 1) + (row[column] - low)
            return index + position
        probe, done = code.variable(0), code.block()
        with code.for_(self.width) as cell:
            probe.value = numerics.mix(probe.value + numerics.GOLDEN + row[cell])
        probe.value &= code.number("index mask")
        with code.while_(lambda: index[probe.value].differs(0)):
            stored, differences = code.array("rows") + (index[probe.value] - 1) * self.width, code.variable(0)
            with code.for_(self.width) as cell:
                differences.value |= stored[cell] ^ row[cell]
            with code.if_(differences.value.equals(0)):
                code.go(done)
            probe.value = (probe.value + 1) & code.number("index mask")
        code.arrive(done)
        return index + probe.value

    # Running

    def run(
        self,
        compiled: CompiledCode,
        function: str,
        most: dict[str, int],
        watch: Callable[[], None],
        **given: np.ndarray,
    ) -> str | None:
        """Runs until it ends or fails. Gives the name of a group that has reached its `most`, if one has."""
        for group, capacity in self.capacity.items():
            if not capacity:
                self._grow(group, most[group])
        while True:
            self.tally[FULL] = 0
            numbers = {f"{group} capacity": capacity for group, capacity in self.capacity.items()}
            shared = {
                "tally": self.tally,
                "status": self.status,
                "index": self._index,
                "index mask": len(self._index) - 1,
            }
            call = compiled.bind(function, **self.arrays, **numbers, **shared, **given)  # type: ignore[arg-type]
            in_background([call], watch, lambda: self.status.put(native.STOP, 1))
            if not 0 < self.tally[FULL] <= len(self.groups):
                return None
            group = list(self.groups)[self.tally[FULL] - 1]
            if self.capacity[group] >= most[group]:
                return group
            self._grow(group, most[group])

    @property
    def gave_up(self) -> bool:
        return bool(self.tally[FULL] < 0)

    def _grow(self, group: str, most: int) -> None:
        used = self.capacity[group]
        row_size = max(1, sum(each for _, each in self.groups[group].values()))
        capacity = self.capacity[group] = min(most, max(4 * used, _FIRST_CAPACITY // row_size + 1))
        for name, (kind, each) in self.groups[group].items():
            larger: np.ndarray = np.empty((capacity, each), kind)  # pages that are never written take no memory
            larger[:used] = self.arrays[name]
            self.arrays[name] = larger
        if group == "rows" and not self.direct_size:
            self._index = np.zeros(2 ** (2 * capacity).bit_length(), np.int32)
            self.tally[INDEXED] = 0
