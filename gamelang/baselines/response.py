"""Regret against the most that any strategy earns from a finite opponent, its reactions included."""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from gamelang import jit
from gamelang.baselines.baseline import Baseline, Bounds, Context, Idle, Played, Readings
from gamelang.engine.block import Block
from gamelang.engine.match import Observer
from gamelang.engine.rules import executed
from gamelang.engine.stage import Entrant
from gamelang.model.controller import Controller
from gamelang.solvers.response import Response, best_response

_TOLERANCE = 1e-8


class BestResponse(Baseline):
    """The optimum is that of the long run, or of an episode; a short run can beat it."""

    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.noise = name, context.noise
        self.game = context.game if context.game.discount is None else replace(context.game, discount=None)
        self._known: WeakKeyDictionary[Entrant, Response] = WeakKeyDictionary()

    def bind(self, block: Block) -> Observer:
        return Idle()

    def obstacle(self, opponent: Entrant) -> str | None:
        if self._table(opponent) is not None:
            return None
        if opponent.controller() is None:
            return f"`{opponent.name}` is not a finite automaton, so its best response is not known"
        return f"the best response to `{opponent.name}` is not known under --noise"

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        if played.opponent not in self._known:
            table = self._table(played.opponent)
            assert table is not None
            self._known[played.opponent] = best_response(self.game, table, _TOLERANCE, played.deadline)
        found = self._known[played.opponent]
        played.notes.extend(f"against {played.opponent.name}, {note}" for note in found.notes)
        return {self.name: Bounds(found.bracket.lower - played.earned, found.bracket.upper - played.earned)}

    def _table(self, opponent: Entrant) -> np.ndarray | Controller | None:
        strategy = opponent.stationary()
        if strategy is None:
            return None if self.noise else opponent.controller()
        columns = self.game.dynamics.columns
        with jit.interpreted():
            return executed(strategy, columns.repeat(columns), self.noise)
