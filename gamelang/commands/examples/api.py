"""`gamelang.examples`: lists the bundled specs, which are the files in `specs/`."""

from itertools import takewhile
from pathlib import Path

from gamelang.commands.examples.result import Example, Examples
from gamelang.support import files
from gamelang.support.errors import GamelangError, did_you_mean

# The groups, in the order of the list. A spec that is not named here reproduces a result of one of the papers.
_PAPERS = "the papers"
_GROUPS = {
    "start here": ["rock-paper-scissors", "prisoners-dilemma", "admission", "rain", "shapley"],
    "applications": [
        "battery",
        "car-rental",
        "inspection",
        "intrusion",
        "inventory",
        "jamming",
        "maintenance",
        "patrol",
        "pig",
        "reservoir",
        "route",
        "soccer",
        "two-lanes",
        "warehouse",
    ],
    _PAPERS: [],
    "libraries": ["dilemma", "families", "learners"],
}


def examples(name: str | None = None) -> Examples:
    """Returns the specs that come with gamelang.

    Args:
        name: The name of one spec, with or without ".game". The default is all of them, group by group.

    Raises:
        GamelangError: If no spec has that name.
    """
    paths = files.bundled_specs()
    groups = _assign_groups(list(paths))
    if name is None:
        return Examples([_read_example(each, paths[each], group) for each, group in groups.items()], chosen=False)

    name = name.removesuffix(".game")
    if name not in paths:
        hint = did_you_mean(name, paths) or "`gamelang examples` lists them"
        raise GamelangError(f"there is no bundled example `{name}`; {hint}")
    return Examples([_read_example(name, paths[name], groups[name])], chosen=True)


def _assign_groups(names: list[str]) -> dict[str, str]:
    """Returns the group of each spec, in the order of the list."""
    listed = {name for members in _GROUPS.values() for name in members}
    groups = _GROUPS | {_PAPERS: [name for name in names if name not in listed]}
    return {name: group for group, members in groups.items() for name in members}


def _read_example(name: str, path: Path, group: str) -> Example:
    source = files.read_text(path)
    header = takewhile(lambda line: line.startswith("# "), source.splitlines())
    summary = " ".join(line.removeprefix("# ") for line in header)
    return Example(name, summary, source, group)
