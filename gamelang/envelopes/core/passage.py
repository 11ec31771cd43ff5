"""Bounds on first-passage times: how long play can keep away from a state.

The functions take a Markov decision process as dense rows. Each row is one choice in one state, and the rows are in
order of state.
"""

import numpy as np

_SAFETY_FACTOR = 1 + 1e-5  # covers the bonus that breaks ties, and rounding
_LONGEST_TIME = 1e16  # beyond this, rounding has taken over


def trap(transition: np.ndarray, owner: np.ndarray, state: int) -> np.ndarray:
    """Returns bool [state]: true for the states from which some choice of rows avoids `state` for ever.

    Args:
        transition: [row, next state], probabilities.
        owner: int [row], the state in which each row can be chosen.
        state: The state to avoid.
    """
    inside = np.arange(transition.shape[1]) != state
    while True:
        row_stays = transition @ ~inside == 0
        can_stay = inside & (np.bincount(owner, row_stays, len(inside)) > 0)
        if (can_stay == inside).all():
            return inside
        inside = can_stay


def longest_times(transition: np.ndarray, duration: np.ndarray, owner: np.ndarray, home: int = 0) -> np.ndarray:
    """Bounds the expected time to reach a state from above, over all choices of rows.

    Policy iteration suggests the times. They are then scaled until they fall, in expectation, by at least the duration
    at every stage. Any such vector is a true bound, however it was found.

    Args:
        transition: [row, next state], probabilities.
        duration: [row], the time that a stage takes.
        owner: int [row], the state in which each row can be chosen.
        home: The state to reach.

    Returns:
        [state], the bounds. They are infinite where `home` can be avoided, or no bound could be verified.
    """
    states = transition.shape[1]
    is_away = np.arange(states) != home
    bounds = np.where(is_away, np.inf, 0.0)

    may_never_arrive = trap(transition, owner, home)
    for _ in range(states):
        may_never_arrive |= is_away & (np.bincount(owner, transition @ may_never_arrive, states) > 0)
    finite = np.flatnonzero(is_away & ~may_never_arrive)
    if not len(finite):
        return bounds

    rows = np.isin(owner, finite)
    drift = (np.eye(states)[owner] - transition)[rows][:, finite]  # `drift @ times` is each row's expected fall
    try:
        times = _policy_iteration(drift, duration[rows], owner[rows], finite, most_rounds=10 * states)
    except np.linalg.LinAlgError:
        return bounds

    rounding_error = 1e-15 * states * (np.abs(drift) + 1) @ np.abs(times)
    fall = drift @ times - rounding_error
    if fall.min() > 0:
        bounds[finite] = times * (duration[rows] / fall).max() * _SAFETY_FACTOR
    return bounds


def _policy_iteration(
    drift: np.ndarray, duration: np.ndarray, owner: np.ndarray, states: np.ndarray, most_rounds: int
) -> np.ndarray:
    """Returns an estimate of the longest expected time from each of `states`, which are the columns of `drift`."""
    times = np.zeros(len(states))
    for _ in range(most_rounds):
        slowest_first = np.lexsort((drift @ times - duration, owner))
        chosen = slowest_first[np.searchsorted(owner[slowest_first], states)]
        total_before = times.sum()
        times = np.linalg.solve(drift[chosen], duration[chosen])
        if not total_before * (1 + 1e-12) < times.sum() < _LONGEST_TIME:
            break
    return times
