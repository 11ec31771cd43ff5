"""A log as the stages of a game, and the game that a log without a spec stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamelang.errors import GamelangError, UsageError, did_you_mean, listing
from gamelang.model.game import Game
from gamelang.model.hashing import hashed
from gamelang.tables.numerals import ends_in_totals
from gamelang.tables.records import Table


@dataclass(frozen=True, eq=False)
class Log:
    """Each array has an entry for each row."""

    game: Game
    state: np.ndarray
    actions: tuple[np.ndarray, np.ndarray]  # numbered within the state
    outcome: np.ndarray  # the likeliest that fits the row
    reward: np.ndarray
    duration: np.ndarray
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.state)

    def from_its_start(self) -> Game:
        return replace(self.game, start=np.eye(1, self.game.states, self.state[0])[0])


def headers_for(names: Sequence[str], renamed: Mapping[str, str]) -> dict[str, str]:
    for name in renamed:
        if name not in names:
            hint = did_you_mean(name, names) or f"the names are {listing(names, 20)}"
            raise UsageError(f"--column maps a name to a header, and `{name}` is not one; {hint}")
    return {name: renamed.get(name, name) for name in names}


def bare_log(table: Table, chose: str, headers: Mapping[str, str], sign: int) -> Log:
    """The game in which the opponent's actions are the different rows of rewards."""
    labels = list(headers)
    if len({table.column(header) for header in [chose, *headers.values()]}) <= len(labels):
        raise UsageError("--chose and each action need a column of their own")
    rewards = sign * np.array([table.numbers(header) for header in headers.values()]) + 0.0
    with np.errstate(over="ignore"):
        if not np.isfinite(2 * np.abs(rewards).sum()):
            raise GamelangError(f"{table.path}: the numbers are too large to add up; use a larger unit")
    advice = "each action needs a column of what it would have given; name one with --column ACTION=HEADER"
    try:
        chosen = table.indices(chose, labels, advice)
    except GamelangError:
        if len(table) > 2 and rewards[:, -1].any() and ends_in_totals(rewards.T):
            raise GamelangError(f"{table.place(len(table) - 1)}: the row holds totals; remove it") from None
        raise
    first, kind = _alike(rewards)
    game = Game.from_arrays(rewards[:, first], players=(chose, f"{chose}'s world"))
    game = replace(game, actions=(replace(game.actions[0], labels=tuple(labels)), game.actions[1]))
    cell = chosen * len(first) + kind
    return Log(game, np.zeros_like(cell), (chosen, kind), cell, game.reward.mean[cell], np.ones(len(cell)))


def _alike(rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal columns, and each column's set."""
    _, first, kind = np.unique(hashed(*rewards.view(np.uint64)), return_index=True, return_inverse=True)
    return (first, kind) if np.array_equal(rewards[:, first[kind]], rewards) else (np.arange(len(kind)),) * 2
