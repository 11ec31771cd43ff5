"""Finds the opponents of an analysis, and tabulates them."""

from collections.abc import Sequence

import numpy as np

from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players import build
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.resolve import programs_of
from gamelang.support import progress
from gamelang.support.errors import GamelangError, comma_list
from gamelang.support.progress import Deadline

Plays = np.ndarray | Controller | None
"""An opponent: stationary, finite, or None for the `minimax` that the analysis itself finds."""


class Roster:
    """The opponents that `against` names or, with none named, those that the spec declares.

    Attributes:
        names: All of them, in order.
    """

    def __init__(self, game: Game, against: Sequence[str]) -> None:
        self._named = bool(against)
        self._waiting: dict[str, PlayerFactory | None] = {}
        self._general: list[str] = []
        self._late: list[str] = []
        for text in against:
            if text == "minimax" and text not in programs_of(game):
                self._waiting[text] = None
            else:
                self._waiting.update({each.name: each for each in build.player_factories(game, text, 1)})
        if not against:
            self._waiting.update({each.name: each for each in build.declared_strategies(game, 1)})
        self.names = list(self._waiting)

    def tabulate(self, deadline: Deadline, with_memory: bool = True) -> dict[str, Plays]:
        """The tables of those not yet handed out. One that has none, or takes too long, is left out with a note.

        Args:
            deadline: For all of them.
            with_memory: If false, programs with memory, whose tables may be large, are kept for a later call.
        """
        plays: dict[str, Plays] = {}
        for name, entrant in list(self._waiting.items()):
            if not with_memory and isinstance(entrant, ProgramFactory) and entrant.program.remembers:
                continue
            del self._waiting[name]
            if entrant is None:
                plays[name] = None
                continue
            try:
                with progress.within(deadline):
                    stationary = entrant.stationary()
                    table = entrant.controller() if stationary is None else stationary
            except progress.OutOfTime:
                self._late.append(name)
                continue
            if table is None:
                self._general.append(name)
            else:
                plays[name] = table
        if self._general and self._named:
            raise GamelangError(f"{self._fault()}; `gamelang simulate` can play against any program")
        return plays

    def notes(self) -> list[str]:
        """On those that were left out."""
        notes = [self._fault()] if self._general else []
        if self._late:
            notes.append(
                f"time ran out before all the memories of {comma_list(self._late)} were found; raise --time-limit"
            )
        return notes

    def _fault(self) -> str:
        general = comma_list(self._general)
        return f"an exact best response needs a stationary strategy or a finite automaton, unlike {general}"
