"""An opponent that switches between stationary strategies at set times."""

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.episodic.traits import Traits
from gamelang.play.players.stationary import Stationary, following
from gamelang.support import limits
from gamelang.support.jit import I1, routine


class Schedule(PlayerFactory):
    """Phase i plays `strategies[order[i]]`, over P2's slots. It ends at the time `ends[i]`, unless it is the last."""

    traits = Traits(markov=True, reacts=False, anchored=False)

    def __init__(self, name: str, strategies: np.ndarray, order: np.ndarray, ends: np.ndarray) -> None:
        self.name, self.strategies, self.order, self.ends = name, strategies, order, ends
        self.sees = {"clock": None}

    def bind(self, stage: Stage) -> Player:
        return _InPhase(stage, self)

    def until(self, game: Game, time: int) -> PlayerFactory:
        """Without the phases that begin later."""
        ends = np.r_[self.ends[self.ends < time], time]
        return scheduled(self.name, game, self.strategies, self.order[: len(ends)], np.diff(ends, prepend=0))


class _InPhase(Player):
    def __init__(self, stage: Stage, schedule: Schedule) -> None:
        super().__init__(stage, 1)
        self.phase, self.playing = np.zeros(len(stage), np.int64), np.full(len(stage), schedule.order[0], np.int64)
        self.before = [following(self, schedule.strategies, self.playing)]
        self.after = [_advance(schedule.ends[:-1], schedule.order, stage.clock, self.phase, self.playing)]

    def memory(self) -> list[np.ndarray]:
        return [self.phase, self.playing]


def scheduled(
    name: str, game: Game, strategies: np.ndarray, order: np.ndarray, length: int | np.ndarray = 1
) -> PlayerFactory:
    """Plays each of `order` for `length` stages, and the last for ever. Equal neighbours become one phase."""
    changes = np.flatnonzero(np.diff(order))
    if not len(changes):
        return Stationary(name, game, 1, strategies[order[0]])
    ends = np.cumsum(np.broadcast_to(length, len(order)))
    return Schedule(
        name, np.ascontiguousarray(strategies), order[[0, *changes + 1]].astype(np.int64), ends[[*changes, -1]]
    )


def pure_strategies(game: Game) -> np.ndarray:
    """[j, slot]: P2 plays its j-th action in each state, or its last where it has fewer."""
    dynamics = game.dynamics
    state = group_of_items(dynamics.column_start)
    limits.require("bytes", 32 * game.actions[1].width * len(state), "the opponent's pure strategies need {} bytes")
    chosen = np.minimum(np.arange(game.actions[1].width)[:, None], dynamics.columns[state] - 1)
    return (np.arange(len(state)) - dynamics.column_start[state] == chosen).astype(np.float64)


@routine
def _advance(switches: I1, order: I1, clock: I1, phase: I1, playing: I1) -> None:
    if phase[0] < len(switches) and switches[phase[0]] == clock[TIME] + 1:
        for run in range(len(phase)):
            phase[run] += 1
            playing[run] = order[phase[run]]
