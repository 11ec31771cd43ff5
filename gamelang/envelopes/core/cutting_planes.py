"""Finds the least level over a polytope of frequencies, for an envelope that separates by state (Kelley's method).

Such an envelope is at least ρ at y if the states' *costs* at ρ add up to at least 0. A state's cost is convex in its
own part of y, so linear functions, the *planes*, bound it from below. One linear program minimises the sum of the
highest planes. That gives the lower end, and the envelope at the minimiser gives the upper end and new planes.
"""

from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.master import Target
from gamelang.solvers.lp import LinearProgram
from gamelang.support.progress import Deadline

_MISS = 1e-9  # by how much a flow may break the target's equations
_ROUNDING_ERROR = 1e-13  # as a share of a sum's terms


class Planes(NamedTuple):
    """Linear lower bounds on the states' costs. Every state has at least one.

    Attributes:
        slopes: Sparse [plane, coordinate], with entries only for the coordinates of the plane's state.
        state: int [plane].
    """

    slopes: Any
    state: np.ndarray


class LeastCost(NamedTuple):
    """A proved lower bound on the sum of the costs over a target, and the frequencies at which the planes are least."""

    bound: float
    frequencies: np.ndarray


def minimise_planes(planes: Planes, target: Target, deadline: Deadline) -> LeastCost | None:
    """Minimises the sum of the states' highest planes over a sparse target. None if the program was not solved.

    Claim: the bound holds for any duals. In each state, any mixture of the planes is at most the highest of them.
    """
    from scipy.sparse import block_array, csr_array

    if deadline.passed:
        return None
    count = len(planes.state)
    variables = target.counted.shape[1]
    equations = 1 + target.balance.shape[0]
    scale = float(abs(planes.slopes).max()) or 1.0
    of_state = csr_array((np.ones(count), (np.arange(count), planes.state)))

    # The rows are a total of 1, the target's balance and the planes. The columns are the flow, then each state's cost.
    lower = np.eye(1, equations + count)[0]
    program = LinearProgram(lower, np.where(np.arange(len(lower)) < equations, lower, np.inf))
    total = csr_array(np.ones((1, variables)))
    program.add_columns(0.0, block_array([[total], [target.balance], [-planes.slopes @ target.counted / scale]]))
    program.add_columns(1.0, block_array([[csr_array((equations, of_state.shape[1]))], [of_state]]), lower=-np.inf)
    solution = program.solve(deadline)
    if not solution.optimal:
        return None

    flow = np.maximum(solution.x[:variables], 0)
    flow /= flow.sum()
    if np.abs(target.balance @ flow).sum() > _MISS:
        return None
    weights = np.maximum(solution.duals[equations:], 1e-300)
    weights /= np.bincount(planes.state, weights)[planes.state]
    prices = weights @ planes.slopes - _ROUNDING_ERROR * (weights @ abs(planes.slopes))
    return LeastCost(target.least(prices, scale * solution.duals[1:equations]), target.counted @ flow)
