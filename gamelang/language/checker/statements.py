"""Checks the statements of `update`."""

from collections.abc import Mapping
from dataclasses import replace

from gamelang.language.checker import conversion, operators, sequences
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.resolver import sample
from gamelang.language.checker.sequences import Table, Value, single
from gamelang.language.checker.storage import Stored
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Assign, Local, Statement, Term
from gamelang.language.ir.types import INT, NEVER, Labels, Type, joined, same
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError, did_you_mean


class Widened(Exception):
    """A variable without a declared type was given a wider value than it started with, so checking starts again."""


class InferredTypes:
    """The types of memory and local variables that have none declared: the narrowest that hold all they are given."""

    def __init__(self) -> None:
        self._types: dict[tree.Name, Type] = {}

    def of(self, name: tree.Name, start: Term) -> Type:
        kind = self._types.get(name) or (INT if start.type is NEVER else start.type)
        self._types[name] = replace(kind, written_out=False) if isinstance(kind, Labels) else kind
        self.admit(name, start, name.span)
        return self._types[name]

    def admit(self, name: tree.Name, value: Term, span: Span) -> None:
        wider = joined(self._types[name], value.type)
        if wider is None:
            raise SpecError.at(span, f"`{name.text}` holds {self._types[name]}, but this is {value.type}")
        if not same(wider, self._types[name]):
            self._types[name] = wider
            raise Widened

    def fitted(self, name: tree.Name, value: Value, span: Span) -> Term:
        term = single(value, span)
        kind = self._types[name]
        if isinstance(kind, Labels) and not kind.numeric and isinstance(term, terms.Const) and term.type is INT:
            term = conversion.label(int(term.value))
        self.admit(name, term, span)
        return conversion.converted(term, kind, span)


Target = tuple[tree.Name, Stored | Local, bool]
"""What can be assigned: its declaration's name, where it is kept, and whether its type is inferred."""


class Statements:
    def __init__(self, types: InferredTypes, memory: Mapping[str, Target], update: tree.Update) -> None:
        self.types, self.memory = types, memory
        self.assigned = _assigned_in(update)

    def block(self, nodes: tree.Block, scope: Scope, targets: Mapping[str, Target]) -> list[Statement]:
        result: list[Statement] = []
        for node in nodes:
            match node:
                case tree.Local():
                    scope, targets = self._local(node, scope, targets, result)
                case tree.Assign():
                    result += self._assign(node, scope, targets)
                case tree.For():
                    result += self._for(node, scope, targets)
                case tree.While():
                    body = self.block(node.body, scope, targets)
                    result.append(terms.While(scope.condition(node.condition), body, node.condition.span))
                case tree.If():
                    branches = [
                        (scope.condition(test), self.block(body, scope, targets)) for test, body in node.branches
                    ]
                    branches, otherwise = build.live(branches, self.block(node.otherwise, scope, targets))
                    result.append(terms.Branch(tuple(branches), otherwise))
        return result

    def _local(
        self, node: tree.Local, scope: Scope, targets: Mapping[str, Target], result: list[Statement]
    ) -> tuple[Scope, Mapping[str, Target]]:
        name, value = node.name, scope.value(node.value)
        if name.text in self.memory:
            raise SpecError.at(name.span, f"`{name.text}` is already memory", "to assign it, leave out `let`")
        targets = {key: target for key, target in targets.items() if key != name.text}
        if name.text not in self.assigned or isinstance(value, Table):
            return scope.having(name, _snapshot(value, node.value.span, result)), targets
        local = Local(self.types.of(name, value))
        result.append(Assign(local, conversion.converted(value, local.type, node.value.span)))
        return scope.having(name, build.seen("variable", local, name.span)), {**targets, name.text: (name, local, True)}

    def _for(self, node: tree.For, scope: Scope, targets: Mapping[str, Target]) -> list[Statement]:
        name, span = node.binder.name, node.binder.over.span
        before: list[Statement] = []
        entries = sequences.table(scope.value(node.binder.over), span)
        homes = [targets[each][1] for each in _assigned_in(node) if each in targets]
        changed = {home.place if isinstance(home, Stored) else home for home in homes}
        if entries.range_from is not None or any(term.reads & changed for term in sample(entries)):
            entries = sequences.table(_snapshot(entries, span, before), span)
        loop, body = build.loop(entries.count, span), list[Statement]()
        scope = scope.having(name, _snapshot(entries.at(loop.counter), span, body))
        body += self.block(node.body, scope, {key: target for key, target in targets.items() if key != name.text})
        return [*before, terms.Repeat(loop, body)]

    def _assign(self, node: tree.Assign, scope: Scope, targets: Mapping[str, Target]) -> list[Statement]:
        root = _root(node.target)
        if root.text not in targets:
            hint = did_you_mean(root.text, targets) or f"declare it with `memory {root.text} = …` or `let`"
            raise SpecError.at(root.span, f"`{root.text}` is not memory, so it cannot be assigned", hint)
        name, home, inferred = targets[root.text]
        target = scope.value(node.target)
        if isinstance(target, Table):
            raise SpecError.at(node.target.span, f"`{root.text}` is assigned one entry at a time", "use a `for` loop")
        assert isinstance(target, terms.Seen) and isinstance(target.value, Local | terms.Load)
        span = node.value.span

        def fitted(value: Value, span: Span) -> Term:
            return (
                home.fitted(value, span)
                if isinstance(home, Stored) and not inferred
                else self.types.fitted(name, value, span)
            )

        if not node.operator:
            return [Assign(target.value, single(scope.value(node.value, fitted), span))]
        before: list[Statement] = []
        operand = single(scope.value(node.value), span)
        operand = single(_snapshot(operand, span, before), span) if operand.random else operand
        total = operators.arithmetic(node.operator, target, operand, node.target.span, span)
        return [*before, Assign(target.value, fitted(total, node.span))]


def _assigned_in(node: tree.Node) -> set[str]:
    return {_root(each.target).text for each in node.descendants() if isinstance(each, tree.Assign)}


def _root(target: tree.Node) -> tree.Name:
    return _root(target.table) if isinstance(target, tree.Index) else target  # type: ignore[return-value]


def _snapshot(value: Value, span: Span, statements: list[Statement]) -> Value:
    """A value that later assignments do not change. A distribution is drawn from."""
    changes = any(not term.reads.isdisjoint({"memory", "variable"}) for term in sample(value))
    if isinstance(value, Term):
        if not (changes or value.random or value.size > 8):
            return value
        statements.append(Assign(local := build.named(value), value))
        return local
    if not changes:
        return value
    if value.range_from is not None:
        first, count = (single(_snapshot(each, span, statements), span) for each in (value.range_from, value.count))
        last = value.at(Local(INT)).bounds[1]  # type: ignore[union-attr]
        return Table(
            count, lambda at: terms.Op(INT, "+", (first, at), bounds=(first.bounds[0], last)), range_from=first
        )
    items = value.items() if value.count.bounds[1] <= 64 else None
    if items is None:
        message = "this list depends on memory, and can be copied only if it has a fixed length of up to 64"
        raise SpecError.at(span, message, "read its entries by their indices instead")
    copy = sequences.of_items([_snapshot(item, span, statements) for item in items], span)
    return replace(copy, low=single(_snapshot(value.low, span, statements), span), keys=value.keys)
