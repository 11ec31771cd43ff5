"""The interfaces of experts and classifiers, which advise a learner or define a baseline.

An *expert* is a strategy whose mixed action a learner may follow. A *classifier* sorts the stages into categories by
their history. `players/build.py` makes both from a `PlayerOptions`.

A participant that binds one must include its `before` and `after` calls among its own, and call its `prepare` from its
own. Two that are bound to the same stage agree at every stage, so a learner and a baseline need not share one.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from gamelang.play.engine.stage import Participant, PlayerFactory, Stage
from gamelang.support.errors import Span


class ExpertAdvice(Participant):
    """Experts bound to a stage. `before` writes their advice, and `after` shows them the stage as it was played.

    Attributes:
        advice: float64 [run, expert, action], each expert's mixed action, padded like a player's `probabilities`.
            The first axis has length 1 if all runs get the same advice.
    """

    advice: np.ndarray


class Experts(ABC):
    """A list of experts for one seat of one game.

    Attributes:
        names: Each expert's name. Of a countable family, only the members that join within the run are listed.
        countable: Whether the list is the start of an infinite one, whose members join over time.
        sees: What the experts read, as in `PlayerFactory.sees`.
        bytes_per_run: The memory that one run needs.
    """

    names: Sequence[str]
    countable: bool
    sees: Mapping[str, Span | None]
    bytes_per_run: int

    @abstractmethod
    def bind(self, stage: Stage) -> ExpertAdvice:
        """Returns the experts at the start of the stage's runs."""

    @abstractmethod
    def factories(self) -> list[PlayerFactory]:
        """Returns a factory for each expert, with which it can play by itself."""

    @abstractmethod
    def in_use(self, time: int) -> int:
        """Returns how many experts, from the first, a learner chooses among after `time` stages.

        The others also watch play from the start, so that their memory is up to date when they join.
        """


class Categories(Participant):
    """A classifier bound to a stage. `before` writes `category`; `prepare` may raise `capacity` and replace the calls.

    Attributes:
        category: uint64 [run], the number of this stage's category, which does not include the game's state. Runs may
            number the same category differently.
        capacity: A bound that no category's number reaches before the next `prepare`.
    """

    category: np.ndarray
    capacity: int


class Classifier(ABC):
    """A rule that gives each stage a category, for one seat of one game.

    Attributes:
        name: The rule, as the user wrote it.
        sees: What it reads, as in `PlayerFactory.sees`.
        bytes_per_run: The memory that one run needs at the start.
        capacity: The `Categories.capacity` at the start.
        recorded_stages: The length of the recording, if it replays one.
    """

    name: str
    sees: Mapping[str, Span | None]
    bytes_per_run: int
    capacity: int = 1
    recorded_stages: int | None = None

    @abstractmethod
    def bind(self, stage: Stage) -> Categories:
        """Returns the classifier at the start of the stage's runs."""

    def most_categories(self, stages: int) -> int:
        """Returns a bound that no category's number reaches in a run of `stages` stages."""
        return stages
