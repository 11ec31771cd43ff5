"""The small pieces that this package's routines share."""

from collections.abc import Sequence

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE, STOP
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.stage import TIME, Stage
from gamelang.support.jit import F1, I1, I2, Call, kernel, routine

TOO_LARGE = -1  # a value of `status[FAILURE]`: some workspace is full


@kernel
def blend(target: F1, at: int, keep: float, source: F1, first: int, weight: float, count: int) -> None:
    """`count` entries of `target` become `keep` times themselves plus `weight` times those of `source`."""
    for index in range(count):
        here = np.uint64(at + index)
        target[here] = keep * target[here] + weight * source[np.uint64(first + index)]


def at_episode_end(stage: Stage, calls: Sequence[Sequence[Call]], owner: object) -> Call:
    """Makes each run's calls, of which all have equally many, after an episode's last step."""
    table = call_table([call for each in calls for call in each])
    return _at_end(stage.clock, stage.game.horizon, stage.status, table, len(calls[0])).owned_by(owner, calls)


@routine
def _at_end(clock: I1, horizon: int, status: I1, calls: I2, calls_a_run: int) -> None:
    if (clock[TIME] + 1) % horizon == 0:
        for index in range(len(calls)):
            call_native(calls[index, 0], calls[index, 1])
            if status[FAILURE] or status[STOP]:
                status[FAILED_ROW] = index // calls_a_run
                return
