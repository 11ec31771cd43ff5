"""Merges the positions of a controller that behave alike, by refining a partition until it is stable (Moore, 1956)."""

from typing import NamedTuple

import numpy as np

from gamelang.model.controller import Controller
from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts
from gamelang.model.hashing import hash_rows
from gamelang.support import progress

# Work is counted in edges visited.
_MOST_WORK = 3 * 10**7  # a long chain takes a round for each link, and is left as it is past this
_QUICK_WORK = 10**6  # this much is finished even when a time limit has passed
_WORK_PER_ROUND = 1000  # the overhead of a round, however few edges there are


class _Edges(NamedTuple):
    """A controller's edges, sorted by source and then by outcome. Each field is an array [edge]."""

    source: np.ndarray
    outcome: np.ndarray
    target: np.ndarray
    probability: np.ndarray


def minimise_controller(controller: Controller) -> Controller:
    """Returns a controller that plays the same way, with one position for each group of positions that behave alike.

    Its nodes are numbered within each state, in the order of the positions.
    """
    representatives, group = _partition(controller)
    edge_counts = np.diff(controller.edge_start)[representatives]
    kept_edges = concatenated_ranges(controller.edge_start[representatives], edge_counts)
    edges = _merge_parallel_edges(
        _Edges(
            source=group_of_items(group_starts(edge_counts)),
            outcome=controller.edge_outcome[kept_edges],
            target=group[controller.edge_target[kept_edges]],
            probability=controller.edge_probability[kept_edges],
        )
    )
    state = controller.state[representatives]
    return Controller(
        seat=controller.seat,
        state=state,
        node=_number_within_states(state),
        start=np.bincount(group, controller.start),
        policy=controller.policy[representatives],
        edge_start=group_starts(np.bincount(edges.source, minlength=len(representatives))),
        edge_outcome=edges.outcome,
        edge_target=edges.target.astype(np.int64),
        edge_probability=edges.probability,
    )


def _partition(controller: Controller) -> tuple[np.ndarray, np.ndarray]:
    """Groups the positions that behave alike. Behaviours are compared by 64-bit hashes.

    At first, a group is the positions with the same state and policy. Each round splits the groups whose positions have
    edges to different groups. If the work runs out first, every position is left in a group of its own.

    Returns:
        The first position of each group, in ascending order, and the group of each position.
    """
    policy_bits = (controller.policy + 0.0).view(np.int64)  # adding 0 turns -0.0 into 0.0
    behaviour = hash_rows(controller.state, *policy_bits.T)
    source = group_of_items(controller.edge_start)
    most_rounds = _MOST_WORK // (len(source) + _WORK_PER_ROUND)
    group_count = 0
    with progress.task("merging nodes that behave alike") as report:
        for rounds_done in range(most_rounds):
            _, first, group = np.unique(behaviour, return_index=True, return_inverse=True)
            if len(first) in (group_count, len(group)):  # nothing was split, or nothing is left to split
                rank = np.argsort(np.argsort(first))
                return np.sort(first), rank[group]
            if rounds_done * len(source) > _QUICK_WORK:
                report(rounds_done / most_rounds)
            group_count = len(first)
            edges = _Edges(source, controller.edge_outcome, group[controller.edge_target], controller.edge_probability)
            behaviour = _hash_behaviour(group, _merge_parallel_edges(edges))
    return np.arange(len(behaviour)), np.arange(len(behaviour))


def _hash_behaviour(group: np.ndarray, edges: _Edges) -> np.ndarray:
    """Hashes each position's group together with the set of its edges, whose targets are groups."""
    edge_hashes = hash_rows(edges.outcome, edges.target, edges.probability.view(np.int64))
    first_edge = np.searchsorted(edges.source, np.arange(len(group)))
    return hash_rows(group, np.add.reduceat(edge_hashes, first_edge))


def _merge_parallel_edges(edges: _Edges) -> _Edges:
    """Replaces the edges that share a source, an outcome and a target with one, which has their total probability."""
    source, outcome, target, probability = edges
    starts_outcome = np.concatenate([[True], (np.diff(source) != 0) | (np.diff(outcome) != 0)])
    if starts_outcome.all():
        return edges

    # Sorting by target within each outcome leaves `source` and `outcome` as they are.
    order = np.argsort(np.cumsum(starts_outcome) * (int(target.max()) + 1) + target, kind="stable")
    target = target[order]
    starts_target = np.concatenate([[True], np.diff(target) != 0])
    first = np.flatnonzero(starts_outcome | starts_target)
    total = np.add.reduceat(probability[order], first)

    # An outcome's only edge gets exactly 1, so that rounding in the sum does not tell positions apart.
    is_only_edge = starts_outcome[first] & np.append(starts_outcome[first[1:]], True)
    return _Edges(source[first], outcome[first], target[first], np.where(is_only_edge, 1.0, total))


def _number_within_states(state: np.ndarray) -> np.ndarray:
    """Numbers the positions of each state from 0, in their order: the states [4, 2, 4] give [0, 0, 1]."""
    order = np.argsort(state, kind="stable")
    sorted_state = state[order]
    node = np.empty_like(state)
    node[order] = np.arange(len(state)) - np.searchsorted(sorted_state, sorted_state)
    return node
