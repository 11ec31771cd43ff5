"""Times the certified convex Bayes envelope on random dense games, beside the paper's method: an LP on a grid of g.

Only hard points count: those where the LP on 2,000 sampled strategies is at least 0.002 too high. The grid is refined
until its LP is within the same tolerance of the certified upper end, and only that last grid is timed. It gives no
lower bound, so it could not have known when to stop.
"""

import itertools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from benchmarks.timing import Comparison, timed
from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.master import FREQUENCIES
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.formats.load import load
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.problem import uniform
from gamelang.support.progress import NEVER, Deadline

# For each number of states and of actions: the tolerance, and the seconds allowed.
LIMITS = {
    (3, 2): (1e-4, 1),
    (3, 3): (1e-4, 5),
    (6, 2): (1e-3, 20),
    (8, 2): (1e-3, 20),
    (10, 2): (1e-3, 20),
}
GAMES = 3
SEED = 2027
SAMPLES = 2000
MIXED_POINTS = 4  # y is the mean of so many points
HARD_ERROR = 0.002
LARGEST_GRID = 120_000
MOST_STATES_FOR_A_GRID = 6


class HardPoint(NamedTuple):
    """A game and a point at which sampling fails, with the certified bracket and the CPU time that it took."""

    reward: np.ndarray
    transition: np.ndarray
    y: np.ndarray
    bracket: Bracket
    seconds: float


def best_response_points(reward: np.ndarray, transition: np.ndarray, gs: np.ndarray) -> np.ndarray:
    """Returns the (reward, y) of a best response to each g of [g, state, action], by batched policy iteration."""
    count, states = gs.shape[:2]
    earned = np.einsum("sab,nsb->nsa", reward, gs)
    moves = np.einsum("sabt,nsb->nsat", transition, gs)
    opponent = np.arange(count)[:, None]
    state = np.arange(states)

    f = earned.argmax(axis=2)
    previous = None
    while previous is None or (f != previous).any():
        inverse = np.linalg.inv(np.eye(states) - moves[opponent, state, f] + 1 / states)
        bias = inverse @ earned[opponent, state, f][..., None]
        keep_ties = 1e-12 * np.eye(earned.shape[2])[f]
        previous = f
        f = (earned + (moves @ bias[:, None])[..., 0] + keep_ties).argmax(axis=2)

    visits = inverse.mean(axis=1)
    gain = (visits * earned[opponent, state, f]).sum(axis=1)
    return np.column_stack([gain, (visits[..., None] * gs).reshape(count, -1)])


def least_reward(points: np.ndarray, y: np.ndarray) -> float:
    """Returns the least reward of a mixture of the points with the frequencies y, or infinity if there is none."""
    solution = linprog(points[:, 0], A_eq=points[:, 1:].T, b_eq=y, options={"presolve": False})
    return solution.fun if solution.status == 0 else math.inf


def time_a_grid(point: HardPoint, goal: float) -> tuple[float, float]:
    """Returns the seconds and the result of the first grid that reaches the goal, or else of the largest."""
    states, _, actions = point.reward.shape
    steps = 1
    seconds = 0.0
    result = math.inf
    while result > goal and math.comb(steps + actions - 1, steps) ** states <= LARGEST_GRID:
        began = time.process_time()
        splits = itertools.combinations_with_replacement(range(actions), steps)
        mixed_actions = np.array([np.bincount(split, minlength=actions) for split in splits]) / steps
        gs = mixed_actions[np.indices([len(mixed_actions)] * states).reshape(states, -1).T]
        result = least_reward(best_response_points(point.reward, point.transition, gs), point.y)
        seconds = time.process_time() - began
        steps += max(1, steps // 2)
    return seconds, result


def hard_points(states: int, actions: int) -> Iterator[HardPoint]:
    """Solves random games, and yields those in which sampling is too high by at least `HARD_ERROR`."""
    tolerance, allowed = LIMITS[states, actions]
    shape = (states, actions, actions)
    for index in itertools.count():
        random = np.random.default_rng([SEED, states, actions, index])
        reward = random.random(shape)
        transition = random.dirichlet(np.ones(states), shape)
        gs = random.dirichlet(np.ones(actions), (MIXED_POINTS + SAMPLES, states))
        points = best_response_points(reward, transition, gs)
        y = points[:MIXED_POINTS, 1:].mean(axis=0)
        game = Game.from_arrays(reward, transition)

        began = time.process_time()
        bracket = ConvexBayes(game).at(y, tolerance, Deadline(allowed)).bracket
        seconds = time.process_time() - began

        sampled = least_reward(points[MIXED_POINTS:], y)
        assert bracket.lower <= sampled + 1e-9
        if sampled - bracket.upper >= HARD_ERROR:
            yield HardPoint(reward, transition, y, bracket, seconds)


def _dense_games(states: int, actions: int) -> Iterator[Comparison]:
    tolerance, _ = LIMITS[states, actions]
    points = list(itertools.islice(hard_points(states, actions), GAMES))
    slowest = max(point.seconds for point in points)
    gap = max(point.bracket.gap / np.ptp(point.reward) for point in points)
    name = f"`cbe`, {states} states, {actions}×{actions}"
    yield f"{name}, to {tolerance:.0e}, worst of {GAMES} games: gap {gap:.0e}", None, slowest, None

    if states <= MOST_STATES_FOR_A_GRID:
        last = points[-1]
        scale = np.ptp(last.reward)
        grid_seconds, result = time_a_grid(last, goal=last.bracket.upper + tolerance * scale)
        error = (result - last.bracket.upper) / scale
        yield f"{name}, the last of them", f"LP on a grid, {error:.0e} too high", last.seconds, grid_seconds


def _queue(capacity: int) -> Comparison:
    game = load("admission", capacity=capacity)
    began = time.process_time()
    bracket = ConvexBayes(game).guarantee(np.tile([0.8, 0.2], game.states), 1e-4, Deadline(30)).bracket
    seconds = time.process_time() - began
    name = f"`cbe` guarantee in a queue of {capacity}: gap {bracket.gap / np.ptp(game.reward.mean):.0e}"
    return name, None, seconds, None


def _many_states(states: int) -> Comparison:
    random = np.random.default_rng(SEED)
    shape = (states, 4, 4)
    game = Game.from_arrays(random.random(shape), random.dirichlet(np.ones(states), shape))
    y = random.dirichlet(np.ones(4 * states))
    make_envelope("cbe-state", game).at(np.full(len(y), 1 / len(y)), 1e-2, Deadline(30))  # loads the kernels
    seconds, level = timed(lambda: make_envelope("cbe-state", game).at(y, 1e-4, Deadline(60)))
    assert level.bracket.converged
    return f"`cbe-state` to 1e-04, {states} states, 4×4", None, seconds, None


def _level_at_real_size(spec: str, **params: int) -> Comparison:
    """Times `cbe` at the frequencies of a best response to an opponent that mostly plays its first action."""
    game = load(spec, **params)
    dynamics = game.dynamics
    first_actions = np.bincount(dynamics.column_start[:-1], minlength=dynamics.column_start[-1])
    g = 0.4 * first_actions + 0.6 * uniform(dynamics, 1)
    y = BestResponses(game, "all", "actions").against(g, NEVER).vector[FREQUENCIES]
    seconds, level = timed(lambda: ConvexBayes(game).at(y, 1e-4, Deadline(5)))
    name = f"`cbe` level in `{spec}`, {game.states:,} states: gap {level.bracket.gap / np.ptp(game.reward.mean):.0e}"
    return name, None, seconds, None


def comparisons() -> Iterator[Comparison]:
    """Yields the rows of the table, after one small search that loads the kernels."""
    warm_up = Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 1], [3, 3]])
    ConvexBayes(warm_up).at(np.array([0.5, 0.5]), 1e-4, Deadline(30))
    for states, actions in LIMITS:
        yield from _dense_games(states, actions)
    for capacity in (10, 20, 30):
        yield _queue(capacity)
    for states in (10, 30, 100):
        yield _many_states(states)
    for spec in ("battery", "warehouse", "two-lanes"):
        yield _level_at_real_size(spec)
    yield _level_at_real_size("two-lanes", size=44)
