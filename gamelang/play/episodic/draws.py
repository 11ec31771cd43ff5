"""Enumerates a program's random draws, by compiling it to take their results from a script."""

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
UNSCRIPTED = -(2**62)  # as `Script.drawn`, it allows any number of draws, whose results do not matter


class Script(NamedTuple):
    """The results that a program's next draws will have, and what the program reports back about each draw."""

    drawn: I1  # one entry: how many draws have been made
    script: I1  # [draw]: which of its results to take
    ways: I1  # [draw]: how many results it turned out to have
    odds: F1  # [draw]: the probability of the result taken

    @classmethod
    def blank(cls) -> "Script":
        """Returns the script that takes the first result of every draw."""
        return cls(
            drawn=np.zeros(1, np.int64),
            script=np.zeros(_MOST_DRAWS, np.int64),
            ways=np.zeros(_MOST_DRAWS, np.int64),
            odds=np.zeros(_MOST_DRAWS),
        )


class _FromScript(Scripted):
    """Generates code whose draws read and write the arrays of a `Script`."""

    def _next_in_script(self) -> tuple[Value, Value]:
        drawn = self.code.array("drawn")
        index = drawn[0]
        too_many = f"this makes more than {_MOST_DRAWS} draws at once, which is too many to follow exactly"
        self.code.fail_if(index >= _MOST_DRAWS, message(self.span, too_many))
        drawn[0] = index + 1
        index = self.code.select(index < 0, 0, index)
        return index, self.code.array("script")[index]

    def _record_draw(self, index: Value, ways: Value, chance: Value) -> None:
        self.code.array("ways")[index] = ways
        self.code.array("odds", F64)[index] = chance


def compile_scripted(program: Program, script: Script) -> CompiledCode:
    """Compiles a program so that it takes the results of its draws from `script`."""
    compiled = compile_program(program, writer=_FromScript)
    arrays = script._asdict()
    arguments = [arrays.get(each, each) if isinstance(each, str) else each for each in compiled.arguments]
    return replace(compiled, arguments=arguments)


@kernel
def advance(drawn: I1, script: I1, ways: I1, odds: F1) -> tuple[float, bool]:
    """Moves a `Script`, given by its fields, to the next sequence of results, as an odometer would.

    Returns:
        The probability of the sequence that has just run, and whether there is another.
    """
    chance = 1.0
    for index in range(drawn[0]):
        chance *= odds[index]

    last = drawn[0] - 1
    drawn[0] = 0
    while last >= 0 and script[last] + 1 >= ways[last]:
        script[last] = 0
        last -= 1
    if last >= 0:
        script[last] += 1
    return chance, last >= 0
