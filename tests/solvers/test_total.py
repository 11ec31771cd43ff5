"""The total reward until a goal, against brute force in exact fractions and against closed forms."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import gamelang
from gamelang.model.bracket import Bracket
from gamelang.solvers.problem import Problem
from gamelang.solvers.total import mdp
from gamelang.solvers.total.other_objectives import _meets_long_cycle, solve_discounted_in_order
from gamelang.solvers.total.solve import solve_total
from gamelang.solvers.value import game_value
from gamelang.support import jit
from gamelang.support.progress import NEVER, Deadline
from tests.solvers import games, total_reward

LADDER = """
param n = 100
actions walker: go
state x: -n..n = 0
transition x = if abs(x) == n then x else if x == 0 then {-1: 0.7, 1: 0.3}
  else {(if x < 0 then x - 1 else x + 1): 1/2, 0: 1/2}
"""
HIDE_OR_RUN = """
state at: hiding, home, hit
actions runner: hide, run
actions thrower: wait, throw
transition at = match (runner, thrower) { (hide, wait) -> hiding, (run, throw) -> hit, _ -> home }
until at != hiding
reward runner = next(at) == home
"""


def solved(problem, deadline=NEVER):
    with jit.interpreted():
        return solve_total(problem, deadline=deadline)


def value_of(source, **params):
    return game_value(gamelang.parse(source, **params))


@pytest.mark.parametrize("unending", [None, -math.inf, math.inf])
@pytest.mark.parametrize("signs", total_reward.REWARDS)
@pytest.mark.parametrize("choosers", ["p1", "p2", "turns"])
def test_random_games_full_of_loops_and_ties(choosers, signs, unending, monkeypatch):
    monkeypatch.setattr(mdp, "bound_in_decimals", lambda *arguments: None)  # which would hide a failure in doubles
    # A player who must end play but gains by delay may need memory.
    gains_by_delay = unending is not None and signs != ("costs" if unending < 0 else "gains")
    for seed in [*range(7), 20, 178]:
        problem = total_reward.random_problem(seed, choosers, signs, unending)
        found = solved(problem)
        total_reward.check(problem, found)
        assert found.bracket.converged or found.may_not_settle or (choosers == "turns" and gains_by_delay)


@pytest.mark.parametrize(
    ("signs", "unending"), [("gains", None), ("costs", None), ("both", None), ("costs", -math.inf), ("gains", math.inf)]
)
def test_random_games_with_simultaneous_moves(signs, unending):
    for seed in range(4):
        problem = total_reward.random_problem(seed, "both", signs, unending)
        found = solved(problem)
        total_reward.check(problem, found)
        assert found.bracket.converged


@pytest.mark.parametrize("signs", total_reward.REWARDS)
def test_with_no_time_the_bracket_is_still_true(signs):
    for seed in range(12):
        problem = total_reward.random_problem(seed, ("p1", "turns", "both")[seed % 3], signs, None)
        total_reward.check(problem, solved(problem, Deadline(0)))


@pytest.mark.parametrize("n", [5, 50, 1200])
@pytest.mark.parametrize("objective", ["until abs(x) == n\nreward walker = next(x) == -n", "reward walker = x == -n"])
def test_the_ladder_is_right_however_rare_the_way_out(objective, n):
    bracket = value_of(LADDER + objective, n=n).bracket
    assert Fraction(7, 10) in bracket and bracket.converged and bracket.gap < 1e-9


def test_choices_that_matter_only_once_in_an_astronomical_time():
    """Hurrying on the left arm makes each of its steps 1.01 times as likely."""
    source = LADDER.replace("go", "go, hurry").replace("1/2, 0: 1/2", "onward, 0: 1 - onward")
    source += "let onward = if walker == go then 0.5 else 0.505\nuntil abs(x) == n\nreward walker = next(x) == -n"
    odds = Fraction(7, 3) * Fraction(101, 100) ** 199
    bracket = value_of(source, n=200).bracket
    assert odds / (1 + odds) in bracket and bracket.converged


def test_hide_or_run_is_won_only_by_running_ever_more_rarely():
    value = value_of(HIDE_OR_RUN)
    hide, run = value.strategies[0][:2]
    assert 1 in value.bracket and value.bracket.converged
    assert run > 0 and hide / (hide + run) >= value.bracket.lower


def test_a_rare_event_keeps_its_digits():
    source = "actions p: go\nstate x: 0..40 = 1\ntransition x = {x + 1: 0.1, x - 1: 0.9}\n"
    bracket = value_of(source + "until x == 0 or x == 40\nreward p = next(x) == 40").bracket
    assert Fraction(8, 9**40 - 1) in bracket and bracket.gap < 1e-8 * bracket.lower


@pytest.mark.parametrize(("unit", "penalty"), [(1, 1e300), (1e-200, 1), (1e200, 1e250)])
def test_a_unit_or_an_action_that_is_never_played_changes_nothing(unit, penalty):
    source = "actions p: try, crash\nstate done: bool\ntransition done = {true: 0.25, false: 0.75}\nuntil done\n"
    bracket = value_of(source + f"reward p = if p == try then -{unit:e} else -{penalty:e}").bracket
    assert -4 * unit in bracket and bracket.gap < 1e-12 * unit


def test_partial_sums_that_oscillate_are_named():
    value = value_of(
        "actions p: go\nstate up: bool\ntransition up = not up\nuntil false\nreward p = if up then -1 else 1"
    )
    assert value.bracket.lower <= 0 and value.bracket.upper >= 1 and not value.bracket.converged
    assert "oscillate" in value.notes[-1]


def test_a_fair_bet_is_not_made_infinite_by_rounding():
    source = "actions p: bet\nchance x = uniform(1..3)\nuntil false\nreward p = if x == 3 then -0.3 else x / 10"
    assert value_of(source).bracket == Bracket(0, 0)


def test_a_gain_without_limit_is_not_claimed_for_a_strategy_that_must_stop():
    source = "actions p: farm, leave\nstate gone: bool\ntransition gone = p == leave\nuntil gone else -inf\n"
    value = value_of(source + "reward p = p == farm")
    assert value.bracket.lower == math.inf and value.guarantees.lower == 0 and not value.optimal[0]


def test_a_grid_with_a_cost_for_each_step_and_a_prize_at_the_end(monkeypatch):
    monkeypatch.setattr(mdp, "bound_in_decimals", lambda *arguments: None)
    source = """
    state x: 0..30
    state y: 0..30
    actions taxi: west, south, east, north
    transition x = max(0, min(30, x + (taxi == east) - (taxi == west)))
    transition y = max(0, min(30, y + (taxi == north) - (taxi == south)))
    until x == 20 and y == 25
    reward taxi = if next(x) == 20 and next(y) == 25 then 20 else -1
    """
    bracket = value_of(source).bracket
    assert 20 - 44 in bracket and bracket.converged


@pytest.mark.parametrize(("target", "chance"), [(20, 0.6155585), (30, 0.5679147)])
def test_pig(target, chance):
    game = gamelang.load("pig", target=target)
    value = game_value(game)
    assert value.bracket.converged and value.bracket.middle == pytest.approx(chance, abs=5e-8) and not value.notes


def test_pig_as_a_long_run_mean_and_with_a_discount():
    game = gamelang.load("pig", target=20)
    has_won = np.array([game.assignment(state)["winner"] == "starter" for state in range(game.states)])
    reward = replace(game.reward, mean=has_won.repeat(np.diff(game.dynamics.cell_start)).astype(float), realised=None)
    long_run = replace(game, terminal=None, reward=reward)
    assert game_value(long_run).bracket.middle == pytest.approx(0.6155585, abs=5e-8)

    patient = solve_discounted_in_order(Problem.of(game.with_objective(discount=1 - 1e-10)), NEVER).bracket
    assert patient.middle == pytest.approx(0.6155585, abs=5e-8) and patient.gap < 1e-12


@pytest.mark.parametrize("cycle", [1, 2, 7])
def test_a_cycle_is_long_only_if_it_has_more_states_than_the_length(cycle):
    successor = np.append(np.arange(1, 10), 10 - cycle)
    dynamics = games.sparse(np.zeros((10, 1, 1)), successor[:, np.newaxis], 1.0).dynamics
    with jit.interpreted():
        assert _meets_long_cycle(dynamics, cycle - 1) and not _meets_long_cycle(dynamics, cycle)
