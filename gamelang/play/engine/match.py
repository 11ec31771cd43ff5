"""Plays all the runs of a match, in blocks and on several threads.

A run's random streams depend only on the seed and its number, so the results are the same however the runs are split.
"""

import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block, FailedWhileFused, run_stages
from gamelang.play.engine.fusion.fuser import Fuser
from gamelang.play.engine.stage import Participant, PlayerFactory
from gamelang.support import limits, progress
from gamelang.support.threads import in_background

_MOST_RUNS_A_BLOCK = 64
_MOST_BYTES_A_BLOCK = 2**26
_LEAST_STAGES_A_THREAD = 200_000

Reading = Mapping[str, np.ndarray]


class Observer(Participant, ABC):
    """A participant that measures play in one block, without affecting it."""

    @abstractmethod
    def read(self) -> Reading:
        """Returns its measures so far, by name. Each is a new array, with the run as the first axis."""


class Recorder(ABC):
    """Makes an observer for each block of a match.

    Attributes:
        bytes_per_run: The memory that its observer needs for one run.
    """

    bytes_per_run: int = 0

    @abstractmethod
    def bind(self, block: Block) -> Observer:
        """Returns a new observer of a block that has not yet played."""


@dataclass(frozen=True)
class Conditions:
    """How a match is played.

    Attributes:
        runs: The number of independent runs.
        seed: The seed of all random streams.
        jobs: The most threads to use. The default is one for each core.
        noise: The probability that a chosen action is replaced by another.
    """

    runs: int = 64
    seed: int = 0
    jobs: int | None = None
    noise: float = 0.0


@dataclass(frozen=True)
class Record:
    """What the recorders measured in a match.

    Attributes:
        readings: For each recorder, its measures by name, as arrays [stop, run, …].
        seconds: The time that play took, without compilation.
    """

    readings: list[dict[str, np.ndarray]]
    seconds: float


def play(
    game: Game,
    factories: Sequence[PlayerFactory],
    recorders: Sequence[Recorder],
    stops: Sequence[int],
    conditions: Conditions,
    report: progress.Report = lambda done: None,
) -> Record:
    """Plays a match, and reads every recorder at each stop.

    Args:
        game: The game to play.
        factories: The factory of each seat's player.
        recorders: What to measure.
        stops: The numbers of stages after which to read, in ascending order. The last is the length of a run.
        conditions: The runs, the seed, the threads and the noise.
        report: Called now and then with the share of the work that is done.

    Raises:
        LimitError: If one run needs more memory than the limit allows.
    """
    match = _Match(game, factories, recorders, stops, conditions)
    match.compile()
    began = time.perf_counter()
    in_background([match.work] * match.threads, lambda: report(match.share_done()), match.stop)
    return Record(match.all_readings(), time.perf_counter() - began - match.fuser.compile_seconds)


def available_cores() -> int:
    """Returns the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Match:
    """The queue of blocks that the threads of `play` work through. A block is known by its first run."""

    def __init__(
        self,
        game: Game,
        factories: Sequence[PlayerFactory],
        recorders: Sequence[Recorder],
        stops: Sequence[int],
        conditions: Conditions,
    ) -> None:
        self._game = game
        self._factories = factories
        self._recorders = recorders
        self._stops = stops
        self._conditions = conditions

        bytes_per_run = 1 + sum(factory.bytes_per_run for factory in factories)
        bytes_per_run += sum(recorder.bytes_per_run for recorder in recorders)
        limits.require("bytes", bytes_per_run, "one run needs {} bytes")
        self.threads = self._count_threads(bytes_per_run)
        runs_per_thread = math.ceil(conditions.runs / self.threads)
        self._block_size = max(1, min(_MOST_RUNS_A_BLOCK, runs_per_thread, _MOST_BYTES_A_BLOCK // bytes_per_run))
        self.fuser = Fuser(runs_per_thread, stops[-1])

        self._lock = threading.Lock()
        self._waiting = list(reversed(range(0, conditions.runs, self._block_size)))
        self._playing: dict[int, Block] = {}
        self._finished: dict[int, list[list[Reading]]] = {}  # for each block, [stop][recorder]

    def compile(self) -> None:
        """Builds the first block and plays no stage of it, so that compilation is not timed as play."""
        self._build_block(0)
        run_stages(self._playing[0].stage, [], 0)

    def work(self) -> None:
        """Plays blocks until none is waiting. Each thread runs this."""
        while True:
            with self._lock:
                if not self._waiting:
                    return
                first_run = self._waiting.pop()
                if first_run not in self._playing:
                    self._build_block(first_run)
            try:
                self._finished[first_run] = self._play_block(self._playing[first_run])
            except FailedWhileFused:
                self.fuser.may_fuse = False
                with self._lock:
                    self._build_block(first_run)
                self._finished[first_run] = self._play_block(self._playing[first_run])
            del self._playing[first_run]

    def share_done(self) -> float:
        stages_under_way = sum(len(block.stage) * block.stage.time for block in list(self._playing.values()))
        runs_done = len(self._finished) * self._block_size + stages_under_way / self._stops[-1]
        return min(1, runs_done / self._conditions.runs)

    def stop(self) -> None:
        self._waiting.clear()
        for block in list(self._playing.values()):
            block.stop()

    def all_readings(self) -> list[dict[str, np.ndarray]]:
        """Joins the blocks' readings, as `Record.readings` has them."""
        blocks = [self._finished[first_run] for first_run in sorted(self._finished)]

        def join(recorder: int, name: str) -> np.ndarray:
            by_block = [[at_stop[recorder][name] for at_stop in block] for block in blocks]
            return np.concatenate(by_block, axis=1)

        first_readings = blocks[0][0]
        return [{name: join(recorder, name) for name in reading} for recorder, reading in enumerate(first_readings)]

    def _count_threads(self, bytes_per_run: int) -> int:
        if any(factory.in_python for factory in self._factories):
            return 1
        runs = self._conditions.runs
        allowed = self._conditions.jobs or available_cores()
        worth_starting = 1 + runs * self._stops[-1] // _LEAST_STAGES_A_THREAD
        fit_in_memory = limits.limit("bytes") // bytes_per_run
        return min(allowed, runs, worth_starting, fit_in_memory)

    def _build_block(self, first_run: int) -> None:
        conditions = self._conditions
        runs = range(first_run, min(conditions.runs, first_run + self._block_size))
        block = Block(self._game, self._factories, runs, conditions.seed, conditions.noise)
        block.observers += [recorder.bind(block) for recorder in self._recorders]
        block.fuser = self.fuser
        self._playing[first_run] = block

    def _play_block(self, block: Block) -> list[list[Reading]]:
        readings = []
        for stop in self._stops:
            block.play_until(stop)
            readings.append([observer.read() for observer in block.observers])  # type: ignore[attr-defined]
        return readings
