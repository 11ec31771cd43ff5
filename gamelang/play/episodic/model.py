"""An episodic game as one seat plans in it: either the true game, or an optimistic estimate from play.

The value of a cell is its reward plus min(ceiling, bonus + the expected value of the next state). In the true game the
bonus is 0 and the ceiling never binds, so one evaluation serves both. States are in the order of their steps.
"""

from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.stage import Stage
from gamelang.play.engine.state import Stateful
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, I1, I2, U1, routine

_FAILURE_CHANCE = 0.05  # the probability with which the theory's bonus may be too small
_MOST_COUNTED = 1e290  # counts of histories stop growing here, so that they do not overflow


class Model(NamedTuple):
    """The arrays of an episodic game, from one seat.

    The cell of the seat's action a and the other seat's action b is `cell_start[state] + a * other[state] + b`.
    """

    step: I1  # [state]: its step within the episode
    own: I1  # [state]: how many actions the seat has
    other: I1  # [state]: how many actions the other seat has
    state_action_start: I1  # [state + 1]: where each state's actions start, among all of the seat's
    cell_start: I1  # [state + 1]
    reward: F1  # [cell]: the seat's expected reward
    first: I1  # [cell]: its first outcome, numbered as in the game
    last: I1  # [cell]: one past its last outcome; the cells of the last step have none
    successor: I1  # [outcome]
    probability: F1  # [outcome]
    bonus: F1  # [cell]: for optimism
    ceiling: F1  # [step]: the most that the later steps can pay


def horizon_of(game: Game, what: str) -> int:
    """Returns the game's horizon, or raises a `GamelangError` that says that `what` needs an episodic game."""
    if game.horizon is None:
        raise GamelangError(f"{what} needs an episodic game; give the spec a `horizon`, or pass --set horizon=N")
    return game.horizon


def layer_start(game: Game) -> np.ndarray:
    """Returns int [step + 1]: the first state of each step, and then the number of states."""
    assert game.step is not None and game.horizon is not None
    return np.searchsorted(game.step, np.arange(game.horizon + 1))


def true_model(game: Game, seat: int = 0) -> Model:
    """Returns the model that has an episodic game's real transitions and no bonus."""
    assert game.step is not None
    dynamics = game.dynamics
    first_cell_of_step = dynamics.cell_start[layer_start(game)[:-1]]
    cells = np.lexsort(cell_state_actions(dynamics)) if seat else np.arange(game.cells)
    reward = game.reward_of(seat).mean[cells]
    first = dynamics.outcome_start[cells]
    before_last_step = np.arange(game.cells) < first_cell_of_step[-1]
    action_counts = (dynamics.rows, dynamics.columns)
    return Model(
        step=game.step,
        own=action_counts[seat],
        other=action_counts[1 - seat],
        state_action_start=game.state_action_start(seat),
        cell_start=dynamics.cell_start,
        reward=reward,
        first=first,
        last=np.where(before_last_step, dynamics.outcome_start[cells + 1], first),
        successor=dynamics.successor.astype(np.int64),
        probability=dynamics.probability,
        bonus=np.zeros(game.cells),
        ceiling=_sum_of_later(np.maximum.reduceat(reward, first_cell_of_step)),
    )


def count_histories(model: Model) -> np.ndarray:
    """Returns float [state]: how many histories end in each state. The model must be P1's."""
    counts = (model.step == 0).astype(float)
    layers = np.searchsorted(model.step, np.arange(model.step[-1] + 1))
    outcome_start = model.first[model.cell_start[:-1]]
    for first, end in pairwise(layers):
        per_outcome = counts[first:end].repeat(np.diff(outcome_start[first : end + 1]))
        successors = model.successor[outcome_start[first] : outcome_start[end]]
        np.add.at(counts, successors, np.minimum(per_outcome, _MOST_COUNTED))
    return counts


def _sum_of_later(per_step: np.ndarray) -> np.ndarray:
    """Returns, for each step, the sum of the entries for the steps after it."""
    return np.append(np.cumsum(per_step[:0:-1])[::-1], 0.0)


class Estimator(Stateful):
    """Estimates the transitions from play, separately in each run.

    The probabilities start at 0 and the bonus at infinity, so nothing is assumed about where an untried cell leads.

    Attributes:
        models: The optimistic `Model` of each run, which is updated in place.
        count: The call that records a stage's outcomes. Make it after every stage.
        changed: int [run], set to 1 whenever the run's model changes. Its reader clears it.
        memory: All the arrays that `count` changes.
    """

    state_fields = ("_probability", "_bonus", "_counts", "_visits", "changed")

    def __init__(
        self, stage: Stage, seat: int, episodes: int, scale: float, span: float, lazy: bool, pooled: bool = False
    ) -> None:
        """Starts with no counts.

        Args:
            stage: The block of runs to watch.
            seat: The seat that plans in the models.
            episodes: The length of a run, which sets the confidence of the bonus.
            scale: Multiplies the theory's bonus.
            span: The range of a stage's rewards, without penalties.
            lazy: Whether a model changes only when the visits to a cell double.
            pooled: Whether all of the seat's actions are counted as its first, because they lead to the same states.
        """
        game = stage.game
        truth = true_model(game, seat)
        runs = len(stage)
        outcomes = len(truth.successor)
        self._probability = np.zeros((runs, outcomes))
        self._bonus = np.full((runs, game.cells), np.inf)
        self._counts = np.zeros((runs, outcomes), np.int64)
        self._visits = np.zeros((runs, game.cells), np.int64)
        self.changed = np.zeros(runs, np.int64)
        self.memory = [self._probability, self._bonus, self._counts, self._visits, self.changed]
        self.models = [
            truth._replace(probability=self._probability[run], bonus=self._bonus[run]) for run in range(runs)
        ]

        width = _bonus_after_one_visit(game, truth, episodes, scale, span)
        cell_of = np.argsort(truth.first)[group_of_items(game.dynamics.outcome_start)]
        counted_as = _pooled_outcomes(truth, cell_of) if pooled else np.arange(outcomes)
        estimates = _Estimates(*self.memory)
        self.count = _count(stage.outcome, counted_as, cell_of, truth.first, truth.last, width, lazy, estimates)


def _bonus_after_one_visit(game: Game, truth: Model, episodes: int, scale: float, span: float) -> np.ndarray:
    """Returns each cell's bonus √(H²Sι/n) at n = 1, with the range of what the later steps can pay in place of H."""
    layers = layer_start(game)
    floor = _sum_of_later(np.minimum.reduceat(truth.reward, truth.cell_start[layers[:-1]]))
    later_steps = np.arange(len(floor))[::-1]
    spread = np.minimum(truth.ceiling - floor, span * later_steps)
    confidence = log(game.cells * max(1, episodes) / _FAILURE_CHANCE)
    step_of_cell = truth.step[group_of_items(truth.cell_start)]
    return scale * sqrt(np.diff(layers).max() * confidence) * spread[step_of_cell]


def _pooled_outcomes(truth: Model, cell_of: np.ndarray) -> np.ndarray:
    """Maps each outcome to the first that has the same state, opposing action and successor."""
    state = group_of_items(truth.cell_start)[cell_of]
    first_cell = truth.cell_start[state]
    pooled_cell = first_cell + (cell_of - first_cell) % truth.other[state]
    keys = pooled_cell * len(truth.step) + truth.successor
    _, first_with_key, key_number = np.unique(keys, return_index=True, return_inverse=True)
    return first_with_key[key_number]


class _Estimates(NamedTuple):
    probability: F2  # [run, outcome]
    bonus: F2  # [run, cell]
    counts: I2  # [run, outcome]
    visits: I2  # [run, cell]
    changed: I1  # [run]


@routine
def _count(
    outcome: U1, counted_as: I1, cell_of: I1, first: I1, last: I1, width: F1, lazy: int, estimates: _Estimates
) -> None:
    """Counts each run's outcome, and updates the probabilities and the bonus of its cell."""
    for run in range(len(outcome)):
        seen = counted_as[outcome[run]]
        cell = cell_of[seen]
        visits = estimates.visits[run, cell] + 1
        estimates.visits[run, cell] = visits
        estimates.counts[run, seen] += 1

        has_doubled = visits & (visits - 1) == 0
        if last[cell] > first[cell] and (has_doubled or not lazy):
            for each in range(first[cell], last[cell]):
                estimates.probability[run, each] = estimates.counts[run, each] / visits
            estimates.bonus[run, cell] = width[cell] / np.sqrt(visits)
            estimates.changed[run] = 1
