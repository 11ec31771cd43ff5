"""Proved bounds on the mean regret of built-in learners, for the plot to show."""

from collections.abc import Callable

import numpy as np

from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players.resolve import programs_of
from gamelang.play.players.scale import reward_scale
from gamelang.play.regret.baseline import Context

# c² for rewards in [0, 1], from the number of choices K. Under regret matching, the squared length of the positive
# regrets grows by at most K a stage. Hedge at rates η(t) = 2√(ln K / t) loses at most ln K / η(T) + Σ η(t) / 8.
_SQUARED_CONSTANT: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "regret_matching": np.abs,
    "regret_matching_plus": np.abs,
    "hedge": np.log,
}


def regret_bounds(learner: PlayerFactory, context: Context) -> dict[str, float]:
    """Returns, by baseline, the constant c of a bound c/√T on a learner's mean regret against every opponent.

    The result is empty unless the learner is a built-in one, playing under the conditions of its theorem.

    A learner has a memory for each state, and by Cauchy–Schwarz the squares of their constants add up.
    """
    game = context.game
    experts = context.experts
    name = learner.name.replace("-", "_")
    is_built_in = name in _SQUARED_CONSTANT and name not in programs_of(game)
    is_modified = context.noise or context.classifier or (experts and experts.countable)
    if not is_built_in or is_modified or game.duration or game.horizon:
        return {}
    if name == "hedge" and reward_scale(game, 0)[:2] != game.reward.bounds:
        return {}  # its rate leaves out penalties that the proof would have to count
    choices = np.full(game.states, len(experts.names)) if experts else game.dynamics.rows
    constant = np.ptp(game.reward.bounds) * np.sqrt(_SQUARED_CONSTANT[name](choices).sum())
    return {"experts" if experts else "bayes": float(constant)}
