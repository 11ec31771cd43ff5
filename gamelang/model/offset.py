"""Rewards less what they all share, so that differences between totals keep their digits."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import group_of_items, group_starts
from gamelang.model.game import Game, Quantity

_DOMINATES = 1000  # an offset this many times the usual spread costs enough digits to be worth removing

_offsets: WeakKeyDictionary[Game, float] = WeakKeyDictionary()
_known: WeakKeyDictionary[Game, Game | None] = WeakKeyDictionary()


def reward_offset(game: Game) -> float:
    """A reward per stage or unit of time that most of the game's rewards are close to, or else 0.

    It is the median over states of what P1's safest action earns, so a penalty that can be avoided does not move it.
    """
    if game not in _offsets:
        _offsets[game] = _offset(game)
    return _offsets[game]


def _offset(game: Game) -> float:
    dynamics = game.dynamics
    rates = game.reward.mean if game.duration is None else game.reward.mean / game.duration.mean
    first_cells = group_starts(dynamics.columns[group_of_items(dynamics.row_start)])[:-1]
    worst = np.minimum.reduceat(rates, first_cells)
    safest = np.maximum.reduceat(worst, dynamics.row_start[:-1])
    typical = float(np.quantile(safest, 0.5, method="lower"))
    gaps = np.abs(rates[rates != typical] - typical)
    if not len(gaps):
        return 0.0
    spread = float(np.quantile(gaps, 0.25, method="lower"))
    return typical if abs(typical) > _DOMINATES * spread else 0.0


def less_offset(game: Game) -> Game:
    """The game with `reward_offset` taken from P1's reward, per stage or unit of time. Regrets are the same in both."""
    if game not in _known:
        offset = reward_offset(game)
        _known[game] = replace(game, reward=_shifted(game, offset)) if offset else None
    return _known[game] or game


def _shifted(game: Game, offset: float) -> Quantity:
    duration = game.duration or Quantity(np.ones(game.cells))
    mean = game.reward.mean - offset * duration.mean
    if game.reward.realised is None and duration.realised is None:
        return Quantity(mean)
    cell = group_of_items(game.dynamics.outcome_start)
    outcome = np.arange(len(cell))
    return Quantity(mean, game.reward.at(cell, outcome) - offset * duration.at(cell, outcome))
