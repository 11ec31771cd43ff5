"""The members of a family as separate players that share one compilation."""

from collections.abc import Sequence
from dataclasses import replace

from gamelang.language.checker.programs import Program
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players.programs import ProgramFactory


def family_members(names: Sequence[str], family: Program) -> list[PlayerFactory]:
    """Returns a factory for each member of a family.

    Args:
        names: The members' names.
        family: The checked program, with a row of `parameters` for each member.
    """
    programs = [replace(family, parameters=row[None]) for row in family.parameters]
    first = ProgramFactory(names[0], programs[0])
    others = [
        ProgramFactory(name, program, shares_code_with=first)
        for name, program in zip(names[1:], programs[1:], strict=True)
    ]
    return [first, *others]
