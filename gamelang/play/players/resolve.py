"""Finds the programs that text such as `hedge(rate=0.1)`, `every[:8]` or `automata[17]` names."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from gamelang.language.checker.declared import alias_of
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Member, Members, python_value
from gamelang.language.checker.modules import Module, load_module
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.checker.programs import Program, check_program
from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import parse_argument
from gamelang.model.game import Game
from gamelang.play.players.families import FAMILIES, Family, padded
from gamelang.support import files, limits
from gamelang.support.errors import SpecError, UsageError, comma_list

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    text: str  # as the user wrote it
    name: str  # with underscores for hyphens
    call: tree.Call | None
    part: range | None  # the positions of the members wanted from a family


@dataclass(frozen=True)
class ResolvedProgram:
    source: tree.Program
    module: Module
    members: Members


@dataclass(frozen=True)
class Selection:
    """One program, with the arguments of each member that was asked for."""

    source: tree.Program
    module: Module
    names: list[str]
    members: list[Member]
    is_family: bool
    countable: bool  # these are only the first of infinitely many

    def checked(self, seating: Seating) -> Program:
        members = self.members
        if self.module is library("families"):
            members = padded(members)
        return check_program(self.source, self.module, seating, members)

    def one_by_one(self) -> list["Selection"]:
        return [
            replace(self, names=[name], members=[each]) for name, each in zip(self.names, self.members, strict=True)
        ]


def parse_request(text: str) -> Request:
    spelt = re.sub(r"^[\w-]+", lambda head: head[0].replace("-", "_"), text.strip())
    try:
        request = _request(text.strip(), parse_argument(spelt, "<argument>"))
    except SpecError as error:
        hint = "; for several, repeat the option" if error.diagnostics[0].span.text == "," else ""
        raise UsageError(f"cannot read `{text}`: {error.diagnostics[0].message}{hint}") from None
    if request is None:
        raise UsageError(f"cannot read `{text}`: expected a name, as in hedge, 'hedge(rate=0.1)' or 'every[:8]'")
    return request


def _request(text: str, node: tree.Node) -> Request | None:
    part = None
    match node:
        case tree.FirstMembers():
            part, node = range(node.count), node.family
        case tree.Index(index=tree.Literal(value=int() as position)):
            node, part = node.table, range(position, position + 1)
    if isinstance(node, tree.Call):
        return Request(text, node.function.text, node, part)
    return Request(text, node.text, None, part) if isinstance(node, tree.Name) else None


@cache
def library(name: str = "learners") -> Module:
    """Built-in programs that are written in .game."""
    path = files.bundled_specs()[name]
    return load_module(files.read_source(path), path.parent)


def modules_of(game: Game) -> list[Module]:
    return game.spec.module.with_imports() if game.spec else []


def programs_of(game: Game) -> dict[str, tree.Program]:
    return game.spec.module.programs_in_scope() if game.spec else {}


def resolve(game: Game, seat: int, request: Request) -> ResolvedProgram | Request:
    """A program of the spec or the library; else the request, followed through any aliases, for a built-in."""
    for module in [*modules_of(game), library()]:
        if source := module.programs.get(request.name):
            return _found(game, seat, request, source, module, [])
    return request


def _found(
    game: Game, seat: int, request: Request, source: tree.Program, module: Module, followed: list[tree.Program]
) -> ResolvedProgram | Request:
    world = ProgramResolver(Seating(game, seat))
    if (target := alias_of(source, module)) is None:
        return ResolvedProgram(source, module, Members(source, Scope(world, module), request.call))
    if source in followed:
        raise SpecError.at(source.name.span, f"`{source.name.text}` is defined in terms of itself")
    if source.player and world.seat_of(source.player) != seat:
        raise SpecError.at(source.player.span, f"`{source.name.text}` is for `{source.player.text}`")
    inner = _request(request.text, target)
    assert inner is not None
    inner = replace(inner, call=_joined(inner.call, request.call), part=request.part)
    for home in module.with_imports():
        if home.programs.get(inner.name) not in (None, source):
            return _found(game, seat, inner, home.programs[inner.name], home, [*followed, source])
    return inner


def _joined(alias: tree.Call | None, given: tree.Call | None) -> tree.Call | None:
    """An alias's arguments, with the user's added; a named one replaces the alias's."""
    if alias is None or given is None:
        return alias or given
    named = {name.text: (name, node) for name, node in [*alias.named, *given.named]}
    return replace(given, arguments=(*alias.arguments, *given.arguments), named=tuple(named.values()))


def select_members(game: Game, seat: int, request: Request, enough: int | None = None) -> Selection | Request:
    """As `resolved`, but with the built-in families too. Of a whole countable family it takes `enough` members."""
    found = resolve(game, seat, request)
    if isinstance(found, ResolvedProgram):
        source, module, members = found.source, found.module, found.members
        size = None if members.countable else members.least_size
        family = Family(source.name.text, lambda: members, lambda _, each: members.name(each), size, members.is_family)
    elif found.name in FAMILIES:
        family, module = called(FAMILIES[found.name], game, seat, found, game, seat), library("families")
        source = module.programs[family.program]
    else:
        return found
    countable = family.size is None and request.part is None
    numbered = _listed(family, request, range(enough) if countable and enough else request.part)
    names = [family.name(*each) if family.is_family else request.text for each in numbered]
    return Selection(source, module, names, [member for _, member in numbered], family.is_family, countable)


def _listed(family: Family, request: Request, part: range | None) -> list[tuple[int, Member]]:
    name = re.sub(r"\s*\[[^][]*\]$", "", request.text)
    way_forward = f"or take the first few, as in '{name}[:100]'"
    if part is not None:
        limits.require("members", part.stop, f"`{request.text}` goes through {{}} members")
    elif family.size is None:
        raise UsageError(f"`{name}` has infinitely many members; take the first few, as in '{name}[:8]'")
    else:
        limits.require("members", family.size(), f"`{name}` {family.sized_as}", way_forward)
    wanted = range(limits.limit("members") + 1) if part is None else part
    listed, entries = [], 0
    for position, member in islice(enumerate(family.members()), wanted.start, wanted.stop):
        listed.append((position, member))
        entries += sum(len(each) if isinstance(each, tuple) else 1 for each in member)
        limits.require("memory", entries, f"the members of `{name}` need at least {{}} memory cells", way_forward)
    limits.require("members", len(listed), f"`{name}` has at least {{}} members", way_forward)
    if not listed:
        raise UsageError(f"`{name}` has no member at position {wanted.start}" if part else f"`{request.text}` is empty")
    return listed


def called(make: Callable[..., T], game: Game, seat: int, request: Request, *first: object) -> T:
    """Calls a built-in with `first`, and then the request's arguments."""
    scope = Scope(ProgramResolver(Seating(game, seat)), (modules_of(game) or [library()])[0])

    def value(node: tree.Node) -> Any:
        given = python_value(scope.value(node), scope, node.span)
        return float(given) if isinstance(given, Fraction) else given

    arguments = [value(node) for node in request.call.arguments] if request.call else []
    named = {name.text: value(node) for name, node in request.call.named} if request.call else {}
    try:
        bound = inspect.signature(make).bind(*first, *arguments, **named)
    except TypeError:
        takes = comma_list(list(inspect.signature(make).parameters)[len(first) :]) or "no arguments"
        raise UsageError(f"cannot make `{request.text}`: it takes {takes}") from None
    return make(*bound.args, **bound.kwargs)
