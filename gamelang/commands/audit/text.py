"""What `audit` prints."""

from gamelang.commands.audit.result import Amount, Audit, Rule
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.commands.shared.terminal import count_of
from gamelang.model.game import format_label
from gamelang.play.matches.estimate import Estimate
from gamelang.support.errors import printable

_MOST_RULES = 20


def text(result: Audit) -> str:
    """Returns a table that compares the log with other play, the best policy if it has conditions, and the notes."""
    parts = [printable(f"{result.log}: {count_of(result.stages, 'stage')}"), _comparison(result)]
    if result.policy[0].when:
        parts.append(_policy(result.policy))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def baseline_titles(result: Audit) -> dict[str, str]:
    """Returns the title of each baseline to show, by name. Without categories, `categories` would repeat `bayes`."""
    first_rule = result.fixed[0]
    has_states = bool(first_rule.when)
    if has_states:
        titles = {"bayes": "best action in each state"}
    else:
        titles = {"bayes": f"best fixed action: {format_label(first_rule.action)}"}
    if result.by:
        conditions = [*result.by, "state"] if has_states else result.by
        titles["categories"] = f"best action for each {' and '.join(conditions)}"
    return titles | {name: name for name in result.would_earn if name not in ("bayes", "categories")}


def _comparison(result: Audit) -> str:
    """Lays out a row for the log, each baseline and each learner. A log with no choices has no row and no regrets."""
    quantity = "cost" if result.costs else "reward"
    sign = -1 if result.costs else 1
    header = ["", f"{quantity} per {result.per}", f"total {quantity}"]
    rows = []
    if result.reward:
        header += [f"regret per {result.per}", "total regret"]
        rows.append(["the log", *_mean_and_total(result.reward, result.time, sign), "", ""])

    for name, title in baseline_titles(result).items():
        row = [title, *_mean_and_total(result.would_earn[name], result.time, sign)]
        if result.reward:
            row += _mean_and_total(result.regret[name], result.time)
        rows.append(row)

    reference = result.reward or result.would_earn["bayes"]  # what the learners' gains are over
    for learner in result.learners:
        title = f"{learner.learner} (simulated)" if learner.basis == "model" else learner.learner
        estimates = [learner.reward.moved(0, sign), learner.total_gain.moved(reference.total, sign)]
        if result.reward:
            estimates += [learner.gain, learner.total_gain]
        rows.append([title, *map(estimate, estimates)])
    return terminal.table(header, rows)


def _policy(rules: list[Rule]) -> str:
    """Lays out the rules with the most regret or, if the log has no choices, the most stages, in their own order."""
    has_regret = rules[0].regret is not None
    importance = [rule.stages if rule.regret is None else rule.regret for rule in rules]
    by_importance = sorted(range(len(rules)), key=lambda index: -importance[index])

    header = [*rules[0].when, "best action", "stages"]
    if has_regret:
        header.append("total regret")
    rows = []
    for index in sorted(by_importance[:_MOST_RULES]):
        rule = rules[index]
        row = [*map(format_label, rule.when.values()), format_label(rule.action), f"{rule.stages:,}"]
        if rule.regret is not None:
            row.append(_number(rule.regret))
        rows.append(row)

    table = terminal.table(header, rows, text_columns=len(rules[0].when) + 1)
    if len(rows) < len(rules):
        table += f"\nThese have the most {'regret' if has_regret else 'stages'}; --json has all {len(rules):,} rules."
    return table


def _mean_and_total(amount: Amount, time: float, sign: int = 1) -> list[str]:
    return [_number(sign * amount.mean, amount.error), _number(sign * amount.total, amount.error * time)]


def _number(value: float, error: float = 0.0) -> str:
    """Formats a number with thousands separators, or with its margin if the error shows in its digits."""
    if terminal.number(value - error) != terminal.number(value + error):
        return estimate(Estimate(value, (value - error, value + error)))
    if 1e6 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.6g}"
