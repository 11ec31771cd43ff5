"""Generates the code of statements."""

from functools import partial

from gamelang.language.codegen.distributions import Distributions
from gamelang.language.codegen.unit import machine_type
from gamelang.language.ir import terms
from gamelang.language.ir.terms import Block


class Statements(Distributions):
    def run(self, block: Block) -> None:
        code = self.code
        for statement in block:
            code["epoch"] += 1
            match statement:
                case terms.Assign(target, term):
                    value = self.draw(term) if term.random else self.value_as(term, machine_type(target.type))
                    if isinstance(target, terms.Local):
                        self.set(target, value)
                    else:
                        self.cells(target)[0] = value
                case terms.Repeat(loop, body):
                    with self.rounds([loop]):
                        self.run(body)
                case terms.While(condition, body, span):
                    with code.while_(partial(self.fresh, condition)):
                        self.charge(1, span)
                        self.run(body)
                case terms.Branch(branches, otherwise):
                    cases = [(partial(self.value, test), partial(self.run, body)) for test, body in branches]
                    code.cases(cases, partial(self.run, otherwise))
