"""Matrix games, against closed forms, exact arithmetic and HiGHS."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from gamelang.solvers.matrix import solve_matrix
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline
from tests.solvers.brute_force import distribution


def lp_value(matrix):
    rows, columns = matrix.shape
    constraints = np.column_stack([-matrix.T, np.ones(columns)]), np.zeros(columns), [[1] * rows + [0]], [1]
    return -linprog([0] * rows + [-1], *constraints, bounds=[(0, None)] * rows + [(None, None)]).fun


def check_witness(matrix):
    """In exact arithmetic, the strategies guarantee the ends of a narrow bracket."""
    found = solve_matrix(matrix)
    exact = np.vectorize(Fraction, otypes=[object])(np.array(matrix, float))
    for strategy in found.strategies:
        assert strategy.min() >= 0 and strategy.sum() == pytest.approx(1, abs=1e-14)
    f, g = map(distribution, found.strategies)
    assert found.bracket.lower <= min(np.dot(f, exact)) <= max(np.dot(exact, g)) <= found.bracket.upper
    assert found.bracket.converged
    return found.bracket


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9, 1e-300, 1e300])
@pytest.mark.parametrize(
    ("matrix", "value"),
    [
        ([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], 0),
        ([[1, 0], [1, 0], [0, 1]], 1 / 2),
        ([[2, 2, 0], [0, 0, 1]], 2 / 3),
        ([[7, 7], [7, 7]], 7),
        ([[3, 1, 2]], 1),
        ([[3], [1], [2]], 3),
        ([[4, 1, 3], [2, 3, 4]], 5 / 2),
        (np.eye(6), 1 / 6),
    ],
)
def test_known_values(matrix, value, scale):
    assert check_witness(np.array(matrix) * scale).middle / scale == pytest.approx(value, abs=1e-13)


def test_a_huge_entry_does_not_drown_the_others():
    bracket = check_witness([[1e-9, 0, 1e9], [0, 1e-9, 1e9], [-1e9, -1e9, 0]])
    assert bracket.lower == pytest.approx(0.5e-9, rel=1e-12) and bracket.upper == pytest.approx(0.5e-9, rel=1e-12)


def test_random_matrices_with_ties_and_mixed_scales():
    rng = np.random.default_rng(0)
    for _ in range(150):
        matrix = rng.integers(-1, 2, rng.integers(1, 8, 2)).astype(float)
        check_witness(matrix)
        check_witness(matrix + 1e-10 * rng.normal(size=matrix.shape))
        check_witness(matrix * 10.0 ** rng.integers(-9, 10, matrix.shape))


@pytest.mark.parametrize("kind", ["normal", "binary", "low rank", "skew"])
def test_large_matrices_agree_with_highs(kind):
    rng = np.random.default_rng(1)
    wins = rng.normal(size=(70, 70))
    matrix = {
        "normal": rng.normal(size=(60, 90)),
        "binary": rng.integers(2, size=(90, 60)),
        "low rank": rng.normal(size=(80, 3)) @ rng.normal(size=(3, 80)),
        "skew": np.sign(wins - wins.T),
    }[kind]
    assert check_witness(matrix).middle == pytest.approx(lp_value(matrix), abs=1e-8)


def test_out_of_time_the_bracket_is_wide_and_says_so():
    wins = np.random.default_rng(2).normal(size=(700, 700))
    bracket = solve_matrix(wins - wins.T, deadline=Deadline(0)).bracket
    assert 0 in bracket and not bracket.converged


@pytest.mark.parametrize("matrix", [[], [[]], [1, 2], [[np.nan]], [[1, np.inf]]])
def test_what_is_no_matrix_is_refused(matrix):
    with pytest.raises(GamelangError, match="finite numbers"):
        solve_matrix(matrix)
