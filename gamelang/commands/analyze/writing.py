"""Writes what an analysis found as .game source."""

from collections.abc import Sequence
from pathlib import Path

from gamelang.commands.analyze.answers import Opponent
from gamelang.model import digits
from gamelang.model.game import Game
from gamelang.model.wording import is_general_sum
from gamelang.play.export.strategy_source import Entry, strategies_source
from gamelang.solvers.value import Value
from gamelang.support import files, limits


def write_strategies(
    game: Game, value: Value, opponents: Sequence[Opponent], path: Path
) -> tuple[list[str], list[str]]:
    """Gives the names that the strategies got, and notes on what the file leaves out."""
    first, second = game.players
    spread = digits.reward_spread(game)
    lower, upper = digits.ends(value.bracket, spread)
    comments = (f"Earns at least {lower}, whatever {second} does.", f"Holds {first} to at most {upper}.")
    entries = [
        Entry(name, seat, value.strategies[seat], comments[seat])
        for seat, name in enumerate(_names(game, value.bracket.converged))
        if game.actions[seat].width > 1
    ]
    for each in opponents:
        plays = each.response.policy or each.response.strategy
        if plays is not None and game.actions[0].width > 1:
            lower, upper = digits.ends(each.best_response, spread)
            comment = f"Earns at least {lower} against {each.name}."
            if not each.best_response.converged:
                comment += f" It is the best that was found; no strategy earns more than {upper}."
            entries.append(Entry(f"best_against_{each.name}", 0, plays, comment))
    text, names, notes = strategies_source(game, entries, path.parent)
    limits.require("source", len(text.encode()), "as source the strategies take {} bytes")
    files.write_text(path, text)
    return names, notes


def _names(game: Game, converged: bool) -> tuple[str, str]:
    """Of the two players' minimax strategies. A name claims no more than is proved."""
    first, second = game.players
    if not converged:
        return f"best_found_{first}", f"best_found_{second}"
    if is_general_sum(game):
        return f"security_{first}", f"worst_case_for_{first}"
    return f"optimal_{first}", f"optimal_{second}"
