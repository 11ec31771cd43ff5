"""The regrets and policies of `audit`, checked by hand, against pandas and against `simulate`."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import gamelang
from gamelang.support.errors import UsageError
from tests.games import MARKET
from tests.playing import load, parse

COMMUTE = "weather,route,A,B\nsun,B,20,26.5\nrain,A,35,27\nsun,A,21,25\nrain,A,33,28\nsun,B,19,26\n"
EPISODIC = """
actions p: a, b  actions q: a, b  state n: 0..3 = 0
transition n = n + (p == q)  reward p = n  horizon = 3
"""
WITHOUT_SPEC = {"chose": "route", "costs": ["A", "B"]}


@pytest.fixture
def run(cli, tmp_path):
    def run(text, *words):
        (tmp_path / "log.csv").write_bytes(text.encode())
        return cli("audit", *words)

    return run


@pytest.mark.parametrize(
    "text",
    [COMMUTE, "\ufeffMy commute\r\n\r\n" + COMMUTE.upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n")],
)
def test_a_log_of_costs_without_a_spec(run, text):
    document = json.loads(
        run(text, "log.csv", "--chose", "route", "--costs", "A,B", "--by", "weather", "--json").stdout
    )
    assert document["reward"] == pytest.approx({"mean": -141.5 / 5, "total": -141.5, "error": 0})
    totals = {name: each["total"] for name, each in document["regret"].items()}
    assert totals == pytest.approx({"bayes": 13.5, "categories": 26.5, "clairvoyant": 26.5})
    assert [(rule["action"], rule["stages"], rule["regret"]) for rule in document["policy"]] == [
        ("A", 3, 13.5),
        ("B", 2, 13),
    ]


@pytest.mark.parametrize("form", [pd.DataFrame, dict])
def test_columns_in_memory_agree_with_pandas(form):
    random = np.random.default_rng(0)
    pay = {f"pay_{a}": random.normal(size=500).round(1) for a in "xyz"}
    columns = {
        "day": random.integers(7, size=500),
        "wet": random.random(500) < 0.3,
        "pick": random.choice(list("xyz"), 500),
        **pay,
    }
    frame = pd.DataFrame(columns)
    names = {a: f"pay_{a}" for a in "xyz"}
    result = gamelang.audit(form(columns), chose="pick", rewards="x,y,z", column=names, by=["day", "wet"])
    earned = sum(frame[f"pay_{a}"][frame.pick == a].sum() for a in "xyz")
    sums = frame.groupby(["day", "wet"])[[*pay]].sum()
    best = {
        "bayes": sums.sum().max(),
        "categories": sums.max(axis=1).sum(),
        "clairvoyant": frame[[*pay]].max(axis=1).sum(),
    }
    assert {name: earned + each.total for name, each in result.regret.items()} == pytest.approx(best)
    policy = pd.DataFrame(result.table()).sort_values(["day", "wet"])
    assert list("pay_" + policy.best_action) == list(sums.idxmax(axis=1))
    assert gamelang.plot(result).axes[0].lines[1].get_ydata()[-1] == pytest.approx(result.regret["categories"].total)


def test_a_learner_sees_the_past_of_its_own_category_only(run):
    words = ["log.csv", "--chose=route", "--costs=A,B", "--by=weather", "--learner=fictitious-play", "--json"]
    (learner,) = json.loads(run(COMMUTE, *words).stdout)["learners"]
    cost = 20 + 35 + 21 + 28 + 19
    assert learner["reward"]["ci95"] == pytest.approx([-cost / 5, -cost / 5])
    assert (learner["basis"], learner["total_gain"]["mean"]) == ("replay", pytest.approx(141.5 - cost))


@pytest.mark.parametrize(
    ("spec", "opponent", "options"),
    [
        (
            MARKET,
            "moody",
            {
                "baseline": "bayes,clairvoyant,categories,order(2),swap,experts",
                "classifier": "phase",
                "experts": "follower,coin",
            },
        ),
        ("duration", "uniform", {"baseline": "bayes,clairvoyant,order(1)"}),
        ("admission", "usually_fast", {"baseline": "bayes,ebe-state"}),
        (EPISODIC, "uniform", {"baseline": "bayes,ebe-state"}),
    ],
    ids=["market", "duration", "admission", "episodic"],
)
def test_the_audit_of_a_trace_is_the_simulation(tmp_path, spec, opponent, options):
    played = parse(spec) if " " in spec else load(spec)
    (simulated,) = gamelang.simulate(
        played, "uniform", opponent, steps=400, runs=1, trace=tmp_path / "t.csv", **options
    ).results
    audited = gamelang.audit(played, tmp_path / "t.csv", **options)
    # A simulation credits each stage with its expected reward, and an audit with the one that was drawn.
    trace = pd.read_csv(tmp_path / "t.csv")
    assert audited.reward.total == pytest.approx(trace["reward"].sum())
    for name in options["baseline"].split(","):
        level = simulated.reward.mean + simulated.regret[name].mean
        assert audited.would_earn[name].mean == pytest.approx(level, abs=1e-9), name
        assert audited.regret[name].mean == pytest.approx(level - audited.reward.mean, abs=1e-9), name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((each, "either --costs or --rewards") for each in ({}, {"chose": "route"}, {**WITHOUT_SPEC, "rewards": "A"})),
        ({**WITHOUT_SPEC, "steps": 3}, "no option `steps`"),
        ({**WITHOUT_SPEC, "column": {"C": "A"}}, "`C` is not one"),
        ({**WITHOUT_SPEC, "column": {"B": "A"}}, "a column of their own"),
        ({**WITHOUT_SPEC, "by": 3}, "`by` take headers"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        gamelang.audit({"route": ["A"], "A": [1], "B": [2]}, **options)


def test_a_rule_need_not_use_all_of_its_classes():
    game = gamelang.parse("actions a: h, k actions b: h, k reward a = a == b classifier far = 7 + 2 * (t % 2)")
    found = gamelang.audit(game, {"a": ["h"] * 4, "b": ["h", "k"] * 2}, classifier="far")
    assert [(rule.when["far"], rule.action) for rule in found.policy] == [
        ("as in stage 1", "h"),
        ("as in stage 2", "k"),
    ]


def test_without_choices_the_policies_are_compared_with_each_other(run):
    words = ["log.csv", "--costs=A,B", "--by=weather", "--learner=fictitious-play"]
    document = json.loads(run(COMMUTE, *words, "--json").stdout)
    totals = {name: each["total"] for name, each in document["would_earn"].items()}
    assert totals == {"bayes": -128, "categories": -115, "clairvoyant": -115}
    assert (document["reward"], document["regret"], document["policy"][0]["regret"]) == (None, {}, None)
    assert document["learners"][0]["total_gain"]["mean"] == pytest.approx(128 - 123)
    shown = run(COMMUTE, *words).stdout
    assert "regret" not in shown and "the log" not in shown and "123" in shown
    assert "needs --chose" in run(COMMUTE, *words, "--baseline=swap").stderr


def test_arrays_work_wherever_lists_do():
    log = pd.read_csv(io.StringIO(COMMUTE))
    lists = {"costs": ["A", "B"], "by": ["weather", "route"], "learner": ["hedge", "uniform"], "baseline": ["swap"]}
    expected = gamelang.audit(log, chose="route", runs=4, **lists).to_json()
    arrays = {name: np.array(each) for name, each in lists.items()}
    assert gamelang.audit(log.to_records(), chose="route", runs=np.int64(4), **arrays).to_json() == expected
