"""Generates long chains of branches, such as a `match` of 10,000 arms, with little code that runs in constant time.

A `decision_table` narrows down the conditions that need testing, and terms of one shape share their code.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gamelang.language.codegen.emitter import Array, Code, Value
from gamelang.language.ir import terms
from gamelang.language.ir.decision_table import DecisionTable, decision_table
from gamelang.language.ir.shapes import Shapes, group_by_shape
from gamelang.language.ir.terms import Term

if TYPE_CHECKING:
    from gamelang.language.codegen.values import Values

_FEWEST_CONDITIONS = 8  # fewer are tested one after another
# A loop over conditions is slower than straight code. It is used if it skips most of them, or saves much code.
_LEAST_SKIPPING = 4
_LEAST_SHARING = 8
_LEAST_CONDITIONS_TO_SHARE = 256
_WIDEST_SEGMENT_TABLE = 2**16


def write_conditional(writer: "Values", term: terms.If, write: Callable[[Term], None]) -> None:
    """Writes code that finds the branch of an `If` that is taken, and leaves the code of its value to `write`."""
    code = writer.code
    if len(term.branches) < _FEWEST_CONDITIONS:
        cases = [(partial(writer.value, test), partial(write, branch)) for test, branch in term.branches]
        code.cases(cases, partial(write, term.otherwise))
        return

    conditions = [test for test, _ in term.branches]
    table = decision_table(conditions)
    if table.exact:
        taken = code.constant(table.first)[_entry(writer, table)]
    else:
        taken = _first_that_holds(writer, conditions, table)
    _write_one_of(writer, group_by_shape([*(branch for _, branch in term.branches), term.otherwise]), taken, write)


def evaluate_each(writer: "Values", conditions: Sequence[Term], use: Callable[[Value, Value], None]) -> None:
    """Writes code that tests conditions in order, and calls `use(number, holds)` for at least those that hold."""
    _test_candidates(writer, conditions, decision_table(conditions), use)


def _first_that_holds(writer: "Values", conditions: Sequence[Term], table: DecisionTable) -> Value:
    """Returns the number of the first condition that holds, or the number of conditions if none does."""
    code = writer.code
    first = code.variable(len(conditions))
    found = code.block()

    def stop_if(number: Value, holds: Value) -> None:
        with code.if_(holds):
            first.value = number
            code.go(found)

    _test_candidates(writer, conditions, table, stop_if)
    code.arrive(found)
    return first.value


def _test_candidates(
    writer: "Values", conditions: Sequence[Term], table: DecisionTable, use: Callable[[Value, Value], None]
) -> None:
    code = writer.code
    shapes = group_by_shape(conditions)
    count = len(conditions)
    skips_most = count >= _FEWEST_CONDITIONS and _LEAST_SKIPPING * table.mean_candidates <= count
    saves_code = count >= max(_LEAST_CONDITIONS_TO_SHARE, _LEAST_SHARING * len(shapes.templates))
    if not (skips_most or saves_code):
        for position, condition in enumerate(conditions):
            use(code.value(position), writer.value(condition))
        return

    holds = code.variable(False)

    def test(condition: Term) -> None:
        holds.value = writer.value_as(condition, holds.type)

    entry = _entry(writer, table)
    with code.for_(code.constant(table.end)[entry], start=code.constant(table.first)[entry]) as number:
        _write_one_of(writer, shapes, number, test)
        use(number, holds.value)


def _write_one_of(writer: "Values", shapes: Shapes, number: Value, write: Callable[[Term], None]) -> None:
    """Writes code that runs the template of the term with a number, among those that `shapes` was made from."""
    code = writer.code
    member = code.constant(np.array(shapes.member_of, np.int32))[number]
    writer.set_local(shapes.member, member)
    code.members[shapes.member] = member
    shape = code.constant(np.array(shapes.shape_of, np.int32))[number]
    code.switch(shape, [partial(write, template) for template in shapes.templates])


def _entry(writer: "Values", table: DecisionTable) -> Value:
    """Evaluates the keys of a table, and returns the position of their entry."""
    entry = writer.code.value(0)
    for key, cuts in zip(table.keys, table.cuts, strict=True):
        entry = entry * (len(cuts) + 1) + _segment(writer, writer.value(key).bits(), cuts)
    return entry


def _segment(writer: "Values", key: Value, cuts: np.ndarray) -> Value:
    """Returns the number of cuts that are at most the key."""
    code = writer.code
    low = int(cuts[0]) - 1
    high = int(cuts[-1])
    if high - low > len(cuts) + _WIDEST_SEGMENT_TABLE:
        return _bisect(code, code.constant(cuts), len(cuts), key)

    position = code.select(key < low, low, code.select(key > high, high, key)) - low
    if high - low == len(cuts):
        return position
    segments = np.searchsorted(cuts, np.arange(low, high + 1), side="right")
    return code.constant(segments.astype(np.int32))[position]


def _bisect(code: Code, cuts: Array, count: int, key: Value) -> Value:
    low = code.variable(0)
    high = code.variable(count)
    with code.while_(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        is_passed = cuts[middle] <= key
        low.value = code.select(is_passed, middle + 1, low.value)
        high.value = code.select(is_passed, high.value, middle)
    return low.value
