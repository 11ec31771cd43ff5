"""The result of `format`."""

from dataclasses import dataclass
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json


@dataclass(frozen=True)
class Formatting(Result):
    """What became of each file.

    Attributes:
        check: Whether the files were only checked.
        changed: The files that were rewritten, or that would be.
        unchanged: The files that were already in the standard style.
        errors: The message for each file that could not be formatted.
    """

    check: bool
    changed: list[str]
    unchanged: list[str]
    errors: dict[str, str]

    @property
    def ok(self) -> bool:
        """Whether every file is now in the standard style."""
        return not self.errors and not (self.check and self.changed)

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self)
