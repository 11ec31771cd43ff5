"""Combining draws by variable elimination gives the game that running over all their combinations gives."""

import math
import random
from collections import defaultdict

import numpy as np
import pytest
from scipy import sparse, stats

import gamelang
from gamelang.language.explore import elimination
from gamelang.support.errors import SpecError


def outcomes_by_cell(game):
    """Returns, by (cell, successor, signal), the probability of each reward."""
    dynamics = game.dynamics
    found = defaultdict(lambda: defaultdict(float))
    for cell in range(game.cells):
        for outcome in range(*dynamics.outcome_start[cell : cell + 2]):
            signal = game.signal.labels[game.signal.index[outcome]] if game.signal else None
            reward = round(float(game.reward.at(cell, outcome)), 9)
            found[cell, int(dynamics.successor[outcome]), signal][reward] += dynamics.probability[outcome]
    return found


def mean_of(rewards):
    return sum(reward * chance for reward, chance in rewards.items()) / sum(rewards.values())


def random_integer(rng, atoms, depth):
    """Writes an integer expression. Some of its parts would fail if they were evaluated where they should not be."""
    if depth == 0:
        return rng.choice(atoms)
    a, b, c = (random_integer(rng, atoms, rng.randrange(depth)) for _ in range(3))
    forms = [
        f"{a} + {b} - {c}",
        f"{a} * {b}",
        f"min({a}, {b})",
        f"if {a} != 0 then {b} // {a} else {c}",
        f"if p == 1 then {a} + {b} else if {a} > {b} then {c} else 2",
        f"sum(c[i] * {a} for i in 1..3 if i != {b})",
        "sum(c[i] for i in 1..1 + x)",
        f"max(c[i] + {a} for i in 1..3)",
        f"0 + any(c[i] == {a} for i in 1..3) + all(c[i] > 0 and 2 // c[i] > {b} for i in 1..3)",
        f"c[1 + {a} % 3]",
        f"match ({a} % 2, {b} % 2) {{ (0, 0) -> {c}, (1, _) -> 1, _ -> {a} }}",
        f"twice({a}) + triangle({b} % 3) + shared",
    ]
    return f"({rng.choice(forms)})"


def random_spec(rng):
    draws = ["x", "p", "c[1]", "c[2]", "c[3]", "d", "e[0]", "e[1]", "y[1]"]
    following = [*draws, "next(x)", "next(y[0])", "sum(next(y[i]) for i in 0..1)", "next(y[x % 2])"]
    return f"""
        {rng.choice(["", "", "horizon = 2", "until x == 2", "signal = (d > 0, next(x))"])}
        actions p: 0..1
        state x: 0..2
        state y[i in 0..1]: 0..1 = uniform(0..1)
        chance c[i in 1..3] = binomial(1 + (i == 2), 1 / (i + x + 1))
        chance d = {{c[1] + c[2]: 0.25, uniform(-1..0): 0.75}}
        chance e[i in 0..1] = if c[i + 1] > 0 then binomial(c[i + 1], 0.3) else 0
        let twice(n) = n + n + c[3]
        let triangle(n) = if n == 0 then d else n + triangle(n - 1)
        let shared = sum(c) + sum(e)
        transition x = {random_integer(rng, draws, 2)} % 3
        transition y[i in 0..1] = {{(y[i] + e[i]) % 2: 0.5, {random_integer(rng, draws, 1)} % 2: 0.5}}
        reward p = if x == 1 then {random_integer(rng, following, 1)} else
            1.5 * {random_integer(rng, following, 2)} - {random_integer(rng, following, 1)} / (x + 1) + 7
    """


@pytest.mark.parametrize("seed", [2, 4])
def test_elimination_agrees_with_enumeration(seed, monkeypatch):
    source = random_spec(random.Random(seed))
    monkeypatch.setattr(elimination, "_MOST_WAYS_TO_ENUMERATE", math.inf)
    enumerated = gamelang.parse(source)
    monkeypatch.setattr(elimination, "_MOST_WAYS_TO_ENUMERATE", 1)
    monkeypatch.setattr(elimination, "_LEAST_SAVING", 1e-100)
    eliminated = gamelang.parse(source)
    with gamelang.with_limits(combinations=1):
        averaged = gamelang.parse(source)
    assert averaged.spec.averages_rewards and not eliminated.spec.averages_rewards

    expected, drawn, means = map(outcomes_by_cell, (enumerated, eliminated, averaged))
    assert expected.keys() == drawn.keys() == means.keys()
    assert eliminated.start == pytest.approx(enumerated.start)
    for key, rewards in expected.items():
        assert drawn[key] == pytest.approx(rewards, rel=1e-12)
        assert sum(means[key].values()) == pytest.approx(sum(rewards.values()), rel=1e-12)
        assert mean_of(means[key]) == pytest.approx(mean_of(rewards), abs=1e-8)


def test_the_sum_of_twenty_dice():
    game = gamelang.parse("actions p: a  chance die[i in 1..20] = uniform(1..6)  reward p = sum(die)")
    expected = (np.polynomial.Polynomial(np.full(6, 1 / 6)) ** 20).coef
    order = np.argsort(game.reward.realised)
    assert game.reward.realised[order].tolist() == list(range(20, 121))
    assert game.dynamics.probability[order] == pytest.approx(expected, rel=1e-12)


def test_an_error_that_only_a_rare_combination_meets_is_reported():
    source = (
        "actions p: a  state x: 0..35  chance die[i in 1..6] = uniform(1..6)  transition x = sum(die)  reward p = 0"
    )
    with pytest.raises(SpecError, match=r"`x` would be 36, outside its range 0\.\.35"):
        gamelang.parse(source)


def test_rewards_with_too_many_values_are_averaged():
    source = "actions p: a  chance die[i in 1..4] = uniform(1..50)  reward p = sum(die[i] * 50 ** i for i in 1..4)"
    game = gamelang.parse(source)
    assert game.spec.averages_rewards
    assert game.reward.mean == pytest.approx([25.5 * sum(50**i for i in range(1, 5))], rel=1e-13)


@pytest.mark.parametrize(
    ("name", "reference", "values"),
    [("poisson", stats.poisson, [0, 1e-30, 0.01, 3, 120, 1000]), ("geometric", stats.geom, [1, 0.999, 0.5, 0.01])],
)
def test_only_tails_below_rounding_are_left_out(name, reference, values):
    game = gamelang.parse(f"actions p: 0..{len(values) - 1}  reward p = {name}({values}[p])")
    for cell, value in enumerate(values):
        outcomes = slice(*game.dynamics.outcome_start[cell : cell + 2])
        counts = game.reward.realised[outcomes]
        with np.errstate(divide="ignore"):
            assert reference.sf(counts.max(), value) <= 2**-80 * (min(1, value) if name == "poisson" else 1)
            assert reference.cdf(counts.min() - 1, value) <= 2**-80
            assert game.dynamics.probability[outcomes] == pytest.approx(reference.pmf(counts, value), rel=1e-10, abs=0)


def test_a_power_of_a_count_has_its_true_mean():
    game = gamelang.parse("actions p: a  chance orders = poisson(2.5)  reward p = orders ** 3")
    assert game.reward.mean[0] == pytest.approx(2.5**3 + 3 * 2.5**2 + 2.5, rel=1e-15)


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("chance k = geometric(1/2)  reward p = 2.0 ** k", "depends on the far tail"),
        ("state x: 0..9  chance k = poisson(1)  transition x = k  reward p = 0", r"cap this with `min\(9, …\)`"),
        ("reward p = poisson(-1)", "a rate must be from 0"),
        ("reward p = geometric(0)", "needs a probability above 0"),
        ("reward p = geometric(1e-300)", "too many steps"),
    ],
)
def test_misuse_of_a_count_is_explained(rest, message):
    with pytest.raises(SpecError, match=message):
        gamelang.parse(f"actions p: a  {rest}")


def test_the_car_rental_example_has_the_known_values():
    game = gamelang.load("car-rental")
    dynamics = game.dynamics
    transitions = sparse.csr_array((dynamics.probability, dynamics.successor, dynamics.outcome_start))
    values = np.zeros(game.states)
    for _ in range(220):
        values = np.maximum.reduceat(game.reward.mean + 0.9 * (transitions @ values), dynamics.cell_start[:-1])
    assert values.reshape(21, 21).diagonal()[::10] == pytest.approx([421.414063, 574.948324, 636.989607], abs=1e-6)


def test_a_log_of_drawn_rewards_serves_a_game_that_averages_them(tmp_path):
    source = """
        param rate = 2
        actions shop: 0..2
        state stock: 0..6
        chance orders = poisson(rate)
        chance returns = poisson(1)
        chance tips = poisson(1)
        transition stock = min(6, max(0, stock - orders) + returns + shop)
        reward shop = 3 * min(stock, orders) + tips - shop"""
    log = tmp_path / "log.csv"
    drawn = gamelang.simulate(gamelang.parse(source, rate=3), "uniform", "uniform", steps=3000, runs=2, trace=log)
    with gamelang.with_limits(combinations=1):
        game = gamelang.parse(source)
    assert "mean reward" in " ".join(gamelang.simulate(game, "uniform", "uniform", steps=10, runs=2).notes)
    assert "mean reward" not in " ".join(drawn.notes)
    assert "rewards were not checked" in " ".join(gamelang.audit(game, log).notes)
    assert gamelang.fit(game, log, param="rate").params["rate"].estimate == pytest.approx(3, abs=0.2)
