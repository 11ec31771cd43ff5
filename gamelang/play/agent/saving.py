"""Reads and writes a saved agent. docs/reference/formats.md has the layout.

The file is a game's .npz with more arrays. It holds no machine code: loading compiles the stored source again.
"""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from gamelang.formats import archive, npz
from gamelang.formats.archive import Archive, require
from gamelang.model.game import Game
from gamelang.play.agent.recipe import ENDLESS, Recipe, Settings
from gamelang.play.agent.sources import SourceFile, Sources
from gamelang.play.engine.state import State
from gamelang.support.errors import GamelangError, comma_list

VERSION = 1

_FORMAT = "gamelang agent"
_SETTING_TYPES = {
    "learner": (str,),
    "seat": (int,),
    "seed": (int,),
    "experts": (list,),
    "classifier": (str, NoneType),
    "refine": (str, NoneType),
    "feedback": (str, NoneType),
    "opponent": (str, NoneType),
    "steps": (int, NoneType),
}


@dataclass(frozen=True)
class Position:
    """How far an agent has played.

    Attributes:
        time: The number of stages that have ended.
        first_state: The state of its first stage.
        state: The state of its last choice, or the terminal state that this led to before a horizon.
        action: The position of the action that it chose there, if that stage has not ended; otherwise None.
    """

    time: int
    first_state: int
    state: int
    action: int | None


def write(path: Path, recipe: Recipe, position: Position, memory: State) -> None:
    """Writes an agent. It replaces an earlier saved agent outright, and keeps a copy of any other file.

    Args:
        path: Where to write.
        recipe: What the agent was made from.
        position: How far it has played.
        memory: The state of its players.
    """
    sources = recipe.sources
    header = {
        "format": _FORMAT,
        "version": VERSION,
        "settings": asdict(recipe.settings),
        "position": asdict(position),
        "files": [asdict(file) for file in sources.files],
        "spec": sources.spec,
        "libraries": sources.libraries,
        "params": sources.params,
        "tables": list(sources.tables),
    }
    arrays = {"agent": np.array(json.dumps(header).encode()), **npz.to_arrays(recipe.game)}
    for number, content in enumerate(sources.tables.values()):
        arrays[f"tables/{number}"] = np.frombuffer(content, np.uint8)
    arrays.update(_flatten("solved", recipe.solved))
    arrays.update(_flatten("memory", memory))
    arrays["checksum"] = np.array(archive.checksum(arrays).encode())
    archive.save(path, arrays, keep_copy=not _is_saved_agent(path))


def _flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the arrays and numbers in nested dicts, each under its keys joined with `/`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}/{key}", item)
    else:
        yield name, np.asarray(value)


def _is_saved_agent(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with zipfile.ZipFile(path) as zip_file:
            return {"agent.npy", "header.npy", "checksum.npy"} <= set(zip_file.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


@contextmanager
def opened(path: Path) -> Iterator[tuple[Recipe, Position, State]]:
    """Reads an agent, for a `with` block that builds it. A `ValueError` or the like there reports the file as damaged.

    Yields:
        The arguments of `write`.

    Raises:
        GamelangError: If the file is not a saved agent, is damaged or edited, or comes from a later release.
    """
    with archive.open_archive(path) as arrays:
        if "agent" not in arrays.unread:
            raise GamelangError(f"{path} is not a saved agent; `gamelang.agent` makes one, and its `save` writes it")
        try:
            header = _read_header(arrays, path)
            game = npz.take_game(arrays, path)
            settings = _read_settings(header["settings"])
            recipe = Recipe(game, _read_sources(arrays, header), settings, _read_solved(arrays, game))
            position = _read_position(header["position"], game, settings.seat)
            memory = _take_nested(arrays, "memory")
            require(not arrays.unread, f"it has arrays that are no part of the agent: {comma_list(arrays.unread)}")
            yield recipe, position, memory
        except (LookupError, AttributeError) as error:
            raise ValueError(f"a part of the agent is missing or of the wrong kind ({error})") from None


def _read_header(arrays: Archive, path: Path) -> Any:
    """Returns the agent's JSON header, once the version and the checksum are checked."""
    recorded = arrays.take("checksum", np.bytes_).item() if "checksum" in arrays.unread else b""
    actual = arrays.checksum().encode()
    header = json.loads(arrays.take("agent", np.bytes_).item())
    require(header["format"] == _FORMAT, f"its `format` is not `{_FORMAT}`")

    # The version comes first, since a later release may have another kind of checksum.
    version = header["version"]
    if version != VERSION:
        advice = "upgrade gamelang" if version > VERSION else "the file is damaged"
        raise GamelangError(f"{path} has format version {version}, but this release reads {VERSION}; {advice}")
    require(recorded == actual, "it has changed since it was saved, as its checksum shows")
    return header


def _read_settings(fields: Any) -> Settings:
    for name, types in _SETTING_TYPES.items():
        require(type(fields[name]) in types, f"its `{name}` is of the wrong kind")
    require(fields["seat"] in (0, 1), "its `seat` is not 0 or 1")
    return Settings(**fields)


def _read_sources(arrays: Archive, header: Any) -> Sources:
    tables = {}
    for number, name in enumerate(header["tables"]):
        tables[name] = arrays.take(f"tables/{number}", np.uint8, None, limit="bytes").tobytes()
    files = [SourceFile(**fields) for fields in header["files"]]
    return Sources(files, header["spec"], header["libraries"], header["params"], tables)


def _read_solved(arrays: Archive, game: Game) -> dict[str, np.ndarray]:
    solved = _take_nested(arrays, "solved")
    for name, values in solved.items():
        require(values.dtype == np.float64 and np.isfinite(values).all(), f"`solved/{name}` is not finite numbers")
    for seat in (0, 1):
        strategy = solved.get(f"minimax_{seat + 1}")
        if strategy is not None:
            start = game.state_action_start(seat)
            is_valid = strategy.shape == (start[-1],) and strategy.min() >= 0
            require(is_valid and np.allclose(np.add.reduceat(strategy, start[:-1]), 1), "its strategy is not one")
    return solved


def _read_position(fields: Any, game: Game, seat: int) -> Position:
    def require_below(name: str, end: int) -> None:
        require(type(fields[name]) is int and 0 <= fields[name] < end, f"its `{name}` is out of range")

    require_below("time", ENDLESS)
    require_below("first_state", game.states)
    require_below("state", game.states)
    if fields["action"] is not None:
        require_below("action", len(game.actions[seat].available(fields["state"])))
    return Position(**fields)


def _take_nested(arrays: Archive, root: str) -> dict[str, Any]:
    """Takes the arrays that `_flatten` gave for the name `root`, and nests them again."""
    nested: dict[str, Any] = {}
    for name in [name for name in arrays.unread if name.startswith(f"{root}/")]:
        _, *folders, last = name.split("/")
        inner = nested
        for folder in folders:
            inner = inner.setdefault(folder, {})
        inner[last] = arrays.take_any(name)
    return nested
