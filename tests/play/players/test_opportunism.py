"""`approach` earns about a best response where it can, and its two guards hold where it cannot."""

import numpy as np
import pytest

import gamelang
from gamelang.model.estimation import StrategyEstimator
from gamelang.play.players import approach, reward_guard
from tests.playing import block

STORE = """
    actions owner: hold
    actions owner: fill when level < 80
    actions owner: sell when level >= 2
    actions market: low, high
    state level: 0..80
    chance gained = binomial(if owner == fill then 3 else 0, if market == low then 0.8 else 0.4)
    chance lost = bernoulli(0.05 + level / 300)
    transition level = clamp(level + gained - 2 * (owner == sell) - lost, 0, 80)
    reward owner = match owner { hold -> 0, fill -> -1, sell -> if market == high then 5 + level / 20 else 2.5 }

    strategy steady for market = {low: 0.6, high: 0.4}
    strategy sloping for market = {low: 0.3 + level / 160, high: 0.7 - level / 160}
    strategy turning for market = if t < 5000 then {low: 0.3, high: 0.7} else {low: 0.95, high: 0.05}
    automaton spells for market {
      node slump plays low { true -> {slump: 0.98, boom: 0.02} }
      node boom plays high { true -> {slump: 0.03, boom: 0.97} }
    }
"""

# Matching pennies, with a rare second state that changes nothing. The cheats beat whoever repeats an action.
PENNIES = """
    actions p1: heads, tails
    actions p2: heads, tails
    state s: here, there
    transition s = {here: 0.99, there: 0.01}
    reward p1 = if p1 == p2 then 1 else -1
    strategy cheat for p2 = if t > 0 and last(other) == heads then tails else heads
    strategy traitor for p2 = if t < 5000 then heads else if last(other) == heads then tails else heads
"""


@pytest.fixture(scope="module")
def store():
    return gamelang.parse(STORE)


@pytest.fixture(scope="module")
def pennies():
    return gamelang.parse(PENNIES)


def share_of_the_way(game, opponent, runs=8, **more):
    """How far the reward is along the way from the value to the best response."""
    report = gamelang.simulate(game, "approach", opponent, runs=runs, baseline="best-response", **more)
    (found,) = report.results
    gained = found.reward.mean - report.value.lower
    return gained / (gained + found.regret["best-response"].mean)


def rewards(game, learners, opponent, **more):
    found = gamelang.simulate(game, learners, opponent, runs=4, baseline="none", **more).results
    return [each.reward.mean for each in found]


@pytest.mark.parametrize("opponent, least", [("steady", 0.95), ("sloping", 0.92)])
def test_it_earns_nearly_a_best_response_to_a_stationary_opponent(store, opponent, least):
    assert share_of_the_way(store, opponent) > least


@pytest.mark.parametrize(
    "spec, opponent, more",
    [("duration", "mostly_left", {}), ("inspection", "brazen", {"feedback": "signal"}), ("example-3", "biased", {})],
)
def test_so_it_does_with_durations_or_signals_or_a_state_to_be_explored(spec, opponent, more):
    assert share_of_the_way(spec, opponent, **more) > 0.95


@pytest.mark.parametrize("opponent", ["spells", "turning"])
def test_it_beats_minimax_and_q_learning_where_the_opponent_is_not_stationary(store, opponent):
    ours, *theirs = rewards(store, ["approach", "minimax", "q-learning"], opponent)
    assert ours > max(theirs) + 0.04


def test_winnings_are_kept_when_a_trusted_opponent_turns(pennies):
    assert rewards(pennies, "approach", "traitor")[0] > 0.47


def test_the_guard_on_the_reward_holds_by_itself(pennies, monkeypatch):
    monkeypatch.setattr(approach, "_RADIUS", 1e6)
    assert rewards(pennies, "approach", "cheat")[0] > -0.03
    monkeypatch.setattr(reward_guard, "_ALLOWANCE", 1e6)
    assert rewards(pennies, "approach", "cheat")[0] < -0.5


def test_steering_holds_by_itself(pennies, monkeypatch):
    monkeypatch.setattr(reward_guard, "_ALLOWANCE", 1e6)
    (found,) = gamelang.simulate(pennies, "approach", "cheat", runs=4, baseline="none", checkpoints=[1000]).results
    assert found.figures["certificate"].mean < min(0.05, found.checkpoints[0].figures["certificate"].mean / 1.5)


@pytest.mark.parametrize("seat", [0, 1])
def test_minimax_play_has_no_negative_advantage_with_durations_in_either_seat(seat):
    random = np.random.default_rng(1)
    shape = (4, 3, 3)
    duration = random.integers(1, 5, shape)
    game = gamelang.Game.from_arrays(3 + random.random(shape), random.dirichlet(np.ones(4), shape), duration=duration)
    safe = block(game, "approach", "approach").players[seat].safe
    by_column = np.einsum("sa,sab->sb", safe.strategy.reshape(4, 3), safe.cell_advantage.reshape(shape))
    assert by_column.min(axis=1) == pytest.approx(np.zeros(4), abs=1e-6)


def test_moves_that_the_model_rules_out_do_not_set_off_steering(store):
    played = block(store, "approach", "steady", range(2))
    for time in range(20, 4001, 20):
        played.play_until(time)
        played.stage.state[0] = 0
    player = played.players[0]
    assert player.metrics()["certificate"][0] > 0.15
    assert player.guard.may_override.all()
    assert player.excused[0] > 3000
    assert player.excused[1] == 0


def test_regions_let_a_threshold_be_learned_in_states_that_were_never_seen(store):
    level = store.valuation[:, 0]
    truth = np.column_stack([level <= 40, level > 40]).astype(float)
    counts = (5 * truth * (level % 2 == 0)[:, None]).reshape(1, -1)

    def error(by_region):
        estimator = StrategyEstimator(store, 1, by_region)
        return np.abs(estimator.posterior_mean(counts, estimator.fit_strengths(counts)) - truth.ravel()).mean()

    assert error(by_region=True) < 0.03 < 0.2 < error(by_region=False)
