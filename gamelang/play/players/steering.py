"""The game with vector payoffs of Mannor and Shimkin (2002), (3.9), and how P1 steers the mean payoff in it.

A stage pays the vector m = (reward, duration, y), where y has a 1 for the state and P2's action, or for the signal.
Reward and duration are scaled to [0, 1], as in `envelopes/core/projection.py`. The target set C is the convex hull of
the long-run vectors of the pairs (best response to g, g), over P2's stationary strategies g.

For any direction u, P1's optimal strategy in the zero-sum game with the reward u·m earns at least u·c, where c is the
point of C for P2's optimal g. Both `approach` and `blackwell` rest on that fact.

Under Assumption 1 the bias of every such game is bounded. So the optimal strategies hold from every state, and play
need not return to the anchor (the state that each player can force) before it changes strategy.
"""

from typing import NamedTuple

import numpy as np

from gamelang.envelopes.core.best_responses import TIE_TOLERANCE, BestResponses
from gamelang.envelopes.core.master import FREQUENCIES, REWARD
from gamelang.model.dynamics import Dynamics, group_of_items
from gamelang.model.game import Game, Quantity
from gamelang.solvers.planning import long_run_distribution, plan_long_run
from gamelang.support.jit import F1, F2, I1, kernel

_MOST_ROUNDS = 500  # of each solve
_RESPONSE_ROUNDS_PER_STATE = 5  # in addition: a best response must be exact, and large games mix slowly
_MOST_MIXING_STEPS = 10_000
_WIDEST_BRACKET = 1e-9  # on the gain of a best response that counts as found


class VectorPayoffs(NamedTuple):
    """The expected vector payoff of each cell, as a sparse matrix, and what best responses need.

    Attributes:
        cell: [term]. For each term, a stage in this cell…
        coordinate: [term]. …adds to this coordinate of the vector…
        weight: [term]. …this amount, on average.
        reward: [cell], the reward that best responses maximise, with any tie-breaking.
        duration: [cell], the length of a stage. It is empty if every stage lasts 1.
        anchor: A state that each player can force play to reach.
        irreducible: 1 if play reaches every state whatever the players do, or else 0.
    """

    cell: I1
    coordinate: I1
    weight: F1
    reward: F1
    duration: F1
    anchor: int
    irreducible: int


class Plans(NamedTuple):
    """What `steer` last wrote for each run.

    Attributes:
        f: float64 [run, state_action], P1's stationary strategy.
        g: float64 [run, state_action], the stationary strategy of P2 whose best response gives the point.
        bias: float64 [run, 2, state], the warm starts of the projected game and of the best response.
        point: float64 [run, coordinate], the point of C.
    """

    f: np.ndarray
    g: np.ndarray
    bias: np.ndarray
    point: np.ndarray


def _rescale(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """Maps `ends` to 0 and 1."""
    least, greatest = ends
    if greatest > least:
        return (values - least) / (greatest - least)
    return np.zeros(len(values))


def vector_payoffs(responses: BestResponses, reward_ends: tuple[float, float]) -> VectorPayoffs:
    """Returns the vector payoffs of the game of `responses`, with the rewards `reward_ends` scaled to 0 and 1."""
    game = responses.game
    frequencies = responses.frequencies
    cells = np.arange(game.cells)

    # The first coordinates are the reward and the duration, to which every cell adds.
    amounts = [_rescale(game.reward.mean, reward_ends)]
    if game.duration:
        amounts.append(_rescale(game.duration.mean, game.duration.bounds))
    amount_coordinates = np.arange(len(amounts)).repeat(game.cells)

    return VectorPayoffs(
        cell=np.concatenate([frequencies.cell, np.tile(cells, len(amounts))]),
        coordinate=np.concatenate([FREQUENCIES.start + frequencies.coordinate, amount_coordinates]),
        weight=np.concatenate([frequencies.share, *amounts]),
        reward=np.array(responses.problem.reward),
        duration=np.array(responses.units.duration) if game.duration else np.empty(0),
        anchor=responses.anchor,
        irreducible=int(responses.structure.irreducible),
    )


def scaled_by_outcome(game: Game, quantity: Quantity | None, ends: tuple[float, float] | None = None) -> np.ndarray:
    """Returns float64 [outcome], the amount of a quantity, with `ends` or else its bounds scaled to 0 and 1.

    A quantity that the game lacks is 0.
    """
    cell = group_of_items(game.dynamics.outcome_start)
    if quantity is None:
        return np.zeros(len(cell))
    return _rescale(quantity.at(cell, slice(None)), ends or quantity.bounds)


@kernel
def project_payoffs(vectors: VectorPayoffs, direction: F1, least_reward_weight: float, payoff: F1) -> None:
    """Writes the reward of each cell in the game projected on a direction.

    Args:
        vectors: The vector payoffs.
        direction: [coordinate]. It is scaled to length 1.
        least_reward_weight: A small floor on the direction's reward. More reward never hurts, so it breaks ties.
        payoff: [cell], which receives the result.
    """
    cell, coordinate, weight = vectors[:3]
    reward_weight = max(direction[REWARD], least_reward_weight)
    squared_length = reward_weight * reward_weight
    for index in range(REWARD + 1, len(direction)):
        squared_length += direction[index] ** 2
    scale = 1 / np.sqrt(squared_length)

    for index in range(len(payoff)):
        payoff[index] = 0.0
    for term in range(len(cell)):
        along = reward_weight if coordinate[term] == REWARD else direction[coordinate[term]]
        payoff[cell[term]] += scale * along * weight[term]


@kernel
def steer(dynamics: Dynamics, vectors: VectorPayoffs, directions: F2, epsilon: float, plans: Plans) -> None:
    """Writes for each run a point of C, and a strategy that does as well along the run's direction, within ε.

    Along the direction 0, any strategy and any point will do. Such a run gets a best response to its `plans.g`, and the
    point of that pair.

    If the best response is not found, the run's point stays as it is, and so is still in C.

    Args:
        dynamics: The game, with the learner as P1.
        vectors: Its vector payoffs.
        directions: [run, coordinate].
        epsilon: The tolerance ε of the projected game's solution.
        plans: The last plans, which are warm starts and receive the new ones.
    """
    states = len(dynamics.rows)
    by_cell = np.empty(len(vectors.reward))  # scratch space, which each step below overwrites
    by_state = np.empty(states)
    unplayed_response = np.empty(dynamics.row_start[states])
    no_durations = np.empty(0)
    response_rounds = _MOST_ROUNDS + _RESPONSE_ROUNDS_PER_STATE * states

    for run in range(len(directions)):
        bias = plans.bias[run]
        g = plans.g[run]
        has_direction = False
        for along in directions[run]:
            has_direction |= along != 0

        # Solve the projected game, for P1's strategy and P2's optimal g.
        if has_direction:
            project_payoffs(vectors, directions[run], epsilon, by_cell)
            plan_long_run(dynamics, by_cell, no_durations, False, plans.f[run], g, bias[0], epsilon, _MOST_ROUNDS)
        response = unplayed_response if has_direction else plans.f[run]

        # Find the best response to g in the game itself.
        for cell in range(len(by_cell)):
            by_cell[cell] = vectors.reward[cell]
        if not vectors.irreducible:
            _ignore_unreachable(dynamics, vectors.anchor, g, by_cell)
        lower, upper = plan_long_run(
            dynamics, by_cell, vectors.duration, True, response, g, bias[1], TIE_TOLERANCE, response_rounds
        )

        if not upper - lower <= _WIDEST_BRACKET:
            continue

        # The point of C is the long-run vector of that pair, from the anchor.
        for state in range(states):
            by_state[state] = state == vectors.anchor
        long_run_distribution(dynamics, response, g, by_state, _MOST_MIXING_STEPS)
        for state in range(states):
            cell = dynamics.cell_start[state]
            for row in range(dynamics.row_start[state], dynamics.row_start[state + 1]):
                for column in range(dynamics.column_start[state], dynamics.column_start[state + 1]):
                    by_cell[cell] = by_state[state] * response[row] * g[column]
                    cell += 1
        mean_vector(vectors, by_cell, plans.point[run])


@kernel
def mean_vector(vectors: VectorPayoffs, shares: F1, point: F1) -> None:
    """Writes to `point` the mean vector payoff of play that spends `shares[cell]` of its stages in each cell."""
    for index in range(len(point)):
        point[index] = 0.0
    for term in range(len(vectors.cell)):
        point[vectors.coordinate[term]] += shares[vectors.cell[term]] * vectors.weight[term]


@kernel
def _ignore_unreachable(dynamics: Dynamics, anchor: int, g: F1, reward: F1) -> None:
    """Gives the least reward, 0, to the states that g never lets play reach from the anchor.

    P1 can leave those states, so its best response then earns the same from every state, as `plan_long_run` needs.
    """
    states = len(dynamics.rows)
    reached = np.zeros(states)
    reached[anchor] = 1.0
    stack = np.empty(states, np.int64)
    stack[0] = anchor
    waiting = 1
    while waiting:
        waiting -= 1
        state = stack[waiting]
        first_cell = dynamics.cell_start[state]
        for cell in range(first_cell, dynamics.cell_start[state + 1]):
            column = dynamics.column_start[state] + (cell - first_cell) % dynamics.columns[state]
            if g[column] > 0:
                for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
                    successor = dynamics.successor[outcome]
                    if not reached[successor]:
                        reached[successor] = 1.0
                        stack[waiting] = successor
                        waiting += 1

    for state in range(states):
        for cell in range(dynamics.cell_start[state], dynamics.cell_start[state + 1]):
            reward[cell] *= reached[state]
