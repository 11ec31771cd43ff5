"""Structured code on top of llvmlite: values with operators, variables, arrays, branches and loops.

Nothing here computes. Each operation appends LLVM instructions to the function being written, and returns a `Value`
that stands for the result. So the order of Python's evaluation is the order of the generated instructions.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from llvmlite import ir

I1 = ir.IntType(1)
I32 = ir.IntType(32)
I64 = ir.IntType(64)
F64 = ir.DoubleType()
POINTER = ir.PointerType()
VOID = ir.VoidType()

Operand = Any  # a Value, or a Python number

_RARE_BRANCH_WEIGHTS = [1, 100_000]


# Constants are cached because each remembers its text, and making text is most of the cost of generating code.
@lru_cache(maxsize=4096)
def _integer(width: int, value: int) -> ir.Constant:
    signed = (value + 2**63) % 2**64 - 2**63
    return ir.Constant(ir.IntType(width), signed)


@lru_cache(maxsize=4096)
def _double(value: float) -> ir.Constant:
    return ir.Constant(F64, value + 0.0)  # the cache cannot tell −0.0 from 0.0, so both become 0.0


class Value:
    """A value in generated code, with Python's operators.

    Integers are signed and wrap, `/` is for doubles, and `>>` shifts zeros in. A Python number on the right takes the
    type of the left operand. Use `equals` and `differs` in place of `==` and `!=`. Any comparison with NaN is false.

    Attributes:
        code: The function being written.
        ir: The llvmlite value.
        type: Its llvmlite type.
    """

    def __init__(self, code: "Code", value: ir.Value) -> None:
        self.code = code
        self.ir = value
        self.type = value.type

    @staticmethod
    def _operator(for_integers: str, for_doubles: str = "") -> Callable[["Value", Operand], "Value"]:
        """Makes a binary operator from the names of two methods of llvmlite's builder."""

        def apply(self: "Value", other: Operand) -> "Value":
            emit = getattr(self.code.builder, for_doubles if self.type == F64 else for_integers)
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
    quotient = _operator("sdiv")  # rounds towards 0, as in C
    remainder = _operator("srem", "frem")

    def __invert__(self) -> "Value":
        return Value(self.code, self.code.builder.not_(self.ir))

    def to(self, kind: ir.Type) -> "Value":
        """Converts the number to another type. A double is rounded towards 0."""
        if self.type == kind:
            return self
        if kind == I1:
            return self.differs(0)

        builder = self.code.builder
        if self.type == F64:
            convert = builder.fptosi
        elif kind == F64:
            convert = builder.uitofp if self.type == I1 else builder.sitofp
        elif kind == I32:
            convert = builder.trunc
        else:
            convert = builder.zext if self.type == I1 else builder.sext
        return Value(self.code, convert(self.ir, kind))

    def opaque(self) -> "Value":
        """Returns the same integer, through an empty instruction that keeps LLVM from vectorising its loop."""
        identity = ir.FunctionType(I64, [I64])
        return Value(self.code, self.code.builder.asm(identity, "", "=r,0", [self.ir], side_effect=False))

    def bits(self) -> "Value":
        """Returns the value as a 64-bit word: the bits of a double, or an integer widened."""
        if self.type == F64:
            return Value(self.code, self.code.builder.bitcast(self.ir, I64))
        return self.to(I64)

    def from_bits(self, kind: ir.Type) -> "Value":
        """Undoes `bits`, for a value whose type was `kind`."""
        if kind == F64:
            return Value(self.code, self.code.builder.bitcast(self.ir, F64))
        return self.to(kind)


class Array:
    """A pointer in generated code. Indexing loads or stores an element, and adding an index moves the pointer.

    Attributes:
        element: The llvmlite type of the elements. Those of 32 bits are widened to 64 when they are loaded.
        name: LLVM is told that arrays with different names never overlap.
    """

    def __init__(self, code: "Code", pointer: ir.Value, element: ir.Type, name: str) -> None:
        self.code = code
        self.pointer = pointer
        self.element = element
        self.name = name

    def __add__(self, index: Operand) -> "Array":
        if isinstance(index, int) and index == 0:
            return self
        offset = self.code.value(index).ir
        pointer = self.code.builder.gep(self.pointer, [offset], inbounds=True, source_etype=self.element)
        return Array(self.code, pointer, self.element, self.name)

    def __getitem__(self, index: Operand) -> Value:
        load = self.code.builder.load((self + index).pointer, typ=self.element)
        load.set_metadata("tbaa", self.code.alias_tag(self.name))
        return Value(self.code, load).to(I64 if self.element == I32 else self.element)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        converted = self.code.value(value, self.element).to(self.element)
        store = self.code.builder.store(converted.ir, (self + index).pointer)
        store.set_metadata("tbaa", self.code.alias_tag(self.name))

    def view(self, element: ir.Type) -> "Array":
        """Returns the same memory, read as elements of another type."""
        return Array(self.code, self.pointer, element, self.name)

    def load_atomic(self, index: int) -> Value:
        """Loads a 64-bit element that another thread may change."""
        pointer = (self + index).pointer
        return Value(self.code, self.code.builder.load_atomic(pointer, "monotonic", align=8, typ=self.element))


class Variable:
    """A mutable local of the generated function."""

    def __init__(self, code: "Code", kind: ir.Type) -> None:
        self.code = code
        self.type = kind
        self.pointer = code.reserve(kind, 1)

    @property
    def value(self) -> Value:
        """Each read loads the variable, and each assignment stores it."""
        return Value(self.code, self.code.builder.load(self.pointer, typ=self.type))

    @value.setter
    def value(self, value: Operand) -> None:
        self.code.builder.store(self.code.value(value, self.type).ir, self.pointer)


class Code:
    """Writes into one LLVM function, through an llvmlite builder."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder
        self.module = builder.module
        self._alias_tags: dict[str, ir.MDValue] = {}

    def value(self, value: Operand, kind: ir.Type | None = None) -> Value:
        """Wraps an operand as a `Value`. A Python number becomes a constant of type `kind`, or else of its own type."""
        if isinstance(value, Value):
            return value
        if isinstance(value, ir.Value):
            return Value(self, value)

        if kind is None:
            kind = _type_of_number(value)
        if kind == F64:
            return Value(self, _double(float(value)))
        return Value(self, _integer(kind.width, int(value)))

    def reserve(self, kind: ir.Type, count: int) -> ir.Instruction:
        """Reserves stack space for `count` elements, once for each call of the function, and returns its address."""
        entry = self.builder.function.blocks[0]
        space = ir.AllocaInstr(entry, kind, ir.Constant(I64, count), "")
        space.type = POINTER
        entry.instructions.insert(0, space)
        if self.builder.block is entry:  # the insertion has shifted the builder's position
            self.builder.position_at_end(entry)
        return space

    def work_space(self, element: ir.Type, length: int) -> Array:
        """Reserves an array on the stack. It starts on a cache line, so that no vector straddles two."""
        space = self.reserve(element, length)
        space.align = 64
        return Array(self, space, element, "work space")

    def variable(self, start: Operand) -> Variable:
        """Makes a variable with a first value, whose type it takes."""
        start = self.value(start)
        variable = Variable(self, start.type)
        variable.value = start
        return variable

    def alias_tag(self, name: str) -> ir.MDValue:
        """Returns the metadata by which LLVM's type-based alias analysis tells the array `name` from the others."""
        if name not in self._alias_tags:
            zero = ir.Constant(I64, 0)
            root = self.module.add_metadata(["gamelang"])
            kind = self.module.add_metadata([name, root, zero])
            self._alias_tags[name] = self.module.add_metadata([kind, kind, zero])
        return self._alias_tags[name]

    def call(self, name: str, returns: ir.Type, *arguments: Value) -> Value:
        """Calls an LLVM intrinsic or a function of the C library."""
        function = self.module.globals.get(name)
        if function is None:
            signature = ir.FunctionType(returns, [argument.type for argument in arguments])
            function = ir.Function(self.module, signature, name)
        return Value(self, self.builder.call(function, [argument.ir for argument in arguments]))

    def select(self, condition: Value, yes: Operand, no: Operand) -> Value:
        """Chooses between two values without a branch."""
        yes = self.value(yes, no.type if isinstance(no, Value) else None)
        no = self.value(no, yes.type)
        return Value(self, self.builder.select(condition.ir, yes.ir, no.ir))

    def at_most(self, number: Value, bound: int) -> Value:
        """Returns an integer that is known to be from 0 to `bound`, in a form from which LLVM can see that."""
        return self.call("llvm.umin.i64", I64, number, self.value(bound))

    def block(self) -> ir.Block:
        """Makes an empty basic block, as a target for `go` and `arrive`."""
        return self.builder.append_basic_block()

    def go(self, target: ir.Block) -> None:
        """Jumps to a block. What is written next is unreachable."""
        self.builder.branch(target)
        self.builder.position_at_end(self.block())

    def arrive(self, target: ir.Block) -> None:
        """Falls through to a block, and goes on writing there."""
        self.builder.branch(target)
        self.builder.position_at_end(target)

    @contextmanager
    def if_(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        """Runs the body only if the condition holds. `rarely` tells LLVM to favour the other path."""
        inside = self.block()
        after = self.block()
        branch = self.builder.cbranch(condition.ir, inside, after)
        if rarely:
            branch.set_weights(_RARE_BRANCH_WEIGHTS)
        self.builder.position_at_end(inside)
        yield
        self.arrive(after)

    def cases(
        self, cases: Sequence[tuple[Callable[[], Value], Callable[[], None]]], otherwise: Callable[[], None]
    ) -> None:
        """Writes an if–elif–else chain. Each case is two functions, which write its condition and its body."""
        after = self.block()
        for condition, body in cases:
            with self.if_(condition()):
                body()
                self.go(after)
        otherwise()
        self.arrive(after)

    def switch(self, number: Value, bodies: Sequence[Callable[[], None]]) -> None:
        """Runs the body with a number, which must be that of one of them. Each is a function that writes the code."""
        blocks = [self.block() for _ in bodies]
        after = self.block()
        jump = self.builder.switch(number.ir, blocks[-1])
        for position, block in enumerate(blocks[:-1]):
            jump.add_case(_integer(64, position), block)
        for block, body in zip(blocks, bodies, strict=True):
            self.builder.position_at_end(block)
            body()
            self.builder.branch(after)
        self.builder.position_at_end(after)

    @contextmanager
    def while_(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Repeats the body while a condition holds. `condition` writes the test."""
        top = self.block()
        self.arrive(top)
        with self.if_(condition()):
            yield
            self.go(top)

    @contextmanager
    def for_(self, stop: Operand, start: Operand = 0) -> Iterator[Value]:
        """Repeats the body for each index from `start` up to, but not including, `stop`. Note their order."""
        if isinstance(stop, int) and isinstance(start, int) and stop - start == 1:
            yield self.value(start)
            return

        counter = self.variable(start)
        with self.while_(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = Value(self, self.builder.add(index.ir, _integer(64, 1), flags=["nsw"]))

    def copy(self, target: Array, source: Array, count: Operand) -> None:
        """Copies the first `count` elements of `source` to `target`."""
        with self.for_(count) as index:
            target[index] = source[index]

    def fill(self, target: Array, value: Operand, stop: Operand, start: Operand = 0) -> None:
        """Sets `target[start:stop]` to one value."""
        with self.for_(stop, start) as index:
            target[index] = value


def _type_of_number(number: float) -> ir.Type:
    if isinstance(number, float):
        return F64
    return I1 if isinstance(number, bool) else I64
