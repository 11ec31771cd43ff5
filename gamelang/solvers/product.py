"""The product of a game and a finite program of P2: a decision problem for P1.

Its states are *positions*: pairs of a game state and a node of the program. P1 does not see the node. After each stage
it gets an *observation*: both actions, the next state, and its own reward, duration and signal. An observation is
numbered by the first outcome of the game that gives it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import Dynamics, cell_actions, group_of_items, group_starts, make_dynamics, outcomes_of
from gamelang.model.game import Game
from gamelang.solvers.problem import Problem, is_small, mix_cells, restrict_to_cells, uniform
from gamelang.solvers.refine import PreciseSolution, solve_precisely
from gamelang.support import jit, limits
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline

_MOST_GUESSES_INTERPRETED = 200


@dataclass(frozen=True, eq=False)
class Policy:
    """A pure strategy of P1 with finite memory. Its positions are game states with what P1 knows of P2's node.

    Attributes:
        state: int [position], the game's state.
        action: int [position], what P1 plays, numbered within the state.
        start: int, the first position for each state that play may start in.
        edge_start: int [position + 1]. The edges of position n are `edge_start[n]` up to `edge_start[n + 1]`: one for
            each observation that the opponent can bring about there.
        edge_outcome: int [edge], the observation.
        edge_target: int [edge], the next position.
    """

    state: np.ndarray
    action: np.ndarray
    start: np.ndarray
    edge_start: np.ndarray
    edge_outcome: np.ndarray
    edge_target: np.ndarray


class Tracker(NamedTuple):
    """An automaton that updates P1's guess at the position on each observation, whatever P1 plays.

    Attributes:
        state: int [guess], the game's state.
        first: int, the first guess for each state that play may start in.
        edge_start: int [guess + 1].
        observation: int [edge].
        target: int [edge], the next guess.
    """

    state: np.ndarray
    first: np.ndarray
    edge_start: np.ndarray
    observation: np.ndarray
    target: np.ndarray


def observations_of_outcomes(game: Game) -> np.ndarray:
    """Returns int [outcome], its observation: the first outcome of its cell that P1 cannot tell from it."""
    visible = [group_of_items(game.dynamics.outcome_start), game.dynamics.successor]
    for quantity in (game.reward, game.duration):
        if quantity and quantity.realised is not None:
            visible.append(quantity.realised)
    if game.signal:
        visible.append(game.signal.index)

    order = np.lexsort(visible[::-1])
    differs_from_previous = np.logical_or.reduce([np.diff(values[order]) != 0 for values in visible])
    run_start = np.flatnonzero(np.append(True, differs_from_previous))
    observation = np.empty_like(order)
    observation[order] = order[run_start].repeat(np.diff(run_start, append=len(order)))
    return observation


class Product:
    """A game played against a finite program of P2.

    Attributes:
        game: The game.
        state: int [position], the game's state.
        problem: The decision problem that P1 would face if it saw the position.
        observation: int [outcome of `problem`], what P1 sees of it.

    Raises:
        GamelangError: If the program is for P1, or has more transitions than the limit allows.
    """

    def __init__(self, game: Game, opponent: Controller) -> None:
        if opponent.seat != 1:
            raise GamelangError(f"a best response needs a program for {game.players[1]}, not for {game.players[0]}")
        limits.require("transitions", len(opponent.edge_outcome), "against this program the game has {} transitions")
        self.game = game
        self.state = opponent.state
        self._opponent_policy = opponent.policy

        # Each edge of the program is an outcome of the product, for the action of P1 that it goes with.
        position = group_of_items(opponent.edge_start)
        cell = group_of_items(game.dynamics.outcome_start)[opponent.edge_outcome]
        _, p1_action, p2_action = cell_actions(game.dynamics)
        probability = opponent.policy[position, p2_action[cell]] * game.dynamics.probability[opponent.edge_outcome]
        probability *= opponent.edge_probability
        rows = game.dynamics.rows[opponent.state]
        choice = group_starts(rows)[position] + p1_action[cell]

        possible = probability > 0
        choice = choice[possible]
        probability = probability[possible]
        outcome_start = group_starts(np.bincount(choice, minlength=rows.sum()))
        dynamics = make_dynamics(rows, np.ones(len(rows)), outcome_start, opponent.edge_target[possible], probability)
        self.observation = observations_of_outcomes(game)[opponent.edge_outcome[possible]]
        self.problem = mix_cells(
            Problem.of(game), dynamics, opponent.start, new_cell=choice, old_cell=cell[possible], weight=probability
        )

    def solve(self, problem: Problem, tolerance: float, deadline: Deadline) -> PreciseSolution:
        """Solves `self.problem`, or a problem that is derived from it, in the units of the game's objective.

        A program's memory may outlast an episode, so an episodic game is solved for its long-run total per episode.
        """
        stages = self.game.horizon or 1
        with jit.interpreted(is_small(problem.dynamics)):
            found = solve_precisely(problem, tolerance, deadline)
        bracket = Bracket(found.bracket.lower * stages, found.bracket.upper * stages, found.bracket.converged)
        return replace(found, bracket=bracket, allowance=found.allowance * stages)

    @cached_property
    def is_observable(self) -> bool:
        """Whether P1 can always tell the position from what it has seen."""
        dynamics = self.problem.dynamics
        first_states = self.state[self.problem.start > 0]
        if len(np.unique(first_states)) < len(first_states):
            return False

        # The outcomes of one cell that give the same observation must lead to the same position.
        label = group_of_items(dynamics.outcome_start) * len(self.game.dynamics.successor) + self.observation
        _, example, group = np.unique(label, return_index=True, return_inverse=True)
        return bool((dynamics.successor == dynamics.successor[example][group]).all())

    @property
    def mean_strategy(self) -> np.ndarray:
        """A stationary strategy of P2: in each state, the mean of what its nodes play, or uniform if it has none."""
        dynamics = self.game.dynamics
        position, action = np.nonzero(self._opponent_policy)
        state_action = dynamics.column_start[self.state[position]] + action
        totals = np.bincount(state_action, self._opponent_policy[position, action], dynamics.column_start[-1])
        nodes = np.bincount(self.state, minlength=self.game.states).repeat(dynamics.columns)
        return np.where(nodes > 0, totals / np.maximum(nodes, 1), uniform(dynamics, 1))

    def position_tracker(self) -> Tracker:
        """Returns the tracker whose guesses are the positions themselves. The product must be observable."""
        dynamics = self.problem.dynamics
        return Tracker(
            state=self.state,
            first=np.flatnonzero(self.problem.start),
            edge_start=dynamics.outcome_start[dynamics.cell_start],
            observation=self.observation,
            target=dynamics.successor,
        )

    def state_tracker(self) -> Tracker:
        """Returns the tracker that follows only the game's state, so that a strategy over its guesses is stationary."""
        dynamics = self.game.dynamics
        observation = np.unique(self.observation)
        return Tracker(
            state=np.arange(self.game.states),
            first=np.flatnonzero(self.game.start),
            edge_start=np.searchsorted(observation, dynamics.outcome_start[dynamics.cell_start]),
            observation=observation,
            target=dynamics.successor[observation],
        )

    def follow(self, tracker: Tracker, strategy: np.ndarray, most_moves: int = 0) -> tuple[Policy, Problem] | None:
        """Plays a pure strategy over a tracker's guesses against the program.

        After an observation that its guess rules out, the tracker starts again from some position to which that
        observation can lead. If that can happen, its first guesses must be the positions themselves.

        Args:
            tracker: How P1 updates its guess.
            strategy: Over P1's actions at each guess.
            most_moves: The largest chain to build. The default is the size of `problem`, which is enough where the
                position determines the guess.

        Returns:
            The part of the strategy that play reaches, and its chain on pairs of a guess and a position. None if the
            chain is too large: a guess that drifts from the truth can be paired with every position.
        """
        dynamics = self.problem.dynamics
        action = np.flatnonzero(strategy) - group_starts(self.game.dynamics.rows[tracker.state])[:-1]
        first_positions = np.flatnonzero(self.problem.start)
        pairs, successors = self._search_pairs(tracker, action, first_positions, most_moves or len(dynamics.successor))
        if len(pairs) == 0:
            return None

        guess, position = pairs.T
        cells = dynamics.cell_start[position] + action[guess]
        start = np.zeros(len(pairs))
        start[: len(first_positions)] = self.problem.start[first_positions]
        chain = replace(restrict_to_cells(self.problem, cells, np.ones(len(cells)), successors), start=start)

        # The policy has the guesses that occur, and one edge for each observation that occurs with a guess.
        used_guesses, new_number = np.unique(guess, return_inverse=True)
        source = new_number[group_of_items(chain.dynamics.outcome_start)]
        observation = self.observation[outcomes_of(dynamics, cells)]
        _, edges = np.unique(source * len(self.game.dynamics.successor) + observation, return_index=True)
        policy = Policy(
            state=tracker.state[used_guesses],
            action=action[used_guesses],
            start=np.unique(new_number[: len(first_positions)]),
            edge_start=group_starts(np.bincount(source[edges])),
            edge_outcome=observation[edges],
            edge_target=new_number[chain.dynamics.successor[edges]],
        )
        return policy, chain

    def _search_pairs(
        self, tracker: Tracker, action: np.ndarray, first_positions: np.ndarray, most_moves: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Prepares the arguments of `_reachable_pairs`, and returns its result."""
        dynamics = self.problem.dynamics
        restart = np.zeros(len(self.game.dynamics.successor), np.int64)
        restart[self.observation] = dynamics.successor

        first_guess = np.zeros(self.game.states, np.int64)
        first_guess[tracker.state[tracker.first]] = tracker.first
        first_pairs = np.column_stack([first_guess[self.state[first_positions]], first_positions])

        tracker = Tracker(*(np.array(values, np.int64) for values in tracker))  # one type, so one compilation
        with jit.interpreted(is_small(dynamics) and len(tracker.state) <= _MOST_GUESSES_INTERPRETED):
            return _reachable_pairs(dynamics, self.observation, tracker, action, restart, first_pairs, most_moves)


@jit.kernel
def _reachable_pairs(
    dynamics: Dynamics,
    observation: np.ndarray,
    tracker: Tracker,
    action: np.ndarray,
    restart: np.ndarray,
    first_pairs: np.ndarray,
    most_moves: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Searches the pairs of a guess and a position, breadth first.

    Args:
        dynamics: Of the positions.
        observation: [outcome], what P1 sees of it.
        tracker: How the guess moves.
        action: [guess], what P1 plays.
        restart: [observation], the next guess where the tracker has no edge.
        first_pairs: [pair, 2], where play starts.
        most_moves: Past this many, both results are empty.

    Returns:
        The pairs, [pair, 2], and the number of the pair to which each of their moves leads, in order.
    """
    most_pairs = min(len(first_pairs) + most_moves, len(action) * len(dynamics.rows))
    pairs = np.empty((most_pairs, 2), np.int64)
    successors = np.empty(most_moves, np.int64)
    table = np.zeros(2 * most_pairs + 1, np.int32)
    found = len(first_pairs)
    for pair in range(found):
        pairs[pair, 0] = first_pairs[pair, 0]
        pairs[pair, 1] = first_pairs[pair, 1]
        table[_find_bucket(table, pairs, pairs[pair, 0], pairs[pair, 1])] = pair + 1

    next_guess = restart.copy()  # overlaid with the edges of one guess at a time
    explored = 0
    moves = 0
    while explored < found:
        guess = pairs[explored, 0]
        cell = dynamics.cell_start[pairs[explored, 1]] + action[guess]
        for edge in range(tracker.edge_start[guess], tracker.edge_start[guess + 1]):
            next_guess[tracker.observation[edge]] = tracker.target[edge]

        for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
            if moves == most_moves:
                return pairs[:0], successors[:0]
            new_guess = next_guess[observation[outcome]]
            new_position = int(dynamics.successor[outcome])
            bucket = _find_bucket(table, pairs, new_guess, new_position)
            if table[bucket] == 0:
                pairs[found, 0] = new_guess
                pairs[found, 1] = new_position
                found += 1
                table[bucket] = found
            successors[moves] = table[bucket] - 1
            moves += 1

        for edge in range(tracker.edge_start[guess], tracker.edge_start[guess + 1]):
            next_guess[tracker.observation[edge]] = restart[tracker.observation[edge]]
        explored += 1
    return pairs[:found], successors[:moves]


@jit.kernel
def _find_bucket(table: np.ndarray, pairs: np.ndarray, guess: int, position: int) -> int:
    """Returns where a hash table holds 1 + the number of this pair, or else the empty bucket in which it belongs."""
    hashed = guess * 0x3C6EF35F + position * 0x2545F491
    bucket = (hashed ^ (hashed >> 17)) % len(table)
    while table[bucket]:
        pair = table[bucket] - 1
        if pairs[pair, 0] == guess and pairs[pair, 1] == position:
            break
        bucket = (bucket + 1) % len(table)
    return bucket
