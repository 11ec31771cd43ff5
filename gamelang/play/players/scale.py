"""The range of rewards by which a learner sets its rates.

Modellers often forbid an action by giving it a huge *penalty*. A learner that scaled its rates by such a reward would
hardly move, so the range leaves out the penalties that the learner can avoid. It also leaves out *windfalls*: the huge
rewards that it gets from the opponent's forbidden actions.
"""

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
    """A seat's rewards, without penalties and windfalls.

    Attributes:
        low: The least reward of a stage.
        high: The greatest reward of a stage.
        best_rate: The greatest expected reward per unit of time.
    """

    low: float
    high: float
    best_rate: float


_scales_of_game: WeakKeyDictionary[Game, dict[int, RewardScale]] = WeakKeyDictionary()


def reward_scale(game: Game, seat: int) -> RewardScale:
    """Returns the scale of a seat's rewards. It is computed once for each game and seat."""
    scales = _scales_of_game.setdefault(game, {})
    if seat not in scales:
        game_as_p1, _ = from_seat(game, seat)
        scales[seat] = _scale_for_p1(game_as_p1)
    return scales[seat]


def _scale_for_p1(game: Game) -> RewardScale:
    row, column = cell_state_actions(game.dynamics)
    counted = ~_is_windfall(game, row, column)

    # Every reward that a stage can yield, and its cell.
    cell = np.arange(game.cells) if game.reward.realised is None else group_of_items(game.dynamics.outcome_start)
    amounts = game.reward.at(cell, slice(None))

    rates = game.reward.mean / game.duration.mean if game.duration else game.reward.mean
    return RewardScale(
        low=float(_least_without_penalties(game, row, counted, amounts, cell)),
        high=float(amounts[counted[cell]].max()),
        best_rate=float(rates[counted].max()),
    )


def _least_without_penalties(
    game: Game, row: np.ndarray, counted: np.ndarray, amounts: np.ndarray, cell: np.ndarray
) -> float:
    """Returns the least of `amounts` that is not a penalty.

    Args:
        game: The game, with the learner as P1.
        row: int [cell], P1's state-action pair.
        counted: bool [cell], false for windfalls.
        amounts: Every reward that a stage can yield.
        cell: The cell of each amount.
    """
    dynamics = game.dynamics
    reward = game.reward.mean
    best = reward[counted].max()
    worst_of_row, best_of_row = _extremes(reward, row, counted)
    safest = np.maximum.reduceat(worst_of_row, dynamics.row_start[:-1])  # [state]

    # No more can be secured than in the first stage. That bound spares most games the search below.
    secured_at_first = safest[game.start > 0].min()
    if amounts.min() >= secured_at_first - _PENALTY_ON_A_WHOLE_ACTION * (best - secured_at_first):
        return amounts.min()

    secured, _ = earnable_range(Problem(dynamics, reward, game.start))
    width = best - secured
    if width == 0:  # the best reward can be secured, so the unit is the gap to the next best
        lesser = reward[reward < best]
        width = best - lesser.max() if len(lesser) else np.inf

    alternative = np.minimum(safest, secured)[group_of_items(dynamics.row_start)]
    is_forbidden = best_of_row < alternative - _PENALTY_ON_A_WHOLE_ACTION * width
    floor = np.where(is_forbidden[row], np.inf, secured - _PENALTY * width)  # [cell]: below it is a penalty
    least_mean = reward.min(where=reward >= floor, initial=secured)
    return amounts.min(where=amounts >= floor[cell], initial=least_mean)


def _is_windfall(game: Game, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Returns bool [cell], true where P2's action pays P1 a huge amount that is much the same whatever P1 does."""
    dynamics = game.dynamics
    reward = game.reward.mean

    # An action of P1's is sensible if it can earn as much as P1's safest action in the state secures.
    worst_of_row, best_of_row = _extremes(reward, row)
    secured = np.maximum.reduceat(worst_of_row, dynamics.row_start[:-1])[group_of_items(dynamics.row_start)]
    is_sensible = (best_of_row >= secured)[row]

    # The same test for P2, against P1's sensible actions, leaves the ordinary rewards.
    least, most = _extremes(reward, column, is_sensible)
    conceded = np.minimum.reduceat(most, dynamics.column_start[:-1])[group_of_items(dynamics.column_start)]
    ordinary = reward[is_sensible & (least <= conceded)[column]]

    width = np.ptp(ordinary)
    is_huge = least > ordinary.max() + _PENALTY * width
    is_flat = most - least <= width
    return (is_huge & is_flat & (width > 0))[column]


def _extremes(
    values: np.ndarray, state_action: np.ndarray, counted: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the least and the greatest counted value of each state-action pair. All arguments are over cells."""
    least = np.full(state_action[-1] + 1, np.inf)
    greatest = np.full(state_action[-1] + 1, -np.inf)
    cells = slice(None) if counted is None else counted
    np.minimum.at(least, state_action[cells], values[cells])
    np.maximum.at(greatest, state_action[cells], values[cells])
    return least, greatest
