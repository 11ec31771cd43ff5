"""The envelope that approachability attains over shares of time, in a repeated game with durations.

Mannor and Shimkin (2006) mention such an envelope without defining it; this definition is ours. Take the convex hull of
the points (ρ*(q), z), where z is the share of time that passes under each of P2's actions when P1 best-replies to q.
The envelope at y is the least rate in that hull, over every z that some joint play with the frequencies y can give.
"""

from dataclasses import replace

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import opponent_actions
from gamelang.envelopes.core.hull import Hull
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.scaled import ScaledEnvelope
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.pricing.pricing import pricing_for
from gamelang.model.dynamics import make_dynamics
from gamelang.model.game import Game, Quantity, Signal
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline


class Temporal(ScaledEnvelope):
    """A witness is a `hull.Mixture` of `replies.Pair`s, whose shares of time some play with the frequencies y has."""

    is_hull = True

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        if game.states > 1:
            raise GamelangError(
                f"`temporal` is for games with one state, not {game.states:,}; use `cbe` or `cbe-state`"
            )
        self.frequencies, plain = opponent_actions(game, counts, "temporal"), BestResponses(game, ties, counts)
        # Where P1 does not affect the durations, y fixes z, and the hull adds nothing.
        self._exact = None if plain.structure.p1_affects_durations else ConvexBayes(game, ties, window=window)
        self._clock = plain.units.duration.reshape(-1, self.frequencies.size) / 2
        self._replies = BestResponses(_clocked(game, self._clock), ties, "signals", window)
        self._hull = Hull(pricing_for(self._replies), self._replies.units, self._replies.frequencies)

    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        if self._exact:
            return self._exact.level_at(frequencies, tolerance, deadline)
        units, known = self._replies.units, self._replies.against(frequencies, deadline.share(0.3))
        floor = self._replies.value(deadline.share(0.3))
        if known is None:
            return EnvelopeValue(True, units.bracket(floor, units.top, tolerance))
        return self._hull.over(self._target(frequencies), known, floor, tolerance, deadline)

    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        return self.level_at(opponent, tolerance, deadline)

    def _target(self, frequencies: np.ndarray) -> Target:
        """A way is a tick under one of P2's actions, in its shortest stage or its longest; the last is no tick.

        The stages that those ticks stand for must be in the proportions of y.
        """
        size = len(frequencies)
        stages = np.hstack(
            [np.diag(self._clock.min() / self._clock.min(axis=0)), np.diag(self._clock.min() / self._clock.max(axis=0))]
        )
        balance = np.column_stack([stages - np.outer(frequencies, stages.sum(axis=0)), np.zeros(size)])
        return Target(np.eye(size + 1)[:, [*range(size), *range(size + 1)]], balance)


def _clocked(game: Game, clock: np.ndarray) -> Game:
    """The game whose signal is P2's action with the probability `clock[a, b]`, so that counting it measures time."""
    rows, columns = clock.shape
    probability = np.column_stack([clock.ravel(), 1 - clock.ravel()]).ravel()
    signal = np.column_stack([np.tile(np.arange(columns), rows), np.full(game.cells, columns)]).ravel()
    old = game.dynamics
    return replace(
        game,
        dynamics=make_dynamics(old.rows, old.columns, 2 * np.arange(game.cells + 1), 0 * signal, probability),
        reward=Quantity(game.reward.mean),
        opponent_reward=None,
        duration=game.duration and Quantity(game.duration.mean),
        signal=Signal(tuple(range(columns + 1)), signal),
    )
