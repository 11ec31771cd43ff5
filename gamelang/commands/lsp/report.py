"""What a check of one version of a file has found. The worker sends it to the server as a line of JSON."""

import json
from dataclasses import dataclass
from typing import NamedTuple


class Problem(NamedTuple):
    """A message about the characters from `start` up to `end`. `severity` is "error", "warning" or "note"."""

    start: int
    end: int
    severity: str
    message: str


@dataclass(frozen=True)
class Report:
    """The findings so far.

    Attributes:
        problems: The errors and warnings.
        types: For each name that was checked, by its index in the file: its type and range, in words.
        complete: Whether all but the run-time errors of programs has been checked.
        last: Whether the check has ended.
    """

    problems: list[Problem]
    types: dict[int, str]
    complete: bool
    last: bool

    def to_line(self) -> bytes:
        """Returns the report as one line of JSON."""
        return json.dumps([self.problems, list(self.types.items()), self.complete, self.last]).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "Report":
        """Reads what `to_line` wrote."""
        problems, types, complete, last = json.loads(line)
        return cls([Problem(*problem) for problem in problems], dict(types), complete, last)
