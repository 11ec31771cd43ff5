"""Regret against the best expert: what its advice would have earned against the states and actions that occurred."""

from collections.abc import Mapping

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.advice import Experts
from gamelang.play.engine.block import Block
from gamelang.play.engine.expected import against_mixed_action
from gamelang.play.engine.match import Observer
from gamelang.play.engine.stage import Calls, Composite
from gamelang.play.regret.baseline import Baseline, Bounds, Context, Played, Readings
from gamelang.support.errors import UsageError
from gamelang.support.jit import F1, F2, F3, I1, U1, ByRun, routine


class BestExpert(Baseline):
    """The baseline `experts`.

    In a countable family, the experts that have joined by a stop compete, and each is scored over the whole run.
    """

    def __init__(self, name: str, context: Context) -> None:
        if context.experts is None:
            raise UsageError("the baseline `experts` needs --experts")
        self.name = name
        self.experts = context.experts
        self.horizon = context.game.horizon or 1
        self.game = context.scored
        self.mixed = context.mixed
        self.bytes_per_run = self.experts.bytes_per_run + 16 * len(self.experts.names)

    def bind(self, block: Block) -> Observer:
        return _ExpertTotals(block, self.game, self.experts, self.mixed)

    def regrets(self, readings: Readings, played: Played) -> Mapping[str, Bounds]:
        return {self.name: Bounds.exact(readings["rate"] * self.horizon - played.earned)}


class _ExpertTotals(Composite, Observer):
    """Adds up each expert's expected reward and, if the game has them, its expected durations."""

    state_fields = ("_totals",)

    def __init__(self, block: Block, game: Game, experts: Experts, mixed: bool) -> None:
        stage = block.stage
        self._stage = stage
        self._experts = experts
        advisers = experts.bind(stage)
        quantities = [game.reward, game.duration] if game.duration else [game.reward]
        self._totals = np.zeros((len(quantities), len(stage), len(experts.names)))

        layout = (game.dynamics.cell_start, game.dynamics.rows, game.dynamics.columns)
        scoring = []
        for quantity, totals in zip(quantities, self._totals, strict=True):
            if mixed:
                means = np.zeros((len(stage), game.actions[0].width))
                scoring.append(against_mixed_action(block.players[1], quantity.mean, means))
                scoring.append(_score_means(means, advisers.advice, totals))
            else:
                scoring.append(_score(stage.state, stage.actions[1], *layout, quantity.mean, advisers.advice, totals))
        self.parts = [Calls(after=scoring), advisers]

    def read(self) -> Readings:
        joined = self._experts.in_use(self._stage.time - 1)
        reward, *duration = self._totals[:, :, :joined]
        time = duration[0] if duration else self._stage.time
        return {"rate": (reward / time).max(axis=1)}


@routine
def _score(
    state: ByRun[U1],
    other: ByRun[U1],
    cell_start: I1,
    rows: I1,
    columns: I1,
    values: F1,
    advice: ByRun[F3],
    totals: ByRun[F2],
) -> None:
    """Adds to `totals[run, expert]` the mean of `values` under the expert's advice, against P2's action."""
    for run in range(len(state)):
        here = state[run]
        row = min(run, len(advice) - 1)  # advice that is the same in all runs has one row
        for action in range(rows[here]):
            value = values[cell_start[here] + action * columns[here] + np.int64(other[run])]
            for expert in range(totals.shape[1]):
                totals[run, expert] += advice[row, expert, action] * value


@routine
def _score_means(means: ByRun[F2], advice: ByRun[F3], totals: ByRun[F2]) -> None:
    """Does what `_score` does, given `means[run, action]` against P2's mixed action."""
    for run in range(len(means)):
        row = min(run, len(advice) - 1)
        for action in range(means.shape[1]):
            for expert in range(totals.shape[1]):
                totals[run, expert] += advice[row, expert, action] * means[run, action]
