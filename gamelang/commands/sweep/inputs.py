"""Copies every file that a sweep reads, at its start.

Workers read the copies, so they need no shared disk, and editing a file during a sweep does not affect it.
"""

import base64
import hashlib
import ntpath
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.support import files, limits

_COPIES_IN_MEMORY = 8  # about so many times a file's size is held while it is encoded and sent


class Inputs(NamedTuple):
    """The copies, in a form that JSON can hold.

    Attributes:
        folder: The user's current folder, which also shows whether the paths are those of Windows.
        contents: Each file's bytes in base 64, by its path as it will be asked for.
    """

    folder: str
    contents: dict[str, str]

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Inputs":
        """Reads the files."""
        sources = [files.input_path(path) for path in dict.fromkeys(paths)]
        size = _COPIES_IN_MEMORY * sum(path.stat().st_size for path in sources)
        limits.require("bytes", size, "sending the spec's files to the workers takes about {} bytes")
        return cls(os.getcwd(), {str(path): base64.b64encode(path.read_bytes()).decode() for path in sources})

    def digest(self) -> str:
        """Returns a hash of the contents alone, so that a sweep can be moved to another folder and go on there."""
        return hashlib.sha256(" ".join(self.contents.values()).encode()).hexdigest()

    def has(self, name: str) -> bool:
        """Returns whether a name, as the user wrote it, is that of one of the files."""
        return str(self._as_users(Path(name))) in self.contents

    def unpack(self, root: Path) -> None:
        """Lays the files out under `root` as the user has them, and makes this process read them there."""
        current = root / self._place(self.folder)
        current.mkdir(parents=True, exist_ok=True)
        os.chdir(current)
        for name, content in self.contents.items():
            for parent in self._as_users(Path(name)).parents:  # `data/../spec.game` needs `data`
                (root / self._place(parent)).mkdir(parents=True, exist_ok=True)
            (root / self._place(name)).write_bytes(base64.b64decode(content))
        files.stand_in = self.find_copy

    def find_copy(self, path: Path) -> Path:
        """After `unpack`, returns the relative path of a file's copy, or the path as it is if there is no copy."""
        users = self._as_users(path)
        copy = Path(*users.parts)
        if users.anchor:
            copy = Path(posixpath.relpath(f"/{self._place(users)}", f"/{self._place(self.folder)}"))
        return copy if os.path.isfile(copy) else path

    def _is_from_windows(self) -> bool:
        return not self.folder.startswith("/")

    def _as_users(self, path: Path) -> PurePath:
        """Reads a path by the rules of the user's system, which need not be the worker's."""
        return files.as_on_windows(path) if self._is_from_windows() else PurePosixPath(path.as_posix())

    def _place(self, path: str | PurePath) -> str:
        """Returns where one of the user's paths lies within the copy, as in `C/Users/me/rain.game`."""
        rules = ntpath if self._is_from_windows() else posixpath
        drive, rest = rules.splitdrive(rules.normpath(rules.join(self.folder, path)))
        drive_folder = re.sub(r"\W+", "_", drive.upper()).strip("_")
        return posixpath.join(drive_folder, *filter(None, rest.split(rules.sep)))


def files_read_by(module: Module, param_values: Iterable[str]) -> Iterator[Path]:
    """Yields the paths of a spec, its imports and their tables, perhaps more than once.

    Args:
        module: The spec.
        param_values: All the values of the swept params, as .game text. Where the name of a table is computed, any of
            them, and any text in the source, counts if it names a file.
    """
    nodes_by_module = {each: list(each.nodes()) for each in module.with_imports()}
    all_texts = [text for nodes in nodes_by_module.values() for text in _text_literals(nodes)]
    all_texts += [value.strip('"') for value in param_values]

    for each, nodes in nodes_by_module.items():
        yield Path(each.source.name)
        for node in nodes:
            if not (isinstance(node, tree.Call) and node.names_file):
                continue
            name_argument = node.arguments[:1]
            is_literal = all(isinstance(argument, tree.Literal) for argument in name_argument)
            names = _text_literals(name_argument) if is_literal else all_texts
            yield from (each.folder / name for name in names if os.path.isfile(each.folder / name))


def _text_literals(nodes: Iterable[tree.Node]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, tree.Literal) and isinstance(node.value, str)]
