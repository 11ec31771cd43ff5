"""The state-based empirical Bayes envelope, (3.5) of Mannor and Shimkin (2002). It is not always attainable.

At y it is the long-run value of the game in which P2 must play its empirical strategy in the states that y visits,
and is free in the others. As in the paper, play starts from the anchor of Assumption 1, or from the game's start if
there is none.
"""

import numpy as np

from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import action_frequencies
from gamelang.envelopes.core.occupation import GuaranteeWitness, OccupationMeasures
from gamelang.envelopes.core.restricted_game import RestrictedGame, RestrictedSolution, envelope_start
from gamelang.envelopes.core.state_branching import StateBranching
from gamelang.envelopes.core.units import Units, Window
from gamelang.envelopes.kinds.sandwich import Sandwiched
from gamelang.model.dynamics import Dynamics, group_starts, make_dynamics
from gamelang.model.game import Game
from gamelang.solvers.chain import QUICK_WORK
from gamelang.solvers.newton import iterate
from gamelang.solvers.problem import Problem, fix_strategy, is_small
from gamelang.solvers.structure import structure
from gamelang.support import jit, progress
from gamelang.support.progress import NEVER, Deadline

_OUTCOMES_PER_BATCH = 10**5


def precision_for(tolerance: float) -> float:
    """Returns the gap to which a restricted game is solved. It costs about one more step than `tolerance` would."""
    return min(tolerance / 4, 1e-9)


def split_frequencies(dynamics: Dynamics, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Splits y(s, b) into g(b | s) and y(s), along the last axis. In a state that is not visited, g is 0."""
    shares = np.add.reduceat(frequencies, dynamics.column_start[:-1], axis=-1)
    divisors = np.where(shares > 0, shares, 1).repeat(dynamics.columns, axis=-1)
    return frequencies / divisors, shares


class StateBased(Sandwiched):
    """The envelope `ebe-state`. The witness of a level is a `Saddle`. Ties do not matter to it.

    Attributes:
        restricted_game: The game in `units`, from the state in which the envelope starts.
    """

    is_bayes_in_one_state = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self.frequencies = action_frequencies(game, counts, "ebe-state")
        self.units = Units(game, window=window)
        self.restricted_game = RestrictedGame(self.units.problem(envelope_start(game)))

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Solves one restricted game."""
        g, shares = split_frequencies(self.game.dynamics, frequencies)
        value, saddle, _ = self.restricted_game.solve(g, shares > 0, precision_for(tolerance), deadline)
        return EnvelopeValue(True, self.units.bracket(value.lower, value.upper, tolerance), saddle)

    def at_many(
        self, frequencies: np.ndarray, tolerance: float = 1e-6, deadline: Deadline = NEVER
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the lower and the upper ends [point] at the rows of `frequencies` [point, coordinate]."""
        g, visited = self.frequencies.opponent_strategy(frequencies.mean(axis=0))
        return self.rescale_for(g, visited, deadline)._at_many_in_window(frequencies, tolerance, deadline)

    def _at_many_in_window(
        self, frequencies: np.ndarray, tolerance: float, deadline: Deadline
    ) -> tuple[np.ndarray, np.ndarray]:
        strategies, shares = split_frequencies(self.game.dynamics, frequencies)
        _, distinct, position = np.unique(strategies, axis=0, return_index=True, return_inverse=True)
        strategies = strategies[distinct]
        visited = shares[distinct] > 0

        with progress.task("evaluating ebe-state") as report:
            lower, upper = self._solve_in_batches(strategies, visited, tolerance, deadline, report)
            # Those bounds hold from every state, so they stay apart where the value depends on the state.
            for point in np.flatnonzero(upper - lower > tolerance):
                if not deadline.passed:
                    value = self.restricted_game.solve(strategies[point], visited[point], tolerance, deadline).bracket
                    lower[point] = max(lower[point], value.lower)
                    upper[point] = min(upper[point], value.upper)
        return self.units.original_bounds(lower[position], upper[position])

    def _solve_in_batches(
        self, strategies: np.ndarray, visited: np.ndarray, tolerance: float, deadline: Deadline, report: progress.Report
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bounds the values of many restricted games, by solving each batch as one game of disjoint copies."""
        points = len(strategies)
        states = self.game.states
        outcomes = len(self.game.dynamics.successor)
        batch_size = max(1, min(_OUTCOMES_PER_BATCH // outcomes, QUICK_WORK // states**3))

        lower = np.full(points, self.units.bottom)
        upper = np.full(points, self.units.top)
        for first in range(0, points, batch_size):
            if deadline.passed:
                break
            batch = slice(first, first + batch_size)
            copies = _disjoint_copies(self.restricted_game.problem, len(strategies[batch]))
            copy_start = np.arange(0, len(copies.start) + 1, states)
            with jit.interpreted(points <= batch_size and is_small(copies.dynamics)):
                problem = fix_strategy(copies, 1, strategies[batch].ravel(), visited[batch].ravel())
                bounds = iterate(problem, tolerance, deadline, None, copy_start)
            lower[batch] = bounds.lower
            upper[batch] = bounds.upper
            report(first / points)
        return lower, upper

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Finds the recurrent class with the least level."""
        return self.least_over_classes(opponent, tolerance, deadline)

    def least_over_classes(
        self, opponent: np.ndarray, tolerance: float, deadline: Deadline, within: np.ndarray | None = None
    ) -> EnvelopeValue:
        """Minimises the level over the recurrent classes that P1 can settle in, by branch and bound on their states.

        Fixing P2 in fewer states lowers the value. So the least level is that of a single class, and a node's bound is
        the value with P2 fixed only in the states that the node must visit.

        Args:
            opponent: P2's stationary strategy.
            tolerance: The gap to aim for.
            deadline: When it passes, the bracket is wider but still true.
            within: bool [state]. If given, the class lies there and play starts in the class, as in `ebe-feasible`.
        """

        def solve(shares: np.ndarray) -> RestrictedSolution:
            start = None if within is None else shares
            return self.restricted_game.solve(opponent, shares > 0, precision_for(tolerance), deadline, start=start)

        measures = OccupationMeasures(self.game, opponent)
        always_visited = np.full(self.game.states, structure(self.game).irreducible)
        tree = StateBranching(self.units.bottom, always_visited, self._no_states if within is None else ~within)
        upper = np.inf
        witness = None
        while tree.has_node_below(upper - tolerance / 2) and not (witness and deadline.passed):
            lower, visited, avoided = tree.pop()
            play = measures.play_avoiding(avoided)
            if play is None:
                continue
            shares = measures.shares(play, deadline)
            if shares is None:
                tree.close(lower)
                break

            solution = solve(shares)
            if solution.bracket.upper < upper:
                upper = solution.bracket.upper
                witness = GuaranteeWitness(shares, solution.saddle)

            state, visited = self._avoidable_state(measures, shares > 0, visited, avoided, deadline)
            if state is None:  # all play in this node visits the whole class
                tree.close(solution.bracket.lower)
                continue
            if not deadline.passed:
                lower = max(lower, solve(visited.astype(float)).bracket.lower)
            tree.branch(lower, visited, avoided, state)

        bracket = self.units.bracket(tree.lower_bound(), min(upper, self.units.top), tolerance)
        return EnvelopeValue(True, bracket, witness)

    def _avoidable_state(
        self,
        measures: OccupationMeasures,
        in_class: np.ndarray,
        visited: np.ndarray,
        avoided: np.ndarray,
        deadline: Deadline,
    ) -> tuple[int | None, np.ndarray]:
        """Looks in a class for a state to branch on, trying first those in which P2 has a choice.

        Returns:
            A state that a node's play may be able to avoid, if any, and `visited` with those found to be unavoidable.
        """
        undecided = np.flatnonzero(in_class & ~visited)
        has_no_choice = self.game.dynamics.columns[undecided] <= 1
        for state in undecided[np.argsort(has_no_choice, kind="stable")]:
            single = np.arange(self.game.states) == state
            if deadline.passed or measures.play_avoiding(avoided | single) is not None:
                return int(state), visited
            visited = visited | single
        return None, visited


def _disjoint_copies(problem: Problem, copies: int) -> Problem:
    """Returns several copies of one game side by side, with no way from one to another."""
    old = problem.dynamics
    first_states = len(problem.start) * np.arange(copies)
    dynamics = make_dynamics(
        np.tile(old.rows, copies),
        np.tile(old.columns, copies),
        group_starts(np.tile(np.diff(old.outcome_start), copies)),
        (first_states[:, None] + old.successor).ravel(),
        np.tile(old.probability, copies),
    )
    duration = None if problem.duration is None else np.tile(problem.duration, copies)
    return Problem(dynamics, np.tile(problem.reward, copies), np.tile(problem.start, copies) / copies, duration)
