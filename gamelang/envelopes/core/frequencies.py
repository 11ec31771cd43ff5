"""What the frequency vector y counts.

`actions` counts (state, P2's action), as Mannor and Shimkin (2002) do; `signals` counts (state, signal), their
Remark 3; `joint` counts (state, both actions), their Remark 4.
"""

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game, format_label
from gamelang.support.errors import GamelangError, UsageError, comma_list

COUNTS = ("actions", "signals", "joint")


class Frequencies:
    """The coordinates of y, in order of state.

    For each i, a stage played in `cell[i]` is counted in `coordinate[i]` with probability `share[i]`.
    """

    def __init__(self, game: Game, counts: str = "actions") -> None:
        if counts not in COUNTS:
            raise UsageError(f"frequencies count {comma_list(COUNTS)}, not `{counts}`")
        self.game, self.counts = game, counts
        dynamics = game.dynamics
        self.cell, self.share = np.arange(game.cells), np.ones(game.cells)
        if counts == "actions":
            self.coordinate, self.state = cell_state_actions(dynamics)[1], group_of_items(dynamics.column_start)
        elif counts == "joint":
            self.coordinate, self.state = self.cell, group_of_items(dynamics.cell_start)
        elif game.signal is None:
            raise GamelangError("the game has no signals to count; declare `signal = …`, or count actions")
        else:
            self.cell, self.share = group_of_items(dynamics.outcome_start), dynamics.probability
            kinds = len(game.signal.labels)
            seen = group_of_items(dynamics.cell_start)[self.cell] * kinds + game.signal.index
            pairs, self.coordinate = np.unique(seen, return_inverse=True)
            self.state, signals = np.divmod(pairs, kinds)
            self._signals = [game.signal.labels[index] for index in signals]

    @property
    def size(self) -> int:
        return len(self.state)

    @cached_property
    def names(self) -> list[str]:
        """Each coordinate as `--at` writes it: `s1.heads`, leaving out any part that offers no choice."""
        game, names = self.game, []
        start = np.searchsorted(self.state, np.arange(game.states + 1))
        for state in range(game.states):
            if self.counts == "signals":
                menus = [tuple(self._signals[start[state] : start[state + 1]])]
            else:
                menus = [actions.available(state) for actions in game.actions[self.counts == "actions" :]]
            choices = [menu for menu in menus if len(menu) > 1]
            parts = [(game.state_name(state),), *choices] if game.states > 1 else choices or menus
            names += [".".join(map(format_label, labels)) for labels in product(*parts)]
        return names

    @cached_property
    def matrix(self) -> Any:
        """Sparse [coordinate, cell]: the probability that a stage in the cell is counted there."""
        from scipy.sparse import csc_array

        return csc_array((self.share, (self.coordinate, self.cell)))

    def least(self, per_cell: np.ndarray) -> np.ndarray:
        """For each coordinate, the least value among the cells that are counted there."""
        least = np.full(self.size, np.inf)
        np.minimum.at(least, self.coordinate, per_cell[self.cell])
        return least

    def of(self, occupation: np.ndarray) -> np.ndarray:
        """The frequencies of play that spends these shares of its stages in the cells."""
        return np.bincount(self.coordinate, occupation[self.cell] * self.share, self.size)

    def shown(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P2's strategy as the frequencies show it, uniform elsewhere, and a mask of the states where they do."""
        dynamics = self.game.dynamics
        state = group_of_items(dynamics.column_start)
        slots = frequencies if self.counts == "actions" else np.zeros(len(state))
        if self.counts == "joint":
            slots = np.bincount(cell_state_actions(dynamics)[1], frequencies)
        totals = np.bincount(state, slots)
        slots = np.where(totals[state] > 0, slots, 1.0)
        return slots / np.bincount(state, slots)[state], totals > 0

    def per_cell(self, weights: np.ndarray) -> np.ndarray:
        """What a stage in each cell adds to `weights @ y`."""
        return np.bincount(self.cell, weights[self.coordinate] * self.share, self.game.cells)


def opponent_actions(game: Game, counts: str, name: str) -> Frequencies:
    """The coordinates of an envelope that reads P2's mixed actions from y."""
    frequencies = Frequencies(game, counts)
    if counts != "actions":
        raise GamelangError(
            f"`{name}` is a function of how often {game.players[1]} plays each action; "
            f"with --counts {counts}, use `cbe` or `cbe-feasible`"
        )
    return frequencies
