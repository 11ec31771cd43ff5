"""Takes each draw's outcome from a script, so that every way for a program's draws to fall can be tried."""

from abc import ABC, abstractmethod

from gamelang.language.codegen.emitter import F64, Value
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import machine_type
from gamelang.language.ir.terms import Term


class Scripted(Statements, ABC):
    @abstractmethod
    def _next_in_script(self) -> tuple[Value, Value]:
        """The number of this draw, and which of its outcomes to take."""

    @abstractmethod
    def _weigh(self, index: Value, ways: Value, chance: Value) -> None:
        """Notes how many outcomes a draw turned out to have, and the probability of the one taken."""

    def pick(self, count: Value) -> Value:
        index, choice = self._next_in_script()
        self._weigh(index, count, self.code.value(1.0) / count.to(F64))
        return choice

    def draw(self, term: Term) -> Value:
        code = self.code
        index, choice = self._next_in_script()
        result = code.variable(code.value(0, machine_type(term.type)))
        chance, ways = code.variable(0.0), code.variable(0)

        def consider(value: Value, share: Value) -> None:
            with code.if_(ways.value.equals(choice)):
                result.value, chance.value = value, share
            ways.value += 1

        self.outcomes(term, consider, code.value(1.0), sampling=True)
        self._weigh(index, ways.value, chance.value)
        return result.value
