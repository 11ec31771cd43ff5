"""Checks `let` and `param` definitions: values, functions, and tables given by a formula.

A use is checked by expanding the definition in place, which lets constants and bounds flow through it. Definitions
that recurse, or are large, become functions of the generated code instead, one for each combination of argument types.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.modules import declare
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir import build, folding, terms
from gamelang.language.ir.terms import Function, Term
from gamelang.language.ir.types import NEVER, Labels, Number, Type, join, same_type
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError

if TYPE_CHECKING:
    from gamelang.language.checker.expressions import Scope

_MOST_EXPANSIONS = 50  # uses of a function, after which the later ones call one copy
_MOST_TABULATED = 100_000  # entries of a table that are evaluated in advance
# A distribution may have this many terms, and this many more for each expression checked so far.
_MOST_COPIED = 10_000
_SIZE_OF_A_NODE = 100


class _Recursion(Exception):
    """Abandons the expansion of a definition that has turned out to use itself."""


class Let:
    """One definition, which is checked when it is first used.

    Attributes:
        definition: Its source.
        scope: The scope that it is written in.
        name: Its name.
        formals: The parameters of a function, or the indices of a table.
    """

    def __init__(self, definition: tree.Definition, scope: "Scope") -> None:
        self.definition = definition
        self.scope = scope
        self.name = definition.name.text
        self.formals = definition.formals or tuple(binder.name for binder in definition.indices)
        self._value: Value | None = None
        self._failure: SpecError | None = None
        self._reading = False  # whether `value` is under way
        self._expanding = False  # whether `call` is expanding the body
        self._uses_calls = False  # whether uses call a function instead of expanding the body
        self._expansions = 0
        self._functions: dict[tuple[Any, ...], Function] = {}  # by the types of the arguments

        taken: dict[str, Span] = {}
        for formal in self.formals:
            declare(formal, taken)

    def value(self, span: Span) -> Value:
        """Returns the value of a definition that is not a function, for a use at `span`."""
        if self._failure:
            raise self._failure
        if self._value is not None:
            return self._value
        if self._reading:
            raise SpecError.at(span, f"`{self.name}` is defined in terms of itself")

        self._reading = True
        try:
            value = self._table() if self.definition.indices else self._plain()
        except SpecError as error:
            self._failure = error
            raise
        finally:
            self._reading = False
        # A value that calls a function whose type is still a guess must be checked again at its next use.
        if not (isinstance(value, Term) and any(isinstance(read, Function) for read in value.reads)):
            self._value = value
        return value

    def replace_value(self, value: Value) -> None:
        """Makes later uses of the definition stand for another value."""
        self._value = value

    def _plain(self) -> Value:
        """Checks a definition that has neither indices nor parameters."""
        node = self.definition.value
        value = self.scope.value(node)
        if self.definition.kind == "param":
            return self.scope.constant(value, node.span, f"the param `{self.name}`")
        if isinstance(value, Table) or not value.heavy:
            return value
        if value.random:  # each use is a copy, so a chain of these can double at each link
            if value.size > _MOST_COPIED + _SIZE_OF_A_NODE * self.scope.resolver.nodes_checked:
                raise SpecError.at(node.span, sequences.TOO_LARGE, "draw from a distribution with `chance`")
            return value
        function = Function(self.definition.name.span, (), value.type, value)
        return terms.Apply(value.type, function, (), node.span, bounds=value.bounds)

    def _table(self) -> Value:
        """Checks `let x[i in …] = …`, whose entries are calls of its formula."""
        axes = self.scope.axes(self.definition.indices)
        span = self.definition.name.span

        def entry(positions: list[Term]) -> Value:
            return self.call([axis.key(position) for axis, position in zip(axes, positions, strict=True)], span)

        self._value = sequences.over_axes(axes, entry)  # set first, because the formula may read other entries
        try:
            return self._tabulate(axes, span) or self._value
        except BaseException:
            self._value = None
            raise

    def _tabulate(self, axes: Sequence[sequences.Axis], span: Span) -> Value | None:
        """Evaluates each entry once, if the formula is constant and too costly to expand. Otherwise returns None."""
        entry = self.call([terms.Local(axis.keys or axis.low.type) for axis in axes], span)
        size = math.prod(axis.capacity for axis in axes)
        if not (self._uses_calls and self._functions and 0 < size <= _MOST_TABULATED):
            return None
        if not isinstance(entry, terms.Apply) or entry.function.reads() or any(axis.count.reads for axis in axes):
            return None
        keys: list[Any] = [range(axis.capacity) if axis.keys else axis.names() for axis in axes]
        values: list[Number] | None = folding.tabulate(entry.function, product(*keys))
        if values is None:
            return None

        def look_up(positions: list[Term]) -> Value:
            return build.lookup(entry.type, values, sequences.flat_position(axes, positions), span)

        return sequences.over_axes(axes, look_up)

    def call(self, arguments: Sequence[Value], span: Span) -> Value:
        """Returns the value of a function, or of a table's formula, for checked arguments."""
        scalars = [argument for argument in arguments if isinstance(argument, Term) and not argument.random]
        can_call = len(scalars) == len(arguments)  # generated functions take and give single values only
        if self._expanding:
            if not can_call:
                raise SpecError.at(span, "a recursive function takes single values only", "refer to a list by its name")
            raise _Recursion(self)

        if not (self._uses_calls and can_call):
            value = self._expand_unless_recursive(arguments)
            if value is not None:
                if not can_call or isinstance(value, Table) or value.random:
                    return value
                if not value.heavy and self._expansions < _MOST_EXPANSIONS:
                    return value
            self._uses_calls = True
        function = self._function([argument.type for argument in scalars])
        return folding.fold(terms.Apply(function.type, function, tuple(scalars), span))

    def _expand_unless_recursive(self, arguments: Sequence[Value]) -> Value | None:
        counts = self._function_counts()
        self._expanding = True
        try:
            value = self._expand(arguments, {})
        except _Recursion as recursion:
            if recursion.args[0] is not self:
                raise
            self._forget(counts)
            return None
        finally:
            self._expanding = False
        self._expansions += 1
        return value

    def _expand(self, arguments: Sequence[Value], names: dict[str, Value]) -> Value:
        """Checks the body, once the remaining arguments are bound to the parameters that `names` still lacks."""
        if not arguments:
            return self.scope.with_names(names).value(self.definition.value)
        name = self.formals[len(names)].text
        return sequences.bind(arguments[0], lambda value: self._expand(arguments[1:], {**names, name: value}))

    def _function(self, kinds: list[Type]) -> Function:
        """Returns the generated function for arguments of these types, checking it on first use."""
        key = tuple((kind.values, kind.role) if isinstance(kind, Labels) else kind for kind in kinds)
        if key in self._functions:
            function = self._functions[key]
            if function.body is None:
                function.recursive = True
            return function

        function = Function(self.definition.name.span, tuple(terms.Local(kind) for kind in kinds))
        counts = self._function_counts()
        self._functions[key] = function
        try:
            body = self._infer_type(function)
        except BaseException:
            self._forget(counts)
            raise
        function.body = conversion.convert(body, function.type, self.definition.value.span)
        return function

    def _infer_type(self, function: Function) -> Term:
        """Sets a function's type and returns its body. The type starts as `NEVER` and widens until the body agrees."""
        names = [formal.text for formal in self.formals]
        scope = self.scope.with_names(dict(zip(names, function.parameters, strict=True)))
        span = self.definition.value.span
        counts = self._function_counts()
        while True:
            body = scope.value(self.definition.value)
            if isinstance(body, Table) or body.random:
                raise SpecError.at(span, "a recursive function must give a single value")
            guess = function.type
            kind = join(guess, body.type)
            if kind is None:
                raise SpecError.at(span, f"`{self.name}` gives both {guess} and {body.type}")
            function.type = kind
            if same_type(kind, guess) or not function.recursive:
                break
            self._forget(counts)

        awaits_another = any(isinstance(read, Function) and read is not function for read in body.reads)
        if function.type is NEVER and function.recursive and not awaits_another:
            raise SpecError.at(span, f"`{self.name}` calls itself for ever")
        return body

    def _function_counts(self) -> dict["Let", int]:
        """Returns how many functions each definition has made so far."""
        return {let: len(let._functions) for let in self.scope.resolver.lets.values() if let._functions}

    def _forget(self, counts: dict["Let", int]) -> None:
        """Drops the functions made since the counts were taken, because they may rest on a wrong guess of a type."""
        for let in self.scope.resolver.lets.values():
            while len(let._functions) > counts.get(let, 0):
                let._functions.popitem()
