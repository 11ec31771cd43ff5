"""The parts of `audit`'s text that every kind of log has: the gains of the learned policies, and a policy's rules."""

from gamelang.commands.audit.result import Audit, BanditAudit, Rule
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.model.game import format_label
from gamelang.play.matches.estimate import Estimate
from gamelang.support.errors import printable

_MOST_RULES = 20


def learned_titles(result: Audit | BanditAudit) -> list[str]:
    """Returns the title of the policy that ignores the categories and then, if there are any, of the other."""
    has_states = isinstance(result, Audit) and bool(result.fixed[0].when)
    titles = ["action in each state" if has_states else "fixed action"]
    if result.by:
        conditions = [*result.by, "state"] if has_states else result.by
        titles.append(f"action for each {' and '.join(conditions)}")
    return titles


def gains_table(result: Audit | BanditAudit, reference: str, per: str, time: float) -> str:
    """Lays out the gain of each learned policy, and says whether the categories helped.

    Args:
        result: The audit.
        reference: What the gains are over.
        per: What a mean is taken over.
        time: How many of those the log has.
    """
    noun = "saving" if result.costs else "gain"
    titles = learned_titles(result)
    if isinstance(result, Audit) and result.basis == "model":
        titles = ["response, scored on the spec"]
    rows = []
    for title, gain in zip(titles, (result.out_of_sample_fixed, result.out_of_sample), strict=False):
        if gain is None:
            rows.append([f"best {title}", "no support", ""])
        else:
            rows.append([f"best {title}", estimate(gain), estimate(gain.moved(0, time))])
    table = terminal.table(["learned from earlier rows", f"{noun} per {per}", f"total {noun} over {reference}"], rows)
    if result.context_gain is None:
        return table

    low, high = result.context_gain.ci95
    verdict = "has no clear effect"
    if low > 0:
        verdict = "helps"
    elif high < 0:
        verdict = "does harm"
    change = f"it changes the {noun} by {estimate(result.context_gain)} per {per}"
    return table + "\n" + printable(f"Going by {' and '.join(result.by)} {verdict}: {change}.")


def rules_table(rules: list[Rule]) -> str:
    """Lays out the rules with the most regret or, if the log has no choices, the most stages, in their own order."""
    has_regret = rules[0].regret is not None
    importance = [rule.stages if rule.regret is None else rule.regret for rule in rules]
    by_importance = sorted(range(len(rules)), key=lambda index: -importance[index])

    header = [*rules[0].when, "best in hindsight", "stages"]
    if has_regret:
        header.append("total regret")
    rows = []
    for index in sorted(by_importance[:_MOST_RULES]):
        rule = rules[index]
        row = [*map(format_label, rule.when.values()), format_label(rule.action), f"{rule.stages:,}"]
        if rule.regret is not None:
            row.append(number(rule.regret))
        rows.append(row)

    table = terminal.table(header, rows, text_columns=len(rules[0].when) + 1)
    if len(rows) < len(rules):
        table += f"\nThese have the most {'regret' if has_regret else 'stages'}; --json has all {len(rules):,} rules."
    return table


def number(value: float, error: float = 0.0) -> str:
    """Formats a number with thousands separators, or with its margin if the error shows in its digits."""
    if terminal.number(value - error) != terminal.number(value + error):
        return estimate(Estimate(value, (value - error, value + error)))
    if 1e6 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.6g}"
