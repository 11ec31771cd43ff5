"""Keeps the reward of `approach` from falling far below the game's value.

Let v be the value and h the bias. The *advantage* of a stage is r − vτ + h(next state) − h(state). Over any stretch of
play the h terms cancel, so the advantages sum to the reward in excess of the value, to within the span of h. The
minimax strategy has an expected advantage of at least 0, in every state and against every action.

The *drawdown* is how far the sum of the advantages lies below its highest point so far. While it exceeds an allowance
that grows as √t, the guard has the minimax strategy played. docs/concepts/approachability.md has the proof.
"""

import numpy as np

from gamelang.envelopes.core.master import DURATION, REWARD
from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.play.engine.stage import TIME, Participant, Stage
from gamelang.play.players.planner import Planner
from gamelang.solvers.planning import plan_long_run
from gamelang.solvers.problem import is_small
from gamelang.support import jit
from gamelang.support.jit import F1, I1, U1, routine

_ALLOWANCE = 1.5  # in standard deviations of the sum of the advantages
_VALUE_GAP = 1e-7  # of the range of the rewards
_MOST_ROUNDS = 5000


class SafePlay:
    """The minimax strategy, and the advantages that it keeps from falling. It is read-only in play.

    Rewards are in units of their range, as in the vector payoffs.

    Args:
        planner: The learner.

    Attributes:
        strategy: float64 [state_action], the minimax strategy.
        cell_advantage: float64 [cell] of the learner's own game, the expected advantage.
        advantage: float64 [outcome], as the learner knows it: the cell's, unless signals hide which cell was played.
        direction: float64 [coordinate], whose product with a stage's vector payoff is r − vτ, plus a constant.
    """

    def __init__(self, planner: Planner) -> None:
        game = planner.own_game
        dynamics = game.dynamics
        cell = group_of_items(dynamics.outcome_start)
        shortest, longest = game.duration.bounds if game.duration else (1.0, 1.0)
        duration = game.duration.at(cell, slice(None)) / longest if game.duration else np.ones(len(cell))
        low, high = planner.reward_ends
        offset = 0.0 if game.duration else low  # with durations, a constant reward per stage would change the game
        reward = (game.reward.at(cell, slice(None)) - offset) / (high - low or 1.0)

        def by_cell(amounts: np.ndarray) -> np.ndarray:
            return np.bincount(cell, dynamics.probability * amounts)

        self.strategy = np.zeros(dynamics.row_start[-1])
        g = np.zeros(dynamics.column_start[-1])
        bias = np.zeros(game.states)
        times = by_cell(duration) if game.duration else np.empty(0)
        with jit.interpreted(is_small(dynamics, once=True)):
            plan_long_run(dynamics, by_cell(reward), times, False, self.strategy, g, bias, _VALUE_GAP, _MOST_ROUNDS)

        # Take for v what the strategy secures with this bias, so that the claim holds even if the solver fell short.
        earned = reward + bias[dynamics.successor] - bias[group_of_items(dynamics.cell_start)[cell]]
        row, column = cell_state_actions(dynamics)
        earned_by_column = np.bincount(column, self.strategy[row] * by_cell(earned))
        time_by_column = np.bincount(column, self.strategy[row] * by_cell(duration))
        value = np.min(earned_by_column / time_by_column)

        advantage = earned - value * duration
        self.cell_advantage = by_cell(advantage)
        self.advantage = planner.renumbered(advantage if planner.by_signal else self.cell_advantage[cell])
        self.direction = np.zeros(planner.size)
        self.direction[REWARD] = 1.0
        self.direction[DURATION] = -value * (longest - shortest) / longest


class RewardGuard(Participant):
    """Follows each run's drawdown, and chooses at each stage between the run's own plan and the minimax strategy.

    Attributes:
        drawdown: float64 [run].
        variance: float64 [run], the sum of the squared advantages. A stage of minimax play adds the mean so far, so
            that the allowance grows even where minimax play has no noise.
        may_override: int64 [run], 1 if the guard may override the run's plan in this epoch.
        chosen: int64 [run], the strategy of the next stage: the run's own number, or the number of runs for minimax.
    """

    state_fields = ("drawdown", "variance", "may_override", "chosen")

    def __init__(self, stage: Stage, safe: SafePlay) -> None:
        self.drawdown = np.zeros(len(stage))
        self.variance = np.zeros(len(stage))
        self.may_override = np.ones(len(stage), np.int64)
        self.chosen = np.arange(len(stage))
        records = (self.drawdown, self.variance, self.may_override, self.chosen)
        self.after = [_follow_drawdown(stage.outcome, stage.clock, safe.advantage, _ALLOWANCE, *records)]

    def excess(self) -> np.ndarray:
        """Returns float64 [run], how far the drawdown is past its allowance, or 0."""
        return np.maximum(self.drawdown - _ALLOWANCE * np.sqrt(self.variance), 0.0)

    def has_room(self) -> np.ndarray:
        """Returns bool [run], whether at least half of the allowance is unspent."""
        return self.drawdown <= _ALLOWANCE / 2 * np.sqrt(self.variance)

    def begin_epoch(self, may_override: np.ndarray) -> None:
        """Sets, by bool [run], whose plans it may override in the epoch that begins."""
        runs = len(self.chosen)
        self.may_override[...] = may_override
        self.chosen[...] = np.where(may_override & (self.excess() > 0), runs, np.arange(runs))


@routine
def _follow_drawdown(
    outcome: U1, clock: I1, advantage: F1, allowance: float, drawdown: F1, variance: F1, may_override: I1, chosen: I1
) -> None:
    runs = len(outcome)
    for run in range(runs):
        gained = advantage[outcome[run]]
        drawdown[run] = max(drawdown[run] - gained, 0.0)
        variance[run] += gained * gained if chosen[run] == run else variance[run] / clock[TIME]
        is_past_allowance = drawdown[run] > allowance * np.sqrt(variance[run])
        chosen[run] = runs if may_override[run] and is_past_allowance else run
