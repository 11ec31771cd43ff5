"""Groups terms that differ only in their constants, so that one piece of generated code can serve a whole group.

The 10,000 arms of a generated `match` usually have a handful of *shapes*. The *template* of a shape is a term that
reads the constants from tables, by the number of the *member* that it stands for.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from gamelang.language.ir import build, terms
from gamelang.language.ir.terms import Const, Local, Op, Term
from gamelang.language.ir.types import INT
from gamelang.support.errors import Span

_MOST_BRANCHES = 64  # a longer `If` is not compared with others, since its own branches are grouped
_LONGEST_TABLE = 64  # a longer one is not copied


@dataclass(frozen=True, slots=True)
class MemberSpans(Span):
    """The place in the source of a part of a template: `each[member]`. As a plain span, it is the first member's."""

    each: tuple[Span, ...]
    member: Local


@dataclass(frozen=True)
class Shapes:
    """Some terms, grouped by shape.

    Attributes:
        templates: The template of each shape.
        shape_of: For each term, the number of its shape.
        member_of: For each term, its number among the members of its shape.
        member: The local from which every template reads that number.
    """

    templates: list[Term]
    shape_of: list[int]
    member_of: list[int]
    member: Local


def group_by_shape(given: Sequence[Term]) -> Shapes:
    """Returns the shapes of some terms."""
    numbers: dict[Hashable, int] = {}
    groups: list[list[Term]] = []
    shape_of = []
    member_of = []
    for term in given:
        description: list[Any] = []
        _describe(term, {}, description)
        shape = numbers.setdefault(tuple(description), len(groups))
        if shape == len(groups):
            groups.append([])
        shape_of.append(shape)
        member_of.append(len(groups[shape]))
        groups[shape].append(term)

    member = Local(INT)
    return Shapes([_template(group, member) for group in groups], shape_of, member_of, member)


def _describe(term: Any, bound: dict[Term, int], description: list[Any]) -> None:
    """Appends all that the code of a term depends on, apart from its constants and its places in the source.

    Args:
        term: The term.
        bound: A number for each local that is bound within the outermost term.
        description: The list to append to.
    """
    kind = type(term)
    description.append(kind)
    description.append(term.type)
    if kind is Const:
        return
    if kind is Local:
        description.append(bound.get(term, term))
        return

    details = _details(term)
    description.append(term if details is None else details)
    if details is None:
        return
    for local in term.binds():
        bound[local] = len(description)
    for part in term.parts():
        _describe(part, bound, description)


def _details(term: Term) -> Hashable | None:
    """Returns what sets a term apart from others of its class with the same parts. None stands for everything."""
    if isinstance(getattr(term, "span", None), MemberSpans):
        return None
    match term:
        case Op(name="//" | "%"):
            return term.name, term.span is None, *(operand.bounds[0] >= 0 for operand in term.operands)
        case Op():
            return term.name, term.span is None
        case terms.Seen() | terms.Let() | terms.InState():
            return ()
        case terms.Load():
            return term.place
        case terms.Input():
            return term.name
        case terms.If() if len(term.branches) <= _MOST_BRANCHES:
            return len(term.branches)
        case terms.Lottery():
            return len(term.chances)
        case terms.Fail():
            return term.hint, *(part if isinstance(part, str) else None for part in term.message)
        case terms.Lookup():
            return len(term.values), id(term.values) if len(term.values) > _LONGEST_TABLE else 0
        case terms.Apply():
            return term.function
        case terms.Weighted():
            return term.rule, _details_of_loops(term)
        case terms.Reduce():
            can_overflow = not build.INT_MIN < term.bounds[0] <= term.bounds[1] < build.INT_MAX
            return term.operation, can_overflow, _details_of_loops(term)
    return None


def _details_of_loops(term: terms.Looping) -> Hashable:
    return tuple((loop.condition is None, loop.count.bounds == (1, 1)) for loop in term.loops)


def _template(group: Sequence[Any], member: Local) -> Term:
    """Returns the template of terms that have one shape. It has the locals of the first."""
    first = group[0]
    if isinstance(first, Local | terms.Input) or all(term is first for term in group):
        return first
    if isinstance(first, Const):
        values = [term.value for term in group]
        if all(value == first.value for value in values):
            return first
        largest = max(group, key=lambda term: abs(term.value))  # the place to report, if it is too large
        return build.lookup(first.type, values, member, largest.span)

    parts = [_template(column, member) for column in zip(*(term.parts() for term in group), strict=True)]
    changes = _fields_for_parts(first, parts)
    changes["bounds"] = (min(term.bounds[0] for term in group), max(term.bounds[1] for term in group))
    if getattr(first, "span", None) and not isinstance(first, terms.Lookup):
        changes["span"] = _spans([term.span for term in group], member)

    if isinstance(first, terms.Looping):
        spans = [_spans([term.loops[depth].span for term in group], member) for depth in range(len(first.loops))]
        changes["loops"] = tuple(replace(loop, span=span) for loop, span in zip(changes["loops"], spans, strict=True))
    if isinstance(first, terms.Lookup) and any(term.values is not first.values for term in group):
        changes["values"] = list(chain.from_iterable(term.values for term in group))
        changes["offset"] = Op(INT, "+", (Op(INT, "*", (member, terms.integer(len(first.values)))), parts[0]))
    return replace(first, **changes)


def _spans(spans: list[Span], member: Local) -> Span:
    first = spans[0]
    if all(span is first for span in spans):
        return first
    return MemberSpans(first.source, first.start, first.end, tuple(spans), member)


def _fields_for_parts(term: Term, parts: list[Term]) -> dict[str, Any]:
    """Returns the fields that give a copy of a term other parts, which come in the order of `Term.parts`."""
    pairs = tuple(zip(parts[::2], parts[1::2], strict=False))
    remaining = iter(parts)
    match term:
        case Op():
            return {"operands": tuple(parts)}
        case terms.Seen():
            return {"value": parts[0]}
        case terms.Let():
            return {"value": parts[0], "body": parts[1]}
        case terms.InState():
            return {"state": parts[0], "body": parts[1]}
        case terms.Load() | terms.Lookup():
            return {"offset": parts[0]}
        case terms.If():
            return {"branches": pairs, "otherwise": parts[-1]}
        case terms.Lottery():
            return {"chances": pairs}
        case terms.Fail():
            return {"message": tuple(part if isinstance(part, str) else next(remaining) for part in term.message)}
        case terms.Apply():
            return {"arguments": tuple(parts)}
    assert isinstance(term, terms.Looping)
    loops = [replace(loop, count=next(remaining), condition=loop.condition and next(remaining)) for loop in term.loops]
    return {"loops": loops, "key": parts[-2], "value": parts[-1]}
