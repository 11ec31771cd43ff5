"""Estimates the gain out of sample where P1 affects the transitions, with the spec's help.

Other actions would have led to other states, so a policy cannot be scored row by row. Instead it is learned from the
first half of the log, as the best response to the strategy of P2 that those rows suggest. It is scored on the spec,
against the strategy that the second half suggests, and compared with what the log earned in that half.
"""

from dataclasses import replace

import numpy as np

from gamelang.model.estimation import estimate_strategy
from gamelang.model.offset import without_offset
from gamelang.play.logs.logs import Log
from gamelang.play.matches.estimate import Estimate
from gamelang.solvers.response import best_response, evaluate
from gamelang.support.progress import Deadline

_BATCHES = 10
LEAST_LENGTH = 2 * _BATCHES  # in stages or episodes
_TOLERANCE = 1e-6


def holdout_gain(log: Log, deadline: Deadline) -> Estimate | None:
    """Returns the learned policy's mean gain over the second half of a log, or None if the log is too short.

    The interval is the jackknife's: the gain is worked out again without each of a few consecutive batches of rows,
    which allows for dependence between rows. The policy may go to states that the second half never visits, so the
    interval also covers the gain if P2 plays there as in the first half. It is widened by the error of any evaluation
    that `deadline` cuts short.
    """
    stages = log.game.horizon or 1
    table_row = log.in_order(np.arange(len(log)))[::stages]
    if len(table_row) < LEAST_LENGTH:
        return None
    is_later = np.repeat(table_row >= np.median(table_row), stages)
    later = np.flatnonzero(is_later)

    game = replace(without_offset(log.game), discount=None)
    if game.horizon is None:
        game = replace(game, start=log.from_its_start().start)
    first_pair = game.dynamics.column_start
    pair = first_pair[log.state] + log.actions[1]

    def opponent_in(rows: np.ndarray) -> np.ndarray:
        return estimate_strategy(game, 1, np.bincount(pair[rows], minlength=first_pair[-1]))

    policy = best_response(game, opponent_in(~is_later), _TOLERANCE, deadline.share(0.4)).strategy
    assert policy is not None

    batch = np.repeat(np.arange(len(later) // stages) * _BATCHES // (len(later) // stages), stages)
    is_seen_later = np.bincount(log.state[later], minlength=game.states) > 0
    filled_in = np.flatnonzero(is_later | ~is_seen_later[log.state])
    samples = [later, filled_in, *(later[batch != left_out] for left_out in range(_BATCHES))]
    gains = np.zeros(len(samples))
    error = 0.0
    for index, rows in enumerate(samples):
        time_share = deadline.share(1 / (len(samples) - index))
        value = evaluate(game, policy, opponent_in(rows), _TOLERANCE, time_share)
        scored = rows[is_later[rows]]
        gains[index] = value.middle - stages * log.excess[scored].sum() / log.duration[scored].sum()
        error = max(error, value.gap / 2)

    # The jackknife's pseudo-values vary as the batches' own gains would. They are centred on the whole half's gain.
    pseudo_values = gains[0] + (_BATCHES - 1) * (gains[2:].mean() - gains[2:])
    shift = float(gains[1] - gains[0])
    return Estimate.of(pseudo_values).widened(error + max(0.0, -shift), error + max(0.0, shift))
