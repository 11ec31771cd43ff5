"""A chain's long-run frequencies within a time limit, which `chain.state_occupation` does not take."""

import numpy as np

from gamelang import jit
from gamelang.model.dynamics import Dynamics, cell_slots, owners
from gamelang.progress import Deadline
from gamelang.solvers.chain import (
    LEAST_ITERATIVE_LEAK,
    NEGLIGIBLE,
    PATIENT_WORK,
    Equations,
    Experience,
    fits,
    state_occupation,
)
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.problem import is_small

_GRACE = 0.2  # seconds, since the work that led here is lost without this


def settled(
    dynamics: Dynamics, f: np.ndarray, g: np.ndarray, start: np.ndarray, deadline: Deadline
) -> np.ndarray | None:
    """The share of the stages in each state. None if time runs out, or the chain mixes too slowly."""
    states, deadline = len(start), Deadline(deadline.remaining + _GRACE)
    with jit.interpreted(is_small(dynamics)):
        chain, _ = induced_chain(dynamics, np.array(f, np.float64), np.array(g, np.float64), np.empty(0), 1.0)
        if fits(chain, PATIENT_WORK):
            return state_occupation(dynamics, f, g, start)
    source, experience, mass, leak = owners(chain.start), Experience(), start / start.max(), 0.1
    while leak >= LEAST_ITERATIVE_LEAK:  # Abel means, each as a correction to the last
        equations, before, moved = Equations(chain, np.full(states, leak), experience, True), np.inf, 1e300
        while moved <= before / 4:
            flow = chain.rate * mass[source]
            imbalance = np.bincount(chain.target, flow, states) - np.bincount(source, flow, states)
            change = equations.solve(imbalance, 1e-10, deadline)
            if deadline.passed or not equations.converged:
                return None
            mass = mass + change
            before, moved = moved, float(np.abs(change).sum() / mass.sum())
            if moved <= 4e-15 / leak:
                mass[mass < NEGLIGIBLE] = 0
                return mass / mass.sum()
        leak /= 30
    return None


def cell_shares(dynamics: Dynamics, shares: np.ndarray, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    row, column = cell_slots(dynamics)
    return shares[owners(dynamics.cell_start)] * (f[row] * g[column])
