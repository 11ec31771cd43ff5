"""The game's own steps in a stage: from the two actions to the outcome, and on to the next state."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.intrinsics import opaque_index, uniform
from gamelang.play.engine.sampling import AliasTables
from gamelang.play.engine.stage import TIME, Stage
from gamelang.support.jit import I1, N1, U1, Call, kernel, routine

_tables: WeakKeyDictionary[Game, tuple[AliasTables, AliasTables | None]] = WeakKeyDictionary()


def _alias_tables(game: Game) -> tuple[AliasTables, AliasTables | None]:
    if game not in _tables:
        dynamics, start = game.dynamics, game.start[game.start > 0]
        outcomes = (
            None if len(dynamics.successor) == game.cells else AliasTables(dynamics.outcome_start, dynamics.probability)
        )
        _tables[game] = AliasTables(np.array([0, len(start)]), start), outcomes
    return _tables[game]


def draw_start(stage: Stage) -> None:
    first_states = np.flatnonzero(stage.game.start)
    if len(first_states) > 1:
        _alias_tables(stage.game)[0].draw(stage.keys("start"), stage.clock, stage.state, stage.state, within=True)()
    stage.state[:] = stage.successor[:] = first_states[stage.state]


@kernel
def executed_probability(meant: Any, count: Any, noise: float) -> Any:
    """The probability of an action after any tremble, from its probability before and the number of actions."""
    return meant + noise * (1 - count * meant) / np.maximum(count - 1, 1)


def tremble(stage: Stage, noise: float) -> list[Call]:
    """Replaces each action, with the probability `noise`, by another of those available."""
    counts = stage.game.dynamics.rows, stage.game.dynamics.columns
    return [
        _tremble(stage.keys(f"noise {seat}"), stage.clock, noise, stage.state, counts[seat], stage.actions[seat])
        for seat in (0, 1)
        if noise and stage.game.actions[seat].width > 1
    ]


@routine
def _tremble(keys: U1, clock: I1, noise: float, state: U1, counts: I1, action: U1) -> None:
    time, same_count = clock[TIME], counts[0]
    for run in range(len(keys)):
        count = same_count if len(counts) == 1 else counts[state[run]]
        number = uniform(keys[run], time)
        moved = np.int64(action[run]) + (number < noise) * (1 + int(min(number / noise, 1 - 2.0**-53) * (count - 1)))
        action[run] = moved - count * (moved >= count)


def find_cell(stage: Stage) -> Call:
    dynamics = stage.game.dynamics
    return _find_cell(stage.state, *stage.actions, dynamics.cell_start, dynamics.columns, stage.cell)


@routine
def _find_cell(state: U1, row: U1, column: U1, cell_start: I1, columns: I1, cell: U1) -> None:
    if len(columns) == 1:
        width = np.uint64(columns[0])
        for run in range(len(cell)):
            cell[run] = row[run] * width + column[run]
    else:
        for run in range(len(cell)):
            here = opaque_index(state[run])
            cell[run] = np.uint64(cell_start[here]) + row[run] * np.uint64(columns[here]) + column[run]


def draw_outcome(stage: Stage) -> list[Call]:
    tables = _alias_tables(stage.game)[1]
    calls = [tables.draw(stage.keys("chance"), stage.clock, stage.cell, stage.outcome, within=False)] if tables else []
    if stage.game.states > 1:
        calls.append(_look_up(stage.game.dynamics.successor, stage.outcome, stage.successor))
    return calls


@routine
def _look_up(successors: N1, outcome: U1, successor: U1) -> None:
    for run in range(len(outcome)):
        successor[run] = successors[opaque_index(outcome[run])]


def move_on(stage: Stage) -> list[Call]:
    return [_copy(stage.successor, stage.state)] if stage.game.states > 1 else []


@routine
def _copy(source: U1, target: U1) -> None:
    for run in range(len(source)):
        target[run] = source[run]


@routine
def copy_recorded(recorded: I1, clock: I1, target: U1) -> None:
    """In place of a draw, every run gets what was recorded for this stage."""
    value = recorded[clock[TIME]]
    for run in range(len(target)):
        target[run] = value
