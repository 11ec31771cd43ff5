"""Solves a Markov chain's linear equations (see `solvers.chain`) one strongly connected component at a time.

The chain of a pure strategy usually falls into far smaller components than the game does. No bound rests on this.
"""

import numpy as np

from gamelang.model.dynamics import Dynamics, group_starts
from gamelang.solvers.chain import Equations, WarmStart, chain_graph
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, substitute
from gamelang.solvers.graphs import depth_first_search
from gamelang.solvers.total.bellman import Components
from gamelang.solvers.total.krylov import bicgstab
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline

_ACCURACY = 1e-7  # of an iterative solution, as a share of the right-hand side
_MOST_STATES_IN_POSTORDER = 20_000
_STATES_PER_CALL = 200_000  # between two chances for Ctrl-C
_NARROW_BANDWIDTH = 12  # up to here, elimination is as quick as iteration for any number of states
_MOST_WORK_IN_PLACE = 3 * 10**5  # in states × bandwidth², for a component that is eliminated


def ordered_components(dynamics: Dynamics, included: np.ndarray, for_sweeps: bool) -> Components:
    """Lists the strongly connected components of some states.

    Args:
        dynamics: The transitions.
        included: bool [state].
        for_sweeps: Whether to list each component's states so that most moves lead to earlier ones: in postorder or, if
            that would jump about in too much memory, in decreasing order. Otherwise they are in increasing order, which
            keeps the bandwidth small.
    """
    component, postorder = depth_first_search(dynamics, np.ones(len(dynamics.successor), bool), included)
    sizes = np.bincount(component + 1)[1:]
    order = postorder if for_sweeps else np.flatnonzero(included)
    if for_sweeps and sizes.max(initial=0) > _MOST_STATES_IN_POSTORDER:
        is_large = included & (sizes > _MOST_STATES_IN_POSTORDER)[component]
        order = np.append(postorder[~is_large[postorder]], np.flatnonzero(is_large)[::-1])
    start = group_starts(sizes)
    states = np.empty(len(order), np.int64)
    _sort_by_component(order, component, start[:-1].copy(), states)
    return Components(states, start)


@kernel
def _sort_by_component(order: np.ndarray, component: np.ndarray, cursor: np.ndarray, states: np.ndarray) -> None:
    """Appends each state of `order` to its component's part of `states`, at the component's `cursor`."""
    for state in order:
        states[cursor[component[state]]] = state
        cursor[component[state]] += 1


def solve_by_components(
    chain: Chain, leak: np.ndarray, x: np.ndarray, included: np.ndarray, deadline: Deadline
) -> None:
    """Solves the equations in place, roughly if they are hard.

    Args:
        chain: The moves, all of which are among the included states.
        leak: [state], positive.
        x: [state], the right-hand side, which is replaced by the solution.
        included: bool [state], the states to solve for.
        deadline: When iteration gives up.
    """
    components = ordered_components(chain_graph(chain), included, for_sweeps=False)
    place = np.full(len(x), -1)
    place[components.states] = np.arange(len(components.states))

    count = len(components.start) - 1
    component = 0
    while component < count and not deadline.passed:
        last = min(int(np.searchsorted(components.start, components.start[component] + _STATES_PER_CALL)), count)
        component = _solve_easy_components(chain, leak, x, components, place, component, last)
        if component == last:
            continue
        inner_chain, inner_leak, b = _inner_equations(chain, leak, x, components, place, component)
        members = components.states[components.start[component] : components.start[component + 1]]
        x[members] = Equations(inner_chain, inner_leak, WarmStart()).solve(b, _ACCURACY, deadline) if b.any() else 0.0
        component += 1


@kernel
def _solve_easy_components(
    chain: Chain, leak: np.ndarray, x: np.ndarray, components: Components, place: np.ndarray, first: int, last: int
) -> int:
    """Solves the components from `first` up to `last`. Returns the first that is wide and mixes slowly, or `last`."""
    for component in range(first, last):
        begin = components.start[component]
        size = components.start[component + 1] - begin
        if size == 1:
            state = components.states[begin]
            total = x[state]
            outflow = leak[state]
            for move in range(chain.start[state], chain.start[state + 1]):
                total += chain.rate[move] * x[chain.target[move]]
                outflow += chain.rate[move]
            x[state] = total / outflow
            continue

        inner_chain, inner_leak, b = _inner_equations(chain, leak, x, components, place, component)
        width = bandwidth(inner_chain)
        if float(size) * width * width <= _MOST_WORK_IN_PLACE or width <= _NARROW_BANDWIDTH:
            substitute(eliminate(inner_chain, inner_leak, width), b, False)
        elif not bicgstab(inner_chain, inner_leak, b, _ACCURACY):
            return component
        for index in range(size):
            x[components.states[begin + index]] = b[index]
    return last


@kernel
def _inner_equations(
    chain: Chain, leak: np.ndarray, x: np.ndarray, components: Components, place: np.ndarray, component: int
) -> tuple[Chain, np.ndarray, np.ndarray]:
    """Returns one component's chain, leak and right-hand side, given the solution `x` of the components before it."""
    begin = components.start[component]
    size = components.start[component + 1] - begin
    most_moves = 0
    for index in range(size):
        state = components.states[begin + index]
        most_moves += chain.start[state + 1] - chain.start[state]

    start = np.empty(size + 1, np.int64)
    target = np.empty(most_moves, np.uint32)
    rate = np.empty(most_moves)
    inner_leak = np.empty(size)
    b = np.empty(size)
    start[0] = 0
    moves = 0
    for index in range(size):
        state = components.states[begin + index]
        inner_leak[index] = leak[state]
        b[index] = x[state]
        for move in range(chain.start[state], chain.start[state + 1]):
            successor = chain.target[move]
            if place[successor] >= begin:
                target[moves] = place[successor] - begin
                rate[moves] = chain.rate[move]
                moves += 1
            else:
                inner_leak[index] += chain.rate[move]
                b[index] += chain.rate[move] * x[successor]
        start[index + 1] = moves
    return Chain(start, target[:moves], rate[:moves]), inner_leak, b
