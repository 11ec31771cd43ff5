"""Writes a game in another format."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gamelang.commands.shared.result import strict_json
from gamelang.formats import registry
from gamelang.formats.load import GameLike, as_game, find
from gamelang.model.game import Game
from gamelang.support import files
from gamelang.support.errors import UsageError, comma_list


@dataclass(frozen=True)
class Conversion:
    path: str
    states: int
    actions: dict[str, int]  # for each player, the most in any state
    notes: tuple[str, ...]  # whatever was left out or renamed

    def to_json(self) -> dict[str, Any]:
        return strict_json(self)


@files.job()
def convert(game: GameLike, out: str | Path, *, payoff_form: bool = False) -> Conversion:
    """Writes a game, a file or a bundled example to `out`, whose name ends in .game, .nfg, .csv or .npz.

    An .nfg file is in the outcome form, which names the actions, unless `payoff_form` asks for the plain list.
    """
    registry.check_suffix(out)
    if payoff_form and registry.suffix_of(out) != ".nfg":
        raise UsageError("the payoff form applies only to an .nfg file")
    files.check_outputs([out])
    found = registry.read_with_notes(find(game)) if isinstance(game, str | os.PathLike) else None
    game, notes = found or (as_game(game), [])
    notes += _lost_with_the_spec(game)
    notes += registry.write_game(game, out, **({"payoff_form": True} if payoff_form else {}))
    return Conversion(str(out), game.states, {each.player: each.width for each in game.actions}, tuple(notes))


def _lost_with_the_spec(game: Game) -> list[str]:
    if game.spec is None:
        return []
    programs = list(game.spec.module.programs_in_scope())
    params = [name for name, each in game.spec.module.values.items() if each.kind == "param"]
    notes = {"left out the programs": programs, "fixed the values of the params": params}
    return [f"{note}: {comma_list(names)}" for note, names in notes.items() if names]
