"""Merges the positions of a controller that behave alike, by refining a partition until it is stable (Moore, 1956)."""

import numpy as np

from gamelang.model.controller import Controller
from gamelang.model.dynamics import concatenated_ranges, group_of_items, group_starts
from gamelang.model.hashing import hash_rows
from gamelang.support import progress

_MOST_WORK = 3 * 10**7  # a long chain takes a round for each link, and is left as it is past this
_QUICK_WORK = 10**6  # this much is finished even when a time limit has passed


def minimise_controller(controller: Controller) -> Controller:
    """Its nodes are numbered within each state, in the order of the positions."""
    kept, group = _groups(controller)
    counts = np.diff(controller.edge_start)[kept]
    edges = concatenated_ranges(controller.edge_start[kept], counts)
    source, outcome, target, probability = _merged(
        group_of_items(group_starts(counts)),
        controller.edge_outcome[edges],
        group[controller.edge_target[edges]],
        controller.edge_probability[edges],
    )
    state = controller.state[kept]
    by_state, node = np.argsort(state, kind="stable"), np.empty_like(state)
    node[by_state] = np.arange(len(state)) - np.searchsorted(state[by_state], state[by_state])
    return Controller(
        seat=controller.seat,
        state=state,
        node=node,
        start=np.bincount(group, controller.start),
        policy=controller.policy[kept],
        edge_start=group_starts(np.bincount(source, minlength=len(kept))),
        edge_outcome=outcome,
        edge_target=target.astype(np.int64),
        edge_probability=probability,
    )


def _groups(controller: Controller) -> tuple[np.ndarray, np.ndarray]:
    """The first position of each group, and each position's group. Behaviours are compared by 64-bit hashes."""
    policy = (controller.policy + 0.0).view(np.int64)
    behaviour = hash_rows(controller.state, *policy.T)
    source = group_of_items(controller.edge_start)
    rounds = _MOST_WORK // (len(source) + 1000)
    count = 0
    with progress.task("merging nodes that behave alike") as report:
        for done in range(rounds):
            _, first, group = np.unique(behaviour, return_index=True, return_inverse=True)
            if len(first) in (count, len(group)):
                return np.sort(first), np.argsort(np.argsort(first))[group]
            if done * len(source) > _QUICK_WORK:
                report(done / rounds)
            count = len(first)
            targets = group[controller.edge_target]
            edges = _merged(source, controller.edge_outcome, targets, controller.edge_probability)
            each = hash_rows(edges[1], edges[2], edges[3].view(np.int64))
            behaviour = hash_rows(group, np.add.reduceat(each, np.searchsorted(edges[0], np.arange(len(group)))))
    return np.arange(len(behaviour)), np.arange(len(behaviour))


def _merged(
    source: np.ndarray, outcome: np.ndarray, target: np.ndarray, probability: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Edges, sorted by source and outcome, with those that also share a target added up."""
    new_outcome = np.concatenate([[True], (np.diff(source) != 0) | (np.diff(outcome) != 0)])
    if new_outcome.all():
        return source, outcome, target, probability
    order = np.argsort(np.cumsum(new_outcome) * (int(target.max()) + 1) + target, kind="stable")
    first = np.flatnonzero(new_outcome | np.concatenate([[True], np.diff(target[order]) != 0]))
    alone = new_outcome[first] & np.append(new_outcome[first[1:]], True)
    return (
        source[first],
        outcome[first],
        target[order][first],
        np.where(alone, 1.0, np.add.reduceat(probability[order], first)),
    )
