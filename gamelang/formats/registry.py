"""The file formats, by suffix. Each is a module with `write(game, path)` and, but for .game, `read(path)`.

Both give notes on what they left out or renamed.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from gamelang.model.game import Game
from gamelang.support.errors import UsageError, comma_list
from gamelang.tables.sources import foreign_format, is_table, refuse_foreign_format

_MODULES = {".game": "game_source", ".nfg": "nfg", ".csv": "payoff_table", ".npz": "npz"}


def suffix_of(path: str | Path) -> str:
    return Path(path).suffix.lower()


def read_game(path: str | Path) -> Game | None:
    """The game in an .nfg or .npz file or in a payoff table, or None if the file is to be read as source."""
    found = read_with_notes(path)
    return found[0] if found else None


def read_with_notes(path: str | Path) -> tuple[Game, list[str]] | None:
    refuse_foreign_format(path)
    suffix = ".csv" if is_table(path) else suffix_of(path)
    return _format(suffix).read(path) if suffix in _MODULES.keys() - {".game"} else None


def write_game(game: Game, path: str | Path, **options: Any) -> list[str]:
    """Writes the game without its programs, or refuses. The options are those of the format's `write`."""
    check_suffix(path)
    return _format(suffix_of(path)).write(game, path, **options)


def check_suffix(path: str | Path) -> None:
    """Refuses the name of a file to write, unless it gives one of the formats."""
    if suffix_of(path) not in _MODULES:
        name = foreign_format(path)
        problem = f"gamelang does not write {name}" if name else "cannot write this format"
        raise UsageError(f"{path}: {problem}; the name must end in one of {comma_list(_MODULES)}")


def _format(suffix: str) -> ModuleType:
    return import_module(f"gamelang.formats.{_MODULES[suffix]}")
