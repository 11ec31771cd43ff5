"""Writes CSV that spreadsheets show as it is, and that reads back the same."""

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


def write_table(path: str | Path, headers: Sequence[Label], rows: Iterable[Iterable[object]]) -> None:
    """Streams the rows out. None and NaN are left empty; text that a spreadsheet would run gets a leading `'`."""
    with _opened(path) as file:
        writer = csv.writer(file, quoting=_quoting(headers))
        writer.writerow(map(_cell, headers))
        writer.writerows(map(_cell, row) for row in rows)


def write_columns(path: str | Path, parts: Iterable[Sequence[tuple[str, np.ndarray]]]) -> None:
    """`write_table` for long tables: each part is some rows, as a header and an array for each column."""
    with _opened(path) as file:
        for index, part in enumerate(parts):
            headers, columns = zip(*part, strict=True)
            if index == 0:
                csv.writer(file, quoting=_quoting(headers)).writerow(map(_cell, headers))
            file.write("\r\n".join(map(",".join, zip(*map(_written, columns), strict=True))) + "\r\n")


@contextmanager
def _opened(path: str | Path) -> Iterator[TextIO]:
    """A UTF-8 file to write, which gets a byte-order mark if it turns out not to be ASCII.

    Excel garbles other characters without the mark. Some readers take the mark for a part of the first header, so a
    file that does not need it goes without.
    """
    with files.atomic_write(path) as temporary:
        with temporary.open("w", encoding="utf-8", newline="") as file:
            yield file
        with temporary.open("r+b") as content:
            if not all(chunk.isascii() for chunk in iter(lambda: content.read(_CHUNK_BYTES), b"")):
                _prepend(content, codecs.BOM_UTF8)


def _prepend(file: BinaryIO, prefix: bytes) -> None:
    """Moves the content along a piece at a time, since a trace may be larger than memory."""
    file.seek(0)
    carried = prefix
    while chunk := file.read(_CHUNK_BYTES):
        file.seek(-len(chunk), os.SEEK_CUR)
        joined = carried + chunk
        file.write(joined[: len(chunk)])
        carried = joined[len(chunk) :]
    file.write(carried)


def _quoting(headers: Sequence[Label]) -> Any:
    """The reader goes by the header to tell the delimiter, so it must show no other outside quotes."""
    misleading = any(mark in str(header) for header in headers for mark in ";\t")
    return csv.QUOTE_NONNUMERIC if misleading else csv.QUOTE_MINIMAL


def _written(column: np.ndarray) -> list[str]:
    """A column's cells. Each different value is formatted once."""
    if column.dtype.kind in "iuf":
        values, index = np.unique(column, return_inverse=True)
        return np.array(list(map(repr, values.tolist())), object)[index].tolist()
    cells, texts = column.tolist(), {}
    for value in set(cells):
        text = "" if value is None else str(_cell(value))
        texts[value] = '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text
    return list(map(texts.__getitem__, cells))


def _cell(value: Any) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if value is None or type(value) is int:
        return value
    text = format_label(value)
    return f"'{text}" if needs_guard(text) else text
