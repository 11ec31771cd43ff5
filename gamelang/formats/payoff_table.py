"""Reads and writes a repeated game as a CSV table of payoffs, with `P1 \\ P2` in its top left cell."""

from pathlib import Path

import numpy as np

from gamelang.formats import normal_form
from gamelang.formats.source import LARGEST_INTEGER
from gamelang.model.game import Game
from gamelang.support import progress
from gamelang.support.errors import printable
from gamelang.tables.cells import error_at, label_of
from gamelang.tables.margins import find_margins
from gamelang.tables.matrix import ACTION_MARK, Matrix, read_matrix
from gamelang.tables.writing import write_table

_BETWEEN_PLAYERS = " \\ "


def read(path: str | Path) -> tuple[Game, list[str]]:
    """Reads a payoff table. Returns the game and no notes, since whatever is left out of a table gets a notice."""
    matrix = read_matrix(path, pairs=True)
    has_one_side_of_headers = (matrix.rows is None) != (matrix.columns is None)
    if has_one_side_of_headers and not matrix.is_doubtful and matrix.second_values is None:
        _check_side_without_headers(matrix)

    row_count, column_count = matrix.values.shape
    actions = [
        matrix.rows or normal_form.numbered_names(row_count),
        matrix.columns or normal_form.numbered_names(column_count),
    ]
    game = normal_form.make_game(
        path,
        title="",
        players=_players_in(matrix.corner),
        actions=actions,
        reward=matrix.values,
        opponent_reward=matrix.second_values,
    )
    return game, []


def _check_side_without_headers(matrix: Matrix) -> None:
    """Tells the user that the first line of numbers is read as payoffs, or refuses it if it looks like headers."""
    if matrix.columns is None:
        side = "first row"
        first_line = matrix.values[0]
    else:
        side = "first column"
        first_line = matrix.values[:, 0]

    advice = "if it holds actions, leave the top left cell empty"
    steps = np.diff(first_line / 4)  # divided so that no difference overflows
    if len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0):
        problem = f"the {side} counts up evenly, so it may hold actions or payoffs"
        raise error_at(matrix.path, f"{problem}; {advice}, and otherwise give both sides headers")
    progress.notice(printable(f"{matrix.path}: the {side} is read as payoffs; {advice}"))


def write(game: Game, path: str | Path) -> list[str]:
    """Writes P1's payoffs in a repeated game as a table, and returns notes on what was left out or renamed."""
    notes = normal_form.check_writable(game, ".csv")
    if game.title:
        notes.append("left out the title")
    if game.opponent_reward is not None:
        notes.append(f"left out the rewards of {game.players[1]}, so the table is a zero-sum game; .nfg keeps them")

    names = normal_form.text_names(game)
    payoffs = normal_form.payoffs(game, 0)
    rows, columns = _mark_actions(names.actions, payoffs)
    corner = _BETWEEN_PLAYERS.join(names.players)
    lines = ([label_of(row), *map(_int_if_whole, values)] for row, values in zip(rows, payoffs.tolist(), strict=True))
    write_table(path, [corner, *map(label_of, columns)], lines)
    return notes + names.notes + normal_form.describe_renamings(names.players, _players_in(corner))


def _mark_actions(actions: list[list[str]], payoffs: np.ndarray) -> list[list[str]]:
    """Returns the headers of each side, with `ACTION_MARK` before those that would otherwise not read back."""
    headers = [list(names) for names in actions]
    for finding in find_margins(payoffs[..., np.newaxis], actions):
        name = actions[finding.axis][finding.index]
        if finding.is_margin or name.startswith(ACTION_MARK):  # the reader takes one mark off
            headers[finding.axis][finding.index] = ACTION_MARK + name
    return headers


def _int_if_whole(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < LARGEST_INTEGER else value


def _players_in(corner: str) -> list[str]:
    """The two names in a top left cell like `kicker \\ keeper`, or else the default names."""
    separator = _BETWEEN_PLAYERS if _BETWEEN_PLAYERS in corner else "\\"
    names = [name.strip() for name in corner.split(separator)]
    return names if len(names) == 2 else ["p1", "p2"]
