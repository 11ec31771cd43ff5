"""A log as the stages of a game, and the reading of a log that has no spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game
from gamelang.model.hashing import hash_rows
from gamelang.model.offset import reward_offset, without_offset
from gamelang.play.logs.runs import group_runs, next_states
from gamelang.play.logs.summary_rows import without_summaries
from gamelang.support.errors import GamelangError, UsageError, comma_list, did_you_mean
from gamelang.tables.table import Table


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

    def cells_with(self, action: np.ndarray) -> np.ndarray:
        """Returns the cell of each row if P1 had played `action`, int [row], numbered within the state."""
        dynamics = self.game.dynamics
        return dynamics.cell_start[self.state] + action * dynamics.columns[self.state] + self.actions[1]

    def from_its_start(self) -> Game:
        """Returns the game, changed to start in the log's first state."""
        start = np.zeros(self.game.states)
        start[self.state[0]] = 1.0
        return replace(self.game, start=start)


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
        if not np.isfinite(factor * np.abs(values).sum()):
            raise GamelangError(f"{table.path}: the numbers are too large to add up; use a larger unit")


def log_without_spec(
    table: Table, chose: str | None, headers: Mapping[str, str], sign: int, run: str | None = None
) -> Log:
    """Reads a log that has no spec, as a repeated game in which P2's actions are the distinct rows of rewards.

    Args:
        table: The log. Its rows of totals are taken out.
        chose: The header of the chosen actions. If None, the best fixed action stands in for them.
        headers: For each action, the header of its rewards or costs.
        sign: 1 for rewards, -1 for costs.
        run: The header of the column that names each row's run, if the log has several.
    """
    labels = list(headers)
    named = [*headers.values()] if chose is None else [chose, *headers.values()]
    if len(set(map(table.column, named))) < len(named):
        raise UsageError("--chose and each action need a column of their own")

    values, notes = without_summaries(table, list(headers.values()), labels)
    rewards = sign * values + 0.0  # adding 0 turns -0.0 into 0.0
    check_size(table, rewards)
    if chose is None:
        # Differences within a row keep their digits under a large offset.
        totals = (rewards - rewards.max(axis=0)).sum(axis=1)
        chosen = np.full(len(table), totals.argmax())
    else:
        advice = "each action needs a column of what it would have given; name one with --column ACTION=HEADER"
        if len(labels) == 1:
            advice = f"if `{labels[0]}` is what the chosen action gave, use {'--reward' if sign > 0 else '--cost'}"
        chosen = table.indices(chose, labels, advice)

    table_row = run_start = None
    if run is not None:
        table_row, run_start = group_runs(table, run)
        rewards = np.ascontiguousarray(rewards[:, table_row])
        chosen = chosen[table_row]

    distinct_rows, p2_action = _distinct_rows(rewards)
    player = chose or "action"
    game = Game.from_arrays(rewards[:, distinct_rows], players=(player, f"{player}'s world"))
    game = replace(game, actions=(replace(game.actions[0], labels=tuple(labels)), game.actions[1]))
    cell = chosen * len(distinct_rows) + p2_action
    return Log(
        game=game,
        state=np.zeros_like(cell),
        actions=(chosen, p2_action),
        outcome=cell,
        reward=game.reward.mean[cell],
        duration=np.ones(len(cell)),
        notes=tuple(notes),
        run_start=run_start,
        table_row=table_row,
    )


def _distinct_rows(rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups the equal rows of `rewards` [action, row]. Returns each group's first row, and each row's group."""
    _, first, group = np.unique(hash_rows(*rewards.view(np.uint64)), return_index=True, return_inverse=True)
    if np.array_equal(rewards[:, first[group]], rewards):
        return first, group
    every_row = np.arange(len(group))  # two hashes collided, so nothing is grouped
    return every_row, every_row
