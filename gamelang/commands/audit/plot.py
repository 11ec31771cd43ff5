"""The plot of `audit`."""

from matplotlib.figure import Figure

from gamelang.commands.audit.result import Audit
from gamelang.commands.audit.text import baseline_titles
from gamelang.commands.shared.figure import line_width
from gamelang.support.errors import printable


def draw(result: Audit, figure: Figure) -> None:
    """Draws the running total of what each policy (solid) and each learner (dashed) would have gained."""
    curves = []
    for name, title in baseline_titles(result).items():
        if name in result.running:
            curves.append((title, result.running[name], "-"))
    for learner, gains in zip(result.learners, result.gains, strict=True):
        curves.append((learner.learner, gains, "--"))

    axes = figure.subplots()
    lines = []
    for index, (_, totals, style) in enumerate(curves):
        lines += axes.plot([0, *result.steps], [0, *totals], style, linewidth=line_width(index, len(curves)))
    axes.axhline(0, color="0.35", linewidth=1)

    reference = result.log if result.reward else "the best fixed action"
    verb = "saved" if result.costs else "gained"
    quantity = "cost" if result.costs else "reward"
    axes.set_title(printable(f"What other play would have {verb}, over {reference}"))
    axes.set(xlabel="stages", ylabel=f"running total of {quantity} {verb}")
    axes.legend(lines, [printable(title) for title, _, _ in curves])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value + 0.0:,.10g}")
