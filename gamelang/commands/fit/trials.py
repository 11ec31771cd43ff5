"""Tries values of the params far from the given ones. A spec declares no bounds, so this is how they are learned.

The trials find the states and outcomes that the given values may rule out, and places for the optimiser to start from.
"""

from collections.abc import Iterator

import numpy as np

from gamelang.language.explore.parametric import ParametricGame
from gamelang.model.game import Game
from gamelang.support.errors import GamelangError, UsageError

_JOINT_TRIALS = 6  # for each param
_SHIFTS = (0.737, -0.737, 9.37)  # of one param, by its size; they avoid whole and round values
_NUDGE = 1e-4
_RETREATS = (1, 0.07, 3e-3, 1e-4, 1e-6)


def typical_sizes(model: ParametricGame) -> np.ndarray:
    """Returns float64 [param], the size of each param, by which steps are measured."""
    return np.where(model.given == 0, 1.0, np.abs(model.given))


def feasible_game(model: ParametricGame, values: np.ndarray, keep_states: bool = False) -> Game | None:
    """Returns the game for some values of the params, or None if the spec fails with them."""
    if not np.isfinite(values).all():
        return None
    try:
        return model.at(values, keep_states)
    except GamelangError:
        return None


def run_trials(model: ParametricGame) -> tuple[list[np.ndarray], Game]:
    """Tries values of the params, and has the model keep every state that they reach.

    Returns:
        The values with which the spec compiles, the given ones first; and a game that has all the states.

    Raises:
        UsageError: If the spec fails whenever some param changes.
    """
    game = model.at(model.given, keep_states=True)
    trials = [model.given]

    def attempt(origin: np.ndarray, target: np.ndarray) -> None:
        """Tries the target and, for as long as the spec fails, points ever nearer to the origin."""
        nonlocal game
        for share in _RETREATS:
            values = origin + share * (target - origin)
            found = feasible_game(model, values, keep_states=True)
            if found is not None:
                game = found
                trials.append(values)
                return

    for step in np.diag(typical_sizes(model)):
        for shift in _SHIFTS:
            attempt(model.given, model.given + shift * step)
    centre = np.mean(trials, axis=0)  # likely to be inside the region, even if the given values are on its edge
    for values in _random_values(model):
        attempt(centre, values)

    for name, spread in zip(model.names, np.ptp(trials, axis=0), strict=True):
        if spread == 0:
            raise UsageError(
                f"`{name}` cannot be fitted, since the spec fails at every other value that was tried. If it must be "
                "whole, give it with --set; if it must sum to 1 with other params, write one of them as 1 less the rest"
            )
    return trials, game


def close_pairs(model: ParametricGame, trials: list[np.ndarray]) -> Iterator[tuple[Game, Game]]:
    """Yields the games of the first and the last trial, each with that of values a little nearer to their mean."""
    centre = np.mean(trials, axis=0)
    for values in trials[0], trials[-1]:
        game = feasible_game(model, values)
        nudged = feasible_game(model, values + _NUDGE * (centre - values))
        if game and nudged:
            yield game, nudged


def _random_values(model: ParametricGame) -> Iterator[np.ndarray]:
    """Yields values that differ from the given ones in every param. They are the same on every call."""
    count = len(model.names)
    sizes = typical_sizes(model)
    random = np.random.default_rng(0)
    could_be_probability = (model.given >= 0) & (model.given <= 1)
    for trial in range(_JOINT_TRIALS * count):
        shares = random.random(count)
        if trial % 2:
            shares /= count  # so that they can be the probabilities of one draw
        nearby = model.given + sizes * random.uniform(-0.9, 1.5, count)
        yield np.where(could_be_probability & (trial % 4 < 3), shares, nearby)
