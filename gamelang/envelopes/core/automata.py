"""The guarantee against a finite automaton: the least level over the frequencies that P1 can bring about.

A *position* is a state of the game with a node of the automaton. Every run ends up in one *region*, a maximal end
component of the positions, and its frequencies are those of a flow there. If P1 can tell the positions apart, it can
bring about every such flow. If not, the flows give the lower end, and strategies that ignore the node give the upper.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import Pair
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.flows import FlowPolytope, balance_matrix
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.envelopes.core.hull import Mixture
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.units import rates_of
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.dynamics import concatenated_ranges, group_of_items
from gamelang.model.game import Game
from gamelang.solvers.chain import state_occupation
from gamelang.solvers.graphs import end_components
from gamelang.solvers.problem import is_small, normalise_strategy, uniform
from gamelang.solvers.product import Product
from gamelang.solvers.response import best_response
from gamelang.support import jit
from gamelang.support.progress import Deadline

_MOST_REGIONS = 64  # the rest are bounded together
_MOST_REPLIES = 12
_MOST_CONSTANT_STRATEGIES = 8
_REPLY_TOLERANCE = 1e-10
_SLACK = 0.01  # as a share of the tolerance
_ROUGH = 10  # times the tolerance, for a first look at an automaton whose node is hidden
_NEGLIGIBLE = 0.1  # of a gap that no search can close: so much more is not worth narrowing

LeastLevel = Callable[[Target, Sequence[np.ndarray], float, Deadline], EnvelopeValue]
"""Brackets an envelope's least level over a sparse target, given some frequencies in it and a tolerance.

The witness is an `AutomatonWitness`, or None. Without one, the upper end may be infinite.
"""


class AutomatonWitness(NamedTuple):
    """The witness of a guarantee against an automaton.

    Attributes:
        frequencies: [coordinate], frequencies that P1 can bring about against the automaton.
        witness: The witness of the level at those frequencies.
    """

    frequencies: np.ndarray
    witness: Any


class AutomatonPlay:
    """The ways in which play against an automaton can go in the long run.

    Attributes:
        mean_strategy: A stationary strategy of P2 that plays every action that the automaton does.
    """

    def __init__(self, frequencies: Frequencies, opponent: Controller) -> None:
        self._frequencies = frequencies
        self._product = Product(frequencies.game, opponent)
        self._dynamics = self._product.problem.dynamics
        self.mean_strategy = self._product.mean_strategy

        # A variable of the flows is a position with an action of P1, which is also a state-action pair of the game.
        self._row = concatenated_ranges(frequencies.game.dynamics.row_start[opponent.state], self._dynamics.rows)
        position = group_of_items(self._dynamics.row_start)
        cells = _cells_played(frequencies, opponent, position, self._row)
        balance = balance_matrix(self._dynamics)
        self._flows = FlowPolytope(cells, frequencies.matrix @ cells, balance, position, np.arange(len(position)))

    def guarantee(self, least_level: LeastLevel, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Brackets the least level over all the regions. If no level is known to exist, `in_domain` is None."""
        with jit.interpreted(is_small(self._dynamics)):
            component, stays = end_components(self._dynamics)
        region_of_variable = component[self._flows.state]
        regions = np.unique(region_of_variable[stays])

        levels = []
        for done, region in enumerate(regions[:_MOST_REGIONS]):
            inside = region_of_variable == region
            share = deadline.share(1 / (min(len(regions), _MOST_REGIONS + 1) - done))
            is_closed = bool(stays[inside].all())
            levels.append(self._least_in_region(least_level, inside & stays, is_closed, tolerance, share))
        if len(regions) > _MOST_REGIONS:
            rest = self._flows.using(stays & (region_of_variable >= regions[_MOST_REGIONS]))
            levels.append(_lower_end_only(least_level(rest.sparse_target(), [], tolerance, deadline)))
        return _least_of(levels)

    def _least_in_region(
        self, least_level: LeastLevel, variables: np.ndarray, is_closed: bool, tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Brackets the least level in the region with the mask `variables`, which `is_closed` if no play leaves it."""
        flows = self._flows.using(variables)
        start = self._shares_under_random_play(variables, deadline.share(0.2)) if is_closed else None
        known = [] if start is None else self._self_confirming_play(start, deadline.share(0.2))
        if self._product.is_observable:
            return least_level(flows.sparse_target(), known, tolerance, deadline)

        if start is None or not known:
            return _lower_end_only(least_level(flows.sparse_target(), known, tolerance / 2, deadline))

        # Seeing the node is often worth far more than the tolerance, and then both ends need only be rough.
        rough = self._informed_and_blind(least_level, flows, start, list(known), _ROUGH * tolerance, deadline)
        if not _may_be_narrowed(*rough) or deadline.passed:
            return _unconverged(_between(*rough, slack=0.0))
        fine = self._informed_and_blind(least_level, flows, start, known, tolerance / 2, deadline)
        level = _between(*fine, slack=tolerance * _SLACK * _typical_spread(self._frequencies.game))
        return _narrower(level, _unconverged(_between(*rough, slack=0.0)))

    def _informed_and_blind(
        self,
        least_level: LeastLevel,
        flows: FlowPolytope,
        start: np.ndarray,
        known: list[np.ndarray],
        tolerance: float,
        deadline: Deadline,
    ) -> tuple[EnvelopeValue, EnvelopeValue]:
        """Brackets the least level for a P1 that sees the node, and for some strategies that ignore it."""
        informed = least_level(flows.sparse_target(), known, tolerance, deadline.share(0.6))
        if informed.bracket is None:
            return informed, informed
        for f in self._blind_strategies(flows, informed, deadline.share(0.2)):
            produced = self._produced_by(f, start, deadline.share(0.2))
            if produced is not None:
                known.insert(0, produced)
        return informed, least_level(_mixtures_of(known), known, tolerance, deadline)

    def _shares_under_random_play(self, variables: np.ndarray, deadline: Deadline) -> np.ndarray | None:
        """Returns [position]: the long-run shares of random play in a closed region. None if time runs out."""
        positions = len(self._dynamics.rows)
        inside = np.bincount(self._flows.state, variables, positions) > 0
        f = uniform(self._dynamics, 0)
        return state_occupation(self._dynamics, f, np.ones(positions), inside / inside.sum(), deadline)

    def _produced_by(self, f: np.ndarray, start: np.ndarray, deadline: Deadline) -> np.ndarray | None:
        """Returns the expected long-run frequencies of a stationary strategy of the game. None if time runs out.

        Claim: if `start` [position] is where random play leads in a closed region, P1 can bring about any mixture of
        such frequencies without seeing the node. It alternates ever longer spells of each strategy with random play.
        """
        shares = state_occupation(self._dynamics, f[self._row], np.ones(len(start)), start, deadline)
        if shares is None:
            return None
        return np.asarray(self._flows.counted @ (shares[self._flows.state] * f[self._row]))

    def _self_confirming_play(self, start: np.ndarray, deadline: Deadline) -> list[np.ndarray]:
        """Returns the frequencies of random play, and then of a best response to each one's empirical strategy.

        If that settles, the last frequencies are those of a best response to the strategy that they show. Such a
        point is in the domain of every envelope.
        """
        game = self._frequencies.game
        found: list[np.ndarray] = []
        f = uniform(game.dynamics, 0)
        tried = set()
        while f.tobytes() not in tried and len(found) < _MOST_REPLIES:
            tried.add(f.tobytes())
            produced = self._produced_by(f, start, deadline)
            if produced is None:
                break
            found.append(produced)
            if deadline.passed:
                break
            g, visited = self._frequencies.opponent_strategy(produced)
            g = np.where(visited.repeat(game.dynamics.columns), g, self.mean_strategy)
            f = np.asarray(best_response(game, g, _REPLY_TOLERANCE, deadline).strategy)
        return found

    def _blind_strategies(self, flows: FlowPolytope, informed: EnvelopeValue, deadline: Deadline) -> list[np.ndarray]:
        """Returns stationary strategies to try: constant ones, those in the informed witness, and its mean play."""
        dynamics = self._frequencies.game.dynamics
        pairs = dynamics.row_start[-1]
        strategies = []
        for action in range(min(dynamics.rows.max(), _MOST_CONSTANT_STRATEGIES)):
            played = dynamics.row_start[:-1] + np.minimum(action, dynamics.rows - 1)
            strategies.append(np.bincount(played, minlength=pairs).astype(float))

        if informed.witness is None:
            return strategies

        if isinstance(informed.witness.witness, Mixture):
            origins = informed.witness.witness.origins
            responses = {pair.f.tobytes(): pair.f for pair in origins if isinstance(pair, Pair)}
            strategies += list(responses.values())[:_MOST_REPLIES]
        flow, _ = flows.nearest(informed.witness.frequencies, deadline)
        if flow is not None:
            shares = np.bincount(self._row[flows.original_index], flow, pairs)
            strategies.append(normalise_strategy(shares + 1e-300, dynamics.row_start))
        return strategies


def _cells_played(frequencies: Frequencies, opponent: Controller, position: np.ndarray, row: np.ndarray) -> Any:
    """Returns sparse [cell, variable]: the chance of each cell, given a position and a state-action pair of P1."""
    from scipy.sparse import csc_array

    dynamics = frequencies.game.dynamics
    variable, action = np.nonzero(opponent.policy[position])
    state = opponent.state[position[variable]]
    cell = dynamics.cell_start[state] + (row[variable] - dynamics.row_start[state]) * dynamics.columns[state] + action
    chance = opponent.policy[position[variable], action]
    return csc_array((chance, (cell, variable)), (frequencies.game.cells, len(position)))


def _mixtures_of(points: Sequence[np.ndarray]) -> Target:
    """Returns the sparse target that consists of all mixtures of some frequencies."""
    from scipy.sparse import csc_array

    return Target(csc_array(np.column_stack(points)), csc_array((0, len(points))))


def _lower_end_only(level: EnvelopeValue) -> EnvelopeValue:
    """Drops the upper end of a level whose frequencies P1 may be unable to bring about."""
    if level.bracket is None:
        return level
    return EnvelopeValue(None, Bracket(level.bracket.lower, np.inf, False))


def _between(informed: EnvelopeValue, blind: EnvelopeValue, slack: float) -> EnvelopeValue:
    """Combines the lower end for a P1 that sees the node with the upper end for one that ignores it.

    The result has converged if both have, and their brackets are at most `slack` apart.
    """
    if informed.bracket is None or blind.bracket is None:
        return _lower_end_only(informed)
    upper = blind.bracket.upper
    both_converged = informed.bracket.converged and blind.bracket.converged
    converged = both_converged and blind.bracket.lower <= informed.bracket.upper + slack
    return replace(blind, bracket=Bracket(min(informed.bracket.lower, upper), upper, converged))


def _may_be_narrowed(informed: EnvelopeValue, blind: EnvelopeValue) -> bool:
    """Returns whether a smaller tolerance would help: both brackets met theirs, and they make up much of the gap."""
    if informed.bracket is None or blind.bracket is None:
        return False
    if not (informed.bracket.converged and blind.bracket.converged):
        return False
    return informed.bracket.gap + blind.bracket.gap >= _NEGLIGIBLE * (blind.bracket.lower - informed.bracket.upper)


def _unconverged(level: EnvelopeValue) -> EnvelopeValue:
    return level if level.bracket is None else replace(level, bracket=replace(level.bracket, converged=False))


def _narrower(fine: EnvelopeValue, rough: EnvelopeValue) -> EnvelopeValue:
    """Returns the fine answer, unless it fell short of the rough one, as it may when time runs out."""
    if fine.bracket is None or rough.bracket is None or fine.bracket.converged:
        return fine
    return fine if fine.bracket.gap <= rough.bracket.gap else rough


def _typical_spread(game: Game) -> float:
    """Returns a size for the differences between rates that neither an offset nor one huge penalty changes much."""
    differences = np.diff(np.unique(rates_of(game, game.reward.mean)))
    return float(np.quantile(differences, 0.5, method="lower") * len(differences)) if len(differences) else 0.0


def _least_of(levels: Sequence[EnvelopeValue]) -> EnvelopeValue:
    """Returns the least of some levels. One that is outside the domain counts as infinite."""
    brackets = [level.bracket for level in levels if level.bracket is not None]
    if not brackets:
        return levels[0]
    lowest = min(brackets, key=lambda bracket: bracket.lower)
    upper = min(bracket.upper for bracket in brackets)
    best = next(level for level in levels if level.bracket is not None and level.bracket.upper == upper)
    return replace(best, bracket=Bracket(lowest.lower, upper, lowest.converged))
