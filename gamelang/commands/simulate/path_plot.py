"""Draws the path of play: in the square if both players have two actions, or in the simplex of a player with three."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gamelang.model.game import Game, format_label
from gamelang.play.matches.paths import PathOfPlay
from gamelang.support.errors import printable

AVERAGE_COLOUR = "0.15"

_CORNERS = np.array([[0, 0], [1, 0], [1 / 2, np.sqrt(3) / 2]])
_LONGEST_STEP = 0.1  # points that are usually further apart than this are not joined


def path_panels(game: Game) -> list[tuple[int, ...]]:
    """Returns, for each panel that one pairing's path needs, the seats that it shows."""
    widths = [actions.width for actions in game.actions]
    if game.states > 1:
        return []
    if widths == [2, 2]:
        return [(0, 1)]
    return [(seat,) for seat in (0, 1) if widths[seat] == 3]


def draw_path(axes: Axes, game: Game, paths: Sequence[PathOfPlay], seats: tuple[int, ...], colour: str) -> None:
    """Draws the mixed actions from a ring to a dot, and the average play as a dark line.

    Args:
        axes: Where to draw.
        game: The game played.
        paths: Each seat's path.
        seats: One of `path_panels`.
        colour: That of the mixed actions.
    """
    if len(seats) == 2:
        _draw_square(axes, game)
        mixed, average = (np.column_stack([own[:, 0], other[:, 0]]) for own, other in zip(*paths, strict=True))
    else:
        _draw_simplex(axes, game, seats[0])
        mixed, average = (points @ _CORNERS for points in paths[seats[0]])

    steps = np.linalg.norm(np.diff(mixed, axis=0), axis=1)
    if len(steps) and np.median(steps) < _LONGEST_STEP:
        axes.plot(*mixed.T, color=colour, linewidth=0.7, alpha=0.8)
    else:
        axes.plot(*mixed.T, ".", color=colour, markersize=2, alpha=0.5)
    axes.plot(*average.T, color=AVERAGE_COLOUR, linewidth=0.9)
    axes.plot(*mixed[0], "o", color=AVERAGE_COLOUR, markerfacecolor="white", markersize=5, clip_on=False)
    axes.plot(*mixed[-1], "o", color=colour, markeredgecolor=AVERAGE_COLOUR, markersize=6, clip_on=False)
    axes.set_aspect("equal")


def _draw_square(axes: Axes, game: Game) -> None:
    across, up = (printable(f"P({each.player}={format_label(each.available(0)[0])})") for each in game.actions)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel=across, ylabel=up)


def _draw_simplex(axes: Axes, game: Game, seat: int) -> None:
    axes.fill(*_CORNERS.T, facecolor="none", edgecolor="0.6", linewidth=0.8)
    for corner, label in zip(_CORNERS, game.actions[seat].available(0), strict=True):
        offset = (0, 6 if corner[1] else -13)
        axes.annotate(printable(format_label(label)), corner, offset, textcoords="offset points", ha="center")
    axes.set(xlim=(-0.1, 1.1), ylim=(-0.1, 0.97))
    axes.set_axis_off()
