"""P2's regret, the gaps from equilibrium, and the three experiments of the guide."""

import pickle
from itertools import product

import numpy as np
import pytest

import gamelang
from gamelang.commands.shared.display import text

RNG = np.random.default_rng(5)
ROW, COL = RNG.random((2, 3, 4))
MIXED = {"feedback": "mixed", "baseline": "none"}


def means(estimates):
    return {name: each.mean for name, each in estimates.items()}


def test_regrets_and_gaps_follow_from_the_counts():
    game = gamelang.Game.from_arrays(ROW, opponent_reward=COL)
    pairing = gamelang.simulate(game, "regret-matching", "hedge", steps=80, runs=5, baseline="bayes, swap").results[0]
    joint = pairing.joint[:, 0] / 80
    x, y = joint.sum(axis=2), joint.sum(axis=1)

    def regrets(joint, payoff):
        gains = joint @ payoff.T - (joint * payoff).sum(axis=2, keepdims=True)
        return gains.sum(axis=1).max(axis=1), gains.max(axis=2).sum(axis=1)

    def nash(x, y):
        return np.maximum(regrets(x[:, :, None] * y[:, None], ROW)[0], regrets(y[:, :, None] * x[:, None], COL.T)[0])

    first, second = regrets(joint, ROW), regrets(joint.swapaxes(1, 2), COL.T)
    assert means(pairing.opponent_regret) == pytest.approx({"bayes": second[0].mean(), "swap": second[1].mean()})
    assert means(pairing.gaps) == pytest.approx(
        {
            "nash": nash(x, y).mean(),
            "correlated": np.maximum(first[1], second[1]).mean(),
            "coarse": np.maximum(first[0], second[0]).clip(0).mean(),
            "last": nash(*(mixed[:, -1, 0] for mixed in pairing.mixed_actions.values())).mean(),
        }
    )


def test_p2_has_the_regrets_that_it_would_have_as_p1():
    options = {"feedback": "mixed", "steps": 50, "baseline": "bayes, shifting(2), fixed-policies"}
    game = gamelang.Game.from_arrays(ROW, opponent_reward=COL)
    swapped = gamelang.Game.from_arrays(COL.T, opponent_reward=ROW.T)
    as_p2 = gamelang.simulate(game, "regret-matching", "hedge", **options).results[0]
    as_p1 = gamelang.simulate(swapped, "hedge", "regret-matching", **options).results[0]
    assert means(as_p2.opponent_regret) == pytest.approx(means(as_p1.regret), abs=1e-12)
    assert means(as_p2.gaps) == pytest.approx(means(as_p1.gaps), abs=1e-12)


def test_gaps_ignore_an_offset_and_follow_the_unit():
    def gaps(offset, unit):
        game = gamelang.Game.from_arrays(ROW * unit + offset, opponent_reward=COL * unit - offset)
        return means(gamelang.simulate(game, "hedge", "hedge", steps=50, **MIXED).results[0].gaps)

    plain = gaps(0, 1)
    assert gaps(1e6, 1) == pytest.approx(plain, abs=1e-7)
    assert gaps(0, 1e-9) == pytest.approx({name: gap * 1e-9 for name, gap in plain.items()}, rel=1e-9, abs=0)


def test_a_fixed_opponent_has_no_regret_and_no_gaps():
    entry = gamelang.simulate(steps=10).to_json()["results"][0]
    assert not {"opponent_regret", "gaps", "data"} & set(entry)


@pytest.mark.parametrize("objective", [{}, {"discount": 0.8}, {"horizon": 2}])
def test_exploitability_matches_a_search_over_pure_strategies(objective):
    rng = np.random.default_rng(1)
    game = gamelang.Game.from_arrays(rng.random((2, 2, 2)), rng.dirichlet([1, 1], (2, 2, 2)), **objective)
    pairing = gamelang.simulate(game, "hedge", "regret-matching", steps=200, runs=1, baseline="none").results[0]
    states = game.states
    reward = game.reward.mean.reshape(states, 2, 2)
    transition = np.zeros((game.cells, states))
    cell = np.arange(game.cells).repeat(np.diff(game.dynamics.outcome_start))
    np.add.at(transition, (cell, game.dynamics.successor), game.dynamics.probability)

    def value(f, g):
        chances = f[:, :, None] * g[:, None]
        chain = np.einsum("sab,sabn->sn", chances, transition.reshape(states, 2, 2, states))
        earned = (chances * reward).sum(axis=(1, 2))
        if game.horizon:
            return game.start @ (earned + chain @ earned)
        if game.discount:
            return game.start @ np.linalg.solve(np.eye(states) - game.discount * chain, earned)
        return game.start @ np.linalg.matrix_power(chain, 1000) @ earned

    def gains(f, g):
        pure = [np.eye(2)[list(actions)] for actions in product(range(2), repeat=states)]
        return max(value(each, g) for each in pure) - value(f, g), value(f, g) - min(value(f, each) for each in pure)

    joint = pairing.joint[0] / pairing.joint[0].sum(axis=(1, 2), keepdims=True)
    average = gains(joint.sum(axis=2), joint.sum(axis=1))
    last = gains(*(mixed[0, -1] for mixed in pairing.mixed_actions.values()))
    expected = {"nash": max(average), "last": max(last)}
    expected |= {"exploitability": sum(average), "last_exploitability": sum(last)}
    assert means(pairing.gaps) == pytest.approx(expected, abs=1e-8)


def test_both_sides_are_measured_in_a_game_with_a_goal():
    game = gamelang.parse("""
        state over: bool = false
        actions p: heads, tails
        actions q: heads, tails, edge
        chance ends = bernoulli(1/2)
        transition over = ends
        until over
        let stake = if p == heads then (if q == heads then 2 else if q == tails then -1 else 0)
          else (if q == heads then -1 else if q == tails then 1 else 3)
        reward p = if ends then stake else 0
    """)
    payoff = np.array([[2, -1, 0], [-1, 1, 3]])
    pairing = gamelang.simulate(game, "hedge", "hedge", steps=4000, runs=1).results[0]
    x, y = (mixed[0, -1, 0, :count] for mixed, count in zip(pairing.mixed_actions.values(), payoff.shape, strict=True))
    assert pairing.gaps["last_exploitability"].mean == pytest.approx((payoff @ y).max() - (x @ payoff).min(), abs=1e-6)
    assert abs(pairing.opponent_regret["fixed-policies"].mean) < 0.15 and abs(pairing.reward.mean - 0.2) < 0.1


def test_optimistic_hedge_has_a_gap_of_one_over_t_and_hedge_of_one_over_its_root():
    def gaps(name):
        options = {"steps": 100_000, "checkpoints": 1000, **MIXED}
        result = gamelang.simulate("rock-paper-scissors", f"{name}(start=[6, 3, 1])", name, **options)
        return [row["gap_coarse"] for row in result.table()]

    early, late = gaps("optimistic-hedge")
    assert early / late == pytest.approx(100, rel=0.05)
    early, late = gaps("hedge")
    assert 5 < early / late < 20


def test_the_last_iterate_of_hedge_cycles_while_its_average_converges():
    learner = "hedge(rate=0.2, start=[4, 3, 3])"
    result = gamelang.simulate(
        "rock-paper-scissors", learner, learner, steps=3000, checkpoints=range(2000, 3000, 20), **MIXED
    )
    pairing = result.results[0]
    favourites = pairing.mixed_actions["row"][0, :, 0].argmax(axis=1)
    assert set(favourites) == {0, 1, 2} and np.count_nonzero(np.diff(favourites)) > 6
    assert min(checkpoint.gaps["last"].mean for checkpoint in pairing.checkpoints) > 0.3
    assert pairing.gaps["nash"].mean < 0.03


def test_play_in_shapleys_game_reaches_the_coarse_equilibria_but_not_nash():
    result = gamelang.simulate("shapley", "hedge", "hedge", steps=30_000, runs=16, baseline="none")
    gaps = result.results[0].gaps
    assert gaps["coarse"].ci95[1] < 0.005
    assert gaps["nash"].ci95[0] > 0.1 and gaps["correlated"].ci95[0] > 0.1


def test_a_tiny_gap_is_printed_as_it_is():
    learner = "optimistic-hedge(rate=0.5, start=[6, 3, 1])"
    result = gamelang.simulate("rock-paper-scissors", learner, "optimistic-hedge(rate=0.5)", steps=1800, **MIXED)
    gap = result.results[0].gaps["last"].mean
    assert 1e-13 < gap < 1e-7 and f"{gap:.6g}" in text(result)


def test_the_plot_has_logarithmic_gaps_and_the_path_even_after_pickling():
    game = gamelang.Game.from_arrays(ROW[:2, :2])
    result = gamelang.simulate(game, "hedge", "hedge", steps=40, **MIXED)
    panels = gamelang.plot(pickle.loads(pickle.dumps(result))).axes
    assert (panels[0].get_xscale(), panels[0].get_yscale()) == ("log", "log")
    end = [mixed[0, -1, 0, 0] for mixed in result.results[0].mixed_actions.values()]
    assert panels[8].lines[0].get_xydata()[-1] == pytest.approx(end)
    assert result.curves()[-1]["gap_nash"] == result.results[0].gaps["nash"].mean
