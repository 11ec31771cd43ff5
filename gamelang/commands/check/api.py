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
    notes = [failed_assumption.sentence] if failed_assumption and not game.horizon else []
    return CheckResult(
        title=game.title,
        actions={each.player: each.labels for each in game.actions},
        states=_count_declared_states(game),
        unrolled_states=game.states if game.horizon else None,
        cells=game.cells,
        transitions=len(game.dynamics.successor),
        objective=_OBJECTIVES[game.objective].format(game=game),
        zero_sum=game.opponent_reward is None,
        structure={"reachable": shape.reachable, "irreducible": shape.irreducible, "controller": shape.controller},
        notes=notes,
        programs=programs,
        offers=origin.reader.offers() if (origin := provenance(game)) else {},
    )


def _count_declared_states(game: Game) -> int:
    """Counts the states. One that an episodic game can meet at several steps counts once."""
    if not game.horizon:
        return game.states
    if not game.variables:
        return 1
    return len(np.unique(game.valuation, axis=0))
