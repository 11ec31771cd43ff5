"""Closes the episodes of an unrolled game."""

from gamelang.model.game import Game


def with_restarts(game: Game) -> Game:
    """Returns `game.with_restarts()`."""
    return game.with_restarts()
