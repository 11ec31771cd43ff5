"""Finds P1's best responses to stationary strategies, and the long-run reward, duration and frequencies they yield."""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.envelope import EXACT, EnvelopeValue
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.hull import Mixture, Point
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD
from gamelang.envelopes.core.restricted_game import envelope_start, solve_within
from gamelang.envelopes.core.units import Units, Window
from gamelang.model.dynamics import Dynamics, cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.chain import cell_occupation, state_occupation
from gamelang.solvers.problem import fix_strategy, is_small
from gamelang.solvers.structure import structure
from gamelang.support import jit
from gamelang.support.errors import GamelangError, UsageError, comma_list
from gamelang.support.progress import Deadline

TIE_RULES = ("all", "first", "last")
"""Which of several best responses count: all of them, or the one with the earliest or the latest actions."""

TIE_TOLERANCE = 1e-10
"""Rates that differ by less than this share of the window are equal."""

_TIE_BONUS = 1e-7  # of the window: how far a state's most preferred action leads its least preferred
_VALUE_GAP = 1e-8  # of the window


class Pair(NamedTuple):
    """Two stationary strategies and a start. In most witnesses, f is a best response to g from that start.

    Attributes:
        f: P1's strategy, over its state-action pairs.
        g: P2's strategy, over its state-action pairs.
        start: [state], the distribution of the first state.
    """

    f: np.ndarray
    g: np.ndarray
    start: np.ndarray


class BestResponses:
    """A game that satisfies Assumption 1, prepared for finding P1's best responses.

    Args:
        game: The game, with a long-run objective.
        ties: One of `TIE_RULES`.
        counts: What the frequencies count.
        window: The rates to map to [0, 1]. By default, all of them.

    Attributes:
        anchor: The state that each player can force play to reach.
        recurrent: bool [state], true for the states that play can reach from the anchor.
        units: The units of every rate and vector here.
        problem: The game in those units, from the anchor, with the bonus that breaks ties.

    Raises:
        GamelangError: If an option is unknown, the objective is not the long run, or Assumption 1 fails.
    """

    def __init__(self, game: Game, ties: str, counts: str, window: Window | None = None) -> None:
        if ties not in TIE_RULES:
            raise UsageError(f"ties are broken by one of {comma_list(TIE_RULES)}, not `{ties}`")
        game.require_long_run("envelopes bound the long-run reward")
        self.structure = structure(game)
        if self.structure.anchor is None:
            fault = self.structure.unreachable
            assert fault is not None
            raise GamelangError(
                f"this envelope guarantees nothing without Assumption 1, and {fault.sentence}.\n{fault.remedy}"
            )

        self.game = game
        self.ties = ties
        self.anchor = self.structure.anchor
        self.recurrent = self.structure.class_of == 0
        margin = 0.0 if ties == "all" else 10 * _TIE_BONUS
        self.units = Units(game, margin, window)
        self.frequencies = Frequencies(game, counts)
        self.problem = self.units.problem(envelope_start(game), _tie_bonus(game.dynamics, ties))

        self._value_lower = self.units.bottom
        self._value_is_final = False

    def point(self, pair: Pair, cells: np.ndarray) -> Point:
        """Returns the point of a pair that spends the shares `cells` [cell] of its stages in the cells."""
        means = [cells @ self.units.reward, cells @ self.units.duration]
        return Point(np.concatenate([means, self.frequencies.of(cells)]), pair)

    def against(self, g: np.ndarray, deadline: Deadline) -> Point | None:
        """Returns the point of some best response to g, or None if none is certified in time."""
        with jit.interpreted(is_small(self.game.dynamics)):
            solution = solve_within(fix_strategy(self.problem, 1, g), TIE_TOLERANCE / 10, deadline.share(0.9))
        if not self.units.is_narrow(solution.bracket.lower, solution.bracket.upper, TIE_TOLERANCE):
            return None
        return self.evaluate(Pair(solution.strategies[0], g, self.problem.start), deadline)

    def evaluate(self, pair: Pair, deadline: Deadline) -> Point | None:
        """Returns the point of any pair, from its Markov chain, or None if time runs out."""
        dynamics = self.game.dynamics
        shares = state_occupation(dynamics, pair.f, pair.g, pair.start, deadline)
        if shares is None:
            return None
        return self.point(pair, cell_occupation(dynamics, shares, pair.f, pair.g))

    def vectors(self, cells: np.ndarray) -> np.ndarray:
        """Returns [len(cells), 2 + coordinates]: the vector of one stage in each of the cells with these indices."""
        counted = self.frequencies.matrix[:, cells].toarray().T
        return np.column_stack([self.units.reward[cells], self.units.duration[cells], counted])

    def value(self, deadline: Deadline) -> float:
        """Returns a lower bound on the game's value, and so on the gain of every best response.

        The bound is kept, and computed again only if the last attempt ran out of time.
        """
        if not self._value_is_final:
            attempt = deadline.share(1)  # a fresh record of whether time ran out
            with jit.interpreted(is_small(self.game.dynamics)):
                bracket = solve_within(self.problem, _VALUE_GAP, attempt).bracket
            self._value_lower = max(self._value_lower, bracket.lower)
            self._value_is_final = bracket.converged or not attempt.cut_short
        return self._value_lower - self.units.rounding_error

    def per_cell(self, weights: np.ndarray) -> np.ndarray:
        """Returns [cell]: what a stage in each cell adds to `weights @ vector`."""
        counted = self.frequencies.per_cell(weights[FREQUENCIES])
        return weights[REWARD] * self.units.reward + weights[DURATION] * self.units.duration + counted

    def level(
        self, point: Point, tolerance: float, *, lower: float = np.inf, asked: np.ndarray | None = None
    ) -> EnvelopeValue:
        """Builds the answer whose witness is one point.

        Args:
            point: Its rate is the upper end.
            tolerance: The gap that counts as converged.
            lower: A lower bound on the level. By default the point's rate is known to be the level.
            asked: The frequencies of the question. If the point's differ, the answer says that it moved.
        """
        rate = point.rate
        tie = TIE_TOLERANCE * max(1.0, abs(rate))
        bracket = self.units.bracket(min(rate - tie, lower), rate + tie, tolerance)
        moved_to = None
        if asked is not None and point.distance(asked) > EXACT:
            moved_to = point.vector[FREQUENCIES]
        return EnvelopeValue(True, bracket, Mixture(np.ones(1), [point.origin]), moved_to)


def _tie_bonus(dynamics: Dynamics, ties: str) -> np.ndarray | float:
    """Returns [cell]: a tiny rate that makes P1 prefer its earlier or its later actions."""
    if ties == "all":
        return 0.0
    state = group_of_items(dynamics.cell_start)
    action = cell_state_actions(dynamics)[0] - dynamics.row_start[state]
    position = action / np.maximum(dynamics.rows[state] - 1, 1)
    preference = position if ties == "last" else 1 - position
    return _TIE_BONUS * preference
