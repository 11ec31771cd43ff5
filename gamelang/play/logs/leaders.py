"""Learns a policy from a log by following the leader: each row gets the action that did best in earlier rows."""

import numpy as np

from gamelang.model.offset import without_offset
from gamelang.play.logs.grouping import Groups
from gamelang.play.logs.logs import Log
from gamelang.support.jit import F1, F2, I1, kernel, routine

_RATE_ITERATIONS = 4
_LEAST_SAMPLE_SIZE = 4.5  # five rows of equal weight, whatever the rounding

# What is kept of each action's rows in a bandit log. `_SCATTER` is the weighted sum of squares about the mean.
_WEIGHT, _SQUARED_WEIGHT, _MEAN, _SCATTER = range(4)


def follow_the_leader(log: Log, groups: Groups, fallback: np.ndarray) -> np.ndarray:
    """Chooses for each row the action that would have earned most in the earlier rows of its group.

    Earlier means higher up in the table, in whichever run. With durations, each action's time is charged at the rate
    that the policy earned in earlier rows, which is found by a few steps of Dinkelbach's iteration.

    Args:
        log: The log.
        groups: The rows that the policy cannot tell apart, from `Log.groups`.
        fallback: int [row], the action to take unless earlier rows favour another.

    Returns:
        int [row], the actions, numbered within the state.
    """
    game = without_offset(log.game)
    dynamics = game.dynamics
    layout = (groups.order, groups.start, log.state, log.first_cell, dynamics.rows, dynamics.columns)
    durations = game.duration.mean if game.duration else np.empty(0)

    action = fallback
    rate = np.zeros(len(log) if game.duration else 0)
    for _ in range(_RATE_ITERATIONS if game.duration else 1):
        if game.duration:
            earned = np.cumsum(log.as_in_table(log.amounts_with(game.reward.mean, action)))
            elapsed = np.cumsum(log.as_in_table(log.amounts_with(durations, action)))
            rate = log.in_order(np.append(0.0, (earned / elapsed)[:-1]))
        action = np.empty(len(log), np.int64)
        totals = (np.zeros(game.actions[0].width), np.zeros(game.actions[0].width))
        with log.interpreted_if_short():
            _lead_by_total(*layout, game.reward.mean, durations, rate, fallback, *totals, action)
    return action


def follow_the_sampled_leader(
    category: np.ndarray, chosen: np.ndarray, reward: np.ndarray, weight: np.ndarray, fallback: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Chooses for each row of a bandit log the action that did best in the earlier rows of its category.

    An action's score is its weighted mean less one standard error, once it has an effective sample of five rows.
    Otherwise one that was lucky and then rarely tried would stay ahead, with no later rows to correct it.

    Args:
        category: int [row], what the policy may depend on, numbered from 0 with no gaps.
        chosen: int [row], the logged action.
        reward: float [row], its reward.
        weight: float [row], the inverse of its propensity.
        fallback: int [row], the action to take unless another has a better score.

    Returns:
        int [row], the actions; and int [category], the leader after all rows, or -1 if no action has a score.
    """
    action = fallback.copy()
    actions = max(chosen.max(), fallback.max()) + 1
    groups = Groups.by(category)
    final = np.zeros(len(groups.start) - 1, np.int64)
    scratch = (np.zeros((actions, 4)), np.zeros(actions))
    _lead_by_score(groups.order, groups.start, chosen, reward, weight, *scratch, action, final)()
    return action, final


def previous_choices(chosen: np.ndarray) -> np.ndarray:
    """Returns the logged action of the row before each row. The first row gets its own."""
    return np.append(chosen[0], chosen[:-1])


@kernel
def _lead_by_total(
    order: np.ndarray,
    group_start: np.ndarray,
    state: np.ndarray,
    first_cell: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    reward: np.ndarray,
    duration: np.ndarray,
    rate: np.ndarray,
    fallback: np.ndarray,
    earned: np.ndarray,
    time: np.ndarray,
    action: np.ndarray,
) -> None:
    """Visits the rows group by group. A row's `action` is its `fallback`, unless another has a greater total so far."""
    for group in range(len(group_start) - 1):
        choices = rows[state[order[group_start[group]]]]
        stride = columns[state[order[group_start[group]]]]
        for choice in range(choices):
            earned[choice] = 0.0
            time[choice] = 0.0

        for position in range(group_start[group], group_start[group + 1]):
            row = order[position]
            price = rate[row] if len(duration) else 0.0
            best = fallback[row]
            most = earned[best] - price * time[best]
            for choice in range(choices):
                total = earned[choice] - price * time[choice]
                best = choice if total > most else best
                most = total if total > most else most
                cell = np.uint64(first_cell[row] + choice * stride)
                earned[choice] += reward[cell]
                if len(duration):
                    time[choice] += duration[cell]
            action[row] = best


@routine
def _lead_by_score(
    order: I1, category_start: I1, chosen: I1, reward: F1, weight: F1, sums: F2, score: F1, action: I1, final: I1
) -> None:
    """Visits the rows category by category, and replaces each row's `action` by one with a better score so far."""
    for category in range(len(final)):
        for choice in range(len(score)):
            score[choice] = -np.inf
            for each in range(sums.shape[1]):
                sums[choice, each] = 0.0

        for position in range(category_start[category], category_start[category + 1]):
            row = order[position]
            action[row] = _best_scoring(score, action[row])
            score[chosen[row]] = _add_reward(sums, chosen[row], reward[row], weight[row])

        leader = _best_scoring(score, 0)
        final[category] = leader if score[leader] > -np.inf else -1


@kernel
def _best_scoring(score: np.ndarray, favourite: int) -> int:
    best = favourite
    for choice in range(len(score)):
        if score[choice] > score[best]:
            best = choice
    return best


@kernel
def _add_reward(sums: np.ndarray, action: int, reward: float, weight: float) -> float:
    """Updates an action's sums, by the weighted form of Welford's method, and returns its score."""
    surprise = reward - sums[action, _MEAN]
    sums[action, _WEIGHT] += weight
    sums[action, _SQUARED_WEIGHT] += weight * weight
    sums[action, _MEAN] += surprise * (weight / sums[action, _WEIGHT])
    sums[action, _SCATTER] += weight * surprise * (reward - sums[action, _MEAN])

    sample_size = sums[action, _WEIGHT] * sums[action, _WEIGHT] / sums[action, _SQUARED_WEIGHT]
    if sample_size < _LEAST_SAMPLE_SIZE:
        return -np.inf
    variance = max(0.0, sums[action, _SCATTER] / sums[action, _WEIGHT])
    return sums[action, _MEAN] - np.sqrt(variance / (sample_size - 1))
