"""Finds the least level of `cbe-state` over a polytope of frequencies, by the method of `core.cutting_planes`."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.automata import AutomatonWitness
from gamelang.envelopes.core.cutting_planes import Planes, minimise_planes
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.units import Units, least_rate_of
from gamelang.envelopes.kinds.state_hull import StateHull
from gamelang.model.dynamics import Dynamics, cell_state_actions, concatenated_ranges, group_starts
from gamelang.support.progress import Deadline

_LEAST_CHANCE = 1e-7  # a plane holds only for the actions that have some chance at the point where it is taken
_ROUNDING_ERROR = 1e-13  # as a share of the level
_PATIENCE = 8  # rounds in a row that may fail to narrow the bracket


class _Plane(NamedTuple):
    """The claim that a state's cost at `rate` is at least `prices @ mass`, for any mass on P2's actions there."""

    state: int
    rate: float
    prices: np.ndarray


class PlaneSearch:
    """Narrows a bracket on the least level over one target.

    Args:
        dynamics: The game's.
        units: The units.
        target: Sparse.
        value: A lower bound on the game's value, which gives every state its first plane.
        hulls: The states' hulls, as `level_at` leaves them.
        level_at: Brackets the envelope at some frequencies, to a tolerance.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        units: Units,
        target: Target,
        value: float,
        hulls: Mapping[int, StateHull],
        level_at: Callable[[np.ndarray, float, Deadline], EnvelopeValue],
    ) -> None:
        self._dynamics = dynamics
        self._units = units
        self._target = target
        self._hulls = hulls
        self._level_at = level_at
        self._is_possible = target.counted.sum(axis=1) > 0  # [coordinate]

        _, column = cell_state_actions(dynamics)
        self._shortest = np.ones(len(self._is_possible))  # [coordinate], over P1's actions
        self._longest = np.zeros(len(self._is_possible))
        np.minimum.at(self._shortest, column, units.duration)
        np.maximum.at(self._longest, column, units.duration)

        self._planes = [_Plane(state, value, np.zeros(count)) for state, count in enumerate(dynamics.columns)]
        self._lower = value
        self._upper = units.top
        self._witness: AutomatonWitness | None = None

    def run(self, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Adds planes at each minimiser. Where they no longer help, it refines the states' hulls there instead."""
        shortest_mean = float((self._shortest @ self._target.counted).min())
        idle_rounds = 0
        while (self._witness is None or self._gap > tolerance) and idle_rounds < _PATIENCE:
            gap_before = self._gap
            rate = self._lower if self._witness is None else self._upper - 0.9 * tolerance
            least = minimise_planes(self._planes_at(rate), self._target, deadline)
            if least is None:
                break
            self._lower = max(self._lower, rate + least_rate_of(least.bound, shortest_mean))
            if self._witness is not None and self._gap <= tolerance:
                break

            cost = self._add_planes(least.frequencies, rate, deadline)
            if self._witness is None or cost - least.bound < self._gap * shortest_mean / 4:
                self._evaluate(least.frequencies, max(tolerance, self._gap / 4) / 4, deadline.share(0.5))
                self._add_planes(least.frequencies, rate, deadline)
                idle_rounds = 0 if self._gap < 0.99 * gap_before else idle_rounds + 1

        lower = self._lower - _ROUNDING_ERROR * max(1.0, abs(self._lower))
        return EnvelopeValue(True, self._units.bracket(min(lower, self._upper), self._upper, tolerance), self._witness)

    @property
    def _gap(self) -> float:
        return self._upper - self._lower

    def _evaluate(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> None:
        level = self._level_at(frequencies, tolerance, deadline)
        assert level.bracket is not None
        upper = float(self._units.rate(level.bracket.upper))
        if self._witness is None or upper < self._upper:
            self._upper = upper
            self._witness = AutomatonWitness(frequencies, level.witness)

    def _add_planes(self, frequencies: np.ndarray, rate: float, deadline: Deadline) -> float:
        """Adds a plane for each visited state that has a hull, and returns the sum of the costs that they give."""
        total = 0.0
        for state, (first, end) in enumerate(pairwise(self._dynamics.column_start)):
            mass = frequencies[first:end]
            if not mass.any():
                continue
            plane = self._planes[state]
            if state in self._hulls and not deadline.passed:
                q = mass / mass.sum() + _LEAST_CHANCE * self._is_possible[first:end]
                prices = self._hulls[state].supporting_plane(q, rate, deadline)
                if prices is not None:
                    plane = _Plane(state, rate, prices)
                    self._planes.append(plane)
            total += float(self._slopes(plane, rate) @ mass)
        return total

    def _slopes(self, plane: _Plane, rate: float) -> np.ndarray:
        """Moves a plane to another rate. The cost falls by the change in the rate times the stage's duration."""
        columns = slice(*self._dynamics.column_start[plane.state : plane.state + 2])
        change = rate - plane.rate
        duration = self._longest if change > 0 else self._shortest
        return np.asarray((plane.prices - change * duration[columns]) * self._is_possible[columns])

    def _planes_at(self, rate: float) -> Planes:
        from scipy.sparse import csr_array

        state = np.array([plane.state for plane in self._planes])
        counts = self._dynamics.columns[state]
        slopes = np.concatenate([self._slopes(plane, rate) for plane in self._planes])
        coordinates = concatenated_ranges(self._dynamics.column_start[state], counts)
        return Planes(csr_array((slopes, coordinates, group_starts(counts))), state)
