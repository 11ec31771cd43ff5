"""Measures what a policy would have gained over a log, had it been learned from earlier rows only.

Hindsight picks the policy that suits the log's noise, so it shows a gain even where there is nothing to learn. A policy
that has not seen the row on which it is scored cannot do that.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.offset import without_offset
from gamelang.play.logs.grouping import Groups
from gamelang.play.logs.intervals import RowMeans
from gamelang.play.logs.leaders import follow_the_leader
from gamelang.play.logs.logs import Log
from gamelang.play.matches.estimate import Estimate


class Gains(NamedTuple):
    """The mean gains of the learned policies. The defaults say that there are none.

    Attributes:
        policy: That of the policy that depends on the category, over the log.
        fixed: That of the policy that does not, over the log.
        context: That of the first over the second, or None if there are no categories.
        by_row: float [row], the gain of `policy` in each row.
    """

    policy: Estimate | None = None
    fixed: Estimate | None = None
    context: Estimate | None = None
    by_row: np.ndarray | None = None


def learned_gains(log: Log, by_state: Groups, by_category: Groups | None) -> Gains:
    """Scores the policies that follow the leader. P1 must not affect the transitions.

    Until earlier rows favour another action, the fixed policy takes the log's, and the conditional one the fixed
    policy's.

    Args:
        log: The log.
        by_state: The rows that the fixed policy cannot tell apart.
        by_category: The same for the conditional policy, if there is one.
    """
    means = RowMeans(len(log), None if log.run_start is None else log.as_in_table(log.run))
    per_episode = (log.game.horizon or 1) / float(log.duration.mean())

    def estimate(gains: np.ndarray) -> Estimate:
        return means.estimate(log.as_in_table(gains)).moved(0, per_episode)

    fixed_action = follow_the_leader(log, by_state, fallback=log.actions[0])
    fixed_gains = _gain_of_each_row(log, fixed_action)
    fixed = estimate(fixed_gains)
    if by_category is None:
        return Gains(fixed, fixed, None, fixed_gains)

    gains = _gain_of_each_row(log, follow_the_leader(log, by_category, fallback=fixed_action))
    return Gains(estimate(gains), fixed, estimate(gains - fixed_gains), gains)


def _gain_of_each_row(log: Log, action: np.ndarray) -> np.ndarray:
    """Returns float [row], whose sum is what the actions' rate would earn in the log's time, less what the log earned.

    With durations a rate is a ratio, and these are the first-order terms of the difference of two (the delta method).
    """
    game = without_offset(log.game)
    reward = log.amounts_with(game.reward.mean, action)
    if not game.duration:
        return np.subtract(reward, log.excess, out=reward)

    duration = log.amounts_with(game.duration.mean, action)
    rate = reward.sum() / duration.sum()
    logged_rate = log.excess.sum() / log.duration.sum()
    noise = (reward - rate * duration) * (log.duration.sum() / duration.sum())
    logged_noise = log.excess - logged_rate * log.duration
    return (rate - logged_rate) * log.duration.mean() + noise - logged_noise
