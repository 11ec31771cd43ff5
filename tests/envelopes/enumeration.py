"""Best responses by trying every pure strategy, and hulls by SciPy: none of the package's solvers is used."""

from itertools import product

import numpy as np
from scipy.optimize import linprog


def pure_strategies(actions_per_state):
    """[strategy, state-action pair]."""
    return np.array([np.concatenate(choice) for choice in product(*map(np.eye, actions_per_state))])


class Enumeration:
    """Vectors are long-run means per stage of (reward, duration, y), in the game's own units.

    Attributes:
        row, column: int [cell], the state-action pairs of P1 and P2.
        state: [cell, state], 1 for the cell's own state.
        transition: [cell, next state].
        yields: [cell, 2 + coordinates], the vector of one stage.
        least, range: Of the cells' rates.
        pure: P1's pure strategies.
    """

    def __init__(self, game, counts="actions"):
        self.game = game
        dynamics = game.dynamics
        cells = [
            (s, a, b) for s in range(game.states) for a in range(dynamics.rows[s]) for b in range(dynamics.columns[s])
        ]
        self.row = np.array([dynamics.row_start[s] + a for s, a, _ in cells])
        self.column = np.array([dynamics.column_start[s] + b for s, _, b in cells])
        self.state = np.eye(game.states)[[s for s, _, _ in cells]]
        self.pure = pure_strategies(dynamics.rows)

        self.transition = np.zeros((len(cells), game.states))
        counted = []
        for cell, (s, a, b) in enumerate(cells):
            for outcome in range(dynamics.outcome_start[cell], dynamics.outcome_start[cell + 1]):
                self.transition[cell, dynamics.successor[outcome]] += dynamics.probability[outcome]
                if counts == "signals":
                    key = (s, game.signal.index[outcome])
                else:
                    key = (s, a, b) if counts == "joint" else (s, b)
                counted.append((cell, key, dynamics.probability[outcome]))

        keys = sorted({key for _, key, _ in counted})
        self.yields = np.zeros((len(cells), 2 + len(keys)))
        self.yields[:, 0] = game.reward.mean
        self.yields[:, 1] = 1 if game.duration is None else game.duration.mean
        for cell, key, probability in counted:
            self.yields[cell, 2 + keys.index(key)] += probability

        rates = self.yields[:, 0] / self.yields[:, 1]
        self.least = rates.min()
        self.range = np.ptp(rates) or abs(rates[0]) or 1.0

    def vectors(self, f, g, start):
        """The vectors of pairs, by squaring their chains. Leading axes of `f` and `g` broadcast."""
        cell_given_state = (f[..., self.row] * g[..., self.column])[..., None, :] * self.state.T
        limit = (cell_given_state @ self.transition + np.eye(self.game.states)) / 2  # aperiodic, with the same limit
        for _ in range(64):
            limit = limit @ limit
            limit /= limit.sum(axis=-1, keepdims=True)
        occupation = ((start @ limit)[..., None, :] @ cell_given_state)[..., 0, :]
        return occupation @ self.yields

    def rates(self, vectors):
        """Their rates, as shares of the range."""
        return (vectors[..., 0] / vectors[..., 1] - self.least) / self.range

    def opponents(self, random, count):
        """Random strategies of P2: mixed, pure, and all but pure."""
        states = []
        for actions in self.game.dynamics.columns:
            weights = random.random((count, actions)) ** random.choice([1, 1, 1, 8, 5000], (count, 1))
            is_greatest = weights == weights.max(axis=1, keepdims=True)
            weights = np.where(weights < 1e-7, is_greatest, weights)
            states.append(weights / weights.sum(axis=1, keepdims=True))
        return np.hstack(states)

    def best_responses(self, gs, start):
        """Which pure strategy is best against each g, and the vector of that pair."""
        vectors = self.vectors(self.pure, gs[:, None], start)
        best = self.rates(vectors).argmax(axis=1)
        return best, vectors[np.arange(len(gs)), best]

    def points(self, random, count, start, halvings=12):
        """Points of the hull of `cbe`: from random g, and by bisection from either side of the ties between them."""
        left = self.opponents(random, count)
        right = self.opponents(random, count)
        left_response, left_vectors = self.best_responses(left, start)
        _, right_vectors = self.best_responses(right, start)
        random_points = np.vstack([left_vectors, right_vectors])
        for _ in range(halvings):
            middle = (left + right) / 2
            response, vectors = self.best_responses(middle, start)
            same = response == left_response
            left[same] = middle[same]
            left_vectors[same] = vectors[same]
            right[~same] = middle[~same]
            right_vectors[~same] = vectors[~same]
        return np.vstack([random_points, left_vectors, right_vectors])

    def least_rate(self, points, y):
        """The least rate of a mixture of the points with these frequencies; None if there is no such mixture."""
        time = points[:, 1] / points[:, 1].max()
        rows = np.vstack([time, (points[:, 2:] - y).T])
        options = {"primal_feasibility_tolerance": 1e-10}
        solution = linprog(self.rates(points) * time, A_eq=rows, b_eq=np.eye(len(rows))[0], options=options)
        return self.least + self.range * solution.fun if solution.status == 0 else None

    def witnessed(self, level):
        """Checks that the witness mixes best responses and earns at most the upper end. Returns its frequencies."""
        shares, pairs = level.witness
        assert shares.min() > 0 and abs(shares.sum() - 1) < 1e-12
        total = 0
        for share, (f, g, start) in zip(shares, pairs, strict=True):
            _assert_is_strategy(f, self.game.dynamics.row_start)
            _assert_is_strategy(g, self.game.dynamics.column_start)
            vector = self.vectors(f, g, start)
            # The bonus that breaks ties is 1e-7.
            assert self.rates(vector) >= self.rates(self.vectors(self.pure, g, start)).max() - 2e-7
            total = total + share * vector
        assert total[0] / total[1] <= level.bracket.upper + 1e-9 * self.range
        return total[2:]


def _assert_is_strategy(strategy, state_action_start):
    assert strategy.min() >= 0
    assert np.allclose(np.add.reduceat(strategy, state_action_start[:-1]), 1, rtol=0, atol=1e-12)
