"""The rates that matter to one question, in a game whose rewards differ by orders of magnitude."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamelang.envelopes.holding import Holding
from gamelang.envelopes.penalties import softened_rewards
from gamelang.envelopes.units import Window, rates_of
from gamelang.model.dynamics import cell_slots
from gamelang.model.game import Game, Quantity
from gamelang.progress import Deadline
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem
from gamelang.solvers.structure import structure

_CLUSTER_WIDTH = 0.01  # as a share of the range of all rates
_CLUSTER_CELLS = 0.03  # as a share of all cells
_SHORT = 0.01  # as a share of the longest stage
_SAME_SIZE = 30  # distances within this factor of each other are of one order of magnitude
_WORTH_NARROWING = 8
_ROUNDING = 64 * EPSILON


def has_short_stages(game: Game) -> bool:
    return game.duration is not None and game.duration.mean.min() < _SHORT * game.duration.mean.max()


def is_lopsided(game: Game) -> bool:
    """Whether play may earn rates that are small beside the range of all rates. If not, that range always serves."""
    if has_short_stages(game):
        return True
    rates = np.sort(rates_of(game, softened_rewards(game)))
    near = _CLUSTER_WIDTH * (rates[-1] - rates[0])
    last = np.searchsorted(rates, rates + near, side="right") - 1
    crowded = last + 1 - np.arange(len(rates)) >= _CLUSTER_CELLS * len(rates)
    differing = rates[last] - rates > _ROUNDING * np.abs(rates)
    small = (rates != 0) & (np.abs(rates) < near)
    return bool((crowded & (differing | small)).any())


def without_unplayed(game: Game, played: np.ndarray) -> Game:
    """The game in which P2's slots outside the mask `played` yield no rate beyond those of the others.

    It is the same game if that would not narrow the range of the rates by much.
    """
    reward = softened_rewards(game)
    rates = rates_of(game, reward)
    kept = played[cell_slots(game.dynamics)[1]]
    clipped = np.clip(rates, rates[kept].min(), rates[kept].max())
    if np.ptp(rates) <= _WORTH_NARROWING * np.ptp(clipped) or (clipped == rates).all():
        return game
    duration = 1.0 if game.duration is None else game.duration.mean
    return replace(game, reward=Quantity(np.where(clipped == rates, reward, clipped * duration)))


def window_for(game: Game, g: np.ndarray, masks: Sequence[np.ndarray], deadline: Deadline) -> Window | None:
    """A window around what optimal play earns, as wide as the rewards of that play vary.

    Args:
        game: The game.
        g: P2's strategy, over its slots.
        masks: For each mask of states, P2 is held to `g` there and is free elsewhere.
        deadline: When to give up.

    Returns:
        None where the range of all rates serves as well. A window only guides the search and sets
        the tolerance: brackets are true in any.
    """
    reward = softened_rewards(game)
    anchor = structure(game).anchor
    start = game.start if anchor is None else np.eye(1, game.states, anchor)[0]
    problem = Problem(game.dynamics, reward, start, None if game.duration is None else game.duration.mean)
    holding = Holding(problem)
    plays = [holding.optimal_play(g, held, deadline) for held in masks]
    earned = [play.mean for play in plays]
    spread = max(play.deviation for play in plays)

    # Optimal play may earn the same at every stage, so the rates nearest to it count too.
    rates = rates_of(game, reward)
    distances = np.abs(rates - earned[0])
    distances = distances[distances > _ROUNDING * abs(earned[0])]
    if not len(distances):
        return None
    nearest = float(distances.min())
    if spread < _ROUNDING * abs(earned[0]):  # then the nearest rate may well be a penalty
        nearest = min(nearest, abs(earned[0]))
    least_width = max(spread, float(np.ptp(earned)), nearest)
    width = float(distances[distances <= _SAME_SIZE * least_width].max(initial=least_width))
    if np.ptp(rates) <= _WORTH_NARROWING * width:
        return None
    width = 2.0 ** math.floor(math.log2(width))  # so that similar questions share a window
    return Window(math.floor(earned[0] / width) * width, width)
