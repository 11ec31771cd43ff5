"""Makes the field of a tournament: which entrants take each seat, and which of them are ranked together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import check_feedback, settle_steps
from gamelang.play.matches.options import Options
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.support import limits
from gamelang.support.errors import GamelangError, UsageError

_DECLARED = (*build.STRATEGIES, "learner")  # the kinds of declaration that enter

_Seats = tuple[dict[str, PlayerFactory], dict[str, PlayerFactory]]


@dataclass(frozen=True)
class Field:
    """The entrants of a tournament. Everyone in the first seat meets everyone in the second."""

    options: Options  # with `steps` settled
    seats: _Seats  # for each seat, its entrants by name
    ranked: list[tuple[int, ...]]  # for each ranking, the seats whose rewards it counts
    notes: list[str]


def field_of(game: Game, given: Sequence[object], declared: bool, options: Options) -> Field:
    """Makes the field of a tournament.

    Args:
        game: The game to play.
        given: The entrants that the user named. Each takes every seat that it fits.
        declared: Whether the spec's own strategies enter too. They always do if none is given.
        options: What the user asked for.
    """
    options, field = settle_steps(
        game,
        options,
        make_players=lambda options: _make_field(game, given, declared, options),
        list_players=lambda field: [*field.seats[0].values(), *field.seats[1].values()],
    )
    return replace(field, options=options)


def _make_field(game: Game, given: Sequence[object], declared: bool, options: Options) -> Field:
    player_options = replace(options.player_options(game), advised_seats=(0, 1))
    choosing = [seat for seat in (0, 1) if game.actions[seat].width > 1] or [0]
    seats: _Seats = ({}, {})
    if declared or not given:
        for seat in choosing:
            for factory in build.declared_strategies(game, seat, player_options, _DECLARED):
                seats[seat][factory.name] = factory
    for each in given:
        _enter(game, each, choosing, player_options, seats)
    if not any(seats):
        raise UsageError("the spec declares no strategy, so name the entrants, as in --entrant hedge --entrant uniform")

    ranked = _rankings(game, choosing, seats)
    notes = _fill_empty_seats(game, choosing, player_options, seats)

    matches = len(seats[0]) * len(seats[1])
    limits.require("members", matches, "the tournament has {} matches")
    limits.require("bytes", 16 * matches * options.runs, "the results of the matches need {} bytes")
    for factory in seats[0].values():
        check_feedback(game, factory, options.feedback)
    return Field(options, seats, ranked, notes)


def _rankings(game: Game, choosing: list[int], seats: _Seats) -> list[tuple[int, ...]]:
    """Ranks both seats together only if their tasks are alike: the same actions, and every entrant in both seats."""
    if seats[0].keys() == seats[1].keys() and set(game.actions[0].labels) == set(game.actions[1].labels):
        return [(0, 1)]
    return [(seat,) for seat in choosing if seats[seat]]


def _fill_empty_seats(game: Game, choosing: list[int], player_options: PlayerOptions, seats: _Seats) -> list[str]:
    """Puts default players in each seat that has no entrant, and returns notes that say so."""
    notes = []
    for seat in (0, 1):
        if seats[seat]:
            continue
        names = ["uniform"]
        if seat in choosing:
            names.append("minimax")
            notes.append(f"no entrant can play {game.players[seat]}, so uniform and minimax do")
        for name in names:
            seats[seat][name] = build.player_factory(game, name, seat, player_options)
    return notes


def _enter(game: Game, given: object, choosing: list[int], player_options: PlayerOptions, seats: _Seats) -> None:
    """Adds an entrant to each seat among `choosing` that it fits. If it fits none, the first error is raised."""
    fitting: dict[int, list[PlayerFactory]] = {}
    errors = []
    for seat in choosing:
        try:
            fitting[seat] = build.player_factories(game, given, seat, player_options)
        except limits.LimitError:
            raise
        except GamelangError as error:
            errors.append(error)
    if not fitting:
        raise errors[0]

    playable = {seat: factories for seat, factories in fitting.items() if all(map(build.is_playable, factories))}
    taken = {*seats[0], *seats[1]}
    for seat, factories in (playable or fitting).items():
        for factory in factories:
            # The same text is the same entrant, but two Python objects may share a name.
            name = factory.name
            count = 1
            while name in taken and not isinstance(given, str):
                count += 1
                name = f"{factory.name} #{count}"
            seats[seat][name] = factory
