"""Generates the code of distributions: to list their outcomes, to draw from them, or to fill a row of probabilities."""

import math
from collections.abc import Callable
from functools import partial

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, Array, Value
from gamelang.language.codegen.unit import machine_type
from gamelang.language.codegen.values import Values, message
from gamelang.language.ir import folding, terms
from gamelang.language.ir.terms import Term
from gamelang.language.ir.types import NEVER

_TINY = 1e-300  # a total between this and its inverse has an ordinary double for its own inverse

Sink = Callable[[Value, Value], None]
"""Generates what is done with one outcome: a value, and its probability, which is positive."""


class Distributions(Values):
    def outcomes(self, term: Term, sink: Sink, chance: Value, sampling: bool = False) -> None:
        """With `sampling`, a plain `uniform` gives just one outcome, picked at random, however long its range."""
        code = self.code

        def inner(part: Term, share: Value) -> None:
            self.outcomes(part, sink, share)

        match term:
            case _ if not term.random:
                value = self.value(term)
                if term.type is not NEVER:
                    sink(value, chance)
            case terms.Lottery():
                for outcome, share in term.chances:
                    with code.if_((probability := self.value(share)) > 0.0):
                        inner(outcome, chance * probability)
            case terms.Weighted(rule="uniform", loops=(terms.Loop(condition=None) as loop,)) if (
                sampling and not term.key.random
            ):
                code.fail_if((count := self.value(loop.count)) <= 0, folding.nothing_to_choose(term))
                self.set(loop.counter, self.pick(count))
                inner(term.key, chance)
            case terms.Weighted():
                weight, total, count = self._weights(term)
                with self.rounds(term.loops), code.if_((part := self._share(term, weight(), total, count)) > 0.0):
                    inner(term.key, chance * part)
            case terms.Let() if term.value.random:

                def given(value: Value, share: Value) -> None:
                    self.set(term.local, value)
                    inner(term.body, share)

                self.outcomes(term.value, given, chance)
            case _:
                self._descend(term, lambda part: self.outcomes(part, sink, chance, sampling))

    def _descend(self, term: Term, into: Callable[[Term], None]) -> None:
        """Through the forms that only lead to a distribution."""
        match term:
            case terms.If():
                cases = [(partial(self.value, test), partial(into, value)) for test, value in term.branches]
                self.code.cases(cases, partial(into, term.otherwise))
            case terms.Let():
                with self.bound(term):
                    into(term.body)
            case terms.InState():
                with self.in_state(term):
                    into(term.body)
            case _:
                raise TypeError(f"{type(term).__name__} is not a distribution")

    def _weights(self, term: terms.Weighted, row: Array | None = None) -> tuple[Callable[[], Value], Value, Value]:
        """The current key's weight, the total and the count. No loop here leaves early, so that it can be vectorised.

        A `row` receives the weights of a term that has one loop, and they are summed there.
        """
        code, top, score = self.code, self.code.variable(-math.inf), partial(self.value, term.value)
        code.unit.has_weights = True
        if term.rule == "softmax":
            with self.rounds(term.loops):
                top.value = numerics.greater(top.value, score())

        def weight() -> Value:
            return numerics.exp_of_nonpositive(score() - top.value) if term.rule == "softmax" else score()

        total, count, negative = code.variable(0.0), code.variable(0), code.variable(False)
        with self.rounds(term.loops):
            each = weight()
            if row is None:
                total.value += each
            else:
                row[self.value(term.loops[0].counter)] = each
            count.value += 1
            if term.rule == "weighted":
                negative.value |= each < 0.0
        code.fail_if(count.value.equals(0), folding.nothing_to_choose(term))
        code.fail_if(negative.value, message(term.span, "a weight is negative"))
        return weight, total.value if row is None else numerics.sum_of(row, count.value), count.value

    def _share(self, term: terms.Weighted, weight: Value, total: Value, count: Value) -> Value:
        """Equal shares if all weights are 0."""
        code = self.code
        self.require_finite(term, total)
        return code.select(total > 0.0, weight, 1.0) / code.select(total > 0.0, total, count.to(F64))

    def require_finite(self, term: terms.Weighted, total: Value) -> None:
        what = "score" if term.rule == "softmax" else "weight"
        self.code.fail_if(~(total < math.inf), message(term.span, f"a {what} is infinite or NaN"))

    def fill_scores(self, term: Term, row: Array) -> None:
        """Of a term that `only_softmax` accepts."""
        if not isinstance(term, terms.Weighted):
            self._descend(term, lambda part: self.fill_scores(part, row))
            return
        with self.rounds(term.loops):
            row[self.value(term.key)] = self.value(term.value)

    def _fill_weighted(self, term: terms.Weighted, row: Array) -> Value:
        """The row itself holds the weights. Gives how much of it was filled."""
        code = self.code
        _, total, count = self._weights(term, row)
        done = code.block()
        with code.if_(~((total > _TINY) & (total < 1 / _TINY)), rarely=True):
            with code.for_(count) as position:
                row[position] = self._share(term, row[position], total, count)
            code.go(done)
        inverse = code.value(1.0) / total
        with code.for_(count) as position:
            row[position] *= inverse
        code.arrive(done)
        return count

    def fill(self, term: Term, row: Array, width: int, count: Term) -> None:
        """The probabilities of a distribution over positions from 0 to `count` - 1, in a row of `width`."""
        code = self.code
        if isinstance(term, terms.Weighted) and _covers(term, count):
            code.fill(row, 0.0, width, self._fill_weighted(term, row))
        elif term.random and (isinstance(term, terms.If) or (isinstance(term, terms.Let) and not term.value.random)):
            self._descend(term, lambda part: self.fill(part, row, width, count))
        elif not term.random and width <= 4:
            chosen = self.value(term)
            for position in range(width):
                row[position] = code.select(chosen.equals(position), 1.0, 0.0)
        else:
            code.fill(row, 0.0, width)

            def add(position: Value, chance: Value) -> None:
                row[position] += chance

            self.outcomes(term, add, code.value(1.0))

    def _random_word(self) -> Value:
        code = self.code
        code["draws"] += 1
        return numerics.random_word(code["key"], code["draws"])

    def uniform(self) -> Value:
        return numerics.unit_interval(self._random_word())

    def pick(self, count: Value) -> Value:
        return numerics.share_of(count, self._random_word())

    def draw(self, term: Term) -> Value:
        """The last outcome takes what rounding leaves over."""
        code = self.code
        result, left = code.variable(code.value(0, machine_type(term.type))), code.variable(self.uniform())

        def consider(value: Value, chance: Value) -> None:
            result.value = code.select(left.value >= 0.0, value, result.value)
            left.value -= chance

        self.outcomes(term, consider, code.value(1.0), sampling=True)
        return result.value


def only_softmax(term: Term, count: Term) -> terms.Weighted | None:
    """The softmax over all positions below `count` that a term always comes to, if it does."""
    while isinstance(term, terms.Let) and not term.value.random:
        term = term.body
    return term if isinstance(term, terms.Weighted) and term.rule == "softmax" and _covers(term, count) else None


def _covers(term: terms.Weighted, count: Term) -> bool:
    """Whether its keys are the positions below `count`, each once and in order."""
    loop = term.loops[0]
    same_count = loop.count is count or (loop.count.bounds == count.bounds and count.bounds[0] == count.bounds[1])
    return len(term.loops) == 1 and loop.condition is None and term.key is loop.counter and same_count
