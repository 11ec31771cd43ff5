"""The plot of `tournament`."""

from collections import defaultdict
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes

from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.estimates import objective_name
from gamelang.commands.tournament.result import Standing, Tournament
from gamelang.commands.tournament.text import heading, rankings
from gamelang.support.errors import printable

_MOST_ENTRANTS = 60
_MOST_WITH_NUMBERS = 22  # a larger heat map has colours only
_LEAST_CELL_INCHES = 0.3
_LONGEST_NAME = 32


def draw(result: Tournament, canvas: Canvas) -> None:
    """Draws, for each ranking, a heat map of what each entrant earns against each opponent, beside its mean."""
    by_player = rankings(result)

    # By ranking and entrant, then by opponent. A ranking of both seats has two rewards against each opponent.
    earnings: dict[tuple[str | None, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in result.match_table():
        player = None if None in by_player else row["player"]
        earnings[player, row["entrant"]][row["opponent"]].append(row["reward"])

    heights = [2 + 0.3 * min(len(standings), _MOST_ENTRANTS) for standings in by_player.values()]
    columns = min(max(map(len, earnings.values())), _MOST_ENTRANTS)
    size = (max(8, 5.5 + 0.36 * columns), 0.8 + sum(heights))
    widths = [max(columns, 6), max(3, columns / 4)]
    panels = canvas.panels(len(by_player), 2, size, sharey="row", height_ratios=heights, width_ratios=widths)
    canvas.title(heading(result))

    for pair, (player, standings) in zip(panels, by_player.items(), strict=True):
        shown = standings[:_MOST_ENTRANTS]
        opponent_rank = {each.entrant: each.rank for each in result.ranking if player is None or each.player != player}
        opponents = sorted(earnings[player, shown[0].entrant], key=lambda name: opponent_rank.get(name, 0))
        opponents = opponents[:_MOST_ENTRANTS]
        means = np.array([[fmean(earnings[player, each.entrant][name]) for name in opponents] for each in shown])

        title = objective_name(result.game)
        title += f" as {player}" if player else ", in both seats"
        if len(shown) < len(standings):
            title += f", for the first {len(shown)} of {len(standings)}"
        _draw_ranking(pair, means, shown, opponents, printable(title))


def _draw_ranking(
    pair: np.ndarray, means: np.ndarray, standings: list[Standing], opponents: list[str], title: str
) -> None:
    """Draws `means`, which is [entrant, opponent], as a heat map, and each entrant's overall mean to its right."""
    heat_map, side = pair
    image = heat_map.imshow(means, cmap="viridis", aspect="auto")
    column_labels = [_shorten(name) for name in opponents]
    row_labels = [f"{_shorten(each.entrant)}  {each.rank:>2}" for each in standings]
    heat_map.set_xticks(range(len(opponents)), column_labels, rotation=45, ha="right", rotation_mode="anchor")
    for axes in pair:
        axes.set_yticks(range(len(standings)), row_labels)
        axes.set_ylim(len(standings) - 0.5, -0.5)
    heat_map.set_title(title, loc="left")
    heat_map.set_xlabel("against")
    heat_map.grid(False)
    if max(means.shape) <= _MOST_WITH_NUMBERS and _has_room_for_numbers(heat_map, means.shape):
        style = "z.2f" if 0.1 <= np.abs(means).max() < 100 else ".2g"
        for (row, column), mean in np.ndenumerate(means):
            colour = "black" if image.norm(mean) > 0.6 else "white"
            heat_map.text(column, row, format(mean, style), ha="center", va="center", color=colour, fontsize=7)

    overall = np.array([each.reward.mean for each in standings])
    intervals = np.array([each.reward.ci95 for each in standings])
    margins = np.nan_to_num(np.abs(intervals.T - overall), posinf=0)  # one run has no interval
    side.errorbar(overall, range(len(standings)), xerr=margins, fmt="o", ms=3)
    side.set_title("mean, with 95% interval", loc="left")
    heat_map.figure.colorbar(image, ax=heat_map, aspect=40, pad=0.02)


def _has_room_for_numbers(heat_map: Axes, shape: tuple[int, ...]) -> bool:
    """Returns whether the cells are large enough for a number each, which on the user's own Axes they may not be."""
    width = heat_map.bbox.width / heat_map.figure.dpi
    height = heat_map.bbox.height / heat_map.figure.dpi
    rows, columns = shape
    return width / columns >= _LEAST_CELL_INCHES and height / rows >= _LEAST_CELL_INCHES / 2


def _shorten(name: str) -> str:
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 1]}…"
    return printable(name)
