"""Builds a game from tables over [state, a, b], leaving out the actions that the tables mark as not available."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamelang.model import arrays
from gamelang.model.arrays import Transitions
from gamelang.model.dynamics import Dynamics, group_starts, make_dynamics, read_only
from gamelang.model.game import Actions, Game, Label, Quantity, Variable
from gamelang.support import limits
from gamelang.support.arguments import plain
from gamelang.support.errors import GamelangError


@dataclass(frozen=True)
class Tables:
    """A game as a user gave it. `Game.from_arrays` explains the attributes that are named as its arguments are.

    Attributes:
        quantities: float64 arrays for "reward", and perhaps "opponent_reward" and "duration". They keep the user's
            shape, for messages, and have an entry for each cell of `shape`.
        shape: The numbers of states, of P1's actions and of P2's actions.
        transitions: The transition probabilities.
    """

    quantities: dict[str, np.ndarray]
    shape: tuple[int, ...]
    transitions: Transitions
    start: Any = 0
    terminal: Any = None

    def with_ends(self, start: Any, terminal: Any) -> "Tables":
        """Returns the tables with this start, and with these terminal states unless that is None."""
        return replace(self, start=start, terminal=self.terminal if terminal is None else terminal)


def build_game(
    tables: Tables,
    players: Sequence[str],
    actions: Sequence[Sequence[Label] | None] | None,
    states: Sequence[Label] | None,
    title: str,
) -> Game:
    """Checks the tables, and returns their game with these names. It has no horizon or discount yet."""
    if len(players) != 2 or players[0] == players[1] or (actions is not None and len(actions) != 2):
        raise GamelangError("a game has two players, with different names and a list of actions each")
    _require_valid_text("title", [title])
    _require_valid_text("players", players)
    state_count = tables.shape[0]
    limits.require("states", state_count, "the game has {} states")
    terminal = arrays.read_terminal(tables.terminal, state_count)
    if terminal is not None and "duration" in tables.quantities:
        raise GamelangError("a game cannot have both `duration` and `terminal`")
    has_ended = np.zeros(state_count, bool) if terminal is None else terminal

    available = _available_actions(tables, has_ended)
    is_cell = available[0][:, :, np.newaxis] & available[1][:, np.newaxis, :]
    limits.require("cells", int(is_cell.sum()), "the game has {} cells")
    is_played = is_cell & ~has_ended[:, np.newaxis, np.newaxis]
    _check_quantities(tables, is_played)

    transitions = _with_terminal_loops(arrays.normalised(tables.transitions, is_played), has_ended, tables.shape)
    outcome_start = group_starts(np.bincount(transitions.cell, minlength=is_cell.size)[is_cell.ravel()])
    rows, columns = (each.sum(axis=1) for each in available)
    dynamics = make_dynamics(rows, columns, outcome_start, transitions.successor, transitions.probability)

    quantities = {}
    for name, table in tables.quantities.items():
        means = np.where(is_played, table.reshape(tables.shape), 0.0)[is_cell]
        quantities[name] = Quantity(read_only(means, np.float64))
    if transitions.reward is not None:
        quantities["reward"] = _reward_by_outcome(transitions, dynamics, tables.shape)

    first, second = (
        _actions(str(players[seat]), f"actions[{seat}]", None if actions is None else actions[seat], available[seat])
        for seat in (0, 1)
    )
    game = Game(
        title=str(title or ""),
        actions=(first.passing_in(has_ended), second.passing_in(has_ended)),
        variables=(),
        valuation=np.zeros((1, 0), np.int64),
        dynamics=dynamics,
        start=read_only(arrays.read_start(tables.start, state_count), np.float64),
        reward=quantities["reward"],
        opponent_reward=quantities.get("opponent_reward"),
        duration=quantities.get("duration"),
        terminal=None if terminal is None else read_only(terminal, np.bool_),
    )
    if state_count == 1 and states is None:
        return game
    labels = arrays.read_labels("states", plain(states), state_count)
    if states is not None:
        _require_valid_text("states", labels)
    variable = Variable("s", labels)
    return replace(game, variables=(variable,), valuation=np.arange(state_count).reshape(state_count, 1))


def _require_valid_text(argument: str, labels: Sequence[Label]) -> None:
    """Refuses text that no file could hold."""
    try:
        "".join(label for label in labels if isinstance(label, str)).encode()
    except UnicodeEncodeError:
        raise GamelangError(f"`{argument}` has half of a surrogate pair, which is not a character") from None


def _available_actions(tables: Tables, has_ended: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns bool [state, action] for each player. In a terminal state, the first action stands in for `pass`.

    An action is not available if it pays its player -inf against every action of the other that is.
    """
    reward = tables.quantities["reward"].reshape(tables.shape)
    is_barred_row = reward == -math.inf
    is_barred_column = reward == math.inf
    if "opponent_reward" in tables.quantities:
        is_barred_column = tables.quantities["opponent_reward"].reshape(tables.shape) == -math.inf
    if tables.shape[2] == 1:  # P2 has no choice, so an infinite reward is a mistake
        is_barred_column[:] = False

    # Where a barred row crosses a barred column, either mark will do.
    is_marked = is_barred_row | is_barred_column
    rows = ~(is_marked.all(axis=2) & is_barred_row.any(axis=2))
    columns = ~(is_marked.all(axis=1) & (is_barred_column & rows[:, :, np.newaxis]).any(axis=1))
    for player, available in (("P1", rows), ("P2", columns)):
        available[has_ended] = np.arange(available.shape[1]) == 0
        has_action = available.any(axis=1)
        if not has_action.all():
            raise GamelangError(
                f"{player} has no available action in state {has_action.argmin()}, where all its rewards are -inf; "
                "if play ends there, list the state in `terminal`"
            )
    return rows, columns


def _check_quantities(tables: Tables, is_played: np.ndarray) -> None:
    for name, table in tables.quantities.items():
        is_unused = ~is_played.reshape(table.shape)
        requirement = "finite"
        if name != "duration" and (table[~is_unused] == -math.inf).any():
            requirement += "; -inf marks an action as not available, so give it against every action of the other"
        arrays.require_all(name, table, np.isfinite(table) | is_unused, requirement)
        if name == "duration":
            arrays.require_all(name, table, (table > 0) | is_unused, "positive")


def _with_terminal_loops(transitions: Transitions, has_ended: np.ndarray, shape: tuple[int, ...]) -> Transitions:
    """Adds, in the order of the cells, a transition from each terminal state to itself."""
    states = np.flatnonzero(has_ended)
    if not len(states):
        return transitions
    cells = states * shape[1] * shape[2]
    places = np.searchsorted(transitions.cell, cells)
    return transitions._replace(
        cell=np.insert(transitions.cell, places, cells),
        successor=np.insert(transitions.successor, places, states),
        probability=np.insert(transitions.probability, places, 1.0),
        reward=None if transitions.reward is None else np.insert(transitions.reward, places, 0.0),
    )


def _reward_by_outcome(transitions: Transitions, dynamics: Dynamics, shape: tuple[int, ...]) -> Quantity:
    assert transitions.reward is not None
    is_finite = np.isfinite(transitions.reward)
    if not is_finite.all():
        cell = map(int, np.unravel_index(transitions.cell[is_finite.argmin()], shape))
        raise GamelangError(f"a reward of `{transitions.name_of(*cell)}` is not finite")
    return Quantity.by_outcome(read_only(transitions.reward, np.float64), dynamics)


def _actions(player: str, argument: str, labels: Sequence[Label] | None, available: np.ndarray) -> Actions:
    """Builds a player's menus from bool [state, action]. `argument` names the labels in a message."""
    states, count = available.shape
    checked_labels = tuple(arrays.read_labels(argument, labels, count))
    _require_valid_text(argument, checked_labels)
    if available.all():
        return Actions(player, checked_labels, np.arange(count)[np.newaxis], np.zeros(states, np.int64))

    packed = np.packbits(available, axis=1)  # comparing strings of bytes is much quicker than comparing rows
    _, example, menu_of = np.unique(packed.view(f"S{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    offered = available[example]
    offered_first = np.argsort(~offered, axis=1, kind="stable")
    menus = np.where(np.take_along_axis(offered, offered_first, axis=1), offered_first, -1)
    return Actions(player, checked_labels, menus, menu_of).without_unused_menus()
