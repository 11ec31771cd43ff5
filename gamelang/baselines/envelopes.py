"""Regret against an envelope, at the frequencies that each run produced."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gamelang import progress
from gamelang.baselines.baseline import DISTANCE, Baseline, Bounds, Context, Played, Readings
from gamelang.baselines.conditional import Conditional
from gamelang.baselines.tally import Counts, Tally, column_slots, looked_up, tally_bytes
from gamelang.engine.block import Block
from gamelang.engine.match import Observer
from gamelang.engine.stage import Composite, Stage
from gamelang.envelopes.catalogue import KINDS, envelope
from gamelang.envelopes.frequencies import Frequencies
from gamelang.envelopes.units import Units

_TOLERANCE = 1e-6
_NUMBERS_A_BATCH = 2**21
_MOST_SLOTS_TOGETHER = 2000  # past this, solving runs together saves nothing, and `bayes` need keep no counts


def against_envelope(name: str, context: Context) -> Baseline:
    if KINDS[name].in_bulk and context.game.dynamics.column_start[-1] <= _MOST_SLOTS_TOGETHER:
        return AllAtOnce(name, context)
    return Conditional(name, context) if name == "bayes" else OneByOne(name, context)


class _Counted(Baseline):
    envelope: Any

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.game = name, context.game
        counts = "signals" if context.signals and KINDS[name].counts_signals else "actions"
        self.envelope = envelope(name, self.game, counts=counts)
        self.frequencies: Frequencies = self.envelope.frequencies
        self.bytes_per_run = tally_bytes(self.frequencies.size, context.stages)
        self.bytes_per_reading = 24 * min(self.frequencies.size, context.stages)

    def bind(self, block: Block) -> Observer:
        return _Counter(block.stage, self.frequencies)

    def points(self, readings: Readings, played: Played) -> Iterator[tuple[slice, np.ndarray]]:
        """The frequencies of every stop and run, a batch at a time, while the deadline allows."""
        runs, size = played.earned.shape[1], self.frequencies.size
        blocks = [(stop * runs + each.run, *each[1:]) for stop, row in enumerate(readings["counts"]) for each in row]
        point, key, count = map(np.concatenate, zip(*blocks, strict=True))
        step = max(1, _NUMBERS_A_BATCH // self.game.cells)
        for first in range(0, played.earned.size, step):
            if played.deadline.passed:
                return
            batch = slice(first, min(first + step, played.earned.size))
            inside = slice(*np.searchsorted(point, [batch.start, batch.stop]))
            counts = np.zeros((batch.stop - first, size))
            counts[point[inside] - first, key[inside]] = count[inside]
            yield batch, counts / counts.sum(axis=1, keepdims=True)

    def widest(self, played: Played) -> np.ndarray:
        """[end, point]: bounds that hold at any point."""
        units = Units(self.game)
        return np.repeat([[units.least], [units.greatest]], played.earned.size, axis=1)

    def regret(self, levels: np.ndarray, played: Played) -> Bounds:
        return Bounds(*levels.reshape(2, *played.earned.shape) * (self.game.horizon or 1)).less(played.earned)


class AllAtOnce(_Counted):
    """An envelope that has a level at any frequencies, and finds many at once."""

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        levels = self.widest(played)
        for batch, points in self.points(readings, played):
            levels[:, batch] = self.envelope.at_many(points, _TOLERANCE, played.deadline)
        return {self.name: self.regret(levels, played)}


class OneByOne(_Counted):
    """Where real frequencies lie just off an envelope's domain, a point of the domain stands in for them."""

    def __init__(self, name: str, context: Context) -> None:
        from gamelang.baselines.nearest import judge

        super().__init__(name, context)
        self._judge = judge(KINDS[name], self.envelope, self.game)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        levels, distances = self.widest(played), np.repeat([[0.0], [self._judge.farthest]], played.earned.size, axis=1)
        duration = (played.time / played.stages).ravel()
        reward, known = played.earned.ravel() * duration, {}
        with progress.task(f"evaluating {self.name}") as report:
            for batch, points in self.points(readings, played):
                for index, point in enumerate(points, batch.start):
                    if (play := (reward[index], duration[index], point.tobytes())) not in known:
                        if played.deadline.passed:
                            break
                        # What the envelope learns at one point serves the next, so the early ones get more time.
                        deadline = played.deadline.share((len(reward) - index) ** -0.5)
                        known[play] = self._judge.verdict(reward[index], duration[index], point, deadline)
                    level, distance = known[play]
                    if level:
                        levels[:, index] = np.clip([level.lower, level.upper], *levels[:, index])
                    distances[:, index] = distance.lower, distance.upper
                    report(index / len(reward))
        distance_bounds = {DISTANCE: Bounds(*distances.reshape(2, *played.earned.shape))} if self._judge.convex else {}
        return {self.name: self.regret(levels, played), **distance_bounds}


class _Counter(Composite, Observer):
    """A reading is one sparse `Counts` for the whole block."""

    def __init__(self, stage: Stage, frequencies: Frequencies) -> None:
        key, keying = column_slots(stage)
        if frequencies.counts == "signals":
            key, zeros = np.zeros((2, len(stage)), np.uint64)
            keying = [looked_up(frequencies.coordinate, stage.outcome, zeros, key)]
        self._first_run, self._tally = stage.runs.start, Tally(stage, key, frequencies.size, keying)
        self.parts = [self._tally]

    def read(self) -> Readings:
        run, key, count = self._tally.counts()
        reading = np.empty(1, object)
        reading[0] = Counts(run + self._first_run, key, count)
        return {"counts": reading}
