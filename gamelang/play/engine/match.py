"""Plays many runs of one pair of entrants: in blocks, on several threads, with the same numbers however it is split."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block, run_stages
from gamelang.play.engine.stage import Participant, PlayerFactory
from gamelang.support import limits, progress
from gamelang.support.threads import in_background

_MOST_RUNS_A_BLOCK = 64
_BYTES_A_BLOCK = 2**26
_LEAST_STAGES_A_THREAD = 200_000


class Observer(Participant, ABC):
    @abstractmethod
    def read(self) -> Mapping[str, np.ndarray]:
        """What it has tallied so far: new arrays, with the run as the first axis."""


class Recorder(ABC):
    """Makes an observer for each block."""

    bytes_per_run: int = 0

    @abstractmethod
    def bind(self, block: Block) -> Observer: ...


@dataclass(frozen=True)
class Conditions:
    runs: int = 64
    seed: int = 0
    jobs: int | None = None  # the default is every core
    noise: float = 0.0


@dataclass(frozen=True)
class Record:
    readings: list[dict[str, np.ndarray]]  # for each recorder, its arrays as [stop, run, …]
    seconds: float  # without compilation


def play(
    game: Game,
    entrants: Sequence[PlayerFactory],
    recorders: Sequence[Recorder],
    stops: Sequence[int],
    conditions: Conditions,
    report: progress.Report = lambda done: None,
) -> Record:
    """Reads every recorder after each of `stops` stages, which ascend."""
    runs = conditions.runs
    bytes_per_run = 1 + sum(each.bytes_per_run for each in entrants) + sum(each.bytes_per_run for each in recorders)
    limits.require("bytes", bytes_per_run, "one run needs {} bytes")
    jobs = min(conditions.jobs or available_cores(), runs, 1 + runs * stops[-1] // _LEAST_STAGES_A_THREAD)
    jobs = 1 if any(each.in_python for each in entrants) else min(jobs, limits.limit("bytes") // bytes_per_run)
    size = max(1, min(_MOST_RUNS_A_BLOCK, -(-runs // jobs), _BYTES_A_BLOCK // bytes_per_run))
    waiting = list(reversed(range(0, runs, size)))
    playing: dict[int, Block] = {}
    readings: dict[int, list[list[Mapping[str, np.ndarray]]]] = {}
    lock = threading.Lock()

    def begin(first: int) -> None:
        block = Block(game, entrants, range(first, min(runs, first + size)), conditions.seed, conditions.noise)
        block.observers += [recorder.bind(block) for recorder in recorders]
        playing[first] = block

    def work() -> None:
        while True:
            with lock:
                if not waiting:
                    return
                if (first := waiting.pop()) not in playing:
                    begin(first)
            block, read = playing[first], []
            for stop in stops:
                block.play_until(stop)
                read.append([observer.read() for observer in block.observers])  # type: ignore[attr-defined]
            readings[first] = read
            del playing[first]

    def watch() -> None:
        partly = sum(len(block.stage) * block.stage.time for block in list(playing.values())) / stops[-1]
        report(min(1, (len(readings) * size + partly) / runs))

    def stop() -> None:
        waiting.clear()
        for block in list(playing.values()):
            block.stop()

    begin(0)  # this compiles what is needed, before the clock starts
    run_stages(playing[0].stage, [], 0)
    began = time.perf_counter()
    in_background([work] * jobs, watch, stop)
    blocks = [readings[first] for first in sorted(readings)]
    joined = [
        {
            name: np.concatenate([[at_stop[index][name] for at_stop in block] for block in blocks], axis=1)
            for name in first
        }
        for index, first in enumerate(blocks[0][0])
    ]
    return Record(joined, time.perf_counter() - began)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
