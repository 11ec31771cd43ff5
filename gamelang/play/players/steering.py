"""The game with vector payoffs (reward, duration, y), (3.9) of Mannor and Shimkin (2002), and how to steer in it.

Reward and duration are scaled to [0, 1], as in `envelopes.projection`. C is the hull of the long-run vectors of the
pairs (best reply to g, g). For any direction u, P1's optimal strategy in the game with the reward u·m earns at least
u·c, where c is the point of C for P2's optimal g. Both `approach` and `blackwell` rest on that.

Under Assumption 1 the bias of every such game is bounded. So the optimal strategies hold from every state, and play
need not return to the anchor before it changes strategy.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.model.dynamics import Dynamics, group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.solvers.planning import long_run_distribution, plan_long_run
from gamelang.support.jit import F1, F2, I1, kernel

_ROUNDS = 500
_SETTLING_STEPS = 10_000
_ROUNDING = 1e-9


class Vectors(NamedTuple):
    """For each i, a stage in `cell[i]` adds `weight[i]` to `coordinate[i]`, on average."""

    cell: I1
    coordinate: I1
    weight: F1
    reward: F1  # [cell]: what best replies maximise
    duration: F1  # [cell], or empty for ones
    anchor: int
    irreducible: int


class Plans(NamedTuple):
    """What `steer` last wrote, with the run as the first axis."""

    f: np.ndarray
    bias: np.ndarray  # the warm starts of its two solves
    point: np.ndarray


def scaled(ends: tuple[float, float], values: np.ndarray) -> np.ndarray:
    """With these ends at 0 and 1."""
    least, greatest = ends
    return (values - least) / (greatest - least) if greatest > least else np.zeros(len(values))


def vectors_of(replies: BestResponses, reward_ends: tuple[float, float]) -> Vectors:
    game, counted, cells = replies.game, replies.frequencies, np.arange(replies.game.cells)
    means = [scaled(reward_ends, game.reward.mean)]
    if game.duration:
        means.append(scaled(game.duration.bounds, game.duration.mean))
    return Vectors(
        np.concatenate([counted.cell, *[cells] * len(means)]),
        np.concatenate([FREQUENCIES.start + counted.coordinate, np.arange(len(means)).repeat(len(cells))]),
        np.concatenate([counted.share, *means]),
        np.array(replies.problem.reward),
        np.array(replies.units.duration) if game.duration else np.empty(0),
        replies.anchor,
        int(replies.structure.irreducible),
    )


def by_outcome(game: Game, quantity: Quantity | None, ends: tuple[float, float] | None = None) -> np.ndarray:
    """What each outcome yields, scaled by `ends`, or else by its bounds."""
    cell = group_of_items(game.dynamics.outcome_start)
    if quantity is None:
        return np.zeros(len(cell))
    return scaled(ends or quantity.bounds, quantity.at(cell, slice(None)))


@kernel
def project(vectors: Vectors, direction: F1, least: float, payoff: F1) -> None:
    """Each cell's reward in the game projected on a direction, which is scaled to length 1.

    More reward never hurts, so its weight is at least `least`: a little, to break ties.
    """
    cell, coordinate, weight = vectors[:3]
    lead = max(direction[REWARD], least)
    square = lead * lead
    for index in range(REWARD + 1, len(direction)):
        square += direction[index] ** 2
    scale = 1 / np.sqrt(square)
    for index in range(len(payoff)):
        payoff[index] = 0.0
    for index in range(len(cell)):
        along = lead if coordinate[index] == REWARD else direction[coordinate[index]]
        payoff[cell[index]] += scale * along * weight[index]


@kernel
def steer(dynamics: Dynamics, vectors: Vectors, directions: F2, epsilon: float, plans: Plans) -> None:
    """Writes for each run a point of C, and a strategy that does as well along the run's direction, within ε.

    If the best reply is not found, the point stays as it is, and so is still in C.
    """
    states, cells = len(dynamics.rows), len(vectors.reward)
    payoff, mass = np.empty(cells), np.empty(states)
    reply, g = np.empty(dynamics.row_start[states]), np.zeros(dynamics.column_start[states])
    held = states == 0  # false; a literal would have `plan` compiled for each value
    for run in range(len(directions)):
        f, bias = plans.f[run], plans.bias[run]
        project(vectors, directions[run], epsilon, payoff)
        plan_long_run(dynamics, payoff, np.empty(0), held, f, g, bias[0], epsilon, _ROUNDS)
        for cell in range(cells):
            payoff[cell] = vectors.reward[cell]
        if not vectors.irreducible:
            _ignore_unreachable(dynamics, vectors.anchor, g, payoff)
        lower, upper = plan_long_run(
            dynamics, payoff, vectors.duration, not held, reply, g, bias[1], TIE_TOLERANCE, _ROUNDS
        )
        if not upper - lower <= _ROUNDING:
            continue
        for state in range(states):
            mass[state] = state == vectors.anchor
        long_run_distribution(dynamics, reply, g, mass, _SETTLING_STEPS)
        shares = payoff
        for state in range(states):
            cell = dynamics.cell_start[state]
            for row in range(dynamics.row_start[state], dynamics.row_start[state + 1]):
                for column in range(dynamics.column_start[state], dynamics.column_start[state + 1]):
                    shares[cell] = mass[state] * reply[row] * g[column]
                    cell += 1
        average(vectors, shares, plans.point[run])


@kernel
def average(vectors: Vectors, shares: F1, point: F1) -> None:
    """The mean vector of play that spends these shares of its stages in the cells."""
    for index in range(len(point)):
        point[index] = 0.0
    for index in range(len(vectors.cell)):
        point[vectors.coordinate[index]] += shares[vectors.cell[index]] * vectors.weight[index]


@kernel
def _ignore_unreachable(dynamics: Dynamics, anchor: int, g: F1, reward: F1) -> None:
    """Gives the least reward to the states that g never lets play reach from the anchor.

    P1 can leave them, so its best reply then earns the same from every state, as `plan` needs.
    """
    states = len(dynamics.rows)
    waiting, reached, count = np.empty(states, np.int64), np.zeros(states), 1
    waiting[0], reached[anchor] = anchor, 1.0
    while count:
        count -= 1
        state = waiting[count]
        first = dynamics.cell_start[state]
        for cell in range(first, dynamics.cell_start[state + 1]):
            if g[dynamics.column_start[state] + (cell - first) % dynamics.columns[state]] > 0:
                for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
                    successor = dynamics.successor[outcome]
                    if not reached[successor]:
                        waiting[count], reached[successor] = successor, 1.0
                        count += 1
    for state in range(states):
        for cell in range(dynamics.cell_start[state], dynamics.cell_start[state + 1]):
            reward[cell] *= reached[state]
