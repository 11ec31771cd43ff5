"""Decides when a match gets a fused loop. That changes only its speed, and never its numbers."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from gamelang.play.engine.fusion import store
from gamelang.play.engine.fusion.binding import FusedLoop, bind
from gamelang.play.engine.fusion.layout import CannotFuse, Layout, lay_out
from gamelang.play.engine.stage import Stage
from gamelang.support import progress
from gamelang.support.jit import Call
from gamelang.support.threads import uninterrupted

# Work is counted in stages of single runs.
_LEAST_WORK = 2**14  # a smaller match is not even timed
_MOST_TIMED_WORK = 2**16
_TIMED_SHARE = 1 / 64  # of a block's stages
_TRIAL = 4  # a fused loop is judged after this many times the work that was timed without it

# These are seconds of play with separate calls.
_SECONDS_TO_LOOK = 0.005  # in the match, to repay looking for a loop in the cache
_SECONDS_TO_COMPILE = 3.0  # likewise, to repay compiling one
_SECONDS_TO_BIND = 0.001  # in one stretch, to repay laying out its calls

_forced: ContextVar[bool | None] = ContextVar("forced", default=None)


@contextmanager
def forced(to_fuse: bool) -> Iterator[None]:
    """Inside a `with` block, fuses every match that can be fused, however short, or else none."""
    token = _forced.set(to_fuse)
    try:
        yield
    finally:
        _forced.reset(token)


@dataclass
class _Timing:
    """The work that has been timed, and its best speed: short stretches seem slower than play really is."""

    work: int = 0
    seconds_each: float = math.inf

    def add(self, work: int, seconds: float) -> None:
        self.work += work
        self.seconds_each = min(self.seconds_each, seconds / max(1, work))

    def seconds_for(self, work: float) -> float:
        return work * self.seconds_each


class Fuser:
    """Gives fused loops to the blocks of one match, once the first stages have shown how long the match will take.

    Args:
        runs: The number of runs that one thread is to play.
        stages: The length of a run.

    Attributes:
        may_fuse: False if the match is too small to be worth timing, or is known to gain nothing.
        compile_seconds: How long play has waited for loops to be compiled.
    """

    def __init__(self, runs: int, stages: int) -> None:
        self._is_forced = _forced.get() is not None
        self.may_fuse = bool(_forced.get()) if self._is_forced else runs * stages >= _LEAST_WORK
        self.compile_seconds = 0.0
        self._stages = stages
        self._work = runs * stages
        self._separate = _Timing()
        self._fused = _Timing()
        self._layouts: dict[int, Layout] = {}  # the latest, by the number of runs in the block
        self._first_calls: dict[int, tuple[Stage, Sequence[Call]]] = {}  # likewise, the earliest
        self._ready_at = 0.0  # when the last wait for a loop ended

    def stages_to_time(self, stage: Stage, is_fused: bool) -> int:
        """Returns how many more stages to play, with or without a fused loop, before the speed is known."""
        wanted = min(_TIMED_SHARE * self._stages * len(stage), _MOST_TIMED_WORK)
        left = _TRIAL * wanted - self._fused.work if is_fused else wanted - self._separate.work
        return 0 if self._is_forced else max(0, math.ceil(left / len(stage)))

    def record(self, stage: Stage, stages: int, seconds: float, is_fused: bool) -> None:
        """Notes the processor time of some stages, and gives up fusing if it turns out to be the slower way."""
        was_on_trial = is_fused and self.stages_to_time(stage, is_fused)
        timing = self._fused if is_fused else self._separate
        timing.add(stages * len(stage), seconds)
        if was_on_trial and not self.stages_to_time(stage, is_fused):
            self.may_fuse &= timing.seconds_each < self._separate.seconds_each

    def loop(self, stage: Stage, calls: Sequence[Call], stages: int) -> FusedLoop | None:
        """Returns a loop that makes a stage's calls, or None if there can be none, or it would not pay.

        Args:
            stage: The stage that the calls are bound to.
            calls: All the calls of a stage.
            stages: How many stages are likely to be played before the calls change.
        """
        runs = len(stage)
        self._first_calls.setdefault(runs, (stage, calls))
        if self.stages_to_time(stage, is_fused=False):
            return None

        match_seconds = math.inf if self._is_forced else self._separate.seconds_for(self._work)
        stretch_seconds = math.inf if self._is_forced else self._separate.seconds_for(stages * runs)
        if match_seconds < _SECONDS_TO_LOOK or stretch_seconds < _SECONDS_TO_BIND or stage.recurses:
            return None
        try:
            layout, spans = lay_out(stage, calls)
            earlier = self._layouts.get(runs) or lay_out(*self._first_calls[runs])[0]
        except CannotFuse:
            self.may_fuse = False
            return None
        layout = layout.generalised(earlier)
        self._layouts[runs] = layout

        began = time.monotonic()
        may_compile = match_seconds >= _SECONDS_TO_COMPILE + 2 * self.compile_seconds
        loop = uninterrupted(lambda: store.load(layout, may_compile))
        self._discount_wait(began)
        return bind(loop, layout, spans, calls, runs) if loop else None

    def _discount_wait(self, began: float) -> None:
        """Counts a wait as compilation, except for the part that another thread has counted."""
        now = time.monotonic()
        seconds = now - max(began, self._ready_at)
        self._ready_at = now
        self.compile_seconds += seconds
        progress.discount_compile_time(seconds)
