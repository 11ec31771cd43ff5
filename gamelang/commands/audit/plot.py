"""The plot of `audit`."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gamelang.commands.audit.bandit_text import values_to_show
from gamelang.commands.audit.policy_text import learned_titles
from gamelang.commands.audit.result import Audit, BanditAudit, SeriesAudit
from gamelang.commands.audit.text import baseline_titles, learners_to_show
from gamelang.commands.shared.canvas import Canvas
from gamelang.commands.shared.figure import line_width
from gamelang.play.matches.estimate import Estimate
from gamelang.support.errors import printable

_TITLE_LETTERS = 80  # on a line
_NARROW_TITLE_LETTERS = 28

# For each estimator: its field, its title, its marker, and how far it is drawn below the middle of its row.
_ESTIMATORS = (
    ("doubly_robust", "doubly robust", "o", -0.2),
    ("self_normalised", "self-normalised", "s", 0.0),
    ("inverse_propensity", "inverse-propensity", "^", 0.2),
)


def draw(result: Audit | BanditAudit | SeriesAudit, canvas: Canvas) -> None:
    """Draws the running total of what other play would have gained or, for a bandit log, the estimates beside it."""
    if isinstance(result, Audit):
        _draw_running_gains(result, canvas.panels().item())
    elif isinstance(result, SeriesAudit):
        _draw_series(result, canvas.panels().item())
    elif result.running is None or result.out_of_sample is None:
        _draw_estimates(result, canvas, canvas.panels().item())
    else:
        left, right = canvas.panels(1, 2, width_ratios=(3, 2))[0]
        _draw_estimates(result, canvas, left)
        _draw_learned(right, result.steps, result.running, result.out_of_sample.moved(0, result.stages))
        right.set_title(fill(printable(f"Learned {learned_titles(result)[-1]}"), _NARROW_TITLE_LETTERS))
        right.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        _label_running_total(right, result.costs)


def _draw_running_gains(result: Audit, axes: Axes) -> None:
    """Draws each policy in hindsight (solid), each learner (dashed), and the policy out of sample (black)."""
    curves = []
    for name, title in baseline_titles(result).items():
        if name in result.running:
            curves.append((title if name == "clairvoyant" else f"{title}, in hindsight", result.running[name], "-"))
    for learner in learners_to_show(result):
        curves.append((learner.learner, result.gains[result.learners.index(learner)], "--"))

    titles = [title for title, _, _ in curves]
    for index, (_, totals, style) in enumerate(curves):
        axes.plot([0, *result.steps], [0, *totals], style, linewidth=line_width(index, len(curves)))
    if result.out_of_sample and "out_of_sample" in result.running:
        _draw_learned(axes, result.steps, result.running["out_of_sample"], result.out_of_sample.moved(0, result.time))
        titles.append(f"best {learned_titles(result)[-1]}, learned from earlier rows")
    axes.legend(axes.lines[: len(titles)], [printable(title) for title in titles])

    reference = result.log if result.reward else "the best fixed action"
    verb = "saved" if result.costs else "gained"
    axes.set_title(fill(printable(f"What other play would have {verb}, over {reference}"), _TITLE_LETTERS))
    _label_running_total(axes, result.costs)


def _draw_series(result: SeriesAudit, axes: Axes) -> None:
    """Draws each learner's running total of reward, less that of the learner that earned most."""
    shown = learners_to_show(result)
    best = max(shown, key=lambda learner: learner.reward.mean)
    reference = result.running[result.learners.index(best)] if len(shown) > 1 else 0
    for index, learner in enumerate(shown):
        totals = result.running[result.learners.index(learner)] - reference
        axes.plot([0, *result.steps], [0, *totals], linewidth=line_width(index, len(shown)))
    axes.legend(axes.lines, [printable(learner.learner) for learner in shown])
    title = (
        f"What each learner would have gained over {best.learner}" if len(shown) > 1 else "What it would have earned"
    )
    axes.set_title(fill(printable(f"{title}, on {result.log}"), _TITLE_LETTERS))
    _label_running_total(axes, has_costs=False)


def _draw_learned(axes: Axes, steps: Sequence[int], running: np.ndarray, total: Estimate) -> None:
    """Draws the running gain of a learned policy, with the interval of its total at the end."""
    axes.plot([0, *steps], [0, *running], color="black", linewidth=1.2)
    if np.isfinite(total.ci95).all():
        axes.errorbar(steps[-1], total.mean, yerr=_margins(total), color="black", capsize=3, linewidth=1.2)


def _label_running_total(axes: Axes, has_costs: bool) -> None:
    axes.axhline(0, color="0.35", linewidth=1)
    axes.set(xlabel="stages", ylabel="running total of cost saved" if has_costs else "running total of reward gained")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value + 0.0:,.10g}")


def _draw_estimates(result: BanditAudit, canvas: Canvas, axes: Axes) -> None:
    """Draws a row for each policy, with each estimator's interval, and a line at what the log earned."""
    sign = -1 if result.costs else 1
    shown = values_to_show(result)
    legend = {"the log": axes.axvline(sign * result.reward.mean, color="0.35", linewidth=1, linestyle="--")}
    titles = []
    for row, (title, value) in enumerate(shown):
        titles.append(printable(f"{title} (no support)" if value.refusal else title))
        if value.refusal:
            continue
        for index, (field, name, marker, shift) in enumerate(_ESTIMATORS):
            found = getattr(value, field).moved(0, sign)
            axes.errorbar(found.mean, row + shift, xerr=_margins(found), color=f"C{index}", linewidth=1)
            (legend[name],) = axes.plot(found.mean, row + shift, marker, color=f"C{index}", markersize=3.5)

    axes.set_yticks(range(len(shown)), titles)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.set_xlabel(f"{'cost' if result.costs else 'reward'} per stage, with 95% intervals")
    axes.set_title("What each policy would have given")
    canvas.legend(legend.values(), legend.keys(), ncols=len(legend))


def _margins(value: Estimate) -> list[list[float]]:
    """Returns the two sides of an interval, as `errorbar` takes them."""
    low, high = value.ci95
    return [[value.mean - low], [high - value.mean]]
