"""The bounds on the bias hold for best responses found by brute force, and they narrow a guarantee at a real size."""

from itertools import product

import numpy as np
import pytest

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.kinds import cbe
from gamelang.envelopes.pricing.differences import BiasDifferences
from gamelang.envelopes.pricing.elimination import Elimination
from gamelang.envelopes.pricing.equation import Equation
from gamelang.formats.load import load
from gamelang.model.game import Game
from gamelang.support.progress import NEVER, Deadline
from tests.envelopes.awkward import awkward_game
from tests.envelopes.enumeration import Enumeration

SERVER = """
actions server: slow, fast
actions load: low, high
state queue: 0..9
state price: 0..5
chance arrives = bernoulli(if load == high then 0.5 else 0.2)
chance served = bernoulli(if server == fast then 0.9 else 0.55)
chance up = bernoulli(0.3)
chance down = bernoulli(0.3)
transition queue = clamp(queue + arrives - served, 0, 9)
transition price = clamp(price + up - down, 0, 5)
reward server = -0.5 * queue - (server == fast) * (0.1 + 0.2 * price)
"""


def timed_game(seed):
    random = np.random.default_rng(seed)
    shape = (4, 2, 2)
    transition = random.dirichlet(np.full(4, 3.0), shape)
    return Game.from_arrays(random.random(shape), transition, duration=1 + random.random(shape) * (seed % 2))


def game_with_no_unavoidable_state():
    """P1 picks the next state, but either of P2's actions may send play to a state of its own."""
    transition = np.zeros((3, 3, 2, 3))
    for a in range(3):
        transition[:, a, :, a] = 0.6
    transition[:, :, 0, 0] += 0.4
    transition[:, :, 1, 1] += 0.4
    return Game.from_arrays(np.random.default_rng(0).random((3, 3, 2)), transition)


def solve_by_enumeration(equation, g):
    """Returns P1's best actions [state] against g [state, action], and their bias [state]."""
    states = len(equation.states)
    solutions = []
    for f in product(*map(range, equation.rows)):
        played = np.zeros((states, len(equation.cells)))
        played[equation.column_state, equation.cells_played(np.array(f))] = g.ravel()
        x = np.linalg.solve(-played @ equation.slope, played @ equation.reward)
        advantages = equation.sum_by_row(
            (g.ravel()[equation.cell_column] * (equation.reward + equation.slope @ x))[None]
        )
        solutions.append((advantages.max(), f, np.append(0, x[1:])))
    _, f, bias = min(solutions, key=lambda solution: solution[0])
    return np.array(f), bias


@pytest.mark.parametrize("game", [*map(timed_game, range(4)), game_with_no_unavoidable_state()])
def test_every_best_response_obeys_the_limits_and_the_conditions(game):
    responses = BestResponses(game, "all", "actions")
    equation = Equation(responses)
    differences = BiasDifferences(equation, responses.value(NEVER))
    assert differences.bound_span(NEVER)
    differences.tighten(NEVER)
    conditions = differences.conditions()

    states = np.arange(game.states)
    widest = 0.0
    for g in np.random.default_rng(0).dirichlet([0.2, 0.2], (40, game.states)):
        f, bias = solve_by_enumeration(equation, g)
        assert (np.subtract.outer(bias, bias) <= differences.limits + 1e-13).all()
        assert differences.allowed[states, f].all()
        assert (conditions[states, f] @ g[:, :, None] >= 0).all()
        widest = max(widest, np.ptp(bias))
    assert differences.limits.max() < 3 * widest


def test_no_span_is_claimed_where_the_bias_has_no_bound():
    """P2 can keep play in either state, and they pay differently. The more rarely it moves, the greater the bias."""
    transition = np.array([[[[1, 0], [0, 1]]], [[[0, 1], [1, 0]]]])
    transition = np.concatenate([transition, np.broadcast_to([1, 0], (2, 1, 2, 2))], axis=1)
    reward = np.array([0.0, 1.0])[:, None, None] * np.ones((2, 2, 2))
    responses = BestResponses(Game.from_arrays(reward, transition), "all", "actions")
    assert not BiasDifferences(Equation(responses), 0.0).bound_span(NEVER)


def test_a_failed_attempt_on_the_span_does_not_ask_for_more_time():
    responses = BestResponses(load("two-lanes", size=9), "all", "actions")
    differences = BiasDifferences(Equation(responses), 0.0)
    assert not differences.bound_span(NEVER)
    no_time = Deadline(0)
    assert not differences.bound_span(no_time)
    assert not no_time.cut_short


def cut_in_an_awkward_game(seed):
    """Checks a cut at sampled points of the hull, and returns whether there was one."""
    random = np.random.default_rng([seed, 3])
    game = awkward_game(seed)
    counts = random.choice(["actions", "actions", "signals", "joint"])
    brute = Enumeration(game, counts)
    responses = BestResponses(game, "all", counts)
    g = brute.opponents(random, 1)[0]
    target = FlowPolytope.of(responses.frequencies, g).reachable(game.start).target()
    cut = Elimination(responses, responses.value(Deadline(10))).cut(target, NEVER)
    if cut is None:
        return False

    points = brute.points(random, 40, np.eye(game.states)[responses.anchor])
    time = points[:, 1] / responses.units.longest
    vectors = np.column_stack([responses.units.rate(points[:, 0] / points[:, 1]) * time, time, points[:, 2:]])
    assert (vectors @ cut.weights >= cut.bound - 1e-9 * np.abs(cut.weights).sum()).all()
    return True


def test_a_cut_holds_all_over_the_hull_of_an_awkward_game():
    assert sum(map(cut_in_an_awkward_game, range(12))) >= 8


def test_the_guarantee_of_a_server_with_sixty_states_is_most_of_the_way_to_the_best_response(tmp_path, monkeypatch):
    (tmp_path / "server.game").write_text(SERVER)
    game = load(tmp_path / "server.game")
    g = np.tile([0.7, 0.3], game.states)
    monkeypatch.setattr(cbe, "is_searchable", lambda game: False)  # the search would run to the deadline
    bracket = cbe.ConvexBayes(game).guarantee(g, 1e-4, NEVER).bracket

    responses = BestResponses(game, "all", "actions")
    value = responses.value(NEVER)
    best = responses.against(g, NEVER).rate
    lower, upper = (responses.units.rate([bracket.lower, bracket.upper]) - value) / (best - value)
    assert 0.8 < lower < 0.97 < upper
