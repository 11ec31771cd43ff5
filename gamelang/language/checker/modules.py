"""Source files, their imports, and the names that each defines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import parse_spec
from gamelang.language.syntax.words import BUILT_IN_NAMES
from gamelang.support import files, limits
from gamelang.support.errors import Diagnostic, GamelangError, Source, Span, SpecError, comma_list, did_you_mean

_MOST_ERRORS = 20


@dataclass(eq=False)
class Module:
    source: Source
    folder: Path  # what its paths are relative to
    declarations: list[tree.Declaration]
    imports: list["Module"] = field(default_factory=list)
    values: dict[str, tree.Definition] = field(default_factory=dict)  # params, and lets that are not functions
    functions: dict[str, tree.Definition] = field(default_factory=dict)
    programs: dict[str, tree.Program] = field(default_factory=dict)

    def with_imports(self) -> list["Module"]:
        """This module, then all that it imports, nearest first. An earlier one's names hide a later one's."""
        found = [self]
        for module in found:
            found += [each for each in module.imports if each not in found]
        return found

    def nodes(self) -> Iterator[tree.Node]:
        return (node for declaration in self.declarations for node in declaration.descendants())

    def programs_in_scope(self) -> dict[str, tree.Program]:
        """Its own, then those that it imports and does not hide."""
        found: dict[str, tree.Program] = {}
        for module in self.with_imports():
            found |= {name: source for name, source in module.programs.items() if name not in found}
        return found


class Diagnostics:
    """Collects independent errors, so that they are reported together."""

    def __init__(self) -> None:
        self.found: dict[tuple[Span, str], Diagnostic] = {}

    def add(self, error: SpecError) -> None:
        self.found.update(((each.span, each.message), each) for each in error.diagnostics)

    @contextmanager
    def about(self, node: tree.Node) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            self.add(error)
        except GamelangError as error:
            self.add(SpecError.at(_place(node), str(error)))
        except RecursionError:
            self.add(SpecError.at(_place(node), "this depends on too long a chain of definitions"))

    def stop(self) -> None:
        if self.found:
            in_order = sorted(self.found.values(), key=lambda each: (each.span.source.name, each.span.start))
            raise SpecError(*in_order[:_MOST_ERRORS])


def _place(node: tree.Node) -> Span:
    return node.name.span if isinstance(node, tree.Declaration) else node.span


def declare(name: tree.Name, taken: dict[str, Span], reserved: frozenset[str] = BUILT_IN_NAMES) -> None:
    if name.text in reserved:
        raise SpecError.at(name.span, f"`{name.text}` is built in, so it cannot be a name", "choose another name")
    if name.text in taken:
        raise SpecError.at(name.span, f"`{name.text}` is declared twice", f"it is also on line {taken[name.text].line}")
    taken[name.text] = name.span


def load_module(source: Source, folder: Path) -> Module:
    return _Loader().module(source, folder, [Path(source.name).resolve()] if "\0" not in source.name else [])


class _Loader:
    def __init__(self) -> None:
        self.loaded: dict[Path, Module] = {}

    def module(self, source: Source, folder: Path, chain: list[Path]) -> Module:
        module = Module(source, folder, parse_spec(source))
        problems = Diagnostics()
        values: dict[str, Span] = {}
        functions: dict[str, Span] = {}
        programs: dict[str, Span] = {}
        players = set()
        for each in module.declarations:
            with problems.about(each):
                match each:
                    case tree.Import():
                        module.imports.append(self.imported(each, folder, chain))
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
        problems.stop()
        return module

    def imported(self, declaration: tree.Import, folder: Path, chain: list[Path]) -> Module:
        name, bundled = declaration.name, files.bundled_specs()
        if declaration.bundled and name.text not in bundled:
            hint = did_you_mean(name.text, bundled) or f'a file is imported as "{name.text}.game"'
            raise SpecError.at(name.span, f"there is no bundled library `{name.text}`", hint)
        path = files.input_path(bundled[name.text] if declaration.bundled else folder / name.text)
        key = path.resolve()
        if key in chain:
            circle = comma_list([each.name for each in [*chain[chain.index(key) :], key]], 40).replace(", ", " → ")
            raise SpecError.at(name.span, "these files import each other", circle)
        limits.require("imports", len(chain), "imports are nested {} deep")
        if key not in self.loaded:
            self.loaded[key] = self.module(files.read_source(path), path.parent, [*chain, key])
        return self.loaded[key]
