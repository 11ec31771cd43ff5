"""The first default regret ranks policies as the game's objective does."""

import numpy as np
import pytest

import gamelang
from gamelang.commands.simulate.text import text
from gamelang.envelopes.core.flows import FlowPolytope
from gamelang.envelopes.core.frequencies import Frequencies
from gamelang.model.bracket import Bracket
from gamelang.play.matches import choice
from gamelang.play.regret.nearest import least_distance
from gamelang.solvers.response import Response
from tests.games import DILEMMA
from tests.playing import parse

# The price is a fair coin that is unseen when the dealer acts, so no policy earns more than 0.
WAREHOUSE = """
actions dealer: rest
actions dealer: buy when held < 12
actions dealer: sell when held > 0
actions price: 2, 6
state held: 0..12 = 0
transition held = held + (dealer == buy) - (dealer == sell)
reward dealer = price * ((dealer == sell) - (dealer == buy)) - 0.25 * (dealer == rest)
strategy still for dealer = rest
strategy drift for dealer = if held == 0 then buy else if held == 12 then sell else {buy: 0.5, sell: 0.5}
strategy coin for price = {2: 0.5, 6: 0.5}
"""

# Felling at once returns 1 / (1 - d), and waiting a stage each time 3d / (1 - d²).
FOREST = """
actions owner: fell, wait
state grown: bool
transition grown = owner == wait
reward owner = if owner == wait then 0 else if grown then 3 else 1
discount = 0.4
strategy hasty for owner = fell
strategy slow for owner = if grown then fell else wait
"""

# It counts without bound, so it is no finite automaton.
TALLYING = """
strategy tallying for you {
  memory slights = 0.0
  play if slights > 0.5 then d else c
  update { slights = slights + (other == d) }
}
"""


def first_regrets(result):
    return [next(iter(each.regret.items())) for each in result.results]


def test_where_stock_is_carried_the_default_is_the_best_response():
    result = gamelang.simulate(parse(WAREHOUSE), ["still", "drift"], steps=2000, runs=8)
    for each in result.results:
        assert list(each.regret) == ["best-response"]
        assert each.regret["best-response"].mean == pytest.approx(-each.reward.mean, abs=1e-6)


def test_ebe_state_says_that_its_noise_and_its_ranking_mislead():
    result = gamelang.simulate(parse(WAREHOUSE), ["still", "drift"], steps=300, runs=64, baseline="ebe-state")
    notes = " ".join(result.notes)
    assert "sampling noise can inflate" in notes
    assert "`ebe-state` ranks still before drift, which earns more" in notes


@pytest.mark.parametrize("baseline", [(), "fixed-policies"], ids=["default", "fixed"])
def test_a_discounted_regret_is_by_the_discounted_return(baseline):
    result = gamelang.simulate(parse(FOREST), ["hasty", "slow"], "uniform", steps=200, runs=2, baseline=baseline)
    regrets = [each.mean for _, each in first_regrets(result)]
    assert regrets == pytest.approx([0, 1 / 0.6 - 1.2 / 0.84], abs=1e-7)


def test_the_optimal_policy_has_no_regret_in_a_run_that_the_discount_outlasts():
    patient = parse(FOREST.replace("0.4", "0.99"))
    hasty, slow = gamelang.simulate(patient, ["hasty", "slow"], "uniform", steps=11, runs=2).results
    assert slow.regret["best-response"].mean == 0
    gap = slow.discounted_return.mean - hasty.discounted_return.mean
    assert hasty.regret["best-response"].mean == pytest.approx(gap)


def test_a_tournament_ranks_by_the_discounted_return():
    hasty, slow = gamelang.tournament(parse(FOREST), steps=100, runs=2).ranking
    assert (hasty.entrant, slow.entrant) == ("hasty", "slow")
    assert [hasty.reward.mean, slow.reward.mean] == pytest.approx([1 / 0.6, 1.2 / 0.84])


def test_an_attack_finds_no_regret_in_an_optimal_policy():
    found = gamelang.attack(parse(FOREST), "hasty", steps=60, runs=4, nodes=1)
    assert found.baseline == "best-response"
    assert found.regret.mean == pytest.approx(0, abs=1e-7)


def test_each_opponent_gets_a_baseline_that_allows_for_its_reactions():
    game = parse(DILEMMA + TALLYING)
    result = gamelang.simulate(game, ["kind", "mean"], ["kind", "grim", "tallying"], steps=100, runs=2)
    names, regrets = zip(*first_regrets(result), strict=True)
    assert names == ("bayes", "best-response", "fixed-policies") * 2
    assert [each.mean for each in regrets] == pytest.approx([2, 0, 0, 0, 1.96, 1.96], abs=1e-4)
    assert all("bayes" in each.regret for each in result.results)


def test_against_a_learner_the_differences_in_regret_are_those_in_reward():
    result = gamelang.simulate("steering", ["uniform", "regret-matching"], "hedge", steps=500, runs=8)
    (difference,) = result.differences
    assert difference.regret["fixed-policies"].mean == pytest.approx(-difference.reward.mean)


def test_fixed_policies_come_close_to_the_best_response():
    both = ["best-response", "fixed-policies"]
    (result,) = gamelang.simulate("admission", "uniform", "usually_fast", steps=5000, runs=16, baseline=both).results
    assert result.regret["fixed-policies"].mean == pytest.approx(result.regret["best-response"].mean, abs=0.02)


def test_an_automaton_too_large_to_solve_does_not_stop_the_play(monkeypatch):
    def refuse(*arguments):
        raise gamelang.GamelangError("it is too large")

    monkeypatch.setattr(choice.BestResponse, "response", refuse)
    result = gamelang.simulate(parse(DILEMMA), "mean", "grim", steps=100, runs=2)
    assert list(result.results[0].regret) == ["fixed-policies", "bayes"]
    assert "it is too large" in result.notes[0]


def test_fixed_policies_are_added_where_the_best_response_is_loose(monkeypatch):
    loose = Response(Bracket(1.0, 4.0, False), None)
    monkeypatch.setattr(choice.BestResponse, "response", lambda *arguments: loose)
    result = gamelang.simulate(parse(DILEMMA), ["kind", "mean"], "grim", steps=100, runs=2)
    assert list(result.results[0].regret) == ["best-response", "bayes", "fixed-policies"]
    assert result.differences[0].regret["best-response"].ci95 == pytest.approx((1.96, 1.96))


def test_outside_its_domain_a_hull_says_so_and_does_not_favour_the_worst_policy():
    game = parse(
        """state side: west, east
        actions guest: stay, go
        actions host: pay, charge
        transition side = if guest == stay then {west: 0.98, east: 0.02} else {west: 0.02, east: 0.98}
        reward guest = if host == pay then 1 else 0
        strategy partial for host = if side == west then {pay: 0.4, charge: 0.6} else {pay: 0.9, charge: 0.1}
        strategy poor for guest = stay
        strategy rich for guest = go"""
    )
    result = gamelang.simulate(game, ["poor", "rich"], steps=5000, runs=4, baseline="cbe")
    poor, rich = (each.regret["cbe"] for each in result.results)
    assert poor.mean > 0.1 > abs(rich.mean)
    assert poor.ci95[1] > 0.48
    assert [note for note in result.notes if "of poor are outside the domain" in note]


def test_the_distance_to_the_balanced_flows_is_bounded_below_whatever_the_solver_returns():
    game = gamelang.Game.from_arrays(np.zeros((2, 1, 1)), np.array([[0, 1], [1, 0]]).reshape(2, 1, 1, 2))
    flows = FlowPolytope.of(Frequencies(game))
    frequencies = np.array([0.8, 0.2])
    distance = np.hypot(0.3, 0.3)  # the two states alternate
    random = np.random.default_rng(0)
    for _ in range(200):
        assert least_distance(flows, frequencies, random.dirichlet([1, 1]), random.normal(size=2)) <= distance
    (result,) = gamelang.simulate(game, "uniform", "uniform", steps=5, runs=2, baseline="cbe-feasible").results
    assert result.distance.ci95 == pytest.approx([np.hypot(0.1, 0.1)] * 2, abs=1e-6)


def test_a_general_sum_game_has_a_security_level_and_no_value():
    result = gamelang.simulate(parse(DILEMMA), "mean", "kind", steps=10, runs=2)
    assert "The security level of me_ is 1." in text(result)
    assert "me_'s security level" in [each.get_text() for each in gamelang.plot(result).legends[0].texts]


def test_arrays_work_as_lists():
    lists = {"learner": ["hedge", "uniform"], "baseline": ["bayes", "swap"], "checkpoints": [3, 7]}
    arrays = {name: np.array(each) for name, each in lists.items()}
    assert gamelang.simulate(steps=np.int64(10), **arrays).table() == gamelang.simulate(steps=10, **lists).table()
    ranked = gamelang.tournament("rock-paper-scissors", arrays["learner"], steps=10, baseline=arrays["baseline"])
    assert len(ranked.ranking) == 2
