"""The simple learners as one would write them in JAX, for rewards in 0..1 and an opponent with a fixed mixed action.

A rule gives its first memory, `policy(memory, t)` and `update(memory, t, mixed action, action, each action's reward)`.
A policy that draws also takes a `key`, and an update that draws takes a uniform `number`.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

Rule = tuple[Any, Callable[..., Any], Callable[..., Any]]


def in_proportion(weights: jax.Array) -> jax.Array:
    total = weights.sum()
    return jnp.where(total > 0, weights / total, 1 / len(weights))


def add_rewards(score: jax.Array, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> jax.Array:
    return score + worth


def regret_matching(reward: np.ndarray) -> Rule:
    return (
        jnp.zeros(len(reward)),
        lambda regret, t: in_proportion(jnp.maximum(regret, 0)),
        lambda regret, t, mixed, action, worth: regret + worth - worth[action],
    )


def regret_matching_plus(reward: np.ndarray) -> Rule:
    return (
        jnp.zeros(len(reward)),
        lambda regret, t: in_proportion(regret),
        lambda regret, t, mixed, action, worth: jnp.maximum(regret + worth - (mixed * worth).sum(), 0),
    )


def hedge(reward: np.ndarray) -> Rule:
    def policy(score: jax.Array, t: int) -> jax.Array:
        return jax.nn.softmax(2 * jnp.sqrt(np.log(len(reward)) / (t + 1)) * score)

    return jnp.zeros(len(reward)), policy, add_rewards


def predictive_regret_matching_plus(reward: np.ndarray) -> Rule:
    def update(memory: Any, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> Any:
        latest = worth - (mixed * worth).sum()
        regret = jnp.maximum(memory[0] + latest, 0)
        return regret, regret + latest

    zeros = jnp.zeros(len(reward))
    return (zeros, zeros), lambda memory, t: in_proportion(jnp.maximum(memory[1], 0)), update


def optimistic_hedge(reward: np.ndarray) -> Rule:
    def policy(memory: Any, t: int) -> jax.Array:
        score, latest, squared_misses = memory
        return jax.nn.softmax(jnp.sqrt(np.log(len(reward)) / squared_misses) * (score + latest))

    def update(memory: Any, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> Any:
        score, latest, squared_misses = memory
        return score + worth, worth, squared_misses + (t > 0) * jnp.abs(worth - latest).max() ** 2

    return (jnp.zeros(len(reward)), jnp.zeros(len(reward)), jnp.ones(())), policy, update


def fixed_share(reward: np.ndarray) -> Rule:
    count = len(reward)

    def update(memory: jax.Array, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> jax.Array:
        weights = mixed * jnp.exp(jnp.sqrt(jnp.log(count * (t + 1.0)) / (t + 1)) * worth)
        share = 1 / (t + 2)
        return weights * ((1 - share) / weights.sum()) + share / count

    return jnp.full(count, 1 / count), lambda mixed, t: mixed, update


def projected_gradient(reward: np.ndarray) -> Rule:
    """Projects by Michelot's method, which in JAX is quicker than sorting."""
    count = len(reward)

    def update(memory: jax.Array, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> jax.Array:
        point = mixed + 2 / jnp.sqrt(count * (t + 1.0)) * worth

        def drop(thresholds: Any) -> Any:
            kept = point > thresholds[1]
            return thresholds[1], ((point * kept).sum() - 1) / kept.sum()

        first = (-jnp.inf, (point.sum() - 1) / count)
        return jnp.maximum(point - jax.lax.while_loop(lambda each: each[0] < each[1], drop, first)[1], 0)

    return jnp.full(count, 1 / count), lambda mixed, t: mixed, update


def follow_the_perturbed_leader(reward: np.ndarray) -> Rule:
    def policy(score: jax.Array, t: int, key: jax.Array) -> jax.Array:
        return (score + jnp.sqrt(t + 1.0) * jax.random.normal(key, score.shape)).argmax()

    return jnp.zeros(len(reward)), policy, add_rewards


def tsallis_inf(reward: np.ndarray) -> Rule:
    count = len(reward)

    def update(memory: Any, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> Any:
        loss, _, shift, slope = memory
        suffered = 1 - worth[action]
        loss = loss.at[action].add(suffered / mixed[action])
        target = jnp.sqrt(t + 2.0)
        shift += slope * (target - (t > 0) * jnp.sqrt(t + 1.0) - suffered * jnp.sqrt(mixed[action]))
        least_shift = target - loss.min()

        def newton(carried: Any) -> Any:
            shift = jnp.maximum(carried[1], least_shift)
            roots = target / (loss + shift)
            squares = (roots**2).sum()
            slope = squares / (roots**3).sum()
            error = jnp.sqrt(squares) - 1
            return roots**2 / squares, shift + slope * target * error, slope, error

        found = jax.lax.while_loop(lambda each: jnp.abs(each[3]) > 0.001, newton, (mixed, shift, slope, 1.0))
        return loss, *found[:3]

    first = (jnp.zeros(count), jnp.full(count, 1 / count), jnp.zeros(()), jnp.sqrt(count * 1.0))
    return first, lambda memory, t: memory[1], update


def ucb(reward: np.ndarray) -> Rule:
    def policy(memory: Any, t: int) -> jax.Array:
        _, mean, width = memory
        return (mean + jnp.sqrt(2 * jnp.log(jnp.maximum(2.0, t))) * width).argmax()

    def update(memory: Any, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> Any:
        tries, mean, width = memory
        tried = tries[action] + 1
        return (
            tries.at[action].set(tried),
            mean.at[action].add((worth[action] - mean[action]) / tried),
            width.at[action].set(1 / jnp.sqrt(tried)),
        )

    return (jnp.zeros(len(reward)), jnp.zeros(len(reward)), jnp.full(len(reward), 1e100)), policy, update


def thompson_sampling(reward: np.ndarray) -> Rule:
    def policy(shapes: jax.Array, t: int, key: jax.Array) -> jax.Array:
        return jax.random.beta(key, shapes[0], shapes[1]).argmax()

    def update(shapes: jax.Array, t: int, mixed: jax.Array, action: int, worth: jax.Array, number: float) -> jax.Array:
        return shapes.at[(number >= worth[action]).astype(int), action].add(1)

    return jnp.ones((2, len(reward))), policy, update


def fictitious_play(reward: np.ndarray) -> Rule:
    return jnp.zeros(len(reward)), lambda score, t: score.argmax(), add_rewards


def smooth_fictitious_play(reward: np.ndarray, prior: float = 0) -> Rule:
    def policy(score: jax.Array, t: int) -> jax.Array:
        samples = jnp.maximum(t + prior * reward.shape[1], 1e-9)
        return jax.nn.softmax(score * (1 / (samples * jnp.minimum(0.05, 0.5 / jnp.sqrt(samples)))))

    return jnp.array(prior * reward.sum(axis=1)), policy, add_rewards


def exp3(reward: np.ndarray) -> Rule:
    def pace(t: int) -> jax.Array:
        return jnp.sqrt(np.log(len(reward)) / (len(reward) * (t + 1)))

    return (
        jnp.zeros(len(reward)),
        lambda loss, t: jax.nn.softmax(-pace(t) * loss),
        lambda loss, t, mixed, action, worth: loss.at[action].add((1 - worth[action]) / (mixed[action] + pace(t) / 2)),
    )


def q_learning(reward: np.ndarray) -> Rule:
    count = len(reward)

    def policy(memory: Any, t: int) -> jax.Array:
        wander = jnp.minimum(1, jnp.sqrt(count / (t + 1)))
        return wander / count + (1 - wander) * (jnp.arange(count) == memory[0].argmax())

    def update(memory: Any, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> Any:
        q, tries, gain = memory
        surprise = worth[action] - gain + q.max() - q[action]
        return (
            q.at[action].add(11 / (11 + tries[action]) * surprise),
            tries.at[action].add(1),
            gain + surprise / (t + 21),
        )

    return (jnp.zeros(count), jnp.zeros(count), jnp.ones(())), policy, update


def swap_regret(reward: np.ndarray) -> Rule:
    """Sweeps over the whole vector at once, which suits JAX better than one entry at a time."""
    count = len(reward)

    def update(memory: Any, t: int, mixed: jax.Array, action: int, worth: jax.Array) -> Any:
        regret = memory[0].at[action].add(worth - worth[action])
        flow = jnp.maximum(regret, 0)
        outflow = flow.sum(axis=1)

        def sweep(carried: Any) -> Any:
            mix, _, sweeps = carried
            excess = mix @ flow - mix * outflow
            mix = jnp.maximum(1e-100, mix + excess / (outflow + 1))
            return mix / mix.sum(), jnp.abs(excess).sum(), sweeps + 1

        return regret, jax.lax.while_loop(lambda each: (each[1] > 0.5) & (each[2] < 50), sweep, (mixed, 1.0, 0))[0]

    return (jnp.zeros((count, count)), jnp.full(count, 1 / count)), lambda memory, t: memory[1], update


RULES: dict[str, Callable[[np.ndarray], Rule]] = {
    "regret-matching": regret_matching,
    "regret-matching-plus": regret_matching_plus,
    "predictive-regret-matching-plus": predictive_regret_matching_plus,
    "hedge": hedge,
    "optimistic-hedge": optimistic_hedge,
    "fixed-share": fixed_share,
    "projected-gradient": projected_gradient,
    "follow-the-perturbed-leader": follow_the_perturbed_leader,
    "fictitious-play": fictitious_play,
    "smooth-fictitious-play": smooth_fictitious_play,
    "conditional-fictitious-play": partial(smooth_fictitious_play, prior=1),
    "exp3": exp3,
    "tsallis-inf": tsallis_inf,
    "ucb": ucb,
    "thompson-sampling": thompson_sampling,
    "q-learning": q_learning,
    "swap-regret": swap_regret,
}


def player(learner: str, reward: np.ndarray, opponent: np.ndarray, steps: int, runs: int) -> Callable[[], np.ndarray]:
    first, policy, update = RULES[learner](reward)
    columns = jnp.array(reward.T)
    policy_draws = "key" in inspect.signature(policy).parameters
    update_draws = "number" in inspect.signature(update).parameters

    def stage(carried: Any, given: Any) -> Any:
        memory, total = carried
        t, number, other, key = given
        mixed = policy(memory, t, key) if policy_draws else policy(memory, t)
        worth = columns[other]
        action = (jnp.cumsum(mixed)[:-1] <= number).sum() if mixed.ndim else mixed
        memory = update(memory, t, mixed, action, worth, *([number] if update_draws else []))
        return (memory, total + worth[action]), None

    def run(key: jax.Array) -> jax.Array:
        own, theirs = jax.random.uniform(key, (2, steps))
        others = jnp.searchsorted(jnp.cumsum(opponent)[:-1], theirs, method="scan_unrolled")
        keys = jax.random.split(jax.random.fold_in(key, 1), steps) if policy_draws else None
        return jax.lax.scan(stage, (first, 0.0), (jnp.arange(steps), own, others, keys))[0][1] / steps

    play = jax.jit(jax.vmap(run))
    keys = jax.random.split(jax.random.key(0), runs)
    return lambda: np.asarray(play(keys))
