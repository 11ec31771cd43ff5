"""`gamelang.evaluate`: computes the expected rewards of a pair of policies in a game with a horizon or a goal."""

from gamelang.commands.evaluate.result import Evaluation
from gamelang.commands.evaluate.until_goal import expected_totals
from gamelang.formats.load import GameLike, as_game
from gamelang.play.episodic.evaluation import expected_visits, first_policies
from gamelang.play.players import build
from gamelang.play.players.options import PlayerOptions
from gamelang.support.arguments import plain
from gamelang.support.errors import GamelangError, UsageError


def evaluate(game: GameLike, policy: str, opponent: str) -> Evaluation:
    """Computes what two policies expect in their first episode. Nothing is sampled, so only rounding limits accuracy.

    Args:
        game: A `Game` with a horizon or a goal, a path, or the name of a bundled example.
        policy: P1's policy, named as for `simulate`. It may be mixed, depend on the history, and have random memory.
            With a goal and no horizon, its memory must be finite.
        opponent: P2's policy, in the same form.

    Returns:
        Each player's expected total reward.
    """
    policy, opponent = plain((policy, opponent))
    game = as_game(game)
    if game.objective != "total" and game.horizon is None:
        advice = "give `load` a `horizon=`, or use `analyze` or `simulate`"
        raise GamelangError(f"`evaluate` needs a game with a horizon, or with a goal and no discount; {advice}")
    options = PlayerOptions() if game.horizon is None else PlayerOptions(game.horizon)
    first = build.player_factory(game, policy, 0, options)
    second = build.player_factory(game, opponent, 1, options)
    for factory in (first, second):
        if "policy" in factory.sees:
            raise UsageError(f"`{factory.name}` learns from the other's policy, so it has none of its own; simulate it")

    if game.objective == "total":
        return Evaluation(first.name, second.name, *expected_totals(game, first, second))

    visits = expected_visits(game, first_policies(game, [first], 0), first_policies(game, [second], 1))
    return Evaluation(
        policy=first.name,
        opponent=second.name,
        reward=float(visits @ game.reward_of(0).mean) + 0.0,  # adding 0 turns -0 into 0
        opponent_reward=float(visits @ game.reward_of(1).mean) + 0.0,
    )
