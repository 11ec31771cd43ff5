"""What the participants in a block of runs share, and how one takes part."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gamelang.language.codegen import native
from gamelang.language.codegen.program import row_width
from gamelang.model.controller import Controller
from gamelang.model.game import Game
from gamelang.play.engine import sampling
from gamelang.support.errors import Span
from gamelang.support.jit import Call, aligned

TIME, PAUSE = 0, 1  # the words of `Stage.clock`


class Stage:
    """The current stage of a block of runs. Each array is over the runs; actions are numbered within a state."""

    def __init__(self, game: Game, runs: range, seed: int, noise: float = 0.0) -> None:
        self.game, self.runs, self.seed = game, runs, seed
        self.noise = noise  # the chance that an action is replaced by another
        self.hides_chance = False  # whether a participant may make draws that no `probabilities` show
        self.recurses = False  # whether a program may need more stack than the caller's thread has
        self.status = np.zeros(native.STATUS_WORDS, np.int64)
        self.clock = np.zeros(2, np.int64)  # a routine that sets PAUSE has `prepare` called before the next stage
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
        """A random stream for each run, which depends only on the seed, the run's number and the role."""
        return np.random.PCG64([self.seed, *role.encode()]).advance(self.runs.start).random_raw(len(self))


class Participant:
    """A player or an observer, bound to a `Stage`.

    In each stage, everyone's `before` runs, then the actions and the outcome are drawn, then everyone's `after` runs.
    """

    before: Sequence[Call] = ()
    after: Sequence[Call] = ()

    def prepare(self) -> int | None:
        """Called in Python before each stretch of stages; it may replace the calls.

        It gives the later time at which it must next be called, if there is one. Stretches also end for other reasons.
        """
        return None


@dataclass
class Calls(Participant):
    """A participant whose calls never change."""

    before: Sequence[Call] = ()
    after: Sequence[Call] = ()


class Composite(Participant):
    """Makes the calls of its parts, in their order."""

    parts: Sequence[Participant]

    def prepare(self) -> int | None:
        end = prepared(self.parts)
        self.before = [call for part in self.parts for call in part.before]
        self.after = [call for part in self.parts for call in part.after]
        return end


def prepared(participants: Sequence[Participant]) -> int | None:
    """Prepares each, and gives the first time at which one of them must be prepared again."""
    return min(filter(None, [each.prepare() for each in participants]), default=None)


class Player(Participant):
    """Its `before` writes `probabilities` and changes nothing else; the engine draws the action."""

    fixed_strategy: np.ndarray | None = None  # over slots, if it is played from a table of the states

    def __init__(self, stage: Stage, seat: int) -> None:
        self.stage, self.seat = stage, seat
        self.probabilities = aligned((len(stage), row_width(stage.game.actions[seat].width)))

    def draw(self) -> list[Call]:
        stage = self.stage
        return [
            sampling.from_rows(
                stage.keys(f"action {self.seat}"), stage.clock, self.probabilities, stage.actions[self.seat]
            )
        ]

    def meet(self, opponent: "Player", entrant: "PlayerFactory") -> None:
        """Shows it the other seat, before play. Only a learner whose `sees` has "policy" may look."""

    def reveal(self) -> None:
        """Says that someone reads `probabilities`, which a player that draws by itself may not otherwise keep."""

    def revealing(self) -> list[Call]:
        """For one who looks only now and then: calls that bring `probabilities` up to date, once it has drawn."""
        return []

    def memory(self) -> list[np.ndarray]:
        """Arrays, with the run as the first axis, a copy of which says how it would play an episode.

        A player that has these can reveal its policy. One that needs `prepare` has none.
        """
        return []

    def remembered(self, run: int) -> Mapping[str, object]:
        """The memory in use in one run of the block, in the user's names."""
        return {}

    def figures(self) -> Mapping[str, np.ndarray]:
        """Its own measures of how it has done so far, such as a calibration score: by name, one for each run."""
        return {}


class PlayerFactory(ABC):
    """A strategy or a learner, ready for one seat of one game."""

    name: str
    sees: Mapping[str, Span | None] = {}  # such as "other", "reward" or "signal", with where the source reads it
    bytes_per_run: int = 0
    recorded_stages: int | None = None  # the length of a replay
    tuned_to_length: bool = False  # it plays the first stages differently if the run is to be longer
    scripted: bool = False  # it follows rules of the user's, by which one stage may change its play for good
    in_python: bool = False  # it holds the interpreter as it plays, so more threads only slow it

    @abstractmethod
    def bind(self, stage: Stage) -> Player:
        """A player at the start of its runs. `stage.state` holds their first states."""

    def stationary(self) -> np.ndarray | None:
        """Its probabilities over slots, if they depend only on the state."""
        return None

    def controller(self) -> Controller | None:
        """Its table, if it has a memory and that is finite."""
        return None
