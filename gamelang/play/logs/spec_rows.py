"""Reads the state and the actions of each row of a log of a spec's game, without asking how likely the rows are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Label, format_label
from gamelang.play.logs.grouping import positions_among
from gamelang.play.logs.runs import group_runs, next_states
from gamelang.play.logs.summary_rows import without_summaries
from gamelang.support.errors import GamelangError, UsageError, comma_list, printable
from gamelang.tables.table import Table


class SpecRows:
    """The rows of a log, arranged run by run. A state or an action that the game lacks is an error that names the row.

    Args:
        table: The log. Its rows of totals are taken out.
        game: The game that was played.
        headers: The header for each of `names_in(game)`.
        run: The header of the column that names each row's run, or None if the log is a single run.

    Attributes:
        table_row: int [row], each row's place in the table.
        run_start: int [run + 1], each run's first row.
        logged: The reward and the duration in each row, by name, as far as the game and the log have them.
        summary_notes: Notes on the rows of totals.
        state: int [row].
        successor: int [row], the next state, or -1 at the end of a run.
        actions: For each seat, int [row], numbered within the state.
        cell: int [row].
    """

    def __init__(self, table: Table, game: Game, headers: Mapping[str, str], run: str | None = None) -> None:
        self.table = table
        self.game = game
        self.headers = headers
        self._check_run_column(run)

        present = [name for name in ("reward", "duration") if getattr(game, name) and self.has(name)]
        labels = [format_label(label) for actions in game.actions for label in actions.labels]
        values, self.summary_notes = without_summaries(table, [headers[name] for name in present], labels)
        self.table_row, self.run_start = group_runs(table, run)
        self.logged = dict(zip(present, map(self._arranged, values), strict=True))

        self.state = self._states()
        self.successor = next_states(self.state, self.run_start)
        self.actions = (self._actions(0), self._actions(1))
        row, column = self.actions
        self.cell = row * game.dynamics.columns[self.state]
        self.cell += game.dynamics.cell_start[self.state]
        self.cell += column

    def __len__(self) -> int:
        return len(self.table)

    def has(self, name: str) -> bool:
        """Returns whether to read a column. One that was named with --column is always read, so it must be there."""
        return self.headers[name] in self.table or self.headers[name] != name

    def numbers(self, name: str) -> np.ndarray:
        """Reads a name's column as float64 [row]."""
        return self._arranged(self.table.numbers(self.headers[name]))

    def indices(self, name: str, labels: Sequence[Label]) -> np.ndarray:
        """Reads a name's column as int64 [row], the position of each cell among `labels`."""
        return self._arranged(self.table.indices(self.headers[name], labels))

    def place(self, row: int | np.integer, name: str | None = None) -> str:
        """Names a row for a message or, given a name, its cell in that name's column."""
        return self.table.place(int(self.table_row[row]), self.headers[name] if name else "")

    def fail(self, row: int | np.integer, name: str | None, problem: str) -> NoReturn:
        """Raises an error about a row, or about its cell in a name's column."""
        raise GamelangError(f"{self.place(row, name)}: {printable(problem)}")

    def describe(self, row: int) -> str:
        """Describes a row's state and actions, as in `queue = 3, gate = admit, server = fast`."""
        return self.game.describe(self.state[row], *(played[row] for played in self.actions))

    def describe_jump(self, row: int) -> str:
        """Says that the state after a row has probability 0. The message is about the row that follows."""
        before = "the row before" if len(self.run_start) == 2 else "the row before in its run"
        return f"{self.game.describe(self.successor[row])} has probability 0 after {before}, with {self.describe(row)}"

    def _arranged(self, column: np.ndarray) -> np.ndarray:
        """Puts a column of the table in the order of these rows."""
        return column if len(self.run_start) == 2 else column[self.table_row]

    def _check_run_column(self, run: str | None) -> None:
        if run is None:
            return
        if not isinstance(run, str):
            raise UsageError(f"`run` takes the header of a column, not a {type(run).__name__}")
        column = self.table.column(run)
        for name, header in self.headers.items():
            is_part_of_state = any(name == variable.name for variable in self.game.variables)
            if header in self.table and self.table.column(header) == column and not is_part_of_state:
                raise UsageError(f"--run needs a column of its own, but `{run}` holds `{name}`")

    def _states(self) -> np.ndarray:
        """Returns the state of each row.

        States and rows are grouped by the columns read so far. After the last column, each group has a single state.
        """
        group_of_state = np.zeros(self.game.states, np.int64)
        group_of_row = None
        for name, state_codes, row_codes in self._state_columns():
            values, value_of_state = np.unique(state_codes, return_inverse=True)
            keys, group_of_state = np.unique(group_of_state * len(values) + value_of_state, return_inverse=True)
            value_of_row = positions_among(values, row_codes)
            if group_of_row is None:
                group_of_row = value_of_row
            else:
                group_of_row = positions_among(keys, group_of_row * len(values) + value_of_row)
            if value_of_row.min() < 0 or group_of_row.min() < 0:
                row = np.argmax((value_of_row < 0) | (group_of_row < 0))
                self.fail(row, name, "the game never reaches the state in this row")
        if group_of_row is None:
            return np.zeros(len(self.table), np.int64)
        return np.argsort(group_of_state)[group_of_row]

    def _state_columns(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yields the name of each part of the state, its code in each state, and its code in each row."""
        game = self.game
        if game.horizon and game.step is not None:
            yield "step", game.step, self._steps(game.horizon)
        for variable, codes in zip(game.variables, game.valuation.T, strict=True):
            if self.has(variable.name) or np.ptp(codes):
                first = variable.values.start if isinstance(variable.values, range) else 0
                yield variable.name, codes, first + self.indices(variable.name, variable.values)

    def _steps(self, horizon: int) -> np.ndarray:
        """Returns each row's step within its episode, and checks that each run consists of whole episodes."""
        step = (np.arange(len(self)) - self.run_start[group_of_items(self.run_start)]) % horizon
        length = f"episodes have {horizon} steps"
        if self.has("step"):
            wrong = self.indices("step", range(horizon)) != step
            if wrong.any():
                self.fail(wrong.argmax(), "step", f"step {step[wrong.argmax()]} comes here, as {length}")
        last_rows = self.run_start[1:] - 1
        unfinished = last_rows[step[last_rows] != horizon - 1]
        if len(unfinished):
            what = "the log" if len(last_rows) == 1 else "this run"
            self.fail(unfinished[0], None, f"{what} ends inside an episode; {length}")
        return step

    def _actions(self, seat: int) -> np.ndarray:
        """Returns a seat's action in each row, numbered within the state."""
        actions = self.game.actions[seat]
        state = self.state
        if actions.width == 1 and not self.has(actions.player):
            return np.zeros_like(state)
        label = self.indices(actions.player, actions.labels)
        if actions.everywhere:
            return label
        position = actions.positions.take(label + (actions.menu_of * len(actions.labels))[state])
        if position.min() < 0:
            row = int(np.argmax(position < 0))
            where = self.game.describe(state[row])
            problem = f"`{format_label(actions.labels[label[row]])}` is not available when {where}"
            self.fail(row, actions.player, f"{problem}; the choices are {comma_list(actions.available(state[row]))}")
        return position
