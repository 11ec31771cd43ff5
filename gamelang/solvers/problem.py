"""A zero-sum stochastic game without its labels, and the smaller games that fixing some choices leaves."""

from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics, cell_actions, group_starts, make_dynamics
from gamelang.model.game import Game
from gamelang.model.rearrange import outcomes_of
from gamelang.solvers.matrix import EPSILON

Strategies = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Problem:
    """P1 maximises and P2 minimises: the long-run reward per stage or unit of time, unless `discount` or `step` is set.

    With `step`, the objective is the total of one episode, and the states are in order of their step.
    """

    dynamics: Dynamics
    reward: np.ndarray  # [cell]
    start: np.ndarray  # [state]
    duration: np.ndarray | None = None  # [cell]
    discount: float | None = None
    step: np.ndarray | None = None  # [state]
    rounding_error: np.ndarray | None = None  # [cell]: how far rounding may have moved the reward; None for not at all

    @classmethod
    def of(cls, game: Game) -> "Problem":
        duration = None if game.duration is None else game.duration.mean
        return cls(game.dynamics, game.reward.mean, game.start, duration, game.discount, game.step)

    @property
    def stages(self) -> float:
        """How many stages' rewards the objective adds up."""
        if self.step is not None:
            return float(self.step[-1] + 1)
        return 1.0 if self.discount is None else 1 / (1 - self.discount)

    @property
    def rates(self) -> tuple[float, float]:
        """The least and the greatest reward of a stage, per unit of time."""
        rates = self.reward if self.duration is None else self.reward / self.duration
        return float(rates.min()), float(rates.max())

    @property
    def times(self) -> np.ndarray:
        """[cell]: the durations, which are 1 unless the problem has its own."""
        return np.ones(len(self.reward)) if self.duration is None else self.duration

    @property
    def greatest_blur(self) -> float:
        """The most that rounding may have moved a reward, per unit of time."""
        return 0.0 if self.rounding_error is None else float((self.rounding_error / self.times).max())

    @property
    def is_long_run(self) -> bool:
        return self.discount is None and self.step is None


@dataclass(frozen=True, eq=False)
class Solution:
    """From the start, `strategies[0]` guarantees `bracket.lower`, and `strategies[1]` holds P1 to `upper`."""

    bracket: Bracket
    strategies: Strategies
    bias: np.ndarray  # [state]: relative values, which warm-start a similar problem


def tighter(old: Solution, new: Solution) -> Solution:
    """The better end of each bracket, with the strategy that proves it."""
    low = new if new.bracket.lower > old.bracket.lower else old
    high = new if new.bracket.upper < old.bracket.upper else old
    bias = (new if new.bracket.gap < old.bracket.gap else old).bias
    return Solution(Bracket(low.bracket.lower, high.bracket.upper), (low.strategies[0], high.strategies[1]), bias)


def is_small(dynamics: Dynamics, once: bool = False) -> bool:
    """Whether solving it as plain Python is quicker than importing Numba: the condition for `jit.interpreted`.

    A game that is solved only `once` may be somewhat larger.
    """
    states, outcomes = len(dynamics.rows), len(dynamics.successor)
    if states > 120 or outcomes > (min(10_000, 200_000 // states) if once else 1500):
        return False
    return int((dynamics.rows * dynamics.columns) @ np.minimum(dynamics.rows, dynamics.columns)) <= 2000


def uniform(dynamics: Dynamics, seat: int) -> np.ndarray:
    """The stationary strategy that plays every action alike."""
    counts = dynamics.columns if seat else dynamics.rows
    return np.repeat(1 / counts, counts)


def restricted(problem: Problem, cells: np.ndarray, rows: np.ndarray, successor: np.ndarray) -> Problem:
    """The problem in which P1 chooses among `cells`, `rows` of them in each new state, and starts in the first.

    `successor` is given for their outcomes, in order.
    """
    old = problem.dynamics
    outcome_start, probability = (
        group_starts(np.diff(old.outcome_start)[cells]),
        old.probability[outcomes_of(old, cells)],
    )
    dynamics = make_dynamics(rows, np.ones(len(rows)), outcome_start, successor, probability)
    duration = None if problem.duration is None else problem.duration[cells]
    rounding_error = None if problem.rounding_error is None else problem.rounding_error[cells]
    return Problem(
        dynamics,
        problem.reward[cells],
        np.eye(1, len(rows))[0],
        duration,
        problem.discount,
        rounding_error=rounding_error,
    )


def fix_strategy(problem: Problem, seat: int, strategy: np.ndarray, where: np.ndarray | None = None) -> Problem:
    """The game in which one player must follow `strategy`, in all states or those of the mask `where`.

    There, that player is left with one action: the mixture. The other player's slots do not change.
    """
    old = problem.dynamics
    held = np.ones(len(old.rows), bool) if where is None else np.asarray(where, bool)
    counts = [old.rows, old.columns]
    if (counts[seat][held] == 1).all():
        return problem
    counts[seat] = np.where(held, 1, counts[seat])
    state, *actions = cell_actions(old)
    weight = np.where(held[state], strategy[(old.row_start, old.column_start)[seat][state] + actions[seat]], 1.0)
    actions[seat][held[state]] = 0
    merged = group_starts(counts[0] * counts[1])[state] + actions[0] * counts[1][state] + actions[1]
    cells = np.flatnonzero(weight > 0)
    cells = cells[np.argsort(merged[cells], kind="stable")]
    sizes = np.diff(old.outcome_start)[cells]
    outcomes = outcomes_of(old, cells)
    outcome_start = group_starts(np.bincount(merged[cells], sizes).astype(np.int64))
    probability = old.probability[outcomes] * np.repeat(weight[cells], sizes)
    dynamics = make_dynamics(counts[0], counts[1], outcome_start, old.successor[outcomes], probability)
    return replace(mixed(problem, dynamics, problem.start, merged, slice(None), weight), step=problem.step)


def mixed(
    problem: Problem,
    dynamics: Dynamics,
    start: np.ndarray,
    cell: np.ndarray,
    old: np.ndarray | slice,
    weight: np.ndarray,
) -> Problem:
    """The problem on `dynamics` in which each `cell[i]` yields `weight[i]` of what this one's cell `old[i]` does."""
    duration = None if problem.duration is None else np.bincount(cell, weight * problem.duration[old])
    terms = weight * problem.reward[old]
    error = (np.bincount(cell, weight > 0) + 2) * EPSILON * np.bincount(cell, np.abs(terms))
    rounding_error = error if duration is None else 2 * error
    if problem.rounding_error is not None:
        rounding_error += np.bincount(cell, weight * problem.rounding_error[old])
    return Problem(dynamics, np.bincount(cell, terms), start, duration, problem.discount, rounding_error=rounding_error)
