"""`gamelang.convert`: writes a game in another format."""

import os
from pathlib import Path

from gamelang.commands.convert.result import Conversion
from gamelang.formats import registry
from gamelang.formats.load import GameLike, as_game, find
from gamelang.model.game import Game
from gamelang.support import files
from gamelang.support.errors import UsageError, comma_list


@files.job()
def convert(game: GameLike, out: str | Path, *, payoff_form: bool = False) -> Conversion:
    """Writes a game to a file, in the format that the file's name gives.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        out: The file to write. Its name ends in .game, .nfg, .csv or .npz.
        payoff_form: Whether to write an .nfg file as a plain list of payoffs. The default is Gambit's outcome form,
            which names the actions.

    Returns:
        The game's sizes, with a note on whatever was left out or renamed.

    Raises:
        GamelangError: If the format cannot hold the game.
    """
    registry.check_suffix(out)
    if payoff_form and registry.suffix_of(out) != ".nfg":
        raise UsageError("the payoff form applies only to an .nfg file")
    files.check_outputs([out])

    game, notes = _read(game)
    notes += _notes_on_lost_source(game)
    format_options = {"payoff_form": True} if payoff_form else {}
    notes += registry.write_game(game, out, **format_options)

    actions = {each.player: each.width for each in game.actions}
    return Conversion(str(out), game.states, actions, tuple(notes))


def _read(game: GameLike) -> tuple[Game, list[str]]:
    """Returns the game, with the reader's notes if it comes from a file that is not a spec."""
    if isinstance(game, str | os.PathLike):
        game_and_notes = registry.read_with_notes(find(game))
        if game_and_notes:
            return game_and_notes
    return as_game(game), []


def _notes_on_lost_source(game: Game) -> list[str]:
    """Names the programs and params of a spec, since only the game's tables are converted."""
    if game.spec is None:
        return []
    programs = list(game.spec.module.programs_in_scope())
    params = [name for name, value in game.spec.module.values.items() if value.kind == "param"]

    notes = []
    if programs:
        notes.append(f"left out the programs: {comma_list(programs)}")
    if params:
        notes.append(f"fixed the values of the params: {comma_list(params)}")
    return notes
