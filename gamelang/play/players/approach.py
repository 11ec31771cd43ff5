"""The learner `approach`: response-based approachability (Bernstein and Shimkin, 2015), made opportunistic.

It attains the convex Bayes envelope without computing it. Let λ be a sum of target points less the sum of the realised
vector payoffs. Every target lies in C, so |λ|/t bounds the distance to the set above C. That bound is the metric
"certificate".

While λ is short, the learner plays a best response to its estimate of the opponent (`opponent_model.py`), unless that
has lost too much reward (`reward_guard.py`). When λ grows long, it steers along λ (`steering.py`). The proof is in
docs/concepts/approachability.md.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory, Stage
from gamelang.play.players.approach_by_stage import ApproachByStage
from gamelang.play.players.opponent_model import Evidence, OpponentModel
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import EpochPlayer, Planner
from gamelang.play.players.reward_guard import RewardGuard, SafePlay
from gamelang.play.players.stationary import follow_strategies
from gamelang.play.players.steering import steer
from gamelang.support.jit import I1, N1, U1, routine

_RADIUS = 0.3  # an epoch of L stages that starts at stage t steers if |λ| > L + _RADIUS · √(tL)
_ROOM_TO_POOL = 0.6  # of that radius: pooling the states against spells lengthens λ, so it stops here
_ESTIMATE_GROWTH = 1.01  # of the time, from one estimate of the opponent to the next
_DRAWDOWN_WEIGHT = 1000.0  # in steering, of the drawdown past its allowance, against λ past that radius


def approach(name: str, game: Game, seat: int, options: PlayerOptions, ties: str = "all") -> PlayerFactory:
    """Returns the learner. `ties` says which best responses define C when several tie: "all", "first" or "last"."""
    if game.states == 1:
        return Planner(name, game, seat, options, ties, ApproachByStage)
    planner = _OpportunisticPlanner(name, game, seat, options, ties, _ApproachByEpoch)
    planner.bytes_per_run += 8 * 20 * int(planner.dynamics.column_start[-1])  # the opponent model and its temporaries
    return planner


class _OpportunisticPlanner(Planner):
    """Adds the tables that all runs share, which are computed when play first needs them."""

    @cached_property
    def safe(self) -> SafePlay:
        return SafePlay(self)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self, self.safe.cell_advantage)


class _ApproachByEpoch(EpochPlayer):
    """The learner in a game of several states.

    Attributes:
        targets: float64 [run, coordinate], the sum of the targets up to the end of this epoch.
        model: What it has seen of the opponent.
        estimate: float64 [run, state_action], the opponent's strategy that it responds to.
        next_estimate: The time from which that is to be estimated again.
        guard: The guard on its reward.
        expected_state: int64 [run], the state to which the last stage's outcome leads.
        jumped: int64 [run], 1 if a stage of this epoch began in any other state. Only a live service can do that.
        excused: float64 [run], the stages of the epochs in which the state jumped.
    """

    state_fields = ("targets", "model", "estimate", "next_estimate", "guard", "expected_state", "jumped", "excused")

    def __init__(self, stage: Stage, planner: Planner) -> None:
        assert isinstance(planner, _OpportunisticPlanner)
        super().__init__(stage, planner)
        self.safe = planner.safe
        self.targets = np.zeros_like(self.realised)
        self.model = OpponentModel(stage, planner.evidence)
        self.estimate = np.zeros_like(self.plans.g)
        self.next_estimate = 0
        self.guard = RewardGuard(stage, self.safe)
        self.expected_state = stage.state.astype(np.int64)
        self.jumped = np.zeros(len(stage), np.int64)
        self.excused = np.zeros(len(stage))

        # The guard chooses among the runs' plans and, after them, the minimax strategy.
        strategies = np.vstack([self.plans.f, self.safe.strategy])
        self.plans = self.plans._replace(f=strategies[:-1])
        self.before = [follow_strategies(self, strategies, self.guard.chosen)]
        successor = stage.game.dynamics.successor
        notice_jump = _notice_jump(stage.state, stage.outcome, successor, self.expected_state, self.jumped)
        self.after = [*self.after, *self.model.after, *self.guard.after, notice_jump]

    def plan(self, length: int, epsilon: float) -> None:
        self._revise_targets()
        shortfall = self.shortfall(self.targets)
        radii = np.linalg.norm(shortfall, axis=1) / self._radius(length)
        steers = radii > 1

        # The direction is 0 for the runs that do not steer, and so they respond to the estimate.
        share_outside = 1 - 1 / np.maximum(radii, 1)
        reward_weight = _DRAWDOWN_WEIGHT * self.guard.excess() * steers
        directions = share_outside[:, None] * shortfall + reward_weight[:, None] * self.safe.direction
        self._update_estimate(may_pool=radii < _ROOM_TO_POOL)
        self.plans.g[...] = self.estimate
        steer(self.planner.dynamics, self.planner.vectors, directions, epsilon, self.plans)
        self.guard.begin_epoch(may_override=~steers)
        self.targets += length * self.plans.point

    def _update_estimate(self, may_pool: np.ndarray) -> None:
        """Estimates the opponent again, unless little has been played since the last time."""
        time = self.stage.time
        if time >= self.next_estimate:
            self.estimate[...] = self.model.estimate(time, self.guard.has_room(), may_pool)
            self.next_estimate = math.ceil(_ESTIMATE_GROWTH * time)

    def _revise_targets(self) -> None:
        """Moves the mean target towards the latest point, as far as shortens λ. C is convex, so it stays in C.

        Early targets come from poor estimates. This stops them from counting against a learner that plays well.
        """
        shortfall = self.shortfall(self.targets)
        step = self.stage.time * self.plans.point - self.targets
        squared_step = (step * step).sum(axis=1)
        share = -(shortfall * step).sum(axis=1) / np.where(squared_step > 0, squared_step, 1.0)
        self.targets += share.clip(0, 1)[:, None] * step

    def _radius(self, length: int) -> np.ndarray:
        """Returns float64 [run], the length of λ past which an epoch of `length` stages steers."""
        # No steering can undo a move that the game does not have, so such a move must not set it off.
        self.excused += length * self.jumped
        self.jumped[...] = 0
        return length + _RADIUS * math.sqrt(self.stage.time * length) + self.excused

    def metrics(self) -> Mapping[str, np.ndarray]:
        stages_left = self.epoch_end - self.stage.time
        return {"certificate": self.distance_to(self.targets - stages_left * self.plans.point)}


@routine
def _notice_jump(state: U1, outcome: U1, successor: N1, expected_state: I1, jumped: I1) -> None:
    for run in range(len(state)):
        if np.int64(state[run]) != expected_state[run]:
            jumped[run] = 1
        expected_state[run] = successor[outcome[run]]
