"""Finds and removes a large constant that a game's rewards share.

If every reward is close to 10^9, two long totals agree in their leading digits, and rounding spoils their difference.
Regrets do not change when a constant is taken off every reward, so they are computed without it.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import group_of_items, group_starts
from gamelang.model.game import Game, Quantity

_LEAST_OFFSET = 1000  # an offset this many times the usual spread costs enough digits to be worth removing

_offsets: WeakKeyDictionary[Game, float] = WeakKeyDictionary()
_shifted_games: WeakKeyDictionary[Game, Game] = WeakKeyDictionary()


def reward_offset(game: Game) -> float:
    """Returns a reward per stage or unit of time that most of the game's rewards are close to, or else 0.

    It is the median over states of what P1's safest action earns, so a penalty that can be avoided does not move it.
    A game with a goal has none, since a constant in its rewards changes which play is best.
    """
    if game.terminal is not None:
        return 0.0
    if game not in _offsets:
        _offsets[game] = _find_offset(game)
    return _offsets[game]


def without_offset(game: Game) -> Game:
    """Returns the game with `reward_offset` taken off P1's reward, per stage or unit of time."""
    offset = reward_offset(game)
    if not offset:
        return game
    if game not in _shifted_games:
        _shifted_games[game] = replace(game, reward=_shift_reward(game, offset))
    return _shifted_games[game]


def reward_rates(game: Game) -> np.ndarray:
    """Returns float64 [cell], P1's expected reward per stage or, if stages have durations, per unit of time."""
    if game.duration is None:
        return game.reward.mean
    return game.reward.mean / game.duration.mean


def _find_offset(game: Game) -> float:
    dynamics = game.dynamics
    rates = reward_rates(game)
    cells_per_row = dynamics.columns[group_of_items(dynamics.row_start)]
    worst_in_row = np.minimum.reduceat(rates, group_starts(cells_per_row)[:-1])
    safest_in_state = np.maximum.reduceat(worst_in_row, dynamics.row_start[:-1])
    typical = float(np.quantile(safest_in_state, 0.5, method="lower"))

    # It is worth removing if a quarter of the other rewards are very close to it.
    reach = abs(typical) / _LEAST_OFFSET
    equal = np.count_nonzero(rates == typical)
    close = np.count_nonzero((rates > typical - reach) & (rates < typical + reach)) - equal
    others = len(rates) - equal
    return typical if others and close > (others - 1) // 4 else 0.0


def _shift_reward(game: Game, offset: float) -> Quantity:
    duration = game.duration or Quantity(np.ones(game.cells))
    mean = game.reward.mean - offset * duration.mean
    if game.reward.realised is None and duration.realised is None:
        return Quantity(mean)
    cell = group_of_items(game.dynamics.outcome_start)
    outcome = np.arange(len(cell))
    return Quantity(mean, game.reward.at(cell, outcome) - offset * duration.at(cell, outcome))
