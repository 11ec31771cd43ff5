"""A log as the stages of a game, and the checks that every reader of a log makes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.model.offset import reward_offset, without_offset
from gamelang.play.logs.grouping import Groups
from gamelang.play.logs.runs import next_states
from gamelang.support import jit
from gamelang.support.errors import GamelangError, UsageError, comma_list, did_you_mean
from gamelang.support.jit import kernel
from gamelang.tables.table import Table

_MOST_INTERPRETED = 4000  # rows times actions


@dataclass(frozen=True, eq=False)
class Log:
    """The recorded stages of a game. Each array has an entry for each row of the log."""

    game: Game
    state: np.ndarray
    actions: tuple[np.ndarray, np.ndarray]  # of each seat, numbered within the state
    outcome: np.ndarray  # the likeliest that fits the row
    reward: np.ndarray  # P1's
    duration: np.ndarray  # 1 in a game without durations
    notes: tuple[str, ...] = ()  # what the user should know about how the log was read
    # A log may hold several trajectories, or runs. Its rows are then arranged run by run.
    run_start: np.ndarray | None = None  # int64 [run + 1]: each run's first row; None for a single run
    table_row: np.ndarray | None = None  # each row's place in the table that was read; None if it is the same

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def excess(self) -> np.ndarray:
        """The rewards less the game's offset, as in `less_offset(game)`. Their sums keep the digits of a regret."""
        if without_offset(self.game) is self.game:
            return self.reward
        return self.reward - reward_offset(self.game) * self.duration

    @cached_property
    def run(self) -> np.ndarray:
        """The number of each row's run."""
        return np.zeros(len(self), np.int64) if self.run_start is None else group_of_items(self.run_start)

    @cached_property
    def successor(self) -> np.ndarray:
        """The state that followed each row, or -1 at the end of a run."""
        return next_states(self.state, self.run_start)

    def in_order(self, column: np.ndarray) -> np.ndarray:
        """Arranges a column of the table that was read in the order of the log's rows."""
        return column if self.table_row is None else column[self.table_row]

    def as_in_table(self, values: np.ndarray) -> np.ndarray:
        """Arranges a value for each of the log's rows in the order of the table that was read. It undoes `in_order`."""
        if self.table_row is None:
            return values
        arranged = np.empty_like(values)
        arranged[self.table_row] = values
        return arranged

    @cached_property
    def first_cell(self) -> np.ndarray:
        """The cell of each row if P1 had played its first action."""
        if self.game.states == 1:
            return self.actions[1]
        return self.game.dynamics.cell_start[self.state] + self.actions[1]

    def groups(self, category: np.ndarray | None = None) -> Groups:
        """Groups the rows by their state and their `category`, int [row]. In a group they have the table's order."""
        keys = self.state
        if category is not None:
            keys = category if self.game.states == 1 else category * self.game.states + self.state
        return Groups.by(keys, None if self.table_row is None else self.as_in_table(np.arange(len(self))))

    def amounts_with(self, by_cell: np.ndarray, action: np.ndarray) -> np.ndarray:
        """Returns each row's entry of `by_cell`, float [cell], if P1 had played `action`, int [row]."""
        amounts = np.empty(len(self))
        with self.interpreted_if_short():
            _look_up(by_cell, self.first_cell, self.state, self.game.dynamics.columns, action, amounts)
        return amounts

    def interpreted_if_short(self) -> AbstractContextManager[None]:
        """Returns a context in which kernels run as plain Python, if the log is too short to repay compiling them."""
        return jit.interpreted(len(self) * self.game.actions[0].width <= _MOST_INTERPRETED)

    def from_its_start(self) -> Game:
        """Returns the game, changed to start in the log's first state."""
        start = np.zeros(self.game.states)
        start[self.state[0]] = 1.0
        return replace(self.game, start=start)


@kernel
def _look_up(
    by_cell: np.ndarray,
    first_cell: np.ndarray,
    state: np.ndarray,
    columns: np.ndarray,
    action: np.ndarray,
    amounts: np.ndarray,
) -> None:
    for row in range(len(amounts)):
        amounts[row] = by_cell[first_cell[row] + action[row] * columns[state[row]]]


def headers_for(names: Sequence[str], renamed: Mapping[str, str]) -> dict[str, str]:
    """Returns the header of each name's column: the name itself, unless `renamed` (from --column) has another."""
    for name in renamed:
        if name not in names:
            hint = did_you_mean(name, names) or f"the names are {comma_list(names, 20)}"
            raise UsageError(f"--column maps a name to a header, and `{name}` is not one; {hint}")
    return {name: renamed.get(name, name) for name in names}


def check_size(table: Table, values: np.ndarray, factor: float = 2.0) -> None:
    """Raises a `GamelangError` if the sum of a log's numbers, times `factor`, could overflow."""
    with np.errstate(over="ignore"):
        is_far_from_overflow = np.isfinite(factor * values.size * max(values.max(), -values.min()))
        if not is_far_from_overflow and not np.isfinite(factor * np.abs(values).sum()):
            raise GamelangError(f"{table.path}: the numbers are too large to add up; use a larger unit")
