"""The strategies of an analysis as a table, with each state's value, for `--out FILE.csv` and `Analysis.policy`."""

from pathlib import Path
from typing import Any

import numpy as np

from gamelang.commands.analyze.equilibria import equilibrium_strategies, notes_on_file
from gamelang.commands.analyze.features import state_columns
from gamelang.commands.analyze.found import FoundStrategy, all_strategies, minimax_strategy
from gamelang.commands.analyze.result import Analysis
from gamelang.model.dynamics import group_of_items
from gamelang.support.errors import comma_list
from gamelang.tables.writing import write_columns

_OWN_HEADERS = ("strategy", "action", "probability", "value")


def policy_rows(result: Analysis) -> list[dict[str, Any]]:
    """Returns a dict for each action that each strategy plays in each state."""
    rows = []
    for found in _strategies(result):
        headers, columns = zip(*_columns(found), strict=True)
        entries = zip(*(column.tolist() for column in columns), strict=True)
        rows += [dict(zip(headers, row, strict=True)) for row in entries]
    return rows


def write_policy(result: Analysis, path: Path) -> tuple[list[str], list[str]]:
    """Writes those rows as CSV. Returns the names of the strategies, and notes on the file."""
    strategies = _strategies(result)
    write_columns(path, map(_columns, strategies))

    notes = notes_on_file(result)
    if result.objective in ("average", "rate") and result.states > 1:
        notes.append("the column `value` is the bias: how much more than the long-run mean a state earns, in total")
    if unknown := [found.name for found in strategies if found.values is None]:
        notes.append(f"the states' values under {comma_list(unknown)} are left empty, since play mixes too slowly")
    automata = [opponent.name for opponent in result.opponents if opponent.response.policy is not None]
    if automata and result.game.actions[0].width > 1:
        notes.append(f"a table cannot hold a reply with memory; --out FILE.game writes that to {comma_list(automata)}")
    return [found.name for found in strategies], notes


def _strategies(result: Analysis) -> list[FoundStrategy]:
    """Where nobody has a choice, P1's only strategy is there for the sake of the states' values."""
    return all_strategies(result) + equilibrium_strategies(result) or [minimax_strategy(result, 0)]


def _columns(found: FoundStrategy) -> list[tuple[str, np.ndarray]]:
    """Returns each header, with an entry for each state-action pair that a strategy plays before play ends."""
    game = found.game
    start = game.state_action_start(found.seat)
    owner = group_of_items(start)
    is_listed = found.strategy > 0
    if game.terminal is not None:
        is_listed &= ~game.terminal[owner]
    played = np.flatnonzero(is_listed)
    state = owner[played]
    actions = game.actions[found.seat]

    columns = [("strategy", np.full(len(played), found.name, object))]
    for name, values, labels in state_columns(game):
        header = f"state.{name}" if name in _OWN_HEADERS else name
        columns.append((header, values[state] if labels is None else np.array(labels, object)[values[state]]))
    columns.append(("action", np.array(actions.labels, object)[actions.index(state, played - start[state])]))
    columns.append(("probability", found.strategy[played]))
    columns.append(("value", np.full(len(played), None) if found.values is None else found.values[state] + 0.0))
    return columns
