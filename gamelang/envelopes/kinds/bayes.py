"""The Bayes envelope: what the best fixed action in each state earns against y, (4.2) of Mannor and Shimkin (2002).

With durations it is the best ratio of total reward to total time, ρ* of their 2006 slides. It takes the visits to the
states as given, so it applies to any game, and is attainable where P1 affects neither transitions nor durations.

It is computed in the user's units. Each sum carries its own rounding error, so rewards outside it cost no digits.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import Envelope, EnvelopeValue
from gamelang.envelopes.core.frequencies import opponent_actions
from gamelang.envelopes.core.occupation import OccupationMeasures, Produced
from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.model.offset import reward_offset
from gamelang.solvers.matrix import EPSILON
from gamelang.support.progress import NEVER, Deadline


class Fixed(NamedTuple):
    """P1's best action in each state, as a strategy over its slots."""

    f: np.ndarray


class _Sums(NamedTuple):
    """[P1's slot, point]: what always playing that action in that state adds to the means per stage."""

    reward: np.ndarray
    duration: np.ndarray
    error: np.ndarray  # bounds the rounding in the reward


class _Best(NamedTuple):
    """At each point, bounds on the envelope less the offset."""

    lower: np.ndarray
    upper: np.ndarray
    chosen: np.ndarray  # [state, point]: the best slots


class Bayes(Envelope):
    def __init__(self, game: Game, ties: str = "all", counts: str = "actions") -> None:
        self.frequencies = opponent_actions(game, counts, "bayes")
        self._game = game
        dynamics = game.dynamics
        self._firsts = dynamics.row_start[:-1]
        self._offset = reward_offset(game)
        self._duration = np.ones(game.cells) if game.duration is None else game.duration.mean
        self._reward = game.reward.mean - self._offset * self._duration
        self._rounding = 2 * (game.states + int(dynamics.columns.max()) + 4) * EPSILON  # as a share of a sum's terms
        # States of one shape are multiplied together: P2's slots, P1's slots and [state, b, a] of cells, for each.
        self._groups = []
        for rows, columns in set(zip(dynamics.rows.tolist(), dynamics.columns.tolist(), strict=True)):
            states = np.flatnonzero((dynamics.rows == rows) & (dynamics.columns == columns))[:, None]
            a, b = np.arange(rows), np.arange(columns)
            cells = dynamics.cell_start[states, None] + b[:, None] + a * columns
            self._groups.append((dynamics.column_start[states] + b, dynamics.row_start[states] + a, cells))

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        lower, upper, chosen = self._best(frequencies[None])
        return EnvelopeValue(True, self._bracket(lower[0], upper[0], True), self._fixed(chosen))

    def at_many(
        self, frequencies: np.ndarray, tolerance: float = 1e-6, deadline: Deadline = NEVER
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends at each row of [point, slot]."""
        return self._ends(*self._best(frequencies)[:2])

    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """The envelope is below ρ exactly where the states' best values of r − ρτ have a negative mean."""
        game = self._game
        if game.states == 1:
            level = self.at(opponent, tolerance, deadline)
            return EnvelopeValue(True, level.bracket, Produced(np.ones(1), level.witness))
        visits = OccupationMeasures(game, opponent)
        sums = self._sums(opponent[None])
        reward, duration, error = (each[:, 0] for each in sums)
        best_rates = np.maximum.reduceat(reward / duration, self._firsts)[visits.reachable]
        lower = float(((reward - error) / duration).min())
        upper = float(((reward + error) / duration).max())
        rate = float(best_rates.min())
        shortest = np.minimum.reduceat(duration, self._firsts)[visits.reachable].min()
        longest = duration.max()
        goal, witness = 0.0, None
        while not witness or (upper - lower > goal / 100 and not deadline.passed):
            surplus = np.maximum.reduceat(reward - error - rate * duration, self._firsts)
            least, play = visits.cheapest(surplus, goal / 1000 * shortest, deadline.share(0.7))
            lower = max(lower, rate + min(least / shortest, least / longest) - self._rounding * abs(rate))
            if (shares := visits.shares(play, deadline)) is None:
                break
            _, found, chosen = self._best((shares.repeat(game.dynamics.columns) * opponent)[None])
            if witness and found[0] >= upper:
                break
            upper = float(found[0])
            witness = Produced(shares, self._fixed(chosen))
            # The tolerance is a share of the rewards that this play earns, or else of the least that are not 0.
            size = float(shares @ error[chosen[:, 0]] / (shares @ duration[chosen[:, 0]])) / self._rounding
            goal = tolerance * (size or float(min(np.abs(best_rates[best_rates != 0]), default=0.0)))
            rate = upper - goal / 200
        return EnvelopeValue(True, self._bracket(lower, upper, upper - lower <= goal), witness)

    def _bracket(self, lower: float, upper: float, converged: bool) -> Bracket:
        low, high = self._ends(np.array(lower), np.array(upper))
        return Bracket(float(low), float(high), bool(converged))

    def _ends(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rounding = 4 * np.spacing(abs(self._offset)) if self._offset else 0.0
        return lower + self._offset - rounding, upper + self._offset + rounding

    def _fixed(self, chosen: np.ndarray) -> Fixed:
        return Fixed(np.bincount(chosen[:, 0], minlength=self._game.dynamics.row_start[-1]).astype(np.float64))

    def _best(self, frequencies: np.ndarray) -> _Best:
        """Dinkelbach's iteration on the ratio, once with the rewards rounded down and once with them rounded up."""
        reward, duration, error = self._sums(frequencies)
        lower, chosen = self._best_ratio(reward - error, duration)
        upper = self._best_ratio(reward + error, duration)[0]
        return _Best(lower, upper, chosen)

    def _best_ratio(self, reward: np.ndarray, duration: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each point, the greatest ratio over choices of one slot in each state, and those slots [state, point]."""
        state = group_of_items(self._game.dynamics.row_start)
        slots = np.arange(len(state))[:, None]

        def best_at(rate: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
            surplus = reward - rate * duration
            most = np.maximum.reduceat(surplus, self._firsts)
            chosen = np.minimum.reduceat(np.where(surplus == most[state], slots, len(state)), self._firsts)
            earned, time = (np.take_along_axis(each, chosen, axis=0).sum(axis=0) for each in (reward, duration))
            return earned / time, chosen

        rate, chosen = best_at(0.0)
        while self._game.duration is not None:
            # Just above the rate, the rounding in a long stage's surplus cannot hide a short stage that does better.
            found, rival = best_at(rate + self._rounding / 4 * np.abs(rate))
            if not (found > rate).any():
                break
            chosen = np.where(found > rate, rival, chosen)
            rate = np.maximum(rate, found)
        return rate, chosen

    def _sums(self, frequencies: np.ndarray) -> _Sums:
        sums = np.empty((3, self._game.dynamics.row_start[-1], len(frequencies)))
        per_cell = self._reward, self._duration, self._rounding * np.abs(self._reward)
        for columns, rows, cells in self._groups:
            for total, values in zip(sums, per_cell, strict=True):
                total[rows] = values[cells].swapaxes(1, 2) @ frequencies.T[columns]
        return _Sums(*sums)
