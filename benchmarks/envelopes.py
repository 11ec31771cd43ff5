"""Times the certified convex Bayes envelope on random dense games, beside the paper's method: an LP on a grid of g.

Only hard points count: those where the LP on 2,000 sampled strategies is at least 0.002 too high. The grid is refined
until its LP is within the same tolerance of the certified upper end, and only that last grid is timed. It gives no
lower bound, so it could not have known when to stop.
"""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linprog

from benchmarks.timing import Comparison, timed
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.formats.load import load
from gamelang.model.game import Game
from gamelang.support.progress import Deadline

# States and actions: the tolerance, and the seconds allowed.
TARGETS = {
    "3x2": (1e-4, 1),
    "3x3": (1e-4, 5),
    "6x2": (1e-3, 20),
    "8x2": (1e-3, 20),
    "10x2": (1e-3, 20),
}
GAMES, SEED = 3, 2027
LARGEST_GRID = 120_000


def best_reply_points(reward: np.ndarray, transition: np.ndarray, gs: np.ndarray) -> np.ndarray:
    """(reward, y) of a best reply to each g, by policy iteration on all of them at once."""
    count, states = gs.shape[:2]
    earned, moves = np.einsum("sab,nsb->nsa", reward, gs), np.einsum("sabt,nsb->nsat", transition, gs)
    each, state = np.arange(count)[:, None], np.arange(states)
    f, before = earned.argmax(axis=2), None
    while before is None or (f != before).any():
        inverse = np.linalg.inv(np.eye(states) - moves[each, state, f] + 1 / states)
        bias = inverse @ earned[each, state, f][..., None]
        before, f = f, (earned + (moves @ bias[:, None])[..., 0] + 1e-12 * np.eye(earned.shape[2])[f]).argmax(axis=2)
    visits = inverse.mean(axis=1)
    return np.column_stack([(visits * earned[each, state, f]).sum(axis=1), (visits[..., None] * gs).reshape(count, -1)])


def least_reward(points: np.ndarray, y: np.ndarray) -> float:
    found = linprog(points[:, 0], A_eq=points[:, 1:].T, b_eq=y, options={"presolve": False})
    return found.fun if found.status == 0 else math.inf


def on_a_grid(reward: np.ndarray, transition: np.ndarray, y: np.ndarray, goal: float) -> tuple[float, float]:
    """The seconds and the result of the first grid that reaches the goal, or else of the largest."""
    states, _, actions = reward.shape
    steps, seconds, found = 1, 0.0, math.inf
    while found > goal and math.comb(steps + actions - 1, steps) ** states <= LARGEST_GRID:
        began = time.process_time()
        splits = itertools.combinations_with_replacement(range(actions), steps)
        mixed = np.array([np.bincount(split, minlength=actions) for split in splits]) / steps
        gs = mixed[np.indices([len(mixed)] * states).reshape(states, -1).T]
        found = least_reward(best_reply_points(reward, transition, gs), y)
        seconds, steps = time.process_time() - began, steps + max(1, steps // 2)
    return seconds, found


def _hard_points(size: str) -> Iterator[Comparison]:
    (states, actions), (tolerance, allowed) = map(int, size.split("x")), TARGETS[size]
    rows, shape = [], (states, actions, actions)
    for index in itertools.count():
        random = np.random.default_rng([SEED, states, actions, index])
        reward, transition = random.random(shape), random.dirichlet(np.ones(states), shape)
        points = best_reply_points(reward, transition, random.dirichlet(np.ones(actions), (2004, states)))
        y, game = points[:4, 1:].mean(axis=0), Game.from_arrays(reward, transition)
        began = time.process_time()
        bracket = ConvexBayes(game).at(y, tolerance, Deadline(allowed)).bracket
        seconds, scale, sampled = time.process_time() - began, np.ptp(reward), least_reward(points[4:], y)
        assert bracket.lower <= sampled + 1e-9
        if sampled - bracket.upper >= 0.002:
            rows.append((seconds, bracket.gap / scale))
        if len(rows) == GAMES:
            break
    (slowest, gap), name = np.max(rows, axis=0), f"`cbe`, {states} states, {actions}×{actions}"
    yield f"{name}, worst of {GAMES} games: gap {gap:.0e}", f"target, for {tolerance:.0e}", slowest, allowed
    if states <= 6:
        theirs, found = on_a_grid(reward, transition, y, bracket.upper + tolerance * scale)
        yield (
            f"{name}, the last of them",
            f"LP on a grid, {(found - bracket.upper) / scale:.0e} too high",
            seconds,
            theirs,
        )


def _queue(capacity: int) -> Comparison:
    game, began = load("admission", capacity=capacity), time.process_time()
    bracket = ConvexBayes(game).guarantee(np.tile([0.8, 0.2], game.states), 1e-4, Deadline(30)).bracket
    name = f"`cbe` guarantee in a queue of {capacity}: gap {bracket.gap / np.ptp(game.reward.mean):.0e}"
    return name, "target, for 1e-04", time.process_time() - began, 30.0


def comparisons() -> Iterator[Comparison]:
    warm_up = Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 1], [3, 3]])
    ConvexBayes(warm_up).at(np.array([0.5, 0.5]), 1e-4, Deadline(30))
    for size in TARGETS:
        yield from _hard_points(size)
    yield from map(_queue, (10, 30))
    random, shape = np.random.default_rng(SEED), (100, 4, 4)
    game = Game.from_arrays(random.random(shape), random.dirichlet(np.ones(100), shape))
    y = random.dirichlet(np.ones(400))
    make_envelope("cbe-state", game).at(np.full(400, 1 / 400), 1e-2, Deadline(30))
    seconds, level = timed(lambda: make_envelope("cbe-state", game).at(y, 1e-4, Deadline(60)))
    assert level.bracket.converged
    yield "`cbe-state`, 100 states, 4×4", "target", seconds, 10.0
