"""Solves a discounted game, or a long-run one whose value is the same in every state.

Each round sweeps, then solves the linear equations of the greedy pair: policy iteration for one player, Newton's method
(Pollatschek and Avi-Itzhak) for two. The equations have an extra leak, which makes the step an implicit one of value
iteration, 1/leak stages long. A small leak keeps them regular when the pair's chain has several classes, and shrinks
whenever it is what holds progress back.

Newton's steps can cycle, so for two players the leak also grows after each setback. If a discounted game still stalls,
P1's greedy strategy is held while P2's best reply is found (Hoffman and Karp), which is slow but never loses ground.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gamelang.model.dynamics import Dynamics
from gamelang.solvers.chain import LEAST_ITERATIVE_LEAK, PATIENT_WORK, Equations, WarmStart, fits
from gamelang.solvers.elimination import induced_chain
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.problem import Problem, Strategies, fix_strategy, uniform
from gamelang.solvers.shapley import Estimate, Greedy, accumulate, greedy_space, sweep
from gamelang.support.progress import Deadline, Report

_FIRST_LEAK, _LEAST_LEAK = 1e-7, 1e-22
_PATIENCE = 6  # rounds without progress
_WORK_PER_CALL = 10**7


@dataclass(frozen=True, eq=False)
class Bounds:
    """For each block of states, bounds per stage, the strategies that prove them, and the last estimate."""

    lower: np.ndarray
    upper: np.ndarray
    strategies: Strategies
    estimate: Estimate


def iterate(
    problem: Problem,
    tolerance: float,
    deadline: Deadline,
    warm: Estimate | None = None,
    block_start: np.ndarray | None = None,
    report: Report | None = None,
) -> Bounds:
    """Narrows the bounds until they are within `tolerance`, stop improving or run out of time.

    Rewards and durations are of about unit size. `block_start` may cut the states into closed blocks, each with its
    own value, whether one player has choices or both.
    """
    search = _Search(problem, warm, np.array([0, len(problem.start)]) if block_start is None else block_start, report)
    if warm is None and not deadline.passed:
        search.begin(deadline)
    if search.two_players:
        search.run(search.newton_step, 3 if problem.discount is None else 10, tolerance, deadline)
        if problem.discount is not None and search.unfinished(tolerance, deadline):
            search.greedy.f[:] = search.best[0]
            search.reply_step(tolerance, deadline)
            search.run(search.reply_step, 100, tolerance, deadline)
    else:
        search.run(search.step, 100, tolerance, deadline)
    return Bounds(search.lower, search.upper, search.best, search.estimate)


def warm_start(bias: np.ndarray | None) -> Estimate | None:
    return None if bias is None else Estimate(np.zeros(len(bias)), bias, np.empty(0))


def sweep_chunks(dynamics: Dynamics) -> list[tuple[int, int]]:
    """Ranges of states, each quick enough to sweep between two checks for Ctrl-C."""
    states = len(dynamics.rows)
    work = len(dynamics.successor) + int(dynamics.cell_start[-1] * min(dynamics.rows.max(), dynamics.columns.max()))
    size = max(1, states * _WORK_PER_CALL // work)
    return [(first, min(first + size, states)) for first in range(0, states, size)]


def _copied(estimate: Estimate) -> Estimate:
    return Estimate(*(each.copy() for each in estimate))


class _Search:
    def __init__(self, problem: Problem, warm: Estimate | None, block_start: np.ndarray, report: Report | None) -> None:
        dynamics, states = problem.dynamics, len(problem.start)
        self.problem, self.block_start, self.report = problem, block_start, report
        self.firsts, self.sizes, self.chunks = block_start[:-1], np.diff(block_start), sweep_chunks(dynamics)
        self.two_players = dynamics.rows.max() > 1 and dynamics.columns.max() > 1
        self.discount = 1.0 if problem.discount is None else problem.discount
        self.duration = np.empty(0) if problem.duration is None else problem.duration
        self.estimate = _copied(warm or Estimate(np.zeros(states), np.zeros(states), np.empty(0)))
        self.greedy: Greedy = greedy_space(dynamics)
        self.lower, self.upper = np.full(len(self.sizes), -np.inf), np.full(len(self.sizes), np.inf)
        self.best = np.zeros_like(self.greedy.f), np.zeros_like(self.greedy.g)
        self.gap = self.spread = np.inf  # between the best bounds, and between the last sweep's
        self.scatter = np.inf  # the standard deviation of the last sweep's residuals
        self.checksum, self.changed = (0, 0), True  # of the greedy strategies
        self.experience = WarmStart()
        self.leak, self.leaked = _FIRST_LEAK, 0.0  # and the spread that it alone would leave after the last step
        self.radius = self.stride = np.inf  # how far a step may move the bias, and how far the last one did
        self.fallback: tuple[float, Estimate] | None = None  # the scatter and the estimate before the last step

    def run(
        self, step: Callable[[float, Deadline], None], slow_rounds: int, tolerance: float, deadline: Deadline
    ) -> None:
        """New strategies can do good for long before a bound moves, so `slow_rounds` of them count as one stall."""
        least_gap, least_scatter, stalled = np.inf, np.inf, 0.0
        while True:
            self.sweep()
            if not self.unfinished(tolerance, deadline):
                return
            if self.report:
                self.report(float(np.clip(np.log(max(self.gap, EPSILON)) / np.log(max(tolerance, EPSILON)), 0, 1)))
            if self.gap < 0.9 * least_gap or self.scatter < 0.9 * least_scatter:
                least_gap, least_scatter, stalled = min(least_gap, self.gap), min(least_scatter, self.scatter), 0
            else:
                rounding = float((self.greedy.high - self.greedy.low).max())
                stalled += 1 / slow_rounds if self.changed and self.spread > 16 * rounding else 1
            if stalled >= _PATIENCE:
                return
            if stalled >= _PATIENCE / 2 and not self.two_players:
                self.experience.work = PATIENT_WORK
            step(tolerance, deadline)

    def unfinished(self, tolerance: float, deadline: Deadline) -> bool:
        return self.spread > max(tolerance, 8 * EPSILON) and not deadline.passed

    def sweep(self) -> None:
        """Keeps the best bounds so far, with their strategies."""
        problem, greedy, (level, bias, _) = self.problem, self.greedy, self.estimate
        for chunk in self.chunks:
            sweep(problem.dynamics, problem.reward, self.duration, self.discount, False, self.estimate, greedy, *chunk)
        base, margin = level[self.firsts], 0.0
        if self.discount < 1:
            weighted = (1 - self.discount) * problem.start * bias
            base, margin = base + weighted.sum(), 32 * EPSILON * np.abs(weighted).sum()
        lower = base + np.minimum.reduceat(greedy.low, self.firsts) - margin
        upper = base + np.maximum.reduceat(greedy.high, self.firsts) + margin
        state_action_starts = problem.dynamics.row_start, problem.dynamics.column_start
        for seat, better in enumerate((lower >= self.lower, upper <= self.upper)):
            np.copyto(
                self.best[seat], greedy[seat], where=better.repeat(np.diff(state_action_starts[seat][self.block_start]))
            )
        self.lower, self.upper = np.fmax(self.lower, lower), np.fmin(self.upper, upper)
        self.gap, self.spread = float((self.upper - self.lower).max()), float((upper - lower).max())
        if self.two_players:
            self.scatter = max(float(greedy.residual.std()), EPSILON)
        before, self.checksum = self.checksum, (zlib.crc32(greedy.f.data), zlib.crc32(greedy.g.data))
        self.changed = before != self.checksum

    def begin(self, deadline: Deadline) -> None:
        """The bias of uniform play carries news of every reward to every state, as no greedy pair's would."""
        dynamics, greedy = self.problem.dynamics, self.greedy
        greedy.f[:], greedy.g[:] = uniform(dynamics, 0), uniform(dynamics, 1)
        ordinary = np.clip(self.problem.reward, -2, 2)  # a penalty far beyond the unit would drown that news
        greedy.residual[:] = np.add.reduceat(ordinary, dynamics.cell_start[:-1])
        greedy.residual[:] /= dynamics.rows * dynamics.columns
        self.solve_greedy(0.0, 1e-3, deadline)

    def step(self, tolerance: float, deadline: Deadline) -> None:
        # An error that is large beside the gap would undo what policy iteration has gained.
        accuracy = 0.03 * (self.gap if self.changed else tolerance) / self.spread
        caution = self.scatter / self.radius if self.radius < np.inf else 0.0
        self.solve_greedy(caution, min(max(1e-6, accuracy), 1e-3), deadline)

    def newton_step(self, tolerance: float, deadline: Deadline) -> None:
        """Steps further or less far, by whether the last step evened out the residuals; or takes that step back."""
        before, estimate = self.fallback or (np.inf, self.estimate)
        if self.scatter <= before:
            self.radius *= 1.3
        else:
            self.radius = max(min(self.radius, self.stride) / 2, before / 4)
        if self.scatter > 4 * before:
            self.estimate, self.fallback, self.radius = estimate, None, self.radius / 4
            return
        self.fallback = self.scatter, _copied(self.estimate)
        self.step(tolerance, deadline)
        if self.discount == 1 and not self.lower[0] <= self.estimate.level[0] <= self.upper[0]:
            self.estimate.level[:] = (self.lower[0] + self.upper[0]) / 2

    def reply_step(self, tolerance: float, deadline: Deadline) -> None:
        held = fix_strategy(self.problem, 0, self.greedy.f)
        self.estimate = iterate(held, max(tolerance / 4, self.gap * 1e-6), deadline, self.estimate).estimate

    def solve_greedy(self, caution: float, accuracy: float, deadline: Deadline) -> None:
        greedy, (level, bias, fine) = self.greedy, self.estimate
        chain, time = induced_chain(self.problem.dynamics, greedy.f, greedy.g, self.duration, self.discount)
        exact = fits(chain, self.experience.work)
        if self.spread <= 3 * self.leaked:
            self.leak /= 1000 if exact else 10
        self.leak = max(self.leak, _LEAST_LEAK if exact else LEAST_ITERATIVE_LEAK)
        extra = 0.0 if exact and self.discount < 1 else max(0.0, self.leak - (1 - self.discount))
        leak = 1 - self.discount + extra + caution
        equations = Equations(chain, leak * time, self.experience)
        change = equations.solve(greedy.residual, accuracy, deadline)
        if not equations.converged:
            self.leak, self.leaked = min(100 * leak, 1.0), 0.0  # a shorter step, which is easier to find
            return
        constant = change[self.firsts].repeat(self.sizes)
        level += leak * constant
        if exact:
            # That solution has a constant part of size 1/leak, which rounds away the rest. This one does not.
            change = equations.solve(greedy.residual - leak * constant * time, accuracy)
            constant = change[self.firsts].repeat(self.sizes)
            level += leak * constant
        change -= constant
        self.leaked, self.stride = extra * float(np.ptp(change)), float(change.std())
        if not len(fine) and np.abs(bias).max() * EPSILON > self.spread / 1000:
            self.estimate = Estimate(level, bias, np.zeros(len(bias)))
        if len(self.estimate.fine):
            accumulate(bias, self.estimate.fine, change)
        else:
            bias += change
