"""The results of `audit`: an `Audit`, a `BanditAudit` for a bandit log, or a `SeriesAudit` for one without P1."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.commands.shared.display import Result
from gamelang.commands.shared.json_values import fields_as_json
from gamelang.model.game import Label
from gamelang.play.logs.off_policy import PolicyValue
from gamelang.play.matches.estimate import Estimate, columns
from gamelang.support.reprs import Record

_CURVE_POINTS = 200


def running_totals(by_row: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Returns the sum of float [row] over the first so many rows, for each of `curve_steps`."""
    return np.cumsum(np.add.reduceat(by_row, np.append(0, steps[:-1])))


def curve_steps(rows: int) -> np.ndarray:
    """Returns the stages at which the plot of a log has a point. The last is the log's end."""
    return np.unique(np.linspace(0, rows, _CURVE_POINTS + 1).round().astype(int))[1:]


@dataclass(frozen=True)
class Amount(Record):
    """A reward or a regret over the whole log.

    Attributes:
        mean: The amount per stage, unit of time or episode.
        total: The sum over the log.
        error: The most by which `mean` can be off. It is 0 unless a baseline is only bracketed.
    """

    mean: float
    total: float
    error: float = 0.0


@dataclass(frozen=True)
class Rule(Record):
    """One line of a policy.

    Attributes:
        when: The values of the columns and state variables for which the line applies.
        action: The action that would have been best there.
        stages: How many stages of the log it covers.
        regret: The total regret over those stages, or None if the log has no choices.
    """

    when: dict[str, Label]
    action: Label
    stages: int
    regret: float | None


@dataclass(frozen=True)
class Counterfactual(Record):
    """What a learner would have earned. The intervals are over its own draws and chance, for this one log.

    Attributes:
        learner: The learner's name.
        basis: "replay" if it met the log's states and opposing actions. "backtest" if it met the log's opposing
            actions and exogenous variables, with states of its own. "model" if it was simulated on the spec.
        reward: Its mean reward.
        gain: Its mean reward less the log's.
        total_gain: The same over the whole log.
    """

    learner: str
    basis: str
    reward: Estimate
    gain: Estimate
    total_gain: Estimate


@dataclass(frozen=True)
class Audit(Result):
    """What a log earned, and what other play would have earned.

    If the log has no choices, then every gain is over the best fixed action in hindsight instead.

    Attributes:
        log: The log's name.
        stages: Its number of rows.
        per: What a mean is taken over: "stage", "unit of time" or "episode".
        time: How many of those the log has.
        costs: Whether the log has costs, of which the rewards here are the negatives.
        by: The columns, or the classifier, on which `policy` depends.
        out_of_sample: The mean gain over the log of the best policy as learned from earlier rows only. With the basis
            "model", it is None for a very short log, or with the baseline `none`.
        out_of_sample_fixed: The same for a policy that may not depend on `by`.
        context_gain: The first less the second, or None without `by`.
        basis: "replay" if those policies were scored on the log's rows. "model" if P1 affects the transitions, so that
            one policy, which ignores `by`, was scored on the spec.
        reward: What the log earned, or None if it has no choices.
        would_earn: What each baseline would have earned: `bayes`, `categories`, `clairvoyant`, and any others that
            were asked for.
        regret: The regret against each of those. It is empty if the log has no choices.
        fixed: The best action in each state, which is the policy of `bayes`.
        policy: The best action in each state and category, which is the policy of `categories`.
        learners: What each learner would have earned. If a family is among them, the best come first.
        notes: Cautions on how to read the numbers.
        steps: The stages at which the plot has a point.
        running: The total gain so far at `steps`, of the three policies in hindsight and of `out_of_sample`.
        gains: For each learner, its mean total gain so far at `steps`.
    """

    log: str
    stages: int
    per: str
    time: float
    costs: bool
    by: list[str]
    out_of_sample: Estimate | None
    out_of_sample_fixed: Estimate | None
    context_gain: Estimate | None
    basis: str
    reward: Amount | None
    would_earn: dict[str, Amount]
    regret: dict[str, Amount]
    fixed: list[Rule]
    policy: list[Rule]
    learners: list[Counterfactual]
    notes: list[str]
    steps: list[int] = field(repr=False)
    running: dict[str, np.ndarray] = field(repr=False, compare=False)
    gains: list[np.ndarray] = field(repr=False, compare=False)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each line of the best conditional policy."""
        return [
            {**rule.when, "best_action": rule.action, "stages": rule.stages, "regret": rule.regret}
            for rule in self.policy
        ]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["steps", "running", "gains"])


@dataclass(frozen=True)
class BanditAudit(Result):
    """Estimates of what other play would have earned, from a log that has only the chosen actions' rewards.

    Attributes:
        log: The log's name.
        stages: Its number of rows.
        costs: Whether the log has costs, of which the rewards here are the negatives.
        by: The columns on which `learned` and `policy` depend.
        propensities: "logged" or "estimated".
        out_of_sample: The gain per stage of `learned` over the log, or None if the log supports no estimate.
        out_of_sample_fixed: The same for `learned_fixed`.
        context_gain: The first less the second, or None without `by` or without either.
        reward: What the log earned.
        actions: The value of always playing each action, by its label.
        learned_fixed: The value of playing, in each row, the action that did best in earlier rows.
        learned: The same, by the earlier rows of the row's category.
        policy: The action that `learned` would take next in each category, having seen the whole log.
        notes: Cautions on how to read the numbers.
        steps: The stages at which the plot has a point.
        running: The total gain of `learned` so far at `steps`, or None if the log supports no estimate.
    """

    log: str
    stages: int
    costs: bool
    by: list[str]
    propensities: str
    out_of_sample: Estimate | None
    out_of_sample_fixed: Estimate | None
    context_gain: Estimate | None
    reward: Amount
    actions: dict[Label, PolicyValue]
    learned_fixed: PolicyValue
    learned: PolicyValue
    policy: list[Rule]
    notes: list[str]
    steps: list[int] = field(repr=False)
    running: np.ndarray | None = field(repr=False, compare=False)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row of estimates for each action, and then for each learned policy."""
        policies: list[tuple[str, Label | None, PolicyValue]]
        policies = [("always", label, value) for label, value in self.actions.items()]
        if self.by:
            policies.append(("learned_fixed", None, self.learned_fixed))
        policies.append(("learned", None, self.learned))

        rows = []
        for policy, action, value in policies:
            names = ("doubly_robust", "self_normalised", "inverse_propensity", "gain")
            estimates = columns({name: getattr(value, name) for name in names})
            support = {name: getattr(value, name) for name in ("stages", "effective_sample_size", "refusal")}
            rows.append({"policy": policy, "action": action, **estimates, **support})
        return rows

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["steps", "running"])


@dataclass(frozen=True)
class Earnings(Record):
    """A learner's mean and total reward against a series. The intervals are over its own draws and chance."""

    learner: str
    reward: Estimate
    total_reward: Estimate


@dataclass(frozen=True)
class SeriesAudit(Result):
    """What learners would have earned, from a log that does not have P1's play.

    Attributes:
        log: The log's name.
        stages: Its number of rows.
        per: What a mean is taken over: "stage", "unit of time" or "episode".
        replayed: The names of the player and the variables whose values came from the log.
        learners: What each learner would have earned. If a family is among them, the best come first.
        notes: Cautions on how to read the numbers.
        steps: The stages at which the plot has a point.
        running: For each learner, its mean total reward so far at `steps`.
    """

    log: str
    stages: int
    per: str
    replayed: list[str]
    learners: list[Earnings]
    notes: list[str]
    steps: list[int] = field(repr=False)
    running: list[np.ndarray] = field(repr=False, compare=False)

    def table(self) -> list[dict[str, Any]]:
        """Returns a row for each learner."""
        return [
            {"learner": each.learner, **columns({"reward": each.reward, "total_reward": each.total_reward})}
            for each in self.learners
        ]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        return fields_as_json(self, without=["steps", "running"])
