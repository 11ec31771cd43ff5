"""Draws the equilibria of an analysis in the plane of the two players' rewards."""

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import ConvexHull, QhullError

from gamelang.commands.analyze.columns import unit
from gamelang.commands.analyze.equilibria import reward_matrices
from gamelang.commands.analyze.result import Analysis
from gamelang.commands.shared.canvas import Canvas
from gamelang.solvers.equilibria.nash import Equilibrium
from gamelang.support.errors import printable

_MOST_CELLS = 400  # that are drawn as dots
_MOST_NUMBERED = 12
_NEAR = 0.03  # of the picture's size: equilibria that are closer share a label
_NASH_COLOUR = "#0072B2"
_CORRELATED_COLOUR = "#D55E00"


def draw_equilibria(result: Analysis, canvas: Canvas) -> None:
    """Draws the rewards that play can average, and among them those of the Nash and correlated equilibria."""
    game = result.game
    axes = canvas.panels(size=(6.5, 5.5)).item()
    cells = np.column_stack([rewards.ravel() for rewards in reward_matrices(game)])
    axes.fill(*_outline(cells).T, facecolor="0.93", edgecolor="0.7", label="possible rewards")
    if len(cells) <= _MOST_CELLS:
        axes.plot(*cells.T, ".", color="0.5", label="pairs of actions")
    if result.value.converged:
        label = printable(f"security level of {game.players[0]}")
        axes.axvline(result.value.middle, color="0.35", linestyle=":", linewidth=1, label=label)

    for (name, equilibrium), marker in zip((result.correlated or {}).items(), "^v", strict=False):
        label = f"{name} correlated" if equilibrium.total.converged else f"{name} correlated found"
        style = {"color": _CORRELATED_COLOUR, "markersize": 13, "markerfacecolor": "none"}
        axes.plot(*equilibrium.rewards, marker, label=label, **style)
    if result.equilibria:
        label = "extreme Nash equilibria" if result.equilibria_complete else "Nash equilibria found"
        points = np.array([each.rewards for each in result.equilibria])
        axes.plot(*points.T, "o", color=_NASH_COLOUR, markersize=4.5, label=label)
        if len(points) <= _MOST_NUMBERED:
            _number(axes, result.equilibria, np.ptp(cells, axis=0))

    first, second = (printable(f"reward of {player}, {unit(result)}") for player in game.players)
    axes.set(xlabel=first, ylabel=second)
    canvas.title(printable(game.title))
    handles, labels = axes.get_legend_handles_labels()
    canvas.legend(handles, labels, ncols=3)


def _outline(points: np.ndarray) -> np.ndarray:
    """Returns the corners of the convex hull of [point, 2], which are two if the points lie on a line."""
    sizes = np.ptp(points, axis=0)
    try:
        return points[ConvexHull((points - points[0]) / np.where(sizes > 0, sizes, 1)).vertices]
    except QhullError:
        return points[np.lexsort(points.T)[[0, -1]]]


def _number(axes: Axes, equilibria: list[Equilibrium], sizes: np.ndarray) -> None:
    """Labels the equilibria with their numbers in the table."""
    groups: dict[tuple[float, float], list[str]] = {}
    for number, equilibrium in enumerate(equilibria, start=1):
        near = [place for place in groups if (np.abs(np.subtract(place, equilibrium.rewards)) <= _NEAR * sizes).all()]
        groups.setdefault(near[0] if near else equilibrium.rewards, []).append(str(number))
    for place, numbers in groups.items():
        axes.annotate(", ".join(numbers), place, xytext=(8, 2), textcoords="offset points", color=_NASH_COLOUR)
