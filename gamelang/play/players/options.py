"""The options of a command that shape its players."""

from collections.abc import Sequence
from dataclasses import dataclass

from gamelang.play.engine.advice import Classifier


@dataclass(frozen=True)
class PlayerOptions:
    """The options of a study that shape its players."""

    stages: int = 0  # in a run
    experts: Sequence[str] = ()
    classifier: str | Classifier | None = None
    refine: str | None = None
    feedback: str | None = None
    advised_seats: Sequence[int] = (0,)  # where a learner gets the experts and the classifier; elsewhere it is plain
