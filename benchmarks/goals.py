"""Times games with a goal and classic MDPs, from the source or the arrays to the value.

The peers are Storm, QuantEcon, and a Numba loop written for Pig alone. Tools that are not installed are skipped.
"""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse, stats

import gamelang
from benchmarks.timing import Comparison, compare_values, timed
from gamelang.model.bracket import Bracket
from gamelang.solvers.value import game_value
from tests.solvers.games import two_queues

SOLITAIRE_PIG = """mdp
const int target;
formula playing = banked + total < target;
module pig
  banked : [0..target];
  total : [0..target + 5];
  [roll] playing -> 1/6 : (total'=0) + 1/6 : (total'=total+2) + 1/6 : (total'=total+3)
    + 1/6 : (total'=total+4) + 1/6 : (total'=total+5) + 1/6 : (total'=total+6);
  [hold] playing & total > 0 -> (banked'=banked+total) & (total'=0);
endmodule
rewards "turns" [roll] total = 0 : 1; endrewards
"""

DUEL = """
param lives = 100
state x: 0..lives = lives
state y: 0..lives = lives
actions ann: 0..2
actions bob: 0..2
let aim = [[0.5, 0.7, 0.2], [0.3, 0.5, 0.8], [0.75, 0.35, 0.5]][ann][bob] * (0.95 + 0.05 * x / lives)
chance hit = {1: aim, 0: 1 - aim}
chance heal = {1: 0.1, 0: 0.9}
transition x = if hit == 1 then min(x + heal, lives) else x - 1
transition y = if hit == 1 then y - 1 else min(y + heal, lives)
until x == 0 or y == 0
reward ann = next(y) == 0
"""


def comparisons() -> Iterator[Comparison]:
    """Yields the work, the peer, our seconds and the peer's. Building the model is timed for both."""
    _pig_by_hand(2)  # compiles it
    for target in (30, 100):
        ours = partial(_value_of_example, "pig", target=target)
        theirs = partial(_pig_by_hand, target)
        yield compare_values(f"Pig to {target}", "Numba loop for Pig alone", ours, theirs, 1e-8)

    for lives in (100, 316):
        seconds, bracket = timed(partial(_value_of_duel, lives))
        assert bracket.converged
        yield f"simultaneous 3×3 game with a goal, {(lives + 1) ** 2 - 1:,} states", None, seconds, None

    if find_spec("stormpy"):
        yield from _beside_storm()
    if find_spec("quantecon"):
        yield from _beside_quantecon()


def _value_of_example(name: str, **parameters: int) -> Bracket:
    return game_value(gamelang.load(name, **parameters)).bracket


def _value_of_duel(lives: int) -> Bracket:
    return game_value(gamelang.parse(DUEL, lives=lives)).bracket


@njit
def _pig_by_hand(target: int) -> float:
    """Neller and Presser's value iteration, which solves one pair of scores at a time, from the highest down."""
    wins = np.ones((target, target, target + 6))  # by the mover's score, the other's, and the turn's total
    for high in range(target - 1, -1, -1):
        for low in range(high, -1, -1):
            change = 1.0
            while change > 1e-11:
                change = 0.0
                for own, other in ((high, low), (low, high)):
                    for total in range(target - own - 1, -1, -1):
                        roll = 1 - wins[other, own, 0]
                        for die in range(2, 7):
                            roll += wins[own, other, total + die]
                        best = max(roll / 6, 1 - wins[other, own + total, 0])
                        change = max(change, abs(best - wins[own, other, total]))
                        wins[own, other, total] = best
    return wins[0, 0, 0]


def _beside_storm() -> Iterator[Comparison]:
    from benchmarks.prism import compare

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "solitaire-pig.nm")
        path.write_text(SOLITAIRE_PIG)
        for target in (100, 500):
            yield compare(path, "Rmin=? [F banked + total >= target]", {"target": str(target)})


def _beside_quantecon() -> Iterator[Comparison]:
    """Each row has the quickest of QuantEcon's methods for that model."""
    for method in ("policy_iteration", "modified_policy_iteration"):
        _quantecon(*_random_mdp(10), 0.9, method)  # compiles it
    ours = partial(_value_of_example, "car-rental")
    yield compare_values("car rental, 441 states", "NumPy arrays by hand, and QuantEcon", ours, _car_rental, 1e-6)

    models = [
        ("random", _random_mdp(10**5), 0.95, "modified_policy_iteration"),
        ("random", _random_mdp(10**6), 0.95, "modified_policy_iteration"),
        ("two queues", two_queues(316).to_mdp("sas", sparse=True), 0.999, "policy_iteration"),
    ]
    for name, (transition, reward), discount, method in models:
        work = f"sparse MDP, {name}, discount {discount}, {len(reward):,} states"
        ours = partial(_value_of_arrays, transition, reward, discount)
        theirs = partial(_quantecon, transition, reward, discount, method)
        yield compare_values(work, "QuantEcon", ours, theirs, 1e-6)


def _random_mdp(states: int, actions: int = 4, successors: int = 5) -> tuple[Any, np.ndarray]:
    """Returns the sparse transitions [state and action, next state], and the rewards [state, action]."""
    rng = np.random.default_rng(states)
    pairs = states * actions
    probability = rng.dirichlet(np.ones(successors), pairs).ravel()
    successor = rng.integers(states, size=len(probability))
    entries = (probability, successor, np.arange(pairs + 1) * successors)
    return sparse.csr_matrix(entries, shape=(pairs, states)), rng.random((states, actions))


def _value_of_arrays(transition: Any, reward: np.ndarray, discount: float) -> Bracket:
    return game_value(gamelang.Game.from_mdp(transition, reward, discount, "sas")).bracket


def _quantecon(transition: Any, reward: np.ndarray, discount: float, method: str) -> float:
    from quantecon.markov import DiscreteDP

    state, action = np.indices(reward.shape).reshape(2, -1)
    problem = DiscreteDP(reward.ravel(), transition, discount, state, action)
    return problem.solve(method, epsilon=1e-7, max_iter=10**5).v[0]


def _car_rental(room: int = 20, most_moved: int = 5) -> float:
    """Builds each site's table, multiplies them out, and solves by policy iteration."""
    from quantecon.markov import DiscreteDP

    first, first_rented = _site(room, requests=3, returns=3)
    second, second_rented = _site(room, requests=4, returns=2)
    x, y, action = np.indices((room + 1, room + 1, 2 * most_moved + 1)).reshape(3, -1)
    moved = action - most_moved
    ready_x = np.clip(x - moved, 0, room)
    ready_y = np.clip(y + moved, 0, room)
    reward = 10 * (first_rented[ready_x] + second_rented[ready_y]) - 2 * np.abs(moved)
    reward[(moved > x) | (-moved > y)] = -math.inf
    transition = first[ready_x, :, np.newaxis] * second[ready_y, np.newaxis, :]

    states = (room + 1) ** 2
    problem = DiscreteDP(reward.reshape(states, -1), transition.reshape(states, -1, states), 0.9)
    return problem.solve("policy_iteration").v[room // 2 * (room + 2)]


def _site(room: int, requests: float, returns: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the chances [cars that are ready, cars on the next day], and [cars that are ready], the mean rented."""
    counts = np.arange(60)
    chance = np.outer(stats.poisson.pmf(counts, requests), stats.poisson.pmf(counts, returns))
    table = np.empty((room + 1, room + 1))
    mean_rented = np.empty(room + 1)
    for ready in range(room + 1):
        rented = np.minimum(ready, counts)[:, np.newaxis]
        table[ready] = np.bincount(np.minimum(room, ready - rented + counts).ravel(), chance.ravel())
        mean_rented[ready] = (rented * chance).sum()
    return table, mean_rented
