"""Exponential weights with full information, on very many scores at once.

The default rate is AdaHedge's (de Rooij, van Erven, Grünwald and Koolen, 2014): log n over the sum of the mixability
gaps. Each gap is replaced by Bennett's bound on it, which spares a second pass of exponentials and keeps the guarantee.
"""

from typing import NamedTuple

import numpy as np

from gamelang.play.engine.intrinsics import exp_of_nonpositive, greater, sum_of, uniform
from gamelang.support.jit import F1, I1, U1, Call, aligned, routine

_CHUNK = 256  # weights are summed in chunks, so that a draw need not go over them all
_STEEPEST = 1e300


class _Own(NamedTuple):
    """One run's Hedge, in each group of scores."""

    totals: F1  # [score]
    weights: F1  # [score]
    masses: F1  # [group]: the sum of its weights
    gaps: F1  # [group]
    rounds: I1  # one entry
    pick: I1  # [group]: the member that was drawn, counted within the group
    key: U1  # one entry: the random stream


class Hedges:
    """A Hedge for each of the random streams `keys`. They share `scores`, and write their draws to `picks`."""

    def __init__(
        self, keys: np.ndarray, groups: np.ndarray, rate: float, picks: np.ndarray, penalty: float = np.inf
    ) -> None:
        """A `rate` below 0 means AdaHedge's. A round that falls `penalty` short of the best does not slow it."""
        runs, size = len(keys), int(groups[-1])
        self.scores, self.totals, self.weights = aligned(size), aligned((runs, size)), aligned((runs, size))
        self.gaps, self.rounds = np.zeros((runs, len(groups) - 1)), np.zeros((runs, 1), np.int64)
        self.memory = [self.totals, self.weights, np.zeros_like(self.gaps), self.gaps, self.rounds]
        self._shared = (
            groups,
            rate,
            penalty,
            self.scores,
            np.zeros(size // _CHUNK + 1),
            aligned(_CHUNK),
            aligned(_CHUNK),
        )
        self._own = *self.memory, picks, keys[:, None]

    def step(self, run: int) -> Call:
        """Adds the scores to the run's totals, clears them, and draws."""
        return _step(*self._shared, _Own._make(array[run] for array in self._own))


@routine
def _step(
    groups: I1, fixed_rate: float, penalty: float, scores: F1, sums: F1, firsts: F1, seconds: F1, own: _Own
) -> None:
    """`firsts` and `seconds` are room for one chunk's terms of the first and second moments of the gains."""
    own.rounds[0] += 1
    for group in range(len(groups) - 1):
        first, count = groups[group], groups[group + 1] - groups[group]
        centre, mean, square, highest, top = scores[first + own.pick[group]], 0.0, 0.0, 0.0, -_STEEPEST
        mass = own.masses[group]
        for start in range(first, first + count, _CHUNK):
            length = min(_CHUNK, first + count - start)
            for member in range(length):
                at = np.uint64(start + member)
                gain, weight, total = scores[at] - centre, own.weights[at], own.totals[at] + scores[at]
                own.totals[at], scores[at] = total, 0.0
                firsts[member] = weight * gain
                seconds[member] = weight * gain * gain
                highest, top = greater(highest, gain), greater(top, total)
            mean += sum_of(firsts, length)
            square += sum_of(seconds, length)
        rate = fixed_rate
        if rate < 0:
            entropy, lead = np.log(count), highest - mean / mass if mass else 0.0
            if 0 < lead < penalty:
                x, variance = lead * entropy / own.gaps[group], max(0.0, square / mass - (mean / mass) ** 2)
                bennett = x / 2 if x < 1e-4 else (np.expm1(x) - x) / x
                own.gaps[group] += min(lead, variance * bennett / lead) if x < 30 else lead
            rate = min(entropy / own.gaps[group], _STEEPEST) if own.gaps[group] else _STEEPEST
        chunks, mass = (count + _CHUNK - 1) // _CHUNK, 0.0
        for chunk in range(chunks):
            start = first + chunk * _CHUNK
            length = min(_CHUNK, count - chunk * _CHUNK)
            for member in range(length):
                at = np.uint64(start + member)
                own.weights[at] = exp_of_nonpositive(rate * (own.totals[at] - top))
            part = sum_of(own.weights[np.uint64(start) :], length)
            sums[chunk], mass = part, mass + part
        own.masses[group] = mass
        left, chunk = uniform(own.key[0], own.rounds[0] * len(groups) + group) * mass, 0
        while chunk < chunks - 1 and left >= sums[chunk]:
            left, chunk = left - sums[chunk], chunk + 1
        for member in range(chunk * _CHUNK, count):
            if own.weights[first + member] > 0:
                own.pick[group], left = member, left - own.weights[first + member]
                if left < 0:
                    break
