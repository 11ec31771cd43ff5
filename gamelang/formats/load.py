"""Makes a `Game` from a file, from the name of a bundled example, or from .game source."""

import os
from collections.abc import Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from gamelang.formats.registry import is_prism, read_game
from gamelang.language.checker.declared import check_declared, with_program_errors
from gamelang.language.checker.goal_warnings import goal_warnings
from gamelang.language.checker.model import check_model
from gamelang.language.checker.modules import Module, load_module
from gamelang.language.explore.game import compile_game
from gamelang.language.syntax.words import OBJECTIVES
from gamelang.model.game import Game
from gamelang.support import files, progress
from gamelang.support.errors import GamelangError, Source, SpecError, UsageError, did_you_mean

GameLike = Game | str | os.PathLike[str]
"""What the public functions take for a game: a `Game`, a path, or the name of a bundled example."""

# The files that each game came from, so that a later job that is given the game does not overwrite them.
_input_files: WeakKeyDictionary[Game, set[Path]] = WeakKeyDictionary()

# The tables that each spec was compiled with, which may since have been edited or removed.
_tables: WeakKeyDictionary[Module, dict[Path, bytes]] = WeakKeyDictionary()


def load(spec: str | os.PathLike[str], /, **params: object) -> Game:
    """Compiles a .game file, a bundled example or a PRISM model, or reads an .nfg, .csv, .tsv, .csv.gz or .npz file.

    Args:
        spec: A path, or the name of a bundled example.
        params: Each overrides a `param`, or sets `horizon` or `discount`, which None clears. A string is read as .game
            source, so `load="1/3"` is exact. For a PRISM model they are its constants, and `property` is the
            query that becomes the game's objective.

    Raises:
        GamelangError: If the file cannot be read, or has mistakes.
    """
    with files.job() as inputs:
        path = find(spec)
        game = read_game(path)
        if is_prism(path):
            from gamelang.formats.prism.reader import Reader

            asked = params.pop("property", None)
            game = Reader(path, params, asked).only_game()
        elif game is None:
            game = compile_module(load_module(files.read_source(path), path.parent), params)
        elif params:
            game = _override_objective(game, str(path), params)
    _input_files[game] = inputs
    return game


def load_with_property(spec: str | os.PathLike[str], params: Mapping[str, object], property: str | None) -> Game:
    """Calls `load`, with the value of `--property` if that was given."""
    if property is None:
        return load(spec, **params)
    if not is_prism(find(spec)):
        raise UsageError("--property is for a PRISM model: a .prism, .nm or .pm file")
    return load(spec, **{**params, "property": property})


def parse(text: str, /, **params: object) -> Game:
    """Compiles .game source, whose paths are relative to the current folder. `params` are as for `load`."""
    with files.job() as inputs:
        game = compile_module(load_module(Source("<text>", text), Path()), params)
    _input_files[game] = inputs
    return game


def as_game(game: GameLike) -> Game:
    """Loads a game unless it is a `Game` already, and records its files as inputs of the current job."""
    if not isinstance(game, Game | str | os.PathLike):
        raise UsageError(f"expected a Game, a path or the name of a bundled example, not a {type(game).__name__}")
    if not isinstance(game, Game):
        game = load(game)
    files.note_inputs(_input_files.get(game, ()))
    return game


def tables_of(spec: Module) -> dict[Path, bytes]:
    """Returns the files, other than source, that were read to compile a spec: the bytes of each, by its path."""
    return _tables.get(spec, {})


def find(spec: str | os.PathLike[str]) -> Path:
    """Returns the path of a file or a bundled example. A file hides an example of its name; a folder does not."""
    name = os.fspath(spec)
    stem = name.removesuffix(".game")
    bundled = files.bundled_specs()
    if stem in bundled and (os.path.isdir(name) or not os.path.exists(name)):
        return bundled[stem]
    if os.path.exists(name):
        return Path(name)

    own_specs = [str(path) for path in Path().glob("*.game") if path.exists()]
    # A shared `.game` would make any two short names look alike.
    alike = [each for each in own_specs if did_you_mean(stem, [each.removesuffix(".game")])]
    hint = did_you_mean(f"{stem}.game", alike) or did_you_mean(stem, bundled)
    hint = hint or "`gamelang examples` lists the bundled specs"
    raise GamelangError(f"there is no file or bundled example `{name}`; {hint}")


def compile_module(module: Module, params: dict[str, object]) -> Game:
    """Runs the compiler's passes on a parsed spec, and reports its warnings."""
    paths = set()

    def note(path: Path) -> Path:
        paths.add(path)
        return path

    with files.redirected(note):
        spec = None
        try:
            spec = check_model(module, params)
            game = compile_game(spec)
        except SpecError as error:
            raise with_program_errors(error, module, spec) from None
        check_declared(game)
    game.spec.warnings += goal_warnings(game)
    _tables[module] = {path: path.read_bytes() for path in paths if path.is_file()}
    for warning in game.spec.warnings:
        progress.notice(str(warning))
    return game


def _override_objective(game: Game, name: str, params: dict[str, object]) -> Game:
    """Sets the horizon or the discount of a game that did not come from a spec, and so has no other params."""
    unknown = params.keys() - OBJECTIVES
    if unknown:
        raise UsageError(f"{name} has no param `{min(unknown)}`; only `horizon` and `discount` can be set")
    # A one-cell spec reads the values, so that they mean just what they do for any spec.
    objective = parse("actions p: a reward p = 0", **{"discount": game.discount, **params})
    return game.with_objective(discount=objective.discount, horizon=objective.horizon)
