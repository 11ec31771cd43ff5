"""The Markov chain of two finite programs that play each other until play ends."""

import numpy as np

from gamelang.model.controller import Controller
from gamelang.model.dynamics import cell_actions, concatenated_ranges, group_of_items, group_starts, make_dynamics
from gamelang.model.game import Game
from gamelang.solvers.problem import Problem, mix_cells
from gamelang.support import limits


def as_controller(game: Game, seat: int, strategy: np.ndarray) -> Controller:
    """Returns the program with one node that plays a stationary strategy."""
    dynamics = game.dynamics
    start = game.state_action_start(seat)
    owner = group_of_items(start)
    policy = np.zeros((game.states, game.actions[seat].width))
    policy[owner, np.arange(len(owner)) - start[owner]] = strategy
    outcomes = len(dynamics.successor)
    return Controller(
        seat=seat,
        state=np.arange(game.states),
        node=np.zeros(game.states, np.int64),
        start=game.start,
        policy=policy,
        edge_start=dynamics.outcome_start[dynamics.cell_start],
        edge_outcome=np.arange(outcomes),
        edge_target=dynamics.successor,
        edge_probability=np.ones(outcomes),
    )


def joint_chain(game: Game, problem: Problem, first: Controller, second: Controller) -> Problem:
    """Builds the chain whose states are the pairs of positions that play can reach.

    Args:
        game: The game.
        problem: Its dynamics, with the rewards to add up.
        first: P1's program.
        second: P2's program.
    """
    width = len(second.state)
    starts = [np.flatnonzero(each.start) for each in (first, second)]
    starts[1] = starts[1][np.argsort(second.state[starts[1]], kind="stable")]
    left, right = _join(first.state[starts[0]], second.state[starts[1]])
    left, right = starts[0][left], starts[1][right]
    chances = first.start[left] * second.start[right] / game.start[first.state[left]]

    moves = _Moves(game, first, second)
    frontier = left * width + right
    number = {pair: index for index, pair in enumerate(frontier.tolist())}
    batches = []
    transitions = 0
    while len(frontier):
        known = len(number)
        source, cell, target, probability = moves.leaving(*np.divmod(frontier, width))
        target_number = np.array([number.setdefault(pair, len(number)) for pair in target.tolist()])
        batches.append((source + known - len(frontier), cell, target_number, probability))
        transitions += len(source)
        limits.require("transitions", transitions, "between these programs the game has {} transitions")
        numbers, first_seen = np.unique(target_number, return_index=True)
        frontier = target[first_seen[numbers >= known]]

    source, cell, target, probability = map(np.concatenate, zip(*batches, strict=True))
    one_action = np.ones(len(number))
    dynamics = make_dynamics(one_action, one_action, group_starts(np.bincount(source)), target, probability)
    start = np.append(chances, np.zeros(len(number) - len(chances)))
    return mix_cells(problem, dynamics, start, new_cell=source, old_cell=cell, weight=probability)


def _join(keys: np.ndarray, sorted_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices into each array of all the pairs of equal keys, in the order of the first."""
    begin = np.searchsorted(sorted_keys, keys)
    counts = np.searchsorted(sorted_keys, keys, side="right") - begin
    return np.arange(len(keys)).repeat(counts), concatenated_ranges(begin, counts)


class _Moves:
    """Finds the moves from pairs of positions, by matching the two programs' edges on their outcomes."""

    def __init__(self, game: Game, first: Controller, second: Controller) -> None:
        self._dynamics = game.dynamics
        self._first = first
        self._second = second
        self._cell_of = group_of_items(game.dynamics.outcome_start)
        _, self._row, self._column = cell_actions(game.dynamics)
        self._second_keys = group_of_items(second.edge_start) * len(self._cell_of) + second.edge_outcome

    def leaving(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Returns for each move from some pairs: the index of its pair, its cell, the next pair and its probability."""
        first = self._first
        second = self._second
        counts = first.edge_start[left + 1] - first.edge_start[left]
        edge = concatenated_ranges(first.edge_start[left], counts)
        source = np.arange(len(left)).repeat(counts)
        matched, other_edge = _join(right[source] * len(self._cell_of) + first.edge_outcome[edge], self._second_keys)
        edge = edge[matched]
        source = source[matched]

        outcome = first.edge_outcome[edge]
        cell = self._cell_of[outcome]
        probability = first.policy[left[source], self._row[cell]] * second.policy[right[source], self._column[cell]]
        probability *= self._dynamics.probability[outcome]
        probability *= first.edge_probability[edge] * second.edge_probability[other_edge]
        target = first.edge_target[edge].astype(np.int64) * len(second.state) + second.edge_target[other_edge]
        possible = probability > 0
        return source[possible], cell[possible], target[possible], probability[possible]
