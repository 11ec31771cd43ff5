"""Cuts a large CSV file into columns with Apache Arrow, which is about ten times as fast as the `csv` module.

Arrow refuses rows of unequal length, and is lenient about misplaced quotes. Such files are left to the `csv` module.
Arrays reach NumPy through DLPack, because Arrow's own conversions import pandas.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from gamelang.tables.columns import Column, Encoded
from gamelang.tables.numerals import Place, evident_mark, parse_numbers

_SAMPLE_CELLS = 100  # in which the decimal mark is looked for
_PIECE_BYTES = 2**20
_QUOTE = ord('"')


class ArrowColumn(Column):
    """A column that Arrow holds as text."""

    def __init__(self, cells: pa.ChunkedArray) -> None:
        self._cells = cells
        self._pool = pa.default_memory_pool()

    def __del__(self) -> None:
        del self._cells
        self._pool.release_unused()  # or else Arrow keeps the memory, and NumPy cannot have it

    def __len__(self) -> int:
        return len(self._cells)

    def encoded(self, rows: range) -> Encoded:
        chunks = self._cells[rows.start : rows.stop].dictionary_encode().chunks  # which share one dictionary
        texts = [text.lstrip(" ") for text in chunks[-1].dictionary.to_pylist()]
        return Encoded(texts, np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks], dtype=np.int64))

    def numbers(self, rows: range, ambiguous_marks: str, place: Place, neighbours: Sequence[str]) -> np.ndarray:
        values = _plain_numbers(self._cells[rows.start : rows.stop], ambiguous_marks)
        if values is not None:
            return values
        cells = self.encoded(rows)
        return parse_numbers(cells.texts, ambiguous_marks, cells.first_places(place), neighbours)[cells.codes]


def read_columns(
    body: memoryview, delimiter: str, width: int, wanted: Sequence[int], has_quotes: bool
) -> list[ArrowColumn] | None:
    """Cuts rows of CSV into columns. Empty rows are dropped, but in a file of one column only the empty lines are.

    Args:
        body: The rows, as UTF-8. Any quotes must pass `has_regular_quotes`.
        delimiter: What separates the cells.
        width: The number of cells in a row.
        wanted: The positions of the columns to return. There is at least one.
        has_quotes: Whether the rows may hold quotes, which makes reading slower.

    Returns:
        The columns, or None if a row has another number of cells.
    """
    try:
        columns = _read(body, delimiter, width, wanted, has_quotes)
    except pa.ArrowInvalid:
        return None

    is_empty = _blank_rows(columns) if width > 1 else None
    if is_empty is not None and len(wanted) < width:
        others = [index for index in range(width) if index not in wanted]
        is_empty = _blank_rows(columns + _read(body, delimiter, width, others, has_quotes))
    if is_empty is not None:
        columns = [column.filter(compute.invert(is_empty)) for column in columns]
    return [ArrowColumn(column) for column in columns]


def has_regular_quotes(body: memoryview, delimiter: str) -> bool:
    """Returns whether every double quote opens a cell, closes one, or is doubled inside one.

    Arrow and the `csv` module then find the same cells. Line endings must be `\\n`.
    """
    content = np.frombuffer(body, np.uint8)
    may_adjoin = np.zeros(256, bool)
    may_adjoin[[ord(delimiter), ord("\n"), _QUOTE]] = True
    count = 0
    for start in range(0, len(content), _PIECE_BYTES):
        quotes = start + np.flatnonzero(content[start : start + _PIECE_BYTES] == _QUOTE)
        opening = quotes[count % 2 :: 2]
        closing = quotes[1 - count % 2 :: 2]
        beside = np.take(content, np.concatenate([opening - 1, closing + 1]), mode="clip")
        if not may_adjoin[beside].all():
            return False
        count += len(quotes)
    return count % 2 == 0


def _read(
    body: memoryview, delimiter: str, width: int, wanted: Sequence[int], has_quotes: bool
) -> list[pa.ChunkedArray]:
    names = [str(index) for index in range(width)]
    table = csv.read_csv(
        pa.py_buffer(body),
        csv.ReadOptions(column_names=names, use_threads=False),
        csv.ParseOptions(delimiter=delimiter, quote_char=has_quotes and '"', newlines_in_values=has_quotes),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[index] for index in wanted],
            check_utf8=False,
        ),
    )
    return table.columns


def _blank_rows(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray | None:
    """Marks the rows that hold only spaces in all of some columns. Returns None if there are no such rows."""
    blank = None
    for column in columns:
        has_length = compute.binary_length(column).cast(pa.bool_())
        is_blank = compute.or_(compute.invert(has_length), compute.utf8_is_space(column))
        blank = is_blank if blank is None else compute.and_(blank, is_blank)
        if not compute.any(blank).as_py():
            return None
    return blank


def _plain_numbers(cells: pa.ChunkedArray, ambiguous_marks: str) -> np.ndarray | None:
    """Converts cells like `-1.5e3`. Returns None if any is written otherwise, or if the decimal mark is in doubt."""
    sample = cells[:_SAMPLE_CELLS].to_pylist()
    mark = evident_mark(sample)
    if not mark and "." in ambiguous_marks:
        return None
    if any(cell.startswith(" ") for cell in sample):
        cells = compute.ascii_ltrim(cells, " ")
    if mark == ",":
        if compute.any(compute.match_substring(cells, ".")).as_py():
            return None
        cells = compute.replace_substring(cells, ",", ".")

    values = np.empty(len(cells))
    start = 0
    for chunk in cells.chunks:
        try:
            values[start : start + len(chunk)] = np.from_dlpack(chunk.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        start += len(chunk)
    return values if np.isfinite(values).all() else None
