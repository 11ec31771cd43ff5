"""Finds the opponents of an analysis, and turns their programs into the tables that the solvers take."""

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

OpponentTable = np.ndarray | Controller | None
"""A stationary strategy, a finite automaton, or None for the `minimax` strategy that the analysis itself finds."""


class OpponentQueue:
    """The opponents that are still to be tabulated.

    Attributes:
        names: The names of all the opponents, tabulated or not, in order.
    """

    def __init__(self, game: Game, against: Sequence[str]) -> None:
        """Takes the opponents that `against` names or, if it is empty, those that the spec declares."""
        self._named_by_user = bool(against)
        self._waiting: dict[str, PlayerFactory | None] = {}
        self._not_finite: list[str] = []
        self._out_of_time: list[str] = []
        for text in against:
            if text == "minimax" and text not in programs_of(game):
                self._waiting[text] = None
            else:
                self._waiting.update({each.name: each for each in build.player_factories(game, text, 1)})
        if not against:
            self._waiting.update({each.name: each for each in build.declared_strategies(game, 1)})
        self.names = list(self._waiting)

    def tabulate(self, deadline: Deadline, with_memory: bool = True) -> dict[str, OpponentTable]:
        """Returns the tables of the waiting opponents. One that has none, or takes too long, is left out with a note.

        Args:
            deadline: For all of them.
            with_memory: If false, programs with memory, whose tables may be large, wait for a later call.

        Raises:
            GamelangError: If an opponent that the user named is neither stationary nor a finite automaton.
        """
        tables: dict[str, OpponentTable] = {}
        for name, factory in list(self._waiting.items()):
            if not with_memory and isinstance(factory, ProgramFactory) and factory.program.remembers:
                continue
            del self._waiting[name]
            if factory is None:
                tables[name] = None
                continue

            try:
                with progress.within(deadline):
                    stationary = factory.stationary()
                    table = factory.controller() if stationary is None else stationary
            except progress.OutOfTime:
                self._out_of_time.append(name)
                continue
            if table is None:
                self._not_finite.append(name)
            else:
                tables[name] = table

        if self._not_finite and self._named_by_user:
            raise GamelangError(self._not_finite_message())
        return tables

    def notes(self) -> list[str]:
        """Says which opponents were left out, and why."""
        notes = []
        if self._not_finite:
            notes.append(self._not_finite_message())
        if self._out_of_time:
            names = comma_list(self._out_of_time)
            notes.append(f"time ran out before all the memories of {names} were found; raise --time-limit")
        return notes

    def _not_finite_message(self) -> str:
        names = comma_list(self._not_finite)
        return (
            f"an exact best response needs a stationary strategy or a finite automaton, unlike {names}; "
            "`gamelang simulate` can play against any program"
        )
