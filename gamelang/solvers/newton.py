"""Solves a discounted game, or a long-run game whose value is the same in every state.

Each round sweeps (see `shapley`), then solves the linear equations of the greedy strategies. That is policy iteration
for one player, and Newton's method (Pollatschek and Avi-Itzhak) for two. The equations have an extra leak (see
`chain`), which makes the step an implicit step of value iteration, 1/leak stages long. A small leak keeps them regular
when the greedy chain has several recurrent classes, and it shrinks whenever it is what holds progress back.

Newton's steps can cycle, so for two players the leak also grows after each setback. If a discounted game still stalls,
P1's greedy strategy is fixed while P2's best response is found (Hoffman and Karp), which is slow but never loses
ground.

Only the sweeps prove bounds. Everything else here is a search for a good bias.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gamelang.model.bracket import Bracket
from gamelang.model.dynamics import Dynamics
from gamelang.solvers.chain import LEAST_ITERATIVE_LEAK, PATIENT_WORK, Equations, WarmStart, can_eliminate
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem, Solution, Strategies, both_players_choose, fix_strategy, uniform
from gamelang.solvers.shapley import START_ROUNDING, Estimate, Greedy, add_compensated, greedy_space, sweep
from gamelang.support.progress import Deadline, Report

_FIRST_LEAK = 1e-7
_LEAST_LEAK = 1e-22
_WORK_PER_CALL = 10**7

_PROGRESS = 0.9  # a round makes progress if it shrinks the gap, or the residuals' deviation, by this factor
_MOST_STALLS = 6
_NOISE_OF_MIXING = 1e-13  # at a gap this small, rounding alone changes mixed strategies in every round

# New strategies can do good for long before a bound moves. So this many rounds that change them count as one stall.
_LONG_RUN_NEWTON_ROUNDS = 3
_DISCOUNTED_NEWTON_ROUNDS = 10
_MONOTONE_ROUNDS = 100

# The range of accuracies to which the equations are solved.
_ROUGH_ACCURACY = 1e-3
_FINE_ACCURACY = 1e-6


@dataclass(frozen=True, eq=False)
class Bounds:
    """The result of `iterate`.

    Attributes:
        lower: [block], what P1's strategy guarantees, per stage or unit of time.
        upper: [block], the most that P2's strategy concedes.
        strategies: P1's and P2's.
        estimate: The last one, which is a warm start for a similar problem.
    """

    lower: np.ndarray
    upper: np.ndarray
    strategies: Strategies
    estimate: Estimate

    def as_solution(self) -> Solution:
        """Returns the solution of a problem that was solved as one block."""
        return Solution(Bracket(self.lower[0], self.upper[0]), self.strategies, self.estimate.bias)


def iterate(
    problem: Problem,
    tolerance: float,
    deadline: Deadline,
    warm: Estimate | None = None,
    block_start: np.ndarray | None = None,
    report: Report | None = None,
) -> Bounds:
    """Narrows bounds on the value per stage, until they are within the tolerance, stop improving or run out of time.

    Args:
        problem: A discounted or long-run one, with rewards and durations of about unit size.
        tolerance: The gap to aim for.
        deadline: When it passes, the bounds are wider but still true.
        warm: The estimate to start from.
        block_start: int [block + 1]. It cuts the states of a long-run problem into blocks that play never leaves, each
            with its own value. The default is one block.
        report: Takes the share of the work that is done.
    """
    if block_start is None:
        block_start = np.array([0, len(problem.start)])
    search = _Search(problem, warm, block_start, report)
    if warm is None and not deadline.passed:
        search.start_from_uniform_play(deadline)

    if not search.two_players:
        search.run(search.policy_step, _MONOTONE_ROUNDS, tolerance, deadline)
    elif problem.discount is None:
        search.run(search.newton_step, _LONG_RUN_NEWTON_ROUNDS, tolerance, deadline)
    else:
        search.run(search.newton_step, _DISCOUNTED_NEWTON_ROUNDS, tolerance, deadline)
        if search.should_continue(tolerance, deadline):
            search.greedy.f[:] = search.best_strategies[0]
            search.hoffman_karp_step(tolerance, deadline)
            search.run(search.hoffman_karp_step, _MONOTONE_ROUNDS, tolerance, deadline)
    return Bounds(search.lower, search.upper, search.best_strategies, search.estimate)


def warm_start(bias: np.ndarray | None) -> Estimate | None:
    """Returns the estimate with this bias and a level of 0, or None if there is no bias."""
    if bias is None:
        return None
    return Estimate(np.zeros(len(bias)), bias, np.empty(0))


def sweep_chunks(dynamics: Dynamics) -> list[tuple[int, int]]:
    """Cuts the states into ranges, each quick enough to sweep between two checks for Ctrl-C."""
    states = len(dynamics.rows)
    pivots = min(dynamics.rows.max(), dynamics.columns.max())
    work = len(dynamics.successor) + int(dynamics.cell_start[-1] * pivots)
    size = max(1, states * _WORK_PER_CALL // work)
    return [(first, min(first + size, states)) for first in range(0, states, size)]


def _copy_estimate(estimate: Estimate) -> Estimate:
    return Estimate(*(array.copy() for array in estimate))


class _Search:
    """The state of `iterate`: the current estimate, the best bounds so far, and what controls the step's length."""

    def __init__(self, problem: Problem, warm: Estimate | None, block_start: np.ndarray, report: Report | None) -> None:
        dynamics = problem.dynamics
        states = len(problem.start)
        self.problem = problem
        self.report = report
        self.block_start = block_start
        self.block_first = block_start[:-1]
        self.block_size = np.diff(block_start)
        self.chunks = sweep_chunks(dynamics)
        self.two_players = both_players_choose(dynamics)
        self.discount = 1.0 if problem.discount is None else problem.discount
        self.duration = np.empty(0) if problem.duration is None else problem.duration

        # The last sweep.
        if warm is None:
            self.estimate = Estimate(np.zeros(states), np.zeros(states), np.empty(0))
        else:
            self.estimate = _copy_estimate(warm)
        self.greedy: Greedy = greedy_space(dynamics)
        self.last_gap = np.inf
        self.deviation = np.inf  # the standard deviation of its residuals, for two players
        self.checksums = (0, 0)  # of its strategies
        self.strategies_changed = True

        # The best of all sweeps.
        self.lower = np.full(len(self.block_size), -np.inf)
        self.upper = np.full(len(self.block_size), np.inf)
        self.best_strategies = (np.zeros_like(self.greedy.f), np.zeros_like(self.greedy.g))
        self.best_gap = np.inf

        # The steps.
        self.chain_warm_start = WarmStart()
        self.leak = _FIRST_LEAK
        self.gap_from_leak = 0.0  # the gap that the leak alone would leave after the last step
        self.trust_radius = np.inf  # how far a step may move the bias
        self.step_length = np.inf  # how far the last step moved it
        self.deviation_before_step = np.inf
        self.estimate_before_step = self.estimate

    def run(
        self, step: Callable[[float, Deadline], None], rounds_per_stall: int, tolerance: float, deadline: Deadline
    ) -> None:
        """Alternates sweeps and steps, until the gap is within the tolerance, time runs out or progress stalls."""
        least_gap = np.inf
        least_deviation = np.inf
        stalls = 0.0
        while True:
            self.sweep()
            if not self.should_continue(tolerance, deadline):
                return
            self.report_progress(tolerance)

            if self.best_gap < _PROGRESS * least_gap or self.deviation < _PROGRESS * least_deviation:
                least_gap = min(least_gap, self.best_gap)
                least_deviation = min(least_deviation, self.deviation)
                stalls = 0
            elif self.strategies_changed and self.gap_exceeds_rounding():
                stalls += 1 / rounds_per_stall
            else:
                stalls += 1
            if stalls >= _MOST_STALLS:
                return
            if stalls >= _MOST_STALLS / 2 and not self.two_players:
                self.chain_warm_start.work = PATIENT_WORK
            step(tolerance, deadline)

    def should_continue(self, tolerance: float, deadline: Deadline) -> bool:
        return self.last_gap > max(tolerance, 8 * EPSILON) and not deadline.passed

    def gap_exceeds_rounding(self) -> bool:
        rounding = float((self.greedy.high - self.greedy.low).max())
        return self.last_gap > max(16 * rounding, _NOISE_OF_MIXING if self.two_players else 0.0)

    def report_progress(self, tolerance: float) -> None:
        """Reports the share of the wanted digits that are known."""
        if self.report:
            share = np.log(max(self.best_gap, EPSILON)) / np.log(max(tolerance, EPSILON))
            self.report(float(np.clip(share, 0, 1)))

    def sweep(self) -> None:
        """Sweeps all states, and keeps the bounds and the strategies if they are the best so far."""
        problem = self.problem
        greedy = self.greedy
        for chunk in self.chunks:
            sweep(problem.dynamics, problem.reward, self.duration, self.discount, False, self.estimate, greedy, *chunk)
        lower, upper = self.proved_bounds()
        self.keep_best(lower, upper)

        self.last_gap = float((upper - lower).max())
        if self.two_players:
            self.deviation = max(float(greedy.residual.std()), EPSILON)
        checksums = (zlib.crc32(greedy.f.data), zlib.crc32(greedy.g.data))
        self.strategies_changed = checksums != self.checksums
        self.checksums = checksums

    def proved_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Step 4 of the proof in `shapley`. Returns the last sweep's lower and upper bound for each block.

        Claim: the greedy f guarantees ρ + (1 − γ) h(start) plus the least `low` of any state in the block. Likewise, g
        concedes at most that with the greatest `high`.
        """
        base = self.estimate.level[self.block_first]
        margin = 0.0
        if self.discount < 1:
            weighted = (1 - self.discount) * self.problem.start * self.estimate.bias
            base = base + weighted.sum()
            margin = START_ROUNDING * np.abs(weighted).sum()
        lower = base + np.minimum.reduceat(self.greedy.low, self.block_first) - margin
        upper = base + np.maximum.reduceat(self.greedy.high, self.block_first) + margin
        return lower, upper

    def keep_best(self, lower: np.ndarray, upper: np.ndarray) -> None:
        """Keeps each new bound that is no worse than the best, with its block's part of the strategy that proves it."""
        dynamics = self.problem.dynamics
        best_f, best_g = self.best_strategies
        rows_per_block = np.diff(dynamics.row_start[self.block_start])
        columns_per_block = np.diff(dynamics.column_start[self.block_start])
        np.copyto(best_f, self.greedy.f, where=(lower >= self.lower).repeat(rows_per_block))
        np.copyto(best_g, self.greedy.g, where=(upper <= self.upper).repeat(columns_per_block))

        self.lower = np.fmax(self.lower, lower)
        self.upper = np.fmin(self.upper, upper)
        self.best_gap = float((self.upper - self.lower).max())

    def start_from_uniform_play(self, deadline: Deadline) -> None:
        """Sets the bias to that of uniform play. Unlike a greedy pair's, it reflects every reachable reward."""
        dynamics = self.problem.dynamics
        greedy = self.greedy
        greedy.f[:] = uniform(dynamics, 0)
        greedy.g[:] = uniform(dynamics, 1)
        ordinary_reward = np.clip(self.problem.reward, -2, 2)  # a penalty far beyond the unit would drown the others
        greedy.residual[:] = np.add.reduceat(ordinary_reward, dynamics.cell_start[:-1])
        greedy.residual[:] /= dynamics.rows * dynamics.columns
        self.evaluate_greedy(0.0, _ROUGH_ACCURACY, deadline)

    def policy_step(self, tolerance: float, deadline: Deadline) -> None:
        """Moves the estimate to that of the greedy strategies, as far as the trust radius allows."""
        # An error that is large beside the gap would undo what policy iteration has gained.
        goal = self.best_gap if self.strategies_changed else tolerance
        accuracy = min(max(_FINE_ACCURACY, 0.03 * goal / self.last_gap), _ROUGH_ACCURACY)
        damping = self.deviation / self.trust_radius if self.trust_radius < np.inf else 0.0
        self.evaluate_greedy(damping, accuracy, deadline)

    def newton_step(self, tolerance: float, deadline: Deadline) -> None:
        """Adapts the trust radius to how well the last step evened out the residuals, and steps again or steps back."""
        before = self.deviation_before_step
        if self.deviation <= before:
            self.trust_radius *= 1.3
        else:
            self.trust_radius = max(min(self.trust_radius, self.step_length) / 2, before / 4)

        if self.deviation > 4 * before:
            self.estimate = self.estimate_before_step
            self.deviation_before_step = np.inf
            self.trust_radius /= 4
            return

        self.deviation_before_step = self.deviation
        self.estimate_before_step = _copy_estimate(self.estimate)
        self.policy_step(tolerance, deadline)
        if self.discount == 1 and not self.lower[0] <= self.estimate.level[0] <= self.upper[0]:
            self.estimate.level[:] = (self.lower[0] + self.upper[0]) / 2

    def hoffman_karp_step(self, tolerance: float, deadline: Deadline) -> None:
        """Moves the estimate to that of P1's greedy strategy against P2's best response."""
        against_f = fix_strategy(self.problem, 0, self.greedy.f)
        inner_tolerance = max(tolerance / 4, self.best_gap * _FINE_ACCURACY)
        self.estimate = iterate(against_f, inner_tolerance, deadline, self.estimate).estimate

    def evaluate_greedy(self, damping: float, accuracy: float, deadline: Deadline) -> None:
        """Solves the greedy strategies' equations for the change of level and bias that removes their residuals.

        Args:
            damping: A further leak, which shortens the step.
            accuracy: For `Equations.solve`.
            deadline: When to give up.
        """
        greedy = self.greedy
        chain, time = induced_chain(self.problem.dynamics, greedy.f, greedy.g, self.duration, self.discount)
        exact = can_eliminate(chain, self.chain_warm_start.work)
        extra_leak = self.choose_extra_leak(exact)
        leak = 1 - self.discount + extra_leak + damping

        equations = Equations(chain, leak * time, self.chain_warm_start)
        change = equations.solve(greedy.residual, accuracy, deadline)
        if not equations.converged:
            self.leak = min(100 * leak, 1.0)  # a shorter step, which is easier to find
            self.gap_from_leak = 0.0
            return

        # The part of the solution that is constant on a block belongs to the level.
        constant = change[self.block_first].repeat(self.block_size)
        self.estimate.level[:] += leak * constant
        if exact:
            # That solution has a constant part of size 1/leak, which rounds away the rest. This one does not.
            change = equations.solve(greedy.residual - leak * constant * time, accuracy)
            constant = change[self.block_first].repeat(self.block_size)
            self.estimate.level[:] += leak * constant
        change -= constant

        self.gap_from_leak = extra_leak * float(np.ptp(change))
        self.step_length = float(change.std())
        self.add_to_bias(change)

    def choose_extra_leak(self, exact: bool) -> float:
        """Shrinks the leak if it holds the gap open, and returns the part of it that the discount does not supply."""
        if self.last_gap <= 3 * self.gap_from_leak:
            self.leak /= 1000 if exact else 10
        self.leak = max(self.leak, _LEAST_LEAK if exact else LEAST_ITERATIVE_LEAK)
        if exact and self.discount < 1:
            return 0.0
        return max(0.0, self.leak - (1 - self.discount))

    def add_to_bias(self, change: np.ndarray) -> None:
        """Adds `change` to the bias, in twice the precision once its rounding is no longer small beside the gap."""
        level, bias, tail = self.estimate
        if not len(tail) and np.abs(bias).max() * EPSILON > self.last_gap / 1000:
            tail = np.zeros(len(bias))
            self.estimate = Estimate(level, bias, tail)
        if len(tail):
            add_compensated(bias, tail, change)
        else:
            bias += change
