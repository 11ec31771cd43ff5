"""The Markov chain of a pair of stationary strategies: its occupation, and the equations of its gain and bias.

All rest on one system, in which the chain leaks: leak(s) x(s) + Σ P(s, s′) (x(s) − x(s′)) = b(s). With a leak of λ,
λx is the Abel mean of b along the chain. As λ vanishes that is the long-run mean, whatever the periods and classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamelang.model.dynamics import Dynamics, cell_state_actions, group_of_items
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, induced_chain, substitute
from gamelang.solvers.multigrid import Multigrid
from gamelang.solvers.problem import is_small
from gamelang.support import jit
from gamelang.support.progress import NEVER, Deadline

VANISHING_LEAK = 1e-150
NEGLIGIBLE = 1e-90  # what the vanishing leak leaves on transient states is far below this
QUICK_WORK, PATIENT_WORK = 2 * 10**7, 3 * 10**9  # for elimination: states × bandwidth²
LEAST_ITERATIVE_LEAK = 1e-10
_GRACE_SECONDS = 0.2  # the work that led to a chain is lost without its frequencies


def fits(chain: Chain, work: int) -> bool:
    """Whether elimination takes no more than `work`, or else is linear in the states."""
    states, width = len(chain.start) - 1, bandwidth(chain)
    return width <= 12 or (states * width**2 <= work and states * width <= 2 * 10**7)


@dataclass
class WarmStart:
    """What solving one chain teaches about the next, if that is much the same."""

    mixes_fast: bool = True
    visits: np.ndarray | None = None
    work: int = QUICK_WORK  # the most to spend on elimination: more, once iteration has failed


class Equations:
    """The leaking system of one chain: eliminated if that is cheap enough, and otherwise solved by iteration."""

    def __init__(self, chain: Chain, leak: np.ndarray, experience: WarmStart, transposed: bool = False) -> None:
        self._chain, self._leak, self._experience, self._transposed = chain, leak, experience, transposed
        self._band = eliminate(chain, leak, bandwidth(chain)) if fits(chain, experience.work) else None
        self.converged = True  # whether the last solution has the accuracy that was asked for

    def solve(self, b: np.ndarray, accuracy: float, deadline: Deadline = NEVER) -> np.ndarray:
        if self._band is not None:
            x = np.array(b, np.float64)
            substitute(self._band, x, self._transposed)
            return x
        if self._experience.mixes_fast:
            shallow = Multigrid(self._chain, self._leak, self._transposed, None)
            x, self._experience.mixes_fast = shallow.solve(b, accuracy, int(2 - 2 * np.log10(accuracy)), deadline)
            if self._experience.mixes_fast:
                return x
        x, self.converged = self._multigrid.solve(b, accuracy, 50, deadline)
        if not (self.converged or deadline.passed) and fits(self._chain, PATIENT_WORK):
            self._experience.work, self.converged = PATIENT_WORK, True
            self._band = eliminate(self._chain, self._leak, bandwidth(self._chain))
            return self.solve(b, accuracy)
        return x

    @cached_property
    def _multigrid(self) -> Multigrid:
        if self._experience.visits is None:
            self._experience.visits = np.ones(len(self._leak))
        Multigrid(self._chain, self._leak, False, self._experience.visits)  # only to improve the visits
        return Multigrid(self._chain, self._leak, self._transposed, self._experience.visits)


def state_occupation(
    dynamics: Dynamics, f: np.ndarray, g: np.ndarray, start: np.ndarray, deadline: Deadline = NEVER
) -> np.ndarray | None:
    """The long-run expected share of stages in each state, from the distribution `start`.

    None if time runs out, or the chain mixes too slowly.
    """
    with jit.interpreted(is_small(dynamics)):
        chain, _ = induced_chain(dynamics, np.array(f, np.float64), np.array(g, np.float64), np.empty(0), 1.0)
        mass = _settled(chain, start / start.max(), Deadline(deadline.remaining + _GRACE_SECONDS, deadline))
    if mass is None:
        return None
    mass[mass < NEGLIGIBLE] = 0
    return mass / mass.sum()


def cell_occupation(dynamics: Dynamics, state_shares: np.ndarray, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    row, column = cell_state_actions(dynamics)
    return state_shares[group_of_items(dynamics.cell_start)] * (f[row] * g[column])


def _settled(chain: Chain, mass: np.ndarray, deadline: Deadline) -> np.ndarray | None:
    """Where `mass` ends up, on average over time."""
    states = len(mass)

    def leaking(leak: float, experience: WarmStart) -> Equations:
        return Equations(chain, np.full(states, leak), experience, transposed=True)

    if fits(chain, PATIENT_WORK):
        return VANISHING_LEAK * leaking(VANISHING_LEAK, WarmStart(work=PATIENT_WORK)).solve(mass, 0)
    # Each round takes an Abel mean again, as a correction to the last. Rounding errors grow as the leak shrinks.
    source, experience = group_of_items(chain.start), WarmStart()
    leak, before = 0.1, np.inf
    equations = leaking(leak, experience)
    while leak >= LEAST_ITERATIVE_LEAK:
        flow = chain.rate * mass[source]
        imbalance = np.bincount(chain.target, flow, states) - np.bincount(source, flow, states)
        change = equations.solve(imbalance, 1e-10, deadline)
        if deadline.passed or not equations.converged:
            return None
        mass = mass + change
        moved = float(np.abs(change).sum() / mass.sum())
        if moved <= 4e-15 / leak:
            return mass
        if moved > before / 4:
            leak, moved = leak / 30, np.inf
            equations = leaking(leak, experience)
        before = moved
    return None
