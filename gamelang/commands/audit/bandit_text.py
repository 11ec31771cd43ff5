"""What `audit` prints for a bandit log."""

from gamelang.commands.audit.policy_text import gains_table, learned_titles, number, rules_table
from gamelang.commands.audit.result import BanditAudit
from gamelang.commands.shared import terminal
from gamelang.commands.shared.estimates import estimate
from gamelang.model.game import format_label
from gamelang.play.logs.off_policy import PolicyValue
from gamelang.support.errors import printable

_MOST_ACTIONS = 20
_MOST_REFUSALS = 5


def bandit_text(result: BanditAudit) -> str:
    """Returns the gains of the learned policies, the estimates, the best policy if it has conditions, and the notes."""
    quantity = "cost" if result.costs else "reward"
    mean = number(-result.reward.mean if result.costs else result.reward.mean)
    title = f"{result.log}: {terminal.count_of(result.stages, 'stage')}, with a mean {quantity} of {mean}"
    parts = [printable(title), gains_table(result, "the log", "stage", result.stages), _estimates(result, quantity)]
    if result.by:
        parts.append(rules_table(result.policy))
    return terminal.paragraphs(*parts, terminal.notes([*_refusals(result), *result.notes]))


def values_to_show(result: BanditAudit) -> list[tuple[str, PolicyValue]]:
    """Returns the titles and values of the best actions, from the best down, and then of the learned policies."""
    ranked = sorted(result.actions.items(), key=lambda item: float("inf") if item[1].refusal else -item[1].mean)
    shown = [(f"always {format_label(label)}", value) for label, value in ranked[:_MOST_ACTIONS]]
    for title, value in zip(learned_titles(result), (result.learned_fixed, result.learned), strict=False):
        shown.append((f"learned {title}", value))
    return shown


def _estimates(result: BanditAudit, quantity: str) -> str:
    sign = -1 if result.costs else 1
    header = [f"{quantity} per stage", "doubly robust", "self-normalised", "inverse-propensity", "stages", "effective"]
    rows = []
    for title, value in values_to_show(result):
        if value.refusal:
            estimates = ["no support", "", ""]
        else:
            methods = (value.doubly_robust, value.self_normalised, value.inverse_propensity)
            estimates = [estimate(each.moved(0, sign)) for each in methods]
        rows.append([title, *estimates, f"{value.stages:,}", f"{value.effective_sample_size:,.0f}"])
    table = terminal.table(header, rows)
    if len(result.actions) > _MOST_ACTIONS:
        table += f"\nThese actions look best, partly by luck; --json has all {len(result.actions):,}."
    return table


def _refusals(result: BanditAudit) -> list[str]:
    refused = [(title, value.refusal) for title, value in values_to_show(result) if value.refusal]
    notes = [f"there is no estimate for `{title}`: {reason}" for title, reason in refused[:_MOST_REFUSALS]]
    if len(refused) > _MOST_REFUSALS:
        notes.append("--json has the reasons for the other refusals")
    return notes
