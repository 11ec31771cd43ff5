"""Formats tables and numbers as plain text. No markup is interpreted, so users' names print as they are.

`as_html` shows the same text in a notebook, with its tables as HTML tables.
"""

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar

from gamelang.model.bracket import Bracket
from gamelang.model.digits import format_ends
from gamelang.support import reprs
from gamelang.support.errors import printable

_DIGITS = 6

# While `as_html` runs: the HTML of each table that has been laid out, by its text.
_html_of_tables: ContextVar[dict[str, str] | None] = ContextVar("html_of_tables", default=None)


def as_html(write: Callable[[], str]) -> str:
    """Calls `write`, and returns its text as HTML. What `table` and `facts` laid out becomes tables."""
    tables: dict[str, str] = {}
    token = _html_of_tables.set(tables)
    try:
        text = write()
    finally:
        _html_of_tables.reset(token)

    any_table = "|".join(map(re.escape, sorted(tables, key=len, reverse=True)))
    parts = []
    for piece in re.split(f"^({any_table})$", text, flags=re.MULTILINE) if tables else [text]:
        if piece in tables:
            parts.append(tables[piece])
        else:
            parts += [reprs.paragraph(lines.strip("\n")) for lines in piece.split("\n\n") if lines.strip()]
    return reprs.page(*parts)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Lays out a table, with a rule under its header.

    Args:
        header: The title of each column.
        rows: The entries, which are converted with `str`.
        text_columns: How many of the first columns are aligned left. The others hold numbers, and are aligned right.
    """
    from rich.cells import cell_len  # the width on a terminal, where some letters take two columns

    lines = [[printable(str(entry)) for entry in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])

    def align(line: list[str]) -> str:
        entries = []
        for column, entry in enumerate(line):
            padding = " " * (widths[column] - cell_len(entry))
            entries.append(entry + padding if column < text_columns else padding + entry)
        return "  ".join(entries).rstrip()

    text = "\n".join(map(align, lines))
    if (tables := _html_of_tables.get()) is not None:
        tables[text] = reprs.table(header, rows, text_columns)
    return text


def facts(rows: Sequence[tuple[str, object]]) -> str:
    """Lays out a name and a value on each line, with the values aligned."""
    width = max(len(name) for name, _ in rows)
    text = "\n".join(printable(f"{name:{width}}  {value}") for name, value in rows)
    if (tables := _html_of_tables.get()) is not None:
        tables[text] = reprs.facts(rows)
    return text


def paragraphs(*parts: str) -> str:
    """Joins the parts that are not empty, with a blank line between them."""
    return "\n\n".join(part for part in parts if part)


def notes(remarks: Sequence[str]) -> str:
    """Puts each remark on a line that starts with `note:`."""
    return "\n".join(printable(f"note: {remark}") for remark in remarks)


def count_of(count: int, noun: str, plural_ending: str = "s") -> str:
    """Returns a count with its noun, such as "1 run" or "2,000 runs"."""
    ending = "" if count == 1 else plural_ending
    return f"{count:,} {noun}{ending}"


def describe_controller(controller: str, players: Sequence[str]) -> str:
    """Says whose actions affect the transitions. `controller` is "none", "p1", "p2" or "both"."""
    who = {"none": "nobody", "p1": players[0], "p2": players[1], "both": "both players"}
    return f"steered by {who[controller]}"


def number(value: float, digits: int = _DIGITS) -> str:
    """Formats a number to some significant digits."""
    return f"{value + 0.0:.{digits}g}"  # adding 0 turns -0 into 0


def bracket(interval: Bracket, unit: str = "", spread: float = 0.0) -> str:
    """Formats a bracket as one number if both ends round to it, and otherwise as its ends, rounded outwards.

    Args:
        interval: The bracket. The text says so if it has not converged.
        unit: Words to put after the number.
        spread: The size of the differences that matter, which sets the number of digits. See `digits.format_ends`.
    """
    lower, upper = format_ends(interval, spread)
    text = lower if lower == upper else f"[{lower}, {upper}]"
    if unit:
        text = f"{text} {unit}"
    if interval.converged:
        return text
    return f"{text}, not converged" if unit else f"{text} not converged"
