"""How long play can keep away from a state. Transitions are dense [row, next state], with rows in order of state."""

import numpy as np

_SPARE = 1 + 1e-5  # covers the bonus that breaks ties, and rounding
_LONGEST = 1e16


def trap(transition: np.ndarray, owner: np.ndarray, state: int) -> np.ndarray:
    """A mask of the states from which some choice of rows avoids this one for ever. `owner` is each row's state."""
    inside = np.arange(transition.shape[1]) != state
    while True:
        kept = inside & (np.bincount(owner, transition @ ~inside == 0, len(inside)) > 0)
        if (kept == inside).all():
            return inside
        inside = kept


def longest_times(transition: np.ndarray, duration: np.ndarray, owner: np.ndarray, home: int = 0) -> np.ndarray:
    """Upper bounds, over all choices of rows, on the expected time to reach `home`. Infinite where there is none."""
    states = transition.shape[1]
    away = np.arange(states) != home
    endless = trap(transition, owner, home)
    for _ in range(states):
        endless |= away & (np.bincount(owner, transition @ endless, states) > 0)
    finite = np.flatnonzero(away & ~endless)
    bounds = np.where(away, np.inf, 0.0)
    if not len(finite):
        return bounds
    rows = np.isin(owner, finite)
    flow = (np.eye(states)[owner] - transition)[rows][:, finite]
    duration, owner, times = duration[rows], owner[rows], np.zeros(len(finite))
    for _ in range(10 * states):  # policy iteration
        order = np.lexsort((flow @ times - duration, owner))
        chosen = order[np.searchsorted(owner[order], finite)]
        try:
            before, times = times, np.linalg.solve(flow[chosen], duration[chosen])
        except np.linalg.LinAlgError:
            return bounds
        if not before.sum() * (1 + 1e-12) < times.sum() < _LONGEST:  # it has ended, or rounding has taken over
            break
    # Any vector that falls by at least the duration at every stage is a bound, however it was found.
    fall = flow @ times - 1e-15 * states * (np.abs(flow) + 1) @ np.abs(times)
    if fall.min() > 0:
        bounds[finite] = times * (duration / fall).max() * _SPARE
    return bounds
