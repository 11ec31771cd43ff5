"""From a file, a bundled name or text to a `Game`."""

import os
from pathlib import Path
from weakref import WeakKeyDictionary

from gamelang.language.checker.declared import check_declared
from gamelang.language.checker.model import check_model
from gamelang.language.checker.modules import load_module
from gamelang.language.explore.game import compile_game
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.model.game import Game
from gamelang.support import files, progress
from gamelang.support.errors import GamelangError, Source, UsageError, did_you_mean

GameLike = Game | str | os.PathLike[str]
_inputs: WeakKeyDictionary[Game, set[Path]] = WeakKeyDictionary()  # the files that each game came from


def load(spec: str | os.PathLike[str], /, **params: object) -> Game:
    """Compiles a .game file or a bundled example, or reads an .nfg, .csv, .tsv, .csv.gz or .npz file.

    Each keyword overrides a `param`, or sets `horizon` or `discount` (None clears them). A string is read as .game
    source, so `load="1/3"` is exact.
    """
    with files.job() as inputs:
        game = _read(find(spec), params)
    _inputs[game] = inputs
    return game


def _read(path: Path, params: dict[str, object]) -> Game:
    if path.suffix.lower() not in (".game", ""):
        from gamelang.formats.registry import read_game

        if (game := read_game(path)) is not None:
            return _with_objective(game, str(path), params)
    return _compiled(files.read_source(path), path.parent, params)


def parse(text: str, /, **params: object) -> Game:
    """Compiles .game source. Its paths are relative to the current folder."""
    with files.job() as inputs:
        game = _compiled(Source("<text>", text), Path(), params)
    _inputs[game] = inputs
    return game


def as_game(game: GameLike) -> Game:
    if not isinstance(game, Game | str | os.PathLike):
        raise UsageError(f"expected a Game, a path or the name of a bundled example, not a {type(game).__name__}")
    game = game if isinstance(game, Game) else load(game)
    files.note_inputs(_inputs.get(game, ()))
    return game


def find(spec: str | os.PathLike[str]) -> Path:
    name, bundled = os.fspath(spec), files.bundled_specs()
    stem = name.removesuffix(".game")
    if not os.path.exists(name) or (os.path.isdir(name) and stem in bundled):
        if stem in bundled:
            return bundled[stem]
        own = [str(path) for path in Path().glob("*.game") if path.exists()]
        hint = (
            did_you_mean(name, [*own, *bundled])
            or did_you_mean(f"{stem}.game", own)
            or "`gamelang examples` lists the bundled specs"
        )
        raise GamelangError(f"there is no file or bundled example `{name}`; {hint}")
    return Path(name)


def _compiled(source: Source, folder: Path, params: dict[str, object]) -> Game:
    game = compile_game(check_model(load_module(source, folder), params))
    check_declared(game)
    for warning in game.spec.warnings:
        progress.notice(str(warning))
    return game


def _with_objective(game: Game, name: str, params: dict[str, object]) -> Game:
    if not params:
        return game
    if unknown := params.keys() - OBJECTIVES:
        raise UsageError(f"{name} has no param `{min(unknown)}`; only `horizon` and `discount` can be set")
    # A one-cell spec reads the values, so that they mean just what they do for any spec.
    objective = parse("actions p: a reward p = 0", **{"discount": game.discount, **params})
    return game.with_objective(discount=objective.discount, horizon=objective.horizon)
