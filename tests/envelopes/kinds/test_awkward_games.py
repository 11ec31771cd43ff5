"""Tries to make every envelope's brackets lie in random awkward games.

Upper ends are checked by their witnesses, and lower ends by brute force. A wide bracket would pass those checks, so
most must also close. A search is bounded by its work, not by real time, so that this does not depend on the machine.
"""

from functools import cache
from itertools import count

import numpy as np
import pytest

from gamelang.envelopes.kinds.registry import make_envelope
from gamelang.solvers.structure import structure
from gamelang.solvers.value import game_value
from gamelang.support import progress
from gamelang.support.progress import Deadline
from tests.envelopes.awkward import awkward_game
from tests.envelopes.definitions import Definitions, without_traces
from tests.envelopes.enumeration import Enumeration

TOLERANCE = 1e-4
SECONDS_PER_READING = 0.1  # so long that no solver meets its own limit, which is in real time
READINGS_PER_QUESTION = 600
DYNAMICS_BASED_SEEDS = range(16)
OTHER_SEEDS = [1, 3, 4, 5, 6, 10, 11, 12, 14, 19, 22, 23]


@pytest.fixture(autouse=True)
def clock_that_counts_work(monkeypatch):
    """Every loop of a search reads the clock, so a clock that moves only when it is read measures work."""
    readings = count()
    monkeypatch.setattr(progress, "now", lambda: next(readings) * SECONDS_PER_READING)


class Trial:
    """Asks questions of one game. It records the brackets, and counts the lower ends that met a sampled mixture."""

    def __init__(self, game, counts):
        self.game = game
        self.brute = Enumeration(game, counts)
        self.slack = 1e-8 * self.brute.range
        self.brackets = []
        self.comparisons = 0

    def ask(self, method, vector, tolerance=TOLERANCE):
        level = method(vector, tolerance, Deadline(READINGS_PER_QUESTION * SECONDS_PER_READING))
        if level.bracket is not None:
            assert level.bracket.gap >= 0
            self.brackets.append(level.bracket)
        return level

    def check_lower_end(self, level, points, y):
        """No mixture of the points may earn less. A sample may have no mixture with these frequencies."""
        sampled = self.brute.least_rate(points, y)
        if sampled is not None:
            assert level.bracket.lower <= sampled + 100 * self.slack
            self.comparisons += 1


class DynamicsBasedTrial(Trial):
    """Checks `cbe` and `ebe`."""

    def __init__(self, seed):
        self.random = np.random.default_rng([seed, 1])
        self.counts = self.random.choice(["actions", "actions", "actions", "signals", "joint"])
        super().__init__(awkward_game(seed), self.counts)
        self.anchor = np.eye(self.game.states)[structure(self.game).anchor]
        self.points = self.brute.points(self.random, 40, self.anchor)
        self.cbe = make_envelope("cbe", self.game, counts=self.counts)

    def run(self):
        for parts in (1, 2, 5):
            self.check_a_mixture(parts)
        self.check_a_random_point()

        g = self.brute.opponents(self.random, 1)[0]
        best = self.brute.best_responses(g[None], self.anchor)[1][0]
        level = self.ask(self.cbe.guarantee, g)
        if level.witness is None:  # the game mixes too slowly for a best response to be certified
            assert level.bracket.upper >= best[0] / best[1] and not level.bracket.converged
            return
        self.check_the_guarantee(level, g, best[0] / best[1])
        if self.counts != "signals":
            self.check_ebe(level, g, best[0] / best[1], best[2:])
        self.check_the_cuts()

    def check_a_mixture(self, parts):
        mixture = self.points[self.random.integers(len(self.points), size=parts)].mean(axis=0)
        y = mixture[2:]
        level = self.ask(self.cbe.at, y)
        assert level.in_domain is not False
        if level.in_domain:
            answered_at = y if level.moved_to is None else level.moved_to
            assert np.abs(self.brute.witnessed(level) - answered_at).sum() < 1e-7
        if level.moved_to is None:
            assert level.bracket.lower <= mixture[0] / mixture[1] + self.slack
            if parts > 1:
                self.check_lower_end(level, self.points, y)

    def check_a_random_point(self):
        y = self.random.dirichlet(np.ones(self.cbe.frequencies.size))
        if self.ask(self.cbe.at, y).in_domain is False:
            assert self.brute.least_rate(self.points, y) is None

    def check_the_guarantee(self, level, g, best_rate):
        witnessed = self.brute.witnessed(level)
        assert level.bracket.upper <= best_rate + self.slack
        produced = self.brute.vectors(self.brute.pure, g, self.game.start)[:, 2:]
        for y in self.random.dirichlet(np.full(len(produced), 0.3), 3) @ produced:
            self.check_lower_end(level, self.points, y)
        self.check_lower_end(level, self.points, witnessed)

        # Breaking ties leaves fewer pairs, which can only raise the guarantee.
        ties = self.random.choice(["first", "last"])
        choosy = self.ask(make_envelope("cbe", self.game, ties, self.counts).guarantee, g)
        self.brute.witnessed(choosy)
        assert level.bracket.lower <= choosy.bracket.upper
        assert choosy.bracket.lower <= best_rate + self.slack

    def check_ebe(self, cbe_guarantee, g, best_rate, y):
        ebe = make_envelope("ebe", self.game, counts=self.counts)
        level = self.ask(ebe.at, y)
        assert level.in_domain is not False
        assert level.bracket.lower - self.slack <= best_rate <= level.bracket.upper + self.slack
        if level.in_domain:
            assert np.abs(self.brute.witnessed(level) - y).sum() < 1e-6

        level = self.ask(ebe.guarantee, g)
        self.brute.witnessed(level)
        assert cbe_guarantee.bracket.lower - self.slack <= level.bracket.upper <= best_rate + self.slack

    def check_the_cuts(self):
        """Every cut must hold at every point, not just near those asked about."""
        hull = vars(self.cbe).get("_hull")
        if hull is not None:
            time = self.points[:, 1] / self.brute.yields[:, 1].max()
            sampled = np.column_stack([self.brute.rates(self.points) * time, time, self.points[:, 2:]])
            rounding_error = 1e-9 * (1 + np.abs(hull.cuts).sum(axis=1))
            assert (np.vstack([sampled, hull.vectors]) @ hull.cuts.T >= -rounding_error).all()


class OtherEnvelopesTrial(Trial):
    """Checks `bayes`, the state-based pair and the feasible pair against their definitions, and against each other."""

    def __init__(self, seed):
        super().__init__(awkward_game(seed), "actions")
        self.definitions = Definitions(self.game)
        self.envelope = cache(lambda name: make_envelope(name, self.game))
        anchor = self.definitions.anchor
        states = self.game.states

        random = np.random.default_rng([seed, 2])
        self.opponents = self.brute.opponents(random, 60)
        self.g = self.brute.opponents(random, 1)[0]
        f = random.dirichlet(np.full(len(self.brute.pure), 0.3)) @ self.brute.pure
        self.feasible_y = without_traces(self.brute.vectors(f, self.g, anchor)[2:])
        shares = random.dirichlet(np.ones(states)) * (random.random(states) < 0.7) + anchor * 1e-3
        self.any_y = (shares / shares.sum())[self.definitions.state] * self.opponents[0]
        self.produced = self.definitions.produced(self.g)
        self.mixed = random.dirichlet(np.full(len(self.produced), 0.3), 20) @ self.produced

    def at(self, name, y, tolerance=TOLERANCE):
        return self.ask(self.envelope(name).at, y, tolerance)

    def guarantee(self, name):
        return self.ask(self.envelope(name).guarantee, self.g)

    def run(self):
        self.check_bayes()
        self.check_ebe_state(self.any_y)
        levels = {"ebe-state": self.check_ebe_state(self.feasible_y), "ebe-feasible": self.check_ebe_feasible()}
        guarantees = {name: self.check_empirical_guarantee(name) for name in levels}
        for name in ("cbe-state", "cbe-feasible"):
            levels[name] = self.check_hull(name, self.feasible_y)
            guarantees[name] = self.check_hull_guarantee(name)
        self.check_a_finer_search()

        for middle in ("cbe-feasible", "ebe-state"):
            for answers in (levels, guarantees):
                self.check_order(answers["cbe-state"], answers[middle])
                self.check_order(answers[middle], answers["ebe-feasible"])
        self.check_order(guarantees["cbe-feasible"], self.guarantee("cbe"))

    def check_order(self, lesser, greater):
        assert lesser.bracket.lower <= greater.bracket.upper + self.slack

    def produced_by_witness(self, level):
        y = level.witness.visits[self.definitions.state] * self.g
        assert self.definitions.can_produce(self.g, y)
        return y

    def check_bayes(self):
        bayes = self.definitions.bayes
        for y in (self.feasible_y, self.any_y):
            bracket = self.at("bayes", y).bracket
            assert bracket.lower - self.slack / 1e4 <= bayes(y) <= bracket.upper + self.slack / 1e4

        level = self.guarantee("bayes")
        assert bayes(self.produced_by_witness(level)) <= level.bracket.upper + self.slack
        assert level.bracket.lower <= min(map(bayes, [*self.produced, *self.mixed])) + self.slack

    def check_ebe_state(self, y):
        level = self.at("ebe-state", y)
        self.definitions.check_saddle(level.bracket, level.witness, y)
        lower, upper = self.envelope("ebe-state").at_many(np.array([y, self.feasible_y, y]))
        assert lower[2] <= level.bracket.upper and level.bracket.lower <= upper[2]
        return level

    def check_ebe_feasible(self):
        level = self.at("ebe-feasible", self.feasible_y)
        assert level.in_domain
        f, start, saddle = level.witness
        self.definitions.check_saddle(level.bracket, saddle, self.feasible_y)
        assert np.abs(self.brute.vectors(f, saddle.g, start)[2:] - self.feasible_y).sum() < 1e-6

        # Visiting more states only fixes P2 in more of them, and P1 can make for the best.
        ends = self.produced[[0, -1]]
        both = self.at("ebe-feasible", ends.mean(axis=0)).bracket
        for y in ends:
            one = self.at("ebe-feasible", y).bracket
            assert both is None or one is None or one.lower <= both.upper
        return level

    def check_empirical_guarantee(self, name):
        level = self.guarantee(name)
        self.definitions.check_saddle(level.bracket, level.witness.witness, self.produced_by_witness(level))
        for y in self.produced[:6]:
            other = self.at(name, y)
            assert not other.in_domain or level.bracket.lower <= other.bracket.upper
        return level

    def sample_hull(self, name):
        """Returns the function from a part of a witness to its point, and a sample of the hull's points."""
        definitions = self.definitions
        if name == "cbe-feasible":
            points = [definitions.feasible_point(f, self.opponents, definitions.anchor) for f in self.brute.pure]
            return definitions.feasible_point, np.vstack(points)
        points = []
        for state, actions in enumerate(self.game.dynamics.rows):
            points += [definitions.state_point(state, action, self.opponents) for action in range(actions)]
        return definitions.state_point, np.vstack(points)

    def check_hull(self, name, y):
        point_of, points = self.sample_hull(name)
        level = self.at(name, y)
        assert level.in_domain is not False
        assert level.bracket.upper >= game_value(self.game).bracket.lower - self.slack
        if level.in_domain and level.moved_to is None:
            assert np.abs(self.definitions.check_mixture(level, point_of) - y).sum() < 1e-7
            witness_points = [point_of(*origin) for origin in level.witness.origins]
            self.check_lower_end(level, np.vstack([points, *witness_points]), y)
        return level

    def check_hull_guarantee(self, name):
        point_of, points = self.sample_hull(name)
        level = self.guarantee(name)
        assert self.definitions.can_produce(self.g, self.definitions.check_mixture(level, point_of))
        for y in self.mixed[-2:]:
            self.check_lower_end(level, points, y)
        return level

    def check_a_finer_search(self):
        """It finds mixtures that sampling misses, and its witness shows them to be real."""
        coarse = self.check_hull("cbe-state", self.any_y)
        finer = self.at("cbe-state", self.any_y, TOLERANCE / 100)
        self.definitions.check_mixture(finer, self.definitions.state_point)
        assert coarse.bracket.lower <= finer.bracket.upper


@cache
def run_trial(kind, seed):
    trial = kind(seed)
    trial.run()
    return trial


@pytest.mark.parametrize(
    ("kind", "seed"),
    [(DynamicsBasedTrial, seed) for seed in DYNAMICS_BASED_SEEDS]
    + [(OtherEnvelopesTrial, seed) for seed in OTHER_SEEDS],
)
def test_no_bracket_lies_in_an_awkward_game(kind, seed):
    run_trial(kind, seed)


@pytest.mark.parametrize(
    ("kind", "seeds", "least_comparisons"),
    [(DynamicsBasedTrial, DYNAMICS_BASED_SEEDS, 60), (OtherEnvelopesTrial, OTHER_SEEDS, 70)],
)
def test_most_brackets_close_and_many_meet_a_sampled_mixture(kind, seeds, least_comparisons):
    trials = [run_trial(kind, seed) for seed in seeds]
    converged = [bracket.converged for trial in trials for bracket in trial.brackets]
    assert np.mean(converged) >= 0.8
    assert sum(trial.comparisons for trial in trials) >= least_comparisons
