"""Chooses the module that reads or writes a file, by the file's suffix.

Each format is a module with `write(game, path)` and, except for .game, `read(path)`. Both return notes for the user on
what they left out or renamed.
"""

from pathlib import Path
from types import ModuleType
from typing import Any

from gamelang.model.game import Game
from gamelang.support.errors import UsageError, comma_list
from gamelang.support.lazy import import_from
from gamelang.tables.sources import foreign_format, is_table, refuse_foreign_format

_MODULES = {".game": "game_source", ".nfg": "nfg", ".csv": "payoff_table", ".npz": "npz"}
_PRISM_SUFFIXES = (".prism", ".nm", ".pm", ".sm")


def suffix_of(path: str | Path) -> str:
    """Returns a file's suffix in lower case."""
    return Path(path).suffix.lower()


def is_prism(path: str | Path) -> bool:
    """Returns whether a file's name is that of a PRISM model, which is translated to .game source and compiled."""
    return suffix_of(path) in _PRISM_SUFFIXES


def read_game(path: str | Path) -> Game | None:
    """Reads an .nfg file, an .npz file or a payoff table. Returns None for any other file, which is source."""
    result = read_with_notes(path)
    return None if result is None else result[0]


def read_with_notes(path: str | Path) -> tuple[Game, list[str]] | None:
    """Reads a file as `read_game` does, and also returns notes on what the game leaves out of it."""
    refuse_foreign_format(path)
    suffix = ".csv" if is_table(path) else suffix_of(path)
    if suffix == ".game" or suffix not in _MODULES:
        return None
    return _module_for(suffix).read(path)


def write_game(game: Game, path: str | Path, **options: Any) -> list[str]:
    """Writes a game, without its programs, in the format that the suffix of `path` gives.

    Args:
        game: The game.
        path: The file.
        options: Further arguments of the format's `write`.

    Returns:
        Notes on what was left out or renamed.

    Raises:
        GamelangError: If the format cannot hold the game.
    """
    check_suffix(path)
    return _module_for(suffix_of(path)).write(game, path, **options)


def check_suffix(path: str | Path) -> None:
    """Refuses the name of a file to write, unless its suffix is that of one of the formats."""
    if suffix_of(path) not in _MODULES:
        name = foreign_format(path)
        problem = f"gamelang does not write {name}" if name else "cannot write this format"
        raise UsageError(f"{path}: {problem}; the name must end in one of {comma_list(_MODULES)}")


def _module_for(suffix: str) -> ModuleType:
    return import_from("gamelang.formats", _MODULES[suffix])
