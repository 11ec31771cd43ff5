"""Audits a bandit log: estimates what each action, and a learned policy, would have earned."""

import numpy as np

from gamelang.commands.audit.result import Amount, BanditAudit, Rule, curve_steps, running_totals
from gamelang.model.game import format_label
from gamelang.play.logs.bandit_logs import BanditLog
from gamelang.play.logs.leaders import follow_the_sampled_leader, previous_choices
from gamelang.play.logs.off_policy import Evaluator, PolicyValue
from gamelang.support.errors import comma_list


def audit_bandit_log(log: BanditLog, name: str, *, has_costs: bool) -> BanditAudit:
    """Estimates the value of always playing each action, and of following the leader.

    Args:
        log: The log.
        name: What to call it.
        has_costs: Whether its rewards are the negatives of costs.
    """
    evaluator = Evaluator(log)
    actions = {}
    for index, label in enumerate(log.labels):
        actions[label], _ = evaluator.value(index)

    no_category = np.zeros_like(log.chosen)
    observations = (log.chosen, evaluator.excess, evaluator.inverse)
    fixed_action, leaders = follow_the_sampled_leader(no_category, *observations, previous_choices(log.chosen))
    best_overall = leaders[0] if leaders[0] >= 0 else np.bincount(log.chosen).argmax()
    fixed, fixed_gains = evaluator.value(fixed_action)
    learned = fixed
    gains = fixed_gains
    context_gain = None
    if log.contexts.columns:
        action, leaders = follow_the_sampled_leader(log.contexts.category, *observations, fixed_action)
        learned, gains = evaluator.value(action)
        if not (fixed.refusal or learned.refusal):
            sample_size = min(fixed.effective_sample_size, learned.effective_sample_size)
            context_gain = evaluator.difference(gains - fixed_gains, sample_size)

    total = float(log.reward.sum())
    steps = curve_steps(len(log))
    return BanditAudit(
        log=name,
        stages=len(log),
        costs=has_costs,
        by=list(log.contexts.columns),
        propensities="logged" if log.has_propensities else "estimated",
        out_of_sample=None if learned.refusal else learned.gain,
        out_of_sample_fixed=None if fixed.refusal else fixed.gain,
        context_gain=context_gain,
        reward=Amount(total / len(log), total),
        actions=actions,
        learned_fixed=fixed,
        learned=learned,
        policy=_rules(log, np.where(leaders >= 0, leaders, best_overall)),
        notes=[*log.notes, *_cautions(evaluator, list(actions.values()))],
        steps=steps.tolist(),
        running=None if learned.refusal else running_totals(gains, steps),
    )


def _rules(log: BanditLog, actions: np.ndarray) -> list[Rule]:
    """Writes a policy, int [category], in the user's own names."""
    sizes = np.bincount(log.contexts.category)
    rules = []
    for category, (action, stages) in enumerate(zip(actions.tolist(), sizes.tolist(), strict=True)):
        when = {header: column[category] for header, column in log.contexts.columns.items()}
        rules.append(Rule(when, log.labels[action], stages, regret=None))
    return rules


def _cautions(evaluator: Evaluator, values: list[PolicyValue]) -> list[str]:
    """Says what the estimates assume of the propensities, or that the log contradicts them."""
    log = evaluator.log
    if not log.has_propensities:
        columns = " and ".join(log.contexts.columns)
        rows = f"the rows with the same {columns}" if columns else "the rows"
        condition = f"nothing but {columns}" if columns else "nothing"
        return [
            f"with no --propensity, each action's is taken to be its share of {rows}. That assumes that the choices "
            f"depended on {condition} that also bears on the outcome, not even the date. If they did, the estimates "
            "are biased, and the intervals do not show it: name those columns with --by"
        ]

    too_common = []
    for index, value in enumerate(values):
        if not value.refusal and evaluator.has_excess_weight(index):
            too_common.append(format_label(log.labels[index]))
    if not too_common:
        return []
    return [
        f"the log has {comma_list(too_common)} more often than the propensities can explain, so the estimates may be "
        "biased; check that each is the probability of its row's action, and that no rows were filtered out"
    ]
