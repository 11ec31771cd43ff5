"""Values, policies and best responses do not depend on an offset, a unit or a reward that is never paid."""

from dataclasses import replace

import numpy as np
import pytest

from gamelang import Game
from gamelang.model.game import Quantity
from gamelang.solvers.problem import Problem
from gamelang.solvers.response import best_response
from gamelang.solvers.value import game_value
from tests.solvers import brute_force, disguises, games


def proved_value(game):
    """The value, once each strategy is shown in exact arithmetic to guarantee its end of the bracket."""
    value = game_value(game)
    f, g = value.strategies
    assert value.bracket.lower <= brute_force.best_response(game, 1, f)
    assert value.bracket.upper >= brute_force.best_response(game, 0, g)
    assert value.bracket.converged
    return value


def assert_at(bracket, expected, within=1e-9):
    assert bracket.converged and expected in bracket and bracket.gap <= within * abs(expected)


def repair(penalty, **options):
    """A machine that wears out. Repairing a new one is forbidden by a penalty."""
    run = [[0.5, 0.5, 0], [0, 0.75, 0.25], [0, 0, 1]]
    transition = np.stack([run, np.eye(3)[[0, 0, 0]]], axis=1)
    reward = np.array([[8, penalty], [6, -2], [1, -4]])
    return Game.from_arrays(reward[:, :, None], transition[:, :, None], **options)


@pytest.mark.parametrize("seed", range(96))
def test_the_value_follows_an_offset_and_a_unit_and_ignores_an_outlier(seed):
    rng = np.random.default_rng(seed)
    objective = disguises.OBJECTIVES[seed % 4]
    kind = disguises.KINDS[seed // 4 % 6]
    if kind == "first stage" and objective in ("discounted", "episodic"):
        kind = "forbidden action"
    arrays = disguises.random_arrays(rng, objective)
    size = 1e20 if objective == "rate" else rng.choice([1e10, 1e20, 1e200])
    unit, offset = [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9), (1, 1e12)][rng.integers(5)]
    game = disguises.in_other_units(disguises.with_outlier(arrays, kind, size), unit, offset)

    expected = game_value(Game.from_arrays(**arrays)).bracket.middle
    bracket = proved_value(game).bracket
    stages = Problem.of(game).stages
    rounding = 2e-16 * offset * stages * (64 + stages)  # of the rewards and the discount
    ends = (np.array([bracket.lower, bracket.upper]) - offset * stages) / unit
    assert ends == pytest.approx(expected, abs=1e-6 * (1 + abs(expected)) + rounding)


@pytest.mark.parametrize("penalty", [-100, -1e10, -1e20, -1e300])
@pytest.mark.parametrize("discount", [None, 0.875])
def test_the_size_of_a_penalty_changes_neither_value_nor_policy(penalty, discount):
    game = repair(penalty, discount=discount)
    value = proved_value(game)
    assert value.strategies[0].tolist() == [1, 0, 1, 0, 0, 1]
    assert_at(value.bracket, brute_force.best_response(game, 0, np.ones(3)))


@pytest.mark.parametrize("size", [1e9, 1e30])
def test_best_responses_ignore_what_nobody_plays(size):
    game = Game.from_arrays([[3, 0, size], [5, 1, size], [-size] * 3])
    assert_at(game_value(game).bracket, 1)
    assert_at(best_response(game, np.array([0.5, 0.5, 0])).bracket, 3)
    tit_for_tat = games.program(game, lambda node, _: np.eye(3)[node], lambda node, a, b, _: {min(a, 1): 1})
    assert_at(best_response(game, tit_for_tat).bracket, 3)
    secret = games.program(game, lambda node, _: np.eye(3)[node], lambda *_: {0: 0.5, 1: 0.5}, {0: 0.5, 1: 0.5})
    assert_at(best_response(game, secret).bracket, 3)


@pytest.mark.parametrize("discount", [1 - 1e-9, 1 - 1e-12])
def test_a_discount_near_1_gives_the_cost_of_reaching_a_goal(discount):
    """One way costs 1 and arrives one time in 8. The other costs 3.9999 and arrives one time in 2."""
    transition = np.array([[[7 / 8, 1 / 8], [1 / 2, 1 / 2]], [[0, 1], [0, 1]]])
    game = Game.from_arrays([[[-1], [-3.9999]], [[0], [0]]], transition[:, :, None], discount=discount)
    value = proved_value(game)
    assert value.strategies[0][:2].tolist() == [0, 1]
    assert_at(value.bracket, -3.9999 / (1 - discount / 2))


def test_gains_and_losses_that_cancel_leave_a_narrow_bracket():
    game = games.chain([[0, 1], [1, 0]], [1, -1], discount=1 - 1e-9)
    bracket = proved_value(game).bracket
    assert 1 / 2 in bracket and bracket.gap < 1e-4


@pytest.mark.parametrize("reward", [[1, 3], [2, 2]])
def test_a_discount_whose_rounding_moves_the_value_is_named(reward):
    value = game_value(games.chain([[0, 1], [1, 0]], reward, discount=0.999999999999))
    assert 2e12 in value.bracket and value.bracket.gap < 1e9
    assert not value.bracket.converged and "its rounding" in value.notes[-1]


def test_a_short_stage_does_not_set_the_scale():
    """The first state pays 1 in a billionth of the time, but play cannot stay there."""
    duration = np.array([[1e-9, 1e-9], [1, 2]])
    game = games.sure([[[1], [0]], [[1], [3.001]]], [[[1], [1]], [[0], [0]]], duration=duration[:, :, None])
    assert_at(proved_value(game).bracket, 4.001 / (2 + 1e-9))


def test_a_huge_reward_that_is_paid_counts():
    game = games.chain([[1 - 1e-10, 1e-10], [1, 0]], [3, -1e10])
    assert proved_value(game).bracket.middle == pytest.approx(2, abs=1e-7)
    assert_at(proved_value(Game.from_arrays([[1e10, 0], [0, 1]])).bracket, 1e10 / (1e10 + 1))


def test_a_penalty_on_the_way_is_not_optimal_in_the_long_run():
    """Three routes end in the same place: a penalty at once, a penalty later, and a toll."""
    reward = np.array([[-1e10, 0, -1], [-1e10] * 3, [2, 2, 2]])
    successor = np.array([[2, 1, 2], [2, 2, 2], [2, 2, 2]])
    game = games.sure(reward[:, :, None], successor[:, :, None])
    assert proved_value(game).strategies[0][:3].tolist() == [0, 0, 1]
    assert best_response(game, np.ones(3)).strategy[:3].tolist() == [0, 0, 1]


@pytest.mark.parametrize("discount", [None, 0.99])
def test_penalties_in_a_game_too_wide_to_eliminate(discount):
    game = games.scattered(600, 3, discount)

    def with_penalty(penalty):
        reward = game.reward.mean.reshape(600, 3, 3).copy()
        reward[::3, :, 0] = penalty
        reward[::2, 0] = -penalty
        return game_value(replace(game, reward=Quantity(reward.ravel())))

    mild = with_penalty(1000)
    huge = with_penalty(1e15)
    assert huge.bracket.converged and huge.bracket.gap < 1e-6
    assert huge.bracket.middle == pytest.approx(mild.bracket.middle, abs=1e-6)
    assert huge.strategies[0] == pytest.approx(mild.strategies[0], abs=1e-4)
