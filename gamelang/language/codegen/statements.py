"""Generates the code of statements: assignments, loops and branches."""

from functools import partial

from llvmlite import ir

from gamelang.language.codegen.continuous import ContinuousDraws
from gamelang.language.codegen.emitter import Value
from gamelang.language.codegen.unit import machine_type
from gamelang.language.ir import terms
from gamelang.language.ir.terms import Block, Term
from gamelang.language.ir.types import REAL

_SLOW_OPERATIONS = ("/", "**", "sqrt", "exp", "log", "sin", "cos")


class Statements(ContinuousDraws):
    """Extends `ContinuousDraws` to statements, which makes it the writer of whole programs."""

    def run(self, block: Block) -> None:
        """Writes code that runs a block. Assigning a random term draws from it."""
        code = self.code
        for statement in block:
            self.forget_memoised()
            match statement:
                case terms.Assign(target, term):
                    value = self._assigned_value(term, machine_type(target.type))
                    if isinstance(target, terms.Local):
                        self.set_local(target, value)
                    else:
                        self.address(target)[0] = value
                case terms.Repeat(loop, body):
                    with self.loops([loop]):
                        self.run(body)
                case terms.While(condition, body, span):
                    with code.while_(partial(self.fresh_value, condition)):
                        self.count_steps(1, span)
                        self.run(body)
                case terms.Branch(branches, otherwise):
                    cases = [(partial(self.value, test), partial(self.run, body)) for test, body in branches]
                    code.cases(cases, partial(self.run, otherwise))

    def _assigned_value(self, term: Term, kind: ir.Type) -> Value:
        """Writes the right side of an assignment.

        The runs of a block are often at the same `t`. So a rate that depends on that alone is kept for the next run.
        """
        if term.random:
            return self.draw(term)
        time = _time_of_schedule(term)
        if time is None:
            return self.value_as(term, kind)

        code = self.code
        stamp = self.value(time) + 1  # the frame starts as zeros
        with code.if_(code["time of", term].differs(stamp)):
            code["value of", term] = self.value(term).bits()
            code["time of", term] = stamp
        return code["value of", term].from_bits(kind)


def _time_of_schedule(term: Term) -> terms.Load | None:
    """Returns the read of `t` in a real that depends on nothing else and is slow to work out; otherwise None."""
    sources = term.reads - {"time"}
    if term.type is not REAL or [isinstance(each, terms.Place) and each.name == "t" for each in sources] != [True]:
        return None
    parts = list(terms.walk(term))
    if not any(isinstance(part, terms.Op) and part.name in _SLOW_OPERATIONS for part in parts):
        return None
    return next(part for part in parts if isinstance(part, terms.Load))
