"""Declares the variables that occupy cells, which are state variables, chance variables and programs' memory."""

import math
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
class StoredVariable:
    """A variable, or an array of them, and the cells that hold it.

    Attributes:
        name: Its name.
        axes: What each of its indices runs over.
        place: Its cells, in row-major order.
        ends: The ends of its range, if it is an integer with a declared one.
    """

    name: str
    axes: Sequence[Axis]
    place: Place
    ends: tuple[Term, Term] | None = None

    def cell(self, positions: Sequence[Term], row: Term = terms.ZERO) -> terms.Load:
        """Returns the cell of one entry. `row` is an offset, which picks the current state or the next."""
        return build.load(self.place, build.op("+", row, sequences.flat_position(self.axes, positions)))

    def cell_names(self) -> list[str]:
        """Returns the name of each cell, such as `backlog[2]`."""
        indices = product(*(axis.names() for axis in self.axes))
        return [self.name + "".join(f"[{format_label(index)}]" for index in each) for each in indices]

    def first_value(self) -> Term:
        """Returns the default start value: the low end of the range, false or the first label."""
        return self.ends[0] if self.ends else build.zero(self.place.type)

    def coerce(self, value: Value, span: Span) -> Term:
        """Converts a value or a distribution to the variable's type, with a run-time check of its range."""
        term = conversion.convert(sequences.as_term(value, span), self.place.type, span)
        if self.ends is None:
            return term
        low, high = self.ends

        def message(value: Term) -> tuple[str | Term, ...]:
            return f"`{self.name}` would be ", value, ", outside its range ", low, "..", high

        return build.map_values(term, lambda value: conversion.check_range(value, low, high, span, message))


def allocate(
    area: str, name: tree.Name, axes: Sequence[Axis], kind: Type, ends: tuple[Term, Term] | None
) -> StoredVariable:
    """Creates a variable with cells in an area. `lay_out` later decides where in the area they are."""
    size = math.prod(axis.capacity for axis in axes)
    if size > limits.limit("memory"):
        message = f"`{name.text}` has {limits.format_count(size)} entries"
        raise SpecError.at(name.span, message, limits.how_to_raise("memory"))
    bounds = (ends[0].bounds[0], ends[1].bounds[1]) if ends else terms.bounds_of(kind)
    return StoredVariable(name.text, axes, Place(area, name.text, kind, size, bounds), ends)


def lay_out(places: Sequence[Place], first: int = 0) -> int:
    """Puts places one after another from the cell `first`, and returns where the last one ends."""
    end = first
    for place in places:
        place.base = end
        end += place.size
    return end


def declared_type(variable: tree.Variable, scope: Scope) -> tuple[Type, tuple[Term, Term] | None]:
    """Returns the type after the colon of a declaration, and its two ends if it is a range."""
    assert variable.domain is not None
    match tuple(_expand_named_range(node, scope) for node in variable.domain):
        case (tree.Name(text="bool"),):
            return BOOL, None
        case (tree.Name(text="int" | "integer" | "float" | "real") as node,) if _starts_at_number(variable):
            raise SpecError.at(node.span, f"there is no type `{node.text}`", "give a range of integers, as in `0..9`")
        case (tree.Range(high=tree.Node() as high_node) as node,):
            ranges.refuse_decimal_ends(node)
            low = scope.integer(node.low)
            high = scope.integer(high_node)
            if not _depends_on_parameters_alone(low):
                low = terms.integer(scope.integer_constant(node.low, "the end of a range"))
            if not _depends_on_parameters_alone(high):
                high = terms.integer(scope.integer_constant(high_node, "the end of a range"))
            if low.bounds[0] > high.bounds[1]:
                raise SpecError.at(node.span, f"the range {low.bounds[0]}..{high.bounds[1]} is empty")
            return INT, (low, high)
    return Labels(declared_labels(variable.domain, scope), f"a value of `{variable.name.text}`"), None


def _starts_at_number(variable: tree.Variable) -> bool:
    """Returns whether a variable's start is a number, so that a word after its colon was not meant as a label."""
    return isinstance(variable.start, tree.Literal) and not isinstance(variable.start.value, str)


def _depends_on_parameters_alone(term: Term) -> bool:
    """Returns whether a term varies between the members of a family, and in no other way."""
    return bool(term.reads) and all(isinstance(read, Place) and read.area == "parameters" for read in term.reads)


def declared_labels(nodes: Sequence[tree.Node], scope: Scope) -> tuple[Label, ...]:
    """Returns the labels that a declaration lists, with its ranges spelt out. None may be repeated."""
    labels: dict[Label, None] = {}
    for node in nodes:
        for label in _labels(_expand_named_range(node, scope), scope):
            if label in labels:
                raise SpecError.at(node.span, f"`{label}` is listed twice")
            labels[label] = None
    if not labels:
        raise SpecError.at(nodes[0].span, "this range is empty")
    return tuple(labels)


def _expand_named_range(node: tree.Node, scope: Scope) -> tree.Node:
    """Returns the range that a name stands for, after `let band = 1..channels`; else the node."""
    definition = scope.module.values.get(node.text) if isinstance(node, tree.Name) else None
    return definition.value if definition and isinstance(definition.value, tree.Range) else node


def _labels(node: tree.Node, scope: Scope) -> Sequence[Label]:
    """Returns the labels of one item of a declaration: a name, quoted text, an integer or a range."""
    match node:
        case tree.Literal(value=str() as text):
            return [text]
        case tree.Name(text=text):
            if text in RESERVED or text in scope.module.values or text in scope.resolver.names():
                meaning = "built in" if text in RESERVED else "also the name of a variable, param or let"
                raise SpecError.at(node.span, f"the label `{text}` is ambiguous: it is {meaning}", f'write "{text}"')
            return [text]
        case tree.List():
            raise SpecError.at(node.span, "labels are listed without brackets", "separate them with commas alone")
        case tree.Arithmetic() if _looks_like_one_word(node, scope):
            raise SpecError.at(node.span, "a label that is not a name needs quotes", f'write "{node.span.text}"')
        case tree.Range(low=low, high=tree.Node() as high):
            ranges.refuse_decimal_ends(node)
            first = scope.integer_constant(low, "the end of a range")
            last = scope.integer_constant(high, "the end of a range")
            if last - first >= limits.limit("actions"):
                size = limits.format_count(last - first + 1)
                raise SpecError.at(node.span, f"this range has {size} labels", limits.how_to_raise("actions"))
            return range(first, last + 1)
    return [scope.integer_constant(node, "a label")]


def _looks_like_one_word(node: tree.Arithmetic, scope: Scope) -> bool:
    """Returns whether arithmetic such as `go-left` was probably meant as a label."""
    if " " in node.span.text or not all(isinstance(each, tree.Name | tree.Literal) for each in node.operands):
        return False
    return any(isinstance(each, tree.Name) and each.text not in scope.module.values for each in node.operands)


def implicit_labels(node: tree.Node, scope: Scope, is_branch: bool = False) -> list[str]:
    """Returns the undeclared names among the values of a signal or a category, which are its own new labels.

    Args:
        node: The expression.
        scope: Its scope.
        is_branch: Whether it is one of several alternatives. An unknown name that stands alone is a mistake instead.
    """
    match node:
        case tree.Name() if is_branch and scope.find(node) is None:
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
            parts = [item for item in node.items if is_branch or isinstance(item, tree.List)]
        case _:
            parts = []
    return [label for part in parts for label in implicit_labels(part, scope, is_branch=True)]
