"""The public functions that make environments. This module can be imported without PettingZoo or Gymnasium."""

import warnings
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gamelang.environments.session import RENDER_MODES, Session
from gamelang.formats.load import GameLike, as_game
from gamelang.model.game import Game
from gamelang.model.wording import notes_on_averaging
from gamelang.play.matches.options import Options
from gamelang.support import progress
from gamelang.support.errors import GamelangError, UsageError, comma_list

if TYPE_CHECKING:
    from gamelang.environments.parallel import ParallelGame
    from gamelang.environments.single import SingleGame


def parallel_env(
    game: GameLike,
    *,
    steps: int | None = None,
    noise: float = 0.0,
    feedback: str | None = None,
    render_mode: str | None = None,
) -> "ParallelGame":
    """Returns a PettingZoo parallel environment, with an agent for each player that has a choice.

    Args:
        game: A game, or what `load` takes.
        steps: The stages in a run or, in a game with a horizon, the episodes.
        noise: The probability that a chosen action is replaced by another.
        feedback: What P1 is shown after a stage, as for `simulate`.
        render_mode: With "ansi", `render()` gives the state and the last actions as text.

    Raises:
        GamelangError: If PettingZoo is not installed.
    """
    _require("pettingzoo")
    from gamelang.environments.parallel import ParallelGame

    game = _load(game)
    seats = [seat for seat in (0, 1) if game.actions[seat].width > 1]
    options = Options(steps, noise=noise, feedback=feedback)
    session = Session(game, seats or [0], opponent="uniform", options=options)
    return ParallelGame(session, _supported_mode(render_mode))


def gym_env(
    game: GameLike,
    opponent: object = None,
    *,
    player: str | None = None,
    steps: int | None = None,
    noise: float = 0.0,
    feedback: str | None = None,
    render_mode: str | None = None,
) -> "SingleGame":
    """Returns a Gymnasium environment in which an agent plays one seat of a game.

    Args:
        game: A game, or what `load` takes.
        opponent: Any strategy or learner. It may be left out if the other player has no choice.
        player: The name of the agent's player. The default is P1.
        steps: The stages in a run or, in a game with a horizon, the episodes.
        noise: The probability that a chosen action is replaced by another.
        feedback: What P1 is shown after a stage, as for `simulate`.
        render_mode: With "ansi", `render()` gives the state and the last actions as text.

    Raises:
        GamelangError: If Gymnasium is not installed.
    """
    _require("gymnasium")
    from gamelang.environments.single import SingleGame

    game = _load(game)
    if player is not None and player not in game.players:
        raise UsageError(f"there is no player `{player}`; the players are {comma_list(game.players)}")
    seat = 1 if player == game.players[1] else 0
    if opponent is None and game.actions[1 - seat].width > 1:
        raise UsageError(f"name the opponent that plays {game.players[1 - seat]}, as in opponent='uniform'")
    options = Options(steps, noise=noise, feedback=feedback)
    session = Session(game, [seat], "uniform" if opponent is None else opponent, options)
    return SingleGame(session, _supported_mode(render_mode))


def _supported_mode(render_mode: str | None) -> str | None:
    """Returns the mode, or None with a warning: some trainers ask every environment for pictures."""
    if render_mode is None or render_mode in RENDER_MODES:
        return render_mode
    warnings.warn(f"there is no render mode `{render_mode}`, only {comma_list(RENDER_MODES)}", stacklevel=3)
    return None


def _require(library: str) -> None:
    if find_spec(library) is None:
        raise GamelangError(f"this needs {library}; install it with: pip install 'gamelang[environments]'")


def _load(given: GameLike) -> Game:
    game = as_game(given)
    for note in notes_on_averaging(game):
        progress.notice(note)
    return game
