"""The envelope that approachability attains over shares of time, in a repeated game with durations.

Mannor and Shimkin (2006) mention such an envelope without defining it; this definition is ours. Take the convex hull of
the points (ρ*(q), z), where z is the share of time that passes under each of P2's actions when P1 best-responds to q.
The envelope at y is the least rate in that hull, over every z that some joint play with the frequencies y can give.

To measure time with the machinery that counts stages, each stage emits a *tick* with a probability in proportion to its
duration. The frequencies of the ticks under each of P2's actions are then in proportion to z.
"""

from dataclasses import replace

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.envelopes.core.frequencies import action_frequencies
from gamelang.envelopes.core.hull import Hull
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.envelopes.kinds.sandwich import Sandwiched
from gamelang.envelopes.pricing.pricing import pricing_for
from gamelang.model.dynamics import make_dynamics
from gamelang.model.game import Game, Quantity, Signal
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline


class Temporal(Sandwiched):
    """The envelope `temporal`. A witness is a `Mixture` of `Pair`s, with shares of time that some play with y has.

    Raises:
        GamelangError: If the game has more than one state.
    """

    lies_above = None

    def __init__(self, game: Game, ties: str = "all", counts: str = "actions", window: Window | None = None) -> None:
        super().__init__(game, ties, counts, window)
        if game.states > 1:
            raise GamelangError(
                f"`temporal` is for games with one state, not {game.states:,}; use `cbe` or `cbe-state`"
            )
        self.frequencies = action_frequencies(game, counts, "temporal")

        plain = BestResponses(game, ties, counts)
        # Where P1 does not affect the durations, y fixes z, and the envelope is `cbe`.
        self._cbe = None if plain.structure.p1_affects_durations else ConvexBayes(game, ties, window=window)
        self._tick_chance = plain.units.duration.reshape(-1, self.frequencies.size) / 2
        self._responses = BestResponses(_with_ticks(game, self._tick_chance), ties, "signals", window)
        self._hull = Hull(pricing_for(self._responses), self._responses.units, self._responses.frequencies)

    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Searches the hull of the game with ticks, over the shares of time that these frequencies allow."""
        if self._cbe:
            return self._cbe.at_in_window(frequencies, tolerance, deadline)

        units = self._responses.units
        point = self._responses.against(frequencies, deadline.share(0.3))
        floor = self._responses.value(deadline.share(0.3))
        if point is None:
            return EnvelopeValue(True, units.bracket(floor, units.top, tolerance))
        return self._hull.over(self._target(frequencies), point, floor, tolerance, deadline)

    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the level at the opponent's mixed action, since with one state those are the frequencies."""
        return self.at_in_window(opponent, tolerance, deadline)

    def _target(self, frequencies: np.ndarray) -> Target:
        """Returns the frequencies of ticks that play with the frequencies y can give.

        The variables are the ticks under each of P2's actions in its shortest stage, those in its longest stage, and
        the stages without a tick. The stages that the ticks stand for must be in the proportions of y.
        """
        size = len(frequencies)
        chance = self._tick_chance
        stages_if_shortest = np.diag(chance.min() / chance.min(axis=0))
        stages_if_longest = np.diag(chance.min() / chance.max(axis=0))
        stages = np.hstack([stages_if_shortest, stages_if_longest])  # [P2's action, variable], up to a factor
        balance = np.column_stack([stages - np.outer(frequencies, stages.sum(axis=0)), np.zeros(size)])

        signal_of_variable = [*range(size), *range(size), size]
        return Target(np.eye(size + 1)[:, signal_of_variable], balance)


def _with_ticks(game: Game, tick_chance: np.ndarray) -> Game:
    """Returns the game whose signal is P2's action with the probability `tick_chance[a, b]`, and else a blank."""
    rows, columns = tick_chance.shape
    no_tick = columns
    probability = np.column_stack([tick_chance.ravel(), 1 - tick_chance.ravel()]).ravel()
    signal = np.column_stack([np.tile(np.arange(columns), rows), np.full(game.cells, no_tick)]).ravel()

    outcome_start = 2 * np.arange(game.cells + 1)
    successor = np.zeros_like(signal)
    return replace(
        game,
        dynamics=make_dynamics(game.dynamics.rows, game.dynamics.columns, outcome_start, successor, probability),
        reward=Quantity(game.reward.mean),
        opponent_reward=None,
        duration=None if game.duration is None else Quantity(game.duration.mean),
        signal=Signal(tuple(range(columns + 1)), signal),
    )
