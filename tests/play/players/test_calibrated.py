"""`calibrated`: its calibration score, its best responses and the envelopes that it attains."""

from collections import defaultdict

import numpy as np
import pytest

import gamelang
from gamelang import Game, GamelangError
from gamelang.play.engine.block import Block
from gamelang.play.engine.stage import Player, PlayerFactory
from gamelang.play.players import build
from gamelang.play.players.forecaster import FORECAST
from gamelang.support.jit import F2, routine


@routine
def least_likely(guesses: F2, width: int, rows: F2) -> None:
    for run in range(len(rows)):
        least = 0
        for action in range(width):
            if guesses[run, action] < guesses[run, least]:
                least = action
        for action in range(rows.shape[1]):
            rows[run, action] = action == least


class Spoiler(PlayerFactory):
    """Sees the learner's mixed action in a guessing game, and plays what it is least likely to guess."""

    name = "spoiler"

    def bind(self, stage):
        player = Player(stage, 1)
        width = stage.game.actions[1].width

        def meet(learner, factory):
            learner.reveal()
            player.before = [least_likely(learner.probabilities, width, player.probabilities)]

        player.meet = meet
        return player


@pytest.mark.parametrize("outcomes, most", [(2, 0.02), (3, 0.05), (6, 0.15)])
def test_it_stays_calibrated_against_an_opponent_that_sees_its_mixed_action(outcomes, most):
    game = Game.from_arrays(np.eye(outcomes))
    found, control = gamelang.simulate(
        game, ["calibrated", "fictitious-play"], Spoiler(), steps=100_000, runs=1, checkpoints=1000
    ).results
    score = found.figures["calibration"].mean
    assert score < min(most, found.checkpoints[0].figures["calibration"].mean / 1.8)
    assert found.regret["bayes"].mean < score
    assert control.regret["bayes"].mean >= 1 / outcomes


def test_the_score_is_that_of_the_forecasts_that_were_made_and_answered():
    game = gamelang.load("rock-paper-scissors")
    block = Block(
        game, [build.player_factory(game, "calibrated", 0), build.player_factory(game, "hedge", 1)], range(1), 0
    )
    player = block.players[0]
    errors = defaultdict(float)
    payoff = game.reward.mean.reshape(3, 3)
    for time in range(1, 1001):
        offered = player.tables[0, player.counts[0, 2:6], FORECAST : FORECAST + 3].copy()
        block.play_until(time)
        forecast = offered[player.drawn[0]]
        own, other = (actions[0] for actions in block.stage.actions)
        assert forecast.min() >= -1e-12
        assert forecast.sum() == pytest.approx(1)
        assert (payoff @ forecast)[own] == pytest.approx((payoff @ forecast).max())
        errors[forecast.tobytes()] += np.eye(3)[other] - forecast
    assert len(errors) > 16  # so the table has grown
    assert player.metrics()["calibration"][0] == pytest.approx(sum(map(np.linalg.norm, errors.values())) / 1000)


@pytest.mark.parametrize("opponent", ["left_then_right(20000)", "relentless(100)", "mostly_left", "regret-matching"])
def test_it_attains_the_calibration_envelope(opponent):
    (found,) = gamelang.simulate(
        "duration", "calibrated", opponent, steps=40_000, runs=2, baseline="calibration"
    ).results
    assert found.regret["calibration"].mean < 0.03


def test_bayes_is_attained_only_where_the_opponent_sets_the_durations():
    def worst(spec):
        (found,) = gamelang.simulate(
            spec, "calibrated", "left_then_right(20000)", steps=40_000, runs=2, checkpoints=20_000
        ).results
        return max(each.regret["bayes"].mean for each in (found, *found.checkpoints))

    assert worst("their-clock") < 0.01
    assert worst("duration") > (22**0.5 - 4) / 3


def test_it_forecasts_state_by_state_and_from_either_seat():
    game = gamelang.parse("""
        state s: one, two
        actions p1: heads, tails
        actions p1: edge when s == two
        actions p2: heads, tails
        transition s = if s == one then two else one
        reward p1 = 0
        reward p2 = p1 == p2
        strategy leaning for p1 = if s == one then {heads: 0.9, tails: 0.1} else {heads: 0.1, tails: 0.7, edge: 0.2}
    """)
    (found,) = gamelang.simulate(game, "leaning", "calibrated", runs=4, baseline="none").results
    assert found.opponent_reward.mean == pytest.approx(0.8, abs=0.015)


def test_a_run_does_not_depend_on_the_others():
    def first_run(runs):
        found = gamelang.simulate("rock-paper-scissors", "calibrated", "hedge", steps=2000, runs=runs)
        return [row for row in found.curves() if row["run"] == 1]

    assert first_run(1) == first_run(9) != []


def test_it_refuses_a_game_that_it_steers():
    with pytest.raises(GamelangError, match="firm affects the transitions; use `approach`"):
        gamelang.simulate("steering", "calibrated")
