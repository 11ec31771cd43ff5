"""Puts into words the type and the range that the checker found for each name."""

import math
from collections.abc import Sequence
from contextlib import suppress

from gamelang.language.checker.observation import Observed
from gamelang.language.checker.sequences import Table, Value
from gamelang.language.ir.terms import Const, Local, Term
from gamelang.language.ir.types import INT, NEVER, Labels, Type, format_value, join
from gamelang.language.syntax import tree
from gamelang.model.game import format_label
from gamelang.support.errors import GamelangError, Source, comma_list

_MOST_NAMES = 20_000
_MOST_VALUES = 1_000  # of one name; with more, it is not described
_MOST_LABELS_SHOWN = 12


def describe_names(observed: Observed, source: Source, declarations: Sequence[tree.Declaration]) -> dict[int, str]:
    """Returns a description of each name in a file that the checker has met, by its index.

    Args:
        observed: The values of the names.
        source: The file.
        declarations: The file's declarations.
    """
    # Such a program is checked for one choice of its arguments, so the ranges found in it do not hold in general.
    with_parameters = [each.span for each in declarations if isinstance(each, tree.Program) and each.parameters]
    descriptions = {}
    for name, values in list(observed.items())[:_MOST_NAMES]:
        if name.span.source is source and len(values) <= _MOST_VALUES:
            is_general = not any(span.start <= name.span.start < span.end for span in with_parameters)
            with suppress(GamelangError):  # reading an entry of a table may check its formula
                descriptions[name.span.start] = _describe(values, with_range=is_general)
    return descriptions


def _describe(values: Sequence[Value], with_range: bool) -> str:
    """Returns a description that fits all the values, or "" if they have nothing in common."""
    terms = [value for value in values if isinstance(value, Term)]
    tables = [value for value in values if isinstance(value, Table)]
    if terms and tables:
        return ""
    if tables:
        return _describe_tables(tables, with_range)
    description = _describe_terms(terms, with_range)
    if description and any(term.random for term in terms):
        return f"a distribution, whose outcome is {description}"
    return description


def _describe_tables(tables: list[Table], with_range: bool) -> str:
    entry = _describe([table.at(Local(INT)) for table in tables], with_range)
    fewest = min(table.count.bounds[0] for table in tables)
    most = max(table.count.bounds[1] for table in tables)
    if not with_range or not math.isfinite(most):
        return f"a list, each entry {entry}" if entry else "a list"

    starts = {table.range_from.bounds if table.range_from else None for table in tables}
    start = starts.pop() if len(starts) == 1 else None
    if start and start[0] == start[1] and fewest == most:
        return f"the range {start[0]}..{start[0] + most - 1}"
    size = f"{most:,}" if fewest == most else f"up to {most:,}"
    return f"a list of {size}, each {entry}" if entry else f"a list of {size}"


def _describe_terms(terms: list[Term], with_range: bool) -> str:
    kind: Type | None = NEVER
    for term in terms:
        kind = None if kind is None else join(kind, term.type)
    if kind is None or kind is NEVER:
        return ""
    constants = {format_value(term.value, term.type) if isinstance(term, Const) else None for term in terms}
    constant = constants.pop() if with_range and len(constants) == 1 else None
    if isinstance(kind, Labels):
        if constant:
            return f"the label {constant}"
        return f"one of {comma_list(map(format_label, kind.values), _MOST_LABELS_SHOWN)}"
    if constant:
        return f"{kind}: {constant}"
    if with_range and all(term.type is INT for term in terms):
        low = min(term.bounds[0] for term in terms)
        high = max(term.bounds[1] for term in terms)
        return f"{kind}{_range_text(low, high)}"
    return str(kind)


def _range_text(low: float, high: float) -> str:
    if math.isfinite(low) and math.isfinite(high):
        return f" in {int(low)}..{int(high)}"
    if math.isfinite(low):
        return f", at least {int(low)}"
    return f", at most {int(high)}" if math.isfinite(high) else ""
