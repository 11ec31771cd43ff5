"""An oblivious opponent that switches between stationary strategies at set times. `attack` searches among these."""

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.episodic.traits import Traits
from gamelang.play.players.stationary import Stationary, follow_strategies
from gamelang.support import limits
from gamelang.support.jit import I1, routine


class Schedule(PlayerFactory):
    """A player for P2 that goes through phases, each with one stationary strategy.

    Args:
        name: The player's name.
        strategies: float64 [strategy, state_action].
        order: int64 [phase], the strategy of each phase.
        ends: int64 [phase], the time at which each phase ends. The last phase goes on for ever, whatever its entry.
    """

    traits = Traits(markov=True, reacts=False, anchored=False)

    def __init__(self, name: str, strategies: np.ndarray, order: np.ndarray, ends: np.ndarray) -> None:
        self.name = name
        self.strategies = strategies
        self.order = order
        self.ends = ends
        self.sees = {"clock": None}

    def bind(self, stage: Stage) -> Player:
        return _SchedulePlayer(stage, self)

    def until(self, game: Game, time: int) -> PlayerFactory:
        """Returns the schedule without the phases that begin at `time` or later."""
        ends = np.append(self.ends[self.ends < time], time)
        lengths = np.diff(ends, prepend=0)
        return make_schedule(self.name, game, self.strategies, self.order[: len(ends)], lengths)


class _SchedulePlayer(Player):
    state_fields = ("phase", "strategy")

    def __init__(self, stage: Stage, schedule: Schedule) -> None:
        super().__init__(stage, seat=1)
        self.phase = np.zeros(len(stage), np.int64)
        self.strategy = np.full(len(stage), schedule.order[0], np.int64)
        self.before = [follow_strategies(self, schedule.strategies, self.strategy)]
        self.after = [_advance_phase(schedule.ends[:-1], schedule.order, stage.clock, self.phase, self.strategy)]

    def memory(self) -> list[np.ndarray]:
        return [self.phase, self.strategy]


def make_schedule(
    name: str, game: Game, strategies: np.ndarray, order: np.ndarray, length: int | np.ndarray = 1
) -> PlayerFactory:
    """Returns the player for P2 that plays some strategies in order, and the last for ever.

    Neighbours in `order` that are equal become one phase, and a single phase becomes a stationary player.

    Args:
        name: The player's name.
        game: The game to be played.
        strategies: float64 [strategy, state_action].
        order: int [step], the strategies to play.
        length: For how many stages each is played: one number, or int [step].
    """
    changes = np.flatnonzero(np.diff(order))  # the steps after which the strategy changes
    if not len(changes):
        return Stationary(name, game, 1, strategies[order[0]])
    ends = np.cumsum(np.broadcast_to(length, len(order)))
    first_steps = [0, *changes + 1]
    last_steps = [*changes, -1]
    return Schedule(name, np.ascontiguousarray(strategies), order[first_steps].astype(np.int64), ends[last_steps])


def pure_strategies(game: Game) -> np.ndarray:
    """Returns float64 [j, state_action], where P2 plays its j-th action in each state, or its last if it has fewer."""
    dynamics = game.dynamics
    width = game.actions[1].width
    state = group_of_items(dynamics.column_start)
    limits.require("bytes", 32 * width * len(state), "the opponent's pure strategies need {} bytes")

    action = np.arange(len(state)) - dynamics.column_start[state]
    played = np.minimum(np.arange(width)[:, None], dynamics.columns[state] - 1)
    return (action == played).astype(np.float64)


@routine
def _advance_phase(switch_times: I1, order: I1, clock: I1, phase: I1, strategy: I1) -> None:
    if phase[0] < len(switch_times) and switch_times[phase[0]] == clock[TIME] + 1:
        for run in range(len(phase)):
            phase[run] += 1
            strategy[run] = order[phase[run]]
