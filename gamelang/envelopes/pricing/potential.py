"""Bounds the long-run cost of the best-response pairs in a box, with a potential that policy iteration finds.

This is step 3 of branch and bound in docs/internals/certification.md. For any potential w(s, v), the long-run mean of
P w − w(s) is 0 in a real pair, where all states share one point v of the box. So the pair's cost is at least the
least, over the states and their choices, of cost + P w − w(s).

The bound rests on `_write_costs`, `_add_potential_changes` and `choice.choose`. The other functions only look for a
good potential. `workspace` describes the arrays.
"""

import numpy as np

from gamelang.envelopes.pricing.choice import choose
from gamelang.envelopes.pricing.simplex import pivot
from gamelang.envelopes.pricing.workspace import LOWER, POTENTIAL, UNBOUNDED, UPPER, Workspace
from gamelang.support.jit import helper

_ROUNDING = 1e-14  # bounds the error in a term of a cost, as a share of its size
_LEAK = 1e-9  # the chance of stopping at each stage, which gives any policy's equations one solution
_MOST_ITERATIONS = 24
_CONVERGED = 1e-12
_MOST_SLOPE_UPDATES = 5
_DAMPING = 0.8  # slopes that cancel in full overshoot, as they themselves change the choices
_LEAST_VISITED = 1e-4  # as a share of the stages
_LEAST_SURPLUS = 1e-7


@helper
def bound_cost(
    shape: np.ndarray,
    transition: np.ndarray,
    advantages: np.ndarray,
    magnitude: float,
    cost: np.ndarray,
    box: np.ndarray,
    work: Workspace,
) -> tuple[float, float]:
    """Runs policy iteration until it is clear whether the box can be shown to cost at least 0.

    The potential ignores v at first. If that falls short, a bounded box gives the potential slopes in v, and updates
    them whenever another policy costs less than 0. A box with no upper end instead searches by bisection for the
    `weight` of `_write_costs`.

    Args:
        magnitude: Bounds the sizes of the rewards.
        cost: float64 [cell].
        box: Its POTENTIAL row gives the first potential, and receives the last one that ignores v.
        work: Holds the box's `floor` and `constraints`. Its `policy` receives the last policy.

    Returns:
        A lower bound on the long-run cost per stage of every best-response pair in the box. Then an estimate of the
        last policy's cost, which may be infinite and proves nothing.
    """
    states = len(shape)
    bounded = True
    for k in range(states):
        bounded = bounded and box[UPPER, k] < UNBOUNDED
    for state in range(states):
        for k in range(states):
            work.potential[state, k] = 0.0
        work.potential[state, states] = box[POTENTIAL, state]

    bound = -np.inf
    estimate = np.inf
    slope_updates = 0
    weight = 0.0
    least_weight = -np.inf
    greatest_weight = np.inf
    for _ in range(_MOST_ITERATIONS):
        first_term = 0 if slope_updates > 0 else states
        _write_costs(advantages, magnitude, cost, box, weight, work.surplus, work.costs)
        _add_potential_changes(shape, transition, work.potential, first_term, work.costs)
        bound = choose(shape, box, work)
        if bound >= 0 or estimate - bound < _CONVERGED:
            break

        _write_visits(shape, transition, work.policy, work.surplus, work.visits)
        estimate, cheapest = _evaluate_policy(work.visits, work.choices, work.residual, work.potential)
        if slope_updates == 0:
            for state in range(states):
                box[POTENTIAL, state] = work.potential[state, states]
        if estimate >= 0:
            continue

        # This policy costs less than 0, so no potential with the present slopes or weight will do.
        if bounded:
            if slope_updates == _MOST_SLOPE_UPDATES:
                break
            slope_updates += 1
            if not _update_slopes(work.visits, cheapest, work.choices, _DAMPING / slope_updates, work.potential):
                break
        else:
            weight, least_weight, greatest_weight = _bisect_weight(
                work.visits, cheapest, estimate, weight, least_weight, greatest_weight
            )
            if least_weight >= greatest_weight:
                break
        estimate = np.inf
    return bound, estimate


@helper
def _write_costs(
    advantages: np.ndarray,
    magnitude: float,
    cost: np.ndarray,
    box: np.ndarray,
    weight: float,
    surplus: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Writes cost + weight × surplus, rounded down, where the surplus is r − rate × τ at an end of the gain's range.

    Claim: this raises no pair's long-run cost.

    Proof: a pair's mean of r − ρτ is 0. So its mean surplus is at most 0 at the upper end, which a positive weight
    takes, and at least 0 at the lower end. The weight is 0 except in a box with no upper end, where u(0) is the gain ρ.
    """
    states = box.shape[1]
    rate = box[UPPER, 0] if weight >= 0 else box[LOWER, 0]
    for cell in range(len(cost)):
        for k in range(states):
            costs[cell, k] = 0.0
        surplus[cell] = advantages[cell, states] + advantages[cell, 0] * rate
        costs[cell, states] = cost[cell] + weight * surplus[cell]
        costs[cell, states] -= _ROUNDING * abs(weight) * (magnitude + abs(rate))


@helper
def _add_potential_changes(
    shape: np.ndarray, transition: np.ndarray, potential: np.ndarray, first_term: int, costs: np.ndarray
) -> None:
    """Adds P w − w(s), rounded down, to each cell's cost. The potential's slopes before `first_term` are 0.

    Claim: this raises no pair's long-run cost, since the changes of w along play cancel. Slopes occur only in a bounded
    box, where |v(k)| ≤ 1, so lowering the constant covers their rounding too.
    """
    states = len(shape)
    first = 0
    for state in range(states):
        last = first + shape[state, 0] * shape[state, 1]
        for k in range(first_term, states + 1):
            for successor in range(states):
                change = potential[successor, k] - potential[state, k]
                for cell in range(first, last):
                    costs[cell, k] += transition[cell, successor] * change
                    costs[cell, states] -= transition[cell, successor] * _ROUNDING * abs(change)
        first = last


@helper
def _write_visits(
    shape: np.ndarray, transition: np.ndarray, policy: np.ndarray, surplus: np.ndarray, visits: np.ndarray
) -> None:
    """Writes the inverse of (1 + leak) I − P for the policy's chain P, and after it each state's mean surplus."""
    states = len(shape)
    first = 0
    for state in range(states):
        for k in range(states + 1):
            visits[state, k] = 0.0
        visits[state, state] = 1 + _LEAK

        last = first + shape[state, 0] * shape[state, 1]
        for cell in range(first, last):
            for successor in range(states):
                visits[state, successor] -= policy[cell] * transition[cell, successor]
            visits[state, states] += policy[cell] * surplus[cell]
        first = last

    for k in range(states):  # the matrix is diagonally dominant, so no rows need be exchanged
        pivot(visits, states, states, k, k)


@helper
def _evaluate_policy(
    visits: np.ndarray, choices: np.ndarray, residual: np.ndarray, potential: np.ndarray
) -> tuple[float, int]:
    """Makes the potential's constants the policy's total cost until the chain leaks.

    Returns:
        The policy's least cost per stage from any state, and that state.
    """
    states = len(visits)
    for state in range(states):
        residual[state] = choices[state, states] - _LEAK * potential[state, states]

    least = np.inf
    cheapest = 0
    for state in range(states):
        for other in range(states):
            potential[state, states] += visits[state, other] * residual[other]
        if _LEAK * potential[state, states] < least:
            least = _LEAK * potential[state, states]
            cheapest = state
    return least, cheapest


@helper
def _update_slopes(visits: np.ndarray, start: int, choices: np.ndarray, step: float, potential: np.ndarray) -> bool:
    """Moves the potential's slopes in v, so that the states gain little by choosing different points of the box.

    For the last policy, the best slopes in v(k) cancel what each other state gains from moving v(k), and charge state k
    for the long-run total. If play from `start` hardly visits state k, all states share the charge. The slopes move
    the share `step` of the way there, so that falling steps average over the policies met. `choices` is overwritten.

    Returns:
        False if no state gains from another's coordinate.
    """
    states = len(visits)
    gained = 0.0
    for k in range(states):
        choices[k, k] = 0.0
        total = 0.0
        for state in range(states):
            total += _LEAK * visits[start, state] * choices[state, k]
            gained += abs(choices[state, k])

        frequency = _LEAK * visits[start, k]
        shared = total
        if frequency > _LEAST_VISITED:
            choices[k, k] = -total / frequency
            shared = 0.0

        for state in range(states):
            potential[state, k] *= 1 - step
            for other in range(states):
                potential[state, k] += step * visits[state, other] * (choices[other, k] - shared)
    return gained > 0


@helper
def _bisect_weight(
    visits: np.ndarray, start: int, estimate: float, weight: float, least: float, greatest: float
) -> tuple[float, float, float]:
    """Keeps only the weights that would lift the policy's cost, which is `estimate` from `start`, to at least 0.

    Returns:
        The next weight to try, and the new ends of the range. The range is empty if no weight will do.
    """
    states = len(visits)
    mean_surplus = 0.0
    for state in range(states):
        mean_surplus += _LEAK * visits[start, state] * visits[state, states]
    if abs(mean_surplus) < _LEAST_SURPLUS:
        return weight, weight, weight

    break_even = weight - estimate / mean_surplus
    if mean_surplus > 0:
        least = break_even
    else:
        greatest = break_even

    if greatest - least < np.inf:
        return (least + greatest) / 2, least, greatest
    return 2 * break_even, least, greatest
