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

# Each strength's log-likelihood gains this much on the one before. So pooling wins where the counts cannot tell.
_TIE_BONUS = 1e-4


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
    estimator = StrategyEstimator(game, seat)
    samples = np.asarray(counts, np.float64)[None]
    return estimator.posterior_mean(samples, estimator.fit_strength(samples))[0]


class StrategyEstimator:
    """The steps of `estimate_strategy`, for many independent samples at once.

    Every method takes `counts`, float [sample, state-action pair]. No sample's result depends on the others.

    Args:
        game: The game.
        seat: The player: 0 for P1, 1 for P2.

    Attributes:
        first_pair: int [state], the first state-action pair of each state.
        state: int [state-action pair], the state of each pair.
    """

    def __init__(self, game: Game, seat: int) -> None:
        start = game.state_action_start(seat)
        self.first_pair = start[:-1]
        self.state = group_of_items(start)

        # A pool holds the pairs of one action in all the states that offer the same actions.
        actions = game.actions[seat]
        menu = actions.menu_of[self.state].astype(np.int64)
        position = np.arange(len(self.state)) - start[self.state]
        _, self._pool, pool_sizes = np.unique(menu * actions.width + position, return_inverse=True, return_counts=True)
        self._pairs_by_pool = np.argsort(self._pool, kind="stable")
        self._pool_start = np.cumsum(pool_sizes) - pool_sizes

    def visits(self, counts: np.ndarray) -> np.ndarray:
        """Returns float [sample, state], the sum of the counts in each state."""
        return np.add.reduceat(counts, self.first_pair, axis=1)

    def normalised(self, counts: np.ndarray) -> np.ndarray:
        """Returns the counts as frequencies within each state. Every state needs a positive count."""
        return counts / self.visits(counts)[:, self.state]

    def pooled_frequencies(self, counts: np.ndarray) -> np.ndarray:
        """Returns each action's frequency over the states that offer the same actions; uniform if none was visited."""
        totals = np.add.reduceat(counts[:, self._pairs_by_pool], self._pool_start, axis=1)
        return self.normalised(totals[:, self._pool] + np.finfo(float).tiny ** 0.5)

    def posterior_mean(self, counts: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """Returns float [sample, state-action pair], the estimate under a prior worth `strength[sample]` counts."""
        return self.normalised(counts + strength[:, None] * self.pooled_frequencies(counts))

    def fit_strength(self, counts: np.ndarray) -> np.ndarray:
        """Returns float [sample], the strength of the prior under which the counts are most likely."""
        pooled = self.pooled_frequencies(counts)
        visits = self.visits(counts)
        likelihoods = [
            _log_rising_factorials(strength * pooled, counts)
            - _log_rising_factorials(np.broadcast_to(strength, visits.shape), visits)
            + _TIE_BONUS * index
            for index, strength in enumerate(_PRIOR_STRENGTHS)
        ]
        return _PRIOR_STRENGTHS[np.argmax(likelihoods, axis=0)]


def _log_rising_factorials(prior: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns [sample], the sum of log Γ(prior + count) − log Γ(prior) along each row.

    The Dirichlet-multinomial log-likelihood is this sum over the actions less this sum over the states, plus a constant.
    """
    observed = counts > 0
    sample = np.nonzero(observed)[0]
    prior = prior[observed]
    return np.bincount(sample, gammaln(prior + counts[observed]) - gammaln(prior), len(counts))
