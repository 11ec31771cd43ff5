"""`gamelang.format`: rewrites .game files in the standard style."""

import os
from pathlib import Path

from gamelang.commands.format.result import Formatting
from gamelang.language.formatting.formatter import format_source
from gamelang.support import files, progress
from gamelang.support.errors import GamelangError, UsageError


def format(*paths: str | os.PathLike[str], check: bool = False) -> Formatting:
    """Formats specs in place. Comments are kept, and the meaning does not change.

    Args:
        paths: The .game files. A folder stands for all those under it, but for any in hidden folders.
        check: Whether only to report the files that would change.

    Returns:
        The files that changed, and those that did not. A file that cannot be read, parsed or written is left as it is,
        and is listed with its error.

    Raises:
        UsageError: If a path names neither a .game file nor a folder that has one.
    """
    specs = list(dict.fromkeys(spec for path in paths for spec in _specs_at(Path(path))))
    changed = []
    unchanged = []
    errors = {}
    with progress.task("formatting") as report:
        for done, spec in enumerate(specs):
            report(done / len(specs))
            try:
                if _format_file(spec, check):
                    changed.append(str(spec))
                else:
                    unchanged.append(str(spec))
            except GamelangError as error:
                errors[str(spec)] = error.render()
    return Formatting(check, changed, unchanged, errors)


def _specs_at(path: Path) -> list[Path]:
    if not path.is_dir():
        if path.suffix.lower() != ".game":
            raise UsageError(f"{path} is neither a .game file nor a folder")
        return [path]

    specs = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        specs += [Path(folder, name) for name in names if name.lower().endswith(".game")]
    if not specs:
        raise UsageError(f"there is no .game file in {path}")
    return sorted(specs)


def _format_file(path: Path, check: bool) -> bool:
    """Formats one file, unless `check` is true. Returns whether that changes it."""
    source = files.read_source(path)
    formatted = format_source(source)
    if formatted != source.text and not check:
        files.rewrite_text(path, formatted)
    return formatted != source.text
