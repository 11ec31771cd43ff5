"""Regret against an envelope, at the frequencies that each run produced."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.kinds.registry import KINDS, make_envelope
from gamelang.model.dynamics import group_of_items
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import Composite, Stage
from gamelang.play.regret.baseline import DISTANCE, Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.conditional import Conditional, hindsight
from gamelang.play.regret.tally import Counts, Tally, column_slots, looked_up, tally_bytes
from gamelang.solvers.structure import structure
from gamelang.support import progress

_TOLERANCE = 1e-6
_NUMBERS_A_BATCH = 2**21
_MOST_SLOTS_TOGETHER = 2000  # past this, solving runs together saves nothing, and `bayes` need keep no counts
_FEW_VISITS = 30


def against_envelope(name: str, context: Context) -> Baseline:
    if KINDS[name].in_bulk and context.game.dynamics.column_start[-1] <= _MOST_SLOTS_TOGETHER:
        return Bayes(name, context) if name == "bayes" else AllAtOnce(name, context)
    return Conditional(name, context) if name == "bayes" else OneByOne(name, context)


class _Counted(Baseline):
    envelope: Any

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.game = name, context.scored
        counts = "signals" if context.signals and KINDS[name].counts_signals else "actions"
        self.envelope = make_envelope(name, self.game, counts=counts)
        self.frequencies: Frequencies = self.envelope.frequencies
        self.bytes_per_run = tally_bytes(self.frequencies.size, context.stages)
        self.bytes_per_reading = 24 * min(self.frequencies.size, context.stages)

    def bind(self, block: Block) -> Observer:
        return _Counter(block.stage, self.frequencies)

    def points(self, readings: Readings, played: Played) -> Iterator[tuple[slice, np.ndarray]]:
        """The frequencies of every stop and run, a batch at a time, while the deadline allows."""
        size = self.frequencies.size
        point, key, count = _all_counts(readings, played)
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
        rates = self.game.reward.mean / (self.game.duration.mean if self.game.duration else 1.0)
        return np.repeat([[rates.min()], [rates.max()]], played.earned.size, axis=1)

    def regret(self, levels: np.ndarray, played: Played) -> Bounds:
        return Bounds(*levels.reshape(2, *played.earned.shape) * (self.game.horizon or 1)).less(played.earned)

    def note_rare_states(self, readings: Readings, played: Played) -> None:
        """Warns where the envelope lets P1 steer by what may be sampling noise in P2's actions."""
        if not structure(self.game).p1_affects_transitions:
            return
        point, key, count = _all_counts(readings, played)
        state = self.frequencies.state[key]
        at_the_end = point >= played.earned.size - played.earned.shape[1]
        counted = at_the_end & (self.game.dynamics.columns[state] > 1)
        _, group = np.unique((point * self.game.states + state)[counted], return_inverse=True)
        if (np.bincount(group, count[counted]) < _FEW_VISITS).any():
            played.notes.append(
                f"`{self.name}` takes {self.game.players[1]}'s frequencies as exact, even in states that were visited "
                f"under {_FEW_VISITS} times, so sampling noise can inflate its regret"
            )


def _all_counts(readings: Readings, played: Played) -> Counts:
    """The counts of every stop and run together. Their `run` is stop × runs + run."""
    runs = played.earned.shape[1]
    blocks = [(stop * runs + each.run, *each[1:]) for stop, row in enumerate(readings["counts"]) for each in row]
    return Counts(*map(np.concatenate, zip(*blocks, strict=True)))


class Bayes(_Counted):
    """Its level is a sum of counts times rewards, so it needs no tolerance and no time limit."""

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        state_of_state_action = group_of_items(self.game.dynamics.column_start)
        rate = hindsight(self.game, state_of_state_action, _all_counts(readings, played), played.earned.size).rate
        return {self.name: self.regret(np.array([rate, rate]), played)}


class AllAtOnce(_Counted):
    """An envelope that has a level at any frequencies, and finds many at once."""

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        levels = self.widest(played)
        for batch, points in self.points(readings, played):
            levels[:, batch] = self.envelope.at_many(points, _TOLERANCE, played.deadline)
        self.note_rare_states(readings, played)
        return {self.name: self.regret(levels, played)}


class OneByOne(_Counted):
    """Where real frequencies lie just off an envelope's domain, a point of the domain stands in for them."""

    def __init__(self, name: str, context: Context) -> None:
        from gamelang.play.regret.nearest import judge

        super().__init__(name, context)
        self._judge = judge(KINDS[name], self.envelope, self.game)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        levels, distances = self.widest(played), np.repeat([[0.0], [self._judge.farthest]], played.earned.size, axis=1)
        duration = (played.time / played.stages).ravel()
        reward, known = played.earned.ravel() * duration, {}
        moved = np.zeros(played.earned.size)
        with progress.task(f"evaluating {self.name}") as report:
            for batch, points in self.points(readings, played):
                for index, point in enumerate(points, batch.start):
                    if (play := (reward[index], duration[index], point.tobytes())) not in known:
                        if played.deadline.passed:
                            break
                        # What the envelope learns at one point serves the next, so the early ones get more time.
                        deadline = played.deadline.share((len(reward) - index) ** -0.5)
                        known[play] = self._judge.verdict(reward[index], duration[index], point, deadline)
                    level, distance, moved[index] = known[play]
                    if level:
                        levels[:, index] = np.clip([level.lower, level.upper], *levels[:, index])
                    distances[:, index] = distance.lower, distance.upper
                    report(index / len(reward))
        if KINDS[self.name].domain == "best replies":
            self._allow_for_the_domain(levels, moved.reshape(played.earned.shape), readings, played)
        if not KINDS[self.name].convex:
            self.note_rare_states(readings, played)
        distance_bounds = {DISTANCE: Bounds(*distances.reshape(2, *played.earned.shape))} if self._judge.convex else {}
        return {self.name: self.regret(levels, played), **distance_bounds}

    def _allow_for_the_domain(self, levels: np.ndarray, moved: np.ndarray, readings: Readings, played: Played) -> None:
        """Says where play is outside the domain, and there keeps it from seeming to beat the envelope.

        The nearest point of the domain may be one at which P2 plays quite differently, with a far lower level. If
        that gives a negative regret, the level is bracketed by the run's own reward and the best reply to P2's
        mixed actions.

        Args:
            levels: [end, point], changed in place.
            moved: [stop, run]: the least that the distance from the frequencies to the domain can be.
            readings: The counts.
            played: The play.
        """
        outside = np.median(moved, axis=1) > 2 / played.stages.ravel()  # the first and last state explain this much
        beaten = outside & (self.regret(levels, played).upper.mean(axis=1) < 0) & KINDS[self.name].convex
        if beaten.any():
            self._bracket_by_best_replies(levels, beaten.repeat(moved.shape[1]), readings, played)
        if outside[-1]:
            how = "taken at a point of the domain that stands in for them"
            if beaten[-1]:
                how = "only bracketed, by 0 and what a best reply to the same mixed actions would gain"
            played.notes.append(
                f"against {played.opponent.name}, the frequencies of {played.learner} are outside the domain of "
                f"`{self.name}`, so its regret is {how}"
            )

    def _bracket_by_best_replies(
        self, levels: np.ndarray, chosen: np.ndarray, readings: Readings, played: Played
    ) -> None:
        """Replaces `levels` at the points of the mask `chosen`."""
        upper = self.widest(played)[1]
        for batch, points in self.points(readings, played):
            for index, point in enumerate(points, batch.start):
                if chosen[index] and not played.deadline.passed:
                    upper[index] = min(upper[index], self._judge.best_reply(point, played.deadline))
        earned = played.earned.ravel()
        levels[:, chosen] = earned[chosen], np.maximum(upper, earned)[chosen]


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
