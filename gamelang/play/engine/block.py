"""The play loop: a block of runs steps together through one list of native calls.

Dispatch is paid once for the whole block, and no pair of players needs a compilation of its own.
"""

from collections.abc import Sequence

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE, STOP
from gamelang.model.game import Game
from gamelang.play.engine import rules
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.stage import PAUSE, TIME, Participant, PlayerFactory, Stage, prepared
from gamelang.support.jit import I1, I2, Call, routine
from gamelang.support.threads import with_deep_stack


class Stopped(Exception):
    """The block was told to stop."""


class Block:
    def __init__(
        self, game: Game, entrants: Sequence[PlayerFactory], runs: range, seed: int, noise: float = 0.0
    ) -> None:
        stage = self.stage = Stage(game, runs, seed, noise)
        rules.draw_start(stage)
        self.players = [entrant.bind(stage) for entrant in entrants]
        for seat, player in enumerate(self.players):
            player.meet(self.players[1 - seat], entrants[1 - seat])
        self.entrants = entrants
        self.observers: list[Participant] = []
        self.choose = [call for player in self.players for call in player.draw()] + rules.tremble(stage, noise)
        self.resolve = [rules.find_cell(stage), *rules.draw_outcome(stage)]
        self.move_on = rules.move_on(stage)

    def play_until(self, time: int) -> None:
        """Observers go first after a stage, so that they find the players' memory as it was in that stage."""
        stage, everyone = self.stage, [*self.players, *self.observers]
        while stage.time < time:
            stage.clock[PAUSE] = 0
            end = min(time, prepared(everyone) or time)
            assert end >= stage.time + 1, "`prepare` must give a later stage"
            before = [call for participant in everyone for call in participant.before]
            after = [call for participant in [*self.observers, *self.players] for call in participant.after]
            run_stages(stage, [*before, *self.choose, *self.resolve, *after, *self.move_on], end)

    def stop(self) -> None:
        """May be called from another thread."""
        self.stage.status[STOP] = 1


def run_stages(stage: Stage, calls: Sequence[Call], end: int) -> None:
    """Makes the calls, in order, once for each stage until the clock shows `end` or one of them asks for a pause."""
    failed = np.zeros(1, np.int64)
    _make(_loop(call_table(calls), stage.clock, stage.status, end, failed), stage)
    if stage.status[FAILURE]:
        raise explained(stage, calls[failed[0]])
    if stage.status[STOP]:
        raise Stopped


def call_table(calls: Sequence[Call]) -> np.ndarray:
    """The arguments of `call_native` for each call. The caller keeps the calls alive."""
    return np.array([(call.address, call.words.ctypes.data) for call in calls], np.int64).reshape(-1, 2)


def run_once(stage: Stage, calls: Sequence[Call]) -> None:
    """Makes the calls from Python, leaving the clock as it is."""
    for call in calls:
        _make(call, stage)
        if stage.status[FAILURE]:
            raise explained(stage, call)


def _make(call: Call, stage: Stage) -> None:
    if stage.recurses:
        with_deep_stack(call)
    else:
        call()


def explained(stage: Stage, call: Call) -> Exception:
    row = stage.status[FAILED_ROW]
    state = stage.game.describe(int(stage.state[row]))
    where = f"in run {stage.runs[row] + 1}, at stage {stage.time + 1} (t = {stage.time})"
    return call.owner.error(stage.status, where + (f", when {state}" if state else ""))


@routine
def _loop(calls: I2, clock: I1, status: I1, end: int, failed: I1) -> None:
    while clock[TIME] < end and not (clock[PAUSE] or status[STOP]):
        for index in range(len(calls)):
            call_native(calls[index, 0], calls[index, 1])
            if status[FAILURE]:
                failed[0] = index
                return
        clock[TIME] += 1
