"""An episodic game as one seat plans in it: the true one, or an optimistic estimate from play.

A cell is worth its reward plus min(ceiling, bonus + the expected worth of the next state). In the true game the bonus
is 0 and the ceiling never binds, so one evaluation serves both. States are in the order of their steps.
"""

from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.stage import Stage
from gamelang.support.errors import GamelangError
from gamelang.support.jit import F1, F2, I1, I2, U1, routine

_FAILURE_CHANCE = 0.05


class Model(NamedTuple):
    """The cell of the seat's action a and the other's b is `cell_start[state] + a * other[state] + b`."""

    step: I1  # [state]
    own: I1  # [state]: how many actions the seat has
    other: I1  # [state]
    state_action_start: I1  # [state + 1]: of the seat's actions
    cell_start: I1  # [state + 1]
    reward: F1  # [cell]
    first: I1  # [cell]: its outcomes, numbered as in the game, are `first` up to `last`; the last step has none
    last: I1  # [cell]
    successor: I1  # [outcome]
    probability: F1  # [outcome]
    bonus: F1  # [cell]
    ceiling: F1  # [step]: the most that the later steps can pay


def horizon_of(game: Game, what: str) -> int:
    if game.horizon is None:
        raise GamelangError(f"{what} needs an episodic game; give the spec a `horizon`, or pass --set horizon=N")
    return game.horizon


def layer_start(game: Game) -> np.ndarray:
    """The first state of each step, and then the number of states."""
    assert game.step is not None and game.horizon is not None
    return np.searchsorted(game.step, np.arange(game.horizon + 1))


def true_model(game: Game, seat: int = 0) -> Model:
    assert game.step is not None
    dynamics, layers = game.dynamics, layer_start(game)
    cells = np.lexsort(cell_state_actions(dynamics)) if seat else np.arange(game.cells)
    reward, first = game.reward_of(seat).mean[cells], dynamics.outcome_start[cells]
    goes_on = np.arange(game.cells) < dynamics.cell_start[layers[-2]]
    counts = dynamics.rows, dynamics.columns
    return Model(
        step=game.step,
        own=counts[seat],
        other=counts[1 - seat],
        state_action_start=game.state_action_start(seat),
        cell_start=dynamics.cell_start,
        reward=reward,
        first=first,
        last=np.where(goes_on, dynamics.outcome_start[cells + 1], first),
        successor=dynamics.successor.astype(np.int64),
        probability=dynamics.probability,
        bonus=np.zeros(game.cells),
        ceiling=_later(np.maximum.reduceat(reward, dynamics.cell_start[layers[:-1]])),
    )


def histories_of(model: Model) -> np.ndarray:
    """How many histories end in each state, for P1's model: doubles, which stop growing before they overflow."""
    counts, layers = (model.step == 0).astype(float), np.searchsorted(model.step, np.arange(model.step[-1] + 1))
    outcome_start = model.first[model.cell_start[:-1]]
    for first, end in pairwise(layers):
        each = counts[first:end].repeat(np.diff(outcome_start[first : end + 1]))
        np.add.at(counts, model.successor[outcome_start[first] : outcome_start[end]], np.minimum(each, 1e290))
    return counts


def _later(each_step: np.ndarray) -> np.ndarray:
    return np.append(np.cumsum(each_step[:0:-1])[::-1], 0.0)


class Estimator:
    """Counts each run's transitions in its call `count`, and keeps a `Model` of them for each run.

    The probabilities start at 0 and the bonus at infinity, so nothing is known of where an untried cell leads.
    """

    def __init__(
        self, stage: Stage, seat: int, episodes: int, scale: float, span: float, lazy: bool, pooled: bool = False
    ) -> None:
        """Starts with no counts.

        Args:
            scale: Multiplies the theory's bonus.
            span: The range of a stage's rewards, without penalties.
            lazy: Whether a model changes only when a cell's visits double.
            pooled: Whether all own actions are counted as the first.
        """
        game, truth = stage.game, true_model(stage.game, seat)
        layers, outcomes = layer_start(game), len(truth.successor)
        probability, bonus = np.zeros((len(stage), outcomes)), np.full((len(stage), game.cells), np.inf)
        self.models = [truth._replace(probability=probability[run], bonus=bonus[run]) for run in range(len(stage))]
        self.changed = np.zeros(len(stage), np.int64)  # set to 1 with each change to a run's model
        counts, visits = np.zeros(probability.shape, np.int64), np.zeros(bonus.shape, np.int64)
        self.memory = [probability, bonus, counts, visits, self.changed]

        # The bonus √(H²Sι/n), with the range of what the later steps can pay for H.
        state = group_of_items(truth.cell_start)
        spread = truth.ceiling - _later(np.minimum.reduceat(truth.reward, truth.cell_start[layers[:-1]]))
        spread = np.minimum(spread, span * np.arange(len(spread))[::-1])
        confidence = log(game.cells * max(1, episodes) / _FAILURE_CHANCE)
        width = scale * sqrt(np.diff(layers).max() * confidence) * spread[truth.step[state]]

        by_outcome = np.argsort(truth.first)
        cell_of, counted_as = by_outcome[group_of_items(game.dynamics.outcome_start)], np.arange(outcomes)
        if pooled:
            base = truth.cell_start[state[cell_of]]
            key = (base + (cell_of - base) % truth.other[state[cell_of]]) * game.states + truth.successor
            _, example, kind = np.unique(key, return_index=True, return_inverse=True)
            counted_as = example[kind]
        self.count = _count(
            stage.outcome, counted_as, cell_of, truth.first, truth.last, width, lazy, _Estimates(*self.memory)
        )


class _Estimates(NamedTuple):
    probability: F2  # [run, outcome]
    bonus: F2  # [run, cell]
    counts: I2  # [run, outcome]
    visits: I2  # [run, cell]
    changed: I1  # [run]


@routine
def _count(
    outcome: U1, counted_as: I1, cell_of: I1, first: I1, last: I1, width: F1, lazy: int, known: _Estimates
) -> None:
    for run in range(len(outcome)):
        seen = counted_as[outcome[run]]
        cell = cell_of[seen]
        known.counts[run, seen] += 1
        known.visits[run, cell] = visits = known.visits[run, cell] + 1
        if last[cell] > first[cell] and not (lazy and visits & (visits - 1)):
            for each in range(first[cell], last[cell]):
                known.probability[run, each] = known.counts[run, each] / visits
            known.bonus[run, cell] = width[cell] / np.sqrt(visits)
            known.changed[run] = 1
