"""Chooses the window of rates that matter to one question, in a game whose rewards differ by orders of magnitude.

The window only guides the search and sets the scale of the tolerance. Brackets are true in any window.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.envelopes.core.restricted_game import RestrictedGame, envelope_start
from gamelang.envelopes.core.units import Window, rates_of
from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.model.offset import reward_offset
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem
from gamelang.solvers.scale import earnable_range
from gamelang.support.progress import Deadline

WORTH_NARROWING = 8
"""A window, or the range of all rates, is replaced only by one that is this many times narrower."""

_CLUSTER_WIDTH = 0.01  # as a share of the range of all rates
_CLUSTER_CELLS = 0.03  # as a share of all cells
_SHORT_STAGE = 0.01  # as a share of the longest stage
_SAME_SIZE = 30  # distances within this factor of each other are of one order of magnitude
_NEGLIGIBLE = 1e-4  # as a share of what play earns
_ROUNDING_ERROR = 64 * EPSILON  # as a share of a rate


class WindowChooser:
    """Chooses windows from the rates of a game's cells, with its penalties softened."""

    def __init__(self, game: Game) -> None:
        self.game = game
        duration = None if game.duration is None else game.duration.mean
        self._has_short_stages = duration is not None and bool(duration.min() < _SHORT_STAGE * duration.max())
        self._problem = Problem(game.dynamics, softened_rewards(game), envelope_start(game), duration)
        self._rates = rates_of(game, self._problem.reward)
        self._column = cell_state_actions(game.dynamics)[1]

    def without_unplayed_actions(self, g: np.ndarray) -> "WindowChooser":
        """Returns the chooser of the game in which actions that `g` never plays are clipped to the rates of the rest.

        If that would not narrow the range of the rates by much, it returns this chooser.
        """
        played = self._rates[g[self._column] > 0]
        if not self._is_much_wider_than(float(np.ptp(played))):
            return self
        clipped = np.clip(self._rates, played.min(), played.max())
        reward = np.where(clipped == self._rates, self._problem.reward, clipped * self._problem.times)
        return WindowChooser(replace(self.game, reward=Quantity(reward)))

    def choose(self, g: np.ndarray, restrictions: Sequence[np.ndarray], deadline: Deadline) -> Window | None:
        """Returns a window around what optimal play earns, as wide as the rewards of that play vary.

        Args:
            g: P2's strategy, over its state-action pairs.
            restrictions: Masks of states. Each gives a game in which P2 must play `g` there and is free elsewhere.
                The window lies around the value of the first game, and is about wide enough for all.
            deadline: When to settle for rough strategies.

        Returns:
            The window, or None where the range of all rates serves as well.
        """
        is_free = ~restrictions[0][group_of_items(self.game.dynamics.cell_start)]
        is_possible = (g[self._column] > 0) | is_free
        ordinary = self._rates[is_possible & self._is_affordable]
        has_outliers = len(ordinary) > 0 and self._is_much_wider_than(float(np.ptp(ordinary)))
        if not (has_outliers or self._has_tight_cluster):
            return None

        restricted_game = RestrictedGame(self._problem)
        plays = [restricted_game.optimal_play(g, fixed, deadline) for fixed in restrictions]
        earned = plays[0].mean
        spread = max(max(play.deviation, abs(play.mean - earned)) for play in plays)
        width = self._width(earned, spread, ordinary)
        if not (width and self._is_much_wider_than(width)):
            return None
        return _window_around(earned, width)

    def narrower_window(
        self, bracket: Bracket, window: Window | None, tolerance: float, deadline: Deadline
    ) -> Window | None:
        """Checks an answer against the size of what play earns at that level.

        That size is the greatest of the level itself, a modest reward of one stage, and the deviation of the rewards
        when both players play optimally. None of these grows with a penalty, or with the rate of a short stage that
        takes up little of the time.

        Args:
            bracket: The answer.
            window: The one in which it was found, or None for the range of all rates.
            tolerance: The gap that was asked for, as a share of the window.
            deadline: When to settle for rough strategies.

        Returns:
            A window of that size around the answer, or None if the answer or its window is already narrow enough.
        """
        width = float(np.ptp(self._rates)) if window is None else window.width

        def is_too_wide_for(size: float) -> bool:
            return width > WORTH_NARROWING * size and bracket.gap > WORTH_NARROWING * size * tolerance

        offset = reward_offset(self.game)
        size = max(bracket.lower - offset, offset - bracket.upper, self._modest_reward)
        if not (size and is_too_wide_for(size)):
            return None

        no_strategy = np.zeros(self.game.dynamics.column_start[-1])
        no_states = np.zeros(self.game.states, bool)
        size = max(size, RestrictedGame(self._problem).optimal_play(no_strategy, no_states, deadline).deviation)
        return _window_around(bracket.lower, size) if is_too_wide_for(size) else None

    def _width(self, earned: float, spread: float, ordinary: np.ndarray) -> float:
        """Returns a width for play that earns a mean rate, with deviations of about `spread`.

        That play may earn about the same at every stage, so the `ordinary` rates near it count too.
        """
        rounding_error = _ROUNDING_ERROR * abs(earned)
        distances = np.abs(ordinary - earned)
        distances = distances[distances > rounding_error]
        size = abs(earned - reward_offset(self.game))
        nearest = float(distances.min()) if len(distances) else size
        if size and spread < rounding_error:  # then the nearest rate may well be a penalty
            nearest = min(nearest, size)

        least = max(spread, nearest)
        width = float(distances[distances <= _SAME_SIZE * least].max(initial=least))
        if width < _NEGLIGIBLE * size:  # the rates so far are all but equal, so they are no measure
            distances = np.abs(self._rates - earned)
            width = float(distances[distances <= 2 * size].max(initial=width))
        return width

    def _is_much_wider_than(self, width: float) -> bool:
        """Whether the range of all rates is much wider than `width`."""
        return bool(np.ptp(self._rates) > WORTH_NARROWING * width)

    @cached_property
    def _is_affordable(self) -> np.ndarray:
        """bool [cell]: true where the rate is not far below what P1 can secure."""
        low, high = earnable_range(self._problem)
        return self._rates >= low - (high - low)

    @cached_property
    def _modest_reward(self) -> float:
        """The lower quartile of the sizes of the affordable rewards that are not 0, per longest stage."""
        times = np.broadcast_to(self._problem.times, self._rates.shape)
        distances = np.abs(self._rates - reward_offset(self.game))
        counts = self._is_affordable & (distances > _ROUNDING_ERROR * np.abs(self._rates))
        if not counts.any():
            return 0.0
        return float(np.quantile((distances * times)[counts], 0.25, method="lower") / times.max())

    @cached_property
    def _has_tight_cluster(self) -> bool:
        """Whether many rates lie in a cluster that is tiny beside the range of all rates, so play may stay in it."""
        if self._has_short_stages:
            return True
        rates = np.sort(self._rates)
        radius = _CLUSTER_WIDTH * (rates[-1] - rates[0])
        last_in_cluster = np.searchsorted(rates, rates + radius, side="right") - 1
        is_crowded = last_in_cluster + 1 - np.arange(len(rates)) >= _CLUSTER_CELLS * len(rates)
        has_differing_rates = rates[last_in_cluster] - rates > _ROUNDING_ERROR * np.abs(rates)
        is_tiny = (rates != 0) & (np.abs(rates) < radius)
        return bool((is_crowded & (has_differing_rates | is_tiny)).any())


def _window_around(rate: float, width: float) -> Window:
    """Rounds the width down to a power of 2 and the start to a multiple of it, so that similar questions share one."""
    width = 2.0 ** math.floor(math.log2(width))
    return Window(math.floor(rate / width) * width, width)
