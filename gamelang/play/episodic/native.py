"""Small pieces of native code that the routines of this package share."""

from collections.abc import Sequence

import numpy as np

from gamelang.language.codegen.native import FAILED_ROW, FAILURE, STOP
from gamelang.play.engine.block import call_table
from gamelang.play.engine.intrinsics import call_native
from gamelang.play.engine.stage import TIME, Stage
from gamelang.support.jit import F1, I1, I2, Call, kernel, routine

TOO_LARGE = -1  # a value of `status[FAILURE]`: some workspace is full


@kernel
def blend(target: F1, start: int, keep: float, source: F1, source_start: int, weight: float, count: int) -> None:
    """Sets `target[start + i]` to `keep` times itself plus `weight * source[source_start + i]`, for i below `count`."""
    for offset in range(count):
        index = np.uint64(start + offset)  # an unsigned index needs no test for wrapping, so the loop is vectorised
        target[index] = keep * target[index] + weight * source[np.uint64(source_start + offset)]


def at_episode_end(stage: Stage, calls: Sequence[Sequence[Call]], owner: object) -> Call:
    """Returns a call, to be made after every stage, that makes other calls after the last step of an episode.

    Args:
        stage: The block of runs.
        calls: The calls of each run. All runs have equally many.
        owner: The object whose `error` method explains a failure.
    """
    table = call_table([call for calls_of_run in calls for call in calls_of_run])
    return _at_end(stage.clock, stage.game.horizon, stage.status, table, len(calls[0])).owned_by(owner, calls)


@routine
def _at_end(clock: I1, horizon: int, status: I1, calls: I2, calls_per_run: int) -> None:
    if (clock[TIME] + 1) % horizon == 0:
        for index in range(len(calls)):
            call_native(calls[index, 0], calls[index, 1])
            if status[FAILURE] or status[STOP]:
                status[FAILED_ROW] = index // calls_per_run
                return
