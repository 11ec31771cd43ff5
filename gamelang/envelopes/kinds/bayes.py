"""The Bayes envelope: what the best fixed action in each state earns against y, (4.2) of Mannor and Shimkin (2002).

With durations it is the best ratio of total reward to total time, ρ* of their 2006 slides. It takes the visits to the
states as given, so it applies to any game, and is attainable where P1 affects neither transitions nor durations.

It is computed in the user's units. Each sum carries its own rounding error, so rewards outside it cost no digits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.automata import AutomatonPlay, AutomatonWitness
from gamelang.envelopes.core.cutting_planes import Planes, minimise_planes
from gamelang.envelopes.core.envelope import Envelope, EnvelopeValue
from gamelang.envelopes.core.frequencies import action_frequencies
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.occupation import GuaranteeWitness, OccupationMeasures
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import Dynamics, cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.model.offset import reward_offset
from gamelang.solvers.matrix import EPSILON
from gamelang.support.progress import NEVER, Deadline


class BestActions(NamedTuple):
    """The witness of a level: P1's best action in each state, as a strategy f over its state-action pairs."""

    f: np.ndarray


class _Sums(NamedTuple):
    """What always playing an action in a state adds to the means per stage. Each is [P1's state-action, point]."""

    reward: np.ndarray
    duration: np.ndarray
    rounding_error: np.ndarray  # in the reward


class _Levels(NamedTuple):
    """Bounds on the envelope at some points, less the game's reward offset."""

    lower: np.ndarray  # [point]
    upper: np.ndarray  # [point]
    chosen: np.ndarray  # int [state, point]: P1's best state-action pairs


class _ShapeGroup(NamedTuple):
    """The indices of the states with the same numbers of actions, whose matrices are multiplied in one batch."""

    rows: np.ndarray  # int [state, a]: P1's state-action pairs
    columns: np.ndarray  # int [state, b]: P2's
    cells: np.ndarray  # int [state, b, a]


class Bayes(Envelope):
    """The envelope `bayes`. Ties do not matter to it, and it needs neither a tolerance nor time at a single point."""

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions") -> None:
        self.frequencies = action_frequencies(game, counts, "bayes")
        self._game = game
        dynamics = game.dynamics
        self._first_rows = dynamics.row_start[:-1]
        self._groups = _shape_groups(dynamics)

        self._offset = reward_offset(game)
        self._duration = np.ones(game.cells) if game.duration is None else game.duration.mean
        self._reward = game.reward.mean - self._offset * self._duration
        # A sum's rounding error is at most this share of the sizes of its terms.
        self._relative_error = 2 * (game.states + int(dynamics.columns.max()) + 4) * EPSILON

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the level at one point, exactly up to rounding."""
        lower, upper, chosen = self._levels(frequencies[None])
        return EnvelopeValue(True, self._bracket(lower[0], upper[0], converged=True), self._witness(chosen))

    def at_many(
        self, frequencies: np.ndarray, tolerance: float = 1e-6, deadline: Deadline = NEVER
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the lower and the upper ends [point] at the rows of `frequencies` [point, coordinate]."""
        levels = self._levels(frequencies)
        return self._add_offset(levels.lower, levels.upper)

    def guarantee(self, opponent: np.ndarray | Controller, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the guarantee by Dinkelbach's iteration.

        The envelope is below ρ exactly where the states' greatest values of r − ρτ have a negative mean. So each round
        minimises that mean over P1's occupation measures. The minimum gives a lower end, and the envelope at the
        minimiser gives an upper end and the next ρ.
        """
        if isinstance(opponent, Controller):
            return AutomatonPlay(self.frequencies, opponent).guarantee(self.least_over, tolerance, deadline)
        if self._game.states == 1:
            level = self.at(opponent, tolerance, deadline)
            return EnvelopeValue(True, level.bracket, GuaranteeWitness(np.ones(1), level.witness))

        measures = OccupationMeasures(self._game, opponent)
        reward, duration, error = (sums[:, 0] for sums in self._sums(opponent[None]))
        best_rates = np.maximum.reduceat(reward / duration, self._first_rows)[measures.reachable]
        shortest = np.minimum.reduceat(duration, self._first_rows)[measures.reachable].min()
        longest = duration.max()

        lower = float(((reward - error) / duration).min())
        upper = float(((reward + error) / duration).max())
        rate = float(best_rates.min())
        goal = 0.0
        witness = None
        while witness is None or (upper - lower > goal / 100 and not deadline.passed):
            surplus = np.maximum.reduceat(reward - error - rate * duration, self._first_rows)
            least, play = measures.minimise_cost(surplus, goal / 1000 * shortest, deadline.share(0.7))
            lower = max(lower, rate + min(least / shortest, least / longest) - self._relative_error * abs(rate))

            shares = measures.shares(play, deadline)
            if shares is None:
                break
            produced = shares.repeat(self._game.dynamics.columns) * opponent
            levels = self._levels(produced[None])
            if witness is not None and levels.upper[0] >= upper:
                break
            upper = float(levels.upper[0])
            witness = GuaranteeWitness(shares, self._witness(levels.chosen))

            # The tolerance is a share of the rewards that this play earns, or else of the least that are not 0.
            chosen = levels.chosen[:, 0]
            size = float(shares @ error[chosen] / (shares @ duration[chosen])) / self._relative_error
            if not size:
                size = float(min(np.abs(best_rates[best_rates != 0]), default=0.0))
            goal = tolerance * size
            rate = upper - goal / 200
        return EnvelopeValue(True, self._bracket(lower, upper, converged=upper - lower <= goal), witness)

    def least_over(
        self, target: Target, known: Sequence[np.ndarray], tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Brackets the least level over a target, as `LeastLevel` says, by Dinkelbach's iteration.

        A state's cost at ρ is the greatest value of r − ρτ among its actions, so each action is a plane.
        """
        from scipy.sparse import csr_array

        dynamics = self._game.dynamics
        row, column = cell_state_actions(dynamics)
        is_possible = (target.counted.sum(axis=1) > 0)[column]
        rates = (self._reward / self._duration)[is_possible]
        shortest = self._duration[is_possible].min()
        longest = self._duration[is_possible].max()

        lower = float(rates.min() - self._relative_error * abs(rates.min()))
        upper = float(rates.max() + self._relative_error * abs(rates.max()))
        rate = 0.0
        goal = 0.0
        witness = None
        while witness is None or upper - lower > goal / 100:
            size = np.abs(self._reward) + abs(rate) * self._duration
            surplus = (self._reward - rate * self._duration - self._relative_error * size) * is_possible
            planes = Planes(csr_array((surplus, (row, column))), group_of_items(dynamics.row_start))
            least = minimise_planes(planes, target, deadline)
            if least is None:
                break
            lower = max(lower, rate + min(least.bound / shortest, least.bound / longest))

            levels = self._levels(least.frequencies[None])
            if witness is not None and levels.upper[0] >= upper:
                break
            upper = float(levels.upper[0])
            best_actions = self._witness(levels.chosen)
            witness = AutomatonWitness(least.frequencies, best_actions)

            # The tolerance is a share of the rewards that this play earns, or else of the least that are not 0.
            cells = best_actions.f[row] * least.frequencies[column]
            earned = float(cells @ np.abs(self._reward) / (cells @ self._duration))
            goal = tolerance * (earned or float(min(np.abs(rates[rates != 0]), default=0.0)))
            rate = upper - goal / 200
        return EnvelopeValue(True, self._bracket(min(lower, upper), upper, converged=upper - lower <= goal), witness)

    def _bracket(self, lower: float, upper: float, converged: bool) -> Bracket:
        low, high = self._add_offset(np.array(lower), np.array(upper))
        return Bracket(float(low), float(high), bool(converged))

    def _add_offset(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rounding_error = 4 * np.spacing(abs(self._offset)) if self._offset else 0.0
        return lower + self._offset - rounding_error, upper + self._offset + rounding_error

    def _witness(self, chosen: np.ndarray) -> BestActions:
        f = np.bincount(chosen[:, 0], minlength=self._game.dynamics.row_start[-1])
        return BestActions(f.astype(np.float64))

    def _levels(self, frequencies: np.ndarray) -> _Levels:
        """Finds the best ratio at each point, once with the rewards rounded down and once with them rounded up."""
        reward, duration, error = self._sums(frequencies)
        lower, chosen = self._best_ratio(reward - error, duration)
        upper, _ = self._best_ratio(reward + error, duration)
        return _Levels(lower, upper, chosen)

    def _best_ratio(self, reward: np.ndarray, duration: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Maximises total reward over total duration, with one action in each state, by Dinkelbach's iteration.

        Returns:
            The greatest ratios [point], and the state-action pairs [state, point] that give them.
        """
        rate, chosen = self._best_at_rate(reward, duration, 0.0)
        if self._game.duration is None:
            return rate, chosen

        while True:
            # Just above the rate, the rounding in a long stage's surplus cannot hide a short stage that does better.
            just_above = rate + self._relative_error / 4 * np.abs(rate)
            new_rate, new_chosen = self._best_at_rate(reward, duration, just_above)
            improved = new_rate > rate
            if not improved.any():
                return rate, chosen
            chosen = np.where(improved, new_chosen, chosen)
            rate = np.maximum(rate, new_rate)

    def _best_at_rate(
        self, reward: np.ndarray, duration: np.ndarray, rate: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Picks each state's first action with the greatest r − ρτ. Returns their ratio, and the picks."""
        state = group_of_items(self._game.dynamics.row_start)
        surplus = reward - rate * duration
        is_best = surplus == np.maximum.reduceat(surplus, self._first_rows)[state]
        index_if_best = np.where(is_best, np.arange(len(state))[:, None], len(state))
        chosen = np.minimum.reduceat(index_if_best, self._first_rows)

        earned = np.take_along_axis(reward, chosen, axis=0).sum(axis=0)
        time = np.take_along_axis(duration, chosen, axis=0).sum(axis=0)
        return earned / time, chosen

    def _sums(self, frequencies: np.ndarray) -> _Sums:
        sums = np.empty((3, self._game.dynamics.row_start[-1], len(frequencies)))
        per_cell = (self._reward, self._duration, self._relative_error * np.abs(self._reward))
        for group in self._groups:
            for total, values in zip(sums, per_cell, strict=True):
                total[group.rows] = values[group.cells].swapaxes(1, 2) @ frequencies.T[group.columns]
        return _Sums(*sums)


def _shape_groups(dynamics: Dynamics) -> list[_ShapeGroup]:
    groups = []
    for rows, columns in set(zip(dynamics.rows.tolist(), dynamics.columns.tolist(), strict=True)):
        states = np.flatnonzero((dynamics.rows == rows) & (dynamics.columns == columns))[:, None]
        a = np.arange(rows)
        b = np.arange(columns)
        cells = dynamics.cell_start[states, None] + b[:, None] + a * columns
        groups.append(_ShapeGroup(dynamics.row_start[states] + a, dynamics.column_start[states] + b, cells))
    return groups
