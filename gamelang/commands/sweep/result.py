"""The result of `sweep`."""

from dataclasses import dataclass, field
from typing import Any

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json
from gamelang.support.reprs import Record


@dataclass(frozen=True)
class Failure(Record):
    """A grid point that failed.

    Attributes:
        at: The point's value on each axis, and its players.
        error: The message.
    """

    at: dict[str, Any]
    error: str


@dataclass(frozen=True)
class Sweep(Result):
    """The results of one command over a grid.

    Attributes:
        command: "analyze" or "simulate".
        spec: The spec, as it was given.
        axes: The columns that say which grid point a row is from.
        cells: The number of grid points.
        reused: How many of them an earlier run had finished.
        failures: The grid points that failed.
        notes: The notes of all the grid points, each once.
        out: The CSV file that was written, if any.
        rows: What `table` returns.
        series: For each player's name, the name without its swept arguments, which labels its line in a plot.
    """

    command: str
    spec: str
    axes: list[str]
    cells: int
    reused: int
    failures: list[Failure]
    notes: list[str]
    out: str | None
    rows: list[dict[str, Any]] = field(repr=False)
    series: dict[str, str] = field(repr=False)

    def table(self) -> list[dict[str, Any]]:
        """Returns each grid point's own rows, after its axes. A point that failed has one row, with its `error`."""
        return [dict(row) for row in self.rows]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["series"])
