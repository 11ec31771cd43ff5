"""What each run has earned.

A stage counts for the expected reward and duration of its cell, whatever chance then drew. The mean is the same, and
a draw too rare to come up in the runs still has its full weight.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.model.offset import less_offset
from gamelang.play.engine.block import Block
from gamelang.play.engine.intrinsics import opaque_index
from gamelang.play.engine.match import Observer, Recorder
from gamelang.play.engine.stage import TIME, Stage
from gamelang.support.jit import F1, F2, I1, U1, aligned, kernel, routine

_FEWEST_FOR_VECTORS = 8
_SUM, _LOST, _AMOUNT = 0, 1, 2  # the rows of a compensated sum


class Totals(Recorder):
    """Reads "reward" and "excess", which is the reward less the game's offset.

    Where the game has them, it also reads "opponent_reward" and "duration"; and with a discount, "discounted",
    "discounted_excess" and "opponent_discounted".

    Args:
        given_successor: Whether expectations are conditional on the next state too, as when a log dictates it.
    """

    def __init__(self, given_successor: bool = False) -> None:
        self._given_successor = given_successor

    def bind(self, block: Block) -> Observer:
        return _Sums(block.stage, self._given_successor)


class _Sums(Observer):
    def __init__(self, stage: Stage, given_successor: bool) -> None:
        game = stage.game
        lowered = less_offset(game).reward
        wanted = {
            "reward": (game.reward, 1.0),
            "excess": (lowered, 1.0),
            "opponent_reward": (game.opponent_reward, 1.0),
            "duration": (game.duration, 1.0),
        }
        if game.discount is not None:
            wanted["discounted"] = (game.reward, game.discount)
            wanted["discounted_excess"] = (lowered, game.discount)
            wanted["opponent_discounted"] = (game.opponent_reward, game.discount)
        distinct: dict[tuple[Quantity, float], np.ndarray] = {}
        self._sums = {}
        calls = []
        for name, (quantity, discount) in wanted.items():
            if quantity is None:
                continue
            if (quantity, discount) not in distinct:
                values, index = quantity.mean, stage.cell
                if given_successor and quantity.realised is not None:
                    values, index = _means_given_successor(game, quantity.realised), stage.outcome
                sums = distinct[quantity, discount] = aligned((3, len(stage)))
                few = len(stage) < _FEWEST_FOR_VECTORS and discount == 1
                calls.append(_add_few(values, index, sums) if few else _add(values, index, discount, stage.clock, sums))
            self._sums[name] = distinct[quantity, discount]
        self.after = calls

    def read(self) -> Mapping[str, np.ndarray]:
        return {name: sums[_SUM] + sums[_LOST] for name, sums in self._sums.items()}


def _means_given_successor(game: Game, realised: np.ndarray) -> np.ndarray:
    """For each outcome, the mean of `realised` over the outcomes that share its cell and its successor."""
    dynamics = game.dynamics
    _, group = np.unique(group_of_items(dynamics.outcome_start) * game.states + dynamics.successor, return_inverse=True)
    shares = dynamics.probability / np.bincount(group, dynamics.probability)[group]
    return np.bincount(group, shares * realised)[group]


def yielded(stage: Stage, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Values, and each run's index into them, that give the amount realised in the current stage."""
    return (quantity.mean, stage.cell) if quantity.realised is None else (quantity.realised, stage.outcome)


@routine
def _add(values: F1, index: U1, discount: float, clock: I1, sums: F2) -> None:
    weight = 1.0 if discount == 1 else discount ** float(clock[TIME])
    for run in range(len(index)):
        sums[_AMOUNT, run] = values[opaque_index(index[run])]
    for run in range(len(index)):  # apart from the look-ups, so that it is vectorised
        _add_to(sums, run, weight * sums[_AMOUNT, run])


@routine
def _add_few(values: F1, index: U1, sums: F2) -> None:
    """For an undiscounted sum of so few runs that preparing vectors would cost more than it saves."""
    for run in range(len(index)):
        _add_to(sums, run, values[opaque_index(index[run])])


@kernel
def _add_to(sums: F2, run: int, amount: float) -> None:
    """Keeps what rounding loses (Knuth's TwoSum), so that a large offset in the amounts costs no accuracy."""
    before = sums[_SUM, run]
    total = before + amount
    added = total - before
    sums[_SUM, run] = total
    sums[_LOST, run] += (before - (total - added)) + (amount - added)
