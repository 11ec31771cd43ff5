"""Finds the programs that only call another: an alias, or one with parameters such as `family f(k in 1..9) = g(k)`."""

from collections.abc import Sequence
from itertools import islice

from gamelang.language.checker.builtins import FUNCTIONS
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Member, Members
from gamelang.language.checker.modules import Module
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.syntax import tree
from gamelang.support.errors import SpecError

_BUILT_IN_STRATEGIES = ("uniform", "minimax", "dominate")


def alias_of(source: tree.Program, module: Module) -> tree.Node | None:
    """Returns the right side of a program that only names another, as in `strategy third = every(3)`; else None."""
    node = None if source.parameters else _sole_name_or_call(source, module)
    if node is None:
        return None
    return node if _name_in(node) in _BUILT_IN_STRATEGIES or _called(source, module, node) else None


def follow_calls(
    source: tree.Program, module: Module, seating: Seating, members: Sequence[Member]
) -> tuple[tree.Program, Module, list[Member]]:
    """Follows a program that only calls another to the one that does the work.

    Args:
        source: Any program.
        module: The file that declares it.
        seating: Where it plays.
        members: The arguments of each of its members.

    Returns:
        The program that is called in the end, its file, and the arguments that each member gives it.
    """
    resolver = ProgramResolver(seating)
    followed = []
    while (node := _sole_name_or_call(source, module)) and (called := _called(source, module, node)):
        if source in followed:
            raise SpecError.at(source.name.span, f"`{source.name.text}` is defined in terms of itself")
        followed.append(source)
        if source.player and resolver.seat_of(source.player) != seating.seat:
            raise SpecError.at(source.player.span, f"`{source.name.text}` is for `{source.player.text}`")
        target, target_module = called
        if (source.kind == "classifier") != (target.kind == "classifier"):
            raise SpecError.at(node.span, f"a {source.kind} cannot call the {target.kind} `{target.name.text}`")

        caller = Members(source, Scope(resolver, module))
        call = node if isinstance(node, tree.Call) else None
        target_scope = Scope(resolver, target_module)
        callees = [Members(target, target_scope, call, caller.scope_with(member)) for member in members]
        if callees[0].is_family:
            hint = "give a value for each of its parameters"
            raise SpecError.at(node.span, f"`{target.name.text}` is a family, and a call must name one member", hint)
        members = [member for callee in callees for member in islice(callee, 1)]
        source = target
        module = target_module
    return source, module, list(members)


def _sole_name_or_call(source: tree.Program, module: Module) -> tree.Name | tree.Call | None:
    """Returns the body after `=`, if it is a name or a call that no value, label or function explains."""
    body = source.members[0] if source.members else None
    if not (isinstance(body, tree.Definition) and body.kind == "="):
        return None
    modules = module.with_imports()
    match body.value:
        case tree.Name(text=name):
            model = [each for each in module.declarations if isinstance(each, tree.Actions | tree.Variable)]
            is_hidden = any(name in each.values for each in modules) or any(name in each.words() for each in model)
            is_hidden |= any(name == parameter.name.text for parameter in source.parameters)
        case tree.Call(function=tree.Name(text=name)):
            is_hidden = name in FUNCTIONS or any(name in each.functions for each in modules)
        case _:
            return None
    return None if is_hidden else body.value


def _name_in(node: tree.Name | tree.Call) -> str:
    return node.function.text if isinstance(node, tree.Call) else node.text


def _called(source: tree.Program, module: Module, node: tree.Name | tree.Call) -> tuple[tree.Program, Module] | None:
    """Returns the nearest program of that name, other than `source`, with its file."""
    for each in module.with_imports():
        program = each.programs.get(_name_in(node))
        if program not in (None, source):
            return program, each
    return None
