"""Short `repr`s, and the HTML that a notebook shows. Every piece of text is escaped here."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from html import escape
from typing import Any

import numpy as np

from gamelang.support.errors import printable_lines

_LONGEST_REPR = 200
_LONGEST_VALUE = 100
_MOST_ITEMS = 8
_MOST_ROWS = 100
_LARGEST_ROUNDED = 1e4  # a larger number may be a small one with an offset


class Record:
    """A base for dataclasses, which gives them a `repr` of a line or two, and a table of their fields in a notebook.

    Both leave out the fields that are None or empty, and those declared with `repr=False`.
    """

    def __init_subclass__(cls) -> None:
        # `dataclass` replaces an inherited `__repr__`, but keeps a class's own.
        if "__repr__" not in vars(cls):
            setattr(cls, "__repr__", Record.__repr__)  # noqa: B010

    def __repr__(self) -> str:
        entries: list[str] = []
        for name, value in self._shown_fields():
            entry = f"{name}={short(value)}"
            if sum(map(len, entries)) + len(entry) > _LONGEST_REPR:
                entries.append("…")
                break
            entries.append(entry)
        return f"{type(self).__name__}({', '.join(entries)})"

    def _repr_html_(self) -> str:
        rows = [(name, short(value, _LONGEST_REPR)) for name, value in self._shown_fields()]
        return page(heading(type(self).__name__), facts(rows))

    def _shown_fields(self) -> list[tuple[str, Any]]:
        """Returns each field's name and value. Text comes first, since it says what the rest is about."""
        instance: Any = self
        named = [(field.name, getattr(self, field.name)) for field in fields(instance) if field.repr]
        shown = [(name, value) for name, value in named if not _is_blank(value)]
        return sorted(shown, key=lambda field: not isinstance(field[1], str))


def short(value: Any, longest: int = _LONGEST_VALUE) -> str:
    """Returns a `repr` of at most `longest` characters. A collection that would be longer is only counted."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and abs(value) < _LARGEST_ROUNDED:
        return f"{value:.6g}"
    if isinstance(value, np.ndarray):
        if value.ndim != 1 or len(value) > _MOST_ITEMS:
            return f"<array of shape {value.shape}>"
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        if len(value) <= _MOST_ITEMS and len(text := _items(value)) <= longest:
            return text
        return f"<{len(value):,} {'item' if len(value) == 1 else 'items'}>"
    text = repr(value)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _items(collection: list | tuple | dict) -> str:
    if isinstance(collection, dict):
        return "{" + ", ".join(f"{key!r}: {short(item, _LONGEST_REPR)}" for key, item in collection.items()) + "}"
    items = ", ".join(short(item, _LONGEST_REPR) for item in collection)
    return f"[{items}]" if isinstance(collection, list) else f"({items})"


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | tuple | dict) and not value)


def page(*parts: str) -> str:
    """Joins pieces of HTML. The classes stop a notebook from reading the text between two dollar signs as math."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def heading(text: str) -> str:
    """Returns a line in bold, or nothing if the text is empty."""
    return f"<p><strong>{_escaped(text)}</strong></p>" if text else ""


def paragraph(text: str) -> str:
    """Returns a paragraph that keeps the text's line breaks and indents."""
    return f'<p style="white-space: pre-wrap">{_escaped(text)}</p>'


def facts(rows: Iterable[Sequence[object]]) -> str:
    """Returns a table with a name and a value in each row."""
    lines = [f"<tr>{_cell('th', name, 'left')}{_cell('td', value, 'left')}</tr>" for name, value in rows]
    return f"<table>{''.join(lines)}</table>"


def table(header: Sequence[object], rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Returns a table whose first `text_columns` are aligned left, and the others right. A long one is cut."""

    def line(tag: str, entries: Sequence[object]) -> str:
        cells = [
            _cell(tag, entry, "left" if column < text_columns else "right") for column, entry in enumerate(entries)
        ]
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows[:_MOST_ROWS])
    remark = paragraph(f"the first {_MOST_ROWS} of {len(rows):,} rows") if len(rows) > _MOST_ROWS else ""
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>{remark}"


def _cell(tag: str, entry: object, side: str) -> str:
    return f'<{tag} style="text-align: {side}">{_escaped(str(entry))}</{tag}>'


def _escaped(text: str) -> str:
    return escape(printable_lines(text))
