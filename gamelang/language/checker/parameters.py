"""Passes a program's arguments as data, a row for each member, so that a whole family shares one compilation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gamelang.language.checker.members import Member, common_type, constant_value
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Place, Term, integer
from gamelang.language.ir.types import INT, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError


def parameter_values(program: tree.Program, members: Sequence[Member]) -> tuple[dict[str, Value], np.ndarray]:
    """Lays out the arguments of the members in the area "parameters".

    Returns:
        The value that each parameter's name stands for, and the data that those values read, as int64 [member, cell].
        A real is stored as the bits of its double.
    """
    data = _ParameterData(len(members))
    values = {}
    for parameter, arguments in zip(program.parameters, zip(*members, strict=True), strict=True):
        values[parameter.name.text] = data.add_parameter(parameter, arguments)
    return values, np.hstack(data.blocks)


class _ParameterData:
    """The members' rows, which grow by a block of columns at a time."""

    def __init__(self, members: int) -> None:
        self.blocks = [np.zeros((members, 0), np.int64)]

    def add_parameter(self, parameter: tree.Parameter, arguments: Sequence[Any]) -> Value:
        """Stores each member's argument, unless a constant will do, and returns the value that reads it."""
        span = parameter.name.span
        first = arguments[0]
        all_lists = all(isinstance(argument, Sequence) and not isinstance(argument, str) for argument in arguments)
        if all_lists and not any(isinstance(item, tuple | list) for item in first):
            return self._add_lists(arguments, span)

        # An integer from a range is always data, so that single members of a family share their code too.
        is_ranged_integer = parameter.over is not None and type(first) is int
        if all(argument == first for argument in arguments) and not is_ranged_integer:
            return constant_value(first, span)
        return build.load(self._add_block([[argument] for argument in arguments], span))

    def _add_lists(self, lists: Sequence[Sequence[Any]], span: Span) -> Table:
        lengths = [len(items) for items in lists]
        count: Term = integer(lengths[0])
        if len(set(lengths)) > 1:
            count = build.load(self._add_block([[length] for length in lengths], span))
        place = self._add_block(lists, span)
        return Table(count, lambda position: build.load(place, position))

    def _add_block(self, rows: Sequence[Sequence[Any]], span: Span) -> Place:
        """Appends cells to each member's row, padding short rows with zeros, and returns their place."""
        entries = [entry for row in rows for entry in row]
        kind = common_type(entries, span)
        size = max(map(len, rows))
        if isinstance(kind, Labels):
            rows = [[kind.position[label] for label in row] for row in rows]
        padded = [[*row] + [0] * (size - len(row)) for row in rows]
        try:
            block = np.array(padded, np.float64 if kind is REAL else np.int64)
        except OverflowError:
            raise SpecError.at(span, "this argument is too large for 64 bits") from None

        bounds = (min(entries), max(entries)) if kind is INT and entries else terms.UNBOUNDED
        base = sum(earlier.shape[1] for earlier in self.blocks)
        self.blocks.append(block.view(np.int64).reshape(len(rows), size))
        return Place("parameters", span.text, kind, size, bounds, base)
