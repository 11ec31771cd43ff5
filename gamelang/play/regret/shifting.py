"""Shifting regret (Herbster and Warmuth, 1998): against the best sequence of actions that switches at most k times.

A switch changes the action for one state, so with no switch the baseline is `bayes`. Each state has a table, by action
and number of switches, of the most that a sequence which ends in that action has earned there. A stage updates the
table of its state. When the figure is read, the k switches are shared out among the states.
"""

import re
from collections.abc import Mapping

import numpy as np

from gamelang.play.engine.block import Block
from gamelang.play.engine.expected import Matrices
from gamelang.play.engine.match import Observer
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.conditional import Clairvoyant
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, F3, I1, U1, routine


def shifting(name: str, context: Context) -> Baseline:
    """Returns the baseline `shifting(k)`. With a switch for every drawn action it is the cheaper `clairvoyant`."""
    if context.game.duration:
        raise GamelangError(f"`{name}` adds up rewards stage by stage, so it does not apply where there are durations")
    switches = int(re.sub(r"\D", "", name))
    if switches >= context.stages - 1 and not context.mixed:
        return Clairvoyant(f"shifting({switches})", context)
    return Shifting(switches, context)


class Shifting(Baseline):
    """The best sequence of actions with at most so many switches."""

    def __init__(self, switches: int, context: Context) -> None:
        self.name = f"shifting({switches})"
        self.game = context.scored
        self.mixed = context.mixed
        self.switches = min(switches, context.stages)
        self.bytes_per_run = 8 * (self.switches + 1) * int(self.game.dynamics.row_start[-1])

    def bind(self, block: Block) -> Observer:
        return _BestSequences(block, self)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["total"] / played.time - played.earned)}


class _BestSequences(Observer):
    state_fields = ("_best",)

    def __init__(self, block: Block, baseline: Shifting) -> None:
        stage = block.stage
        game = baseline.game
        self._row_start = game.dynamics.row_start
        self._best = np.zeros((len(stage), baseline.switches + 1, self._row_start[-1]))

        mixed = np.zeros((0, 0))
        if baseline.mixed:
            block.players[1].reveal()
            mixed = block.players[1].probabilities
        matrices = Matrices.of(game, game.reward.mean)
        rewards = np.zeros(game.actions[0].width)
        self.after = [_extend(stage.state, stage.actions[1], mixed, matrices, self._row_start, rewards, self._best)]

    def read(self) -> Readings:
        by_state = np.maximum.reduceat(self._best, self._row_start[:-1], axis=2)
        totals = np.ascontiguousarray(by_state[:, :, 0])
        if by_state.shape[2] > 1:
            _share_switches(by_state, totals)()
        return {"total": totals[:, -1]}


@routine
def _extend(state: U1, other: U1, mixed: F2, matrices: Matrices, row_start: I1, rewards: F1, best: F3) -> None:
    """Adds a stage to `best[run, switches, state-action pair]`. P2's `mixed` actions count, if they are given."""
    for run in range(len(state)):
        here = state[run]
        rows = matrices.rows[here]
        columns = matrices.columns[here]
        for row in range(rows):
            cell = matrices.cell_start[here] + row * columns
            if len(mixed):
                rewards[row] = 0.0
                for column in range(columns):
                    rewards[row] += mixed[run, column] * matrices.values[np.uint64(cell + column)]
            else:
                rewards[row] = matrices.values[np.uint64(cell) + other[run]]

        before_switch = -np.inf  # the most that one switch fewer had earned before this stage
        for switches in range(best.shape[1]):
            most = -np.inf
            for row in range(rows):
                pair = np.uint64(row_start[here] + row)
                earned = best[run, switches, pair]
                most = max(most, earned)
                best[run, switches, pair] = max(earned, before_switch) + rewards[row]
            before_switch = most


@routine
def _share_switches(by_state: F3, totals: F2) -> None:
    """Adds each later state to `totals[run, switches]`, which starts as the first state's, as in a knapsack problem."""
    for run in range(len(totals)):
        for state in range(1, by_state.shape[2]):
            for switches in range(totals.shape[1] - 1, -1, -1):
                most = -np.inf
                for spent in range(switches + 1):
                    most = max(most, totals[run, switches - spent] + by_state[run, spent, state])
                totals[run, switches] = most
