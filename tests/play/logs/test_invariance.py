"""An offset, a unit or an action that is never played changes no audit."""

import numpy as np
import pytest

import gamelang
from gamelang.support.errors import GamelangError

# The offset, the unit and the penalty on an extra action. Powers of two keep every reward exact.
CHANGES = [(2.0**40, 1, None), (0, 2.0**-40, None), (0, 2.0**40, None), (0, 1, -1e12), (-(2.0**30), 2.0**-10, -1e15)]


def figures(result, unit):
    totals = {name: each.total / unit for name, each in result.regret.items()}
    return totals, [(rule.when, rule.action, rule.stages) for rule in result.policy], len(result.notes)


def assert_alike(found, expected, error=1e-6):
    assert found[0] == pytest.approx(expected[0], abs=error)
    assert found[1:] == expected[1:]


@pytest.mark.parametrize("seed", range(5))
def test_a_log_with_no_spec(seed):
    random = np.random.default_rng(seed)
    rewards = random.integers(0, 1000, (3, 2000)) / 64
    choices = {"pick": random.choice(list("abc"), 2000), "zone": random.integers(4, size=2000)}

    def audited(offset, unit, penalty):
        columns = dict(zip("abc", offset + unit * rewards, strict=True))
        if penalty:
            columns["never"] = np.full(2000, penalty)
        options = {"chose": "pick", "by": "zone", "baseline": "swap"}
        return figures(gamelang.audit(columns | choices, rewards=list(columns), **options), unit)

    for change in CHANGES:
        assert_alike(audited(*change), audited(0, 1, None))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("timed", [False, True])
def test_a_log_of_a_spec_with_some_numbers_of_its_own(seed, timed):
    random = np.random.default_rng(seed)
    rewards = random.integers(0, 1000, (2, 3)) / 64
    durations = random.integers(1, 4, (3, 3)) if timed else np.ones((3, 3))
    own = random.integers(2, size=500)
    other = random.integers(3, size=500)
    logged = rewards[own, other] + (random.random(500) < 0.01) / 64

    def audited(offset, unit, penalty):
        table = offset * durations[:2] + unit * rewards
        if penalty:
            table = np.vstack([table, np.full(3, penalty)])
        game = gamelang.Game.from_arrays(table, duration=durations[: len(table)] if timed else None)
        log = {"p1": own, "p2": other, "reward": offset * durations[own, other] + unit * logged}
        result = gamelang.audit(game, log, baseline="order(1)")
        assert result.reward.total == log["reward"].sum()
        return figures(result, unit)

    # An offset times a duration is rounded, which may move each row by half of its last digit.
    error = 500 * np.spacing(3 * 2.0**40) / 2 if timed else 1e-6
    for change in CHANGES:
        assert_alike(audited(*change), audited(0, 1, None), error)


def test_a_learners_gain():
    costs = np.random.default_rng(0).integers(0, 1000, (2, 5000)) / 64
    gains = []
    for offset in 0, 2.0**40:
        log = {"pick": ["a"] * 5000, "a": costs[0] + offset, "b": costs[1] + offset}
        (learner,) = gamelang.audit(log, chose="pick", costs="a,b", learner="uniform", runs=4).learners
        gains.append(learner.total_gain.ci95)
    assert gains[1] == pytest.approx(gains[0], abs=1e-6)


@pytest.mark.parametrize(("offset", "penalty"), [(0, -1), (0, -1e9), (1e9, -1)])
def test_a_reward_that_chance_cannot_give_is_refused(offset, penalty):
    game = gamelang.parse(
        f"""actions a: bet, never  chance win = bernoulli(0.5)
        reward a = {offset} + (if a == never then {penalty} else 10 * win)"""
    )
    result = gamelang.audit(game, {"a": ["bet"] * 2, "reward": [offset + 10.03125, offset]})
    assert result.reward.total == 2 * offset + 10.03125
    assert "1 of the rows differ" in result.notes[0]
    with pytest.raises(GamelangError, match="this reward has probability 0"):
        gamelang.audit(game, {"a": ["bet"] * 2, "reward": [offset + 7, offset]})
