"""Draws for a block of runs. None ever lands on a probability of 0, or outside a row that sums to just under 1."""

from typing import Any

import numpy as np
from llvmlite import ir

from gamelang.language.codegen.emitter import F64, I32, I64, Code, Value
from gamelang.language.codegen.program import CHUNK
from gamelang.play.engine.intrinsics import opaque_index, uniform
from gamelang.support import jit
from gamelang.support.jit import F1, F2, I1, N1, U1, Call, aligned, emitted, kernel, routine

_LANES = 8
_FEWEST_FOR_LANES = 3
_MOST_COMPARED = 16
_MOST_INTERPRETED = 5000


def _emit_count_below(
    builder: ir.IRBuilder, rows: Any, runs: Any, width: Any, first: Any, numbers: Any, counts: Any
) -> Any:
    """For eight runs from `first`, one in each lane: how many running sums of its row are at most its number."""
    code, reals, words = Code(builder), ir.VectorType(F64, _LANES), ir.VectorType(I64, _LANES)
    runs, width, first = map(code.value, (runs, width, first))

    def at(data: Any, index: Value, kind: ir.Type) -> Any:
        return builder.bitcast(builder.gep(data, [index.ir]), kind.as_pointer())

    def shuffled(left: Any, right: Any, *lanes: int) -> Any:
        return builder.shuffle_vector(left, right, ir.VectorType(I32, _LANES)(list(lanes)))

    starts = [code.select(first + lane < runs, first + lane, first) * width for lane in range(_LANES)]
    threshold = builder.load(at(numbers, first, reals), align=8)
    total, count = code.variable(reals([0.0] * _LANES)), code.variable(words([0] * _LANES))
    with code.for_(width.quotient(CHUNK)) as chunk:
        parts = [builder.load(at(rows, start + chunk * CHUNK, ir.VectorType(F64, CHUNK)), align=8) for start in starts]
        # Two 4×4 transposes, side by side.
        a, b, c, d = (shuffled(parts[row], parts[row + CHUNK], *range(_LANES)) for row in range(CHUNK))
        even, odd = (0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15)
        pairs = [(shuffled(a, b, *lanes), shuffled(c, d, *lanes)) for lanes in (even, odd)]
        for half in ((0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)):
            for pair in pairs:
                total.value = builder.fadd(total.value.ir, shuffled(*pair, *half))
                count.value += code.value(builder.zext(builder.fcmp_ordered("<=", total.value.ir, threshold), words))
    builder.store(count.value.ir, at(counts, first, words), align=8)
    return I64(0)


_count_below = emitted("int64", _emit_count_below)


@routine
def _from_rows(keys: U1, clock: I1, rows: F2, numbers: F1, counts: U1, chosen: U1) -> None:
    runs, width = rows.shape
    time = clock[0]
    for run in range(runs):
        numbers[run] = uniform(keys[run], time)
    if runs < _FEWEST_FOR_LANES:
        for run in range(runs):
            running, count = 0.0, 0
            for action in range(width):
                running += rows[run, action]
                count += running <= numbers[run]
            counts[run] = count
    else:
        for first in range(0, runs, _LANES):
            _count_below(rows, runs, width, first, numbers, counts)
    overshot = False
    for run in range(runs):
        chosen[run] = counts[run]
        overshot |= counts[run] == np.uint64(width)
    for run in range(runs * overshot):
        last = min(np.int64(chosen[run]), width - 1)
        while last > 0 and rows[run, last] == 0:
            last -= 1
        chosen[run] = last


def from_rows(keys: np.ndarray, clock: np.ndarray, rows: np.ndarray, chosen: np.ndarray) -> Call:
    """Draws from a row of probabilities for each run. Rows are `row_width` long."""
    room = len(keys) + _LANES
    return _from_rows(keys, clock, rows, aligned(room), aligned(room, np.uint64), chosen)


class AliasTables:
    """Fixed distributions, each drawn from in constant time (Walker, 1977; built as by Vose, 1991).

    The probabilities of the i-th are `start[i]` up to `start[i + 1]`.
    """

    def __init__(self, start: np.ndarray, probability: np.ndarray) -> None:
        self.start, self.keep = np.array(start, np.int64), np.array(probability, np.float64)
        self.alias = np.zeros(len(probability), np.int32)
        # One short distribution is quicker to draw from by comparing with each running sum.
        is_short = len(start) == 2 and len(probability) <= _MOST_COMPARED
        self.sums = np.cumsum(probability[: np.flatnonzero(probability)[-1]]) if is_short else None
        with jit.interpreted(len(probability) < _MOST_INTERPRETED):
            _pair_up(self.start, self.keep, self.alias, np.empty(np.diff(start).max(), np.int64))

    def draw(self, keys: np.ndarray, clock: np.ndarray, which: np.ndarray, chosen: np.ndarray, within: bool) -> Call:
        """Each run draws from the distribution `which`: a position `within` it, or else among all."""
        if self.sums is not None:
            return _from_sums(keys, clock, self.sums, aligned(len(keys)), chosen)
        return _from_tables(
            keys, clock, which, self.start, self.keep, self.alias, -(not within), np.empty(len(keys)), chosen
        )


@kernel
def _pair_up(start: I1, keep: F1, alias: N1, stack: I1) -> None:
    for table in range(len(start) - 1):
        first, count = start[table], start[table + 1] - start[table]
        small, large, likeliest = 0, count, 0  # two stacks, from the two ends
        for at in range(count):
            likeliest = at if keep[first + at] > keep[first + likeliest] else likeliest
        for at in range(count):
            keep[first + at] *= count
            alias[first + at] = likeliest
            if keep[first + at] < 1:
                stack[small] = at
                small += 1
            else:
                large -= 1
                stack[large] = at
        while small > 0 and large < count:
            small -= 1
            giver = stack[large]
            alias[first + stack[small]] = giver
            keep[first + giver] -= 1 - keep[first + stack[small]]
            if keep[first + giver] < 1:
                large += 1
                stack[small] = giver
                small += 1


@routine
def _from_tables(
    keys: U1, clock: I1, which: U1, start: I1, keep: F1, alias: N1, among_all: int, numbers: F1, chosen: U1
) -> None:
    time = clock[0]
    for run in range(len(keys)):
        numbers[run] = uniform(keys[run], time)
    for run in range(len(keys)):
        table = opaque_index(which[run])
        first = start[table]
        spot = numbers[run] * (start[table + np.uint64(1)] - first)
        column = int(spot)
        at = np.uint64(first + column)
        chosen[run] = (first & among_all) + column + ((alias[at] - column) & -np.int64(spot - column >= keep[at]))


@routine
def _from_sums(keys: U1, clock: I1, sums: F1, numbers: F1, chosen: U1) -> None:
    time = clock[0]
    for run in range(len(keys)):
        numbers[run] = uniform(keys[run], time)
        chosen[run] = 0
    for running in sums:
        for run in range(len(keys)):
            chosen[run] += np.uint64(running <= numbers[run])
