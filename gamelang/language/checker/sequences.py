"""Lists, tuples, ranges and tables. They exist only in the checker, as ways to make the term for an element."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from gamelang.language.checker import conversion
from gamelang.language.ir import build, terms
from gamelang.language.ir.folding import needed
from gamelang.language.ir.terms import ONE, ZERO, Const, Term, integer
from gamelang.language.ir.types import INT, NEVER, REAL, Labels, Number, Type, joined
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

TOO_LARGE = "this grows too large when its definitions are expanded"
_MOST_FORMULAS = 100_000


class Constants(NamedTuple):
    type: Type
    shape: tuple[int, ...]
    values: Sequence[Number]


@dataclass(frozen=True, eq=False)
class Table:
    count: Term
    at: Callable[[Term], "Value"]  # the element at a position from 0, which is known to be inside
    low: Term = ZERO  # the index of the first element, in a table indexed by integers
    keys: Labels | None = None  # what it is indexed by, if by labels
    range_from: Term | None = None  # the first element, if they are consecutive integers
    domain: Labels | None = None  # all that its elements can be in any state, for a list of actions
    constants: Constants | None = None
    formulas: int = 1  # how many must be spelt out to read an element whose position is not known

    def items(self) -> "list[Value] | None":
        """The elements, if their number is a constant."""
        return [self.at(integer(at)) for at in range(int(self.count.value))] if isinstance(self.count, Const) else None


Value = Term | Table


def sure(value: Value, span: Span) -> Term:
    """A single value that is not a distribution."""
    value = single(value, span)
    if value.random:
        hint = "draw from it first: `chance x = …` in the model, or `let x = …` in `update`"
        raise SpecError.at(span, "this is a distribution, not a value", hint)
    return value


def single(value: Value, span: Span) -> Term:
    """A single value, or a distribution over single values."""
    if isinstance(value, Table):
        hint = (
            "to draw one of them, write `uniform(…)`"
            if value.range_from or value.domain
            else "pick an entry with `[…]`"
        )
        raise SpecError.at(span, "expected a single value, but this is a list", hint)
    return value


def table(value: Value, span: Span) -> Table:
    if isinstance(value, Term):
        raise SpecError.at(span, f"expected a list or a range, but this is {value.type}")
    return value


def wrapped(value: Value, wrap: Callable[[Term], Term]) -> Value:
    """`wrap` applied to a term, or to all that a table is made of."""
    if isinstance(value, Term):
        return wrap(value)

    def varying(term: Term) -> Term:
        return term if isinstance(term, Const) else wrap(term)

    count, first = varying(value.count), value.range_from and varying(value.range_from)
    return replace(
        value, count=count, at=lambda at: wrapped(value.at(at), wrap), low=varying(value.low), range_from=first
    )


def bound(value: Value, use: Callable[[Value], Value]) -> Value:
    """`use(value)`, evaluating a term only once."""
    if isinstance(value, Table) or value.random or build.is_simple(value):
        return use(value)
    local = build.named(value)
    result = use(local)
    if isinstance(result, Term):
        return build.let(local, value, result)
    return wrapped(result, lambda body: build.let(local, value, body) if local in body.reads else body)


def of_range(low: Term, high: Term, span: Span) -> Table:
    count = build.op("max", build.op("+", build.op("-", high, low, span), ONE, span), ZERO)

    def at(position: Term) -> Term:
        element = build.op("+", low, position)
        if isinstance(element, terms.Op) and element not in (low, position):
            element.bounds = (low.bounds[0], high.bounds[1])
        return element

    return Table(count, at, range_from=low)


def of_constants(constants: Constants, span: Span, first: Term = ZERO, depth: int = 0) -> Table:
    count = constants.shape[depth]

    def at(position: Term) -> Value:
        flat = build.offset(first, count, position)
        if depth + 1 < len(constants.shape):
            return of_constants(constants, span, flat, depth + 1)
        return build.lookup(constants.type, constants.values, flat, span)

    return Table(integer(count), at, constants=None if depth else constants)


def of_items(items: Sequence[Value], span: Span) -> Table:
    constants = _constants(items)
    formulas = 1 if constants else _formulas(items, span)

    def at(position: Term) -> Value:
        if isinstance(position, Const):
            return items[int(position.value)]
        if constants:
            return of_constants(constants, span).at(position)
        if not items:
            return build.fail(span, "this list is empty")
        cases = [(build.compare("==", position, integer(index)), item) for index, item in enumerate(items)]
        return branch(cases[:-1], items[-1], span)

    return Table(integer(len(items)), at, constants=constants, formulas=formulas)


def _formulas(values: Sequence[Value], span: Span) -> int:
    count = sum(value.formulas if isinstance(value, Table) else 1 for value in values)
    if count > _MOST_FORMULAS:
        raise SpecError.at(
            span, TOO_LARGE, f"a list can spell out {_MOST_FORMULAS:,} formulas; use `let x[i in …] = …`"
        )
    return count


def _constants(items: Sequence[Value]) -> Constants | None:
    """Constant items of one shape and type, as one block of data."""
    blocks: list[Constants] = []
    for item in items:
        block = Constants(item.type, (), [item.value]) if isinstance(item, Const) else getattr(item, "constants", None)
        if block is None or (blocks and block.shape != blocks[0].shape):
            return None
        blocks.append(block)
    if not blocks:
        return None
    shape = (len(blocks), *blocks[0].shape)
    limits.require("memory", math.prod(shape), "a list has {} entries")
    if not any(isinstance(block.type, Labels) for block in blocks):
        kind = reduce(lambda first, second: joined(first, second) or first, (block.type for block in blocks))
        return Constants(kind, shape, [value for block in blocks for value in block.values])
    if any(block.type is REAL for block in blocks):
        return None
    written = [
        block.type.values[int(value)] if isinstance(block.type, Labels) else int(value)
        for block in blocks
        for value in block.values
    ]
    labels = Labels(tuple(dict.fromkeys(written)), written_out=len(shape) == 1)
    return Constants(labels, shape, [labels.position[value] for value in written])


def branch(cases: Sequence[tuple[Term, Value]], otherwise: Value, span: Span) -> Value:
    """The value of the first case whose condition holds."""
    cases, otherwise = build.live(cases, otherwise)
    if not cases:
        return otherwise
    conditions, values = [condition for condition, _ in cases], [*(value for _, value in cases), otherwise]

    def each(part: Callable[[Table], Value]) -> Value:
        parts = [part(value) if isinstance(value, Table) else value for value in values]
        return branch(list(zip(conditions, parts, strict=False)), parts[-1], span)

    def measure(part: Callable[[Table], Term]) -> Term:
        ends = {part(value).bounds for value in tables}
        return part(tables[0]) if len(ends) == 1 and isinstance(part(tables[0]), Const) else sure(each(part), span)

    if tables := [value for value in values if isinstance(value, Table)]:
        if any(isinstance(value, Term) and value.type is not NEVER for value in values):
            raise SpecError.at(span, "some branches give a list, and others a single value")
        if len({value.keys and value.keys.values for value in tables}) > 1:
            raise SpecError.at(span, "the branches give tables with different indices")

        def at(position: Term) -> Value:
            return each(lambda value: value.at(position) if position.bounds[0] < value.count.bounds[1] else absent)

        absent = build.fail(span, "this list has no such entry")
        count, low = measure(lambda value: value.count), measure(lambda value: value.low)
        return Table(count, at, low, tables[0].keys, formulas=_formulas(tables, span))
    kind, results = unified([single(value, span) for value in values], span, "the branches")
    return build.choice(kind, list(zip(conditions, results, strict=False)), results[-1])


def unified(values: Sequence[Term], span: Span, what: str) -> tuple[Type, list[Term]]:
    """Values converted to one type."""
    if any(isinstance(value.type, Labels) and not value.type.numeric for value in values):
        values = [
            conversion.label(int(value.value)) if isinstance(value, Const) and value.type is INT else value
            for value in values
        ]
    kind: Type = NEVER
    for value in values:
        wider = joined(kind, value.type)
        if wider is None:
            raise SpecError.at(span, f"{what} do not agree: one is {kind}, and another {value.type}")
        kind = wider
    return kind, [value if value.type is NEVER else conversion.converted(value, kind, span) for value in values]


def indexed(entries: Table, index: Term, span: Span, position_of_label: Callable[[Term, Span], Term]) -> Value:
    """An integer indexes by its value, and a label by its position."""
    if entries.keys is not None:
        return entries.at(build.cast(conversion.converted(index, entries.keys, span), INT))
    last = build.op("-", entries.count, ONE)
    if isinstance(index.type, Labels) and not index.type.numeric:
        index = position_of_label(index, span)
        message = ("this label is at position ", index, ", past the end of a table with ", entries.count, " entries")
        return entries.at(conversion.within(index, ZERO, last, span, lambda _: message))
    low, high = entries.low, build.op("+", entries.low, last)
    index = conversion.converted(index, INT, span)
    index = conversion.within(index, low, high, span, lambda at: ("the index ", at, " is outside ", low, "..", high))
    return entries.at(build.op("-", index, low))


@dataclass(frozen=True)
class Axis:
    """What one index of a declaration runs over. It may depend on a family's parameters, up to a capacity."""

    count: Term
    low: Term
    keys: Labels | None

    @property
    def capacity(self) -> int:
        return int(self.count.bounds[1])

    def key(self, position: Term) -> Term:
        return build.cast(position, self.keys) if self.keys else build.op("+", self.low, position)

    def names(self) -> Sequence[object]:
        first = int(self.low.bounds[0])
        return self.keys.values if self.keys else range(first, first + self.capacity)


def axis(over: Table, span: Span) -> Axis:
    if over.domain:
        return Axis(integer(len(over.domain.values)), ZERO, over.domain)
    if over.range_from is not None:
        fixed = all(isinstance(read, terms.Place) and read.area == "parameters" for read in over.count.reads)
        if fixed and not over.count.reads:
            return Axis(needed(over.count, span), over.range_from, None)
        if fixed and over.count.bounds[1] < math.inf:
            return Axis(over.count, over.range_from, None)
    if over.constants and len(over.constants.shape) == 1 and over.constants.type is not REAL:
        kind, _, codes = over.constants
        values = [kind.values[int(code)] if isinstance(kind, Labels) else int(code) for code in codes]
        if len(set(values)) == len(values):
            return Axis(over.count, ZERO, Labels(tuple(values)))
    raise SpecError.at(span, "an index must run over a constant range, `actions(…)` or a list of different labels")


def over_axes(axes: Sequence[Axis], element: Callable[[list[Term]], Value], chosen: tuple[Term, ...] = ()) -> Value:
    """A table with these axes. `element` gets a position along each."""
    if len(chosen) == len(axes):
        return element(list(chosen))
    this = axes[len(chosen)]
    return Table(this.count, lambda position: over_axes(axes, element, (*chosen, position)), this.low, this.keys)


def flat_position(axes: Sequence[Axis], positions: Sequence[Term]) -> Term:
    flat: Term = ZERO
    for each, position in zip(axes, positions, strict=True):
        flat = build.offset(flat, each.capacity, position)
    return flat
