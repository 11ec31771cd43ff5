"""Checks a spec's own programs and unused definitions, once its game is compiled."""

from itertools import islice

from gamelang.language.checker.automaton_warnings import missing_rules, unreachable_nodes
from gamelang.language.checker.builtins import FUNCTIONS
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Members
from gamelang.language.checker.modules import Diagnostics, Module
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.checker.programs import Program, check_program
from gamelang.language.checker.resolver import deep_recursion
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import RESERVED
from gamelang.model.game import Game
from gamelang.support.errors import SpecError, did_you_mean

_BUILT_IN_STRATEGIES = ("uniform", "minimax", "dominate")


def check_declared(game: Game) -> None:
    """Each program must make sense in at least one seat."""
    module: Module = game.spec.module
    problems = Diagnostics()
    with deep_recursion():
        world = ProgramResolver(Seating(game, 0))
        for source in module.programs.values():
            with problems.about(source):
                if source.player:
                    world.seat_of(source.player)
                if alias_of(source, module) is None and all(each.over or each.default for each in source.parameters):
                    seating = _fitting_seat(source, module, game)
                    game.spec.warnings += missing_rules(source, module, seating)
                game.spec.warnings += unreachable_nodes(source)
        for definition in [*module.values.values(), *module.functions.values()]:
            with problems.about(definition):
                _check_names(definition, module, world)
    problems.stop()


def check_first_member(source: tree.Program, module: Module, seating: Seating, members: Members) -> Program:
    first = list(islice(members, 1))
    if not first:
        raise SpecError.at(source.name.span, f"the family `{source.name.text}` has no members")
    return check_program(source, module, seating, first)


def _fitting_seat(source: tree.Program, module: Module, game: Game) -> Seating:
    """A seat in which the program makes sense, P2's if both do. Raises if there is none."""
    errors = []
    for seat in [ProgramResolver(Seating(game, 0)).seat_of(source.player)] if source.player else (1, 0):
        seating = Seating(game, seat)
        try:
            check_first_member(source, module, seating, Members(source, Scope(ProgramResolver(seating), module)))
        except SpecError as error:
            errors.append(error)
        else:
            return seating
    # The seat that it was meant for is the one in which checking got further.
    raise max(errors, key=lambda error: (-len(error.diagnostics), error.diagnostics[0].span.start))


def alias_of(source: tree.Program, module: Module) -> tree.Node | None:
    """The right side of `strategy third = every(3)`, which gives another program a name."""
    body = source.members[0] if source.members and not source.parameters else None
    if not (isinstance(body, tree.Definition) and body.kind == "="):
        return None
    modules = module.with_imports()
    match body.value:
        case tree.Name(text=name):
            taken = any(name in each.values for each in modules) or any(
                name in declaration.words()
                for declaration in module.declarations
                if isinstance(declaration, tree.Actions | tree.Variable)
            )
        case tree.Call(function=tree.Name(text=name)):
            taken = name in FUNCTIONS or any(name in each.functions for each in modules)
        case _:
            return None
    is_program = name in _BUILT_IN_STRATEGIES or any(each.programs.get(name) not in (None, source) for each in modules)
    return body.value if is_program and not taken else None


def _check_names(definition: tree.Definition, module: Module, world: ProgramResolver) -> None:
    """A `let` is checked in full where it is used. This finds the misspelt names in one that is not."""
    nodes = list(definition.descendants())
    known = {definition.name.text, *RESERVED, *FUNCTIONS, *world.functions, *world.names(), *world.labels}
    known.update(each.text for each in definition.formals or ())
    known.update(each.name.text for each in nodes if isinstance(each, tree.Binder))
    unknown = [each for each in nodes if isinstance(each, tree.Name) and each.text not in known]
    tables = [table for each in module.with_imports() for table in (each.values, each.functions)]
    for name in sorted(unknown, key=lambda each: each.span.start):
        if not any(name.text in table for table in tables):
            raise SpecError.at(name.span, f"unknown name `{name.text}`", did_you_mean(name.text, known.union(*tables)))
