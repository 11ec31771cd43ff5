"""Random games, and the same games with an offset, another unit or rewards that optimal play never meets."""

import numpy as np

from gamelang import Game

OBJECTIVES = ("average", "rate", "discounted", "episodic")
KINDS = ("forbidden action", "gift", "avoidable state", "trap", "unreachable state", "first stage")


def random_arrays(rng, objective):
    """The arguments of `Game.from_arrays`, for up to three states. A game of one chooser may have several classes."""
    states = rng.integers(1, 4)
    shape = (states, rng.integers(1, 3), rng.integers(1, 3))
    weights = rng.integers(1, 4, (*shape, states))
    if objective in ("discounted", "episodic") or min(shape[1:]) == 1:
        weights = weights * (rng.random(weights.shape) < 0.3) + np.eye(states)[rng.integers(states, size=shape)]
    arrays = {
        "reward": rng.integers(-4, 5, shape).astype(float),
        "transition": weights / weights.sum(-1, keepdims=True),
    }
    if objective == "rate":
        arrays["duration"] = rng.choice([1, 2, 3, rng.choice([1, 1e-9, 1e6])], shape)
    elif objective == "discounted":
        arrays["discount"] = rng.choice([0.5, 0.95, 0.999, 1 - 1e-9])
    elif objective == "episodic":
        arrays["horizon"] = int(rng.integers(1, 4))
    return arrays


def with_one_more(arrays, axis, reward, successor=None):
    """Adds a state (axis 0) or an action. It pays `reward`, and leads to `successor` or else as the first does."""
    result = dict(arrays)
    if axis == 0:
        result["transition"] = np.pad(arrays["transition"], [(0, 0), (0, 0), (0, 0), (0, 1)])
    for name in {"reward", "duration", "transition"} & set(arrays):
        result[name] = np.concatenate([result[name], result[name].take([0], axis)], axis)
    new = (slice(None),) * axis + (-1,)
    result["reward"][new] = reward * (result["duration"][new] if "duration" in arrays else 1)
    if successor is not None:
        result["transition"][new] = np.eye(len(result["reward"]))[successor]
    return result


def with_outlier(arrays, kind, size):
    """The arrays with a reward of this size, which leaves the value as it is."""
    if kind == "forbidden action":
        return with_one_more(arrays, 1, -size)
    if kind == "gift":
        return with_one_more(arrays, 2, size)
    if kind == "unreachable state":
        return with_one_more(with_one_more(arrays, 0, -size, -1), 0, size, 0)
    if kind == "first stage":
        return {**with_one_more(arrays, 0, -size, 0), "start": len(arrays["reward"])}
    penalised = with_one_more(arrays, 0, -size, -1 if kind == "trap" else 0)
    return with_one_more(penalised, 1, -size if "horizon" in arrays else -5e9 if "duration" in arrays else -5, -1)


def in_other_units(arrays, unit, offset):
    return Game.from_arrays(**{**arrays, "reward": arrays["reward"] * unit + offset * arrays.get("duration", 1)})
