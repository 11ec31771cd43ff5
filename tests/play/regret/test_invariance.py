"""No regret changes with an offset, a unit, or an action that is never played."""

from functools import cache

import numpy as np
import pytest

import gamelang
from gamelang.envelopes.kinds.registry import NAMES as ENVELOPES

# The rewards are eighths, so that an offset of 1e12 rounds none of them.
SOURCE = """
param offset = 0.0
param unit = 1.0
param penalty = -8.0
state s: 0..1 = 0
actions p: a, b, never
actions q: x, y
let base = {rewards}
let rise = {rises}
transition s = if p == never then 0 else {{1: rise[s][p == b][q], 0: 1 - rise[s][p == b][q]}}
reward p = offset + unit * (if p == never then penalty else base[s][p == b][q] / 8)
strategy mixed for p = {{a: 0.25, b: 0.75}}
strategy plain for p = a
strategy leaning for q = if s == 0 then {{x: 0.3, y: 0.7}} else {{x: 0.6, y: 0.4}}
classifier parity = t % 2
{objective}
"""
IN_ANY_GAME = ["bayes", "order(1)", "experts", "categories", "swap", "clairvoyant", "best-response", "fixed-policies"]
BASELINES = {
    "": [*IN_ANY_GAME, "truth", *(name for name in ENVELOPES if name != "temporal")],
    "duration = 1 + (p == b)": IN_ANY_GAME,
    "discount = 0.9": ["best-response", "fixed-policies"],
    "horizon = 3": ["markov-policies", "general-policies", "expert-policies", "best-response", "fixed-policies"],
}
CHANGES = [{"offset": 1e9}, {"offset": -1e12}, {"unit": 2.0**-40}, {"unit": 1e9}, {"penalty": -1e12}]
CHANGES.append({"offset": 1e9, "penalty": -1e14})


@cache
def regrets(objective, seed, **params):
    random = np.random.default_rng(seed)
    rewards = random.integers(0, 16, (2, 2, 2)).tolist()
    rises = (random.integers(2, 9, (2, 2, 2)) / 10).tolist()
    source = SOURCE.format(rewards=rewards, rises=rises, objective=objective).replace("[p == b]", "[0 + (p == b)]")
    if "duration" in objective:
        source = source.replace("= offset +", "= offset * (1 + (p == b)) +")
    options = {"steps": 200, "runs": 2, "experts": ["mixed", "plain"], "classifier": "parity"}
    game = gamelang.parse(source, **params)
    (result,) = gamelang.simulate(game, "mixed", "leaning", baseline=BASELINES[objective], **options).results
    return {name: each.mean / params.get("unit", 1) for name, each in result.regret.items()}


@pytest.mark.parametrize("change", CHANGES, ids=str)
@pytest.mark.parametrize("seed, objective", list(enumerate(BASELINES)))
def test_every_baseline(seed, objective, change):
    expected = regrets(objective, seed)
    found = regrets(objective, seed, **change)
    assert found.keys() == expected.keys()
    differing = {
        name: (found[name], each)
        for name, each in expected.items()
        if abs(found[name] - each) > (1e-3 if name in ENVELOPES and name != "bayes" else 1e-7)
    }
    assert not differing


def test_a_dominant_action_has_exactly_no_regret_under_an_offset():
    game = gamelang.parse(
        "actions p: hi, lo  actions q: x, y  reward p = 1e12 + [[0.7, 0.2], [0.1, 0]][p][q]  strategy top for p = hi"
    )
    (result,) = gamelang.simulate(game, "top", "uniform", baseline="bayes,swap,experts", experts="pure").results
    assert [each.mean for each in result.regret.values()] == [0, 0, 0]
