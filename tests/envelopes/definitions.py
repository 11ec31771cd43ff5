"""The envelopes other than `ebe` and `cbe`, checked against their definitions by enumeration."""

from itertools import product

import numpy as np

from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.solvers.structure import structure
from gamelang.solvers.value import game_value
from gamelang.support.progress import Deadline
from tests.envelopes.enumeration import Enumeration


class Definitions:
    """Each `witnessed_…` checks that a witness proves the upper end, and returns the frequencies that it is about."""

    def __init__(self, game, counts="actions"):
        self.game, self.brute, self.dynamics = game, Enumeration(game, counts), game.dynamics
        self.anchor, self.spare = np.eye(game.states)[structure(game).anchor or 0], 1e-8 * self.brute.range
        self.state = np.repeat(np.arange(game.states), game.dynamics.columns)
        self.pure_opponents = np.array([np.concatenate(each) for each in product(*map(np.eye, game.dynamics.columns))])

    def best_response(self, g, start=None):
        vectors = self.brute.vectors(self.brute.pure, g[..., None, :], self.anchor if start is None else start)
        return (vectors[..., 0] / vectors[..., 1]).max(axis=-1)

    def bayes(self, y):
        totals = (self.brute.pure[:, self.brute.row] * y[self.brute.column]) @ self.brute.yields
        return (totals[:, 0] / totals[:, 1]).max()

    def held(self, state, action, g):
        """The vector of stages in one state that are credited with the best response to g."""
        cells = self.brute.row == self.dynamics.row_start[state] + action
        vector = (g[..., self.brute.column] * cells) @ self.brute.yields
        vector[..., 0] = self.best_response(g) * vector[..., 1]
        return vector

    def credited(self, f, g, start):
        """The vector of any pair, credited with the best response to g."""
        vector = self.brute.vectors(f, g, start)
        vector[..., 0] = self.best_response(g, start) * vector[..., 1]
        return vector

    def witnessed_saddle(self, bracket, saddle, y):
        f, g, start = saddle
        shares = np.bincount(self.state, y)[self.state]
        assert np.allclose(g * shares, y, rtol=0, atol=1e-9)
        assert self.best_response(g, start) <= bracket.upper + self.spare
        if np.count_nonzero(start) == 1:  # from several classes, the mean rate is not the ratio of the means
            vectors = self.brute.vectors(f, np.where(shares > 0, g, self.pure_opponents), start)
            assert (vectors[:, 0] / vectors[:, 1]).min() >= bracket.lower - self.spare

    def witnessed_mixture(self, level, vector_of):
        shares, origins = level.witness
        assert shares.min() > 0 and abs(shares.sum() - 1) < 1e-9
        total = shares @ np.array([vector_of(*origin) for origin in origins])
        assert total[0] / total[1] <= level.bracket.upper + self.spare
        return total[2:]

    def produced(self, g):
        """The frequencies of each pure strategy against g, from each state that play can reach."""
        moves = (self.brute.state.T * g[self.brute.column]) @ self.brute.transition + np.eye(self.game.states)
        reached = self.game.start @ np.linalg.matrix_power(1.0 * (moves > 0), self.game.states) > 0
        found = np.vstack(
            [self.brute.vectors(self.brute.pure, g, start)[:, 2:] for start in np.eye(len(moves))[reached]]
        )
        return np.unique(np.where(found < 1e-100, 0, found), axis=0)

    def can_produce(self, g, y):
        from scipy.optimize import nnls

        return nnls(self.produced(g).T, y)[1] < 1e-6


def trial(game, seed, samples, seconds, tolerance=1e-4):
    """One attempt to make the brackets of a game lie. Returns them by name."""
    check, random, found = Definitions(game), np.random.default_rng([seed, 2]), {}
    brute, spare, value = check.brute, check.spare, game_value(game).bracket
    gs, g = brute.opponents(random, samples), brute.opponents(random, 1)[0]
    f = random.dirichlet(np.full(len(brute.pure), 0.3)) @ brute.pure
    feasible = brute.vectors(f, g, check.anchor)[2:]
    feasible = np.where(feasible < 1e-100, 0, feasible)
    anywhere = random.dirichlet(np.ones(game.states)) * (random.random(game.states) < 0.7) + check.anchor * 1e-3
    anywhere = (anywhere / anywhere.sum())[check.state] * gs[0]
    produced = check.produced(g)
    envelopes = {
        name: make_envelope(name, game) for name in ("bayes", "ebe-state", "ebe-feasible", "cbe-state", "cbe-feasible")
    }

    def at(name, y, tolerance=tolerance):
        level = envelopes[name].at(y, tolerance, Deadline(seconds))
        assert level.bracket is None or level.bracket.gap >= 0
        found.setdefault(name, []).append(level.bracket)
        return level

    def guarantee(name):
        level = envelopes[name].guarantee(g, tolerance, Deadline(seconds))
        found.setdefault(f"{name} guarantee", []).append(level.bracket)
        return level

    for y in feasible, anywhere:
        bracket = at("bayes", y).bracket
        assert bracket.lower - spare / 1e4 <= check.bayes(y) <= bracket.upper + spare / 1e4
        level = at("ebe-state", y)
        check.witnessed_saddle(level.bracket, level.witness, y)
        lower, upper = envelopes["ebe-state"].at_many(np.array([y, feasible, y]))
        assert lower[2] <= level.bracket.upper and level.bracket.lower <= upper[2]
    level = at("ebe-feasible", feasible)
    assert level.in_domain and level.bracket.upper >= found["ebe-state"][0].lower
    check.witnessed_saddle(level.bracket, level.witness.witness, feasible)
    assert (
        np.abs(brute.vectors(level.witness.f, level.witness.witness.g, level.witness.start)[2:] - feasible).sum() < 1e-6
    )

    mixed = np.vstack([produced, random.dirichlet(np.full(len(produced), 0.3), 20) @ produced])
    level = guarantee("bayes")
    y = level.witness.visits[check.state] * g
    assert check.can_produce(g, y) and check.bayes(y) <= level.bracket.upper + spare
    assert level.bracket.lower <= min(map(check.bayes, mixed)) + spare
    for name in "ebe-state", "ebe-feasible":
        level = guarantee(name)
        y = level.witness.visits[check.state] * g
        assert check.can_produce(g, y)
        check.witnessed_saddle(level.bracket, level.witness.witness, y)
        for other in (envelopes[name].at(y, tolerance, Deadline(seconds)) for y in produced[:6]):
            assert not other.in_domain or level.bracket.lower <= other.bracket.upper

    # Visiting more states only holds P2 in more of them, and P1 can make for the best.
    *parts, both = (
        envelopes["ebe-feasible"].at(y, tolerance, Deadline(seconds)).bracket
        for y in (produced[0], produced[-1], (produced[0] + produced[-1]) / 2)
    )
    assert both is None or all(each is None or each.lower <= both.upper for each in parts)

    rows = game.dynamics.rows
    hulls = {
        "cbe-state": (check.held, [check.held(s, a, gs) for s in range(game.states) for a in range(rows[s])]),
        "cbe-feasible": (check.credited, [check.credited(each, gs, check.anchor) for each in brute.pure]),
    }
    for name, (vector_of, points) in hulls.items():
        for y in (feasible, anywhere) if name == "cbe-state" else (feasible,):
            level = at(name, y)
            assert level.in_domain is not False and level.bracket.upper >= value.lower - spare
            if level.in_domain and level.moved_to is None:
                assert np.abs(check.witnessed_mixture(level, vector_of) - y).sum() < 1e-7
                known = [vector_of(*origin) for origin in level.witness.origins]
                assert (
                    level.bracket.lower <= (brute.least_rate(np.vstack([*points, *known]), y) or np.inf) + 100 * spare
                )
        level = guarantee(name)
        assert check.can_produce(g, check.witnessed_mixture(level, vector_of))
        for y in mixed[-2:]:
            assert level.bracket.lower <= (brute.least_rate(np.vstack(points), y) or np.inf) + 100 * spare
    # A finer search finds mixtures that sampling misses, and its witness shows them to be real.
    finer = at("cbe-state", anywhere, tolerance / 100)
    check.witnessed_mixture(finer, check.held)
    assert found["cbe-state"][1].lower <= finer.bracket.upper

    for order in ("cbe-state", "cbe-feasible", "ebe-feasible"), ("cbe-state", "ebe-state", "ebe-feasible"):
        for suffix in "", " guarantee":
            brackets = [found[name + suffix][0] for name in order]
            assert brackets[0].lower <= brackets[1].upper + spare and brackets[1].lower <= brackets[2].upper + spare
    best = make_envelope("cbe", game).guarantee(g, tolerance, Deadline(seconds)).bracket
    assert found["cbe-feasible guarantee"][0].lower <= best.upper + spare
    return found
