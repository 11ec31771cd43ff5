"""Learns a policy from a log by following the leader: each row gets the action that did best in earlier rows."""

import numpy as np

from gamelang.model.offset import without_offset
from gamelang.play.logs.logs import Log
from gamelang.support.jit import F1, I1, routine

_RATE_ITERATIONS = 4


def follow_the_leader(log: Log, category: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Chooses for each row the action that would have earned most in the earlier rows of its category and state.

    Earlier means higher up in the table, in whichever run. With durations, each action's time is charged at the rate
    that the policy earned in earlier rows, which is found by a few steps of Dinkelbach's iteration.

    Args:
        log: The log.
        category: int [row], what the policy may depend on, beside the state.
        fallback: int [row], the action to take unless earlier rows favour another.

    Returns:
        int [row], the actions, numbered within the state.
    """
    game = without_offset(log.game)
    dynamics = game.dynamics
    group = category * game.states + log.state
    chronological = log.as_in_table(np.arange(len(log)))
    order = chronological[_stable_order(group[chronological])]
    first_cell = log.cells_with(np.zeros_like(fallback))
    layout = (order, group, log.state, first_cell, dynamics.rows, dynamics.columns)
    durations = game.duration.mean if game.duration else np.empty(0)

    action = fallback
    rate = np.zeros(len(log) if game.duration else 0)
    for _ in range(_RATE_ITERATIONS if game.duration else 1):
        if game.duration:
            cell = log.cells_with(action)[chronological]
            running_rate = np.cumsum(game.reward.mean[cell]) / np.cumsum(durations[cell])
            rate[chronological[1:]] = running_rate[:-1]
        action = fallback.copy()
        totals = (np.zeros(game.actions[0].width), np.zeros(game.actions[0].width))
        _lead_by_total(*layout, game.reward.mean, durations, rate, *totals, action)()
    return action


def follow_the_sampled_leader(
    category: np.ndarray, chosen: np.ndarray, reward: np.ndarray, weight: np.ndarray, fallback: np.ndarray
) -> np.ndarray:
    """Chooses for each row of a bandit log the action with the best weighted mean in earlier rows of its category.

    Args:
        category: int [row], what the policy may depend on.
        chosen: int [row], the logged action.
        reward: float [row], its reward.
        weight: float [row], the inverse of its propensity.
        fallback: int [row], the action for the first row of a category. It also wins a tie, if it has been tried.

    Returns:
        int [row], the actions.
    """
    action = fallback.copy()
    actions = max(chosen.max(), fallback.max()) + 1
    sums = (np.zeros(actions), np.zeros(actions), np.zeros(actions))
    _lead_by_mean(_stable_order(category), category, chosen, reward, weight, *sums, action)()
    return action


def _stable_order(group: np.ndarray) -> np.ndarray:
    """Returns the order that sorts rows by group. NumPy sorts short integers much faster."""
    return np.argsort(group.astype(np.min_scalar_type(group.max())), kind="stable")


@routine
def _lead_by_total(
    order: I1,
    group: I1,
    state: I1,
    first_cell: I1,
    rows: I1,
    columns: I1,
    reward: F1,
    duration: F1,
    rate: F1,
    earned: F1,
    time: F1,
    action: I1,
) -> None:
    """Visits the rows group by group, and replaces each row's `action` by one with a greater total so far."""
    current_group = -1
    for row in order:
        choices = rows[state[row]]
        if group[row] != current_group:
            current_group = group[row]
            for choice in range(choices):
                earned[choice] = 0.0
                time[choice] = 0.0

        price = rate[row] if len(duration) else 0.0
        best = action[row]
        for choice in range(choices):
            if earned[choice] - price * time[choice] > earned[best] - price * time[best]:
                best = choice
        action[row] = best

        for choice in range(choices):
            cell = first_cell[row] + choice * columns[state[row]]
            earned[choice] += reward[cell]
            if len(duration):
                time[choice] += duration[cell]


@routine
def _lead_by_mean(
    order: I1, category: I1, chosen: I1, reward: F1, weight: F1, earned: F1, weights: F1, mean: F1, action: I1
) -> None:
    """Visits the rows category by category, and replaces each row's `action` by one with a greater mean so far."""
    current_category = -1
    for row in order:
        if category[row] != current_category:
            current_category = category[row]
            for choice in range(len(mean)):
                earned[choice] = 0.0
                weights[choice] = 0.0
                mean[choice] = -np.inf

        best = action[row]
        for choice in range(len(mean)):
            if mean[choice] > mean[best]:
                best = choice
        action[row] = best

        tried = chosen[row]
        earned[tried] += weight[row] * reward[row]
        weights[tried] += weight[row]
        mean[tried] = earned[tried] / weights[tried]
