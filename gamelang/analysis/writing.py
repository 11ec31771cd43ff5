"""Writes what an analysis found as .game source."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gamelang import files, limits
from gamelang.analysis.findings import Opponent
from gamelang.formats.strategy_source import Entry, strategies_source
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game
from gamelang.solvers.value import Value


def write_strategies(
    game: Game, value: Value, opponents: Sequence[Opponent], path: Path
) -> tuple[list[str], list[str]]:
    """Gives the names that the strategies got, and notes on what the file leaves out."""
    first, second = game.players
    comments = (
        f"Earns at least {_figure(value.bracket, value.bracket.lower)}, whatever {second} does.",
        f"Holds {first} to at most {_figure(value.bracket, value.bracket.upper)}.",
    )
    entries = [
        Entry(f"optimal_{player}", seat, value.strategies[seat], comments[seat])
        for seat, player in enumerate(game.players)
        if game.actions[seat].width > 1
    ]
    for each in opponents if game.actions[0].width > 1 else ():
        comment = f"Earns at least {_figure(each.best_response, each.best_response.lower)} against {each.name}."
        plays = each.response.policy or np.asarray(each.response.strategy)
        entries.append(Entry(f"best_against_{each.name}", 0, plays, comment))
    text, names, notes = strategies_source(game, entries, path.parent)
    limits.require("source", len(text.encode()), "as source the strategies take {} bytes")
    files.write_text(path, text)
    return names, notes


def _figure(bracket: Bracket, end: float) -> str:
    """Six digits where the bracket settles them, and otherwise the very end."""
    if bracket.is_zero:
        return "0"
    return f"{end:.6g}" if f"{bracket.lower:.6g}" == f"{bracket.upper:.6g}" else repr(float(end))
