"""Random draws for a block of runs, from probabilities that change (`from_rows`) or are fixed (`AliasTables`).

A draw uses the number at the current time in the run's random stream. No draw ever lands on a probability of 0, or
outside a row whose sum rounds to just under 1.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from gamelang.language.codegen.emitter import F64, I32, I64, Code, Value
from gamelang.language.codegen.program import CHUNK
from gamelang.play.engine.intrinsics import opaque_index, rarely, uniform
from gamelang.support import jit
from gamelang.support.jit import F1, F2, I1, N1, U1, ByRun, Call, aligned, emitted, kernel, routine

_LANES = 8  # the runs that one vector holds
_FEWEST_RUNS_FOR_LANES = 3
_MOST_COMPARED = 16  # a single distribution with at most this many entries needs no alias table
_MOST_INTERPRETED = 5000  # alias tables with fewer entries are built in Python, which spares a compilation

# The shuffles of two 4×4 transposes, side by side in vectors of 8. Lanes 8 to 15 are those of the second operand.
_INTERLEAVE_ENTRIES = ((0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15))
_INTERLEAVE_PAIRS = ((0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15))


def from_rows(keys: np.ndarray, clock: np.ndarray, rows: np.ndarray, chosen: np.ndarray, entries: int = 0) -> Call:
    """Returns the call that draws from a row of probabilities for each run, by inverting its running sums.

    Args:
        keys: uint64 [run], the random streams.
        clock: The stage's clock.
        rows: float64 [run, entry], the probabilities, padded with zeros to `row_width`.
        chosen: uint64 [run], which receives the entry drawn.
        entries: If it is given, the length of a row without its padding.
    """
    runs = len(keys)
    size = runs + _LANES  # the last vector may reach past the last run
    scratch = (aligned(size)[:runs], aligned(size, np.uint64)[:runs])
    return _from_rows(keys, clock, rows, entries or rows.shape[1], runs == 1, *scratch, chosen)


def _shuffle(builder: ir.IRBuilder, left: Any, right: Any, lanes: tuple[int, ...]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(I32, _LANES)(list(lanes)))


def _transpose(builder: ir.IRBuilder, chunks: list[Any]) -> list[Any]:
    """Turns eight vectors, each of four entries of one run, into four vectors, each of one entry of the eight runs."""
    a, b, c, d = (_shuffle(builder, chunks[row], chunks[row + CHUNK], tuple(range(_LANES))) for row in range(CHUNK))
    pairs = [(_shuffle(builder, a, b, lanes), _shuffle(builder, c, d, lanes)) for lanes in _INTERLEAVE_ENTRIES]
    return [_shuffle(builder, left, right, lanes) for lanes in _INTERLEAVE_PAIRS for left, right in pairs]


def _emit_count_below(
    builder: ir.IRBuilder, rows: Any, runs: Any, width: Any, first: Any, numbers: Any, counts: Any
) -> Any:
    """For the eight runs from `first`, one a lane, counts the running sums of its row that are at most its number."""
    code = Code(builder)
    reals = ir.VectorType(F64, _LANES)
    words = ir.VectorType(I64, _LANES)
    runs, width, first = map(code.value, (runs, width, first))

    def pointer(data: Any, index: Value, kind: ir.Type) -> Any:
        return builder.bitcast(builder.gep(data, [index.ir]), kind.as_pointer())

    # A lane that is past the last run reads the first run's row again.
    row_starts = [code.select(first + lane < runs, first + lane, first) * width for lane in range(_LANES)]
    threshold = builder.load(pointer(numbers, first, reals), align=8)
    total = code.variable(reals([0.0] * _LANES))
    count = code.variable(words([0] * _LANES))
    with code.for_(width.quotient(CHUNK)) as chunk:
        pointers = [pointer(rows, start + chunk * CHUNK, ir.VectorType(F64, CHUNK)) for start in row_starts]
        chunks = [builder.load(each, align=8) for each in pointers]
        for probabilities in _transpose(builder, chunks):
            total.value = builder.fadd(total.value.ir, probabilities)
            is_below = builder.fcmp_ordered("<=", total.value.ir, threshold)
            count.value += code.value(builder.zext(is_below, words))
    builder.store(count.value.ir, pointer(counts, first, words), align=8)
    return I64(0)


_count_below = emitted("int64", _emit_count_below)


@routine
def _from_rows(
    keys: ByRun[U1],
    clock: I1,
    rows: ByRun[F2],
    entries: int,
    is_alone: int,
    numbers: ByRun[F1],
    counts: ByRun[U1],
    chosen: ByRun[U1],
) -> None:
    runs, width = rows.shape
    time = clock[0]
    for run in range(runs):
        numbers[run] = uniform(keys[run], time)

    if is_alone:
        # With no other run to get on with, the processor is better off guessing the entry than waiting for it.
        total = 0.0
        counts[0] = entries
        for action in range(entries):
            total += rows[0, action]
            if rarely(total > numbers[0]):
                counts[0] = action
                break
    elif runs < _FEWEST_RUNS_FOR_LANES:
        for run in range(runs):
            total = 0.0
            count = 0
            for action in range(entries):
                total += rows[run, action]
                count += total <= numbers[run]
            counts[run] = count
    else:
        for first in range(0, runs, _LANES):
            _count_below(rows, runs, width, first, numbers, counts)

    overshot = False
    for run in range(runs):
        chosen[run] = counts[run]
        overshot |= counts[run] >= np.uint64(entries)

    # A number above a row's whole sum goes to the last entry that is positive.
    if rarely(overshot):
        for run in range(runs):
            last = min(int(np.int64(chosen[run])), entries - 1)
            while last > 0 and rows[run, last] == 0:
                last -= 1
            chosen[run] = last


class AliasTables:
    """Fixed distributions, each drawn from in constant time by the alias method (Walker, 1977; Vose, 1991).

    A draw picks one of a distribution's entries uniformly. It keeps that entry with the probability `keep`, and
    otherwise takes the entry's `alias`.

    Args:
        start: int [distribution + 1]. The i-th distribution has the entries from `start[i]` up to `start[i + 1]`.
        probability: float64 [entry].
    """

    def __init__(self, start: np.ndarray, probability: np.ndarray) -> None:
        self.start = np.array(start, np.int64)
        self.keep = np.array(probability, np.float64)
        self.alias = np.zeros(len(probability), np.int32)
        with jit.interpreted(len(probability) < _MOST_INTERPRETED):
            stack = np.empty(np.diff(start).max(), np.int64)
            _assign_aliases(self.start, self.keep, self.alias, stack)

        # One short distribution is quicker to draw from by comparing with each running sum.
        self.sums = None
        if len(start) == 2 and len(probability) <= _MOST_COMPARED:
            last_positive = np.flatnonzero(probability)[-1]
            self.sums = np.cumsum(probability[:last_positive])

    def draw(self, keys: np.ndarray, clock: np.ndarray, which: np.ndarray, chosen: np.ndarray, within: bool) -> Call:
        """Returns the call that draws an entry for each run.

        Args:
            keys: uint64 [run], the random streams.
            clock: The stage's clock.
            which: uint64 [run], the distribution to draw from.
            chosen: uint64 [run], which receives the entry drawn.
            within: Whether to number the entry within its distribution, or else among all entries.
        """
        if self.sums is not None:
            return _from_sums(keys, clock, self.sums, aligned(len(keys)), chosen)
        start_mask = 0 if within else -1
        numbers = np.empty(len(keys))
        return _from_tables(keys, clock, which, self.start, self.keep, self.alias, start_mask, numbers, chosen)


@kernel
def _assign_aliases(start: I1, keep: F1, alias: N1, stack: I1) -> None:
    """Vose's method. `keep` holds the probabilities on entry, and `stack` has room for the largest distribution."""
    for table in range(len(start) - 1):
        first = start[table]
        count = start[table + 1] - first
        likeliest = 0
        for entry in range(count):
            if keep[first + entry] > keep[first + likeliest]:
                likeliest = entry

        # Entries below the mean are stacked in `stack[:small]`, and the others in `stack[large:]`.
        small = 0
        large = count
        for entry in range(count):
            keep[first + entry] *= count
            alias[first + entry] = likeliest  # for an entry that rounding leaves without a partner
            if keep[first + entry] < 1:
                stack[small] = entry
                small += 1
            else:
                large -= 1
                stack[large] = entry

        # Each small entry is filled up to 1 from a large one, which may then become small itself.
        while small > 0 and large < count:
            small -= 1
            receiver = stack[small]
            donor = stack[large]
            alias[first + receiver] = donor
            keep[first + donor] -= 1 - keep[first + receiver]
            if keep[first + donor] < 1:
                large += 1
                stack[small] = donor
                small += 1


@routine
def _from_tables(
    keys: ByRun[U1],
    clock: I1,
    which: ByRun[U1],
    start: I1,
    keep: F1,
    alias: N1,
    start_mask: int,
    numbers: ByRun[F1],
    chosen: ByRun[U1],
) -> None:
    """`start_mask` has all its bits set if the distribution's first entry is to be added to the draw, or else none."""
    time = clock[0]
    for run in range(len(keys)):
        numbers[run] = uniform(keys[run], time)

    for run in range(len(keys)):
        table = opaque_index(which[run])
        first = start[table]

        # The whole part of `position` picks an entry, and its fraction decides between the entry and its alias.
        position = numbers[run] * (start[table + np.uint64(1)] - first)
        entry = int(position)
        index = np.uint64(first + entry)
        alias_mask = -np.int64(position - entry >= keep[index])  # a branch here would often be mispredicted
        chosen[run] = (first & start_mask) + entry + ((alias[index] - entry) & alias_mask)


@routine
def _from_sums(keys: ByRun[U1], clock: I1, sums: F1, numbers: ByRun[F1], chosen: ByRun[U1]) -> None:
    time = clock[0]
    for run in range(len(keys)):
        numbers[run] = uniform(keys[run], time)
        chosen[run] = 0
    for entry in range(len(sums)):  # an older Numba's loop over an array cannot be fused
        total = sums[entry]
        for run in range(len(keys)):
            chosen[run] += np.uint64(total <= numbers[run])
