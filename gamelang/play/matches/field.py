"""Who takes each seat in a tournament."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import check_feedback, steps_for
from gamelang.play.matches.options import Options
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.support import limits
from gamelang.support.errors import GamelangError, UsageError

_DECLARED = (*build.STRATEGIES, "learner")


@dataclass(frozen=True)
class Field:
    options: Options  # with `steps` settled
    seats: tuple[dict[str, PlayerFactory], dict[str, PlayerFactory]]  # by name
    ranked: list[tuple[int, ...]]  # for each ranking, the seats whose rewards it counts
    notes: list[str]


def field_of(game: Game, given: Sequence[object], declared: bool, options: Options) -> Field:
    """Entrants are ranked together only if their tasks are alike: the same actions, and each in both seats."""
    setup = replace(options.setup(game), advised_seats=(0, 1))
    choosing = [seat for seat in (0, 1) if game.actions[seat].width > 1] or [0]
    seats: tuple[dict[str, PlayerFactory], dict[str, PlayerFactory]] = {}, {}
    for seat in choosing if declared or not given else ():
        seats[seat].update((each.name, each) for each in build.declared_strategies(game, seat, setup, _DECLARED))
    for each in given:
        _enter(game, each, choosing, setup, seats)
    if not any(seats):
        raise UsageError("the spec declares no strategy, so name the entrants, as in --entrant hedge --entrant uniform")
    ranked: list[tuple[int, ...]] = [(seat,) for seat in choosing if seats[seat]]
    if seats[0].keys() == seats[1].keys() and set(game.actions[0].labels) == set(game.actions[1].labels):
        ranked = [(0, 1)]
    notes = []
    for seat in (seat for seat in (0, 1) if not seats[seat]):
        names = ("uniform", "minimax") if seat in choosing else ("uniform",)
        seats[seat].update((name, build.player_factory(game, name, seat, setup)) for name in names)
        notes += [f"no entrant can play {game.players[seat]}, so uniform and minimax do"] * (seat in choosing)
    matches = len(seats[0]) * len(seats[1])
    limits.require("members", matches, "the tournament has {} matches")
    limits.require("bytes", 16 * matches * options.runs, "the results of the matches need {} bytes")
    for entrant in seats[0].values():
        check_feedback(game, entrant, options.feedback)
    settled = replace(options, steps=steps_for(game, [*seats[0].values(), *seats[1].values()], options))
    if settled.setup(game) != options.setup(game):  # an entrant may be sized for the length of its run
        return field_of(game, given, declared, settled)
    return Field(settled, seats, ranked, notes)


def _enter(
    game: Game,
    given: object,
    choosing: list[int],
    setup: PlayerOptions,
    seats: Sequence[dict[str, PlayerFactory]],
) -> None:
    """Seats it wherever it fits. One that fits nowhere is an error."""
    fitting: dict[int, list[PlayerFactory]] = {}
    misfits = []
    for seat in choosing:
        try:
            fitting[seat] = build.player_factories(game, given, seat, setup)
        except limits.LimitError:
            raise
        except GamelangError as error:
            misfits.append(error)
    if not fitting:
        raise misfits[0]
    fitting = {seat: found for seat, found in fitting.items() if all(map(build.is_playable, found))} or fitting
    taken = {*seats[0], *seats[1]}
    for seat, found in fitting.items():
        for entrant in found:
            # The same text is the same entrant, but two Python objects may share a name.
            name, count = entrant.name, 1
            while name in taken and not isinstance(given, str):
                name = f"{entrant.name} #{(count := count + 1)}"
            seats[seat][name] = entrant
