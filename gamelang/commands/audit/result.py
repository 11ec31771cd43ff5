"""The result of `audit`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gamelang.commands.shared.json_values import fields_as_json
from gamelang.model.game import Label
from gamelang.play.matches.estimate import Estimate


@dataclass(frozen=True)
class Amount:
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
class Rule:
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
class Counterfactual:
    """What a learner would have earned. The intervals are over its own draws and chance, for this one log.

    Attributes:
        learner: The learner's name.
        basis: "replay" if it met the log's states and opposing actions. "model" if its actions would have changed the
            states, so that it was simulated on the spec.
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
class Audit:
    """What a log earned, and what other play would have earned.

    If the log has no choices, then `learners`, `running` and `gains` compare with the best fixed action instead.

    Attributes:
        log: The log's name.
        stages: Its number of rows.
        per: What a mean is taken over: "stage", "unit of time" or "episode".
        time: How many of those the log has.
        costs: Whether the log has costs, of which the rewards here are the negatives.
        by: The columns, or the classifier, on which `policy` depends.
        reward: What the log earned, or None if it has no choices.
        would_earn: What each baseline would have earned: `bayes`, `categories`, `clairvoyant`, and any others that
            were asked for.
        regret: The regret against each of those. It is empty if the log has no choices.
        fixed: The best action in each state, which is the policy of `bayes`.
        policy: The best action in each state and category, which is the policy of `categories`.
        learners: What each learner would have earned.
        notes: Cautions on how to read the numbers.
        steps: The stages at which the plot has a point.
        running: For each of the three policies, its total regret so far at `steps`.
        gains: For each learner, its mean total gain so far at `steps`.
    """

    log: str
    stages: int
    per: str
    time: float
    costs: bool
    by: list[str]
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
