"""Finds which seats each program of a spec fits, and whether it is stationary, a finite automaton or general."""

from gamelang.commands.check.result import ProgramFacts
from gamelang.language.checker.declared import check_first_member
from gamelang.language.checker.program_resolver import Seating
from gamelang.language.syntax import tree
from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import is_reactive
from gamelang.play.players import build
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.resolve import ResolvedProgram, modules_of, parse_request, resolve
from gamelang.support import limits
from gamelang.support.errors import Diagnostic, SpecError

_MOST_MEMBERS_COUNTED = 100_000


def describe_programs(game: Game) -> list[ProgramFacts]:
    """Describes the programs that a spec declares or imports. An imported one that fits neither seat is left out.

    Raises:
        SpecError: With the mistakes in all of the spec's own programs.
    """
    sources: dict[str, tree.Program] = {}
    for module in reversed(modules_of(game)):
        sources.update(module.programs)

    programs = []
    diagnostics: list[Diagnostic] = []
    for source in sources.values():
        try:
            programs.append(_describe(game, source))
        except SpecError as error:
            diagnostics += error.diagnostics
    if diagnostics:
        raise SpecError(*diagnostics)
    return [program for program in programs if program.players]


def _describe(game: Game, source: tree.Program) -> ProgramFacts:
    """Describes one program. It is classified as P2 if it fits that seat, and otherwise as P1."""
    name = source.name.text
    needs_arguments = not all(parameter.over or parameter.default for parameter in source.parameters)
    if needs_arguments:
        players = [source.player.text] if source.player else list(game.players)
        return ProgramFacts(name, source.kind, players)

    factories: dict[int, PlayerFactory] = {}  # by seat
    members = None
    seating_errors: list[SpecError] = []
    for seat in (0, 1):
        try:
            factories[seat], members = _first_member_and_size(game, name, seat)
        except SpecError as error:
            seating_errors.append(error)

    running_errors: list[SpecError] = []
    for seat in sorted(factories, reverse=True):
        try:
            category, nodes = _classify(factories[seat], source)
        except SpecError as error:
            running_errors.append(error)
            del factories[seat]
            continue
        if seat == 1 and 0 in factories and not build.is_playable(factories[0]):
            del factories[0]
        return ProgramFacts(
            name=name,
            kind=source.kind,
            players=[game.players[each] for each in factories],
            category=category,
            nodes=nodes,
            reactive=is_reactive(game, factories[seat], seat),
            members=members,
        )

    is_imported = game.spec.module.programs.get(name) is not source
    if is_imported:
        return ProgramFacts(name, source.kind, players=[])
    raise (running_errors or seating_errors)[0]


def _first_member_and_size(game: Game, name: str, seat: int) -> tuple[PlayerFactory, int | str | None]:
    """Returns a family's first member and its number of members, or a single program and None."""
    program = resolve(game, seat, parse_request(name))
    if not isinstance(program, ResolvedProgram):
        return build.player_factory(game, name, seat), None

    members = program.members
    first = check_first_member(program.source, program.module, Seating(game, seat), members)
    factory = ProgramFactory(name, first)
    if members.countable:
        return factory, "countable"
    if not members.is_family:
        return factory, None
    return factory, members.size(_MOST_MEMBERS_COUNTED) or f"more than {limits.format_count(_MOST_MEMBERS_COUNTED)}"


def _classify(factory: PlayerFactory, source: tree.Program) -> tuple[str | None, int | None]:
    """Returns a program's category and the number of nodes in its automaton, by trying to tabulate it."""
    if source.kind == "classifier":
        return None, None
    if factory.stationary() is not None:
        return "stationary", 1
    controller = factory.controller()
    if controller:
        return "finite", controller.nodes
    return "general", None
