"""An LLVM module under construction: its entry points, their arguments and their errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from gamelang.language.codegen import native
from gamelang.language.codegen.emitter import F64, I1, I32, I64, POINTER, VOID, Array, Code, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.ir import terms
from gamelang.language.ir.terms import Fail
from gamelang.language.ir.types import BOOL, REAL, Type

_LONGEST_INLINE_DATA = 256
_LONGEST_OPTIMISED_SOURCE = 1_500_000
_BYTE = ir.IntType(8)
_ELEMENTS = {"float64": F64, "int64": I64, "int32": I32}


def machine_type(kind: Type) -> ir.Type:
    return F64 if kind is REAL else I1 if kind is BOOL else I64


def cell_type(kind: Type) -> ir.Type:
    return F64 if kind is REAL else I64


class Unit:
    def __init__(self) -> None:
        self.module = ir.Module()
        self.arguments: dict[str | int, str | np.ndarray] = {}
        self.failures: dict[Fail, int] = {}
        self.warnings: dict[terms.Warn, int] = {}
        self.functions: dict[terms.Function, ir.Function] = {}
        self.slots: dict[object, int] = {}  # of the frame
        self.data: dict[int, tuple[object, Any]] = {}
        self.has_weights = False  # loops over weights are over ten times slower until they are optimised
        self._frames: list[ir.Instruction] = []
        self._frame_bytes = ir.Constant(I64, 0)  # known only at the end, like the size of each frame

    @contextmanager
    def entry(self, name: str) -> Iterator["Routine"]:
        """A `void name(int64 *words)`."""
        function = ir.Function(self.module, ir.FunctionType(VOID, [POINTER]), name)
        routine = Routine(self, function)
        self._frames.append(routine.frame.pointer)
        routine.call(
            "llvm.memset.p0.i64", VOID, *map(routine.value, (routine.frame.pointer, _BYTE(0), self._frame_bytes, False))
        )
        routine["stack"] = routine.address_of_stack()
        yield routine
        routine.builder.ret_void()
        routine.builder.position_at_end(routine.failed)
        routine.array("status")[native.FAILED_ROW] = routine["row"]
        routine.builder.ret_void()

    def compiled(self, effort: int, brief: bool = False) -> CompiledCode:
        """Code that will run only briefly is not optimised, unless it has weights or that could change a power."""
        self._frame_bytes.constant = 8 * len(self.slots)
        for frame in self._frames:
            frame.operands = [ir.Constant(I64, len(self.slots))]
        source = str(self.module)
        if brief and not self.has_weights and "llvm.pow" not in source:
            effort = 0
        engine = native.machine_code(source, effort if len(source) < _LONGEST_OPTIMISED_SOURCE else 0)
        recurses = any(function.recursive for function in self.functions)
        return CompiledCode(engine, list(self.arguments.values()), list(self.failures), recurses)


class Routine(Code):
    """A function of a unit. It shares a *frame* of named words with the functions that it calls."""

    def __init__(self, unit: Unit, function: ir.Function) -> None:
        super().__init__(ir.IRBuilder(function.append_basic_block()))
        function.attributes.add("nounwind")
        self.unit, self.words = unit, function.args[0]
        self.frame = Array(self, function.args[1] if len(function.args) > 1 else self.reserve(I64, 1), I64, "frame")
        self.failed = self.block()
        self._arguments: dict[str | int, ir.Value] = {}
        self._slots: dict[object, Array] = {}
        # Arguments are read in the first block, so that no loop reads them again.
        self.arrive(self.block())

    def _slot(self, slot: object) -> Array:
        if slot not in self._slots:
            with self.builder.goto_entry_block():
                self._slots[slot] = self.frame + self.unit.slots.setdefault(slot, len(self.unit.slots))
        return self._slots[slot]

    def __getitem__(self, slot: object) -> Value:
        return self._slot(slot)[0]

    def __setitem__(self, slot: object, value: Value | int) -> None:
        self._slot(slot)[0] = value

    def set_area(self, area: str, cells: Array) -> None:
        self._slot(("area", area)).holding(POINTER)[0] = Value(self, cells.pointer)

    def area(self, area: str) -> Array:
        pointer = self._slot(("area", area)).holding(POINTER)[0]
        return Array(self, pointer.ir, I64, "memory" if area == "shared" else area)

    def address_of_stack(self) -> Value:
        return self.value(self.builder.ptrtoint(self.reserve(I64, 1), I64))

    def _word(self, key: str | int, argument: str | np.ndarray, kind: ir.Type) -> ir.Value:
        if key not in self._arguments:
            self.unit.arguments.setdefault(key, argument)
            index = ir.Constant(I64, list(self.unit.arguments).index(key))
            with self.builder.goto_entry_block():
                self._arguments[key] = self.builder.load(
                    self.builder.gep(self.words, [index], source_etype=I64), typ=kind
                )
        return self._arguments[key]

    def number(self, name: str) -> Value:
        """An argument that is an integer."""
        return self.value(self._word(name, name, I64))

    def array(self, name: str, element: ir.Type = I64) -> Array:
        """An argument that is an array."""
        return Array(self, self._word(name, name, POINTER), element, name)

    def constant(self, values: Sequence[Any] | np.ndarray, element: ir.Type = I64) -> Array:
        """Data. A short list goes into the code, where LLVM can see it; the rest is passed by address."""
        if id(values) not in self.unit.data:
            self.unit.data[id(values)] = (values, self._stored(values, element))
        data = self.unit.data[id(values)][1]
        if isinstance(data, np.ndarray):
            return Array(self, self._word(id(data), data, POINTER), _ELEMENTS[data.dtype.name], "constant")
        return Array(self, data, element, "constant")

    def _stored(self, values: Sequence[Any] | np.ndarray, element: ir.Type) -> Any:
        if isinstance(values, np.ndarray):
            return np.ascontiguousarray(values)
        array = np.array(values, np.float64 if element == F64 else np.int64)
        if len(array) > _LONGEST_INLINE_DATA:
            return array
        kind = ir.ArrayType(element, len(array))
        data = ir.GlobalVariable(self.module, kind, f"data{len(self.unit.data)}")
        data.initializer, data.global_constant, data.linkage, data.type = kind(array.tolist()), True, "private", POINTER
        return data

    def fail(self, failure: Fail, *values: Value) -> None:
        """Reports an error and leaves. The values are those of the terms in its message."""
        assert len(values) <= terms.MOST_SHOWN
        status = self.array("status")
        status[native.FAILURE] = 1 + self.unit.failures.setdefault(failure, len(self.unit.failures))
        for index, value in enumerate(values):
            status[native.VALUES + index] = value.bits()
        self.go(self.failed)

    def fail_if(self, condition: Value, failure: Fail, *values: Value) -> None:
        with self.if_(condition, rarely=True):
            self.fail(failure, *values)
