"""Builds the game in which P2 may also, unseen, add a payment to one of P1's actions. `cbe-feasible` uses it.

Payments never lower the best response, and by making up each action's disadvantage they turn any pure strategy into a
best response. So the best-response pairs of the new game are all the pairs of the original game, each credited with
what the best response earns.
"""

from dataclasses import replace

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.passage import longest_times
from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.model.dynamics import (
    cell_state_actions,
    cells_of,
    concatenated_ranges,
    group_of_items,
    group_starts,
    make_dynamics,
    outcomes_of,
)
from gamelang.model.game import Game, Quantity, Signal

_MOST_TARGET_STATES = 16  # that are tried for a bound on the span of the bias
_ROUNDING = 1e-9  # in a sum of probabilities


def disadvantages(responses: BestResponses) -> np.ndarray:
    """Bounds how far an action's advantage can trail the best action's, per unit of time, whatever P2's strategy.

    Against one action of P2's, two actions differ by at most the spread of r − ρτ, plus the span of the bias times the
    probability that their transitions do not share.

    Returns:
        float [state], in the units of `responses`. It is 0 in transient states, and may be infinite.
    """
    game = responses.game
    units = responses.units
    dynamics = game.dynamics

    _, cell_column = cell_state_actions(dynamics)
    by_column = np.argsort(cell_column, kind="stable")
    column_start = group_starts(np.bincount(cell_column))[:-1]

    def least(values: np.ndarray) -> np.ndarray:
        """Minimises values [cell, …] over P1's actions, for each state-action of P2's."""
        return np.minimum.reduceat(values[by_column], column_start)

    def spread(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values[by_column], column_start) - least(values)

    gap = np.maximum(
        spread(units.reward - units.bottom * units.duration),
        spread(units.reward - units.top * units.duration),
    )
    if responses.structure.p1_affects_transitions:
        transition = np.zeros((game.cells, game.states))
        np.add.at(transition, (group_of_items(dynamics.outcome_start), dynamics.successor), dynamics.probability)
        differs = spread(transition).any(axis=1)
        unshared = 1 + _ROUNDING - least(transition).sum(axis=1)
        gap[differs] += _bias_span(responses, transition) * unshared[differs]

    per_state = np.maximum.reduceat(gap / least(units.duration), dynamics.column_start[:-1])
    return np.where(responses.recurrent, per_state, 0)


def _bias_span(responses: BestResponses, transition: np.ndarray) -> float:
    """Bounds how much the bias varies: the range of the rates, times the longest time to reach some one state."""
    dynamics = responses.game.dynamics
    units = responses.units
    recurrent = np.flatnonzero(responses.recurrent)
    stride = -(-len(recurrent) // _MOST_TARGET_STATES)

    time = np.inf
    for target in range(0, len(recurrent), stride):
        states = np.roll(recurrent, -target)
        cells = cells_of(dynamics, states)
        cell_state = group_of_items(group_starts(np.diff(dynamics.cell_start)[states]))
        times = longest_times(transition[cells][:, states], units.duration[cells], cell_state)
        time = min(time, times.max())
    return time * (units.top - units.bottom)


def with_payments(responses: BestResponses, payments: np.ndarray) -> tuple[Game, np.ndarray]:
    """Builds the game in which P2 picks, with each action, either nobody or one of P1's actions to pay.

    The new game's signal is what the frequencies of `responses` count, so that the payments go unseen.

    Args:
        responses: Gives the original game, its units and its frequencies.
        payments: float [state], the payment per unit of time, in those units. Where it is 0, P2 has no new actions.

    Returns:
        The game, and int [P2's new state-action]: the original state-action that each one plays.
    """
    game = responses.game
    original = game.dynamics
    frequencies = responses.frequencies

    # For each new cell, find the original cell and the payee, which is 0 for nobody and a + 1 for P1's action a.
    columns = original.columns * np.where(payments > 0, original.rows + 1, 1)
    state = group_of_items(group_starts(original.rows * columns))
    cell_in_state = concatenated_ranges(np.zeros_like(columns), original.rows * columns)
    p1_action, column = np.divmod(cell_in_state, columns[state])
    payee, p2_action = np.divmod(column, original.columns[state])
    cells = original.cell_start[state] + p1_action * original.columns[state] + p2_action

    outcomes = outcomes_of(original, cells)
    outcome_counts = np.diff(original.outcome_start)[cells]
    dynamics = make_dynamics(
        original.rows,
        columns,
        group_starts(outcome_counts),
        original.successor[outcomes],
        original.probability[outcomes],
    )
    counted = outcomes if frequencies.counts == "signals" else cells.repeat(outcome_counts)

    duration = np.ones(len(cells)) if game.duration is None else game.duration.mean[cells]
    paid = (payee == p1_action + 1) * payments[state] * responses.units.range * duration
    new_game = replace(
        game,
        dynamics=dynamics,
        reward=Quantity(softened_rewards(game)[cells] + paid),
        opponent_reward=None,
        duration=None if game.duration is None else Quantity(duration),
        signal=Signal(tuple(range(frequencies.size)), frequencies.coordinate[counted]),
    )
    original_state_action = original.column_start[state] + p2_action
    return new_game, original_state_action[p1_action == 0]
