"""The public functions, which can be imported without the optional libraries."""

import warnings
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gamelang.environments.session import RENDER_MODES, Session
from gamelang.formats.load import GameLike, as_game
from gamelang.play.matches.options import Options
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
    """A PettingZoo parallel environment, with an agent for each player that has a choice.

    A run has `steps` stages, or that many episodes in an episodic game. `noise` and `feedback` are as for `simulate`.
    With `render_mode="ansi"`, `render()` gives the state and the last actions as text.
    """
    _require("pettingzoo")
    from gamelang.environments.parallel import ParallelGame

    game = as_game(game)
    seats = [seat for seat in (0, 1) if game.actions[seat].width > 1] or [0]
    session = Session(game, seats, "uniform", Options(steps, noise=noise, feedback=feedback))
    return ParallelGame(session, _supported(render_mode))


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
    """A Gymnasium environment for `player` (by default P1) against `opponent`: any strategy or learner.

    The opponent may be left out where it has no choice. The other keywords are those of `parallel_env`.
    """
    _require("gymnasium")
    from gamelang.environments.single import SingleGame

    game = as_game(game)
    if player is not None and player not in game.players:
        raise UsageError(f"there is no player `{player}`; the players are {comma_list(game.players)}")
    seat = int(player == game.players[1])
    if opponent is None and game.actions[1 - seat].width > 1:
        raise UsageError(f"name the opponent that plays {game.players[1 - seat]}, as in opponent='uniform'")
    options = Options(steps, noise=noise, feedback=feedback)
    session = Session(game, [seat], "uniform" if opponent is None else opponent, options)
    return SingleGame(session, _supported(render_mode))


def _supported(render_mode: str | None) -> str | None:
    """Some trainers ask every environment for pictures, so a mode that is lacking is not an error."""
    if render_mode is None or render_mode in RENDER_MODES:
        return render_mode
    warnings.warn(f"there is no render mode `{render_mode}`, only {comma_list(RENDER_MODES)}", stacklevel=3)
    return None


def _require(library: str) -> None:
    if find_spec(library) is None:
        raise GamelangError(f"this needs {library}; install it with: pip install 'gamelang[environments]'")
