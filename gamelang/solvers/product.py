"""A game joined with P2's finite program: a decision problem for P1 whose states are the program's positions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import Dynamics, cell_actions, group_of_items, group_starts, make_dynamics
from gamelang.model.game import Game
from gamelang.model.rearrange import outcomes_of
from gamelang.solvers.problem import Problem, is_small, mixed, restricted, uniform
from gamelang.solvers.refine import PreciseSolution, solve_precisely
from gamelang.support import jit, limits
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline

_MOST_GUESSES_INTERPRETED = 200


@dataclass(frozen=True, eq=False)
class Policy:
    """A pure strategy of P1 with finite memory. A *position* is a game state with what P1 knows of P2's node.

    The edges of position n are `edge_start[n]` up to `edge_start[n + 1]`: one for each thing that P1 may see there,
    given as an outcome of the game that looks like it. P1 sees P2's action, the next state, and its own reward,
    duration and signal. What the opponent cannot bring about has no edge.
    """

    state: np.ndarray  # [position]
    action: np.ndarray  # [position]: within the state
    start: np.ndarray  # the first position, for each state that play may start in
    edge_start: np.ndarray  # [position + 1]
    edge_outcome: np.ndarray  # [edge]
    edge_target: np.ndarray  # [edge]: the next position


class Tracker(NamedTuple):
    """A guess at the position, updated on each thing that P1 sees, whatever it plays."""

    state: np.ndarray  # [guess]
    first: np.ndarray  # a guess for each state that play may start in
    edge_start: np.ndarray  # [guess + 1]
    looks: np.ndarray  # [edge]: an appearance
    target: np.ndarray  # [edge]: the next guess


def appearances(game: Game) -> np.ndarray:
    """For each outcome, the first outcome of its cell that P1 cannot tell from it."""
    seen = [group_of_items(game.dynamics.outcome_start), game.dynamics.successor]
    seen += [each.realised for each in (game.reward, game.duration) if each and each.realised is not None]
    seen += [game.signal.index] if game.signal else []
    order = np.lexsort(seen[::-1])
    differs = np.logical_or.reduce([np.diff(each[order]) != 0 for each in seen])
    first = np.flatnonzero(np.append(True, differs))
    result = np.empty_like(order)
    result[order] = order[first].repeat(np.diff(first, append=len(order)))
    return result


class Product:
    """`problem` is what P1 would face if it saw the position. `looks` is the appearance of each of its outcomes."""

    def __init__(self, game: Game, opponent: Controller) -> None:
        if opponent.seat != 1:
            raise GamelangError(f"a best response needs a program for {game.players[1]}, not for {game.players[0]}")
        self.game, self.state = game, opponent.state
        self._policy = opponent.policy
        old, rows = game.dynamics, game.dynamics.rows[opponent.state]
        limits.require("transitions", len(opponent.edge_outcome), "against this program the game has {} transitions")
        position, cell = group_of_items(opponent.edge_start), group_of_items(old.outcome_start)[opponent.edge_outcome]
        _, action, answer = (each[cell] for each in cell_actions(old))
        probability = opponent.policy[position, answer] * old.probability[opponent.edge_outcome]
        probability *= opponent.edge_probability
        kept = probability > 0
        choice, probability, cell = (group_starts(rows)[position] + action)[kept], probability[kept], cell[kept]
        outcome_start = group_starts(np.bincount(choice, minlength=rows.sum()))
        self.looks = appearances(game)[opponent.edge_outcome[kept]]
        dynamics = make_dynamics(rows, np.ones(len(rows)), outcome_start, opponent.edge_target[kept], probability)
        self.problem = mixed(Problem.of(game), dynamics, opponent.start, choice, cell, probability)

    def solve(self, problem: Problem, tolerance: float, deadline: Deadline) -> PreciseSolution:
        """Solves a problem derived from this one.

        A program's memory may outlast an episode, so an episodic game is solved for its long-run total per episode.
        """
        stages = self.game.horizon or 1
        with jit.interpreted(is_small(problem.dynamics)):
            found = solve_precisely(problem, tolerance, deadline)
        lower, upper = found.bracket.lower * stages, found.bracket.upper * stages
        bracket = Bracket(lower, upper, found.bracket.converged)
        return replace(found, bracket=bracket, allowance=found.allowance * stages)

    @cached_property
    def visible(self) -> bool:
        """Whether P1 can always tell the position from what it has seen."""
        dynamics, first_states = self.problem.dynamics, self.state[self.problem.start > 0]
        sightings = group_of_items(dynamics.outcome_start) * len(self.game.dynamics.successor) + self.looks
        _, first, kind = np.unique(sightings, return_index=True, return_inverse=True)
        tracked = (dynamics.successor == dynamics.successor[first][kind]).all()
        return bool(tracked) and len(np.unique(first_states)) == len(first_states)

    @property
    def mean_strategy(self) -> np.ndarray:
        """A stationary strategy of P2: in each state, the mean of what its nodes play, or uniform if it has none."""
        dynamics = self.game.dynamics
        position, action = np.nonzero(self._policy)
        slots = dynamics.column_start[self.state[position]] + action
        totals = np.bincount(slots, self._policy[position, action], dynamics.column_start[-1])
        nodes = np.bincount(self.state, minlength=self.game.states).repeat(dynamics.columns)
        return np.where(nodes > 0, totals / np.maximum(nodes, 1), uniform(dynamics, 1))

    def certain_tracker(self) -> Tracker:
        """Where the position is visible, P1 can simply follow it."""
        dynamics = self.problem.dynamics
        edge_start = dynamics.outcome_start[dynamics.cell_start]
        return Tracker(self.state, np.flatnonzero(self.problem.start), edge_start, self.looks, dynamics.successor)

    def state_tracker(self) -> Tracker:
        """Follows the game's state alone, so that a strategy over its guesses is a stationary one."""
        dynamics = self.game.dynamics
        looks = np.unique(self.looks)
        edge_start = np.searchsorted(looks, dynamics.outcome_start[dynamics.cell_start])
        first = np.flatnonzero(self.game.start)
        return Tracker(np.arange(self.game.states), first, edge_start, looks, dynamics.successor[looks])

    def follow(self, tracker: Tracker, strategy: np.ndarray, most_moves: int = 0) -> tuple[Policy, Problem] | None:
        """Plays a pure strategy over the tracker's guesses.

        After a sight that its guess rules out, the tracker starts again from some position that such a sight can lead
        to. If that can happen, its first guesses must be the positions themselves.

        Args:
            tracker: How P1 updates its guess.
            strategy: Over P1's actions at each guess.
            most_moves: The largest chain to build. The default is the size of `problem`, which is enough where the
                position determines the guess.

        Returns:
            The part of the strategy that play reaches, and its chain on pairs of a guess and a position. None if the
            chain is too large: a guess that drifts from the truth can be paired with every position.
        """
        base = self.problem
        dynamics = base.dynamics
        action = np.flatnonzero(strategy) - group_starts(self.game.dynamics.rows[tracker.state])[:-1]
        restart = np.zeros(len(self.game.dynamics.successor), np.int64)
        restart[self.looks] = dynamics.successor
        first_guess = np.zeros(self.game.states, np.int64)
        first_guess[tracker.state[tracker.first]] = tracker.first
        begun = np.flatnonzero(base.start)
        first_pairs = np.column_stack([first_guess[self.state[begun]], begun])
        edges = Tracker(*(np.array(each, np.int64) for each in tracker))
        most_moves = most_moves or len(dynamics.successor)
        with jit.interpreted(is_small(dynamics) and len(tracker.state) <= _MOST_GUESSES_INTERPRETED):
            pairs, successors = _reachable_pairs(dynamics, self.looks, edges, action, restart, first_pairs, most_moves)
        if not len(pairs):
            return None
        guessed, positions = pairs.T
        cells = dynamics.cell_start[positions] + action[guessed]
        chain = restricted(base, cells, np.ones(len(cells)), successors)
        chain = replace(chain, start=np.append(base.start[begun], np.zeros(len(pairs) - len(begun))))

        used, own = np.unique(guessed, return_inverse=True)
        source = own[group_of_items(chain.dynamics.outcome_start)]
        looks = self.looks[outcomes_of(dynamics, cells)]
        _, edges_kept = np.unique(source * len(restart) + looks, return_index=True)
        policy = Policy(
            state=tracker.state[used],
            action=action[used],
            start=np.unique(own[: len(begun)]),
            edge_start=group_starts(np.bincount(source[edges_kept])),
            edge_outcome=looks[edges_kept],
            edge_target=own[chain.dynamics.successor[edges_kept]],
        )
        return policy, chain


@jit.kernel
def _reachable_pairs(
    dynamics: Dynamics,
    looks: np.ndarray,
    tracker: Tracker,
    action: np.ndarray,
    restart: np.ndarray,
    first_pairs: np.ndarray,
    most_moves: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Searches the pairs of a guess and a position, breadth first.

    Args:
        dynamics: Of the positions.
        looks: [outcome], its appearance.
        tracker: How the guess moves.
        action: [guess], what P1 plays.
        restart: [appearance], the next guess where the tracker has no edge.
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
        table[_slot(table, pairs, pairs[pair, 0], pairs[pair, 1])] = pair + 1
    next_guess = restart.copy()
    explored = 0
    moves = 0
    while explored < found:
        guess = pairs[explored, 0]
        cell = dynamics.cell_start[pairs[explored, 1]] + action[guess]
        for edge in range(tracker.edge_start[guess], tracker.edge_start[guess + 1]):
            next_guess[tracker.looks[edge]] = tracker.target[edge]
        for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
            if moves == most_moves:
                return pairs[:0], successors[:0]
            new_guess = next_guess[looks[outcome]]
            new_position = int(dynamics.successor[outcome])
            slot = _slot(table, pairs, new_guess, new_position)
            if table[slot] == 0:
                pairs[found, 0] = new_guess
                pairs[found, 1] = new_position
                found += 1
                table[slot] = found
            successors[moves] = table[slot] - 1
            moves += 1
        for edge in range(tracker.edge_start[guess], tracker.edge_start[guess + 1]):
            next_guess[tracker.looks[edge]] = restart[tracker.looks[edge]]
        explored += 1
    return pairs[:found], successors[:moves]


@jit.kernel
def _slot(table: np.ndarray, pairs: np.ndarray, guess: int, position: int) -> int:
    """Where a hash table has 1 + the number of this pair, or else the 0 that is to be replaced by it."""
    mixed_bits = guess * 0x3C6EF35F + position * 0x2545F491
    slot = (mixed_bits ^ (mixed_bits >> 17)) % len(table)
    while table[slot] and not (pairs[table[slot] - 1, 0] == guess and pairs[table[slot] - 1, 1] == position):
        slot = (slot + 1) % len(table)
    return slot
