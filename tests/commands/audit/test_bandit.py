"""The estimates of `audit` from a bandit log, against their formulas and against known truths."""

import json

import numpy as np
import pandas as pd
import pytest

import gamelang
from gamelang.support.errors import GamelangError, UsageError

MEANS = np.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])  # [context, action]
LOGGING = np.array([[0.6, 0.3, 0.1], [0.15, 0.25, 0.6]])
COLUMNS = {"chose": "action", "reward": "reward", "propensity": "p"}
FLAGS = ["--chose=action", "--reward=reward", "--propensity=p"]


def bandit_log(seed=0, rows=2000, logging=LOGGING):
    random = np.random.default_rng(seed)
    context = random.integers(2, size=rows)
    action = (random.random((rows, 1)) > logging[context].cumsum(axis=1)[:, :-1]).sum(axis=1)
    reward = (random.random(rows) < MEANS[context, action]).astype(float)
    return pd.DataFrame({"context": context, "action": action, "reward": reward, "p": logging[context, action]})


def holds(estimate, value):
    return estimate.ci95[0] <= value <= estimate.ci95[1]


def test_the_estimates_follow_their_formulas():
    log = bandit_log(rows=150)
    result = gamelang.audit(log, **COLUMNS, by="context")
    for action, value in result.actions.items():
        weight = (log.action == action) / log.p
        assert value.inverse_propensity.mean == pytest.approx((weight * log.reward).mean())
        assert value.self_normalised.mean == pytest.approx(np.average(log.reward, weights=weight))
        assert value.effective_sample_size == pytest.approx(weight.sum() ** 2 / (weight**2).sum())

        prediction = np.zeros(150)
        for row in range(150):
            others = weight.to_numpy() * (np.arange(150) != row)
            alike = others * (log.context.to_numpy() == log.context[row])
            count = np.count_nonzero(alike)
            means = [np.average(log.reward, weights=each) for each in (alike, others)]
            prediction[row] = np.average(means, weights=[count, 4])
        assert value.mean == pytest.approx((prediction + weight * (log.reward - prediction)).mean())
        assert value.gain.mean == pytest.approx(value.mean - log.reward.mean())


@pytest.mark.parametrize(("propensity", "by"), [("p", ()), ("p", "context"), (None, "context")])
def test_the_intervals_hold_the_truth_where_the_plain_means_are_biased(propensity, by):
    hits = []
    for seed in range(20):
        result = gamelang.audit(bandit_log(seed), chose="action", reward="reward", propensity=propensity, by=by)
        for action, value in result.actions.items():
            hits += [holds(each, MEANS[:, action].mean()) for each in (value, value.self_normalised)]
            assert value.ci95[1] - value.ci95[0] < 0.2
    assert np.mean(hits) > 0.9
    assert any("assumes" in note for note in result.notes) == (propensity is None)


def test_a_context_is_learned_and_random_ids_are_not():
    log = bandit_log(rows=6000)
    result = gamelang.audit(log, **COLUMNS, by="context")
    assert holds(result.learned, 0.55) and result.context_gain.ci95[0] > 0.05
    assert {rule.when["context"]: rule.action for rule in result.policy} == {0: 2, 1: 0}

    random = np.random.default_rng(0)
    log = log.assign(reward=random.normal(size=6000), id=random.integers(1000, size=6000))
    assert holds(gamelang.audit(log, **COLUMNS, by="id", bands=0).out_of_sample, 0)


@pytest.mark.parametrize(
    ("other_context", "options", "reason"),
    [
        ([0.5, 0.5, 0], {}, "stand for only"),
        ([0.5, 0.5, 0], {"by": "context"}, "never makes that choice"),
        ([0.5, 0.5, 0], {"by": "context", "propensity": None}, "never makes that choice"),
        ([1, 0, 0], {}, "never makes that choice"),
    ],
)
def test_an_action_that_some_rows_never_take_is_refused(other_context, options, reason):
    result = gamelang.audit(bandit_log(logging=np.array([LOGGING[0], other_context])), **COLUMNS | options)
    assert reason in result.actions[2].refusal and result.actions[0].refusal is None
    assert result.to_json()["actions"]["2"]["mean"] is None
    assert "no support" in gamelang.plot(result).axes[0].get_yticklabels()[2].get_text()


def test_a_few_rows_with_no_support_widen_the_interval():
    log = bandit_log()
    log.loc[:79, ["action", "p"]] = 0, 1.0
    value = gamelang.audit(log, **COLUMNS).actions[1]
    plain = gamelang.audit(log[80:], **COLUMNS).actions[1]
    assert np.ptp(value.ci95) - np.ptp(plain.ci95) == pytest.approx(2 * 80 / 2000, abs=0.02)


def test_a_rare_action_is_refused_and_one_that_never_paid_may_yet():
    log = {"action": ["a"] * 70 + ["b"] * 28 + ["c"] * 2, "reward": [0, 1] * 35 + [0] * 30}
    actions = gamelang.audit(log, chose="action", reward="reward").actions
    assert "effective sample size is 2" in actions["c"].refusal
    assert actions["b"].self_normalised.ci95[1] == pytest.approx(1 - 0.05 ** (1 / 28))


def test_an_action_that_was_lucky_once_does_not_lead():
    log = bandit_log(rows=1000)
    expected = gamelang.audit(log, **COLUMNS, by="context")
    log.loc[0, ["action", "reward", "p"]] = 3, 1.0, 0.001
    found = gamelang.audit(log, **COLUMNS, by="context")
    assert found.out_of_sample.mean == pytest.approx(expected.out_of_sample.mean, abs=0.03)
    assert {rule.action for rule in found.policy} == {0, 2}


def test_one_click_on_a_light_row_does_not_pass_for_certainty():
    log = {
        "action": ["a"] * 40 + ["b"] * 1000,
        "reward": [1] + [0] * 1039,
        "p": [0.5] * 20 + [0.02] * 20 + [0.96] * 1000,
    }
    value = gamelang.audit(log, **COLUMNS).actions["a"]
    assert value.mean < 0.01 and value.ci95[1] > 2.5 / value.effective_sample_size


def test_propensities_that_the_log_contradicts_are_noted():
    log = bandit_log()
    assert gamelang.audit(log, **COLUMNS).notes == []
    assert "more often than" in gamelang.audit(log.assign(p=log.p / 2), **COLUMNS).notes[0]


def test_costs_an_offset_and_a_unit_change_nothing():
    log = bandit_log()
    expected = gamelang.audit(log, **COLUMNS, by="context")
    log["cost"] = 2.0**40 - 4 * log.reward
    found = gamelang.audit(log, chose="action", cost="cost", propensity="p", by="context")
    assert found.out_of_sample.moved(0, 1 / 4).ci95 == pytest.approx(expected.out_of_sample.ci95)
    assert found.actions[1].moved(2.0**40, 1 / 4).ci95 == pytest.approx(expected.actions[1].ci95, abs=1e-4)


def test_a_spreadsheet_gives_the_same_text_json_and_table(cli, tmp_path):
    log = bandit_log(rows=300)
    expected = gamelang.audit(log, **COLUMNS)
    text = log.assign(p=[f"{each:.0%}" for each in log.p]).to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "log.csv").write_text(f"My ads\n{text};Total;{log.reward.sum():.0f};\n")
    document = json.loads(cli("audit", "log.csv", *FLAGS, "--json").stdout)
    assert document["actions"] == expected.to_json()["actions"]
    assert f"{expected.actions[0].mean:.2f} ±" in cli("audit", "log.csv", *FLAGS).stdout
    table = pd.DataFrame(expected.table())
    assert list(table.doubly_robust) == [each.mean for each in (*expected.actions.values(), expected.learned)]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(0, "was not 0"), (60, "write 60% or 0.6"), (250, "weights"), (-0.5, "logarithms"), (None, "cell is empty")],
)
def test_a_bad_propensity_is_named_with_its_row(cell, message):
    with pytest.raises(GamelangError, match=f"row 1 .*`p`.*{message}"):
        gamelang.audit({"action": list("aba"), "reward": [1, 0, 0], "p": [0.5, cell, 0.5]}, **COLUMNS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chose": None}, "needs --chose"),
        ({"reward": None}, "either --reward or --cost"),
        ({"cost": "reward"}, "either --reward or --cost"),
        ({"propensity": "reward"}, "a column each"),
        ({"by": "Action"}, "cannot depend on"),
        ({"learner": "hedge"}, "--learner does not apply"),
        ({"reward": ["reward"]}, "take headers"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        gamelang.audit(bandit_log(rows=10), **COLUMNS | options)
