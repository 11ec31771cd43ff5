"""Games made of another game's states and outcomes, in a new order."""

from dataclasses import replace

import numpy as np

from gamelang.model.dynamics import (
    Dynamics,
    cell_state_actions,
    concatenated_ranges,
    group_starts,
    make_dynamics,
    read_only,
)
from gamelang.model.game import Game, Quantity, Signal


def cells_of(dynamics: Dynamics, states: np.ndarray) -> np.ndarray:
    return concatenated_ranges(dynamics.cell_start[states], dynamics.rows[states] * dynamics.columns[states])


def outcomes_of(dynamics: Dynamics, cells: np.ndarray) -> np.ndarray:
    return concatenated_ranges(
        dynamics.outcome_start[cells], dynamics.outcome_start[cells + 1] - dynamics.outcome_start[cells]
    )


def rearranged(game: Game, states: np.ndarray, successor: np.ndarray) -> Game:
    """The game whose state i is `states[i]` of this one. `successor` is given for its outcomes, in their new order."""
    old = game.dynamics
    cells = cells_of(old, states)
    outcomes = outcomes_of(old, cells)
    outcome_start = group_starts(np.diff(old.outcome_start)[cells])
    dynamics = make_dynamics(old.rows[states], old.columns[states], outcome_start, successor, old.probability[outcomes])
    first, second = (replace(actions, menu_of=actions.menu_of[states]) for actions in game.actions)
    return replace(
        _picked(game, cells, outcomes),
        actions=(first, second),
        valuation=read_only(game.valuation[states], np.int64),
        start=read_only(game.start[states], np.float64),
        step=None if game.step is None else game.step[states],
        dynamics=dynamics,
    )


def with_states(game: Game, states: np.ndarray) -> Game:
    """The game whose state i is `states[i]` of this one. Play must not be able to leave those."""
    number = np.zeros(game.states, np.int32)
    number[states] = np.arange(len(states))
    outcomes = outcomes_of(game.dynamics, cells_of(game.dynamics, states))
    return rearranged(game, states, number[game.dynamics.successor[outcomes]])


def with_outcomes(
    game: Game, outcome_start: np.ndarray, source: np.ndarray, successor: np.ndarray, probability: np.ndarray
) -> Game:
    """The game with new outcomes, of which the i-th yields what the old outcome `source[i]` did."""
    dynamics = make_dynamics(game.dynamics.rows, game.dynamics.columns, outcome_start, successor, probability)
    return replace(_picked(game, slice(None), source), dynamics=dynamics, start=read_only(game.start, np.float64))


def from_seat(game: Game, seat: int) -> tuple[Game, np.ndarray]:
    """The game in which that player is P1, with its own reward; and which of `game`'s outcomes each outcome is."""
    old = game.dynamics
    if seat == 0:
        return game, np.arange(len(old.successor))
    cells = np.lexsort(cell_state_actions(old))
    outcomes = outcomes_of(old, cells)
    outcome_start = group_starts(np.diff(old.outcome_start)[cells])
    dynamics = make_dynamics(old.columns, old.rows, outcome_start, old.successor[outcomes], old.probability[outcomes])
    swapped = replace(game, actions=game.actions[::-1], reward=game.reward_of(1), opponent_reward=game.reward)
    return replace(_picked(swapped, cells, outcomes), dynamics=dynamics, spec=None), outcomes


def _picked(game: Game, cells: np.ndarray | slice, outcomes: np.ndarray) -> Game:
    def pick(quantity: Quantity) -> Quantity:
        realised = None if quantity.realised is None else read_only(quantity.realised[outcomes], np.float64)
        return Quantity(read_only(quantity.mean[cells], np.float64), realised)

    return replace(
        game,
        reward=pick(game.reward),
        opponent_reward=game.opponent_reward and pick(game.opponent_reward),
        duration=game.duration and pick(game.duration),
        signal=game.signal and Signal(game.signal.labels, game.signal.index[outcomes]),
    )
