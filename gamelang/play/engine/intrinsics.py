"""Small functions that only kernels and routines can call, written directly as LLVM instructions.

They share their arithmetic and random streams with the code generator, so a built-in player and a program in .game
get the same numbers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I1, I64, POINTER, VOID, Array, Code, Value
from gamelang.support.jit import emitted


def _intrinsic(returns: str) -> Callable[[Callable[..., Value]], emitted]:
    """Turns a function over the code generator's `Value`s into one that kernels call. `returns` is a Numba type."""

    def decorate(write: Callable[..., Value]) -> emitted:
        def emit(builder: ir.IRBuilder, *arguments: Any) -> Any:
            code = Code(builder)
            values = [code.value(argument) for argument in arguments]
            return write(*values).ir

        return emitted(returns, emit)

    return decorate


random_word = _intrinsic("int64")(numerics.random_word)
exp_of_nonpositive = _intrinsic("float64")(numerics.exp_of_nonpositive)


@_intrinsic("float64")
def sum_of(array: Value, count: Value) -> Value:
    """Returns the sum of an array's first `count` doubles, with the same rounding on every processor."""
    code = array.code
    pointer = code.builder.bitcast(array.ir, POINTER)
    return numerics.sum_of(Array(code, pointer, F64, "summed"), count)


@_intrinsic("float64")
def greater(left: Value, right: Value) -> Value:
    """Returns the greater of two numbers that are not NaN. Unlike `max`, it lets a loop be vectorised."""
    result = numerics.greater(left, right)
    result.ir.fastmath.add("nnan")
    return result


@_intrinsic("float64")
def uniform(key: Value, counter: Value) -> Value:
    """Returns the number in [0, 1) at the position `counter` of the random stream `key`."""
    return numerics.unit_interval(numerics.random_word(key, counter))


@_intrinsic("int64")
def hash_combine(key: Value, word: Value) -> Value:
    """Returns a 64-bit hash of a key and a word. The word may be a double."""
    return numerics.mix(key + numerics.mix(word.bits() + numerics.GOLDEN))


@_intrinsic("uint64")
def opaque_index(index: Value) -> Value:
    """Returns an index unchanged, but hidden from LLVM, which would vectorise its loop with slow gathers."""
    return index.opaque()


@_intrinsic("boolean")
def rarely(condition: Value) -> Value:
    """Returns a condition, and tells LLVM that it seldom holds."""
    code = condition.code
    return code.call("llvm.expect.i1", I1, condition, code.value(False))


@_intrinsic("int64")
def address_of(array: Value) -> Value:
    """Returns the address of an array's data."""
    return array.code.value(array.code.builder.ptrtoint(array.ir, I64))


@_intrinsic("int64")
def copy_bytes(target: Value, source: Value, size: Value) -> Value:
    """Copies `size` bytes from the address `source` to the address `target`. The two ranges must not overlap."""
    code = size.code
    pointers = [code.value(code.builder.inttoptr(address.ir, POINTER)) for address in (target, source)]
    is_volatile = code.value(I1(0))
    code.call("llvm.memcpy.p0.p0.i64", VOID, *pointers, size, is_volatile)
    return code.value(0)


@_intrinsic("int64")
def call_native(address: Value, words: Value) -> Value:
    """Makes a `Call`, given the two entries of its row in a `block.call_table`."""
    builder = address.code.builder
    function = builder.inttoptr(address.ir, ir.FunctionType(VOID, [I64]).as_pointer())
    builder.call(function, [words.ir])
    return address.code.value(0)
