"""The range of rewards by which a learner sets its rates: without the huge ones that mark an action as forbidden."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.model.rearrange import from_seat
from gamelang.solvers.problem import Problem
from gamelang.solvers.scale import earnable_range

# How far a penalty lies below what can be secured, in multiples of what a best response can earn beyond that.
_PENALTY = 1000
_PENALTY_ON_A_WHOLE_ACTION = 10  # no opponent can bring such an action back, so leaving it out is always safe


class RewardScale(NamedTuple):
    """The least and the greatest reward of a stage, and the best expected reward per unit of time."""

    low: float
    high: float
    best_rate: float


_known: WeakKeyDictionary[Game, dict[int, RewardScale]] = WeakKeyDictionary()


def reward_scale(game: Game, seat: int) -> RewardScale:
    """A seat's rewards, but for penalties that it can avoid, and for what it gains from the other's penalties."""
    known = _known.setdefault(game, {})
    if seat not in known:
        known[seat] = _scale(from_seat(game, seat)[0])
    return known[seat]


def _scale(game: Game) -> RewardScale:
    dynamics, reward = game.dynamics, game.reward.mean
    cell = np.arange(game.cells) if game.reward.realised is None else group_of_items(dynamics.outcome_start)
    drawn = game.reward.at(cell, slice(None))
    row, column = cell_state_actions(dynamics)
    counted = ~_windfalls(game, row, column)
    high = drawn[counted[cell]].max()
    best_rate = (reward / game.duration.mean if game.duration else reward)[counted].max()
    best = reward[counted].max()

    # No more can be secured than in the first stage, which spares most games the search.
    worst, best_of_row = _extremes(reward, row, counted)
    safest = np.maximum.reduceat(worst, dynamics.row_start[:-1])
    at_first = safest[game.start > 0].min()
    low = drawn.min()
    if low < at_first - _PENALTY_ON_A_WHOLE_ACTION * (best - at_first):
        secured, _ = earnable_range(Problem(dynamics, reward, game.start))
        lesser = reward[reward < best]
        width = best - secured or (best - lesser.max() if len(lesser) else np.inf)
        alternative = np.minimum(safest, secured)[group_of_items(dynamics.row_start)]
        forbidden = best_of_row < alternative - _PENALTY_ON_A_WHOLE_ACTION * width
        floor = np.where(forbidden[row], np.inf, secured - _PENALTY * width)
        least_mean = reward.min(where=reward >= floor, initial=secured)
        low = drawn.min(where=drawn >= floor[cell], initial=least_mean)
    return RewardScale(float(low), float(high), float(best_rate))


def _windfalls(game: Game, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """[cell]: whether P2's action pays P1 a huge amount, much the same whatever P1 does."""
    dynamics, reward = game.dynamics, game.reward.mean
    worst, best = _extremes(reward, row)
    secured = np.maximum.reduceat(worst, dynamics.row_start[:-1])[group_of_items(dynamics.row_start)]
    sensible = (best >= secured)[row]
    least, most = _extremes(reward, column, sensible)
    conceded = np.minimum.reduceat(most, dynamics.column_start[:-1])[group_of_items(dynamics.column_start)]
    others = reward[sensible & (least <= conceded)[column]]
    width = np.ptp(others)
    return ((least > others.max() + _PENALTY * width) & (most - least <= width) & (width > 0))[column]


def _extremes(values: np.ndarray, slot: np.ndarray, counted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest of `values` in each slot. All three arguments are over cells."""
    least = np.full(slot[-1] + 1, np.inf)
    greatest = np.full(slot[-1] + 1, -np.inf)
    kept = slice(None) if counted is None else counted
    np.minimum.at(least, slot[kept], values[kept])
    np.maximum.at(greatest, slot[kept], values[kept])
    return least, greatest
