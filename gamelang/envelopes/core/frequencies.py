"""Defines the coordinates of the frequency vector y, on which an envelope depends.

`actions` counts (state, P2's action), as Mannor and Shimkin (2002) do. `signals` counts (state, signal), as in their
Remark 3. `joint` counts (state, both actions), as in their Remark 4.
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
    """The coordinates of y, in order of state, and the linear map from cells to them.

    The map is a list of entries: a stage played in `cell[i]` is counted in `coordinate[i]` with probability `share[i]`.

    Args:
        game: The game.
        counts: One of `COUNTS`.

    Attributes:
        state: int [coordinate], the state that each coordinate belongs to.

    Raises:
        GamelangError: If `counts` is unknown, or asks for signals that the game does not have.
    """

    def __init__(self, game: Game, counts: str = "actions") -> None:
        if counts not in COUNTS:
            raise UsageError(f"frequencies count {comma_list(COUNTS)}, not `{counts}`")
        self.game = game
        self.counts = counts

        dynamics = game.dynamics
        self.cell = np.arange(game.cells)
        self.share = np.ones(game.cells)
        if counts == "actions":
            self.coordinate = cell_state_actions(dynamics)[1]
            self.state = group_of_items(dynamics.column_start)
        elif counts == "joint":
            self.coordinate = self.cell
            self.state = group_of_items(dynamics.cell_start)
        else:
            self._count_signals()

    def _count_signals(self) -> None:
        """Makes an entry of each outcome, and a coordinate of each (state, signal) that can occur."""
        signal = self.game.signal
        if signal is None:
            raise GamelangError("the game has no signals to count; declare `signal = …`, or count actions")

        dynamics = self.game.dynamics
        self.cell = group_of_items(dynamics.outcome_start)
        self.share = dynamics.probability
        state_of_outcome = group_of_items(dynamics.cell_start)[self.cell]
        keys = state_of_outcome * len(signal.labels) + signal.index
        distinct_keys, self.coordinate = np.unique(keys, return_inverse=True)
        self.state, signals = np.divmod(distinct_keys, len(signal.labels))
        self._signal_labels = [signal.labels[index] for index in signals]

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.state)

    @cached_property
    def names(self) -> list[str]:
        """Each coordinate as `--at` writes it, such as `s1.heads`. A part that offers no choice is left out."""
        game = self.game
        first = np.searchsorted(self.state, np.arange(game.states + 1))
        counted_players = game.actions[1:] if self.counts == "actions" else game.actions

        names: list[str] = []
        for state in range(game.states):
            if self.counts == "signals":
                menus = [tuple(self._signal_labels[first[state] : first[state + 1]])]
            else:
                menus = [actions.available(state) for actions in counted_players]
            choices = [menu for menu in menus if len(menu) > 1]
            parts = [(game.state_name(state),), *choices] if game.states > 1 else (choices or menus)
            for labels in product(*parts):
                names.append(".".join(map(format_label, labels)))
        return names

    @cached_property
    def matrix(self) -> Any:
        """Sparse [coordinate, cell]: the probability that a stage in the cell is counted in the coordinate."""
        from scipy.sparse import csc_array

        return csc_array((self.share, (self.coordinate, self.cell)))

    def least_per_coordinate(self, per_cell: np.ndarray) -> np.ndarray:
        """Returns [coordinate]: the least of the values [cell] among the cells that are counted in each coordinate."""
        least = np.full(self.size, np.inf)
        np.minimum.at(least, self.coordinate, per_cell[self.cell])
        return least

    def of(self, occupation: np.ndarray) -> np.ndarray:
        """Returns the frequencies of play that spends the shares `occupation` [cell] of its stages in the cells."""
        return np.bincount(self.coordinate, occupation[self.cell] * self.share, self.size)

    def opponent_strategy(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Reads P2's empirical strategy, g(b | s) = y(s, b) / y(s), from the frequencies.

        Returns:
            g over P2's state-action pairs, and bool [state], true where y determines g. Elsewhere g is uniform.
            Frequencies of signals determine it nowhere.
        """
        dynamics = self.game.dynamics
        state = group_of_items(dynamics.column_start)
        if self.counts == "actions":
            mass = frequencies
        elif self.counts == "joint":
            mass = np.bincount(cell_state_actions(dynamics)[1], frequencies)
        else:
            mass = np.zeros(len(state))

        visited = np.bincount(state, mass) > 0
        mass = np.where(visited[state], mass, 1.0)
        return mass / np.bincount(state, mass)[state], visited

    def per_cell(self, weights: np.ndarray) -> np.ndarray:
        """Returns [cell]: what a stage in each cell adds to `weights @ y`."""
        return np.bincount(self.cell, weights[self.coordinate] * self.share, self.game.cells)


def action_frequencies(game: Game, counts: str, name: str) -> Frequencies:
    """Returns the coordinates for the envelope `name`, which must read P2's mixed actions from y.

    Raises:
        GamelangError: If `counts` is not "actions".
    """
    frequencies = Frequencies(game, counts)
    if counts != "actions":
        raise GamelangError(
            f"`{name}` is a function of how often {game.players[1]} plays each action; "
            f"with --counts {counts}, use `cbe` or `cbe-feasible`"
        )
    return frequencies
