"""An automaton as a memory cell that holds its node, a `play` and an `update`."""

from collections.abc import Sequence

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.expressions import Leaf, Scope
from gamelang.language.checker.modules import declare
from gamelang.language.checker.storage import Stored
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Assign, Branch, Place, Statement, Term
from gamelang.language.ir.types import INT, Labels
from gamelang.language.syntax import tree
from gamelang.support.errors import Span


class Automaton:
    def __init__(self, name: str, nodes: Sequence[tree.AutomatonNode]) -> None:
        taken: dict[str, Span] = {}
        for node in nodes:
            declare(node.name, taken, frozenset())
        self.nodes = nodes
        self.memory = Stored("node", (), Place("memory", "node", Labels(tuple(taken), f"a node of `{name}`")))
        self.current = self.memory.cell(())
        self._tests = [
            build.compare("==", build.cast(self.current, INT), terms.integer(at)) for at in range(len(nodes))
        ]

    def play(self, scope: Scope, leaf: Leaf, span: Span) -> Term:
        plays = [scope.value(node.plays, leaf) for node in self.nodes]
        return sequences.single(
            sequences.branch(list(zip(self._tests, plays[:-1], strict=False)), plays[-1], span), span
        )

    def update(self, scope: Scope) -> Statement:
        with_nodes = scope.with_names({node.name.text: conversion.label(node.name.text) for node in self.nodes})

        def move(target: tree.Node) -> list[Statement]:
            if isinstance(target, tree.Name) and with_nodes.find(target) is None:
                raise conversion.not_among(target.text, self.current.type, target.span)  # type: ignore[arg-type]
            return [Assign(self.current, sequences.single(with_nodes.value(target, self.memory.fitted), target.span))]

        def moves(node: tree.AutomatonNode) -> list[Statement]:
            return [Branch(tuple((scope.condition(guard), move(target)) for guard, target in node.moves), ())]

        return Branch(tuple(zip(self._tests, map(moves, self.nodes), strict=True)), ())
