"""Plays many pure stationary policies through a log's exogenous part at once, where that leaves nothing to chance.

Each row is then a few look-ups for each policy, so one loop does it several times as fast as the engine's stages.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gamelang.model.dynamics import Dynamics, group_of_items
from gamelang.model.offset import without_offset
from gamelang.play.logs.conditioning import OutcomeIndex, fitting_outcomes
from gamelang.play.logs.exogenous import Series
from gamelang.support import progress
from gamelang.support.jit import helper, kernel

_ROWS_AT_A_TIME = 4096  # short sums lose few digits, and let Ctrl-C be noticed


def play_pure_policies(
    series: Series, index: OutcomeIndex, actions: np.ndarray, stops: Sequence[int]
) -> dict[str, np.ndarray] | None:
    """Plays each policy through a series.

    Args:
        series: The series.
        index: Its outcomes.
        actions: int [policy, state], numbered within the state.
        stops: The numbers of rows after which the totals are read, in ascending order.

    Returns:
        The readings "excess" and, if the game has it, "duration", as `Totals` gives them: float [stop, policy]. If any
        policy leaves something to chance, or meets a row that cannot be replayed, None.
    """
    game = series.game
    dynamics = game.dynamics
    quantities = {"excess": without_offset(game).reward} | ({"duration": game.duration} if game.duration else {})
    cell = group_of_items(dynamics.outcome_start)
    amounts = np.array([each.at(cell, np.arange(len(cell))) for each in quantities.values()])

    first_cell = dynamics.cell_start[:-1] + actions * dynamics.columns
    opponent = game.actions[1]
    menus = (np.array(opponent.menu_of), np.ascontiguousarray(opponent.positions.T))
    log = (series.opponent, np.roll(series.first_state, -1))
    state = np.full(len(actions), series.first_state[0], np.uint64)

    edges = np.union1d(np.arange(0, stops[-1], _ROWS_AT_A_TIME), stops).tolist()
    sums = np.zeros((len(edges), len(amounts), len(actions)))
    with progress.task("replaying the policies") as report:
        for piece, (first, end) in enumerate(pairwise(edges), 1):
            if not _play(first, end, dynamics, index, *menus, *log, first_cell, amounts, state, sums[piece]):
                return None
            report(end / stops[-1])
    totals = sums.cumsum(axis=0)[np.searchsorted(edges, stops)]
    return {name: totals[:, position] for position, name in enumerate(quantities)}


@kernel
def _play(
    first: int,
    end: int,
    dynamics: Dynamics,
    index: OutcomeIndex,
    menu_of: np.ndarray,
    positions: np.ndarray,
    opponent: np.ndarray,
    restart: np.ndarray,
    first_cell: np.ndarray,
    amounts: np.ndarray,
    state: np.ndarray,
    sums: np.ndarray,
) -> bool:
    """Plays the rows from `first` up to `end`, and adds to `sums`. Returns whether every outcome was settled."""
    successor = dynamics.successor
    cells = np.empty(len(state), np.uint64)
    outcomes = np.empty(len(state), np.uint64)
    has_one_menu = positions.shape[1] == 1
    for row in range(first, end):
        # Each loop is kept short, so that the processor can work on many policies at once.
        if has_one_menu and positions[opponent[row], 0] >= 0:
            position = positions[opponent[row], 0]
            for policy in range(len(state)):
                cells[policy] = first_cell[policy, state[policy]] + position
        else:
            for policy in range(len(state)):
                position = positions[opponent[row], menu_of[state[policy]]]
                if position < 0:
                    return False
                cells[policy] = first_cell[policy, state[policy]] + position

        kind = np.uint64(index.kind[row])
        is_tabulated = index.kind[row] < len(index.only)
        for policy in range(len(state)):
            cell = cells[policy]
            outcome = index.only[kind, cell] if is_tabulated else -1
            if outcome < 0:
                outcome = _settled_outcome(dynamics.outcome_start, index, cell, row, restart[row] >= 0, amounts)
                if outcome < 0:
                    return False
            outcomes[policy] = outcome
            state[policy] = successor[np.uint64(outcome)]

        for each in range(len(amounts)):
            for policy in range(len(state)):
                sums[each, policy] += amounts[each, outcomes[policy]]
        if restart[row] >= 0:
            for policy in range(len(state)):
                state[policy] = restart[row]
    return True


@helper
def _settled_outcome(
    outcome_start: np.ndarray, index: OutcomeIndex, cell: int, row: int, is_last: bool, amounts: np.ndarray
) -> int:
    """Returns the one outcome of a cell that fits a row, or -1. At the end of a run, those that pay alike are one."""
    first, stop = fitting_outcomes(outcome_start, index.key, index.wanted, cell, row)
    if first == stop or (stop > first + 1 and not is_last):
        return -1
    for at in range(first + 1, stop):
        for each in range(len(amounts)):
            if amounts[each, index.outcome[at]] != amounts[each, index.outcome[first]]:
                return -1
    return index.outcome[first]
