"""What each run has earned."""

from collections.abc import Mapping

import numpy as np

from gamelang.engine.block import Block
from gamelang.engine.intrinsics import scalar
from gamelang.engine.match import Observer, Recorder
from gamelang.engine.stage import TIME, Stage
from gamelang.jit import F1, I1, U1, routine
from gamelang.model.game import Quantity


class Totals(Recorder):
    """Reads "reward", and where the game has them "opponent_reward", "duration" and "discounted"."""

    def bind(self, block: Block) -> Observer:
        return _Sums(block.stage)


class _Sums(Observer):
    def __init__(self, stage: Stage) -> None:
        game = stage.game
        quantities = {"reward": game.reward, "opponent_reward": game.opponent_reward, "duration": game.duration}
        self.sums = {name: np.zeros(len(stage)) for name, quantity in quantities.items() if quantity}
        calls = [_add(*yielded(stage, each), self.sums[name]) for name, each in quantities.items() if each]
        if game.discount is not None:
            self.sums["discounted"] = np.zeros(len(stage))
            calls.append(
                _add_discounted(*yielded(stage, game.reward), game.discount, stage.clock, self.sums["discounted"])
            )
        self.after = calls

    def read(self) -> Mapping[str, np.ndarray]:
        return {name: sums.copy() for name, sums in self.sums.items()}


def yielded(stage: Stage, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Values, and each run's index into them, that give the amount realised in the current stage."""
    return (quantity.mean, stage.cell) if quantity.realised is None else (quantity.realised, stage.outcome)


@routine
def _add(values: F1, index: U1, sums: F1) -> None:
    for run in range(len(sums)):
        sums[run] += values[scalar(index[run])]


@routine
def _add_discounted(values: F1, index: U1, discount: float, clock: I1, sums: F1) -> None:
    weight = discount ** float(clock[TIME])
    for run in range(len(sums)):
        sums[run] += weight * values[scalar(index[run])]
