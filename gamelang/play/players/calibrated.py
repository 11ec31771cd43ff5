"""The best reply to a calibrated forecast (Mannor and Shimkin, 2006), with a forecaster for each state."""

from collections.abc import Mapping

import numpy as np

from gamelang.envelopes.core.units import Units
from gamelang.language.codegen.program import row_width
from gamelang.model.game import Game
from gamelang.model.rearrange import from_seat
from gamelang.play.engine import sampling
from gamelang.play.engine.stage import PAUSE, Player, PlayerFactory, Stage
from gamelang.play.players.forecaster import FORECAST, hedge, radius_for, record
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import check_learner
from gamelang.solvers.matrix import simplex_space
from gamelang.solvers.structure import structure
from gamelang.support import limits
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, F3, I1, I2, U1, Call, aligned, routine

_FIRST_ROWS = 16
_MADE, _VISITS, _MIXED = range(3)  # the columns of `counts`


class Calibrated(PlayerFactory):
    def __init__(self, name: str, game: Game, seat: int, setup: PlayerOptions) -> None:
        check_learner(name, game, seat, setup)
        own = from_seat(game, seat)[0]
        found = structure(own)
        if game.states > 1 and (found.p1_affects_transitions or found.p1_affects_durations):
            what = "transitions" if found.p1_affects_transitions else "durations"
            raise GamelangError(
                f"`{name}` replies to one stage at a time, which guarantees nothing in a game with several states "
                f"where {own.players[0]} affects the {what}; use `approach`"
            )
        self.name, self.seat, self.sees = name, seat, {"other": None, "state": None}
        self.dynamics, self.units, self.outcomes = own.dynamics, Units(own), own.actions[1].width
        self.bytes_per_run = 8 * game.states * _FIRST_ROWS * (FORECAST + 2 * self.outcomes)

    def bind(self, stage: Stage) -> Player:
        return _Forecasting(stage, self)


class _Forecasting(Player):
    """`tables`, `counts` and `chances` have a row for each state of each run."""

    def __init__(self, stage: Stage, entrant: Calibrated) -> None:
        super().__init__(stage, entrant.seat)
        self.entrant, most, columns = entrant, entrant.outcomes, entrant.dynamics.columns[:, None]
        first = np.zeros((stage.game.states, _FIRST_ROWS, FORECAST + 2 * most))
        first[:, 0, FORECAST:] = (np.arange(2 * most) < columns) / columns
        self.tables = np.tile(first, (len(stage), 1, 1))
        self.counts = np.zeros((len(self.tables), _MIXED + most + 2), np.int64)
        self.counts[:, _MADE], self.counts[:, _MIXED + 1] = 1, -1
        self.chances = np.ones((len(self.tables), most + 1))
        # This stage's mixture of forecasts, the best reply to each, and the one drawn.
        self.offered = aligned((len(stage), row_width(most + 1)))
        self.replies, self.drawn = np.zeros(self.offered.shape, np.int64), aligned(len(stage), np.uint64)
        self._wire()

    def _wire(self) -> None:
        stage, dynamics, units, most = self.stage, self.entrant.dynamics, self.entrant.units, self.entrant.outcomes
        held = stage.state, dynamics.columns, self.tables, self.counts, self.chances
        game = dynamics.cell_start, units.reward, units.duration
        scratch = np.empty(most), np.empty(most * (most + 1)), *simplex_space(most + 1, most)
        self.before = [_offer(*held, *game, self.offered, self.replies, self.probabilities)]
        self.after = [_learn(*held, self.drawn, stage.actions[1 - self.seat], stage.clock, *scratch)]

    def draw(self) -> list[Call]:
        stage = self.stage
        forecast = sampling.from_rows(stage.keys(f"action {self.seat}"), stage.clock, self.offered, self.drawn)
        return [forecast, _reply(self.replies, self.drawn, stage.actions[self.seat])]

    def prepare(self) -> None:
        if self.counts[:, _MADE].max() == self.tables.shape[1]:
            limits.require("bytes", 2 * self.tables.nbytes, f"the forecasts of `{self.entrant.name}` need {{}} bytes")
            self.tables = np.concatenate([self.tables, np.zeros_like(self.tables)], axis=1)
            self._wire()

    def metrics(self) -> Mapping[str, np.ndarray]:
        columns = np.tile(self.entrant.dynamics.columns, len(self.stage))[:, None, None]
        errors = self.tables[:, :, FORECAST:] * (np.arange(2 * self.entrant.outcomes) >= columns)
        # A running sum gives the same rounding however many rows the other runs have made the tables hold.
        totals = np.linalg.norm(errors, axis=2).reshape(len(self.stage), -1).cumsum(axis=1)[:, -1]
        return {"calibration": totals / max(self.stage.time, 1)}


@routine
def _offer(
    state: U1,
    columns: I1,
    tables: F3,
    counts: I2,
    chances: F2,
    cell_start: I1,
    reward: F1,
    duration: F1,
    offered: F2,
    replies: I2,
    probabilities: F2,
) -> None:
    for run in range(len(state)):
        here = np.int64(state[run])
        row, outcomes, first = run * len(columns) + here, columns[here], cell_start[here]
        for action in range(probabilities.shape[1]):
            probabilities[run, action] = 0.0
        for index in range(offered.shape[1]):
            offered[run, index] = 0.0
        for index in range(chances.shape[1]):
            forecast, best = counts[row, _MIXED + index], -np.inf
            if forecast < 0:
                break
            for action in range((cell_start[here + 1] - first) // outcomes):
                earned = time = 0.0
                for outcome in range(outcomes):
                    chance, cell = tables[row, forecast, FORECAST + outcome], first + action * outcomes + outcome
                    earned += chance * reward[cell]
                    time += chance * duration[cell]
                if earned / time > best:
                    replies[run, index], best = action, earned / time
            offered[run, index] = chances[row, index]
            probabilities[run, replies[run, index]] += chances[row, index]


@routine
def _reply(replies: I2, drawn: U1, action: U1) -> None:
    for run in range(len(action)):
        action[run] = replies[run, drawn[run]]


@routine
def _learn(
    state: U1,
    columns: I1,
    tables: F3,
    counts: I2,
    chances: F2,
    drawn: U1,
    other: U1,
    clock: I1,
    y: F1,
    gains: F1,
    tableau: F2,
    labels: I1,
) -> None:
    for run in range(len(state)):
        row, outcomes = run * len(columns) + np.int64(state[run]), columns[state[run]]
        counts[row, _VISITS] += 1
        table, made, mixed = tables[row], counts[row, _MADE], counts[row, _MIXED:]
        radius = radius_for(outcomes, made, counts[row, _VISITS])
        record(table[mixed[drawn[run]]], outcomes, int(other[run]), radius)
        counts[row, _MADE] = hedge(table, made, radius, mixed, chances[row], y[:outcomes], gains, tableau, labels)
        if counts[row, _MADE] == len(table):
            clock[PAUSE] = 1
