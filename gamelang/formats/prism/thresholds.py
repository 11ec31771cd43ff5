"""Decides whether the value of a query meets its threshold, as in `P>=0.5 [ … ]`."""

import math
import operator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from gamelang.formats.prism.properties import Query
from gamelang.formats.prism.translation import Translation
from gamelang.model.bracket import Bracket
from gamelang.model.game import Game, Quantity
from gamelang.solvers.value import game_value
from gamelang.support.progress import Deadline

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def verdict(query: Query, translation: Translation, game: Game, value: Bracket, deadline: Deadline) -> bool | None:
    """Returns whether a query's threshold is met, or None if that is not known.

    Args:
        query: A query with a threshold.
        translation: Its translation.
        game: Its game.
        value: A bracket on the game's value.
        deadline: For any further solving.
    """
    reading = translation.reading
    compare = _RELATIONS[query.relation]
    threshold = translation.threshold
    ends = [
        end * reading.sign if math.isinf(end) else reading.offset + reading.sign * Fraction(end)
        for end in (value.lower, value.upper)
    ]
    if reading.is_probability:
        ends = [min(max(end, 0), 1) for end in ends]
    verdicts = {compare(end, threshold) for end in ends}
    if len(verdicts) == 1:
        return verdicts.pop()

    # No bracket can tell a probability of 0 or 1 from one that is very near, but the graph of the game can.
    if query.operator != "P" or threshold not in (0, 1) or (translation.horizon and not game.horizon):
        return None
    seeker = 0 if (reading.sign > 0) != bool(reading.offset) else 1  # the seat that wants the goal to be reached
    is_met_surely = threshold != reading.offset  # whether the threshold is the value when the goal is certain
    is_equal: bool | None
    if game.horizon:
        is_equal = _can_force_within_horizon(game, seeker if is_met_surely else 1 - seeker, is_met_surely)
    else:
        is_equal = _reaches_almost_surely(game, seeker, deadline) if is_met_surely else None
    return None if is_equal is None else compare(threshold if is_equal else 0.5, threshold)


def _entering_goal(game: Game) -> np.ndarray:
    """Returns bool [outcome]: whether the outcome enters the goal, which is just when it pays."""
    if game.reward.realised is not None:
        return game.reward.realised != 0
    return np.repeat(game.reward.mean != 0, np.diff(game.dynamics.outcome_start))


def _reaches_almost_surely(game: Game, seat: int, deadline: Deadline) -> bool | None:
    """Returns whether a seat can reach the goal with probability 1, or None if time runs out."""
    goal = np.zeros(game.states, bool)
    goal[game.dynamics.successor[_entering_goal(game)]] = True
    must_end = replace(
        game, reward=Quantity(np.zeros(game.cells)), terminal=goal, unending_reward=math.inf if seat else -math.inf
    )
    bracket = game_value(must_end, deadline=deadline, remark_on_ending=False).bracket
    verdicts = {math.isfinite(bracket.lower), math.isfinite(bracket.upper)}
    return verdicts.pop() if len(verdicts) == 1 else None


def _can_force_within_horizon(game: Game, seat: int, reach: bool) -> bool:
    """Returns whether a seat can make sure that an episode reaches the goal or, if not `reach`, that it does not."""
    assert game.step is not None
    dynamics = game.dynamics
    enters = _entering_goal(game)
    wins = np.full(game.states, not reach)  # the last step leads back to the first, which still has this value then
    step_start = np.flatnonzero(np.diff(game.step, prepend=-1, append=-1))
    actions = game.state_action_start(seat)
    for first, last in zip(step_start[-2::-1], step_start[:0:-1], strict=True):
        cells = np.arange(dynamics.cell_start[first], dynamics.cell_start[last])
        outcomes = np.arange(dynamics.outcome_start[cells[0]], dynamics.outcome_start[cells[-1] + 1])
        is_lost = np.where(enters[outcomes], not reach, ~wins[dynamics.successor[outcomes]])
        is_risky = np.logical_or.reduceat(is_lost, dynamics.outcome_start[cells] - outcomes[0])

        state = np.searchsorted(dynamics.cell_start, cells, side="right") - 1
        position = np.divmod(cells - dynamics.cell_start[state], dynamics.columns[state])[seat]
        is_safe = np.ones(actions[last] - actions[first], bool)
        is_safe[(actions[state] + position - actions[first])[is_risky]] = False
        wins[first:last] = np.logical_or.reduceat(is_safe, actions[first:last] - actions[first])
    return bool(wins[game.start > 0].all())
