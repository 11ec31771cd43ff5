"""What the .nfg and CSV formats share. Each holds a game in normal form: one table of payoffs, with names as text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamelang.model.game import Game, Label, format_label
from gamelang.support import progress
from gamelang.support.errors import GamelangError, comma_list, printable
from gamelang.tables.cells import label_of

_MOST_RENAMINGS_LISTED = 4


class TextNames(NamedTuple):
    """A game's names as distinct texts of one line each."""

    players: list[str]
    actions: list[list[str]]  # for each player
    notes: list[str]  # on the names that will read back changed


def payoffs(game: Game, seat: int) -> np.ndarray:
    """Returns a player's expected rewards in a game with one state, as float64 [P1's action, P2's action]."""
    return game.reward_of(seat).mean.reshape(game.dynamics.rows[0], game.dynamics.columns[0])


def check_writable(game: Game, suffix: str) -> list[str]:
    """Checks that a table of payoffs can hold a game, and returns notes on what the table leaves out.

    Raises:
        GamelangError: If the table would misstate how the game is played. The message names the format by `suffix`.
    """
    obstacles = {
        "a horizon": game.horizon is not None,
        "a goal (`until`)": game.terminal is not None,
        f"{game.states:,} states": game.states > 1,
        "durations": game.duration is not None,
    }
    for obstacle, is_present in obstacles.items():
        if is_present:
            raise GamelangError(
                f"a {suffix} file holds one table of payoffs, but this game has {obstacle}; write .npz or .game instead"
            )

    has_unavailable_actions = any(len(actions.available(0)) < len(actions.labels) for actions in game.actions)
    has_random_rewards = any(game.reward_of(seat).realised is not None for seat in (0, 1))
    extras = {
        "the discount": game.discount is not None,
        "the signal": game.signal is not None,
        "the state variables, which never change": bool(game.variables),
        "the actions that are never available": has_unavailable_actions,
        "the chance in the rewards, whose expected values are written": has_random_rewards,
    }
    return [f"left out {extra}" for extra, is_present in extras.items() if is_present]


def make_game(
    path: object,
    title: str,
    players: Sequence[str],
    actions: Sequence[Sequence[str]],
    reward: np.ndarray,
    opponent_reward: np.ndarray | None = None,
) -> Game:
    """Builds a repeated game from a file's names and numbers. Empty and repeated names are replaced, with a notice.

    Args:
        path: The file, for the notice.
        title: The game's title.
        players: The names of the two players.
        actions: The names of each player's actions. One that is written like an integer becomes an integer.
        reward: float64 [P1's action, P2's action], P1's payoffs.
        opponent_reward: P2's payoffs, in the same shape. None, or the opposite of P1's, makes a zero-sum game.
    """
    first, second = _make_distinct(players, prefix="p")
    rows, columns = (_make_distinct(texts) for texts in actions)
    for note in describe_renamings([*players, *actions[0], *actions[1]], [first, second, *rows, *columns]):
        progress.notice(printable(f"{path}: {note}, as each needs a name of its own"))

    if opponent_reward is not None and np.array_equal(opponent_reward, -reward):
        opponent_reward = None
    return Game.from_arrays(
        reward,
        opponent_reward=opponent_reward,
        actions=[list(map(label_of, rows)), list(map(label_of, columns))],
        players=(first, second),
        title=title,
    )


def text_names(game: Game) -> TextNames:
    """Returns the names to write for the players and the available actions of a game with one state."""
    players = _make_distinct([_one_line(player) for player in game.players], prefix="p")
    labels = [actions.available(0) for actions in game.actions]
    actions = [_make_distinct([_one_line(format_label(label)) for label in own]) for own in labels]

    original = [*game.players, *labels[0], *labels[1]]
    read_back = [*players, *map(label_of, actions[0] + actions[1])]
    return TextNames(players, actions, describe_renamings(original, read_back))


def numbered_names(count: int) -> list[str]:
    """Returns "1", "2" and so on, the names of actions that a file does not name."""
    return [str(number) for number in range(1, count + 1)]


def describe_renamings(before: Sequence[Label], after: Sequence[Label]) -> list[str]:
    """Returns one note that lists the names that differ between two lists, or no notes if none does."""
    changes = [f"{old!r} to {new!r}" for old, new in zip(before, after, strict=True) if old != new]
    return [f"renamed {comma_list(changes, _MOST_RENAMINGS_LISTED)}"] if changes else []


def _one_line(text: str) -> str:
    """Removes control characters and stray spaces, which Gambit refuses in names, and spreadsheets hide."""
    spaced = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(spaced.split())


def _make_distinct(texts: Sequence[str], prefix: str = "") -> list[str]:
    """Replaces an empty text with `prefix` and its position, from 1, and adds its position to a repeated one."""
    taken = set(texts)
    seen = set()
    names = []
    for position, text in enumerate(texts, 1):
        name = text
        if not text or text in seen:
            name = f"{text}_{position}" if text else f"{prefix}{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        seen.add(name)
        names.append(name)
    return names
