"""Variables that occupy cells: state and chance variables, and programs' memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from gamelang.language.checker import conversion, ranges, sequences
from gamelang.language.checker.expressions import Scope
from gamelang.language.checker.sequences import Axis, Value
from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Place, Term
from gamelang.language.ir.types import BOOL, INT, Labels, Type
from gamelang.language.syntax import tree
from gamelang.language.syntax.words import RESERVED
from gamelang.model.game import Label, format_label
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError


@dataclass(eq=False)
class Stored:
    name: str
    axes: Sequence[Axis]
    place: Place
    ends: tuple[Term, Term] | None = None  # of an integer with a declared range

    def cell(self, positions: Sequence[Term], row: Term = terms.ZERO) -> terms.Load:
        return build.load(self.place, build.op("+", row, sequences.flat_position(self.axes, positions)))

    def cell_names(self) -> list[str]:
        indices = product(*(axis.names() for axis in self.axes))
        return [self.name + "".join(f"[{format_label(index)}]" for index in each) for each in indices]

    def first_value(self) -> Term:
        return self.ends[0] if self.ends else build.zero(self.place.type)

    def fitted(self, value: Value, span: Span) -> Term:
        """A value, or a distribution, that this variable can hold."""
        term = conversion.converted(sequences.single(value, span), self.place.type, span)
        if self.ends is None:
            return term
        low, high = self.ends

        def message(value: Term) -> tuple[str | Term, ...]:
            return f"`{self.name}` would be ", value, ", outside its range ", low, "..", high

        return build.mapped(term, lambda value: conversion.within(value, low, high, span, message))


def stored(area: str, name: tree.Name, axes: Sequence[Axis], kind: Type, ends: tuple[Term, Term] | None) -> Stored:
    size = 1
    for axis in axes:
        size *= axis.capacity
    if size > limits.limit("memory"):
        raise SpecError.at(
            name.span, f"`{name.text}` has {limits.format_count(size)} entries", limits.how_to_raise("memory")
        )
    bounds = (ends[0].bounds[0], ends[1].bounds[1]) if ends else terms.bounds_of(kind)
    return Stored(name.text, axes, Place(area, name.text, kind, size, bounds), ends)


def lay_out(places: Sequence[Place], first: int = 0) -> int:
    """Gives each place its base, and returns where the last one ends."""
    for place in places:
        place.base, first = first, first + place.size
    return first


def declared_type(variable: tree.Variable, scope: Scope) -> tuple[Type, tuple[Term, Term] | None]:
    """The type after the colon of a declaration, and the ends if it is a range."""
    assert variable.domain is not None
    match tuple(_spelt_out(node, scope) for node in variable.domain):
        case (tree.Name(text="bool"),):
            return BOOL, None
        case (tree.Range(low=low, high=tree.Node() as high) as node,):
            ranges.refuse_decimal_ends(node)
            ends = [conversion.converted(scope.term(end), INT, end.span) for end in (low, high)]
            for at, end in enumerate((low, high)):
                if not ends[at].reads or any(getattr(read, "area", "") != "parameters" for read in ends[at].reads):
                    ends[at] = terms.integer(scope.whole_constant(end, "the end of a range"))
            if ends[0].bounds[0] > ends[1].bounds[1]:
                raise SpecError.at(node.span, f"the range {ends[0].bounds[0]}..{ends[1].bounds[1]} is empty")
            return INT, (ends[0], ends[1])
    return Labels(declared_labels(variable.domain, scope), f"a value of `{variable.name.text}`"), None


def declared_labels(nodes: Sequence[tree.Node], scope: Scope) -> tuple[Label, ...]:
    labels: dict[Label, None] = {}
    for node in nodes:
        for label in _labels(_spelt_out(node, scope), scope):
            if label in labels:
                raise SpecError.at(node.span, f"`{label}` is listed twice")
            labels[label] = None
    if not labels:
        raise SpecError.at(nodes[0].span, "this range is empty")
    return tuple(labels)


def _spelt_out(node: tree.Node, scope: Scope) -> tree.Node:
    """The range that a name stands for, after `let band = 1..channels`."""
    definition = scope.module.values.get(node.text) if isinstance(node, tree.Name) else None
    return definition.value if definition and isinstance(definition.value, tree.Range) else node


def _labels(node: tree.Node, scope: Scope) -> Sequence[Label]:
    match node:
        case tree.Literal(value=str() as text):
            return [text]
        case tree.Name(text=text):
            if text in RESERVED or text in scope.module.values or text in scope.world.names():
                meaning = "built in" if text in RESERVED else "also the name of a variable, param or let"
                raise SpecError.at(node.span, f"the label `{text}` is ambiguous: it is {meaning}", f'write "{text}"')
            return [text]
        case tree.Arithmetic(operands=operands) if (
            " " not in node.span.text
            and all(isinstance(each, tree.Name | tree.Literal) for each in operands)
            and any(isinstance(each, tree.Name) and each.text not in scope.module.values for each in operands)
        ):
            raise SpecError.at(node.span, "a label that is not a name needs quotes", f'write "{node.span.text}"')
        case tree.Range(low=low, high=tree.Node() as high):
            ranges.refuse_decimal_ends(node)
            first, last = (scope.whole_constant(end, "the end of a range") for end in (low, high))
            if last - first >= limits.limit("actions"):
                size = limits.format_count(last - first + 1)
                raise SpecError.at(node.span, f"this range has {size} labels", limits.how_to_raise("actions"))
            return range(first, last + 1)
    return [scope.whole_constant(node, "a label")]


def invented_labels(node: tree.Node, scope: Scope, inside: bool = False) -> list[str]:
    """The undeclared names among the values of a signal or a category, which are labels of its own."""
    match node:
        case tree.Name() if inside and scope.find(node) is None:
            return [node.text]
        case tree.Conditional():
            parts = [*(value for _, value in node.branches), node.otherwise]
        case tree.Match():
            parts = [value for _, value in node.arms]
        case tree.Lottery():
            parts = [value for value, _ in node.chances]
        case tree.Index(table=tree.List() as entries):
            parts = list(entries.items)
        case tree.List():
            parts = [item for item in node.items if inside or isinstance(item, tree.List)]
        case _:
            parts = []
    return [label for part in parts for label in invented_labels(part, scope, inside=True)]
