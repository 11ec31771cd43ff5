"""Where P1 can spend its stages, in the long run, against a stationary strategy."""

from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.restricted_game import solve_within, with_entrance
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.model.rearrange import outcomes_of
from gamelang.solvers.chain import state_occupation
from gamelang.solvers.graphs import empty_attractor, extend_attractor, incoming, strong_components
from gamelang.solvers.problem import Problem, fix_strategy, is_small, restricted
from gamelang.support import jit
from gamelang.support.progress import Deadline


class Produced(NamedTuple):
    """The witness of a guarantee: shares of the states that P1 can bring about, and the witness of the level there."""

    visits: np.ndarray
    witness: Any


class Play(NamedTuple):
    f: np.ndarray
    first: int  # the state that it starts in


class Best(NamedTuple):
    upper: float  # a true bound
    play: Play


class OccupationMeasures:
    """A run may settle in any set of states that it can reach and need not leave, however unlikely that is."""

    def __init__(self, game: Game, g: np.ndarray) -> None:
        self._game = game
        self._dynamics = fix_strategy(Problem.of(game), 1, g).dynamics
        self.reachable = np.arange(game.states) == 0
        if game.states > 1:
            ways = FlowPolytope.of(Frequencies(game), g).reachable(game.start)
            self.reachable = np.bincount(ways.state, minlength=game.states) > 0

    def cheapest(self, costs: np.ndarray, tolerance: float, deadline: Deadline) -> tuple[float, Play]:
        """A true lower bound on `costs @ shares`, and play that comes within `tolerance` of it."""
        if len(costs) == 1:
            return float(costs[0]), Play(np.eye(1, self._dynamics.rows[0])[0], 0)
        costs = np.where(self.reachable, costs, costs[self.reachable.argmax()])
        best = self.best(-costs.repeat(self._dynamics.rows), None, ~self.reachable, tolerance, deadline)
        assert best is not None
        return -best.upper, best.play

    def best(
        self, reward: np.ndarray, duration: np.ndarray | None, avoided: np.ndarray, tolerance: float, deadline: Deadline
    ) -> Best | None:
        """The greatest rate of play that keeps out of the states of a mask, if any. Rewards are over P1's slots."""
        dynamics = self._dynamics
        with jit.interpreted(is_small(dynamics)):
            safe, keeping = self._safe(avoided)
            if not safe.any():
                return None
            slots, entries = np.flatnonzero(keeping), np.flatnonzero(safe)
            rows, successor = (
                np.add.reduceat(keeping, dynamics.row_start[:-1]),
                dynamics.successor[outcomes_of(dynamics, slots)],
            )
            problem = restricted(Problem(dynamics, reward, self._game.start, duration), slots, rows, successor)
            found = solve_within(with_entrance(problem, entries), tolerance, deadline)
        f, choice = np.split(found.strategies[0], [len(slots)])
        return Best(found.bracket.upper, Play(np.bincount(slots, f, len(keeping)), entries[choice.argmax()]))

    def avoiding(self, avoided: np.ndarray) -> Play | None:
        """Play in one recurrent class without the states of a mask, if there is such a class."""
        dynamics = self._dynamics
        with jit.interpreted(is_small(dynamics)):
            safe, keeping = self._safe(avoided)
            if not safe.any():
                return None
            f = greedy(keeping * 1.0, dynamics.row_start)
            # Components are numbered from the closed ones up.
            component = strong_components(dynamics, (f > 0).repeat(np.diff(dynamics.outcome_start)))
            return Play(f, int(np.flatnonzero(safe)[component[safe].argmin()]))

    def shares(self, play: Play, deadline: Deadline) -> np.ndarray | None:
        """Of the states in the long run, unless time runs out."""
        states = self._game.states
        if states == 1:
            return np.ones(1)
        return state_occupation(self._dynamics, play.f, np.ones(states), np.eye(1, states, play.first)[0], deadline)

    def _safe(self, avoided: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the states from which P1 can keep out, and of the slots that do; elsewhere, of every slot."""
        dynamics = self._dynamics
        doomed = empty_attractor(np.arange(dynamics.row_start[-1]), dynamics.rows)
        extend_attractor(incoming(dynamics), doomed, 0, np.flatnonzero(avoided | ~self.reachable))
        safe = doomed.missing > 0
        return safe, (doomed.via < 0) | ~safe.repeat(dynamics.rows)


def greedy(values: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
    """The pure strategy that plays each state's first slot of the greatest value."""
    strategy = np.zeros(len(values))
    strategy[np.lexsort((-values, group_of_items(state_action_start)))[state_action_start[:-1]]] = 1
    return strategy
