"""Generates the code of distributions: to list their outcomes, to draw from them, or to fill a row of probabilities."""

import math
from collections.abc import Callable

from gamelang.language.codegen import numerics
from gamelang.language.codegen.branches import write_conditional
from gamelang.language.codegen.emitter import F64, Array, Value
from gamelang.language.codegen.unit import machine_type
from gamelang.language.codegen.values import Values, message
from gamelang.language.ir import folding, terms
from gamelang.language.ir.terms import Term
from gamelang.language.ir.types import NEVER

_TINY = 1e-300  # a total between this and its inverse has an ordinary double for its own inverse
_WIDEST_UNROLLED_ROW = 4

Sink = Callable[[Value, Value], None]
"""Writes the code that handles one outcome, given its value and its probability, which is positive."""


class Distributions(Values):
    """Extends `Values` to terms that are random."""

    # Listing outcomes

    def outcomes(self, term: Term, sink: Sink, chance: Value, sampling: bool = False) -> None:
        """Writes code that passes each outcome of a term to `sink`. A value may come more than once.

        Args:
            term: Any term. One that is not random has one outcome.
            sink: Is called for each place in the generated code at which an outcome arises.
            chance: Multiplies every probability.
            sampling: A plain `uniform` then gives just one outcome, picked at random, however long its range.
        """
        code = self.code
        match term:
            case _ if not term.random:
                value = self.value(term)
                if term.type is not NEVER:
                    sink(value, chance)

            case terms.Lottery():
                for outcome, probability_term in term.chances:
                    probability = self.value(probability_term)
                    with code.if_(probability > 0.0):
                        self.outcomes(outcome, sink, chance * probability)

            case terms.Weighted() if sampling and _is_plain_uniform(term):
                loop = term.loops[0]
                count = self.value(loop.count)
                code.fail_if(count <= 0, folding.nothing_to_choose(term))
                self.set_local(loop.counter, self.pick(count))
                self.outcomes(term.key, sink, chance)

            case terms.Weighted():
                weight, total, count = self._sum_weights(term)
                with self.loops(term.loops):
                    probability = self._probability(term, weight(), total, count)
                    with code.if_(probability > 0.0):
                        self.outcomes(term.key, sink, chance * probability)

            case terms.Let() if term.value.random:

                def list_body(value: Value, probability: Value) -> None:
                    self.set_local(term.local, value)
                    self.outcomes(term.body, sink, probability)

                self.outcomes(term.value, list_body, chance)

            case _:
                self._descend(term, lambda part: self.outcomes(part, sink, chance, sampling))

    def require_finite(self, term: terms.Weighted, total: Value) -> None:
        """Fails unless the total of a term's weights is finite."""
        what = "score" if term.rule == "softmax" else "weight"
        self.code.fail_if(~(total < math.inf), message(term.span, f"a {what} is infinite or NaN"))

    def _descend(self, term: Term, write: Callable[[Term], None]) -> None:
        """Writes an `If`, `Let` or `InState`, and leaves the distributions inside it to `write`."""
        match term:
            case terms.If():
                write_conditional(self, term, write)
            case terms.Let():
                with self.binding(term):
                    write(term.body)
            case terms.InState():
                with self.in_state(term):
                    write(term.body)
            case _:
                raise TypeError(f"{type(term).__name__} is not a distribution")

    def _sum_weights(self, term: terms.Weighted, row: Array | None = None) -> tuple[Callable[[], Value], Value, Value]:
        """Adds up and checks a term's weights. No loop here leaves early, so that each can be vectorised.

        Args:
            row: If given, it receives the weights of a term that has one loop, and they are summed there.

        Returns:
            A function that writes the weight of the loops' current key, the total, and the number of keys.
        """
        code = self.code
        code.unit.has_weights = True
        top_score = code.variable(-math.inf)
        if term.rule == "softmax":
            with self.loops(term.loops):
                top_score.value = numerics.greater(top_score.value, self.value(term.value))

        last_weight = code.variable(1.0) if term.rule == "ratios" else None

        def current_weight() -> Value:
            value = self.value(term.value)
            if last_weight is not None:
                is_first = self.value(term.loops[0].counter).equals(0)
                last_weight.value = code.select(is_first, 1.0, last_weight.value * value)
                return last_weight.value
            return numerics.exp_of_nonpositive(value - top_score.value) if term.rule == "softmax" else value

        total = code.variable(0.0)
        count = code.variable(0)
        has_negative = code.variable(False)
        with self.loops(term.loops):
            weight = current_weight()
            if row is None:
                total.value += weight
            else:
                row[self.value(term.loops[0].counter)] = weight
            count.value += 1
            if term.rule == "weighted":
                has_negative.value |= weight < 0.0
        code.fail_if(count.value.equals(0), folding.nothing_to_choose(term))
        code.fail_if(has_negative.value, message(term.span, "a weight is negative"))

        if row is None:
            return current_weight, total.value, count.value
        return current_weight, numerics.sum_of(row, count.value), count.value

    def _probability(self, term: terms.Weighted, weight: Value, total: Value, count: Value) -> Value:
        """Returns weight / total, or 1 / count if all the weights are 0."""
        self.require_finite(term, total)
        numerator = self.code.select(total > 0.0, weight, 1.0)
        denominator = self.code.select(total > 0.0, total, count.to(F64))
        return numerator / denominator

    # Filling a row

    def fill(self, term: Term, row: Array, width: int, count: Term) -> None:
        """Writes a distribution over the positions below `count` into a row of `width` doubles, padded with zeros."""
        code = self.code
        only_leads_on = isinstance(term, terms.If) or (isinstance(term, terms.Let) and not term.value.random)
        if isinstance(term, terms.Weighted) and _has_every_position(term, count):
            filled = self._fill_weighted(term, row)
            code.fill(row, 0.0, stop=width, start=filled)
        elif term.random and only_leads_on:
            self._descend(term, lambda part: self.fill(part, row, width, count))
        elif not term.random and width <= _WIDEST_UNROLLED_ROW:
            chosen = self.value(term)
            for position in range(width):
                row[position] = code.select(chosen.equals(position), 1.0, 0.0)
        else:

            def add(position: Value, probability: Value) -> None:
                row[position] += probability

            code.fill(row, 0.0, width)
            self.outcomes(term, add, code.value(1.0))

    def fill_scores(self, term: Term, row: Array) -> None:
        """Writes into a row the raw scores of a term that `only_softmax` accepts."""
        if isinstance(term, terms.Weighted):
            with self.loops(term.loops):
                score = self.value(term.value)
                row[self.value(term.key)] = score
        else:
            self._descend(term, lambda part: self.fill_scores(part, row))

    def _fill_weighted(self, term: terms.Weighted, row: Array) -> Value:
        """Writes the weights into the row and normalises them there. Returns their number."""
        code = self.code
        _, total, count = self._sum_weights(term, row)
        divisor = code.variable(total)
        has_inverse = (total > _TINY) & (total < 1 / _TINY)
        with code.if_(~has_inverse, rarely=True):
            with code.for_(count) as position:
                row[position] = self._probability(term, row[position], total, count)
            divisor.value = 1.0

        inverse = code.value(1.0) / divisor.value
        with code.for_(count) as position:
            row[position] *= inverse
        return count

    # Drawing

    def draw(self, term: Term) -> Value:
        """Draws one outcome of a term, by inverting its distribution. The last outcome takes what rounding leaves."""
        code = self.code
        result = code.variable(code.value(0, machine_type(term.type)))
        remaining = code.variable(numerics.unit_interval(self._next_random_word()))

        def consider(value: Value, probability: Value) -> None:
            result.value = code.select(remaining.value >= 0.0, value, result.value)
            remaining.value -= probability

        self.outcomes(term, consider, code.value(1.0), sampling=True)
        return result.value

    def pick(self, count: Value) -> Value:
        """Draws an integer below `count`, uniformly."""
        return numerics.integer_below(count, self._next_random_word())

    def _next_random_word(self) -> Value:
        self.code["draws"] += 1
        return numerics.random_word(self.code["key"], self.code["draws"])


def only_softmax(term: Term, count: Term) -> terms.Weighted | None:
    """Returns the softmax over all the positions below `count` to which a term always comes, or None."""
    while isinstance(term, terms.Let) and not term.value.random:
        term = term.body
    if isinstance(term, terms.Weighted) and term.rule == "softmax" and _has_every_position(term, count):
        return term
    return None


def _is_plain_uniform(term: terms.Weighted) -> bool:
    """Whether the term is uniform over one loop without a condition, and its keys are not themselves random."""
    return term.rule == "uniform" and len(term.loops) == 1 and term.loops[0].condition is None and not term.key.random


def _has_every_position(term: terms.Weighted, count: Term) -> bool:
    """Whether the term's keys are the positions below `count`, each once and in order."""
    loop = term.loops[0]
    is_same_constant = loop.count.bounds == count.bounds and count.bounds[0] == count.bounds[1]
    same_count = loop.count is count or is_same_constant
    return len(term.loops) == 1 and loop.condition is None and term.key is loop.counter and same_count
