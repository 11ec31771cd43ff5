"""The best and the worst correlated equilibrium, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy.optimize import linprog

from gamelang.solvers.equilibria.bimatrix import Bimatrix
from gamelang.solvers.equilibria.correlated import extreme_correlated
from gamelang.solvers.equilibria.nash import nash_equilibria
from gamelang.support.progress import NEVER, Deadline

CHICKEN = np.array([[6.0, 2], [7, 0]])


def solve(first, second):
    return extreme_correlated(Bimatrix.of(first, second, NEVER), [], NEVER)


def by_scipy(first, second, sign):
    rows, columns = first.shape
    constraints = []
    for advice, departure in np.ndindex(rows, rows):
        constraints.append(np.outer(np.eye(rows)[advice], first[departure] - first[advice]).ravel())
    for advice, departure in np.ndindex(columns, columns):
        constraints.append(np.outer(second[:, departure] - second[:, advice], np.eye(columns)[advice]).ravel())
    cost = -sign * (first + second).ravel()
    return -sign * linprog(cost, constraints, np.zeros(len(constraints)), np.ones((1, first.size)), [1]).fun


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (2.0**-40, 0), (2.0**70, 0), (1, 1e12)])
def test_chicken(unit, offset):
    rewards = unit * CHICKEN + offset
    found = solve(rewards, rewards.T)
    assert found["best"].distribution == pytest.approx(np.array([[0.5, 0.25], [0.25, 0]]))
    assert found["worst"].distribution == pytest.approx(np.array([[0, 0.4], [0.4, 0.2]]))
    for name, total in (("best", 10.5), ("worst", 7.2)):
        assert unit * total + 2 * offset in found[name].total and found[name].total.gap < unit / 100


@pytest.mark.parametrize("penalty", [1e6, 1e12, 1e30])
def test_a_huge_penalty_does_not_blur_the_bracket(penalty):
    first = np.array([[6, 2, 0], [7, 0, 0], [8, -penalty, -penalty]])
    best = solve(first, first.T)["best"]
    assert best.total.converged and best.total.middle == pytest.approx(10.5, abs=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_random_games_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    shape = (2, *rng.integers(2, 11, 2))
    first, second = rng.random(shape) if seed % 2 else rng.integers(0, 3, shape).astype(float)
    for sign, equilibrium in zip((1, -1), solve(first, second).values(), strict=True):
        assert equilibrium.total.converged and equilibrium.gap < 1e-12
        assert equilibrium.total.middle == pytest.approx(by_scipy(first, second, sign), abs=1e-7)
        assert sum(equilibrium.rewards) == pytest.approx(equilibrium.total.middle, abs=1e-7)


def test_without_time_the_nash_equilibria_give_true_brackets():
    game = Bimatrix.of(CHICKEN, CHICKEN.T, NEVER)
    best, worst = extreme_correlated(game, nash_equilibria(game, NEVER).found, Deadline(0)).values()
    assert (best.total.lower, best.total.upper) == pytest.approx((28 / 3, 12)) and not best.total.converged
    assert (worst.total.lower, worst.total.upper) == pytest.approx((0, 9)) and not worst.total.converged
