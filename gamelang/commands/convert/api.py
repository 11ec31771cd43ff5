"""`gamelang.convert`: writes a game in another format."""

import os
from pathlib import Path

from gamelang.commands.convert.result import Conversion
from gamelang.formats import registry, source
from gamelang.formats.load import GameLike, as_game, find, load_with_property
from gamelang.formats.prism.provenance import Provenance, provenance
from gamelang.model.game import Game
from gamelang.model.wording import notes_on_averaging
from gamelang.support import files
from gamelang.support.errors import Source, UsageError, comma_list


@files.job()
def convert(game: GameLike, out: str | Path, *, payoff_form: bool = False, property: str | None = None) -> Conversion:
    """Writes a game to a file, in the format that the file's name gives.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        out: The file to write. Its name ends in .game, .nfg, .csv or .npz.
        payoff_form: Whether to write an .nfg file as a plain list of payoffs. The default is Gambit's outcome form,
            which names the actions.
        property: For the path of a PRISM model, the query that becomes the game's objective.

    Returns:
        The game's sizes, with a note on whatever was left out or renamed.

    Raises:
        GamelangError: If the format cannot hold the game.
    """
    registry.check_suffix(out)
    if payoff_form and registry.suffix_of(out) != ".nfg":
        raise UsageError("the payoff form applies only to an .nfg file")
    files.check_outputs([out])

    game, notes = _read(game, property)
    origin = provenance(game)
    if origin and not origin.translation.reading.is_plain:
        notes.append(f"the property is {origin.translation.reading}")
    if origin and registry.suffix_of(out) == ".game":
        _write_translation(game, origin, out)
    else:
        notes += _notes_on_lost_source(game)
        format_options = {"payoff_form": True} if payoff_form else {}
        notes += registry.write_game(game, out, **format_options)

    actions = {each.player: each.width for each in game.actions}
    return Conversion(str(out), game.states, actions, tuple(notes))


def _read(game: GameLike, property: str | None) -> tuple[Game, list[str]]:
    """Returns the game, with the reader's notes if it comes from a file that is not a spec."""
    if property is not None:
        if not isinstance(game, str | os.PathLike):
            raise UsageError("`property` goes with the path of a PRISM model; for a Game, give it to `load`")
        return as_game(load_with_property(game, {}, property)), []
    if isinstance(game, str | os.PathLike):
        game_and_notes = registry.read_with_notes(find(game))
        if game_and_notes:
            return game_and_notes
    return as_game(game), []


def _write_translation(game: Game, origin: Provenance, out: str | Path) -> None:
    """Writes the source that a PRISM model was translated to, in the standard style."""
    from gamelang.language.formatting.formatter import format_source

    translated = origin.translation.mapped.source
    settings = [] if origin.property else source.objective(game)
    files.write_text(out, format_source(Source(translated.name, "\n".join([translated.text, *settings]))))


def _notes_on_lost_source(game: Game) -> list[str]:
    """Names the programs and params of a spec, since only the game's tables are converted."""
    if game.spec is None:
        return []
    programs = list(game.spec.module.programs_in_scope())
    params = [name for name, value in game.spec.module.values.items() if value.kind == "param"]

    notes = notes_on_averaging(game)
    if programs:
        notes.append(f"left out the programs: {comma_list(programs)}")
    if params:
        notes.append(f"fixed the values of the params: {comma_list(params)}")
    return notes
