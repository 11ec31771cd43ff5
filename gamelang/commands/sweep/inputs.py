"""A copy of every file that a sweep reads, made at its start. Workers play from that, wherever they are."""

import base64
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import FILE_READERS
from gamelang.support import files, limits


class Inputs(NamedTuple):
    folder: str  # the user's current one
    contents: dict[str, str]  # in base 64, by each file's path as it will be asked for

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Inputs":
        found = [files.input_path(each) for each in dict.fromkeys(paths)]
        size = sum(each.stat().st_size for each in found)
        limits.require("bytes", 8 * size, "sending the spec's files to the workers takes about {} bytes")
        return cls(os.getcwd(), {str(each): base64.b64encode(each.read_bytes()).decode() for each in found})

    def digest(self) -> str:
        """Of the contents alone, so that a sweep can be moved to another folder and go on there."""
        return hashlib.sha256(" ".join(self.contents.values()).encode()).hexdigest()

    def unpack(self, root: Path) -> None:
        """Lays the files out under `root` as the user has them, and makes this process read them there."""

        def inside(path: str) -> Path:
            return root.joinpath(*Path(os.path.normpath(Path(self.folder, path))).parts[1:])

        inside("").mkdir(parents=True, exist_ok=True)
        os.chdir(inside(""))
        for name, content in self.contents.items():
            for parent in Path(name).parents:  # `data/../spec.game` needs `data`
                inside(str(parent)).mkdir(parents=True, exist_ok=True)
            inside(name).write_bytes(base64.b64decode(content))
            if Path(name).is_absolute():
                files.stand_ins[Path(name)] = inside(name)


def read_by(module: Module, settings: Iterable[str]) -> Iterator[Path]:
    """The spec, its imports and their tables. Where a table's name is computed, any text that names a file counts."""
    nodes = {each: list(each.nodes()) for each in module.with_imports()}
    texts = [*(text for found in nodes.values() for text in _texts(found)), *(each.strip('"') for each in settings)]
    for each, found in nodes.items():
        yield Path(each.source.name)
        calls = [node for node in found if isinstance(node, tree.Call) and node.function.text in FILE_READERS]
        for call in calls:
            given = call.arguments[:1]
            for name in _texts(given) if all(isinstance(node, tree.Literal) for node in given) else texts:
                if os.path.isfile(each.folder / name):
                    yield each.folder / name


def _texts(nodes: Iterable[tree.Node]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, tree.Literal) and isinstance(node.value, str)]
