"""Regret matching beside two loops in C, and on one thread and two. It needs a C compiler."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gamelang
from benchmarks.timing import Comparison, timed
from gamelang.play.engine.fusion import fuser

RUNS = 64


def comparisons() -> Iterator[Comparison]:
    for actions, steps in ((3, 200_000), (10, 100_000), (100, 20_000)):
        for mixing in (True, False):
            yield from _beside_c(actions, steps, mixing)
    game, *_ = _game(3, mixing=True)
    for jobs, threads in ((1, "one thread"), (2, "two threads")):
        simulate = partial(gamelang.simulate, game, steps=10**6, runs=2 * RUNS, jobs=jobs)
        yield f"regret matching, 128 runs on {threads}", None, timed(simulate, time.perf_counter)[0], None


def _game(actions: int, mixing: bool) -> tuple[gamelang.Game, np.ndarray, np.ndarray]:
    """Against a random mixed action the learner settles on one reply, and then the scalar loop's branches are all
    predicted. It keeps mixing where every action earns the same on average, as at an equilibrium."""
    random = np.random.default_rng(actions)
    payoff, mix = random.random((actions, actions)), random.dirichlet(np.ones(actions))
    if mixing:
        payoff -= (payoff @ mix)[:, None]
    source = f"""actions row: 1..{actions}  actions col: 1..{actions}  reward row = {payoff.tolist()}
        strategy fixed for col = weighted(b: {mix.tolist()}[b - 1] for b in actions(me))"""
    return gamelang.parse(source), payoff, mix


def _beside_c(actions: int, steps: int, mixing: bool) -> Iterator[Comparison]:
    game, payoff, mix = _game(actions, mixing)

    def ours() -> tuple[float, float]:
        (result,) = gamelang.simulate(game, "regret-matching", steps=steps, runs=RUNS, jobs=1).results
        return result.seconds, result.reward.mean

    with fuser.forced(True):  # leaves in the cache the loop that a longer match would compile
        ours()
    seconds, reward = min(ours() for _ in range(7))
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("regret_matching.c"), Path(folder, "loops.so")
        flags = ["-O3", "-march=native", "-fopenmp-simd", "-shared", "-fPIC", f"-DN={actions}"]
        subprocess.run(["cc", *flags, source, "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    by_column, running = payoff.T.copy(), mix.cumsum()
    totals, counts = np.zeros(RUNS), np.zeros((RUNS, actions), np.int64)
    arguments = (
        by_column.ctypes,
        running.ctypes,
        ctypes.c_long(RUNS),
        ctypes.c_long(steps),
        totals.ctypes,
        counts.ctypes,
    )
    for name in ("scalar", "interleaved"):
        theirs, _ = timed(lambda name=name: getattr(library, name)(*arguments), time.perf_counter)
        if abs(totals.mean() / steps - reward) > 6 * totals.std() / steps / RUNS**0.5:
            raise AssertionError(f"we earned {reward}, and the {name} loop {totals.mean() / steps}")
        work = f"regret matching, {actions}×{actions}, {RUNS * steps:,} stages, {'mixing' if mixing else 'settled'}"
        yield work, f"C, {name}", seconds, theirs
