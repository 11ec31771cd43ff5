"""Lists, tuples, ranges and tables, all of which are a `Table`.

Terms are scalar, so a table exists only while checking: it is a function that makes the term for an element.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gamelang.language.checker import conversion
from gamelang.language.ir import build, terms
from gamelang.language.ir.folding import evaluate
from gamelang.language.ir.terms import ONE, ZERO, Const, Term, integer
from gamelang.language.ir.types import INT, NEVER, REAL, Labels, Number, Type, join
from gamelang.model.game import Label
from gamelang.support import limits
from gamelang.support.errors import Span, SpecError

TOO_LARGE = "this grows too large when its definitions are expanded"
_MOST_FORMULAS = 100_000


class Constants(NamedTuple):
    """A rectangular block of constants of one type, with its values in row-major order."""

    type: Type
    shape: tuple[int, ...]
    values: Sequence[Number]


@dataclass(frozen=True, eq=False)
class Table:
    """A sequence of values, each of which may be a table itself.

    Attributes:
        count: The number of elements.
        at: Returns the element at a position, which counts from 0 and is known to be inside the table.
        low: The index of the first element, if the table is indexed by integers.
        keys: The labels that index the table, if it is indexed by labels.
        range_from: The first element, if the elements are consecutive integers.
        domain: For a list of actions, all that its elements can be in any state.
        constants: The elements as data, if they are all constants.
        formulas: How many terms must be built to read an element whose position is not a constant.
    """

    count: Term
    at: Callable[[Term], "Value"]
    low: Term = ZERO
    keys: Labels | None = None
    range_from: Term | None = None
    domain: Labels | None = None
    constants: Constants | None = None
    formulas: int = 1

    def items(self) -> "list[Value] | None":
        """Returns the elements, or None if their number is not a constant."""
        if not isinstance(self.count, Const):
            return None
        return [self.at(integer(position)) for position in range(int(self.count.value))]


Value = Term | Table

HOW_TO_DRAW = "draw from it first: `chance x = …` in the model, or `let x = …` in `update`"


def as_scalar(value: Value, span: Span) -> Term:
    """Returns a value that must be a single value. A list or a distribution is an error."""
    value = as_term(value, span)
    if value.random:
        raise SpecError.at(span, "this is a distribution, not a value", HOW_TO_DRAW)
    return value


def as_term(value: Value, span: Span) -> Term:
    """Returns a value that must be a single value or a distribution. A list is an error."""
    if isinstance(value, Term):
        return value
    hint = "pick an entry with `[…]`"
    if value.range_from or value.domain:
        hint = "to draw one of them, write `uniform(…)`"
    raise SpecError.at(span, "expected a single value, but this is a list", hint)


def as_table(value: Value, span: Span) -> Table:
    """Returns a value that must be a list, a range or a table."""
    if isinstance(value, Term):
        raise SpecError.at(span, f"expected a list or a range, but this is {value.type}")
    return value


def map_terms(value: Value, change: Callable[[Term], Term]) -> Value:
    """Applies `change` to a term, or to a table's elements and to the parts of its shape that are not constant."""
    if isinstance(value, Term):
        return change(value)

    def change_if_varying(term: Term) -> Term:
        return term if isinstance(term, Const) else change(term)

    return replace(
        value,
        count=change_if_varying(value.count),
        at=lambda position: map_terms(value.at(position), change),
        low=change_if_varying(value.low),
        range_from=change_if_varying(value.range_from) if value.range_from else None,
    )


def bind(value: Value, use: Callable[[Value], Value]) -> Value:
    """Builds `use(value)` so that a term is evaluated only once. Unlike `build.bind`, it allows tables."""
    if isinstance(value, Table) or value.random or build.is_simple(value):
        return use(value)
    local = build.new_local(value)
    result = use(local)
    if isinstance(result, Term):
        return build.let(local, value, result)
    return map_terms(result, lambda body: build.let(local, value, body) if local in body.reads else body)


def of_range(low: Term, high: Term, span: Span) -> Table:
    """Returns the range of the integers from `low` to `high`, both included."""
    difference = build.op("-", high, low, span)
    count = build.op("max", build.op("+", difference, ONE, span), ZERO)

    def at(position: Term) -> Term:
        element = build.op("+", low, position)
        if isinstance(element, terms.Op) and element not in (low, position):
            element.bounds = (low.bounds[0], high.bounds[1])
        return element

    return Table(count, at, range_from=low)


def of_constants(constants: Constants, span: Span, first: Term = ZERO, depth: int = 0) -> Table:
    """Returns a block of constants as nested tables.

    Args:
        constants: The block.
        span: Where it is written.
        first: For an inner table, its row-major position among the tables of its depth.
        depth: For an inner table, the number of indices that lead to it.
    """
    count = constants.shape[depth]

    def at(position: Term) -> Value:
        flat = build.offset(first, count, position)
        if depth + 1 < len(constants.shape):
            return of_constants(constants, span, flat, depth + 1)
        return build.lookup(constants.type, constants.values, flat, span)

    return Table(integer(count), at, constants=None if depth else constants)


def of_items(items: Sequence[Value], span: Span) -> Table:
    """Returns a table with the given elements."""
    constants = _as_constants(items)
    formulas = 1 if constants else _count_formulas(items, span)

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


def _count_formulas(values: Sequence[Value], span: Span) -> int:
    """Counts the terms that a list spells out, and refuses too many."""
    count = sum(value.formulas if isinstance(value, Table) else 1 for value in values)
    if count > _MOST_FORMULAS:
        raise SpecError.at(
            span, TOO_LARGE, f"a list can spell out {_MOST_FORMULAS:,} formulas; use `let x[i in …] = …`"
        )
    return count


def _as_constants(items: Sequence[Value]) -> Constants | None:
    """Stacks items into one block of data, if they are constants of one shape whose types agree."""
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
        kind = blocks[0].type
        for block in blocks:
            kind = join(kind, block.type) or kind
        return Constants(kind, shape, [value for block in blocks for value in block.values])
    if any(block.type is REAL for block in blocks):
        return None
    written = [label for block in blocks for label in _as_labels(block)]
    labels = Labels(tuple(dict.fromkeys(written)), written_out=len(shape) == 1)
    return Constants(labels, shape, [labels.position[label] for label in written])


def _as_labels(block: Constants) -> list[Label]:
    """Returns the entries of a block of labels, integers or bools, as labels."""
    if isinstance(block.type, Labels):
        return [block.type.values[int(position)] for position in block.values]
    return [int(value) for value in block.values]


def branch(cases: Sequence[tuple[Term, Value]], otherwise: Value, span: Span) -> Value:
    """Returns the value of the first case whose condition holds. The values are all terms, or all tables."""
    cases, otherwise = build.live_branches(cases, otherwise)
    if not cases:
        return otherwise
    conditions = [condition for condition, _ in cases]
    values = [value for _, value in cases] + [otherwise]
    if any(isinstance(value, Table) for value in values):
        return _branch_tables(conditions, values, span)
    kind, results = unify([as_term(value, span) for value in values], span, "the branches")
    return build.choice(kind, list(zip(conditions, results[:-1], strict=True)), results[-1])


def _branch_tables(conditions: list[Term], values: list[Value], span: Span) -> Table:
    """Returns a table whose shape and elements each branch on the conditions. The last value has no condition."""
    tables = [value for value in values if isinstance(value, Table)]
    if any(isinstance(value, Term) and value.type is not NEVER for value in values):
        raise SpecError.at(span, "some branches give a list, and others a single value")
    if len({table.keys.values if table.keys else None for table in tables}) > 1:
        raise SpecError.at(span, "the branches give tables with different indices")
    absent = build.fail(span, "this list has no such entry")

    def branch_on(part: Callable[[Table], Value]) -> Value:
        parts = [part(value) if isinstance(value, Table) else value for value in values]
        return branch(list(zip(conditions, parts[:-1], strict=True)), parts[-1], span)

    def dimension(part: Callable[[Table], Term]) -> Term:
        first = part(tables[0])
        if isinstance(first, Const) and all(part(table).bounds == first.bounds for table in tables):
            return first
        return as_scalar(branch_on(part), span)

    def at(position: Term) -> Value:
        return branch_on(lambda table: table.at(position) if position.bounds[0] < table.count.bounds[1] else absent)

    count = dimension(lambda table: table.count)
    low = dimension(lambda table: table.low)
    return Table(count, at, low, tables[0].keys, formulas=_count_formulas(tables, span))


def unify(values: Sequence[Term], span: Span, what: str) -> tuple[Type, list[Term]]:
    """Returns the narrowest type that holds all the values, and the values converted to it.

    Among labels, a constant integer counts as a label. An error calls the values `what`, such as "the branches".
    """
    if any(isinstance(value.type, Labels) and not value.type.numeric for value in values):
        values = [
            conversion.label(int(value.value)) if isinstance(value, Const) and value.type is INT else value
            for value in values
        ]
    kind: Type = NEVER
    for other in _with_labels_pooled([value.type for value in values if value.type is not NEVER]):
        wider = join(kind, other)
        if wider is None:
            raise SpecError.at(span, f"{what} do not agree: one is {kind}, and another {other}")
        kind = wider
    return kind, [value if value.type is NEVER else conversion.convert(value, kind, span) for value in values]


def _with_labels_pooled(kinds: list[Type]) -> list[Type]:
    """Pools types that are all labels without a role, since joining thousands of them one by one is quadratic."""
    loose = [kind for kind in kinds if isinstance(kind, Labels) and not kind.role]
    if not loose or len(loose) < len(kinds):
        return kinds
    return [loose[0], Labels(tuple(dict.fromkeys(label for kind in loose for label in kind.values)))]


def index_table(entries: Table, index: Term, span: Span, position_of_label: Callable[[Term, Span], Term]) -> Value:
    """Returns `entries[index]`, checked to be inside the table.

    A table with keys is indexed by those. In any other, an integer indexes by its value, and a label by its position,
    which `position_of_label` gives.
    """
    if entries.keys is not None:
        return entries.at(build.cast(conversion.convert(index, entries.keys, span), INT))
    last = build.op("-", entries.count, ONE)
    if isinstance(index.type, Labels) and not index.type.numeric:
        index = position_of_label(index, span)
        message = ("this label is at position ", index, ", past the end of a table with ", entries.count, " entries")
        return entries.at(conversion.check_range(index, ZERO, last, span, lambda _: message))
    low = entries.low
    high = build.op("+", low, last)
    index = conversion.convert(index, INT, span)
    index = conversion.check_range(
        index, low, high, span, lambda at: ("the index ", at, " is outside ", low, "..", high)
    )
    return entries.at(build.op("-", index, low))


@dataclass(frozen=True)
class Axis:
    """The values that one index of a declaration runs over.

    Attributes:
        count: How many there are, which may depend on a family's parameters.
        low: The first, if they are consecutive integers.
        keys: The values, if they are labels.
    """

    count: Term
    low: Term
    keys: Labels | None

    @property
    def capacity(self) -> int:
        """The most that `count` can be."""
        return int(self.count.bounds[1])

    def key(self, position: Term) -> Term:
        """Returns the value of the index at a position."""
        return build.cast(position, self.keys) if self.keys else build.op("+", self.low, position)

    def names(self) -> Sequence[object]:
        """Returns the values of the index at all positions up to the capacity."""
        first = int(self.low.bounds[0])
        return self.keys.values if self.keys else range(first, first + self.capacity)


def axis_of(over: Table, span: Span) -> Axis:
    """Returns the axis of an index that is declared to run over a range, actions or a list of labels."""
    if over.domain:
        return Axis(integer(len(over.domain.values)), ZERO, over.domain)
    if over.range_from is not None:
        fixed = all(isinstance(read, terms.Place) and read.area == "parameters" for read in over.count.reads)
        if fixed and not over.count.reads:
            return Axis(evaluate(over.count, span), over.range_from, None)
        if fixed and over.count.bounds[1] < math.inf:
            return Axis(over.count, over.range_from, None)
    if over.constants and len(over.constants.shape) == 1 and over.constants.type is not REAL:
        values = _as_labels(over.constants)
        if len(set(values)) == len(values):
            return Axis(over.count, ZERO, Labels(tuple(values)))
    raise SpecError.at(span, "an index must run over a constant range, `actions(…)` or a list of different labels")


def over_axes(axes: Sequence[Axis], element: Callable[[list[Term]], Value], chosen: tuple[Term, ...] = ()) -> Value:
    """Returns nested tables with these axes, or the one element if there are no axes.

    Args:
        axes: The axes, outermost first.
        element: Returns the element at a position along each axis.
        chosen: For an inner table, the positions along the outer axes.
    """
    if len(chosen) == len(axes):
        return element(list(chosen))
    axis = axes[len(chosen)]
    return Table(axis.count, lambda position: over_axes(axes, element, (*chosen, position)), axis.low, axis.keys)


def flat_position(axes: Sequence[Axis], positions: Sequence[Term]) -> Term:
    """Returns the row-major position of an element, from its position along each axis."""
    flat: Term = ZERO
    for each, position in zip(axes, positions, strict=True):
        flat = build.offset(flat, each.capacity, position)
    return flat
