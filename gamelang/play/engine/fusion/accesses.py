"""Works out where a stage's loads and stores go, and from that how best to keep each run's memory."""

import math
from collections import Counter
from typing import NamedTuple

from gamelang.play.engine.fusion.assembly import WORD, Function, Instruction
from gamelang.play.engine.fusion.flow import Flow
from gamelang.play.engine.fusion.layout import CLOCK, CannotFuse, Layout

_MOST_ALWAYS_INTERLEAVED = 64 * WORD

Word = tuple[int, int]
"""A buffer, and a number of bytes into a run's part of it."""


class Access(NamedTuple):
    """A load or a store.

    Attributes:
        instruction: The instruction.
        block: Its block.
        array: The number of its buffer, or the name of an array that is constant or on the stack.
        by_run: Whether it is in a run's own memory.
        constant: The constant part of its offset in bytes.
        factors: The other parts of the offset, as the factor of each of some values.
    """

    instruction: Instruction
    block: str
    array: int | str
    by_run: bool
    constant: int
    factors: dict[str, int]

    @property
    def is_store(self) -> bool:
        """Whether it is a store."""
        return self.instruction.opcode == "store"

    @property
    def word(self) -> Word | None:
        """The word of a run's own memory that it goes to, if that is always the same one."""
        return (self.array, self.constant) if self.by_run and isinstance(self.array, int) and not self.factors else None


class Offset(NamedTuple):
    """A number of bytes into an array, as a constant plus multiples of some values.

    Attributes:
        constant: The constant.
        uniform: The factor of each value that is the same in all lanes.
        varying: The factor of each other value.
    """

    constant: int
    uniform: dict[str, int]
    varying: dict[str, int]

    @property
    def step(self) -> int:
        """A number of which the difference between any two lanes' offsets is a multiple."""
        return math.gcd(*self.varying.values())


class Accesses:
    """The loads and stores of a stage.

    Attributes:
        flow: The stage's control flow.
        common: The words that stay the same in all runs if they start so, as a count of the stages does.
        may_pause: Whether the stage writes to the clock, which it does only to ask for a pause.
        overwritten: The words that every stage writes and none reads. Only the last stage need store them.
        interleaved: The buffers to interleave, each with whether the stage writes to it.
    """

    def __init__(self, function: Function, layout: Layout) -> None:
        self._layout = layout
        self._definitions = function.definitions()
        self._arrays: dict[str, int | str] = dict(zip(function.parameters, range(len(layout.buffers)), strict=False))
        self._arrays |= {name: name for name in function.constants}
        self._arrays |= {name: name for name, made in self._definitions.items() if made.opcode == "alloca"}
        self._all = {
            id(instruction): self._describe(instruction, name)
            for name, block in function.blocks.items()
            for instruction in block
            if instruction.opcode in ("load", "store")
        }
        self._own = [access for access in self._all.values() if access.by_run]

        # Suppose that all the words that could be common are, and drop those that then prove not to be.
        self.common = self._words_only_at_constant_offsets(is_store=True) & self._words(is_store=False)
        while True:
            loads = [access for access in self._own if not access.is_store and access.word not in self.common]
            self.flow = Flow(function, [load.instruction.name for load in loads])
            apart = {access.word for access in self._own if access.is_store and self._may_differ(access)}
            if self.common.isdisjoint(apart):
                break
            self.common -= apart

        self.may_pause = any(access.is_store and access.array == CLOCK for access in self._all.values())
        self.overwritten = self._find_overwritten()
        self.interleaved = self._choose_interleaved()

    def __getitem__(self, instruction: Instruction) -> Access:
        return self._all[id(instruction)]

    def offset(self, access: Access) -> Offset:
        """Returns the offset of a load or a store."""
        varying = self.flow.varying
        return Offset(
            access.constant,
            uniform={name: factor for name, factor in access.factors.items() if name not in varying},
            varying={name: factor for name, factor in access.factors.items() if name in varying},
        )

    def _describe(self, instruction: Instruction, block: str) -> Access:
        address = instruction.operands[-1].value
        array = self._array_of(address)
        by_run = self._layout.buffers[array].by_run if isinstance(array, int) else array in self._definitions
        return Access(instruction, block, array, by_run, *self._take_apart(address))

    def _array_of(self, address: str) -> int | str:
        found = set()
        seen = {address, "poison", "undef"}
        pending = [address]
        while pending:
            name = pending.pop()
            made = self._definitions.get(name)
            if made and made.opcode in ("add", "phi", "select", "freeze"):
                sources = {value for kind, value in made.operands if kind == "ptr"} - seen
                seen |= sources
                pending += sources
            else:
                found.add(name)
        if len(found) != 1 or not found <= self._arrays.keys():
            raise CannotFuse("an address that is not in one known array")
        return self._arrays[found.pop()]

    def _take_apart(self, address: str) -> tuple[int, dict[str, int]]:
        """Follows the sums and constant products that make up an offset."""
        constant = 0
        factors: Counter[str] = Counter()
        pending = [(address, 1)]
        while pending:
            name, factor = pending.pop()
            made = self._definitions.get(name)
            left, right = [each.value for each in made.operands] if made and len(made.operands) == 2 else ("", "")
            if name.lstrip("-").isdigit():
                constant += factor * int(name)
            elif made and made.opcode == "add":
                pending += [(left, factor), (right, factor)]
            elif made and made.opcode in ("mul", "shl") and right.isdigit():
                pending.append((left, factor * (int(right) if made.opcode == "mul" else 2 ** int(right))))
            elif name not in self._arrays:
                factors[name] += factor
        return constant, {name: factor for name, factor in factors.items() if factor}

    def _words(self, is_store: bool) -> set[Word]:
        return {access.word for access in self._own if access.word and access.is_store == is_store}

    def _words_only_at_constant_offsets(self, is_store: bool) -> set[Word]:
        """Returns the words that are stored, in the buffers that have no store (or no load) at a changing offset."""
        indexed = {access.array for access in self._own if access.factors and access.is_store == is_store}
        return {word for word in self._words(is_store=True) if word[0] not in indexed}

    def _may_differ(self, store: Access) -> bool:
        return store.block in self.flow.masked or store.instruction.operands[0].value in self.flow.varying

    def _find_overwritten(self) -> set[Word]:
        if self.may_pause:
            return set()  # any stage may be the last
        flow = self.flow
        written: dict[str, set[Word | None]] = {}  # by the end of each block, whichever way a run came
        for name in flow.order:
            before = [written[source] for source in flow.predecessors[name] if source in written] or [set()]
            stores = {access.word for access in self._own if access.is_store and access.block == name}
            written[name] = set.intersection(*before) | stores
        unread = self._words_only_at_constant_offsets(is_store=False) - self._words(is_store=False)
        return unread & written[flow.order[-1]]

    def _choose_interleaved(self) -> dict[int, bool]:
        """Interleaves a buffer if it is small, or is mostly used at offsets that are the same in all lanes."""
        in_loops = set().union(*self.flow.loops.values())
        chosen = {}
        for number, buffer in enumerate(self._layout.buffers):
            accesses = [each for each in self._own if each.array == number and each.word not in self.overwritten]
            aligned = [each for each in accesses if not self.offset(each).varying]
            is_small = buffer.size is not None and buffer.size <= _MOST_ALWAYS_INTERLEAVED
            is_swept = len(aligned) == len(accesses) or any(each.block in in_loops for each in aligned)
            has_common = any(word[0] == number for word in self.common)
            if accesses and (is_small or is_swept or has_common):
                chosen[number] = any(each.is_store for each in accesses)
        return chosen
