"""What `audit` prints."""

from typing import Any

from gamelang.commands.audit.bandit_text import bandit_text
from gamelang.commands.audit.policy_text import gains_table, learned_titles, number, rules_table
from gamelang.commands.audit.result import Amount, Audit, BanditAudit, SeriesAudit
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.commands.shared.terminal import count_of
from gamelang.model.game import format_label
from gamelang.support.errors import printable

_MOST_LEARNERS = 10  # that are printed or drawn


def text(result: Audit | BanditAudit | SeriesAudit) -> str:
    """Returns the gains out of sample, those in hindsight, the best policy if it has conditions, and the notes."""
    if isinstance(result, BanditAudit):
        return bandit_text(result)
    parts = [printable(f"{result.log}: {count_of(result.stages, 'stage')}")]
    if isinstance(result, SeriesAudit):
        return terminal.paragraphs(*parts, _earnings(result), terminal.notes(result.notes))
    if result.out_of_sample and (result.reward or result.by):
        reference = "the log" if result.reward else f"always {format_label(result.fixed[0].action)}"
        parts.append(gains_table(result, reference, result.per, result.time))
    parts.append(_comparison(result))
    if result.policy[0].when:
        parts.append(rules_table(result.policy))
    return terminal.paragraphs(*parts, terminal.notes(result.notes))


def baseline_titles(result: Audit) -> dict[str, str]:
    """Returns the title of each baseline to show, by name. Without categories, `categories` would repeat `bayes`."""
    policies = zip(("bayes", "categories"), learned_titles(result), strict=False)
    titles = {name: f"best {title}" for name, title in policies}
    if not result.fixed[0].when:
        titles["bayes"] += f": {format_label(result.fixed[0].action)}"
    return titles | {name: name for name in result.would_earn if name not in ("bayes", "categories")}


def _comparison(result: Audit) -> str:
    """Lays out a row for the log, each baseline and each learner. A log with no choices has no row and no regrets."""
    quantity = "cost" if result.costs else "reward"
    sign = -1 if result.costs else 1
    header = ["in hindsight", f"{quantity} per {result.per}", f"total {quantity}"]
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
    for learner in learners_to_show(result):
        title = f"{learner.learner} (simulated)" if learner.basis == "model" else learner.learner
        estimates = [learner.reward.moved(0, sign), learner.total_gain.moved(reference.total, sign)]
        if result.reward:
            estimates += [learner.gain, learner.total_gain]
        rows.append([title, *map(estimate, estimates)])
    return terminal.table(header, rows) + _learners_left_out(result)


def _earnings(result: SeriesAudit) -> str:
    shown = learners_to_show(result)
    rows = [[each.learner, estimate(each.reward), estimate(each.total_reward)] for each in shown]
    return terminal.table(["learner", f"reward per {result.per}", "total reward"], rows) + _learners_left_out(result)


def learners_to_show(result: Audit | SeriesAudit) -> list[Any]:
    """Returns the learners that earn most, in their own order."""
    best = sorted(range(len(result.learners)), key=lambda index: -result.learners[index].reward.mean)
    return [result.learners[index] for index in sorted(best[:_MOST_LEARNERS])]


def _learners_left_out(result: Audit | SeriesAudit) -> str:
    count = len(result.learners)
    return f"\nThese learners earn most; --json has all {count:,}." if count > _MOST_LEARNERS else ""


def _mean_and_total(amount: Amount, time: float, sign: int = 1) -> list[str]:
    return [number(sign * amount.mean, amount.error), number(sign * amount.total, amount.error * time)]
