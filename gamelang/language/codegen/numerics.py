"""Generates arithmetic for which the processor has no instruction: random numbers, exp, log, sums and checked integers.

A seed must give the same numbers on every processor. So nothing here lets LLVM fuse a product with a sum, or choose
the order of a sum: both would depend on the processor that it builds for.
"""

import math
from collections.abc import Callable

from llvmlite import ir

from gamelang.language.codegen.emitter import F64, I1, I32, I64, Array, Code, Value

GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, which is the increment of SplitMix64
_BITS_OF_ONE = 0x3FF0000000000000
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023

# ln 2 in two parts. The first ends in zeros, so that its products with small integers are exact.
_LN2_HIGH = 6.93147180369123816490e-01
_LN2_LOW = 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in a double's low bits
_TAYLOR_TERMS = 14
_ARTANH_TERMS = 11
_LEAST_EXP_ARGUMENT = -708.0  # below this, exp is close to the least normal double

_CHECKED_OPERATIONS = {"+": "sadd", "-": "ssub", "*": "smul"}

_Join = Callable[[ir.Value, ir.Value], ir.Value]  # of two doubles, or of two vectors lane by lane


def mix(word: Value) -> Value:
    """Scrambles a word one to one, by the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9
    word = (word ^ (word >> 27)) * 0x94D049BB133111EB
    return word ^ (word >> 31)


def random_word(key: Value, counter: Value) -> Value:
    """Returns the word at position `counter` of the random stream `key`, without computing the words before it."""
    return mix(key + counter * GOLDEN)


def unit_interval(word: Value) -> Value:
    """Turns the top 52 bits of a random word into a double in [0, 1)."""
    from_one_to_two = ((word >> (64 - _MANTISSA_BITS)) | _BITS_OF_ONE).from_bits(F64)
    return from_one_to_two - 1.0


def integer_below(count: Value, word: Value) -> Value:
    """Turns a random word into an integer below `count`, as count × word / 2^64.

    The product has 128 bits, since a double has too few for the longest ranges.
    """
    builder = count.code.builder
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(count.ir, wide), builder.zext(word.ir, wide))
    return count.code.value(builder.trunc(builder.lshr(product, wide(64)), I64))


def exp_of_nonpositive(x: Value) -> Value:
    """Computes exp(x) for x ≤ 0, to within a few units in the last place. Below −708 it gives 0.

    It writes x as n ln 2 + r, and sums Taylor's series for exp(r). Having no calls or branches, it vectorises.
    """
    code = x.code
    shifted = x * math.log2(math.e) + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = _polynomial(code, [1 / math.factorial(order) for order in range(_TAYLOR_TERMS)], r)

    underflows = x < _LEAST_EXP_ARGUMENT
    two_to_the_n = ((shifted.bits() + _EXPONENT_BIAS) << _MANTISSA_BITS).from_bits(F64)
    return code.select(underflows, 0.0, series * two_to_the_n)


def log_of_positive(x: Value) -> Value:
    """Computes ln x for a positive, finite x that is not subnormal, to within a few units in the last place.

    It writes x as 2^n m with m between √½ and √2, and sums the series of ln m = 2 artanh((m − 1) / (m + 1)).
    """
    code = x.code
    n = ((x.bits() + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)) >> _MANTISSA_BITS) - _EXPONENT_BIAS
    m = (x.bits() - (n << _MANTISSA_BITS)).from_bits(F64)
    s = (m - 1.0) / (m + 1.0)
    series = _polynomial(code, [2 / (2 * order + 1) for order in range(_ARTANH_TERMS)], s * s)
    return n.to(F64) * _LN2_HIGH + (s * series + n.to(F64) * _LN2_LOW)


def _polynomial(code: Code, coefficients: list[float], x: Value) -> Value:
    """Evaluates a polynomial, given its coefficients from the constant one up.

    Estrin's scheme joins the terms in pairs, which shortens the chain of dependent instructions.
    """
    parts = [code.value(coefficient) for coefficient in coefficients]
    power = x
    while len(parts) > 1:
        joined = [high * power + low for low, high in zip(parts[::2], parts[1::2], strict=False)]
        if len(parts) % 2 == 1:
            joined.append(parts[-1])
        parts = joined
        power = power * power
    return parts[0]


def greater(left: Value, right: Value) -> Value:
    """Returns the greater of two doubles. It passes over a NaN, which lets a loop of these be vectorised."""
    result = left.code.call("llvm.maxnum.f64", F64, left, right)
    result.ir.fastmath.add("nsz")
    return result


def sum_of(numbers: Array, count: Value) -> Value:
    """Adds up the first `count` doubles, in an order that is the same on every processor."""
    return _combine(numbers, count, 0.0, numbers.code.builder.fadd)


def greatest_of(numbers: Array, count: Value) -> Value:
    """Returns the greatest of the first `count` doubles, none of which is NaN."""
    builder = numbers.code.builder

    def greater_of(left: ir.Value, right: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return _combine(numbers, count, -math.inf, greater_of)


def position_of(number: Value, numbers: Array, count: Value) -> Value:
    """Returns the first position of a double that is among the first `count`. It looks backwards, with no branches."""
    code = numbers.code
    builder = code.builder
    first = code.variable(0)
    with code.for_(count & 7) as index:
        position = count - index - 1
        first.value = code.select(numbers[position].equals(number), position, first.value)

    kind = ir.VectorType(F64, 8)
    in_first_lane = builder.insert_element(ir.Constant(kind, None), number.ir, I32(0))
    wanted = builder.shuffle_vector(in_first_lane, in_first_lane, ir.Constant(ir.VectorType(I32, 8), None))
    with code.for_(count >> 3) as index:
        start = ((count >> 3) - index - 1) * 8
        matches = builder.fcmp_ordered("==", builder.load((numbers + start).pointer, typ=kind, align=8), wanted)
        bits = code.value(builder.zext(builder.bitcast(matches, ir.IntType(8)), I64))
        lane = code.call("llvm.cttz.i64", I64, bits, code.value(False))
        first.value = code.select(bits.differs(0), start + lane, first.value)
    return first.value


def _combine(numbers: Array, count: Value, identity: float, join: _Join) -> Value:
    """Joins the first `count` doubles in a fixed order: 32 at a time, then 8 at a time, then one by one."""
    code = numbers.code
    total = code.variable(identity)
    done = code.value(0)
    for lanes in (32, 8):
        vectors = (count - done) >> int(math.log2(lanes))
        with code.if_(vectors > 0):
            joined = _combine_vectors(numbers + done, vectors, lanes, identity, join)
            total.value = code.value(join(total.value.ir, joined))
        done += vectors * lanes

    with code.for_(count & 7) as index:
        total.value = code.value(join(total.value.ir, numbers[done + index].ir))
    return total.value


def _combine_vectors(numbers: Array, vectors: Value, lanes: int, identity: float, join: _Join) -> ir.Value:
    """Keeps a partial result in each lane, then joins the upper half of the lanes to the lower until one is left."""
    code = numbers.code
    builder = code.builder
    kind = ir.VectorType(F64, lanes)
    partial_results = code.variable(code.value(ir.Constant(kind, [identity] * lanes if identity else None)))
    with code.for_(vectors) as index:
        loaded = builder.load((numbers + index * lanes).pointer, typ=kind, align=8)
        partial_results.value = code.value(join(partial_results.value.ir, loaded))

    results = partial_results.value.ir
    while lanes > 1:
        lanes //= 2
        indices = ir.VectorType(I32, lanes)
        lower = builder.shuffle_vector(results, results, ir.Constant(indices, list(range(lanes))))
        upper = builder.shuffle_vector(results, results, ir.Constant(indices, list(range(lanes, 2 * lanes))))
        results = join(lower, upper)
    return builder.extract_element(results, I32(0))


def with_overflow(sign: str, left: Value, right: Value) -> tuple[Value, Value]:
    """Applies "+", "-" or "*" to two integers. Returns the wrapped result, and whether it overflowed."""
    code = left.code
    intrinsic = f"llvm.{_CHECKED_OPERATIONS[sign]}.with.overflow.i64"
    pair = code.call(intrinsic, ir.LiteralStructType([I64, I1]), left, right)
    result = code.value(code.builder.extract_value(pair.ir, 0))
    overflow = code.value(code.builder.extract_value(pair.ir, 1))
    return result, overflow


def floor_divide(left: Value, right: Value) -> tuple[Value, Value]:
    """Computes Python's `divmod`, for a divisor that is not 0. The least integer divided by −1 wraps."""
    code = left.code
    if left.type == I64:
        by_minus_one = right.equals(-1)  # the processor traps where that overflows, so negate instead
        left = code.select(by_minus_one, code.value(0) - left, left)
        right = code.select(by_minus_one, 1, right)

    # The processor rounds towards 0. Where that is upwards, the quotient is one too great.
    remainder = left.remainder(right)
    rounded_up = remainder.differs(0) & ((remainder < 0) ^ (right < 0))
    if left.type == I64:
        quotient = left.quotient(right)
    else:
        quotient = code.call("llvm.round.f64", F64, (left - remainder) / right)
    return quotient - rounded_up.to(left.type), code.select(rounded_up, remainder + right, remainder)


def integer_power(code: Code, base: Value, exponent: Value) -> tuple[Value, Value]:
    """Raises an integer to a power of at least 0, by squaring. Returns the result, and whether it overflowed."""
    result = code.variable(1)
    square = code.variable(base)
    bits_left = code.variable(exponent)
    overflow = code.variable(False)
    with code.while_(lambda: bits_left.value > 0):
        with code.if_((bits_left.value & 1).equals(1)):
            result.value, product_overflows = with_overflow("*", result.value, square.value)
            overflow.value |= product_overflows
        bits_left.value >>= 1
        square.value, square_overflows = with_overflow("*", square.value, square.value)
        overflow.value |= square_overflows & (bits_left.value > 0)  # the last square is never used
    return result.value, overflow.value
