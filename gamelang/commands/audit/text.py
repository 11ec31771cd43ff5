from typing import TYPE_CHECKING

from gamelang.commands.audit.api import Amount, Audit, Rule
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.commands.shared.terminal import counted
from gamelang.model.game import format_label
from gamelang.play.matches.estimate import Estimate
from gamelang.support.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_RULES = 20


def text(result: Audit) -> str:
    what, sign = ("cost", -1) if result.costs else ("reward", 1)
    header = ["", f"{what} per {result.per}", f"total {what}"]
    rows = []
    if result.reward:
        header += [f"regret per {result.per}", "total regret"]
        rows.append(["the log", *_amounts(result.reward, result.time, sign), "", ""])
    for name, title in _titles(result).items():
        regret = _amounts(result.regret[name], result.time) if result.reward else []
        rows.append([title, *_amounts(result.would_earn[name], result.time, sign), *regret])
    reference = result.reward or result.would_earn["bayes"]
    for each in result.learners:
        ends = [each.reward.moved(0, sign), each.total_gain.moved(reference.total, sign)]
        gains = [each.gain, each.total_gain] if result.reward else []
        title = each.learner + (" (simulated)" if each.basis == "model" else "")
        rows.append([title, *map(estimate, ends + gains)])
    parts = [
        printable(f"{result.log}: {counted(result.stages, 'stage')}"),
        terminal.table(header, rows),
    ]
    if result.policy[0].when:
        parts.append(_policy(result.policy))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def draw(result: Audit, figure: "Figure") -> None:
    from gamelang.commands.shared.figure import line_width

    axes, steps = figure.subplots(), [0, *result.steps]
    shown = [(title, result.running[name], "-") for name, title in _titles(result).items() if name in result.running]
    shown += [(each.learner, gains, "--") for each, gains in zip(result.learners, result.gains, strict=True)]
    lines = [
        axes.plot(steps, [0, *values], style, linewidth=line_width(index, len(shown)))[0]
        for index, (_, values, style) in enumerate(shown)
    ]
    axes.axhline(0, color="0.35", linewidth=1)
    reference = result.log if result.reward else "the best fixed action"
    axes.set_title(printable(f"What other play would have {'saved' if result.costs else 'gained'}, over {reference}"))
    axes.set(xlabel="stages", ylabel=f"running total of {'cost saved' if result.costs else 'reward gained'}")
    axes.legend(lines, [printable(title) for title, _, _ in shown])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value + 0.0:,.10g}")


def _titles(result: Audit) -> dict[str, str]:
    """The regrets that are worth a line."""
    fixed = result.fixed[0]
    titles = {
        "bayes": "best action in each state" if fixed.when else f"best fixed action: {format_label(fixed.action)}"
    }
    if result.by:
        titles["categories"] = f"best action for each {' and '.join([*result.by, *['state'] * bool(fixed.when)])}"
    return titles | {name: name for name in result.would_earn if name not in ("bayes", "categories")}


def _policy(rules: list[Rule]) -> str:
    """The rules with the most regret or, if the log has no choices, the most stages."""
    has_regret = rules[0].regret is not None
    weights = [rule.stages if rule.regret is None else rule.regret for rule in rules]
    shown = sorted(sorted(range(len(rules)), key=lambda index: -weights[index])[:_MOST_RULES])
    rows = []
    for rule in (rules[index] for index in shown):
        regret = [] if rule.regret is None else [_amount(rule.regret)]
        rows.append([*map(format_label, rule.when.values()), format_label(rule.action), f"{rule.stages:,}", *regret])
    header = [*rules[0].when, "best action", "stages", *["total regret"] * has_regret]
    table = terminal.table(header, rows, text_columns=len(rules[0].when) + 1)
    left_out = f"\nThese have the most {'regret' if has_regret else 'stages'}; --json has all {len(rules):,} rules."
    return table + (left_out if len(rules) > len(rows) else "")


def _amounts(amount: Amount, time: float, sign: int = 1) -> list[str]:
    """The mean and the total."""
    return [_amount(sign * amount.mean, amount.error), _amount(sign * amount.total, amount.error * time)]


def _amount(value: float, error: float = 0.0) -> str:
    if terminal.number(value - error) != terminal.number(value + error):
        return estimate(Estimate(value, (value - error, value + error)))
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value + 0.0:,.6g}"
