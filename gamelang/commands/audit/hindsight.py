"""The best policy for a log, found as for the conditional baselines, with what it gains along the way."""

from dataclasses import dataclass

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.offset import less_offset
from gamelang.play.logs.logs import Log
from gamelang.play.regret.conditional import hindsight
from gamelang.play.regret.tally import Counts


@dataclass(frozen=True, eq=False)
class Policy:
    """The arrays but the last have an entry for each context and state that the log has together."""

    first_row: np.ndarray
    stages: np.ndarray
    action: np.ndarray  # numbered within the state
    regret: np.ndarray  # their sum is the total
    gained: np.ndarray  # [row]: the running total of the regret


def best_policy(log: Log, context: np.ndarray) -> Policy:
    """With durations, regret is what the policy's rate of reward would earn in the log's time, less the log's."""
    game = less_offset(log.game)
    dynamics = game.dynamics
    state_of_state_action, slots = (
        group_of_items(dynamics.column_start),
        dynamics.column_start[log.state] + log.actions[1],
    )
    key, entry, count = _distinct(context * len(state_of_state_action) + slots)
    best = hindsight(game, state_of_state_action, Counts(np.zeros_like(key), key, count), 1)
    group = np.repeat(np.arange(len(best.stages)), best.stages)[np.cumsum(count) - 1][entry]
    cell = dynamics.cell_start[log.state] + best.action[group] * dynamics.columns[log.state] + log.actions[1]
    gain = game.reward.mean[cell] - log.excess
    if game.duration:
        gain += best.rate[0] * (log.duration - game.duration.mean[cell])
    first_row = np.full(len(best.action), len(log))
    np.minimum.at(first_row, group, np.arange(len(log)))
    return Policy(first_row, best.stages, best.action, np.bincount(group, gain), np.cumsum(gain))


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys in order, the position of each row's among them, and their counts. Counting is quicker than sorting."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(keys)
    present = counts > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys], counts[present]
