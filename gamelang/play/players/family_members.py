"""The members of a family as separate entrants that share one compilation."""

from collections.abc import Sequence
from dataclasses import replace

from gamelang.language.checker.programs import Program
from gamelang.language.codegen.native import CompiledCode
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players.programs import ProgramFactory


def family_members(names: Sequence[str], together: Program) -> list[PlayerFactory]:
    programs = [replace(together, parameters=row[None]) for row in together.parameters]
    eldest = ProgramFactory(names[0], programs[0])
    return [eldest, *(_Sibling(name, each, eldest) for name, each in zip(names[1:], programs[1:], strict=True))]


class _Sibling(ProgramFactory):
    def __init__(self, name: str, program: Program, eldest: ProgramFactory) -> None:
        super().__init__(name, program)
        self.eldest = eldest

    @property
    def compiled(self) -> CompiledCode:
        return self.eldest.compiled
