"""The play loop: a block of runs steps together through one list of native calls.

Each call does its step for every run, so dispatch is paid once for the whole block, and no pair of players needs a
compilation of its own. In a long match, a fused loop (see `fusion`) takes the place of the list.
"""

import sys
from collections.abc import Sequence
from time import perf_counter, thread_time

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE, STOP
from gamelang.model.game import Game
from gamelang.play.engine import rules
from gamelang.play.engine.fusion.binding import FusedLoop
from gamelang.play.engine.fusion.fuser import Fuser
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.stage import PAUSE, TIME, Participant, PlayerFactory, Stage, prepare_all
from gamelang.play.engine.state import Stateful
from gamelang.support.jit import I1, I2, Call, helper, routine
from gamelang.support.threads import with_deep_stack

_PATIENCE = 16  # after a stretch too short to fuse, the next is at most this many times as long
_FEWEST_FUSED_STAGES = 8  # in a row, to repay copying the runs' arrays for the fused loop and back


class Stopped(Exception):
    """Raised in the thread that plays a block, after another thread has called `Block.stop`."""


class FailedWhileFused(Exception):
    """Raised when a player fails in a fused loop, which cannot say why. Playing the block again unfused will."""


class Block(Stateful):
    """Some runs of a match between two players, with whatever observes them.

    Its state is that of the stage, the players and the observers. A block that is built with the same arguments and
    given that state plays on exactly as the original does.

    Args:
        game: The game to play.
        factories: The factory of each seat's player.
        runs: The numbers of the runs, which choose their random streams.
        seed: The seed of all random streams.
        noise: The probability that a chosen action is replaced by another.

    Attributes:
        stage: The current stage.
        players: The player in each seat.
        factories: The factory of each seat's player.
        observers: The participants that only watch. Add them before play.
        choose: The calls that draw both actions.
        resolve: The calls that find the cell, the outcome and the next state.
        move_on: The calls that make the next state the current one.
        fuser: If it is set, it may give the block a fused loop.
    """

    state_fields = ("stage", "players", "observers")
    stage_class = Stage

    def __init__(
        self, game: Game, factories: Sequence[PlayerFactory], runs: range, seed: int, noise: float = 0.0
    ) -> None:
        stage = self.stage_class(game, runs, seed, noise)
        rules.draw_start(stage)
        self.stage = stage
        self.factories = factories
        self.observers: list[Participant] = []

        self.players = [factory.bind(stage) for factory in factories]
        for seat, player in enumerate(self.players):
            player.meet(self.players[1 - seat], factories[1 - seat])

        self.choose = [call for player in self.players for call in player.draw()] + rules.tremble(stage, noise)
        self.resolve = [rules.find_cell(stage), *rules.draw_outcome(stage)]
        self.move_on = rules.move_on(stage)

        self.fuser: Fuser | None = None
        self._loop: FusedLoop | None = None
        self._fused_calls: list[Call] = []  # those that the loop stands for
        self._stages_to_pause = sys.maxsize  # in the last stretch, if it ended in a pause

    def play_until(self, time: int) -> None:
        """Plays until every run has had `time` stages in all.

        Raises:
            Stopped: If `stop` was called. A player that fails raises its own error.
            FailedWhileFused: In place of that error, if the block has a `fuser`.
        """
        stage = self.stage
        while stage.time < time:
            stage.clock[PAUSE] = 0
            next_preparation = prepare_all([*self.players, *self.observers])
            end = min(time, next_preparation or time)
            assert end > stage.time, "`prepare` must give a later stage"
            if self.fuser and self.fuser.may_fuse:
                self._play_stretch(self.fuser, end)
            else:
                run_stages(stage, self._calls_of_a_stage(), end)

    def stop(self) -> None:
        """Ends play after the current stage. It may be called from another thread."""
        self.stage.status[STOP] = 1

    def _play_stretch(self, fuser: Fuser, end: int) -> None:
        """Plays up to the time `end` at most, in a fused loop if there is one, and tells the fuser the speed."""
        stage = self.stage
        start = stage.time
        calls = self._calls_of_a_stage()
        if calls != self._fused_calls or self._loop is None:
            self._loop = fuser.loop(stage, calls, min(end - start, self._stages_to_pause))
            self._fused_calls = calls

        is_fused = self._loop is not None
        end = min(end, start + (fuser.stages_to_time(stage, is_fused) or end))
        if not is_fused:  # pauses may have stopped coming so soon
            end = min(end, start + _PATIENCE * self._stages_to_pause)
        began = perf_counter()
        began_in_thread = thread_time()
        run_stages(stage, calls, end, self._loop)
        seconds = thread_time() - began_in_thread or perf_counter() - began  # on Windows, the first ticks every 16 ms
        fuser.record(stage, stage.time - start, seconds, is_fused)
        self._stages_to_pause = stage.time - start if stage.clock[PAUSE] else sys.maxsize

    def _calls_of_a_stage(self) -> list[Call]:
        before = [call for participant in [*self.players, *self.observers] for call in participant.before]
        # Observers go first, so that they find the players' memory as it was during the stage.
        after = [call for participant in [*self.observers, *self.players] for call in participant.after]
        return [*before, *self.choose, *self.resolve, *after, *self.move_on]


def run_stages(stage: Stage, calls: Sequence[Call], end: int, fused: FusedLoop | None = None) -> None:
    """Makes the calls, in order, once for each stage until the clock shows `end` or one of them asks for a pause.

    If the calls' fused loop is given, it plays all the stages that it can.
    """
    failed_call = np.zeros(1, np.int64)
    arguments = (call_table(calls), stage.clock, stage.status, end, failed_call)
    if fused:
        _alternate(call_table(fused.calls), fused.end, fused.other_times, *arguments)()
    else:
        _execute(_loop(*arguments), stage)

    if stage.status[FAILURE]:
        raise FailedWhileFused if fused else _failure_of(calls[failed_call[0]], stage)
    if stage.status[STOP]:
        raise Stopped


def run_once(stage: Stage, calls: Sequence[Call]) -> None:
    """Makes each call once, from Python, and leaves the clock as it is."""
    for call in calls:
        _execute(call, stage)
        if stage.status[FAILURE]:
            raise _failure_of(call, stage)


def call_table(calls: Sequence[Call]) -> np.ndarray:
    """Returns int64 [call, 2], the arguments of `call_native` for each call. The caller must keep the calls alive."""
    return np.array([(call.address, call.words.ctypes.data) for call in calls], np.int64).reshape(-1, 2)


def _execute(call: Call, stage: Stage) -> None:
    if stage.recurses:
        with_deep_stack(call)
    else:
        call()


def _failure_of(call: Call, stage: Stage) -> Exception:
    """Asks the owner of a failed call for its error, giving it the run, the stage and the state."""
    row = stage.status[FAILED_ROW]
    where = f"in run {stage.runs[row] + 1}, at stage {stage.time + 1} (t = {stage.time})"
    state = stage.game.describe(int(stage.state[row]))
    if state:
        where += f", when {state}"
    return call.owner.error(stage.status, where)


@routine
def _loop(calls: I2, clock: I1, status: I1, end: int, failed_call: I1) -> None:
    _play(calls, clock, status, end, failed_call)


@routine
def _alternate(
    fused: I2, fused_end: I1, other_times: I1, calls: I2, clock: I1, status: I1, end: int, failed_call: I1
) -> None:
    """Plays the stages at `other_times` and the last with separate calls, and those between with a fused loop."""
    for other_time in other_times:
        last = min(end - 1, other_time)
        fused_end[0] = last
        if last - clock[TIME] >= _FEWEST_FUSED_STAGES:
            for index in range(len(fused)):
                call_native(fused[index, 0], fused[index, 1])
        if not status[FAILURE]:
            _play(calls, clock, status, last + 1, failed_call)
        if clock[TIME] == end or clock[PAUSE] or status[STOP] or status[FAILURE]:
            return


@helper
def _play(calls: I2, clock: I1, status: I1, end: int, failed_call: I1) -> None:
    while clock[TIME] < end and not (clock[PAUSE] or status[STOP]):
        for index in range(len(calls)):
            call_native(calls[index, 0], calls[index, 1])
            if status[FAILURE]:
                failed_call[0] = index
                return
        clock[TIME] += 1
