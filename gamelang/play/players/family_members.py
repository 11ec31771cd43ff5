"""The members of a family as separate players that share one compilation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.ir.terms import Place, terms_of
from gamelang.play.engine.stage import Player, PlayerFactory, Stage
from gamelang.play.players.programs import ProgramFactory


def family_members(names: Sequence[str], family: Program) -> list[ProgramFactory]:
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


def sharing_code(members: Sequence[ProgramFactory], family: Program) -> list[PlayerFactory]:
    """Lets members that were checked apart play by their family's code, where they play the same by it.

    Args:
        members: The members, each checked by itself.
        family: The same members, checked together.
    """
    within_family = family_members([member.name for member in members], family)
    return [
        _SharingMember(apart.program, shared) if _play_alike(apart.program, family) else apart
        for apart, shared in zip(members, within_family, strict=True)
    ]


def _play_alike(member: Program, family: Program) -> bool:
    """Returns whether a member remembers all that its family does, and so is played in the same way."""
    return member.remembers == family.remembers and not family.draws and _layout(member) == _layout(family)


def _layout(program: Program) -> tuple[int, int, set[tuple[str, str, int, int]]]:
    """Returns the sizes of a program's memory, and where in it each thing that it reads is kept."""
    reads = {read for term in [program.output, *terms_of(program.update)] for read in term.reads}
    places = [read for read in reads if isinstance(read, Place) and read.area in ("shared", "memory")]
    return program.cells, program.shared_cells, {(each.name, each.area, each.base, each.size) for each in places}


class _SharingMember(ProgramFactory):
    """A member that is analysed as it was checked by itself, and plays by the code of its family."""

    def __init__(self, program: Program, within_family: ProgramFactory) -> None:
        super().__init__(within_family.name, program)
        self._within_family = within_family

    def bind(self, stage: Stage) -> Player:
        return self._within_family.bind(stage)

    def stationary(self) -> np.ndarray | None:
        return super().stationary() if self.program.remembers else self._within_family.stationary()
