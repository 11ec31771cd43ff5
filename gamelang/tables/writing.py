"""Writes CSV files that spreadsheets show as they are, and that gamelang reads back the same."""

import codecs
import csv
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np

from gamelang.model.game import Label, format_label
from gamelang.support import files
from gamelang.tables.cells import needs_guard

_CHUNK_BYTES = 2**20
_LINE_END = "\r\n"  # as the `csv` module writes it
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_table(path: str | Path, headers: Sequence[Label], rows: Iterable[Iterable[object]]) -> None:
    """Writes a table, one row at a time.

    None and NaN are left empty. Text that a spreadsheet would run as a formula gets a leading `'`.
    """
    with _open_for_writing(path) as file:
        writer = csv.writer(file, quoting=_quoting_for(headers))
        writer.writerow(map(_to_cell, headers))
        writer.writerows(map(_to_cell, row) for row in rows)


def write_columns(path: str | Path, parts: Iterable[Sequence[tuple[str, np.ndarray]]]) -> None:
    """Writes a long table from arrays, which is much quicker than `write_table`.

    Args:
        path: The file.
        parts: Consecutive blocks of rows. Each has a header and an array [row] for every column.
    """
    with _open_for_writing(path) as file:
        for index, part in enumerate(parts):
            headers, columns = zip(*part, strict=True)
            if index == 0:
                csv.writer(file, quoting=_quoting_for(headers)).writerow(map(_to_cell, headers))
            rows = zip(*map(_format_column, columns), strict=True)
            file.write(_LINE_END.join(map(",".join, rows)) + _LINE_END)


@contextmanager
def _open_for_writing(path: str | Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file, which gets a byte-order mark if it turns out not to be ASCII.

    Excel garbles other characters without the mark. Some readers take the mark for a part of the first header, so a
    file that does not need it goes without.
    """
    with files.atomic_write(path) as temporary:
        with temporary.open("w", encoding="utf-8", newline="") as file:
            yield file
        with temporary.open("r+b") as content:
            if not _is_ascii(content):
                _prepend(content, codecs.BOM_UTF8)


def _is_ascii(file: BinaryIO) -> bool:
    while chunk := file.read(_CHUNK_BYTES):
        if not chunk.isascii():
            return False
    return True


def _prepend(file: BinaryIO, prefix: bytes) -> None:
    """Inserts bytes at the start of a file. The rest moves a piece at a time, since it may not fit in memory."""
    file.seek(0)
    carried = prefix
    while chunk := file.read(_CHUNK_BYTES):
        file.seek(-len(chunk), os.SEEK_CUR)
        joined = carried + chunk
        file.write(joined[: len(chunk)])
        carried = joined[len(chunk) :]
    file.write(carried)


def _quoting_for(headers: Sequence[Label]) -> Any:
    """Quotes all text if a header holds a semicolon or a tab, which a reader could take for the delimiter."""
    is_misleading = any(mark in str(header) for header in headers for mark in ";\t")
    return csv.QUOTE_NONNUMERIC if is_misleading else csv.QUOTE_MINIMAL


def _format_column(column: np.ndarray) -> list[str]:
    """The text of each cell of a column, quoted if need be. Each different value is formatted once."""
    if column.dtype.kind in "iuf":
        distinct, index = np.unique(column, return_inverse=True)
        texts = np.array([repr(value) for value in distinct.tolist()], object)
        return texts[index].tolist()

    values = column.tolist()
    text_of = {value: "" if value is None else _quote(str(_to_cell(value))) for value in set(values)}
    return list(map(text_of.__getitem__, values))


def _quote(text: str) -> str:
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _to_cell(value: Any) -> object:
    """Converts a value to what `csv.writer` is given: a number, guarded text, or None for an empty cell."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if value is None or type(value) is int:
        return value
    text = format_label(value)
    return f"'{text}" if needs_guard(text) else text
