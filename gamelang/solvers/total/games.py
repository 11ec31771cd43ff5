"""Searches for good stationary strategies in a game in which both players choose.

No bound rests on the search. Each strategy is evaluated against its best response, by `mdp`, unless it comes with
values that pass the test of `bellman`. The candidates come from three sources:

- Value iteration, where the players take turns. That usually suffices.
- Strategy iteration (Hoffman and Karp), which switches only to what is strictly better, and so enters no tied loop.
- Optimal strategies for discounts ever nearer 1.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.solvers.newton import iterate, sweep_chunks
from gamelang.solvers.problem import (
    Problem,
    Strategies,
    drop_actions,
    fix_strategy,
    normalise_strategy,
    pure_strategies,
    take_turns,
    uniform,
    vanishing_actions,
)
from gamelang.solvers.shapley import Estimate, Greedy, greedy_space, sweep
from gamelang.solvers.total.iteration import Iteration
from gamelang.solvers.total.mdp import Bound, DecisionProblem
from gamelang.solvers.total.qualitative import Backwards
from gamelang.support.progress import Deadline

_DIRECT_ROUNDS = 15
_LEAKS = (1e-2, 1e-4, 1e-7, 1e-10, 1e-13)  # 1 less each discount
_DISCOUNTED_TOLERANCE = 1e-4  # as a share of leak², which is about the error that the discount makes in a stage
_TURN_BASED_IMPROVEMENTS = 200
_SIMULTANEOUS_IMPROVEMENTS = 2  # after each discount
_LAST_IMPROVEMENTS = 30
_LEAST_IMPROVEMENT = 1e-13  # as a share of a state's value
_HUGE = 1e100  # stands for infinity in a matrix game, as a multiple of the largest reward


class StrategySearch:
    """The best strategy so far for each player, with the bound that it proves.

    Args:
        problem: If play must end, then that is P1's duty, and P1 can end it from every state.
        allowance: Returns the widest gap that suffices, for two bounds.
        deadline: When to settle for the best so far.

    Attributes:
        best: The bound of each side.
    """

    def __init__(self, problem: Problem, allowance: Callable[[Bound, Bound], float], deadline: Deadline) -> None:
        self._problem = problem
        self._allowance = allowance
        self._deadline = deadline
        self._must_end = problem.unending_reward is not None
        self._size = float(np.abs(problem.reward).max()) or 1.0
        self._tried: set[tuple[int, int]] = set()
        self._unproved = {-1, 1}
        self.best = {side: self._trivial_bound(side) for side in (-1, 1)}

    def _trivial_bound(self, side: int) -> Bound:
        problem = self._problem
        is_signed = (side * problem.reward <= 0).all()
        values = np.where(problem.terminal | is_signed, 0.0, side * np.inf)
        return Bound(side, values, uniform(problem.dynamics, int(side > 0)))

    def run(self) -> None:
        """Tries ever costlier sources of strategies, until the bounds meet or time runs out."""
        for _ in self._steps():
            if self._is_done() or self._deadline.passed:
                return

    def _steps(self) -> Iterator[None]:
        """Makes the attempts in order, and pauses after each."""
        turn_based = take_turns(self._problem.dynamics)
        improvements = _TURN_BASED_IMPROVEMENTS if turn_based else _SIMULTANEOUS_IMPROVEMENTS
        if turn_based:
            self._iterate_values()
            yield
        if self._must_end:
            self._offer(-1, self._ending_strategy())
            yield
        if turn_based:
            yield from self._improve(improvements)
        for strategies in self._discounted_strategies():
            self._offer(-1, strategies[0])
            yield
            self._offer(1, strategies[1])
            yield
            yield from self._improve(improvements)
        yield from self._improve(_LAST_IMPROVEMENTS)

    def _is_done(self) -> bool:
        """Returns whether the bounds meet from the start and, where the players take turns, in every state."""
        lower, upper = self.best[-1], self.best[1]
        start = self._problem.start
        allowance = self._allowance(lower, upper)
        if self._unproved or not (lower.at(start) == upper.at(start) or upper.at(start) - lower.at(start) <= allowance):
            return False
        if not take_turns(self._problem.dynamics):
            return True
        return bool(np.isclose(lower.values, upper.values, rtol=1e-6, atol=allowance).all())

    def _iterate_values(self) -> None:
        """Seeks both bounds by value iteration. Where that fails, it still proposes a strategy."""
        problem = self._problem
        iteration = Iteration(problem.dynamics, ~problem.terminal, 1.0, problem.unending_reward or 0.0)
        error = 0.0 if problem.rounding_error is None else problem.rounding_error
        for side in (-1, 1):
            unproved = iteration.prove(problem.reward + side * error, side, self._deadline, most_rounds=_DIRECT_ROUNDS)
            strategy = pure_strategies(problem.dynamics, iteration.choice)[side > 0]
            if unproved.any() or (side < 0 and self._must_end and not self._ends_play(strategy)):
                self._offer(side, strategy)
            else:
                self._keep(Bound(side, iteration.values.copy(), strategy))

    def _ends_play(self, f: np.ndarray) -> bool:
        """Returns whether P1's strategy ends play from every state, whatever P2 does."""
        dynamics = self._problem.dynamics
        played = f[cell_state_actions(dynamics)[0]] > 0
        return bool(Backwards(dynamics).forcing(self._problem.terminal, played)[0].all())

    def _ending_strategy(self) -> np.ndarray:
        """Returns a strategy of P1 that ends play: it mixes the actions that answer those of P2."""
        dynamics = self._problem.dynamics
        _, answer = Backwards(dynamics).forcing(self._problem.terminal, np.ones(len(self._problem.reward), bool))
        weights = np.zeros(dynamics.row_start[-1])
        weights[cell_state_actions(dynamics)[0][answer[answer >= 0]]] = 1
        weights[dynamics.row_start[:-1][self._problem.terminal]] = 1
        return normalise_strategy(weights, dynamics.row_start)

    def _offer(self, side: int, strategy: np.ndarray) -> None:
        """Evaluates a strategy against its best response, unless that was done before, and keeps it if it is best."""
        key = (side, zlib.crc32(strategy.data))
        if key in self._tried or (self._deadline.passed and side not in self._unproved):
            return
        self._tried.add(key)
        self._keep(guarantee(self._problem, side, strategy, self._deadline))

    def _keep(self, new: Bound) -> None:
        """Keeps a bound that is tighter from the start or, if it is as tight there, in the other states."""
        side = new.side
        old = self.best[side]
        old_end = side * old.at(self._problem.start)
        new_end = side * new.at(self._problem.start)
        if side in self._unproved:
            is_better = new_end <= old_end or (side < 0 and self._must_end and new_end < np.inf)
        elif math.isclose(old_end, new_end, rel_tol=1e-11):
            is_better = side * (np.arctan(new.values / self._size) - np.arctan(old.values / self._size)).sum() < 0
        else:
            is_better = new_end < old_end
        if is_better:
            self.best[side] = new
            self._unproved.discard(side)

    def _improve(self, rounds: int) -> Iterator[None]:
        """Switches each player to what is strictly better under its own bound, and offers the other its best reply."""
        dynamics = self._problem.dynamics
        for _ in range(rounds):
            before = dict(self.best)
            for side in (-1, 1):
                bound = self.best[side]
                values = np.clip(bound.values / self._size, -_HUGE, _HUGE)
                greedy = self._greedy(values)
                gain = greedy.low if side < 0 else -greedy.high
                switches = (gain > _LEAST_IMPROVEMENT * np.abs(values)).repeat(
                    dynamics.columns if side > 0 else dynamics.rows
                )
                own, other = (greedy.f, greedy.g) if side < 0 else (greedy.g, greedy.f)
                self._offer(-side, other)
                yield
                self._offer(side, np.where(switches, own, bound.strategy))
                yield
            if all(self.best[side] is before[side] for side in before):
                return

    def _greedy(self, values: np.ndarray) -> Greedy:
        """Solves each state's matrix game, for values in units of the largest reward."""
        dynamics = self._problem.dynamics
        estimate = Estimate(np.zeros(len(values)), values, np.empty(0))
        greedy = greedy_space(dynamics)
        reward = self._problem.reward / self._size
        for chunk in sweep_chunks(dynamics):
            sweep(dynamics, reward, np.empty(0), 1.0, False, estimate, greedy, *chunk)
        return greedy

    def _discounted_strategies(self) -> Iterator[Strategies]:
        """Yields optimal strategies for discounts ever nearer 1, and their variants with rare actions rarer still."""
        problem = self._problem
        dynamics = problem.dynamics
        starts = (dynamics.row_start, dynamics.column_start)
        is_open = ~problem.terminal[group_of_items(dynamics.cell_start)]
        estimate = None
        for leak in _LEAKS:
            # Where play must end, a cost for each stage keeps the discount from standing in for the end.
            reward = problem.reward / self._size - self._must_end * math.sqrt(leak) * is_open
            discounted = replace(problem, reward=reward, discount=1 - leak, duration=None, ended=None)
            found = iterate(discounted, _DISCOUNTED_TOLERANCE * leak**2, self._deadline.share(0.3), estimate)
            estimate = found.estimate
            yield found.strategies

            rare = [vanishing_actions(*each, 1 - leak) for each in zip(found.strategies, starts, strict=True)]
            f, g = (drop_actions(*each) for each in zip(found.strategies, rare, starts, strict=True))
            yield f, g
            f, g = (_rarer(*each) for each in zip(found.strategies, rare, starts, strict=True))
            yield f, g


def _rarer(strategy: np.ndarray, rare: np.ndarray, state_action_start: np.ndarray) -> np.ndarray:
    """Squares the probabilities of the rare actions. An ε-optimal strategy needs them, but gains as they shrink."""
    if not strategy[rare].any():
        return strategy
    return normalise_strategy(np.where(rare, strategy**2, strategy), state_action_start)


def guarantee(problem: Problem, side: int, strategy: np.ndarray, deadline: Deadline, precise: bool = False) -> Bound:
    """Bounds what P1's strategy earns (`side` -1) or P2's concedes (1), against its best response.

    Args:
        problem: The game.
        side: Whose strategy it is.
        strategy: Over that player's state-action pairs.
        deadline: When it passes, the bound is looser but still true.
        precise: Whether to go on in decimal arithmetic.
    """
    response = DecisionProblem(fix_strategy(problem, int(side > 0), strategy), deadline)
    bound = response.bound(side)
    if precise:
        bound = response.bound(side, precise=True)
    return Bound(side, bound.values, strategy)
