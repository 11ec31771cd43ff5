"""The learner `calibrated`: the best response to a calibrated forecast (Mannor and Shimkin, 2006).

Each state of each run has its own forecaster (see `forecaster.py`), whose outcomes are the opponent's actions there.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.envelopes.core.units import Units
from gamelang.language.codegen.program import row_width
from gamelang.model.game import Game
from gamelang.model.rearrange import from_seat
from gamelang.play.engine import sampling
from gamelang.play.engine.stage import PAUSE, Player, PlayerFactory, Stage
from gamelang.play.engine.state import State, require_within
from gamelang.play.players.forecaster import END, FORECAST, radius_for, record_outcome, update_mixture
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.planner import check_learner
from gamelang.solvers.matrix import simplex_space
from gamelang.solvers.structure import structure
from gamelang.support import limits
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, F3, I1, I2, U1, Call, aligned, routine

_FIRST_ROWS = 16  # of a table of forecasts

# The columns of a forecaster's `counts`.
_FORECASTS = 0  # the rows of its table that are in use
_VISITS = 1  # to its state
_SUPPORT = 2  # from here on, the rows in its mixture, and then END


class Calibrated(PlayerFactory):
    """The learner's factory.

    Attributes:
        dynamics: The game's dynamics, with the learner as P1.
        units: Its scaled rewards and durations.
        most_outcomes: The most actions that the opponent has in any state.

    Raises:
        GamelangError: If the learner has no guarantee in this game.
    """

    def __init__(self, name: str, game: Game, seat: int, options: PlayerOptions) -> None:
        check_learner(name, game, seat, options)
        own_game, _ = from_seat(game, seat)
        traits = structure(own_game)
        if game.states > 1 and (traits.p1_affects_transitions or traits.p1_affects_durations):
            what = "transitions" if traits.p1_affects_transitions else "durations"
            raise GamelangError(
                f"`{name}` replies to one stage at a time, which guarantees nothing in a game with several states "
                f"where {own_game.players[0]} affects the {what}; use `approach`"
            )

        self.name = name
        self.seat = seat
        self.sees = {"other": None, "state": None}
        self.dynamics = own_game.dynamics
        self.units = Units(own_game)
        self.most_outcomes = own_game.actions[1].width
        self.bytes_per_run = 8 * game.states * _FIRST_ROWS * (FORECAST + 2 * self.most_outcomes)

    def bind(self, stage: Stage) -> Player:
        return _CalibratedPlayer(stage, self)


class _CalibratedPlayer(Player):
    """Draws a forecast from the current state's mixture, and plays the best response to it.

    Attributes:
        tables: float64 [forecaster, row, column], the forecasts. A forecaster's index is run · states + state.
        counts: int64 [forecaster, column], with the columns _FORECASTS and so on.
        weights: float64 [forecaster, index], the probability of each row in the mixture's support.
        mixture: float64 [run, index], the weights of this stage's forecaster, padded for drawing.
        responses: int64 [run, index], the best response to each forecast in that mixture.
        drawn: uint64 [run], the index that was drawn.
    """

    state_fields = ("tables", "counts", "weights", "mixture", "responses", "drawn")

    def __init__(self, stage: Stage, factory: Calibrated) -> None:
        super().__init__(stage, factory.seat)
        self.factory = factory
        most_outcomes = factory.most_outcomes
        most_support = most_outcomes + 1

        # Each forecaster starts with one forecast, the uniform one, as its whole mixture.
        outcomes = factory.dynamics.columns[:, None]
        first_tables = np.zeros((stage.game.states, _FIRST_ROWS, FORECAST + 2 * most_outcomes))
        first_tables[:, 0, FORECAST:] = (np.arange(2 * most_outcomes) < outcomes) / outcomes
        self.tables = np.tile(first_tables, (len(stage), 1, 1))
        self.counts = np.zeros((len(self.tables), _SUPPORT + most_support + 1), np.int64)
        self.counts[:, _FORECASTS] = 1
        self.counts[:, _SUPPORT + 1] = END
        self.weights = np.ones((len(self.tables), most_support))

        self.mixture = aligned((len(stage), row_width(most_support)))
        self.responses = np.zeros(self.mixture.shape, np.int64)
        self.drawn = aligned(len(stage), np.uint64)
        self._build_calls()

    def _build_calls(self) -> None:
        stage = self.stage
        dynamics = self.factory.dynamics
        forecasters = (stage.state, dynamics.columns, self.tables, self.counts, self.weights)
        payoffs = (dynamics.cell_start, self.factory.units.reward, self.factory.units.duration)
        self.before = [_respond(*forecasters, *payoffs, self.mixture, self.responses, self.probabilities)]

        most = self.factory.most_outcomes
        scratch = (np.empty(most), np.empty(most * (most + 1)), *simplex_space(most + 1, most))
        self.after = [_learn(*forecasters, self.drawn, stage.actions[1 - self.seat], stage.clock, *scratch)]

    def draw(self) -> list[Call]:
        stage = self.stage
        return [
            sampling.from_rows(stage.keys(f"action {self.seat}"), stage.clock, self.mixture, self.drawn),
            _play_response(self.responses, self.drawn, stage.actions[self.seat]),
        ]

    def prepare(self) -> None:
        if self.counts[:, _FORECASTS].max() == self.tables.shape[1]:
            limits.require("bytes", 2 * self.tables.nbytes, f"the forecasts of `{self.factory.name}` need {{}} bytes")
            self.tables = np.concatenate([self.tables, np.zeros_like(self.tables)], axis=1)
            self._build_calls()

    def set_state(self, state: State) -> None:
        forecasters, _, columns = self.tables.shape
        self.tables = np.zeros((forecasters, state["tables"].shape[1], columns))
        self._build_calls()
        super().set_state(state)

        forecasts = self.counts[:, _FORECASTS]
        support = self.counts[:, _SUPPORT:]
        support_size = (support == END).argmax(axis=1)
        require_within("forecasts", forecasts, 1, self.tables.shape[1] + 1)
        require_within("support", support, END, forecasts[:, None])
        require_within("support", support_size, 1, support.shape[1])
        require_within("drawn", self.drawn, 0, self.weights.shape[1])
        require_within("responses", self.responses, 0, self.probabilities.shape[1])

    def metrics(self) -> Mapping[str, np.ndarray]:
        outcomes = np.tile(self.factory.dynamics.columns, len(self.stage))[:, None, None]
        is_error = np.arange(2 * self.factory.most_outcomes) >= outcomes  # the columns that follow the forecast
        lengths = np.linalg.norm(self.tables[:, :, FORECAST:] * is_error, axis=2)
        # A running sum gives the same rounding however many rows the other runs have made the tables hold.
        totals = lengths.reshape(len(self.stage), -1).cumsum(axis=1)[:, -1]
        return {"calibration": totals / max(self.stage.time, 1)}


@routine
def _respond(
    state: U1,
    columns: I1,
    tables: F3,
    counts: I2,
    weights: F2,
    cell_start: I1,
    reward: F1,
    duration: F1,
    mixture: F2,
    responses: I2,
    probabilities: F2,
) -> None:
    """Writes each run's mixture, the best response to each of its forecasts, and the mixed action that results."""
    for run in range(len(state)):
        here = np.int64(state[run])
        forecaster = run * len(columns) + here
        outcomes = columns[here]
        first_cell = cell_start[here]
        actions = (cell_start[here + 1] - first_cell) // outcomes
        for action in range(probabilities.shape[1]):
            probabilities[run, action] = 0.0
        for index in range(mixture.shape[1]):
            mixture[run, index] = 0.0

        for index in range(weights.shape[1]):
            row = counts[forecaster, _SUPPORT + index]
            if row < 0:  # END
                break
            best_rate = -np.inf
            for action in range(actions):
                earned = 0.0
                time = 0.0
                for outcome in range(outcomes):
                    chance = tables[forecaster, row, FORECAST + outcome]
                    cell = first_cell + action * outcomes + outcome
                    earned += chance * reward[cell]
                    time += chance * duration[cell]
                if earned / time > best_rate:
                    responses[run, index] = action
                    best_rate = earned / time
            mixture[run, index] = weights[forecaster, index]
            probabilities[run, responses[run, index]] += weights[forecaster, index]


@routine
def _play_response(responses: I2, drawn: U1, action: U1) -> None:
    for run in range(len(action)):
        action[run] = responses[run, drawn[run]]


@routine
def _learn(
    state: U1,
    columns: I1,
    tables: F3,
    counts: I2,
    weights: F2,
    drawn: U1,
    other: U1,
    clock: I1,
    y: F1,
    gains: F1,
    tableau: F2,
    labels: I1,
) -> None:
    """Shows each run's forecaster the opponent's action. It asks for a pause when a table is full."""
    for run in range(len(state)):
        forecaster = run * len(columns) + np.int64(state[run])
        outcomes = columns[state[run]]
        table = tables[forecaster]
        forecasts = counts[forecaster, _FORECASTS]
        support = counts[forecaster, _SUPPORT:]

        counts[forecaster, _VISITS] += 1
        radius = radius_for(outcomes, forecasts, counts[forecaster, _VISITS])
        record_outcome(table[support[drawn[run]]], outcomes, int(other[run]), radius)
        counts[forecaster, _FORECASTS] = update_mixture(
            table, forecasts, radius, support, weights[forecaster], y[:outcomes], gains, tableau, labels
        )
        if counts[forecaster, _FORECASTS] == len(table):
            clock[PAUSE] = 1
