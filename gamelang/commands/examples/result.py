"""The result of `examples`."""

from dataclasses import dataclass
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json
from gamelang.support.reprs import Record


@dataclass(frozen=True)
class Example(Record):
    """One bundled spec.

    Attributes:
        name: The name that commands take in place of a path.
        summary: The first paragraph of the comment at the top of its file.
        source: The whole file.
        group: "start here", "applications", "the papers" or "libraries".
    """

    name: str
    summary: str
    source: str
    group: str


@dataclass(frozen=True)
class Examples(Result):
    """Some bundled specs.

    Attributes:
        specs: The specs, group by group.
        chosen: Whether one spec was asked for by name.
    """

    specs: list[Example]
    chosen: bool

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each spec, without its source."""
        return [fields_as_json(spec, without=["source"]) for spec in self.specs]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        if self.chosen:
            return fields_as_json(self.specs[0])
        return {"examples": self.table()}
