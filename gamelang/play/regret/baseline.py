"""What regret is measured against. A baseline is a subclass of `Baseline` with a line in `catalogue.py`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game
from gamelang.model.offset import less_offset
from gamelang.play.engine.advice import Classifier, Experts
from gamelang.play.engine.match import Conditions, Observer, Recorder
from gamelang.play.engine.stage import PlayerFactory
from gamelang.support.progress import Deadline

Readings = Mapping[str, np.ndarray]

DISTANCE = "distance"


class Bounds(NamedTuple):
    """The true figure of each run lies between these, both [stop, run]."""

    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def exact(cls, values: np.ndarray) -> "Bounds":
        return cls(values, values)

    def less(self, values: np.ndarray) -> "Bounds":
        return Bounds(self.lower - values, self.upper - values)


@dataclass(frozen=True)
class Context:
    """What a baseline is made from. One baseline serves every pairing of a study."""

    game: Game
    stages: int  # in a run
    noise: float = 0.0
    signals: bool = False  # whether P1 sees signals in place of P2's actions
    experts: Experts | None = None
    classifier: Classifier | None = None
    seated: Callable[[np.ndarray], PlayerFactory] | None = None  # makes an entrant of a stationary policy of P1

    @property
    def scored(self) -> Game:
        """The game whose rewards are counted. It has no large offset, which would cost a regret its digits."""
        return less_offset(self.game)


@dataclass(frozen=True)
class Played:
    """One pairing's play, up to each of the stops that are asked about."""

    opponent: PlayerFactory
    stages: np.ndarray  # [stop, 1]
    time: np.ndarray  # [stop, run]: the stages, the total duration or the episodes
    earned: np.ndarray  # [stop, run]: P1's total reward in `Context.scored`, over `time`
    deadline: Deadline  # past it, leave the bounds wide
    notes: list[str]  # add whatever the reader of the figures should know
    discounted: np.ndarray | None = None  # [stop, run]: the discounted return in `Context.scored`
    conditions: Conditions = field(default_factory=Conditions)
    learner: str = "the play"

    @property
    def objective(self) -> np.ndarray:
        """[stop, run]: what P1 is to maximise."""
        return self.earned if self.discounted is None else self.discounted


class Baseline(Recorder):
    """Tallies play through an observer for each block, then turns the readings into regret."""

    name: str
    bytes_per_reading: int = 0  # for one run at one stop; where that is large, curves get fewer stops
    needs_strategy: bool = False  # the opponent's, and not only what it played

    def obstacle(self, opponent: PlayerFactory) -> str | None:
        """Why it does not apply to this opponent, if it does not."""
        return None

    @abstractmethod
    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        """Each regret by name, and under DISTANCE the distance to the set that is approached.

        A regret has the units of `played.earned`, or of `played.objective` if `catalogue.BY_OBJECTIVE` names it.
        `readings` are [stop, run, …]. The stops are any of those that were read, and end whole episodes.
        """


class Idle(Observer):
    """For a recorder that has nothing to tally."""

    def read(self) -> Readings:
        return {}
