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
    """The baseline `best-response`: the optimum of the game's objective. A short run can beat a long-run optimum."""

    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self._context = context
        self._known: WeakKeyDictionary[PlayerFactory, Response] = WeakKeyDictionary()

    def bind(self, block: Block) -> Observer:
        return Idle()

    def obstacle(self, opponent: PlayerFactory) -> str | None:
        if self._finite_form(opponent) is not None:
            return None
        instead = "use --baseline fixed-policies"
        if self._context.real_game:
            return f"`{opponent.name}` is not stationary; {instead}"
        if self._outlasts_episodes(opponent):
            return f"`{opponent.name}` remembers earlier episodes, so its best response is not known; {instead}"
        if opponent.controller() is None:
            return f"`{opponent.name}` is not a finite automaton, so its best response is not known; {instead}"
        return f"the best response to `{opponent.name}` is not known under --noise; {instead}"

    def response(self, opponent: PlayerFactory, deadline: Deadline) -> Response:
        """Returns the best response to an opponent. It is solved once, so that all learners meet the same value."""
        if opponent not in self._known:
            strategy = self._finite_form(opponent)
            assert strategy is not None
            tolerance = _TOLERANCE_FOR_AUTOMATA if isinstance(strategy, Controller) else _TOLERANCE
            self._known[opponent] = best_response(self._context.scored, strategy, tolerance, deadline)
        return self._known[opponent]

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        response = self.response(played.opponent, played.deadline)
        played.notes.extend(f"against {played.opponent.name}, {note}" for note in response.notes)
        if not np.isfinite([response.bracket.lower, response.bracket.upper]).all():
            played.notes.append(
                f"against {played.opponent.name} there is no `{self.name}` regret, since the best response's total "
                "reward is not known to be finite"
            )
            return {}
        shape = played.earned.shape
        value = Bounds(np.full(shape, response.bracket.lower), np.full(shape, response.bracket.upper))
        game = self._context.game
        if game.discount is not None and not game.restarts_at_goal:
            value = self._within_the_run(value, response, played)
        return {self.name: value.minus(played.objective)}

    def _within_the_run(self, value: Bounds, response: Response, played: Played) -> Bounds:
        """Returns the part of a discounted optimum that falls in the stages played.

        A stationary best response is played to find it. Otherwise it is taken in proportion to the stages' weight.
        """
        weight_left = self._context.game.discount**played.stages
        lower = value.lower * (1 - weight_left)
        upper = value.upper * (1 - weight_left)
        early = weight_left.ravel() > _NEGLIGIBLE_WEIGHT
        if early.any() and response.strategy is not None and not self._context.noise:
            stages = played.stages.ravel()[early].tolist()
            lower[early], _ = earned_by(response.strategy, played.opponent, self._context, stages, played.conditions)
            upper[early] = lower[early] + (0.0 if response.bracket.converged else response.bracket.gap)
        return Bounds(lower, upper)

    def _outlasts_episodes(self, opponent: PlayerFactory) -> bool:
        """Returns whether the opponent's memory links episodes, while the best response is to a single one."""
        return self._context.game.restarts_at_goal and not opponent.forgets_each_episode

    def _finite_form(self, opponent: PlayerFactory) -> np.ndarray | Controller | None:
        """Returns the opponent, noise included, as a stationary strategy or an automaton; None if it is neither."""
        noise = self._context.noise
        strategy = opponent.stationary()
        if strategy is None:
            is_unknown = noise or self._context.real_game or self._outlasts_episodes(opponent)
            return None if is_unknown else opponent.controller()
        columns = self._context.game.dynamics.columns
        with jit.interpreted():
            return executed_probability(strategy, columns.repeat(columns), noise)
