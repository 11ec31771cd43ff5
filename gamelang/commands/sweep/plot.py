"""The plot of `sweep`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.figure import line_width, use_plain_log_labels
from gamelang.commands.sweep.columns import (
    Row,
    column_title,
    estimate_columns,
    format_value,
    label_columns,
    successful_rows,
)
from gamelang.commands.sweep.result import Sweep
from gamelang.play.matches.estimate import end_columns
from gamelang.support.errors import UsageError, printable

_MOST_PANELS = 4
_MOST_LINES = 20
_COLOURS = 10  # in Matplotlib's cycle; later lines are dashed
_MOST_MARKERS = 40
_MOST_LETTERS_ON_AXIS = 36
_LONG_LABEL = 70  # the legend has fewer columns for labels of so many letters


class _Point(NamedTuple):
    """A point of a line. `x` is a number, a label, or None for a player that lacks the argument on the axis."""

    x: Any
    middle: float
    low: float
    high: float


_Panel = dict[str, list[_Point]]
"""The points of each line, by its label."""


def draw(result: Sweep, canvas: Canvas) -> None:
    """Draws a panel for each measure, against the axis with the most values, with a line for each choice of the rest.

    Raises:
        UsageError: If nothing was swept.
    """
    if not result.axes:
        raise UsageError("nothing was swept, so there is nothing to plot")
    rows = [_with_series_names(row, result.series) for row in successful_rows(result)]
    x_column = max(result.axes, key=lambda name: len(_values_in(rows, name)))
    panels = _collect_panels(result, rows, x_column)
    all_labels = list(dict.fromkeys(label for panel in panels.values() for label in panel))
    labels = all_labels[:_MOST_LINES]
    titles = list(panels)[:_MOST_PANELS]

    label_width = 1 + max(map(len, all_labels)) // _LONG_LABEL
    legend_columns = max(1, min(3, 2 * len(titles)) // label_width)
    size = (max(7, 4.2 * len(titles)), 4 + 0.2 * len(labels) / legend_columns)
    all_axes = canvas.panels(1, len(titles), size, sharex=True)[0]

    handles: dict[str, Line2D] = {}
    for axes, title in zip(all_axes, titles, strict=True):
        panel = panels[title]
        for index, label in enumerate(labels):
            if label in panel:
                handles[label] = _draw_line(axes, panel[label], index)
                handles[label].set_linewidth(line_width(index, len(labels)))
        _widen_if_flat(axes, [point for points in panel.values() for point in points])
        axes.set_title(printable(title), loc="left")
        axes.set_xlabel(printable(x_column))
        _choose_x_scale(axes, _values_in(rows, x_column))
        _slant_long_labels(axes, _values_in(rows, x_column))

    heading = [result.spec, "means with 95% bands" if result.command == "simulate" else "bands are brackets"]
    if len(labels) < len(all_labels):
        heading.append(f"{len(labels)} of {len(all_labels)} lines")
    if len(titles) < len(panels):
        heading.append(f"{len(titles)} of {len(panels)} measures")
    canvas.title(printable(", ".join(heading)))

    legend = {printable(label): handle for label, handle in handles.items() if label}
    if legend:
        canvas.legend(legend.values(), legend, ncols=legend_columns)


def _values_in(rows: list[Row], column: str) -> set[Any]:
    return {row[column] for row in rows} - {None}


def _with_series_names(row: Row, series: dict[str, str]) -> Row:
    """Drops the swept arguments from the players' names, so that one line joins all their values."""
    renamed = dict(row)
    for role in ("learner", "opponent"):
        if row.get(role) in series:
            renamed[role] = series[row[role]]
    return renamed


def _collect_panels(result: Sweep, rows: list[Row], x_column: str) -> dict[str, _Panel]:
    """Sorts the rows' numbers into panels, by title. A line is labelled by the other columns that vary."""
    varying = [name for name in label_columns(result, rows) if len({row[name] for row in rows}) > 1]
    line_columns = [name for name in varying if name not in (x_column, "quantity")]
    panels: dict[str, _Panel] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        label = ", ".join(_describe(name, row[name]) for name in line_columns if row[name] is not None)
        for title, point in _points_of(row, x_column):
            panels[title][label].append(point)
    return panels


def _describe(column: str, value: object) -> str:
    prefix = {"learner": "", "envelope": "", "opponent": "against "}.get(column, f"{column} = ")
    return prefix + format_value(value)


def _points_of(row: Row, x_column: str) -> Iterator[tuple[str, _Point]]:
    """Yields a row's bracket or each of its estimates, with the title of its panel."""
    x = row[x_column]
    if "quantity" in row and None not in (row["lower"], row["upper"]):
        middle = row["lower"] / 2 + row["upper"] / 2
        yield row["quantity"].replace("_", " "), _Point(x, middle, row["lower"], row["upper"])
    for name in estimate_columns(row):
        mean = row[name]
        if mean is not None:
            low, high = (mean if row[end] is None else row[end] for end in end_columns(name))
            yield column_title(name), _Point(x, mean, low, high)


def _draw_line(axes: Axes, points: list[_Point], index: int) -> Line2D:
    """Draws line number `index` with its band. A player that lacks the argument on the axis is a level, dotted line."""
    colour = f"C{index % _COLOURS}"
    first = points[0]
    if first.x is None:
        axes.axhspan(first.low, first.high, color=colour, alpha=0.18, linewidth=0)
        return axes.axhline(first.middle, color=colour, linestyle=":")

    if all(_is_number(point.x) for point in points):
        points = sorted(points)
    else:
        points = [point._replace(x=printable(format_value(point.x))) for point in points]
    x, middle, low, high = zip(*points, strict=True)
    axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    style = "-" if index < _COLOURS else "--"
    (line,) = axes.plot(x, middle, color=colour, linestyle=style, marker="." if len(x) < _MOST_MARKERS else "")
    return line


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _widen_if_flat(axes: Axes, points: list[_Point]) -> None:
    """Widens the y axis if narrow bands all hold one number, since it would otherwise show only their rounding."""
    _, middles, lows, highs = zip(*points, strict=True)
    size = abs(middles[0])
    if max(lows) <= min(highs) and max(highs) - min(lows) < 1e-4 * size:
        axes.set_ylim(middles[0] - size / 10, middles[0] + size / 10)


def _slant_long_labels(axes: Axes, values: set[Any]) -> None:
    """Slants the labels of the x axis, if they are words that would not fit side by side."""
    if all(map(_is_number, values)):
        return
    if len(values) * max(len(format_value(value)) for value in values) > _MOST_LETTERS_ON_AXIS:
        for label in axes.get_xticklabels():
            label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


def _choose_x_scale(axes: Axes, values: set[Any]) -> None:
    """Makes the x axis logarithmic for values such as 0.01, 0.1, 1."""
    if len(values) <= 2 or not all(_is_number(value) and value > 0 for value in values):
        return
    ordered = sorted(values)
    first_gap = ordered[1] - ordered[0]
    last_gap = ordered[-1] - ordered[-2]
    if last_gap > 5 * first_gap and ordered[-1] >= 30 * ordered[0]:
        axes.set_xscale("log")
        use_plain_log_labels(axes.xaxis)
