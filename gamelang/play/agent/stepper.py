"""Runs a player's native calls half a stage at a time, with a real system in the place of the opponent and chance.

These are the calls that a `Block` makes, on the random streams of the first run. The first half of a stage chooses the
action. The second takes what the system reported, finds the game's outcome that is most like it, and learns.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gamelang.language.codegen.native import FAILURE
from gamelang.play.agent.matching import REPORTED_WORDS, match_outcome
from gamelang.play.agent.recipe import Players
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.stage import PAUSE, TIME, Stage, prepare_all
from gamelang.play.engine.state import State
from gamelang.support.jit import I1, I2, Call, routine
from gamelang.support.threads import with_deep_stack

# The entries of `Stepper.words`.
PHASE = 0  # what is to be done next
_DUE = 1  # the time by which the players must be prepared again
_FAILED_CALL = 2

# The values of PHASE.
TO_PREPARE = 0
TO_CHOOSE = 1
TO_LEARN = 2
FAILED = 3

_NEVER = 2**63 - 1
_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Stepper:
    """One run of a player. The caller writes the inputs of each half of a stage, and then calls it.

    The inputs and outputs are memoryviews, which Python reads and writes several times as fast as NumPy arrays.

    Args:
        players: The player, and any opponent whose policy it is shown.
        seat: The player's seat.
        seed: The seed of its random streams.
        first_state: The state from which its memory takes its start values.

    Attributes:
        stage: The stage.
        player: The player.
        words: The entry PHASE.
        reported: What the system reported of the stage, as `match_outcome` takes it.
        amounts: The reward and the duration that it reported, likewise.
        state: One entry, the state in which to choose.
        action: One entry, the position of the action that was chosen.
        choose: Runs the first half of a stage, if PHASE is TO_CHOOSE. It leaves TO_LEARN or FAILED.
        learn: Runs the second half, if PHASE is TO_LEARN. It leaves TO_CHOOSE, TO_PREPARE or FAILED.
    """

    choose: Callable[[], object]
    learn: Callable[[], object]

    def __init__(self, players: Players, seat: int, seed: int, first_state: int) -> None:
        stage = Stage(players.game, range(1), seed)
        stage.is_real = True
        stage.state[0] = first_state
        stage.successor[0] = first_state
        self.stage = stage
        self.first_state = first_state
        self._most_stages = players.most_stages

        self.player = players.own.bind(stage)
        self._participants = {"player": self.player}
        if players.opponent:
            # It draws no action, but watches the real ones, so that its memory is what the real opponent's would be.
            opponent = players.opponent.bind(stage)
            self.player.meet(opponent, players.opponent)
            self._participants["opponent"] = opponent

        self._words = np.zeros(_FAILED_CALL + 1, np.int64)
        self.words = self._words.data
        reported = np.zeros(REPORTED_WORDS, np.int64)
        self.reported = reported.data
        self.amounts = stage.observed.view(np.float64).data
        self.state = stage.state.data
        self.action = stage.actions[seat].data

        self._draw = self.player.draw()
        self._reveal = self.player.revealing()
        self._match = match_outcome(stage, seat, reported)
        self._first_half: list[Call] = []
        self._second_half: list[Call] = []

    def prepare(self) -> None:
        """Lets the players do their work in Python, and makes PHASE go from TO_PREPARE to TO_CHOOSE."""
        self._words[_DUE] = min(self._build_calls() or _NEVER, self._most_stages)
        self.stage.clock[PAUSE] = 0
        self._words[PHASE] = TO_CHOOSE

    def probabilities(self) -> list[float]:
        """Returns the mixed action that the last choice was drawn from, by position and padded with zeros."""
        for call in self._reveal:
            call()
        return self.player.probabilities[0].tolist()

    def recover_from_choosing(self) -> BaseException:
        """Returns the error of a failed `choose`. The stage has then not begun."""
        return self._take_error(self._first_half)

    def recover_from_learning(self) -> BaseException:
        """Returns the error of a failed `learn`, and ends the stage, since part of it may have been learnt."""
        error = self._take_error(self._second_half)
        self.stage.clock[TIME] += 1
        return error

    def get_state(self) -> State:
        """Returns a copy of the players' state. The stage's is for the caller to keep."""
        return {name: participant.get_state() for name, participant in self._participants.items()}

    def resume(self, saved: State, time: int, state: int, action: int | None) -> None:
        """Restores the players, and the stage at which they were saved.

        Args:
            saved: What `get_state` returned.
            time: The number of stages that have ended.
            state: The state of the last choice.
            action: The position of the action that was chosen, if the stage has not ended.
        """
        self.stage.clock[TIME] = time
        self.state[0] = state
        for name, participant in self._participants.items():
            participant.set_state(saved[name])
        if action is not None:
            self.action[0] = action
            self._build_calls()
            self._words[PHASE] = TO_LEARN  # _DUE is still 0, so the players are prepared when this stage ends

    def _build_calls(self) -> int | None:
        """Prepares the players, and returns the time by which that must be done again."""
        stage = self.stage
        participants = list(self._participants.values())
        due = prepare_all(participants)
        first_half = [*(call for each in participants for call in each.before), *self._draw]
        second_half = [self._match, *(call for each in participants for call in each.after)]
        if first_half != self._first_half or second_half != self._second_half:
            self.choose = self._runner(first_half, _choose(call_table(first_half), stage.status, self._words))
            learn = _learn(call_table(second_half), stage.status, stage.clock, self._words)
            self.learn = self._runner(second_half, learn)
            self._first_half = first_half
            self._second_half = second_half
        return due

    def _runner(self, calls: Sequence[Call], outer_call: Call) -> Callable[[], object]:
        """Returns a function that makes `outer_call`. It skips the conversions that calling a `Call` repeats."""
        if self.stage.recurses:
            return partial(with_deep_stack, outer_call.owned_by(None, calls))
        runner = partial(_FUNCTION(outer_call.address), ctypes.c_void_p(outer_call.words.ctypes.data))
        vars(runner)["kept_alive"] = (outer_call, calls)
        return runner

    def _take_error(self, calls: Sequence[Call]) -> BaseException:
        stage = self.stage
        where = f"at stage {stage.time + 1} (t = {stage.time})"
        state = stage.game.describe(self.state[0])
        if state:
            where += f", when {state}"
        error = calls[self._words[_FAILED_CALL]].owner.error(stage.status, where)
        stage.status[:] = 0
        self._words[PHASE] = TO_PREPARE
        return error


@routine
def _choose(calls: I2, status: I1, words: I1) -> None:
    for index in range(len(calls)):
        call_native(calls[index, 0], calls[index, 1])
        if status[FAILURE]:
            words[_FAILED_CALL] = index
            words[PHASE] = FAILED
            return
    words[PHASE] = TO_LEARN


@routine
def _learn(calls: I2, status: I1, clock: I1, words: I1) -> None:
    for index in range(len(calls)):
        call_native(calls[index, 0], calls[index, 1])
        if status[FAILURE]:
            words[_FAILED_CALL] = index
            words[PHASE] = FAILED
            return
    clock[TIME] += 1
    words[PHASE] = TO_PREPARE if clock[PAUSE] or clock[TIME] >= words[_DUE] else TO_CHOOSE
