"""Generates programs whose draws follow a script, so that every way for the draws to fall can be tried in turn."""

from abc import ABC, abstractmethod

from gamelang.language.codegen.emitter import F64, Value
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import machine_type
from gamelang.language.ir.terms import Term


class Scripted(Statements, ABC):
    """A writer whose draws are not random. A *script* says, for each draw in turn, which of its outcomes to take.

    A subclass decides where the script is kept.
    """

    @abstractmethod
    def _next_in_script(self) -> tuple[Value, Value]:
        """Writes code that counts a draw. Returns the number of the draw, and which of its outcomes to take."""

    @abstractmethod
    def _record_draw(self, index: Value, ways: Value, chance: Value) -> None:
        """Writes code that records that draw `index` had `ways` outcomes, and the `chance` of the one taken."""

    def pick(self, count: Value) -> Value:
        """Returns the integer below `count` that the script names."""
        index, choice = self._next_in_script()
        self._record_draw(index, count, self.code.value(1.0) / count.to(F64))
        return choice

    def draw(self, term: Term) -> Value:
        """Returns the outcome of the term that the script names."""
        code = self.code
        index, choice = self._next_in_script()
        result = code.variable(code.value(0, machine_type(term.type)))
        chance = code.variable(0.0)
        ways = code.variable(0)

        def consider(value: Value, probability: Value) -> None:
            with code.if_(ways.value.equals(choice)):
                result.value = value
                chance.value = probability
            ways.value += 1

        self.outcomes(term, consider, code.value(1.0), sampling=True)
        self._record_draw(index, ways.value, chance.value)
        return result.value
