"""What `approach` and `blackwell` share: they sum their vector payoffs, and plan a stationary strategy for each epoch.

`steering.py` defines the vector payoffs and the target set C.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.model.offset import without_offset
from gamelang.model.rearrange import from_seat
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.scale import reward_scale
from gamelang.play.players.stationary import follow_strategies
from gamelang.play.players.steering import Plans, scaled_by_outcome, steer, vector_payoffs
from gamelang.support import progress
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, I1, U1, routine

# An epoch that starts at stage t lasts _EPOCH_FACTOR · √states · ∛t stages, which balances a stale direction against
# changes of strategy. Its projected game is solved to within _FIRST_EPSILON / ∛t.
_EPOCH_FACTOR = 1.5
_FIRST_EPSILON = 0.02


def check_learner(name: str, game: Game, seat: int, options: PlayerOptions) -> None:
    """Refuses a game whose objective is not the long-run average, and gives notice of options that have no effect."""
    if seat in options.advised_seats and (options.experts or options.classifier):
        flag = "--experts" if options.experts else "--classifier"
        progress.notice(f"`{name}` plans in the game itself, so {flag} does not change its play")
    game.require_long_run(f"`{name}` promises a long-run average")


class Planner(PlayerFactory):
    """The factory of an approachability learner. It is read-only in play, so that no run depends on another.

    Args:
        name: The learner's name.
        game: The game to be played.
        seat: 0 for P1, 1 for P2.
        options: Its feedback decides whether P1 counts signals or actions.
        ties: Which best responses define C when several tie: "all", "first" or "last".
        make_player: The class of the player.

    Attributes:
        by_signal: Whether it sees signals in place of the opponent's actions.
        own_game: The game, with the learner as P1.
        reward_ends: The rewards of that game that are scaled to 0 and 1.
        dynamics: Its dynamics.
        vectors: Its expected vector payoffs.
        size: The length of a vector.
        reward: float64 [outcome], the scaled reward. Outcomes are numbered as in `game`.
        duration: float64 [outcome], the scaled duration.
        coordinate: int64 [outcome], the coordinate of y that the outcome adds 1 to.

    Raises:
        GamelangError: If the learner has no guarantee in this game.
    """

    def __init__(
        self,
        name: str,
        game: Game,
        seat: int,
        options: PlayerOptions,
        ties: str,
        make_player: Callable[[Stage, "Planner"], Player],
    ) -> None:
        check_learner(name, game, seat, options)
        self.name = name
        self.seat = seat
        self._make_player = make_player
        by_signal = options.feedback == "signal" and seat == 0  # feedback limits P1 alone
        self.by_signal = by_signal
        self.sees = dict.fromkeys(["signal" if by_signal else "other", "reward", "state"])

        own_game, self._original_outcome = from_seat(game, seat)
        own_game = without_offset(own_game)  # an offset per unit of time would drown the rewards in the durations
        try:
            responses = BestResponses(own_game, ties, "signals" if by_signal else "actions")
        except GamelangError as error:
            raise type(error)(f"`{name}` cannot play: {str(error).replace('this envelope', 'it')}") from None
        scale = reward_scale(own_game, 0)
        self.own_game = own_game
        self.reward_ends = (scale.low, scale.high)
        self.dynamics = own_game.dynamics
        self.vectors = vector_payoffs(responses, self.reward_ends)
        self.size = FREQUENCIES.start + responses.frequencies.size

        coordinate = responses.frequencies.coordinate  # for signals by outcome, and for actions by cell
        if not by_signal:
            coordinate = coordinate[group_of_items(self.dynamics.outcome_start)]
        self.coordinate = self.renumbered(FREQUENCIES.start + coordinate.astype(np.int64))
        self.reward = self.renumbered(scaled_by_outcome(own_game, own_game.reward, self.reward_ends))
        self.duration = scaled_by_outcome(game, game.duration)
        self.bytes_per_run = 8 * (5 * self.size + int(self.dynamics.row_start[-1]) + 2 * game.states)

    def bind(self, stage: Stage) -> Player:
        return self._make_player(stage, self)

    def renumbered(self, values: np.ndarray) -> np.ndarray:
        """Reorders values from the outcomes of `own_game` to those of the game that is played."""
        result = np.empty(values.shape, values.dtype)
        result[self._original_outcome] = values
        return result

    @cached_property
    def first_plan(self) -> Plans:
        """The plan, for one run, from which every run starts: the optimal strategy for the reward alone."""
        plans = Plans(
            f=np.zeros((1, self.dynamics.row_start[-1])),
            g=np.zeros((1, self.dynamics.column_start[-1])),
            bias=np.zeros((1, 2, len(self.dynamics.rows))),
            point=np.full((1, self.size), np.nan),
        )
        towards_reward = np.eye(1, self.size, REWARD)
        steer(self.dynamics, self.vectors, towards_reward, _FIRST_EPSILON, plans)
        if np.isnan(plans.point).any():
            raise GamelangError(f"`{self.name}` cannot play: the game mixes too slowly for it to find a best reply")
        return plans


class VectorPlayer(Player):
    """A player that sums its vector payoffs.

    Attributes:
        realised: float64 [run, coordinate], the sums so far.
    """

    state_fields: ClassVar[tuple[str, ...]] = ("realised",)

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner.seat)
        self.planner = planner
        self.realised = np.zeros((len(stage), planner.size))
        self.after = [_add_payoff(stage.outcome, planner.reward, planner.duration, planner.coordinate, self.realised)]

    def distance_to(self, targets: np.ndarray) -> np.ndarray:
        """Returns float64 [run], the distance from the mean payoff to the mean target, where more reward is no fault.

        Args:
            targets: float64 [run, coordinate], a sum of one target for each stage so far.
        """
        return np.linalg.norm(self.shortfall(targets), axis=1) / max(self.stage.time, 1)

    def shortfall(self, targets: np.ndarray) -> np.ndarray:
        """Returns λ, float64 [run, coordinate]: a sum of targets less the payoffs, with any surplus reward as 0."""
        gap = targets - self.realised
        gap[:, REWARD] = np.maximum(gap[:, REWARD], 0)
        return gap


class EpochPlayer(VectorPlayer, ABC):
    """A player that plans whenever an epoch begins. The epochs depend on the clock alone.

    Attributes:
        plans: What each run plays in this epoch.
        epoch_end: The time at which this epoch ends.
    """

    state_fields: ClassVar[tuple[str, ...]] = ("plans", "epoch_end")

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        self.plans = Plans(*(array.repeat(len(stage), axis=0) for array in planner.first_plan))
        self.epoch_end = 0
        self.before = [follow_strategies(self, self.plans.f, chosen=np.arange(len(stage)))]

    def prepare(self) -> int:
        time = self.stage.time
        if time == self.epoch_end:
            cube_root = math.cbrt(time + 1)
            length = math.ceil(_EPOCH_FACTOR * math.sqrt(self.stage.game.states) * cube_root)
            self.epoch_end += length
            self.plan(length, _FIRST_EPSILON / cube_root)
        return self.epoch_end

    @abstractmethod
    def plan(self, length: int, epsilon: float) -> None:
        """Writes `plans` for an epoch of `length` stages, solving each projected game to within `epsilon`."""


@routine
def _add_payoff(outcome: U1, reward: F1, duration: F1, coordinate: I1, sums: F2) -> None:
    for run in range(len(outcome)):
        sums[run, REWARD] += reward[outcome[run]]
        sums[run, DURATION] += duration[outcome[run]]
        sums[run, coordinate[outcome[run]]] += 1
