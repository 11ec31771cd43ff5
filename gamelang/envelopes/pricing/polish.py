"""Local search for pairs (f, g) of low cost, in which P1's pure strategy f is a best response to P2's strategy g.

The cheapest pairs lie where best responses tie. So f stays fixed, and g moves by sequential linear programming under
the constraint that no other action gains an advantage. Many starts advance together, along the first axis of every
array. A pair is returned only if `_evaluate` has checked the optimality equation for it.

`Equation` defines the rows and columns by which the arrays are indexed.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.simplex import dual_simplex
from gamelang.solvers.matrix import EPSILON
from gamelang.support.jit import kernel
from gamelang.support.progress import Deadline

_MOST_STEPS = 24
_MOST_RESTORATIONS = 5  # steps in a row that only try to make f a best response
_LEAST_SAVING = 1e-12
_ROUNDING = 1e-14  # in an advantage, as a share of the sizes of its terms
_SHORT_STAGE = 1e-3  # the constraints of shorter stages are scaled up, or the simplex method would overlook them
_LONGEST_MIXING = 1e7  # in stages: a pair that mixes more slowly is treated as having several recurrent classes
_SINGULAR_LOG_DETERMINANT = -300
_NEGLIGIBLE_SLOPE = 1e-15
_NEGLIGIBLE_PROBABILITY = 1e-14


class Pairs(NamedTuple):
    """Best-response pairs.

    Attributes:
        f: int [pair, state], P1's action.
        g: float [pair, column], P2's probabilities.
        visits: float [pair, state], the long-run visits per unit of time.
        shortfall: float [pair], the most by which rounding can leave f's rate short of the best, beyond a tie.
    """

    f: np.ndarray
    g: np.ndarray
    visits: np.ndarray
    shortfall: np.ndarray


class _Evaluation(NamedTuple):
    """What is known of some pairs, which need not be best-response pairs.

    Attributes:
        visits: As in `Pairs`, and so is `shortfall`.
        cost: [pair], per unit of time.
        violation: [pair], the worst error in the optimality equation, as a multiple of its allowance. It is infinite
            unless the pair has one recurrent class.
        allowance: [pair, row], the greatest advantage that counts as 0.
        advantage: [pair, row], which is set to 0 for the rows of f.
        gradient: [pair, rows + 1, column], the rate at which each advantage, and then the cost, changes as g moves
            towards the column's action.
    """

    visits: np.ndarray
    cost: np.ndarray
    violation: np.ndarray
    shortfall: np.ndarray
    allowance: np.ndarray
    advantage: np.ndarray
    gradient: np.ndarray


def polish(equation: Equation, cost: np.ndarray, f: np.ndarray, g: np.ndarray, deadline: Deadline) -> Pairs:
    """Searches from each start for a best-response pair of low cost.

    Args:
        equation: The game.
        cost: float [cell].
        f: int [start, state], P1's actions. They need not be best responses.
        g: float [start, column], P2's strategies.
        deadline: The search stops early when it passes.

    Returns:
        The cheapest pair that was met from each start. Starts that led to no best-response pair are left out.
    """
    starts = len(f)
    found = Pairs(f.copy(), g.copy(), visits=np.zeros(f.shape), shortfall=np.zeros(starts))
    least_cost = np.full(starts, np.inf)
    step_size = np.ones(starts)
    restorations = np.zeros(starts, np.int64)

    active = np.arange(starts)  # `g` holds the trial strategies of these starts
    for _ in range(_MOST_STEPS):
        trial = _evaluate(equation, cost, found.f[active], g)
        valid = trial.violation <= 1
        better = valid & (trial.cost < least_cost[active] + _LEAST_SAVING)
        improved = active[better]
        found.g[improved] = g[better]
        found.visits[improved] = trial.visits[better]
        found.shortfall[improved] = trial.shortfall[better]
        least_cost[improved] = trial.cost[better]

        restoring = ~valid & np.isfinite(trial.violation) & (restorations[active] < _MOST_RESTORATIONS)
        restorations[active] = np.where(restoring, restorations[active] + 1, 0)
        g, saving = _step(equation, trial, g, np.where(better, step_size[active], 0), wanted=better | restoring)

        # A start that fails goes back to its best pair with a shorter step, or is repaired if it has no such pair.
        failed = np.isnan(saving)
        if failed.any():
            has_pair = ~np.isinf(least_cost[active])
            step_size[active[failed & has_pair]] /= 4
            _repair_starts(equation, trial, found, active, failed & ~has_pair)
            g[failed] = found.g[active[failed]]

        converged = better & (saving <= _LEAST_SAVING)
        active = active[~converged]
        g = g[~converged]
        if len(active) == 0 or deadline.passed:
            break

    succeeded = np.isfinite(least_cost)
    return Pairs(*(field[succeeded] for field in found))


def _repair_starts(equation: Equation, trial: _Evaluation, found: Pairs, active: np.ndarray, stuck: np.ndarray) -> None:
    """Changes, in `found`, the starts `active[stuck]`, from which no best-response pair was reached."""
    # A little of every action of P2's joins several recurrent classes.
    several_classes = active[stuck & np.isinf(trial.violation)]
    found.g[several_classes] = 0.999 * found.g[several_classes] + 0.001 / equation.columns[equation.column_state]

    # With one class, f takes a step of policy iteration.
    one_class = stuck & np.isfinite(trial.violation)
    best_rows = _argmin_by_state(-trial.advantage[one_class], equation.row_start)
    found.f[active[one_class]] = best_rows - equation.row_start[:-1]


def _evaluate(equation: Equation, cost: np.ndarray, f: np.ndarray, g: np.ndarray) -> _Evaluation:
    """Solves each pair's equations, checks whether f is a best response, and differentiates with respect to g."""
    pairs = np.arange(len(f))[:, None]
    rows_played = equation.row_start[:-1] + f
    cells_played = equation.cells_played(f)
    payoffs = np.column_stack([equation.reward, cost])  # the last axis below holds the reward and then the cost
    inverse, solution, singular = _solve_gain_and_bias(equation, payoffs, cells_played, g)

    cell_advantage = payoffs + equation.slope @ solution  # [pair, cell, 2]
    probability = g[:, equation.cell_column]  # [pair, cell]
    advantage = equation.sum_by_row(probability * cell_advantage[..., 0])
    allowance, violation, shortfall = _check_optimality(equation, solution[..., 0], probability, advantage, rows_played)
    violation[singular] = np.inf

    # Moving g changes what f earns in one state, and so the gain, the bias and every advantage.
    row_slope = equation.sum_by_row(probability[..., None] * equation.slope)
    effect = row_slope @ inverse  # [pair, row, state]
    change = cell_advantage[pairs, cells_played]  # [pair, column, 2]
    gradient = np.empty((len(f), advantage.shape[1] + 1, g.shape[1]))
    gradient[:, :-1] = effect[:, :, equation.column_state] * change[:, None, :, 0]
    gradient[:, -1] = inverse[:, 0, equation.column_state] * change[..., 1]
    # It also changes the advantages in that state directly.
    gradient[:, equation.cell_row, equation.cell_column] += cell_advantage[..., 0] - advantage[:, equation.cell_row]

    gradient[pairs, rows_played] = 0
    advantage[pairs, rows_played] = 0
    return _Evaluation(
        visits=inverse[:, 0],
        cost=solution[:, 0, 1],
        violation=violation,
        shortfall=shortfall,
        allowance=allowance,
        advantage=advantage,
        gradient=gradient,
    )


def _solve_gain_and_bias(
    equation: Equation, payoffs: np.ndarray, cells_played: np.ndarray, g: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solves for the x = (ρ, h(1), h(2), …) at which the actions of f have no advantage, for each kind of payoff.

    Returns:
        The inverse [pair, state, state] of each system, whose row 0 is the visits per unit of time. The solutions
        [pair, state, payoff]. A mask [pair] of those with several recurrent classes, whose results mean nothing.
    """
    states = len(equation.states)
    system = -equation.sum_by_state(g[..., None] * equation.slope[cells_played])
    singular = np.linalg.slogdet(system)[1] < _SINGULAR_LOG_DETERMINANT
    system[singular] = np.eye(states)

    identity = np.broadcast_to(np.eye(states), system.shape)
    mean_payoffs = equation.sum_by_state(g[..., None] * payoffs[cells_played])
    solved = np.linalg.solve(system, np.concatenate([identity, mean_payoffs], axis=2))
    inverse = solved[..., :states]

    mixing_time = np.abs(inverse[:, 1:] * system[:, None, :, 0]).max(axis=(1, 2), initial=0)
    return inverse, solved[..., states:], singular | (mixing_time > _LONGEST_MIXING)


def _check_optimality(
    equation: Equation, x: np.ndarray, probability: np.ndarray, advantage: np.ndarray, rows_played: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Measures how far each pair is from obeying the optimality equation at its gain and bias `x`.

    Claim: at a violation of at most 1, no action has more of an advantage than a tie and rounding allow, and the
    actions of f have none to within the same allowance. What goes beyond a tie, per unit of time, is the shortfall.

    Returns:
        The `allowance`, `violation` and `shortfall` of `_Evaluation`.
    """
    # A tie is a difference of rates, so a short stage is allowed less of an advantage than a long one.
    duration = equation.sum_by_row(probability * equation.duration)
    cell_sizes = np.abs(equation.reward) + np.abs(x) @ np.abs(equation.slope).T
    sizes = equation.sum_by_row(probability * cell_sizes)
    allowance = equation.tie * duration + _ROUNDING * sizes

    pairs = np.arange(len(x))[:, None]
    error = advantage.copy()
    error[pairs, rows_played] = np.abs(error[pairs, rows_played])
    violation = (error / allowance).max(axis=1)
    rate_error = ((error + EPSILON * sizes) / duration).max(axis=1)
    return allowance, violation, np.maximum(rate_error - equation.tie, 0.0)


def _step(
    equation: Equation, trial: _Evaluation, g: np.ndarray, step_size: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moves each g by a linear program, so that to first order no action has an advantage.

    The variable of a column moves g that share of the way towards the column's action.

    Args:
        step_size: [pair], the most that the variables of one state may add up to. The move that saves most is taken.
            With a step size of 0, the shortest move is taken instead.
        wanted: bool [pair], the pairs to move.

    Returns:
        The new g, and the predicted saving [pair], which is NaN where no move was wanted or found.
    """
    count, columns = g.shape
    state = equation.column_state
    trial.gradient[step_size == 0, -1] = 1.0
    step_size = np.where(step_size == 0, 1.0, step_size)[:, None]
    tableaus, is_reversed = _step_tableaus(equation, trial, step_size)

    constraints = tableaus.shape[1] - 1
    answers = np.zeros((count, constraints + columns))
    labels = np.empty(constraints + columns, np.int64)
    solved = wanted.copy()
    _solve_tableaus(tableaus, labels, answers, solved)

    moves = answers[:, :columns]
    moves = np.where(is_reversed, step_size - equation.sum_by_state(moves)[:, state], moves) * solved[:, None]
    g = g * (1 - equation.sum_by_state(moves)[:, state]) + moves
    g[g < _NEGLIGIBLE_PROBABILITY] = 0
    saving = -(moves * trial.gradient[:, -1]).sum(axis=1)
    return equation.normalise(g), np.where(solved, saving, np.nan)


@kernel
def _solve_tableaus(tableaus: np.ndarray, labels: np.ndarray, answers: np.ndarray, solved: np.ndarray) -> None:
    """Runs `dual_simplex` on each tableau where `solved` is true, and sets that to false where it fails."""
    count, rows, columns = tableaus.shape
    for index in range(count):
        if solved[index]:
            solved[index] = dual_simplex(tableaus[index], rows - 1, columns - 1, labels, answers[index])


def _step_tableaus(equation: Equation, trial: _Evaluation, step_size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Builds the linear programs of `_step`, with a constraint for each state and then one for each row.

    The dual simplex method needs costs of at least 0. So where a state's best column lowers the cost, the program
    starts from a full step towards that column, whose variable is *reversed*: it tells how much of the step is unused.

    Returns:
        The tableaus [pair, constraints + 1, columns + 1], and a mask [pair, column] of the reversed variables.
    """
    gradient = trial.gradient
    count, _, columns = gradient.shape
    states = len(equation.states)
    state = equation.column_state
    constraints = states + trial.advantage.shape[1]

    best_column = _argmin_by_state(gradient[:, -1], equation.column_start)
    saves = gradient[np.arange(count)[:, None], -1, best_column] < -_NEGLIGIBLE_SLOPE  # [pair, state]
    best_gradient = np.take_along_axis(gradient, best_column[:, None], axis=2) * saves[:, None]
    is_reversed = (best_column[:, state] == np.arange(columns)) & saves[:, state]

    tableaus = np.zeros((count, constraints + 1, columns + 1))
    tableaus[:, :states, :columns] = np.eye(states)[:, state]
    tableaus[:, :states, columns] = step_size
    tableaus[:, states:, :columns] = gradient * ~is_reversed[:, None] - best_gradient[:, :, state]
    tableaus[:, states:, columns] = -step_size * best_gradient.sum(axis=2)

    # A positive advantage that is well within its allowance is left alone.
    advantage = np.where(trial.advantage > trial.allowance / 8, trial.advantage, trial.advantage.clip(max=0))
    tableaus[:, states:constraints, columns] -= advantage
    tableaus[:, states:constraints] /= np.minimum(trial.allowance / (_SHORT_STAGE * equation.tie), 1.0)[..., None]
    return tableaus, is_reversed


def _argmin_by_state(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Returns int [pair, state]: the index of the least of `values[pair, start[state]:start[state + 1]]`."""
    offsets = np.arange(np.diff(start).max())
    padded = np.minimum(start[:-1, None] + offsets, start[1:, None] - 1)
    return start[:-1] + values[:, padded].argmin(axis=2)
