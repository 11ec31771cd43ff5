"""Finds the best policy in hindsight for a log, by the method of the conditional baselines of `simulate`."""

from dataclasses import dataclass

import numpy as np

from gamelang.commands.audit.result import Rule
from gamelang.model.dynamics import group_starts
from gamelang.model.offset import without_offset
from gamelang.play.logs.contexts import Contexts
from gamelang.play.logs.grouping import Groups, number_keys
from gamelang.play.logs.logs import Log
from gamelang.play.regret.conditional import best_actions
from gamelang.support.jit import kernel


@dataclass(frozen=True, eq=False)
class Policy:
    """The best action for each group of rows. A group is the rows that share a category and a state.

    Attributes:
        groups: The groups.
        action: int [group], the best action, numbered within the state.
        regret: float [row], each row's regret against it.
    """

    groups: Groups
    action: np.ndarray
    regret: np.ndarray


def best_policy(log: Log, groups: Groups) -> Policy:
    """Finds the action for each group of rows that would have earned most against the logged actions of P2.

    With durations, the policy has the best ratio of reward to time, and the regret is what that rate would earn in
    the log's time, less what the log earned.
    """
    game = without_offset(log.game)
    state = log.state[groups.first_row]
    rate, action, _ = best_actions(game, *_entries(log, groups, state), state, np.zeros_like(state), runs=1)

    action_of_row = action[groups.of_row]
    regret = log.amounts_with(game.reward.mean, action_of_row)
    regret -= log.excess
    if game.duration:
        regret += rate[0] * (log.duration - log.amounts_with(game.duration.mean, action_of_row))
    return Policy(groups, action, regret)


def clairvoyant_regret(log: Log) -> np.ndarray:
    """Returns float [row], each row's regret against the best policy that may depend on P2's action."""
    game = without_offset(log.game)
    if game.duration:
        return best_policy(log, log.groups(log.actions[1])).regret
    regret = np.empty(len(log))
    with log.interpreted_if_short():
        _best_rewards(game.reward.mean, log.first_cell, log.state, game.dynamics.rows, game.dynamics.columns, regret)
    regret -= log.excess
    return regret


def rules_of(log: Log, policy: Policy, contexts: Contexts | None, has_choices: bool) -> list[Rule]:
    """Writes a policy in the user's own names, with a rule for each group of rows.

    Args:
        log: The log.
        policy: Its best policy.
        contexts: The categories on which it depends, if any.
        has_choices: Whether the log says what was chosen. Otherwise the rules have no regret.
    """
    game = log.game
    actions = game.actions[0]
    first_row = policy.groups.first_row
    states = log.state[first_row]
    assignments = {state: game.assignment(state) for state in set(states.tolist())}
    values = contexts.labels_in(first_row) if contexts else {}
    label_indices = actions.index(states, policy.action).tolist()
    stages = np.diff(policy.groups.start).tolist()
    regrets = np.bincount(policy.groups.of_row, policy.regret).tolist()

    rules = []
    for group, state in enumerate(states.tolist()):
        when = {header: column[group] for header, column in values.items()} | assignments[state]
        regret = regrets[group] if has_choices else None
        rules.append(Rule(when, actions.labels[label_indices[group]], stages[group], regret))
    return rules


def _entries(log: Log, groups: Groups, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts P2's actions in each group. Returns `first_row_cell`, `times` and `group_start` for `best_actions`."""
    width = log.game.actions[1].width
    if width >= len(log):  # hardly any two rows agree, so each is an entry
        return log.first_cell[groups.order], np.ones(len(log)), groups.start
    keys, _, times = number_keys(groups.of_row * width + log.actions[1])
    group, action = np.divmod(keys, width)
    return log.game.dynamics.cell_start[state[group]] + action, times.astype(float), group_starts(np.bincount(group))


@kernel
def _best_rewards(
    reward: np.ndarray,
    first_cell: np.ndarray,
    state: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    best: np.ndarray,
) -> None:
    for row in range(len(best)):
        most = -np.inf
        for action in range(rows[state[row]]):
            most = max(most, reward[np.uint64(first_cell[row] + action * columns[state[row]])])
        best[row] = most
