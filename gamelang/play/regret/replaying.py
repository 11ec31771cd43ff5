"""Plays one of P1's stationary policies against an opponent, to see what it earns in the learner's place."""

from collections.abc import Sequence

import numpy as np

from gamelang.play.engine.match import Conditions, Recorder, play
from gamelang.play.engine.other_seat import FromOtherSeat
from gamelang.play.engine.stage import PlayerFactory
from gamelang.play.engine.totals import Totals
from gamelang.play.regret.baseline import Context
from gamelang.support import progress


def earned_by(
    policy: np.ndarray,
    opponent: PlayerFactory,
    context: Context,
    stages: Sequence[int],
    conditions: Conditions,
    recorders: Sequence[Recorder] = (),
) -> tuple[np.ndarray, list[dict[str, np.ndarray]]]:
    """Plays the policy from the start of the game.

    Args:
        policy: P1's probabilities, over its state-action pairs.
        opponent: The player of P2.
        context: The game, and how to make a player of a policy.
        stages: After how many stages to read the figures, in ascending order.
        conditions: The runs and their seed.
        recorders: Whatever else should watch the play.

    Returns:
        The game's objective in `context.scored`, as [stop, run], and the readings of `recorders`.
    """
    assert context.stationary_player is not None
    pair = context.stationary_player(policy), opponent
    recorders = [Totals(mixed=context.mixed), *recorders]
    if context.real_game is not None:
        pair = pair[::-1]
        recorders = [FromOtherSeat(recorder, context.game) for recorder in recorders]
    with progress.task(f"a fixed policy against {opponent.name}") as report:
        game = context.real_game or context.game
        totals, *readings = play(game, pair, recorders, stages, conditions, report).readings
    if context.game.discount is not None:
        return totals["discounted_excess"], readings
    steps = np.array(stages)[:, None] // (context.game.horizon or 1)
    return totals["excess"] / totals.get("duration", steps), readings
