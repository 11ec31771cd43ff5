"""The result of `convert`."""

from dataclasses import dataclass
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json


@dataclass(frozen=True)
class Conversion(Result):
    """What was written.

    Attributes:
        path: The new file.
        states: The game's number of states.
        actions: For each player, the most actions that it has in any state.
        notes: Whatever was left out or renamed.
    """

    path: str
    states: int
    actions: dict[str, int]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self)
