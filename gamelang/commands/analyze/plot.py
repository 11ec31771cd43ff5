"""The curves of an analysis along its slice, and their plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.commands.analyze.answers import Point
from gamelang.commands.analyze.api import Analysis
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import per
from gamelang.envelopes.core.envelope import EnvelopeValue
from gamelang.model import digits
from gamelang.model.bracket import Bracket
from gamelang.model.wording import value_name
from gamelang.support.errors import UsageError, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BEST, _VALUE, _ENVELOPES = "#222222", "#999999", ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_CROSSES: Any = {"color": "red", "markersize": 4, "clip_on": False, "label": "not converged: the lower end is shown"}


def unit(result: Analysis) -> str:
    game = result.game
    if game.discount is not None:
        return f"in total, discounted by {game.discount}"
    return f"{per(game)} of {game.horizon} steps" if game.horizon else per(game)


def guarantee_name(result: Analysis, name: str) -> str:
    """A level that nobody may be able to earn is not called a guarantee."""
    return f"{name} guarantee" if result.envelopes[name].attainable else f"least {name}"


def curves_along(result: Analysis, points: Sequence[Point]) -> dict[str, list[EnvelopeValue]]:
    """What is known along a slice, by the name of each column or curve."""
    if points[0].best_response is None:
        return {name: [point.levels[name] for point in points] for name in result.envelopes}
    curves = {"best response": [EnvelopeValue(True, point.best_response) for point in points]}
    repeated = result.states == 1 and result.counts == "actions"
    for name in result.envelopes:
        curves[name if repeated else guarantee_name(result, name)] = [point.guarantees[name] for point in points]
    if repeated and "bayes" in curves:  # they are the same curve
        del curves["bayes"]
        return {"bayes (best response)": curves.pop("best response"), **curves}
    return curves


def draw(result: Analysis, figure: "Figure") -> None:
    points = [point for point in result.points if point.position is not None]
    if not points:
        raise UsageError("there is no slice to draw; analyze with grid=True")
    positions = np.array([point.position for point in points])
    colours = [_BEST] * (points[0].best_response is not None) + [*_ENVELOPES] * 2
    curves = [
        _Curve.of(name, colour, levels)
        for (name, levels), colour in zip(curves_along(result, points).items(), colours, strict=False)
    ]
    spread = digits.reward_spread(result.game)
    if len(result.axes) == 1:
        _lines(result, figure, positions[:, 0], curves, spread)
    else:
        _surfaces(result, figure, positions, curves, spread)
    figure.suptitle(printable(result.game.title))


@dataclass(frozen=True, eq=False)
class _Curve:
    """The brackets of one quantity at a slice's points. Their ends are NaN where there is no finite bracket."""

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
        return cls(name, colour, ends[:, 0], ends[:, 1], np.array([not bracket.converged for bracket in brackets]))

    def constant(self) -> Bracket | None:
        """The bracket that holds every point's number, if they have converged and cannot be told apart."""
        if self.unconverged.any() or np.isnan(self.lower).any() or self.lower.max() > self.upper.min():
            return None
        return Bracket(float(self.lower.min()), float(self.upper.max()))

    def label(self, spread: float) -> str:
        constant = self.constant()
        if constant is None:
            return self.name
        return f"{self.name}: {terminal.bracket(constant, spread=spread)} everywhere on the grid"


def _value_label(result: Analysis) -> str:
    return value_name(result.game) + ("" if result.value.converged else " (not converged)")


def _limits(lower: np.ndarray, upper: np.ndarray, spread: float, padding: float = 0.05) -> tuple[float, float]:
    """A range for an axis of rewards. Brackets that all overlap get a wide one, which does not magnify their errors.

    Args:
        lower: The brackets' lower ends. Those that are not finite are ignored.
        upper: Their upper ends.
        spread: Of the game's rewards.
        padding: The margin on each side, as a share of the range.
    """
    known = np.isfinite(lower) & np.isfinite(upper)
    if not known.any():
        return -1.0, 1.0
    lower = lower[known]
    upper = upper[known]
    least = float(lower.min())
    greatest = float(upper.max())
    if lower.max() - upper.min() > 8 * np.spacing(max(-least, greatest)):
        margin = padding * (greatest - least)
    else:
        size = 0.0 if least <= 0 <= greatest else abs(least)
        margin = max(min(filter(None, (spread, size)), default=1.0) / 2, (greatest - least) / 20)
    return least - margin, greatest + margin


def _ticks(limits: tuple[float, float], most: int) -> tuple[Any, list[str]]:
    """Ticks with their labels in full, since Matplotlib's own labels put a common offset where it is easily missed."""
    ticks = _round_numbers(*limits, most)
    ticks = ticks[(limits[0] <= ticks) & (ticks <= limits[1])]
    step = (limits[1] - limits[0]) / most
    count = min(max(6, math.ceil(math.log10(max(map(abs, limits)) / step)) + 2), 16)
    return ticks, [terminal.number(tick, count) for tick in ticks]


def _round_numbers(least: float, greatest: float, most: int) -> np.ndarray:
    """Evenly spaced round numbers that cover a range in about `most` steps or fewer, at any offset and scale."""
    rough = max((greatest - least) / most, 4 * np.spacing(max(abs(least), abs(greatest))))
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough)
    return np.arange(math.floor(least / step), math.ceil(greatest / step) + 1) * step


def _lines(result: Analysis, figure: "Figure", x: np.ndarray, curves: list[_Curve], spread: float) -> None:
    """A line is the lower end of its brackets, and a band reaches their upper end."""
    from gamelang.commands.shared.figure import line_width

    axes = figure.subplots()
    value = result.value
    for index, curve in enumerate(curves):
        axes.plot(
            x,
            curve.lower,
            color=curve.colour,
            linewidth=line_width(index, len(curves)),
            marker="o" if np.isnan(curve.lower).any() else "",
            markersize=3,
            label=curve.label(spread),
        )
        axes.fill_between(x, curve.lower, curve.upper, color=curve.colour, alpha=0.2, linewidth=0)
    axes.axhline(value.lower, color=_VALUE, linestyle="--", linewidth=1.2, label=_value_label(result))
    axes.axhspan(value.lower, value.upper, color=_VALUE, alpha=0.2, linewidth=0)
    crosses = np.concatenate([np.column_stack([x, curve.lower])[curve.unconverged] for curve in curves])
    if len(crosses):
        axes.plot(*crosses.T, "x", **_CROSSES)
    lower = np.concatenate([[value.lower], *(curve.lower for curve in curves)])
    upper = np.concatenate([[value.upper], *(curve.upper for curve in curves)])
    limits = _limits(lower, upper, spread)
    axes.set_yticks(*_ticks(limits, 8))
    axes.set(xlabel=printable(result.axes[0]), ylabel=f"reward {unit(result)}", xlim=(0, 1), ylim=limits)
    axes.legend()


def _surfaces(result: Analysis, figure: "Figure", positions: np.ndarray, curves: list[_Curve], spread: float) -> None:
    """The lower ends: the last as a surface with a map of it alongside, and the others as nets."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.tri import Triangulation

    figure.set_size_inches(10, 4.8)
    space: Any = figure.add_subplot(1, 2, 1, projection="3d", computed_zorder=False)
    flat: Any = figure.add_subplot(1, 2, 2)
    ticks = np.unique(positions)
    node = np.full((len(ticks), len(ticks)), -1)
    node[tuple(np.searchsorted(ticks, positions).T)] = np.arange(len(positions))
    mesh = Triangulation(positions[:, 0], positions[:, 1], _triangles(node))
    *nets, last = curves
    value = result.value

    # Heights are drawn from 0 to 1, since the projection loses all precision far from there.
    lower = np.concatenate([[value.lower], *(curve.lower for curve in curves)])
    upper = np.concatenate([[value.upper], *(curve.upper for curve in curves)])
    limits = _limits(lower, np.where(_unconverged(result, curves), lower, upper), spread)

    def height(rewards: Any) -> Any:
        return (rewards - limits[0]) / (limits[1] - limits[0])

    if np.isfinite(value.lower):
        space.plot_trisurf(mesh, np.full(len(positions), height(value.lower)), color=_VALUE, alpha=0.4, shade=False)
    colour = _surface_and_map(figure, space, flat, mesh, last, height(last.lower), spread)
    for net in nets:
        heights = np.where(node >= 0, height(net.lower)[node], np.nan)
        grid = np.meshgrid(ticks, ticks, indexing="ij")
        space.plot_wireframe(*grid, heights, color=net.colour, linewidth=0.6, rcount=10, ccount=10)

    labels = {"xlabel": printable(result.axes[0]), "ylabel": printable(result.axes[1]), "xlim": (0, 1), "ylim": (0, 1)}
    marks, texts = _ticks(limits, 4)
    space.set_zticks(height(marks), labels=texts, horizontalalignment="right")
    space.set(**labels, zlim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    space.tick_params(axis="z", pad=0)
    space.set_title(f"reward {unit(result)}")  # long tick labels would push an axis label off the page
    space.view_init(elev=18, azim=-112)
    space.set_box_aspect(None, zoom=0.95 if max(map(len, texts)) <= 6 else 0.8)
    keys: list[Any] = [Line2D([], [], color=net.colour, label=net.label(spread)) for net in nets]
    keys += [Patch(color=colour, label=last.label(spread)), Patch(color=_VALUE, label=_value_label(result))]
    space.legend(handles=keys, loc="upper left")
    crosses = positions[np.any([curve.unconverged for curve in curves], axis=0)]
    if len(crosses):
        flat.plot(*crosses.T, "x", **_CROSSES)
        flat.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1))
    flat.set(**labels, title=last.label(spread))
    flat.grid(False)


def _unconverged(result: Analysis, curves: list[_Curve]) -> np.ndarray:
    """For the value, and then each point of each curve."""
    return np.concatenate([[not result.value.converged], *(curve.unconverged for curve in curves)])


def _surface_and_map(
    figure: "Figure", space: Any, flat: Any, mesh: Any, curve: _Curve, heights: np.ndarray, spread: float
) -> Any:
    """Draws a curve's lower ends in the 3D axes `space` and as colours in `flat`. Returns a colour for the legend."""
    from matplotlib import colormaps
    from matplotlib.colors import Normalize

    palette = colormaps["viridis"]
    middle = palette(0.5)
    if curve.constant() is not None:
        space.plot_trisurf(mesh, heights, color=middle, shade=False, antialiased=False)
        flat.tricontourf(mesh, np.zeros(len(heights)), [-1, 1], colors=[middle])
        return middle
    least, greatest = _limits(curve.lower, curve.lower, spread, padding=-1e-3)  # so that rounding adds no band
    levels = _round_numbers(least, greatest, 14)
    limits = float(levels[0]), float(levels[-1])
    shade = np.clip((curve.lower - limits[0]) / (limits[1] - limits[0]), 0, 1)
    style = {"cmap": palette, "norm": Normalize(0, 1)}
    if np.isnan(shade).any():
        mapped = flat.scatter(mesh.x, mesh.y, c=shade, marker="s", clip_on=False, **style)
        space.scatter(mesh.x, mesh.y, heights, c=shade, s=8, depthshade=False, **style)
    else:
        mapped = flat.tricontourf(mesh, shade, np.linspace(0, 1, len(levels)), **style)
        surface = space.plot_trisurf(mesh, heights, antialiased=False, **style)
        corners = shade[mesh.triangles]
        surface.set_array((corners.min(axis=1) + corners.max(axis=1)) / 2)  # the mean would stripe a steep slope
    marks, texts = _ticks(limits, 8)
    figure.colorbar(mapped, ax=flat).set_ticks((marks - limits[0]) / (limits[1] - limits[0]), labels=texts)
    return middle


def _triangles(node: np.ndarray) -> np.ndarray:
    """Halves each square of a grid of indices: along x = y or, if the grid is a triangle, along its long side."""
    grid = node if node.min() >= 0 else node[::-1]
    halves = [np.stack([grid[:-1, :-1], side, grid[1:, 1:]], axis=-1) for side in (grid[1:, :-1], grid[:-1, 1:])]
    triangles = np.concatenate(halves).reshape(-1, 3)
    return triangles[(triangles >= 0).all(axis=1)]
