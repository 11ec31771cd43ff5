"""`approach` and `blackwell`: distances come from the `cbe` baseline or from closed forms, not from the learner."""

import numpy as np
import pytest

import gamelang
from gamelang import Game, GamelangError
from gamelang.envelopes.kinds.cbe import ConvexBayes
from gamelang.model.rearrange import from_seat
from gamelang.play.engine.totals import Totals
from gamelang.support.progress import Deadline
from tests.playing import block, seated, totals

BOTH = ["approach", "blackwell"]


def results(game, learner, opponent, steps=100_000, runs=2, baseline="cbe", **more):
    return gamelang.simulate(game, learner, opponent, steps=steps, runs=runs, baseline=baseline, **more).results


def random_game(seed, states, durations=False):
    random = np.random.default_rng(seed)
    shape = (states, 2, 3)
    duration = random.integers(1, 4, shape) if durations else None
    return Game.from_arrays(random.random(shape), random.dirichlet(np.full(states, 0.5), shape), duration=duration)


@pytest.mark.parametrize("opponent", ["mostly_north", "shadow", "q-learning"])
def test_they_attain_the_envelope_that_per_state_regret_matching_misses(opponent):
    *planners, control = results("steering", [*BOTH, "regret-matching"], opponent)
    for each in planners:
        assert each.distance.mean < 0.025
        assert each.reward.mean > 0.37  # the value is 0.8 × 1/2
    assert control.distance.mean > 0.2
    assert control.reward.mean < 0.2


@pytest.mark.parametrize("stake", [1000, 0.001])
def test_the_units_of_the_reward_make_no_difference(stake):
    game = gamelang.load("example-1", stake=stake)
    *planners, safe = results(game, [*BOTH, "minimax"], "always_heads", steps=10_000, baseline="none")
    assert [each.reward.mean / stake for each in planners] == pytest.approx([0.5, 0.5], abs=0.001)
    assert safe.reward.mean / stake == pytest.approx(0.25, abs=0.01)


def test_example_1_reaches_its_guarantee_against_a_biased_coin():
    for each in results("example-1", BOTH, "biased", steps=10**6, runs=1, baseline="none"):
        assert each.reward.mean == pytest.approx(3 / 8, abs=0.005)


@pytest.mark.parametrize("opponent", ["three_phases(100000)", "markov[1]"])
def test_section_5_is_approached_at_the_end_of_every_phase(opponent):
    """No play at all is far from this game's set, so the margin is narrow."""
    *planners, control = results("section-5", [*BOTH, "pure(1)"], opponent, 300_000, 1, checkpoints=[10**5, 2 * 10**5])
    for each, most in zip(planners, [0.011, 0.003], strict=True):  # `approach` lets λ grow to its radius
        for scores in (*each.checkpoints, each):
            assert scores.distance.mean - 1e-4 <= scores.figures["certificate"].mean < most
    assert control.checkpoints[0].distance.mean > 0.005


def test_ties_decide_the_guarantee_of_example_3():
    first, last = results("example-3", [f'blackwell(ties="{ties}")' for ties in ("first", "last")], "biased")
    assert first.reward.mean == pytest.approx(1 / 2, abs=0.005)
    assert last.reward.mean == pytest.approx(1 / 4 + 0.9 / 2, abs=0.01)


def test_a_game_that_is_only_0_reachable_keeps_its_value():
    *planners, control = results("example-2", [*BOTH, "uniform"], "regret-matching", baseline="none")
    assert all(each.reward.mean > 0.745 for each in planners)
    assert control.reward.mean < 0.7


def test_a_better_class_that_the_opponent_never_opens_does_not_stall_planning():
    game = gamelang.parse("""
        state s: hall, vault
        actions p1: heads, tails
        actions p2: heads, tails, unlock
        transition s = if s == hall then (if p2 == unlock then vault else hall)
          else if p1 == tails or p2 == unlock then hall else vault
        reward p1 = if s == vault then 3 else if p1 == p2 then 1 else 0
        strategy stubborn for p2 = tails
    """)
    for each in results(game, BOTH, "stubborn", baseline="none"):
        assert each.reward.mean > 0.98
        assert each.figures["certificate"].mean < 0.01


@pytest.mark.parametrize("opponent", ["left_then_right(20000)", "mostly_left", "regret-matching"])
def test_with_durations_they_attain_the_calibration_envelope(opponent):
    for each in results("duration", BOTH, opponent, steps=40_000, baseline="calibration"):
        assert each.distance.mean < 0.015


def test_a_learner_that_ignores_durations_misses_it():
    game = gamelang.parse("""
        actions row: quick, slow
        actions col: left, right
        reward row = [[1, 1], [2, 2]]
        duration = [[1, 1], [5, 4]]
    """)
    *planners, control = results(game, [*BOTH, "regret-matching"], "uniform", steps=10_000, baseline="calibration")
    assert all(each.regret["calibration"].mean < 0.02 for each in planners)
    assert control.regret["calibration"].mean > 0.5


@pytest.mark.parametrize("opponent", ["honest", "brazen", "regret-matching"])
def test_signals_are_enough(opponent):
    for each in results("inspection", BOTH, opponent, feedback="signal"):
        assert each.distance.mean < 0.015
        assert each.distance.mean <= each.figures["certificate"].mean + 1e-4


def test_under_signals_play_does_not_depend_on_what_they_hide():
    game = gamelang.parse("""
        actions p1: heads, tails
        actions p2: heads, tails, forged
        reward p1 = [[1, 0, 0], [0, 1, 1]]
        signal = p2 == heads
        strategy plain for p2 = if t % 3 == 0 then heads else tails
        strategy disguised for p2 = if t % 3 == 0 then heads else forged
    """)

    def earned(**more):
        return [each.reward for each in results(game, "approach", ["plain", "disguised"], 500, baseline="none", **more)]

    assert len(set(earned(feedback="signal"))) == 1
    assert len(set(earned())) == 2


@pytest.mark.parametrize("learner", BOTH)
@pytest.mark.parametrize("seat", [0, 1])
def test_the_certificate_bounds_the_distance_in_either_seat(learner, seat):
    game = random_game(3, states=2, durations=True)
    steps = 50_000
    players = ("q-learning", learner) if seat else (learner, "q-learning")
    played = block(game, *players, range(1))
    observer = Totals().bind(played)
    played.observers.append(observer)
    played.play_until(steps)

    player = played.players[seat]
    sums = observer.read()
    reward = -sums["reward"][0] if seat else sums["reward"][0]
    means = (reward / steps, sums["duration"][0] / steps, player.realised[0, 2:] / steps)
    distance = ConvexBayes(from_seat(game, seat)[0]).project(*means, 1e-3, Deadline(600)).distance
    assert distance.converged
    assert distance.lower <= player.metrics()["certificate"][0] < 0.03


def test_the_second_seat_learns_from_its_own_reward():
    game = gamelang.parse("""
        state s: here, there
        actions p1: 1..3
        actions p2: stay, go
        transition s = if p2 == go then {there: 0.9, here: 0.1} else {here: 0.9, there: 0.1}
        reward p1 = s == there
        reward p2 = 10 * (s == there) + (p2 == stay) + p1 / 100
    """)
    *planners, myopic = results(game, "uniform", [*BOTH, "regret-matching"], steps=20_000, baseline="none")
    assert [each.opponent_reward.mean for each in planners] == pytest.approx([9.02, 9.02], abs=0.1)
    assert myopic.opponent_reward.mean < 2.2


def test_fifty_states_are_approached_against_a_learner():
    (found,) = results(random_game(0, 50), "approach", "regret-matching", runs=1, baseline="none", checkpoints=1000)
    assert found.figures["certificate"].mean < min(0.03, found.checkpoints[0].figures["certificate"].mean / 1.5)


@pytest.mark.parametrize(
    "spec, learner", [("example-1", "approach"), ("example-1", "blackwell"), ("duration", "approach")]
)
def test_a_run_does_not_depend_on_the_others_or_on_the_stops(spec, learner):
    game = gamelang.load(spec)
    pair = seated(game, learner, "regret-matching")

    def earned(stops, **conditions):
        return totals(game, pair, stops, **conditions)[-1]

    many = earned([3000], runs=70, jobs=2)
    assert len(set(many)) > 10
    assert earned([7, 1001, 3000], runs=3, jobs=1).tolist() == many[:3].tolist()
    assert earned([3000], runs=70, jobs=1).tolist() == many.tolist()


@pytest.mark.parametrize("learner", BOTH)
@pytest.mark.parametrize(
    "game, more, cause",
    [
        ("section-5-sure", {}, "without Assumption 1.*p1 can keep play in"),
        (gamelang.load("example-1", discount=0.9), {}, "--set discount=none"),
        (gamelang.load("example-1", horizon=3), {}, "--set horizon=none"),
        ("example-1", {"feedback": "reward"}, "reads the opponent's action"),
        ("example-1", {"feedback": "signal"}, "signal"),
    ],
)
def test_they_refuse_where_nothing_is_guaranteed(learner, game, more, cause):
    with pytest.raises(GamelangError, match=cause):
        results(game, learner, "uniform", steps=10, baseline="none", **more)


def test_within_an_epoch_the_certificate_counts_only_the_stages_played():
    played = block(random_game(0, 50), "approach", "uniform")
    played.play_until(3)
    player = played.players[0]
    assert player.epoch_end > 3

    gap = player.plans.point - player.realised / 3
    gap[:, 0] = np.maximum(gap[:, 0], 0)
    assert player.metrics()["certificate"] == pytest.approx(np.linalg.norm(gap, axis=1))
