import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.commands.shared.terminal import counted
from gamelang.commands.sweep.api import Sweep
from gamelang.model.bracket import Bracket
from gamelang.model.game import format_label
from gamelang.play.matches.estimate import Estimate, end_columns
from gamelang.support.errors import UsageError, comma_list, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_FAILURES, _MOST_NOTES = 40, 5, 5
_MOST_PANELS, _MOST_LINES = 4, 20
_LABELS = ("learner", "opponent", "step", "quantity", "envelope", "point", "x", "y")
_ARGUMENTS = ("learner.", "opponent.")  # which the players' names show too

Row = dict[str, Any]


def text(result: Sweep) -> str:
    rows = [row for row in result.rows if not row.get("error")]
    labels = [name for name in _labels(result, rows) if not name.startswith(_ARGUMENTS)]
    measures = _estimated(rows[0])
    titles = [_title(name) for name in measures] or ["result"]
    spread = 0.0 if measures else _spread(rows)
    cells = [
        [
            *(_label(row[name]) for name in labels),
            *([_estimate(row, name) for name in measures] or [_bracket(row, spread)]),
        ]
        for row in rows[:_MOST_ROWS]
    ]
    table = terminal.table([*labels, *titles], cells, text_columns=len(labels))
    more = f"\n… and {len(rows) - _MOST_ROWS:,} more rows" * (len(rows) > _MOST_ROWS)
    counts = counted(result.cells, "cell")
    counts += f", {result.reused:,} from an earlier run" * bool(result.reused)
    notes = [f"note: {note}" for note in result.notes[:_MOST_NOTES]]
    notes += [f"note: --json has {len(result.notes) - _MOST_NOTES:,} more notes"] * (len(result.notes) > _MOST_NOTES)
    summary = "\n".join(map(printable, [f"{counts}{f'; wrote {result.out}' if result.out else ''}", *notes]))
    return "\n\n".join([table + more, summary, *_failures(result)])


def _failures(result: Sweep) -> Iterator[str]:
    places = defaultdict(list)
    for each in result.failures:
        at = [(name, value) for name, value in each.at.items() if not name.startswith(_ARGUMENTS)]
        places[each.error].append(" ".join(f"{name}={_label(value)}" for name, value in at) or "the only cell")
    for error, where in list(places.items())[:_MOST_FAILURES]:
        yield "\n".join(map(printable, f"failed at {comma_list(where, 3)}: {error}".splitlines()))
    if len(places) > _MOST_FAILURES:
        yield f"{len(places) - _MOST_FAILURES:,} more errors are in the column `error`"


def _labels(result: Sweep, rows: list[Row]) -> list[str]:
    """The columns that say what a row is about."""
    given = [name for name in _LABELS if name not in result.axes and any(row.get(name) is not None for row in rows)]
    return [*result.axes, *(name for name in given if name != "step" or len({row[name] for row in rows}) > 1)]


def _label(value: object) -> str:
    return "" if value is None else terminal.number(value, 10) if isinstance(value, float) else format_label(value)


def _estimated(row: Row) -> list[str]:
    """The columns that have an interval."""
    return [name for name in row if end_columns(name)[0] in row]


def _title(column: str) -> str:
    return column.replace("regret_", "regret: ").replace("_", " ")


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high


def _estimate(row: Row, name: str) -> str:
    return "" if row[name] is None else estimate(Estimate(row[name], _ends(*map(row.get, end_columns(name)))))


def _spread(rows: list[Row]) -> float:
    """How far apart the rows' brackets are, so that enough digits are shown to tell them apart."""
    brackets = [_ends(row["lower"], row["upper"]) for row in rows]
    return max(0.0, max(low for low, _ in brackets) - min(high for _, high in brackets))


def _bracket(row: Row, spread: float) -> str:
    if row["converged"] is None:
        return "none"
    bracket = Bracket(*_ends(row["lower"], row["upper"]), row["converged"])
    return terminal.bracket(bracket, spread=0.0 if 0 in bracket else spread)


def draw(result: Sweep, figure: "Figure") -> None:
    """A panel for each measure, against the axis that has the most values; a line for each choice of the rest."""
    from gamelang.commands.shared.figure import line_width

    rows = [row for row in result.rows if not row.get("error")]
    rows = [{**row, **{role: result.series.get(row.get(role), row.get(role)) for role in _LABELS[:2]}} for row in rows]  # type: ignore[arg-type]
    counts = {name: len({row[name] for row in rows}) for name in _labels(result, rows)}
    if not result.axes:
        raise UsageError("nothing was swept, so there is nothing to plot")
    across = max(result.axes, key=lambda name: len({row[name] for row in rows} - {None}))
    others = [name for name in counts if counts[name] > 1 and name not in (across, "quantity")]
    panels: dict[str, dict[str, list[tuple[Any, ...]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        line = ", ".join(_named(name, row[name]) for name in others if row[name] is not None)
        for title, *figures in _measures(row):
            panels[title][line].append((row[across], *figures))
    lines = list(dict.fromkeys(line for panel in panels.values() for line in panel))
    titles, handles = list(panels)[:_MOST_PANELS], {}
    columns = 1 + max(map(len, lines)) // 70
    columns = max(1, min(3, 2 * len(titles)) // columns)
    figure.set_size_inches(max(7, 4.2 * len(titles)), 4 + 0.2 * min(len(lines), _MOST_LINES) / columns)
    for axes, title in zip(figure.subplots(1, len(titles), squeeze=False, sharex=True)[0], titles, strict=True):
        for index, line in enumerate(lines[:_MOST_LINES]):
            if line in panels[title]:
                handles[line] = _line(axes, panels[title][line], f"C{index % 10}", "-" if index < 10 else "--")
                handles[line].set_linewidth(line_width(index, min(len(lines), _MOST_LINES)))
        _widen_if_flat(axes, [point for points in panels[title].values() for point in points])
        axes.set_title(printable(title), loc="left")
        axes.set_xlabel(printable(across))
        _scale(axes, {row[across] for row in rows} - {None})
    bands = "means with 95% bands" if result.command == "simulate" else "bands are brackets"
    cut = [f"{_MOST_LINES} of {len(lines)} lines"] * (len(lines) > _MOST_LINES)
    cut += [f"{_MOST_PANELS} of {len(panels)} measures"] * (len(panels) > _MOST_PANELS)
    figure.suptitle(printable(", ".join([result.spec, bands, *cut])))
    if named := {printable(line): handle for line, handle in handles.items() if line}:
        figure.legend(named.values(), named, loc="outside lower center", ncols=columns)


def _named(name: str, value: object) -> str:
    prefix = {"learner": "", "envelope": "", "opponent": "against "}.get(name, f"{name} = ")
    return prefix + _label(value)


def _measures(row: Row) -> Iterator[tuple[str, float, float, float]]:
    """Each has a title, a middle and two ends."""
    if "quantity" in row and None not in (row["lower"], row["upper"]):
        yield row["quantity"].replace("_", " "), row["lower"] / 2 + row["upper"] / 2, row["lower"], row["upper"]
    for name in _estimated(row):
        if (mean := row[name]) is not None:
            low, high = (mean if row[end] is None else row[end] for end in end_columns(name))
            yield _title(name), mean, low, high


def _line(axes: "Axes", points: list[tuple[Any, ...]], colour: str, style: str) -> Any:
    if points[0][0] is None:  # a player that lacks the argument on the axis
        axes.axhspan(*points[0][2:], color=colour, alpha=0.18, linewidth=0)
        return axes.axhline(points[0][1], color=colour, linestyle=":")
    is_number = all(type(each[0]) in (int, float) for each in points)
    points = sorted(points) if is_number else [(printable(_label(at)), *figures) for at, *figures in points]
    at, middle, low, high = zip(*points, strict=True)
    axes.fill_between(at, low, high, color=colour, alpha=0.18, linewidth=0)
    return axes.plot(at, middle, color=colour, linestyle=style, marker="." if len(at) < 40 else "")[0]


def _widen_if_flat(axes: "Axes", points: list[tuple[Any, ...]]) -> None:
    """Where narrow bands all hold one number, the axis would otherwise show only their rounding."""
    _, middles, lows, highs = zip(*points, strict=True)
    size = abs(middles[0])
    if max(lows) <= min(highs) and max(highs) - min(lows) < 1e-4 * size:
        axes.set_ylim(middles[0] - size / 10, middles[0] + size / 10)


def _scale(axes: "Axes", values: set[Any]) -> None:
    """Logarithmic for a list such as 0.01, 0.1, 1."""
    from gamelang.commands.shared.figure import logarithmic

    if len(values) > 2 and all(type(each) in (int, float) and each > 0 for each in values):
        ordered = sorted(values)
        if ordered[-1] - ordered[-2] > 5 * (ordered[1] - ordered[0]) and ordered[-1] >= 30 * ordered[0]:
            axes.set_xscale("log")
            logarithmic(axes.xaxis)
