"""Regret against the best policy in hindsight that may depend on the state and on a *context*.

The states and contexts that play met are taken as given. With durations, the best is the best ratio of the totals.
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
from gamelang.play.engine.stage import Calls, Composite, Participant, Stage
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.tally import Counts, Tally, column_slots, tally_bytes
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.jit import F1, F2, I1, U1, routine

_MOST_KEYS = 2**62


@dataclass(frozen=True)
class Contexts:
    """`number` holds each run's context once the participants have made their calls `before` a stage is played."""

    number: np.ndarray
    participants: Sequence[Participant] = ()


class Hindsight(NamedTuple):
    """The best policy of each run. Past `rate`, each array has an entry for each run, context and state that met."""

    rate: np.ndarray  # [run]: reward per stage, or per unit of time
    context: np.ndarray
    state: np.ndarray
    stages: np.ndarray
    action: np.ndarray
    reward: np.ndarray  # the total that the action would have earned


class Conditional(Baseline):
    """With no context, this is the Bayes envelope."""

    def __init__(self, name: str, context: Context, contexts: int = 1) -> None:
        self.name, self.game = name, context.scored
        self.state_of_state_action = group_of_items(self.game.dynamics.column_start)
        self.keys = min(contexts * len(self.state_of_state_action), _MOST_KEYS)
        self.bytes_per_run = tally_bytes(self.keys, context.stages)

    def contexts(self, stage: Stage) -> Contexts:
        return Contexts(np.zeros(len(stage), np.uint64))

    def bind(self, block: Block) -> "ConditionalCounts":
        return ConditionalCounts(block.stage, self)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["rate"] * (self.game.horizon or 1) - played.earned)}


class ByCategory(Conditional):
    def __init__(self, name: str, context: Context) -> None:
        if context.classifier is None:
            raise UsageError("the baseline `categories` needs --classifier")
        super().__init__(name, context, context.classifier.most_categories(context.stages))
        self._classifier = context.classifier
        self.bytes_per_run = tally_bytes(self.keys, 1024) + context.classifier.bytes_per_run

    def contexts(self, stage: Stage) -> Contexts:
        categories = self._classifier.bind(stage)
        return Contexts(categories.category, [categories])


class Swap(Conditional):
    """Each of P1's actions is replaced, wherever it was played in a state, by the best other one."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context, context.game.actions[0].width)

    def contexts(self, stage: Stage) -> Contexts:
        return Contexts(stage.actions[0])


class Clairvoyant(Conditional):
    """It knows P2's action, though not how chance will fall."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context, context.game.actions[1].width)

    def contexts(self, stage: Stage) -> Contexts:
        return Contexts(stage.actions[1])


class Order(Conditional):
    """It knows P2's last k actions, or all of them while there are fewer."""

    def __init__(self, name: str, context: Context) -> None:
        order, game = int(re.sub(r"\D", "", name)), context.game
        self._base = len(game.actions[1].labels)
        most = (_MOST_KEYS // int(game.dynamics.column_start[-1])).bit_length() - 2
        if order * np.log2(max(self._base, 2)) > most:
            longest = int(most / np.log2(max(self._base, 2)))
            raise GamelangError(
                f"`{name}` has too many histories to number; in this game the order is at most {longest}"
            )
        self._whole = self._base**order
        self._shorter = sum(self._base**length for length in range(order))
        super().__init__(f"order({order})", context, self._shorter + self._whole)

    def contexts(self, stage: Stage) -> Contexts:
        actions, number = stage.game.actions[1], np.zeros(len(stage), np.uint64)
        menus = actions.menu_of, actions.menus.ravel(), actions.width
        shift = _shift_in(stage.state, stage.actions[1], *menus, self._base, self._shorter, self._whole, number)
        return Contexts(number, [Calls(after=[shift])])


class ConditionalCounts(Composite, Observer):
    def __init__(self, stage: Stage, baseline: Conditional) -> None:
        self._stage, self._baseline, contexts = stage, baseline, baseline.contexts(stage)
        (slots, keying), key = column_slots(stage), np.zeros(len(stage), np.uint64)
        keying.append(_join(contexts.number, len(baseline.state_of_state_action), slots, key))
        self._tally = Tally(stage, key, baseline.keys, keying)
        self.parts = [self._tally, *contexts.participants]
        hindsight(
            baseline.game, baseline.state_of_state_action, self._tally.counts(), 0
        )  # compiles before play is timed

    def best(self) -> Hindsight:
        return hindsight(
            self._baseline.game, self._baseline.state_of_state_action, self._tally.counts(), len(self._stage)
        )

    def read(self) -> Readings:
        return {"rate": self.best().rate}


def hindsight(game: Game, state_of_state_action: np.ndarray, counts: Counts, runs: int) -> Hindsight:
    """A key is `context * slots + P2's slot`. The best ratio comes from Dinkelbach's iteration."""
    dynamics, (context, slot) = game.dynamics, np.divmod(counts.key, len(state_of_state_action))
    state = state_of_state_action[slot]
    first = np.flatnonzero(np.diff(counts.run, prepend=-1) | np.diff(context, prepend=-1) | np.diff(state, prepend=-1))
    run, start, here = counts.run[first], np.append(first, len(slot)), state[first]
    top_cell = dynamics.cell_start[state] + slot - dynamics.column_start[state]
    entries = start, top_cell, counts.times, dynamics.rows[here], dynamics.columns[here]
    durations = np.empty(0) if game.duration is None else game.duration.mean
    rate, action, totals = np.zeros(runs), np.zeros(len(first), np.int64), np.zeros((2, len(first)))
    best = np.full(runs, -np.inf)
    while True:
        _best_actions(*entries, game.reward.mean, durations, rate[run], action, totals)()
        rate = np.bincount(run, totals[0], runs) / np.bincount(run, totals[1], runs)
        if game.duration is None or (rate <= best).all():
            stages = np.add.reduceat(counts.times, first)
            return Hindsight(np.maximum(rate, best), context[first], here, stages, action, totals[0])
        best = rate = np.maximum(rate, best)


@routine
def _best_actions(
    start: I1, top_cell: I1, count: I1, rows: I1, columns: I1, reward: F1, duration: F1, rate: F1, best: I1, totals: F2
) -> None:
    """For each group of entries, the action with the greatest reward − rate × duration, and those two totals."""
    for group in range(len(best)):
        most = -np.inf
        for action in range(rows[group]):
            earned = time = 0.0
            for entry in range(start[group], start[group + 1]):
                cell = np.uint64(top_cell[entry] + action * columns[group])
                earned += count[entry] * reward[cell]
                time += count[entry] * (duration[cell] if len(duration) else 1.0)
            if earned - rate[group] * time > most:
                most, best[group] = earned - rate[group] * time, action
                totals[0, group], totals[1, group] = earned, time


@routine
def _join(context: U1, slots: int, slot: U1, key: U1) -> None:
    for run in range(len(key)):
        key[run] = context[run] * np.uint64(slots) + slot[run]


@routine
def _shift_in(
    state: U1, action: U1, menu_of: I1, menus: I1, width: int, base: int, shorter: int, whole: int, history: U1
) -> None:
    """Histories are numbered as the nodes of a tree, level by level; on the last level the oldest action drops out."""
    for run in range(len(history)):
        label, old = menus[menu_of[state[run]] * width + np.int64(action[run])], np.int64(history[run])
        history[run] = old * base + label + 1 if old < shorter else shorter + ((old - shorter) * base + label) % whole
