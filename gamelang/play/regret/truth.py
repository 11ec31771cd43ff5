"""Regret against the best reply to P2's true mixed action in each stage: Definitions 2 and 5 of Noguchi (2001).

A *class* is the stages in which P2 used one mixed action in one state. Overall, regret is from the realised reward. In
a class, which may be small, it is from what P1's action earns against that mixed action on average.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.block import Block
from gamelang.play.engine.intrinsics import hash_combine
from gamelang.play.engine.match import Observer
from gamelang.play.engine.rules import executed_probability
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.play.regret.tally import EMPTY, place_of
from gamelang.solvers.structure import structure
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, F3, I1, I2, U1, routine

WORST_CLASS = "truth-worst-class"
_CLASSES_A_STATE, _MOST_CLASSES = 1024, 16_384
_LEAST_STAGES = 5  # a class that is met less often, like a program's opening move, says nothing about learning


class Truth(Baseline):
    needs_strategy = True

    def __init__(self, name: str, context: Context) -> None:
        game = context.game
        if structure(game).p1_affects_durations:
            raise GamelangError(
                f"`truth` needs a best reply in each stage, and there is none when {game.players[0]} affects the "
                "durations; use `calibration` or `best-response`"
            )
        self.name, self.noise = name, context.noise
        self.game = context.scored
        self.classes = min(_CLASSES_A_STATE << (game.states - 1).bit_length(), _MOST_CLASSES)
        self.bytes_per_run = 48 * self.classes

    def bind(self, block: Block) -> Observer:
        return _BestReplies(block, self.game, self.noise, self.classes)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        overall = {self.name: Bounds.exact(readings["best"] / played.time - played.earned)}
        if readings["full"].any():
            played.notes.append(
                f"{played.opponent.name} has more than {self.classes:,} classes, so the worst of them is not shown"
            )
            return overall
        return {**overall, WORST_CLASS: Bounds.exact(readings["worst"])}


class _BestReplies(Observer):
    def __init__(self, block: Block, game: Game, noise: float, classes: int) -> None:
        stage, opponent = block.stage, block.players[1]
        opponent.reveal()
        dynamics, runs, mixed = stage.game.dynamics, len(stage), opponent.probabilities
        self._classes, self._best, self._used = classes, np.zeros(runs), np.zeros(runs, np.int64)
        self._sums = np.zeros((2, runs, 2 * classes))  # the stages of each class, and its total shortfall
        shortfall, keys = np.zeros(runs), np.full((runs, 2 * classes), EMPTY)
        matrices = dynamics.cell_start, dynamics.rows, dynamics.columns, game.reward.mean
        self.after = [
            _reply(stage.state, stage.actions[0], mixed, noise, *matrices, self._best, shortfall),
            _classify(stage.state, mixed, shortfall, keys, self._used, self._sums),
        ]

    def read(self) -> Readings:
        stages, shortfall = self._sums
        counted = stages >= np.minimum(_LEAST_STAGES, stages.max(axis=1, keepdims=True))
        worst = np.divide(shortfall, stages, out=np.zeros_like(stages), where=counted).max(axis=1)
        return {"best": self._best.copy(), "worst": worst, "full": self._used > self._classes}


@routine
def _reply(
    state: U1, own: U1, mixed: F2, noise: float, cell_start: I1, rows: I1, columns: I1, reward: F1, best: F1, short: F1
) -> None:
    for run in range(len(state)):
        first, width = cell_start[state[run]], columns[state[run]]
        most = chosen = -np.inf
        for row in range(rows[state[run]]):
            earned = 0.0
            for column in range(width):
                share = executed_probability(mixed[run, column], width, noise)
                earned += share * reward[np.uint64(first + row * width + column)]
            most, chosen = max(most, earned), earned if row == np.int64(own[run]) else chosen
        best[run] += most
        short[run] = most - chosen


@routine
def _classify(state: U1, mixed: F2, shortfall: F1, keys: I2, used: I1, sums: F3) -> None:
    """A class is known by a 63-bit hash of the state and of the probabilities, to 12 decimals."""
    for run in range(len(state)):
        if 2 * used[run] <= keys.shape[1]:
            key = np.int64(state[run])
            for column in range(mixed.shape[1]):
                key = hash_combine(key, np.int64(mixed[run, column] * 1e12 + 0.5))
            key &= 2**63 - 1
            place = place_of(key, keys, run)
            used[run] += keys[run, place] == EMPTY
            keys[run, place] = key
            sums[0, run, place] += 1
            sums[1, run, place] += shortfall[run]
