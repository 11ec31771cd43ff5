"""The exact worth of a pair of policies in an episodic game."""

from dataclasses import dataclass
from typing import Any

from gamelang.commands.shared.result import strict_json
from gamelang.formats.load import GameLike, as_game
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.episodic.evaluation import expected_visits, first_policies
from gamelang.play.episodic.model import horizon_of
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.support.arguments import plain
from gamelang.support.errors import UsageError


@dataclass(frozen=True)
class Evaluation:
    policy: str
    opponent: str
    reward: float  # P1's expected total over the episode
    opponent_reward: float

    def to_json(self) -> dict[str, Any]:
        return strict_json(self)


def evaluate(game: GameLike, policy: str, opponent: str) -> Evaluation:
    """What P1's `policy` and P2's `opponent` expect in their first episode, exactly but for rounding.

    Each is named as for `simulate`, and may be mixed, depend on the history, and draw its memory at random.
    """
    policy, opponent = plain((policy, opponent))
    game = as_game(game)
    setup = PlayerOptions(horizon_of(game, "`evaluate`"))
    pair: list[PlayerFactory] = [
        build.player_factory(game, text, seat, setup) for seat, text in enumerate((policy, opponent))
    ]
    for each in pair:
        if "policy" in each.sees:
            raise UsageError(f"`{each.name}` learns from the other's policy, so it has none of its own; simulate it")
    visits = expected_visits(game, *(first_policies(game, [each], seat) for seat, each in enumerate(pair)))
    return Evaluation(pair[0].name, pair[1].name, *(float(visits @ game.reward_of(seat).mean) + 0.0 for seat in (0, 1)))
