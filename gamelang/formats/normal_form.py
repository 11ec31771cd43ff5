"""What the formats that hold one table of payoffs share: which games fit them, and names as plain text."""

from collections.abc import Sequence

import numpy as np

from gamelang.model.game import Game, Label, format_label
from gamelang.support import progress
from gamelang.support.errors import GamelangError, comma_list, printable
from gamelang.tables.cells import label_of


def payoffs(game: Game, seat: int) -> np.ndarray:
    """A player's expected rewards, as [P1's action, P2's action]."""
    return game.reward_of(seat).mean.reshape(game.dynamics.rows[0], game.dynamics.columns[0])


def losses(game: Game, suffix: str) -> list[str]:
    """What a table of payoffs leaves out of a game. Refuses a game whose play the table would misstate."""
    obstacles = {
        "a horizon": game.horizon is not None,
        f"{game.states:,} states": game.states > 1,
        "durations": game.duration is not None,
    }
    for obstacle, present in obstacles.items():
        if present:
            raise GamelangError(
                f"a {suffix} file holds one table of payoffs, but this game has {obstacle}; write .npz or .game instead"
            )
    extras = {
        "the discount": game.discount is not None,
        "the signal": game.signal is not None,
        "the state variables, which never change": bool(game.variables),
        "the actions that are never available": any(len(each.available(0)) < len(each.labels) for each in game.actions),
        "the chance in the rewards, whose expected values are written": any(
            game.reward_of(seat).realised is not None for seat in (0, 1)
        ),
    }
    return [f"left out {extra}" for extra, present in extras.items() if present]


def game_of(
    path: object,
    title: str,
    players: Sequence[str],
    actions: Sequence[Sequence[str]],
    reward: np.ndarray,
    opponent_reward: np.ndarray | None = None,
) -> Game:
    """A repeated game from a file's names and numbers. Empty and repeated names are replaced, with a notice."""
    first, second = _distinct(players, "p")
    labels = [_distinct(texts) for texts in actions]
    for note in renamings([*players, *actions[0], *actions[1]], [first, second, *labels[0], *labels[1]]):
        progress.notice(printable(f"{path}: {note}, as each needs a name of its own"))
    zero_sum = opponent_reward is None or np.array_equal(opponent_reward, -reward)
    return Game.from_arrays(
        reward,
        opponent_reward=None if zero_sum else opponent_reward,
        actions=[[label_of(text) for text in texts] for texts in labels],
        players=(first, second),
        title=title,
    )


def names(game: Game) -> tuple[list[str], list[list[str]], list[str]]:
    """The players and their actions as distinct, one-line texts, and notes on those that will read back changed."""
    players = _distinct([one_line(player) for player in game.players], "p")
    given = [each.available(0) for each in game.actions]
    actions = [_distinct([one_line(format_label(label)) for label in labels]) for labels in given]
    read_back = [*players, *map(label_of, actions[0] + actions[1])]
    return players, actions, renamings([*game.players, *given[0], *given[1]], read_back)


def one_line(text: str) -> str:
    """Gambit refuses control characters and stray spaces in names, and spreadsheets hide them."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def renamings(before: Sequence[Label], after: Sequence[Label]) -> list[str]:
    changes = [f"{old!r} to {new!r}" for old, new in zip(before, after, strict=True) if old != new]
    return [f"renamed {comma_list(changes, 4)}"] if changes else []


def _distinct(texts: Sequence[str], prefix: str = "") -> list[str]:
    """An empty text becomes its position, from 1, and a repeated one is followed by it."""
    taken, result = set(texts), dict[str, None]()
    for position, text in enumerate(texts, 1):
        if text in result or not text:
            text = f"{text}_{position}" if text else f"{prefix}{position}"
            while text in taken:
                text += "_"
            taken.add(text)
        result[text] = None
    return list(result)
