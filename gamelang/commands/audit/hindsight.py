"""Finds the best policy in hindsight for a log, by the method of the conditional baselines of `simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gamelang.commands.audit.result import Rule
from gamelang.model.dynamics import group_of_items
from gamelang.model.offset import without_offset
from gamelang.play.logs.logs import Log
from gamelang.play.regret.conditional import hindsight
from gamelang.play.regret.tally import Counts

_COUNTING_RANGE = 4  # keys up to so many times their number are counted, which is quicker than sorting them


@dataclass(frozen=True, eq=False)
class Policy:
    """The best action for each group of rows. A group is the rows that share a category and a state.

    Attributes:
        first_row: int [group], the group's first row in the log.
        stages: int [group], its number of rows.
        action: int [group], the best action, numbered within the state.
        regret: float [group], the total regret of its rows.
        running_regret: float [row], the total regret of the log up to and including each row.
    """

    first_row: np.ndarray
    stages: np.ndarray
    action: np.ndarray
    regret: np.ndarray
    running_regret: np.ndarray


def best_policy(log: Log, category: np.ndarray) -> Policy:
    """Finds the action for each category and state that would have earned most against the logged actions of P2.

    With durations, the policy maximizes the reward per unit of time, and the regret is what that rate would earn in
    the log's time, less what the log earned.

    Args:
        log: The log.
        category: int [row], what the policy may depend on, beside the state.
    """
    game = without_offset(log.game)
    dynamics = game.dynamics
    state_of_state_action = group_of_items(dynamics.column_start)

    # A key stands for a category and one of P2's state-action pairs.
    state_action = dynamics.column_start[log.state] + log.actions[1]
    keys, key_of_row, counts = _unique_with_counts(category * len(state_of_state_action) + state_action)
    run_of_key = np.zeros_like(keys)  # a log is one run
    best = hindsight(game, state_of_state_action, Counts(run_of_key, keys, counts), 1)

    # Sorted by key, the rows are also sorted by group, so a key's last row in that order tells its group.
    group_of_sorted_row = np.repeat(np.arange(len(best.stages)), best.stages)
    group_of_key = group_of_sorted_row[np.cumsum(counts) - 1]
    group = group_of_key[key_of_row]

    best_cell = log.cells_with(best.action[group])
    regret = game.reward.mean[best_cell] - log.excess
    if game.duration:
        regret += best.rate[0] * (log.duration - game.duration.mean[best_cell])

    first_row = np.full(len(best.action), len(log))
    np.minimum.at(first_row, group, np.arange(len(log)))
    return Policy(
        first_row=first_row,
        stages=best.stages,
        action=best.action,
        regret=np.bincount(group, regret),
        running_regret=np.cumsum(regret),
    )


def rules_of(log: Log, policy: Policy, columns: Mapping[str, np.ndarray], has_choices: bool) -> list[Rule]:
    """Writes a policy in the user's own names, with a rule for each group of rows.

    Args:
        log: The log.
        policy: Its best policy.
        columns: The columns that name the categories, each as object [row], by header.
        has_choices: Whether the log says what was chosen. Otherwise the rules have no regret.
    """
    game = log.game
    actions = game.actions[0]
    states = log.state[policy.first_row]
    assignments = {state: game.assignment(state) for state in set(states.tolist())}
    values = {header: column[policy.first_row].tolist() for header, column in columns.items()}
    label_indices = actions.index(states, policy.action).tolist()
    stages = policy.stages.tolist()
    regrets = policy.regret.tolist()

    rules = []
    for group, state in enumerate(states.tolist()):
        when = {header: column[group] for header, column in values.items()} | assignments[state]
        regret = regrets[group] if has_choices else None
        rules.append(Rule(when, actions.labels[label_indices[group]], stages[group], regret))
    return rules


def _unique_with_counts(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the distinct keys in order, the position of each row's key among them, and their counts."""
    if keys.max() > _COUNTING_RANGE * len(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(keys)
    is_present = counts > 0
    position = np.cumsum(is_present) - 1
    return np.flatnonzero(is_present), position[keys], counts[is_present]
