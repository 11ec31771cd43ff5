"""Turns a name into entrants: programs of the spec, the bundled library, and the players that need a solver."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from gamelang.language.checker.program_resolver import Seating
from gamelang.language.codegen.program import row_width
from gamelang.model.game import Game
from gamelang.play.engine.advice import Classifier
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players.advised import Advised
from gamelang.play.players.categories import REFINEMENTS, Rules, level_at
from gamelang.play.players.experts import ExpertGroups, Group, block_at
from gamelang.play.players.families import FAMILIES
from gamelang.play.players.family_members import family_members
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.python import PythonLearner
from gamelang.play.players.registry import BUILT_IN
from gamelang.play.players.resolve import (
    Request,
    Selection,
    called,
    library,
    parse_request,
    programs_of,
    select_members,
)
from gamelang.play.players.scale import reward_scale
from gamelang.support import limits
from gamelang.support.errors import SpecError, UsageError, comma_list, did_you_mean

STRATEGIES = ("strategy", "automaton", "family")
_MOST_CHECKED_APART = 100
_STAGES_IF_UNKNOWN = 10**7


def player_factories(game: Game, text: object, seat: int, setup: PlayerOptions | None = None) -> list[PlayerFactory]:
    """One entrant, or one for each member of a family. What is not text is a learner written in Python."""
    setup = setup or PlayerOptions()
    if not isinstance(text, str):
        return [PythonLearner(text, game, seat, setup.stages, setup.feedback)]
    request = parse_request(text)
    found = _playing(select_members(game, seat, request))
    if isinstance(found, Request):
        return [_built_in(game, seat, found, setup)]
    if found.source.kind == "learner" and seat in setup.advised_seats:
        panel, rules = experts(game, seat, setup), classifier(game, seat, setup)
        if panel or rules:
            count, growing = (len(panel.names), panel.countable) if panel else (0, False)
            width = row_width(game.actions[seat].width)
            seating = Seating(game, seat, setup.stages, count, growing, rules is not None, width, reward_scale)
            return [Advised(each.names[0], each.checked(seating), panel, rules) for each in found.one_by_one()]
    return _programs(found, _seating(game, seat, setup))


def _seating(game: Game, seat: int, setup: PlayerOptions) -> Seating:
    return Seating(game, seat, setup.stages, scale_of=reward_scale)


def experts(game: Game, seat: int, setup: PlayerOptions) -> ExpertGroups | None:
    """Those of `setup`, if it has any. A learner and a baseline that each make their own get the same advice."""
    groups, enough = [], block_at((setup.stages or _STAGES_IF_UNKNOWN) - 1)
    for text in dict.fromkeys(setup.experts):
        found = _playing(select_members(game, seat, parse_request(text), enough))
        if isinstance(found, Selection):
            groups.append(Group(found.names, found.checked(_seating(game, seat, setup)), found.countable))
        elif "policy" in (player := _built_in(game, seat, found, setup)).sees:
            raise UsageError(f"`{text}` needs the opponent's policy, so it cannot be an expert")
        else:
            groups.append(Group([text], player))
    return ExpertGroups(game, seat, groups) if groups else None


def classifier(game: Game, seat: int, setup: PlayerOptions) -> Classifier | None:
    """That of `setup`, if it has one. A learner and a baseline that each make their own get the same categories."""
    refine = setup.refine or "class"
    if refine not in REFINEMENTS:
        raise UsageError(f"--refine takes time or class, not `{refine}`")
    if setup.classifier is None:
        if setup.refine:
            raise UsageError("--refine needs a family of rules, as in --classifier order")
        return None
    if isinstance(setup.classifier, Classifier):
        return setup.classifier
    levels = 1 + level_at((setup.stages or _STAGES_IF_UNKNOWN) - 1, refine)
    found = select_members(game, seat, parse_request(setup.classifier), levels)
    if isinstance(found, Request) or found.source.kind != "classifier":
        programs = [*programs_of(game).items(), *library().programs.items()]
        known = dict.fromkeys(name for name, each in programs if each.kind == "classifier")
        hint = did_you_mean(setup.classifier, known) or f"the classifiers are {comma_list(known, 40)}"
        raise UsageError(f"there is no classifier `{setup.classifier}`; {hint}")
    if setup.refine and not found.is_family:
        raise UsageError(f"--refine needs a family of rules, but `{setup.classifier}` is a single rule")
    reached = replace(found, members=found.members[:levels])
    return Rules(setup.classifier, reached.checked(_seating(game, seat, setup)), refine)


def player_factory(game: Game, text: str, seat: int, setup: PlayerOptions | None = None) -> PlayerFactory:
    first, *others = player_factories(game, text, seat, setup)
    if others:
        raise UsageError(f"`{text}` is a family; name one member, as in '{first.name}'")
    return first


def declared_strategies(
    game: Game, seat: int, setup: PlayerOptions | None = None, kinds: Sequence[str] = STRATEGIES
) -> list[PlayerFactory]:
    """The strategies of the spec and its imports that need no arguments and fit the seat."""
    result = []
    for name, source in programs_of(game).items():
        if source.kind in kinds and all(parameter.default for parameter in source.parameters):
            fitting = _fitting(game, name, seat, setup)
            # One whose labels exist in both seats, but that only one seat can play, is for that seat.
            if fitting and (is_playable(fitting) or not is_playable(_fitting(game, name, 1 - seat, setup))):
                result.append(fitting)
    return result


def _fitting(game: Game, name: str, seat: int, setup: PlayerOptions | None) -> PlayerFactory | None:
    try:
        return player_factory(game, name, seat, setup)
    except SpecError as error:
        if limits.caused_by_limit(error):  # it fits, so it must not be left out in silence
            raise
        return None


def is_playable(candidate: PlayerFactory | None) -> bool:
    """Whether a strategy without memory has an available action in every state. Others get the benefit of the doubt."""
    try:
        if isinstance(candidate, ProgramFactory) and not (candidate.program.remembers or candidate.game.states == 1):
            candidate.stationary()
    except SpecError:
        return False
    return candidate is not None


def _playing(found: Selection | Request) -> Selection | Request:
    if isinstance(found, Selection) and found.source.kind == "classifier":
        raise UsageError(f"`{found.source.name.text}` is a classifier, so it cannot play; give it to --classifier")
    return found


def _programs(found: Selection, seating: Seating) -> list[PlayerFactory]:
    """Checked apart, each member keeps only the history that it needs itself. Checked together, all compile once."""
    if len(found.members) <= _MOST_CHECKED_APART and found.module is not library("families"):
        return [ProgramFactory(each.names[0], each.checked(seating)) for each in found.one_by_one()]
    return family_members(found.names, found.checked(seating))


def _built_in(game: Game, seat: int, request: Request, setup: PlayerOptions) -> PlayerFactory:
    if request.name not in BUILT_IN:
        learners = [name for name, source in library().programs.items() if source.kind == "learner"]
        built_in = [name.replace("_", "-") for name in [*learners, *BUILT_IN, *FAMILIES]]
        known = [name for name, source in programs_of(game).items() if source.kind != "classifier"] + built_in
        hint = did_you_mean(request.text.partition("(")[0], known) or f"the choices are {comma_list(known, 40)}"
        raise UsageError(f"there is no strategy or learner `{request.text}`; {hint}")
    module, _, function = BUILT_IN[request.name].partition(":")
    make = getattr(import_module(f"gamelang.play.players.{module}"), function)
    return called(make, game, seat, request, request.text, game, seat, setup)
