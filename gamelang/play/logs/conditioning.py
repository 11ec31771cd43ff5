"""Makes the engine follow the exogenous part of a log, while P1 and the rest of the state go their own way.

At each stage P2 plays its logged action. The outcome is drawn from the model, conditional on the logged values of the
exogenous chance variables and on the next values of the exogenous state variables. P1 cannot affect the distribution of
those, so the draw has the distribution that the learner would really have met.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.play.engine import rules
from gamelang.play.engine.block import Block
from gamelang.play.engine.intrinsics import uniform
from gamelang.play.engine.match import Observer, Recorder
from gamelang.play.engine.stage import TIME, Player, PlayerFactory, Stage
from gamelang.play.logs.exogenous import Series
from gamelang.play.logs.grouping import number_keys, positions_among
from gamelang.support.jit import F1, F2, I1, I2, U1, Call, kernel, routine

# The words of a block's `events`. The first two hold 1 + the first row at which the event happened, or else 0.
UNAVAILABLE = 0  # P2's logged action was not available
IMPOSSIBLE = 1  # no outcome had the logged values
CHANCE = 2  # 1 if a draw was left to chance

_MOST_TABULATED = 2**20  # pairs of a kind of row and a cell


class OutcomeIndex(NamedTuple):
    """The outcomes of each cell, sorted by a key, so that those which fit a row of the log are consecutive."""

    outcome: np.ndarray  # int64 [sorted outcome], its index in the game
    key: np.ndarray  # int64 [sorted outcome]
    probability: np.ndarray  # float64 [sorted outcome]
    wanted: np.ndarray  # int64 [row, 2]: the least and the greatest key that fit the row
    kind: np.ndarray  # int64 [row]: rows of one kind want the same keys
    only: np.ndarray  # int64 [kind, cell]: the outcome, if just one fits, or else -1. The rarer kinds may be left out


def index_outcomes(series: Series) -> OutcomeIndex:
    """Keys each outcome by its chance variables, and then by the next values of the state variables."""
    dynamics = series.game.dynamics
    outcomes = len(dynamics.successor)
    draws_by_row, draws_by_outcome = _joint_codes(list(series.draws.values()), len(series), outcomes)
    values_by_row, values_by_state = _joint_codes(list(series.states.values()), len(series), series.game.states)
    count = 1 + max(values_by_row.max(), values_by_state.max())
    key = draws_by_outcome * count + values_by_state[dynamics.successor]

    # The log does not show what followed the last row of a run, so any next values fit there.
    is_last = np.roll(series.first_state, -1) >= 0
    following = np.roll(values_by_row, -1)
    least = draws_by_row * count + np.where(is_last, 0, following)
    most = draws_by_row * count + np.where(is_last, count - 1, following)

    cell = group_of_items(dynamics.outcome_start)
    order = np.lexsort((key, cell))
    wanted = np.column_stack([least, most])
    return OutcomeIndex(order, key[order], dynamics.probability[order], wanted, *_tabulate(cell, key, wanted))


def _tabulate(cell: np.ndarray, key: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns `kind` and `only` of `OutcomeIndex`, which spare most draws a search. The rest is by outcome."""
    least, most = wanted.T
    cells = cell[-1] + 1
    keys, position, counts = number_keys(least)
    commonest = np.argsort(-counts)[: _MOST_TABULATED // cells]
    kind_of_key = np.full(len(keys) + 1, len(commonest))  # the last entry is for a key that no row has
    kind_of_key[commonest] = np.arange(len(commonest))

    entry = kind_of_key[positions_among(keys, key)] * cells + cell
    only = np.full((len(commonest) + 1) * cells, -1)
    only[entry] = np.arange(len(key))
    only[np.bincount(entry, minlength=len(only)) > 1] = -1
    return np.where(least == most, kind_of_key[position], len(commonest)), only.reshape(-1, cells)[:-1]


def _joint_codes(variables: list[tuple[np.ndarray, np.ndarray]], rows: int, items: int) -> list[np.ndarray]:
    """Numbers the combinations of some variables. Each has, and the result is, codes by row and by state or outcome."""
    joint = np.zeros(rows + items, np.int64)
    for by_row, by_item in variables:
        values, codes, _ = number_keys(np.concatenate([by_row, by_item]))
        _, joint, _ = number_keys(joint * len(values) + codes)
    return np.split(joint, [rows])


class LoggedOpponent(PlayerFactory):
    """Plays P2's logged actions by their labels, whose positions depend on the learner's state."""

    def __init__(self, series: Series) -> None:
        self.name = "the log"
        self.actions = series.opponent

    def bind(self, stage: Stage) -> Player:
        return _LoggedPlayer(stage, self.actions)


class _LoggedPlayer(Player):
    def __init__(self, stage: Stage, actions: np.ndarray) -> None:
        self.stage = stage
        self.seat = 1
        self.probabilities = np.zeros((len(stage), 0))  # a log does not show them
        self.events = np.zeros(3, np.int64)
        self._actions = actions

    def draw(self) -> list[Call]:
        stage = self.stage
        own = stage.game.actions[1]
        menus = (own.menu_of, own.positions)
        return [_play_label(self._actions, stage.clock, stage.state, *menus, stage.actions[1], self.events)]


class Conditioning(Recorder):
    """Makes a block draw only outcomes that fit the log, and start each run in its first state. It records "events"."""

    def __init__(self, series: Series, index: OutcomeIndex, learner: PlayerFactory) -> None:
        self._series = series
        self._index = index

        # What tells two outcomes apart after the last row of a run, where the next state has no other effect.
        game = series.game
        effects = [each.realised for each in (game.reward, game.duration) if each and each.realised is not None]
        if not learner.sees.keys().isdisjoint({"next", "signal"}):
            effects = [np.arange(len(index.outcome), dtype=float)]
        self._effects = np.array(effects).reshape(len(effects), len(index.outcome))

    def bind(self, block: Block) -> Observer:
        stage = block.stage
        opponent = block.players[1]
        assert isinstance(opponent, _LoggedPlayer)
        restart = np.roll(self._series.first_state, -1)
        outcome_start = stage.game.dynamics.outcome_start
        log = (restart, self._effects, opponent.events)
        draw = _draw_fitting(
            stage.keys("chance"), stage.clock, stage.cell, outcome_start, *self._index, *log, stage.outcome
        )

        find_successor = rules.draw_outcome(stage)[-1:] if stage.game.states > 1 else []
        block.resolve = [rules.find_cell(stage), draw, *find_successor]
        block.move_on = [*block.move_on, _start_next_run(restart, stage.clock, stage.state)]
        return _Events(opponent.events)


class _Events(Observer):
    def __init__(self, events: np.ndarray) -> None:
        self._events = events

    def read(self) -> Mapping[str, np.ndarray]:
        return {"events": self._events[None].copy()}


@routine
def _play_label(labels: I1, clock: I1, state: U1, menu_of: I1, positions: I2, action: U1, events: I1) -> None:
    time = clock[TIME]
    for run in range(len(action)):
        position = positions[menu_of[state[run]], labels[time]]
        if position < 0 and events[UNAVAILABLE] == 0:
            events[UNAVAILABLE] = 1 + time
        action[run] = max(position, 0)


@routine
def _start_next_run(restart: I1, clock: I1, state: U1) -> None:
    first_state = restart[clock[TIME]]
    if first_state >= 0:
        for run in range(len(state)):
            state[run] = first_state


@kernel
def fitting_outcomes(
    outcome_start: np.ndarray, key: np.ndarray, wanted: np.ndarray, cell: int, row: int
) -> tuple[int, int]:
    """Returns where the outcomes of a cell that fit a row start and end, in the order of an `OutcomeIndex`."""
    first = outcome_start[cell]
    end = outcome_start[np.int64(cell) + 1]
    high = end
    while first < high:
        middle = (first + high) // 2
        if key[middle] < wanted[row, 0]:
            first = middle + 1
        else:
            high = middle
    stop = first
    while stop < end and key[stop] <= wanted[row, 1]:
        stop += 1
    return first, stop


@routine
def _draw_fitting(
    keys: U1,
    clock: I1,
    cell: U1,
    outcome_start: I1,
    outcome: I1,
    key: I1,
    probability: F1,
    wanted: I2,
    kind: I1,
    only: I2,
    restart: I1,
    effects: F2,
    events: I1,
    chosen: U1,
) -> None:
    """Draws each run's outcome among those of its cell that fit the row. `OutcomeIndex` describes six arguments."""
    time = clock[TIME]
    row_kind = np.uint64(kind[time])
    is_tabulated = kind[time] < len(only)
    for run in range(len(keys)):
        if is_tabulated and only[row_kind, cell[run]] >= 0:
            chosen[run] = only[row_kind, cell[run]]
            continue

        first, stop = fitting_outcomes(outcome_start, key, wanted, cell[run], time)
        if stop == first + 1:
            chosen[run] = outcome[first]
            continue
        if first == stop:
            chosen[run] = outcome_start[cell[run]]
            if events[IMPOSSIBLE] == 0:
                events[IMPOSSIBLE] = 1 + time
            continue

        total = 0.0
        for at in range(first, stop):
            total += probability[at]
        left = total * uniform(keys[run], time) - probability[first]
        at = first
        while left >= 0 and at + 1 < stop:
            at += 1
            left -= probability[at]
        chosen[run] = outcome[at]

        if restart[time] < 0:
            events[CHANCE] = 1
            continue
        for at in range(first + 1, stop):
            for effect in range(len(effects)):
                events[CHANCE] |= effects[effect, outcome[at]] != effects[effect, outcome[first]]
