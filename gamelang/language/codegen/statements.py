"""Generates the code of statements: assignments, loops and branches."""

from functools import partial

from gamelang.language.codegen.distributions import Distributions
from gamelang.language.codegen.unit import machine_type
from gamelang.language.ir import terms
from gamelang.language.ir.terms import Block


class Statements(Distributions):
    """Extends `Distributions` to statements, which makes it the writer of whole programs."""

    def run(self, block: Block) -> None:
        """Writes code that runs a block. Assigning a random term draws from it."""
        code = self.code
        for statement in block:
            self.forget_memoised()
            match statement:
                case terms.Assign(target, term):
                    value = self.draw(term) if term.random else self.value_as(term, machine_type(target.type))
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
