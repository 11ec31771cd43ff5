"""Estimates a player's stationary strategy from counts of its actions.

Plain frequencies are noisy in states that play rarely visits, and a best response to them exploits that noise. So each
state's frequencies are shrunk towards those of all states that offer the same actions, by empirical Bayes.
"""

from itertools import pairwise

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game

# The strengths of the prior that are tried, in observations: from almost no pooling to almost complete pooling.
_PRIOR_STRENGTHS = np.logspace(-3, 8, 23)

# Each strength's log-likelihood gains this much on the one before. So pooling wins where the counts cannot tell.
_TIE_BONUS = 1e-4

_LEAST_SPLIT = 3  # a partition has at least this many times the groups of the one before
_NEGLIGIBLE_COUNT = 1e-6  # counts that have been discounted can be tiny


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
    return estimator.posterior_mean(samples, estimator.fit_strengths(samples))[0]


class _Partition:
    """A division of the states into groups that offer the same actions. An *entry* is one action of one group.

    Args:
        group_of_state: int [state], numbered from 0 with none left out.
        state_action_start: int [state + 1], the player's first state-action pair in each state.

    Attributes:
        entry_of_pair: int [state-action pair].
        some_pair: int [entry], one of its state-action pairs.
    """

    def __init__(self, group_of_state: np.ndarray, state_action_start: np.ndarray) -> None:
        state = group_of_items(state_action_start)
        position = np.arange(len(state)) - state_action_start[state]
        keys = group_of_state[state] * (position.max() + 1) + position
        _, self.some_pair, self.entry_of_pair = np.unique(keys, return_index=True, return_inverse=True)

        self._pairs_by_entry = np.argsort(self.entry_of_pair, kind="stable")
        self._first_pair = np.unique(self.entry_of_pair[self._pairs_by_entry], return_index=True)[1]
        self._group = group_of_state[state[self.some_pair]]  # [entry]
        self._first_entry = np.unique(self._group, return_index=True)[1]

    def pool(self, counts: np.ndarray) -> np.ndarray:
        """Sums [sample, state-action pair] to [sample, entry]."""
        return np.add.reduceat(counts.take(self._pairs_by_entry, axis=1), self._first_pair, axis=1)

    def visits(self, counts: np.ndarray) -> np.ndarray:
        """Sums [sample, entry] to [sample, group]."""
        return np.add.reduceat(counts, self._first_entry, axis=1)

    def frequencies(self, counts: np.ndarray) -> np.ndarray:
        """Scales [sample, entry] to sum to 1 in each group. A group with no counts is uniform."""
        visits = self.visits(counts).take(self._group, axis=1)
        if not visits.all():
            return self.frequencies(counts + (visits == 0))
        return counts / visits


class StrategyEstimator:
    """The steps of `estimate_strategy`, for many independent samples at once.

    It works through ever finer partitions of the states, and shrinks each group towards the coarser group that holds
    it. Every method takes `counts`, float [sample, state-action pair]. No sample's result depends on the others.

    Args:
        game: The game.
        seat: The player: 0 for P1, 1 for P2.
        by_region: Whether to put regions of nearby states between the pool of all states and the single state. That
            suits a strategy that changes gradually with the state variables, or at a threshold.

    Attributes:
        depth: The number of partitions that are shrunk, each with a prior of its own strength.
    """

    def __init__(self, game: Game, seat: int, by_region: bool = False) -> None:
        pools = np.unique(game.actions[seat].menu_of, return_inverse=True)[1]
        regions = _nested_regions(pools, game.valuation) if by_region else []
        start = game.state_action_start(seat)
        self._partitions = [_Partition(groups, start) for groups in [pools, *regions, np.arange(game.states)]]
        self._parents = [coarse.entry_of_pair[fine.some_pair] for coarse, fine in pairwise(self._partitions)]
        self.depth = len(self._parents)

    def visits(self, counts: np.ndarray) -> np.ndarray:
        """Returns float [sample, state], the sum of the counts in each state."""
        return self._partitions[-1].visits(counts)

    def frequencies(self, counts: np.ndarray) -> np.ndarray:
        """Returns the counts scaled to sum to 1 in each state. A state with no counts is uniform."""
        return self._partitions[-1].frequencies(counts)

    def pooled_frequencies(self, counts: np.ndarray) -> np.ndarray:
        """Returns each action's frequency over the states that offer the same actions; uniform if none was visited."""
        pools = self._partitions[0]
        return pools.frequencies(pools.pool(counts)).take(pools.entry_of_pair, axis=1)

    def posterior_mean(self, counts: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """Returns float [sample, state-action pair], the estimate under priors worth `strengths[sample, depth]`."""
        return self._shrink(counts, strengths, fit=False)

    def fit_strengths(self, counts: np.ndarray) -> np.ndarray:
        """Returns float [sample, depth], the strength of each prior under which the counts are most likely."""
        strengths = np.empty((len(counts), self.depth))
        self._shrink(counts, strengths, fit=True)
        return strengths

    def _shrink(self, counts: np.ndarray, strengths: np.ndarray, fit: bool) -> np.ndarray:
        """Returns the posterior mean. If `fit` is true, it writes each strength before it uses it."""
        pools, *finer = self._partitions
        estimate = pools.frequencies(pools.pool(counts))
        for index, (partition, parent) in enumerate(zip(finer, self._parents, strict=True)):
            prior_mean = estimate.take(parent, axis=1)
            pooled = partition.pool(counts)
            if fit:
                strengths[:, index] = _likeliest_strength(prior_mean, pooled, partition.visits(pooled))
            estimate = partition.frequencies(pooled + strengths[:, index, None] * prior_mean)
        return estimate


def _nested_regions(pools: np.ndarray, valuation: np.ndarray) -> list[np.ndarray]:
    """Halves the range of every state variable, again and again, and returns the partitions that are worth a prior.

    Args:
        pools: int [state], the groups to divide.
        valuation: int [state, variable].

    Returns:
        For each partition, from the coarsest, int [state], the group of each state.
    """
    ranks = [np.unique(values, return_inverse=True)[1] for values in valuation.T]
    regions = []
    coarser = pools
    for halvings in range(1, len(pools).bit_length()):
        bins = [(rank << halvings) // (rank.max() + 1) for rank in ranks]
        groups = np.unique(np.column_stack([pools, *bins]), axis=0, return_inverse=True)[1].ravel()
        if _LEAST_SPLIT * (coarser.max() + 1) <= groups.max() + 1 <= len(pools) / _LEAST_SPLIT:
            regions.append(groups)
            coarser = groups
    return regions


def _likeliest_strength(prior_mean: np.ndarray, counts: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """Returns [sample], the strength that maximises the Dirichlet-multinomial likelihood of the counts.

    Args:
        prior_mean: [sample, entry].
        counts: [sample, entry].
        visits: [sample, group], the sum of the counts in each group.
    """
    by_action = _log_rising_factorials(prior_mean, counts)
    by_group = _log_rising_factorials(np.ones(visits.shape), visits)
    bonus = _TIE_BONUS * np.arange(len(_PRIOR_STRENGTHS))[:, None]
    return _PRIOR_STRENGTHS[np.argmax(by_action - by_group + bonus, axis=0)]


def _log_rising_factorials(prior_mean: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns [strength, sample], the sum over each row of log Γ(prior + count) − log Γ(prior)."""
    from scipy.special import gammaln  # which is slow to import

    sample, entry = np.nonzero(counts > _NEGLIGIBLE_COUNT)
    prior_mean = prior_mean[sample, entry]
    observed = counts[sample, entry]
    sums = []
    for strength in _PRIOR_STRENGTHS:
        prior = strength * prior_mean
        sums.append(np.bincount(sample, gammaln(prior + observed) - gammaln(prior), len(counts)))
    return np.array(sums)
