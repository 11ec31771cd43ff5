"""Describes a list of calls apart from the addresses of its arrays, so that one fused loop serves many blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gamelang.play.engine.stage import Stage
from gamelang.support.jit import Call, Source

# These buffers come first.
CLOCK = 0
STATUS = 1

LANES = (32, 16, 8)  # the lengths that a vector may have
_FEWEST_RUNS_FOR_LANES = 3


class CannotFuse(Exception):
    """Raised on meeting something that a fused loop cannot do. Play then goes on with separate calls."""


class Buffer(NamedTuple):
    """A stretch of memory that some arrays cover. Arrays that overlap share one, so no two buffers overlap.

    Attributes:
        by_run: Whether each run has its own part of it.
        size: The bytes in a run's part, or else in the whole. It is None if the loop is told when it is called.
    """

    by_run: bool
    size: int | None


class Pointer(NamedTuple):
    """An address, as a number of bytes into a buffer, or into a run's part of it."""

    buffer: int
    offset: int


Argument = Pointer | int | None
"""An array, a constant, or None for a number that the loop is given when it is called."""


@dataclass(frozen=True)
class Layout:
    """All that a fused loop's code depends on.

    Attributes:
        sources: The function of each call.
        arguments: The arguments of each call.
        buffers: The memory that the calls use.
        most_lanes: How many runs may play at once. If that is not 1, the arguments are those of a single run.
    """

    sources: tuple[Source, ...]
    arguments: tuple[tuple[Argument, ...], ...]
    buffers: tuple[Buffer, ...]
    most_lanes: int

    @property
    def in_lanes(self) -> bool:
        """Whether each lane of a vector plays a run."""
        return self.most_lanes > 1

    def generalised(self, earlier: "Layout") -> "Layout":
        """Returns this layout, with variables for the numbers in which an earlier one of the same calls differs.

        So a table that keeps growing costs one more compilation, and not one for each size.
        """
        if (self.sources, len(self.buffers)) != (earlier.sources, len(earlier.buffers)):
            return self
        arguments = tuple(
            tuple(new if isinstance(new, Pointer) or new == old else None for new, old in zip(*pair, strict=True))
            for pair in zip(self.arguments, earlier.arguments, strict=True)
        )
        pairs = zip(self.buffers, earlier.buffers, strict=True)
        buffers = tuple(new if new == old else new._replace(size=None) for new, old in pairs)
        return replace(self, arguments=arguments, buffers=buffers)

    def count_variables(self) -> int:
        """Returns how many of the calls' arguments the loop is given when it is called."""
        return sum(argument is None for arguments in self.arguments for argument in arguments)

    def variables(self, calls: Sequence[Call]) -> list[int]:
        """Returns the words of those arguments."""
        return [
            word
            for call, arguments in zip(calls, self.arguments, strict=True)
            for word, argument in zip(call.words.tolist(), arguments, strict=True)
            if argument is None
        ]


class Arrangement(NamedTuple):
    """How a compiled loop plays the runs, and needs their memory to be kept.

    Attributes:
        lanes: How many runs it plays at once.
        interleaved: The buffers that it takes as [vector, word, lane], each with whether it writes to it.
        common: The words that must be the same in all runs when it is called, each as a buffer and an offset in bytes.
        may_pause: Whether a run may ask for a pause.
    """

    lanes: int
    interleaved: dict[int, bool]
    common: list[tuple[int, int]]
    may_pause: bool


class Span(NamedTuple):
    """The addresses from `start` up to, but not including, `stop`."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        """The number of bytes."""
        return self.stop - self.start


def lay_out(stage: Stage, calls: Sequence[Call]) -> tuple[Layout, list[Span]]:
    """Returns the layout of the calls of a stage, without those that have `times`, and where each of its buffers is.

    Raises:
        CannotFuse: If a call has no source, or the calls disagree on which memory belongs to which run.
    """
    calls = [call for call in calls if call.times is None]
    sources = tuple(call.source for call in calls if call.source)
    if len(sources) < len(calls):
        raise CannotFuse("a call has no source")
    runs = len(stage)
    in_lanes = runs >= _FEWEST_RUNS_FOR_LANES

    def describe(call: Call, index: int, argument: Any) -> tuple[Span, bool] | int | None:
        word = int(call.words[index])
        is_by_run = in_lanes and index in call.by_run
        if isinstance(argument, np.ndarray):
            return _span(argument, word), is_by_run and len(argument) == runs and argument.size > 0
        if isinstance(argument, float):
            return None  # given a constant, LLVM may replace a function such as `pow` by one that rounds differently
        return 1 if is_by_run and word == runs else word

    described = [[describe(call, *pair) for pair in enumerate(call.arguments)] for call in calls]
    arrays = [(_span(array, array.ctypes.data), False) for array in (stage.clock, stage.status)]
    arrays += [each for arguments in described for each in arguments if isinstance(each, tuple)]
    union_of = _merge_overlapping([span for span, _ in arrays])

    # Buffers are numbered in the order of their first use, which does not depend on where they lie in memory.
    by_run: dict[Span, bool] = {}
    for span, is_by_run in arrays:
        union = union_of[span]
        if by_run.setdefault(union, is_by_run) != is_by_run or (is_by_run and span != union):
            raise CannotFuse("the calls divide an array among the runs in different ways")
    numbers = {union: number for number, union in enumerate(by_run)}

    def point_to(span: Span) -> Pointer:
        return Pointer(numbers[union_of[span]], span.start - union_of[span].start)

    arguments = [tuple(point_to(each[0]) if isinstance(each, tuple) else each for each in row) for row in described]
    buffers = [Buffer(is_by_run, span.size // (runs if is_by_run else 1)) for span, is_by_run in by_run.items()]
    return Layout(sources, tuple(arguments), tuple(buffers), _count_lanes(runs) if in_lanes else 1), list(by_run)


def _count_lanes(runs: int) -> int:
    """Returns the longest vector that leaves few lanes idle. The processor overlaps the work of its parts."""
    return next(lanes for lanes in LANES if -runs % lanes < LANES[-1])


def _span(array: np.ndarray, address: int) -> Span:
    if not array.flags.c_contiguous:
        raise CannotFuse("an array is not contiguous")
    return Span(address, address + array.nbytes) if array.size else Span(0, 0)


def _merge_overlapping(spans: Sequence[Span]) -> dict[Span, Span]:
    """Returns, for each span, the union of all that overlap it, directly or through others."""
    groups: list[list[Span]] = []
    stop = -1
    for span in sorted(set(spans)):
        if span.start >= stop:
            groups.append([])
        groups[-1].append(span)
        stop = max(stop, span.stop)

    unions = {}
    for group in groups:
        union = Span(group[0].start, max(span.stop for span in group))
        unions.update(dict.fromkeys(group, union))
    return unions
