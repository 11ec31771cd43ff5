"""Stationary strategies, such as `uniform` and `minimax`: they depend only on the state, and play from a table."""

from functools import cached_property

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.sampling import AliasTables
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.solvers import problem
from gamelang.solvers.value import game_value
from gamelang.support import progress
from gamelang.support.jit import F2, I1, U1, ByRun, Call, routine
from gamelang.support.progress import Deadline

_MINIMAX_SECONDS = 30


class Stationary(PlayerFactory):
    """A stationary strategy as a player.

    Args:
        name: The player's name.
        game: The game to be played.
        seat: 0 for P1, 1 for P2.
        strategy: float [state_action], the probability of each of the seat's actions in each state.
    """

    def __init__(self, name: str, game: Game, seat: int, strategy: np.ndarray) -> None:
        self.name = name
        self.game = game
        self.seat = seat
        self.strategy = np.ascontiguousarray(strategy, np.float64)
        self.sees = {"state": None} if game.states > 1 else {}

    @cached_property
    def tables(self) -> AliasTables:
        """The strategy as a distribution for each state, ready to draw from."""
        return AliasTables(self.game.state_action_start(self.seat), self.strategy)

    def bind(self, stage: Stage) -> Player:
        return _StationaryPlayer(stage, self)

    def stationary(self) -> np.ndarray:
        return self.strategy


class _StationaryPlayer(Player):
    """Draws straight from its tables. With several states, it writes `probabilities` only if it is asked to."""

    def __init__(self, stage: Stage, factory: Stationary) -> None:
        super().__init__(stage, factory.seat)
        self.factory = factory
        self.fixed_strategy = factory.strategy
        if stage.game.states == 1:
            self.probabilities[:, : len(factory.strategy)] = factory.strategy

    def draw(self) -> list[Call]:
        stage = self.stage
        if stage.game.actions[self.seat].width == 1:
            return []
        keys = stage.keys(f"action {self.seat}")
        action = stage.actions[self.seat]
        return [self.factory.tables.draw(keys, stage.clock, which=stage.state, chosen=action, within=True)]

    def reveal(self) -> None:
        self.before = self.revealing()

    def revealing(self) -> list[Call]:
        if self.stage.game.states == 1:
            return []
        return [follow_strategies(self, self.factory.strategy[None], np.zeros(len(self.stage), np.int64))]


def follow_strategies(player: Player, strategies: np.ndarray, chosen: np.ndarray) -> Call:
    """Returns the call that writes a player's `probabilities` from one of several stationary strategies.

    Args:
        player: The player.
        strategies: float64 [strategy, state_action].
        chosen: int64 [run], the strategy that each run follows. The call reads both arrays anew at each stage.
    """
    stage = player.stage
    start = stage.game.state_action_start(player.seat)
    return _copy_rows(strategies, chosen, start, stage.state, player.probabilities)


@routine
def _copy_rows(strategies: F2, chosen: ByRun[I1], state_action_start: I1, state: ByRun[U1], rows: ByRun[F2]) -> None:
    for run in range(len(state)):
        first = state_action_start[state[run]]
        end = state_action_start[state[run] + np.uint64(1)]
        for action in range(rows.shape[1]):
            rows[run, action] = strategies[np.uint64(chosen[run]), first + action] if first + action < end else 0.0


def uniform(name: str, game: Game, seat: int, options: PlayerOptions) -> PlayerFactory:
    """Returns the player that picks uniformly among the available actions."""
    return Stationary(name, game, seat, problem.uniform(game.dynamics, seat))


def minimax(name: str, game: Game, seat: int, options: PlayerOptions) -> PlayerFactory:
    """Returns the seat's optimal strategy in the zero-sum game on P1's reward, with a notice if it is not proved."""
    key = f"minimax_{seat + 1}"
    if key not in options.solved:
        options.solved[key] = _optimal_strategy(name, game, seat)
    return Stationary(name, game, seat, options.solved[key])


def _optimal_strategy(name: str, game: Game, seat: int) -> np.ndarray:
    value = game_value(game, deadline=Deadline(_MINIMAX_SECONDS))
    if value.bracket.converged and not value.optimal[seat]:
        end = value.guarantees.upper if seat else value.guarantees.lower
        progress.notice(f"`{name}` is stationary, and is only proved to hold the reward to {end:.6g}, not to the value")
    if not value.bracket.converged:
        ends = f"{value.bracket.lower:.6g} and {value.bracket.upper:.6g}"
        progress.notice(f"`{name}` may not be optimal: the value is only known to lie between {ends}")
    return value.strategies[seat]
