"""Each step of branch and bound keeps its claim, against solutions of the optimality equation found by brute force."""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from gamelang.envelopes.core.best_responses import BestResponses
from gamelang.envelopes.pricing.box import charts, first_box
from gamelang.envelopes.pricing.branch import DONE, Tree
from gamelang.envelopes.pricing.choice import choose
from gamelang.envelopes.pricing.contraction import contract, rounding_margin
from gamelang.envelopes.pricing.equation import Equation
from gamelang.envelopes.pricing.polish import polish
from gamelang.envelopes.pricing.potential import _add_potential_changes, _write_costs, bound_cost
from gamelang.envelopes.pricing.relax import constrain
from gamelang.envelopes.pricing.workspace import LOWER, UNBOUNDED, UPPER, Workspace
from gamelang.support.progress import NEVER
from tests.envelopes.awkward import dense_game

STATES = 3
ACTIONS = 2
SHAPE = np.full((STATES, 2), ACTIONS)
CELLS = STATES * ACTIONS**2


class Solution(NamedTuple):
    f: np.ndarray
    g: np.ndarray
    x: np.ndarray  # the gain and bias
    occupation: np.ndarray  # [cell]


def make_equation(seed):
    return Equation(BestResponses(dense_game(seed, STATES, ACTIONS, ACTIONS), "all", "actions"))


def best_response(equation, g):
    """Tries every pure strategy against g [state, action]."""
    solutions = []
    for f in product(range(ACTIONS), repeat=STATES):
        played = np.zeros((STATES, STATES, ACTIONS, ACTIONS))
        for state, action in enumerate(f):
            played[state, state, action] = g[state]
        played = played.reshape(STATES, CELLS)
        inverse = np.linalg.inv(-played @ equation.slope)
        solutions.append(Solution(np.array(f), g, inverse @ played @ equation.reward, inverse[0] @ played))
    return max(solutions, key=lambda solution: solution.x[0])


def random_solutions(equation, random, count):
    return [best_response(equation, random.dirichlet([0.5] * ACTIONS, STATES)) for _ in range(count)]


def box_around(x, radius, random):
    return np.array([x - radius * random.random(STATES), x + radius * random.random(STATES), np.zeros(STATES)])


def advantages_of(equation):
    return np.column_stack([equation.slope, equation.reward])


def contract_box(shape, advantages, box, rounding_error=1e-14):
    work = Workspace.of(shape)
    return contract(shape, advantages, box, rounding_error, 1.0, 0.0, work.tableau, work.labels, work.answer)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_box_and_its_chart_hold_every_solution(seed):
    equation = make_equation(seed)
    box = first_box(equation)
    (chart,) = charts(equation, box)
    for solution in random_solutions(equation, np.random.default_rng(seed), 30):
        u = np.linalg.lstsq(chart.slope, equation.slope @ solution.x)[0]
        assert (box.lower <= solution.x).all() and (solution.x <= box.upper).all()
        assert (chart.lower <= u).all() and (u <= chart.upper).all()


def test_contraction_shrinks_a_box_and_keeps_its_solutions():
    equation = make_equation(0)
    random = np.random.default_rng(0)
    for solution in random_solutions(equation, random, 20):
        box = box_around(solution.x, 10, random)
        width = (box[UPPER] - box[LOWER]).sum()
        assert contract_box(SHAPE, advantages_of(equation), box)
        assert (box[LOWER] <= solution.x).all() and (solution.x <= box[UPPER]).all()
        assert (box[UPPER] - box[LOWER]).sum() < width


@pytest.mark.parametrize("error", [-1e-9, 1e-9])
def test_contraction_allows_for_the_error_in_a_reward(error):
    box = np.array([[0.0], [1.0], [0.0]])
    assert contract_box(np.array([[1, 1]]), np.array([[-1, 0.5 + error]]), box, rounding_error=1e-9)
    assert box[LOWER, 0] <= 0.5 <= box[UPPER, 0] < box[LOWER, 0] + 1e-8


def test_contraction_allows_for_rounding_in_a_coordinate_that_it_has_just_moved_far_out():
    """The true equations are u(0) = 10⁶ and u(1) = u(0). A reward and a slope are out by no more than is allowed."""
    advantages = np.array([[-1e-6, 0, 1 - 1e-12], [1 - 1e-13, -1, 0]])
    box = np.array([[0, 0], [UNBOUNDED, UNBOUNDED], [0, 0]])
    assert contract_box(np.ones((2, 2), np.int64), advantages, box, rounding_error=1e-12)
    assert box[LOWER, 1] <= 1e6 <= box[UPPER, 1]


def test_the_margin_grows_with_the_farthest_end_of_each_coordinate():
    box = np.array([[-5, 1, 7], [2, 3, UNBOUNDED]])
    assert rounding_margin(box, 0.5, 100.0) == 0.5 * (100 + 5 + 3 + 7)


def test_a_solution_obeys_its_constraints_and_its_floor_and_costs_at_least_the_bound():
    equation = make_equation(1)
    advantages = advantages_of(equation)
    random = np.random.default_rng(1)
    work = Workspace.of(SHAPE)
    floors = []
    for solution in random_solutions(equation, random, 10):
        box = box_around(solution.x, 0.01, random)
        v = 2 * (solution.x - box[LOWER]) / (box[UPPER] - box[LOWER]) - 1
        next_floor = np.zeros(CELLS)
        for _ in range(3):
            constrain(SHAPE, advantages, box, 1e-13, work.floor, next_floor, work.constraints)

        for state, action in enumerate(solution.f):
            first = (state * ACTIONS + action) * ACTIONS
            corners = slice(first, first + ACTIONS)
            floor = work.floor[corners]
            shares = (solution.g[state] - floor) / (1 - floor.sum())
            assert (solution.g[state] >= next_floor[corners]).all()
            assert (shares @ (work.constraints[corners, :, :-1] @ np.append(v, 1)) <= 0).all()
            floors.append(next_floor[corners].sum())

        cost = random.normal(size=CELLS)
        cost -= solution.occupation @ cost + 1e-6
        bound, _ = bound_cost(SHAPE, equation.transition, advantages, 1.0, cost, box, work)
        assert -np.inf < bound <= -1e-6
    assert np.median(floors) > 0.5


def test_constraints_are_relaxed_by_the_margin():
    work = Workspace.of(np.array([[1, 1]]))
    box = np.array([[0.5], [0.5]])
    constrain(np.array([[1, 1]]), np.array([[-1, 0.5]]), box, 0.125, work.floor, np.zeros(1), work.constraints)
    assert work.constraints[0].tolist() == [[0, -0.125, -0.125]] * 2


def test_slopes_in_a_box_with_no_upper_end_are_rounded_down():
    """No margin can cover an error in a slope that multiplies a coordinate of any size."""
    random = np.random.default_rng(0)
    shape = np.array([[2, 3], [2, 3]])
    advantages = random.normal(size=(12, 3))
    box = np.array([[0, 0], [1, UNBOUNDED]])
    work = Workspace.of(shape)
    constrain(shape, advantages, box, 1e-14, work.floor, 0.3 * random.random(12), work.constraints)

    # The first action's constraint that the second does no better.
    differences = [Fraction(advantages[3 + b, 1]) - Fraction(advantages[b, 1]) for b in range(3)]
    for corner in range(3):
        mixed = [Fraction(probability) for probability in work.floor[:3]]
        mixed[corner] += 1 - sum(mixed)
        exact = np.dot(mixed, differences)
        assert 1e-14 < exact - Fraction(work.constraints[corner, 1, 1]) < 1e-10


def test_a_coordinate_with_no_upper_end_can_make_the_cheapest_choice_possible():
    """The constraint 1 − v ≤ 0 of the corner that costs 0 holds only far from the lower end."""
    shape = np.array([[1, 2]])
    work = Workspace.of(shape)
    work.floor[:] = 0
    work.costs[:] = [[0, 0], [0, 1]]
    work.constraints[:] = 0
    work.constraints[0, 0, :2] = [-1, 1]
    work.constraints[1, 0, :2] = [0, -1]
    assert choose(shape, np.array([[0], [UNBOUNDED], [0]]), work) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("weight", [-2.0, 2.0])
def test_a_multiple_of_the_surplus_raises_no_cost(weight):
    """The only cell earns 0.5, which lies inside the range of the gain."""
    costs = np.empty((1, 2))
    _write_costs(np.array([[-1, 0.5]]), 1.0, np.zeros(1), np.array([[0.25], [0.75]]), weight, np.empty(1), costs)
    assert -0.5 - 1e-12 < costs[0, -1] < -0.5


def test_the_changes_of_a_huge_potential_are_rounded_down():
    transition = np.array([[0.25, 0.75], [0.5, 0.5]])
    potential = np.array([[0, 0, 0], [0, 0, 2.0**40]])
    costs = np.zeros((2, 3))
    _add_potential_changes(np.ones((2, 2), np.int64), transition, potential, 0, costs)
    shortfall = np.array([0.75, -0.5]) * 2**40 - costs[:, -1]
    assert (shortfall > 0).all() and (shortfall < 0.1).all()


@pytest.mark.parametrize("seed", range(4))
def test_local_search_and_branch_and_bound_meet_at_the_least_cost(seed):
    equation = make_equation(seed)
    random = np.random.default_rng(seed)
    cost = random.normal(size=CELLS)
    starts = random_solutions(equation, random, 40)
    f = np.array([start.f for start in starts])
    g = np.array([start.g.ravel() for start in starts])

    found = polish(equation, cost, f, g, NEVER)
    shares = found.g * found.visits[:, equation.column_state]
    cells = equation.cells_played(found.f)
    gains = (shares * equation.reward[cells]).sum(axis=1)
    best_gains = [best_response(equation, each.reshape(STATES, ACTIONS)).x[0] for each in found.g]
    assert gains == pytest.approx(best_gains, abs=1e-9)

    least = (shares * cost[cells]).sum(axis=1).min()
    (chart,) = charts(equation, first_box(equation))
    below = Tree.of(equation, chart)
    above = Tree.of(equation, chart)
    assert below.advance(cost, least - 1e-6, budget=5000) == DONE
    assert least - 1e-6 <= below.bound <= least + 1e-9
    assert above.advance(cost, least + 1e-6, budget=5000) != DONE
