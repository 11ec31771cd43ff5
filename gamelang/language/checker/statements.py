"""Checks the statements of `update`, and infers the types of the variables that they assign."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gamelang.language.checker import conversion, operators, sequences
from gamelang.language.checker.computed_lists import stored_copy
from gamelang.language.checker.diagnostics import AlreadyReported, Diagnostics
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.resolver import representative_terms
from gamelang.language.checker.sequences import Table, Value, as_term
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir import build, terms
from gamelang.language.ir.computed import Computation
from gamelang.language.ir.terms import Assign, Local, Statement, Term
from gamelang.language.ir.types import INT, NEVER, Labels, Type, join, same_type
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError, did_you_mean

_LARGEST_REPEATED_TERM = 8
_LONGEST_COPIED_LIST = 64


class TypeWidened(Exception):
    """An inferred type had to widen to hold a value, so the program must be checked again from its start."""


class InferredTypes:
    """The types of memory and locals that have none declared. Each is the narrowest that holds all it is given."""

    def __init__(self) -> None:
        self._types: dict[tree.Name, Type] = {}  # by the name in the declaration

    def declare(self, name: tree.Name, start: Term) -> Type:
        """Returns a variable's type: that of its start value, or the wider one that an earlier attempt found."""
        kind = self._types.get(name) or (INT if start.type is NEVER else start.type)
        self._types[name] = replace(kind, written_out=False) if isinstance(kind, Labels) else kind
        self._admit(name, start, name.span)
        return self._types[name]

    def coerce(self, name: tree.Name, value: Value, span: Span) -> Term:
        """Converts a value to a variable's type.

        Raises:
            TypeWidened: If the type had to widen to hold the value.
            SpecError: If no type holds both this value and the earlier ones.
        """
        term = as_term(value, span)
        kind = self._types[name]
        if isinstance(kind, Labels) and not kind.numeric and isinstance(term, terms.Const) and term.type is INT:
            term = conversion.label(int(term.value))
        self._admit(name, term, span)
        return conversion.convert(term, kind, span)

    def _admit(self, name: tree.Name, value: Term, span: Span) -> None:
        wider = join(self._types[name], value.type)
        if wider is None:
            raise SpecError.at(span, f"`{name.text}` holds {self._types[name]}, but this is {value.type}")
        if not same_type(wider, self._types[name]):
            self._types[name] = wider
            raise TypeWidened


class Target(NamedTuple):
    """A variable that can be assigned: memory, or a `let` of `update`."""

    name: tree.Name  # in its declaration
    storage: StoredVariable | Local
    has_inferred_type: bool


Targets = Mapping[str, Target]


class StatementChecker:
    """Checks one `update`.

    A statement's error goes to the diagnostics, and checking continues with the next statement. The result is complete
    only if there were no errors.
    """

    def __init__(self, types: InferredTypes, memory: Targets, update: tree.Update, diagnostics: Diagnostics) -> None:
        self.types = types
        self.memory = memory
        self.diagnostics = diagnostics
        self.assigned = _assigned_in(update)

    def block(self, nodes: tree.Block, scope: Scope, targets: Targets) -> list[Statement]:
        """Checks a block of statements, which may read the names of `scope` and assign `targets`."""
        statements: list[Statement] = []
        for node in nodes:
            match node:
                case tree.Local():
                    scope, targets = self._local(node, scope, targets, statements)
                case tree.Assign():
                    with self.diagnostics.collect(node):
                        statements += self._assign(node, scope, targets)
                case tree.For():
                    statements += self._for(node, scope, targets)
                case tree.While():
                    statements.append(self._while(node, scope, targets))
                case tree.If():
                    statements.append(self._if(node, scope, targets))
        return statements

    def _local(
        self, node: tree.Local, scope: Scope, targets: Targets, statements: list[Statement]
    ) -> tuple[Scope, Targets]:
        """Appends the statements of a `let`, and returns the scope and the targets for the rest of its block."""
        name = node.name
        with self.diagnostics.collect(node):
            value = scope.value(node.value)
            if name.text in self.memory:
                raise SpecError.at(name.span, f"`{name.text}` is already memory", "to assign it, leave out `let`")
            return self._declare_local(node, value, scope, _without(targets, name), statements)
        return scope.with_names({name.text: None}), _without(targets, name)

    def _declare_local(
        self, node: tree.Local, value: Value, scope: Scope, targets: dict[str, Target], statements: list[Statement]
    ) -> tuple[Scope, Targets]:
        name = node.name
        if name.text not in self.assigned or isinstance(value, Table):
            return scope.with_name(name, _snapshot(value, node.value.span, statements)), targets

        local = Local(self.types.declare(name, value))
        statements.append(Assign(local, conversion.convert(value, local.type, node.value.span)))
        targets[name.text] = Target(name, local, has_inferred_type=True)
        return scope.with_name(name, build.seen("variable", local, name.span)), targets

    def _for(self, node: tree.For, scope: Scope, targets: Targets) -> list[Statement]:
        name = node.binder.name
        span = node.binder.over.span
        statements: list[Statement] = []
        body: list[Statement] = []
        body_scope = scope.with_names({name.text: None})  # stays so if the loop's head has an error
        loop = build.loop(terms.ZERO, span)
        with self.diagnostics.collect(node.binder):
            entries = scope.table(node.binder.over)
            # The loop runs over the entries as they are when it starts, whatever its body assigns.
            assigned = [targets[each].storage for each in _assigned_in(node) if each in targets]
            changed = {each.place if isinstance(each, StoredVariable) else each for each in assigned}
            reads = {read for term in representative_terms(entries) for read in term.reads}
            is_computed = any(isinstance(read, Computation) for read in reads)
            if entries.range_from is not None or is_computed or reads & changed:
                entries = sequences.as_table(_snapshot(entries, span, statements), span)
            loop = build.loop(entries.count, span)
            body_scope = scope.with_name(name, _snapshot(entries.at(loop.counter), span, body))

        body += self.block(node.body, body_scope, _without(targets, name))
        return [*statements, terms.Repeat(loop, body)]

    def _condition(self, node: tree.Node, scope: Scope) -> Term:
        """Checks a condition. One with an error counts as false, so that the block under it is still checked."""
        with self.diagnostics.collect(node):
            return scope.condition(node)
        return terms.FALSE

    def _while(self, node: tree.While, scope: Scope, targets: Targets) -> Statement:
        body = self.block(node.body, scope, targets)
        return terms.While(self._condition(node.condition, scope), body, node.condition.span)

    def _if(self, node: tree.If, scope: Scope, targets: Targets) -> Statement:
        branches = [(self._condition(test, scope), self.block(body, scope, targets)) for test, body in node.branches]
        branches, otherwise = build.live_branches(branches, self.block(node.otherwise, scope, targets))
        return terms.Branch(tuple(branches), otherwise)

    def _assign(self, node: tree.Assign, scope: Scope, targets: Targets) -> list[Statement]:
        name = _variable_of(node.target)
        if name.text in scope.names and scope.names[name.text] is None:
            scope.value(node.value)  # the right side may have an error of its own
            raise AlreadyReported
        if name.text not in targets:
            hint = did_you_mean(name.text, targets) or f"declare it with `memory {name.text} = …` or `let`"
            raise SpecError.at(name.span, f"`{name.text}` is not memory, so it cannot be assigned", hint)
        target = targets[name.text]
        current = scope.value(node.target)
        if isinstance(current, Table):
            raise SpecError.at(node.target.span, f"`{name.text}` is assigned one entry at a time", "use a `for` loop")
        assert isinstance(current, terms.Seen) and isinstance(current.value, Local | terms.Load)
        cell = current.value

        def coerce(value: Value, span: Span) -> Term:
            if isinstance(target.storage, StoredVariable) and not target.has_inferred_type:
                return target.storage.coerce(value, span)
            return self.types.coerce(target.name, value, span)

        span = node.value.span
        if not node.operator:
            return [Assign(cell, as_term(scope.value(node.value, coerce), span))]
        before: list[Statement] = []
        operand = as_term(scope.value(node.value), span)
        if operand.random:
            operand = _snapshot_term(operand, before)
        result = operators.arithmetic(node.operator, current, operand, node.target.span, span)
        return [*before, Assign(cell, coerce(result, node.span))]


def _without(targets: Targets, hidden: tree.Name) -> dict[str, Target]:
    return {name: target for name, target in targets.items() if name != hidden.text}


def _assigned_in(node: tree.Node) -> set[str]:
    return {_variable_of(each.target).text for each in node.descendants() if isinstance(each, tree.Assign)}


def _variable_of(target: tree.Node) -> tree.Name:
    """Returns the `x` of a target `x` or `x[i][j]`."""
    while isinstance(target, tree.Index):
        target = target.table
    assert isinstance(target, tree.Name)
    return target


def _is_mutable(value: Value) -> bool:
    return any(not term.reads.isdisjoint({"memory", "variable"}) for term in representative_terms(value))


def _snapshot(value: Value, span: Span, statements: list[Statement]) -> Value:
    """Returns a copy of a value that later assignments do not change, and appends the statements that make it."""
    if isinstance(value, Term):
        return _snapshot_term(value, statements)
    if stored := stored_copy(value, span, statements):
        count = _snapshot_term(value.count, statements)
        return Table(count, stored, _snapshot_term(value.low, statements), value.keys)
    if not _is_mutable(value):
        return value
    if value.range_from is not None:
        first = _snapshot_term(value.range_from, statements)
        count = _snapshot_term(value.count, statements)
        bounds = (first.bounds[0], as_term(value.at(Local(INT)), span).bounds[1])
        return Table(count, lambda position: terms.Op(INT, "+", (first, position), bounds=bounds), range_from=first)

    items = value.items() if value.count.bounds[1] <= _LONGEST_COPIED_LIST else None
    if items is None:
        message = "this list depends on memory, and can be copied only if it has a fixed length of up to "
        raise SpecError.at(span, f"{message}{_LONGEST_COPIED_LIST}", "read its entries by their indices instead")
    copy = sequences.of_items([_snapshot(item, span, statements) for item in items], span)
    return replace(copy, low=_snapshot_term(value.low, statements), keys=value.keys)


def _snapshot_term(term: Term, statements: list[Statement]) -> Term:
    """Copies a term into a local, unless it is small and cannot change. A distribution is drawn from."""
    if not (_is_mutable(term) or term.random or term.size > _LARGEST_REPEATED_TERM):
        return term
    local = build.new_local(term)
    statements.append(Assign(local, term))
    return local
