"""The lower bounds and the reduction, against their closed forms."""

from itertools import product

import numpy as np
import pytest

import gamelang
from gamelang.support.files import bundled_specs
from tests.play.episodic.regret import best, total_regret


def test_lower_bound_1_is_met_by_the_best_search():
    game = gamelang.load("lower-bound-1", horizon=6)
    steps = [4, 16, 32, 100]
    for episodes, (total, error) in zip(steps, total_regret(game, "searcher", steps, 256), strict=True):
        assert total == pytest.approx(sum(1 - k / 32 for k in range(1, min(episodes, 32) + 1)), abs=4 * error)


def test_lower_bound_1_is_linear_from_actions_and_not_from_policies():
    steps = [16, 64]  # there are 128 secrets
    for learner in ("q-learning", "regret-matching"):
        found = total_regret("lower-bound-1", learner, steps, 32, feedback="actions")
        assert all(total > 0.7 * episodes for (total, _), episodes in zip(found, steps, strict=True))
    assert total_regret("lower-bound-1", "op-exp3", steps, 32)[-1][0] < 10
    with pytest.raises(gamelang.GamelangError, match="it needs --feedback policy"):
        gamelang.simulate("lower-bound-1", "op-exp3", feedback="actions")


def test_lower_bound_2_pays_only_the_secret_and_hides_it():
    source = bundled_specs()["lower-bound-2"].read_text().replace("uniform(0..2 ** (horizon - 1) - 1)", "5")
    game = gamelang.parse(
        source.replace("reward guess = judge == pay and step == horizon - 1", "reward guess = judge == pay")
        + "reward judge = (judge == halt) * 10 ** step\nfamily code(c in 0..7) for guess = c // 2 ** step % 2",
        horizon=4,
    )
    found = [gamelang.evaluate(game, f"code({code})", "latent") for code in range(8)]
    assert [each.reward for each in found] == pytest.approx([(code == 5) / 4 for code in range(8)])
    # The judge's reward spells out when it halts, which is all that the learner sees.
    assert [each.opponent_reward for each in found] == pytest.approx([1110 / 4] * 8)


@pytest.mark.parametrize(("horizon", "episodes", "total"), [(2, 3, 15 / 16), (4, 8, 2.76211), (6, 32, 10.8439)])
def test_lower_bound_3(horizon, episodes, total):
    game = gamelang.load("lower-bound-3", horizon=horizon)
    found = best(game, "fresh", "general-policies", episodes, runs=256)["general-policies"]
    assert episodes * (found - 1 / 2) == pytest.approx(total, abs=0.02 * episodes**0.5 * 4)


def test_three_sat_with_every_clause():
    assert gamelang.evaluate("three-sat", "pure(1)", "random_clause").reward == pytest.approx(7 / 8)


def test_three_sat_is_max_sat():
    rng = np.random.default_rng(0)
    clauses = [(1 + rng.choice(4, 3, replace=False)) * rng.choice([-1, 1], 3) for _ in range(60)]
    most = max(
        sum(any((literal > 0) == truth[abs(literal) - 1] for literal in clause) for clause in clauses)
        for truth in product((False, True), repeat=4)
    )
    source = bundled_specs()["three-sat"].read_text().replace("uniform(0..len(clauses) - 1) each episode", "0")
    in_turn = source.replace("clauses[held]", "clauses[episode % len(clauses)]")
    game = gamelang.parse(in_turn, clauses=str(np.array(clauses).tolist()))
    found = best(game, "random_clause", ["markov-policies", "general-policies"], 60)
    assert most < 60 and list(found.values()) == pytest.approx([most / 60] * 2)
