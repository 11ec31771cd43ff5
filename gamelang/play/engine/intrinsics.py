"""Functions that only kernels and routines can call. They share the code generator's arithmetic and streams."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I1, I64, POINTER, VOID, Array, Code, Value
from gamelang.support.jit import emitted


def _intrinsic(returns: str) -> Callable[[Callable[..., Value]], emitted]:
    def decorate(write: Callable[..., Value]) -> emitted:
        def emit(builder: ir.IRBuilder, *arguments: Any) -> Any:
            return write(*map(Code(builder).value, arguments)).ir

        return emitted(returns, emit)

    return decorate


random_word = _intrinsic("int64")(numerics.random_word)
exp_of_nonpositive = _intrinsic("float64")(numerics.exp_of_nonpositive)


@_intrinsic("float64")
def sum_of(array: Value, count: Value) -> Value:
    """Of an array's first `count` doubles, with the same rounding on every processor."""
    code = array.code
    return numerics.sum_of(Array(code, code.builder.bitcast(array.ir, POINTER), F64, "summed"), count)


@_intrinsic("float64")
def greater(left: Value, right: Value) -> Value:
    """Of two numbers that are not NaN. Unlike `max`, it lets a loop be vectorised."""
    result = numerics.greater(left, right)
    result.ir.fastmath.add("nnan")
    return result


@_intrinsic("float64")
def uniform(key: Value, counter: Value) -> Value:
    """A stream's number in [0, 1) at any position."""
    return numerics.unit_interval(numerics.random_word(key, counter))


@_intrinsic("int64")
def hash_combine(key: Value, word: Value) -> Value:
    """A 64-bit hash of both. The word may be a double."""
    return numerics.mix(key + numerics.mix(word.bits() + numerics.GOLDEN))


@_intrinsic("uint64")
def opaque_index(index: Value) -> Value:
    """An index as it is, but hidden from LLVM, which would vectorise its loop with gathers, slower than loads."""
    return index.opaque()


@_intrinsic("int64")
def address_of(array: Value) -> Value:
    return array.code.value(array.code.builder.ptrtoint(array.ir, I64))


@_intrinsic("int64")
def copy_bytes(target: Value, source: Value, size: Value) -> Value:
    """From one address to another."""
    code = size.code
    pointers = [code.value(code.builder.inttoptr(address.ir, POINTER)) for address in (target, source)]
    code.call("llvm.memcpy.p0.p0.i64", VOID, *pointers, size, code.value(I1(0)))
    return code.value(0)


@_intrinsic("int64")
def call_native(address: Value, words: Value) -> Value:
    """Makes a `Call`, given as a row of `call_table`."""
    builder = address.code.builder
    builder.call(builder.inttoptr(address.ir, ir.FunctionType(VOID, [I64]).as_pointer()), [words.ir])
    return address.code.value(0)
