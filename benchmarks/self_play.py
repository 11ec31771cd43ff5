"""Times Hedge against Hedge, through `simulate` and with its gaps, beside loops in JAX and in NumPy.

Each side sums the joint play, in float64 and on one core, and must find the same coarse correlated gap. With sampled
actions there are 64 runs. With mixed feedback there is one, since all are the same. Our time includes compiling
the learners, and JAX's does not. JAX is skipped if it is absent.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

import gamelang
from benchmarks.timing import Comparison

RUNS = 64
RATE = 0.01
SAMPLED_STEPS = {3: 200_000, 10: 100_000, 100: 20_000}
MIXED_STEPS = {3: 2_000_000, 10: 1_000_000, 100: 100_000}
NUMPY_SHARE = 200  # NumPy is timed on a run that is this many times shorter
TRIES = 2
LOOSE = 0.15  # for sampled play, and for long runs, in which Hedge's dynamics magnify rounding

Gap = Callable[[], float]


def coarse_gap(payoff: np.ndarray, joint: np.ndarray) -> float:
    """The mean gap of some distributions [run, a, b] in a zero-sum game."""
    earned = (joint * payoff).sum(axis=(1, 2))
    first = (joint.sum(axis=1) @ payoff.T).max(axis=1) - earned
    second = earned - (joint.sum(axis=2) @ payoff).min(axis=1)
    return float(np.maximum(first, second).clip(0).mean())


def ours(payoff: np.ndarray, steps: int, mixed: bool) -> Gap:
    game = gamelang.Game.from_arrays(payoff)
    learner = f"hedge(rate={RATE})"
    options = {"steps": steps, "jobs": 1, "baseline": "none", "feedback": "mixed" if mixed else None}
    return lambda: gamelang.simulate(game, learner, learner, **options).results[0].gaps["coarse"].mean


def in_numpy(payoff: np.ndarray, steps: int, mixed: bool) -> float:
    rng = np.random.default_rng(0)
    runs = np.arange(1 if mixed else RUNS)
    scores = np.zeros((2, len(runs), len(payoff)))
    joint = np.zeros((len(runs), *payoff.shape))
    for _ in range(steps):
        weights = np.exp(RATE * (scores - scores.max(axis=2, keepdims=True)))
        x, y = weights = weights / weights.sum(axis=2, keepdims=True)
        if mixed:
            scores[0] += y @ payoff.T
            scores[1] -= x @ payoff
            joint += x.T * y
        else:
            a, b = (weights.cumsum(axis=2)[:, :, :-1] < rng.random((2, RUNS, 1))).sum(axis=2)
            scores[0] += payoff.T[b]
            scores[1] -= payoff[a]
            joint[runs, a, b] += 1
    return coarse_gap(payoff, joint / steps)


def in_jax(payoff: np.ndarray, steps: int, mixed: bool) -> Gap:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    matrix = jnp.asarray(payoff)

    def expected(carry, _):
        first, second, joint = carry
        x, y = jax.nn.softmax(RATE * first), jax.nn.softmax(RATE * second)
        return (first + matrix @ y, second - x @ matrix, joint + jnp.outer(x, y)), None

    def sampled(carry, numbers):
        first, second, joint = carry
        a = (jax.nn.softmax(RATE * first).cumsum()[:-1] < numbers[0]).sum()
        b = (jax.nn.softmax(RATE * second).cumsum()[:-1] < numbers[1]).sum()
        return (first + matrix[:, b], second - matrix[a], joint.at[a, b].add(1)), None

    def run(key):
        start = (jnp.zeros(len(payoff)), jnp.zeros(len(payoff)), jnp.zeros(payoff.shape))
        if mixed:
            return jax.lax.scan(expected, start, length=steps)[0][2]
        return jax.lax.scan(sampled, start, jax.random.uniform(key, (steps, 2)))[0][2]

    keys = jax.random.split(jax.random.key(0), 1 if mixed else RUNS)
    play = jax.jit(lambda keys: run(keys[0])[None] if mixed else jax.vmap(run)(keys))
    return lambda: coarse_gap(payoff, np.asarray(play(keys)) / steps)


def least_time(work: Gap) -> tuple[float, float]:
    """Returns the least processor time of a few tries, after one that compiles, and the answer."""
    answer = work()
    times = []
    for _ in range(TRIES):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times), answer


def in_stochastic_games() -> Iterator[Comparison]:
    """Times default self-play, in which most of the time goes on a few decision problems for each run's gaps."""
    for spec in ("soccer", "pig"):
        game = gamelang.load(spec)
        gamelang.simulate(game, "q-learning", "q-learning", runs=2)  # loads the kernels
        for runs in (8, 64):
            began = time.process_time()
            gamelang.simulate(game, "q-learning", "q-learning", runs=runs, jobs=1, time_limit=120)
            seconds = time.process_time() - began
            yield f"self-play of Q-learning in `{spec}`, {game.states:,} states, {runs} runs", None, seconds, None


def comparisons() -> Iterator[Comparison]:
    yield from in_stochastic_games()
    for mixed, sizes in ((False, SAMPLED_STEPS), (True, MIXED_STEPS)):
        tolerance = 1e-6 if mixed else LOOSE
        for size, steps in sizes.items():
            payoff = np.random.default_rng(size).random((size, size))
            payoff = (payoff - payoff.min()) / np.ptp(payoff)
            work = f"self-play of Hedge, {'mixed feedback' if mixed else 'sampled'}, {size}×{size}, {steps:,} stages"
            seconds, gap = least_time(ours(payoff, steps, mixed))
            if find_spec("jax"):
                peer_seconds, peer_gap = least_time(in_jax(payoff, steps, mixed))
                assert np.isclose(gap, peer_gap, rtol=LOOSE), (work, gap, peer_gap)
                yield work, "JAX", seconds, peer_seconds

            brief = steps // NUMPY_SHARE
            peer_seconds, peer_gap = least_time(partial(in_numpy, payoff, brief, mixed))
            assert np.isclose(ours(payoff, brief, mixed)(), peer_gap, rtol=tolerance), work
            yield work, f"NumPy, scaled from {brief:,} stages", seconds, peer_seconds * NUMPY_SHARE
