"""Reads a log that has no spec, but a column of rewards or costs for each action."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gamelang.model.dynamics import make_dynamics, read_only
from gamelang.model.game import Actions, Game, Quantity
from gamelang.model.hashing import hash_rows
from gamelang.play.logs.logs import Log, check_size
from gamelang.play.logs.runs import group_runs
from gamelang.play.logs.summary_rows import without_summaries
from gamelang.support import limits
from gamelang.support.errors import UsageError
from gamelang.tables.table import Table


def log_without_spec(
    table: Table, chose: str | None, headers: Mapping[str, str], sign: int, run: str | None, will_replay: bool
) -> Log:
    """Reads a log that has no spec, as a repeated game in which P2's actions are the rows of rewards.

    Args:
        table: The log. Its rows of totals are taken out.
        chose: The header of the chosen actions. If None, the best fixed action stands in for them.
        headers: For each action, the header of its rewards or costs.
        sign: 1 for rewards, -1 for costs.
        run: The header of the column that names each row's run, if the log has several.
        will_replay: Whether programs or baselines will see P2's actions. Equal rows are then one action.
    """
    labels = list(headers)
    named = [*headers.values()] if chose is None else [chose, *headers.values()]
    if len(set(map(table.column, named))) < len(named):
        raise UsageError("--chose and each action need a column of their own")

    values, notes = without_summaries(table, list(headers.values()), labels)
    rewards = (np.add if sign > 0 else np.subtract)(0.0, values, out=values)  # which gives no -0.0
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

    p2_action = np.arange(len(table))
    world: Sequence[int] = range(len(table))  # the labels of P2's actions, which only a program needs as a tuple
    if will_replay:
        distinct_rows, p2_action = _distinct_rows(rewards)
        rewards = rewards[:, distinct_rows]
        world = tuple(range(len(distinct_rows)))
    game = _repeated_game(rewards, chose or "action", labels, world)
    cell = chosen * rewards.shape[1]
    cell += p2_action
    return Log(
        game=game,
        state=np.zeros(len(cell), np.int64),
        actions=(chosen, p2_action),
        outcome=cell,
        reward=game.reward.mean[cell],
        duration=np.ones(len(cell)),
        notes=tuple(notes),
        run_start=run_start,
        table_row=table_row,
    )


def _repeated_game(rewards: np.ndarray, player: str, labels: list[str], world: Sequence[int]) -> Game:
    """Returns the game of finite rewards [a, b]. `Game.from_arrays` would spend long on checks that cannot fail."""
    rows, columns = rewards.shape
    cells = rows * columns
    limits.require("cells", cells, "the game has {} cells")
    limits.require("transitions", cells, "the game has {} transitions")
    outcomes = (np.arange(cells + 1), np.zeros(cells, np.int32), np.ones(cells))
    return Game(
        title="",
        actions=(_always_available(player, tuple(labels)), _always_available(f"{player}'s world", world)),
        variables=(),
        valuation=np.zeros((1, 0), np.int64),
        dynamics=make_dynamics(np.array([rows]), np.array([columns]), *outcomes),
        start=read_only(np.ones(1), np.float64),
        reward=Quantity(read_only(rewards.ravel(), np.float64)),
    )


def _always_available(player: str, labels: Any) -> Actions:
    return Actions(player, labels, np.arange(len(labels))[np.newaxis], np.zeros(1, np.int64))


def _distinct_rows(rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups the equal rows of `rewards` [action, row]. Returns each group's first row, and each row's group."""
    _, first, group = np.unique(hash_rows(*rewards.view(np.uint64)), return_index=True, return_inverse=True)
    if np.array_equal(rewards[:, first[group]], rewards):
        return first, group
    every_row = np.arange(len(group))  # two hashes collided, so nothing is grouped
    return every_row, every_row
