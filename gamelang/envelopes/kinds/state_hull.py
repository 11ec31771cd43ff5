"""Brackets one state's term of `cbe-state`: the convex hull of φ(q), the value when P2 must play q in that state.

A *split* writes q as a mixture of other mixed actions. The linear program of `PiecewiseBound` gives a lower bound over
all splits, and suggests one. Solving the game at each part of that split gives an upper bound. Where the two disagree,
breakpoints are added.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.restricted_game import RestrictedGame, RestrictedSolution
from gamelang.envelopes.kinds.piecewise_bound import PiecewiseBound, Relaxation
from gamelang.support.progress import Deadline

_LONGEST_SEGMENT = 4  # in windows; a breakpoint far above the others makes the linear program ill-conditioned

_Part = tuple[int, np.ndarray]
"""A part of a split: an index into `PiecewiseBound.actions`, and a mass for each of P2's actions."""


class StatePlay(NamedTuple):
    """Stages in `state` in which P1 plays `action` and P2 follows g. Each is credited with the best response to g."""

    state: int
    action: int
    g: np.ndarray


class Split(NamedTuple):
    """A mixed action of P2 written as a mixture.

    Attributes:
        parts: The share of each part, and its play.
        reward: An upper bound on the mean of φτ over the parts.
        duration: The mean of τ.
    """

    parts: list[tuple[float, StatePlay]]
    reward: float
    duration: float

    def cost(self, rate: float) -> float:
        """Returns the mean of (φ − ρ) τ, where ρ is `rate`."""
        return self.reward - rate * self.duration


class StateHull:
    """What is known about φ in one state. `value` is the solution of the game with P2 free everywhere."""

    def __init__(self, restricted_game: RestrictedGame, state: int, value: RestrictedSolution) -> None:
        self._restricted_game = restricted_game
        self._state = state
        self._value = value
        self._bound = PiecewiseBound(restricted_game.problem, state, value.bracket.lower, value.bias)
        self._solutions: dict[bytes, RestrictedSolution] = {}

    def narrow(
        self, q: np.ndarray, rate: float, lower: float, best: Split, slack: float, tolerance: float, deadline: Deadline
    ) -> tuple[float, Split]:
        """Narrows the bounds on the least cost of a split of q.

        Args:
            q: P2's mixed action in this state.
            rate: The ρ in the cost, which is the mean of (φ − ρ) τ.
            lower: A known lower bound on the least cost.
            best: The best split known.
            slack: The gap to aim for, per unit of time.
            tolerance: That of the whole question, which sets how finely games are solved.
            deadline: When to stop.

        Returns:
            The new lower bound and the best split, which is `best` itself if no better one was found.
        """

        def cost(split: Split) -> float:
            return split.cost(rate)

        def is_narrow() -> bool:
            return cost(best) - lower <= slack * best.duration

        precision = tolerance / 16
        action = int(((self._value.bracket.lower - rate) * self._bound.durations @ q).argmin())
        best = min(best, self._evaluate([(action, q)], precision, deadline), key=cost)

        while not is_narrow() and not deadline.passed:
            relaxation = self._bound.relax(q, rate, deadline)
            if relaxation is None:
                break
            lower = max(lower, relaxation.bound)
            if is_narrow():
                break

            suggested = self._evaluate(self._suggested_parts(relaxation), precision, deadline)
            new_rates = self._rates_in_loose_segments(relaxation, rate, slack * best.duration, precision, deadline)
            best = min(best, suggested, key=cost)
            if is_narrow():
                break

            new_rates |= self._rates_above_breakpoints(relaxation, precision, deadline)
            with self._restricted_game.kernel_mode():
                added = [self._bound.add_breakpoint(new_rate, precision / 2, deadline) for new_rate in new_rates]
            if not any(added):
                break
        return lower, best

    def supporting_plane(self, q: np.ndarray, rate: float, deadline: Deadline) -> np.ndarray | None:
        """Returns `Relaxation.prices` at q, from the breakpoints that are known. None if time runs out."""
        relaxation = self._bound.relax(q, rate, deadline)
        return None if relaxation is None else relaxation.prices

    def _suggested_parts(self, relaxation: Relaxation) -> list[_Part]:
        """Returns the relaxation's split. Above the last breakpoint nothing is known, so pure actions stand in."""
        parts = []
        for action, segment in relaxation.used_segments():
            mass = relaxation.mass[action, segment]
            if segment < len(self._bound.breakpoints):
                parts.append((action, mass))
            else:
                parts += [(action, pure) for pure in _pure_parts(mass)]
        return parts

    def _rates_in_loose_segments(
        self, relaxation: Relaxation, rate: float, allowed_gap: float, precision: float, deadline: Deadline
    ) -> set[float]:
        """Returns a new breakpoint for each segment in which the relaxation charges far less than the true cost."""
        ends = self._segment_ends()
        used = relaxation.used_segments()
        new_rates = set()
        for action, segment in used:
            if segment == len(self._bound.breakpoints):
                continue
            mass = relaxation.mass[action, segment]
            level = self._solve(mass, precision, deadline).bracket.upper
            excess = (level - rate) * self._bound.durations[action] @ mass - relaxation.cost[action, segment]
            low, high = ends[segment : segment + 2]
            if excess > allowed_gap / len(used) / 2 and high - low > 2 * precision:
                new_rates.add(float(np.clip(level, 0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high)))
        return new_rates

    def _rates_above_breakpoints(self, relaxation: Relaxation, precision: float, deadline: Deadline) -> set[float]:
        """Returns breakpoints that extend the bound upwards. φ is greatest at a pure action, so those say how far."""
        highest = self._value.bracket.upper
        for mass in relaxation.mass[:, -1]:
            for pure in _pure_parts(mass):
                highest = max(highest, self._solve(pure, precision, deadline).bracket.lower)

        ends = self._segment_ends()
        highest = min(highest, ends[-1] + _LONGEST_SEGMENT * max(1.0, abs(ends[-1])))
        if highest <= ends[-1] + 3 * precision:
            return set()
        if self._bound.breakpoints:
            return {highest - precision}
        return {ends[0] + precision, highest - precision}

    def _segment_ends(self) -> list[float]:
        return [self._value.bracket.upper, *(point.rate for point in self._bound.breakpoints)]

    def _evaluate(self, parts: list[_Part], precision: float, deadline: Deadline) -> Split:
        """Solves the game at each part, which bounds the cost of the split from above."""
        plays = []
        reward = 0.0
        duration = 0.0
        for action, mass in parts:
            solution = self._solve(mass, precision, deadline)
            time = float(self._bound.durations[action] @ mass)
            play = StatePlay(self._state, int(self._bound.actions[action]), solution.saddle.g)
            plays.append((float(mass.sum()), play))
            reward += solution.bracket.upper * time
            duration += time
        return Split(plays, reward, duration)

    def _solve(self, mass: np.ndarray, precision: float, deadline: Deadline) -> RestrictedSolution:
        """Brackets φ at the mixed action in proportion to `mass`. Solutions are cached."""
        q = mass / mass.sum()
        solution = self._value if len(q) == 1 else self._solutions.get(q.tobytes())
        if solution is None or solution.bracket.gap > precision:
            dynamics = self._restricted_game.problem.dynamics
            first = dynamics.column_start[self._state]
            g = self._value.saddle.g.copy()
            g[first : first + len(q)] = q
            fixed = np.arange(len(dynamics.rows)) == self._state
            solution = self._restricted_game.solve(g, fixed, precision, deadline, bias=self._value.bias)
            self._solutions[q.tobytes()] = solution
        return solution


def _pure_parts(mass: np.ndarray) -> list[np.ndarray]:
    """Splits a mass over P2's actions into one for each action that has any."""
    return [pure for pure in np.diag(mass) if pure.any()]
