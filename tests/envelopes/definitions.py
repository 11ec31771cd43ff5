"""The definitions of the envelopes other than `ebe` and `cbe`, evaluated by enumeration."""

import numpy as np
from scipy.optimize import nnls

from gamelang.solvers.structure import structure
from tests.envelopes.enumeration import Enumeration, pure_strategies


def without_traces(frequencies):
    """Squaring a chain leaves a trace in the states that play has left for good."""
    return np.where(frequencies < 1e-100, 0, frequencies)


class Definitions:
    """Brute force for one game. `slack` is the error that its figures are allowed."""

    def __init__(self, game, counts="actions"):
        self.game = game
        self.brute = Enumeration(game, counts)
        self.anchor = np.eye(game.states)[structure(game).anchor or 0]
        self.slack = 1e-8 * self.brute.range
        self.state = np.repeat(np.arange(game.states), game.dynamics.columns)  # of each of P2's state-action pairs

    def best_response(self, g, start=None):
        vectors = self.brute.vectors(self.brute.pure, g[..., None, :], self.anchor if start is None else start)
        return (vectors[..., 0] / vectors[..., 1]).max(axis=-1)

    def bayes(self, y):
        totals = (self.brute.pure[:, self.brute.row] * y[self.brute.column]) @ self.brute.yields
        return (totals[:, 0] / totals[:, 1]).max()

    def state_point(self, state, action, g):
        """A point of `cbe-state`: stages in one state, credited with the best response to g."""
        cells = self.brute.row == self.game.dynamics.row_start[state] + action
        vector = (g[..., self.brute.column] * cells) @ self.brute.yields
        vector[..., 0] = self.best_response(g) * vector[..., 1]
        return vector

    def feasible_point(self, f, g, start):
        """A point of `cbe-feasible`: any pair, credited with the best response to g."""
        vector = self.brute.vectors(f, g, start)
        vector[..., 0] = self.best_response(g, start) * vector[..., 1]
        return vector

    def check_saddle(self, bracket, saddle, y):
        """Checks that the strategies agree with y and prove both ends."""
        f, g, start = saddle
        shares = np.bincount(self.state, y)[self.state]
        assert np.allclose(g * shares, y, rtol=0, atol=1e-9)
        assert self.best_response(g, start) <= bracket.upper + self.slack
        if np.count_nonzero(start) == 1:  # from several classes, the mean rate is not the ratio of the means
            opponents = np.where(shares > 0, g, pure_strategies(self.game.dynamics.columns))
            vectors = self.brute.vectors(f, opponents, start)
            assert (vectors[:, 0] / vectors[:, 1]).min() >= bracket.lower - self.slack

    def check_mixture(self, level, point_of):
        """Checks that the witness proves the upper end, and returns its frequencies."""
        shares, origins = level.witness
        assert shares.min() > 0 and abs(shares.sum() - 1) < 1e-9
        total = shares @ np.array([point_of(*origin) for origin in origins])
        assert total[0] / total[1] <= level.bracket.upper + self.slack
        return total[2:]

    def produced(self, g):
        """The frequencies of each pure strategy against g, from each state that play can reach."""
        identity = np.eye(self.game.states)
        can_move = (self.brute.state.T * g[self.brute.column]) @ self.brute.transition + identity > 0
        reached = self.game.start @ np.linalg.matrix_power(can_move.astype(float), self.game.states) > 0
        frequencies = np.vstack([self.brute.vectors(self.brute.pure, g, start)[:, 2:] for start in identity[reached]])
        return np.unique(without_traces(frequencies), axis=0)

    def can_produce(self, g, y):
        _, residual = nnls(self.produced(g).T, y)
        return residual < 1e-6
