"""Bounds the difference in bias between every two states, whatever stationary strategy P2 plays.

Those bounds show that some actions of P1's are never a best response, and others only to some mixed actions of P2's.
The section "Differences in bias" of docs/internals/certification.md has the proof. Arrays over cells are padded as in
`coupling.Moves`.
"""

import numpy as np

from gamelang.envelopes.pricing.box import first_box
from gamelang.envelopes.pricing.coupling import Moves, action_leads, couple_states
from gamelang.envelopes.pricing.equation import Equation
from gamelang.support.progress import Deadline

_ROUNDING = 1e-12  # in a sum of up to a thousand terms, as a share of the largest
_WIDE_SPAN = 1e6  # of the bias, in units of the greatest reward
_MOST_SPAN_ROUNDS = 40
_MOST_ROUNDS = 400
_MOST_SWEEPS = 40  # of `_step_one_state` in a round
_LEAST_ROUND_SHRINKAGE = 0.99  # a round that leaves this share of the mean width is the last
_LEAST_SPAN_SHRINKAGE = 0.995
_LEAST_SWEEP_SHRINKAGE = 0.999


class BiasDifferences:
    """What is proved about every solution of the optimality equation.

    Args:
        equation: The game.
        least_gain: A lower bound on the gain of every best response.

    Attributes:
        cells: int [state, P1's action, P2's action], the numbers of the cells in `equation`.
        limits: float [s, t], an upper bound on h(s) − h(t). It may be infinite until `bound_span` succeeds.
        allowed: bool [state, P1's action], false for padding and for an action that is never a best response.
    """

    def __init__(self, equation: Equation, least_gain: float) -> None:
        from scipy.sparse import csr_array

        box = first_box(equation)
        self.cells = _padded_cells(equation)
        self.allowed = np.arange(self.cells.shape[1]) < equation.rows[:, None]
        self.limits = np.subtract.outer(np.append(0, box.upper[1:]), np.append(0, box.lower[1:]))
        np.fill_diagonal(self.limits, 0)

        self._least_gain = max(float(box.lower[0]), least_gain)
        self._greatest_gain = float(box.upper[0])
        self._moves = _moves(equation, self.cells)
        self._transition = csr_array(equation.transition)[self.cells.ravel()]
        self._tie = equation.tie
        self._reward_size = equation.units.magnitude + float(max(-box.lower[0], box.upper[0]))
        self._relative_error = _ROUNDING + 2 * float(np.abs(equation.transition.sum(axis=1) - 1).max())
        self._is_settled = False
        self._span = _WIDE_SPAN * self._reward_size
        self._trial: np.ndarray | None = self._span * (1 - np.eye(len(self.limits)))  # None once it has failed
        self._span_steps = 0  # each couples one state
        self._mean_trial = np.inf  # after the last round

    def bound_span(self, deadline: Deadline) -> bool:
        """Tries to bring huge or infinite limits below a span M, and returns whether all the limits are then finite.

        Start from trial limits of M, and couple the states with every difference in reward replaced by one positive
        bound. Claim: if all the trial limits fall below M, they are true.

        Proof: let a solution have the span λM. If λ ≤ 1, they were true from the start. If λ > 1, then λ times the
        trial limits were true, and each step keeps them so, because its constant is positive. The span would then be
        less than λM.

        A later call goes on where this one stopped. The attempt ends for good when a round gains next to nothing.
        """
        if self.limits.max() <= self._span:
            return True

        states = len(self.limits)
        unpaid = self._moves._replace(reward=np.zeros(self.cells.shape))
        constant = 3 * self._reward_size + self._relative_error * self._span
        while self._trial is not None and not deadline.passed:
            couple_states(unpaid, self.allowed, self._trial, 0.0, 0.0, constant, self._span_steps % states)
            self._span_steps += 1
            if self._span_steps % states:
                continue

            if self._trial.max() < self._span:
                self.limits = np.minimum(self.limits, self._trial)
                return True
            has_stalled = self._trial.mean() >= _LEAST_SPAN_SHRINKAGE * self._mean_trial
            self._mean_trial = self._trial.mean()
            if has_stalled or self._span_steps == _MOST_SPAN_ROUNDS * states:
                self._trial = None
        return bool(np.isfinite(self.limits).all())

    def tighten(self, deadline: Deadline) -> None:
        """Lowers the limits, which must be finite, and rules out actions, until that gains little or time runs out."""
        for _ in range(_MOST_ROUNDS):
            if self._is_settled or deadline.passed:
                return
            width = self.limits.mean()
            self._sweep(deadline)

            margin = self._margin()
            for state in range(len(self.limits)):
                if deadline.passed:
                    return
                couple_states(
                    self._moves, self.allowed, self.limits, self._least_gain, self._greatest_gain, margin, state
                )
            self._add_paths()
            self.allowed &= (self.conditions().max(axis=3) >= 0).all(axis=2)
            self._is_settled = self.limits.mean() >= _LEAST_ROUND_SHRINKAGE * width

    def conditions(self) -> np.ndarray:
        """Returns [state, a, condition, b]. If a is a best response to q, each condition's mean under q is at least 0.

        Proof: the conditions are upper bounds on A(a) − A(a′) and on −A(a′) for each action a′, and on A(a).
        """
        rows = self.cells.shape[1]
        own = np.arange(len(self.limits))
        leads = action_leads(self._moves, self.limits, self._least_gain, self._greatest_gain)
        shortfalls = self._limits_after_losing()[own, :, :, own]
        advantages = self._limits_after_earning()[own, :, :, own]
        parts = [leads, shortfalls[:, None].repeat(rows, axis=1), advantages[:, :, None]]
        return np.concatenate(parts, axis=2) + self._margin()

    def _sweep(self, deadline: Deadline) -> None:
        """Repeats `_step_one_state`, which is far cheaper than coupling."""
        for _ in range(_MOST_SWEEPS):
            width = self.limits.mean()
            self._step_one_state()
            if self.limits.mean() >= _LEAST_SWEEP_SHRINKAGE * width or deadline.passed:
                return

    def _step_one_state(self) -> None:
        """Lowers each limit by playing one stage in one of its two states, while the other waits.

        Proof: in each state, every action has a cell with no advantage. Some allowed action, the best response, has a
        cell with an advantage of at least 0.
        """
        margin = self._margin()
        second_moves = self._limits_after_losing().max(axis=2).min(axis=1).T
        by_action = self._limits_after_earning().max(axis=2)
        first_moves = np.where(self.allowed[:, :, None], by_action, -np.inf).max(axis=1)
        np.minimum(self.limits, np.minimum(first_moves, second_moves) + margin, out=self.limits)

    def _limits_after_earning(self) -> np.ndarray:
        """Returns [s, a, b, t]: an upper bound on the cell's r − ρτ + P·h, less h(t)."""
        earned = self._moves.reward - self._least_gain * self._moves.duration
        return np.asarray(earned[..., None] + (self._transition @ self.limits).reshape(*earned.shape, -1))

    def _limits_after_losing(self) -> np.ndarray:
        """Returns [s, a, b, t]: an upper bound on h(t), less the cell's r − ρτ + P·h."""
        lost = self._greatest_gain * self._moves.duration - self._moves.reward
        return np.asarray(lost[..., None] + (self._transition @ self.limits.T).reshape(*lost.shape, -1))

    def _add_paths(self) -> None:
        """Applies the triangle inequality, by the Floyd–Warshall algorithm."""
        margin = self._margin()
        for via in range(len(self.limits)):
            through = np.add.outer(self.limits[:, via] + margin, self.limits[via])
            np.minimum(self.limits, through, out=self.limits)

    def _margin(self) -> float:
        """Returns the most that rounding and ties move a bound that is worked out from the limits.

        No later limit is greater in size than the greatest of the present ones, since none is below minus its mirror.
        """
        return float(2 * self._tie + self._relative_error * (self._reward_size + self.limits.max()))


def _padded_cells(equation: Equation) -> np.ndarray:
    """Returns int [state, a, b]: the number of each cell. A state with fewer actions repeats its last."""
    rows = equation.rows[:, None, None]
    columns = equation.columns[:, None, None]
    a = np.minimum(np.arange(rows.max())[:, None], rows - 1)
    b = np.minimum(np.arange(columns.max()), columns - 1)
    return np.asarray(equation.cell_start[:-1, None, None] + a * columns + b)


def _moves(equation: Equation, cells: np.ndarray) -> Moves:
    count = np.count_nonzero(equation.transition, axis=1)
    successor = np.argsort(equation.transition == 0, axis=1, kind="stable")[:, : count.max()]
    probability = np.take_along_axis(equation.transition, successor, axis=1)
    return Moves(equation.reward[cells], equation.duration[cells], count[cells], successor[cells], probability[cells])
