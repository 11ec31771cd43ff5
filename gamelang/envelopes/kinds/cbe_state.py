"""The convex hull of the state-based envelope, r^{+c} of Mannor and Shimkin (2002), attainable under Assumption 1.

Let φ(s, q) be the value with P2 held to the mixed action q in state s alone. The state-based envelope at y is at least
each φ(s, y(·|s)), and equals it where y visits only s. So its hull separates: Σ y(s) conv φ(s, ·)(y(·|s)).

With durations, each q counts for as long as any action of P1 can make it last, and the least ratio is taken. That
extension is ours. It keeps the envelope between the value and `cbe-feasible`, as the plain hull would not.
"""

from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import opponent_actions
from gamelang.envelopes.core.hull import Mixture
from gamelang.envelopes.core.occupation import OccupationMeasures
from gamelang.envelopes.core.restricted_game import RestrictedGame, Solved
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window, per_time
from gamelang.envelopes.kinds.ebe_state import StateBased
from gamelang.envelopes.kinds.piecewise_bound import PiecewiseBound
from gamelang.model.dynamics import cell_state_actions
from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.progress import Deadline

_ROUNDING = 1e-13
_LONGEST_STEP = 4  # in windows; a rung far above the others makes the linear program ill-conditioned


class Held(NamedTuple):
    """Stages in `state` in which P1 plays `action` and P2 follows g, each worth the best response to g."""

    state: int
    action: int
    g: np.ndarray


class _Split(NamedTuple):
    """A mixed action of P2 as a mixture, with its mean reward and duration per stage."""

    parts: list[tuple[float, Held]]
    reward: float
    duration: float

    def cost(self, rate: float) -> float:
        return self.reward - rate * self.duration


class _Given(NamedTuple):
    """Stands in for `OccupationMeasures` where the frequencies leave P1 no choice."""

    visits: np.ndarray

    def cheapest(self, costs: np.ndarray, tolerance: float, deadline: Deadline) -> tuple[float, None]:
        return float(costs @ self.visits), None

    def shares(self, play: None, deadline: Deadline) -> np.ndarray:
        return self.visits


class ConvexStateBased(ScaledEnvelope):
    """Keeps what it learns of each state, so later questions are quicker. A witness is a `Mixture` of `Held`."""

    is_hull = True
    frees_opponent = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self.frequencies = opponent_actions(game, counts, "cbe-state")
        self._units = BestResponses(game, "all", counts, window).units
        self._envelope = StateBased(game, window=window)
        self._value: Solved | None = None
        self._hulls: dict[int, _StateHull] = {}

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        g, shares = self._envelope.conditional(frequencies)
        return self._narrow(g, shares, _Given(shares), tolerance, deadline)

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        visits = OccupationMeasures(self._envelope.game, opponent)
        return self._narrow(opponent, visits.reachable * 1.0, visits, tolerance, deadline)

    def _narrow(
        self, g: np.ndarray, weights: np.ndarray, visits: Any, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Dinkelbach's iteration: at a rate ρ, each state has its own least mean of (φ − ρ) τ, between two bounds."""
        units, dynamics, precision = self._units, self._envelope.game.dynamics, tolerance / 64
        value = self._game_value(precision, deadline.share(0.3))
        whole = self._envelope.holding.solve(g, weights > 0, precision, deadline.share(0.3), bias=value.bias)
        row, column = cell_state_actions(dynamics)
        times = np.bincount(row, g[column] * units.duration)
        # Each part of a split has its own action of P1's, so these are the extremes against each of P2's actions.
        least, most = np.ones(len(g)), np.zeros(len(g))
        np.minimum.at(least, column, units.duration)
        np.maximum.at(most, column, units.duration)
        shortest, longest = (np.add.reduceat(g * each, dynamics.column_start[:-1]) for each in (least, most))
        states = [state for state in np.argsort(-weights, kind="stable").tolist() if weights[state]]

        # To begin with, every φ lies between the value and the level with P2 held in all those states at once.
        duration, floors, parts = times[dynamics.row_start[:-1]], np.zeros(len(weights)), {}
        reward, lower, upper = whole.bracket.upper * duration, value.bracket.lower, whole.bracket.upper
        quickest = float(shortest @ weights if isinstance(visits, _Given) else shortest[states].min())  # mean stage
        accuracy = precision * quickest
        finest = tolerance * (0.95 if units.shortest == 1 else 0.5)  # a ratio needs room for the error in its rate
        rate, slack, before = lower, np.inf, np.inf
        shares = visits.shares(visits.cheapest(floors, accuracy, deadline)[1], deadline.share(0.5))
        working = deadline.share(0.85)
        with progress.task("narrowing cbe-state") as report:
            while (gap := upper - lower) > tolerance and not working.passed:
                if slack <= finest and gap > before - precision:
                    break
                before, slack = gap, max(finest, min(slack, gap) / 16)
                change, rate = upper - 0.9 * tolerance - rate, upper - 0.9 * tolerance
                floors -= change * (longest if change > 0 else shortest)
                for done, state in enumerate(takewhile(lambda _: not working.passed, states)):
                    if state not in self._hulls:
                        self._hulls[state] = _StateHull(self._envelope.holding, state, value)
                    q, hull = g[dynamics.column_start[state] : dynamics.column_start[state + 1]], self._hulls[state]
                    known = _Split([], reward[state], duration[state])
                    floors[state], split = hull.narrow(q, rate, floors[state], known, slack, tolerance, working)
                    if split is not known:
                        parts[state], reward[state], duration[state] = split
                    report(np.log(min(gap * (slack / gap) ** (done / len(states)), 1)) / np.log(finest))
                lower = max(lower, rate + per_time(visits.cheapest(floors, accuracy, deadline)[0], quickest))
                if shares is None:
                    continue
                if not deadline.passed:
                    rival = visits.shares(visits.cheapest(reward - upper * duration, accuracy, deadline)[1], deadline)
                    if rival is not None and rival @ reward / (rival @ duration) < shares @ reward / (
                        shares @ duration
                    ):
                        shares = rival
                upper = float(shares @ reward / (shares @ duration))
        rounding = _ROUNDING * max(1.0, abs(lower), abs(upper))
        bracket = units.bracket(lower - rounding, upper + rounding, tolerance)
        if shares is None:
            return EnvelopeValue(True, bracket)
        mixed = [
            (shares[state] * share, held)
            for state in np.flatnonzero(shares).tolist()
            for share, held in parts.get(state, [(1.0, Held(state, 0, whole.saddle.g))])
        ]
        witness = Mixture(np.array([share for share, _ in mixed]), [held for _, held in mixed])
        return EnvelopeValue(True, bracket, witness)

    def _game_value(self, precision: float, deadline: Deadline) -> Solved:
        if self._value is None or self._value.bracket.gap > precision:
            game, bias = self._envelope.game, self._value.bias if self._value else None
            free = np.zeros(game.dynamics.column_start[-1]), np.zeros(game.states, bool)
            self._value, self._hulls = self._envelope.holding.solve(*free, precision / 64, deadline, bias=bias), {}
        return self._value


class _StateHull:
    """The ladder's linear program suggests how to split q; solving the game at each part gives the upper end."""

    def __init__(self, holding: RestrictedGame, state: int, value: Solved) -> None:
        self._holding, self._state, self._value = holding, state, value
        self._ladder = PiecewiseBound(holding.problem, state, value.bracket.lower, value.bias)
        self._solved: dict[bytes, Solved] = {}

    def narrow(
        self, q: np.ndarray, rate: float, floor: float, best: _Split, slack: float, tolerance: float, deadline: Deadline
    ) -> tuple[float, _Split]:
        """Improves a lower bound on the cost and the best split, until they are `slack` apart per unit of time."""
        ladder, precision = self._ladder, tolerance / 16
        action = int(((self._value.bracket.lower - rate) * ladder.durations @ q).argmin())
        whole = self._split([(action, q)], precision, deadline)
        best = min(best, whole, key=lambda each: each.cost(rate))
        while best.cost(rate) - floor > slack * best.duration and not deadline.passed:
            relaxed = ladder.relax(q, rate, deadline)
            if relaxed is None:
                break
            floor = max(floor, relaxed.bound)
            if best.cost(rate) - floor <= slack * best.duration:
                break
            pieces, rates, top = [], set(), self._value.bracket.upper
            rungs = [top, *(rung.rate for rung in ladder.rungs)]
            used = np.argwhere(relaxed.mass.any(axis=2)).tolist()
            for action, step in used:
                mass = relaxed.mass[action, step]
                if step == len(ladder.rungs):  # φ is greatest at a pure action, so those say how high to climb
                    pure = [(action, each) for each in np.diag(mass) if each.any()]
                    top = max(top, *(self._solve(each, precision, deadline).bracket.lower for _, each in pure))
                    pieces += pure
                    continue
                pieces.append((action, mass))
                level, (low, high) = self._solve(mass, precision, deadline).bracket.upper, rungs[step : step + 2]
                excess = (level - rate) * ladder.durations[action] @ mass - relaxed.cost[action, step]
                if excess > slack * best.duration / len(used) / 2 and high - low > 2 * precision:
                    rates.add(float(np.clip(level, 0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high)))
            best = min(best, self._split(pieces, precision, deadline), key=lambda each: each.cost(rate))
            if best.cost(rate) - floor <= slack * best.duration:
                break
            top = min(top, rungs[-1] + _LONGEST_STEP * max(1.0, abs(rungs[-1])))
            if top > rungs[-1] + 3 * precision:
                rates |= {top - precision} if ladder.rungs else {rungs[0] + precision, top - precision}
            with self._holding.kernels():
                if not sum(ladder.add(each, precision / 2, deadline) for each in rates):
                    break
        return floor, best

    def _split(self, pieces: list[tuple[int, np.ndarray]], precision: float, deadline: Deadline) -> _Split:
        """Each piece is one of the ladder's actions, with a mass for each of P2's."""
        parts, reward, duration = [], 0.0, 0.0
        for action, mass in pieces:
            found, time = self._solve(mass, precision, deadline), float(self._ladder.durations[action] @ mass)
            parts.append((float(mass.sum()), Held(self._state, int(self._ladder.actions[action]), found.saddle.g)))
            reward, duration = reward + found.bracket.upper * time, duration + time
        return _Split(parts, reward, duration)

    def _solve(self, mass: np.ndarray, precision: float, deadline: Deadline) -> Solved:
        q, dynamics = mass / mass.sum(), self._holding.problem.dynamics
        found = self._value if len(q) == 1 else self._solved.get(q.tobytes())
        if found is None or found.bracket.gap > precision:
            g, first = self._value.saddle.g.copy(), dynamics.column_start[self._state]
            g[first : first + len(q)] = q
            held = np.arange(len(dynamics.rows)) == self._state
            found = self._solved[q.tobytes()] = self._holding.solve(g, held, precision, deadline, bias=self._value.bias)
        return found
