"""The same game with its states in another order, or seen from the other seat."""

from dataclasses import replace

import numpy as np

from gamelang.model.dynamics import cells_of, outcomes_of
from gamelang.model.game import Game
from gamelang.model.selection import select_states, swap_players


def with_states(game: Game, states: np.ndarray) -> Game:
    """Returns the game whose state i is `states[i]` of this one. Play must not be able to leave those states."""
    old = game.dynamics
    new_index = np.zeros(game.states, np.int32)
    new_index[states] = np.arange(len(states))
    successor = new_index[old.successor[outcomes_of(old, cells_of(old, states))]]
    return game.select(select_states(old, states, successor))


def from_seat(game: Game, seat: int) -> tuple[Game, np.ndarray]:
    """Returns the game as one player sees it: that player is P1, and `reward` is its own reward.

    Args:
        game: The game.
        seat: The player: 0 for P1, 1 for P2.

    Returns:
        The new game, and int64 [outcome], the index in `game` of each of its outcomes.
    """
    if seat == 0:
        return game, np.arange(len(game.dynamics.successor))
    selection = swap_players(game.dynamics)
    swapped = replace(
        game, actions=game.actions[::-1], reward=game.reward_of(1), opponent_reward=game.reward, spec=None
    )
    if game.unending_reward is not None:
        is_zero_sum = game.opponent_reward is None
        swapped = replace(swapped, unending_reward=-game.unending_reward if is_zero_sum else None)
    return swapped.select(selection), selection.outcomes
