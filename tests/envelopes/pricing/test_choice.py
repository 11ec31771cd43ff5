"""The Lagrangian bound on the cost of one action's choices."""

import numpy as np
import pytest

from gamelang.envelopes.pricing.choice import _minimise_lagrangian


@pytest.mark.parametrize(("multiplier", "bound"), [(0.0, 1.0), (1.0, 2.0), (np.nan, -np.inf), (np.inf, -np.inf)])
def test_only_finite_multipliers_prove_a_bound(multiplier, bound):
    """The cost is 2 + v and the constraint is −v ≤ 0, for v from −1 to 1. So the least cost is 2."""
    costs = np.array([[1.0, 2.0]])
    constraints = np.array([[[-1.0, 0.0]]])
    box = np.array([[0.0], [1.0]])
    pool = np.zeros((2, 3))
    least, _ = _minimise_lagrangian(costs, constraints, box, 0, 1, 1, 1.0, np.array([multiplier]), pool, 0)
    assert least == bound
