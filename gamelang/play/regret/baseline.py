"""The interface of a baseline, which is what regret is measured against.

A baseline is a subclass of `Baseline` with a line in `registry.py`. Its observer is *read* at each *stop*, a number of
stages after which the figures are wanted.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game
from gamelang.model.offset import without_offset
from gamelang.play.engine.advice import Classifier, Experts
from gamelang.play.engine.match import Conditions, Observer, Recorder
from gamelang.play.engine.stage import PlayerFactory
from gamelang.support.progress import Deadline

Readings = Mapping[str, np.ndarray]
"""An observer's tallies, by name."""

DISTANCE = "distance"


class Bounds(NamedTuple):
    """Bounds on a figure in each run. Both arrays are [stop, run], or [run] for one stop."""

    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def exact(cls, values: np.ndarray) -> "Bounds":
        """Returns the bounds of a figure that is known exactly."""
        return cls(values, values)

    def minus(self, values: np.ndarray) -> "Bounds":
        """Returns the bounds of the figure minus `values`."""
        return Bounds(self.lower - values, self.upper - values)


@dataclass(frozen=True)
class Context:
    """What a baseline is made from. One baseline serves every pairing of a learner and an opponent.

    Attributes:
        game: The game played.
        stages: The length of a run.
        noise: The probability that an action is replaced by another.
        signals: Whether P1 sees signals in place of P2's actions.
        experts: P1's experts, if any were given.
        classifier: P1's classifier, if one was given.
        stationary_player: Makes a player for P1 from a stationary strategy.
        mixed: Whether the feedback is mixed, so that regret is that of the mixed actions.
        real_game: If the regret is P2's, the game that is really played. `game` then has the seats exchanged, so that
            P2 is the P1 of all that is said here.
    """

    game: Game
    stages: int
    noise: float = 0.0
    signals: bool = False
    experts: Experts | None = None
    classifier: Classifier | None = None
    stationary_player: Callable[[np.ndarray], PlayerFactory] | None = None
    mixed: bool = False
    real_game: Game | None = None

    @property
    def scored(self) -> Game:
        """The game in which regret is counted: `game` without any large offset, which would cost a regret digits."""
        return without_offset(self.game)


@dataclass(frozen=True)
class Played:
    """What one learner earned against one opponent, up to each of the stops that are asked about.

    Attributes:
        opponent: The player of P2.
        stages: int [stop, 1], the number of stages played.
        time: [stop, run], what totals are divided by: the stages, the total duration or the episodes.
        earned: [stop, run], P1's total reward in `Context.scored`, divided by `time`.
        deadline: When it passes, a baseline should return the bounds that it has, however wide.
        notes: A baseline appends whatever the reader of its figures should know.
        discounted: [stop, run], P1's discounted return in `Context.scored`, if the game has a discount.
        conditions: The runs and their seed, for a baseline that plays them again.
        learner: The learner's name, for the notes.
    """

    opponent: PlayerFactory
    stages: np.ndarray
    time: np.ndarray
    earned: np.ndarray
    deadline: Deadline
    notes: list[str]
    discounted: np.ndarray | None = None
    conditions: Conditions = field(default_factory=Conditions)
    learner: str = "the play"

    @property
    def objective(self) -> np.ndarray:
        """What P1 is to maximise, [stop, run]: the discounted return if there is one, and otherwise `earned`."""
        return self.earned if self.discounted is None else self.discounted


class Baseline(Recorder):
    """Tallies play through an observer for each block of runs, and then turns the readings into regret.

    Attributes:
        name: Its name in results.
        bytes_per_reading: The size of one run's reading at one stop. Where that is large, curves get fewer stops.
        needs_strategy: Whether it needs the opponent's strategy, and not only the actions that were played.
    """

    name: str
    bytes_per_reading: int = 0
    needs_strategy: bool = False

    def obstacle(self, opponent: PlayerFactory) -> str | None:
        """Returns the reason why the baseline does not apply to this opponent, or None if it does."""
        return None

    @abstractmethod
    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        """Computes the regret of each run at each stop.

        Args:
            readings: What the observers read, as [stop, run, …]. The stops may be any of those that were read, and each
                ends a whole episode.
            played: What the learner earned up to the same stops.

        Returns:
            Each regret by name, in the units of `played.earned`, or of `played.objective` if `registry.BY_OBJECTIVE`
            names it. Under `DISTANCE` there may also be the distance to the set that the learner should approach.
        """


class Idle(Observer):
    """The observer of a recorder that has nothing to tally."""

    def read(self) -> Readings:
        return {}
