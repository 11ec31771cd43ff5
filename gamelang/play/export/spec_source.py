"""Rewrites a spec's text so that it describes the same game when it is saved somewhere else."""

import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from gamelang.formats import source
from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.model.game import Game


def spec_source(game: Game, folder: Path) -> tuple[str, list[str]]:
    """Returns the user's own text of a game, with the values that were set from outside written into it.

    Args:
        game: A game that was made from a spec.
        folder: Where the text will be saved. The paths in it are changed to lead from there.

    Returns:
        The text, and notes on the settings that it cannot hold.
    """
    module: Module = game.spec.module
    edits = [(node.span, _setting(module, node)) for node in module.declarations if _is_set(module, node)]
    for node in _paths(module):
        path = (module.folder / _text(node)).resolve()
        if path.is_relative_to(folder.resolve().parent):  # files that lie together are likely to move together
            path = Path(os.path.relpath(path, folder.resolve()))
        is_replaced = any(span.start <= node.span.start < span.end for span, _ in edits)
        if not is_replaced:
            edits.append((node.span, source.string(path.as_posix())))

    text = module.source.text
    for span, replacement in sorted(edits, key=lambda edit: -edit[0].start):
        text = text[: span.start] + replacement + text[span.end :]
    text = "\n\n".join([text.rstrip(), *source.objective(game)])
    notes = [
        f"`{node.name.text}` is a param of {each.source.name}, so give it with --set again when using the file"
        for each in module.with_imports()[1:]
        for node in each.declarations
        if isinstance(node, tree.Definition) and node.kind == "param" and _is_set(each, node)
    ]
    return text, notes


def _is_set(module: Module, node: tree.Declaration) -> bool:
    """Returns whether a declaration is to be rewritten: a param that was set from outside, or an objective."""
    if not isinstance(node, tree.Definition):
        return False
    return node.kind in OBJECTIVES or (node.kind == "param" and module.values[node.name.text] is not node)


def _setting(module: Module, node: tree.Declaration) -> str:
    """Returns the text that replaces a declaration. An objective is removed, since it is written at the end."""
    name = node.name.text
    return "" if name in OBJECTIVES else f"param {name} = {_expression(module.values[name].value)}"


def _expression(node: tree.Node) -> str:
    """Returns the source of a value that was set from outside."""
    if isinstance(node, tree.List):
        return f"[{', '.join(map(_expression, node.items))}]"
    if isinstance(node, tree.Literal):
        return _literal(node)
    return node.span.text


def _literal(node: tree.Literal) -> str:
    """Returns the source of a literal. A real is written as it was given, and not as the fraction that it is."""
    if isinstance(node.value, str):
        return source.string(node.value)
    if isinstance(node.value, Fraction) and Fraction(repr(float(node.value))) == node.value:
        return repr(float(node.value))
    return str(node.value).lower()


def _paths(module: Module) -> Iterator[tree.Node]:
    """Yields the nodes of the module's own text that name a file."""
    for node in module.nodes():
        if isinstance(node, tree.Import) and not node.bundled:
            yield node.name
        elif isinstance(node, tree.Call) and node.names_file:
            path = node.arguments[0]
            if isinstance(path, tree.Name) and path.text in module.values:
                path = module.values[path.text].value
            if isinstance(path, tree.Literal) and path.span.source is module.source:
                yield path


def _text(node: tree.Node) -> str:
    return node.text if isinstance(node, tree.Name) else str(getattr(node, "value", ""))
