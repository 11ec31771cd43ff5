"""Writes the loads and stores of several runs at once.

Gathering a word for each lane is slow, so it is the last resort. Most of a run's arrays are *interleaved*: the loop
works on a copy in which the same word of the runs in one vector lies side by side. A small table is read into vectors,
and each lane picks from those.
"""

from collections.abc import Callable
from typing import NamedTuple

from gamelang.play.engine.fusion.accesses import Offset
from gamelang.play.engine.fusion.assembly import BYTES, WORD, Operand
from gamelang.play.engine.fusion.layout import CannotFuse
from gamelang.play.engine.fusion.writer import ALL, Value, Writer, integer
from gamelang.support.native import machine

_MOST_CHOICES = 16  # of a run's own words, among which to choose by comparing
_WINDOW = 16  # the words from which one instruction can pick
_MOST_WINDOWS = 4
_PICK = "llvm.x86.avx512.vpermi2var.q.512"
_PICKED_LANES = 8


class Array(NamedTuple):
    """Memory that the function reaches.

    Attributes:
        pointer: The name of its address. If it is interleaved, that is the address of this vector's runs.
        size: Its bytes, or those of one run's part.
        by_run: Whether each run has its own part.
        interleaved: Whether those parts are interleaved. Otherwise they follow one another.
    """

    pointer: str
    size: Value
    by_run: bool = False
    interleaved: bool = False


class Memory:
    """Writes loads and stores.

    Args:
        writer: Where to write.
        value: Gives the new function's value for an operand of the old one.
        runs: The run in each lane.

    Attributes:
        is_sparse: Whether the code that is being written is seldom reached, and so by few lanes at a time.
    """

    def __init__(self, writer: Writer, value: Callable[[Operand], Value], runs: Value) -> None:
        self._writer = writer
        self._value = value
        self._runs = runs
        self.is_sparse = False
        self._lanes = writer.lanes
        self._can_pick = "+avx512f" in machine.host().features

    def load(self, kind: str, array: Array, offset: Offset, mask: Value) -> Value:
        """Writes a load in the lanes of a mask. The others get any value."""
        writer = self._writer
        self._check(kind, array, offset)
        if not offset.varying and (array.interleaved or not array.by_run):
            return self._load_at(kind, array, self._common_part(offset))

        choices = self._choices(kind, array, offset)
        if array.interleaved and 0 < len(choices) <= _MOST_CHOICES:
            position = self._position(offset)
            result = self._load_at(kind, array, integer(choices[0]))
            for number, choice in enumerate(choices[1:], 1):
                is_chosen = writer.binary("icmp eq", position, integer(number))
                result = writer.select(is_chosen, self._load_at(kind, array, integer(choice)), result)
            return result

        if self._can_pick and not array.by_run:
            if 0 < len(choices) <= _MOST_WINDOWS * _WINDOW:
                return self._from_table(kind, array, choices, self._position(offset))
            if offset.step == BYTES[kind] == WORD:
                return self._from_window(kind, array, offset, mask)
        return self._gather(kind, array, offset, mask)

    def load_common(self, kind: str, array: Array, offset: int) -> Value:
        """Writes a load of a word that is the same in all runs."""
        return self._writer.emit(kind, False, f"load {kind}, {self.address(array, integer(offset))}")

    def store(self, value: Value, array: Array, offset: Offset, mask: Value) -> None:
        """Writes a store to a run's own memory, in the lanes of a mask."""
        writer = self._writer
        self._check(value.type, array, offset)
        value = writer.spread(value)
        choices = self._choices(value.type, array, offset)
        if array.interleaved and not offset.varying:
            self._store_at(value, array, self._common_part(offset), mask)
        elif array.interleaved and 0 < len(choices) <= _MOST_CHOICES:
            position = writer.freeze(self._position(offset))
            for number, choice in enumerate(choices):
                is_chosen = writer.both(mask, writer.binary("icmp eq", position, integer(number)))
                self._store_at(value, array, integer(choice), is_chosen)
        elif self.is_sparse and mask.varies:
            addresses = self._addresses(array, offset)
            with writer.for_each_lane(mask) as lane:
                writer.lines.append(f"store {writer.lane_of(value, lane)}, {writer.lane_of(addresses, lane)}")
        else:
            function = f"llvm.masked.scatter.v{self._lanes}{_suffix(value.type)}.v{self._lanes}p0"
            addresses = self._addresses(array, offset)
            writer.call(function, Value("void", ""), value, addresses, _alignment(value.type), writer.spread(mask))

    def _check(self, kind: str, array: Array, offset: Offset) -> None:
        if kind not in BYTES or (array.interleaved and (BYTES[kind] != WORD or offset.constant % WORD)):
            raise CannotFuse(f"a {kind} in this part of memory")

    # Addresses

    def _sum(self, start: int, factors: dict[str, int], divisor: int = 1) -> Value:
        writer = self._writer
        total = integer(start)
        for name, factor in factors.items():
            product = writer.binary("mul", self._value(Operand("i64", name)), integer(factor // divisor))
            total = writer.binary("add", product, total)
        return total

    def _common_part(self, offset: Offset) -> Value:
        return self._sum(offset.constant, offset.uniform)

    def _choices(self, kind: str, array: Array, offset: Offset) -> range:
        """Returns all the offsets that a lane may have, or none if they are not known."""
        if offset.uniform or not offset.varying or not array.size.text.isdigit():
            return range(0)
        return range(offset.constant % offset.step, int(array.size.text) - BYTES[kind] + 1, offset.step)

    def _position(self, offset: Offset) -> Value:
        """Returns the position of each lane's offset among the choices."""
        return self._sum(offset.constant // offset.step, offset.varying, offset.step)

    def address(self, array: Array, offset: Value) -> Value:
        """Returns the address at an offset or, in an interleaved array, that of the first lane's word."""
        if array.interleaved:
            offset = self._writer.binary("mul", offset, integer(self._lanes))
        return self._writer.emit("ptr", offset.varies, f"getelementptr i8, ptr {array.pointer}, {offset}")

    def _addresses(self, array: Array, offset: Offset, mask: Value = ALL) -> Value:
        """Returns the address of each lane of a mask. The others get their first word, which is safe to read."""
        writer = self._writer
        within = writer.binary("add", self._common_part(offset), self._sum(0, offset.varying))
        within = writer.spread(writer.select(mask, within, integer(0)))
        if array.interleaved:
            lanes = writer.integers(range(0, WORD * self._lanes, WORD))
            within = writer.binary("add", writer.binary("mul", within, integer(self._lanes)), lanes)
        elif array.by_run:
            within = writer.binary("add", within, writer.binary("mul", self._runs, array.size))
        return writer.emit("ptr", True, f"getelementptr i8, ptr {array.pointer}, {within}")

    # The ways to load and store

    def _load_at(self, kind: str, array: Array, offset: Value) -> Value:
        # With no claim on alignment, LLVM is free to move the load out of the loop.
        whole_type = self._writer.value(kind, varies=array.interleaved).whole_type
        return self._writer.emit(kind, array.interleaved, f"load {whole_type}, {self.address(array, offset)}, align 1")

    def _store_at(self, value: Value, array: Array, offset: Value, mask: Value) -> None:
        if mask != ALL:
            value = self._writer.select(mask, value, self._load_at(value.type, array, offset))
        self._writer.lines.append(f"store {value}, {self.address(array, offset)}, align {WORD}")

    def _gather(self, kind: str, array: Array, offset: Offset, mask: Value) -> Value:
        writer = self._writer
        zeros = writer.value(kind, "zeroinitializer")
        if self.is_sparse and mask.varies:
            addresses = self._addresses(array, offset)
            result = writer.variable(kind, True)
            writer.set(result, zeros)
            with writer.for_each_lane(mask) as lane:
                loaded = writer.emit(kind, False, f"load {kind}, {writer.lane_of(addresses, lane)}, align 1")
                is_lane = writer.binary("icmp eq", writer.integers(range(self._lanes)), lane)
                writer.set(result, writer.select(is_lane, loaded, writer.get(result)))
            return writer.get(result)

        function = f"llvm.masked.gather.v{self._lanes}{_suffix(kind)}.v{self._lanes}p0"
        addresses = self._addresses(array, offset, mask)
        return writer.call(function, writer.value(kind), addresses, _alignment(kind), writer.spread(ALL), zeros)

    def _from_table(self, kind: str, array: Array, choices: range, position: Value) -> Value:
        """Reads every choice, which LLVM then does only once for the whole loop, and picks each lane's."""
        writer = self._writer
        words = [self._to_word(self._load_at(kind, array, integer(choice))) for choice in choices]
        result = integer(0)
        for first in range(0, len(words), _WINDOW):
            table = "zeroinitializer"
            for index, word in enumerate(words[first : first + _WINDOW]):
                table = writer.emit("", False, f"insertelement <{_WINDOW} x i64> {table}, {word}, i64 {index}").text
            is_reached = writer.binary("icmp uge", position, integer(first)) if first else ALL
            result = writer.select(is_reached, self._pick(table, position), result)
        return self._from_word(result, kind)

    def _from_window(self, kind: str, array: Array, offset: Offset, mask: Value) -> Value:
        """Picks from the next few words after the offset's common part, if every lane's word is among those."""
        writer = self._writer
        position = writer.freeze(self._sum(0, offset.varying, WORD))
        start = self._common_part(offset)

        # Near the end of the array, the window starts earlier.
        is_known = array.size.text.isdigit()
        if not is_known or int(array.size.text) < _WINDOW * WORD:
            return self._gather(kind, array, offset, mask)
        last_start = integer(int(array.size.text) - _WINDOW * WORD)
        window_start = writer.call("llvm.umin.i64", Value("i64", ""), start, last_start)
        skipped = writer.binary("ashr", writer.binary("sub", start, window_start), integer(3))
        position = writer.binary("add", position, skipped)

        result = writer.variable(kind, True)
        apart = writer.name()
        done = writer.name()
        is_outside = writer.both(mask, writer.binary("icmp uge", position, integer(_WINDOW)))
        writer.jump_if(writer.any(is_outside), apart)
        window = writer.emit("", False, f"load <{_WINDOW} x i64>, {self.address(array, window_start)}, align {WORD}")
        writer.set(result, self._from_word(self._pick(window.text, position), kind))
        writer.lines += [f"br label {done}", f"{apart[1:]}:"]
        writer.set(result, self._gather(kind, array, offset, mask))
        writer.begin(done)
        return writer.get(result)

    def _pick(self, table: str, position: Value) -> Value:
        """Returns, in each lane, the word of a table whose index is the last four bits of the position."""
        writer = self._writer

        def part(vector: str, first: int) -> Value:
            indices = ", ".join(f"i32 {first + lane}" for lane in range(_PICKED_LANES))
            text = f"shufflevector {vector}, {vector}, <{_PICKED_LANES} x i32> <{indices}>"
            return writer.emit(f"<{_PICKED_LANES} x i64>", False, text)

        low, high = (part(f"<{_WINDOW} x i64> {table}", first) for first in (0, _PICKED_LANES))
        result = writer.value("i64", "poison")
        insert = f"llvm.vector.insert.v{self._lanes}i64.v{_PICKED_LANES}i64"
        for first in range(0, self._lanes, _PICKED_LANES):
            picked = writer.call(_PICK, low._replace(text=""), low, part(str(position), first), high)
            result = writer.call(insert, writer.value("i64"), result, picked, integer(first))
        return result

    def _to_word(self, value: Value) -> Value:
        return self._writer.cast("bitcast" if BYTES[value.type] == WORD else "zext", value, "i64")

    def _from_word(self, word: Value, kind: str) -> Value:
        return self._writer.cast("bitcast" if BYTES[kind] == WORD else "trunc", word, kind)


def _alignment(kind: str) -> Value:
    """The argument of a gather or scatter that LLVM 20 needs. LLVM 22 reads it too, and turns it into an attribute."""
    return Value("i32", str(BYTES[kind]))


def _suffix(kind: str) -> str:
    return "f64" if kind == "double" else kind
