"""Estimates a player's stationary strategy from counts of its actions.

Plain frequencies are noisy in states that play rarely visits, and a best response to them exploits that noise. So each
state's frequencies are shrunk towards those of all states that offer the same actions, by empirical Bayes.
"""

import numpy as np
from scipy.special import gammaln

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game

# The strengths of the prior that are tried, in observations: from almost no pooling to almost complete pooling.
_PRIOR_STRENGTHS = np.logspace(-3, 8, 23)


def estimate_strategy(game: Game, seat: int, counts: np.ndarray) -> np.ndarray:
    """Returns the posterior mean of a stationary strategy, under a Dirichlet prior that is fitted to the counts.

    The prior's mean is the pooled frequencies, and its strength maximises the marginal likelihood. States therefore
    keep their own frequencies as far as the counts show that they really differ.

    Args:
        game: The game.
        seat: The player: 0 for P1, 1 for P2.
        counts: [state-action pair], how often the player took each action in each state.

    Returns:
        float [state-action pair], the probability of each action in each state.
    """
    state = group_of_items(game.state_action_start(seat))
    visits = np.bincount(state, counts)
    pooled = _pooled_frequencies(game, seat, counts)
    strength = max(_PRIOR_STRENGTHS, key=lambda each: _log_marginal_likelihood(each, pooled, counts, visits))
    return (counts + strength * pooled) / (visits[state] + strength)


def _pooled_frequencies(game: Game, seat: int, counts: np.ndarray) -> np.ndarray:
    """Each action's frequency over the states that offer the same actions; uniform if none of them was visited."""
    actions = game.actions[seat]
    first_pair = game.state_action_start(seat)
    state = group_of_items(first_pair)
    menu = actions.menu_of[state]
    position = np.arange(len(state)) - first_pair[state]

    totals = np.zeros(actions.menus.shape)
    np.add.at(totals, (menu, position), counts)
    unvisited = totals.sum(axis=1) == 0
    totals[unvisited] = actions.menus[unvisited] >= 0
    return (totals / totals.sum(axis=1, keepdims=True))[menu, position]


def _log_marginal_likelihood(strength: float, pooled: np.ndarray, counts: np.ndarray, visits: np.ndarray) -> float:
    """The Dirichlet-multinomial log-likelihood of the counts, less the terms that do not depend on `strength`."""
    observed = counts > 0
    prior = strength * pooled[observed]
    by_action = gammaln(prior + counts[observed]) - gammaln(prior)
    by_state = gammaln(strength) - gammaln(strength + visits[visits > 0])
    return float(by_action.sum() + by_state.sum())
