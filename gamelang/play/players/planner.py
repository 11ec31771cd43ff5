"""What `approach` and `blackwell` share: sums of vector payoffs, and a stationary strategy for each epoch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.master import DURATION, FREQUENCIES, REWARD
from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.model.offset import less_offset
from gamelang.model.rearrange import from_seat
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.scale import reward_scale
from gamelang.play.players.stationary import following
from gamelang.play.players.steering import Plans, by_outcome, steer, vectors_of
from gamelang.support import progress
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, I1, U1, routine

_EPOCH = 1.5  # times √states and the cube root of t, which balances a stale direction against changes of strategy
_EPSILON = 0.02  # over the cube root of t


def check_learner(name: str, game: Game, seat: int, setup: PlayerOptions) -> None:
    """Refuses what no learner of the long-run average can promise anything about."""
    if seat in setup.advised_seats and (setup.experts or setup.classifier):
        flag = "--experts" if setup.experts else "--classifier"
        progress.notice(f"`{name}` plans in the game itself, so {flag} does not change its play")
    game.require_long_run(f"`{name}` promises a long-run average")


class Planner(PlayerFactory):
    """Everything here is read-only in play, so that no run depends on another."""

    def __init__(
        self,
        name: str,
        game: Game,
        seat: int,
        setup: PlayerOptions,
        ties: str,
        player: Callable[[Stage, "Planner"], Player],
    ) -> None:
        check_learner(name, game, seat, setup)
        self.name, self.seat, self._player = name, seat, player
        own, outcomes = from_seat(game, seat)
        own = less_offset(own)  # an offset per unit of time would drown the rewards in the durations
        by_signal = setup.feedback == "signal" and seat == 0  # feedback limits P1 alone
        try:
            replies = BestResponses(own, ties, "signals" if by_signal else "actions")
        except GamelangError as error:
            raise type(error)(f"`{name}` cannot play: {str(error).replace('this envelope', 'it')}") from None
        self.sees = dict.fromkeys(["signal" if by_signal else "other", "reward", "state"])
        ends = reward_scale(own, 0)[:2]
        self.dynamics, self.vectors = own.dynamics, vectors_of(replies, ends)

        counted, self.counted = replies.frequencies, np.empty(len(outcomes), np.int64)
        coordinate = counted.coordinate if by_signal else counted.coordinate[group_of_items(own.dynamics.outcome_start)]
        self.counted[outcomes] = FREQUENCIES.start + coordinate
        self.reward = np.empty(len(outcomes))
        self.reward[outcomes] = by_outcome(own, own.reward, ends)
        self.duration = by_outcome(game, game.duration)
        self.size = FREQUENCIES.start + counted.size
        self.bytes_per_run = 8 * (4 * self.size + int(own.dynamics.row_start[-1]) + 2 * game.states)

    def bind(self, stage: Stage) -> Player:
        return self._player(stage, self)

    @cached_property
    def opening(self) -> Plans:
        """The safe strategy, from which every run starts."""
        states = len(self.dynamics.rows)
        plans = Plans(
            np.zeros((1, self.dynamics.row_start[-1])), np.zeros((1, 2, states)), np.full((1, self.size), np.nan)
        )
        steer(self.dynamics, self.vectors, np.eye(1, self.size, REWARD), _EPSILON, plans)
        if np.isnan(plans.point).any():
            raise GamelangError(f"`{self.name}` cannot play: the game mixes too slowly for it to find a best reply")
        return plans


class Tallying(Player):
    """Adds up the vector payoffs of each run."""

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner.seat)
        self.planner, self.realised = planner, np.zeros((len(stage), planner.size))
        self.after = [_tally(stage.outcome, planner.reward, planner.duration, planner.counted, self.realised)]

    def shortfall(self, targets: np.ndarray) -> np.ndarray:
        """How far the mean payoff is from the mean of these sums, or from any point with more reward than that."""
        gap = targets - self.realised
        gap[:, REWARD] = np.maximum(gap[:, REWARD], 0)
        return np.linalg.norm(gap, axis=1) / max(self.stage.time, 1)


class InEpochs(Tallying, ABC):
    """Plans whenever an epoch begins. The epochs depend on the clock alone."""

    def __init__(self, stage: Stage, planner: Planner) -> None:
        super().__init__(stage, planner)
        self.plans = Plans(*(each.repeat(len(stage), axis=0) for each in planner.opening))
        self.before = [following(self, self.plans.f, np.arange(len(stage)))]
        self.epoch_end = 0
        self._scale = _EPOCH * math.sqrt(stage.game.states)

    def prepare(self) -> int:
        if (time := self.stage.time) == self.epoch_end:
            root = math.cbrt(time + 1)
            self.epoch_end += math.ceil(self._scale * root)
            self.plan(self.epoch_end - time, _EPSILON / root)
        return self.epoch_end

    @abstractmethod
    def plan(self, length: int, epsilon: float) -> None:
        """Writes `plans` for an epoch of that many stages."""


@routine
def _tally(outcome: U1, reward: F1, duration: F1, counted: I1, sums: F2) -> None:
    for run in range(len(outcome)):
        sums[run, REWARD] += reward[outcome[run]]
        sums[run, DURATION] += duration[outcome[run]]
        sums[run, counted[outcome[run]]] += 1
