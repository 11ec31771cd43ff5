"""Nash equilibria, against closed forms and against brute force."""

from itertools import combinations

import numpy as np
import pytest

from gamelang.solvers.equilibria import enumeration, lemke_howson
from gamelang.solvers.equilibria.bimatrix import Bimatrix
from gamelang.solvers.equilibria.nash import best_reply_gap, nash_equilibria
from gamelang.solvers.equilibria.screening import screen_for
from gamelang.solvers.equilibria.tableau import Tableau, as_set
from gamelang.support import jit
from gamelang.support.progress import NEVER, Deadline


def bimatrix(first, second):
    return Bimatrix.of(np.array(first, float), np.array(second, float), NEVER)


def solve(first, second, deadline=NEVER):
    return nash_equilibria(bimatrix(first, second), deadline)


def rounded(pairs):
    return sorted(tuple(np.concatenate(pair).round(9).tolist()) for pair in pairs)


def listed(result):
    return rounded(each.strategies for each in result.found)


def vertices(matrix):
    """Every vertex of {z ≥ 0 : matrix @ z ≤ 1} but the origin, from every choice of tight inequalities."""
    rows, dimension = matrix.shape
    normals = np.vstack([-np.eye(dimension), matrix])
    bounds = np.append(np.zeros(dimension), np.ones(rows))
    found = {}
    for tight in map(list, combinations(range(len(bounds)), dimension)):
        if abs(np.linalg.det(normals[tight])) > 0.5:
            point = np.linalg.solve(normals[tight], bounds[tight])
            if (normals @ point <= bounds + 1e-9).all() and point.sum() > 1e-9:
                found[tuple(point.round(9))] = point / point.sum()
    return list(found.values())


def brute_force(first, second):
    pairs = [(x, y) for x in vertices(second.T + 1) for y in vertices(first + 1)]
    return [(x, y) for x, y in pairs if max(first @ y) + max(x @ second) - x @ (first + second) @ y < 1e-9]


@pytest.mark.parametrize("seed", range(40))
def test_degenerate_games_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, 2 + seed % 3, (2, *rng.integers(1, 6, 2)))
    result = solve(first, second)
    assert result.complete and listed(result) == rounded(brute_force(first, second))
    assert max(each.gap for each in result.found) < 1e-14


def test_a_coordination_game_has_an_isolated_equilibrium_for_each_support():
    result = solve(np.eye(6), np.eye(6))
    assert [each.component for each in result.found] == list(range(1, 64))
    assert result.found[-1].rewards == pytest.approx((1 / 6, 1 / 6))


def test_equilibria_that_a_segment_joins_share_a_component():
    # Against P2's first action, P1 can mix in its second up to a half. The lower right is strict.
    result = solve([[1, 0, 0], [1, 0, 0], [0, 0, 3]], [[1, 0, 0], [-1, 0, -2], [-5, -5, 3]])
    components = {tuple(each.strategies[0].tolist()): each.component for each in result.found}
    assert components[1, 0, 0] == components[0.5, 0.5, 0] != components[0, 0, 1]


@pytest.mark.parametrize(("unit", "offset"), [(0.1, 0), (1 / 3, 0), (1e-12, 0), (1e200, 0), (0.1, 1e9), (1, -1e15)])
def test_ties_survive_a_unit_and_an_offset(unit, offset):
    first, second = np.random.default_rng(3).integers(0, 4, (2, 5, 5))
    assert listed(solve(first * unit + offset, second * unit + offset)) == listed(solve(first, second))


def test_rounding_does_not_make_an_action_dominated():
    assert len(solve([[0.1 + 0.2], [0.3]], [[1], [2]]).found) == 2


def test_screening_changes_no_answer(monkeypatch):
    rng = np.random.default_rng(0)
    nearly_tied = rng.integers(0, 3, (2, 5, 5)) + 1e-14 * rng.random((2, 5, 5))
    games = [bimatrix(*each) for each in (rng.random((2, 5, 6)), rng.integers(0, 9, (2, 6, 5)), nearly_tied)]
    exact = [sorted(enumeration.extreme_equilibria(game, NEVER).pairs) for game in games]
    monkeypatch.setattr(enumeration, "_LEAST_ACTIONS_TO_SCREEN", 1)
    assert [sorted(enumeration.extreme_equilibria(game, NEVER).pairs) for game in games] == exact


def test_screening_settles_a_basis_with_the_neighbours_that_exact_pivots_give():
    own, other = bimatrix(*np.random.default_rng(4).random((2, 6, 6))).integers
    origin = Tableau.at_origin(other)
    settled = 0
    for column in range(len(own)):
        tableau = origin.pivot(origin.leaving_row(column), column)
        with jit.interpreted():
            doubtful, neighbours = screen_for(own, other)([as_set(tableau.nonbasic)])
        if not doubtful:
            settled += 1
            exact = [tableau.pivot(tableau.leaving_row(edge), edge) for edge in range(len(own))]
            assert sorted(neighbours) == sorted(as_set(each.nonbasic) for each in exact)
    assert settled >= 3


@pytest.mark.parametrize("seed", range(10))
def test_every_lemke_howson_path_ends_at_an_equilibrium_in_a_degenerate_game(seed):
    game = bimatrix(*np.random.default_rng(seed).integers(0, 3, (2, 6, 7)))
    ends = list(lemke_howson.candidates(game, NEVER))
    assert len(ends) == sum(game.shape)
    assert max(best_reply_gap(game.own[0], x, y) + best_reply_gap(game.own[1], y, x) for x, y in ends) < 1e-12


def test_a_large_game_gets_one_equilibrium_and_no_claim_to_all():
    first, noise = np.random.default_rng(0).random((2, 40, 40))
    second = noise / 10 - first
    (equilibrium,), complete, wants_time = solve(first, second)
    x, y = equilibrium.strategies
    assert not complete and not wants_time and equilibrium.component is None
    assert max(first @ y) + max(x @ second) == pytest.approx(sum(equilibrium.rewards), abs=1e-12)


def test_dominated_actions_do_not_count_towards_the_size():
    effort = np.arange(100.0)
    result = solve(2 * effort - effort[:, np.newaxis], 2 * effort[:, np.newaxis] - effort)
    assert result.complete and [each.rewards for each in result.found] == [(0, 0)]


def test_a_search_that_is_cut_short_is_not_complete(monkeypatch):
    result = solve(np.eye(12), np.eye(12), Deadline(0))
    assert not result.complete and result.wants_time and len(result.found) == 12

    monkeypatch.setattr(enumeration, "MOST_EQUILIBRIA", 6)
    result = solve(np.eye(3), np.eye(3))
    assert not result.complete and not result.wants_time


def test_probabilities_are_the_nearest_floats():
    mixed = solve([[4, 1], [0, 2]], [[2, 1], [0, 5]]).found[-1]
    assert [each.tolist() for each in mixed.strategies] == [[5 / 6, 1 / 6], [1 / 5, 4 / 5]]
    assert mixed.rewards == pytest.approx((8 / 5, 5 / 3))
