"""Draws the slice of an analysis: lines if it has one axis, and surfaces if it has two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from gamelang.commands.analyze.axis_scale import axis_limits, round_numbers, ticks_and_labels
from gamelang.commands.analyze.columns import slice_columns, unit
from gamelang.commands.analyze.result import Analysis
from gamelang.commands.shared import terminal
from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.figure import line_width
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.model import digits
from gamelang.model.bracket import Bracket
from gamelang.model.wording import value_name
from gamelang.support.errors import printable

_RESPONSE_COLOUR = "#222222"
_VALUE_COLOUR = "#999999"
_ENVELOPE_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]  # distinct to the colour-blind
_CROSSES: Any = {"color": "red", "markersize": 4, "clip_on": False, "label": "not converged: the lower end is shown"}
_MOST_COLOUR_BANDS = 14


@dataclass(frozen=True, eq=False)
class _Curve:
    """The brackets of one quantity. Each array is [point], and the ends are NaN where there is no finite bracket."""

    name: str
    colour: str
    lower: np.ndarray
    upper: np.ndarray
    unconverged: np.ndarray

    @classmethod
    def of(cls, name: str, colour: str, levels: Sequence[EnvelopeValue]) -> "_Curve":
        brackets = [level.bracket or Bracket(np.nan, np.nan) for level in levels]
        ends = np.array([(bracket.lower, bracket.upper) for bracket in brackets])
        ends[~np.isfinite(ends).all(axis=1)] = np.nan
        unconverged = np.array([not bracket.converged for bracket in brackets])
        return cls(name, colour, ends[:, 0], ends[:, 1], unconverged)

    def constant(self) -> Bracket | None:
        """Returns a bracket that holds every point's number, if all have converged and cannot be told apart."""
        if self.unconverged.any() or np.isnan(self.lower).any() or self.lower.max() > self.upper.min():
            return None
        return Bracket(float(self.lower.min()), float(self.upper.max()))

    def label(self, spread: float) -> str:
        """Returns the entry for the legend, which gives the number if the curve is constant."""
        constant = self.constant()
        if constant is None:
            return self.name
        return f"{self.name}: {terminal.bracket(constant, spread=spread)} everywhere on the grid"


def draw_slice(result: Analysis, canvas: Canvas) -> None:
    """Draws the best response, the envelopes and the value over the slice."""
    points = [point for point in result.points if point.position is not None]
    positions = np.array([point.position for point in points])

    colours = _ENVELOPE_COLOURS * 2
    if points[0].best_response is not None:
        colours.insert(0, _RESPONSE_COLOUR)
    columns = slice_columns(result, points)
    curves = [_Curve.of(name, colour, columns[name]) for name, colour in zip(columns, colours, strict=False)]

    spread = digits.reward_spread(result.game)
    if len(result.axes) == 1:
        _draw_lines(result, canvas, positions[:, 0], curves, spread)
    else:
        _draw_surfaces(result, canvas, positions, curves, spread)
    canvas.title(printable(result.game.title))


def _value_label(result: Analysis) -> str:
    name = value_name(result.game)
    return name if result.value.converged else f"{name} (not converged)"


def _all_ends(value: Bracket, curves: list[_Curve]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lower and the upper ends of the value and then of each point of each curve."""
    lower = np.concatenate([[value.lower], *(curve.lower for curve in curves)])
    upper = np.concatenate([[value.upper], *(curve.upper for curve in curves)])
    return lower, upper


def _draw_lines(result: Analysis, canvas: Canvas, x: np.ndarray, curves: list[_Curve], spread: float) -> None:
    """Draws each curve's lower ends as a line, with a band up to its upper ends."""
    axes = canvas.panels().item()
    for index, curve in enumerate(curves):
        axes.plot(
            x,
            curve.lower,
            color=curve.colour,
            linewidth=line_width(index, len(curves)),
            marker="o" if np.isnan(curve.lower).any() else "",  # a point between two gaps would not show as a line
            markersize=3,
            label=curve.label(spread),
        )
        axes.fill_between(x, curve.lower, curve.upper, color=curve.colour, alpha=0.2, linewidth=0)

    value = result.value
    axes.axhline(value.lower, color=_VALUE_COLOUR, linestyle="--", linewidth=1.2, label=_value_label(result))
    axes.axhspan(value.lower, value.upper, color=_VALUE_COLOUR, alpha=0.2, linewidth=0)
    crosses = np.concatenate([np.column_stack([x, curve.lower])[curve.unconverged] for curve in curves])
    if len(crosses):
        axes.plot(*crosses.T, "x", **_CROSSES)

    limits = axis_limits(*_all_ends(value, curves), spread)
    axes.set_yticks(*ticks_and_labels(limits, 8))
    axes.set(xlabel=printable(result.axes[0]), ylabel=f"reward {unit(result)}", xlim=(0, 1), ylim=limits)
    axes.legend()


def _draw_surfaces(
    result: Analysis, canvas: Canvas, positions: np.ndarray, curves: list[_Curve], spread: float
) -> None:
    """Draws the lower ends: the last curve as a surface with a colour map beside it, and the others as wireframes."""
    axes_3d, map_axes = canvas.panels(1, 2, (10, 4.8), three_d=[0])[0]
    axes_3d.computed_zorder = False
    *wireframes, surface = curves
    value = result.value

    # point_at[i, j] is the index of the point at (steps[i], steps[j]), or -1 outside a triangular slice.
    steps = np.unique(positions)
    point_at = np.full((len(steps), len(steps)), -1)
    point_at[tuple(np.searchsorted(steps, positions).T)] = np.arange(len(positions))
    mesh = Triangulation(positions[:, 0], positions[:, 1], _triangles(point_at))

    # Only lower ends are drawn, so the far upper end of an unconverged bracket must not stretch the axis.
    lower, upper = _all_ends(value, curves)
    unconverged = np.concatenate([[not value.converged], *(curve.unconverged for curve in curves)])
    limits = axis_limits(lower, np.where(unconverged, lower, upper), spread)

    def height(rewards: Any) -> Any:
        # The 3D projection loses all precision far from the unit cube.
        return _to_unit_range(rewards, limits)

    if np.isfinite(value.lower):
        plane = np.full(len(positions), height(value.lower))
        axes_3d.plot_trisurf(mesh, plane, color=_VALUE_COLOUR, alpha=0.4, shade=False)
    surface_colour = _draw_surface_and_map(axes_3d, map_axes, mesh, surface, height(surface.lower), spread)
    grid = np.meshgrid(steps, steps, indexing="ij")
    for curve in wireframes:
        heights = np.where(point_at >= 0, height(curve.lower)[point_at], np.nan)
        axes_3d.plot_wireframe(*grid, heights, color=curve.colour, linewidth=0.6, rcount=10, ccount=10)

    floor = {"xlabel": printable(result.axes[0]), "ylabel": printable(result.axes[1]), "xlim": (0, 1), "ylim": (0, 1)}
    ticks, labels = ticks_and_labels(limits, 4)
    axes_3d.set_zticks(height(ticks), labels=labels, horizontalalignment="right")
    axes_3d.set(**floor, zlim=(0, 1), xticks=[0, 0.5, 1], yticks=[0.5, 1])  # the corner has x's 0
    axes_3d.tick_params(axis="z", pad=0)
    axes_3d.set_title(f"reward {unit(result)}")  # long tick labels would push an axis label off the page
    axes_3d.view_init(elev=18, azim=-112)
    axes_3d.set_box_aspect(None, zoom=0.95 if max(map(len, labels)) <= 6 else 0.8)

    handles: list[Any] = [Line2D([], [], color=curve.colour, label=curve.label(spread)) for curve in wireframes]
    handles.append(Patch(color=surface_colour, label=surface.label(spread)))
    handles.append(Patch(color=_VALUE_COLOUR, label=_value_label(result)))
    axes_3d.legend(handles=handles, loc="upper left")

    crosses = positions[np.any([curve.unconverged for curve in curves], axis=0)]
    if len(crosses):
        map_axes.plot(*crosses.T, "x", **_CROSSES)
        map_axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1))
    map_axes.set(**floor, title=surface.label(spread))
    map_axes.grid(False)


def _draw_surface_and_map(
    axes_3d: Any, map_axes: Any, mesh: Triangulation, curve: _Curve, heights: np.ndarray, spread: float
) -> Any:
    """Draws a curve's lower ends as heights and as a colour map, and returns a colour for its entry in the legend."""
    palette = colormaps["viridis"]
    middle_colour = palette(0.5)
    if curve.constant() is not None:
        axes_3d.plot_trisurf(mesh, heights, color=middle_colour, shade=False, antialiased=False)
        map_axes.tricontourf(mesh, np.zeros(len(heights)), [-1, 1], colors=[middle_colour])
        return middle_colour

    least, greatest = axis_limits(curve.lower, curve.lower, spread, padding=-1e-3)  # so that rounding adds no band
    band_edges = round_numbers(least, greatest, _MOST_COLOUR_BANDS)
    limits = (float(band_edges[0]), float(band_edges[-1]))
    shade = np.clip(_to_unit_range(curve.lower, limits), 0, 1)
    style = {"cmap": palette, "norm": Normalize(0, 1)}

    if np.isnan(shade).any():  # a surface cannot have holes, so the points are drawn singly
        colour_map = map_axes.scatter(mesh.x, mesh.y, c=shade, marker="s", clip_on=False, **style)
        axes_3d.scatter(mesh.x, mesh.y, heights, c=shade, s=8, depthshade=False, **style)
    else:
        colour_map = map_axes.tricontourf(mesh, shade, np.linspace(0, 1, len(band_edges)), **style)
        surface = axes_3d.plot_trisurf(mesh, heights, antialiased=False, **style)
        corners = shade[mesh.triangles]
        surface.set_array((corners.min(axis=1) + corners.max(axis=1)) / 2)  # the mean would stripe a steep slope

    ticks, labels = ticks_and_labels(limits, 8)
    map_axes.figure.colorbar(colour_map, ax=map_axes).set_ticks(_to_unit_range(ticks, limits), labels=labels)
    return middle_colour


def _to_unit_range(values: Any, limits: tuple[float, float]) -> Any:
    return (values - limits[0]) / (limits[1] - limits[0])


def _triangles(point_at: np.ndarray) -> np.ndarray:
    """Halves each square of a grid: along x = y or, if the grid is a triangle, along its long side.

    Args:
        point_at: int [x, y], the index of each point, or -1 where there is none.

    Returns:
        int [triangle, corner], the indices of the points.
    """
    grid = point_at if point_at.min() >= 0 else point_at[::-1]
    first_halves = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:]], axis=-1)
    second_halves = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:]], axis=-1)
    triangles = np.concatenate([first_halves, second_halves]).reshape(-1, 3)
    return triangles[(triangles >= 0).all(axis=1)]
