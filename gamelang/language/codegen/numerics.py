"""Arithmetic that the processor does not have, as instructions.

A seed must give the same numbers on every processor. So nothing here lets LLVM fuse a product with a sum, or choose
the order of a sum: both would depend on the processor that it builds for.
"""

import math

from llvmlite import ir

from gamelang.language.codegen.emitter import F64, I1, I32, I64, Array, Code, Value

GOLDEN = 0x9E3779B97F4A7C15
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in a double's low bits


def mix(word: Value) -> Value:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014): a bijection that scrambles every bit."""
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9
    word = (word ^ (word >> 27)) * 0x94D049BB133111EB
    return word ^ (word >> 31)


def random_word(key: Value, counter: Value) -> Value:
    """A stream's word at any position, without the ones before it."""
    return mix(key + counter * GOLDEN)


def unit_interval(word: Value) -> Value:
    """A double in [0, 1), from the top 52 bits."""
    return ((word >> 12) | 0x3FF0000000000000).from_bits(F64) - 1.0


def share_of(count: Value, word: Value) -> Value:
    """An integer below `count`: its product with word / 2^64. A double has too few bits for the longest ranges."""
    builder, wide = count.code.builder, ir.IntType(128)
    product = builder.mul(builder.zext(count.ir, wide), builder.zext(word.ir, wide))
    return count.code.value(builder.trunc(builder.lshr(product, wide(64)), I64))


def exp_of_nonpositive(x: Value) -> Value:
    """Within a few units in the last place. Having no calls or branches, it vectorises."""
    code = x.code
    shifted = x * math.log2(math.e) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW

    # Taylor's series, in pairs (Estrin's scheme), which shortens the chain of dependent instructions.
    parts, by = [code.value(1 / math.factorial(order)) for order in range(14)], rest
    while len(parts) > 1:
        parts = [parts[at + 1] * by + parts[at] if at + 1 < len(parts) else parts[at] for at in range(0, len(parts), 2)]
        by = by * by
    return code.select(x < -708.0, 0.0, parts[0] * ((shifted.bits() + 1023) << 52).from_bits(F64))


def greater(left: Value, right: Value) -> Value:
    """Passes over a NaN, which lets a loop of these be vectorised."""
    result = left.code.call("llvm.maxnum.f64", F64, left, right)
    result.ir.fastmath.add("nsz")
    return result


def sum_of(numbers: Array, count: Value) -> Value:
    """The sum of the first `count` doubles, in a fixed order: 32 at a time, then 8 at a time, then one by one."""
    code = numbers.code
    total = code.variable(0.0)
    done = code.value(0)
    for lanes in (32, 8):
        vectors = (count - done) >> int(math.log2(lanes))
        with code.if_(vectors > 0):
            total.value += _sum_of_vectors(numbers + done, vectors, lanes)
        done += vectors * lanes
    with code.for_(count & 7) as index:
        total.value += numbers[done + index]
    return total.value


def _sum_of_vectors(numbers: Array, vectors: Value, lanes: int) -> Value:
    """Keeps a partial sum in each lane, and then adds the upper half of the lanes to the lower until one is left."""
    code = numbers.code
    builder = code.builder
    kind = ir.VectorType(F64, lanes)
    partial_sums = code.variable(code.value(ir.Constant(kind, None)))
    with code.for_(vectors) as index:
        loaded = builder.load((numbers + index * lanes).pointer, typ=kind, align=8)
        partial_sums.value = code.value(builder.fadd(partial_sums.value.ir, loaded))
    sums = partial_sums.value.ir
    while lanes := lanes // 2:
        halves = [ir.Constant(ir.VectorType(I32, lanes), list(range(first, first + lanes))) for first in (0, lanes)]
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
    return code.value(builder.extract_element(sums, I32(0)))


def with_overflow(name: str, left: Value, right: Value) -> tuple[Value, Value]:
    code, operation = left.code, {"+": "sadd", "-": "ssub", "*": "smul"}[name]
    pair = code.call(f"llvm.{operation}.with.overflow.i64", ir.LiteralStructType([I64, I1]), left, right)
    result, overflow = (code.value(code.builder.extract_value(pair.ir, index)) for index in (0, 1))
    return result, overflow


def floor_divide(left: Value, right: Value) -> tuple[Value, Value]:
    """Python's `divmod`, for a divisor that is not 0. The least integer over -1 wraps."""
    code = left.code
    if left.type == I64:
        by_minus_one = right.equals(-1)  # the processor traps where that overflows
        left, right = code.select(by_minus_one, code.value(0) - left, left), code.select(by_minus_one, 1, right)
    rest = left.remainder(right)
    borrow = rest.differs(0) & ((rest < 0) ^ (right < 0))
    quotient = left.quotient(right) if left.type == I64 else code.call("llvm.round.f64", F64, (left - rest) / right)
    return quotient - borrow.to(left.type), code.select(borrow, rest + right, rest)


def integer_power(code: Code, base: Value, exponent: Value) -> tuple[Value, Value]:
    """By squaring, for an exponent that is not negative; and whether it overflowed."""
    result, square, left, overflow = map(code.variable, (1, base, exponent, False))
    with code.while_(lambda: left.value > 0):
        with code.if_((left.value & 1).equals(1)):
            result.value, over = with_overflow("*", result.value, square.value)
            overflow.value |= over
        left.value >>= 1
        square.value, over = with_overflow("*", square.value, square.value)
        overflow.value |= over & (left.value > 0)
    return result.value, overflow.value
