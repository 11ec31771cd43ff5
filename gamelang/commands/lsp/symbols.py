"""Finds the declarations that are in scope at a place in a file, from its syntax alone.

So go to definition and completion work at once, and in a file that has errors.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gamelang.commands.lsp.document import Document
from gamelang.commands.lsp.sections import Section, sections
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import BUILT_IN_NAMES, RESERVED
from gamelang.support import files
from gamelang.support.errors import GamelangError

_SEARCH_SECONDS = 0.25  # in a huge file, the search for names stops after this long
_MOST_FILES = 50  # that are searched, through imports


@dataclass(frozen=True)
class Symbol:
    """A name, and the place that declares it.

    Attributes:
        name: The name.
        kind: What it is, such as "param", "function", "label" or "memory".
        document: The file that declares it.
        start: The index of the name in that file.
        declaration: The first and last index of what declares it.
    """

    name: str
    kind: str
    document: Document
    start: int
    declaration: tuple[int, int]


def resolve(document: Document, start: int, word: str) -> Symbol | None:
    """Returns what a word refers to, if a spec declares it. `start` is the word's index."""
    is_called = document.text[start + len(word) :].lstrip(" ").startswith("(")
    fallback = None
    for symbol in in_scope(document, start, word):
        if symbol.name != word:
            continue
        is_declared_here = symbol.document is document and symbol.start == start
        # Functions and programs have namespaces of their own.
        if is_declared_here or (symbol.kind != "program" and is_called == (symbol.kind == "function")):
            return symbol
        if symbol.kind == "program":
            fallback = fallback or symbol
    return fallback


def in_scope(document: Document, index: int, containing: str) -> Iterator[Symbol]:
    """Yields the names that are in scope at an index, nearest first.

    Args:
        document: The file.
        index: The place.
        containing: Text that the wanted names contain. Sections without it are not parsed.
    """
    here = next(section for section in reversed(sections(document.text)) if section.start <= index)
    before = [each for each in here.declarations if each.span.start <= index - here.start]
    if before:
        yield from _symbols(document, here, _local_names(before[-1], index - here.start))

    deadline = time.monotonic() + _SEARCH_SECONDS
    for file in _with_imports(document):
        candidates = [section for section in sections(file.text) if containing in section.text]
        for section in sorted(candidates, key=lambda section: not section.name.startswith(containing)):
            if time.monotonic() > deadline:
                return
            for declaration in section.declarations:
                yield from _symbols(file, section, _declared_names(declaration))


def imported_file(document: Document, index: int) -> Path | None:
    """Returns the file that is imported at an index, if any."""
    for section, declaration in _imports(document):
        if declaration.span.start <= index - section.start <= declaration.span.end:
            return _path_of(document, declaration)
    return None


# A name, its kind, and the node that declares it.
_Declared = tuple[tree.Name, str, tree.Node]


def _symbols(document: Document, section: Section, names: Iterable[_Declared]) -> Iterator[Symbol]:
    for name, kind, node in names:
        declaration = (section.start + node.span.start, section.start + node.span.end)
        yield Symbol(name.text, kind, document, section.start + name.span.start, declaration)


def _declared_names(node: tree.Node) -> Iterator[_Declared]:
    """Yields the names that a declaration adds to the file or the program that it is in."""
    match node:
        case tree.Definition(kind="let", formals=tuple()):
            yield node.name, "function", node
        case tree.Definition(kind="let" | "param" | "chance"):
            yield node.name, node.kind, node
        case tree.Program():
            yield node.name, "program", node
        case tree.AutomatonNode():
            yield node.name, "node", node
        case tree.Actions():
            yield node.name, "player", node
            yield from _labels(node.labels, node)
        case tree.Variable():
            yield node.name, "variable", node
            yield from _labels(node.domain or (), node)


def _labels(domain: Iterable[tree.Node], declaration: tree.Node) -> Iterator[_Declared]:
    """Yields the labels that a declaration lists. A named range among them looks the same, but a `let` comes first."""
    for item in domain:
        if isinstance(item, tree.Name) and item.text not in RESERVED:
            yield item, "label", declaration


def _local_names(declaration: tree.Declaration, index: int) -> list[_Declared]:
    """Returns the names that a declaration binds for the code at an index, innermost first."""
    names: list[_Declared] = []
    node: tree.Node | None = declaration
    while node:
        names += _bound_names(node, index)
        node = next((child for child in node.children() if _covers(child, index)), None)
    return [each for each in reversed(names) if each[0].text not in BUILT_IN_NAMES]


def _covers(node: tree.Node, index: int) -> bool:
    end = node.span.end
    if isinstance(node, tree.Update):  # whose span is its keyword alone
        end = max([end, *(statement.span.end for statement in node.body)])
        end = node.span.source.text.find("}", end)
    return node.span.start <= index <= end


def _bound_names(node: tree.Node, index: int) -> Iterator[_Declared]:
    """Yields the names that a node binds for the code at an index within it, in source order."""
    match node:
        case tree.Program():
            yield from ((each.name, "parameter", each) for each in node.parameters)
            for member in node.members:
                yield from _declared_names(member)
        case tree.Definition():
            yield from ((formal, "parameter", formal) for formal in node.formals or ())
            yield from _binders(node.indices)
        case tree.Variable():
            yield from _binders(node.indices)
        case tree.Generator():
            yield from _binders(binder for binder, _ in node.clauses)
        case tree.For():
            yield from _binders([node.binder])
            yield from _locals_before(node.body, index)
        case tree.Update() | tree.While():
            yield from _locals_before(node.body, index)
        case tree.If():
            blocks = [*(block for _, block in node.branches), node.otherwise]
            started = [block for block in blocks if block and block[0].span.start <= index]
            yield from _locals_before(started[-1] if started else (), index)


def _binders(binders: Iterable[tree.Binder]) -> Iterator[_Declared]:
    return ((binder.name, "index", binder) for binder in binders)


def _locals_before(block: tree.Block, index: int) -> Iterator[_Declared]:
    """Yields the `let`s of a block that are in force at an index. None is in force within its own value."""
    for statement in block:
        if isinstance(statement, tree.Local) and statement.span.start <= index and not _covers(statement.value, index):
            yield statement.name, "let", statement


def _with_imports(document: Document) -> Iterator[Document]:
    """Yields a file, and then those that it imports, nearest first. One that cannot be read is skipped."""
    found = [document]
    seen = {document.path}
    for file in found:
        yield file
        for _, declaration in _imports(file):
            path = _path_of(file, declaration)
            if path and path not in seen and len(found) < _MOST_FILES:
                seen.add(path)
                with suppress(GamelangError):
                    found.append(Document(path.as_uri(), path, files.read_source(path).text, document.codec))


def _imports(document: Document) -> Iterator[tuple[Section, tree.Import]]:
    for section in sections(document.text):
        if "import" in section.text:
            yield from ((section, each) for each in section.declarations if isinstance(each, tree.Import))


def _path_of(document: Document, declaration: tree.Import) -> Path | None:
    name = declaration.name.text
    if declaration.bundled:
        return files.bundled_specs().get(name)
    with suppress(OSError, ValueError):
        return (document.path.parent / name).resolve(strict=True)
    return None
