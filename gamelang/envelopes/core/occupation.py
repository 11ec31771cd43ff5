"""The occupation measures of P1 against a stationary strategy: the long-run shares of stages in each state."""

from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.restricted_game import solve_within, with_choice_of_start
from gamelang.model.dynamics import group_of_items, outcomes_of
from gamelang.model.game import Game
from gamelang.solvers.chain import state_occupation
from gamelang.solvers.graphs import empty_attractor, extend_attractor, incoming, strong_components
from gamelang.solvers.problem import Problem, fix_strategy, is_small, restrict_to_cells
from gamelang.support import jit
from gamelang.support.progress import Deadline


class GuaranteeWitness(NamedTuple):
    """The witness of a guarantee.

    Attributes:
        visits: [state], long-run shares that P1 can bring about against the opponent.
        witness: The witness of the level at the frequencies with those shares.
    """

    visits: np.ndarray
    witness: Any


class StartedStrategy(NamedTuple):
    """A stationary strategy f of P1, over its state-action pairs, and the state in which it starts."""

    f: np.ndarray
    first_state: int


class Optimum(NamedTuple):
    """A proved upper bound on a rate, and play that comes close to it."""

    upper: float
    play: StartedStrategy


class OccupationMeasures:
    """Optimises over where P1 spends its stages when P2 plays the stationary strategy g.

    A run may settle in any set of states that it can reach and need not leave, however unlikely that is. So play may
    start in any reachable state.

    Attributes:
        reachable: bool [state], true for the states that some play against g reaches from the game's start.
    """

    def __init__(self, game: Game, g: np.ndarray) -> None:
        self._game = game
        self._dynamics = fix_strategy(Problem.of(game), 1, g).dynamics
        self.reachable = np.ones(1, bool)
        if game.states > 1:
            flows = FlowPolytope.of(Frequencies(game), g).reachable(game.start)
            self.reachable = np.bincount(flows.state, minlength=game.states) > 0

    def minimise_cost(self, costs: np.ndarray, tolerance: float, deadline: Deadline) -> tuple[float, StartedStrategy]:
        """Returns a proved lower bound on the long-run mean of `costs` [state], and play within `tolerance` of it."""
        rows = self._dynamics.rows
        if len(costs) == 1:
            return float(costs[0]), StartedStrategy(np.eye(1, rows[0])[0], 0)

        # The cost of a state that is never reached must not widen the range of the costs.
        costs = np.where(self.reachable, costs, costs[self.reachable.argmax()])
        optimum = self.maximise_rate(-costs.repeat(rows), None, ~self.reachable, tolerance, deadline)
        assert optimum is not None
        return -optimum.upper, optimum.play

    def maximise_rate(
        self, reward: np.ndarray, duration: np.ndarray | None, avoided: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Optimum | None:
        """Finds the greatest long-run rate of play that keeps out of some states.

        Args:
            reward: Over P1's state-action pairs.
            duration: Likewise, or None if every stage takes 1.
            avoided: bool [state], true for the states to keep out of.
            tolerance: The gap to aim for.
            deadline: When it passes, the bound is looser but still true.

        Returns:
            The optimum, or None if P1 cannot keep out of those states.
        """
        dynamics = self._dynamics
        with jit.interpreted(is_small(dynamics)):
            is_safe, is_allowed = self._safe_states_and_actions(avoided)
            if not is_safe.any():
                return None
            allowed = np.flatnonzero(is_allowed)
            safe_states = np.flatnonzero(is_safe)
            rows = np.add.reduceat(is_allowed, dynamics.row_start[:-1])
            successor = dynamics.successor[outcomes_of(dynamics, allowed)]
            problem = restrict_to_cells(Problem(dynamics, reward, self._game.start, duration), allowed, rows, successor)
            solution = solve_within(with_choice_of_start(problem, safe_states), tolerance, deadline)

        f_on_allowed, start_choice = np.split(solution.strategies[0], [len(allowed)])
        f = np.bincount(allowed, f_on_allowed, len(is_allowed))
        return Optimum(solution.bracket.upper, StartedStrategy(f, safe_states[start_choice.argmax()]))

    def play_avoiding(self, avoided: np.ndarray) -> StartedStrategy | None:
        """Returns play that stays in one recurrent class without the states of a mask, or None if there is none."""
        dynamics = self._dynamics
        with jit.interpreted(is_small(dynamics)):
            is_safe, is_allowed = self._safe_states_and_actions(avoided)
            if not is_safe.any():
                return None
            f = greedy_strategy(is_allowed.astype(float), dynamics.row_start)
            component = strong_components(dynamics, (f > 0).repeat(np.diff(dynamics.outcome_start)))

        # Components are numbered from the closed ones up.
        first_state = np.flatnonzero(is_safe)[component[is_safe].argmin()]
        return StartedStrategy(f, int(first_state))

    def shares(self, play: StartedStrategy, deadline: Deadline) -> np.ndarray | None:
        """Returns [state]: the long-run shares of the stages under some play, or None if time runs out."""
        states = self._game.states
        if states == 1:
            return np.ones(1)
        start = np.eye(1, states, play.first_state)[0]
        return state_occupation(self._dynamics, play.f, np.ones(states), start, deadline)

    def _safe_states_and_actions(self, avoided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns masks of the states from which P1 can keep out for ever, and of the state-action pairs that do so.

        In the other states every action is marked, so that each state keeps one.
        """
        dynamics = self._dynamics
        attractor = empty_attractor(np.arange(dynamics.row_start[-1]), dynamics.rows)
        extend_attractor(incoming(dynamics), attractor, 0, np.flatnonzero(avoided | ~self.reachable))
        is_safe = attractor.missing > 0
        return is_safe, (attractor.via < 0) | ~is_safe.repeat(dynamics.rows)


def greedy_strategy(values: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
    """Returns the pure strategy that plays, in each state, the first action of the greatest value.

    Args:
        values: Over a player's state-action pairs.
        state_action_start: int [states + 1], where each state's pairs begin.
    """
    best_first = np.lexsort((-values, group_of_items(state_action_start)))
    strategy = np.zeros(len(values))
    strategy[best_first[state_action_start[:-1]]] = 1
    return strategy
