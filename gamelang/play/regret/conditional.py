"""Regret against the best policy in hindsight that may depend on the state and on a *context*.

A context is a number that each stage has, such as P1's own action (swap regret) or P2's last k actions. The states and
contexts that occurred are taken as given. With durations, the best policy has the best ratio of reward to time.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import Composite, Participant, Stage
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.tally import Counts, Tally, state_action_keys, tally_bytes
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.jit import F1, F2, I1, U1, ByRun, routine

_MOST_KEYS = 2**62
_TYPICAL_CATEGORY_KEYS = 1024  # for the estimate of memory; a tally that grows further checks the limit itself


@dataclass(frozen=True)
class Contexts:
    """The contexts of a block of runs.

    Attributes:
        number: uint64 [run], each run's context. It is read just after the stage is played.
        participants: Those who keep `number` up to date. Their `after` calls are made once it has been read.
    """

    number: np.ndarray
    participants: Sequence[Participant] = ()


class Hindsight(NamedTuple):
    """The best policy of each run. A *group* is a run, a context and a state that occurred together."""

    rate: np.ndarray  # [run]: the policy's reward per stage, or per unit of time
    context: np.ndarray  # [group]
    state: np.ndarray  # [group]
    stages: np.ndarray  # [group]: how often it occurred
    action: np.ndarray  # [group]: the best action there
    reward: np.ndarray  # [group]: the total that the action would have earned


class Conditional(Baseline):
    """The best action in each state and context. This class has a single context, which gives the Bayes envelope."""

    def __init__(self, name: str, context: Context, contexts: int = 1) -> None:
        """`contexts` is the number of possible contexts."""
        self.name = name
        self.game = context.scored
        self.state_of_state_action = group_of_items(self.game.dynamics.column_start)
        self.keys = min(contexts * len(self.state_of_state_action), _MOST_KEYS)
        self.bytes_per_run = tally_bytes(self.keys, context.stages)

    def contexts(self, stage: Stage) -> Contexts:
        """Returns the contexts of a block of runs. Subclasses override it."""
        return Contexts(np.zeros(len(stage), np.uint64))

    def bind(self, block: Block) -> Observer:
        return _ContextCounts(block.stage, self)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["rate"] * (self.game.horizon or 1) - played.earned)}


class ByCategory(Conditional):
    """The baseline `categories`, whose context is the category that the classifier gives the stage."""

    def __init__(self, name: str, context: Context) -> None:
        if context.classifier is None:
            raise UsageError("the baseline `categories` needs --classifier")
        super().__init__(name, context, context.classifier.most_categories(context.stages))
        self._classifier = context.classifier
        self.bytes_per_run = tally_bytes(self.keys, _TYPICAL_CATEGORY_KEYS) + context.classifier.bytes_per_run

    def contexts(self, stage: Stage) -> Contexts:
        categories = self._classifier.bind(stage)
        return Contexts(categories.category, [categories])


class Swap(Conditional):
    """The baseline `swap`, which replaces each of P1's actions, wherever it was played in a state, by the best one."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context, context.game.actions[0].width)

    def contexts(self, stage: Stage) -> Contexts:
        return Contexts(stage.actions[0])


class Clairvoyant(Conditional):
    """The baseline `clairvoyant`, which knows P2's action in advance, but not the draws of chance."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context, context.game.actions[1].width)

    def contexts(self, stage: Stage) -> Contexts:
        return Contexts(stage.actions[1])


class Order(Conditional):
    """The baseline `order(k)`, whose context is P2's last k actions, or all of them while there are fewer."""

    def __init__(self, name: str, context: Context) -> None:
        game = context.game
        order = int(re.sub(r"\D", "", name))
        self._labels = len(game.actions[1].labels)

        bits_per_action = np.log2(max(self._labels, 2))
        most_bits = (_MOST_KEYS // int(game.dynamics.column_start[-1])).bit_length() - 2
        if order * bits_per_action > most_bits:
            longest = int(most_bits / bits_per_action)
            raise GamelangError(
                f"`{name}` has too many histories to number; in this game the order is at most {longest}"
            )

        self._full_histories = self._labels**order
        self._short_histories = sum(self._labels**length for length in range(order))
        super().__init__(f"order({order})", context, self._short_histories + self._full_histories)

    def contexts(self, stage: Stage) -> Contexts:
        recent = _RecentActions(stage, self._labels, self._short_histories, self._full_histories)
        return Contexts(recent.history, [recent])


class _RecentActions(Participant):
    """Keeps in `history` a number for P2's last few actions in each run."""

    state_fields = ("history",)

    def __init__(self, stage: Stage, labels: int, short: int, full: int) -> None:
        actions = stage.game.actions[1]
        menus = (actions.menu_of, actions.menus.ravel(), actions.width)
        self.history = np.zeros(len(stage), np.uint64)
        self.after = [_append_action(stage.state, stage.actions[1], *menus, labels, short, full, self.history)]


class _ContextCounts(Composite, Observer):
    """Counts each pair of a context and a state-action pair of P2, and reads the best policy's "rate"."""

    def __init__(self, stage: Stage, baseline: Conditional) -> None:
        self._runs = len(stage)
        self._baseline = baseline
        contexts = baseline.contexts(stage)
        state_action, key_calls = state_action_keys(stage, 1)
        key = np.zeros(len(stage), np.uint64)
        key_calls.append(_make_keys(contexts.number, len(baseline.state_of_state_action), state_action, key))
        self._tally = Tally(stage, key, baseline.keys, key_calls)
        self.parts = [self._tally, *contexts.participants]
        self._hindsight(runs=0)  # compiles before play is timed

    def read(self) -> Readings:
        return {"rate": self._hindsight(self._runs).rate}

    def _hindsight(self, runs: int) -> Hindsight:
        return hindsight(self._baseline.game, self._baseline.state_of_state_action, self._tally.counts(), runs)


def hindsight(game: Game, state_of_state_action: np.ndarray, counts: Counts, runs: int) -> Hindsight:
    """Finds each run's best action for every context and state that it met.

    Args:
        game: The game whose rewards are counted.
        state_of_state_action: The state of each of P2's state-action pairs.
        counts: What each run met. A key is `context * len(state_of_state_action) + state_action`.
        runs: The number of runs.
    """
    dynamics = game.dynamics
    context, state_action = np.divmod(counts.key, len(state_of_state_action))
    state = state_of_state_action[state_action]
    first_row_cell = dynamics.cell_start[state] + state_action - dynamics.column_start[state]

    changes = np.diff(counts.run, prepend=-1) | np.diff(context, prepend=-1) | np.diff(state, prepend=-1)
    first = np.flatnonzero(changes)
    groups = (np.append(first, len(state)), state[first], counts.run[first])
    rate, action, rewards = best_actions(game, first_row_cell, counts.times.astype(np.float64), *groups, runs)
    return Hindsight(rate, context[first], state[first], np.add.reduceat(counts.times, first), action, rewards)


def best_actions(
    game: Game,
    first_row_cell: np.ndarray,
    times: np.ndarray,
    group_start: np.ndarray,
    group_state: np.ndarray,
    group_run: np.ndarray,
    runs: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds the best action for each group of entries. An *entry* is an action of P2 that was met in a state.

    With durations, it maximises each run's ratio of total reward to total time by Dinkelbach's iteration.

    Args:
        game: The game whose rewards are counted.
        first_row_cell: int [entry], the entry's cell if P1 plays its first action.
        times: float [entry], how often it was met.
        group_start: int [group + 1], each group's first entry.
        group_state: int [group], the state of its entries.
        group_run: int [group], its run.
        runs: The number of runs.

    Returns:
        The fields `rate`, `action` and `reward` of `Hindsight`.
    """
    dynamics = game.dynamics
    groups = (group_start, first_row_cell, times, dynamics.rows[group_state], dynamics.columns[group_state])
    durations = np.empty(0) if game.duration is None else game.duration.mean
    action = np.zeros(len(group_state), np.int64)
    totals = np.zeros((2, len(group_state)))
    rewards, elapsed = totals
    rate = np.zeros(runs)
    best_rate = np.full(runs, -np.inf)
    while True:
        _best_actions(*groups, game.reward.mean, durations, rate[group_run], action, totals)()
        rate = np.bincount(group_run, rewards, runs) / np.bincount(group_run, elapsed, runs)
        has_converged = game.duration is None or (rate <= best_rate).all()
        best_rate = np.maximum(rate, best_rate)
        if has_converged:
            return best_rate, action, rewards
        rate = best_rate


@routine
def _best_actions(
    group_start: I1,
    first_row_cell: I1,
    count: F1,
    rows: I1,
    columns: I1,
    reward: F1,
    duration: F1,
    rate: F1,
    best: I1,
    totals: F2,
) -> None:
    """Writes each group's action with the greatest reward − rate × time to `best`, and those two totals to `totals`."""
    for group in range(len(best)):
        most = -np.inf
        for action in range(rows[group]):
            earned = 0.0
            time = 0.0
            for entry in range(group_start[group], group_start[group + 1]):
                cell = np.uint64(first_row_cell[entry] + action * columns[group])
                earned += count[entry] * reward[cell]
                time += count[entry] * (duration[cell] if len(duration) else 1.0)
            advantage = earned - rate[group] * time
            if advantage > most:
                most = advantage
                best[group] = action
                totals[0, group] = earned
                totals[1, group] = time


@routine
def _make_keys(context: ByRun[U1], state_actions: int, state_action: ByRun[U1], key: ByRun[U1]) -> None:
    for run in range(len(key)):
        key[run] = context[run] * np.uint64(state_actions) + state_action[run]


@routine
def _append_action(
    state: ByRun[U1],
    action: ByRun[U1],
    menu_of: I1,
    menus: I1,
    width: int,
    labels: int,
    short: int,
    full: int,
    history: ByRun[U1],
) -> None:
    """Appends P2's action to each run's history.

    Histories are numbered as the nodes of a tree, level by level: first the `short` ones, and then the `full` ones on
    the last level, where the oldest action drops out.
    """
    for run in range(len(history)):
        label = menus[menu_of[state[run]] * width + np.int64(action[run])]
        old = np.int64(history[run])
        if old < short:
            history[run] = old * labels + label + 1
        else:
            history[run] = short + ((old - short) * labels + label) % full
