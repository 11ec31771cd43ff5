"""The solvers' input and output: a zero-sum stochastic game without its labels, and a solution of it.

Also the smaller problems that remain when a strategy is fixed or some actions are removed.
"""

from dataclasses import dataclass, replace

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics, cell_actions, group_starts, make_dynamics, outcomes_of
from gamelang.model.game import Game, Quantity
from gamelang.solvers.matrix import EPSILON

# A stationary strategy for P1 and one for P2, each float64 [state-action pair of that player].
Strategies = tuple[np.ndarray, np.ndarray]

# Up to these sizes, running the kernels as plain Python is quicker than compiling them on a first run.
_SMALL_STATES = 120
_SMALL_OUTCOMES = 1500
_SMALL_OUTCOMES_ONCE = 10_000
_SMALL_STATES_TIMES_OUTCOMES_ONCE = 200_000
_SMALL_SIMPLEX_WORK = 2000

_VANISHING_POWER = 0.4  # a probability below (1 − discount) to this power is taken to vanish as the discount nears 1


@dataclass(frozen=True, eq=False)
class Problem:
    """A game in which P1 maximises an objective and P2 minimises it.

    The objective is the long-run reward per stage or unit of time, unless `discount`, `step` or `ended` is set.

    Attributes:
        dynamics: The actions and the transitions.
        reward: [cell], P1's mean reward.
        start: [state], the distribution of the first state.
        duration: [cell], the mean duration of a stage. None stands for ones.
        discount: If set, the objective is the discounted total.
        step: int [state], in increasing order: the stage of the episode in which each state occurs. If set, the
            objective is the total of one episode.
        rounding_error: [cell], how far rounding may have moved the reward. None means that rewards are exact.
        ended: bool [cell], whether play has ended in the cell's state. If set, the objective is the total until then.
        unending_reward: The total of a play that never ends: -inf, inf, or None for the limit of its partial sums.
    """

    dynamics: Dynamics
    reward: np.ndarray
    start: np.ndarray
    duration: np.ndarray | None = None
    discount: float | None = None
    step: np.ndarray | None = None
    rounding_error: np.ndarray | None = None
    ended: np.ndarray | None = None
    unending_reward: float | None = None

    @classmethod
    def of(cls, game: Game, seat: int = 0) -> "Problem":
        """Returns the problem in which the players compete over one seat's reward. P2's reward is negated."""
        is_own_reward = seat == 1 and game.opponent_reward is not None
        quantity = game.reward_of(1) if is_own_reward else game.reward
        is_total = game.objective == "total"
        reward = _means_without_residue(quantity, game.dynamics) if is_total else quantity.mean
        duration = None if game.duration is None else game.duration.mean
        problem = cls(
            game.dynamics, -reward if is_own_reward else reward, game.start, duration, game.discount, game.step
        )
        if game.terminal is None or not is_total:
            return problem
        return replace(
            problem,
            ended=game.terminal.repeat(np.diff(game.dynamics.cell_start)),
            unending_reward=None if is_own_reward else game.unending_reward,
        )

    @property
    def terminal(self) -> np.ndarray:
        """Bool [state], whether play has ended there. The objective must be the total until then."""
        assert self.ended is not None
        return self.ended[self.dynamics.cell_start[:-1]]

    @property
    def stages(self) -> float:
        """How many stages' rewards the objective adds up: the horizon, 1 / (1 − discount), or 1 for a long-run mean."""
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
    def greatest_rounding_error(self) -> float:
        """The most that rounding may have moved a reward, per unit of time."""
        return 0.0 if self.rounding_error is None else float((self.rounding_error / self.times).max())

    @property
    def is_long_run(self) -> bool:
        """Whether the objective is a long-run mean, and not a total."""
        return self.discount is None and self.step is None and self.ended is None


def _means_without_residue(reward: Quantity, dynamics: Dynamics) -> np.ndarray:
    """Returns [cell], the mean rewards, with 0 for a fair bet, whose rounding error a loop would make infinite."""
    if reward.realised is None or not reward.bounds[0] < 0 < reward.bounds[1]:
        return reward.mean
    size = np.add.reduceat(dynamics.probability * np.abs(reward.realised), dynamics.outcome_start[:-1])
    return np.where(np.abs(reward.mean) <= 4 * EPSILON * size, 0.0, reward.mean)


@dataclass(frozen=True, eq=False)
class Solution:
    """A bracket on the value of a problem from its start, with the strategies that prove it.

    Attributes:
        bracket: Contains the value.
        strategies: P1's, which guarantees `bracket.lower`, and P2's, which holds P1 to `bracket.upper`.
        bias: [state], the relative values of the states. It is a warm start for a similar problem.
    """

    bracket: Bracket
    strategies: Strategies
    bias: np.ndarray


@dataclass(frozen=True, eq=False)
class PreciseSolution(Solution):
    """A solution, with `allowance`: the widest gap that counts as converged."""

    allowance: float


def intersect_solutions(old: Solution, new: Solution) -> Solution:
    """Combines the better lower end and the better upper end of two solutions, each with its strategy."""
    for_p1 = new if new.bracket.lower > old.bracket.lower else old
    for_p2 = new if new.bracket.upper < old.bracket.upper else old
    narrower = new if new.bracket.gap < old.bracket.gap else old
    bracket = Bracket(for_p1.bracket.lower, for_p2.bracket.upper)
    return Solution(bracket, (for_p1.strategies[0], for_p2.strategies[1]), narrower.bias)


def is_small(dynamics: Dynamics, once: bool = False) -> bool:
    """Returns whether solving a game as plain Python is quicker than compiling; see `jit.interpreted`.

    Args:
        dynamics: The game's.
        once: Whether the game is solved only once, in which case it may be somewhat larger.
    """
    states = len(dynamics.rows)
    most_outcomes = _SMALL_OUTCOMES
    if once:
        most_outcomes = min(_SMALL_OUTCOMES_ONCE, _SMALL_STATES_TIMES_OUTCOMES_ONCE // states)
    if states > _SMALL_STATES or len(dynamics.successor) > most_outcomes:
        return False

    entries = dynamics.rows * dynamics.columns
    pivots = np.minimum(dynamics.rows, dynamics.columns)
    return int(entries @ pivots) <= _SMALL_SIMPLEX_WORK


def both_players_choose(dynamics: Dynamics) -> bool:
    """Returns whether each player has a choice in some state. If not, the game is a Markov decision process."""
    return bool(dynamics.rows.max() > 1 and dynamics.columns.max() > 1)


def take_turns(dynamics: Dynamics) -> bool:
    """Returns whether at most one player has a choice in each state."""
    return not ((dynamics.rows > 1) & (dynamics.columns > 1)).any()


def exchange_players(problem: Problem) -> Problem:
    """Returns the problem in which the players have changed seats, and the reward its sign."""
    old = problem.dynamics
    cells: np.ndarray | slice = slice(None)
    dynamics = old._replace(rows=old.columns, columns=old.rows, row_start=old.column_start, column_start=old.row_start)
    if not take_turns(old):
        state, row, column = cell_actions(dynamics)
        cells = old.cell_start[state] + column * old.columns[state] + row
        outcomes = outcomes_of(old, cells)
        outcome_start = group_starts(np.diff(old.outcome_start)[cells])
        dynamics = make_dynamics(
            old.columns, old.rows, outcome_start, old.successor[outcomes], old.probability[outcomes]
        )
    return replace(
        problem,
        dynamics=dynamics,
        reward=-problem.reward[cells],
        duration=None if problem.duration is None else problem.duration[cells],
        rounding_error=None if problem.rounding_error is None else problem.rounding_error[cells],
        unending_reward=None if problem.unending_reward is None else -problem.unending_reward,
    )


def pure_strategies(dynamics: Dynamics, choice: np.ndarray) -> Strategies:
    """Returns the pair of strategies that plays the cell `choice[state]` in each state."""
    row, column = np.divmod(choice - dynamics.cell_start[:-1], dynamics.columns)
    f = np.zeros(dynamics.row_start[-1])
    g = np.zeros(dynamics.column_start[-1])
    f[dynamics.row_start[:-1] + row] = 1.0
    g[dynamics.column_start[:-1] + column] = 1.0
    return f, g


def uniform(dynamics: Dynamics, seat: int) -> np.ndarray:
    """Returns the stationary strategy in which the player in `seat` gives all actions of a state the same chance."""
    counts = dynamics.columns if seat else dynamics.rows
    return np.repeat(1 / counts, counts)


def normalise_strategy(weights: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
    """Scales weights on a player's state-action pairs so that they sum to 1 in each state."""
    totals = np.add.reduceat(weights, state_action_start[:-1])
    return weights / totals.repeat(np.diff(state_action_start))


def drop_actions(strategy: np.ndarray, dropped: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
    """Returns a stationary strategy without the state-action pairs of the mask `dropped`."""
    if not strategy[dropped].any():
        return strategy
    return normalise_strategy(np.where(dropped, 0.0, strategy), state_action_start)


def vanishing_actions(strategy: np.ndarray, state_action_start: np.ndarray, discount: float) -> np.ndarray:
    """Returns a mask of the pairs whose probability in a discounted optimum seems to vanish as the discount nears 1."""
    likeliest = np.maximum.reduceat(strategy, state_action_start[:-1]).repeat(np.diff(state_action_start))
    return strategy < (1 - discount) ** _VANISHING_POWER * likeliest


def restrict_to_cells(problem: Problem, cells: np.ndarray, rows: np.ndarray, successor: np.ndarray) -> Problem:
    """Builds a decision problem for P1 whose actions are some cells of `problem`. Play starts in its state 0.

    Args:
        problem: The source of the probabilities, rewards and durations.
        cells: int [new cell], the cells to keep, grouped by their new state.
        rows: int [new state], how many of those cells each new state has.
        successor: int [new outcome], the new state to which each outcome of those cells leads, in order.
    """
    old = problem.dynamics
    outcome_start = group_starts(np.diff(old.outcome_start)[cells])
    probability = old.probability[outcomes_of(old, cells)]
    return Problem(
        dynamics=make_dynamics(rows, np.ones(len(rows)), outcome_start, successor, probability),
        reward=problem.reward[cells],
        start=np.eye(1, len(rows))[0],
        duration=None if problem.duration is None else problem.duration[cells],
        discount=problem.discount,
        rounding_error=None if problem.rounding_error is None else problem.rounding_error[cells],
        ended=None if problem.ended is None else problem.ended[cells],
        unending_reward=problem.unending_reward,
    )


def fix_strategy(problem: Problem, seat: int, strategy: np.ndarray, where: np.ndarray | None = None) -> Problem:
    """Returns the problem in which one player must follow a stationary strategy.

    Where the strategy is fixed, that player is left with one action: the mixture. The other player's state-action
    pairs do not change.

    Args:
        problem: The game and its objective.
        seat: The player whose strategy is fixed.
        strategy: [state-action pair of that player].
        where: bool [state], the states in which the strategy is fixed. The default is all states.
    """
    old = problem.dynamics
    fixed = np.ones(len(old.rows), bool) if where is None else np.asarray(where, bool)
    counts = [old.rows, old.columns]
    if (counts[seat][fixed] == 1).all():
        return problem
    counts[seat] = np.where(fixed, 1, counts[seat])
    rows, columns = counts

    # Each old cell becomes part of one new cell, with a weight.
    state, *actions = cell_actions(old)
    state_action_start = old.column_start if seat else old.row_start
    weight = np.where(fixed[state], strategy[state_action_start[state] + actions[seat]], 1.0)
    actions[seat][fixed[state]] = 0
    new_cell = group_starts(rows * columns)[state] + actions[0] * columns[state] + actions[1]

    # A new cell has the outcomes of all its parts that are played.
    played = np.flatnonzero(weight > 0)
    played = played[np.argsort(new_cell[played], kind="stable")]
    outcome_counts = np.diff(old.outcome_start)[played]
    outcomes = outcomes_of(old, played)
    outcome_start = group_starts(np.bincount(new_cell[played], outcome_counts).astype(np.int64))
    probability = old.probability[outcomes] * np.repeat(weight[played], outcome_counts)
    dynamics = make_dynamics(rows, columns, outcome_start, old.successor[outcomes], probability)

    mixture = mix_cells(problem, dynamics, problem.start, new_cell=new_cell, old_cell=slice(None), weight=weight)
    return replace(mixture, step=problem.step)


def mix_cells(
    problem: Problem,
    dynamics: Dynamics,
    start: np.ndarray,
    *,
    new_cell: np.ndarray,
    old_cell: np.ndarray | slice,
    weight: np.ndarray,
) -> Problem:
    """Builds a problem whose rewards and durations are weighted means of those in `problem`.

    The result's `rounding_error` covers the rounding of those means.

    Args:
        problem: The source of the rewards and durations.
        dynamics: Of the new problem.
        start: [new state], the distribution of the first state.
        new_cell: int [term], the cell to which each term is added.
        old_cell: int [term], the cell of `problem` from which it is taken.
        weight: [term], its weight.
    """
    terms = weight * problem.reward[old_cell]
    term_counts = np.bincount(new_cell, weight > 0)
    rounding_error = (term_counts + 2) * EPSILON * np.bincount(new_cell, np.abs(terms))

    duration = None
    if problem.duration is not None:
        duration = np.bincount(new_cell, weight * problem.duration[old_cell])
        rounding_error = 2 * rounding_error  # the duration is rounded too, and moves the rate as much
    if problem.rounding_error is not None:
        rounding_error += np.bincount(new_cell, weight * problem.rounding_error[old_cell])

    reward = np.bincount(new_cell, terms)
    ended = None if problem.ended is None else np.bincount(new_cell, problem.ended[old_cell]) > 0
    return Problem(
        dynamics, reward, start, duration, problem.discount, None, rounding_error, ended, problem.unending_reward
    )
