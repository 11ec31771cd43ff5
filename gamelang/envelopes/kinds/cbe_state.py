"""The convex hull of the state-based envelope, r^{+c} of Mannor and Shimkin (2002), attainable under Assumption 1.

Let φ(s, q) be the game's value if P2 must play the mixed action q in state s alone. The state-based envelope at y is
at least each φ(s, y(·|s)), and equals it where y visits only s. So its hull separates by state, as
Σ y(s) conv φ(s, ·)(y(·|s)). `state_hull` brackets each term.

With durations, each q counts for as long as any action of P1 can make it last, and the least ratio is taken. That
extension is ours. It keeps the envelope between the value and `cbe-feasible`, as the plain hull would not.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import action_frequencies
from gamelang.envelopes.core.hull import Mixture
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.occupation import OccupationMeasures
from gamelang.envelopes.core.restricted_game import RestrictedGame, RestrictedSolution
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Units, Window, least_rate_of
from gamelang.envelopes.kinds.ebe_state import split_frequencies
from gamelang.envelopes.kinds.state_hull import Split, StateHull, StatePlay
from gamelang.envelopes.kinds.state_planes import PlaneSearch
from gamelang.model.dynamics import Dynamics, cell_state_actions
from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.progress import Deadline

_ROUNDING_ERROR = 1e-13  # as a share of the level


class _FixedOccupation(NamedTuple):
    """Stands in for `OccupationMeasures` where the frequencies give each state's share, so P1 has no choice."""

    state_shares: np.ndarray

    def minimise_cost(self, costs: np.ndarray, tolerance: float, deadline: Deadline) -> tuple[float, None]:
        return float(costs @ self.state_shares), None

    def shares(self, play: None, deadline: Deadline) -> np.ndarray:
        return self.state_shares


class ConvexStateBased(ScaledEnvelope):
    """The envelope `cbe-state`. A witness is a `Mixture` of `StatePlay`s. Ties do not matter to it.

    What is learnt about each state is kept, so later questions are quicker.
    """

    frees_opponent = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        self.frequencies = action_frequencies(game, counts, "cbe-state")
        responses = BestResponses(game, "all", counts, window)
        self._units = responses.units
        self._restricted_game = RestrictedGame(self._units.problem(responses.problem.start))
        self._value: RestrictedSolution | None = None
        self._hulls: dict[int, StateHull] = {}

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Sums the states' hulls, with the shares that the frequencies give them."""
        g, shares = split_frequencies(self.game.dynamics, frequencies)
        return self._search(g, shares, _FixedOccupation(shares), tolerance, deadline)

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Minimises that sum over the shares that P1 can bring about."""
        measures = OccupationMeasures(self.game, opponent)
        return self._search(opponent, measures.reachable.astype(float), measures, tolerance, deadline)

    def least_over(
        self, target: Target, known: Sequence[np.ndarray], tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Minimises that sum over a target, in which P2's mixed actions vary too."""
        value = self._game_value(_precision(tolerance / 4), deadline.share(0.3)).bracket.lower
        search = PlaneSearch(self.game.dynamics, self._units, target, value, self._hulls, self.at_in_window)
        return search.run(tolerance, deadline)

    def _search(
        self, g: np.ndarray, weights: np.ndarray, measures: Any, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        value = self._game_value(_precision(tolerance), deadline.share(0.3))
        search = _RatioSearch(
            restricted_game=self._restricted_game,
            units=self._units,
            value=value,
            hulls=self._hulls,
            g=g,
            weights=weights,
            measures=measures,
            tolerance=tolerance,
            deadline=deadline,
        )
        return search.run()

    def _game_value(self, precision: float, deadline: Deadline) -> RestrictedSolution:
        """Solves the game with P2 free, unless that is known well enough. The states' hulls rest on that solution."""
        if self._value is None or self._value.bracket.gap > precision:
            bias = None if self._value is None else self._value.bias
            no_strategy = np.zeros(self.game.dynamics.column_start[-1])
            self._value = self._restricted_game.solve(no_strategy, self._no_states, precision / 64, deadline, bias=bias)
            self._hulls.clear()
        return self._value


class _RatioSearch:
    """Dinkelbach's iteration for one question.

    At a rate ρ, each state has a cost: the least mean of (φ − ρ) τ over the splits of its mixed action. `StateHull`
    bounds that cost from both sides. The least mean of the lower bounds, over the states' shares, gives the lower end.
    The ratio of the best splits gives the upper end, and the next ρ.

    Args:
        restricted_game: The game in `units`.
        units: The units.
        value: Its solution with P2 free.
        hulls: The hulls of the states met so far. New ones are added.
        g: P2's mixed actions, over its state-action pairs.
        weights: [state], positive for the states that play may visit. Heavier ones are refined first.
        measures: The shares that the states may have: `OccupationMeasures` or `_FixedOccupation`.
        tolerance: The gap to aim for.
        deadline: When it passes, the bracket is wider but still true.
    """

    def __init__(
        self,
        *,
        restricted_game: RestrictedGame,
        units: Units,
        value: RestrictedSolution,
        hulls: dict[int, StateHull],
        g: np.ndarray,
        weights: np.ndarray,
        measures: Any,
        tolerance: float,
        deadline: Deadline,
    ) -> None:
        self._restricted_game = restricted_game
        self._dynamics = restricted_game.problem.dynamics
        self._units = units
        self._value = value
        self._hulls = hulls
        self._g = g
        self._measures = measures
        self._tolerance = tolerance
        self._deadline = deadline
        self._states = [state for state in np.argsort(-weights, kind="stable").tolist() if weights[state]]

        self._shortest, self._longest = _stage_length_bounds(self._dynamics, g, units.duration)
        if isinstance(measures, _FixedOccupation):
            self._shortest_mean = float(self._shortest @ weights)
        else:
            self._shortest_mean = float(self._shortest[self._states].min())
        self._cost_tolerance = _precision(tolerance) * self._shortest_mean

        # To begin with, every φ lies between the value and the level with P2 fixed in all those states at once.
        all_fixed = restricted_game.solve(g, weights > 0, _precision(tolerance), deadline.share(0.3), bias=value.bias)
        self._first_g = all_fixed.saddle.g
        self._lower = value.bracket.lower
        self._upper = all_fixed.bracket.upper
        self._rate = self._lower
        self._cost_bounds = np.zeros(len(weights))  # [state]: lower bounds on the cost at `_rate`

        # Each state's best split. The first is no split at all, with P1's first action.
        row, column = cell_state_actions(self._dynamics)
        self._duration = np.bincount(row, g[column] * units.duration)[self._dynamics.row_start[:-1]]
        self._reward = self._upper * self._duration
        self._parts: dict[int, list[tuple[float, StatePlay]]] = {}
        _, play = measures.minimise_cost(self._cost_bounds, self._cost_tolerance, deadline)
        self._shares = measures.shares(play, deadline.share(0.5))  # [state], or None if time ran out

    def run(self) -> EnvelopeValue:
        """Refines all the states ever more finely, until the bracket closes or stops narrowing."""
        tolerance = self._tolerance
        has_durations = self._units.shortest != 1
        finest_slack = tolerance * (0.5 if has_durations else 0.95)  # a ratio needs room for the error in its rate
        slack = np.inf
        previous_gap = np.inf
        refining = self._deadline.share(0.85)

        with progress.task("narrowing cbe-state") as report:
            while self._upper - self._lower > tolerance and not refining.passed:
                gap = self._upper - self._lower
                if slack <= finest_slack and gap > previous_gap - _precision(tolerance):
                    break
                previous_gap = gap
                # The first round splits nothing. In a large game, that alone often brings the upper end near the value.
                slack = gap if slack == np.inf else max(finest_slack, min(slack, gap) / 16)

                self._move_rate(self._upper - 0.9 * tolerance)
                for done, state in enumerate(self._states):
                    if refining.passed:
                        break
                    self._refine_state(state, slack, refining)
                    expected_gap = gap * (slack / gap) ** (done / len(self._states))
                    report(np.log(min(expected_gap, 1)) / np.log(finest_slack))
                self._update_lower_end()
                self._update_upper_end()

        rounding_error = _ROUNDING_ERROR * max(1.0, abs(self._lower), abs(self._upper))
        bracket = self._units.bracket(self._lower - rounding_error, self._upper + rounding_error, tolerance)
        return EnvelopeValue(True, bracket, self._witness())

    def _move_rate(self, rate: float) -> None:
        """Changes ρ, and shifts the lower bounds on the costs so that they stay true."""
        change = rate - self._rate
        self._cost_bounds -= change * (self._longest if change > 0 else self._shortest)
        self._rate = rate

    def _refine_state(self, state: int, slack: float, deadline: Deadline) -> None:
        if state not in self._hulls:
            self._hulls[state] = StateHull(self._restricted_game, state, self._value)
        column_start = self._dynamics.column_start
        known = Split([], self._reward[state], self._duration[state])
        self._cost_bounds[state], split = self._hulls[state].narrow(
            q=self._g[column_start[state] : column_start[state + 1]],
            rate=self._rate,
            lower=self._cost_bounds[state],
            best=known,
            slack=slack,
            tolerance=self._tolerance,
            deadline=deadline,
        )
        if split is not known:
            self._parts[state], self._reward[state], self._duration[state] = split

    def _update_lower_end(self) -> None:
        least_cost, _ = self._measures.minimise_cost(self._cost_bounds, self._cost_tolerance, self._deadline)
        self._lower = max(self._lower, self._rate + least_rate_of(least_cost, self._shortest_mean))

    def _update_upper_end(self) -> None:
        if self._shares is None:
            return
        if not self._deadline.passed:
            costs = self._reward - self._upper * self._duration
            _, play = self._measures.minimise_cost(costs, self._cost_tolerance, self._deadline)
            rival = self._measures.shares(play, self._deadline)
            if rival is not None and self._ratio(rival) < self._ratio(self._shares):
                self._shares = rival
        self._upper = self._ratio(self._shares)

    def _ratio(self, shares: np.ndarray) -> float:
        return float(shares @ self._reward / (shares @ self._duration))

    def _witness(self) -> Mixture | None:
        if self._shares is None:
            return None
        shares = []
        plays = []
        for state in np.flatnonzero(self._shares).tolist():
            unsplit = [(1.0, StatePlay(state, 0, self._first_g))]
            for share, play in self._parts.get(state, unsplit):
                shares.append(self._shares[state] * share)
                plays.append(play)
        return Mixture(np.array(shares), plays)


def _precision(tolerance: float) -> float:
    """Returns the gap to which the games that a search rests on are solved."""
    return tolerance / 64


def _stage_length_bounds(dynamics: Dynamics, g: np.ndarray, duration: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the least and the greatest mean duration [state] over all splits of P2's mixed actions.

    Each part of a split has its own action of P1, so the extremes are taken against each of P2's actions.
    """
    _, column = cell_state_actions(dynamics)
    least = np.ones(len(g))
    greatest = np.zeros(len(g))
    np.minimum.at(least, column, duration)
    np.maximum.at(greatest, column, duration)
    first_columns = dynamics.column_start[:-1]
    return np.add.reduceat(g * least, first_columns), np.add.reduceat(g * greatest, first_columns)
