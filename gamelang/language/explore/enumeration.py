"""Generates nested loops over all the ways in which some draws can fall.

The values that each open draw can take, and their probabilities, lie on a stack in the arrays "values" and "chances".
"""

import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial

from gamelang.language.checker.spec import Draw
from gamelang.language.codegen.emitter import F64, I64, Value
from gamelang.language.codegen.statements import Statements
from gamelang.language.codegen.unit import cell_type
from gamelang.language.codegen.values import message
from gamelang.language.explore.search import Search
from gamelang.language.ir import terms
from gamelang.language.ir.terms import Term
from gamelang.support import limits
from gamelang.support.errors import SpecError

_MOST_DRAWS = 200  # each is a loop inside the one before
_LONG_MATCH = 8  # arms
_USUAL_COUNT = 64  # the most that an estimate allows for a loop whose length varies

# Writes the code that follows a draw, given the probability so far and the top of the stack of choices.
_Continuation = Callable[[Value, Value], None]


class Enumeration:
    """Writes the loops for the draws of one stage, or of the start.

    Args:
        writer: Writes the terms.
        search: The search that the code belongs to.
        draws: All the assignments of the stage.

    Attributes:
        too_many_outcomes: The error for a stage that is past the limit on outcomes.
        odometer_size: The size that each of the arrays of `_for_each_combination` needs, for the loops written so far.
    """

    def __init__(self, writer: Statements, search: Search, draws: Sequence[Draw]) -> None:
        self.writer = writer
        self.code = writer.code
        self.search = search
        self.odometer_size = 0
        self._most_choices = most_choices(draws)

        random_draws = [draw for draw in draws if draw.value.random]
        span = random_draws[-1].loop.span if random_draws else writer.span
        hint = limits.how_to_raise("outcomes")
        self.too_many_outcomes = message(span, "chance has too many outcomes in one stage", hint=hint)

    def for_each_way(self, draws: Sequence[Draw], chance: Value, body: Callable[[Value], None]) -> None:
        """Writes nested loops that make some assignments in each way that they can fall.

        Args:
            draws: The assignments.
            chance: Multiplies every probability.
            body: Writes the innermost body, given the probability of all the values.
        """
        _refuse_too_many_draws(draws)
        self._enumerate(draws, chance, self.code.value(0), body)

    def _enumerate(self, draws: Sequence[Draw], chance: Value, top: Value, body: Callable[[Value], None]) -> None:
        """As `for_each_way`, where `top` is the first free place on the stack of choices."""
        writer = self.writer
        for index, draw in enumerate(draws):
            writer.span = draw.loop.span
            if not _is_straight(draw):
                writer.begin_stage()
                writer.forget_memoised()
            if draw.value.random:
                self._for_each_value(draw, chance, top, partial(self._enumerate, draws[index + 1 :], body=body))
                return
            with writer.loops(_loops_of(draw)):
                value = writer.value_as(draw.value, cell_type(draw.target.type))
                writer.address(draw.target)[0] = value
        body(chance)

    def _for_each_value(self, draw: Draw, chance: Value, bottom: Value, then: _Continuation) -> None:
        """Pushes the choices of each entry of a random draw on the stack, from `bottom` up, and loops over them."""
        code = self.code
        writer = self.writer
        entries = entries_of(draw)
        values = code.array("values")
        chances = code.array("chances", F64)
        top = code.variable(bottom)
        odometer = self.odometer_size
        self.odometer_size += entries + 1

        def push(value: Value, probability: Value) -> None:
            code.fail_if(top.value >= self._most_choices, self.too_many_outcomes)
            values[top.value] = value.bits()
            chances[top.value] = probability
            top.value += 1

        with writer.loops(_loops_of(draw)):
            if entries > 1:
                entry = writer.value(draw.loop.counter)
                (code.array("first") + odometer)[entry] = top.value
                (code.array("cursor") + odometer)[entry] = top.value
            writer.outcomes(draw.value, push, code.value(1.0))
        end = top.value

        if entries == 1:
            with code.for_(end, start=bottom) as choice:
                self._assign(draw, values[choice])
                then(chance * chances[choice], end)
        else:
            self._for_each_combination(draw, odometer, chance, end, then)

    def _for_each_combination(self, draw: Draw, odometer: int, chance: Value, end: Value, then: _Continuation) -> None:
        """Steps, as an odometer does, through the combinations of the choices of a draw's independent entries.

        Each entry has a place, from `odometer` on, in three arrays: its "first" choice on the stack, the "cursor" at
        its current choice, and in "weights" the probability of all the choices before its own.
        """
        code = self.code
        entries = entries_of(draw)
        first = code.array("first") + odometer
        cursor = code.array("cursor") + odometer
        weights = (code.array("weights") + odometer).view(F64)
        first[entries] = end
        weights[0] = chance

        changed = code.variable(0)  # the first entry whose choice is new
        with code.while_(lambda: changed.value >= 0):
            with code.for_(entries, start=changed.value) as entry:
                self.writer.set_local(draw.loop.counter, entry)
                self._assign(draw, code.array("values")[cursor[entry]])
                weights[entry + 1] = weights[entry] * code.array("chances", F64)[cursor[entry]]
            then(weights[entries], end)

            # Advance the last entry that has a choice left, and rewind those after it.
            advanced = code.block()
            changed.value = entries - 1
            with code.while_(lambda: changed.value >= 0):
                cursor[changed.value] += 1
                with code.if_(cursor[changed.value] < first[changed.value + 1]):
                    code.go(advanced)
                cursor[changed.value] = first[changed.value]
                changed.value -= 1
            code.arrive(advanced)

    def _assign(self, draw: Draw, bits: Value) -> None:
        """Stores a choice from the stack in the current entry of a draw."""
        self.writer.address(draw.target).view(I64)[0] = bits


def entries_of(draw: Draw) -> int:
    """Returns the number of entries of a draw, which is 1 unless it declares an array."""
    return int(draw.loop.count.bounds[1])


def most_choices(draws: Sequence[Draw]) -> int:
    """Returns the room on the stack of choices. More choices than this make more outcomes than are allowed."""
    return limits.limit("outcomes") + sum(map(entries_of, draws))


def ways_of(term: Term) -> float:
    """Estimates the ways in which a draw from a term can fall: the most, but for a long `match` the usual number."""
    match term:
        case _ if not term.random:
            return 1.0
        case terms.Lottery():
            return sum(ways_of(value) for value, _ in term.chances)
        case terms.Weighted():
            counts = [loop.count.bounds for loop in term.loops]
            return ways_of(term.key) * math.prod(float(max(1, low, min(high, _USUAL_COUNT))) for low, high in counts)
        case terms.If() if len(term.branches) >= _LONG_MATCH:
            return statistics.median_high(ways_of(value) for _, value in term.branches)
        case terms.If():
            return max(map(ways_of, term.parts()))
    return math.prod(map(ways_of, term.parts()))


def _loops_of(draw: Draw) -> list[terms.Loop]:
    """Returns the loop over a draw's entries, unless it has only one and needs no counter."""
    counter = draw.loop.counter
    is_single = entries_of(draw) == 1 and counter not in draw.value.reads and counter not in draw.target.reads
    return [] if is_single else [draw.loop]


def _is_straight(draw: Draw) -> bool:
    """Returns whether an assignment is small and has neither loops nor calls, so that it counts no steps."""
    if _loops_of(draw) or draw.value.heavy:
        return False
    return not any(isinstance(part, terms.Apply | terms.Looping) for part in terms.walk(draw.value))


def _refuse_too_many_draws(draws: Sequence[Draw]) -> None:
    random_draws = [draw for draw in draws if draw.value.random]
    if len(random_draws) > _MOST_DRAWS:
        hint = "an array counts once, as in `chance hit[i in 1..n] = …`"
        raise SpecError.at(
            random_draws[_MOST_DRAWS].loop.span, f"more than {_MOST_DRAWS} declarations are random", hint
        )
