"""Loads a .game file and the files that it imports, and lists the names that each declares."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gamelang.language.checker.diagnostics import Diagnostics
from gamelang.language.syntax import tree
from gamelang.language.syntax.bundled import parse_bundled
from gamelang.language.syntax.parser import parse_spec
from gamelang.language.syntax.words import BUILT_IN_NAMES
from gamelang.support import files, limits
from gamelang.support.errors import Source, Span, SpecError, comma_list, did_you_mean


@dataclass(eq=False)
class Module:
    """A parsed file.

    Attributes:
        source: Its name and text.
        folder: The folder that its paths are relative to.
        declarations: Its declarations, in source order.
        imports: The modules that it imports directly.
        values: Its params, and its lets that are not functions, by name.
        functions: Its lets that are functions, by name.
        programs: Its programs, by name.
        is_bundled: Whether it was imported as a bundled library.
    """

    source: Source
    folder: Path
    declarations: list[tree.Declaration]
    imports: list["Module"] = field(default_factory=list)
    values: dict[str, tree.Definition] = field(default_factory=dict)
    functions: dict[str, tree.Definition] = field(default_factory=dict)
    programs: dict[str, tree.Program] = field(default_factory=dict)
    is_bundled: bool = False

    def with_imports(self) -> list["Module"]:
        """Returns this module and all that it imports, nearest first. Nearer names hide farther ones."""
        found = [self]
        for module in found:
            found += [each for each in module.imports if each not in found]
        return found

    def nodes(self) -> Iterator[tree.Node]:
        """Yields every node of the file's syntax tree."""
        return (node for declaration in self.declarations for node in declaration.descendants())

    def programs_in_scope(self) -> dict[str, tree.Program]:
        """Returns the module's own programs, then the imported ones that they do not hide."""
        found: dict[str, tree.Program] = {}
        for module in self.with_imports():
            found |= {name: source for name, source in module.programs.items() if name not in found}
        return found


def declare(name: tree.Name, taken: dict[str, Span], reserved: frozenset[str] = BUILT_IN_NAMES) -> None:
    """Adds a name to a namespace.

    Args:
        name: The new name.
        taken: The namespace, with the place where each name was declared.
        reserved: The names that cannot be declared in it.

    Raises:
        SpecError: If the name is reserved or already taken.
    """
    if name.text in reserved:
        raise SpecError.at(name.span, f"`{name.text}` is built in, so it cannot be a name", "choose another name")
    if name.text in taken:
        raise SpecError.at(name.span, f"`{name.text}` is declared twice", f"it is also on line {taken[name.text].line}")
    taken[name.text] = name.span


def load_module(source: Source, folder: Path, is_library: bool = False) -> Module:
    """Parses a file and everything that it imports.

    Args:
        source: The file.
        folder: The folder that its paths are relative to.
        is_library: Whether it is one of the libraries that come with gamelang.

    Raises:
        SpecError: For syntax errors, names that are declared twice, and imports that fail.
    """
    is_path = "\0" not in source.name
    chain = [Path(source.name).resolve()] if is_path else []
    return Loader().load(source, folder, chain, is_library)


class Loader:
    """Loads each file once. A `chain` lists the files whose imports led to the current one, and that one."""

    def __init__(self) -> None:
        self.loaded: dict[Path, Module] = {}

    def load(self, source: Source, folder: Path, chain: list[Path], is_library: bool = False) -> Module:
        parse = parse_bundled if is_library else parse_spec
        module = Module(source, folder, parse(source))
        diagnostics = Diagnostics()
        values: dict[str, Span] = {}
        functions: dict[str, Span] = {}
        programs: dict[str, Span] = {}
        players = set()
        for each in module.declarations:
            with diagnostics.collect(each):
                match each:
                    case tree.Import():
                        module.imports.append(self.load_import(each, folder, chain))
                        module.imports[-1].is_bundled |= each.bundled
                    case tree.Program():
                        declare(each.name, programs, frozenset())
                        module.programs[each.name.text] = each
                    case tree.Definition(kind="let", formals=tuple()):
                        declare(each.name, functions, frozenset())
                        module.functions[each.name.text] = each
                    case tree.Definition(kind="let" | "param"):
                        declare(each.name, values)
                        module.values[each.name.text] = each
                    case tree.Definition(kind="chance") | tree.Variable():
                        declare(each.name, values)
                    case tree.Actions() if each.name.text not in players:
                        players.add(each.name.text)
                        declare(each.name, values)
        diagnostics.raise_if_any()
        return module

    def load_import(self, declaration: tree.Import, folder: Path, chain: list[Path]) -> Module:
        name = declaration.name
        bundled = files.bundled_specs()
        if declaration.bundled and name.text not in bundled:
            hint = did_you_mean(name.text, bundled) or f'a file is imported as "{name.text}.game"'
            raise SpecError.at(name.span, f"there is no bundled library `{name.text}`", hint)
        path = files.input_path(bundled[name.text] if declaration.bundled else folder / name.text)
        key = path.resolve()
        if key in chain:
            cycle = [*chain[chain.index(key) :], key]
            names = comma_list([file.name for file in cycle], most=40)
            raise SpecError.at(name.span, "these files import each other", names.replace(", ", " → "))
        limits.require("imports", len(chain), "imports are nested {} deep")
        if key not in self.loaded:
            self.loaded[key] = self.load(files.read_source(path), path.parent, [*chain, key], declaration.bundled)
        return self.loaded[key]
