"""The bundled specs."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from gamelang.support import files
from gamelang.support.errors import GamelangError, did_you_mean


@dataclass(frozen=True)
class Example:
    name: str
    summary: str  # the first paragraph of its header
    source: str


@dataclass(frozen=True)
class Examples:
    specs: list[Example]
    chosen: bool  # whether one was asked for by name

    def table(self) -> list[dict[str, Any]]:
        return [{"name": each.name, "summary": each.summary} for each in self.specs]

    def to_json(self) -> dict[str, Any]:
        return vars(self.specs[0]).copy() if self.chosen else {"examples": self.table()}


def examples(name: str | None = None) -> Examples:
    """All the bundled specs, or the one with this name."""
    paths = files.bundled_specs()
    if name is not None and (name := name.removesuffix(".game")) not in paths:
        raise GamelangError(
            f"there is no bundled example `{name}`; {did_you_mean(name, paths) or '`gamelang examples` lists them'}"
        )
    return Examples([_example(each, files.read_text(paths[each])) for each in ([name] if name else paths)], bool(name))


def _example(name: str, source: str) -> Example:
    header = takewhile(lambda line: line.startswith("# "), source.splitlines())
    return Example(name, " ".join(line[2:] for line in header), source)
