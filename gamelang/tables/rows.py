"""Finds the delimiter of a CSV file, and splits its text into rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from gamelang.tables.cells import error_at

NO_DELIMITER = "\x1f"  # for a file of one column: a character that its text will not hold
SAMPLE_CHARACTERS = 2**18  # at the start of a file, from which its layout is told

_DELIMITERS = "\t;,"  # a comma comes last, since it may also be a decimal mark
_SAMPLE_ROWS = 50
_ENCLOSED = re.compile(r'"[^"]*"|[(\[][-−\d.,; ]*[)\]]')  # text in quotes, or numbers in brackets


def rank_delimiters(text: str) -> list[str]:
    """Returns the possible delimiters, likeliest first: the one that cuts the most lines into equally many cells."""
    lines = _ENCLOSED.sub("", text[:SAMPLE_CHARACTERS]).split("\n")[:_SAMPLE_ROWS]

    def regular_lines(delimiter: str) -> int:
        lines_by_count = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return max(lines_by_count.values(), default=0)

    if not any(map(regular_lines, _DELIMITERS)):
        return [","]
    return sorted(_DELIMITERS, key=regular_lines, reverse=True)


def ambiguous_marks(delimiter: str) -> str:
    """Returns the marks that, in a file with this delimiter, could be decimal marks or group thousands.

    Where commas separate the cells, a point is a decimal mark unless the numbers show otherwise.
    """
    return "," if delimiter in (",", NO_DELIMITER) else ",."


def first_rows(text: str, delimiter: str) -> list[list[str]]:
    """Returns the first rows that are not empty. They are read leniently, since the delimiter may be the wrong one."""
    reader = row_reader(io.StringIO(text[: csv.field_size_limit()]), delimiter, strict=False)
    return list(islice(filter(count_filled, reader), _SAMPLE_ROWS))


def row_reader(text: TextIO, delimiter: str, strict: bool = True) -> Any:
    """Returns a `csv.reader` of a text. If `strict`, it raises `csv.Error` at a misplaced quote."""
    return csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)


def numbered_rows(path: str | Path, text: TextIO, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the number of the line on which each row starts, and the row. `path` is for the error message."""
    reader = row_reader(text, delimiter)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise error_at(f"{path}:{line}", f"the row is not CSV ({error}); check its double quotes") from None


def count_filled(row: Sequence[str]) -> int:
    """Returns how many cells of a row hold more than spaces."""
    return sum(map(bool, map(str.strip, row)))
