"""A CSV file as rows of cells, whichever its delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from gamelang.tables.cells import error_at

_DELIMITERS = "\t;,"  # a comma comes last, since it may also be a decimal mark
NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 50
_ENCLOSED = re.compile(r'"[^"]*"|[(\[][-−\d.,; ]*[)\]]')  # text in quotes, or numbers in brackets


def delimiters(text: str) -> list[str]:
    """The likeliest first: the one that cuts the most lines into equally many cells."""
    lines = _ENCLOSED.sub("", text[: 2**18]).split("\n")[:_SAMPLE_ROWS]

    def regular_lines(delimiter: str) -> int:
        return max(Counter(line.count(delimiter) for line in lines if delimiter in line).values(), default=0)

    return sorted(_DELIMITERS, key=regular_lines, reverse=True) if any(map(regular_lines, _DELIMITERS)) else [","]


def doubtful_marks(delimiter: str) -> str:
    """Where commas part the cells, a point is a decimal mark unless the numbers show otherwise."""
    return "," if delimiter in (",", NO_DELIMITER) else ",."


def first_rows(text: str, delimiter: str) -> list[list[str]]:
    """The first rows, read leniently, since the delimiter may be the wrong one."""
    reader = row_reader(text[: csv.field_size_limit()], delimiter, strict=False)
    return list(islice(filter(filled, reader), _SAMPLE_ROWS))


def row_reader(text: str, delimiter: str, strict: bool = True) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def numbered_rows(path: str | Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """All the rows, each with the line that it starts on."""
    reader, line = row_reader(text, delimiter), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise error_at(f"{path}:{line}", f"the row is not CSV ({error}); check its double quotes") from None


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))
