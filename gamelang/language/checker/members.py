"""The members of a family: its parameters' values, in an order that reaches every one."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from gamelang.language.checker import conversion, ranges, sequences
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.modules import declare
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.terms import Const, Place, integer
from gamelang.language.ir.types import BOOL, INT, REAL, Labels, Type, format_value
from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError, comma_list, did_you_mean

Plain = bool | int | Fraction | float | str | Sequence[Any]
Member = tuple[Plain, ...]
_MOST_BARREN_ROUNDS = 200


def python_value(value: Value, scope: Scope, span: Span) -> Plain:
    """A constant as a Python value."""
    value = scope.constant(value, span, "an argument")
    if isinstance(value, Table):
        count = int(folding.needed(value.count, span).value)
        limits.require("memory", count, "this list has {} entries")
        if isinstance(first := value.range_from, Const):
            return tuple(range(int(first.value), int(first.value) + count))
        return tuple(python_value(value.at(integer(at)), scope, span) for at in range(count))
    assert isinstance(value, Const)
    return value.type.values[int(value.value)] if isinstance(value.type, Labels) else value.value


def constant(value: Plain, span: Span) -> Value:
    if isinstance(value, str):
        return conversion.label(value, span)
    if isinstance(value, Sequence):
        return sequences.of_items([constant(item, span) for item in value], span)
    kind = _type_of([value], span)
    return Const(kind, folding.exact(value, kind), span)


def member_text(value: Plain) -> str:
    if isinstance(value, str):
        return value
    return (
        f"[{', '.join(map(member_text, value))}]"
        if isinstance(value, Sequence)
        else format_value(value, _type_of([value], None))
    )


@dataclass(frozen=True)
class _Choices:
    size: float  # infinite for an open range
    at: Callable[[int], Plain]
    holds: Callable[[Plain], bool]


class Members:
    """A program with some of its arguments given. The parameters that are left, and have a range, are enumerated."""

    def __init__(self, program: tree.Program, scope: Scope, call: tree.Call | None = None) -> None:
        self.program, self.scope, self.parameters = program, scope, program.parameters
        taken: dict[str, Span] = {}
        for parameter in self.parameters:
            declare(parameter.name, taken)
        self._given = _arguments(program, call) if call else {}
        self._span = call.span if call else program.name.span
        self._independent: dict[tree.Parameter, _Choices] = {}
        self._open = [each for each in self.parameters if each.over and not each.default and each not in self._given]
        self.is_family = bool(self._open)
        self.countable = any(isinstance(each.over, tree.Range) and each.over.high is None for each in self._open)

    def __iter__(self) -> Iterator[Member]:
        """A finite family in dictionary order; a countable one by the sum of the parameters' positions."""
        if not self.countable:
            yield from self._completions((), None)
            return
        barren = 0
        for total in itertools.count():
            barren += 1
            for member in self._completions((), total):
                barren = 0
                yield member
            if barren > _MOST_BARREN_ROUNDS:
                return

    def least_size(self) -> int:
        """What can be told of a finite family's size without enumerating it."""
        known = [self._choices(each, ()) for each in self._open if self._is_independent(each)]
        return math.prod(int(each.size) for each in known)

    def size(self, most: int) -> int | None:
        """Of a finite family; None if it takes counting past `most`."""
        if all(map(self._is_independent, self._open)):
            return self.least_size()
        count = sum(1 for _ in itertools.islice(self, most + 1))
        return count if count <= most else None

    def name(self, member: Member) -> str:
        def argument(parameter: tree.Parameter, value: Plain) -> str:
            return member_text(value) if parameter.default is None else f"{parameter.name.text}={member_text(value)}"

        pairs = zip(self.parameters, member, strict=True)
        arguments = [argument(*each) for each in pairs if each[0].default is None or each[0] in self._given]
        return self.program.name.text + (f"({', '.join(arguments)})" if arguments else "")

    def _completions(self, first: Member, total: int | None) -> Iterator[Member]:
        if len(first) == len(self.parameters):
            yield from [] if total else [first]
            return
        parameter = self.parameters[len(first)]
        if parameter not in self._open:
            yield from self._completions((*first, self._fixed(parameter, first)), total)
            return
        choices = self._choices(parameter, first)
        positions = range(int(choices.size)) if total is None else range(int(min(choices.size, total + 1)))
        if total is not None:
            later = self._open[self._open.index(parameter) + 1 :]
            room = sum(self._choices(each, ()).size - 1 if self._is_independent(each) else math.inf for each in later)
            positions = positions[int(max(0, total - room)) :]
        for position in positions:
            yield from self._completions((*first, choices.at(position)), None if total is None else total - position)

    def _scope_with(self, first: Member) -> Scope:
        pairs = zip(self.parameters, first, strict=False)
        return self.scope.with_names({each.name.text: constant(value, each.name.span) for each, value in pairs})

    def _fixed(self, parameter: tree.Parameter, first: Member) -> Plain:
        node = self._given.get(parameter) or parameter.default
        if node is None:
            raise SpecError.at(self._span, f"`{self.program.name.text}` needs a value for `{parameter.name.text}`")
        scope = self._scope_with(first)
        value = python_value(scope.value(node), scope, node.span)
        if parameter.over and not self._choices(parameter, first).holds(value):
            raise SpecError.at(node.span, f"`{parameter.name.text}` must be in {parameter.over.span.text}")
        return value

    def _is_independent(self, parameter: tree.Parameter) -> bool:
        names = {each.name.text for each in self.parameters}
        return parameter.over is not None and names.isdisjoint(parameter.over.words())

    def _choices(self, parameter: tree.Parameter, first: Member) -> _Choices:
        if parameter in self._independent:
            return self._independent[parameter]
        node, scope = parameter.over, self._scope_with(first)
        assert node is not None
        if isinstance(node, tree.Range):
            if not parameter.default:
                ranges.refuse_decimal_ends(node)
            low = scope.whole_constant(node.low, "the end of a range")
            high = scope.whole_constant(node.high, "the end of a range") if node.high else math.inf
            size = max(0, high - low + 1)
            # A parameter whose default is written as a real number takes any number in its range.
            real = parameter.default and _type_of(
                [python_value(scope.value(parameter.default), scope, node.span)], node.span
            )
            kinds: Any = (int, Fraction, float) if real is REAL else int
            holds: Callable[[Any], bool] = lambda value: isinstance(value, kinds) and low <= value <= high  # noqa: E731
            choices = _Choices(size, lambda at: low + at, holds)
        else:
            entries = sequences.table(scope.value(node), node.span)
            values: Any = entries.domain.values if entries.domain else python_value(entries, scope, node.span)
            choices = _Choices(len(values), values.__getitem__, values.__contains__)
        if self._is_independent(parameter):
            self._independent[parameter] = choices
        return choices


def _arguments(program: tree.Program, call: tree.Call) -> Mapping[tree.Parameter, tree.Node]:
    by_name = {each.name.text: each for each in program.parameters}
    takes = f"it takes {comma_list(by_name) or 'none'}"
    if len(call.arguments) > len(by_name):
        raise SpecError.at(call.arguments[len(by_name)].span, f"too many arguments for `{program.name.text}`", takes)
    given = dict(zip(program.parameters, call.arguments, strict=False))
    for name, node in call.named:
        if name.text not in by_name:
            hint = did_you_mean(name.text, by_name) or takes
            raise SpecError.at(name.span, f"`{program.name.text}` has no parameter `{name.text}`", hint)
        if by_name[name.text] in given:
            raise SpecError.at(name.span, f"`{name.text}` is given twice")
        given[by_name[name.text]] = node
    return given


def parameter_values(program: tree.Program, members: Sequence[Member]) -> tuple[dict[str, Value], np.ndarray]:
    """What each parameter's name means, and a row of data for each member, so that they all share one compilation."""
    values: dict[str, Value] = {}
    columns = [np.zeros((len(members), 0), np.int64)]

    def data(rows: list[Sequence[Any]], span: Span) -> Place:
        every = [value for row in rows for value in row]
        kind, size = _type_of(every, span), max(map(len, rows))
        if isinstance(kind, Labels):
            rows = [[kind.position[value] for value in row] for row in rows]
        try:
            block = np.array(
                [[*row, *[0] * (size - len(row))] for row in rows], np.float64 if kind is REAL else np.int64
            )
        except OverflowError:
            raise SpecError.at(span, "this argument is too large for 64 bits") from None
        bounds = (min(every), max(every)) if kind is INT and every else terms.UNBOUNDED
        place = Place("parameters", span.text, kind, size, bounds, sum(column.shape[1] for column in columns))
        columns.append(block.view(np.int64).reshape(len(rows), size))
        return place

    def entries(place: Place, count: terms.Term) -> Table:
        return Table(count, lambda position: build.load(place, position))

    for parameter, given in zip(program.parameters, zip(*members, strict=True), strict=True):
        name, span = parameter.name.text, parameter.name.span
        lists = [value for value in given if isinstance(value, Sequence) and not isinstance(value, str)]
        flat = len(lists) == len(given) and not any(isinstance(item, tuple | list) for item in lists[0])
        if flat:
            lengths = [len(each) for each in lists]
            count = integer(lengths[0]) if len(set(lengths)) == 1 else build.load(data([[n] for n in lengths], span))
            values[name] = entries(data(lists, span), count)
        elif all(value == given[0] for value in given) and not (parameter.over and type(given[0]) is int):
            values[name] = constant(given[0], span)
        else:
            values[name] = build.load(data([[value] for value in given], span))
    return values, np.hstack(columns)


def _type_of(values: Sequence[Any], span: Span | None) -> Type:
    kinds = set(map(type, values))
    if kinds <= {bool, int}:
        return BOOL if kinds == {bool} else INT
    if kinds <= {bool, int, Fraction, float}:
        return REAL
    if kinds <= {int, str}:
        return Labels(tuple(dict.fromkeys(values)))
    assert span is not None
    raise SpecError.at(span, "a parameter's values must be all numbers, all labels, or all lists of those")
