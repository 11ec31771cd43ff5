"""Structured code on top of llvmlite: values with operators, variables, arrays, branches and loops."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from llvmlite import ir

I1, I32, I64 = map(ir.IntType, (1, 32, 64))
F64, POINTER, VOID = ir.DoubleType(), ir.PointerType(), ir.VoidType()
Operand = Any  # a Value, or a Python number


@lru_cache(maxsize=4096)
def _integer(width: int, value: int) -> ir.Constant:
    """A constant remembers its text, and making text is most of the cost of generating code."""
    return ir.Constant(ir.IntType(width), (value + 2**63) % 2**64 - 2**63)


@lru_cache(maxsize=4096)
def _double(value: float) -> ir.Constant:
    return ir.Constant(F64, value + 0.0)


class Value:
    """Integers are signed and wrap; `/` is for doubles, and `>>` shifts zeros in."""

    def __init__(self, code: "Code", value: ir.Value) -> None:
        self.code, self.ir, self.type = code, value, value.type

    @staticmethod
    def _operator(whole: str, real: str = "") -> Callable[["Value", Operand], "Value"]:
        def apply(self: "Value", other: Operand) -> "Value":
            emit = getattr(self.code.builder, real if self.type == F64 else whole)
            return Value(self.code, emit(self.ir, self.code.value(other, self.type).ir))

        return apply

    @staticmethod
    def _comparison(sign: str) -> Callable[["Value", Operand], "Value"]:
        def apply(self: "Value", other: Operand) -> "Value":
            builder = self.code.builder
            emit = builder.fcmp_ordered if self.type == F64 else builder.icmp_signed
            return Value(self.code, emit(sign, self.ir, self.code.value(other, self.type).ir))

        return apply

    __add__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __mul__ = _operator("mul", "fmul")
    __truediv__ = _operator("", "fdiv")
    __and__ = _operator("and_")
    __or__ = _operator("or_")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")
    quotient = _operator("sdiv")
    remainder = _operator("srem", "frem")

    def __invert__(self) -> "Value":
        return Value(self.code, self.code.builder.not_(self.ir))

    def to(self, kind: ir.Type) -> "Value":
        """The same number as another type."""
        if self.type == kind:
            return self
        if kind == I1:
            return self.differs(0)
        if F64 in (self.type, kind):
            name = "fptosi" if self.type == F64 else "uitofp" if self.type == I1 else "sitofp"
        else:
            name = "trunc" if kind == I32 else "zext" if self.type == I1 else "sext"
        return Value(self.code, getattr(self.code.builder, name)(self.ir, kind))

    def opaque(self) -> "Value":
        """The same integer, by an empty instruction that keeps LLVM from vectorising the loop that it is in."""
        return Value(self.code, self.code.builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [self.ir], False))

    def bits(self) -> "Value":
        return Value(self.code, self.code.builder.bitcast(self.ir, I64)) if self.type == F64 else self.to(I64)

    def from_bits(self, kind: ir.Type) -> "Value":
        return Value(self.code, self.code.builder.bitcast(self.ir, F64)) if kind == F64 else self.to(kind)


class Array:
    """Arrays with different names never overlap, which LLVM is told. 32-bit elements are read as 64-bit."""

    def __init__(self, code: "Code", pointer: ir.Value, element: ir.Type, name: str) -> None:
        self.code, self.pointer, self.element, self.name = code, pointer, element, name

    def __add__(self, index: Operand) -> "Array":
        if isinstance(index, int) and index == 0:
            return self
        offset = self.code.value(index).ir
        pointer = self.code.builder.gep(self.pointer, [offset], inbounds=True, source_etype=self.element)
        return Array(self.code, pointer, self.element, self.name)

    def holding(self, element: ir.Type) -> "Array":
        return Array(self.code, self.pointer, element, self.name)

    def __getitem__(self, index: Operand) -> Value:
        load = self.code.builder.load((self + index).pointer, typ=self.element)
        load.set_metadata("tbaa", self.code.alias_tag(self.name))
        return Value(self.code, load).to(I64 if self.element == I32 else self.element)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        stored = self.code.value(value, self.element).to(self.element)
        self.code.builder.store(stored.ir, (self + index).pointer).set_metadata("tbaa", self.code.alias_tag(self.name))

    def watch(self, index: int) -> Value:
        """An element that another thread may change."""
        return Value(self.code, self.code.builder.load_atomic((self + index).pointer, "monotonic", 8, typ=self.element))


class Variable:
    def __init__(self, code: "Code", kind: ir.Type) -> None:
        self.code, self.type, self.pointer = code, kind, code.reserve(kind, 1)

    @property
    def value(self) -> Value:
        return Value(self.code, self.code.builder.load(self.pointer, typ=self.type))

    @value.setter
    def value(self, value: Operand) -> None:
        self.code.builder.store(self.code.value(value, self.type).ir, self.pointer)


class Code:
    """Writes into one function, through a builder."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder, self.module = builder, builder.module
        self._alias_tags: dict[str, ir.MDValue] = {}

    def value(self, value: Operand, kind: ir.Type | None = None) -> Value:
        if isinstance(value, Value):
            return value
        if isinstance(value, ir.Value):
            return Value(self, value)
        kind = kind or (F64 if isinstance(value, float) else I1 if isinstance(value, bool) else I64)
        return Value(self, _double(float(value)) if kind == F64 else _integer(kind.width, int(value)))

    def reserve(self, kind: ir.Type, count: int) -> ir.Instruction:
        """Room on the stack."""
        entry = self.builder.function.blocks[0]
        room = ir.AllocaInstr(entry, kind, ir.Constant(I64, count), "")
        room.type = POINTER
        entry.instructions.insert(0, room)
        if self.builder.block is entry:
            self.builder.position_at_end(entry)
        return room

    def variable(self, start: Operand) -> Variable:
        start = self.value(start)
        variable = Variable(self, start.type)
        variable.value = start
        return variable

    def alias_tag(self, name: str) -> ir.MDValue:
        if name not in self._alias_tags:
            zero = ir.Constant(I64, 0)
            kind = self.module.add_metadata([name, self.module.add_metadata(["gamelang"]), zero])
            self._alias_tags[name] = self.module.add_metadata([kind, kind, zero])
        return self._alias_tags[name]

    def call(self, name: str, returns: ir.Type, *arguments: Value) -> Value:
        """An LLVM intrinsic or a function of the C library."""
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return Value(self, self.builder.call(function, [argument.ir for argument in arguments]))

    def select(self, condition: Value, yes: Operand, no: Operand) -> Value:
        yes = self.value(yes, no.type if isinstance(no, Value) else None)
        return Value(self, self.builder.select(condition.ir, yes.ir, self.value(no, yes.type).ir))

    def block(self) -> ir.Block:
        return self.builder.append_basic_block()

    def go(self, target: ir.Block) -> None:
        """Jumps. What is written next is unreachable."""
        self.builder.branch(target)
        self.builder.position_at_end(self.block())

    def arrive(self, target: ir.Block) -> None:
        self.builder.branch(target)
        self.builder.position_at_end(target)

    @contextmanager
    def if_(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        inside, after = self.block(), self.block()
        branch = self.builder.cbranch(condition.ir, inside, after)
        if rarely:
            branch.set_weights([1, 100_000])
        self.builder.position_at_end(inside)
        yield
        self.arrive(after)

    def cases(
        self, cases: Sequence[tuple[Callable[[], Value], Callable[[], None]]], otherwise: Callable[[], None]
    ) -> None:
        after = self.block()
        for condition, body in cases:
            with self.if_(condition()):
                body()
                self.go(after)
        otherwise()
        self.arrive(after)

    @contextmanager
    def while_(self, condition: Callable[[], Value]) -> Iterator[None]:
        self.arrive(top := self.block())
        with self.if_(condition()):
            yield
            self.go(top)

    @contextmanager
    def for_(self, stop: Operand, start: Operand = 0) -> Iterator[Value]:
        if isinstance(stop, int) and isinstance(start, int) and stop - start == 1:
            yield self.value(start)
            return
        counter = self.variable(start)
        with self.while_(lambda: counter.value < stop):
            yield (index := counter.value)
            counter.value = Value(self, self.builder.add(index.ir, _integer(64, 1), flags=["nsw"]))

    def copy(self, target: Array, source: Array, count: Operand) -> None:
        with self.for_(count) as index:
            target[index] = source[index]

    def fill(self, target: Array, value: Operand, stop: Operand, start: Operand = 0) -> None:
        with self.for_(stop, start) as index:
            target[index] = value
