"""A Markov chain that models the play of two players, to say how often each transition is expected and its value.

It is exact where both players are stationary. Any other player is taken to play, in each state, the mean of the mixed
actions that it was seen to use there.
"""

from typing import NamedTuple

import numpy as np

from gamelang.model.dynamics import cell_state_actions, group_of_items
from gamelang.model.game import Game
from gamelang.play.engine.mixes import Mixes
from gamelang.play.engine.rules import executed_probability
from gamelang.support import jit
from gamelang.support.jit import F1, F2, I1, routine

_LEAST_ITERATIONS = 240
_MOST_WORK = 2**26  # iterations times edges
_PERIODS = 48  # iterations come in multiples of this, so that a short cycle leaves no trend
_LEAST_PROBABILITY = 1e-200  # smaller ones are dropped, because arithmetic on denormal numbers is slow


class Edges(NamedTuple):
    """The outcomes that play can draw, sorted by `source`."""

    source: I1  # [edge]: the state that it leaves
    target: I1  # [edge]: the next state
    cell: I1  # [edge]
    probability: F1  # [edge]: given the source


class Chain:
    """The chain of a pair of players.

    Args:
        game: The game played.
        mixes: How they played.
        noise: The chance that an action is replaced by another.
        runs: How many runs were played. The work spent on the chain is kept in proportion to that of playing.
        stages: The length of a run.

    Attributes:
        chances: [cell]: its probability, given its state.
        state: [cell]: its state.
        state_actions: For each seat, [cell]: the seat's state-action pair in it.
        edges: The transitions that have a positive probability.
    """

    def __init__(self, game: Game, mixes: Mixes, noise: float, runs: int, stages: int) -> None:
        dynamics = game.dynamics
        self.game = game
        self.stages = stages
        self.state_actions = cell_state_actions(dynamics)
        self.state = group_of_items(dynamics.cell_start)
        self.chances = self._cell_chances(mixes, noise)

        cell = group_of_items(dynamics.outcome_start)
        probability = self.chances[cell] * dynamics.probability
        drawn = probability > 0
        target = dynamics.successor[drawn].astype(np.int64)
        self.edges = Edges(self.state[cell[drawn]], target, cell[drawn], probability[drawn])

        proportionate = runs * stages // (4 * len(target))
        iterations = min(max(proportionate, _LEAST_ITERATIONS), _MOST_WORK // len(target))
        self._iterations = min(stages, _PERIODS * max(1, iterations // _PERIODS))
        self._visits_by_half: dict[float, np.ndarray] = {}  # by discount

    def worst_and_best(self, seat: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Computes the range of reward rates of each of a seat's actions, over the other seat's actions.

        Returns:
            Three arrays over the seat's state-action pairs: the least rate, the greatest rate, and the greatest of the
            least rates in the same state, which is what the seat can secure there.
        """
        game = self.game
        start = game.state_action_start(seat)
        rates = game.reward_of(seat).mean / (game.duration.mean if game.duration else 1)
        worst = np.full(start[-1], np.inf)
        best = np.full(start[-1], -np.inf)
        np.minimum.at(worst, self.state_actions[seat], rates)
        np.maximum.at(best, self.state_actions[seat], rates)
        secured = np.maximum.reduceat(worst, start[:-1])
        return worst, best, secured[group_of_items(start)]

    def undominated(self, seat: int) -> np.ndarray:
        """Returns bool [state-action pair]: False if another action pays more at worst than this one at best."""
        _, best, secured = self.worst_and_best(seat)
        return best >= secured

    def visits(self, discount: float = 1.0) -> np.ndarray:
        """Returns float [state]: how often a run is expected to be there, with each stage weighted by the discount."""
        game = self.game
        stages = self.stages
        if game.states == 1:
            return np.array([_weight_of(stages, discount)])
        if game.horizon:
            visits = np.array(game.start)
            if game.horizon > 1:
                _through_an_episode(self.edges, visits)()
            return visits * (stages // game.horizon)

        if discount not in self._visits_by_half:
            halves = np.zeros((2, game.states))
            _forwards(self.edges, discount, self._iterations, np.array(game.start), np.zeros(game.states), halves)()
            self._visits_by_half[discount] = halves
        early, late = self._visits_by_half[discount]
        return early + late * (1 + _share_beyond(self._iterations, stages, discount))

    def values(self, amounts: np.ndarray, discount: float = 1.0) -> np.ndarray:
        """Computes the expected total of `amounts`, [cell], in a run or an episode that starts in each state.

        Only the differences between states mean anything.

        Returns:
            [row, state]. One row, if the chain can be followed to the end. Otherwise three, for `extrapolate`: the
            totals after a half, three quarters and all of the stages that it can be followed for.
        """
        game = self.game
        if game.states == 1:
            return np.zeros((1, 1))
        expected = np.bincount(self.state, self.chances * amounts, game.states)
        if game.horizon:
            if game.horizon > 1:
                _back_through_an_episode(self.edges, expected)()
            return expected[None]
        totals = np.zeros((3, game.states))
        _backwards(self.edges, expected, discount, self._iterations, totals, np.zeros(game.states))()
        return totals if self._iterations < self.stages else totals[2:]

    def extrapolate(self, rows: list[np.ndarray], stages: int) -> np.ndarray:
        """Extrapolates to this many stages some differences that were computed from each row of `values`.

        Each difference goes on growing by a geometric series (Aitken's method), and at most at a steady rate.
        """
        if len(rows) == 1:
            return rows[0]
        earlier, later = np.diff(rows, axis=0)
        ratio = np.clip(np.divide(later, earlier, out=np.ones(len(later)), where=earlier != 0), 0, 1)
        quarters = 4 * max(stages / self._iterations - 1, 0.0)
        series = np.divide(ratio, 1 - ratio, out=np.full(len(ratio), quarters), where=ratio < 1)
        return rows[2] + later * np.minimum(series, quarters)

    def _cell_chances(self, mixes: Mixes, noise: float) -> np.ndarray:
        """Returns the probability of each cell given its state: as sampled, or else from the players' strategies."""
        game = self.game
        dynamics = game.dynamics
        weights = mixes.weights(self.stages)
        samples = np.bincount(mixes.state, weights, game.states)
        sums = np.zeros(game.cells)
        if len(mixes.state):
            layout = dynamics.cell_start, dynamics.rows, dynamics.columns
            _add_products(mixes.state, weights, *mixes.rows, noise, *layout, sums)()
        if samples.all():
            return sums / samples[self.state]

        chances = np.ones(game.cells)
        for seat, fixed in enumerate(mixes.fixed):
            counts = np.diff(game.state_action_start(seat))
            intended = self._guess_strategy(mixes, seat) if fixed is None else fixed
            with jit.interpreted():
                strategy = executed_probability(intended, counts.repeat(counts), noise)
            chances *= strategy[self.state_actions[seat]]
        return np.divide(sums, samples[self.state], out=chances, where=samples[self.state] > 0)

    def _guess_strategy(self, mixes: Mixes, seat: int) -> np.ndarray:
        """Guesses play in the states that were not sampled: undominated actions, as often as they came elsewhere."""
        actions = self.game.actions[seat]
        start = self.game.state_action_start(seat)
        labels = actions.menus[actions.menu_of[mixes.state]]
        shares = mixes.rows[seat] * mixes.weights(self.stages)[:, None]
        used = np.bincount(labels[labels >= 0], shares[labels >= 0], len(actions.labels))
        state = group_of_items(start)
        undominated = self.undominated(seat)
        weights = undominated * used[actions.index(state, np.arange(len(state)) - start[state])]
        weights = np.where(np.bincount(state, weights)[state] > 0, weights, undominated)
        return weights / np.bincount(state, weights)[state]


def _weight_of(stages: int, discount: float) -> float:
    """Returns the total discounted weight of the first `stages` stages."""
    return stages if discount == 1 else (1 - discount**stages) / (1 - discount)


def _share_beyond(done: int, stages: int, discount: float) -> float:
    """Returns the weight of the stages after the first `done`, relative to that of the second half of those."""
    late = _weight_of(done, discount) - _weight_of(done // 2, discount)
    return (_weight_of(stages, discount) - _weight_of(done, discount)) / late if late > 0 else 0.0


@routine
def _add_products(
    state: I1, weights: F1, first: F2, second: F2, noise: float, cell_start: I1, rows: I1, columns: I1, sums: F1
) -> None:
    """Adds to `sums`, [cell], the weighted product of the two mixed actions of each sample."""
    for sample in range(len(state)):
        here = state[sample]
        for row in range(rows[here]):
            share = weights[sample] * executed_probability(first[sample, row], rows[here], noise)
            for column in range(columns[here]):
                cell = cell_start[here] + row * columns[here] + column
                sums[cell] += share * executed_probability(second[sample, column], columns[here], noise)


@routine
def _forwards(edges: Edges, discount: float, stages: int, present: F1, following: F1, halves: F2) -> None:
    """Adds up the discounted distribution of the state, over each half of the stages."""
    for time in range(stages):
        for edge in range(len(edges.source)):
            following[np.uint64(edges.target[edge])] += present[np.uint64(edges.source[edge])] * edges.probability[edge]
        for state in range(len(present)):
            halves[int(time >= stages // 2), state] += present[state]
            present[state] = discount * following[state] if following[state] > _LEAST_PROBABILITY else 0.0
            following[state] = 0.0


@routine
def _backwards(edges: Edges, expected: F1, discount: float, stages: int, totals: F2, later: F1) -> None:
    """Writes the discounted totals over a half, three quarters and all of the stages."""
    for time in range(stages):
        for edge in range(len(edges.source)):
            later[np.uint64(edges.source[edge])] += edges.probability[edge] * totals[2, np.uint64(edges.target[edge])]
        for state in range(len(expected)):
            if time == stages // 2:
                totals[0, state] = totals[2, state]
            elif time == 3 * stages // 4:
                totals[1, state] = totals[2, state]
            totals[2, state] = expected[state] + discount * later[state]
            later[state] = 0.0


@routine
def _through_an_episode(edges: Edges, visits: F1) -> None:
    """Turns the distribution of the first state into an episode's expected visits, in place.

    States ascend with the step, so one pass is enough. An edge that does not ascend starts the next episode.
    """
    for edge in range(len(edges.source)):
        if edges.target[edge] > edges.source[edge]:
            visits[edges.target[edge]] += visits[edges.source[edge]] * edges.probability[edge]


@routine
def _back_through_an_episode(edges: Edges, value: F1) -> None:
    """Turns each state's expected amount in one stage into its expected total to the episode's end, in place."""
    for edge in range(len(edges.source) - 1, -1, -1):
        if edges.target[edge] > edges.source[edge]:
            value[edges.source[edge]] += edges.probability[edge] * value[edges.target[edge]]
