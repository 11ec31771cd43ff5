"""The lower bound from flows: where it is tight, and that it is never false."""

import numpy as np

import gamelang
from gamelang import Game
from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.master import Target
from gamelang.envelopes.core.relaxation import FlowRelaxation
from gamelang.support.progress import NEVER
from tests.envelopes.asking import assert_level, level_at
from tests.envelopes.awkward import awkward_game
from tests.envelopes.enumeration import Enumeration


def queue(length, actions=(0, 1), fees=(0, 0)):
    """P1 admits a job (1) or not (0), for a fee. P2 serves quickly or slowly. Arrivals and services never coincide."""
    reward = np.zeros((length, len(actions), 2))
    transition = np.zeros((length, len(actions), 2, length))
    for jobs in range(length):
        for a, admits in enumerate(actions):
            arrival = 0.4 * (admits and jobs < length - 1)
            reward[jobs, a] = 10 * arrival - jobs / 10 - fees[a]
            for b, service in enumerate([0.5, 0.2]):
                transition[jobs, a, b, min(jobs + 1, length - 1)] += arrival
                transition[jobs, a, b, max(jobs - 1, 0)] += service
                transition[jobs, a, b, jobs] += 1 - arrival - service
    return Game.from_arrays(reward, transition)


def best_threshold(length, service):
    """The rate and the shares of the states under the best rule "admit below k", from the birth-death formula."""
    best = (-np.inf, None)
    for k in range(1, 40):
        shares = (0.4 / service) ** np.arange(k + 1)
        shares /= shares.sum()
        rate = 4 * (1 - shares[k]) - shares @ np.arange(k + 1) / 10
        best = max(best, (rate, np.pad(shares, (0, length - k - 1))), key=lambda each: each[0])
    return best


def test_the_level_closes_in_a_queue_too_long_to_search():
    rate, shares = best_threshold(300, service=0.8 * 0.5 + 0.2 * 0.2)
    assert_level(level_at("cbe", queue(300), np.outer(shares, [0.8, 0.2]).ravel(), 1e-6), rate)


def test_a_dearer_way_to_make_the_same_move_does_not_lower_the_bound():
    rate, shares = best_threshold(300, service=0.5 * 0.5 + 0.5 * 0.2)
    game = queue(300, actions=(0, 1, 1), fees=(0, 0, 0.5))
    assert_level(level_at("cbe", game, np.outer(shares, [0.5, 0.5]).ravel(), 1e-6), rate)


def test_the_level_closes_where_the_opponent_must_be_hostile_in_the_states_not_visited():
    """Against service that is slow only in the states visited, the best response would admit more."""
    rate, shares = best_threshold(300, service=0.2)
    assert_level(level_at("cbe", queue(300), np.outer(shares, [0, 1]).ravel(), 1e-6), rate)


def test_regret_against_cbe_is_known_closely_in_a_long_queue():
    result = gamelang.simulate(queue(300), "minimax", "uniform", baseline="cbe", runs=2, steps=3000, time_limit=600)
    assert not any("`cbe` regret is only known" in note or "time ran out" in note for note in result.notes)
    assert any("the nearest is not known" in note for note in result.notes)
    assert abs(result.results[0].regret["cbe"].mean) < 0.3


def check_awkward_game(seed):
    random = np.random.default_rng([seed, 4])
    counts = random.choice(["actions", "actions", "signals", "joint"])
    game = awkward_game(seed, line=seed % 4 == 3)
    responses = BestResponses(game, "all", counts)
    relaxation = FlowRelaxation(responses)
    brute = Enumeration(game, counts)
    points = brute.points(random, 10, responses.problem.start, halvings=6)
    time = points[:, 1] / responses.units.longest
    vectors = np.column_stack([responses.units.rate(points[:, 0] / points[:, 1]) * time, time, points[:, 2:]])
    slack = 1e-8 + 10 * responses.units.rounding_error

    g = brute.opponents(random, 1)
    _, best = brute.best_responses(g, responses.problem.start)
    questions = [(FlowPolytope.of(responses.frequencies, g[0]).sparse_target(), best[0])]
    for parts in (1, 1, 3):
        mixture = points[random.integers(len(points), size=parts)].mean(axis=0)
        questions.append((Target.point(mixture[2:]), mixture))

    tight = 0
    for target, inside in questions:
        bound = relaxation.bound(target, NEVER)
        if bound is not None:
            rate = responses.units.rate(inside[0] / inside[1])
            assert bound.rate <= rate + slack
            assert (vectors @ bound.cut.weights >= bound.cut.bound - slack).all()
            tight += bound.rate > rate - 1e-4
    return tight


def test_no_bound_is_false_in_awkward_games_and_many_are_tight():
    assert sum(map(check_awkward_game, range(12))) >= 10
