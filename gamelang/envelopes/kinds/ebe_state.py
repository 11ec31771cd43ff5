"""The state-based empirical Bayes envelope, (3.5) of Mannor and Shimkin (2002). It is not always attainable.

At y it is the long-run value of the game in which P2 must play as y shows in the states that y visits, and is free in
the others. As in the paper, play starts from the anchor of Assumption 1; where there is none, from the game's start.
"""

import heapq
from itertools import count

import numpy as np

from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import opponent_actions
from gamelang.envelopes.core.occupation import OccupationMeasures, Produced
from gamelang.envelopes.core.restricted_game import RestrictedGame, Solved
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Units, Window
from gamelang.model.dynamics import group_starts, make_dynamics
from gamelang.model.game import Game
from gamelang.solvers.chain import QUICK_WORK
from gamelang.solvers.newton import iterate
from gamelang.solvers.problem import Problem, fix_strategy, is_small
from gamelang.solvers.structure import structure
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline

_OUTCOMES_PER_BATCH = 10**5


def precision_for(tolerance: float) -> float:
    """Solving this finely costs about one more step than the usual tolerance does."""
    return min(tolerance / 4, 1e-9)


class StateBased(ScaledEnvelope):
    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self.frequencies = opponent_actions(game, counts, "ebe-state")
        self.units = Units(game, window=window)
        anchor = structure(game).anchor
        start = game.start if anchor is None else np.eye(1, game.states, anchor)[0]
        self.holding = RestrictedGame(self.units.problem(start))

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        g, shares = self.conditional(frequencies)
        value, saddle, _ = self.holding.solve(g, shares > 0, precision_for(tolerance), deadline)
        return EnvelopeValue(True, self.units.bracket(value.lower, value.upper, tolerance), saddle)

    def at_many(
        self, frequencies: np.ndarray, tolerance: float = 1e-6, deadline: Deadline = NEVER
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends at each row of [point, slot]. Many points are solved as one game."""
        suited = self.suited(*self.frequencies.shown(frequencies.mean(axis=0)), deadline)
        return suited._levels(frequencies, tolerance, deadline)

    def _levels(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> tuple[np.ndarray, np.ndarray]:
        states, outcomes = self.game.states, len(self.game.dynamics.successor)
        conditional, shares = self.conditional(frequencies)
        _, first, copy = np.unique(conditional, axis=0, return_index=True, return_inverse=True)
        conditional, shares = conditional[first], shares[first]
        lower = np.full(len(first), self.units.bottom)
        upper = np.full(len(first), self.units.top)
        size = max(1, min(_OUTCOMES_PER_BATCH // outcomes, QUICK_WORK // states**3))
        with progress.task("evaluating ebe-state") as report:
            for begin in range(0, len(first), size):
                if deadline.passed:
                    break
                batch = slice(begin, begin + size)
                copies = _copies(self.holding.problem, len(lower[batch]))
                with jit.interpreted(len(first) <= size and is_small(copies.dynamics)):
                    held = fix_strategy(copies, 1, conditional[batch].ravel(), shares[batch].ravel() > 0)
                    bounds = iterate(held, tolerance, deadline, None, np.arange(0, len(copies.start) + 1, states))
                lower[batch], upper[batch] = bounds.lower, bounds.upper
                report(begin / len(first))
            # Those bounds hold from every state, so they stay apart where the value depends on the state.
            for point in np.flatnonzero(upper - lower > tolerance):
                if not deadline.passed:
                    bracket = self.holding.solve(conditional[point], shares[point] > 0, tolerance, deadline).bracket
                    lower[point], upper[point] = max(lower[point], bracket.lower), min(upper[point], bracket.upper)
        return self.units.ends(lower[copy], upper[copy])

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        return self.least_class(opponent, None, tolerance, deadline)

    def least_class(
        self, opponent: np.ndarray, within: np.ndarray | None, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Holding P2 in fewer states lowers the value, so this branches on the states of a least recurrent class.

        With a mask `within`, the class lies there and play starts in the class, as `ebe-feasible` has it.
        """

        def solve(shares: np.ndarray) -> Solved:
            start = None if within is None else shares
            return self.holding.solve(opponent, shares > 0, precision_for(tolerance), deadline, start=start)

        visits, order = OccupationMeasures(self.game, opponent), count()
        choices, none = self.game.dynamics.columns > 1, np.zeros(self.game.states, bool)
        unavoidable = none | structure(self.game).irreducible
        nodes = [(self.units.bottom, next(order), unavoidable, none if within is None else ~within)]
        settled, upper, witness = np.inf, np.inf, None
        while nodes and nodes[0][0] < upper - tolerance / 2 and not (witness and deadline.passed):
            lower, _, visited, avoided = heapq.heappop(nodes)
            play = visits.avoiding(avoided)
            if play is None:
                continue
            if (shares := visits.shares(play, deadline)) is None:
                settled = min(settled, lower)
                break
            found = solve(shares)
            if found.bracket.upper < upper:
                upper, witness = found.bracket.upper, Produced(shares, found.saddle)
            undecided = np.flatnonzero((shares > 0) & ~visited)
            for state in undecided[np.argsort(~choices[undecided], kind="stable")]:
                single = np.arange(len(none)) == state
                if deadline.passed or visits.avoiding(avoided | single) is not None:
                    lower = lower if deadline.passed else max(lower, solve(visited * 1.0).bracket.lower)
                    heapq.heappush(nodes, (lower, next(order), visited, avoided | single))
                    heapq.heappush(nodes, (lower, next(order), visited | single, avoided))
                    break
                visited = visited | single
            else:
                settled = min(settled, found.bracket.lower)
        lower = min([settled, *(node[0] for node in nodes)])
        return EnvelopeValue(True, self.units.bracket(lower, min(upper, self.units.top), tolerance), witness)

    def conditional(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P2's mixed actions, 0 in a state that is not visited, and the states' shares; along the last axis."""
        dynamics = self.game.dynamics
        shares = np.add.reduceat(frequencies, dynamics.column_start[:-1], axis=-1)
        return frequencies / np.where(shares > 0, shares, 1).repeat(dynamics.columns, axis=-1), shares


def _copies(problem: Problem, copies: int) -> Problem:
    """Several of one game side by side, with no way from one to another."""
    old, states = problem.dynamics, len(problem.start)
    rows, columns, sizes, probability, reward, start = (
        np.tile(each, copies)
        for each in (old.rows, old.columns, np.diff(old.outcome_start), old.probability, problem.reward, problem.start)
    )
    successor = (states * np.arange(copies)[:, None] + old.successor).ravel()
    duration = None if problem.duration is None else np.tile(problem.duration, copies)
    return Problem(
        make_dynamics(rows, columns, group_starts(sizes), successor, probability), reward, start / copies, duration
    )
