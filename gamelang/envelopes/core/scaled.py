"""Puts each question to an envelope in units that suit it, so that rewards that play never earns change nothing."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from gamelang.envelopes.core.envelope import Envelope, EnvelopeValue
from gamelang.envelopes.core.units import Units, Window
from gamelang.envelopes.core.window import Rates
from gamelang.model.game import Game
from gamelang.solvers.matrix import EPSILON
from gamelang.solvers.structure import structure
from gamelang.support.progress import Deadline

_MOST_KEPT = 8
_SHARE_FOR_WINDOW = 0.3  # of the time
_MUCH_NARROWER = 0.01


class ScaledEnvelope(Envelope):
    """A subclass takes (game, ties, counts, window), and answers in the `Units` of that window."""

    is_hull = False  # then a level mixes the best responses to other strategies than the one that y shows
    frees_opponent = False  # whether P2 may play any action in a state that y visits

    def __init__(self, game: Game, ties: str, counts: str, window: Window | None) -> None:
        self.game = game
        self.window = window
        self._options = ties, counts
        self._nowhere = np.zeros(game.states, bool)
        self._rescaled: dict[tuple[Window | None, bytes], Self] = {}

    @abstractmethod
    def level_at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """`at`, with `tolerance` as a share of this envelope's own window."""

    @abstractmethod
    def least_level(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        """`guarantee`, likewise."""

    def at(self, frequencies: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        g, visited = self.frequencies.shown(frequencies)
        suited = self.suited(g, visited, deadline)
        level = self._answer(suited, g, lambda each, until: each.level_at(frequencies, tolerance, until), deadline)
        moved = level.moved_to
        if suited.game is not self.game and moved is not None and moved[frequencies == 0].any():
            # The point that stands in plays an action whose rewards were taken not to matter.
            level = self.at(moved + EPSILON * frequencies, tolerance, deadline)
            if level.in_domain and level.moved_to is None:
                return replace(level, moved_to=moved)
        return level

    def guarantee(self, opponent: np.ndarray, tolerance: float, deadline: Deadline) -> EnvelopeValue:
        suited = self.suited(opponent, ~self._nowhere, deadline)
        return self._answer(
            suited, opponent, lambda each, until: each.least_level(opponent, tolerance, until), deadline
        )

    def suited(self, g: np.ndarray, held: np.ndarray, deadline: Deadline) -> Self:
        """An envelope with the same levels where P2 plays `g` in the states of the mask `held`, in units that suit."""
        rates = self._rates
        free_elsewhere = self.frees_opponent and self.game.states > 1
        # Where all play visits every state, an action of frequency 0 has probability 0, and its rewards are never paid.
        if structure(self.game).irreducible and not free_elsewhere and self.frequencies.counts != "signals":
            rates = rates.without_unplayed(g)
        masks = [held, self._nowhere] if free_elsewhere else [held]
        return self._in_window(rates.game, g, rates.window(g, masks, deadline.share(_SHARE_FOR_WINDOW)))

    def _answer(
        self, suited: Self, g: np.ndarray, ask: Callable[[Self, Deadline], EnvelopeValue], deadline: Deadline
    ) -> EnvelopeValue:
        """Asks `suited`, and then again in the window of the game's value if the level may be that small.

        The best response to `g` may earn a huge rate in short stages, while a hull mixes in long ones.
        """
        if not (self.is_hull and self._rates.has_short_stages):
            return ask(suited, deadline)
        lowest = suited._rates.window(g, [self._nowhere], deadline.share(_SHARE_FOR_WINDOW))
        width = Units(suited.game, window=suited.window).range
        if lowest is None or lowest.width > _MUCH_NARROWER * width:
            return ask(suited, deadline)
        level = ask(suited, deadline.share(0.5))
        if level.bracket is None or level.bracket.lower > lowest.zero + _MUCH_NARROWER * width:
            return level
        finer = ask(self._in_window(suited.game, g, lowest), deadline)
        if finer.bracket is not None and finer.bracket.gap < level.bracket.gap:
            return finer
        return replace(level, bracket=replace(level.bracket, converged=False))

    def _in_window(self, game: Game, g: np.ndarray, window: Window | None) -> Self:
        """`game` is this envelope's, or else that without the actions that `g` never plays."""
        if game is self.game and window is None:
            return self
        key = window, b"" if game is self.game else (g > 0).tobytes()
        if key not in self._rescaled:
            if len(self._rescaled) == _MOST_KEPT:
                del self._rescaled[next(iter(self._rescaled))]
            self._rescaled[key] = type(self)(game, *self._options, window)
        return self._rescaled[key]

    @cached_property
    def _rates(self) -> Rates:
        return Rates(self.game)
