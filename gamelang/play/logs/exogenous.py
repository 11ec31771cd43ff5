"""Reads the exogenous part of a log: what would have happened however P1 had played.

That is P2's actions, the state in which each run starts, and the state and chance variables that P1 cannot affect.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gamelang.language.checker.exogenous import exogenous_variables
from gamelang.language.explore.game import compile_with_draws
from gamelang.model.game import Game, Signal, Variable
from gamelang.play.logs.logs import Log
from gamelang.play.logs.runs import group_runs
from gamelang.play.logs.summary_rows import without_summaries
from gamelang.support.errors import GamelangError, comma_list, printable
from gamelang.tables.table import Table


class Replayable(NamedTuple):
    """Which of a log's columns can take the place of the model's draws.

    Attributes:
        game: The game, with its outcomes told apart by the values of `draws`.
        draws: Each exogenous chance variable that the log has, by name, with its value in each outcome.
        states: The names of the exogenous state variables that the log has.
        endogenous: The names of the other chance variables that the log has.
    """

    game: Game
    draws: dict[str, Signal]
    states: list[str]
    endogenous: list[str]


@dataclass(frozen=True, eq=False)
class Series:
    """The exogenous part of a log. Its rows are arranged run by run.

    Attributes:
        game: The game, which starts in the log's first state.
        table: The log as it was read.
        table_row: int [row], each row's place in the table.
        opponent: int [row], P2's action, as an index into its labels.
        first_state: int [row], the state in which a run or an episode starts at this row, or else -1.
        draws: For each chance variable, its code in each row and in each outcome.
        states: For each state variable, its code in each row and in each state.
        endogenous: The chance variables that the log has, but that have to be drawn afresh.
        notes: What the user should know about how the log was read.
    """

    game: Game
    table: Table
    table_row: np.ndarray
    opponent: np.ndarray
    first_state: np.ndarray
    draws: dict[str, tuple[np.ndarray, np.ndarray]]
    states: dict[str, tuple[np.ndarray, np.ndarray]]
    endogenous: list[str]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.opponent)

    @property
    def names(self) -> list[str]:
        """The names of all that is replayed. A P2 with no choice is left out."""
        opponent = self.game.actions[1]
        return [*([opponent.player] if len(opponent.labels) > 1 else []), *self.states, *self.draws]

    def place(self, row: int) -> str:
        """Names a row for the start of a message."""
        return self.table.place(int(self.table_row[row]))


def chance_names(game: Game) -> list[str]:
    """Returns the names of the chance variables of a game's spec, with one for each entry of an array."""
    return [name for chance in game.spec.chances for name in chance.cell_names()] if game.spec else []


def has_column(table: Table, headers: Mapping[str, str], name: str) -> bool:
    """Returns whether to read a name's column. One that was named with --column must be there."""
    return headers[name] in table or headers[name] != name


def find_replayable(table: Table, game: Game, headers: Mapping[str, str]) -> Replayable:
    """Finds the exogenous variables that a log has columns for. `headers` has the header for each name."""
    spec = game.spec
    if spec is None or spec.horizon != game.horizon:  # `with_objective` makes states that the spec does not have
        return Replayable(game, {}, [], [])

    def is_logged(name: str) -> bool:
        return has_column(table, headers, name)

    logged_states = [each for each in spec.states if all(map(is_logged, each.cell_names()))]
    exogenous = {name for each in exogenous_variables(spec, logged_states) for name in each.cell_names()}
    logged_chances = list(filter(is_logged, chance_names(game)))
    replayed = [name for name in logged_chances if name in exogenous]

    draws: dict[str, Signal] = {}
    if replayed:
        finer_game, draws = compile_with_draws(spec, replayed)
        game = replace(finer_game, discount=game.discount)
    return Replayable(
        game=game,
        draws=draws,
        states=[variable.name for variable in game.variables if variable.name in exogenous],
        endogenous=[name for name in logged_chances if name not in exogenous],
    )


def series_of(log: Log, table: Table, replayable: Replayable) -> Series:
    """Returns the exogenous part of a whole log of `replayable.game`."""
    game = log.game
    is_first = np.append(True, log.successor[:-1] < 0)
    if game.step is not None:
        is_first |= game.step[log.state] == 0

    by_state = {variable.name: codes for variable, codes in zip(game.variables, game.valuation.T, strict=True)}
    return Series(
        game=log.from_its_start(),
        table=table,
        table_row=log.in_order(np.arange(len(log))),
        opponent=game.actions[1].index(log.state, log.actions[1]),
        first_state=np.where(is_first, log.state, -1),
        draws={name: (draw.index[log.outcome], draw.index) for name, draw in replayable.draws.items()},
        states={name: (by_state[name][log.state], by_state[name]) for name in replayable.states},
        endogenous=replayable.endogenous,
    )


def read_series(table: Table, replayable: Replayable, headers: Mapping[str, str], run: str | None) -> Series:
    """Reads a log that does not have P1's actions. A state variable with no column starts as the spec says.

    Args:
        table: The log. Its rows of totals are taken out.
        replayable: The game, and what the log has of it.
        headers: The header for each name.
        run: The header of the column that names each row's run, if the log has several.

    Raises:
        GamelangError: If a cell has a value that the game lacks, or a run's first state is not settled.
    """
    game = replayable.game
    opponent = game.actions[1]
    labels: dict[str, Sequence] = {name: draw.labels for name, draw in replayable.draws.items()}
    if len(opponent.labels) > 1:
        labels[opponent.player] = opponent.labels
    numeric = [headers[name] for name, values in labels.items() if all(type(each) in (int, float) for each in values)]
    _, notes = without_summaries(table, numeric, [])
    table_row, run_start = group_runs(table, run)

    codes = {}
    for name, values in labels.items():
        advice = f"the spec must allow every value of `{name}` that the log has"
        codes[name] = table.indices(headers[name], values, advice)[table_row]
    states = {}
    for variable, by_state in zip(game.variables, game.valuation.T, strict=True):
        if has_column(table, headers, variable.name):
            states[variable.name] = (_read_variable(table, headers[variable.name], variable)[table_row], by_state)

    first_rows = _first_rows(game, table, table_row, run_start)
    first_state = np.full(len(table), -1)
    first_state[first_rows] = _first_states(game, {name: by_row[first_rows] for name, (by_row, _) in states.items()})
    if first_state[first_rows].min() < 0:
        row = first_rows[first_state[first_rows].argmin()]
        raise GamelangError(f"{table.place(int(table_row[row]))}: the game never reaches the state in this row")

    start = np.zeros(game.states)
    start[first_state[0]] = 1.0
    return Series(
        game=replace(game, start=start),
        table=table,
        table_row=table_row,
        opponent=codes.get(opponent.player, np.zeros(len(table), np.int64)),
        first_state=first_state,
        draws={name: (codes[name], draw.index) for name, draw in replayable.draws.items()},
        states={name: states[name] for name in replayable.states},
        endogenous=replayable.endogenous,
        notes=tuple(notes),
    )


def _read_variable(table: Table, header: str, variable: Variable) -> np.ndarray:
    """Reads a state variable's column, in the codes that `Game.valuation` has."""
    first = variable.values.start if isinstance(variable.values, range) else 0
    return first + table.indices(header, variable.values)


def _first_rows(game: Game, table: Table, table_row: np.ndarray, run_start: np.ndarray) -> np.ndarray:
    """Returns the rows at which a run or an episode starts. Each run must consist of whole episodes."""
    if not game.horizon:
        return run_start[:-1]
    is_unfinished = np.diff(run_start) % game.horizon != 0
    if is_unfinished.any():
        place = table.place(int(table_row[run_start[is_unfinished.argmax() + 1] - 1]))
        raise GamelangError(f"{place}: the run ends inside an episode; episodes have {game.horizon} steps")
    return np.arange(0, len(table), game.horizon)


def _first_states(game: Game, logged: Mapping[str, np.ndarray]) -> np.ndarray | int:
    """Returns the states that have the `logged` codes, and otherwise the spec's start values; -1 where none has."""
    starts = np.flatnonzero(game.start)
    if not logged and len(starts) == 1:
        return int(starts[0])

    wanted = []
    unsettled = []
    for variable, by_start in zip(game.variables, game.valuation[starts].T, strict=True):
        wanted.append(logged.get(variable.name, by_start[:1]))
        if variable.name not in logged and np.ptp(by_start):
            unsettled.append(f"`{variable.name}`")
    if unsettled:
        raise GamelangError(printable(f"the spec starts {comma_list(unsettled)} at random, so the log needs a column"))

    candidates = np.arange(game.states) if game.step is None else np.flatnonzero(game.step == 0)
    rows = np.vstack([game.valuation[candidates], np.column_stack(np.broadcast_arrays(*wanted))])
    _, group = np.unique(rows, axis=0, return_inverse=True)
    state_of_group = np.full(len(rows), -1)
    state_of_group[group[: len(candidates)]] = candidates
    return state_of_group[group[len(candidates) :]]
