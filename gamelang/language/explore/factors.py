"""Generates the code of a plan of `elimination`: the joins, and the hash table by which their rows are merged.

The factors of one cell lie one after another in the array "factors". A row holds the values of its factor's cells, then
its probability, and then for each averaged reward the probability times the mean of the summands so far.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I64, POINTER, VOID, Value
from gamelang.language.codegen.unit import Routine, Unit
from gamelang.language.codegen.values import message
from gamelang.language.explore.elimination import Join, Plan
from gamelang.language.explore.enumeration import Enumeration
from gamelang.language.explore.steps import INFINITE_REWARD
from gamelang.language.ir.terms import Place
from gamelang.support import limits

# The entries of the array "merging".
_TOP = 0  # where the next row goes
_MASK = 1  # the size of the hash table, less 1
_EPOCH = 2  # an entry of the hash table is this plus the position of a row, so raising it empties the table
COMBINATIONS = 3  # how many all the joins have run over

_FIRST_MASK = 63
_GROWTH = 4
# These are multiples of the limit on the outcomes of a cell.
_WORDS_OF_ALL_FACTORS = 32
_COMBINATIONS_OF_A_CELL = 128


def workspace_sizes() -> dict[str, int]:
    """Returns the number of words of each scratch array that the code needs. Pages that it never uses cost nothing."""
    words = min(_WORDS_OF_ALL_FACTORS * limits.limit("outcomes"), limits.limit("bytes") // 8)
    most_rows = min(limits.limit("outcomes"), words)
    return {"factors": words, "rows by hash": _FIRST_MASK + 2 * _GROWTH * (most_rows + 1), "merging": COMBINATIONS + 1}


class Factors:
    """Writes the code that finds the outcomes of one cell by a plan.

    Args:
        enumeration: Writes the loops over a draw's values.
        averaged: The places of the rewards that the plan averages.
    """

    def __init__(self, enumeration: Enumeration, averaged: Sequence[Place]) -> None:
        self._enumeration = enumeration
        self._code = enumeration.code
        self._averaged = averaged
        self._extents: dict[Join, tuple[Value, Value]] = {}  # where each factor starts, and its number of rows

    def for_each_outcome(self, plan: Plan, record: Callable[[Value], None]) -> None:
        """Writes the joins, and then a loop whose body is `record(probability)`, with the wanted cells set."""
        code = self._code
        merging = code.array("merging")
        merging[_EPOCH] += merging[_TOP] + 1
        merging[_TOP] = 0
        self._work_before = merging[COMBINATIONS]

        self._enumeration.for_each_way(plan.steps.certain, code.value(1.0), lambda _: None)
        means = [code.value(0.0) for _ in self._averaged]
        for join in plan.joins:
            self._write_join(join)
            if not join.kept:  # its one row is independent of all that is left
                means = self._add_means(means, join, self._extents[join][0])

        certain = [code.value(0.0) for _ in self._averaged]
        for reward, atom in plan.steps.certain_summands:
            certain[reward] += self._enumeration.writer.value(atom)

        with self._combinations(plan.last, means, limits.limit("outcomes")) as (chance, totals):
            for place, total, rest in zip(self._averaged, totals, certain, strict=True):
                mean = total + rest
                is_finite = (mean < math.inf) & (mean > -math.inf)
                code.fail_if(~is_finite, message(plan.steps.spans[place], INFINITE_REWARD))
                code.area("drawn").view(F64)[place.base] = mean
            record(chance)

    def _width(self, join: Join) -> int:
        return len(join.kept) + 1 + len(self._averaged)

    def _write_join(self, join: Join) -> None:
        code = self._code
        merging = code.array("merging")
        start = merging[_TOP]
        merging[_EPOCH] += start + 1
        merging[_MASK] = _FIRST_MASK

        no_means = [code.value(0.0) for _ in self._averaged]
        most = _COMBINATIONS_OF_A_CELL * limits.limit("outcomes")
        with self._combinations(join.inputs, no_means, most) as (chance, means):
            draws = [step.draw for step in join.steps]
            self._enumeration.for_each_way(draws, chance, lambda each: self._add_row(join, start, each, means))
        self._extents[join] = (start, (merging[_TOP] - start).quotient(self._width(join)))

    @contextmanager
    def _combinations(
        self, joins: Sequence[Join], means: list[Value], most: int
    ) -> Iterator[tuple[Value, list[Value]]]:
        """Runs the body for each combination of the rows of some factors, unless there are more than `most`.

        Yields:
            The probability of the combination, and `means` plus its means of the averaged rewards.
        """
        code = self._code
        count = code.value(1.0)
        for join in joins:
            count *= self._extents[join][1].to(F64)
        if joins:
            code.fail_if(count > most, self._enumeration.too_many_outcomes)
            code.array("merging")[COMBINATIONS] += count.to(I64)

        chance = code.value(1.0)
        with ExitStack() as nest:
            for join in joins:
                start, rows = self._extents[join]
                position = start + nest.enter_context(code.for_(rows)) * self._width(join)
                row = code.array("factors") + position
                for column, (area, index) in enumerate(join.kept):
                    code.area(area)[index] = row[column]
                chance *= row.view(F64)[len(join.kept)]
                means = self._add_means(means, join, position)
            yield chance, means

    def _add_means(self, means: list[Value], join: Join, position: Value) -> list[Value]:
        """Returns `means` plus those of the row of a join's factor at a position."""
        sums = (self._code.array("factors") + position + len(join.kept)).view(F64)
        return [mean + sums[1 + reward] / sums[0] for reward, mean in enumerate(means)]

    def _add_row(self, join: Join, start: Value, chance: Value, means: list[Value]) -> None:
        """Adds the present values of a join's cells to its factor, which begins at `start`."""
        code = self._code
        merging = code.array("merging")
        width = self._width(join)
        top = merging[_TOP]
        is_full = (top > workspace_sizes()["factors"] - width) | (top - start > limits.limit("outcomes") * width)
        is_slow = merging[COMBINATIONS] - self._work_before > _COMBINATIONS_OF_A_CELL * limits.limit("outcomes")
        code.fail_if(is_full | is_slow, self._enumeration.too_many_outcomes)
        self._enumeration.search.exit_if_stopped(code)
        if join.steps[0].draw.value.random:
            merging[COMBINATIONS] += 1

        row = code.array("factors") + top
        for column, (area, index) in enumerate(join.kept):
            row[column] = code.area(area)[index]
        means = list(means)
        for step in join.steps:
            if step.adds_to is not None:
                means[step.adds_to] += self._enumeration.writer.value(step.draw.target)
        for column, amount in enumerate([chance, *(chance * mean for mean in means)], len(join.kept)):
            row.view(F64)[column] = amount

        with code.if_(chance > 0.0):
            sizes = [code.value(size).ir for size in (start, len(join.kept), width)]
            code.builder.call(_merge_function(code.unit), [code.words, code.frame.pointer, *sizes])


def _merge_function(unit: Unit) -> ir.Function:
    """Returns the function that merges the row at the top with an equal row of its factor, or else keeps it.

    After the unit's arguments and the frame, it takes where the factor starts, the number of its cells, and its width.
    """
    if "merge" in unit.module.globals:
        return unit.module.globals["merge"]
    function = ir.Function(unit.module, ir.FunctionType(VOID, [POINTER, POINTER, I64, I64, I64]), "merge")
    function.linkage = "internal"
    function.attributes.add("noinline")
    code = Routine(unit, function)
    start, cells, width = map(code.value, function.args[2:])
    merging = code.array("merging")
    top = merging[_TOP]

    # A hash table that is half full makes way for a larger one, in which all the rows are entered again.
    position = code.variable(top)
    with code.if_((top - start) * 2 > merging[_MASK] * width, rarely=True):
        merging[_MASK] = (merging[_MASK] + 1) * _GROWTH - 1
        merging[_EPOCH] += top + 1
        position.value = start
    with code.while_(lambda: position.value <= top):
        _enter_row(code, position.value, cells, width)
        position.value += width
    merging[_TOP] = top + width

    code.arrive(code.failed)
    code.builder.ret_void()
    return function


def _enter_row(code: Routine, position: Value, cells: Value, width: Value) -> None:
    """Enters a row in the hash table. If an equal row is there, it adds to that instead, and leaves the function."""
    table = code.array("rows by hash")
    epoch = code.array("merging")[_EPOCH]
    mask = code.array("merging")[_MASK]
    row = code.array("factors") + position
    slot = code.variable(0)
    with code.for_(cells) as column:
        slot.value = numerics.mix(slot.value + row[column])
    slot.value &= mask

    with code.while_(lambda: table[slot.value] >= epoch):
        other = code.array("factors") + (table[slot.value] - epoch)
        differences = code.variable(0)
        with code.for_(cells) as column:
            differences.value |= other[column] ^ row[column]
        with code.if_(differences.value.equals(0)):
            with code.for_(width, start=cells) as column:
                other.view(F64)[column] += row.view(F64)[column]
            code.go(code.failed)
        slot.value = (slot.value + 1) & mask
    table[slot.value] = epoch + position
