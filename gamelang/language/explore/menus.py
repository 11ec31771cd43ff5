"""Builds a player's menus of actions from the guards that an exploration has recorded for each state."""

import numpy as np

from gamelang.language.checker.spec import Seat
from gamelang.language.explore.exploration import BITS_PER_WORD, actions_by_line
from gamelang.model.dynamics import concatenated_ranges, group_starts
from gamelang.model.game import Actions


def actions_of(seat: Seat, guards: np.ndarray, terminal: np.ndarray | None) -> Actions:
    """Builds a player's menus of actions.

    Args:
        seat: The player.
        guards: int64 [state, word], whose bits say which guards hold.
        terminal: bool [state], or None. In a terminal state the guards were not read, and the player passes.
    """
    if terminal is None:
        return _guarded_actions(seat, guards)
    return _guarded_actions(seat, np.where(terminal[:, np.newaxis], 0, guards)).passing_in(terminal)


def _guarded_actions(seat: Seat, guards: np.ndarray) -> Actions:
    labels = seat.actions.values
    if not seat.guarded:
        return Actions(seat.player, labels, np.arange(len(labels))[None], np.zeros(len(guards), np.int64))

    patterns, pattern_of_state = _distinct_rows(guards.view(np.uint64))
    menu_by_pattern = _menus(seat, patterns)

    # Patterns may give the same menu. The menus are numbered in the order of their first patterns.
    _, group_of_pattern = _distinct_rows(menu_by_pattern)
    _, first_pattern = np.unique(group_of_pattern, return_index=True)
    menus = menu_by_pattern[np.sort(first_pattern)]
    menu_of_pattern = np.argsort(np.argsort(first_pattern))[group_of_pattern]

    # The label for passing comes after the declared actions, and is dropped if no state needs it.
    last_declared = max(action for _, actions in seat.lines for action in actions)
    labels = labels[: 1 + max(last_declared, menus.max())]
    return Actions(seat.player, labels, menus, menu_of_pattern[pattern_of_state])


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct rows of a matrix in ascending order, and int64 [row], the index of each row among them."""
    if rows.shape[1] == 1:
        distinct = np.unique(rows)
        return distinct[:, np.newaxis], np.searchsorted(distinct, rows[:, 0])

    order = np.lexsort(rows.T[::-1])  # several times quicker than `np.unique` along an axis
    ascending = rows[order]
    is_new = np.append(True, (ascending[1:] != ascending[:-1]).any(axis=1))
    index = np.empty(len(rows), np.int64)
    index[order] = np.cumsum(is_new) - 1
    return ascending[is_new], index


def _menus(seat: Seat, patterns: np.ndarray) -> np.ndarray:
    """Returns int64 [pattern, position]: the actions of the lines whose bits are set or else `pass`, and then -1."""
    pattern, word = np.nonzero(patterns)
    words = patterns[pattern, word].astype("<u8")
    entry, bit = np.nonzero(np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, BITS_PER_WORD))
    line = word[entry] * BITS_PER_WORD + bit

    line_start, line_actions = actions_by_line(seat)
    counts = np.diff(line_start)[line]
    declared = len(seat.actions.values)
    pairs = np.repeat(pattern[entry], counts) * declared + line_actions[concatenated_ranges(line_start[line], counts)]
    pattern, action = np.divmod(np.unique(pairs), declared)

    sizes = np.bincount(pattern, minlength=len(patterns))
    menus = np.full((len(patterns), max(1, sizes.max())), -1, np.int64)
    menus[pattern, np.arange(len(pattern)) - group_starts(sizes)[pattern]] = action
    menus[sizes == 0, 0] = seat.passes or 0
    return menus
