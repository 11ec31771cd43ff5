"""Binds a fused loop to the arrays of a block."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gamelang.play.engine.fusion.layout import Arrangement, Layout, Span
from gamelang.support.jit import I1, I2, I3, Call, aligned, routine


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
    addresses: list[Any] = [span.start for span in spans]
    end = np.zeros(1, np.int64)
    before = []
    after = []
    for number, is_written in interleaved.items():
        memory = (ctypes.c_char * spans[number].size).from_address(spans[number].start)
        by_run = np.frombuffer(memory, np.int64).reshape(runs, -1)
        addresses[number] = aligned((-(-runs // lanes), by_run.shape[1], lanes), np.int64)
        before.append(_interleave(by_run, addresses[number]))
        before += [_require_equal(by_run, offset // 8, end) for buffer, offset in common if buffer == number]
        if is_written:
            after.append(_separate(addresses[number], by_run))

    sizes = [span.size // (runs if buffer.by_run else 1) for span, buffer in zip(spans, layout.buffers, strict=True)]
    variables = layout.variables([call for call in calls if call.times is None])
    play = Call(loop.engine.get_function_address("entry"), end, runs, *addresses, *sizes, *variables)

    times = [call.times for call in calls if call.times is not None]
    other_times = np.sort(np.concatenate([*times, [np.iinfo(np.int64).max]]))
    return FusedLoop([*before, play.owned_by(None, loop, calls), *after], end, other_times)


@routine
def _interleave(by_run: I2, in_lanes: I3) -> None:
    """Copies [run, word] to [vector, word, lane]. A lane that is past the last run repeats it."""
    for vector in range(len(in_lanes)):
        for lane in range(in_lanes.shape[2]):
            run = min(vector * in_lanes.shape[2] + lane, len(by_run) - 1)
            for word in range(by_run.shape[1]):
                in_lanes[vector, word, lane] = by_run[run, word]


@routine
def _separate(in_lanes: I3, by_run: I2) -> None:
    for run in range(len(by_run)):
        vector = run // in_lanes.shape[2]
        lane = run % in_lanes.shape[2]
        for word in range(by_run.shape[1]):
            by_run[run, word] = in_lanes[vector, word, lane]


@routine
def _require_equal(by_run: I2, word: int, end: I1) -> None:
    """Keeps the loop from playing if a word differs between the runs."""
    for run in range(len(by_run)):
        if by_run[run, word] != by_run[0, word]:
            end[0] = 0
