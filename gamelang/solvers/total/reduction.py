"""Turns a decision problem for P1 into one whose values are finite and solve Bellman's equations uniquely.

The steps are those under "Total reward" in docs/concepts/values.md:

1. Close the states that are plainly worth 0.
2. Merge each end component that pays nothing into one state.
3. Find the loops that gain, and the states from which P1 cannot avoid a loop that loses. Those give infinite values.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import cells_of, outcomes_of
from gamelang.solvers.graphs import end_components, lasting_cells, leaving_cells
from gamelang.solvers.problem import Problem, restrict_to_cells
from gamelang.solvers.total.loops import Gains, find_gains
from gamelang.solvers.total.qualitative import Backwards
from gamelang.support.progress import Deadline


class FinitePart(NamedTuple):
    """What is left to solve for one bound, on the merged states.

    Attributes:
        is_open: bool [state], whether its bound is still to be found.
        known: [state], the bound of each other state: 0, -inf or inf.
        reward: [cell], with -inf for the cells that are not to be played.
    """

    is_open: np.ndarray
    known: np.ndarray
    reward: np.ndarray


class Reduction:
    """A decision problem for P1 with its idle end components merged, and with what its graph says of its values.

    Args:
        problem: Its rewards are taken to be exact.
        deadline: When it passes, more loops are undecided.

    Attributes:
        merged: The problem on the merged states.
        idle_worth: The worth of staying for ever without a reward.
        has_loops: Whether some policy may fail to end play in the states that are open.
        gains: The loops that gain, or may.
    """

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._problem = problem
        self._original_search = Backwards(problem.dynamics)
        self.idle_worth = problem.unending_reward or 0.0
        self._closed = problem.terminal
        self._idle = np.zeros(len(problem.reward), bool)
        self._merged_state: np.ndarray | None = None
        self._original_cell: np.ndarray | None = None
        self.merged = problem
        self._search = self._original_search

        if problem.unending_reward is None and problem.reward.min() >= 0:
            pays = np.logical_or.reduceat(problem.reward > 0, problem.dynamics.cell_start[:-1])
            self._closed = self._closed | ~self._search.reaching(pays)[0]
        is_all_losses = problem.unending_reward is None and problem.reward.min() < 0 and problem.reward.max() <= 0
        if is_all_losses:  # then nothing is better than to pay nothing for ever
            self._idle = lasting_cells(problem.dynamics, self._search.graph, problem.reward == 0)
            self._closed = self._closed | np.logical_or.reduceat(self._idle, problem.dynamics.cell_start[:-1])
        staying = self._staying(~self._closed[self._search.graph.owner])
        if staying.any() and self.idle_worth < np.inf and not is_all_losses:
            staying = self._merge_idle_components(staying)
        self.has_loops = bool(staying.any())
        self._classify_loops(staying, deadline)

    def _staying(self, usable: np.ndarray) -> np.ndarray:
        """Returns bool [cell], the cells of the end components that the usable cells form."""
        return end_components(self.merged.dynamics, usable, self._search.graph)[1]

    def _merge_idle_components(self, staying: np.ndarray) -> np.ndarray:
        """Does step 2. Returns bool [merged cell], the cells of the end components that remain."""
        problem = self._problem
        dynamics = problem.dynamics
        component, self._idle = end_components(dynamics, staying & (problem.reward == 0), self._search.graph)
        if component.max() + 1 == len(component):
            return staying & ~self._idle

        cells = cells_of(dynamics, np.argsort(component, kind="stable"))
        successor = component[dynamics.successor[outcomes_of(dynamics, cells)]]
        rows = np.bincount(component, dynamics.rows).astype(np.int64)
        self.merged = restrict_to_cells(problem, cells, rows, successor)
        self._merged_state = component
        self._original_cell = cells
        self._closed = np.bincount(component, self._closed) > 0
        self._search = Backwards(self.merged.dynamics)
        return (staying & ~self._idle)[cells]

    def _classify_loops(self, staying: np.ndarray, deadline: Deadline) -> None:
        """Does step 3."""
        search = self._search
        owner = search.graph.owner
        idle = self._idle if self._original_cell is None else self._idle[self._original_cell]
        nowhere = np.zeros(len(self._closed), bool)
        self._stop_choice = np.full(len(nowhere), -1)
        if self.idle_worth == 0:
            self._stop_choice[owner[idle]] = np.flatnonzero(idle)
        self._can_stop = self._closed | (self._stop_choice >= 0)
        self._doomed = nowhere
        self._safe = np.ones(len(staying), bool)
        self.gains = Gains(nowhere, np.full(len(nowhere), -1), nowhere)

        if self.idle_worth == np.inf:
            self.gains.choice[owner[staying]] = np.flatnonzero(staying)
            self.gains = self.gains._replace(growing=self.gains.choice >= 0)
        elif self.idle_worth == -np.inf and (self.has_loops or idle.any()):
            self._avoid_doom(self._closed)
            if (staying & (self.merged.reward > 0)).any():
                self.gains = find_gains(self.merged, search, self._staying(staying & self._safe), deadline)
        elif self.has_loops:
            self.gains = find_gains(self.merged, search, staying, deadline)
            self._avoid_doom(self._can_stop | self.gains.growing)

    def _avoid_doom(self, target: np.ndarray) -> None:
        """Finds the states from which P1 cannot make sure of a target, and the cells that keep clear of them."""
        self._doomed = ~self._search.almost_sure(target).wins
        self._safe = ~self._leads_to(self._doomed)

    def _leads_to(self, states: np.ndarray) -> np.ndarray:
        """Returns bool [cell], whether it may lead to one of the states of a mask."""
        dynamics = self.merged.dynamics
        if not states.any():
            return np.zeros(len(self.merged.reward), bool)
        return np.logical_or.reduceat(states[dynamics.successor], dynamics.outcome_start[:-1])

    @cached_property
    def _towards_gain(self) -> tuple[np.ndarray, np.ndarray]:
        """Bool [state], whether P1 can safely reach a loop that gains; and int [state], the cell to play for that."""
        reaches, nearer = self._search.reaching(self.gains.growing, self._safe)
        return reaches, np.where(self.gains.growing, self.gains.choice, nearer)

    @cached_property
    def _towards_stop(self) -> np.ndarray:
        """Int [state]: the cells of a policy that safely ends play or stays idle, or -1."""
        _, nearer = self._search.reaching(self._can_stop, self._safe)
        return np.where(self._can_stop, self._stop_choice, nearer)

    @property
    def unattained(self) -> np.ndarray:
        """Bool [original state]: whether P1 can earn any amount before it ends play, though no policy earns inf."""
        return self.per_state(self._towards_gain[0] & (self.idle_worth == -np.inf))

    def finite_part(self, side: int) -> FinitePart:
        """Returns what is left to solve for a lower bound (`side` -1) or an upper bound (1)."""
        gains = self.gains
        must_end = self.idle_worth == -np.inf
        playable = self._safe.copy()
        if side > 0:
            usable = self._safe if must_end else True
            boundless, _ = self._search.reaching(gains.growing | gains.undecided, usable)
        elif must_end:
            # A policy has to leave a loop that gains, so it may as well leave at once.
            boundless = np.zeros(len(self._closed), bool)
            if gains.growing.any():
                playable &= ~gains.growing[self._search.graph.owner]
                playable[self._towards_stop[gains.growing]] = True
        else:
            boundless, _ = self._towards_gain

        known = np.where(boundless, np.inf, np.where(self._doomed, -np.inf, 0.0))
        reward = self.merged.reward if playable.all() else np.where(playable, self.merged.reward, -np.inf)
        return FinitePart(~self._closed & (known == 0), known, reward)

    def repair(self, choice: np.ndarray, part: FinitePart) -> None:
        """Changes the cells `choice` in place, so that play from the open states ends or stays idle.

        Claim: it does so from a state that keeps its cell, with some chance. Each other state gets a cell that may
        lead nearer to such a state.
        """
        playable = part.reward > -np.inf
        is_chosen = np.zeros(len(playable), bool)
        is_chosen[choice] = True
        stops = ~part.is_open
        if self.idle_worth == 0:
            stops |= self._stays_idle[choice]
        ends, _ = self._search.reaching(stops, is_chosen & playable)
        if ends.all():
            return
        can_stop = ~ends & (self._stop_choice >= 0)
        choice[can_stop] = self._stop_choice[can_stop]
        _, nearer = self._search.reaching(ends | can_stop, playable)
        np.copyto(choice, nearer, where=nearer >= 0)

    @cached_property
    def _stays_idle(self) -> np.ndarray:
        """Bool [merged cell]: whether it pays nothing and never leaves its state."""
        dynamics = self.merged.dynamics
        return (self.merged.reward == 0) & ~leaving_cells(dynamics, np.arange(len(dynamics.rows)))

    def per_state(self, values: np.ndarray) -> np.ndarray:
        """Spreads an array over the merged states onto the original ones."""
        return values if self._merged_state is None else values[self._merged_state]

    def policy(self, choice: np.ndarray, part: FinitePart) -> np.ndarray:
        """Turns the cells chosen in the open merged states into int [original state], a cell for each.

        Claim: within a merged state, the policy reaches the chosen cell with probability 1 and pays nothing on the way.
        """
        choice = np.where(part.is_open, choice, self.merged.dynamics.cell_start[:-1])
        choice = np.where(self._closed & (self._stop_choice >= 0), self._stop_choice, choice)
        if self.idle_worth > -np.inf:
            gaining, nearer = self._towards_gain
            choice = np.where(gaining, nearer, choice)
        if self._original_cell is None:
            return choice

        search = self._original_search
        owner = search.graph.owner
        cells = self._original_cell[choice]
        exits = cells[~self._idle[cells]]
        policy = np.full(len(self._problem.start), -1)
        policy[owner[exits]] = exits
        _, nearer = search.reaching(policy >= 0, self._idle)
        policy = np.where(policy >= 0, policy, nearer)
        stays = self._idle & (policy[owner] < 0)
        policy[owner[stays]] = np.flatnonzero(stays)
        return policy


def with_reward_error(problem: Problem, side: int) -> Problem:
    """Returns the problem whose rewards are as low (`side` -1) or as high (1) as their rounding errors allow."""
    if problem.rounding_error is None:
        return problem
    return replace(problem, reward=problem.reward + side * problem.rounding_error, rounding_error=None)
