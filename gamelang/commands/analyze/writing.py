"""Writes the strategies and best responses of an analysis as .game source, for `--out`."""

from collections.abc import Sequence
from pathlib import Path

from gamelang.commands.analyze.equilibria import equilibrium_strategies, notes_on_file
from gamelang.commands.analyze.found import minimax_names, reply_name
from gamelang.commands.analyze.result import Analysis, Opponent
from gamelang.model import digits
from gamelang.model.game import Game
from gamelang.play.export.strategy_source import Entry, strategies_source
from gamelang.solvers.value import Value
from gamelang.support import files, limits


def write_strategies(result: Analysis, value: Value, path: Path) -> tuple[list[str], list[str]]:
    """Writes the game with both minimax strategies, the best response to each opponent, and any Nash equilibria.

    A player that never has a choice gets no strategy. Each strategy has a comment on what it is proved to earn.

    Returns:
        The names that the strategies got, and notes on what the file leaves out.
    """
    game = result.game
    spread = digits.reward_spread(game)
    entries = _minimax_entries(game, value, spread)
    if game.actions[0].width > 1:
        entries += _response_entries(result.opponents, spread)
    entries += [
        Entry(each.name, each.seat, each.strategy, f"{each.heading}.") for each in equilibrium_strategies(result)
    ]

    source, names, notes = strategies_source(game, entries, path.parent)
    limits.require("source", len(source.encode()), "as source the strategies take {} bytes")
    files.write_text(path, source)
    return names, notes + notes_on_file(result)


def _minimax_entries(game: Game, value: Value, spread: float) -> list[Entry]:
    first, second = game.players
    lower, upper = digits.format_ends(value.guarantees, spread)
    names = minimax_names(game, value.optimal)
    comments = (f"Earns at least {lower}, whatever {second} does.", f"Holds {first} to at most {upper}.")
    seats = [seat for seat in (0, 1) if game.actions[seat].width > 1]
    return [Entry(names[seat], seat, value.strategies[seat], comments[seat]) for seat in seats]


def _response_entries(opponents: Sequence[Opponent], spread: float) -> list[Entry]:
    entries = []
    for opponent in opponents:
        response = opponent.response.policy or opponent.response.strategy
        if response is None:
            continue
        lower, upper = digits.format_ends(opponent.best_response, spread)
        comment = f"Earns at least {lower} against {opponent.name}."
        if not opponent.best_response.converged:
            comment += f" It is the best that was found; no strategy earns more than {upper}."
        entries.append(Entry(reply_name(opponent), 0, response, comment))
    return entries
