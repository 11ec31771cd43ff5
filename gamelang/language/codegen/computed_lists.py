"""Generates the routines that compute a whole list at once. Each works in arrays on the stack of its function."""

import math
from typing import TYPE_CHECKING

import numpy as np
from llvmlite import ir

from gamelang.language.codegen import numerics
from gamelang.language.codegen.emitter import F64, I32, I64, POINTER, VOID, Array, Value, Variable
from gamelang.language.codegen.unit import cell_type, machine_type
from gamelang.language.ir import folding
from gamelang.language.ir.computed import Computation
from gamelang.language.ir.terms import Fail, Local
from gamelang.language.ir.types import NEVER
from gamelang.support.errors import SpecError

if TYPE_CHECKING:
    from gamelang.language.codegen.values import Values

_MOST_STACK_WORDS = 2**20  # for all the lists of a program; with its recursion, that fits a deep stack
_LONGEST_VECTOR = 16
_BELOW_ANY_THRESHOLD = -2.0


class ComputedList:
    """One computation's place in one generated function.

    The list is kept, and computed again only when something that it reads may have changed.

    Attributes:
        entries: The list as it was last computed.
    """

    def __init__(self, writer: "Values", computation: Computation) -> None:
        self._writer = writer
        self._code = writer.code
        self._computation = computation
        self._capacity = math.prod(computation.capacities)
        self._work_space: dict[str, Array] = {}
        length = 1 + sum(computation.capacities) if computation.routine == "solve" else self._capacity
        self.entries = self._array("entries", length, cell_type(computation.type))

        # What the list was computed for: the epoch, and the value of each local that it reads.
        self._locals = [local for local in writer.locals if isinstance(local, Local) and local in computation.reads]
        self._computed_for = [Variable(self._code, I64) for _ in range(1 + len(self._locals))]
        with self._code.builder.goto_entry_block():
            for variable in self._computed_for:
                variable.value = -1

    def refresh(self) -> None:
        """Writes code that computes the list, unless it is up to date."""
        code = self._code
        current = [code["epoch"], *(self._writer.value(local).bits() for local in self._locals)]
        is_stale = code.value(False)
        for variable, value in zip(self._computed_for, current, strict=True):
            is_stale |= variable.value.differs(value)

        routines = {"place": self._place, "sort": self._sort, "project": self._project, "solve": self._solve}
        with code.if_(is_stale):
            routines[self._computation.routine]()
            current[0] = code["epoch"]  # reading another state has raised it, though nothing has changed
            for variable, value in zip(self._computed_for, current, strict=True):
                variable.value = value

    def _array(self, name: str, length: int, element: ir.Type) -> Array:
        """Returns the array of this name, which is reserved at its first use."""
        if name not in self._work_space:
            unit = self._code.unit
            unit.stack_words += length
            if unit.stack_words > _MOST_STACK_WORDS:
                message = (
                    f"the lists that this program computes need more than the limit of {_MOST_STACK_WORDS:,} cells"
                )
                raise SpecError.at(self._computation.span, message)
            self._work_space[name] = self._code.work_space(element, length)
        return self._work_space[name]

    def _fail_if(self, condition: Value, message: str) -> None:
        self._code.fail_if(condition, Fail(NEVER, self._computation.span, (message,)))

    def _gather_reals(self, values: Array) -> Value:
        """Writes the value of each round into `values`, and returns their number. They must be finite, and not none."""
        code = self._code
        count = code.variable(0)
        all_finite = code.variable(True)
        with self._writer.loops(self._computation.loops):
            value = self._writer.value_as(self._computation.value, F64)
            all_finite.value &= (value > -math.inf) & (value < math.inf)
            values[count.value] = value
            count.value += 1
        code.fail_if(count.value.equals(0), folding.nothing_to_choose(self._computation))
        self._fail_if(~all_finite.value, "one of these values is infinite or NaN")
        return count.value

    def _place(self) -> None:
        writer = self._writer
        computation = self._computation
        self._code.fill(self.entries, 0, self._capacity)
        with writer.loops(computation.loops):
            value = writer.value_as(computation.value, machine_type(computation.type))
            self.entries[writer.value(computation.key)] = value

    def _sort(self) -> None:
        code = self._code
        writer = self._writer
        computation = self._computation
        values = self._array("values", self._capacity, cell_type(computation.value.type))
        has_keys = computation.key is not computation.value
        keys = self._array("keys", self._capacity, self.entries.element) if has_keys else values
        order = self._array("order", self._capacity, I64)

        count = code.variable(0)
        with writer.loops(computation.loops):
            value = writer.value(computation.value)
            self._fail_if(~value.equals(value), "one of these values is NaN")
            values[count.value] = value
            if has_keys:
                keys[count.value] = writer.value(computation.key)
            order[count.value] = count.value
            count.value += 1

        _shell_sort(order, values, count.value)
        with code.for_(count.value) as position:
            self.entries[position] = keys[order[position]]

    def _project(self) -> None:
        """Writes max(0, value − threshold), for the threshold at which those sum to 1.

        The greatest value is first moved to 0, which saves the digits of the others. The threshold is then at least −1.
        """
        code = self._code
        point = self.entries
        count = self._gather_reals(point)
        greatest = numerics.greatest_of(point, count)
        with code.for_(count) as position:
            moved = point[position] - greatest
            point[position] = code.select(moved > _BELOW_ANY_THRESHOLD, moved, _BELOW_ANY_THRESHOLD)

        work_space = self._array("work", self._capacity, F64)
        if self._capacity <= _LONGEST_VECTOR:
            code.fill(point, _BELOW_ANY_THRESHOLD, self._capacity, start=count)
            threshold = _threshold_by_all_pairs(point, work_space, self._capacity)
        else:
            threshold = _threshold_by_dropping(point, work_space, self._array("flags", self._capacity, F64), count)

        with code.for_(count) as position:
            excess = point[position] - threshold
            point[position] = code.select(excess > 0.0, excess, 0.0)

    def _solve(self) -> None:
        """Calls the simplex that the solvers use, as the engine calls a routine: with an array of words."""
        from gamelang.solvers.matrix_routine import solver_address  # which few programs need

        code = self._code
        most_rows, most_columns = self._computation.capacities
        payoff = self._array("payoff", self._capacity, F64)
        cells = self._gather_reals(payoff)
        rows = self._writer.value(self._computation.loops[0].count)
        columns = cells.quotient(rows)

        tableau = self._array("tableau", (most_rows + 3) * (most_columns + 1), F64)
        labels = self._array("labels", most_rows + most_columns, I64)
        arrays_and_shapes: list[tuple[Array, list[Value | int]]] = [
            (payoff, [cells]),
            (self.entries, [1]),
            (self.entries + 1, [rows]),
            (self.entries + (1 + most_rows), [columns]),
            (tableau, [rows + 3, columns + 1]),
            (labels, [rows + columns]),
        ]
        arguments: list[Value | int] = []
        for array, shape in arrays_and_shapes:
            arguments += [code.value(code.builder.ptrtoint(array.pointer, I64)), *shape]
        words = self._array("words", len(arguments), I64)
        for index, argument in enumerate(arguments):
            words[index] = argument

        address = code.constant(np.array([solver_address()]))[0]
        solver = code.builder.inttoptr(address.ir, ir.FunctionType(VOID, [POINTER]).as_pointer())
        code.builder.call(solver, [words.pointer])


def _shell_sort(order: Array, values: Array, count: Value) -> None:
    """Sorts the positions in `order` by their values, and equal values by position.

    It is Shell's (1959) method, with Knuth's gaps 1, 4, 13, …, so a short list gets a plain insertion sort.
    """
    code = order.code
    gap = code.variable(1)
    with code.while_(lambda: gap.value * 9 < count):
        gap.value = gap.value * 3 + 1

    with code.while_(lambda: gap.value > 0):
        with code.for_(count, start=gap.value) as first_hole:
            moving = order[first_hole]
            value = values[moving]
            hole = code.variable(first_hole)
            settled = code.block()
            with code.while_(lambda: hole.value >= gap.value):
                earlier = order[hole.value - gap.value]
                with code.if_((values[earlier] < value) | (values[earlier].equals(value) & (earlier < moving))):
                    code.go(settled)
                order[hole.value] = earlier
                hole.value -= gap.value
            code.arrive(settled)
            order[hole.value] = moving
        gap.value = gap.value.quotient(3)


def _threshold_by_dropping(point: Array, kept: Array, flags: Array, count: Value) -> Value:
    """Finds the threshold of a projection by Michelot's (1986) method. `kept` and `flags` are work space.

    Any set of entries gives a lower bound, which is their sum less 1, over their number. So the entries above one bound
    give the next, until no more drop out.
    """
    code = point.code
    threshold = code.variable(-1.0)
    kept_before = code.variable(math.inf)
    kept_now = code.variable(0.0)

    def keep_fewer() -> Value:
        with code.for_(count) as position:
            is_kept = point[position] > threshold.value
            kept[position] = code.select(is_kept, point[position], 0.0)
            flags[position] = code.select(is_kept, 1.0, 0.0)
        kept_now.value = numerics.sum_of(flags, count)
        return kept_now.value < kept_before.value

    with code.while_(keep_fewer):
        threshold.value = (numerics.sum_of(kept, count) - 1.0) / kept_now.value
        kept_before.value = kept_now.value
    return threshold.value


def _threshold_by_all_pairs(point: Array, bounds: Array, length: int) -> Value:
    """Finds the same threshold for a short point, in one vector and with no branches. `bounds` is work space.

    Each lane works out the bound from the entries that are at least its own, and the threshold is the greatest.
    """
    code = point.code
    builder = code.builder
    kind = ir.VectorType(F64, length)
    own = builder.load(point.pointer, typ=kind, align=8)
    sums = ir.Constant(kind, [-1.0] * length)
    sizes = ir.Constant(kind, None)
    for position in range(length):
        entry = builder.shuffle_vector(own, own, ir.Constant(ir.VectorType(I32, length), [position] * length))
        counts = builder.fcmp_ordered(">=", entry, own)
        sums = builder.select(counts, builder.fadd(sums, entry), sums)
        sizes = builder.select(counts, builder.fadd(sizes, ir.Constant(kind, [1.0] * length)), sizes)
    builder.store(builder.fdiv(sums, sizes), bounds.pointer, align=8)
    return numerics.greatest_of(bounds, code.value(length))
