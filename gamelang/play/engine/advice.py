"""Experts and classifiers, as a learner or an observer meets them. `players.catalogue` makes them from a `Setup`.

Whoever binds one takes its `before` and `after` among its own calls, and calls its `prepare` from its own. Two that are
bound to the same stage agree at every stage.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from gamelang.play.engine.stage import Participant, PlayerFactory, Stage
from gamelang.support.errors import Span


class ExpertAdvice(Participant):
    """Its `before` writes each expert's mixed action, and its `after` shows them the stage as it was really played."""

    advice: np.ndarray  # float64 [run, expert, action], padded like `probabilities`; one row if all runs get the same


class Experts(ABC):
    names: Sequence[str]  # of a countable family, as many as join within the run
    countable: bool
    sees: Mapping[str, Span | None]
    bytes_per_run: int

    @abstractmethod
    def bind(self, stage: Stage) -> ExpertAdvice: ...

    @abstractmethod
    def entrants(self) -> list[PlayerFactory]:
        """Each by itself, as a player."""

    @abstractmethod
    def in_use(self, time: int) -> int:
        """How many, from the first, a learner chooses among after `time` stages. All of them advise from the start."""


class Categories(Participant):
    """Its `before` writes `category`. Its `prepare` may raise `capacity`, and replaces the calls if it does."""

    category: np.ndarray  # uint64 [run]: a small number, whatever the state; runs may number them differently
    capacity: int  # no number reaches this before the next `prepare`


class Classifier(ABC):
    name: str
    sees: Mapping[str, Span | None]
    bytes_per_run: int  # at the start
    capacity: int = 1  # likewise
    recorded_stages: int | None = None

    @abstractmethod
    def bind(self, stage: Stage) -> Categories: ...

    def most_categories(self, stages: int) -> int:
        """No category's number reaches this in a run of that length."""
        return stages
