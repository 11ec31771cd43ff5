"""The options of a command that shape its players."""

from collections.abc import Sequence
from dataclasses import dataclass

from gamelang.play.engine.advice import Classifier


@dataclass(frozen=True)
class PlayerOptions:
    """What a player's factory is told, beside the game and the seat.

    Attributes:
        stages: The length of a run, or 0 if it is not known.
        experts: The names of the strategies or families that a learner chooses among, in place of its actions.
        classifier: The rule by whose categories a learner keeps separate memories.
        refine: How a family of such rules is refined: by "time" or by "class".
        feedback: What P1 is shown after a stage, as in `--feedback`.
        advised_seats: The seats in which a learner gets the experts and the classifier.
    """

    stages: int = 0
    experts: Sequence[str] = ()
    classifier: str | Classifier | None = None
    refine: str | None = None
    feedback: str | None = None
    advised_seats: Sequence[int] = (0,)
