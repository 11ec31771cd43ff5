"""Runs a player's native calls half a stage at a time, with a real system in the place of the opponent and chance.

These are the calls that a `Block` makes, on the random streams of the first run. The first half of a stage chooses the
action. The second takes what the system reported, finds the game's outcome that is most like it, and learns.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gamelang.language.codegen.native import FAILURE
from gamelang.play.agent.builtin import as_builtin
from gamelang.play.agent.matching import DURATION, NEXT_STATE, OTHER, REPORTED_WORDS, REWARD, SIGNAL, match_outcome
from gamelang.play.agent.recipe import Players
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.stage import PAUSE, TIME, Stage, prepare_all
from gamelang.play.engine.state import State
from gamelang.support.jit import I1, I2, U1, Call, helper, routine
from gamelang.support.threads import with_deep_stack

# The entries of `Stepper.words`.
PHASE = 0  # what is to be done next
_DUE = 1  # the time by which the players must be prepared again
_STATE = 2  # the argument of `choose`
_RESULT = 3  # of `choose` or `learn`
_FAILED_CALL = 4

# The values of PHASE.
TO_PREPARE = 0
TO_CHOOSE = 1
TO_LEARN = 2

# The results of `choose` and `learn` that are not a success.
NOT_READY = -1
FAILED = -2

_NEVER = 2**63 - 1


class Stepper:
    """One run of a player, whose stages are played by `prepare` if it is due, then `choose`, and then `learn`.

    Args:
        players: The player, and any opponent whose policy it is shown.
        seat: The player's seat.
        seed: The seed of its random streams.
        first_state: The state from which its memory takes its start values.

    Attributes:
        stage: The stage.
        player: The player.
        words: Has the entry PHASE. It is a memoryview, which Python reads several times as fast as an array.
        choose: Takes a state, and returns the position of an action there, or FAILED. Unless PHASE is TO_CHOOSE, it
            does nothing and returns NOT_READY.
        learn: Takes the opponent's action, the next state, the signal, the reward and the duration, as `match_outcome`
            explains them, and returns 0 or FAILED. PHASE must be TO_LEARN.
    """

    choose: Callable[[int], int]
    learn: Callable[[int, int, int, float, float], int]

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
        self._reported = np.zeros(REPORTED_WORDS, np.int64)
        self._action = stage.actions[seat]

        self._draw = self.player.draw()
        self._reveal = self.player.revealing()
        self._match = match_outcome(stage, seat, self._reported)
        self._first_half: list[Call] = []
        self._second_half: list[Call] = []
        self.choose = lambda state: NOT_READY

    @property
    def pending(self) -> int | None:
        """The position of the action that was chosen, if its stage has not ended."""
        return int(self._action[0]) if self.words[PHASE] == TO_LEARN else None

    def prepare(self, state: int) -> None:
        """Lets the players do their work in Python before a stage in this state, and makes PHASE TO_CHOOSE."""
        self.stage.state[0] = state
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
        self.stage.state[0] = state
        for name, participant in self._participants.items():
            participant.set_state(saved[name])
        if action is not None:
            self._action[0] = action
            self._build_calls()
            self._words[PHASE] = TO_LEARN  # _DUE is still 0, so the players are prepared when this stage ends

    def _build_calls(self) -> int | None:
        """Prepares the players, and returns the time by which that must be done again."""
        participants = list(self._participants.values())
        due = prepare_all(participants)
        first_half = [*(call for each in participants for call in each.before), *self._draw]
        second_half = [self._match, *(call for each in participants for call in each.after)]
        if first_half != self._first_half or second_half != self._second_half:
            self.choose = self._make_choose(first_half)
            self.learn = self._make_learn(second_half)
            self._first_half = first_half
            self._second_half = second_half
        return due

    def _make_choose(self, calls: Sequence[Call]) -> Callable[..., int]:
        stage = self.stage
        choose = _choose(call_table(calls), stage.status, stage.state, self._action, self._words)
        return self._as_function(choose.owned_by(None, calls), [self._words[_STATE, None]])

    def _make_learn(self, calls: Sequence[Call]) -> Callable[..., int]:
        stage = self.stage
        learn = _learn(call_table(calls), stage.status, stage.clock, self._words)
        inputs: list[np.ndarray] = [self._reported[word, None] for word in (OTHER, NEXT_STATE, SIGNAL)]
        inputs += [stage.observed.view(np.float64)[word, None] for word in (REWARD, DURATION)]
        return self._as_function(learn.owned_by(None, calls), inputs)

    def _as_function(self, call: Call, inputs: Sequence[np.ndarray]) -> Callable[..., int]:
        result = self._words[_RESULT, None]
        if not self.stage.recurses:
            return as_builtin(call, inputs, result)

        def on_deep_stack(*arguments: float) -> int:
            for array, argument in zip(inputs, arguments, strict=True):
                array[0] = argument
            with_deep_stack(call)
            return int(result[0])

        return on_deep_stack

    def _take_error(self, calls: Sequence[Call]) -> BaseException:
        stage = self.stage
        where = f"at stage {stage.time + 1} (t = {stage.time})"
        state = stage.game.describe(int(stage.state[0]))
        if state:
            where += f", when {state}"
        error = calls[self._words[_FAILED_CALL]].owner.error(stage.status, where)
        stage.status[:] = 0
        return error


@helper
def _make_calls(calls: I2, status: I1, words: I1) -> bool:
    """Makes the calls in order, until one fails. Returns whether all succeeded."""
    for index in range(len(calls)):
        call_native(calls[index, 0], calls[index, 1])
        if status[FAILURE]:
            words[_FAILED_CALL] = index
            words[_RESULT] = FAILED
            words[PHASE] = TO_PREPARE
            return False
    return True


@routine
def _choose(calls: I2, status: I1, state: U1, action: U1, words: I1) -> None:
    if words[PHASE] != TO_CHOOSE:
        words[_RESULT] = NOT_READY
        return
    state[0] = words[_STATE]
    if _make_calls(calls, status, words):
        words[_RESULT] = action[0]
        words[PHASE] = TO_LEARN


@routine
def _learn(calls: I2, status: I1, clock: I1, words: I1) -> None:
    if _make_calls(calls, status, words):
        clock[TIME] += 1
        words[_RESULT] = 0
        words[PHASE] = TO_PREPARE if clock[PAUSE] or clock[TIME] >= words[_DUE] else TO_CHOOSE
