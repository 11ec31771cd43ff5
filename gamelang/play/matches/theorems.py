"""Proved bounds on the mean regret of built-in learners, for the plot to show."""

from collections.abc import Callable

import numpy as np

from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players.resolve import programs_of
from gamelang.play.players.scale import reward_scale
from gamelang.play.regret.baseline import Context

# c² for rewards in [0, 1], from the number of choices K. Under regret matching, the squared length of the positive
# regrets grows by at most K a stage. Hedge at rates η(t) = 2√(ln K / t) loses at most ln K / η(T) + Σ η(t) / 8.
_SQUARED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "regret_matching": np.abs,
    "regret_matching_plus": np.abs,
    "hedge": np.log,
}


def regret_bounds(learner: PlayerFactory, context: Context) -> dict[str, float]:
    """For each baseline that has one, the c of a bound c/√T that holds against every opponent.

    A learner has a memory for each state, and by Cauchy–Schwarz the squares of their constants add up.
    """
    game, name, experts = context.game, learner.name.replace("-", "_"), context.experts
    changed = context.noise or context.classifier or game.duration or game.horizon or (experts and experts.countable)
    if name not in _SQUARED or name in programs_of(game) or changed:
        return {}
    if name == "hedge" and reward_scale(game, 0)[:2] != game.reward.bounds:
        return {}  # its rate leaves out penalties that the proof would have to count
    choices = np.full(game.states, len(experts.names)) if experts else game.dynamics.rows
    constant = np.ptp(game.reward.bounds) * np.sqrt(_SQUARED[name](choices).sum())
    return {"experts" if experts else "bayes": float(constant)}
