"""Regret against an envelope: its value at the frequencies that a run produced, minus what the run earned.

A *point* here is one run at one stop, numbered `stop * runs + run`. Bounds on the envelope's values are held in arrays
of shape [end, point], where end 0 is the lower bound and end 1 the upper.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.kinds.registry import KINDS, make_envelope
from gamelang.model.dynamics import group_of_items
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import Composite, Stage
from gamelang.play.regret.baseline import DISTANCE, Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.conditional import Conditional, hindsight
from gamelang.play.regret.tally import Counts, Tally, join_counts, look_up, state_action_keys, tally_bytes
from gamelang.solvers.structure import structure
from gamelang.support import progress

if TYPE_CHECKING:
    from gamelang.play.regret.nearest import Evaluation

_TOLERANCE = 1e-6
_NUMBERS_PER_BATCH = 2**21
_MOST_STATE_ACTIONS_TOGETHER = 2000  # past this, solving runs together saves nothing, and `bayes` need keep no counts
_FEW_VISITS = 30


def against_envelope(name: str, context: Context) -> Baseline:
    """Returns the baseline of the named envelope, by the quickest method that suits the game."""
    state_actions = context.game.dynamics.column_start[-1]
    together = KINDS[name].in_bulk and state_actions <= _MOST_STATE_ACTIONS_TOGETHER
    if name == "bayes":
        return Bayes(name, context) if together else Conditional(name, context)
    return AllAtOnce(name, context) if together else OneByOne(name, context)


class _EnvelopeBaseline(Baseline):
    """Counts the frequencies on which an envelope depends. Subclasses evaluate the envelope there."""

    envelope: Any

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.game = context.scored
        counts = "signals" if context.signals and KINDS[name].counts_signals else "actions"
        self.envelope = make_envelope(name, self.game, counts=counts)
        self.frequencies: Frequencies = self.envelope.frequencies
        self.bytes_per_run = tally_bytes(self.frequencies.size, context.stages)
        self.bytes_per_reading = 24 * min(self.frequencies.size, context.stages)

    def bind(self, block: Block) -> Observer:
        return _Counter(block.stage, self.frequencies)

    def points(self, readings: Readings, played: Played) -> Iterator[tuple[slice, np.ndarray]]:
        """Yields a slice of the points and their frequencies, [point, coordinate], until the deadline passes."""
        size = self.frequencies.size
        point, key, count = _all_counts(readings, played)
        step = max(1, _NUMBERS_PER_BATCH // self.game.cells)
        for first in range(0, played.earned.size, step):
            if played.deadline.passed:
                return
            batch = slice(first, min(first + step, played.earned.size))
            inside = slice(*np.searchsorted(point, [batch.start, batch.stop]))
            counts = np.zeros((batch.stop - first, size))
            counts[point[inside] - first, key[inside]] = count[inside]
            yield batch, counts / counts.sum(axis=1, keepdims=True)

    def trivial_bounds(self, played: Played) -> np.ndarray:
        """Returns bounds, [end, point], that hold whatever the frequencies are: the range of the reward rates."""
        rates = self.game.reward.mean / (self.game.duration.mean if self.game.duration else 1.0)
        return np.repeat([[rates.min()], [rates.max()]], played.earned.size, axis=1)

    def regret(self, values: np.ndarray, played: Played) -> Bounds:
        """Turns bounds on the envelope's value per stage, [end, point], into bounds on the regret."""
        lower, upper = values.reshape(2, *played.earned.shape) * (self.game.horizon or 1)
        return Bounds(lower, upper).minus(played.earned)

    def note_rare_states(self, readings: Readings, played: Played) -> None:
        """Warns where the envelope lets P1 steer by what may be sampling noise in P2's actions."""
        if not structure(self.game).p1_affects_transitions:
            return
        point, key, count = _all_counts(readings, played)
        state = self.frequencies.state[key]
        at_last_stop = point >= played.earned.size - played.earned.shape[1]
        counted = at_last_stop & (self.game.dynamics.columns[state] > 1)
        _, group = np.unique((point * self.game.states + state)[counted], return_inverse=True)
        if (np.bincount(group, count[counted]) < _FEW_VISITS).any():
            played.notes.append(
                f"`{self.name}` takes {self.game.players[1]}'s frequencies as exact, even in states that were visited "
                f"under {_FEW_VISITS} times, so sampling noise can inflate its regret"
            )


def _all_counts(readings: Readings, played: Played) -> Counts:
    """Joins the counts of every stop and block. The field `run` of the result holds the point."""
    return join_counts(readings["counts"], played.earned.shape[1])


class Bayes(_EnvelopeBaseline):
    """The Bayes envelope. Its value is a sum of counts times rewards, so it needs no tolerance and no time limit."""

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        state_of_state_action = group_of_items(self.game.dynamics.column_start)
        rate = hindsight(self.game, state_of_state_action, _all_counts(readings, played), played.earned.size).rate
        return {self.name: self.regret(np.array([rate, rate]), played)}


class AllAtOnce(_EnvelopeBaseline):
    """An envelope that is defined at any frequencies, and can be evaluated at many points together."""

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        values = self.trivial_bounds(played)
        for batch, points in self.points(readings, played):
            values[:, batch] = self.envelope.at_many(points, _TOLERANCE, played.deadline)
        self.note_rare_states(readings, played)
        return {self.name: self.regret(values, played)}


class OneByOne(_EnvelopeBaseline):
    """An envelope that is evaluated at one point at a time.

    Where a run's frequencies lie outside the envelope's domain, a point of the domain stands in for them.
    """

    def __init__(self, name: str, context: Context) -> None:
        from gamelang.play.regret.nearest import evaluator_for  # slow to import, and seldom needed

        super().__init__(name, context)
        self._evaluator = evaluator_for(KINDS[name], self.envelope, self.game)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        kind = KINDS[self.name]
        values, distances, moved = self._evaluate(readings, played)
        if kind.domain == "best replies":
            self._allow_for_the_domain(values, moved.reshape(played.earned.shape), readings, played)
        if not kind.convex:
            self.note_rare_states(readings, played)

        regrets = {self.name: self.regret(values, played)}
        if kind.convex:
            regrets[DISTANCE] = Bounds(*distances.reshape(2, *played.earned.shape))
        return regrets

    def _evaluate(self, readings: Readings, played: Played) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Evaluates the envelope at each point, while there is time.

        Returns:
            Bounds on the values and on the distances, both [end, point], and each point's `Evaluation.moved`.
        """
        count = played.earned.size
        values = self.trivial_bounds(played)
        distances = np.repeat([[0.0], [self._evaluator.farthest]], count, axis=1)
        moved = np.zeros(count)
        with progress.task(f"evaluating {self.name}") as report:
            evaluations, finished = self._evaluate_quickly(readings, played, report)
            self._improve(evaluations, finished, readings, played, report)

        for index, (value, distance, least_move, _) in evaluations.items():
            moved[index] = least_move
            if value:
                values[:, index] = np.clip([value.lower, value.upper], *values[:, index])
            distances[:, index] = distance.lower, distance.upper
        at_last_stop = [each for index, each in evaluations.items() if index >= count - played.earned.shape[1]]
        if any(each.may_be_nearer for each in at_last_stop):
            played.notes.append(
                f"`{self.name}` regret is taken at a point of its domain near each run's frequencies; "
                "the nearest is not known, and may have another level"
            )
        return values, distances, moved

    def _plays(self, readings: Readings, played: Played) -> Iterator[tuple[int, tuple[float, float, np.ndarray]]]:
        """Yields each point's index, with its mean reward and duration per stage and its frequencies."""
        duration = (played.time / played.stages).ravel()
        reward = played.earned.ravel() * duration
        for batch, points in self.points(readings, played):
            for index, point in enumerate(points, batch.start):
                yield index, (reward[index], duration[index], point)

    def _evaluate_quickly(
        self, readings: Readings, played: Played, report: progress.Report
    ) -> tuple[dict[int, "Evaluation"], set[int]]:
        """Gives every point a first answer, so that none goes without while others are searched.

        Returns:
            The answers by index, and the indices of those that more time would not improve.
        """
        count = played.earned.size
        evaluations = {}
        finished = set()
        for index, play in self._plays(readings, played):
            deadline = played.deadline.share(1 / (count - index))
            first = self._evaluator.evaluate_quickly(*play, deadline)
            if first is not None:
                evaluations[index] = first
                if not (self._evaluator.can_improve or deadline.cut_short):
                    finished.add(index)
                    report(index / count)
            if played.deadline.passed:
                break
        return evaluations, finished

    def _improve(
        self,
        evaluations: dict[int, "Evaluation"],
        finished: set[int],
        readings: Readings,
        played: Played,
        report: progress.Report,
    ) -> None:
        """Evaluates in full the points that are not finished, and updates `evaluations`."""
        count = played.earned.size
        waiting = count - len(finished)
        known = {}
        for index, (reward, duration, point) in self._plays(readings, played):
            if index in finished:
                continue
            key = (reward, duration, point.tobytes())
            if key not in known:
                if played.deadline.passed:
                    break
                # What the envelope learns at one point serves the next, so the early ones get more time.
                known[key] = self._evaluator.evaluate(reward, duration, point, played.deadline.share(waiting**-0.5))
            evaluations[index] = evaluations[index].improved_by(known[key]) if index in evaluations else known[key]
            waiting -= 1
            report(index / count)

    def _allow_for_the_domain(self, values: np.ndarray, moved: np.ndarray, readings: Readings, played: Played) -> None:
        """Notes when play is outside the domain, and keeps such play from seeming to beat the envelope.

        The nearest point of the domain may be one at which P2 plays quite differently, with a far lower value. If
        that gives a negative regret, the value is bracketed by the run's own reward and by that of the best response
        to P2's mixed actions.

        Args:
            values: [end, point], changed in place.
            moved: [stop, run]: the least that the distance from the frequencies to the domain can be.
            readings: The counts.
            played: The play.
        """
        outside = np.median(moved, axis=1) > 2 / played.stages.ravel()  # the first and last state explain this much
        beaten = outside & (self.regret(values, played).upper.mean(axis=1) < 0) & KINDS[self.name].convex
        if beaten.any():
            self._bracket_by_best_responses(values, beaten.repeat(moved.shape[1]), readings, played)
        if outside[-1]:
            how = "taken at a point of the domain that stands in for them"
            if beaten[-1]:
                how = "only bracketed, by 0 and what a best reply to the same mixed actions would gain"
            played.notes.append(
                f"against {played.opponent.name}, the frequencies of {played.learner} are outside the domain of "
                f"`{self.name}`, so its regret is {how}"
            )

    def _bracket_by_best_responses(
        self, values: np.ndarray, chosen: np.ndarray, readings: Readings, played: Played
    ) -> None:
        """Replaces `values`, at the points of the mask `chosen`, by what the run and a best response earn."""
        upper = self.trivial_bounds(played)[1]
        for batch, points in self.points(readings, played):
            for index, point in enumerate(points, batch.start):
                if chosen[index] and not played.deadline.passed:
                    upper[index] = min(upper[index], self._evaluator.best_response_value(point, played.deadline))
        earned = played.earned.ravel()
        values[:, chosen] = earned[chosen], np.maximum(upper, earned)[chosen]


class _Counter(Composite, Observer):
    """Counts the coordinates of the frequencies. A reading is one sparse `Counts` for the whole block."""

    def __init__(self, stage: Stage, frequencies: Frequencies) -> None:
        key, key_calls = state_action_keys(stage, 1)
        if frequencies.counts == "signals":
            key, zeros = np.zeros((2, len(stage)), np.uint64)
            key_calls = [look_up(frequencies.coordinate, stage.outcome, zeros, key)]
        self._first_run = stage.runs.start
        self._tally = Tally(stage, key, frequencies.size, key_calls)
        self.parts = [self._tally]

    def read(self) -> Readings:
        return {"counts": self._tally.counts().as_reading(self._first_run)}
