"""Regret against the most that any strategy earns from a finite opponent, its reactions included."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.controller import Controller
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.rules import executed_probability
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Idle, Played, Readings
from gamelang.play.regret.replaying import earned_by
from gamelang.solvers.response import Response, best_response
from gamelang.support import jit
from gamelang.support.progress import Deadline

_TOLERANCE = 1e-8
_TOLERANCE_FOR_AUTOMATA = 1e-5  # a hidden node makes further digits costly, and they are lost in the runs' noise
_NEGLIGIBLE_WEIGHT = 1e-9


class BestResponse(Baseline):
    """The optimum is that of the game's objective. A short run can beat a long-run optimum."""

    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self._context = context
        self._known: WeakKeyDictionary[PlayerFactory, Response] = WeakKeyDictionary()

    def bind(self, block: Block) -> Observer:
        return Idle()

    def obstacle(self, opponent: PlayerFactory) -> str | None:
        if self._table(opponent) is not None:
            return None
        instead = "use --baseline fixed-policies"
        if opponent.controller() is None:
            return f"`{opponent.name}` is not a finite automaton, so its best response is not known; {instead}"
        return f"the best response to `{opponent.name}` is not known under --noise; {instead}"

    def response(self, opponent: PlayerFactory, deadline: Deadline) -> Response:
        """It is solved once for each opponent, so that all learners are measured against the same level."""
        if opponent not in self._known:
            table = self._table(opponent)
            assert table is not None
            tolerance = _TOLERANCE_FOR_AUTOMATA if isinstance(table, Controller) else _TOLERANCE
            self._known[opponent] = best_response(self._context.scored, table, tolerance, deadline)
        return self._known[opponent]

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        found = self.response(played.opponent, played.deadline)
        played.notes.extend(f"against {played.opponent.name}, {note}" for note in found.notes)
        level = Bounds(*(np.full(played.earned.shape, end) for end in (found.bracket.lower, found.bracket.upper)))
        if self._context.game.discount is not None:
            level = self._within_the_run(level, found, played)
        return {self.name: level.less(played.objective)}

    def _within_the_run(self, level: Bounds, found: Response, played: Played) -> Bounds:
        """The part of a discounted optimum that falls in the stages played.

        A stationary best response is played to find it. Otherwise it is taken in proportion to the stages' weight.
        """
        weight_left = self._context.game.discount**played.stages
        lower, upper = (end * (1 - weight_left) for end in level)
        early = weight_left.ravel() > _NEGLIGIBLE_WEIGHT
        if early.any() and found.strategy is not None and not self._context.noise:
            stages = played.stages.ravel()[early].tolist()
            lower[early], _ = earned_by(found.strategy, played.opponent, self._context, stages, played.conditions)
            upper[early] = lower[early] + (0.0 if found.bracket.converged else found.bracket.gap)
        return Bounds(lower, upper)

    def _table(self, opponent: PlayerFactory) -> np.ndarray | Controller | None:
        noise = self._context.noise
        strategy = opponent.stationary()
        if strategy is None:
            return None if noise else opponent.controller()
        columns = self._context.game.dynamics.columns
        with jit.interpreted():
            return executed_probability(strategy, columns.repeat(columns), noise)
