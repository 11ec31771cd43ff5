"""A copy of all the text that an agent's programs come from: the spec, its imports and tables, and the libraries.

An agent is always built from the copy, never from the disk. So a new agent and a loaded one are built in the same way,
and neither changes when a file is edited or gamelang's bundled learners are.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gamelang.formats.load import tables_of
from gamelang.language.checker.model import check_model
from gamelang.language.checker.modules import Loader, Module
from gamelang.language.syntax import tree
from gamelang.model.game import Game
from gamelang.play.players.resolve import LIBRARIES, library, modules_of, using_libraries
from gamelang.support import files
from gamelang.support.errors import GamelangError, Source


@dataclass(frozen=True)
class SourceFile:
    """A .game file.

    Attributes:
        name: Its name, without the folder.
        text: Its text.
        imports: For each name that it imports, the number of that file in `Sources.files`.
    """

    name: str
    text: str
    imports: dict[str, int]


@dataclass(frozen=True)
class Sources:
    """The copy. The folder of each file is named by its number, so `0/costs.csv` is the table `costs.csv` of file 0.

    Attributes:
        files: The .game files.
        spec: The number of the game's spec, or None if it has none.
        libraries: The number of each bundled library, by name.
        params: The values that were given for params, `horizon` and `discount`, as `load` takes them.
        tables: The bytes of each table, by its path.
        originals: The modules that the files were copied from, beside which a missing table is looked for. A copy that
            was read from a saved agent has none.
    """

    files: list[SourceFile]
    spec: int | None
    libraries: dict[str, int]
    params: dict[str, Any]
    tables: dict[str, bytes] = field(default_factory=dict)
    originals: list[Module] = field(default_factory=list)

    @classmethod
    def of(cls, game: Game) -> "Sources":
        """Copies a game's source. Its tables are added as they are read, inside `in_use`."""
        modules = list(modules_of(game))
        libraries = {}
        for name in LIBRARIES:
            libraries[name] = len(modules)
            modules += library(name).with_imports()

        copies = [_copy_of(module, modules) for module in modules]
        spec = 0 if game.spec else None
        return cls(copies, spec, libraries, _given_params(game), originals=modules)

    @contextmanager
    def in_use(self, game: Game) -> Iterator[Game]:
        """Makes the libraries and all tables come from this copy, and yields the game with the copy as its spec.

        The spec is checked but not explored again, so the game keeps its arrays and its numbering of the states.
        """
        loader = _CopyLoader(self.files)
        libraries = {name: loader.library(self.libraries[name]) for name in LIBRARIES}
        with (
            TemporaryDirectory() as folder,
            files.redirected(lambda path: self._unpack_table(path, Path(folder))),
            using_libraries(libraries),
        ):
            spec = None if self.spec is None else check_model(loader.module(self.spec, []), self.params)
            yield replace(game, spec=spec)

    def _unpack_table(self, path: Path, folder: Path) -> Path:
        """Writes a table to a file in `folder`, and returns that file."""
        if path.is_relative_to(folder):
            return path
        key = path.as_posix()
        if key not in self.tables and not self.originals:  # the agent may have been saved on Windows
            key = files.as_on_windows(path).as_posix()
        if key not in self.tables:
            self.tables[key] = self._read_original(path)
        unpacked = folder / str(list(self.tables).index(key)) / path.name
        unpacked.parent.mkdir(exist_ok=True)
        unpacked.write_bytes(self.tables[key])
        return unpacked

    def _read_original(self, path: Path) -> bytes:
        """Returns a table as it was when the game was compiled or, if that did not read it, as it is on the disk."""
        if not self.originals:
            raise GamelangError(f"the agent has no copy of {path.name}")
        if not path.anchor:
            number, *rest = path.parts
            path = self.originals[int(number)].folder.joinpath(*rest)
        compiled_with = tables_of(self.originals[0])
        if path in compiled_with:
            return compiled_with[path]
        with files.redirected(Path):
            return files.input_path(path).read_bytes()


def _copy_of(module: Module, modules: list[Module]) -> SourceFile:
    declarations = [each for each in module.declarations if isinstance(each, tree.Import)]
    imports = {
        _imported_name(declaration): modules.index(imported)
        for declaration, imported in zip(declarations, module.imports, strict=True)
    }
    return SourceFile(Path(module.source.name).name, module.source.text, imports)


def _imported_name(declaration: tree.Import) -> str:
    """Returns the name of a bundled library, or the name of a file in quotes."""
    return declaration.name.text if declaration.bundled else f'"{declaration.name.text}"'


def _given_params(game: Game) -> dict[str, Any]:
    """Returns the params whose values are not those in the source, and the spec's objective."""
    if not game.spec:
        return {}
    params = {"horizon": game.spec.horizon, "discount": game.spec.discount}
    for module in modules_of(game):
        for name, definition in module.values.items():
            if definition.value.span.source is not module.source:
                params[name] = _as_given(definition.value)
    return params


def _as_given(node: tree.Node) -> Any:
    """Returns a value, fit for JSON, that `load` reads as this syntax."""
    if isinstance(node, tree.Literal) and isinstance(node.value, bool):
        return node.value
    is_python_list = isinstance(node, tree.List) and all(
        item.span.source is not node.span.source for item in node.items
    )
    if isinstance(node, tree.List) and is_python_list:
        return [_as_given(item) for item in node.items]
    return node.span.source.text


@lru_cache(maxsize=8)
def _parse_library(source: Source) -> Module:
    """Agents can share a library's module, since no params are written into it."""
    return _CopyLoader([SourceFile(source.name, source.text, imports={})]).module(0, [])


class _CopyLoader(Loader):
    """Parses the files of a copy. In a `chain`, a file is known by its folder."""

    def __init__(self, copies: list[SourceFile]) -> None:
        super().__init__()
        self._copies = copies

    def module(self, number: int, chain: list[Path]) -> Module:
        folder = Path(str(number))
        if folder in chain:
            raise GamelangError("its files import each other")
        if folder not in self.loaded:
            copy = self._copies[number]
            self.loaded[folder] = self.load(Source(copy.name, copy.text), folder, [*chain, folder])
        return self.loaded[folder]

    def library(self, number: int) -> Module:
        copy = self._copies[number]
        return self.module(number, []) if copy.imports else _parse_library(Source(copy.name, copy.text))

    def load_import(self, declaration: tree.Import, folder: Path, chain: list[Path]) -> Module:
        imports = self._copies[int(folder.name)].imports
        return self.module(imports[_imported_name(declaration)], chain)
