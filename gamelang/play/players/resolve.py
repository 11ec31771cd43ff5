"""Finds the program, and its arguments, that text such as `hedge(rate=0.1)`, `every[:8]` or `automata[17]` names.

`parse_request` reads the text, `resolve` looks up the name and follows aliases, and `select_members` lists the members
of a family. A name that no program has comes back as a `Request`, for `build.py` to find among the built-in players.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from gamelang.language.checker.calls import alias_of, follow_calls
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Member, Members, python_value
from gamelang.language.checker.modules import Module, load_module
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.checker.programs import Program, check_program
from gamelang.language.syntax import tree
from gamelang.language.syntax.parser import parse_argument
from gamelang.model.game import Game
from gamelang.play.players.families import FAMILIES, Family, pad_tables
from gamelang.support import files, limits
from gamelang.support.errors import SpecError, UsageError, comma_list

T = TypeVar("T")

LIBRARIES = ("learners", "families")

_other_libraries: ContextVar[Mapping[str, Module] | None] = ContextVar("libraries", default=None)


@dataclass(frozen=True)
class Request:
    """The name of a player, parsed.

    Attributes:
        text: What the user wrote.
        name: The name, with underscores for hyphens.
        call: The name with its arguments, if it has parentheses.
        part: The positions of the members that are wanted from a family, if it has brackets.
    """

    text: str
    name: str
    call: tree.Call | None
    part: range | None


@dataclass(frozen=True)
class ResolvedProgram:
    """The program that a request names.

    Attributes:
        source: Its syntax tree.
        module: The module that declares it.
        members: The arguments of its members, given the request's. A program that is not a family has one member.
    """

    source: tree.Program
    module: Module
    members: Members


@dataclass(frozen=True)
class Selection:
    """One program, with the members that were asked for.

    Attributes:
        source: The program's syntax tree.
        module: The module that declares it.
        names: Each member's name.
        members: Each member's arguments.
        is_family: Whether the request named a family, or part of one.
        countable: Whether these are only the first of infinitely many members.
    """

    source: tree.Program
    module: Module
    names: list[str]
    members: list[Member]
    is_family: bool
    countable: bool

    def checked(self, seating: Seating) -> Program:
        """Checks the program for one seat, with all these members together."""
        members = pad_tables(self.members) if self.module is library("families") else self.members
        return check_program(self.source, self.module, seating, members)

    def one_by_one(self) -> list["Selection"]:
        """Returns a selection for each member by itself."""
        return [
            replace(self, names=[name], members=[member]) for name, member in zip(self.names, self.members, strict=True)
        ]


def parse_request(text: str) -> Request:
    """Parses the name of a player, with any arguments and any choice of members.

    Raises:
        UsageError: If the text has another form.
    """
    with_underscores = re.sub(r"^[\w-]+", lambda name: name[0].replace("-", "_"), text.strip())
    try:
        request = _request_from_tree(text.strip(), parse_argument(with_underscores, "<argument>"))
    except SpecError as error:
        diagnostic = error.diagnostics[0]
        hint = "; for several, repeat the option" if diagnostic.span.text == "," else ""
        raise UsageError(f"cannot read `{text}`: {diagnostic.message}{hint}") from None
    if request is None:
        raise UsageError(f"cannot read `{text}`: expected a name, as in hedge, 'hedge(rate=0.1)' or 'every[:8]'")
    return request


def _request_from_tree(text: str, node: tree.Node) -> Request | None:
    part = None
    match node:
        case tree.FirstMembers():
            part = range(node.count)
            node = node.family
        case tree.Index(index=tree.Literal(value=int() as position)):
            part = range(position, position + 1)
            node = node.table

    if isinstance(node, tree.Call):
        return Request(text, node.function.text, node, part)
    if isinstance(node, tree.Name):
        return Request(text, node.text, None, part)
    return None


def library(name: str = "learners") -> Module:
    """Returns a bundled module of programs, which is one of LIBRARIES."""
    others = _other_libraries.get()
    return others[name] if others else _bundled_library(name)


@contextmanager
def using_libraries(modules: Mapping[str, Module]) -> Iterator[None]:
    """Makes `library` return these modules inside a `with` block, such as the copies that a saved agent has."""
    token = _other_libraries.set(modules)
    try:
        yield
    finally:
        _other_libraries.reset(token)


@cache
def _bundled_library(name: str) -> Module:
    path = files.bundled_specs()[name]
    return load_module(files.read_source(path), path.parent, is_library=True)


def modules_of(game: Game) -> list[Module]:
    """Returns the module of a game's spec, and then its imports. A game that has no spec has none."""
    return game.spec.module.with_imports() if game.spec else []


def programs_of(game: Game) -> dict[str, tree.Program]:
    """Returns the programs that a game's spec declares or imports, by name."""
    return game.spec.module.programs_in_scope() if game.spec else {}


def resolve(game: Game, seat: int, request: Request) -> ResolvedProgram | Request:
    """Looks up a request in the spec, its imports and the bundled learners, and follows any aliases.

    Returns:
        The program or, if there is none, the request that the aliases lead to, which may name a built-in.
    """
    for module in [*modules_of(game), library()]:
        if request.name in module.programs:
            return _follow_aliases(game, seat, request, module, followed=[])
    return request


def _follow_aliases(
    game: Game, seat: int, request: Request, module: Module, followed: list[tree.Program]
) -> ResolvedProgram | Request:
    """Resolves a request whose name `module` declares. `followed` holds the aliases that led here."""
    source = module.programs[request.name]
    resolver = ProgramResolver(Seating(game, seat))
    target = alias_of(source, module)
    if target is None:
        return ResolvedProgram(source, module, Members(source, Scope(resolver, module), request.call))

    if source in followed:
        raise SpecError.at(source.name.span, f"`{source.name.text}` is defined in terms of itself")
    if source.player and resolver.seat_of(source.player) != seat:
        raise SpecError.at(source.player.span, f"`{source.name.text}` is for `{source.player.text}`")

    inner = _request_from_tree(request.text, target)
    assert inner is not None
    inner = replace(inner, call=_merge_arguments(inner.call, request.call), part=request.part)
    for candidate in module.with_imports():
        if candidate.programs.get(inner.name) not in (None, source):
            return _follow_aliases(game, seat, inner, candidate, [*followed, source])
    return inner


def _merge_arguments(alias: tree.Call | None, given: tree.Call | None) -> tree.Call | None:
    """Adds the user's arguments to an alias's. A named argument of the user's replaces the alias's."""
    if alias is None or given is None:
        return alias or given
    named = {name.text: (name, node) for name, node in [*alias.named, *given.named]}
    return replace(given, arguments=(*alias.arguments, *given.arguments), named=tuple(named.values()))


def select_members(game: Game, seat: int, request: Request, enough: int | None = None) -> Selection | Request:
    """Resolves a request among the programs and the built-in families, and lists the members that it asks for.

    Args:
        game: The game to be played.
        seat: 0 for P1, 1 for P2.
        request: What to look up.
        enough: How many members to take if the request is for a whole countable family. None refuses such a request.

    Returns:
        The members or, if the request names neither a program nor a family, the request that any aliases lead to.
    """
    found = resolve(game, seat, request)
    if isinstance(found, ResolvedProgram):
        family = _as_family(found)
        module = found.module
        source = found.source
    elif found.name in FAMILIES:
        family = call_built_in(FAMILIES[found.name], game, seat, found, leading=(game, seat))
        module = library("families")
        source = module.programs[family.program]
    else:
        return found

    countable = family.size is None and request.part is None
    members = _list_members(family, request, range(enough) if countable and enough else request.part)
    names = [
        family.name(position, member) if family.is_family else request.text for position, member in members.items()
    ]
    source, module, arguments = follow_calls(source, module, Seating(game, seat), list(members.values()))
    return Selection(source, module, names, arguments, family.is_family, countable)


def _as_family(program: ResolvedProgram) -> Family:
    members = program.members
    return Family(
        program=program.source.name.text,
        members=lambda: members,
        name=lambda _, member: members.name(member),
        size=None if members.countable else members.least_size,
        is_family=members.is_family,
    )


def _list_members(family: Family, request: Request, part: range | None) -> dict[int, Member]:
    """Returns the members at the positions `part`, or else all of them, by position, if they are within the limits."""
    name = re.sub(r"\s*\[[^][]*\]$", "", request.text)  # without any brackets at the end
    way_forward = f"or take the first few, as in '{name}[:100]'"
    if part is not None:
        limits.require("members", part.stop, f"`{request.text}` goes through {{}} members")
    elif family.size is None:
        raise UsageError(f"`{name}` has infinitely many members; take the first few, as in '{name}[:8]'")
    else:
        limits.require("members", family.size(), f"`{name}` {family.size_phrase}", way_forward)

    wanted = range(limits.limit("members") + 1) if part is None else part
    members = {}
    cells = 0
    for position, member in islice(enumerate(family.members()), wanted.start, wanted.stop):
        members[position] = member
        cells += sum(len(argument) if isinstance(argument, tuple) else 1 for argument in member)
        limits.require("memory", cells, f"the members of `{name}` need at least {{}} memory cells", way_forward)

    limits.require("members", len(members), f"`{name}` has at least {{}} members", way_forward)
    if not members:
        raise UsageError(f"`{name}` has no member at position {wanted.start}" if part else f"`{request.text}` is empty")
    return members


def call_built_in(make: Callable[..., T], game: Game, seat: int, request: Request, leading: Sequence[object]) -> T:
    """Calls the function of a built-in player or family with the arguments `leading`, and then the request's.

    The request's arguments are constant expressions, which may use the names of the game's spec.

    Raises:
        UsageError: If the function does not take those arguments.
    """
    module = (modules_of(game) or [library()])[0]
    scope = Scope(ProgramResolver(Seating(game, seat)), module)

    def evaluate(node: tree.Node) -> Any:
        value = python_value(scope.value(node), scope, node.span)
        return float(value) if isinstance(value, Fraction) else value

    positional = [evaluate(node) for node in request.call.arguments] if request.call else []
    named = {name.text: evaluate(node) for name, node in request.call.named} if request.call else {}
    signature = inspect.signature(make)
    try:
        bound = signature.bind(*leading, *positional, **named)
    except TypeError:
        takes = comma_list(list(signature.parameters)[len(leading) :]) or "no arguments"
        raise UsageError(f"cannot make `{request.text}`: it takes {takes}") from None
    return make(*bound.args, **bound.kwargs)
