"""Hedge (exponential weights with full information) over very many scores at once.

The default rate is AdaHedge's (de Rooij, van Erven, Grünwald and Koolen, 2014): log n over the sum of the mixability
gaps. Each gap is replaced by Bennett's bound on it, which spares a second pass of exponentials and keeps the guarantee.
"""

from typing import NamedTuple

import numpy as np

from gamelang.play.engine.intrinsics import exp_of_nonpositive, greater, sum_of, uniform
from gamelang.play.engine.state import State, Stateful, require_within
from gamelang.support.jit import F1, I1, U1, Call, aligned, kernel, routine

_CHUNK = 256  # weights are summed in chunks, so that a draw need not go over them all
_HUGE = 1e300  # stands for infinity, but gives 0 when multiplied by 0
_SERIES_BELOW = 1e-4  # below it, (e^x - 1 - x) / x loses precision and is replaced by x / 2
_BENNETT_BELOW = 30  # from it on, the plain bound on a gap is used


class _RunArrays(NamedTuple):
    """The arrays of one run, which has a separate Hedge in each group of scores."""

    totals: F1  # [score]: summed over the rounds
    weights: F1  # [score]
    masses: F1  # [group]: the sum of its weights
    gaps: F1  # [group]: the sum of its mixability gaps
    rounds: I1  # one entry
    pick: I1  # [group]: the member that was drawn, counted within the group
    key: U1  # one entry: the random stream


class Hedges(Stateful):
    """A Hedge for each run and each group of scores.

    Attributes:
        scores: float [score], shared by the runs. Write a run's gains here before calling its `step`.
        totals: float [run, score], the sums of the gains so far.
        weights: float [run, score].
        gaps: float [run, group], the sums of the mixability gaps.
        rounds: int [run, 1], the number of steps taken, which indexes the run's random stream.
        memory: All the arrays that a step changes, except `scores` and the picks.
    """

    state_fields = ("totals", "weights", "_masses", "gaps", "rounds", "_picks")

    def __init__(
        self, keys: np.ndarray, groups: np.ndarray, rate: float, picks: np.ndarray, penalty: float = np.inf
    ) -> None:
        """Starts with all totals at 0.

        Args:
            keys: uint64 [run], the random streams.
            groups: int [group + 1], where each group of scores starts, and then where the last one ends.
            rate: The learning rate, or a negative number for AdaHedge's.
            picks: int [run, group], to which each step writes the members that it draws.
            penalty: A round in which the expected gain is this far below the best does not lower AdaHedge's rate.
        """
        runs = len(keys)
        size = int(groups[-1])
        self.scores = aligned(size)
        self.totals = aligned((runs, size))
        self.weights = aligned((runs, size))
        self.gaps = np.zeros((runs, len(groups) - 1))
        self.rounds = np.zeros((runs, 1), np.int64)
        self._masses = np.zeros_like(self.gaps)
        self._picks = picks
        self._group_sizes = np.diff(groups)
        self._keys = keys[:, None]
        self.memory = [self.totals, self.weights, self._masses, self.gaps, self.rounds]

        chunk_sums = np.zeros(size // _CHUNK + 1)
        self._shared_arguments = (groups, rate, penalty, self.scores, chunk_sums, aligned(_CHUNK), aligned(_CHUNK))

    def set_state(self, state: State) -> None:
        super().set_state(state)
        require_within("picks", self._picks[:, : len(self._group_sizes)], 0, self._group_sizes)

    def step(self, run: int) -> Call:
        """Returns a call that adds `scores` to the run's totals, clears them, and draws a member of each group."""
        arrays = _RunArrays._make(array[run] for array in (*self.memory, self._picks, self._keys))
        return _step(*self._shared_arguments, arrays)


@routine
def _step(
    groups: I1, fixed_rate: float, penalty: float, scores: F1, sums: F1, firsts: F1, seconds: F1, own: _RunArrays
) -> None:
    """One round. `firsts` and `seconds` are room for one chunk's terms of the first and second moments of the gains."""
    own.rounds[0] += 1
    for group in range(len(groups) - 1):
        first = groups[group]
        count = groups[group + 1] - first

        # Add the scores to the totals. Gains are measured from the drawn member's, to keep the variance accurate.
        centre = scores[first + own.pick[group]]
        first_moment = 0.0
        second_moment = 0.0
        best_gain = 0.0
        best_total = -_HUGE
        for start in range(first, first + count, _CHUNK):
            length = min(_CHUNK, first + count - start)
            for member in range(length):
                index = np.uint64(start + member)
                gain = scores[index] - centre
                weight = own.weights[index]
                total = own.totals[index] + scores[index]
                own.totals[index] = total
                scores[index] = 0.0
                firsts[member] = weight * gain
                seconds[member] = weight * gain * gain
                best_gain = greater(best_gain, gain)
                best_total = greater(best_total, total)
            first_moment += sum_of(firsts, length)
            second_moment += sum_of(seconds, length)

        rate = fixed_rate
        if rate < 0:
            entropy = np.log(count)
            mass = own.masses[group]
            lead = best_gain - first_moment / mass if mass else 0.0
            if 0 < lead < penalty:
                variance = max(0.0, second_moment / mass - (first_moment / mass) ** 2)
                own.gaps[group] += _gap_bound(lead, variance, lead * entropy / own.gaps[group])
            rate = min(entropy / own.gaps[group], _HUGE) if own.gaps[group] else _HUGE

        mass = _reweigh(own.totals, own.weights, first, count, rate, best_total, sums)
        own.masses[group] = mass
        threshold = uniform(own.key[0], own.rounds[0] * len(groups) + group) * mass
        own.pick[group] = _draw(own.weights, first, count, sums, threshold, own.pick[group])


@kernel
def _gap_bound(lead: float, variance: float, x: float) -> float:
    """Returns Bennett's upper bound on a round's mixability gap.

    Args:
        lead: How far the best gain is above the expected gain.
        variance: The variance of the gain.
        x: The rate times `lead`.
    """
    if x < _SERIES_BELOW:
        return min(lead, variance * (x / 2) / lead)
    if x < _BENNETT_BELOW:
        return min(lead, variance * ((np.expm1(x) - x) / x) / lead)
    return lead


@kernel
def _reweigh(totals: F1, weights: F1, first: int, count: int, rate: float, best_total: float, sums: F1) -> float:
    """Sets a group's weights from its totals, writes the sum of each chunk to `sums`, and returns the whole sum."""
    mass = 0.0
    for chunk in range((count + _CHUNK - 1) // _CHUNK):
        start = first + chunk * _CHUNK
        length = min(_CHUNK, count - chunk * _CHUNK)
        for member in range(length):
            index = np.uint64(start + member)
            weights[index] = exp_of_nonpositive(rate * (totals[index] - best_total))
        sums[chunk] = sum_of(weights[np.uint64(start) :], length)
        mass += sums[chunk]
    return mass


@kernel
def _draw(weights: F1, first: int, count: int, sums: F1, threshold: float, pick: int) -> int:
    """Returns the member at which a group's cumulative weight passes `threshold`, or `pick` if none has weight."""
    last_chunk = (count + _CHUNK - 1) // _CHUNK - 1
    chunk = 0
    while chunk < last_chunk and threshold >= sums[chunk]:
        threshold -= sums[chunk]
        chunk += 1
    for member in range(chunk * _CHUNK, count):
        if weights[first + member] > 0:
            pick = member
            threshold -= weights[first + member]
            if threshold < 0:
                break
    return pick
