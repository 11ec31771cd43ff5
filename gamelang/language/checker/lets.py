"""`let` definitions: values, functions and tables given by a formula.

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
from gamelang.language.ir.types import NEVER, Labels, Number, Type, joined, same
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError

if TYPE_CHECKING:
    from gamelang.language.checker.expressions import Scope

_MOST_EXPANSIONS = 50
_MOST_TABULATED = 100_000
_MOST_COPIED, _SIZE_OF_A_NODE = 10_000, 100


class _Recursion(Exception):
    """Abandons the expansion of a definition that has turned out to use itself."""


class Let:
    def __init__(self, definition: tree.Definition, scope: "Scope") -> None:
        self.definition, self.scope = definition, scope
        self.name = definition.name.text
        self.formals = definition.formals or tuple(binder.name for binder in definition.indices)
        self._value: Value | None = None
        self._failure: SpecError | None = None
        self._reading = self._expanding = self._shared = False
        self._expansions = 0
        self._functions: dict[tuple[Any, ...], Function] = {}
        taken: dict[str, Span] = {}
        for formal in self.formals:
            declare(formal, taken)

    def value(self, span: Span) -> Value:
        if self._failure:
            raise self._failure
        if self._value is None:
            if self._reading:
                raise SpecError.at(span, f"`{self.name}` is defined in terms of itself")
            self._reading = True
            try:
                if self.definition.indices:
                    return self._table()
                value = self._plain()
            except SpecError as error:
                self._failure = error
                raise
            finally:
                self._reading = False
            if any(isinstance(read, Function) for read in getattr(value, "reads", ())):
                return value  # it uses a function whose type is still a guess
            self._value = value
        return self._value

    def _plain(self) -> Value:
        node = self.definition.value
        value = self.scope.value(node)
        if self.definition.kind == "param":
            return self.scope.constant(value, node.span, f"the param `{self.name}`")
        if isinstance(value, Table) or not value.heavy:
            return value
        if value.random:  # each use is a copy, so a chain of these can double at each link
            if value.size > _MOST_COPIED + _SIZE_OF_A_NODE * self.scope.world.effort:
                raise SpecError.at(node.span, sequences.TOO_LARGE, "draw from a distribution with `chance`")
            return value
        function = Function(self.definition.name.span, (), value.type, value)
        return terms.Apply(value.type, function, (), node.span, bounds=value.bounds)

    def _table(self) -> Value:
        axes, span = self.scope.axes(self.definition.indices), self.definition.name.span
        self._value = sequences.over_axes(
            axes, lambda at: self.call([axis.key(position) for axis, position in zip(axes, at, strict=True)], span)
        )
        try:
            self._value = self._tabulated(axes, span) or self._value
        except BaseException:
            self._value = None
            raise
        return self._value

    def _tabulated(self, axes: Sequence[sequences.Axis], span: Span) -> Value | None:
        """A costly constant formula as data, so that each entry is worked out once."""
        entry = self.call([terms.Local(axis.keys or axis.low.type) for axis in axes], span)
        if not (self._shared and self._functions and 0 < math.prod(axis.capacity for axis in axes) <= _MOST_TABULATED):
            return None
        if not isinstance(entry, terms.Apply) or entry.function.reads() or any(axis.count.reads for axis in axes):
            return None
        keys: list[Any] = [range(axis.capacity) if axis.keys else axis.names() for axis in axes]
        values: list[Number] | None = folding.tabulated(entry.function, product(*keys))
        if values is None:
            return None
        return sequences.over_axes(
            axes, lambda at: build.lookup(entry.type, values, sequences.flat_position(axes, at), span)
        )

    def call(self, arguments: Sequence[Value], span: Span) -> Value:
        plain = [argument for argument in arguments if isinstance(argument, Term) and not argument.random]
        can_share = len(plain) == len(arguments)
        if self._expanding:
            if not can_share:
                raise SpecError.at(span, "a recursive function takes single values only", "refer to a list by its name")
            raise _Recursion(self)
        if not (self._shared and can_share):
            self._expanding = True
            known = self._known_functions()
            try:
                value = self._expanded(arguments, {})
            except _Recursion as recursion:
                if recursion.args[0] is not self:
                    raise
                self._forget(known)
            else:
                self._expansions += 1
                if not can_share or isinstance(value, Table) or value.random:
                    return value
                if not value.heavy and self._expansions < _MOST_EXPANSIONS:
                    return value
            finally:
                self._expanding = False
            self._shared = True
        function = self._function([argument.type for argument in plain])
        return folding.fold(terms.Apply(function.type, function, tuple(plain), span))

    def _expanded(self, arguments: Sequence[Value], names: dict[str, Value]) -> Value:
        if not arguments:
            return self.scope.with_names(names).value(self.definition.value)
        name = self.formals[len(names)].text
        return sequences.bound(arguments[0], lambda value: self._expanded(arguments[1:], {**names, name: value}))

    def _function(self, kinds: list[Type]) -> Function:
        key = tuple((kind.values, kind.role) if isinstance(kind, Labels) else kind for kind in kinds)
        if function := self._functions.get(key):
            function.recursive |= function.body is None
            return function
        function = Function(self.definition.name.span, tuple(terms.Local(kind) for kind in kinds))
        scope = self.scope.with_names(dict(zip((each.text for each in self.formals), function.parameters, strict=True)))
        span = self.definition.value.span
        before = self._known_functions()
        self._functions[key] = function
        known = self._known_functions()
        try:
            # The result's type starts as a guess, and widens until the body agrees with it.
            while True:
                body = scope.value(self.definition.value)
                if isinstance(body, Table) or body.random:
                    raise SpecError.at(span, "a recursive function must give a single value")
                kind = joined(function.type, body.type)
                if kind is None:
                    raise SpecError.at(span, f"`{self.name}` gives both {function.type} and {body.type}")
                settled = same(kind, function.type) or not function.recursive
                function.type = kind
                if settled:
                    break
                self._forget(known)
            if (
                kind is NEVER
                and function.recursive
                and not any(isinstance(r, Function) and r is not function for r in body.reads)
            ):
                raise SpecError.at(span, f"`{self.name}` calls itself for ever")
        except BaseException:
            self._forget(before)
            raise
        function.body = conversion.converted(body, kind, span)
        return function

    def _known_functions(self) -> dict["Let", int]:
        return {let: len(let._functions) for let in self.scope.world.lets.values() if let._functions}

    def _forget(self, known: dict["Let", int]) -> None:
        """Drops the functions made since `known`, which may rest on a wrong guess."""
        for let in self.scope.world.lets.values():
            while len(let._functions) > known.get(let, 0):
                let._functions.popitem()
