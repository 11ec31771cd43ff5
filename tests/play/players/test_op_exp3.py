"""`op-exp3` and `adaptive-op-exp3`: their optimistic scores, against brute force, and their regret."""

from dataclasses import replace

import numpy as np
import pytest

import gamelang
from gamelang.model.dynamics import read_only
from gamelang.play.engine.block import Block
from gamelang.play.players.adaptive_op_exp3 import grid
from gamelang.play.players.build import player_factory
from gamelang.play.players.options import PlayerOptions
from gamelang.solvers.value import game_value
from gamelang.support import limits
from tests.play.episodic import brute_force, games
from tests.play.episodic.regret import total_regret

LEARNERS = {"op-exp3": "markov-policies", "adaptive-op-exp3": "general-policies"}


def block_of(game, learner, opponent, runs=1, **options):
    return Block(
        game,
        [player_factory(game, learner, 0, PlayerOptions(1000, **options)), player_factory(game, opponent, 1)],
        range(runs),
        0,
    )


def scores_of_one_more_episode(block, episodes):
    """What the first run's Hedge is given after that many, the episode's first state, and the model it then has."""
    horizon = block.stage.game.horizon
    player = block.players[0]
    block.play_until(episodes * horizon)
    before = player.hedges.totals[0].copy()
    first = int(block.stage.state[0])
    block.play_until((episodes + 1) * horizon)
    return player.hedges.totals[0] - before, first, player.estimator.models[0]


def estimated(game, model, first):
    dynamics = game.dynamics._replace(probability=read_only(model.probability, np.float64))
    return replace(game, dynamics=dynamics, start=np.eye(game.states)[first])


def test_without_a_bonus_the_scores_are_the_values_in_the_estimated_game():
    game = brute_force.random_game(2, horizon=2)
    scores, first, model = scores_of_one_more_episode(block_of(game, "op-exp3(bonus=0, rate=0)", "moody"), 200)
    expected = brute_force.markov_values(estimated(game, model, first), [(1, brute_force.moody(game, 1))])
    assert scores == pytest.approx(expected)
    tried = slice(model.first[game.dynamics.cell_start[2]])
    assert 0 < np.abs(model.probability - game.dynamics.probability)[tried].max() < 0.45


def test_the_bonus_of_the_theory_is_optimistic_and_both_classes_agree():
    game = brute_force.random_game(2, horizon=2)
    for episodes in (0, 5, 3000):
        block = block_of(game, "op-exp3(bonus=1, rate=0)", "moody")
        scores, first, _ = scores_of_one_more_episode(block, episodes)
        truth = brute_force.markov_values(replace(game, start=np.eye(4)[first]), [(1, brute_force.moody(game, 1))])
        assert (scores >= truth).all()
    found = []
    for experts in ((), ("markov[:16]",)):
        block = block_of(game, "op-exp3(rate=0)", "moody", experts=experts)
        found.append(scores_of_one_more_episode(block, 50)[0])
    assert found[0] == pytest.approx(found[1])


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_true_transitions_are_never_read(learner):
    """The engine's tables are built first, so spoiling the game's probabilities leaves play as it was."""
    earned = []
    for spoilt in (False, True):
        game = games.random_game(0)
        block_of(game, learner, "switching")
        if spoilt:
            noise = np.random.default_rng(0).random(len(game.dynamics.probability))
            object.__setattr__(game, "dynamics", game.dynamics._replace(probability=read_only(noise, np.float64)))
        block = block_of(game, learner, "switching", runs=4)
        actions = []
        for time in range(1, 150):
            block.play_until(time)
            actions.append(block.stage.actions[0].tolist())
        earned.append(actions)
    assert earned[0] == earned[1]
    assert len({tuple(each) for each in earned[0]}) > 2


@pytest.mark.parametrize("seed", [11, 12])
@pytest.mark.parametrize("learner", LEARNERS)
def test_regret_grows_no_faster_than_the_root(learner, seed):
    game = games.random_game(seed, random_start=seed % 2)
    steps = [250, 4000]
    for opponent in ("fixed", "switching", "adaptive" if learner == "op-exp3" else "wary"):
        found = total_regret(game, learner, steps, 8, opponent=opponent, baseline=LEARNERS[learner])
        idle = total_regret(game, "uniform", steps, 8, opponent=opponent, baseline=LEARNERS[learner])
        for (total, _), episodes in zip(found, steps, strict=True):
            assert total < 1.5 * episodes**0.5
        assert idle[-1][0] > 4 * steps[-1] ** 0.5


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_default_bonus_explores_past_a_sure_small_reward(learner):
    game = gamelang.parse("""
        horizon = 4
        state s: 0..3 = 0
        actions p1: rest, swim
        actions p2: calm, rough
        chance gains = bernoulli(if p2 == calm then 0.6 else 0.5)
        transition s = if p1 == rest then 0 else min(3, s + gains)
        reward p1 = if p1 == rest then 0.01 * (s == 0) else s == 3
    """)
    (early, _), (late, _) = total_regret(game, learner, [2000, 4000], 8, opponent="uniform")
    assert late - early < 0.02 * 2000  # resting loses 0.126 an episode


def test_an_adaptive_opponent_cannot_exploit_the_coarse_grid():
    options = {"opponent": "adaptive", "baseline": "general-policies"}
    ((total, _),) = total_regret("patrol", "adaptive-op-exp3", [30_000], 8, **options)
    assert total < 3.3 * 30_000**0.5  # with the grid alone it is about 0.035 an episode


def test_only_the_adaptive_one_competes_with_general_policies():
    game = gamelang.load("lower-bound-3", horizon=2)
    game = gamelang.parse(game.spec.module.source.text + "strategy twice for coins = episode % 2", horizon=2)
    found = gamelang.simulate(game, list(LEARNERS), "twice", steps=400, runs=4, baseline="none").results
    assert found[0].reward.mean < 0.6
    assert found[1].reward.mean > 0.98


def test_where_p1_does_not_steer_nothing_is_enumerated():
    game = brute_force.random_game(5, horizon=40, steered=False, programs="strategy slow = episode // 7 % 3 % 2")
    ((total, _),) = total_regret(game, "op-exp3", [1000], 8, opponent="slow")  # there are 2^80 policies
    ((idle, _),) = total_regret(game, "uniform", [1000], 8, opponent="slow")
    assert total < idle / 20


def test_it_finds_the_best_expert_even_if_that_is_random_and_remembers():
    game = brute_force.random_game(1)
    experts = ["echo", "moody", "coin"]
    for _ in range(2):
        values = {name: gamelang.evaluate(game, name, "moody").reward for name in experts}
        (found,) = gamelang.simulate(
            game, "op-exp3", "moody", experts=experts, baseline="expert-policies", steps=3000, runs=8
        ).results
        assert found.reward.mean == pytest.approx(max(values.values()), abs=0.25)
        experts.remove(max(values, key=values.get))


@pytest.mark.parametrize("learner", LEARNERS)
def test_in_the_other_seat_it_learns_its_own_best_reply(learner):
    game = brute_force.random_game(2, horizon=2)
    policy = brute_force.leaning(game, 0)
    most = max(
        brute_force.value(game, policy, lambda _, state, table=table: np.eye(2)[table[state]], seat=1)
        for table in np.ndindex(2, 2, 2, 2)
    )
    (found,) = gamelang.simulate(game, "leaning", learner, steps=2000, runs=8, baseline="none").results
    assert found.opponent_reward.mean == pytest.approx(most, abs=0.15)


def test_a_player_that_cannot_reveal_its_policy_is_refused():
    class Hidden:
        def play(self, view):
            return "watch"

    for opponent in ("adaptive-op-exp3", Hidden):
        with pytest.raises(gamelang.GamelangError, match=r"cannot reveal its policy.*--baseline bayes"):
            gamelang.simulate("patrol", "uniform", opponent, baseline="markov-policies")


def test_self_play_approaches_the_value():
    game = games.random_game(3)
    (found,) = gamelang.simulate(game, "op-exp3", "op-exp3", steps=3000, runs=8, baseline="none").results
    assert found.reward.mean == pytest.approx(game_value(game).bracket.middle, abs=0.03)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_run_does_not_depend_on_the_others(learner):
    game = games.random_game(0)
    few, many = (
        gamelang.simulate(game, learner, "wary", baseline=list(LEARNERS.values()), steps=200, runs=runs).curves()
        for runs in (2, 5)
    )
    assert few
    assert few == many[: len(few)]


def test_policies_are_the_same_though_dead_memory_differs():
    game = brute_force.random_game(
        0, programs="strategy alternating { memory n = 0  play (t + n - n) % 2  update { n += other } }"
    )
    block = block_of(game, "adaptive-op-exp3", "alternating")
    block.play_until(300)
    assert block.players[0].store.stored_policies.counts[0, :3].tolist() == [50, 50, 0]


def test_too_many_policies_for_the_adaptive_one():
    with limits.with_limits(revealed=5), pytest.raises(limits.LimitError, match=r"6 different policies.*use op-exp3"):
        gamelang.simulate(
            brute_force.random_game(4, horizon=2), "adaptive-op-exp3", "drifting", runs=2, baseline="none"
        )


@pytest.mark.parametrize(
    ("game", "learner", "message"),
    [
        ("rock-paper-scissors", "op-exp3", "needs an episodic game"),
        ("patrol", "op-exp3(bonus=-1)", "`bonus` must be a number"),
        ("patrol", "adaptive-op-exp3(mixtures=0.5)", "`mixtures` must be a whole number"),
    ],
)
def test_bad_requests(game, learner, message):
    with pytest.raises(gamelang.GamelangError, match=message):
        gamelang.simulate(game, learner)


def test_the_grid_is_the_finest_that_fits():
    assert grid(1, 32).tolist() == [[1]]
    assert grid(40, 32).shape == (40, 40)
    assert grid(3, 32).shape == (3, 28)
    assert np.allclose(grid(3, 32).sum(axis=0), 1)
    assert grid(3, 32).min() == 0
