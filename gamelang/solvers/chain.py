"""Linear equations of the Markov chain that two stationary strategies induce, and its long-run occupation.

Gains, biases and occupations all come from one system, in which the chain is killed at a rate called the *leak*:

    leak(s) x(s) + Σ P(s, s′) (x(s) − x(s′)) = b(s).

With a constant leak λ, λx is the Abel mean (the discounted mean) of b along the chain. As λ vanishes, that tends to the
long-run mean, whatever the chain's periods and recurrent classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamelang.model.dynamics import Dynamics, cell_state_actions, group_of_items, make_dynamics
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, induced_chain, substitute
from gamelang.solvers.multigrid import Multigrid
from gamelang.solvers.problem import is_small
from gamelang.support import jit
from gamelang.support.progress import NEVER, Deadline

VANISHING_LEAK = 1e-150
NEGLIGIBLE = 1e-90  # the share that the vanishing leak leaves on transient states is far below this
LEAST_ITERATIVE_LEAK = 1e-10  # with less, only elimination can solve the equations

# Budgets for elimination, in states × bandwidth².
QUICK_WORK = 2 * 10**7
PATIENT_WORK = 3 * 10**9

_NARROW_BANDWIDTH = 12  # up to here, elimination is as quick as iteration for any number of states
_MOST_BAND_ENTRIES = 2 * 10**7
_MULTIGRID_STEPS = 50
_GRACE_SECONDS = 0.2  # past a deadline, since the work that led to a chain is lost without its occupation

_FIRST_LEAK = 0.1
_LEAK_REDUCTION = 30
_ROUNDING_PER_STAGE = 4e-15


def can_eliminate(chain: Chain, work: int) -> bool:
    """Returns whether elimination takes at most `work` and fits in memory, or else is linear in the states."""
    states = len(chain.start) - 1
    width = bandwidth(chain)
    if width <= _NARROW_BANDWIDTH:
        return True
    return states * width**2 <= work and states * width <= _MOST_BAND_ENTRIES


def chain_graph(chain: Chain) -> Dynamics:
    """Returns a chain's moves with one cell for each state, for the searches in `graphs`."""
    one_action = np.ones(len(chain.start) - 1, np.int64)
    return make_dynamics(one_action, one_action, chain.start, chain.target.view(np.int32), chain.rate)


@dataclass
class WarmStart:
    """What solving one chain's equations has shown about how to solve those of a similar chain.

    Attributes:
        mixes_fast: Whether iteration without coarser levels has sufficed so far.
        visits: [state], multigrid's estimate of the visits to each state.
        work: The budget for elimination. It is raised once iteration has failed.
    """

    mixes_fast: bool = True
    visits: np.ndarray | None = None
    work: int = QUICK_WORK


class Equations:
    """The equations of one chain. They are solved by elimination if that is cheap enough, and otherwise by iteration.

    Args:
        chain: The moves.
        leak: [state].
        warm_start: It is read, and updated for the next chain.
        transposed: Whether to solve the transposed equations, which count visits.

    Attributes:
        converged: Whether the last solution has the accuracy that was asked for.
    """

    def __init__(self, chain: Chain, leak: np.ndarray, warm_start: WarmStart, transposed: bool = False) -> None:
        self._chain = chain
        self._leak = leak
        self._warm_start = warm_start
        self._transposed = transposed
        self._band: np.ndarray | None = None
        if can_eliminate(chain, warm_start.work):
            self._band = eliminate(chain, leak, bandwidth(chain))
        self.converged = True

    def solve(self, b: np.ndarray, accuracy: float, deadline: Deadline = NEVER) -> np.ndarray:
        """Returns the solution for the right-hand side `b`, or an estimate of it if `converged` is then false.

        Args:
            b: [state].
            accuracy: The size of the residual at which iteration stops, as a share of the size of `b`.
            deadline: When iteration gives up.
        """
        if self._band is not None:
            x = np.array(b, np.float64)
            substitute(self._band, x, self._transposed)
            return x

        if self._warm_start.mixes_fast:
            steps = int(2 - 2 * np.log10(accuracy))  # two for each digit, and two to spare
            one_level = Multigrid(self._chain, self._leak, self._transposed, visits=None)
            x, self._warm_start.mixes_fast = one_level.solve(b, accuracy, steps, deadline)
            if self._warm_start.mixes_fast:
                return x

        x, self.converged = self._multigrid.solve(b, accuracy, _MULTIGRID_STEPS, deadline)
        if self.converged or deadline.passed or not can_eliminate(self._chain, PATIENT_WORK):
            return x

        self._warm_start.work = PATIENT_WORK
        self._band = eliminate(self._chain, self._leak, bandwidth(self._chain))
        self.converged = True
        return self.solve(b, accuracy)

    @cached_property
    def _multigrid(self) -> Multigrid:
        if self._warm_start.visits is None:
            self._warm_start.visits = np.ones(len(self._leak))
        Multigrid(self._chain, self._leak, False, self._warm_start.visits)  # only to improve the visits
        return Multigrid(self._chain, self._leak, self._transposed, self._warm_start.visits)


def state_occupation(
    dynamics: Dynamics, f: np.ndarray, g: np.ndarray, start: np.ndarray, deadline: Deadline = NEVER
) -> np.ndarray | None:
    """Computes the expected long-run share of stages in each state, under a pair of stationary strategies.

    Args:
        dynamics: The actions and the transitions.
        f: P1's strategy.
        g: P2's strategy.
        start: [state], the distribution of the first state.
        deadline: When to give up.

    Returns:
        [state], the shares. None if time runs out, or the chain mixes too slowly.
    """
    with jit.interpreted(is_small(dynamics)):
        chain, _ = induced_chain(dynamics, np.array(f, np.float64), np.array(g, np.float64), np.empty(0), 1.0)
        extended_deadline = Deadline(deadline.remaining + _GRACE_SECONDS, deadline)
        mass = _long_run_mass(chain, start / start.max(), extended_deadline)
    if mass is None:
        return None
    mass[mass < NEGLIGIBLE] = 0
    return mass / mass.sum()


def cell_occupation(dynamics: Dynamics, state_shares: np.ndarray, f: np.ndarray, g: np.ndarray) -> np.ndarray:
    """Returns [cell], the share of stages in each cell, from the shares of the states and the strategies played."""
    row, column = cell_state_actions(dynamics)
    return state_shares[group_of_items(dynamics.cell_start)] * (f[row] * g[column])


def _long_run_mass(chain: Chain, mass: np.ndarray, deadline: Deadline) -> np.ndarray | None:
    """Returns where the chain takes an initial `mass` on average over time, or None if that cannot be found."""
    if not can_eliminate(chain, PATIENT_WORK):
        return _repeat_abel_means(chain, mass, deadline)
    leak = np.full(len(mass), VANISHING_LEAK)
    equations = Equations(chain, leak, WarmStart(work=PATIENT_WORK), transposed=True)
    return VANISHING_LEAK * equations.solve(mass, 0)


def _repeat_abel_means(chain: Chain, mass: np.ndarray, deadline: Deadline) -> np.ndarray | None:
    """Replaces `mass` by its Abel mean until it stops moving. Each round is solved as a correction to the last.

    A smaller leak converges in fewer rounds, but magnifies rounding errors. So it shrinks only when progress is slow.
    """
    states = len(mass)
    source = group_of_items(chain.start)
    warm_start = WarmStart()
    leak = _FIRST_LEAK
    equations = Equations(chain, np.full(states, leak), warm_start, transposed=True)
    moved_before = np.inf
    while leak >= LEAST_ITERATIVE_LEAK:
        flow = chain.rate * mass[source]
        imbalance = np.bincount(chain.target, flow, states) - np.bincount(source, flow, states)
        change = equations.solve(imbalance, accuracy=1e-10, deadline=deadline)
        if deadline.passed or not equations.converged:
            return None

        mass = mass + change
        moved = float(np.abs(change).sum() / mass.sum())
        if moved <= _ROUNDING_PER_STAGE / leak:
            return mass
        if moved > moved_before / 4:
            leak /= _LEAK_REDUCTION
            equations = Equations(chain, np.full(states, leak), warm_start, transposed=True)
            moved = np.inf
        moved_before = moved
    return None
