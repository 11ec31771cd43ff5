"""Follows the mixed actions of one run of a matrix game, closely enough to draw them."""

from typing import NamedTuple

import numpy as np

from gamelang.play.engine.block import Block
from gamelang.play.matches.recorders import Strategies
from gamelang.support.threads import in_background

_EVEN_POINTS = 2500
_EARLY_POINTS = 1000  # spaced evenly on a log axis, since play moves fastest at first


class PathOfPlay(NamedTuple):
    """One player's play over time. Both arrays are [point, action], from the first stage to the last."""

    mixed: np.ndarray  # the mixed action of the stage
    average: np.ndarray  # the average play up to it


def paths_of(block: Block, stages: int, mixed: bool) -> list[PathOfPlay]:
    """Plays a run, and returns each seat's path at each stage or, in a long run, at a few thousand of them.

    Args:
        block: One run of a game of one state, at its start.
        stages: The length of the run.
        mixed: Whether the average is of the mixed actions, in place of the actions drawn.
    """
    observers = [Strategies(block.stage.game, seat, average=True, mixed=mixed).bind(block) for seat in (0, 1)]
    block.observers += observers
    stops = np.union1d(np.linspace(1, stages, _EVEN_POINTS).round(), np.geomspace(1, stages, _EARLY_POINTS).round())
    points = []

    def follow() -> None:
        for stop in stops:
            block.play_until(int(stop))
            points.append([observer.read() for observer in observers])

    in_background([follow], stop=block.stop)
    return [
        PathOfPlay(*(np.concatenate([point[seat][kind] for point in points]) for kind in ("last", "average")))
        for seat in (0, 1)
    ]
