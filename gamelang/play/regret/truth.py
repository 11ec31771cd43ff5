"""Regret against the best response to P2's true mixed action in each stage: Definitions 2 and 5 of Noguchi (2001).

A *class* is the set of stages in which P2 used one mixed action in one state. The overall regret is measured from the
realised reward. The regret in a class, which may be small, is measured from what P1's actions earn on average against
that mixed action.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.hash_table import KEY, VALUE, HashTables, find_place
from gamelang.play.engine.intrinsics import hash_combine
from gamelang.play.engine.match import Observer
from gamelang.play.engine.rules import executed_probability
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.solvers.structure import structure
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, I1, I3, U1, routine

WORST_CLASS = "truth-worst-class"
_CLASSES_PER_STATE = 1024
_MOST_CLASSES = 16_384
_BYTES_PER_CLASS = 48  # two places, each with a key, a count and a sum
_LEAST_STAGES = 5  # a class that is met less often, like a program's opening move, says nothing about learning


class Truth(Baseline):
    """The baseline `truth`. It gives the overall regret, and the regret in the worst class."""

    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        game = context.game
        if structure(game).p1_affects_durations:
            raise GamelangError(
                f"`truth` needs a best reply in each stage, and there is none when {game.players[0]} affects the "
                "durations; use `calibration` or `best-response`"
            )
        self.name = name
        self.noise = context.noise
        self.game = context.scored
        # The hash table's size must be a power of two.
        self.classes = min(_CLASSES_PER_STATE << (game.states - 1).bit_length(), _MOST_CLASSES)
        self.bytes_per_run = _BYTES_PER_CLASS * self.classes

    def bind(self, block: Block) -> Observer:
        return _TruthObserver(block, self.game, self.noise, self.classes)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        regrets = {self.name: Bounds.exact(readings["best"] / played.time - played.earned)}
        if readings["full"].any():
            played.notes.append(
                f"{played.opponent.name} has more than {self.classes:,} classes, so the worst of them is not shown"
            )
        else:
            regrets[WORST_CLASS] = Bounds.exact(readings["worst"])
        return regrets


class _TruthObserver(Observer):
    """Adds up what the best responses earn and, in each class, how far P1's actions fall short of them."""

    state_fields = ("_best", "_stages_by_class", "_shortfall_by_class")

    def __init__(self, block: Block, game: Game, noise: float, most_classes: int) -> None:
        stage = block.stage
        runs = len(stage)
        opponent = block.players[1]
        opponent.reveal()

        self._most_classes = most_classes
        self._best = np.zeros(runs)
        tables = HashTables(runs, 2 * most_classes)
        self._stages_by_class = tables
        self._shortfall_by_class = np.zeros((runs, tables.places))

        shortfall = np.zeros(runs)
        dynamics = stage.game.dynamics
        matrices = (dynamics.cell_start, dynamics.rows, dynamics.columns, game.reward.mean)
        mixed = opponent.probabilities
        self.after = [
            _respond(stage.state, stage.actions[0], mixed, noise, *matrices, self._best, shortfall),
            _add_to_class(stage.state, mixed, shortfall, tables.entries, tables.used, self._shortfall_by_class),
        ]

    def read(self) -> Readings:
        stages = self._stages_by_class.entries[:, :, VALUE]
        counted = stages >= np.minimum(_LEAST_STAGES, stages.max(axis=1, keepdims=True))
        regrets = np.divide(self._shortfall_by_class, stages, out=np.zeros(stages.shape), where=counted)
        return {
            "best": self._best.copy(),
            "worst": regrets.max(axis=1),
            "full": self._stages_by_class.used > self._most_classes,
        }


@routine
def _respond(
    state: U1,
    action: U1,
    mixed: F2,
    noise: float,
    cell_start: I1,
    rows: I1,
    columns: I1,
    reward: F1,
    best_total: F1,
    shortfall: F1,
) -> None:
    """Adds the best response's expected reward to `best_total`, and writes how much less P1's action expects."""
    for run in range(len(state)):
        first = cell_start[state[run]]
        width = columns[state[run]]
        best = -np.inf
        chosen = -np.inf
        for row in range(rows[state[run]]):
            expected = 0.0
            for column in range(width):
                share = executed_probability(mixed[run, column], width, noise)
                expected += share * reward[np.uint64(first + row * width + column)]
            best = max(best, expected)
            chosen = expected if row == np.int64(action[run]) else chosen
        best_total[run] += best
        shortfall[run] = best - chosen


@routine
def _add_to_class(state: U1, mixed: F2, shortfall: F1, entries: I3, used: I1, shortfall_by_class: F2) -> None:
    """Counts the stage in its class, which is known by a hash of the state and of the probabilities to 12 decimals.

    A run whose table is more than half full stops counting.
    """
    for run in range(len(state)):
        if 2 * used[run] <= entries.shape[1]:
            key = np.int64(state[run])
            for column in range(mixed.shape[1]):
                key = hash_combine(key, np.int64(mixed[run, column] * 1e12 + 0.5))
            place = find_place(entries, run, key)
            if entries[run, place, VALUE] == 0:
                entries[run, place, KEY] = key
                used[run] += 1
            entries[run, place, VALUE] += 1
            shortfall_by_class[run, place] += shortfall[run]
