"""Makes the players for each seat of a simulation, and settles the length of its runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.options import DEFAULT_STEPS, HIDDEN_BY_FEEDBACK, Options
from gamelang.play.players import build
from gamelang.play.players.options import MIXED
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.python import PythonLearner
from gamelang.solvers.structure import structure
from gamelang.support.arguments import as_list
from gamelang.support.errors import Diagnostic, GamelangError, SpecError, UsageError

_DESCRIPTIONS = {"other": "the opponent's action", "signal": "the signal", "policy": "the opponent's policy"}

_OUTCOMES = {"me", "other", "reward", "duration", "signal", "mixed"}

Seats = tuple[list[PlayerFactory], list[PlayerFactory]]
Players = TypeVar("Players")


@dataclass(frozen=True)
class MatchPlayers:
    """The players of a simulation, in which every learner meets every opponent."""

    options: Options  # with `steps` settled
    learners: list[PlayerFactory]
    opponents: list[PlayerFactory]


def match_players(game: Game, learner: object, opponent: object, options: Options) -> MatchPlayers:
    """Makes the players of a simulation.

    Args:
        game: The game to play.
        learner: The players of P1, in any form that `factories_for_seat` takes.
        opponent: The players of P2. If none is given: the spec's strategies, or else `uniform` and `minimax`.
        options: What the user asked for.
    """

    def make_players(options: Options) -> Seats:
        learners = factories_for_seat(game, learner, 0, options, allows_mixed=True)
        opponents = factories_for_seat(game, opponent, 1, options)
        if not learners:
            raise UsageError("there is no learner to run; name one, such as regret-matching")
        if not opponents:
            opponents = build.declared_strategies(game, 1, options.player_options(game))
        if not opponents:
            defaults = ("uniform", "minimax") if game.actions[1].width > 1 else "uniform"
            opponents = factories_for_seat(game, defaults, 1, options)
        return learners, opponents

    options, (learners, opponents) = settle_steps(game, options, make_players, lambda seats: [*seats[0], *seats[1]])
    return MatchPlayers(options, learners, opponents)


def factories_for_seat(
    game: Game, given: object, seat: int, options: Options, allows_mixed: bool = False
) -> list[PlayerFactory]:
    """Makes the players that a user gave for one seat. Those of P1 are checked against the feedback.

    Args:
        game: The game to play.
        given: A `PlayerFactory`, anything that `build.player_factories` takes, or a list of those. A family of players
            gives all of its members.
        seat: 0 for P1, or 1 for P2.
        options: What the user asked for.
        allows_mixed: Whether the command can give mixed feedback.
    """
    player_options = options.player_options(game)
    factories = []
    for each in as_list(given):
        if isinstance(each, PlayerFactory):
            factories.append(each)
        else:
            factories += build.player_factories(game, each, seat, player_options)
    if seat == 0 and not (allows_mixed and options.mixed):
        for factory in factories:
            check_feedback(game, factory, options.feedback)
    return factories


def settle_steps(
    game: Game,
    options: Options,
    make_players: Callable[[Options], Players],
    list_players: Callable[[Players], Sequence[PlayerFactory]],
) -> tuple[Options, Players]:
    """Makes players, and settles the number of steps that they will play.

    The two depend on each other: a replay sets the default length of a run, and a player may be sized for that length.
    So the players are made again if the length changes.

    Args:
        game: The game to play.
        options: What the user asked for.
        make_players: Makes the players for given options, in any container.
        list_players: Lists the players in such a container.

    Returns:
        The options with `steps` settled, and the players that were made for them.
    """
    while True:
        players = make_players(options)
        settled = replace(options, steps=steps_for(game, list_players(players), options))
        if settled.player_options(game) == options.player_options(game):
            return settled, players
        options = settled


def steps_for(game: Game, factories: Sequence[PlayerFactory], options: Options) -> int:
    """Returns the steps that were asked for; by default, the length of the shortest replay, or else `DEFAULT_STEPS`.

    Raises:
        GamelangError: If a replay is too short.
    """
    replays = [(each.recorded_stages // (game.horizon or 1), each.name) for each in factories if each.recorded_stages]
    if not replays:
        return options.steps or DEFAULT_STEPS

    recorded, name = min(replays)
    needed = options.steps or 1
    if needed > recorded:
        message = f"`{name}` has only {recorded:,} {game.run_unit}s to replay, not {needed:,}, and a replay never wraps"
        if recorded:
            message += "; leave out --steps to play them all"
        raise GamelangError(message)
    return options.steps or recorded


def check_feedback(game: Game, learner: PlayerFactory, feedback: str | None) -> None:
    """Raises an error if the game cannot give this kind of feedback, or the learner reads something that it hides."""
    if feedback == MIXED:
        raise UsageError("--feedback mixed is for `simulate` alone")
    if feedback == "signal" and game.signal is None:
        raise GamelangError("--feedback signal needs a game that declares `signal = …`")

    def hidden_by(kind: str) -> list[str]:
        return [what for what in HIDDEN_BY_FEEDBACK[kind] if what in learner.sees]

    hidden = hidden_by(feedback or "policy")
    if not hidden:
        return
    enough = next(kind for kind in ("signal", "actions", "policy") if not hidden_by(kind))
    message = f"`{learner.name}` reads {_DESCRIPTIONS[hidden[0]]}, which --feedback {feedback} hides"
    fix = f"it needs --feedback {enough}"
    span = learner.sees[hidden[0]]
    if span:
        raise SpecError(Diagnostic(message, span, (fix,)))
    raise GamelangError(f"{message}; {fix}")


def is_learner(factory: PlayerFactory) -> bool:
    """Returns whether a player learns, or was trained, unlike a strategy that is fixed in advance."""
    if factory.is_trained:
        return True
    if isinstance(factory, ProgramFactory):
        return factory.program.source.kind == "learner"
    if isinstance(factory, PythonLearner):
        return factory.learns
    return "policy" in factory.sees or not _OUTCOMES.isdisjoint(factory.sees)


def ignores_draws(factory: PlayerFactory) -> bool:
    """Returns whether a player reads nothing that is drawn in a game of one state: no action, and no outcome."""
    return (_OUTCOMES - {"mixed"}).isdisjoint(factory.sees)


def is_reactive(game: Game, factory: PlayerFactory, seat: int) -> bool:
    """Returns whether a player reads anything that the other seat's actions can affect."""
    affected = {"other", "reward", "signal", "mixed"}
    if game.duration:
        affected.add("duration")
    if structure(game).steers(1 - seat):
        affected |= {"state", "next"}
    return not affected.isdisjoint(factory.sees)
