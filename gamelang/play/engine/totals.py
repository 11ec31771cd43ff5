"""The recorder that sums what each run earns.

A stage counts for the expected reward and duration of its cell, whatever chance then drew. The mean is the same, and
a draw too rare to come up in the runs still has its full weight. Under mixed feedback, it counts for their
means under both players' mixed actions.
"""

from collections.abc import Mapping

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.model.offset import without_offset
from gamelang.play.engine.block import Block
from gamelang.play.engine.episodes import EpisodeSums
from gamelang.play.engine.expected import Matrices, under_both
from gamelang.play.engine.intrinsics import opaque_index
from gamelang.play.engine.match import Observer, Recorder
from gamelang.play.engine.stage import TIME
from gamelang.support.jit import F1, I1, U1, ByRun, Call, aligned, helper, routine

_FEWEST_RUNS_FOR_VECTORS = 8

# The rows of a compensated sum, which is float64 [3, run].
_SUM = 0
_ROUNDING = 1  # what rounding has taken from the sum
_AMOUNT = 2  # scratch space for this stage's amounts


class Totals(Recorder):
    """Sums what each run earns.

    Its readings are "reward" and "excess", which is the reward less the game's offset. Where the game has them, it also
    reads "opponent_reward" and "duration"; and with a discount, "discounted", "discounted_excess" and
    "opponent_discounted". In a game that restarts at its goal, `EpisodeSums` explains the readings.

    Args:
        given_successor: Whether expectations are conditional on the next state too, as when a log dictates it.
        realised: Whether a stage counts for what was drawn, as it must when a log dictates more than the next state.
        mixed: Whether expectations are over the players' actions too.
    """

    def __init__(self, given_successor: bool = False, realised: bool = False, mixed: bool = False) -> None:
        self._given = "outcome" if realised else "successor" if given_successor else "state" if mixed else "cell"

    def bind(self, block: Block) -> Observer:
        if block.stage.game.restarts_at_goal:
            return EpisodeSums(block.stage, _terms_by_name(block.stage.game))
        return _Sums(block, self._given)


class _Sums(Observer):
    state_fields = ("_arrays",)

    def __init__(self, block: Block, given: str) -> None:
        stage = block.stage

        # Readings of the same quantity with the same discount share one sum.
        terms = _terms_by_name(stage.game)
        sums = {term: aligned((3, len(stage))) for term in terms.values()}
        self._arrays = list(sums.values())
        self._sums = {name: sums[term] for name, term in terms.items()}
        self.after = [call for term, array in sums.items() for call in _summing_calls(block, term, array, given)]

    def read(self) -> Mapping[str, np.ndarray]:
        return {name: sums[_SUM] + sums[_ROUNDING] for name, sums in self._sums.items()}


def _terms_by_name(game: Game) -> dict[str, tuple[Quantity, float]]:
    """Returns the quantity and the discount of each reading that the game has."""
    excess = without_offset(game).reward
    terms = {
        "reward": (game.reward, 1.0),
        "excess": (excess, 1.0),
        "opponent_reward": (game.opponent_reward, 1.0),
        "duration": (game.duration, 1.0),
    }
    if game.discount is not None:
        terms["discounted"] = (game.reward, game.discount)
        terms["discounted_excess"] = (excess, game.discount)
        terms["opponent_discounted"] = (game.opponent_reward, game.discount)
    return {name: (quantity, discount) for name, (quantity, discount) in terms.items() if quantity is not None}


def _summing_calls(block: Block, term: tuple[Quantity, float], sums: np.ndarray, given: str) -> list[Call]:
    """Returns calls to add a quantity's mean, `given` the stage's "state", "cell", "successor" too, or "outcome"."""
    stage = block.stage
    quantity, discount = term
    amounts = sums[_AMOUNT]
    if given == "state":
        calls = under_both(block.players, Matrices.of(stage.game, quantity.mean), amounts)
    else:
        values = quantity.mean
        index = stage.cell
        if given != "cell" and quantity.realised is not None:
            values = quantity.realised if given == "outcome" else _means_given_successor(stage.game, quantity.realised)
            index = stage.outcome
        if len(stage) < _FEWEST_RUNS_FOR_VECTORS and discount == 1:
            return [_add_few(values, index, sums[_SUM], sums[_ROUNDING])]
        calls = [_look_up(values, index, amounts)]

    if discount != 1:
        calls.append(_discount(discount, stage.clock, amounts))
    return [*calls, _add(amounts, sums[_SUM], sums[_ROUNDING])]


def _means_given_successor(game: Game, realised: np.ndarray) -> np.ndarray:
    """Returns, for each outcome, the mean of `realised` over the outcomes that share its cell and its successor."""
    dynamics = game.dynamics
    cell = group_of_items(dynamics.outcome_start)
    _, group = np.unique(cell * game.states + dynamics.successor, return_inverse=True)
    shares = dynamics.probability / np.bincount(group, dynamics.probability)[group]
    return np.bincount(group, shares * realised)[group]


@routine
def _look_up(values: F1, index: ByRun[U1], amounts: ByRun[F1]) -> None:
    for run in range(len(index)):
        amounts[run] = values[opaque_index(index[run])]


@routine
def _discount(discount: float, clock: I1, amounts: ByRun[F1]) -> None:
    weight = discount ** float(clock[TIME])
    for run in range(len(amounts)):
        amounts[run] *= weight


@routine
def _add(amounts: ByRun[F1], sums: ByRun[F1], rounding: ByRun[F1]) -> None:
    for run in range(len(amounts)):
        _add_to(sums, rounding, run, amounts[run])


@routine
def _add_few(values: F1, index: ByRun[U1], sums: ByRun[F1], rounding: ByRun[F1]) -> None:
    """Looks up and adds in one call, for so few runs that preparing vectors would cost more than it saves."""
    for run in range(len(index)):
        _add_to(sums, rounding, run, values[opaque_index(index[run])])


@helper
def _add_to(sums: F1, rounding: F1, run: int, amount: float) -> None:
    """Adds an amount, and keeps the rounding error (Knuth's TwoSum), so that a large offset costs no accuracy."""
    before = sums[run]
    total = before + amount
    added = total - before
    sums[run] = total
    rounding[run] += (before - (total - added)) + (amount - added)
