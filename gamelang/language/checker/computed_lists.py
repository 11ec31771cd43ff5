"""Checks the functions that work on a whole list at once: sorting, projecting, and solving a matrix game."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gamelang.language.checker import conversion, sequences
from gamelang.language.checker.builtins import Arguments, Elements
from gamelang.language.checker.sequences import Table, Value, as_scalar
from gamelang.language.ir import build, terms
from gamelang.language.ir.computed import Computation, Entry
from gamelang.language.ir.terms import ONE, ZERO, Assign, Const, Local, Loop, Statement, Term, integer
from gamelang.language.ir.types import INT, REAL, Labels
from gamelang.language.syntax import tree
from gamelang.support.errors import Span, SpecError

_MOST_ENTRIES = 100_000


def _capacities(loops: tuple[Loop, ...], span: Span) -> tuple[int, ...]:
    """Returns the most rounds that each loop can have. The routines work on the stack, so there is a limit."""
    most = [max(1, loop.count.bounds[1]) for loop in loops]
    if math.prod(most) > _MOST_ENTRIES:
        hint = "a range that ends at a variable needs a bound, as in `1..min(n, 100)`"
        raise SpecError.at(span, f"this list may have more than the limit of {_MOST_ENTRIES:,} entries", hint)
    return tuple(int(each) for each in most)


def _entry(computation: Computation, position: Term) -> Term:
    return Entry(computation.type, computation, position, bounds=computation.bounds)


def _sort(arguments: Arguments) -> Value:
    """Checks `sort`, which gives the values in rising order, or with `key: value for …` the keys."""
    elements = arguments.elements(keyed=None)
    span = arguments.span
    loops = elements.loops
    value = elements.number()
    key = value if elements.key is None else as_scalar(elements.key, span)
    computation = Computation(key.type, loops, key, value, span, "sort", _capacities(loops, span), bounds=key.bounds)

    is_plain = len(loops) == 1 and loops[0].condition is None
    count = loops[0].count if is_plain else build.reduction("sum", loops, ZERO, ONE, span)
    return Table(count, partial(_entry, computation))


def _project(arguments: Arguments) -> Value:
    elements = arguments.elements()
    _require_plain_loops(arguments, elements, "x[a] for a in …")
    computation = _on_reals("project", elements, arguments.span)
    return _indexed_like(arguments, elements, 0, partial(_entry, computation))


def _solution(arguments: Arguments) -> tuple[Elements, Computation]:
    """Checks the argument of a function of a matrix game: a generator with two `for`s, or a list of rows."""
    (node,) = arguments.nodes(1)
    elements = arguments.elements() if isinstance(node, tree.Generator) else _matrix_entries(arguments, node)
    _require_plain_loops(arguments, elements, "m[a, b] for a in … for b in …")
    rows, columns = elements.loops
    if rows.counter in columns.count.reads:
        raise SpecError.at(node.span, "every row of a matrix must have the same length")
    return elements, _on_reals("solve", elements, arguments.span)


def _matrix_entries(arguments: Arguments, node: tree.Node) -> Elements:
    """Reads a list of rows as a generator with two `for`s."""
    matrix = arguments.scope.table(node)
    rows = build.loop(matrix.count, node.span)
    row = matrix.at(rows.counter)
    if not isinstance(row, Table):
        raise SpecError.at(node.span, "expected a matrix, but the entries of this list are not lists")
    columns = build.loop(row.count, node.span)
    return Elements((rows, columns), ZERO, None, row.at(columns.counter), node.span, (matrix, row))


def _game_value(arguments: Arguments) -> Value:
    _, computation = _solution(arguments)
    return _entry(computation, ZERO)


def _strategy(player: int, arguments: Arguments) -> Value:
    """Checks `row_strategy` (player 0) or `column_strategy` (player 1)."""
    elements, computation = _solution(arguments)
    first = integer(1 + player * computation.capacities[0])
    return _indexed_like(arguments, elements, player, lambda at: _entry(computation, build.op("+", first, at)))


def _require_plain_loops(arguments: Arguments, elements: Elements, form: str) -> None:
    """Raises unless a generator has as many `for`s as the example `form`, and no `if`."""
    if len(elements.loops) != form.count(" for ") or any(loop.condition is not None for loop in elements.loops):
        name = arguments.call.function.text
        raise SpecError.at(arguments.span, f"`{name}` is written `{name}({form})`, with no `if`")


def _on_reals(routine: str, elements: Elements, span: Span) -> Computation:
    value = conversion.convert(elements.number(), REAL, elements.span)
    return Computation(REAL, elements.loops, ZERO, value, span, routine, _capacities(elements.loops, span))


def _indexed_like(arguments: Arguments, elements: Elements, depth: int, at: Callable[[Term], Term]) -> Table:
    """Returns a result that has an entry for each round of one loop, indexed as the argument is.

    A generator is indexed by its variable, if that runs over actions, a range or a list of labels.

    Args:
        arguments: The call.
        elements: Its argument.
        depth: Which of the loops.
        at: Gives the entry for a round.
    """
    over = elements.over[depth]
    if not isinstance(arguments.call.arguments[0], tree.Generator):
        return Table(over.count, at, over.low, over.keys)
    if over.range_from is not None:
        return Table(over.count, at, over.range_from)
    if over.domain is None:
        is_labels = over.constants is not None and isinstance(over.constants.type, Labels)
        return Table(over.count, at, keys=sequences.axis_of(over, arguments.span).keys if is_labels else None)

    length = len(over.domain.values)
    loop = build.loop(over.count, arguments.span)
    position = build.cast(as_scalar(over.at(loop.counter), arguments.span), INT)
    if position is loop.counter and isinstance(over.count, Const) and over.count.value == length:
        return Table(over.count, at, keys=over.domain)
    # Only some of the actions are available in a state. The others get 0.
    placed = Computation(REAL, (loop,), position, at(loop.counter), arguments.span, "place", (length,))
    return Table(integer(length), partial(_entry, placed), keys=over.domain)


def stored_copy(table: Table, span: Span, statements: list[Statement]) -> Callable[[Term], Term] | None:
    """Appends a statement that computes a list once, for a `let` or a `for` of `update`.

    Returns:
        The function that gives an entry of that copy. None, with nothing appended, if no routine computes the list.
    """
    loop = build.loop(table.count, span)
    entry = table.at(loop.counter)
    if not isinstance(entry, Term) or entry.random:
        return None
    if not any(isinstance(term, Entry) and not term.is_stored for term in terms.walk(entry)):
        return None

    if isinstance(entry, Entry) and entry.position is loop.counter and loop.counter not in entry.computation.reads:
        copy = replace(entry.computation)  # a computation of its own has a work space of its own
    else:
        capacities = _capacities((loop,), span)
        copy = Computation(entry.type, (loop,), loop.counter, entry, span, "place", capacities, bounds=entry.bounds)
    statements.append(Assign(Local(copy.type), _entry(copy, ZERO)))
    return lambda position: Entry(copy.type, copy, position, is_stored=True, bounds=copy.bounds)


LIST_FUNCTIONS: dict[str, Callable[[Arguments], Value]] = {
    "column_strategy": partial(_strategy, 1),
    "game_value": _game_value,
    "project": _project,
    "row_strategy": partial(_strategy, 0),
    "sort": _sort,
}
