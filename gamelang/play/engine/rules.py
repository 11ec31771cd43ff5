"""The game's own steps in a stage: noise on the two actions, the cell, chance's outcome and the next state.

Each public function returns the calls for one step, or none if the game does not need that step.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.game import Game
from gamelang.play.engine.intrinsics import opaque_index, uniform
from gamelang.play.engine.sampling import AliasTables
from gamelang.play.engine.stage import TIME, Stage
from gamelang.support.jit import I1, N1, U1, ByRun, Call, aligned, helper, kernel, routine

_JUST_BELOW_ONE = 1 - 2.0**-53


class _ChanceTables(NamedTuple):
    first_states: np.ndarray  # int64, the states in which play can start
    start: AliasTables  # one distribution, over those
    outcomes: AliasTables | None  # one for each cell, or None if every cell has one outcome


_tables_of_game: WeakKeyDictionary[Game, _ChanceTables] = WeakKeyDictionary()
_flags_of_game: WeakKeyDictionary[Game, np.ndarray] = WeakKeyDictionary()


def _chance_tables(game: Game) -> _ChanceTables:
    if game not in _tables_of_game:
        dynamics = game.dynamics
        first_states = game.first_states()
        start = game.start[first_states]
        if game.restarts_at_goal:
            start = start / start.sum()
        outcomes = None
        if len(dynamics.successor) != game.cells:
            outcomes = AliasTables(dynamics.outcome_start, dynamics.probability)
        _tables_of_game[game] = _ChanceTables(first_states, AliasTables(np.array([0, len(start)]), start), outcomes)
    return _tables_of_game[game]


def terminal_flags(game: Game) -> np.ndarray:
    """Returns int64 [state], 1 in the terminal states of a game that restarts at its goal."""
    if game not in _flags_of_game:
        _flags_of_game[game] = np.array(game.terminal, np.int64)
    return _flags_of_game[game]


def draw_start(stage: Stage) -> None:
    """Draws each run's first state at once, into a new stage."""
    first_states = _chance_tables(stage.game).first_states
    if len(first_states) > 1:
        # `stage.state` is still 0, so it selects the only distribution, and then receives the draw.
        tables = _chance_tables(stage.game).start
        draw = tables.draw(stage.keys("start"), stage.clock, which=stage.state, chosen=stage.state, within=True)
        draw()
    stage.state[:] = first_states[stage.state]
    stage.successor[:] = stage.state


@kernel
def executed_probability(meant: Any, count: Any, noise: float) -> Any:
    """Returns the probability that an action is played after noise.

    Args:
        meant: The probability with which the player chose it: a number or an array.
        count: The number of available actions.
        noise: The probability that a chosen action is replaced, uniformly, by another.
    """
    return meant + noise * (1 - count * meant) / np.maximum(count - 1, 1)


def tremble(stage: Stage, noise: float) -> list[Call]:
    """Returns the calls that replace each action, with the probability `noise`, by another available one.

    There is a call for each seat that ever has a choice, P1's first, unless `noise` is 0.
    """
    counts = (stage.game.dynamics.rows, stage.game.dynamics.columns)
    return [
        _tremble(stage.keys(f"noise {seat}"), stage.clock, noise, stage.state, counts[seat], stage.actions[seat])
        for seat in (0, 1)
        if noise and stage.game.actions[seat].width > 1
    ]


@routine
def _tremble(keys: ByRun[U1], clock: I1, noise: float, state: ByRun[U1], counts: I1, action: ByRun[U1]) -> None:
    time = clock[TIME]
    if len(counts) == 1:  # a loop that looks nothing up can be vectorised
        count = counts[0]
        for run in range(len(keys)):
            action[run] = _after_noise(np.int64(action[run]), count, uniform(keys[run], time), noise)
    else:
        for run in range(len(keys)):
            action[run] = _after_noise(np.int64(action[run]), counts[state[run]], uniform(keys[run], time), noise)


@helper
def _after_noise(action: Any, count: int, number: float, noise: float) -> int:
    """Returns the action that is played, of `count`, given a uniform number."""
    # One number decides both whether the action moves and how far round the available actions it goes.
    # Multiplying by the conditions, in place of branching on them, lets the loop be vectorised.
    shift = 1 + int(min(number / noise, _JUST_BELOW_ONE) * (count - 1))
    moved = action + (number < noise) * shift
    return moved - count * (moved >= count)


def find_cell(stage: Stage) -> Call:
    """Returns the call that writes `stage.cell` from the state and the two actions."""
    dynamics = stage.game.dynamics
    return _find_cell(stage.state, *stage.actions, dynamics.cell_start, dynamics.columns, stage.cell)


@routine
def _find_cell(
    state: ByRun[U1], row: ByRun[U1], column: ByRun[U1], cell_start: I1, columns: I1, cell: ByRun[U1]
) -> None:
    if len(columns) == 1:
        width = np.uint64(columns[0])
        for run in range(len(cell)):
            cell[run] = row[run] * width + column[run]
    else:
        for run in range(len(cell)):
            here = opaque_index(state[run])
            cell[run] = np.uint64(cell_start[here]) + row[run] * np.uint64(columns[here]) + column[run]


def draw_outcome(stage: Stage) -> list[Call]:
    """Returns the calls that write `stage.outcome` and `stage.successor` from the cell."""
    calls = []
    tables = _chance_tables(stage.game).outcomes
    if tables:
        keys = stage.keys("chance")
        calls.append(tables.draw(keys, stage.clock, which=stage.cell, chosen=stage.outcome, within=False))
    if stage.game.states > 1:
        calls.append(_find_successor(stage.game.dynamics.successor, stage.outcome, stage.successor))
    return calls


@routine
def _find_successor(successors: N1, outcome: ByRun[U1], successor: ByRun[U1]) -> None:
    for run in range(len(outcome)):
        successor[run] = successors[opaque_index(outcome[run])]


def move_on(stage: Stage) -> list[Call]:
    """Returns the calls that make the successor the current state or, if play has reached its goal, start it again."""
    if not stage.game.restarts_at_goal:
        return [_copy(stage.successor, stage.state)] if stage.game.states > 1 else []

    tables = _chance_tables(stage.game)
    only_table, drawn = aligned((2, len(stage)), np.uint64)
    restart = _restart(terminal_flags(stage.game), tables.first_states, drawn, stage.successor, stage.state)
    if len(tables.first_states) == 1:
        return [restart]
    return [tables.start.draw(stage.keys("restart"), stage.clock, which=only_table, chosen=drawn, within=True), restart]


@routine
def _restart(terminal: I1, first_states: I1, drawn: ByRun[U1], successor: ByRun[U1], state: ByRun[U1]) -> None:
    for run in range(len(state)):
        state[run] = np.uint64(first_states[drawn[run]]) if terminal[successor[run]] else successor[run]


@routine
def _copy(source: ByRun[U1], target: ByRun[U1]) -> None:
    for run in range(len(source)):
        target[run] = source[run]


@routine
def copy_recorded(recorded: I1, clock: I1, target: ByRun[U1]) -> None:
    """Writes `recorded[time]` to every run's entry of `target`. It takes the place of a draw when play is replayed."""
    value = recorded[clock[TIME]]
    for run in range(len(target)):
        target[run] = value
