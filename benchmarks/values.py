"""Times the solvers beside other tools on the same games. Tools that are not installed are skipped."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from benchmarks.prism_models import two_queues_in_prism
from benchmarks.timing import Comparison, compare_values, timed
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.matrix import solve_matrix
from gamelang.solvers.value import game_value
from tests.solvers.games import scattered, two_queues


def comparisons() -> Iterator[Comparison]:
    """Yields the work, the peer, our seconds and the peer's. Building the model is timed for neither."""
    for game in (two_queues(100), scattered(400, 4)):
        game_value(game)  # loads the kernels
    yield from _compare_matrices()
    for states in (10_000, 100_000):
        seconds, bracket = timed(partial(_value, scattered(states, 4)))
        assert bracket.converged
        yield f"average reward, 4×4 game, {states:,} states", None, seconds, None
    if find_spec("quantecon"):
        yield from map(_compare_discounted, (False, True))
    if find_spec("stormpy"):
        yield from map(_compare_queues, (100, 316))


def _value(game: Game) -> Bracket:
    return game_value(replace(game)).bracket  # a copy, whose structure is not yet known


def _compare_matrices() -> Iterator[Comparison]:
    peers = [(1000, "HiGHS", _highs_value)]
    if find_spec("quantecon"):
        from quantecon.optimize import minmax

        minmax(np.eye(2))  # compiles it
        peers[:0] = [(size, "QuantEcon", lambda matrix: minmax(matrix)[0]) for size in (100, 500)]
    for size, peer, solver in peers:
        yield _compare_matrix(np.random.default_rng(size).random((size, size)), peer, solver)


def _compare_matrix(matrix: np.ndarray, peer: str, solver: Callable[[np.ndarray], float]) -> Comparison:
    work = f"matrix value, {len(matrix)}×{len(matrix)}"
    return compare_values(work, peer, lambda: solve_matrix(matrix).bracket, lambda: solver(matrix), 1e-7)


def _highs_value(matrix: np.ndarray) -> float:
    """Solves a game with positive entries by the interior-point method, which is HiGHS's quicker one here."""
    return -1 / linprog(-np.ones(matrix.shape[1]), matrix, np.ones(len(matrix)), method="highs-ipm").fun


def _compare_discounted(by_spread: bool, states: int = 1000, discount: float = 0.95) -> Comparison:
    from numba import njit
    from quantecon.optimize import minmax

    @njit
    def shapley_iteration(reward: np.ndarray, successor: np.ndarray, probability: np.ndarray) -> float:
        """Stops when the greatest change, or the spread of the changes, proves the same accuracy as ours."""
        values = np.zeros(states)
        matrix = np.empty((4, 4))
        while True:
            new = np.empty(states)
            for state in range(states):
                for cell in range(16):
                    total = reward[16 * state + cell]
                    for outcome in range(48 * state + 3 * cell, 48 * state + 3 * cell + 3):
                        total += discount * probability[outcome] * values[successor[outcome]]
                    matrix[cell // 4, cell % 4] = total
                new[state] = minmax(matrix)[0]
            change = (new - values) * discount / (1 - discount)
            values = new
            if (np.ptp(change) if by_spread else np.abs(change).max()) <= 1e-8:
                return values[0] + change.mean()

    game = scattered(states, 4, discount, seed=1)
    arrays = game.reward.mean, game.dynamics.successor, game.dynamics.probability
    shapley_iteration(*arrays)
    work = f"discounted 4×4 game, {states:,} states"
    peer = "Shapley iteration on QuantEcon"
    if by_spread:
        peer += ", stopping by spread"
    return compare_values(work, peer, lambda: _value(game), lambda: shapley_iteration(*arrays), 1e-7)


def _compare_queues(side: int) -> Comparison:
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "queues.prism")
        path.write_text(two_queues_in_prism(side))
        program = stormpy.parse_prism_program(str(path))
    query = stormpy.parse_properties("Rmin=? [LRA]", program)
    model = stormpy.build_model(program, query)
    game = two_queues(side)

    def storm() -> float:
        return -stormpy.model_checking(model, query[0]).get_value(model.initial_states[0])

    return compare_values(
        f"average reward, two queues, {side * side:,} states", "Storm", lambda: _value(game), storm, 1e-4
    )
