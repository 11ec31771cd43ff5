"""Finds the outcome in the game that is most like what a real system reported of a stage.

Some players learn from the number of an outcome, so there must always be one, even for a report that the game rules
out. It also supplies whatever was not reported.
"""

from typing import NamedTuple

import numpy as np

from gamelang.language.checker.program_resolver import OBSERVED
from gamelang.model.game import Quantity
from gamelang.play.engine.stage import Stage
from gamelang.support.jit import F1, I1, N1, U1, Call, routine

# The words of a report.
OTHER = 0  # the opponent's action, by its position in the state
NEXT_STATE = 1
SIGNAL = 2  # an index into the signal's labels
REPORTED_WORDS = 3

UNKNOWN = -1  # a word that was not reported

# The words of `Stage.observed`.
REWARD = OBSERVED.index("reward")
DURATION = OBSERVED.index("duration")
_OBSERVED_SIGNAL = OBSERVED.index("signal")


class _Amounts(NamedTuple):
    values: F1
    by_outcome: int  # 1 if `values` is over the outcomes, and 0 if it is over the cells


class _Rules(NamedTuple):
    rows: I1
    columns: I1
    cell_start: I1
    outcome_start: I1
    successor: N1
    probability: F1
    signal: I1  # empty in a game without one
    reward: _Amounts
    duration: _Amounts  # empty in a game without durations


class _StageArrays(NamedTuple):
    state: U1
    own: U1
    other: U1
    cell: U1
    outcome: U1
    successor: U1
    observed: I1
    amounts: F1  # `observed`, as doubles


def match_outcome(stage: Stage, seat: int, reported: np.ndarray) -> Call:
    """Returns the call that completes a stage of one run, given its state and one seat's action.

    The outcome has the reported action of the opponent. Among those, it is chosen for having the reported signal, then
    the reported next state, then the nearest reward, then the nearest duration, and then for being the likeliest.

    Args:
        stage: The stage. Its `observed` holds the reported reward and duration, or NaN for one that was not reported.
        seat: The seat of the player that is told.
        reported: int64, the words OTHER, NEXT_STATE and SIGNAL.
    """
    game = stage.game
    dynamics = game.dynamics
    rules = _Rules(
        rows=dynamics.rows,
        columns=dynamics.columns,
        cell_start=dynamics.cell_start,
        outcome_start=dynamics.outcome_start,
        successor=dynamics.successor,
        probability=dynamics.probability,
        signal=np.ascontiguousarray(game.signal.index if game.signal else [], np.int64),
        reward=_amounts_of(game.reward_of(seat)),
        duration=_amounts_of(game.duration or Quantity(np.zeros(0))),
    )
    arrays = _StageArrays(
        state=stage.state,
        own=stage.actions[seat],
        other=stage.actions[1 - seat],
        cell=stage.cell,
        outcome=stage.outcome,
        successor=stage.successor,
        observed=stage.observed,
        amounts=stage.observed.view(np.float64),
    )
    return _match(rules, seat, reported, arrays)


def _amounts_of(quantity: Quantity) -> _Amounts:
    if quantity.realised is None:
        return _Amounts(quantity.mean, by_outcome=0)
    return _Amounts(quantity.realised, by_outcome=1)


@routine
def _match(rules: _Rules, seat: int, reported: I1, stage: _StageArrays) -> None:
    state = np.int64(stage.state[0])
    own = np.int64(stage.own[0])
    columns = rules.columns[state]
    first_other = 0
    end_other = rules.rows[state] if seat else columns
    if reported[OTHER] != UNKNOWN:
        first_other = reported[OTHER]
        end_other = first_other + 1

    reported_reward = stage.amounts[REWARD]
    reported_duration = stage.amounts[DURATION]
    least_misfit = (4, 0.0, 0.0, 0.0)
    for other in range(first_other, end_other):
        cell = rules.cell_start[state] + (other * columns + own if seat else own * columns + other)
        for outcome in range(rules.outcome_start[cell], rules.outcome_start[cell + 1]):
            successor = np.int64(rules.successor[outcome])
            signal = rules.signal[outcome] if len(rules.signal) else 0
            reward = rules.reward.values[outcome if rules.reward.by_outcome else cell]
            duration = 1.0
            if len(rules.duration.values):
                duration = rules.duration.values[outcome if rules.duration.by_outcome else cell]

            # What was not reported differs from every outcome alike.
            misfit = (
                2 * (signal != reported[SIGNAL]) + (successor != reported[NEXT_STATE]),
                0.0 if np.isnan(reported_reward) else abs(reward - reported_reward),
                0.0 if np.isnan(reported_duration) else abs(duration - reported_duration),
                -rules.probability[outcome],
            )
            if misfit < least_misfit:
                least_misfit = misfit
                stage.other[0] = other
                stage.cell[0] = cell
                stage.outcome[0] = outcome
                stage.successor[0] = successor if reported[NEXT_STATE] == UNKNOWN else reported[NEXT_STATE]
                stage.observed[_OBSERVED_SIGNAL] = signal if reported[SIGNAL] == UNKNOWN else reported[SIGNAL]
                stage.amounts[REWARD] = reward if np.isnan(reported_reward) else reported_reward
                stage.amounts[DURATION] = duration if np.isnan(reported_duration) else reported_duration
