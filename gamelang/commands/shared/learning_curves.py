"""Plots learning curves: a row of panels for each opponent, with the reward on the left and each regret beside it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.estimates import objective_name
from gamelang.commands.shared.figure import use_plain_log_labels
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.results import LearningCurve
from gamelang.play.matches.summary import scores_at
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

_MOST_OPPONENTS = 6
_MOST_BASELINES = 3
_MOST_LEARNERS = 10
_FEW_POINTS = 8  # a curve with fewer gets a marker at each
_GREY = "0.35"
_DEEPEST_DIP = 10  # a fall by this factor, and back, is a spike on a logarithmic axis
_ROUNDING = 1e-7  # of the largest regret


def draw_learning_curves(
    canvas: Canvas, game: Game, curves: Sequence[LearningCurve], value: float | None, time_scale: str = "log"
) -> None:
    """Draws each learner's mean reward and regrets over time, with 95% bands.

    Args:
        canvas: Where to draw.
        game: The game that was played.
        curves: One for each pairing of a learner and an opponent. The title says if some do not fit.
        value: The game's value, to draw as a line, or None to leave it out.
        time_scale: "log" or "linear".
    """
    all_learners = list(dict.fromkeys(curve.learner for curve in curves))
    all_opponents = list(dict.fromkeys(curve.opponent for curve in curves))
    all_baselines = list(dict.fromkeys(name for curve in curves for name in curve.curves.regret))
    learners = all_learners[:_MOST_LEARNERS]
    opponents = all_opponents[:_MOST_OPPONENTS]
    baselines = all_baselines[:_MOST_BASELINES]

    size = (max(7, 4.2 * (1 + len(baselines))), 1 + 2.9 * len(opponents))
    grid = canvas.panels(len(opponents), 1 + len(baselines), size, sharex=True)
    colours = {name: f"C{index}" for index, name in enumerate(learners)}

    guides: dict[str, Line2D] = {}  # the legend's entries for lines that are not a learner's own
    for opponent, row in zip(opponents, grid, strict=True):
        reward_axes = row[0]
        regret_axes = dict(zip(baselines, row[1:], strict=True))
        for curve in curves:
            if curve.opponent == opponent and curve.learner in colours:
                guides |= _draw_pairing(game, curve, colours[curve.learner], reward_axes, regret_axes)
        if value is not None:
            label = f"{game.players[0]}'s security level" if is_general_sum(game) else "the game's value"
            guides[printable(label)] = reward_axes.axhline(value, color=_GREY, linestyle=":", linewidth=1)

        reward_axes.set_title(printable(f"against {opponent}"), loc="left")
        reward_axes.set_ylabel(objective_name(game))
        for name, axes in regret_axes.items():
            axes.set_title(f"regret: {name}", loc="left")
            choose_regret_scale(axes)

    for axes in grid.flat:
        axes.set_xscale(time_scale)
        axes.set_xlabel(f"{game.run_unit}s")
        use_plain_log_labels(axes.xaxis)

    title = [game.title] if game.title else []
    title.append("means with 95% bands")
    for noun, shown, everything in [
        ("learners", learners, all_learners),
        ("opponents", opponents, all_opponents),
        ("baselines", baselines, all_baselines),
    ]:
        if len(shown) < len(everything):
            title.append(f"{len(shown)} of {len(everything)} {noun}")
    canvas.title(printable(", ".join(title)))

    handles = [Line2D([], [], color=colour) for colour in colours.values()] + list(guides.values())
    labels = [printable(name) for name in learners] + list(guides)
    canvas.legend(handles, labels, ncols=min(len(labels), 5))


def _draw_pairing(
    game: Game, curve: LearningCurve, colour: str, reward_axes: Axes, regret_axes: dict[str, Axes]
) -> dict[str, Line2D]:
    """Draws one learner against one opponent, and returns the legend's entries for the guide lines that it added."""
    steps = np.array(curve.curves.steps)
    scores = [scores_at(game, curve.curves, stop, curve.certain) for stop in range(len(steps))]
    reward = draw_band(reward_axes, steps, [each.discounted_return or each.reward for each in scores], colour)

    guides = {}
    first_baseline = next(iter(curve.curves.regret), None)
    for name, axes in regret_axes.items():
        if name not in curve.curves.regret:
            continue
        regret = draw_band(axes, steps, [each.regret[name] for each in scores], colour)
        in_units_of_reward = game.discount is None or name in BY_OBJECTIVE
        if name == first_baseline and in_units_of_reward:
            shade = _GREY if name in BY_OBJECTIVE else colour  # such a level is the same for all learners
            guides[f"the {name} level"] = _draw_guide(reward_axes, steps, reward + regret, "--", shade)
        if name in curve.bounds:
            guides["proved bound"] = _draw_guide(axes, steps, curve.bounds[name] / np.sqrt(steps), "-.", colour)
    return guides


def draw_band(axes: Axes, steps: np.ndarray, estimates: Sequence[Estimate], colour: str) -> np.ndarray:
    """Draws the means as a line and their intervals as a band, and returns the means."""
    means = np.array([each.mean for each in estimates])
    low, high = np.array([each.ci95 for each in estimates]).T
    axes.plot(steps, means, color=colour, marker="." if len(steps) < _FEW_POINTS else "")
    axes.fill_between(steps, low, high, color=colour, alpha=0.18, linewidth=0)
    return means


def _draw_guide(axes: Axes, steps: np.ndarray, values: np.ndarray, style: Literal["--", "-."], colour: str) -> Line2D:
    """Draws a thin broken line, and returns its handle for the legend."""
    axes.plot(steps, values, style, color=colour, linewidth=1)
    return Line2D([], [], linestyle=style, color=_GREY, linewidth=1)


def _some_band_ends_around_zero(axes: Axes) -> bool:
    """Returns whether the last interval of some curve has 0 strictly inside it."""
    for band in axes.collections:
        for outline in band.get_paths():
            steps, values = np.asarray(outline.vertices).T
            at_end = values[steps == steps.max()]
            if at_end.min() < 0 < at_end.max():
                return True
    return False


def _would_spike(means: np.ndarray) -> bool:
    """Returns whether a curve dips to about 0 or past it and comes back, which a logarithmic axis draws as a spike."""
    for curve in (means, -means):
        before = np.maximum.accumulate(curve)
        after = np.maximum.accumulate(curve[::-1])[::-1]
        rim = np.minimum(before, after)
        if ((rim > _ROUNDING * np.abs(means).max()) & (curve < rim / _DEEPEST_DIP)).any():
            return True
    return False


def _trim_bands(axes: Axes) -> None:
    """Starts each band after its last dip towards 0, since a logarithmic axis draws every dip as a spike."""
    for band in axes.collections:
        for outline in band.get_paths():
            vertices = np.asarray(outline.vertices)
            steps, step_of = np.unique(vertices[:, 0], return_inverse=True)
            low = np.full(len(steps), np.inf)
            high = np.full(len(steps), -np.inf)
            np.minimum.at(low, step_of, vertices[:, 1])
            np.maximum.at(high, step_of, vertices[:, 1])
            dips = np.flatnonzero((high > 0) & (low < high / _DEEPEST_DIP))
            if len(dips) and dips[-1] < len(steps) - 2:
                first = dips[-1] + 1
                vertices[step_of < first] = (steps[first], low[first])


def choose_regret_scale(axes: Axes) -> None:
    """Makes the y axis logarithmic, with a short linear stretch around 0 if some regret is not positive."""
    means = np.concatenate([np.zeros(0), *(np.asarray(line.get_ydata()) for line in axes.lines)])
    if not len(means):
        axes.set_visible(False)
        return

    if _some_band_ends_around_zero(axes):
        return  # a logarithmic axis would magnify what is only noise

    if any(_would_spike(np.asarray(line.get_ydata())) for line in axes.lines):
        return

    greatest = np.abs(means).max()
    nonzero_sizes = np.abs(means[np.abs(means) > _ROUNDING * greatest])
    if greatest < 1e-12 or greatest < 10 * nonzero_sizes.min():
        return  # less than one decade reads better on a linear axis

    if len(nonzero_sizes) == len(means) and means.min() > 0:
        axes.set_yscale("log")
        axes.set_ylim(means.min() / 3, greatest * 2)
    else:
        linear_size = max(np.quantile(nonzero_sizes, 0.1), greatest / 1e4)
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(linear_size)))
    use_plain_log_labels(axes.yaxis)
    _trim_bands(axes)
