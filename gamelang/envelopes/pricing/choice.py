"""Bounds the cost of each state's cheapest choice in a box, with Lagrange multipliers.

This is step 4 of branch and bound in docs/internals/certification.md. A *choice* is an action of P1's, a mixed action
of P2's and a point v of the box that together obey the constraints of `relax`. For one action, letting each corner
take its own v gives a linear program over mixtures of (corner, vertex of the box), which column generation solves.

The bound rests on `_write_corner_costs` and on `_minimise_lagrangian`, which is right for any multipliers of at least
0. The linear program only looks for good ones. `workspace` describes the arrays.

A column in the `pool` holds its value in each of the action's `count` constraints, then its cost, and then its corner.
A column without a corner is a *ray*: a vanishing share at a huge value of a coordinate that has no upper end. A ray
costs nothing, and takes no share of the mixture.
"""

import numpy as np

from gamelang.envelopes.pricing.relax import free_probability
from gamelang.envelopes.pricing.simplex import dual_simplex
from gamelang.envelopes.pricing.workspace import MOST_ROUNDS, UNBOUNDED, UPPER, Workspace
from gamelang.support.jit import helper

_RAY = -1.0  # in place of a column's corner
_RAY_TILT = 1e-9  # makes the next multipliers leave a ray's coordinate a slope above 0, which a finite bound requires
_OPTIMALITY_TOLERANCE = 1e-11


@helper
def choose(shape: np.ndarray, box: np.ndarray, work: Workspace) -> float:
    """Returns a lower bound on the cost of every choice in every state, or infinity if some state has no choice.

    The cost of a choice is the mean, under P2's mixed action, of `work.costs[cell] @ (v, 1)`.

    Args:
        work: Its `costs`, `floor` and `constraints` are read. Its `policy` and `choices` receive each state's cheapest
            choice, which guides the search and is no part of the proof.
    """
    states = len(shape)
    overall = np.inf
    state_start = 0
    for state in range(states):
        rows = shape[state, 0]
        columns = shape[state, 1]
        count = rows + 1
        state_stop = state_start + rows * columns

        best = np.inf
        for first in range(state_start, state_stop, columns):
            free = free_probability(work.floor, first, columns)
            if free < 0:
                continue
            _write_corner_costs(work.costs, work.floor, first, columns, free, work.corner_costs)

            bound, size, cost_weight = _bound_action(
                work.corner_costs,
                work.constraints,
                box,
                first,
                columns,
                count,
                best,
                work.multipliers,
                work.pool,
                work.tableau,
                work.labels,
                work.answer,
            )
            if bound < best:
                best = bound
                for cell in range(state_start, state_stop):
                    work.policy[cell] = work.floor[cell] if first <= cell < first + columns else 0.0
                _record_mixture(
                    work.pool,
                    size,
                    count,
                    work.answer,
                    free,
                    cost_weight,
                    work.multipliers,
                    work.constraints,
                    work.policy,
                    work.choices,
                    state,
                )

        if best == np.inf:
            return np.inf
        work.choices[state, states] = best
        overall = min(overall, best)
        state_start = state_stop
    return overall


@helper
def _write_corner_costs(
    costs: np.ndarray, floor: np.ndarray, first: int, columns: int, free: float, corner_costs: np.ndarray
) -> None:
    """Writes the mean cost under each corner's mixed action, for the action whose cells start at `first`.

    Claim: a mixture of corners costs the same mixture of these costs, since a mean is linear in the mixed action.
    """
    for k in range(costs.shape[1]):
        at_floor = 0.0
        for cell in range(first, first + columns):
            at_floor += floor[cell] * costs[cell, k]
        for corner in range(first, first + columns):
            corner_costs[corner, k] = at_floor + free * costs[corner, k]


@helper
def _bound_action(
    corner_costs: np.ndarray,
    constraints: np.ndarray,
    box: np.ndarray,
    first: int,
    columns: int,
    count: int,
    enough: float,
    multipliers: np.ndarray,
    pool: np.ndarray,
    tableau: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
) -> tuple[float, int, float]:
    """Runs column generation for the action whose corners start at `first`, until its bound is exact or `enough`.

    Claim: no choice of this action costs less than the bound, since it is the best that `_minimise_lagrangian` gave.

    Returns:
        The bound, the number of columns in the last linear program, and 1.0 if that program was feasible, else 0.0.
    """
    bound = -np.inf
    mixture_cost = np.inf
    cost_weight = 1.0
    size = 0
    for i in range(count):
        multipliers[i] = 0.0

    for _ in range(MOST_ROUNDS):
        least, new_size = _minimise_lagrangian(
            corner_costs, constraints, box, first, columns, count, cost_weight, multipliers, pool, size
        )
        if cost_weight > 0:
            bound = max(bound, least)
        elif least > 0:
            bound = np.inf
        if bound >= min(enough, mixture_cost - _OPTIMALITY_TOLERANCE) or new_size > 2 * MOST_ROUNDS * columns:
            break

        size = new_size
        mixture_cost = _mix_columns(pool, size, count, multipliers, tableau, labels, shares)
        cost_weight = 1.0 if mixture_cost < np.inf else 0.0
        if bound >= mixture_cost - _OPTIMALITY_TOLERANCE:
            break
    return bound, size, cost_weight


@helper
def _minimise_lagrangian(
    corner_costs: np.ndarray,
    constraints: np.ndarray,
    box: np.ndarray,
    first: int,
    columns: int,
    count: int,
    cost_weight: float,
    multipliers: np.ndarray,
    pool: np.ndarray,
    size: int,
) -> tuple[float, int]:
    """Minimises L = cost_weight × cost + Σ multipliers × constraints over one action's corners and the box.

    Claim: with a `cost_weight` of 1, no choice of this action costs less than the minimum. With a `cost_weight` of 0, a
    positive minimum shows that the action has no choice.

    Proof: a choice is a mixture of corners whose constraints are at most 0, so its L is at most cost_weight × cost. At
    one corner, L is affine in v. So it is least at the vertex that lies against each slope, unless it falls without
    limit along a coordinate that has no upper end.

    Args:
        first: The first of the action's `columns` corners.
        multipliers: [count], all at least 0.
        pool: Has `size` columns. Each corner's best vertex is added, and so is each ray along which L falls.

    Returns:
        The minimum, and the new number of columns.
    """
    states = box.shape[1]
    minimum = np.inf
    for corner in range(first, first + columns):
        vertex = size
        size += 1
        cost = corner_costs[corner, states]
        for i in range(count):
            pool[vertex, i] = constraints[corner, i, states]

        for k in range(states):
            slope = cost_weight * corner_costs[corner, k]
            for i in range(count):
                slope += multipliers[i] * constraints[corner, i, k]

            if box[UPPER, k] < UNBOUNDED:
                v = 0.0
                if slope < 0:
                    v = 1.0
                elif slope > 0:
                    v = -1.0
                cost += v * corner_costs[corner, k]
                for i in range(count):
                    pool[vertex, i] += v * constraints[corner, i, k]
            elif slope < 0:
                minimum = -np.inf
                for i in range(count):
                    pool[size, i] = constraints[corner, i, k] - _RAY_TILT * abs(constraints[corner, i, k])
                pool[size, count] = 0.0
                pool[size, count + 1] = _RAY
                size += 1

        pool[vertex, count] = cost
        pool[vertex, count + 1] = corner
        penalty = 0.0
        for i in range(count):
            penalty += multipliers[i] * pool[vertex, i]
        at_vertex = penalty + cost_weight * cost
        is_finite = abs(at_vertex) < np.inf  # an overflow or a NaN proves nothing
        minimum = min(minimum, at_vertex if is_finite else -np.inf)
    return minimum, size


@helper
def _mix_columns(
    pool: np.ndarray,
    size: int,
    count: int,
    multipliers: np.ndarray,
    tableau: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
) -> float:
    """Finds the cheapest mixture of the pool's columns that obeys the constraints, and writes its `multipliers`.

    The cheapest vertex takes the share that the other vertices leave. That removes it from the program, and makes all
    costs at least 0, as the dual simplex method needs. `shares` receives the shares of the other columns.

    Returns:
        The mixture's cost, or infinity if there is no such mixture. The multipliers then aim to prove that.
    """
    cheapest = _cheapest_vertex(pool, size, count)
    share_row = count
    cost_row = count + 1
    for j in range(size):
        room = 0.0 if pool[j, count + 1] == _RAY else 1.0
        for i in range(count):
            tableau[i, j] = pool[j, i] - room * pool[cheapest, i]
        tableau[share_row, j] = 0.0 if j == cheapest else room
        tableau[cost_row, j] = room * (pool[j, count] - pool[cheapest, count])
    for i in range(count):
        tableau[i, size] = -pool[cheapest, i]
    tableau[share_row, size] = 1.0
    tableau[cost_row, size] = 0.0

    feasible = dual_simplex(tableau, count + 1, size, labels, shares)
    for i in range(count):
        multipliers[i] = shares[size + i]
    return pool[cheapest, count] - tableau[cost_row, size] if feasible else np.inf


@helper
def _cheapest_vertex(pool: np.ndarray, size: int, count: int) -> int:
    """Returns the first column of least cost that is not a ray. Column 0 is never a ray."""
    cheapest = 0
    for j in range(size):
        if pool[j, count + 1] != _RAY and pool[j, count] < pool[cheapest, count]:
            cheapest = j
    return cheapest


@helper
def _record_mixture(
    pool: np.ndarray,
    size: int,
    count: int,
    shares: np.ndarray,
    free: float,
    cost_weight: float,
    multipliers: np.ndarray,
    constraints: np.ndarray,
    policy: np.ndarray,
    choices: np.ndarray,
    state: int,
) -> None:
    """Adds the last mixture's corners to `policy`, and writes the slopes of its weighted constraints to `choices`."""
    states = len(choices)
    cheapest = _cheapest_vertex(pool, size, count)
    others = 0.0
    for j in range(size):
        if j != cheapest and pool[j, count + 1] != _RAY:
            others += shares[j]

    for k in range(states):
        choices[state, k] = 0.0
    for j in range(size):
        share = max(1 - others, 0.0) if j == cheapest else shares[j] / max(others, 1.0)
        if pool[j, count + 1] != _RAY and share > 0:
            corner = int(pool[j, count + 1])
            policy[corner] += free * share
            for i in range(count):
                for k in range(states):
                    choices[state, k] += cost_weight * share * multipliers[i] * constraints[corner, i, k]
