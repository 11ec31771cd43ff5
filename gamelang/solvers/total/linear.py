"""Solves a Markov chain's linear equations (see `solvers.chain`) one strongly connected component at a time.

The chain of a pure strategy usually falls into far smaller components than the game does. No bound rests on this.
"""

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.chain import Equations, WarmStart, chain_graph
from gamelang.solvers.elimination import Chain, bandwidth, eliminate, substitute
from gamelang.solvers.graphs import strong_components
from gamelang.solvers.total.bellman import Components
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline

_ACCURACY = 1e-7  # of an iterative solution, as a share of the right-hand side
_MOST_WORK_IN_PLACE = 10**6  # in states × bandwidth², for a component that is eliminated without returning to Python


def ordered_components(dynamics: Dynamics, included: np.ndarray) -> Components:
    """Lists the strongly connected components of the states in the mask `included`, each in increasing order."""
    component = strong_components(dynamics, np.ones(len(dynamics.successor), bool))
    sizes = np.bincount(component[included], minlength=1)
    ends = np.cumsum(sizes)
    start = np.append(0, ends[sizes > 0])
    states = np.empty(start[-1], np.int64)
    _sort_by_component(component, included, ends, states)
    return Components(states, start)


@kernel
def _sort_by_component(component: np.ndarray, included: np.ndarray, cursor: np.ndarray, states: np.ndarray) -> None:
    """Fills each component's part of `states` backwards, from its `cursor`."""
    for state in range(len(component) - 1, -1, -1):
        if included[state]:
            cursor[component[state]] -= 1
            states[cursor[component[state]]] = state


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
    components = ordered_components(chain_graph(chain), included)
    place = np.full(len(x), -1)
    place[components.states] = np.arange(len(components.states))

    component = 0
    while True:
        component = _solve_narrow_components(chain, leak, x, components, place, component)
        if component == len(components.start) - 1:
            return
        inner_chain, inner_leak, b = _inner_equations(chain, leak, x, components, place, component)
        members = components.states[components.start[component] : components.start[component + 1]]
        x[members] = Equations(inner_chain, inner_leak, WarmStart()).solve(b, _ACCURACY, deadline) if b.any() else 0.0
        component += 1


@kernel
def _solve_narrow_components(
    chain: Chain, leak: np.ndarray, x: np.ndarray, components: Components, place: np.ndarray, first: int
) -> int:
    """Solves the components from `first` on. Returns the first that is too wide for that, or their count."""
    for component in range(first, len(components.start) - 1):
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
        if float(size) * width * width > _MOST_WORK_IN_PLACE:
            return component
        substitute(eliminate(inner_chain, inner_leak, width), b, False)
        for index in range(size):
            x[components.states[begin + index]] = b[index]
    return len(components.start) - 1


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
