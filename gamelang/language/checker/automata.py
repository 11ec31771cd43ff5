"""Translates an automaton into an ordinary program: a memory cell for its current node, a `play` and an `update`."""

from collections.abc import Sequence

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.diagnostics import Diagnostics
from gamelang.language.checker.expressions import Coercion, Scope
from gamelang.language.checker.modules import declare
from gamelang.language.checker.storage import StoredVariable
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Assign, Branch, Place, Statement, Term
from gamelang.language.ir.types import INT, Labels
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError


class Automaton:
    """The nodes of one automaton.

    Attributes:
        nodes: The nodes as written. The automaton starts at the first.
        memory: The variable that holds the current node.
    """

    def __init__(self, name: str, nodes: Sequence[tree.AutomatonNode]) -> None:
        names: dict[str, Span] = {}
        for node in nodes:
            declare(node.name, names, reserved=frozenset())
        self.nodes = nodes
        self._labels = Labels(tuple(names), f"a node of `{name}`")
        self.memory = StoredVariable("node", (), Place("memory", "node", self._labels))
        self._current = self.memory.cell(())
        self._is_current = [
            build.compare("==", build.cast(self._current, INT), terms.integer(index)) for index in range(len(nodes))
        ]

    def play(self, scope: Scope, coerce: Coercion, span: Span) -> Term:
        """Checks what each node plays, and returns the play of the current node."""
        plays = [scope.value(node.plays, coerce) for node in self.nodes]
        cases = list(zip(self._is_current, plays, strict=True))
        return sequences.as_term(sequences.branch(cases[:-1], plays[-1], span), span)

    def update(self, scope: Scope, diagnostics: Diagnostics) -> Statement:
        """Checks the rules, and returns the statement that follows the current node's first rule whose guard holds."""
        target_scope = scope.with_names({node.name.text: conversion.label(node.name.text) for node in self.nodes})
        branches = []
        for node, is_current in zip(self.nodes, self._is_current, strict=True):
            rules = []
            for guard, target in node.moves:
                with diagnostics.collect(guard):
                    rules.append((_condition(guard, scope), [self._move_to(target, target_scope)]))
            branches.append((is_current, [Branch(tuple(rules), ())]))
        return Branch(tuple(branches), ())

    def _move_to(self, target: tree.Node, scope: Scope) -> Statement:
        if isinstance(target, tree.Name) and scope.find(target) is None:
            raise conversion.unknown_label_error(target.text, self._labels, target.span)
        next_node = scope.value(target, self.memory.coerce)
        return Assign(self._current, sequences.as_term(next_node, target.span))


def _condition(guard: tree.Node, scope: Scope) -> Term:
    """Checks the guard of a rule. An action alone, as on the arrow of a diagram, is a common slip."""
    value = scope.find(guard) if isinstance(guard, tree.Name) else None
    if isinstance(value, terms.Const) and isinstance(value.type, Labels) and not value.type.numeric:
        hint = f"to follow the other player's action, write `other == {guard.span.text}`"
        raise SpecError.at(guard.span, "a rule starts with a condition, but this is a label", hint)
    return scope.condition(guard)
