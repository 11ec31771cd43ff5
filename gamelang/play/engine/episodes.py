"""Sums what each run earns in a game whose episodes end at a goal, and counts those episodes.

A run has a set number of stages, so it stops in the middle of an episode, and most likely of a long one. A run's figure
is its mean over the episodes that it finished or, if it finished none, what its first has earned so far. For players
that do not learn, the finished episodes are exchangeable with the first, so that figure has exactly the expectation of
one episode that is cut off at the length of the run (Glynn and Heidelberger, 1991).
"""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.play.engine.match import Observer
from gamelang.play.engine.rules import terminal_flags
from gamelang.play.engine.stage import Stage
from gamelang.support.jit import F1, I1, U1, ByRun, Call, aligned, routine

_RARE = 1e-3  # the probability of an outcome, given its cell

# The rows of a quantity's sums.
_FINISHED = 0  # over the finished episodes
_CURRENT = 1  # over the episode that is under way
_WEIGHT = 2  # the discount on the current stage

_amounts_of: WeakKeyDictionary[Quantity, np.ndarray] = WeakKeyDictionary()


class EpisodeSums(Observer):
    """The observer of `Totals` in a game that restarts at its goal.

    Beside the readings that `terms` names, it reads "duration", which is what the undiscounted ones are to be divided
    by. The discounted ones are means already. "episodes" is how many have finished, "length" is their mean number of
    stages, "longest" the most, and "age" the stages of the one that is under way. "reward so far" and the like are
    what that one has earned.

    Args:
        stage: The stage.
        terms: By name, a quantity to sum and its discount.
    """

    state_fields = ("_arrays", "_counts")

    def __init__(self, stage: Stage, terms: Mapping[str, tuple[Quantity, float]]) -> None:
        self._stage = stage
        self._terms = terms
        self._counts = aligned((3, len(stage)), np.int64)
        self._sums = {term: aligned((3, len(stage))) for term in terms.values()}
        self._arrays = list(self._sums.values())
        for sums in self._arrays:
            sums[_WEIGHT] = 1.0

        adding = [self._adding_call(*term, sums) for term, sums in self._sums.items()]
        self.after = [*adding, _count(terminal_flags(stage.game), stage.successor, *self._counts)]

    def _adding_call(self, quantity: Quantity, discount: float, sums: np.ndarray) -> Call:
        stage = self._stage
        amounts = quantity.mean
        index = stage.cell
        if quantity.realised is not None:
            amounts = _amounts_by_outcome(stage.game, quantity, quantity.realised)
            index = stage.outcome
        return _add(amounts, index, discount, terminal_flags(stage.game), stage.successor, *sums)

    def read(self) -> Mapping[str, np.ndarray]:
        game = self._stage.game
        episodes, age, longest = self._counts.copy()
        counted = np.maximum(episodes, 1)

        # Episodes that would end as they start are not played. They earn nothing, and have no stages.
        share_played = 1 - game.start[terminal_flags(game) > 0].sum()
        readings = {"duration": counted, "episodes": episodes, "age": age, "longest": longest}
        readings["length"] = share_played * np.where(episodes > 0, self._stage.time - age, age) / counted
        for name, term in self._terms.items():
            sums = self._sums[term]
            total = share_played * np.where(episodes > 0, sums[_FINISHED], sums[_CURRENT])
            readings[name] = total / counted if "discounted" in name else total
            readings[f"{name} so far"] = share_played * sums[_CURRENT]
        return readings


def _amounts_by_outcome(game: Game, quantity: Quantity, realised: np.ndarray) -> np.ndarray:
    """Returns what each outcome counts for: its own amount, but with the rare ones replaced by their expectation.

    So a win counts for exactly 1, while a draw too rare to come up in the runs still has its full weight.
    """
    if quantity not in _amounts_of:
        dynamics = game.dynamics
        cell = group_of_items(dynamics.outcome_start)
        is_common = dynamics.probability >= _RARE
        if is_common.all():
            _amounts_of[quantity] = realised
        else:
            weights = dynamics.probability * is_common
            common_mean = np.bincount(cell, weights * realised) / np.maximum(np.bincount(cell, weights), _RARE)
            _amounts_of[quantity] = quantity.mean[cell] + is_common * (realised - common_mean[cell])
    return _amounts_of[quantity]


@routine
def _add(
    amounts: F1,
    index: ByRun[U1],
    discount: float,
    terminal: I1,
    successor: ByRun[U1],
    finished: ByRun[F1],
    current: ByRun[F1],
    weight: ByRun[F1],
) -> None:
    for run in range(len(index)):
        current[run] += weight[run] * amounts[index[run]]
        weight[run] *= discount
        if terminal[successor[run]]:
            finished[run] += current[run]
            current[run] = 0.0
            weight[run] = 1.0


@routine
def _count(terminal: I1, successor: ByRun[U1], episodes: ByRun[I1], age: ByRun[I1], longest: ByRun[I1]) -> None:
    """`age` is the stages so far of the episode that is under way, and `longest` the most of a finished one."""
    for run in range(len(successor)):
        age[run] += 1
        if terminal[successor[run]]:
            episodes[run] += 1
            longest[run] = max(longest[run], age[run])
            age[run] = 0
