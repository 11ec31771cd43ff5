"""Checks the programs that a spec declares, and its unused definitions.

They are checked against the compiled game. If the model has errors, a stand-in takes its place; and if even the
players' actions are unknown, they are searched only for unknown names.
"""

from itertools import islice

from gamelang.language.checker.automaton_warnings import missing_rules, unreachable_nodes
from gamelang.language.checker.calls import alias_of
from gamelang.language.checker.diagnostics import AlreadyReported, Diagnostics
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.members import Members
from gamelang.language.checker.modules import Module
from gamelang.language.checker.names import possible_game_names, unknown_names
from gamelang.language.checker.program_resolver import ProgramResolver, Seating
from gamelang.language.checker.programs import Program, check_program
from gamelang.language.checker.spec import ModelError, Spec
from gamelang.language.checker.stand_in import stand_in_game
from gamelang.language.syntax import tree
from gamelang.model.game import Game
from gamelang.support.errors import SpecError
from gamelang.support.recursion import deep_recursion


def check_declared(game: Game) -> None:
    """Checks that each program of a game's spec fits at least one seat, and adds any warnings to the spec.

    Raises:
        SpecError: With the mistakes in the programs, and the unknown names in lets that nothing uses.
    """
    module: Module = game.spec.module
    diagnostics = Diagnostics()
    with deep_recursion():
        resolver = ProgramResolver(Seating(game, 0))
        for source in module.programs.values():
            with diagnostics.collect(source):
                seats = [resolver.seat_of(source.player)] if source.player else [1, 0]
                has_all_arguments = all(parameter.over or parameter.default for parameter in source.parameters)
                if alias_of(source, module) is None and has_all_arguments:
                    seating = _fitting_seat(source, module, game, seats)
                    game.spec.warnings += missing_rules(source, module, seating)
                game.spec.warnings += unreachable_nodes(source)
    for definition in [*module.values.values(), *module.functions.values()]:
        for error in unknown_names(definition, module, {*resolver.names(), *resolver.labels, *resolver.failed}):
            diagnostics.add_if_elsewhere(error)
    diagnostics.raise_if_any()


def with_program_errors(model_error: SpecError, module: Module, spec: Spec | None) -> SpecError:
    """Returns the errors of a model together with those of its programs.

    Args:
        model_error: The model's errors.
        module: The spec's file.
        spec: The checked model, if the errors were found only on running it.
    """
    if not any(isinstance(declaration, tree.Actions) for declaration in module.declarations):
        return model_error  # this is a library, whose programs may use the labels of any game
    diagnostics = Diagnostics()
    diagnostics.add(model_error)

    spec = model_error.spec if isinstance(model_error, ModelError) else spec
    stand_in = stand_in_game(spec) if spec else None
    if stand_in:
        try:
            check_declared(stand_in)
        except SpecError as error:
            diagnostics.add_if_elsewhere(error)

    # The check of a declaration ends at a name that has failed, which would hide any misspelling after it.
    game_names = possible_game_names(module)
    for declaration in module.declarations:
        if isinstance(declaration, tree.Program) and alias_of(declaration, module):
            continue
        for unknown_name in unknown_names(declaration, module, game_names):
            diagnostics.add_if_elsewhere(unknown_name)
    return diagnostics.error()


def check_first_member(source: tree.Program, module: Module, seating: Seating, members: Members) -> Program:
    """Checks a program with the arguments of its first member. A family without one is an error."""
    first = list(islice(members, 1))
    if not first:
        raise SpecError.at(source.name.span, f"the family `{source.name.text}` has no members")
    return check_program(source, module, seating, first)


def _fitting_seat(source: tree.Program, module: Module, game: Game, seats: list[int]) -> Seating:
    """Returns the first of the seats in which the program has no mistakes. Raises if there is none."""
    errors = []
    for seat in seats:
        seating = Seating(game, seat)
        try:
            check_first_member(source, module, seating, Members(source, Scope(ProgramResolver(seating), module)))
        except AlreadyReported:
            raise
        except SpecError as error:
            errors.append(error)
        else:
            return seating
    # The seat that it was meant for is the one with the fewest errors, or else the one in which checking got further.
    raise max(errors, key=lambda error: (-len(error.diagnostics), error.diagnostics[0].span.start))
