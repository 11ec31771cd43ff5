"""NumPy's and pandas's containers work wherever lists do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gamelang
from gamelang.support.arguments import as_list, plain


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pd.Index, iter])
@pytest.mark.parametrize("items", [["a", "b"], [1, 2], [0.5, 2.5], [True, False], []])
def test_every_container_gives_the_same_plain_items(container, items):
    found = as_list(container(items))
    assert found == items
    assert [type(item) for item in found] == [type(item) for item in items]


def test_one_item_is_not_taken_apart():
    for item in ["ab", Path("a.csv"), {"a": 1}, len, np.ndarray, 0]:
        assert as_list(item) == [item]
    assert as_list(None) == []
    assert as_list(range(2)) == [0, 1]
    assert type(as_list(np.array(3))[0]) is int


def test_plain_reaches_inside_lists_and_tuples():
    assert repr(plain([np.eye(2, dtype=int), (np.float64(1), np.str_("a"))])) == "[[[1, 0], [0, 1]], (1.0, 'a')]"


RPS = "rock-paper-scissors"
LOG = {"chosen": ["A", "B", "A"], "A": [1, 3, 2], "B": [2, 1, 1], "day": [1, 1, 2], "zone": [1, 2, 2]}
MOVES = {"P1": ["rock", "paper"], "P2": ["paper", "paper"]}
PRIZES = "param prizes = [0, 0]  param extra = 0  actions a: 0..1  reward a = prizes[a] + extra"
BRIEF = {"steps": 20, "runs": 2}


def moves(make):
    return dict(zip(gamelang.load(RPS).players, map(make, MOVES.values()), strict=True))


def first_step(env):
    env.reset(seed=0)
    return env.step(0)[1:4]


# Each takes `make`, which turns a list into the container that is being tried.
CALLS = {
    "analyze": lambda make: gamelang.analyze(RPS, make(["bayes", "cbe"]), against=make(["biased", "uniform"])),
    "analyze at": lambda make: gamelang.analyze(RPS, "bayes", at=make(["rock=1", "rock=0.5,paper=0.5"])),
    "analyze vary": lambda make: gamelang.analyze(RPS, "bayes", grid=make([3])[0], vary=make(["rock", "paper"])),
    "simulate": lambda make: gamelang.simulate(
        RPS,
        make(["hedge", "exp3"]),
        make(["biased", "uniform"]),
        baseline=make(["bayes", "swap"]),
        checkpoints=make([5, 10]),
        **BRIEF,
    ),
    "simulate scalars": lambda make: gamelang.simulate(
        make([RPS])[0], steps=make([20])[0], runs=make([2])[0], seed=make([3])[0], noise=make([0.25])[0]
    ),
    "simulate experts": lambda make: gamelang.simulate(RPS, experts=make(["uniform", "hedge"]), **BRIEF),
    "tournament": lambda make: gamelang.tournament(
        RPS, make(["hedge", "exp3"]), baseline=make(["bayes", "swap"]), experts=make(["uniform", "hedge"]), **BRIEF
    ),
    "attack": lambda make: (
        gamelang.attack(RPS, experts=make(["uniform", "pure(rock)"]), nodes=make([1])[0], steps=4, runs=2).regret
    ),
    "audit costs": lambda make: gamelang.audit(
        {name: make(column) for name, column in LOG.items()},
        chose="chosen",
        costs=make(["A", "B"]),
        by=make(["day", "zone"]),
        learner=make(["hedge", "exp3"]),
    ),
    "audit rewards": lambda make: gamelang.audit(LOG, chose="chosen", rewards=make(["A", "B"])),
    "audit spec": lambda make: gamelang.audit(RPS, moves(make), baseline=make(["bayes", "swap"])),
    "parse": lambda make: gamelang.parse(PRIZES, prizes=make([1, 5]), extra=make([2])[0]).reward.mean.tolist(),
    "from_arrays": lambda make: gamelang.analyze(
        gamelang.Game.from_arrays(
            [make([3, -1]), make([-2, 1])], actions=(make(["up", "down"]), make([1, 2])), players=make(["me", "you"])
        )
    ),
    "from_arrays states": lambda make: gamelang.analyze(
        gamelang.Game.from_arrays(
            np.arange(8).reshape(2, 2, 2), np.full((2, 2, 2, 2), 0.5), start=make([0.5, 0.5]), states=make(["x", "y"])
        )
    ),
    "gym_env": lambda make: first_step(gamelang.gym_env(RPS, make(["biased"]), steps=make([1])[0])),
    "sweep": lambda make: gamelang.sweep(
        "simulate",
        "admission",
        {"capacity": make([2, 3])},
        learner=make(["uniform"]),
        noise=make([0.25]),
        baseline=make(["bayes", "swap"]),
        jobs=make([1])[0],
        **BRIEF,
    ),
}


def without_timings(value):
    if isinstance(value, dict):
        return {name: without_timings(item) for name, item in value.items() if "second" not in name}
    return [without_timings(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", CALLS)
def test_public_functions_take_arrays_and_series_wherever_they_take_lists(name):
    def outcome(make):
        result = CALLS[name](make)
        return json.dumps(without_timings(result.to_json())) if hasattr(result, "to_json") else result

    assert outcome(np.array) == outcome(pd.Series) == outcome(list)
