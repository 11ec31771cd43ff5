"""Regret against the best expert: what its advice would have earned in the states and against the actions that came."""

from collections.abc import Mapping

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.advice import Experts
from gamelang.play.engine.block import Block
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import Calls, Composite, Stage
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.support.errors import UsageError
from gamelang.support.jit import F1, F2, F3, I1, U1, routine


class BestExpert(Baseline):
    """Of a countable family, those count that have joined by then, each over the whole run."""

    def __init__(self, name: str, context: Context) -> None:
        if context.experts is None:
            raise UsageError("the baseline `experts` needs --experts")
        self.name, self.experts, self.horizon = name, context.experts, context.game.horizon or 1
        self.game = context.scored
        self.bytes_per_run = self.experts.bytes_per_run + 16 * len(self.experts.names)

    def bind(self, block: Block) -> Observer:
        return _Scores(block.stage, self.game, self.experts)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["rate"] * self.horizon - played.earned)}


class _Scores(Composite, Observer):
    def __init__(self, stage: Stage, game: Game, experts: Experts) -> None:
        self._stage, self._experts, panel = stage, experts, experts.bind(stage)
        quantities = [game.reward, *filter(None, [game.duration])]
        self._sums = np.zeros((len(quantities), len(stage), len(experts.names)))
        where = stage.state, stage.actions[1], game.dynamics.cell_start, game.dynamics.rows, game.dynamics.columns
        scoring = [
            _score(*where, quantity.mean, panel.advice, sums)
            for quantity, sums in zip(quantities, self._sums, strict=True)
        ]

        self.parts = [Calls(after=scoring), panel]

    def read(self) -> Readings:
        reward, *duration = self._sums[:, :, : self._experts.in_use(self._stage.time - 1)]
        return {"rate": (reward / (duration[0] if duration else self._stage.time)).max(axis=1)}


@routine
def _score(state: U1, other: U1, cell_start: I1, rows: I1, columns: I1, values: F1, advice: F3, sums: F2) -> None:
    for run in range(len(state)):
        here, row = state[run], min(run, len(advice) - 1)
        for action in range(rows[here]):
            value = values[cell_start[here] + action * columns[here] + np.int64(other[run])]
            for expert in range(sums.shape[1]):
                sums[run, expert] += advice[row, expert, action] * value
