"""Pairs of stationary strategies in which P1 plays a best reply, and what they yield in the long run."""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import EXACT, EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.hull import Mixture, Point
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD
from gamelang.envelopes.core.restricted_game import solve_within
from gamelang.envelopes.core.units import Units, Window
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.chain import cell_occupation, state_occupation
from gamelang.solvers.problem import fix_strategy, is_small
from gamelang.solvers.structure import structure
from gamelang.support import jit
from gamelang.support.errors import GamelangError, UsageError, comma_list
from gamelang.support.progress import Deadline

TIE_RULES = ("all", "first", "last")
TIE_TOLERANCE = 1e-10
"""Rates that differ by less than this share of the window are equal."""
BONUS = 1e-7
"""Under `first` or `last`, a state's most preferred action leads its least preferred by this share of the window."""


class Pair(NamedTuple):
    """From the distribution `start`, f is a best reply to g. Both are over their player's slots."""

    f: np.ndarray
    g: np.ndarray
    start: np.ndarray


class BestResponses:
    """Refuses a game in which the dynamics-based envelopes guarantee nothing."""

    def __init__(self, game: Game, ties: str, counts: str, window: Window | None = None) -> None:
        if ties not in TIE_RULES:
            raise UsageError(f"ties are broken by one of {comma_list(TIE_RULES)}, not `{ties}`")
        game.require_long_run("envelopes bound the long-run reward")
        self.structure = structure(game)
        if self.structure.anchor is None:
            assert self.structure.unreachable is not None
            raise GamelangError(
                f"this envelope guarantees nothing without Assumption 1, and {self.structure.unreachable.sentence}"
            )
        self.game, self.ties, self.anchor = game, ties, self.structure.anchor
        self.recurrent = self.structure.class_of == 0  # the states that the anchor leads to
        self.units = Units(game, 0.0 if ties == "all" else 10 * BONUS, window)
        self.frequencies = Frequencies(game, counts)
        dynamics = game.dynamics
        state = group_of_items(dynamics.cell_start)
        position = (cell_state_actions(dynamics)[0] - dynamics.row_start[state]) / np.maximum(
            dynamics.rows[state] - 1, 1
        )
        bonus = BONUS * {"all": 0, "first": 1 - position, "last": position}[ties]
        # The game in which P1 chooses its replies.
        self.problem = self.units.problem(np.eye(1, game.states, self.anchor)[0], bonus)
        self._value, self._hurried = self.units.bottom, True

    def point(self, pair: Pair, cells: np.ndarray) -> Point:
        """The point of a pair that spends these shares of its stages in the cells."""
        means = [cells @ self.units.reward, cells @ self.units.duration]
        return Point(np.concatenate([means, self.frequencies.of(cells)]), pair)

    def against(self, g: np.ndarray, deadline: Deadline) -> Point | None:
        """The point of some best reply to g, unless time runs out."""
        with jit.interpreted(is_small(self.game.dynamics)):
            found = solve_within(fix_strategy(self.problem, 1, g), TIE_TOLERANCE / 10, deadline.share(0.9))
        if not self.units.is_narrow(found.bracket.lower, found.bracket.upper, TIE_TOLERANCE):
            return None
        return self.played(Pair(found.strategies[0], g, self.problem.start), deadline)

    def played(self, pair: Pair, deadline: Deadline) -> Point | None:
        """The point of a pair, unless time runs out."""
        shares = state_occupation(self.game.dynamics, *pair, deadline)
        return None if shares is None else self.point(pair, cell_occupation(self.game.dynamics, shares, pair.f, pair.g))

    def vectors(self, cells: np.ndarray) -> np.ndarray:
        """[cell, part]: the vector of a stage in each of these cells."""
        counted = self.frequencies.matrix[:, cells].toarray().T
        return np.column_stack([self.units.reward[cells], self.units.duration[cells], counted])

    def value(self, deadline: Deadline) -> float:
        """A lower bound on the game's value, and so on the gain of every best reply."""
        if self._hurried:
            deadline = deadline.share(1)  # a fresh record of whether time ran out
            with jit.interpreted(is_small(self.game.dynamics)):
                found = solve_within(self.problem, 1e-8, deadline).bracket
            self._value, self._hurried = max(self._value, found.lower), deadline.cut_short and not found.converged
        return self._value - self.units.rounding_error

    def per_cell(self, weights: np.ndarray) -> np.ndarray:
        """What a stage in each cell adds to `weights @ vector`."""
        counted = self.frequencies.per_cell(weights[FREQUENCIES])
        return weights[REWARD] * self.units.reward + weights[DURATION] * self.units.duration + counted

    def level(
        self, point: Point, lower: float | None, tolerance: float, asked: np.ndarray | None = None
    ) -> EnvelopeValue:
        """The level that one point witnesses, in place of the frequencies `asked`. With no `lower`, it is exact."""
        rate, found = point.rate, point.vector[FREQUENCIES]
        tie = TIE_TOLERANCE * max(1.0, abs(rate))
        bracket = self.units.bracket(min(rate - tie, np.inf if lower is None else lower), rate + tie, tolerance)
        moved = asked is not None and point.distance(asked) > EXACT
        return EnvelopeValue(True, bracket, Mixture(np.ones(1), [point.origin]), found if moved else None)

    def seen(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P2's strategy as the frequencies show it, uniform where they do not, and a mask of the states visited."""
        return self.frequencies.shown(frequencies)
