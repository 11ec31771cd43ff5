"""The curves of an analysis along its slice, and their plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gamelang.analysis.findings import Point
from gamelang.display.estimates import per
from gamelang.envelopes.envelope import Level
from gamelang.errors import UsageError, printable
from gamelang.studies.analyze import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BEST, _VALUE, _ENVELOPES = "#222222", "#999999", ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


def unit(result: Analysis) -> str:
    game = result.game
    if game.discount is not None:
        return f"in total, discounted by {game.discount}"
    return f"{per(game)} of {game.horizon} steps" if game.horizon else per(game)


def guarantee_name(result: Analysis, name: str) -> str:
    """A level that nobody may be able to earn is not called a guarantee."""
    return f"{name} guarantee" if result.envelopes[name].attainable else f"least {name}"


def curves_along(result: Analysis, points: Sequence[Point]) -> dict[str, list[Level]]:
    """What is known along a slice, by the name of each column or curve."""
    if points[0].best_response is None:
        return {name: [point.levels[name] for point in points] for name in result.envelopes}
    curves = {"best response": [Level(True, point.best_response) for point in points]}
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
    positions, curves = np.array([point.position for point in points]), curves_along(result, points)
    colours = [_BEST] * (points[0].best_response is not None) + [*_ENVELOPES] * 2
    ends = {
        name: np.array(
            [(each.bracket.lower, each.bracket.upper) if each.bracket else (np.nan, np.nan) for each in levels]
        )
        for name, levels in curves.items()
    }
    ends = {name: np.where(np.isfinite(each).all(axis=1, keepdims=True), each, np.nan) for name, each in ends.items()}
    if len(result.axes) == 1:
        _lines(result, figure, positions, ends, colours)
    else:
        loose = [
            any(each.bracket and not each.bracket.converged for each in node)
            for node in zip(*curves.values(), strict=True)
        ]
        _surfaces(result, figure, positions, ends, colours, positions[loose])
    figure.suptitle(printable(result.game.title))


def _lines(
    result: Analysis, figure: "Figure", positions: np.ndarray, ends: dict[str, np.ndarray], colours: list[str]
) -> None:
    """A line is the lower end of its brackets, and a band reaches their upper end."""
    from gamelang.display.figure import line_width

    axes, x = figure.subplots(), positions[:, 0]
    for index, ((name, each), colour) in enumerate(zip(ends.items(), colours, strict=False)):
        width, marker = line_width(index, len(ends)), "o" if np.isnan(each).any() else ""
        axes.plot(x, each[:, 0], color=colour, linewidth=width, marker=marker, markersize=3, label=name)
        axes.fill_between(x, *each.T, color=colour, alpha=0.2, linewidth=0)
    axes.axhline(result.value.lower, color=_VALUE, linestyle="--", linewidth=1.2, label="value")
    axes.axhspan(result.value.lower, result.value.upper, color=_VALUE, alpha=0.2, linewidth=0)
    axes.set(xlabel=printable(result.axes[0]), ylabel=f"reward {unit(result)}", xlim=(0, 1))
    axes.legend()


def _surfaces(
    result: Analysis,
    figure: "Figure",
    positions: np.ndarray,
    ends: dict[str, np.ndarray],
    colours: list[str],
    loose: np.ndarray,
) -> None:
    """The lower ends: the last as a surface with a map of it alongside, and the others as nets."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator
    from matplotlib.tri import Triangulation

    figure.set_size_inches(10, 4.8)
    space: Any = figure.add_subplot(1, 2, 1, projection="3d", computed_zorder=False)
    flat: Any = figure.add_subplot(1, 2, 2)
    ticks, (x, y) = np.unique(positions), positions.T
    node = np.full((len(ticks), len(ticks)), -1)
    node[tuple(np.searchsorted(ticks, positions).T)] = np.arange(len(positions))
    mesh, (*nets, name) = Triangulation(x, y, _triangles(node)), ends
    last = ends[name][:, 0]
    space.plot_trisurf(mesh, np.full(len(x), result.value.lower), color=_VALUE, alpha=0.4, shade=False)
    if np.isnan(last).any():
        mapped = flat.scatter(x, y, c=last, marker="s", clip_on=False)
        space.scatter(x, y, last, c=last, norm=mapped.norm, s=8, depthshade=False)
    else:
        # A level surface must not have its rounding errors drawn as contours.
        margin = 1e-3 * (np.ptp(result.game.reward.mean) or 1) * (np.ptp(last) <= 1e-9 * (np.abs(last).max() + 1e-3))
        levels = MaxNLocator(12).tick_values(last.min() - margin, last.max() + margin)
        mapped = flat.tricontourf(mesh, last, levels)
        surface = space.plot_trisurf(mesh, last, cmap=mapped.cmap, norm=mapped.norm, antialiased=False)
        corners = last[mesh.triangles]
        surface.set_array((corners.min(axis=1) + corners.max(axis=1)) / 2)  # the mean would stripe a steep slope
    for net, colour in zip(nets, colours, strict=False):
        heights = np.where(node >= 0, ends[net][node, 0], np.nan)
        space.plot_wireframe(
            *np.meshgrid(ticks, ticks, indexing="ij"), heights, color=colour, linewidth=0.6, rcount=10, ccount=10
        )
    labels = {"xlabel": printable(result.axes[0]), "ylabel": printable(result.axes[1]), "xlim": (0, 1), "ylim": (0, 1)}
    space.set(**labels, zlabel=f"reward {unit(result)}", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    space.locator_params(axis="z", nbins=4)
    space.view_init(elev=18, azim=-112)
    space.set_box_aspect(None, zoom=0.95)
    keys: list[Any] = [Line2D([], [], color=colour, label=net) for net, colour in zip(nets, colours, strict=False)]
    space.legend(
        handles=[*keys, Patch(color=mapped.cmap(0.5), label=name), Patch(color=_VALUE, label="value")], loc="upper left"
    )
    figure.colorbar(mapped, ax=flat)
    if len(loose):
        flat.plot(
            *loose.T, "x", color="red", markersize=4, clip_on=False, label="not converged: the lower end is shown"
        )
        flat.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1))
    flat.set(**labels, title=name)
    flat.grid(False)


def _triangles(node: np.ndarray) -> np.ndarray:
    """Halves each square of a grid of indices: along x = y or, if the grid is a triangle, along its long side."""
    grid = node if node.min() >= 0 else node[::-1]
    halves = [np.stack([grid[:-1, :-1], side, grid[1:, 1:]], axis=-1) for side in (grid[1:, :-1], grid[:-1, 1:])]
    triangles = np.concatenate(halves).reshape(-1, 3)
    return triangles[(triangles >= 0).all(axis=1)]
