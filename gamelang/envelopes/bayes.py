"""The Bayes envelope: what the best fixed action in each state earns against y, (4.2) of Mannor and Shimkin (2002).

With durations it is the best ratio of total reward to total time, ρ* of their 2006 slides. It takes the visits to the
states as given, so it applies to any game, and is attainable where P1 affects neither transitions nor durations.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.envelope import Envelope, Level
from gamelang.envelopes.frequencies import opponent_actions
from gamelang.envelopes.units import Units
from gamelang.envelopes.visits import Produced, Visits
from gamelang.model.dynamics import owners
from gamelang.model.game import Game
from gamelang.progress import NEVER, Deadline
from gamelang.solvers.matrix import EPSILON


class Fixed(NamedTuple):
    """P1's best action in each state, as a strategy over its slots."""

    f: np.ndarray


class Bayes(Envelope):
    def __init__(self, game: Game, ties: str = "all", counts: str = "actions") -> None:
        self.frequencies = opponent_actions(game, counts, "bayes")
        self._game, self._units, dynamics = game, Units(game), game.dynamics
        self._rounding = 4 * (game.states + int(dynamics.columns.max()) + 4) * EPSILON
        # States of one shape are multiplied together: P2's slots, P1's slots and [state, b, a] of cells, for each.
        self._groups = []
        for rows, columns in set(zip(dynamics.rows.tolist(), dynamics.columns.tolist(), strict=True)):
            states = np.flatnonzero((dynamics.rows == rows) & (dynamics.columns == columns))[:, None]
            a, b = np.arange(rows), np.arange(columns)
            cells = dynamics.cell_start[states, None] + b[:, None] + a * columns
            self._groups.append((dynamics.column_start[states] + b, dynamics.row_start[states] + a, cells))

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> Level:
        lower, upper, chosen = self._best(frequencies[None])
        return Level(True, self._units.bracket(lower[0], upper[0], tolerance), self._fixed(chosen))

    def at_many(
        self, frequencies: np.ndarray, tolerance: float = 1e-6, deadline: Deadline = NEVER
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends at each row of [point, slot]."""
        return self._units.ends(*self._best(frequencies)[:2])

    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> Level:
        """The envelope is below ρ exactly where the states' best values of r − ρτ have a negative mean."""
        units, dynamics, visits = self._units, self._game.dynamics, Visits(self._game, opponent)
        reward, duration = (self._earned(opponent[None], each)[:, 0] for each in (units.reward, units.duration))
        lower, upper, witness = 0.0, 1.0, None
        while not witness or (upper - lower > tolerance / 100 and not deadline.passed):
            rate = min(upper, 1.0)
            surplus = np.maximum.reduceat(reward - rate * duration, dynamics.row_start[:-1])
            least, play = visits.cheapest(surplus, min(tolerance / 1000, 1e-10) * units.shortest, deadline.share(0.7))
            lower = max(lower, rate + units.per_time(least) - self._rounding / units.shortest)
            if (shares := visits.shares(play, deadline)) is None:
                break
            _, found, chosen = self._best((shares.repeat(dynamics.columns) * opponent)[None])
            if witness and found[0] >= upper:
                break
            upper, witness = found[0], Produced(shares, self._fixed(chosen))
        return Level(True, units.bracket(lower, upper, tolerance), witness)

    def _fixed(self, chosen: np.ndarray) -> Fixed:
        return Fixed(np.bincount(chosen[:, 0], minlength=self._game.dynamics.row_start[-1]).astype(np.float64))

    def _best(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bounds in `Units`, and the best slots [state, point], by Dinkelbach's iteration on the ratio."""
        row_start = self._game.dynamics.row_start
        firsts, state = row_start[:-1], owners(row_start)
        reward, duration = (self._earned(frequencies, each) for each in (self._units.reward, self._units.duration))
        rate, slots = np.zeros(len(frequencies)), np.arange(len(state))[:, None]
        while True:
            surplus = reward - rate * duration
            most = np.maximum.reduceat(surplus, firsts)
            chosen = np.minimum.reduceat(np.where(surplus == most[state], slots, len(state)), firsts)
            earned, time = (np.take_along_axis(each, chosen, axis=0).sum(axis=0) for each in (reward, duration))
            found = earned / time
            if self._game.duration is None:
                return found - self._rounding, found + self._rounding, chosen
            if not (found > rate + self._rounding).any():
                shortest = np.minimum.reduceat(duration, firsts).sum(axis=0)
                spare = np.maximum(most.sum(axis=0), 0) + self._rounding * time
                return found - self._rounding, rate + spare / shortest + self._rounding, chosen
            rate = np.maximum(rate, found)

    def _earned(self, frequencies: np.ndarray, per_cell: np.ndarray) -> np.ndarray:
        """[P1's slot, point]: what always playing that action in that state adds to the mean."""
        result = np.empty((self._game.dynamics.row_start[-1], len(frequencies)))
        for columns, rows, cells in self._groups:
            result[rows] = per_cell[cells].swapaxes(1, 2) @ frequencies.T[columns]
        return result
