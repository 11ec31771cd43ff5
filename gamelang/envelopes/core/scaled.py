"""A base class that answers each question in units that suit it, so that rewards that play never earns change nothing.

For each question it picks a window of rates, builds a copy of the envelope in the `Units` of that window, and asks the
copy. The section "Scale" of docs/internals/certification.md explains why.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from gamelang.envelopes.core.automata import AutomatonPlay
from gamelang.envelopes.core.envelope import Envelope, EnvelopeValue
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.units import Window
from gamelang.envelopes.core.window import WORTH_NARROWING, WindowChooser
from gamelang.model.bracket import Bracket
from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.structure import structure
from gamelang.support.progress import Deadline

_MOST_COPIES = 8
_SHARE_FOR_WINDOW = 0.3  # of the time


class ScaledEnvelope(Envelope):
    """An envelope that is computed in a window of rates.

    A subclass takes the same four arguments, and implements `at_in_window`, `guarantee_in_window` and `least_over`.

    Args:
        game: The game.
        ties: Which best responses count: "all", "first" or "last".
        counts: What the frequencies count: "actions", "signals" or "joint".
        window: The rates that this copy maps to [0, 1], or None for all of them.

    Attributes:
        frees_opponent: Whether a level lets P2 play any action in a state that y visits.
    """

    frees_opponent = False

    def __init__(self, game: Game, ties: str, counts: str, window: Window | None) -> None:
        self.game = game
        self.window = window
        self._ties = ties
        self._counts = counts
        self._no_states = np.zeros(game.states, bool)
        self._copies: dict[tuple[Window | None, bytes], Self] = {}

    @abstractmethod
    def at_in_window(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes `at`, with `tolerance` as a share of this copy's own window."""

    @abstractmethod
    def guarantee_in_window(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes `guarantee`, with `tolerance` as a share of this copy's own window."""

    @abstractmethod
    def least_over(
        self, target: Target, known: Sequence[np.ndarray], tolerance: float, deadline: Deadline
    ) -> EnvelopeValue:
        """Brackets the least level over a target, as `LeastLevel` says. `tolerance` is as in `at_in_window`."""

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the level at one point, in a window around the best response to P2's empirical strategy."""

        def ask(envelope: Self, until: Deadline) -> EnvelopeValue:
            return envelope.at_in_window(frequencies, tolerance, until)

        g, visited = self.frequencies.opponent_strategy(frequencies)
        rescaled = self.rescale_for(g, visited, deadline)
        level = self._answer(rescaled, g, ask, tolerance, deadline)

        moved_to = level.moved_to
        if rescaled.game is not self.game and moved_to is not None and moved_to[frequencies == 0].any():
            # The point that stands in plays an action whose rewards were taken not to matter.
            level = self.at(moved_to + EPSILON * frequencies, tolerance, deadline)
            if level.in_domain and level.moved_to is None:
                return replace(level, moved_to=moved_to)
        return level

    def guarantee(self, opponent: np.ndarray | Controller, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the guarantee, in a window around the best response to the opponent."""
        if isinstance(opponent, Controller):
            return self._guarantee_against_automaton(opponent, tolerance, deadline)

        def ask(envelope: Self, until: Deadline) -> EnvelopeValue:
            return envelope.guarantee_in_window(opponent, tolerance, until)

        rescaled = self.rescale_for(opponent, ~self._no_states, deadline)
        return self._answer(rescaled, opponent, ask, tolerance, deadline)

    def _guarantee_against_automaton(self, opponent: Controller, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """Computes the guarantee, in a window around the best response to the mean of the automaton's nodes."""
        play = AutomatonPlay(self.frequencies, opponent)

        def ask(envelope: Self, until: Deadline) -> EnvelopeValue:
            return play.guarantee(envelope.least_over, tolerance, until)

        rescaled = self.rescale_for(play.mean_strategy, ~self._no_states, deadline)
        return self._answer(rescaled, play.mean_strategy, ask, tolerance, deadline)

    def rescale_for(self, g: np.ndarray, fixed: np.ndarray, deadline: Deadline) -> Self:
        """Returns an envelope with the same levels where P2 plays `g` in the states of a mask, in units that suit."""
        chooser = self._window_chooser
        frees_opponent = self.frees_opponent and self.game.states > 1
        # Where all play visits every state, an action of frequency 0 has probability 0, and its rewards are never paid.
        if structure(self.game).irreducible and not frees_opponent and self.frequencies.counts != "signals":
            chooser = chooser.without_unplayed_actions(g)
        restrictions = [fixed, self._no_states] if frees_opponent else [fixed]
        window = chooser.choose(g, restrictions, deadline.share(_SHARE_FOR_WINDOW))
        return self._copy_in_window(chooser.game, g, window)

    def _answer(
        self,
        rescaled: Self,
        g: np.ndarray,
        ask: Callable[[Self, Deadline], EnvelopeValue],
        tolerance: float,
        deadline: Deadline,
    ) -> EnvelopeValue:
        """Asks `rescaled`, and then again in a narrower window if the bracket is wide beside what play earns there.

        The first window is a guess. It may owe its width to a short stage or a penalty, and a hull may lie far below
        the best response to `g`.
        """
        level = ask(rescaled, deadline)
        if level.bracket is None or level.bracket.upper == np.inf:
            return level
        window = rescaled._window_chooser.narrower_window(level.bracket, rescaled.window, tolerance, deadline)
        if window is None:
            return level

        if deadline.passed:
            return replace(level, bracket=replace(level.bracket, converged=False))
        finer = ask(self._copy_in_window(rescaled.game, g, window), deadline)
        return _combine(level, finer, converged_gap=WORTH_NARROWING * tolerance * window.width)

    def _copy_in_window(self, game: Game, g: np.ndarray, window: Window | None) -> Self:
        """Returns a cached copy for `game`, which is this envelope's or that without the actions `g` never plays."""
        if game is self.game and window is None:
            return self
        support = b"" if game is self.game else (g > 0).tobytes()
        key = (window, support)
        if key not in self._copies:
            if len(self._copies) == _MOST_COPIES:
                oldest = next(iter(self._copies))
                del self._copies[oldest]
            self._copies[key] = type(self)(game, self._ties, self._counts, window)
        return self._copies[key]

    @cached_property
    def _window_chooser(self) -> WindowChooser:
        return WindowChooser(self.game)


def _combine(coarse: EnvelopeValue, finer: EnvelopeValue, converged_gap: float) -> EnvelopeValue:
    """Returns the finer of two answers to one question if it has converged, and otherwise the best ends of both."""
    assert coarse.bracket is not None
    if finer.bracket is not None and finer.bracket.converged:
        return finer

    level = coarse
    lower = coarse.bracket.lower
    upper = coarse.bracket.upper
    # Answers that moved to the domain may be about different points.
    if finer.bracket is not None and coarse.moved_to is None and finer.moved_to is None:
        if finer.bracket.upper < upper:
            level = finer
            upper = finer.bracket.upper
        lower = min(max(lower, finer.bracket.lower), upper)
    return replace(level, bracket=Bracket(lower, upper, upper - lower <= converged_gap))
