"""A repeated game as a CSV table of payoffs, with `P1 \\ P2` in its corner."""

from pathlib import Path

import numpy as np

from gamelang.formats import normal_form
from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.errors import GamelangError, printable
from gamelang.tables.cells import label_of
from gamelang.tables.margins import find_margins
from gamelang.tables.matrix import ACTION_MARK, read_matrix
from gamelang.tables.writing import write_table

_BETWEEN_PLAYERS = " \\ "


def read(path: str | Path) -> tuple[Game, list[str]]:
    matrix = read_matrix(path, pairs=True)
    if (matrix.rows is None) != (matrix.columns is None) and not matrix.is_doubtful and matrix.second_values is None:
        side = "first row" if matrix.columns is None else "first column"
        advice = "if it holds actions, leave the top left cell empty"
        first_line = matrix.values[0] if matrix.columns is None else matrix.values[:, 0]
        steps = np.diff(first_line / 4)  # so that no difference overflows
        if len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0):
            problem = f"the {side} counts up evenly, so it may hold actions or payoffs; {advice}"
            raise GamelangError(printable(f"{path}: {problem}, and otherwise give both sides headers"))
        progress.notice(printable(f"{path}: the {side} is read as payoffs; {advice}"))
    actions = [
        headers or [str(position + 1) for position in range(count)]
        for headers, count in zip((matrix.rows, matrix.columns), matrix.values.shape, strict=True)
    ]
    return normal_form.game_of(path, "", _players(matrix.corner), actions, matrix.values, matrix.second_values), []


def write(game: Game, path: str | Path) -> list[str]:
    notes = normal_form.losses(game, ".csv")
    if game.title:
        notes.append("left out the title")
    if game.opponent_reward is not None:
        notes.append(f"left out the rewards of {game.players[1]}, so the table is a zero-sum game; .nfg keeps them")
    players, (rows, columns), renamed = normal_form.names(game)
    corner = _BETWEEN_PLAYERS.join(players)
    payoffs = normal_form.payoffs(game, 0)
    for found in find_margins(payoffs[..., None], [rows, columns]):
        headers = (rows, columns)[found.axis]
        if found.is_margin or headers[found.index].startswith(ACTION_MARK):
            headers[found.index] = ACTION_MARK + headers[found.index]
    lines = (
        [label_of(label), *(int(value) if value.is_integer() and abs(value) < 1e15 else value for value in row)]
        for label, row in zip(rows, payoffs.tolist(), strict=True)
    )
    write_table(path, [corner, *map(label_of, columns)], lines)
    return notes + renamed + normal_form.renamings(players, _players(corner))


def _players(corner: str) -> list[str]:
    names = [name.strip() for name in corner.split(_BETWEEN_PLAYERS if _BETWEEN_PLAYERS in corner else "\\")]
    return names if len(names) == 2 else ["p1", "p2"]
