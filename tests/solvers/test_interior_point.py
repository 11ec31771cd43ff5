"""The interior-point method for programs in blocks, against SciPy."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import linprog

from gamelang.solvers import interior_point
from gamelang.solvers.interior_point import BlockProgram
from gamelang.support.progress import Deadline

BLOCKS = 30
SIZE = 4
LOOSE = 3  # variables that are in no block


def random_program(seed):
    """Returns the costs, equations, right side and inequalities of a program with a repeated and an empty equation."""
    random = np.random.default_rng(seed)
    feasible = random.dirichlet(np.ones(LOOSE + BLOCKS * SIZE))
    equations = np.vstack([np.ones(len(feasible)), random.normal(size=(6, len(feasible))), np.zeros(len(feasible))])
    equations = np.vstack([equations, equations[1]])
    rows = block_diag(np.zeros((0, LOOSE)), *random.normal(size=(BLOCKS, 3, SIZE)))
    rows *= -np.sign(rows @ feasible)[:, None]
    return random.normal(size=len(feasible)), equations, equations @ feasible, rows


def built(cost, equations, right_side, inequalities):
    program = BlockProgram(right_side, len(inequalities), SIZE)
    program.add_columns(0.0, equations[:, :LOOSE])
    program.add_columns(cost[LOOSE:], np.vstack([equations, inequalities])[:, LOOSE:])
    program.set_costs(np.arange(LOOSE), cost[:LOOSE])
    return program


@pytest.mark.parametrize("seed, fails", [(0, False), (1, False), (2, False), (3, True)])
def test_the_value_is_that_of_scipy_and_the_duals_prove_it(seed, fails, monkeypatch):
    if fails:
        monkeypatch.setattr(interior_point, "_MOST_STEPS", 2)
    else:
        monkeypatch.delattr(interior_point, "LinearProgram")
    cost, equations, right_side, inequalities = parts = random_program(seed)
    expected = linprog(cost, inequalities, np.zeros(len(inequalities)), equations, right_side).fun

    solution = built(*parts).solve()
    assert solution.value == pytest.approx(expected, abs=1e-5)
    assert equations @ solution.x == pytest.approx(right_side, abs=1e-5)
    assert (inequalities @ solution.x).max() < 1e-5
    assert solution.duals[: len(right_side)] @ right_side == pytest.approx(expected, abs=1e-5)
    assert (cost - solution.duals @ np.vstack([equations, inequalities])).min() > -1e-5


def test_without_time_nothing_is_claimed():
    assert built(*random_program(0)).solve(Deadline(0)).status == "unknown"
