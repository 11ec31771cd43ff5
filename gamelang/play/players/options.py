"""The options of a command that shape its players."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gamelang.play.engine.advice import Classifier

MIXED = "mixed"  # the feedback under which the learners of both seats are updated with expected payoffs


@dataclass(frozen=True)
class PlayerOptions:
    """What a player's factory is told, beside the game and the seat.

    Attributes:
        stages: The length of a run, or 0 if it is not known.
        experts: The names of the strategies or families that a learner chooses among, in place of its actions.
        classifier: The rule by whose categories a learner keeps separate memories.
        refine: How a family of such rules is refined: by "time" or by "class".
        feedback: What P1 is shown after a stage, as in `--feedback`.
        noise: The probability that a chosen action is replaced by another.
        advised_seats: The seats in which a learner gets the experts and the classifier.
        most_stages: If a run may go on past `stages`, the length for which a program's history needs room; else 0.
        observed: Whether a program plays a real system, and so reads its reward and the like from `Stage.observed`.
        solved: What solvers have worked out for the players, by name. An entry is made when it is first needed, so
            one that is there from the start takes the solver's place.
    """

    stages: int = 0
    experts: Sequence[str] = ()
    classifier: str | Classifier | None = None
    refine: str | None = None
    feedback: str | None = None
    noise: float = 0.0
    advised_seats: Sequence[int] = (0,)
    most_stages: int = 0
    observed: bool = False
    solved: dict[str, np.ndarray] = field(default_factory=dict, compare=False)
