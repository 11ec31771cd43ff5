"""A Markov chain that stands in for the play of a pair, to say how often each step is expected and what it is worth.

It is exact where both players are stationary. Another player is taken to play, in each state, the mean of the mixed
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


class Edges(NamedTuple):
    """The outcomes that play can draw, sorted by `source`."""

    source: I1
    target: I1
    cell: I1
    probability: F1  # given the source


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
        slots: For each seat, [cell]: its slot.
    """

    def __init__(self, game: Game, mixes: Mixes, noise: float, runs: int, stages: int) -> None:
        dynamics = game.dynamics
        self.game = game
        self.stages = stages
        self.slots = cell_state_actions(dynamics)
        self.state = group_of_items(dynamics.cell_start)
        self.chances = self._cell_chances(mixes, noise)
        cell = group_of_items(dynamics.outcome_start)
        probability = self.chances[cell] * dynamics.probability
        drawn = probability > 0
        target = dynamics.successor[drawn].astype(np.int64)
        self.edges = Edges(self.state[cell[drawn]], target, cell[drawn], probability[drawn])
        iterations = min(max(runs * stages // (4 * len(target)), _LEAST_ITERATIONS), _MOST_WORK // len(target))
        self._iterations = min(stages, _PERIODS * max(1, iterations // _PERIODS))
        self._forwards: dict[float, np.ndarray] = {}

    def worst_and_best(self, seat: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each slot of a seat: its least reward rate, its greatest, and the best least rate in its state."""
        game, start = self.game, self.game.state_action_start(seat)
        rates = game.reward_of(seat).mean / (game.duration.mean if game.duration else 1)
        worst = np.full(start[-1], np.inf)
        best = np.full(start[-1], -np.inf)
        np.minimum.at(worst, self.slots[seat], rates)
        np.maximum.at(best, self.slots[seat], rates)
        return worst, best, np.maximum.reduceat(worst, start[:-1])[group_of_items(start)]

    def undominated(self, seat: int) -> np.ndarray:
        """For each slot, False if another action pays more at its worst than this one at its best."""
        _, best, secured = self.worst_and_best(seat)
        return best >= secured

    def visits(self, discount: float = 1.0) -> np.ndarray:
        """[state]: how often a run is expected to be there, with each stage weighted by the discount."""
        game, stages, done = self.game, self.stages, self._iterations
        if game.states == 1:
            return np.array([_weight_of(stages, discount)])
        if game.horizon:
            visits = np.array(game.start)
            if game.horizon > 1:
                _through_an_episode(self.edges, visits)()
            return visits * (stages // game.horizon)
        if discount not in self._forwards:
            halves = self._forwards[discount] = np.zeros((2, game.states))
            _forwards(self.edges, discount, done, np.array(game.start), np.zeros(game.states), halves)()
        early, late = self._forwards[discount]
        return early + late * (1 + _share_beyond(done, stages, discount))

    def worths(self, amounts: np.ndarray, discount: float = 1.0) -> np.ndarray:
        """The expected total of `amounts`, which is over cells, in a run or an episode that starts in each state.

        Only the differences between states mean anything.

        Returns:
            [row, state]. One row, if the chain can be followed to the end. Otherwise three, for `extrapolated`: the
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

    def extrapolated(self, rows: list[np.ndarray]) -> np.ndarray:
        """Differences within each row of `worths`, carried on to the end of the run.

        Each goes on growing by a geometric series (Aitken's method), and at most at a steady rate.
        """
        if len(rows) == 1:
            return rows[0]
        earlier, later = np.diff(rows, axis=0)
        ratio = np.clip(np.divide(later, earlier, out=np.ones(len(later)), where=earlier != 0), 0, 1)
        quarters = 4 * (self.stages / self._iterations - 1)
        series = np.divide(ratio, 1 - ratio, out=np.full(len(ratio), quarters), where=ratio < 1)
        return rows[2] + later * np.minimum(series, quarters)

    def _cell_chances(self, mixes: Mixes, noise: float) -> np.ndarray:
        game, dynamics = self.game, self.game.dynamics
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
            with jit.interpreted():
                strategy = executed_probability(
                    self._guess(mixes, seat) if fixed is None else fixed, counts.repeat(counts), noise
                )
            chances *= strategy[self.slots[seat]]
        return np.divide(sums, samples[self.state], out=chances, where=samples[self.state] > 0)

    def _guess(self, mixes: Mixes, seat: int) -> np.ndarray:
        """A strategy for the states that were not sampled: undominated actions, as often as they came elsewhere."""
        actions, start = self.game.actions[seat], self.game.state_action_start(seat)
        labels = actions.menus[actions.menu_of[mixes.state]]
        shares = mixes.rows[seat] * mixes.weights(self.stages)[:, None]
        used = np.bincount(labels[labels >= 0], shares[labels >= 0], len(actions.labels))
        state = group_of_items(start)
        undominated = self.undominated(seat)
        weights = undominated * used[actions.index(state, np.arange(len(state)) - start[state])]
        weights = np.where(np.bincount(state, weights)[state] > 0, weights, undominated)
        return weights / np.bincount(state, weights)[state]


def _weight_of(stages: int, discount: float) -> float:
    return stages if discount == 1 else (1 - discount**stages) / (1 - discount)


def _share_beyond(done: int, stages: int, discount: float) -> float:
    """The weight of the stages after the first `done`, over that of the second half of those, which they resemble."""
    late = _weight_of(done, discount) - _weight_of(done // 2, discount)
    return (_weight_of(stages, discount) - _weight_of(done, discount)) / late if late > 0 else 0.0


@routine
def _add_products(
    state: I1, weights: F1, first: F2, second: F2, noise: float, cell_start: I1, rows: I1, columns: I1, sums: F1
) -> None:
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
            present[state] = discount * following[state] if following[state] > 1e-200 else 0.0  # denormals are slow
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
    """States ascend with the step, so one pass is enough. An edge that does not ascend starts the next episode."""
    for edge in range(len(edges.source)):
        if edges.target[edge] > edges.source[edge]:
            visits[edges.target[edge]] += visits[edges.source[edge]] * edges.probability[edge]


@routine
def _back_through_an_episode(edges: Edges, worth: F1) -> None:
    for edge in range(len(edges.source) - 1, -1, -1):
        if edges.target[edge] > edges.source[edge]:
            worth[edges.source[edge]] += edges.probability[edge] * worth[edges.target[edge]]
