"""Continuous draws have SciPy's distributions, and are refused wherever outcomes must be listed."""

import numpy as np
import pytest
from scipy import stats

import gamelang
from gamelang.support.errors import GamelangError, SpecError
from tests.playing import block, parse, result

MODEL = "actions p: x, y  actions q: u, v  reward p = [[1, 0], [0, 1]]\n"
DRAWS = {
    "uniform(-2, 5)": stats.uniform(-2, 7),
    "normal(3, 0.5)": stats.norm(3, 0.5),
    "gumbel(-1, 2)": stats.gumbel_r(-1, 2),
    "beta(1, 1)": stats.beta(1, 1),
    "beta(2.5, 40)": stats.beta(2.5, 40),
    "beta(0.3, 0.7)": stats.beta(0.3, 0.7),
    "beta(0.05, 3)": stats.beta(0.05, 3),
    "beta(1e6, 2e6)": stats.beta(1e6, 2e6),
    "{uniform(0, 1): 1/4, uniform(1, 4): 3/4}": stats.uniform(0, 4),
}


def drawn(draws, count, runs=4):
    """Makes `count` draws from each distribution in each run, as [run, distribution, draw]."""
    arms = ", ".join(f"{index} -> {draw}" for index, draw in enumerate(draws))
    source = f"strategy s {{ memory z[k in 0..{len(draws) - 1}, i in 1..{count}] = match k {{ {arms} }}  play x }}"
    (memory,) = block(parse(MODEL + source), "s", "uniform", range(runs)).players[0].memory()
    return memory.view(np.float64).reshape(runs, len(draws), count)


def test_each_draw_has_its_distribution_and_is_independent_of_the_others():
    samples = drawn(list(DRAWS), 20_000)
    for index, (draw, distribution) in enumerate(DRAWS.items()):
        assert stats.kstest(samples[:, index].ravel(), distribution.cdf).pvalue > 1e-3, draw
    normals = samples[:, 1]
    correlations = np.corrcoef([*normals[:, 1:], normals[0, :-1], samples[0, 0, 1:]])
    assert np.abs(correlations - np.eye(6)).max() < 0.03


def test_the_normal_distribution_has_its_tails():
    edges = np.array([-np.inf, -4, -3.7, -3.3, *np.linspace(-3, 3, 61), 3.3, 3.7, 4, np.inf])
    counts, _ = np.histogram(drawn(["normal(0, 1)"], 500_000), edges)
    assert stats.chisquare(counts, counts.sum() * np.diff(stats.norm.cdf(edges))).pvalue > 1e-3


def test_extreme_arguments_give_their_limits():
    draws = ["beta(1e-310, 3e-310)", "beta(1.7e308, 1.7e308)", "normal(7, 0)", "uniform(2, 2)"]
    ends, middle, seven, two = drawn(draws, 4000, runs=1)[0]
    assert set(ends) == {0, 1}
    assert ends.mean() == pytest.approx(0.25, abs=0.03)
    assert (set(middle), set(seven), set(two)) == ({0.5}, {7}, {2})


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        ("beta(t, 1)", "a shape of `beta` must be finite and above 0, but this is 0"),
        ("beta(1, huge - huge)", "a shape of `beta` must be finite and above 0, but this is nan"),
        ("normal(0, t - 1)", "the standard deviation must be finite and at least 0, but this is -1"),
        ("gumbel(huge, 1)", "the location must be finite, but this is inf"),
        ("uniform(1, t)", "low end first, not 1 to 0"),
    ],
)
def test_a_bad_argument_is_an_error(draw, message):
    source = f"strategy s {{ memory z = 0.0  let huge = exp(t + 1000)  play x  update {{ z = {draw} }} }}"
    with pytest.raises(SpecError, match=f"(?i){message}"):
        block(parse(MODEL + source), "s", "uniform", stages=1).play_until(1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("chance c = normal(0, 1)", "`normal` is a continuous distribution, but every draw of the model"),
        ("chance c = uniform(0, 1)", "is a continuous distribution, but every draw of the model"),
        ("strategy s = [x, y][floor(uniform(0, 2))]", "this is a distribution, not a value"),
        ("classifier c = uniform(0, 1)", "`class` cannot draw from a continuous distribution"),
    ],
)
def test_a_draw_is_refused_where_outcomes_are_listed(source, message):
    with pytest.raises(SpecError, match=message):
        gamelang.parse(MODEL + source)


COIN = "strategy coin for q { memory up = true  play if up then u else v  update { let z = normal(1, 1)  up = z > 0 } }"


def test_a_program_with_a_continuous_draw_is_general_even_if_its_memory_is_finite():
    game = parse(MODEL + COIN)
    assert gamelang.check(game).programs[0].category == "general"
    assert result(game, "pure(x)", "coin").reward.mean == pytest.approx(stats.norm.cdf(1), abs=0.005)


def test_its_policy_is_not_revealed():
    with pytest.raises(GamelangError, match="too many outcomes to list"):
        result(parse(MODEL + COIN, horizon=2), "op-exp3", "coin", steps=10)


def test_the_names_are_free_for_a_spec_and_its_imports(tmp_path):
    (tmp_path / "tools.game").write_text("let sort(a) = a + 1  let twice(a) = 2 * normal(a)")
    (tmp_path / "main.game").write_text("""
        import "tools.game"
        import learners
        param gumbel = 2
        let normal(a) = a
        let beta(a, b) = 0
        actions p: project, game_value
        reward p = p == game_value
        strategy s { memory n = sort(twice(gumbel))  play if n == 5 then game_value else project }
    """)
    game = gamelang.load(tmp_path / "main.game")
    assert result(game, "s", "uniform", steps=10).reward.mean == 1
    assert result(game, "thompson-sampling", "uniform", steps=500).reward.mean > 0.9
