"""Strategies that depend only on the state, played from a table."""

from functools import cached_property

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.sampling import AliasTables
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.solvers import problem
from gamelang.solvers.value import game_value
from gamelang.support import progress
from gamelang.support.jit import F2, I1, U1, Call, routine
from gamelang.support.progress import Deadline

_MINIMAX_SECONDS = 30


class Stationary(PlayerFactory):
    def __init__(self, name: str, game: Game, seat: int, strategy: np.ndarray) -> None:
        """`strategy` is a vector over the seat's slots."""
        self.name, self.game, self.seat = name, game, seat
        self.strategy = np.ascontiguousarray(strategy, np.float64)
        self.sees = {"state": None} if game.states > 1 else {}

    @cached_property
    def tables(self) -> AliasTables:
        return AliasTables(self.game.state_action_start(self.seat), self.strategy)

    def bind(self, stage: Stage) -> Player:
        return _StationaryPlayer(stage, self)

    def stationary(self) -> np.ndarray:
        return self.strategy


class _StationaryPlayer(Player):
    def __init__(self, stage: Stage, entrant: Stationary) -> None:
        super().__init__(stage, entrant.seat)
        self.entrant = entrant
        self.fixed_strategy = entrant.strategy
        if stage.game.states == 1:
            self.probabilities[:, : len(entrant.strategy)] = entrant.strategy

    def draw(self) -> list[Call]:
        stage = self.stage
        if stage.game.actions[self.seat].width == 1:
            return []
        keys = stage.keys(f"action {self.seat}")
        return [self.entrant.tables.draw(keys, stage.clock, stage.state, stage.actions[self.seat], within=True)]

    def reveal(self) -> None:
        self.before = self.revealing()

    def revealing(self) -> list[Call]:
        if self.stage.game.states == 1:
            return []
        return [following(self, self.entrant.strategy[None], np.zeros(len(self.stage), np.int64))]


def following(player: Player, strategies: np.ndarray, chosen: np.ndarray) -> Call:
    """Writes the player's probabilities. A run follows the row `chosen[run]` of `strategies`, each over slots."""
    stage = player.stage
    return _copy_rows(strategies, chosen, stage.game.state_action_start(player.seat), stage.state, player.probabilities)


@routine
def _copy_rows(strategies: F2, chosen: I1, state_action_start: I1, state: U1, rows: F2) -> None:
    for run in range(len(state)):
        first, last = state_action_start[state[run]], state_action_start[state[run] + np.uint64(1)]
        for action in range(rows.shape[1]):
            rows[run, action] = strategies[np.uint64(chosen[run]), first + action] if first + action < last else 0.0


def uniform(name: str, game: Game, seat: int, setup: object) -> PlayerFactory:
    return Stationary(name, game, seat, problem.uniform(game.dynamics, seat))


def minimax(name: str, game: Game, seat: int, setup: object) -> PlayerFactory:
    """The seat's optimal strategy in the zero-sum game on P1's reward."""
    value = game_value(game, deadline=Deadline(_MINIMAX_SECONDS))
    if not value.bracket.converged:
        ends = f"{value.bracket.lower:.6g} and {value.bracket.upper:.6g}"
        progress.notice(f"`{name}` may not be optimal: the value is only known to lie between {ends}")
    return Stationary(name, game, seat, value.strategies[seat])
