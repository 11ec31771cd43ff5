"""Plots self-play in rows: the gaps from equilibrium, each player's reward and regret, and the path of play."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.estimates import objective_name, per_unit
from gamelang.commands.shared.figure import use_plain_log_labels
from gamelang.commands.shared.learning_curves import choose_regret_scale, draw_band
from gamelang.commands.simulate.path_plot import AVERAGE_COLOUR, draw_path, path_panels
from gamelang.model.game import Game
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.results import MOST_PATHS, Matches
from gamelang.play.matches.summary import Scores, scores_at
from gamelang.support.errors import printable

_COLUMNS = 4
_MOST_PAIRINGS = 10
_GAP_TITLES = {
    "nash": "Nash gap of the average play",
    "correlated": "correlated gap",
    "coarse": "coarse correlated gap",
    "last": "Nash gap of the last iterate",
    "exploitability": "exploitability of the average play",
    "last_exploitability": "exploitability of the last iterate",
}
_MOST_DECADES = 17  # below the greatest gap


def draw_self_play(canvas: Canvas, matches: Matches, time_scale: str) -> None:
    """Draws pairings that all have gaps. `time_scale` is "log" or "linear"."""
    game = matches.game
    curves = matches.pairing_curves[:_MOST_PAIRINGS]
    paths = [(index, seats) for index in range(len(curves)) for seats in path_panels(game)][:MOST_PATHS]
    rows = 3 if paths else 2
    grid = canvas.panels(rows, _COLUMNS, (3.3 * _COLUMNS, 1 + 2.8 * rows))

    for index, curve in enumerate(curves):
        steps = np.array(curve.curves.steps)
        scores = [scores_at(game, curve.curves, stop, curve.certain) for stop in range(len(steps))]
        for axes, name in zip(grid[0], curve.curves.gaps or (), strict=False):
            _draw_gap(axes, steps, [(each.gaps or {})[name] for each in scores], f"C{index}")
            axes.set_title(_GAP_TITLES[name], loc="left")
            axes.set_ylabel(f"gap {per_unit(game)}" if game.states == 1 else f"gap in {objective_name(game)}")
        for seat in (0, 1):
            _draw_player(grid[1, seat], grid[1, 2 + seat], game, seat, steps, scores, f"C{index}")

    for axes in grid[:2].flat:
        axes.set_visible(bool(axes.lines))
        axes.set_xscale(time_scale)
        axes.set_xlabel(f"{game.run_unit}s")
        use_plain_log_labels(axes.xaxis)
    for axes in grid[0]:
        _choose_gap_scale(axes)
    for axes in grid[1, 2:]:
        choose_regret_scale(axes)

    labels = [printable(f"{curve.learner} against {curve.opponent}") for curve in curves]
    handles = [Line2D([], [], color=f"C{index}") for index in range(len(curves))]
    if paths:
        _draw_paths(grid[2], matches, paths)
        labels.append("average play")
        handles.append(Line2D([], [], color=AVERAGE_COLOUR, linewidth=0.9))

    title = [game.title] if game.title else []
    title.append("every run is the same" if matches.is_certain else "means with 95% bands")
    if len(curves) < len(matches.pairing_curves):
        title.append(f"{len(curves)} of {len(matches.pairing_curves)} pairings")
    canvas.title(printable(", ".join(title)))
    canvas.legend(handles, labels, ncols=min(len(labels), 3))


def _draw_gap(axes: Axes, steps: np.ndarray, gaps: Sequence[Estimate], colour: str) -> None:
    """Draws a gap, with dots so that a lone point between zeros shows on a logarithmic axis."""
    draw_band(axes, steps, gaps, colour)
    axes.lines[-1].set(marker=".", markersize=4)


def _choose_gap_scale(axes: Axes) -> None:
    """Makes the y axis logarithmic, which leaves out the gaps that are 0, unless all of them are."""
    means = np.concatenate([np.zeros(0), *(np.asarray(line.get_ydata()) for line in axes.lines)])
    positive = means[means > 0]
    if len(positive):
        axes.set_yscale("log", nonpositive="mask")
        least = max(positive.min(), positive.max() / 10**_MOST_DECADES)
        axes.set_ylim(10 ** np.floor(np.log10(least / 1.2)), 10 ** np.ceil(np.log10(positive.max())) * 1.3)
        use_plain_log_labels(axes.yaxis)


def _draw_player(
    reward_axes: Axes, regret_axes: Axes, game: Game, seat: int, steps: np.ndarray, scores: list[Scores], colour: str
) -> None:
    """Draws a player's reward, and its `bayes` regret or else its first."""
    player = printable(game.players[seat])
    rewards = [each.opponent_reward or each.reward.moved(0, -1) if seat else each.reward for each in scores]
    draw_band(reward_axes, steps, rewards, colour)
    reward_axes.set_title(f"reward of {player}", loc="left")
    reward_axes.set_ylabel(f"reward {per_unit(game)}")

    regrets = [each.opponent_regret or {} if seat else each.regret for each in scores]
    name = "bayes" if "bayes" in regrets[0] else next(iter(regrets[0]), None)
    title = f"regret of {player}: {name}"
    if name and regret_axes.get_title("left") in ("", title):  # pairings may differ in their baselines
        draw_band(regret_axes, steps, [each[name] for each in regrets], colour)
        regret_axes.set_title(title, loc="left")


def _draw_paths(row: np.ndarray, matches: Matches, panels: list[tuple[int, tuple[int, ...]]]) -> None:
    """Draws the first run of some pairings. Each panel is given as the pairing's number and the seats to show."""
    game = matches.game
    for axes in row[len(panels) :]:
        axes.set_visible(False)
    for axes, (index, seats) in zip(row, panels, strict=False):
        draw_path(axes, game, matches.paths(index), seats, f"C{index}")
        subject = "play" if len(seats) == 2 else game.players[seats[0]]
        run = "" if matches.is_certain else ", first run"
        axes.set_title(printable(f"path of {subject}{run}"), loc="left")
