"""Generates sums, maxima and the like over loops.

A long loop over reals is quicker in two passes: one writes the values to the stack, and one joins them in vectors. That
is done for as long as the writer has `spare_words`.
"""

import math
from typing import TYPE_CHECKING

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, Array, Value
from gamelang.language.codegen.unit import machine_type
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.types import INT, NEVER, REAL

if TYPE_CHECKING:
    from gamelang.language.codegen.values import Values

_FEWEST_ROUNDS_IN_VECTORS = 8


def write_reduction(writer: "Values", term: terms.Reduce) -> Value:
    """Writes the code of a reduction, and returns its value."""
    values = _reserve_values(writer, term)
    if term.operation in ("argmax", "argmin"):
        return _best_in_one_pass(writer, term) if values is None else _best_in_vectors(writer, term, values)
    if values is None:
        return _accumulate(writer, term)

    (loop,) = term.loops
    with writer.loops(term.loops):
        value = writer.value(term.value)
        values[writer.value(loop.counter)] = value
    return numerics.sum_of(values, writer.value(loop.count))


def _reserve_values(writer: "Values", term: terms.Reduce) -> Array | None:
    """Returns room for all the values, if they are the reals of one long loop that has no condition."""
    loop = term.loops[0]
    most_rounds = loop.count.bounds[1]
    is_plain = len(term.loops) == 1 and loop.condition is None and term.value.type is REAL
    if term.operation == "hash" or not (is_plain and _FEWEST_ROUNDS_IN_VECTORS <= most_rounds <= writer.spare_words):
        return None
    writer.spare_words -= int(most_rounds)
    return writer.code.work_space(F64, int(most_rounds))


def _best_in_vectors(writer: "Values", term: terms.Reduce, values: Array) -> Value:
    """Returns the first key with the greatest value, or for "argmin" the least."""
    code = writer.code
    (loop,) = term.loops
    sign = 1.0 if term.operation == "argmax" else -1.0
    has_nan = code.variable(False)
    with writer.loops(term.loops):
        value = writer.value(term.value)
        has_nan.value |= ~value.equals(value)
        values[writer.value(loop.counter)] = value * sign
    count = writer.value(loop.count)
    _require_a_best(writer, term, has_nan.value, count > 0)

    greatest = numerics.greatest_of(values, count)
    if term.key is term.value:
        return greatest * sign
    writer.set_local(loop.counter, numerics.position_of(greatest, values, count))
    return writer.value(term.key)


def _best_in_one_pass(writer: "Values", term: terms.Reduce) -> Value:
    """Does the same for any loops. It has no branch on the values, which would often be mispredicted."""
    code = writer.code
    is_max = term.operation == "argmax"
    lowest, highest = (-math.inf, math.inf) if term.value.type is REAL else (build.INT_MIN, build.INT_MAX)
    best = code.variable(lowest if is_max else highest)
    rounds = {loop.counter: code.variable(0) for loop in term.loops if term.key is not term.value}
    found = code.variable(False)
    has_nan = code.variable(False)
    with writer.loops(term.loops):
        value = writer.value(term.value)
        has_nan.value |= ~value.equals(value)
        is_better = value > best.value if is_max else value < best.value
        for counter, best_round in rounds.items():
            best_round.value = code.select(is_better | ~found.value, writer.value(counter), best_round.value)
        best.value = code.select(is_better, value, best.value)
        found.value = True
    _require_a_best(writer, term, has_nan.value, found.value)

    if term.key is term.value:
        return best.value
    for counter, best_round in rounds.items():
        writer.set_local(counter, best_round.value)
    return writer.value(term.key)


def _require_a_best(writer: "Values", term: terms.Reduce, has_nan: Value, has_values: Value) -> None:
    writer.code.fail_if(has_nan, terms.Fail(NEVER, term.span, ("one of these values is NaN",)))
    writer.code.fail_if(~has_values, folding.nothing_to_choose(term))


def _accumulate(writer: "Values", term: terms.Reduce) -> Value:
    """Folds the values by "hash", "any", "all" or "sum"."""
    code = writer.code
    result = code.variable(code.value(term.operation == "all", machine_type(term.type)))
    done = code.block()
    with writer.loops(term.loops):
        value = writer.value(term.value)
        if term.operation == "hash":
            result.value = numerics.mix(result.value + numerics.GOLDEN) + value
        elif term.operation in ("any", "all"):
            result.value = value
            with code.if_(value if term.operation == "any" else ~value):
                code.go(done)
        elif term.type is INT and not build.INT_MIN < term.bounds[0] <= term.bounds[1] < build.INT_MAX:
            result.value, overflow = numerics.with_overflow("+", result.value, value)
            writer.fail_on_overflow(overflow, term.span)
        else:
            result.value += value
    code.arrive(done)
    return result.value
