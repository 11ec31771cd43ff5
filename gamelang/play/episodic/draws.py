"""Runs a program with its draws taken from a script, so that every way for them to fall can be tried."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamelang.language.checker.programs import Program
from gamelang.language.codegen.emitter import F64, Value
from gamelang.language.codegen.native import CompiledCode
from gamelang.language.codegen.program import compile_program
from gamelang.language.codegen.scripted import Scripted
from gamelang.language.codegen.values import message
from gamelang.support.jit import F1, I1, kernel

_MOST_DRAWS = 1024
UNSCRIPTED = -(2**62)  # as `Script.drawn`, it allows any number of draws, whose outcomes do not matter


class Script(NamedTuple):
    drawn: I1  # one entry: how many draws have been made
    script: I1  # [draw]: which of its outcomes to take
    ways: I1  # [draw]: how many it turned out to have
    odds: F1  # [draw]: the probability of the one taken

    @classmethod
    def blank(cls) -> "Script":
        drawn, script, ways = (np.zeros(size, np.int64) for size in (1, _MOST_DRAWS, _MOST_DRAWS))
        return cls(drawn, script, ways, np.zeros(_MOST_DRAWS))


class _FromScript(Scripted):
    def _next_in_script(self) -> tuple[Value, Value]:
        drawn = self.code.array("drawn")
        too_many = f"this makes more than {_MOST_DRAWS} draws at once, which is too many to follow exactly"
        self.code.fail_if((index := drawn[0]) >= _MOST_DRAWS, message(self.span, too_many))
        drawn[0] = index + 1
        index = self.code.select(index < 0, 0, index)
        return index, self.code.array("script")[index]

    def _weigh(self, index: Value, ways: Value, chance: Value) -> None:
        self.code.array("ways")[index], self.code.array("odds", F64)[index] = ways, chance


def scripted(program: Program, script: Script) -> CompiledCode:
    """A compilation that draws from the script."""
    compiled, arrays = compile_program(program, writer=_FromScript), script._asdict()
    arguments = [arrays.get(each, each) if isinstance(each, str) else each for each in compiled.arguments]
    return replace(compiled, arguments=arguments)


@kernel
def advance(drawn: I1, script: I1, ways: I1, odds: F1) -> tuple[float, bool]:
    """Gives the probability of the script that has just run, and whether there is another, which it then sets up."""
    chance, last = 1.0, drawn[0] - 1
    for index in range(drawn[0]):
        chance *= odds[index]
    drawn[0] = 0
    while last >= 0 and script[last] + 1 >= ways[last]:
        script[last] = 0
        last -= 1
    if last >= 0:
        script[last] += 1
    return chance, last >= 0
