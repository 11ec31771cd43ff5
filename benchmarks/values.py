"""Times values beside other tools, on the same work. Absent peers are skipped."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from benchmarks.prism import two_queues_in_prism
from benchmarks.timing import Comparison, timed
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.matrix import solve_matrix
from gamelang.solvers.value import game_value
from tests.solvers.games import scattered, two_queues


def comparisons() -> Iterator[Comparison]:
    """The work, the peer, our seconds and the peer's. Building the model is timed for neither."""
    for game in (two_queues(100), scattered(400, 4)):
        game_value(game)  # loads the kernels
    yield from _matrices()
    large = scattered(100_000, 4)
    seconds, bracket = timed(lambda: _value(large))
    assert bracket.converged
    yield "average reward, 4×4 game, 100,000 states", "target", seconds, 10.0
    if find_spec("quantecon"):
        yield from map(_discounted, (False, True))
    if find_spec("stormpy"):
        yield from map(_queues, (316, 1000))


def _compare(
    work: str, peer: str, ours: Callable[[], Bracket], theirs: Callable[[], float], within: float
) -> Comparison:
    (our_seconds, bracket), (peer_seconds, answer) = timed(ours), timed(theirs)
    if not (bracket.converged and bracket.lower - within <= answer <= bracket.upper + within):
        raise AssertionError(f"{work}: we found {bracket}, and {peer} found {answer}")
    return work, peer, our_seconds, peer_seconds


def _value(game: Game) -> Bracket:
    return game_value(replace(game)).bracket  # a copy, whose structure is not yet known


def _matrices() -> Iterator[Comparison]:
    peers = [(1000, "HiGHS", _highs_value)]
    if find_spec("quantecon"):
        from quantecon.optimize import minmax

        minmax(np.eye(2))
        peers[:0] = [(size, "QuantEcon", lambda matrix: minmax(matrix)[0]) for size in (100, 500)]
    for size, peer, solver in peers:
        yield _matrix(np.random.default_rng(size).random((size, size)), peer, solver)


def _matrix(matrix: np.ndarray, peer: str, solver: Callable[[np.ndarray], float]) -> Comparison:
    work = f"matrix value, {len(matrix)}×{len(matrix)}"
    return _compare(work, peer, lambda: solve_matrix(matrix).bracket, lambda: solver(matrix), 1e-7)


def _highs_value(matrix: np.ndarray) -> float:
    """By the interior-point method, which is HiGHS's quicker one here. The entries are positive."""
    return -1 / linprog(-np.ones(matrix.shape[1]), matrix, np.ones(len(matrix)), method="highs-ipm").fun


def _discounted(by_spread: bool, states: int = 1000, discount: float = 0.95) -> Comparison:
    from numba import njit
    from quantecon.optimize import minmax

    @njit
    def shapley_iteration(reward: np.ndarray, successor: np.ndarray, probability: np.ndarray) -> float:
        """Stops when the greatest change, or the spread of the changes, proves the same accuracy as ours."""
        values, matrix = np.zeros(states), np.empty((4, 4))
        while True:
            new = np.empty(states)
            for state in range(states):
                for cell in range(16):
                    total = reward[16 * state + cell]
                    for outcome in range(48 * state + 3 * cell, 48 * state + 3 * cell + 3):
                        total += discount * probability[outcome] * values[successor[outcome]]
                    matrix[cell // 4, cell % 4] = total
                new[state] = minmax(matrix)[0]
            change, values = (new - values) * discount / (1 - discount), new
            if (np.ptp(change) if by_spread else np.abs(change).max()) <= 1e-8:
                return values[0] + change.mean()

    game = scattered(states, 4, discount, seed=1)
    arrays = game.reward.mean, game.dynamics.successor, game.dynamics.probability
    shapley_iteration(*arrays)
    work, peer = f"discounted 4×4 game, {states:,} states", "Shapley iteration on QuantEcon"
    peer += ", stopping by spread" if by_spread else ""
    return _compare(work, peer, lambda: _value(game), lambda: shapley_iteration(*arrays), 1e-7)


def _queues(side: int) -> Comparison:
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "queues.prism")
        path.write_text(two_queues_in_prism(side))
        program = stormpy.parse_prism_program(str(path))
    query = stormpy.parse_properties("Rmin=? [LRA]", program)
    model, game = stormpy.build_model(program, query), two_queues(side)

    def storm() -> float:
        return -stormpy.model_checking(model, query[0]).get_value(model.initial_states[0])

    return _compare(f"average reward, two queues, {side * side:,} states", "Storm", lambda: _value(game), storm, 1e-4)
