"""Times the learners of Mannor and Shimkin on one core, at several sizes, and beside a loop written with SciPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import linprog

import gamelang
from benchmarks.timing import Comparison, timed
from gamelang import Game
from tests.solvers.games import scattered

STAGES = 2000


def played(game: Game, learner: str, opponent: str, steps: int) -> float:
    """The learner's own figure, after one run."""
    (found,) = gamelang.simulate(game, learner, opponent, steps=steps, runs=1, jobs=1, baseline="none").results
    return next(iter(found.figures.values())).mean


def approach_with_linprog(payoff: np.ndarray) -> float:
    """Response-based approachability in a repeated game, against uniform play. It gives the certificate."""
    random, (rows, columns) = np.random.default_rng(0), payoff.shape
    payoff, reward, frequencies = (payoff - payoff.min()) / np.ptp(payoff), 0.0, np.zeros(columns)
    objective, total, bounds = (
        -np.eye(1, rows + 1, rows)[0],
        [[1.0] * rows + [0.0]],
        [(0, None)] * rows + [(None, None)],
    )
    for _ in range(STAGES):
        projected = max(reward, 0.01) * payoff + frequencies
        found = linprog(objective, np.c_[-projected.T, np.ones(columns)], np.zeros(columns), total, [1], bounds)
        f, g = np.maximum(found.x[:rows], 0), -found.ineqlin.marginals
        a, b = random.choice(rows, p=f / f.sum()), random.integers(columns)
        reward += (payoff @ g).max() - payoff[a, b]
        frequencies += g - np.eye(columns)[b]
    return float(np.hypot(max(reward, 0), np.linalg.norm(frequencies))) / STAGES


def comparisons() -> Iterator[Comparison]:
    random = np.random.default_rng(0)
    games = {"50 states, 3×3, 3 successors a cell": scattered(50, 3)}
    for states in 10, 50, 100:
        transition = random.dirichlet(np.ones(states), (states, 3, 3))
        games[f"{states} states, 3×3, dense"] = Game.from_arrays(random.random((states, 3, 3)), transition)
    for name, game in games.items():
        played(game, "approach", "regret-matching", 10)
        seconds, certificate = timed(partial(played, game, "approach", "regret-matching", 10**6))
        assert certificate < 0.02
        yield f"approach, 10⁶ stages of {name}", None, seconds, None

    payoff = random.random((5, 5))
    game = Game.from_arrays(payoff)
    played(game, "approach", "uniform", 10)
    (ours, certificate), (theirs, other) = (
        timed(partial(played, game, "approach", "uniform", STAGES)),
        timed(partial(approach_with_linprog, payoff)),
    )
    assert max(certificate, other) < 2 / STAGES**0.5
    yield f"approach, {STAGES:,} stages of a repeated 5×5 game", "a loop round scipy's linprog", ours, theirs

    for spec, learner in ("section-5", "blackwell"), ("rock-paper-scissors", "calibrated"):
        game = gamelang.load(spec)
        played(game, learner, "regret-matching", 10)
        for steps in 10**5, 10**6:
            seconds, figure = timed(partial(played, game, learner, "regret-matching", steps))
            yield f"{learner}, {steps:,} stages of {spec}", None, seconds, None
        assert figure < 0.03

    for spec, least in ("duration", 0.2), ("section-5", 0.1):
        gamelang.attack(spec, "approach", steps=30, nodes=1, time_limit=1)
        seconds, found = timed(partial(gamelang.attack, spec, "approach", jobs=1, time_limit=600))
        assert found.lower_bound > least and not found.timed_out
        yield f"attack on approach in {spec}, the whole search", None, seconds, None
