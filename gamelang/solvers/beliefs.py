"""Explores P1's beliefs about a program of P2 whose node is hidden, and builds decision problems on those beliefs.

A *belief* is a distribution over the program's positions (see `product`), given all that P1 has seen. Beliefs are
explored breadth first. Where there are finitely many, as in an episode that starts afresh, they form a decision problem
that is solved exactly. Otherwise each unexplored belief is replaced in two ways:

- by a lottery over explored beliefs with the same mean. That tells P1 more than it knows, so it gives an upper bound;
- by the nearest explored belief. That gives a policy that P1 can really play, which is then evaluated.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts, make_dynamics
from gamelang.model.hashing import quantise
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem, mix_cells
from gamelang.solvers.product import Product, Tracker

_RESOLUTIONS = (2**30, 2**20, 2**14, 2**10, 2**7, 2**5, 2**3, 2)  # at which beliefs are matched, finest first
_MOVES_PER_BATCH = 200_000
_LEAST_MASS = 1e-300  # keeps a possible position from underflowing to an impossible one
_NO_MATCH = -1


class _Edges(NamedTuple):
    """Transitions between beliefs. Each array is [edge]."""

    source: np.ndarray
    observation: np.ndarray
    probability: np.ndarray
    target: np.ndarray


class Beliefs:
    """The beliefs that have been found so far. Belief n, for each position n, is certain of that position.

    Attributes:
        start: int [belief + 1]. The entries of belief n are `start[n]` up to `start[n + 1]`.
        position: int [entry], in increasing order within a belief.
        weight: [entry], the probability of that position.
        roots: The number of beliefs that are certain, or with which play can start. They come first.
        explored: The number of beliefs whose transitions are known. They come first too.
    """

    def __init__(self, product: Product) -> None:
        self.product = product
        self.start = np.zeros(1, np.int64)
        self.position = np.empty(0, np.int64)
        self.weight = np.empty(0)
        self.explored = 0
        self._number_of_key: dict[bytes, int] = {}
        self._edge_batches: list[_Edges] = []
        self._rounding_error = 4 * EPSILON  # the greatest relative error in a weight

        initial = product.problem.start
        positions = np.arange(len(initial))
        self._add(positions, positions, np.ones(len(initial)))

        # At the start, P1 sees only the game's state.
        possible = np.flatnonzero(initial)
        possible = possible[np.argsort(product.state[possible], kind="stable")]
        self._first, self._first_probability, _ = self._add(product.state[possible], possible, initial[possible])
        self.roots = self.count

    @property
    def count(self) -> int:
        """The number of beliefs found."""
        return len(self.start) - 1

    @property
    def moves(self) -> int:
        """How many transitions leave the positions of the explored beliefs, counted once for each belief."""
        dynamics = self.product.problem.dynamics
        moves_per_position = np.diff(dynamics.outcome_start[dynamics.cell_start])
        return int(moves_per_position[self.position[: self.start[self.explored]]].sum())

    @property
    def error(self) -> float:
        """How far rounding in the beliefs can move a value, as a share of its range.

        A chain's long-run frequencies are ratios of sums of products of at most n transition probabilities.
        """
        return 4 * self._rounding_error * len(self.weight)

    def explore(self, goal: int) -> bool:
        """Finds the transitions of one more batch of beliefs, by Bayes' rule.

        Returns:
            False if there was nothing to do: all beliefs are explored, or `goal` of them beyond the roots.
        """
        dynamics = self.product.problem.dynamics
        move_start = dynamics.outcome_start[dynamics.cell_start]
        first = self.explored
        last = self._end_of_batch(goal, move_start)
        if first >= last:
            return False

        # One term for each move from each position of each belief.
        entries = slice(self.start[first], self.start[last])
        position = self.position[entries]
        move_counts = move_start[position + 1] - move_start[position]
        moves = concatenated_ranges(move_start[position], move_counts)
        source = (first + group_of_items(self.start[first : last + 1])).repeat(move_counts)
        observation = self.product.observation[moves]
        next_position = dynamics.successor[moves]
        mass = np.maximum(self.weight[entries].repeat(move_counts) * dynamics.probability[moves], _LEAST_MASS)

        # The terms with the same source and observation make up one next belief.
        order = np.lexsort((next_position, observation, source))
        label = source * len(self.product.game.dynamics.successor) + observation
        target, probability, first_term = self._add(label[order], next_position[order], mass[order])
        example = order[first_term]
        self._edge_batches.append(_Edges(source[example], observation[example], probability, target))
        self.explored = last
        return True

    def _end_of_batch(self, goal: int, move_start: np.ndarray) -> int:
        """Returns the belief before which the next batch ends, so that it has about `_MOVES_PER_BATCH` moves."""
        first = self.explored
        last = min(self.count, self.roots + goal)
        position = self.position[self.start[first] : self.start[last]]
        moves_before_entry = group_starts(move_start[position + 1] - move_start[position])
        moves_before_belief = moves_before_entry[self.start[first : last + 1] - self.start[first]]
        return min(last, first + int(np.searchsorted(moves_before_belief, _MOVES_PER_BATCH)))

    def _add(self, label: np.ndarray, position: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, ...]:
        """Makes a belief of each run of terms with the same label, and stores those that are new.

        Args:
            label: int [term].
            position: int [term], sorted within each run.
            mass: [term], its probability.

        Returns:
            For each run: the number of its belief, its total mass, and the index of its first term.
        """
        # The terms of a run that share a position make one entry.
        first_term = np.flatnonzero((np.diff(label, prepend=-1) != 0) | (np.diff(position, prepend=-1) != 0))
        position = position[first_term]
        mass = np.add.reduceat(mass, first_term)
        first_entry = np.flatnonzero(np.diff(label[first_term], prepend=-1))
        sizes = np.diff(first_entry, append=len(mass))
        total = np.add.reduceat(mass, first_entry)
        weight = mass / total.repeat(sizes)

        known = self._number_of_key
        keys = _keys(group_starts(sizes), position, quantise(weight))
        number = np.array([known.setdefault(key, len(known)) for key in keys])

        distinct_numbers, first_run = np.unique(number, return_index=True)
        new_runs = first_run[distinct_numbers >= self.count]
        new_entries = concatenated_ranges(first_entry[new_runs], sizes[new_runs])
        self.start = np.append(self.start, self.start[-1] + np.cumsum(sizes[new_runs]))
        self.position = np.append(self.position, position[new_entries])
        self.weight = np.append(self.weight, weight[new_entries])

        # Beliefs that differ only by rounding share a key, and that difference counts as error.
        stored_weight = self.weight[concatenated_ranges(self.start[number], sizes)]
        self._rounding_error = max(self._rounding_error, float(np.abs(stored_weight / weight - 1).max()))
        return number, total, first_term[first_entry]

    def decision_problems(self) -> tuple[Problem, Problem, Tracker]:
        """Builds two decision problems whose states are the explored beliefs.

        Returns:
            The optimistic problem, whose value is an upper bound; the approximate problem, in which each unexplored
            belief is replaced by the nearest explored one; and the tracker that follows the latter's beliefs.
        """
        edges = _Edges(*(np.concatenate(batches) for batches in zip(*self._edge_batches, strict=True)))
        state = self.product.state[self.position[self.start[: self.explored]]]

        # An observation includes P1's own action.
        game_dynamics = self.product.game.dynamics
        source_state = state[edges.source]
        cell = group_of_items(game_dynamics.outcome_start)[edges.observation]
        action = (cell - game_dynamics.cell_start[source_state]) // game_dynamics.columns[source_state]
        choice = group_starts(game_dynamics.rows[state])[edges.source] + action

        similar = self._similar_beliefs()
        similar_or_self = np.where(similar == _NO_MATCH, np.arange(self.count), similar)
        similar_weight = self.weight[concatenated_ranges(self.start[similar_or_self], np.diff(self.start))]

        optimistic = self._optimistic_problem(edges, choice, similar, similar_weight)
        nearest = self._nearest_beliefs(similar, similar_weight)[edges.target]
        approximate = self._problem(choice, nearest, edges.probability)
        tracker = Tracker(state, self._first, group_starts(np.bincount(edges.source)), edges.observation, nearest)
        return optimistic, approximate, tracker

    def _optimistic_problem(
        self, edges: _Edges, choice: np.ndarray, similar: np.ndarray, similar_weight: np.ndarray
    ) -> Problem:
        """Splits each unexplored belief into as large a share of its similar belief as fits, and certainties.

        Claim: the split has the same mean as the belief, and the value is convex in the belief. So it cannot fall.
        """
        sizes = np.diff(self.start)
        largest_share = np.minimum.reduceat(self.weight / similar_weight, self.start[:-1])
        share = np.where(similar == _NO_MATCH, 0, largest_share)
        remainder = self.weight - share.repeat(sizes) * similar_weight

        split = np.flatnonzero(edges.target >= self.explored)
        copies = sizes[edges.target[split]]
        entries = concatenated_ranges(self.start[edges.target[split]], copies)
        to_similar = edges.probability * share[edges.target]
        to_certainties = edges.probability[split].repeat(copies) * remainder[entries]
        return self._problem(
            choice=np.append(choice, choice[split].repeat(copies)),
            target=np.append(similar[edges.target], self.position[entries]),
            probability=np.append(to_similar, to_certainties),
        )

    def _nearest_beliefs(self, similar: np.ndarray, similar_weight: np.ndarray) -> np.ndarray:
        """Returns for each belief its similar one or, if that is nearer, the certainty of its likeliest position."""
        owner = group_of_items(self.start)
        likeliest_entry = np.lexsort((-self.weight, owner))[self.start[:-1]]
        distance_to_certainty = 2 - 2 * self.weight[likeliest_entry]
        distance_to_similar = np.bincount(owner, np.abs(self.weight - similar_weight))
        use_similar = (similar != _NO_MATCH) & (distance_to_similar <= distance_to_certainty)
        return np.where(use_similar, similar, self.position[likeliest_entry])

    def _similar_beliefs(self) -> np.ndarray:
        """Returns for each belief a near explored one on the same positions, or `_NO_MATCH`."""
        explored = np.arange(self.explored)
        unexplored = np.arange(self.explored, self.count)
        similar = np.append(explored, self._match(explored, unexplored, resolution=0))

        # Only those that share their positions with an explored belief can have a nearer one.
        sought = unexplored[similar[unexplored] != _NO_MATCH]
        candidates = np.flatnonzero(np.diff(self.start[: self.explored + 1]) > 1)
        for resolution in _RESOLUTIONS:
            if len(sought) == 0:
                break
            match = self._match(candidates, sought, resolution)
            found = match != _NO_MATCH
            similar[sought[found]] = match[found]
            sought = sought[~found]
        return similar

    def _match(self, candidates: np.ndarray, sought: np.ndarray, resolution: int) -> np.ndarray:
        """Returns for each sought belief a candidate with the same weights in steps of 1 / resolution, or `_NO_MATCH`.

        A resolution of 0 compares only the positions.
        """

        def keys(beliefs: np.ndarray) -> list[bytes]:
            sizes = np.diff(self.start)[beliefs]
            entries = concatenated_ranges(self.start[beliefs], sizes)
            return _keys(group_starts(sizes), self.position[entries], np.rint(self.weight[entries] * resolution))

        candidate_of_key = dict(zip(keys(candidates), candidates.tolist(), strict=True))
        return np.array([candidate_of_key.get(key, _NO_MATCH) for key in keys(sought)], np.int64)

    def _problem(self, choice: np.ndarray, target: np.ndarray, probability: np.ndarray) -> Problem:
        """Builds the decision problem on the explored beliefs that has the given edges.

        Args:
            choice: int [edge], the pair of a belief and an action from which it leads.
            target: int [edge], the explored belief to which it leads.
            probability: [edge]. Edges without a positive one are left out.
        """
        base = self.product.problem
        belief_start = self.start[: self.explored + 1]
        rows = base.dynamics.rows[self.position[belief_start[:-1]]]
        possible = np.flatnonzero(probability > 0)
        possible = possible[np.argsort(choice[possible], kind="stable")]
        outcome_start = group_starts(np.bincount(choice[possible]))
        dynamics = make_dynamics(rows, np.ones(len(rows)), outcome_start, target[possible], probability[possible])

        # An action's reward under a belief is the mean of its rewards in the belief's positions.
        position = self.position[: belief_start[-1]]
        action_counts = base.dynamics.rows[position]
        return mix_cells(
            base,
            dynamics,
            start=np.bincount(self._first, self._first_probability, len(rows)),
            new_cell=concatenated_ranges(dynamics.cell_start[group_of_items(belief_start)], action_counts),
            old_cell=concatenated_ranges(base.dynamics.cell_start[position], action_counts),
            weight=self.weight[: belief_start[-1]].repeat(action_counts),
        )


def _keys(start: np.ndarray, position: np.ndarray, code: np.ndarray) -> list[bytes]:
    """Returns a dictionary key for each belief, from its positions and an integer code for each weight."""
    entries = np.column_stack([position, code]).astype(np.int64)
    data = entries.tobytes()
    offsets = (2 * entries.itemsize * start).tolist()
    return [data[begin:end] for begin, end in pairwise(offsets)]
