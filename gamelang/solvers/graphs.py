"""What a game's transitions allow, whatever their probabilities: components and attractors."""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics, group_of_items
from gamelang.support.jit import kernel

_WORK_PER_CALL = 2 * 10**7


class Incoming(NamedTuple):
    """The transitions, reversed: the cells that may lead to state s are `cell[start[s]:start[s + 1]]`."""

    start: np.ndarray
    cell: np.ndarray
    owner: np.ndarray  # [cell]: its state


class Attractor(NamedTuple):
    """A set of states that grows backwards. Cells come in groups, and a group is *hit* once one of its cells may lead
    into the set. A state joins when enough of its groups are hit."""

    group: np.ndarray  # [cell], or -1 for a cell that does not count
    via: np.ndarray  # [group]: the cell that hit it, or -1
    missing: np.ndarray  # [state]: how many more groups must be hit; at most 0 for members
    members: np.ndarray  # [state]: in order of joining


def incoming(dynamics: Dynamics) -> Incoming:
    start = np.zeros(len(dynamics.rows) + 1, np.int64)
    np.cumsum(np.bincount(dynamics.successor, minlength=len(dynamics.rows)), out=start[:-1])
    start[-1] = len(dynamics.successor)
    cell = np.empty(len(dynamics.successor), np.int32)
    _reverse(dynamics, start, cell)
    return Incoming(start, cell, group_of_items(dynamics.cell_start).astype(np.int32))


@kernel
def _reverse(dynamics: Dynamics, end: np.ndarray, sources: np.ndarray) -> None:
    for cell in range(len(dynamics.outcome_start) - 2, -1, -1):
        for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
            end[dynamics.successor[outcome]] -= 1
            sources[end[dynamics.successor[outcome]]] = cell


def empty_attractor(group: np.ndarray, needed: np.ndarray) -> Attractor:
    via = np.full(int(group.max()) + 1, -1, np.int32)
    return Attractor(group.astype(np.int32), via, needed.astype(np.int64), np.empty(len(needed), np.int64))


@kernel
def extend_attractor(graph: Incoming, attractor: Attractor, size: int, seeds: np.ndarray) -> tuple[int, int]:
    """Adds each of `seeds` in turn to an attractor of `size` members, with all that it draws in.

    Returns the new size, and the size before the last seed that was not yet a member.
    """
    start, sources, owner = graph
    group, via, missing, members = attractor
    done = before = size
    for seed in seeds:
        if missing[seed] > 0:
            missing[seed], members[size], before = 0, seed, size
            size += 1
        while done < size:
            for index in range(start[members[done]], start[members[done] + 1]):
                cell = sources[index]
                if group[cell] >= 0 and missing[owner[cell]] > 0 and via[group[cell]] < 0:
                    via[group[cell]] = cell
                    missing[owner[cell]] -= 1
                    if missing[owner[cell]] == 0:
                        members[size] = owner[cell]
                        size += 1
            done += 1
    return size, before


def spreading(
    graph: Incoming, attractor: Attractor, seeds: np.ndarray, enough: int, stop_at_failure: bool = False
) -> np.ndarray:
    """A mask of the `seeds` that, each alone in the empty `attractor`, would draw in at least `enough` states.

    A seed passes as soon as it draws in one that has passed, so in a good order most take next to no time.
    """
    states, position = len(attractor.missing), 0
    passed, scratch = np.zeros(states, bool), (np.full(len(attractor.via), -1, np.int32), np.full((3, states), -1))
    while position < len(seeds):
        position = _spread(graph, attractor, seeds, position, enough, stop_at_failure, passed, *scratch)
    return passed


@kernel
def _spread(
    graph: Incoming,
    attractor: Attractor,
    seeds: np.ndarray,
    position: int,
    enough: int,
    stop_at_failure: bool,
    passed: np.ndarray,
    hit_by: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Works on from `seeds[position]` for a bounded time, and returns how far it got. Marks name the seed."""
    (start, sources, owner), group = graph, attractor.group
    seen_by, missing, members = scratch[0], scratch[1], scratch[2]
    work = 0
    while position < len(seeds) and work < _WORK_PER_CALL:
        seed = seeds[position]
        members[0], seen_by[seed], missing[seed], done, size = seed, seed, 0, 0, 1
        while done < size < enough and not passed[seed]:
            for index in range(start[members[done]], start[members[done] + 1]):
                cell, state = sources[index], owner[sources[index]]
                work += 1
                if seen_by[state] != seed:
                    seen_by[state], missing[state] = seed, attractor.missing[state]
                if hit_by[group[cell]] != seed:
                    hit_by[group[cell]] = seed
                    missing[state] -= 1
                    if missing[state] == 0:
                        passed[seed] |= passed[state]
                        members[size] = state
                        size += 1
            done += 1
        passed[seed] |= size >= enough
        position = len(seeds) if stop_at_failure and not passed[seed] else position + 1
    return position


@kernel
def breadth_first(dynamics: Dynamics) -> np.ndarray:
    """All states, nearest to state 0 first."""
    states = len(dynamics.rows)
    order, seen, size = np.empty(states, np.int64), np.zeros(states, np.int64), 0
    for root in range(states):
        done = size
        if not seen[root]:
            order[size], seen[root] = root, 1
            size += 1
        while done < size:
            first, last = dynamics.cell_start[order[done]], dynamics.cell_start[order[done] + 1]
            for outcome in range(dynamics.outcome_start[first], dynamics.outcome_start[last]):
                if not seen[dynamics.successor[outcome]]:
                    order[size], seen[dynamics.successor[outcome]] = dynamics.successor[outcome], 1
                    size += 1
            done += 1
    return order


@kernel
def reachable_states(dynamics: Dynamics, first: np.ndarray) -> np.ndarray:
    """A mask of the states that some play can reach from those of the mask `first`."""
    seen = first.copy()
    queue = np.empty(len(first), np.int64)
    size = 0
    for state in range(len(first)):
        if first[state]:
            queue[size] = state
            size += 1
    done = 0
    while done < size:
        begin = dynamics.outcome_start[dynamics.cell_start[queue[done]]]
        end = dynamics.outcome_start[dynamics.cell_start[queue[done] + 1]]
        for outcome in range(begin, end):
            successor = dynamics.successor[outcome]
            if not seen[successor]:
                seen[successor] = True
                queue[size] = successor
                size += 1
        done += 1
    return seen


@kernel
def strong_components(dynamics: Dynamics, usable: np.ndarray) -> np.ndarray:
    """Each state's strongly connected component, through the outcomes of the mask `usable` (Tarjan's algorithm)."""
    states, successor = len(dynamics.rows), dynamics.successor
    component, rank, low = np.empty(states, np.int64), np.zeros(states, np.int64), np.empty(states, np.int64)
    path, waiting, cursor = np.empty(states, np.int64), np.empty(states, np.int64), np.empty(states, np.int64)
    seen = found = held = 0
    for root in range(states):
        path[0], depth = root, 1 if rank[root] == 0 else 0
        while depth:
            state = path[depth - 1]
            if rank[state] == 0:
                seen += 1
                rank[state] = low[state] = seen
                waiting[held], cursor[state] = state, dynamics.outcome_start[dynamics.cell_start[state]]
                held += 1
            outcome, end = cursor[state], dynamics.outcome_start[dynamics.cell_start[state + 1]]
            while outcome < end and not (usable[outcome] and rank[successor[outcome]] == 0):
                if usable[outcome]:
                    low[state] = min(low[state], low[successor[outcome]])
                outcome += 1
            cursor[state] = outcome
            if outcome < end:
                path[depth] = successor[outcome]
                depth += 1
                continue
            depth -= 1
            if low[state] == rank[state]:
                while low[state] <= states:
                    held -= 1
                    component[waiting[held]], low[waiting[held]] = found, states + 1
                found += 1
    return component


def leaving_cells(dynamics: Dynamics, component: np.ndarray) -> np.ndarray:
    """A mask of the cells that may lead out of their state's component."""
    component = component.astype(np.int32)
    source = component.repeat(np.diff(dynamics.outcome_start[dynamics.cell_start]))
    return np.logical_or.reduceat(component[dynamics.successor] != source, dynamics.outcome_start[:-1])


def end_components(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
    """The maximal sets within which play can stay and move freely for ever.

    Returns a component for each state, and a mask of the cells that stay. A state with no such cell is alone.
    """
    staying = np.ones(len(dynamics.outcome_start) - 1, bool)
    graph = None
    while True:
        component = strong_components(dynamics, staying.repeat(np.diff(dynamics.outcome_start)))
        if not component.any():
            return component, staying
        leaving = staying & leaving_cells(dynamics, component)
        if not leaving.any():
            return component, staying
        staying &= ~leaving
        # States that cannot stay take with them every cell that leads to them.
        graph = graph or incoming(dynamics)
        counts = np.add.reduceat(staying, dynamics.cell_start[:-1], dtype=np.int64)
        doomed = empty_attractor(np.where(staying, np.arange(len(staying)), -1), np.maximum(counts, 1))
        extend_attractor(graph, doomed, 0, np.flatnonzero(counts == 0))
        staying[np.flatnonzero(doomed.via >= 0)] = False
