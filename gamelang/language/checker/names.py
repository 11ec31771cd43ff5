"""Finds unknown names by reading the source alone, for code that cannot be checked in full.

That is a `let` that nothing uses, and every program of a spec whose model has errors. The search ignores scopes and
types, so it may miss a mistake, but what it reports is one.
"""

from collections.abc import Collection, Iterable

from gamelang.language.checker.builtins import FUNCTIONS
from gamelang.language.checker.expressions import PROGRAM_FUNCTIONS, advice_on_name
from gamelang.language.checker.modules import Module
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import RESERVED
from gamelang.model.game import PASS
from gamelang.support.errors import SpecError, did_you_mean


def unknown_names(declaration: tree.Declaration, module: Module, game_names: Collection[str]) -> list[SpecError]:
    """Returns an error for the first use of each name that nothing declares.

    Args:
        declaration: A program or a definition.
        module: The file that declares it.
        game_names: The game's players, variables and labels.
    """
    nodes = list(declaration.descendants())
    values = {*RESERVED, *game_names, *_local_names(nodes)}
    functions = {*FUNCTIONS, *PROGRAM_FUNCTIONS, "next"}
    for visible in module.with_imports():
        values.update(visible.values)
        functions.update(visible.functions, visible.programs)
    called = {node.function for node in nodes if isinstance(node, tree.Call)}
    # The word after `each`, and the name of an argument, refer to no declaration.
    ignored = {node.each for node in nodes if isinstance(node, tree.Variable)}
    ignored.update(name for node in nodes if isinstance(node, tree.Call) for name, _ in node.named)

    errors = {}
    names = [node for node in nodes if isinstance(node, tree.Name) and node not in ignored]
    for name in sorted(names, key=lambda name: name.span.start):
        if name.text in values or name.text in functions or name.text in errors:
            continue
        if name in called:
            error = SpecError.at(name.span, f"unknown function `{name.text}`", did_you_mean(name.text, functions))
        else:
            error = SpecError.at(name.span, f"unknown name `{name.text}`", advice_on_name(name, values))
        errors[name.text] = error
    return list(errors.values())


def possible_game_names(module: Module) -> set[str]:
    """Returns every name that may be a player, a variable or a label once the errors of a model are mended."""
    names = {PASS, "nature"}
    for declaration in module.declarations:
        match declaration:
            case tree.Actions(labels=labels) | tree.Variable(domain=tuple() as labels):
                names.add(declaration.name.text)
                names.update(_words_in(labels))
            case tree.Definition(kind="chance"):
                names.add(declaration.name.text)
            case tree.Definition(kind="signal"):
                names.update(declaration.words())
    # A quoted label can be used without its quotes, and may reach a signal through any `let`.
    for visible in module.with_imports():
        names.update(
            node.value for node in visible.nodes() if isinstance(node, tree.Literal) and isinstance(node.value, str)
        )
    return names


def _local_names(nodes: list[tree.Node]) -> set[str]:
    """Returns the names and the labels that these nodes declare."""
    names = set()
    for node in nodes:
        if isinstance(node, tree.Declaration | tree.Binder | tree.Local):
            names.add(node.name.text)
        match node:
            case tree.Definition(formals=tuple() as formals):
                names.update(_words_in(formals))
            case tree.Variable(domain=tuple() as domain):
                names.update(label.text for label in domain if isinstance(label, tree.Name))
            case tree.Program(kind="classifier"):
                names.update(_words_in(_categories_of(node)))
    return names


def _categories_of(classifier: tree.Program) -> Iterable[tree.Node]:
    """Yields the names in a classifier's output, any of which may be a new label. Functions are left out."""
    for part in classifier.members:
        if isinstance(part, tree.AutomatonNode):
            nodes = list(part.plays.descendants())
        elif isinstance(part, tree.Definition) and part.kind != "let":
            nodes = list(part.value.descendants())
        else:
            continue
        called = {node.function for node in nodes if isinstance(node, tree.Call)}
        yield from (node for node in nodes if isinstance(node, tree.Name) and node not in called)


def _words_in(nodes: Iterable[tree.Node]) -> set[str]:
    return {word for node in nodes for word in node.words()}
