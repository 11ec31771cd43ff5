"""A schedule that is written as source plays the same when it is read back."""

import numpy as np
import pytest

import gamelang
from gamelang.play.export.schedule_source import opponent_source
from gamelang.play.players.schedule import make_schedule, pure_strategies


@pytest.mark.parametrize("order", [[0, 1] * 30, [2, 2, 1, 0] + [0, 1, 2] * 20, np.arange(70) ** 3 // 11 % 3])
def test_a_long_sequence_reads_back_as_itself(order):
    model = """
        state path: 0..1
        actions p1: 0..1
        actions p2: "go left", t2
        actions p2: wait when path == 1
        transition path = 1 - path
        reward p1 = p1 + 3 * (p2 == t2) + 9 * (p2 == wait)
    """
    game = gamelang.parse(model)
    opponent = make_schedule("x", game, pure_strategies(game), np.array(order))
    reread = gamelang.parse(model + opponent_source(game, opponent, "x"))
    same = {"steps": len(order), "runs": 1, "baseline": "none", "checkpoints": range(1, len(order))}
    assert (
        gamelang.simulate(reread, "uniform", "x", **same).table()
        == gamelang.simulate(game, "uniform", opponent, **same).table()
    )
