"""The dual simplex method agrees with SciPy, and its multipliers prove its answers."""

import numpy as np
import pytest
from scipy.optimize import linprog

from gamelang.envelopes.pricing.simplex import dual_simplex


def test_random_programs():
    random = np.random.default_rng(0)
    verdicts = []
    for _ in range(40):
        matrix = random.normal(size=(4, 3))
        limits = random.normal(size=4)
        costs = random.random(3)
        tableau = np.vstack([np.column_stack([matrix, limits]), np.append(costs, 0)])
        answer = np.empty(7)
        feasible = dual_simplex(tableau, 4, 3, np.empty(7, np.int64), answer)
        x, multipliers = np.split(answer, [3])

        expected = linprog(costs, A_ub=matrix, b_ub=limits)
        assert feasible == expected.success
        if feasible:
            assert x == pytest.approx(expected.x, abs=1e-9)
            assert -multipliers @ limits == pytest.approx(expected.fun, abs=1e-9)
        else:
            assert (multipliers @ matrix >= -1e-12).all() and multipliers @ limits < 0
        verdicts.append(feasible)
    assert 10 < sum(verdicts) < 30
