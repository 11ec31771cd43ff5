"""Plots of learning: a row for each opponent, with the reward on the left and each regret beside it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gamelang.commands.shared.estimates import per
from gamelang.commands.shared.figure import logarithmic
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum
from gamelang.play.matches.estimate import Estimate
from gamelang.play.matches.results import LearningCurve
from gamelang.play.matches.summary import scores_at
from gamelang.play.regret.registry import BY_OBJECTIVE
from gamelang.support.errors import printable

_MOST_ROWS, _MOST_REGRETS, _MOST_LEARNERS = 6, 3, 10
_GREY = "0.35"


def draw_courses(figure: Figure, game: Game, courses: Sequence[LearningCurve], value: float | None) -> None:
    every = [list(dict.fromkeys(getattr(each, seat) for each in courses)) for seat in ("learner", "opponent")]
    every.append(list(dict.fromkeys(name for each in courses for name in each.curves.regret)))
    learners, opponents, regrets = every[0][:_MOST_LEARNERS], every[1][:_MOST_ROWS], every[2][:_MOST_REGRETS]
    figure.set_size_inches(max(7, 4.2 * (1 + len(regrets))), 1 + 2.9 * len(opponents))
    grid = figure.subplots(len(opponents), 1 + len(regrets), sharex=True, squeeze=False)
    keys = {name: Line2D([], [], color=f"C{index}") for index, name in enumerate(learners)}
    guides: dict[str, Line2D] = {}
    for opponent, (first, *others) in zip(opponents, grid, strict=True):
        shown = [each for each in courses if each.opponent == opponent and each.learner in learners]
        for course in shown:
            colour, steps = f"C{learners.index(course.learner)}", np.array(course.curves.steps)
            scores = [scores_at(game, course.curves, stop, course.certain) for stop in range(len(steps))]
            reward = _band(first, steps, [each.discounted_return or each.reward for each in scores], colour)
            leading = next(iter(course.curves.regret), None)
            for name, axes in zip(regrets, others, strict=True):
                if name not in course.curves.regret:
                    continue
                regret = _band(axes, steps, [each.regret[name] for each in scores], colour)
                if name == leading and (game.discount is None or name in BY_OBJECTIVE):
                    shade = _GREY if name in BY_OBJECTIVE else colour  # all learners share such a level
                    guides[f"the {name} level"] = _guide(first, steps, reward + regret, "--", shade)
                if name in course.bounds:
                    guides["proved bound"] = _guide(axes, steps, course.bounds[name] / np.sqrt(steps), "-.", colour)
        if value is not None:
            label = f"{game.players[0]}'s security level" if is_general_sum(game) else "the game's value"
            guides[printable(label)] = first.axhline(value, color=_GREY, linestyle=":", linewidth=1)
        first.set_title(printable(f"against {opponent}"), loc="left")
        first.set_ylabel(f"reward {per(game)}" if game.discount is None else "discounted return")
        for name, axes in zip(regrets, others, strict=True):
            axes.set_title(f"regret: {name}", loc="left")
            _regret_scale(axes)
    for axes in grid[-1]:
        axes.set_xscale("log")
        axes.set_xlabel(f"{game.run_unit}s")
        logarithmic(axes.xaxis)
    cut = [
        f"{len(some)} of {len(whole)} {what}"
        for some, whole, what in zip(
            (learners, opponents, regrets), every, ("learners", "opponents", "baselines"), strict=True
        )
        if len(some) < len(whole)
    ]
    figure.suptitle(printable(", ".join(filter(None, [game.title, "means with 95% bands", *cut]))))
    handles, labels = [*keys.values(), *guides.values()], [*map(printable, keys), *guides]
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 5))


def _band(axes: Axes, steps: np.ndarray, estimates: Sequence[Estimate], colour: str) -> np.ndarray:
    mean, (low, high) = np.array([each.mean for each in estimates]), np.array([each.ci95 for each in estimates]).T
    axes.plot(steps, mean, color=colour, marker="." if len(steps) < 8 else "")
    axes.fill_between(steps, low, high, color=colour, alpha=0.18, linewidth=0)
    return mean


def _guide(axes: Axes, steps: np.ndarray, values: np.ndarray, style: Literal["--", "-."], colour: str) -> Line2D:
    """Gives its key for the legend."""
    axes.plot(steps, values, style, color=colour, linewidth=1)
    return Line2D([], [], linestyle=style, color=_GREY, linewidth=1)


def _regret_scale(axes: Axes) -> None:
    """Logarithmic; where a mean is not positive, on both sides of a short linear stretch."""
    means = np.concatenate([np.zeros(0), *(np.asarray(line.get_ydata()) for line in axes.lines)])
    if not len(means):
        axes.set_visible(False)
        return
    greatest = np.abs(means).max()
    sizes = np.abs(means[np.abs(means) > 1e-7 * greatest])
    if greatest < 1e-12 or greatest < 10 * sizes.min():
        return  # less than one decade reads better on a plain axis
    if len(sizes) == len(means) and means.min() > 0:
        axes.set_yscale("log")
        axes.set_ylim(means.min() / 3, greatest * 2)
    else:
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(np.quantile(sizes, 0.1), greatest / 1e4))))
    logarithmic(axes.yaxis)
