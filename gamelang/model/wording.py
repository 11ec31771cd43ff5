"""The names that reports give to a game's solution.

The solvers optimise only P1's reward. In a general-sum game that solution is no equilibrium, so it has other names.
"""

import numpy as np

from gamelang.model.game import Game

_ROUNDING = 64 * np.finfo(np.float64).eps  # the relative error allowed in a sum of two rewards


def is_general_sum(game: Game) -> bool:
    """Returns whether P2 has choices to make, and an interest other than holding P1's reward down.

    P2 has no such interest if the two expected rewards have a constant sum, per unit of time.
    """
    if game.opponent_reward is None or game.dynamics.columns.max() == 1:
        return False
    first = game.reward.mean
    second = game.opponent_reward.mean
    duration = 1.0 if game.duration is None else game.duration.mean
    total = (first + second) / duration
    error = _ROUNDING * (np.abs(first) + np.abs(second)) / duration
    return bool((total - error).max() > (total + error).min())


def value_name(game: Game) -> str:
    """Returns the name for the most that P1 can guarantee."""
    return "security level" if is_general_sum(game) else "value"


def strategy_name(game: Game, seat: int) -> str:
    """Returns the name for a seat's minimax strategy in the game on P1's reward."""
    if not is_general_sum(game):
        return f"optimal for {game.players[seat]}"
    role = "worst case" if seat else "security strategy"
    return f"{role} for {game.players[0]}"


def notes_on_averaging(game: Game) -> list[str]:
    """Returns a note if a game pays mean rewards in place of drawn ones."""
    if not game.averages_rewards:
        return []
    return [
        "the draws have too many combinations to list each reward, so a stage pays its mean reward given the next "
        "state; values are exact, but learners see less noise and a narrower range of rewards, so they may earn more "
        "than with drawn rewards (raise --limit combinations=N to draw them)"
    ]
