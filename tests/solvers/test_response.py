"""Best responses to stationary strategies and to programs, whose nodes may be hidden."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from gamelang.model.dynamics import group_of_items
from gamelang.model.game import Game, Signal
from gamelang.solvers.problem import uniform
from gamelang.solvers.product import Product, observations_of_outcomes
from gamelang.solvers.response import best_response, evaluate
from gamelang.support.errors import GamelangError
from gamelang.support.progress import Deadline
from tests.solvers import brute_force, games

PURE = np.eye(2)


def earned(game, opponent, policy):
    """What the policy earns when it is told only what P1 sees: a missing edge is a KeyError."""
    dynamics = game.dynamics
    observation = observations_of_outcomes(game)
    cell_of = group_of_items(game.dynamics.outcome_start)
    moves = dict(
        zip(zip(group_of_items(policy.edge_start), policy.edge_outcome, strict=True), policy.edge_target, strict=True)
    )
    first = dict(zip(policy.state[policy.start], policy.start, strict=True))
    pairs = [(first[opponent.state[position]], position) for position in np.flatnonzero(opponent.start)]
    number = {pair: index for index, pair in enumerate(pairs)}
    steps = []
    for own, position in pairs:
        state = opponent.state[position]
        assert policy.state[own] == state
        for edge in range(*opponent.edge_start[position : position + 2]):
            outcome = opponent.edge_outcome[edge]
            a, b = divmod(cell_of[outcome] - dynamics.cell_start[state], dynamics.columns[state])
            if a == policy.action[own]:
                pair = moves[own, observation[outcome]], opponent.edge_target[edge]
                if pair not in number:
                    pairs.append(pair)
                chance = opponent.policy[position, b] * dynamics.probability[outcome] * opponent.edge_probability[edge]
                steps.append((number[own, position], number.setdefault(pair, len(number)), chance, cell_of[outcome]))
    source, target, chance, cell = map(np.array, zip(*steps, strict=True))
    matrix = np.zeros((len(pairs), len(pairs)))
    start = np.zeros(len(pairs))
    np.add.at(matrix, (source, target), chance)
    start[: np.count_nonzero(opponent.start)] = opponent.start[opponent.start > 0]
    reward = np.bincount(source, chance * game.reward.mean[cell])
    if game.discount is not None:
        return start @ np.linalg.solve(np.eye(len(pairs)) - game.discount * matrix, reward)
    limit = (np.eye(len(pairs)) + matrix) / 2
    for _ in range(30):
        limit = limit @ limit
        limit /= limit.sum(1, keepdims=True)
    time = np.bincount(source, chance * (game.duration.mean[cell] if game.duration else 1))
    return start @ (limit @ reward / (limit @ time)) * (game.horizon or 1)


def check(game, opponent, expected):
    response = best_response(game, opponent)
    assert expected in response.bracket and response.bracket.converged
    assert earned(game, opponent, response.policy) == pytest.approx(expected, abs=1e-7)
    return response


@pytest.mark.parametrize("seed", range(1000, 1080))
def test_random_stationary_opponents(seed):
    game = brute_force.random_game(seed)
    rng = np.random.default_rng(seed)
    g = rng.dirichlet(np.ones(game.dynamics.columns[0]), game.states).ravel()
    response = best_response(game, g)
    assert response.bracket.converged and brute_force.best_response(game, 0, g) in response.bracket
    assert set(response.strategy) <= {0, 1} and brute_force.worth(game, response.strategy, g) in response.bracket
    f = uniform(game.dynamics, 0)
    bracket = evaluate(game, f, g)
    assert bracket.converged and brute_force.worth(game, f, g) in bracket


def test_the_papers_best_responses():
    assert 2 * (0.99 * 0.75 + 0.01 * 0.5) - 1 in best_response(games.section_5(), np.array([2, 2, 3, 1]) / 4).bracket
    assert 1 / 4 + 0.9 / 2 in best_response(games.example_2(0.5), np.array([1, 0, 1, 0, 0.1, 0.9])).bracket
    timed = Game.from_arrays([[0, 5], [1, 0]], duration=[[1, 1], [3, 3]])
    assert 0.96875 / 3 in best_response(timed, np.array([31, 1]) / 32).bracket


def grim(game):
    return games.program(game, lambda node, state: PURE[node], lambda node, a, b, state: {node | a: 1})


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 3), ({"discount": 0.9}, 30), ({"discount": 0.25}, 5 + 1 / 3), ({"duration": [[6, 1], [1, 1]]}, 1)],
)
def test_against_grim(options, expected):
    game = Game.from_arrays(games.DILEMMA, **options)
    check(game, grim(game), expected)


def test_a_grudge_that_outlasts_the_episode_is_worth_avoiding():
    game = Game.from_arrays(games.DILEMMA, horizon=3)
    check(game, grim(game), 9)
    forgetful = games.program(
        game, lambda node, state: PURE[node], lambda node, a, b, state: {(node | a) * (state > 0): 1}
    )
    check(game, forgetful, 11)


def test_a_fresh_secret_cannot_be_guessed():
    game = Game.from_arrays(PURE)
    coin = {0: 0.7, 1: 0.3}
    check(game, games.program(game, lambda node, state: PURE[node], lambda *seen: coin, coin), 0.7)


def test_a_lasting_secret_is_learnt_through_noise():
    game = Game.from_arrays(PURE)
    play = [[0.9, 0.1], [0.1, 0.9]]
    check(
        game, games.program(game, lambda node, state: play[node], lambda node, *seen: {node: 1}, {0: 0.5, 1: 0.5}), 0.9
    )


def test_a_secret_that_one_must_commit_against():
    """The first action decides between grudges, and only the secret says which is harmless."""
    game = Game.from_arrays([[1, 0], [1, 0]])

    def move(node, a, b, state):
        return {node if node >= 2 else 2 + (a != node): 1}

    check(game, games.program(game, lambda node, state: PURE[int(node == 3)], move, {0: 0.4, 1: 0.6}), 0.6)


def test_a_signal_can_give_the_node_away():
    game = games.sparse(np.eye(2)[None], np.zeros((4, 2), int), 0.5)
    opponent = games.program(game, lambda node, state: PURE[node], lambda *seen: {0: 1}, {0: 0.5, 1: 0.5})
    opponent = replace(opponent, edge_target=opponent.edge_outcome % 2)
    check(game, opponent, 1 / 2)
    check(replace(game, signal=Signal(("a", "b"), np.arange(8) % 2)), opponent, 1)


def best_total(game, opponent, weights, steps):
    """The best total over all strategies, by recursion on histories with unnormalised weights on the positions."""
    if not steps:
        return 0
    dynamics = game.dynamics
    cell_of = group_of_items(game.dynamics.outcome_start)
    totals = [0, 0]
    following = {}
    for position, weight in weights.items():
        for edge in range(*opponent.edge_start[position : position + 2]):
            outcome = opponent.edge_outcome[edge]
            target = opponent.edge_target[edge]
            a, b = divmod(cell_of[outcome] % 4, 2)
            mass = (
                weight * opponent.policy[position, b] * dynamics.probability[outcome] * opponent.edge_probability[edge]
            )
            totals[a] += mass * game.reward.mean[cell_of[outcome]]
            seen = following.setdefault((a, b, dynamics.successor[outcome]), {})
            seen[target] = seen.get(target, 0) + mass
    for (a, _, _), seen in following.items():
        totals[a] += best_total(game, opponent, seen, steps - 1)
    return max(totals)


def random_program(game, seed):
    """Three hidden nodes, drawn afresh for each episode."""
    rng = np.random.default_rng(seed)
    play = rng.dirichlet([0.5, 0.5], 3)
    move = rng.dirichlet([0.5] * 3, (3, 2, 2))
    first = dict(enumerate(rng.dirichlet([1] * 3)))

    def next_node(node, a, b, state):
        return first if game.horizon and game.step[state] == 0 else dict(enumerate(move[node, a, b]))

    return games.program(game, lambda node, state: play[node], next_node, first)


@pytest.mark.parametrize("seed", range(4))
def test_episodes_against_induction_over_histories(seed):
    rng = np.random.default_rng(seed)
    game = Game.from_arrays(rng.random((2, 2, 2)), rng.dirichlet([1, 1], (2, 2, 2)), horizon=4)
    opponent = random_program(game, seed)
    check(game, opponent, best_total(game, opponent, {n: p for n, p in enumerate(opponent.start) if p}, 4))


def test_endless_beliefs_give_a_true_bracket():
    game = Game.from_arrays(PURE, discount=0.3)
    opponent = random_program(game, 0)
    response = best_response(game, opponent, tolerance=1e-3)
    assert response.bracket.converged
    assert earned(game, opponent, response.policy) == pytest.approx(response.bracket.lower, abs=1e-3)
    hurried = best_response(game, opponent, deadline=Deadline(0))
    assert response.bracket.middle in hurried.bracket and "cannot tell which node" in hurried.notes[0]
    assert earned(game, opponent, hurried.policy) >= hurried.bracket.lower


def test_a_program_for_the_wrong_seat_is_refused():
    game = Game.from_arrays(games.DILEMMA)
    with pytest.raises(GamelangError, match="a program for p2, not for p1"):
        best_response(game, replace(grim(game), seat=0))


def test_noisy_tit_for_tat_against_itself():
    """The state is the last pair of actions, and each player copies the other's with probability 0.95."""
    game = games.sure([games.DILEMMA] * 4, [[[0, 1], [2, 3]]] * 4)
    copy = np.array([[0.95, 0.05], [0.05, 0.95]])
    assert Fraction(9, 4) in evaluate(game, copy[[0, 1, 0, 1]].ravel(), copy[[0, 0, 1, 1]].ravel())


def test_a_guess_that_drifts_from_the_node_is_not_followed_past_a_bound(monkeypatch):
    """The node takes a hidden random walk, so every guess at it can be paired with every node."""
    nodes = 101
    game = Game.from_arrays(PURE)

    def play(node, state):
        return [0.9, 0.1] if node % 4 == 0 else [0.2, 0.8]

    def move(node, a, b, state):
        return {(node + 7) % nodes: 0.5, (node + 1) % nodes: 0.5}

    chains = []
    follow = Product.follow

    def recording_follow(*arguments):
        chains.append(follow(*arguments))
        return chains[-1]

    monkeypatch.setattr(Product, "follow", recording_follow)
    monkeypatch.setattr("gamelang.solvers.response._SPARE_MOVES", 100)
    monkeypatch.setattr("gamelang.solvers.response._BELIEFS", (16,))
    found = best_response(game, games.program(game, play, move, {0: 1}))
    assert chains[-1] is None
    # Both moves permute the nodes, so each is as frequent; 26 favour heads. Always playing tails earns this much.
    assert found.bracket.lower == pytest.approx((26 * 0.1 + 75 * 0.8) / nodes)
    assert not found.bracket.converged and len(found.policy.state) == 1
