"""Graph searches on the transitions of a game: attractors, reachable states, and strong and end components.

They depend only on which outcomes are possible, so no rounding is involved.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import Dynamics, group_of_items
from gamelang.support.jit import helper, kernel

_WORK_PER_CALL = 2 * 10**7  # transitions to follow between two chances for Ctrl-C


class Incoming(NamedTuple):
    """The transitions, reversed.

    Attributes:
        start: int64 [state + 1].
        cell: int32 [outcome]. The cells that may lead to state s are `cell[start[s]:start[s + 1]]`.
        owner: int32 [cell], the state in which the cell is played.
    """

    start: np.ndarray
    cell: np.ndarray
    owner: np.ndarray


class Attractor(NamedTuple):
    """A set of states that grows backwards along the transitions.

    The cells of each state come in groups. A group is *hit* once one of its cells may lead into the set, and a state
    joins once enough of its groups are hit. For example, let each of P2's actions be a group, and require all groups.
    Then the members are the states from which P1 can reach the first member with positive probability.

    Attributes:
        group: int32 [cell], its group, or -1 for a cell that does not count.
        via: int32 [group], the cell by which it was hit, or -1.
        missing: int64 [state], how many more groups must be hit. It is at most 0 for a member.
        members: int64 [state]. It starts with the members, in the order in which they joined.
    """

    group: np.ndarray
    via: np.ndarray
    missing: np.ndarray
    members: np.ndarray


def incoming(dynamics: Dynamics) -> Incoming:
    """Reverses the transitions, by a counting sort."""
    states = len(dynamics.rows)
    start = np.zeros(states + 1, np.int64)
    np.cumsum(np.bincount(dynamics.successor, minlength=states), out=start[:-1])
    start[-1] = len(dynamics.successor)
    cell = np.empty(len(dynamics.successor), np.int32)
    _list_incoming_cells(dynamics, start, cell)
    return Incoming(start, cell, group_of_items(dynamics.cell_start).astype(np.int32))


@kernel
def _list_incoming_cells(dynamics: Dynamics, cursor: np.ndarray, sources: np.ndarray) -> None:
    """Fills each state's part of `sources` backwards, which moves its `cursor` from the part's end to its start."""
    for cell in range(len(dynamics.outcome_start) - 2, -1, -1):
        for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
            successor = dynamics.successor[outcome]
            cursor[successor] -= 1
            sources[cursor[successor]] = cell


def empty_attractor(group: np.ndarray, needed: np.ndarray) -> Attractor:
    """Returns an attractor without members.

    Args:
        group: int [cell], its group, or -1 for a cell that does not count.
        needed: int [state], how many of its groups must be hit for the state to join.
    """
    return Attractor(
        group=group.astype(np.int32),
        via=np.full(int(group.max()) + 1, -1, np.int32),
        missing=needed.astype(np.int64),
        members=np.empty(len(needed), np.int64),
    )


@kernel
def extend_attractor(graph: Incoming, attractor: Attractor, size: int, seeds: np.ndarray) -> tuple[int, int]:
    """Adds each seed in turn to an attractor, together with all the states that then join.

    Claim: afterwards no state outside has enough groups hit, and each `via` leads to a state that joined earlier than
    its own. Each transition is followed at most once.

    Args:
        graph: The reversed transitions.
        attractor: It is changed in place.
        size: How many members it has.
        seeds: int64, the states to add.

    Returns:
        The new size, and the size before the last seed that was not yet a member.
    """
    start, sources, owner = graph
    group, via, missing, members = attractor
    processed = size
    size_before_seed = size
    for seed in seeds:
        if missing[seed] > 0:
            size_before_seed = size
            missing[seed] = 0
            members[size] = seed
            size += 1
        while processed < size:
            member = members[processed]
            processed += 1
            for index in range(start[member], start[member + 1]):
                cell = sources[index]
                state = owner[cell]
                if group[cell] >= 0 and missing[state] > 0 and via[group[cell]] < 0:
                    via[group[cell]] = cell
                    missing[state] -= 1
                    if missing[state] == 0:
                        members[size] = state
                        size += 1
    return size, size_before_seed


class _Trials(NamedTuple):
    """Work space for growing an attractor from one seed after another.

    Marks name the seed that made them, so that nothing needs clearing between seeds.
    """

    passed: np.ndarray  # bool [state]: whether its attractor is known to be large enough
    hit_by: np.ndarray  # int32 [group]: the last seed whose attractor hit it
    seen_by: np.ndarray  # int64 [state]: the last seed for which `missing` was set
    missing: np.ndarray  # int64 [state]: as in `Attractor`
    members: np.ndarray  # int64 [state]: as in `Attractor`


def seeds_with_large_attractors(
    graph: Incoming, attractor: Attractor, seeds: np.ndarray, enough: int, stop_at_failure: bool = False
) -> np.ndarray:
    """Finds the seeds that, each on its own, have an attractor of at least `enough` states.

    Args:
        graph: The reversed transitions.
        attractor: An empty one in which every cell has a group. It is not changed.
        seeds: int64, the states to try. Most take next to no time if each is near an earlier one that passed.
        enough: The size that an attractor must reach.
        stop_at_failure: Whether to skip the seeds after the first that fails.

    Returns:
        bool [state], true for the seeds that passed.
    """
    states = len(attractor.missing)
    trials = _Trials(
        passed=np.zeros(states, bool),
        hit_by=np.full(len(attractor.via), -1, np.int32),
        seen_by=np.full(states, -1),
        missing=np.full(states, -1),
        members=np.full(states, -1),
    )
    position = 0
    while position < len(seeds):
        position = _try_seeds(graph, attractor, trials, seeds, position, enough, stop_at_failure)
    return trials.passed


@kernel
def _try_seeds(
    graph: Incoming,
    attractor: Attractor,
    trials: _Trials,
    seeds: np.ndarray,
    position: int,
    enough: int,
    stop_at_failure: bool,
) -> int:
    """Tries the seeds from `position` on, for a bounded time. Returns the position at which to resume.

    Claim: an attractor contains the attractor of each of its members. So a seed passes as soon as a state that has
    passed joins its attractor.
    """
    start, sources, owner = graph
    passed, hit_by, seen_by, missing, members = trials
    group = attractor.group
    work = 0
    while position < len(seeds) and work < _WORK_PER_CALL:
        seed = seeds[position]
        members[0] = seed
        seen_by[seed] = seed
        missing[seed] = 0
        size = 1
        processed = 0
        while processed < size < enough and not passed[seed]:
            member = members[processed]
            processed += 1
            for index in range(start[member], start[member + 1]):
                cell = sources[index]
                state = owner[cell]
                work += 1
                if seen_by[state] != seed:
                    seen_by[state] = seed
                    missing[state] = attractor.missing[state]
                if hit_by[group[cell]] != seed:
                    hit_by[group[cell]] = seed
                    missing[state] -= 1
                    if missing[state] == 0:
                        passed[seed] |= passed[state]
                        members[size] = state
                        size += 1
        passed[seed] |= size >= enough
        if stop_at_failure and not passed[seed]:
            return len(seeds)
        position += 1
    return position


@kernel
def breadth_first_order(dynamics: Dynamics) -> np.ndarray:
    """Lists all states, those nearest to state 0 first. The search restarts at each state that it has not reached."""
    states = len(dynamics.rows)
    order = np.empty(states, np.int64)
    seen = np.zeros(states, np.int64)
    size = 0
    processed = 0
    for root in range(states):
        if not seen[root]:
            seen[root] = 1
            order[size] = root
            size += 1
        while processed < size:
            begin, end = _outcomes_of_state(dynamics.cell_start, dynamics.outcome_start, order[processed])
            processed += 1
            for outcome in range(begin, end):
                successor = dynamics.successor[outcome]
                if not seen[successor]:
                    seen[successor] = 1
                    order[size] = successor
                    size += 1
    return order


@kernel
def reachable_states(dynamics: Dynamics, first: np.ndarray) -> np.ndarray:
    """Returns a mask of the states that some play can reach from the states of the mask `first`."""
    seen = np.empty(len(first), np.bool_)
    queue = np.empty(len(first), np.int64)
    size = 0
    for state in range(len(first)):
        seen[state] = first[state]
        if first[state]:
            queue[size] = state
            size += 1

    processed = 0
    while processed < size:
        begin, end = _outcomes_of_state(dynamics.cell_start, dynamics.outcome_start, queue[processed])
        processed += 1
        for outcome in range(begin, end):
            successor = dynamics.successor[outcome]
            if not seen[successor]:
                seen[successor] = True
                queue[size] = successor
                size += 1
    return seen


@helper
def _outcomes_of_state(cell_start: np.ndarray, outcome_start: np.ndarray, state: int) -> tuple[int, int]:
    """Returns the range that holds the outcomes of all cells of a state."""
    return outcome_start[cell_start[state]], outcome_start[cell_start[state + 1]]


def strong_components(dynamics: Dynamics, usable: np.ndarray) -> np.ndarray:
    """Finds the strongly connected components.

    Args:
        dynamics: The transitions.
        usable: bool [outcome], true for the outcomes that count as edges.

    Returns:
        int64 [state], the number of its component, from 0. A component leads only to those with lower numbers.
    """
    component, _ = depth_first_search(dynamics, usable, np.ones(len(dynamics.rows), bool))
    return component


@kernel
def depth_first_search(dynamics: Dynamics, usable: np.ndarray, included: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds strongly connected components, by Tarjan's algorithm without recursion.

    Claim: when the search leaves a state whose low link is its own rank, that state and those above it on the stack
    form one component.

    Args:
        dynamics: The transitions.
        usable: bool [outcome], true for the outcomes that count as edges.
        included: bool [state], the states to search.

    Returns:
        int64 [state], its component as for `strong_components`, or -1 if it is not included; and the included states,
        in the order in which the search left them (postorder).
    """
    states = len(dynamics.rows)
    successor = dynamics.successor
    finished = states + 1  # the low link of a state with a component: above every rank, so it lowers no other
    component = np.empty(states, np.int64)
    postorder = np.empty(states, np.int64)
    low_link = np.empty(states, np.uint32)  # the least rank on the stack that the state is known to reach, or 0
    for state in range(states):
        component[state] = -1
        low_link[state] = 0 if included[state] else finished
    stack = np.empty(states, np.uint32)  # the discovered states that have no component yet

    # From the root to the state that is being searched: the state, its rank in the order of discovery, and the outcome
    # at which its search resumes.
    path = np.empty(states, np.int64)
    rank = np.empty(states, np.int64)
    next_outcome = np.empty(states, np.int64)

    discovered = 0
    left = 0
    components = 0
    stack_size = 0
    for root in range(states):
        if low_link[root] != 0:
            continue
        path[0] = root
        depth = 0
        while depth >= 0:
            state = path[depth]
            begin, end = _outcomes_of_state(dynamics.cell_start, dynamics.outcome_start, state)
            if low_link[state] == 0:
                discovered += 1
                rank[depth] = discovered
                low_link[state] = discovered
                next_outcome[depth] = begin
                stack[stack_size] = state
                stack_size += 1

            # Descend to the next undiscovered successor. Its outcome is read again on the way back.
            outcome = next_outcome[depth]
            while outcome < end and not (usable[outcome] and low_link[successor[outcome]] == 0):
                if usable[outcome]:
                    low_link[state] = min(low_link[state], low_link[successor[outcome]])
                outcome += 1
            next_outcome[depth] = outcome
            if outcome < end:
                depth += 1
                path[depth] = successor[outcome]
                continue

            postorder[left] = state
            left += 1
            if low_link[state] == rank[depth]:
                while low_link[state] != finished:
                    stack_size -= 1
                    component[stack[stack_size]] = components
                    low_link[stack[stack_size]] = finished
                components += 1
            depth -= 1
    return component, postorder[:left]


def leaving_cells(dynamics: Dynamics, component: np.ndarray) -> np.ndarray:
    """Returns a mask of the cells that may lead out of their state's component. `component` is int [state]."""
    component = component.astype(np.int32)
    outcomes_per_state = np.diff(dynamics.outcome_start[dynamics.cell_start])
    leaves = component[dynamics.successor] != component.repeat(outcomes_per_state)
    return np.logical_or.reduceat(leaves, dynamics.outcome_start[:-1])


def closed_components(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
    """Returns int [state], its strongly connected component, and bool [component], whether no outcome leaves it.

    A cell may have no outcomes, as in the graph of a chain, which leaves out a state's moves to itself.
    """
    component = strong_components(dynamics, np.ones(len(dynamics.successor), bool))
    source_component = component.repeat(np.diff(dynamics.outcome_start[dynamics.cell_start]))
    is_closed = np.ones(component.max() + 1, bool)
    is_closed[source_component[source_component != component[dynamics.successor]]] = False
    return component, is_closed


def end_components(
    dynamics: Dynamics, usable: np.ndarray | None = None, graph: Incoming | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Finds the maximal end components: the largest sets within which play can stay, and move freely, for ever.

    Claim: a cell that may leave its strongly connected component lies in no end component. So removing such cells until
    there are none leaves exactly the maximal end components.

    Args:
        dynamics: The transitions.
        usable: bool [cell], the cells that may be played. The default is all.
        graph: The reversed transitions, if they are at hand.

    Returns:
        int64 [state], the number of its component; and bool [cell], true for the cells that stay in theirs. A state
        with no such cell is a component of its own.
    """
    staying = np.ones(len(dynamics.outcome_start) - 1, bool)
    if usable is not None:
        graph = graph or incoming(dynamics)
        staying = lasting_cells(dynamics, graph, staying & usable)
    while staying.any():
        component = strong_components(dynamics, staying.repeat(np.diff(dynamics.outcome_start)))
        if usable is None and not component.any():
            return component, staying
        leaving = staying & leaving_cells(dynamics, component)
        if not leaving.any():
            return component, staying

        if graph is None:
            graph = incoming(dynamics)
        staying = lasting_cells(dynamics, graph, staying & ~leaving)
    return np.arange(len(dynamics.rows)), staying


def lasting_cells(dynamics: Dynamics, graph: Incoming, usable: np.ndarray) -> np.ndarray:
    """Returns a mask of the cells of the mask `usable` after which play can keep to usable cells for ever.

    It removes each cell that may lead to a state with no usable cell left, until there is none.
    """
    cells_per_state = np.add.reduceat(usable, dynamics.cell_start[:-1], dtype=np.int32)
    own_group = np.where(usable, np.arange(len(usable), dtype=np.int32), -1)
    dead_ends = empty_attractor(own_group, np.maximum(cells_per_state, 1))
    extend_attractor(graph, dead_ends, 0, np.flatnonzero(cells_per_state == 0))
    lasting = usable.copy()
    lasting[: len(dead_ends.via)] &= dead_ends.via < 0
    return lasting
