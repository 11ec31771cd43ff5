"""Best responses when P2's node is hidden, by induction over what P1 can know.

A *belief* is a distribution over positions, given all that P1 has seen. Beliefs are explored breadth first. Where
there are finitely many, as in an episode that starts afresh, they form a decision problem that is solved exactly.
Otherwise each unexplored belief is replaced in two ways:

- by a lottery over explored beliefs with the same mean. That tells P1 more than it knows, so it gives an upper bound;
- by the nearest explored belief. That gives a policy that P1 can really play, which is then evaluated.
"""

from itertools import pairwise

import numpy as np

from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts, make_dynamics
from gamelang.model.hashing import quantise
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem, mixed
from gamelang.solvers.product import Product, Tracker

_RESOLUTIONS = (2**30, 2**20, 2**14, 2**10, 2**7, 2**5, 2**3, 2)
_TERMS_PER_BATCH = 200_000


class Beliefs:
    """Belief n puts `weight` on `position`, over `start[n]` up to `start[n + 1]`. The first ones are certainties."""

    def __init__(self, product: Product) -> None:
        self.product, self.explored = product, 0
        self.start, self.position, self.weight = np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0)
        self._numbers: dict[bytes, int] = {}
        self._edges: list[tuple[np.ndarray, ...]] = []  # belief, appearance, probability, next belief
        self._rounding_error = 4 * EPSILON  # the greatest relative error in a weight
        initial = product.problem.start
        self._add(np.arange(len(initial)), np.arange(len(initial)), np.ones(len(initial)))
        possible = np.flatnonzero(initial)
        possible = possible[np.argsort(product.state[possible], kind="stable")]
        self._first, self._first_probability, _ = self._add(product.state[possible], possible, initial[possible])
        self.roots = self.count

    @property
    def count(self) -> int:
        return len(self.start) - 1

    @property
    def moves(self) -> int:
        """How many transitions leave the positions of the explored beliefs, counted once for each belief."""
        dynamics = self.product.problem.dynamics
        sizes = np.diff(dynamics.outcome_start[dynamics.cell_start])
        return int(sizes[self.position[: self.start[self.explored]]].sum())

    @property
    def error(self) -> float:
        """How far rounding in the beliefs can move a value, as a share of its range.

        A chain's long-run frequencies are ratios of sums of products of at most n transition probabilities.
        """
        return 4 * self._rounding_error * len(self.weight)

    def explore(self, goal: int) -> bool:
        """Explores one more batch, and says whether `goal` beliefs beyond the first are still to be reached."""
        dynamics = self.product.problem.dynamics
        outcome_start = dynamics.outcome_start[dynamics.cell_start]
        first, last = self.explored, min(self.count, self.roots + goal)
        position = self.position[self.start[first] : self.start[last]]
        sizes = outcome_start[position + 1] - outcome_start[position]
        work = group_starts(sizes)[self.start[first : last + 1] - self.start[first]]
        last = min(last, first + int(np.searchsorted(work, _TERMS_PER_BATCH)))
        if first >= last:
            return False
        entries = np.arange(self.start[first], self.start[last])
        sizes = sizes[: len(entries)]
        outcomes = concatenated_ranges(outcome_start[position[: len(entries)]], sizes)
        source = (first + group_of_items(self.start[first : last + 1])).repeat(sizes)
        looks, target = self.product.looks[outcomes], dynamics.successor[outcomes]
        mass = np.maximum(self.weight[entries].repeat(sizes) * dynamics.probability[outcomes], 1e-300)
        order = np.lexsort((target, looks, source))
        sighting = source * len(self.product.game.dynamics.successor) + looks
        reached, probability, leaders = self._add(sighting[order], target[order], mass[order])
        self._edges.append((source[order[leaders]], looks[order[leaders]], probability, reached))
        self.explored = last
        return True

    def _add(self, kind: np.ndarray, position: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each run of equal `kind`, sorted by position, is a belief. Gives its number, mass and first index."""
        distinct = np.flatnonzero((np.diff(kind, prepend=-1) != 0) | (np.diff(position, prepend=-1) != 0))
        position, mass = position[distinct], np.add.reduceat(mass, distinct)
        first = np.flatnonzero(np.diff(kind[distinct], prepend=-1))
        sizes, total = np.diff(first, append=len(mass)), np.add.reduceat(mass, first)
        weight = mass / total.repeat(sizes)
        known = self._numbers
        number = np.array(
            [known.setdefault(key, len(known)) for key in _keys(group_starts(sizes), position, quantise(weight))]
        )
        numbers, example = np.unique(number, return_index=True)
        fresh = example[numbers >= self.count]
        entries = concatenated_ranges(first[fresh], sizes[fresh])
        self.start = np.append(self.start, self.start[-1] + np.cumsum(sizes[fresh]))
        self.position = np.append(self.position, position[entries])
        self.weight = np.append(self.weight, weight[entries])
        kept = self.weight[concatenated_ranges(self.start[number], sizes)]
        self._rounding_error = max(self._rounding_error, float(np.abs(kept / weight - 1).max()))
        return number, total, distinct[first]

    def close(self) -> tuple[Problem, Problem, Tracker]:
        """The optimistic problem, the approximate one, and how the latter's beliefs follow what P1 sees."""
        source, looks, probability, reached = map(np.concatenate, zip(*self._edges, strict=True))
        game_dynamics, owner = self.product.game.dynamics, group_of_items(self.start)
        state = self.product.state[self.position[self.start[: self.explored]]]
        cell = group_of_items(game_dynamics.outcome_start)[looks] - game_dynamics.cell_start[state[source]]
        choice = group_starts(game_dynamics.rows[state])[source] + cell // game_dynamics.columns[state[source]]

        # Each belief is `share` of a like one, and for the rest a lottery over certainties.
        like, sizes = self._similar(), np.diff(self.start)
        like_weight = self.weight[
            concatenated_ranges(self.start[np.where(like < 0, np.arange(self.count), like)], sizes)
        ]
        share = np.where(like < 0, 0, np.minimum.reduceat(self.weight / like_weight, self.start[:-1]))
        rest = self.weight - share[owner] * like_weight
        split = np.flatnonzero(reached >= self.explored)
        entries, copies = concatenated_ranges(self.start[reached[split]], sizes[reached[split]]), sizes[reached[split]]
        optimistic = self._problem(
            np.append(choice, choice[split].repeat(copies)),
            np.append(like[reached], self.position[entries]),
            np.append(probability * share[reached], probability[split].repeat(copies) * rest[entries]),
        )

        likeliest = np.lexsort((-self.weight, owner))[self.start[:-1]]
        distance = np.where(like < 0, np.inf, np.bincount(owner, np.abs(self.weight - like_weight)))
        nearest = np.where(distance <= 2 - 2 * self.weight[likeliest], like, self.position[likeliest])[reached]
        tracker = Tracker(state, self._first, group_starts(np.bincount(source)), looks, nearest)
        return optimistic, self._problem(choice, nearest, probability), tracker

    def _similar(self) -> np.ndarray:
        """For each belief, a near explored one on the same positions, or -1."""
        like = np.arange(self.count)
        like[self.explored :] = self._matches(like[: self.explored], like[self.explored :], 0)
        # Only those that share their positions with an explored belief can have a nearer one.
        lost = self.explored + np.flatnonzero(like[self.explored :] >= 0)
        candidates = np.flatnonzero(np.diff(self.start[: self.explored + 1]) > 1)
        for resolution in _RESOLUTIONS:
            if len(lost):
                found = self._matches(candidates, lost, resolution)
                like[lost[found >= 0]] = found[found >= 0]
                lost = lost[found < 0]
        return like

    def _matches(self, candidates: np.ndarray, sought: np.ndarray, resolution: int) -> np.ndarray:
        """For each sought belief, a candidate with the same weights in steps of 1 / `resolution`, or -1.

        A resolution of 0 compares only the positions.
        """

        def keys(beliefs: np.ndarray) -> list[bytes]:
            sizes = np.diff(self.start)[beliefs]
            entries = concatenated_ranges(self.start[beliefs], sizes)
            return _keys(group_starts(sizes), self.position[entries], np.rint(self.weight[entries] * resolution))

        known = dict(zip(keys(candidates), candidates.tolist(), strict=True))
        return np.array([known.get(key, -1) for key in keys(sought)], np.int64)

    def _problem(self, choice: np.ndarray, target: np.ndarray, probability: np.ndarray) -> Problem:
        base, entries = self.product.problem, self.start[self.explored]
        position, rows = self.position[:entries], base.dynamics.rows[self.position[self.start[: self.explored]]]
        kept = np.flatnonzero(probability > 0)
        kept = kept[np.argsort(choice[kept], kind="stable")]
        outcome_start = group_starts(np.bincount(choice[kept]))
        dynamics = make_dynamics(rows, np.ones(len(rows)), outcome_start, target[kept], probability[kept])
        counts = base.dynamics.rows[position]
        cells = concatenated_ranges(dynamics.cell_start[group_of_items(self.start[: self.explored + 1])], counts)
        base_cells, weight = (
            concatenated_ranges(base.dynamics.cell_start[position], counts),
            self.weight[:entries].repeat(counts),
        )
        start = np.bincount(self._first, self._first_probability, len(rows))
        return mixed(base, dynamics, start, cells, base_cells, weight)


def _keys(start: np.ndarray, position: np.ndarray, code: np.ndarray) -> list[bytes]:
    packed, cuts = np.column_stack([position, code]).astype(np.int64).tobytes(), (16 * start).tolist()
    return [packed[begin:end] for begin, end in pairwise(cuts)]
