"""What `sweep` prints."""

import math
from collections import defaultdict

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.commands.shared.terminal import count_of
from gamelang.commands.sweep.columns import (
    Row,
    column_title,
    estimate_columns,
    format_value,
    label_columns,
    successful_rows,
)
from gamelang.commands.sweep.result import Sweep
from gamelang.model.bracket import Bracket
from gamelang.play.matches.estimate import Estimate, end_columns
from gamelang.support.errors import comma_list, printable

_MOST_ROWS = 40
_MOST_ERRORS = 5
_MOST_NOTES = 5
_PLAYER_ARGUMENTS = ("learner.", "opponent.")  # such columns are left out, since the players' names show them


def text(result: Sweep) -> str:
    """Returns the first rows of the table, a summary with the notes, and where each error happened."""
    return terminal.paragraphs(_table(result), _summary(result), *_failures(result))


def _table(result: Sweep) -> str:
    """Lays out the estimates of `simulate`, or the brackets of `analyze`."""
    rows = successful_rows(result)
    labels = [name for name in label_columns(result, rows) if not name.startswith(_PLAYER_ARGUMENTS)]
    measures = estimate_columns(rows[0])
    shown = rows[:_MOST_ROWS]
    if measures:
        titles = [column_title(name) for name in measures]
        numbers = [[_estimate(row, name) for name in measures] for row in shown]
    else:
        titles = ["result"]
        spread = _spread(rows)
        numbers = [[_bracket(row, spread)] for row in shown]

    lines = [[format_value(row[name]) for name in labels] + own for row, own in zip(shown, numbers, strict=True)]
    table = terminal.table(labels + titles, lines, text_columns=len(labels))
    if len(shown) < len(rows):
        table += f"\n… and {len(rows) - len(shown):,} more rows"
    return table


def _summary(result: Sweep) -> str:
    summary = count_of(result.cells, "cell")
    if result.reused:
        summary += f", {result.reused:,} from an earlier run"
    if result.out:
        summary += f"; wrote {result.out}"

    notes = result.notes[:_MOST_NOTES]
    if len(result.notes) > _MOST_NOTES:
        notes.append(f"--json has {len(result.notes) - _MOST_NOTES:,} more notes")
    return f"{printable(summary)}\n{terminal.notes(notes)}" if notes else printable(summary)


def _failures(result: Sweep) -> list[str]:
    """Returns a paragraph for each distinct error, with the grid points that had it."""
    places_by_error = defaultdict(list)
    for failure in result.failures:
        names = [name for name in failure.at if not name.startswith(_PLAYER_ARGUMENTS)]
        place = " ".join(f"{name}={format_value(failure.at[name])}" for name in names)
        places_by_error[failure.error].append(place or "the only cell")

    paragraphs = []
    for error, places in list(places_by_error.items())[:_MOST_ERRORS]:
        lines = f"failed at {comma_list(places, 3)}: {error}".splitlines()
        paragraphs.append("\n".join(map(printable, lines)))
    if len(places_by_error) > _MOST_ERRORS:
        paragraphs.append(f"{len(places_by_error) - _MOST_ERRORS:,} more errors are in the column `error`")
    return paragraphs


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    """Restores the infinite ends that JSON holds as None."""
    return (-math.inf if low is None else low), (math.inf if high is None else high)


def _estimate(row: Row, name: str) -> str:
    if row[name] is None:
        return ""
    low_column, high_column = end_columns(name)
    return estimate(Estimate(row[name], _ends(row.get(low_column), row.get(high_column))))


def _spread(rows: list[Row]) -> float:
    """Returns how far apart the rows' brackets are, so that enough digits are shown to tell them apart."""
    brackets = [_ends(row["lower"], row["upper"]) for row in rows]
    return max(0.0, max(low for low, _ in brackets) - min(high for _, high in brackets))


def _bracket(row: Row, spread: float) -> str:
    if row["converged"] is None:
        return "none"
    bracket = Bracket(*_ends(row["lower"], row["upper"]), row["converged"])
    return terminal.bracket(bracket, spread=0.0 if 0 in bracket else spread)
