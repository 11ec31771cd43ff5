"""The interfaces of the play loop: the stage that a block of runs shares, and the participants that read and write it.

A *run* is one independent repetition of a match, and a *block* is a group of runs that step together. A participant
takes part by listing native calls (`support.jit.Call`), which the loop in `block.py` makes at every stage.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gamelang.language.checker.program_resolver import OBSERVED
from gamelang.language.codegen import native
from gamelang.language.codegen.program import row_width
from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.play.engine import sampling
from gamelang.play.engine.state import Stateful
from gamelang.support.errors import Span
from gamelang.support.jit import Call, aligned

# The words of `Stage.clock`.
TIME = 0  # the number of stages played
PAUSE = 1  # a routine sets this to have every `prepare` called before the next stage


class Stage(Stateful):
    """The current stage of every run in a block.

    Attributes:
        game: The game that is played.
        runs: The numbers of the block's runs within the match.
        seed: The seed of all random streams.
        noise: The probability that a chosen action is replaced by another.
        hides_chance: Whether a participant may make random draws that no player's `probabilities` show.
        recurses: Whether a program may need a deeper stack than the caller's thread has.
        status: int64, the words in which a native call reports a failure (see `codegen.native`).
        clock: int64, the words TIME and PAUSE.
        state: uint64 [run], the state of the game.
        actions: For each seat, uint64 [run], the action played, numbered among those available in the state.
        cell: uint64 [run], the cell of the state and the two actions.
        outcome: uint64 [run], the outcome that chance drew. If every cell has one outcome, this is the array `cell`.
        successor: uint64 [run], the next state. If that is a goal at which the game restarts, `state` skips it.
        is_real: Whether its one run is played in a real system, which need not keep to the game's rules.
        observed: int64, in a real system the words that `OBSERVED` lists: what the stage really yielded.
    """

    state_fields = ("clock", "state", "actions", "cell", "outcome", "successor")

    def __init__(self, game: Game, runs: range, seed: int, noise: float = 0.0) -> None:
        self.game = game
        self.runs = runs
        self.seed = seed
        self.noise = noise
        self.hides_chance = False
        self.recurses = False
        self.is_real = False
        self.observed = np.zeros(len(OBSERVED), np.int64)
        self.status = np.zeros(native.STATUS_WORDS, np.int64)
        self.clock = np.zeros(2, np.int64)

        # One allocation keeps the arrays close together in the processor's cache.
        self.state, self.cell, self.outcome, self.successor, *self.actions = aligned((6, len(runs)), np.uint64)
        if len(game.dynamics.successor) == game.cells:
            self.outcome = self.cell

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def time(self) -> int:
        """How many stages have been played."""
        return int(self.clock[TIME])

    def keys(self, role: str) -> np.ndarray:
        """Returns uint64 [run], the key of a random stream for each run.

        A key depends only on the seed, the run's number and the role. Streams are read by position, usually the time,
        so they have no state to save.

        Args:
            role: What the stream is for, such as "action 0". Renaming a role changes seeded results.
        """
        generator = np.random.PCG64([self.seed, *role.encode()])
        return generator.advance(self.runs.start).random_raw(len(self))


class Participant(Stateful):
    """A player or an observer that is bound to a `Stage`.

    A subclass lists in `state_fields` the attributes that play changes. After `set_state`, the stage must be restored
    too, and `prepare` called, before play goes on.

    Attributes:
        before: The calls to make in each stage before the actions and the outcome are drawn.
        after: The calls to make once they have been drawn, and before the state moves on.
    """

    before: Sequence[Call] = ()
    after: Sequence[Call] = ()

    def prepare(self) -> int | None:
        """Does any work that needs Python, before a stretch of stages is played natively. It may replace the calls.

        Returns:
            The later time by which it must be called again, if there is one. It may also be called sooner.
        """
        return None


@dataclass
class Calls(Participant):
    """A participant whose calls never change, and that has no state of its own."""

    before: Sequence[Call] = ()
    after: Sequence[Call] = ()


class Composite(Participant):
    """A participant that makes the calls of its `parts`, in their order."""

    state_fields: ClassVar[tuple[str, ...]] = ("parts",)

    parts: Sequence[Participant]

    def prepare(self) -> int | None:
        end = prepare_all(self.parts)
        self.before = [call for part in self.parts for call in part.before]
        self.after = [call for part in self.parts for call in part.after]
        return end


def prepare_all(participants: Sequence[Participant]) -> int | None:
    """Prepares each participant, and returns the first time at which one of them must be prepared again."""
    return earliest([participant.prepare() for participant in participants])


def earliest(times: Sequence[int | None]) -> int | None:
    """Returns the least of some positive times, where None stands for never."""
    return min(filter(None, times), default=None)


class Player(Participant):
    """A strategy or a learner that plays one seat in every run of a block.

    Its `before` calls write `probabilities` and change nothing else. The calls of `draw` then choose the action, and
    its `after` calls learn from the stage.

    Attributes:
        stage: The stage that it is bound to.
        seat: 0 for P1, 1 for P2.
        probabilities: float64 [run, action], its mixed action over the actions available in the run's state. Rows are
            padded with zeros to `row_width`.
        fixed_strategy: float64 [state_action], its strategy, if that is played from a table of the states.
    """

    state_fields: ClassVar[tuple[str, ...]] = ("probabilities",)

    fixed_strategy: np.ndarray | None = None

    def __init__(self, stage: Stage, seat: int) -> None:
        self.stage = stage
        self.seat = seat
        self.probabilities = aligned((len(stage), row_width(stage.game.actions[seat].width)))

    def draw(self) -> list[Call]:
        """Returns the calls that write its action to the stage. By default they sample `probabilities`."""
        stage = self.stage
        keys = stage.keys(f"action {self.seat}")
        width = stage.game.actions[self.seat].width
        return [sampling.from_rows(keys, stage.clock, self.probabilities, stage.actions[self.seat], width)]

    def meet(self, opponent: "Player", factory: "PlayerFactory", /) -> None:
        """Shows it the other seat's player and factory before play. Only mixed or policy feedback lets it look."""

    def reveal(self) -> None:
        """Asks it to write `probabilities` at every stage, which a player with its own `draw` may otherwise skip."""

    def revealing(self) -> list[Call]:
        """Returns calls that bring `probabilities` up to date after the draw, for a reader of only some stages."""
        return []

    def memory(self) -> list[np.ndarray]:
        """Returns the live arrays, with the run as the first axis, that determine how it would play an episode.

        Native code copies them to work out the player's policy. A player that needs `prepare` has none, and cannot
        reveal its policy. To save a player, use `get_state`.
        """
        return []

    def remembered(self, run: int) -> Mapping[str, object]:
        """Returns the memory that is in use in one run of the block, under the names that the user gave it."""
        return {}

    def metrics(self) -> Mapping[str, np.ndarray]:
        """Returns its own measures of its play so far, such as a calibration score: by name, float64 [run]."""
        return {}


class PlayerFactory(ABC):
    """A strategy or a learner, ready for one seat of one game. It makes a `Player` for each block of runs.

    Attributes:
        name: The name under which results show it.
        sees: What it reads, such as "other", "reward" or "signal", each with the place in its source, if it has one.
        bytes_per_run: The memory that one run needs.
        recorded_stages: The length of the recording, if it replays one.
        tuned_to_length: Whether it plays the first stages differently when the run is to be longer.
        scripted: Whether it follows rules of the user's, by which one stage may change its play for good.
        forgets_each_episode: Whether all that it remembers starts afresh with each episode.
        in_python: Whether it holds the interpreter's lock as it plays, so that more threads only slow it.
        is_trained: Whether it is a learner from an earlier run, frozen or resumed.
    """

    name: str
    sees: Mapping[str, Span | None] = {}
    bytes_per_run: int = 0
    recorded_stages: int | None = None
    tuned_to_length: bool = False
    scripted: bool = False
    forgets_each_episode: bool = False
    in_python: bool = False
    is_trained: bool = False

    @abstractmethod
    def bind(self, stage: Stage) -> Player:
        """Returns a new player at the start of its runs, whose first states are in `stage.state`."""

    def stationary(self) -> np.ndarray | None:
        """Returns float64 [state_action], its probabilities, if they depend only on the state."""
        return None

    def controller(self) -> Controller | None:
        """Returns it as a finite-state controller, if it has a memory and that is finite."""
        return None
