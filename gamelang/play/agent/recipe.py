"""What an agent is made from, and the making of its player."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gamelang.model.game import Game
from gamelang.play.agent.sources import Sources
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.matches.lineup import check_feedback
from gamelang.play.matches.options import Options
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.play.players.programs import ProgramFactory
from gamelang.play.players.python import PythonLearner
from gamelang.play.players.stationary import Stationary
from gamelang.support import limits, progress
from gamelang.support.errors import SpecError, UsageError

ENDLESS = 2**53  # stages, which is more than any agent will play
_WHOLE_HISTORY = 2**20  # the stages for which a program that reads its whole history gets room, by default


@dataclass(frozen=True)
class Settings:
    """The arguments of `gamelang.agent`, which explains them. `seat` is 0 for P1 and 1 for P2."""

    learner: object
    seat: int
    seed: int
    experts: Sequence[str]
    classifier: str | None
    refine: str | None
    feedback: str | None
    opponent: str | None
    steps: int | None


@dataclass(frozen=True)
class Recipe:
    """All that is needed to make an agent as it was before its first stage.

    Attributes:
        game: The game. Its `spec` is not used.
        sources: The text of its programs.
        settings: Who plays, and how.
        solved: As in `PlayerOptions`. Making the players adds what it lacks.
    """

    game: Game
    sources: Sources
    settings: Settings
    solved: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Players:
    """The players of an agent.

    Attributes:
        game: The game, with the spec that they were checked against.
        own: The agent's player.
        opponent: The player whose policy it is shown, if it needs one.
        most_stages: How many stages it can play. This is ENDLESS unless a program keeps its whole history.
    """

    game: Game
    own: PlayerFactory
    opponent: PlayerFactory | None
    most_stages: int


def make_players(recipe: Recipe, observed: bool = True) -> Players:
    """Makes the players as `simulate` does, but for a run that has no set length.

    Args:
        recipe: What to make them from.
        observed: Whether they play a real system, and not the game.

    Raises:
        GamelangError: If the settings are wrong, or do not fit the game.
    """
    settings = recipe.settings
    options = Options(
        steps=settings.steps,
        seed=settings.seed,
        experts=settings.experts,
        classifier=settings.classifier,
        refine=settings.refine,
        feedback=settings.feedback,
    )
    with recipe.sources.in_use(recipe.game) as game:
        player_options = replace(
            options.player_options(game),
            advised_seats=(settings.seat,),
            most_stages=ENDLESS,
            observed=observed,
            solved=recipe.solved,
        )
        try:
            return _make_players(game, settings, player_options)
        except SpecError as error:
            if not limits.caused_by_limit(error):
                raise
        # There is no room for an endless history.
        most_stages = player_options.stages if settings.steps else _WHOLE_HISTORY
        return _make_players(game, settings, replace(player_options, most_stages=most_stages))


def _make_players(game: Game, settings: Settings, options: PlayerOptions) -> Players:
    own = build.player_factory(game, settings.learner, settings.seat, options)
    check_feedback(game, own, settings.feedback)

    if (settings.experts or settings.classifier) and isinstance(own, ProgramFactory | PythonLearner | Stationary):
        progress.notice(f"`{own.name}` is not a `learner` program, so experts and classifiers do not change its play")

    needs_policy = "policy" in own.sees
    if needs_policy and settings.opponent is None:
        raise UsageError(
            f"`{own.name}` learns from its opponent's policy, which `observe` cannot tell it; "
            "name the strategy that the opponent follows, as in opponent='uniform'"
        )
    if settings.opponent is None:
        return Players(game, own, None, options.most_stages)
    if not needs_policy:
        raise UsageError(f"`{own.name}` is not shown its opponent's policy, so it takes no `opponent`")
    opponent = build.player_factory(game, settings.opponent, 1 - settings.seat, replace(options, observed=False))
    return Players(game, own, opponent, options.most_stages)
