"""Local search for pairs (f, g) of low cost, in which the pure strategy f is a best reply to g.

The cheapest pairs lie where best replies tie, so f is held and g moves by linear programs, under the constraint that
no other action gains an advantage. Many starts advance together, along the first axis of every array. A pair is
returned only when the optimality equation has been checked for it.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.simplex import dual_simplex
from gamelang.solvers.matrix import EPSILON
from gamelang.support.progress import Deadline

_STEPS = 24
_RESTORATIONS = 5
_PRECISION = 1e-12
_ROUNDING = 1e-14  # in an advantage, as a share of its terms
_SHORT = 1e-3  # the constraints of shorter stages are scaled up, or the simplex method would overlook them
_LONGEST_MEMORY = 1e7  # in stages: a pair that mixes more slowly is treated as having several recurrent classes


class Pairs(NamedTuple):
    f: np.ndarray  # [pair, state]: an action
    g: np.ndarray  # [pair, slot]
    visits: np.ndarray  # [pair, state]: per unit of time
    shortfall: np.ndarray  # [pair]: the most by which rounding can leave f's rate short of the best, beyond a tie


class _Evaluation(NamedTuple):
    visits: np.ndarray
    cost: np.ndarray  # per unit of time
    violation: np.ndarray  # of the optimality equation, in allowances; infinite unless there is one recurrent class
    shortfall: np.ndarray
    allowance: np.ndarray  # [pair, option]: an advantage this small is none
    advantage: np.ndarray  # [pair, option]
    linear: np.ndarray  # [pair, each option's advantage and then the cost, slot]: its rate of change towards the slot


def polish(equation: Equation, cost: np.ndarray, f: np.ndarray, g: np.ndarray, deadline: Deadline) -> Pairs:
    """The pairs reached from those starts that lead to one."""
    found = Pairs(f.copy(), g.copy(), np.zeros(f.shape), np.zeros(len(f)))
    best, reach, restorations = np.full(len(f), np.inf), np.ones(len(f)), np.zeros(len(f), np.int64)
    alive = np.arange(len(f))
    for _ in range(_STEPS):
        now = _evaluate(equation, cost, found.f[alive], g)
        valid = now.violation <= 1
        better = valid & (now.cost < best[alive] + _PRECISION)
        kept = alive[better]
        found.g[kept], found.visits[kept], best[kept] = g[better], now.visits[better], now.cost[better]
        found.shortfall[kept] = now.shortfall[better]
        restoring = ~valid & np.isfinite(now.violation) & (restorations[alive] < _RESTORATIONS)
        restorations[alive] = (restorations[alive] + 1) * restoring
        g, saving = _step(equation, now, g, np.where(better, reach[alive], 0), better | restoring)

        failed, lost = np.isnan(saving), np.isinf(best[alive])
        if failed.any():
            reach[alive[failed & ~lost]] /= 4
            # With several recurrent classes, a little of every action joins them. Otherwise fit f to g.
            split, misfit = failed & lost & np.isinf(now.violation), failed & lost & np.isfinite(now.violation)
            found.g[alive[split]] = (
                0.999 * found.g[alive[split]] + 0.001 / equation.columns[equation.state_of_state_action]
            )
            found.f[alive[misfit]] = _least(-now.advantage[misfit], equation.row_start) - equation.row_start[:-1]
            g[failed] = found.g[alive[failed]]
        going = ~(better & (saving <= _PRECISION))
        alive, g = alive[going], g[going]
        if not len(alive) or deadline.passed:
            break
    return Pairs(*(each[np.isfinite(best)] for each in found))


def _evaluate(equation: Equation, cost: np.ndarray, f: np.ndarray, g: np.ndarray) -> _Evaluation:
    (count, states), played = f.shape, equation.played(f)
    stage = np.column_stack([equation.reward, cost])
    system = -equation.by_state(g[..., None] * equation.slope[played])
    singular = np.linalg.slogdet(system)[1] < -300
    system[singular] = np.eye(states)
    right = np.broadcast_to(np.eye(states), system.shape), equation.by_state(g[..., None] * stage[played])
    solved = np.linalg.solve(system, np.concatenate(right, axis=2))
    inverse, x = solved[..., :states], solved[..., states:]
    singular |= np.abs(inverse[:, 1:] * system[:, None, :, 0]).max(axis=(1, 2), initial=0) > _LONGEST_MEMORY

    cells, shares = stage + equation.slope @ x, g[:, equation.cell_state_action]
    advantage = np.add.reduceat(shares * cells[..., 0], equation.option_start[:-1], axis=1)
    pair, chosen = np.arange(count)[:, None], equation.row_start[:-1] + f
    # A tie is a difference of rates, so a short stage is allowed less of an advantage than a long one.
    time = np.add.reduceat(shares * equation.duration, equation.option_start[:-1], axis=1)
    terms = np.abs(equation.reward) + np.abs(x[..., 0]) @ np.abs(equation.slope).T
    terms = np.add.reduceat(shares * terms, equation.option_start[:-1], axis=1)
    allowance = equation.tie * time + _ROUNDING * terms
    excess = advantage.copy()
    excess[pair, chosen] = np.abs(excess[pair, chosen])
    violation = np.where(singular, np.inf, (excess / allowance).max(axis=1))
    shortfall = np.maximum(((excess + EPSILON * terms) / time).max(axis=1) - equation.tie, 0.0)

    # Moving g changes the reward of f in one state, so x, so every advantage; and that state's advantages directly.
    effect = np.add.reduceat(shares[..., None] * equation.slope, equation.option_start[:-1], axis=1) @ inverse
    own, linear = cells[pair, played], np.empty((count, advantage.shape[1] + 1, g.shape[1]))
    linear[:, :-1] = effect[:, :, equation.state_of_state_action] * own[:, None, :, 0]
    linear[:, equation.cell_option, equation.cell_state_action] += cells[..., 0] - advantage[:, equation.cell_option]
    linear[:, -1] = inverse[:, 0, equation.state_of_state_action] * own[..., 1]
    linear[pair, chosen] = advantage[pair, chosen] = 0
    return _Evaluation(inverse[:, 0], x[:, 0, 1], violation, shortfall, allowance, advantage, linear)


def _step(
    equation: Equation, now: _Evaluation, g: np.ndarray, reach: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moves g so that, to first order, no action has an advantage. Also gives the predicted saving, or NaN for failure.

    The variable of a slot moves g that share of the way towards the slot's action, and those of one state add up to at
    most `reach`. It takes the move that saves most; with a `reach` of 0, it takes the shortest move instead.
    """
    (count, slots), states, state = g.shape, len(equation.states), equation.state_of_state_action
    linear, pair, rows = now.linear, np.arange(count)[:, None], states + now.advantage.shape[1]
    linear[reach == 0, -1] = 1.0
    reach = np.where(reach == 0, 1.0, reach)[:, None]
    # Start by going all the way towards each state's best slot, whose variable then tells how much is held back.
    key = _least(linear[:, -1], equation.column_start)
    keyed = linear[pair, -1, key] < -1e-15
    pivots = np.take_along_axis(linear, key[:, None], axis=2) * keyed[:, None]
    is_key = (key[:, state] == np.arange(slots)) & keyed[:, state]
    tableaus = np.zeros((count, rows + 1, slots + 1))
    tableaus[:, :states, :slots], tableaus[:, :states, slots] = np.eye(states)[:, state], reach
    tableaus[:, states:, :slots] = linear * ~is_key[:, None] - pivots[:, :, state]
    tableaus[:, states:, slots] = -reach * pivots.sum(axis=2)
    tableaus[:, states:rows, slots] -= np.where(
        now.advantage > now.allowance / 8, now.advantage, now.advantage.clip(max=0)
    )
    tableaus[:, states:rows] /= np.minimum(now.allowance / (_SHORT * equation.tie), 1.0)[..., None]

    answers, labels, solved = np.zeros((count, rows + slots)), np.empty(rows + slots, np.int64), wanted.copy()
    for index in np.flatnonzero(wanted):
        solved[index] = dual_simplex(tableaus[index], rows, slots, labels, answers[index])
    moves = answers[:, :slots]
    moves = np.where(is_key, reach - equation.by_state(moves)[:, state], moves) * solved[:, None]
    g = g * (1 - equation.by_state(moves)[:, state]) + moves
    g[g < 1e-14] = 0
    return g / equation.by_state(g)[:, state], np.where(solved, -(moves * linear[:, -1]).sum(axis=1), np.nan)


def _least(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """[pair, state]: the index of the least of the state's values."""
    padded = np.minimum(start[:-1, None] + np.arange(np.diff(start).max()), start[1:, None] - 1)
    return start[:-1] + values[:, padded].argmin(axis=2)
