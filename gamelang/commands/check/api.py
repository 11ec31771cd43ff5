"""`gamelang.check`: finds a game's sizes and structure, and the class of each of its programs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gamelang.commands.check.programs import describe_programs
from gamelang.commands.check.result import CheckResult, ProgramFacts
from gamelang.commands.check.states import describe_state, matching_states
from gamelang.formats.load import GameLike, as_game
from gamelang.formats.prism.provenance import provenance
from gamelang.model.game import Game
from gamelang.solvers.structure import structure
from gamelang.support.arguments import as_list
from gamelang.support.errors import UsageError, comma_list, did_you_mean

_MOST_STATES_SHOWN = 8
_OBJECTIVES = {
    "episodic": "total reward over episodes of {game.horizon} steps",
    "discounted": "total reward, discounted by {game.discount:g}",
    "total": "total reward",
    "rate": "long-run reward per unit of time",
    "average": "long-run average reward",
}


def check(
    game: GameLike, *, state: str | Mapping[str, Any] | None = None, program: str | Sequence[str] = ()
) -> CheckResult:
    """Compiles a spec and tabulates its finite programs, which finds every error that they can reach.

    Args:
        game: A `Game`, a path, or the name of a bundled example.
        state: Values of some state variables, as in `"queue=3"` or `{"queue": 3}`, or `"start"`. The result lists the
            actions, rewards and successors of the states that have them, and a plot draws where they lead.
        program: The name of a program, or several. Only those are listed, and a plot draws them.

    Returns:
        The game's sizes and structure, and the class of each program.

    Raises:
        SpecError: If the spec has mistakes. The message gives the place of each.
        UsageError: If `state` fits no state, or `program` names none.
    """
    game = as_game(game)
    states = None if state is None else matching_states(game, state)
    shown_states = [] if states is None else [describe_state(game, each) for each in states[:_MOST_STATES_SHOWN]]
    shape = structure(game)
    names = as_list(program)
    programs = _only(describe_programs(game), names)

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
        shown_states=shown_states,
        named_states=states,
        named_programs=[each.name for each in programs] if names else [],
        game=game,
    )


def _only(programs: list[ProgramFacts], names: list[str]) -> list[ProgramFacts]:
    """Returns the programs with these names, in which a hyphen stands for an underscore; or all, if none is named."""
    by_name = {each.name: each for each in programs}
    wanted = dict.fromkeys(str(name).replace("-", "_") for name in names)
    for name in wanted:
        if name not in by_name:
            hint = did_you_mean(name, by_name) or f"the spec has {comma_list(by_name) or 'none'}"
            raise UsageError(f"there is no program `{name}`; {hint}")
    return [by_name[name] for name in wanted] or programs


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
