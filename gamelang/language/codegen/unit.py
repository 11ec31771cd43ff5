"""An LLVM module under construction: its functions, their arguments, their shared frame and their errors.

The *frame* is a block of named 64-bit words on the stack of an entry point, which the functions that it calls share.
It starts as zeros. `routine[key]` reads or writes one word, and these keys are in use:

    "row"                the run or state to report with an error
    "steps"              how many more steps the stage may take
    "epoch"              rises whenever something that a term may read has changed
    "epoch of", f        the epoch at which the `let` f was last worked out; ("value of", f) holds its value
    "time of", term      1 + the `t` at which a term of `t` alone was last worked out, with its value likewise
    "key", "draws"       the random stream, and the number of draws so far
    "input", name        a value that terms read, such as the state or the clock
    "area", name         the address of an area that terms read or write, such as the memory
    "depth", "stack"     the depth of recursion, and where the stack began
    "result"             what the last function returned
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from gamelang.language.codegen import native
from gamelang.language.codegen.emitter import F64, I1, I32, I64, POINTER, VOID, Array, Code, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.ir import terms
from gamelang.language.ir.shapes import MemberSpans
from gamelang.language.ir.terms import Fail
from gamelang.language.ir.types import BOOL, REAL, Type

_LONGEST_INLINE_DATA = 256  # elements
_LONGEST_OPTIMISED_SOURCE = 1_500_000  # characters
_MOST_SHALLOW_STACK_WORDS = 2**13
_BYTE = ir.IntType(8)
_ELEMENT_TYPES = {"float64": F64, "int64": I64, "int32": I32}


def machine_type(kind: Type) -> ir.Type:
    """Returns the LLVM type of a value of this type."""
    if kind is REAL:
        return F64
    return I1 if kind is BOOL else I64


def cell_type(kind: Type) -> ir.Type:
    """Returns the LLVM type in which a value of this type is stored. It always has 64 bits."""
    return F64 if kind is REAL else I64


class Unit:
    """Collects generated functions, and all that they refer to, until they are compiled together.

    Attributes:
        arguments: The words that every entry point takes, in order: a name, or an array of constant data.
        failures: The number of each error that the code can report.
        warnings: The number of each warning, which is its index in the argument "warnings".
        functions: The LLVM function of each `let` that is called.
        frame_indices: The index of each word of the frame.
        constants: By the `id` of a list or array: that object, to keep it alive, and where its data is stored.
        has_weights: Whether some loop runs over weights. Such loops are over ten times slower until optimised.
        stack_words: The size of the arrays that its functions keep on the stack.
    """

    def __init__(self) -> None:
        self.module = ir.Module()
        self.arguments: dict[str | int, str | np.ndarray] = {}
        self.failures: dict[Fail, int] = {}
        self.warnings: dict[terms.Warn, int] = {}
        self.functions: dict[terms.Function, ir.Function] = {}
        self.frame_indices: dict[object, int] = {}
        self.constants: dict[int, tuple[object, Any]] = {}
        self.has_weights = False
        self.stack_words = 0

        # The size of the frame is known only at the end, when `compile` writes it into these.
        self._frames: list[ir.Instruction] = []
        self._frame_bytes = ir.Constant(I64, 0)

    @contextmanager
    def entry(self, name: str) -> Iterator["Routine"]:
        """Adds an entry point `void name(int64 *words)`, and yields the routine into which to write its body."""
        function = ir.Function(self.module, ir.FunctionType(VOID, [POINTER]), name)
        routine = Routine(self, function)
        self._frames.append(routine.frame.pointer)
        memset_arguments = (routine.frame.pointer, _BYTE(0), self._frame_bytes, False)
        routine.call("llvm.memset.p0.i64", VOID, *map(routine.value, memset_arguments))
        routine["stack"] = routine.address_of_stack()

        yield routine
        routine.builder.ret_void()

        routine.builder.position_at_end(routine.failed)
        routine.array("status")[native.FAILED_ROW] = routine["row"]
        routine.builder.ret_void()

    def compile(self, effort: int, brief: bool = False, keep: bool = False) -> CompiledCode:
        """Compiles the unit to machine code.

        Args:
            effort: LLVM's level of optimisation. A very long module is never optimised.
            brief: The code will run only briefly. It is then not optimised, unless it has weights, or has a power,
                whose last digit optimisation may change.
            keep: Whether to keep the code in the cache, for later processes.
        """
        frame_words = len(self.frame_indices)
        self._frame_bytes.constant = 8 * frame_words
        for frame in self._frames:
            frame.operands = [ir.Constant(I64, frame_words)]

        source = str(self.module)
        if brief and not self.has_weights and "llvm.pow" not in source:
            effort = 0
        if len(source) >= _LONGEST_OPTIMISED_SOURCE:
            effort = 0
        return CompiledCode(
            engine=native.machine_code(source, effort, keep),
            source=source,
            arguments=list(self.arguments.values()),
            failures=list(self.failures),
            recurses=self.stack_words > _MOST_SHALLOW_STACK_WORDS or any(each.recursive for each in self.functions),
        )


class Routine(Code):
    """Writes one function of a unit. An entry point makes the frame, and any other function takes it as an argument.

    Attributes:
        words: The pointer to the unit's arguments.
        frame: The frame.
        failed: The block by which the function leaves early, as after an error.
        members: For each template that is being written, the number of its member; see `shapes`.
    """

    def __init__(self, unit: Unit, function: ir.Function) -> None:
        super().__init__(ir.IRBuilder(function.append_basic_block()))
        function.attributes.add("nounwind")
        self.unit = unit
        self.words = function.args[0]
        frame = function.args[1] if len(function.args) > 1 else self.reserve(I64, 1)
        self.frame = Array(self, frame, I64, "frame")
        self.failed = self.block()
        self.members: dict[terms.Local, Value] = {}
        self._loaded_arguments: dict[str | int, ir.Value] = {}
        self._frame_addresses: dict[object, Array] = {}

        # The first block is kept for reading arguments, so that no loop reads them again.
        self.arrive(self.block())

    # The frame

    def __getitem__(self, key: object) -> Value:
        return self._frame_word(key)[0]

    def __setitem__(self, key: object, value: Value | int) -> None:
        self._frame_word(key)[0] = value

    def set_area(self, area: str, cells: Array) -> None:
        """Makes the area of this name start at `cells`."""
        self._frame_word(("area", area)).view(POINTER)[0] = Value(self, cells.pointer)

    def area(self, area: str) -> Array:
        """Returns the cells of an area, as int64."""
        pointer = self._frame_word(("area", area)).view(POINTER)[0]
        alias_name = "memory" if area == "shared" else area  # those two lie in one array
        return Array(self, pointer.ir, I64, alias_name)

    def address_of_stack(self) -> Value:
        """Returns an address in this call's part of the stack, as an integer."""
        return self.value(self.builder.ptrtoint(self.reserve(I64, 1), I64))

    def _frame_word(self, key: object) -> Array:
        if key not in self._frame_addresses:
            index = self.unit.frame_indices.setdefault(key, len(self.unit.frame_indices))
            with self.builder.goto_entry_block():
                self._frame_addresses[key] = self.frame + index
        return self._frame_addresses[key]

    # Arguments

    def number(self, name: str) -> Value:
        """Returns the integer that the caller gives under this name."""
        return self.value(self._argument(name, name, I64))

    def array(self, name: str, element: ir.Type = I64) -> Array:
        """Returns the array that the caller gives under this name."""
        return Array(self, self._argument(name, name, POINTER), element, name)

    def constant(self, values: Sequence[Any] | np.ndarray, element: ir.Type = I64) -> Array:
        """Returns an array of constant data. A NumPy array keeps its own type of element.

        A short list goes into the code, where LLVM can see it. Other data is passed by address.
        """
        if id(values) not in self.unit.constants:
            self.unit.constants[id(values)] = (values, self._store_constant(values, element))
        _, data = self.unit.constants[id(values)]

        if isinstance(data, np.ndarray):
            pointer = self._argument(id(data), data, POINTER)
            return Array(self, pointer, _ELEMENT_TYPES[data.dtype.name], "constant")
        return Array(self, data, element, "constant")

    def _argument(self, key: str | int, argument: str | np.ndarray, kind: ir.Type) -> ir.Value:
        """Returns one word of the arguments, which is added to the unit at its first use."""
        if key not in self._loaded_arguments:
            self.unit.arguments.setdefault(key, argument)
            index = ir.Constant(I64, list(self.unit.arguments).index(key))
            with self.builder.goto_entry_block():
                address = self.builder.gep(self.words, [index], source_etype=I64)
                self._loaded_arguments[key] = self.builder.load(address, typ=kind)
        return self._loaded_arguments[key]

    def _store_constant(self, values: Sequence[Any] | np.ndarray, element: ir.Type) -> Any:
        """Returns a NumPy array to pass by address, or a new global of the module."""
        if isinstance(values, np.ndarray):
            return np.ascontiguousarray(values)
        array = np.array(values, np.float64 if element == F64 else np.int64)
        if len(array) > _LONGEST_INLINE_DATA:
            return array

        kind = ir.ArrayType(element, len(array))
        data = ir.GlobalVariable(self.module, kind, f"data{len(self.unit.constants)}")
        data.initializer = kind(array.tolist())
        data.global_constant = True
        data.linkage = "private"
        data.type = POINTER
        return data

    # Errors

    def fail(self, failure: Fail, *values: Value) -> None:
        """Reports an error and leaves the function. `values` are those of the terms in the error's message."""
        assert len(values) <= terms.MOST_SHOWN
        status = self.array("status")
        number = self.unit.failures.setdefault(failure, len(self.unit.failures))
        status[native.FAILURE] = 1 + number
        if isinstance(failure.span, MemberSpans):
            status[native.MEMBER] = self.members[failure.span.member]
        for index, value in enumerate(values):
            status[native.VALUES + index] = value.bits()
        self.go(self.failed)

    def fail_if(self, condition: Value, failure: Fail, *values: Value) -> None:
        """Reports an error and leaves the function, if the condition holds."""
        with self.if_(condition, rarely=True):
            self.fail(failure, *values)
