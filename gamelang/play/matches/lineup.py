"""Who takes each seat, under the options of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gamelang.model.game import Game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.options import DEFAULT_STEPS, HIDDEN_BY_FEEDBACK, Options
from gamelang.play.players import build
from gamelang.solvers.structure import structure
from gamelang.support.arguments import several
from gamelang.support.errors import Diagnostic, GamelangError, SpecError, UsageError

_READS = {"other": "the opponent's action", "signal": "the signal", "policy": "the opponent's policy"}


@dataclass(frozen=True)
class MatchPlayers:
    options: Options  # with `steps` settled
    learners: list[PlayerFactory]
    opponents: list[PlayerFactory]


def match_players(game: Game, learner: object, opponent: object, options: Options) -> MatchPlayers:
    """With no opponent, the declared strategies sit there, or else `uniform` and `minimax`. A replay sets the steps."""
    learners, opponents = factories_for_seat(game, learner, 0, options), factories_for_seat(game, opponent, 1, options)
    if not learners:
        raise UsageError("there is no learner to run; name one, such as regret-matching")
    opponents = opponents or build.declared_strategies(game, 1, options.setup(game))
    opponents = opponents or factories_for_seat(game, ("uniform", "minimax"), 1, options)
    settled = replace(options, steps=steps_for(game, [*learners, *opponents], options))
    if settled.setup(game) != options.setup(game):  # an entrant may be sized for the length of its run
        return match_players(game, learner, opponent, settled)
    return MatchPlayers(settled, learners, opponents)


def factories_for_seat(game: Game, given: object, seat: int, options: Options) -> list[PlayerFactory]:
    """`given` is an `PlayerFactory`, anything that the catalogue takes, or a list of those. A family gives its members."""
    entrants, setup = [], options.setup(game)
    for each in several(given):
        entrants += [each] if isinstance(each, PlayerFactory) else build.player_factories(game, each, seat, setup)
    if seat == 0:
        for entrant in entrants:
            check_feedback(game, entrant, options.feedback)
    return entrants


def steps_for(game: Game, entrants: Sequence[PlayerFactory], options: Options) -> int:
    """The steps that were asked for; by default, the length of the shortest replay, if there is one."""
    replays = [(each.recorded_stages // (game.horizon or 1), each.name) for each in entrants if each.recorded_stages]
    if not replays:
        return options.steps or DEFAULT_STEPS
    (recorded, name), unit = min(replays), f"{game.run_unit}s"
    if (options.steps or 1) > recorded:
        raise GamelangError(
            f"`{name}` has only {recorded:,} {unit} to replay, not {options.steps or 1:,}, and a replay never wraps"
            + ("; leave out --steps to play them all" if recorded else "")
        )
    return options.steps or recorded


def check_feedback(game: Game, learner: PlayerFactory, feedback: str | None) -> None:
    if feedback == "signal" and game.signal is None:
        raise GamelangError("--feedback signal needs a game that declares `signal = …`")
    hidden = [what for what in HIDDEN_BY_FEEDBACK[feedback or "policy"] if what in learner.sees]
    if not hidden:
        return
    enough = next(
        name for name in ("signal", "actions", "policy") if not learner.sees.keys() & set(HIDDEN_BY_FEEDBACK[name])
    )
    message = f"`{learner.name}` reads {_READS[hidden[0]]}, which --feedback {feedback} hides"
    fix, span = f"it needs --feedback {enough}", learner.sees[hidden[0]]
    raise SpecError(Diagnostic(message, span, (fix,))) if span else GamelangError(f"{message}; {fix}")


def is_reactive(game: Game, entrant: PlayerFactory, seat: int) -> bool:
    telling = {"other", "reward", "signal"}
    telling |= {"duration"} if game.duration else set()
    telling |= {"state", "next"} if structure(game).steers(1 - seat) else set()
    return not telling.isdisjoint(entrant.sees)
