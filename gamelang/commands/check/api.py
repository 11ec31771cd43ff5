"""A game's sizes and structure, and the class of each of its programs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gamelang.commands.shared.result import strict_json
from gamelang.formats.load import GameLike, as_game
from gamelang.language.checker.declared import check_first_member
from gamelang.language.checker.program_resolver import Seating
from gamelang.language.syntax import tree
from gamelang.model.game import Game, Label
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import is_reactive
from gamelang.play.players import build
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.resolve import ResolvedProgram, modules_of, parse_request, resolve
from gamelang.solvers.structure import structure
from gamelang.support import limits
from gamelang.support.errors import Diagnostic, SpecError

_MOST_COUNTED = 100_000
_OBJECTIVES = {
    "episodic": "total reward over episodes of {game.horizon} steps",
    "discounted": "total reward, discounted by {game.discount:g}",
    "rate": "long-run reward per unit of time",
    "average": "long-run average reward",
}


@dataclass(frozen=True)
class ProgramFacts:
    """For a family, `category`, `nodes` and `reactive` are those of its first member."""

    name: str
    kind: str  # the keyword that declares it
    players: list[str]  # whose seats it fits
    category: str | None = None  # stationary, finite or general; None if that takes arguments to tell
    nodes: int | None = None
    reactive: bool | None = None  # whether it can depend on the other player's actions
    members: int | str | None = None  # of a family: a count, or "countable"


@dataclass(frozen=True)
class Checked:
    title: str
    actions: dict[str, tuple[Label, ...]]
    states: int
    unrolled_states: int | None  # in an episodic game, counting a state at each step where it can be met
    cells: int
    transitions: int
    objective: str
    zero_sum: bool
    structure: dict[str, Any]
    notes: list[str]  # why an assumption fails
    programs: list[ProgramFacts]

    def table(self) -> list[dict[str, Any]]:
        return [
            {"class" if key == "category" else key: value for key, value in vars(each).items()}
            for each in self.programs
        ]

    def to_json(self) -> dict[str, Any]:
        return strict_json({**vars(self), "programs": self.table()})


def check(game: GameLike) -> Checked:
    """Compiles a spec and tabulates its finite programs, which finds every error that they can reach."""
    game = as_game(game)
    found = structure(game)
    sources = {name: source for module in reversed(modules_of(game)) for name, source in module.programs.items()}
    programs, errors = [], list[Diagnostic]()
    for source in sources.values():
        try:
            programs.append(_facts(game, source))
        except SpecError as error:
            errors += error.diagnostics
    if errors:
        raise SpecError(*errors)
    return Checked(
        title=game.title,
        actions={each.player: each.labels for each in game.actions},
        states=_declared_states(game),
        unrolled_states=game.states if game.horizon else None,
        cells=game.cells,
        transitions=len(game.dynamics.successor),
        objective=_OBJECTIVES[game.objective].format(game=game),
        zero_sum=game.opponent_reward is None,
        structure={"reachable": found.reachable, "irreducible": found.irreducible, "controller": found.controller},
        notes=[fault.sentence for fault in (found.unreachable or found.reducible,) if fault and not game.horizon],
        programs=[each for each in programs if each.players],
    )


def _declared_states(game: Game) -> int:
    """Those of an episodic game count once, whatever the steps at which they can be met."""
    if not game.horizon:
        return game.states
    return len(np.unique(game.valuation, axis=0)) if game.variables else 1


def _facts(game: Game, source: tree.Program) -> ProgramFacts:
    """Judges it as P2, if it fits there. An imported program need not fit at all."""
    name = source.name.text
    if not all(each.over or each.default for each in source.parameters):
        return ProgramFacts(name, source.kind, [source.player.text] if source.player else list(game.players))
    seated, members = {}, None
    misfits: list[SpecError] = []
    failures: list[SpecError] = []
    for seat in (0, 1):
        try:
            seated[seat], members = _entrant_and_size(game, name, seat)
        except SpecError as error:
            misfits.append(error)
    for seat in sorted(seated, reverse=True):
        try:
            category, nodes = _category(seated[seat], source)
        except SpecError as error:
            failures.append(error)
            del seated[seat]
            continue
        if seat and 0 in seated and not build.is_playable(seated[0]):
            del seated[0]
        players = [game.players[each] for each in seated]
        return ProgramFacts(name, source.kind, players, category, nodes, is_reactive(game, seated[seat], seat), members)
    if game.spec.module.programs.get(name) is source:
        raise (failures or misfits)[0]
    return ProgramFacts(name, source.kind, [])


def _entrant_and_size(game: Game, name: str, seat: int) -> tuple[PlayerFactory, int | str | None]:
    """Of a family, its first member and its number of members."""
    found = resolve(game, seat, parse_request(name))
    if not isinstance(found, ResolvedProgram):
        return build.player_factory(game, name, seat), None
    members = found.members
    entrant = ProgramFactory(name, check_first_member(found.source, found.module, Seating(game, seat), members))
    if members.countable or not members.is_family:
        return entrant, "countable" if members.countable else None
    return entrant, members.size(_MOST_COUNTED) or f"more than {limits.format_count(_MOST_COUNTED)}"


def _category(entrant: PlayerFactory, source: tree.Program) -> tuple[str | None, int | None]:
    if source.kind == "classifier":
        return None, None
    if entrant.stationary() is not None:
        return "stationary", 1
    controller = entrant.controller()
    return ("finite", controller.nodes) if controller else ("general", None)
