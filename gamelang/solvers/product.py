"""A game joined with P2's finite program: a decision problem for P1 whose states are the program's positions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamelang import jit, limits
from gamelang.errors import GamelangError
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import cell_actions, make_dynamics, owners, starts
from gamelang.model.game import Game
from gamelang.model.rearrange import outcomes_of
from gamelang.progress import Deadline
from gamelang.solvers.problem import Problem, is_small, mixed, restricted
from gamelang.solvers.refine import PreciseSolution, solve_precisely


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
    seen = [owners(game.dynamics.outcome_start), game.dynamics.successor]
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
        old, rows = game.dynamics, game.dynamics.rows[opponent.state]
        limits.require("transitions", len(opponent.edge_outcome), "against this program the game has {} transitions")
        position, cell = owners(opponent.edge_start), owners(old.outcome_start)[opponent.edge_outcome]
        _, action, answer = (each[cell] for each in cell_actions(old))
        probability = opponent.policy[position, answer] * old.probability[opponent.edge_outcome]
        probability *= opponent.edge_probability
        kept = probability > 0
        choice, probability, cell = (starts(rows)[position] + action)[kept], probability[kept], cell[kept]
        outcome_start = starts(np.bincount(choice, minlength=rows.sum()))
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
        sightings = owners(dynamics.outcome_start) * len(self.game.dynamics.successor) + self.looks
        _, first, kind = np.unique(sightings, return_index=True, return_inverse=True)
        tracked = (dynamics.successor == dynamics.successor[first][kind]).all()
        return bool(tracked) and len(np.unique(first_states)) == len(first_states)

    def certain_tracker(self) -> Tracker:
        """Where the position is visible, P1 can simply follow it."""
        dynamics = self.problem.dynamics
        edge_start = dynamics.outcome_start[dynamics.cell_start]
        return Tracker(self.state, np.flatnonzero(self.problem.start), edge_start, self.looks, dynamics.successor)

    def follow(self, tracker: Tracker, strategy: np.ndarray) -> tuple[Policy, Problem]:
        """Plays a pure strategy over the tracker's guesses: the part that play reaches, and the chain that it makes.

        The tracker's first guesses are the positions themselves. After a sight that its guess rules out, it starts
        again from some position that such a sight can lead to.
        """
        base, dynamics = self.problem, self.problem.dynamics
        action = np.flatnonzero(strategy) - starts(self.game.dynamics.rows[tracker.state])[:-1]
        restart = np.zeros(len(self.game.dynamics.successor), np.int64)
        restart[self.looks] = dynamics.successor
        first_guess = dict(zip(tracker.state[tracker.first].tolist(), tracker.first.tolist(), strict=True))
        begun = np.flatnonzero(base.start)
        pairs = [(first_guess[self.state[position]], position) for position in begun.tolist()]
        number = {pair: index for index, pair in enumerate(pairs)}
        cells, guessed, successors = [], [], []
        for guess, position in pairs:
            edges = slice(tracker.edge_start[guess], tracker.edge_start[guess + 1])
            expected = dict(zip(tracker.looks[edges].tolist(), tracker.target[edges].tolist(), strict=True))
            cells.append(dynamics.cell_start[position] + action[guess])
            outcomes = slice(dynamics.outcome_start[cells[-1]], dynamics.outcome_start[cells[-1] + 1])
            for look, target in zip(self.looks[outcomes].tolist(), dynamics.successor[outcomes].tolist(), strict=True):
                pair = expected[look] if look in expected else int(restart[look]), target
                if pair not in number:
                    number[pair] = len(pairs)
                    pairs.append(pair)
                successors.append(number[pair])
            guessed.append(guess)
        chain = restricted(base, np.array(cells), np.ones(len(cells)), np.array(successors))
        chain = replace(chain, start=np.append(base.start[begun], np.zeros(len(pairs) - len(begun))))

        used, own = np.unique(guessed, return_inverse=True)
        source, looks = own[owners(chain.dynamics.outcome_start)], self.looks[outcomes_of(dynamics, np.array(cells))]
        _, edges_kept = np.unique(source * len(restart) + looks, return_index=True)
        policy = Policy(
            state=tracker.state[used],
            action=action[used],
            start=np.unique(own[: len(begun)]),
            edge_start=starts(np.bincount(source[edges_kept])),
            edge_outcome=looks[edges_kept],
            edge_target=own[chain.dynamics.successor[edges_kept]],
        )
        return policy, chain
