"""Binds a fused loop to the arrays of a block."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gamelang.play.engine.fusion.layout import Arrangement, Layout, Span
from gamelang.play.engine.intrinsics import address_of, copy_bytes
from gamelang.support.jit import I1, I2, Call, aligned, helper, routine

_WORD = 8  # bytes


class LoadedLoop(NamedTuple):
    """A fused loop that is ready to run.

    Attributes:
        engine: The engine that owns the machine code.
        arrangement: How it needs the runs' memory to be kept.
    """

    engine: Any
    arrangement: Arrangement


class FusedLoop(NamedTuple):
    """A fused loop, bound to a block.

    Attributes:
        calls: Made in order, they play up to the time `end[0]`, or until a pause. They may also play nothing. Unless
            they pause, what every stage overwrites is then out of date, until one is played with separate calls.
        end: int64 [1].
        other_times: int64, the times of the stages that it must not play, since they have calls that it lacks.
    """

    calls: Sequence[Call]
    end: np.ndarray
    other_times: np.ndarray


def bind(loop: LoadedLoop, layout: Layout, spans: Sequence[Span], calls: Sequence[Call], runs: int) -> FusedLoop:
    """Returns a loop that is bound to a block.

    Args:
        loop: The loop.
        layout: The layout for which it was compiled.
        spans: Where each buffer is.
        calls: All the calls of a stage. The layout is of those without `times`.
        runs: The number of runs in the block.
    """
    lanes, interleaved, common, _ = loop.arrangement
    addresses = [span.start for span in spans]
    sizes = [span.size // (runs if buffer.by_run else 1) for span, buffer in zip(spans, layout.buffers, strict=True)]

    # One array holds the copies of all the interleaved buffers.
    padded_runs = -(-runs // lanes) * lanes
    copies = aligned(padded_runs * sum(sizes[number] for number in interleaved) // _WORD, np.int64)
    free = copies.ctypes.data
    table = np.zeros((len(interleaved), 3), np.int64)
    for row, number in enumerate(interleaved):
        table[row] = (addresses[number], free, sizes[number])
        addresses[number] = free
        free += padded_runs * sizes[number]
    written = table[np.array(list(interleaved.values()), bool)]
    common_words = np.array([(spans[number].start + offset, sizes[number]) for number, offset in common], np.int64)

    end = np.zeros(1, np.int64)
    variables = layout.variables([call for call in calls if call.times is None])
    play = Call(loop.engine.get_function_address("entry"), end, runs, *addresses, *sizes, *variables)
    in_order = [
        _require_equal(common_words.reshape(-1, 2), runs, np.zeros(2, np.int64), end),
        _interleave(table, runs, lanes),
        play.owned_by(None, loop, calls, copies),
        _separate(written, runs, lanes),
    ]
    times = [call.times for call in calls if call.times is not None]
    return FusedLoop(in_order, end, np.sort(np.concatenate([*times, [np.iinfo(np.int64).max]])))


@routine
def _interleave(buffers: I2, runs: int, lanes: int) -> None:
    """Copies buffers from [run, word] to [vector, word, lane]. A lane that is past the last run repeats it.

    A row of `buffers` holds a buffer's address, that of its copy, and the bytes in one run's part.
    """
    for row in range(len(buffers)):
        size = buffers[row, 2]
        for run in range(-(-runs // lanes) * lanes):
            own = buffers[row, 0] + min(run, runs - 1) * size
            in_lane = buffers[row, 1] + _lane_offset(run, lanes, size)
            for offset in range(0, size, _WORD):
                copy_bytes(in_lane + offset * lanes, own + offset, _WORD)


@routine
def _separate(buffers: I2, runs: int, lanes: int) -> None:
    """Undoes `_interleave`."""
    for row in range(len(buffers)):
        size = buffers[row, 2]
        for run in range(runs):
            own = buffers[row, 0] + run * size
            in_lane = buffers[row, 1] + _lane_offset(run, lanes, size)
            for offset in range(0, size, _WORD):
                copy_bytes(own + offset, in_lane + offset * lanes, _WORD)


@helper
def _lane_offset(run: int, lanes: int, size: int) -> int:
    """Returns where a run's first word is in an interleaved copy. `lanes` is a power of two."""
    lane = run & (lanes - 1)
    return (run - lane) * size + lane * _WORD


@routine
def _require_equal(words: I2, runs: int, pair: I1, end: I1) -> None:
    """Keeps the loop from playing if a word differs between the runs.

    A row of `words` holds the word's address in the first run, and the bytes from one run to the next.
    """
    for row in range(len(words)):
        copy_bytes(address_of(pair), words[row, 0], _WORD)
        for run in range(runs):
            copy_bytes(address_of(pair) + _WORD, words[row, 0] + run * words[row, 1], _WORD)
            if pair[0] != pair[1]:
                end[0] = 0
