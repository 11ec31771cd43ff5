"""`gamelang.check`: finds a game's sizes and structure, and the class of each of its programs."""

import numpy as np

from gamelang.commands.check.programs import describe_programs
from gamelang.commands.check.result import CheckResult
from gamelang.formats.load import GameLike, as_game
from gamelang.formats.prism.provenance import provenance
from gamelang.model.game import Game
from gamelang.solvers.structure import structure

_OBJECTIVES = {
    "episodic": "total reward over episodes of {game.horizon} steps",
    "discounted": "total reward, discounted by {game.discount:g}",
    "total": "total reward",
    "rate": "long-run reward per unit of time",
    "average": "long-run average reward",
}


def check(game: GameLike) -> CheckResult:
    """Compiles a spec and tabulates its finite programs, which finds every error that they can reach.

    Args:
        game: A `Game`, a path, or the name of a bundled example.

    Returns:
        The game's sizes and structure, and the class of each program.

    Raises:
        SpecError: If the spec has mistakes. The message gives the place of each.
    """
    game = as_game(game)
    shape = structure(game)
    programs = describe_programs(game)

    failed_assumption = shape.unreachable or shape.reducible
    notes = [failed_assumption.sentence] if failed_assumption and not game.horizon and game.terminal is None else []
    return CheckResult(
        title=game.title,
        actions={player: game.labels_in_play(seat) for seat, player in enumerate(game.players)},
        states=_count_declared_states(game, np.ones(game.states, bool)),
        unrolled_states=game.states if game.horizon else None,
        terminal_states=None if game.terminal is None else _count_declared_states(game, game.terminal),
        cells=game.cells,
        transitions=len(game.dynamics.successor),
        objective=_describe_objective(game),
        zero_sum=game.opponent_reward is None,
        structure={"reachable": shape.reachable, "irreducible": shape.irreducible, "controller": shape.controller},
        notes=notes,
        programs=programs,
        offers=origin.reader.offers() if (origin := provenance(game)) else {},
    )


def _describe_objective(game: Game) -> str:
    text = _OBJECTIVES[game.objective].format(game=game)
    if game.terminal is not None:
        text += " until play ends" if game.objective == "total" else ", until play ends"
    if game.unending_reward is not None:
        text += f", or {game.unending_reward} if it never does"
    return text


def _count_declared_states(game: Game, is_counted: np.ndarray) -> int:
    """Counts some states, given as bool [state]. One that an episodic game can meet at several steps counts once."""
    if not game.horizon:
        return int(is_counted.sum())
    if not game.variables:
        return int(is_counted.any())
    return len(np.unique(game.valuation[is_counted], axis=0))
