"""Builds players, experts and classifiers from the names that users give.

A name is looked up in the game's spec and its imports, then among the bundled learners, then among the built-in
families, and last in the registry of players that are written in Python.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gamelang.language.checker.program_resolver import Seating
from gamelang.language.codegen.program import row_width
from gamelang.model.game import Game
from gamelang.play.engine.advice import Classifier
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.players.advised import AdvisedLearner
from gamelang.play.players.categories import REFINEMENTS, ProgramClassifier, level_at
from gamelang.play.players.experts import ExpertGroups, Group, block_at
from gamelang.play.players.families import FAMILIES
from gamelang.play.players.family_members import family_members, sharing_code
from gamelang.play.players.mixed_feedback import checked_learner
from gamelang.play.players.options import MIXED, PlayerOptions
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.python import PythonLearner
from gamelang.play.players.registry import BUILT_IN
from gamelang.play.players.resolve import (
    Request,
    Selection,
    call_built_in,
    library,
    parse_request,
    programs_of,
    select_members,
)
from gamelang.play.players.scale import RewardScale, reward_scale
from gamelang.play.players.trained import Trained
from gamelang.support import limits
from gamelang.support.errors import SpecError, UsageError, comma_list, did_you_mean
from gamelang.support.lazy import import_from

STRATEGIES = ("strategy", "automaton", "family")  # the kinds of program that are fixed in advance, unlike a learner

_STATIONARY = ("uniform", "minimax")  # the built-in players that do not learn
_MOST_CHECKED_APART = 100
_MOST_COMPILED_APART = 4
_MOST_NAMES_IN_A_HINT = 40
_STAGES_IF_UNKNOWN = 10**7


def player_factories(game: Game, text: object, seat: int, options: PlayerOptions | None = None) -> list[PlayerFactory]:
    """Returns the factory of the player that `text` names, or a factory for each member if it names a family.

    Args:
        game: The game to be played.
        text: A name with any arguments, such as "hedge(rate=0.1)". It may also be `Trained`, or a learner in Python.
        seat: 0 for P1, 1 for P2.
        options: The length of a run, the experts and so on.

    Raises:
        UsageError: If there is no such player, or its arguments are wrong.
        SpecError: If its program does not fit the game or the seat.
    """
    options = options or PlayerOptions()
    if isinstance(text, Trained):
        return [text.factory(game, seat, options)]
    if not isinstance(text, str):
        return [PythonLearner(text, game, seat, options.stages, options.feedback)]

    found = _select_players(game, seat, text)
    if isinstance(found, Request):
        if options.feedback == MIXED and found.name in BUILT_IN and found.name not in _STATIONARY:
            raise UsageError(f"`{text}` learns from the actions that are drawn, so it cannot have --feedback mixed")
        return [_built_in(game, seat, found, options)]
    if found.source.kind == "learner" and seat in options.advised_seats:
        advised = _advised_learners(game, seat, found, options)
        if advised:
            return advised
    seating = _seating(game, seat, options)
    if found.source.kind == "learner" and options.feedback == MIXED:
        return [ProgramFactory(each.names[0], checked_learner(each, seating, MIXED)) for each in found.one_by_one()]
    return _program_factories(found, seating)


def player_factory(game: Game, text: object, seat: int, options: PlayerOptions | None = None) -> PlayerFactory:
    """Returns the factory of one player, as `player_factories` does, but refuses a family of several."""
    first, *others = player_factories(game, text, seat, options)
    if others:
        raise UsageError(f"`{text}` is a family; name one member, as in '{first.name}'")
    return first


def experts(game: Game, seat: int, options: PlayerOptions) -> ExpertGroups | None:
    """Returns the experts that `options.experts` names, or None if it names none.

    A learner and a baseline that each call this get the same advice.
    """
    members_needed = block_at(_last_stage(options))  # of a countable family
    groups = []
    for text in dict.fromkeys(options.experts):
        found = _select_players(game, seat, text, members_needed)
        if isinstance(found, Selection):
            groups.append(Group(found.names, found.checked(_seating(game, seat, options)), found.countable))
            continue
        factory = _built_in(game, seat, found, options)
        if "policy" in factory.sees:
            raise UsageError(f"`{text}` needs the opponent's policy, so it cannot be an expert")
        groups.append(Group([text], factory))
    return ExpertGroups(game, seat, groups) if groups else None


def classifier(game: Game, seat: int, options: PlayerOptions) -> Classifier | None:
    """Returns the classifier that `options.classifier` names, or None if it names none.

    A learner and a baseline that each call this get the same categories.
    """
    refine = options.refine or "class"
    if refine not in REFINEMENTS:
        raise UsageError(f"--refine takes time or class, not `{refine}`")
    if options.classifier is None:
        if options.refine:
            raise UsageError("--refine needs a family of rules, as in --classifier order")
        return None
    if isinstance(options.classifier, Classifier):
        return options.classifier

    name = options.classifier
    levels = 1 + level_at(_last_stage(options), refine)
    found = select_members(game, seat, parse_request(name), levels)
    if isinstance(found, Request) or found.source.kind != "classifier":
        raise _unknown_classifier(game, name)
    if options.refine and not found.is_family:
        raise UsageError(f"--refine needs a family of rules, but `{name}` is a single rule")
    reachable = replace(found, members=found.members[:levels])
    return ProgramClassifier(name, reachable.checked(_seating(game, seat, options)), refine)


def declared_strategies(
    game: Game, seat: int, options: PlayerOptions | None = None, kinds: Sequence[str] = STRATEGIES
) -> list[PlayerFactory]:
    """Returns the programs of the spec and its imports that are of these kinds, need no arguments and fit the seat."""
    factories = []
    for name, source in programs_of(game).items():
        if source.kind not in kinds or not all(parameter.default for parameter in source.parameters):
            continue
        factory = _factory_if_it_fits(game, name, seat, options)
        if factory is None:
            continue
        # A strategy whose labels exist in both seats, but that only the other seat can play, is for that seat.
        if is_playable(factory) or not is_playable(_factory_if_it_fits(game, name, 1 - seat, options)):
            factories.append(factory)
    return factories


def is_playable(factory: PlayerFactory | None) -> bool:
    """Returns False for None, and for a strategy without memory that fails in some state of a game with several.

    Any other player counts as playable, since only play can show that it fails.
    """
    if isinstance(factory, ProgramFactory) and not factory.program.remembers and factory.game.states > 1:
        try:
            factory.stationary()
        except SpecError:
            return False
    return factory is not None


def _factory_if_it_fits(game: Game, name: str, seat: int, options: PlayerOptions | None) -> PlayerFactory | None:
    try:
        return player_factory(game, name, seat, options)
    except SpecError as error:
        if limits.caused_by_limit(error):  # it fits, so it must not be left out in silence
            raise
        return None


def _last_stage(options: PlayerOptions) -> int:
    if options.most_stages or not options.stages:
        return max(options.stages, _STAGES_IF_UNKNOWN) - 1
    return options.stages - 1


def _seating(game: Game, seat: int, options: PlayerOptions) -> Seating:
    def scale_of(game: Game, seat: int) -> RewardScale:
        name = f"reward_scale_{seat + 1}"
        if name not in options.solved:
            options.solved[name] = np.array(reward_scale(game, seat))
        return RewardScale(*options.solved[name].tolist())

    stages = options.most_stages or options.stages
    return Seating(game, seat, stages, scale_of=scale_of, observed=options.observed, noise=options.noise)


def _select_players(game: Game, seat: int, text: str, members_needed: int | None = None) -> Selection | Request:
    """As `select_members`, but refuses a classifier."""
    found = select_members(game, seat, parse_request(text), members_needed)
    if isinstance(found, Selection) and found.source.kind == "classifier":
        raise UsageError(f"`{found.source.name.text}` is a classifier, so it cannot play; give it to --classifier")
    return found


def _advised_learners(game: Game, seat: int, learners: Selection, options: PlayerOptions) -> list[PlayerFactory]:
    """Gives each learner the experts and the classifier of the options. The list is empty if there are neither."""
    groups = experts(game, seat, options)
    rules = classifier(game, seat, options)
    if not (groups or rules):
        return []
    seating = replace(
        _seating(game, seat, options),
        experts=len(groups.names) if groups else 0,
        growing=groups.countable if groups else False,
        categories=rules is not None,
        advice_width=row_width(game.actions[seat].width),
    )
    return [
        AdvisedLearner(learner.names[0], checked_learner(learner, seating, options.feedback), groups, rules)
        for learner in learners.one_by_one()
    ]


def _program_factories(selection: Selection, seating: Seating) -> list[PlayerFactory]:
    """Checked apart, each member keeps only the history that it needs itself. Checked together, all compile once."""
    if len(selection.members) > _MOST_CHECKED_APART or selection.module is library("families"):
        return list(family_members(selection.names, selection.checked(seating)))

    members = [ProgramFactory(member.names[0], member.checked(seating)) for member in selection.one_by_one()]
    if len(members) > _MOST_COMPILED_APART and selection.source.kind != "learner":
        with suppress(SpecError):  # not every family can be checked together
            return sharing_code(members, selection.checked(seating))
    return list(members)


def _built_in(game: Game, seat: int, request: Request, options: PlayerOptions) -> PlayerFactory:
    if request.name not in BUILT_IN:
        raise _unknown_player(game, request.text)
    make = import_from("gamelang.play.players", BUILT_IN[request.name])
    options = replace(options, observed=False)  # any program that a built-in runs plays in the model
    return call_built_in(make, game, seat, request, leading=(request.text, game, seat, options))


def _unknown_player(game: Game, text: str) -> UsageError:
    declared = [name for name, source in programs_of(game).items() if source.kind != "classifier"]
    learners = [name for name, source in library().programs.items() if source.kind == "learner"]
    known = declared + [name.replace("_", "-") for name in [*learners, *BUILT_IN, *FAMILIES]]
    hint = did_you_mean(text.partition("(")[0], known) or f"the choices are {comma_list(known, _MOST_NAMES_IN_A_HINT)}"
    return UsageError(f"there is no strategy or learner `{text}`; {hint}")


def _unknown_classifier(game: Game, text: str) -> UsageError:
    programs = [*programs_of(game).items(), *library().programs.items()]
    known = dict.fromkeys(name for name, source in programs if source.kind == "classifier")
    hint = did_you_mean(text, known) or f"the classifiers are {comma_list(known, _MOST_NAMES_IN_A_HINT)}"
    return UsageError(f"there is no classifier `{text}`; {hint}")
