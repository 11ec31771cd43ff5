"""The rankings and matches of `tournament`."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

import gamelang
from gamelang.support.errors import GamelangError, UsageError
from gamelang.support.limits import LimitError
from tests.playing import rows_of

PENNIES = """
actions a: heads, tails
actions b: heads, tails
reward a = if a == b then 3 else 1
strategy steady = heads
strategy biased = {heads: 0.2, tails: 0.8}
"""


def means(result):
    return {(each.entrant, each.player): each.reward.mean for each in result.ranking}


def test_the_ranking_by_hand():
    result = gamelang.tournament("prisoners-dilemma", ["always_cooperate", "always_defect", "grim"], steps=10, runs=2)
    expected = [("always_defect", (5 + 1 + 1.4) / 3), ("grim", (3 + 0.9 + 3) / 3), ("always_cooperate", 2)]
    assert [(row["entrant"], row["reward"]) for row in result.table()] == [(a, pytest.approx(b)) for a, b in expected]
    assert all(row["reward_low"] == row["reward_high"] for row in result.table())
    assert len(result.matches) == 9


def test_equal_means_share_a_rank():
    result = gamelang.tournament("prisoners-dilemma", ["tit_for_tat", "grim"], steps=10, runs=2)
    assert [each.rank for each in result.ranking] == [1, 1]


def test_a_match_is_what_simulate_gives():
    options = {"steps": 300, "runs": 6, "seed": 5, "noise": 0.1, "baseline": "bayes"}
    match = gamelang.tournament("prisoners-dilemma", ["joss", "grim"], **options).matches[1]
    alone = gamelang.simulate("prisoners-dilemma", "joss", "grim", **options).results[0]
    assert (match.reward, match.opponent_reward, match.regret) == (alone.reward, alone.opponent_reward, alone.regret)


def test_intervals_cover_the_truth_in_a_zero_sum_game():
    game = gamelang.parse(PENNIES.replace("if a == b then 3 else 1", "[[3, 0], [1, 2]]"))
    payoff = np.array([[3, 0], [1, 2]])
    mixes = {"steady": np.array([1, 0]), "biased": np.array([0.2, 0.8])}
    truth = np.mean(
        [(mixes["biased"] @ payoff @ each - each @ payoff @ mixes["biased"]) / 2 for each in mixes.values()]
    )
    covered = 0
    for seed in range(40):
        result = gamelang.tournament(game, steps=20, runs=32, seed=seed)
        low, high = next(each.reward.ci95 for each in result.ranking if each.entrant == "biased")
        covered += low <= truth <= high
    assert covered >= 34 and high - low < 0.2


def test_players_with_different_actions_are_ranked_apart():
    game = gamelang.parse("""
        actions a: up, down   actions b: left, right
        reward a = [[4, 0], [1, 2]]   reward b = [[1, 3], [5, 0]]
        strategy high = up   strategy low = down   strategy west = left   strategy east = right
    """)
    result = gamelang.tournament(game, steps=5, runs=2)
    assert means(result) == {("high", "a"): 2, ("low", "a"): 1.5, ("west", "b"): 3, ("east", "b"): 1.5}
    assert [each.rank for each in result.ranking] == [1, 2, 1, 2]
    assert sum(len(axes.images) for axes in gamelang.plot(result).axes) == 2
    alone = gamelang.tournament(game, "high", steps=5, runs=2)
    assert [each.opponent for each in alone.matches] == ["uniform", "minimax"]
    assert [row["entrant"] for row in alone.match_table()] == ["high", "high"]
    assert "no entrant can play b" in alone.notes[0]


def test_a_game_with_one_player():
    game = gamelang.parse("actions a: 1..3  reward a = a  family fixed(k in 1..3) = k")
    assert means(gamelang.tournament(game, "fixed", steps=5, runs=2)) == {(f"fixed({k})", "a"): k for k in (1, 2, 3)}


def test_named_entrants_join_the_declared_ones_and_python_ones_keep_apart():
    @dataclass(repr=False)
    class Fixed:
        action: int

        def play(self, state):
            return self.action

    result = gamelang.tournament(gamelang.parse(PENNIES), [Fixed(0), Fixed(1), "steady"], declared=True, steps=5)
    assert {each.entrant for each in result.ranking} == {"steady", "biased", "Fixed", "Fixed #2"}


def test_a_replay_sets_the_steps():
    assert gamelang.tournament("rain", "uniform", declared=True, runs=2).steps == 1461


def test_refusals():
    with pytest.raises(UsageError, match="did you mean `grim`"):
        gamelang.tournament("prisoners-dilemma", "grimm")
    with pytest.raises(UsageError, match="declares no strategy"):
        gamelang.tournament(gamelang.Game.from_arrays(np.eye(2)))
    with pytest.raises(GamelangError, match="--feedback reward hides"):
        gamelang.tournament("prisoners-dilemma", "grim", feedback="reward")
    with gamelang.with_limits(members=3), pytest.raises(LimitError, match="4 matches"):
        gamelang.tournament(gamelang.parse(PENNIES))


def test_the_command(cli, tmp_path):
    (tmp_path / "pennies.game").write_text(PENNIES)
    result = cli("tournament", "--steps=50", "--runs=1", "--json", "--out=all.csv", "--plot=heat.svg")
    ranking = json.loads(result.stdout)["ranking"]
    rows = rows_of("all.csv")
    for each in ranking:
        own = [float(row["reward"]) for row in rows if row["entrant"] == each["entrant"]]
        assert (len(own), np.mean(own)) == (4, pytest.approx(each["reward"]["mean"]))
    assert (tmp_path / "heat.svg").stat().st_size
    assert "is an input" in cli("tournament", "--out=pennies.game").stderr


def test_in_a_discounted_zero_sum_game_the_second_seat_earns_the_negative():
    game = gamelang.parse(PENNIES + "discount = 0.5")
    (match,) = gamelang.tournament(game, "steady", steps=60, runs=2).matches
    assert (match.reward.mean, match.opponent_reward.mean) == pytest.approx((6, -6))


@pytest.mark.parametrize(("ending", "order"), [("", ["lazy", "keen"]), ("else -inf", ["keen", "lazy"])])
def test_play_that_must_end_and_does_not_ranks_last(ending, order):
    game = gamelang.parse(f"""
        state home: bool
        actions driver: wait, drive
        transition home = driver == drive
        until home {ending}
        reward driver = if driver == drive then -5 else 0
        strategy lazy for driver = wait
        strategy keen for driver = drive
    """)
    ranking = gamelang.tournament(game, steps=20, runs=2).ranking
    assert [(each.rank, each.entrant) for each in ranking] == list(enumerate(order, 1))
