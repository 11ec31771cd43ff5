"""The result of `evaluate`."""

from dataclasses import dataclass
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json


@dataclass(frozen=True)
class Evaluation(Result):
    """What two policies expect against each other.

    Attributes:
        policy: The name of P1's policy.
        opponent: The name of P2's policy.
        reward: P1's expected total over the episode.
        opponent_reward: P2's expected total over the episode.
    """

    policy: str
    opponent: str
    reward: float
    opponent_reward: float

    def to_json(self) -> dict[str, Any]:
        """Returns the fields as plain values."""
        return fields_as_json(self)
