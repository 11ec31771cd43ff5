"""Finds the variables of a function whose references to arrays must be counted.

Numba counts references to every array, though a function's arguments outlive its call. For a function that takes tuples
of arrays, those counts are most of what it writes. Only the *owners* need them: the variables that may hold an array
that was allocated during the call, or that the function returns.
"""

import functools
from typing import Any

from numba.core import datamodel, ir, types

from gamelang.support.native.inference import INDEXING, TypedFunction, axes_of, index_of

# The operations whose result holds no arrays but those of their operands, or views of them.
_BORROWING = {"getattr", "build_tuple", "exhaust_iter", "getiter", "iternext", "pair_first", "cast", "null"}


@functools.cache
def holds_arrays(numba_type: Any) -> bool:
    """Returns whether a value of a type has any reference to count."""
    return datamodel.default_manager[numba_type].contains_nrt_meminfo()


def find_owners(typed: TypedFunction) -> set[str]:
    """Returns the names of a function's owners."""
    blocks = typed.code.blocks.values()
    assignments = [
        assignment
        for block in blocks
        for assignment in block.find_insts(ir.Assign)
        if holds_arrays(typed.variables[assignment.target.name])
    ]
    returned = {block.terminator.value.name for block in blocks if isinstance(block.terminator, ir.Return)}
    owners = {
        assignment.target.name
        for assignment in assignments
        if assignment.target.name in returned or _may_allocate(assignment.value, typed)
    }

    while heirs := {
        assignment.target.name
        for assignment in assignments
        if assignment.target.name not in owners and any(used.name in owners for used in assignment.list_vars())
    }:
        owners |= heirs
    return owners


def _may_allocate(value: Any, typed: TypedFunction) -> bool:
    """Returns whether the right side of an assignment may hold an array that none of its operands holds."""
    if not isinstance(value, ir.Expr) or value.op in _BORROWING:
        return False
    if value.op in INDEXING:
        index = index_of(value)
        axes = axes_of(typed.variables[index.name]) if index else ()
        return not all(isinstance(axis, types.Integer | types.SliceType) for axis in axes)
    return not (value.op == "call" and isinstance(typed.variables[value.func.name], types.NamedTupleClass))
