"""The rates that matter to one question, in a game whose rewards differ by orders of magnitude."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.envelopes.core.restricted_game import RestrictedGame
from gamelang.envelopes.core.units import Window, rates_of
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.model.offset import reward_offset
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem
from gamelang.solvers.scale import earnable_range
from gamelang.solvers.structure import structure
from gamelang.support.progress import Deadline

_CLUSTER_WIDTH = 0.01  # as a share of the range of all rates
_CLUSTER_CELLS = 0.03  # as a share of all cells
_SHORT = 0.01  # as a share of the longest stage
_SAME_SIZE = 30  # distances within this factor of each other are of one order of magnitude
_WORTH_NARROWING = 8
_NEGLIGIBLE = 1e-4
_ROUNDING = 64 * EPSILON


class Rates:
    """The rates of a game's cells, with its penalties softened."""

    def __init__(self, game: Game) -> None:
        self.game = game
        duration = None if game.duration is None else game.duration.mean
        anchor = structure(game).anchor
        start = game.start if anchor is None else np.eye(1, game.states, anchor)[0]
        self._problem = Problem(game.dynamics, softened_rewards(game), start, duration)
        self._rates = rates_of(game, self._problem.reward)
        self._column = cell_state_actions(game.dynamics)[1]
        self.has_short_stages = duration is not None and bool(duration.min() < _SHORT * duration.max())

    def without_unplayed(self, g: np.ndarray) -> "Rates":
        """Those of the game in which the actions that `g` never plays yield no rate beyond those of the others.

        It is this game if that would not narrow the range of the rates by much.
        """
        played = self._rates[g[self._column] > 0]
        if not self._is_much_wider_than(float(np.ptp(played))):
            return self
        clipped = np.clip(self._rates, played.min(), played.max())
        reward = np.where(clipped == self._rates, self._problem.reward, clipped * self._problem.times)
        return Rates(replace(self.game, reward=Quantity(reward)))

    def window(self, g: np.ndarray, masks: Sequence[np.ndarray], deadline: Deadline) -> Window | None:
        """A window around what optimal play earns, as wide as the rewards of that play vary.

        It only guides the search and sets the tolerance: brackets are true in any window.

        Args:
            g: P2's strategy, over its slots.
            masks: For each mask of states, P2 is held to `g` there and is free elsewhere.
            deadline: When to settle for rough strategies.

        Returns:
            None where the range of all rates serves as well.
        """
        possible = (g[self._column] > 0) | ~masks[0][group_of_items(self.game.dynamics.cell_start)]
        ordinary = self._rates[possible & self._affordable]
        if not (self._is_lopsided or (len(ordinary) and self._is_much_wider_than(float(np.ptp(ordinary))))):
            return None
        holding = RestrictedGame(self._problem)
        plays = [holding.optimal_play(g, held, deadline) for held in masks]
        earned = plays[0].mean
        spread = max(max(play.deviation, abs(play.mean - earned)) for play in plays)
        width = self._width(earned, spread, ordinary)
        if not (width and self._is_much_wider_than(width)):
            return None
        width = 2.0 ** math.floor(math.log2(width))  # so that similar questions share a window
        return Window(math.floor(earned / width) * width, width)

    def _width(self, earned: float, spread: float, ordinary: np.ndarray) -> float:
        """Optimal play may earn about the same at every stage, so the `ordinary` rates near it count too."""
        distances = np.abs(ordinary - earned)
        distances = distances[distances > _ROUNDING * abs(earned)]
        size = abs(earned - reward_offset(self.game))
        nearest = float(distances.min()) if len(distances) else size
        if size and spread < _ROUNDING * abs(earned):  # then the nearest rate may well be a penalty
            nearest = min(nearest, size)
        least = max(spread, nearest)
        width = float(distances[distances <= _SAME_SIZE * least].max(initial=least))
        if width < _NEGLIGIBLE * size:  # the rates so far are all but equal, so they are no measure
            distances = np.abs(self._rates - earned)
            width = float(distances[distances <= 2 * size].max(initial=width))
        return width

    def _is_much_wider_than(self, width: float) -> bool:
        return bool(np.ptp(self._rates) > _WORTH_NARROWING * width)

    @cached_property
    def _affordable(self) -> np.ndarray:
        """A mask of the cells that pay not far below what P1 can secure."""
        low, high = earnable_range(self._problem)
        return self._rates >= low - (high - low)

    @cached_property
    def _is_lopsided(self) -> bool:
        """Whether many rates lie in a cluster that is tiny beside the range of all rates, so play may stay in it."""
        if self.has_short_stages:
            return True
        rates = np.sort(self._rates)
        near = _CLUSTER_WIDTH * (rates[-1] - rates[0])
        last = np.searchsorted(rates, rates + near, side="right") - 1
        crowded = last + 1 - np.arange(len(rates)) >= _CLUSTER_CELLS * len(rates)
        differing = rates[last] - rates > _ROUNDING * np.abs(rates)
        small = (rates != 0) & (np.abs(rates) < near)
        return bool((crowded & (differing | small)).any())
