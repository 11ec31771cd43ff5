"""Enumerates the members of a family. A member is a value for each of the program's parameters."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from gamelang.language.checker import conversion, ranges, sequences
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.modules import declare
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import folding
from gamelang.language.ir.terms import Const, integer
from gamelang.language.ir.types import BOOL, INT, REAL, Labels, Type, format_value
from gamelang.language.syntax import tree
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError, comma_list, did_you_mean

# A parameter's value in Python. A label is a string.
Argument = bool | int | Fraction | float | str | Sequence[Any]
Member = tuple[Argument, ...]
_MOST_EMPTY_ROUNDS = 200  # sums of positions in a row without a member, after which a countable family is taken to end


def python_value(value: Value, scope: Scope, span: Span) -> Argument:
    """Evaluates a constant to a Python value. A list becomes a tuple."""
    value = scope.constant(value, span, "an argument")
    if isinstance(value, Table):
        count = int(folding.evaluate(value.count, span).value)
        limits.require("memory", count, "this list has {} entries")
        if isinstance(value.range_from, Const):
            first = int(value.range_from.value)
            return tuple(range(first, first + count))
        return tuple(python_value(value.at(integer(at)), scope, span) for at in range(count))
    assert isinstance(value, Const)
    return value.type.values[int(value.value)] if isinstance(value.type, Labels) else value.value


def constant_value(value: Argument, span: Span) -> Value:
    """Converts a Python value to a constant term or table."""
    if isinstance(value, str):
        return conversion.label(value, span)
    if isinstance(value, Sequence):
        return sequences.of_items([constant_value(item, span) for item in value], span)
    kind = common_type([value], span)
    return Const(kind, folding.exact(value, kind), span)


def member_text(value: Argument) -> str:
    """Formats one argument as it appears in a member's name."""
    if isinstance(value, str):
        return value
    if isinstance(value, Sequence):
        return f"[{', '.join(map(member_text, value))}]"
    return format_value(value, common_type([value], None))


@dataclass(frozen=True)
class _Choices:
    """The values that one parameter may take."""

    size: float  # infinite for an open range
    at: Callable[[int], Argument]
    holds: Callable[[Argument], bool]


class Members:
    """The members of a program, some of whose arguments may be given in a call.

    A parameter is enumerated if it has a range, but no default and no given value. A program without such a parameter
    has one member.

    Args:
        program: The program's source.
        scope: The scope of its file.
        call: The call that gives some of its arguments, if any.
        caller: The scope in which to evaluate those, if the call is the body of another program.

    Attributes:
        program: The program's source.
        scope: The scope in which ranges and arguments are evaluated.
        parameters: All its parameters.
        is_family: Whether any parameter is enumerated.
        countable: Whether an enumerated parameter has an open range.
    """

    def __init__(
        self, program: tree.Program, scope: Scope, call: tree.Call | None = None, caller: Scope | None = None
    ) -> None:
        self.program = program
        self.scope = scope
        self.parameters = program.parameters
        taken: dict[str, Span] = {}
        for parameter in self.parameters:
            declare(parameter.name, taken)

        self._given = _match_arguments(program, call) if call else {}
        self._caller = caller
        self._span = call.span if call else program.name.span
        self._independent: dict[tree.Parameter, _Choices] = {}
        self._enumerated = [
            each for each in self.parameters if each.over and not each.default and each not in self._given
        ]
        self.is_family = bool(self._enumerated)
        self.countable = any(isinstance(each.over, tree.Range) and each.over.high is None for each in self._enumerated)

    def __iter__(self) -> Iterator[Member]:
        """Yields a finite family in dictionary order, and a countable one by the sum of its parameters' positions."""
        if not self.countable:
            yield from self._completions((), None)
            return
        empty_rounds = 0
        for total in itertools.count():
            empty_rounds += 1
            for member in self._completions((), total):
                empty_rounds = 0
                yield member
            if empty_rounds > _MOST_EMPTY_ROUNDS:
                return

    def least_size(self) -> int:
        """Returns the product of the sizes of the ranges that do not depend on other parameters."""
        known = [self._choices(each, ()) for each in self._enumerated if self._is_independent(each)]
        return math.prod(int(each.size) for each in known)

    def size(self, most: int) -> int | None:
        """Returns the size of a finite family, or None if finding it would take counting past `most`."""
        if all(map(self._is_independent, self._enumerated)):
            return self.least_size()
        count = sum(1 for _ in itertools.islice(self, most + 1))
        return count if count <= most else None

    def name(self, member: Member) -> str:
        """Returns a member's name, such as `every(3)`. A parameter that keeps its default is left out."""
        arguments = []
        for parameter, value in zip(self.parameters, member, strict=True):
            if parameter.default is None:
                arguments.append(member_text(value))
            elif parameter in self._given:
                arguments.append(f"{parameter.name.text}={member_text(value)}")
        name = self.program.name.text
        return f"{name}({', '.join(arguments)})" if arguments else name

    def _completions(self, prefix: Member, total: int | None) -> Iterator[Member]:
        """Yields the members that start with `prefix`, and whose other positions sum to `total` unless it is None."""
        if len(prefix) == len(self.parameters):
            if total is None or total == 0:
                yield prefix
            return
        parameter = self.parameters[len(prefix)]
        if parameter not in self._enumerated:
            yield from self._completions((*prefix, self._fixed_value(parameter, prefix)), total)
            return

        choices = self._choices(parameter, prefix)
        if total is None:
            for position in range(int(choices.size)):
                yield from self._completions((*prefix, choices.at(position)), None)
            return
        least = max(0, total - self._largest_sum_after(parameter))
        for position in range(int(least), int(min(choices.size, total + 1))):
            yield from self._completions((*prefix, choices.at(position)), total - position)

    def _largest_sum_after(self, parameter: tree.Parameter) -> float:
        """Returns a bound on the sum of the positions of the later enumerated parameters."""
        later = self._enumerated[self._enumerated.index(parameter) + 1 :]
        return sum(self._choices(each, ()).size - 1 if self._is_independent(each) else math.inf for each in later)

    def scope_with(self, prefix: Member) -> Scope:
        """Returns a scope in which the first parameters have these values."""
        pairs = zip(self.parameters, prefix, strict=False)
        return self.scope.with_names({each.name.text: constant_value(value, each.name.span) for each, value in pairs})

    def _fixed_value(self, parameter: tree.Parameter, prefix: Member) -> Argument:
        """Returns the given value or the default of a parameter, checked against its range."""
        node = self._given.get(parameter) or parameter.default
        if node is None:
            raise SpecError.at(self._span, f"`{self.program.name.text}` needs a value for `{parameter.name.text}`")
        scope = self._caller if self._caller and parameter in self._given else self.scope_with(prefix)
        value = python_value(scope.value(node), scope, node.span)
        if parameter.over and not self._choices(parameter, prefix).holds(value):
            raise SpecError.at(node.span, f"`{parameter.name.text}` must be in {parameter.over.span.text}")
        return value

    def _is_independent(self, parameter: tree.Parameter) -> bool:
        """Returns whether a parameter has a range that names no parameter."""
        names = {each.name.text for each in self.parameters}
        return parameter.over is not None and names.isdisjoint(parameter.over.words())

    def _choices(self, parameter: tree.Parameter, prefix: Member) -> _Choices:
        """Returns the values that a parameter may take, given those of the earlier parameters."""
        if parameter in self._independent:
            return self._independent[parameter]
        node = parameter.over
        assert node is not None
        scope = self.scope_with(prefix)
        if isinstance(node, tree.Range):
            choices = _range_choices(node, parameter.default, scope)
        else:
            entries = scope.table(node)
            values: Any = entries.domain.values if entries.domain else python_value(entries, scope, node.span)
            choices = _Choices(len(values), values.__getitem__, values.__contains__)
        if self._is_independent(parameter):
            self._independent[parameter] = choices
        return choices


def _range_choices(node: tree.Range, default: tree.Node | None, scope: Scope) -> _Choices:
    """Returns the integers of a range. A parameter whose default is a real also accepts any real in its range."""
    if default is None:
        ranges.refuse_decimal_ends(node)
    low = scope.integer_constant(node.low, "the end of a range")
    high = scope.integer_constant(node.high, "the end of a range") if node.high else math.inf
    accepts_reals = False
    if default is not None:
        default_value = python_value(scope.value(default), scope, node.span)
        accepts_reals = common_type([default_value], node.span) is REAL

    def holds(value: Any) -> bool:
        return isinstance(value, (int, Fraction, float) if accepts_reals else int) and low <= value <= high

    return _Choices(max(0, high - low + 1), lambda position: low + position, holds)


def _match_arguments(program: tree.Program, call: tree.Call) -> Mapping[tree.Parameter, tree.Node]:
    """Returns the argument that a call gives to each parameter, by position or by name."""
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


def common_type(values: Sequence[Any], span: Span | None) -> Type:
    """Returns the type that holds all these Python values. If there is none, raises an error at `span`."""
    kinds = set(map(type, values))
    if kinds <= {bool, int}:
        return BOOL if kinds == {bool} else INT
    if kinds <= {bool, int, Fraction, float}:
        return REAL
    if kinds <= {int, str}:
        return Labels(tuple(dict.fromkeys(values)))
    assert span is not None
    raise SpecError.at(span, "a parameter's values must be all numbers, all labels, or all lists of those")
