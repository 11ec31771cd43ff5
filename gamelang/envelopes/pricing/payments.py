"""The game in which P2 may also, unseen, add a payment to one action of P1's.

Payments never lower the best response, and by making up each action's disadvantage they turn any pure f into a best
reply. So the best-reply pairs of this game are all the pairs of the other, each credited with the best response.
"""

from dataclasses import replace

import numpy as np

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.passage import longest_times
from gamelang.envelopes.core.penalties import softened_rewards
from gamelang.model.dynamics import cell_state_actions, concatenated_ranges, group_of_items, group_starts, make_dynamics
from gamelang.model.game import Game, Quantity, Signal
from gamelang.model.rearrange import cells_of, outcomes_of

_MOST_HOMES = 16


def disadvantages(replies: BestResponses) -> np.ndarray:
    """For each state, the most by which an action can trail the best, per unit of time, whatever P2's strategy."""
    game, units, dynamics = replies.game, replies.units, replies.game.dynamics
    recurrent, column = replies.recurrent, cell_state_actions(dynamics)[1]

    def extreme(choose: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Over P1's actions, for each of P2's slots."""
        order = np.argsort(column, kind="stable")
        return choose.reduceat(values[order], group_starts(np.bincount(column))[:-1])

    def spread(values: np.ndarray) -> np.ndarray:
        return extreme(np.maximum, values) - extreme(np.minimum, values)

    gap = np.maximum(*(spread(units.reward - rate * units.duration) for rate in (units.bottom, units.top)))
    if replies.structure.p1_affects_transitions:
        transition = np.zeros((game.cells, game.states))
        np.add.at(transition, (group_of_items(dynamics.outcome_start), dynamics.successor), dynamics.probability)
        # The bias varies by no more than the longest time that it can take to reach any one state.
        span, core = np.inf, np.flatnonzero(recurrent)
        for home in range(0, len(core), -(-len(core) // _MOST_HOMES)):
            states = np.roll(core, -home)
            cells = cells_of(dynamics, states)
            rows = group_of_items(group_starts(np.diff(dynamics.cell_start)[states]))
            span = min(span, longest_times(transition[cells][:, states], units.duration[cells], rows).max())
        span *= units.top - units.bottom
        differing = spread(transition).any(axis=1)
        gap[differing] += span * (1 + 1e-9 - extreme(np.minimum, transition).sum(axis=1))[differing]
    return np.where(
        recurrent, np.maximum.reduceat(gap / extreme(np.minimum, units.duration), dynamics.column_start[:-1]), 0
    )


def with_payments(replies: BestResponses, payments: np.ndarray) -> tuple[Game, np.ndarray]:
    """The game whose signal is what y counts, and in which P2 also picks nobody or an action of P1's to pay.

    Also gives P2's own slot for each of its new ones.
    """
    game, old, frequencies = replies.game, replies.game.dynamics, replies.frequencies
    columns = old.columns * np.where(payments > 0, old.rows + 1, 1)
    state = group_of_items(group_starts(old.rows * columns))
    action, column = np.divmod(concatenated_ranges(np.zeros_like(columns), old.rows * columns), columns[state])
    payee, answer = np.divmod(column, old.columns[state])
    cells = old.cell_start[state] + action * old.columns[state] + answer
    outcomes, sizes = outcomes_of(old, cells), np.diff(old.outcome_start)[cells]
    duration = np.ones(len(cells)) if game.duration is None else game.duration.mean[cells]
    paid = (payee == action + 1) * payments[state] * replies.units.range * duration
    counted = frequencies.coordinate[outcomes if frequencies.counts == "signals" else cells.repeat(sizes)]
    paying = replace(
        game,
        dynamics=make_dynamics(
            old.rows, columns, group_starts(sizes), old.successor[outcomes], old.probability[outcomes]
        ),
        reward=Quantity(softened_rewards(game)[cells] + paid),
        opponent_reward=None,
        duration=game.duration and Quantity(duration),
        signal=Signal(tuple(range(frequencies.size)), counted),
    )
    return paying, (old.column_start[state] + answer)[action == 0]
