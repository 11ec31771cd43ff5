"""Exact evaluation and the best policies in hindsight, against enumeration."""

import numpy as np
import pytest

import gamelang
from gamelang.play.episodic.revealing import traits_of
from gamelang.play.players.build import player_factory
from gamelang.play.regret import episodic
from gamelang.support import limits
from tests.play.episodic import brute_force
from tests.play.episodic.brute_force import random_game
from tests.play.episodic.regret import best


def mixture(game, name, episodes):
    return [(1 / episodes, getattr(brute_force, name)(game, 1, episode)) for episode in range(episodes)]


@pytest.mark.parametrize(("seed", "first", "second"), [(0, "echo", "moody"), (1, "moody", "coin"), (2, "coin", "echo")])
def test_evaluation(seed, first, second):
    game = random_game(seed)
    policies = getattr(brute_force, first)(game, 0), getattr(brute_force, second)(game, 1)
    found = gamelang.evaluate(game, first, second)
    assert [found.reward, found.opponent_reward] == pytest.approx(
        [brute_force.value(game, *policies, i) for i in (0, 1)]
    )


@pytest.mark.parametrize(
    ("seed", "steered", "name", "episodes"),
    [
        (0, True, "leaning", 1),
        (1, True, "echo", 1),
        (2, True, "moody", 1),
        (0, True, "cycling", 4),
        (3, False, "cycling", 4),
        (3, False, "moody", 1),
    ],
)
def test_best_policies(seed, steered, name, episodes, monkeypatch):
    game = random_game(seed, steered=steered)
    opponents = mixture(game, name, episodes)
    expected = {
        "markov-policies": brute_force.markov_values(game, opponents).max(),
        "general-policies": brute_force.best_general(game, opponents),
    }
    assert best(game, name, list(expected), episodes) == pytest.approx(expected)
    monkeypatch.setattr(episodic, "_FEW_SCORES", 0)  # by beliefs this time
    assert best(game, name, list(expected), episodes) == pytest.approx(expected)


def test_more_policies_than_a_run_keeps(monkeypatch):
    monkeypatch.setattr(episodic, "_CAPACITY", 32)
    monkeypatch.setattr(episodic, "_FEW_SCORES", 0)
    game = random_game(4, horizon=2)
    opponents = mixture(game, "drifting", 70)
    expected = {
        "markov-policies": brute_force.markov_values(game, opponents).max(),
        "general-policies": brute_force.best_of_every_table(game, opponents),
    }
    assert expected["general-policies"] > expected["markov-policies"] - 1e-12
    assert best(game, "drifting", list(expected), 70) == pytest.approx(expected)


def test_best_expert():
    game = random_game(1)
    names = ["echo", "moody", "coin", "leaning"]
    opponents = mixture(game, "moody", 1)[0][1]
    values = {name: brute_force.value(game, getattr(brute_force, name)(game, 0), opponents) for name in names}
    for _ in names[:3]:
        found = best(game, "moody", "expert-policies", 2, experts=list(values))["expert-policies"]
        assert found == pytest.approx(values.pop(max(values, key=values.get)))


def test_noise_is_part_of_the_opponent():
    game = random_game(1)
    policy = brute_force.echo(game, 1)
    noisy = [(1, lambda history, state: 0.2 + 0.6 * np.array(policy(history, state)))]
    found = best(game, "echo", "general-policies", 3, noise=0.2)["general-policies"]
    assert found == pytest.approx(brute_force.best_general(game, noisy))


def test_memory_of_the_first_state_is_not_carried_to_the_others():
    game = gamelang.parse("""
        horizon = 2
        state s: 0..1 = uniform(0..1)
        actions p1: 0..1
        actions p2: 0..1
        reward p1 = step == 1 and p1 == p2
        strategy mirror { memory first = s each episode  play first }
    """)
    assert best(game, "mirror", "markov-policies", 20) == pytest.approx({"markov-policies": 1})
    assert gamelang.evaluate(game, "mirror", "mirror").reward == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "markov", "reacts", "fixed"),
    [
        ("play (t + step) % 2", True, False, False),
        ("memory n = 0  play s  update { n += other }", True, False, True),
        ("memory n = 0  play n % 2  update { n += other }", False, True, False),
        ("memory n = 0  play n % 2  update { n += me + 1 }", False, False, False),
        ("memory n = 0  play n % 2  update { if step == horizon - 1 { n += other } }", True, False, False),
        ("memory n[h in 0..2] = 0  play n[step] % 2  update { n[step] += other }", True, False, False),
        ("memory n[h in 0..3] = 0  play n[step] % 2  update { n[step + 1] += other }", False, True, False),
        ("memory n[x in states()] = 0  play n[state] % 2  update { n[state] += other }", True, False, False),
        ("memory n = 0  play n % 2  update { let x = 0  if reward > 0 { x = 1 }  n = x }", False, True, False),
        ("memory n = 0  memory m = 0  play m  update { m = n  n = other }", False, True, False),
        ("play if step == 0 and t > 0 then last(other) else 0", True, False, False),
    ],
)
def test_traits(body, markov, reacts, fixed):
    traits = traits_of(player_factory(random_game(0, programs=f"strategy it {{ {body} }}"), "it", 1))
    assert (traits.markov, traits.reacts, traits.fixed) == (markov, reacts, fixed)


def test_a_learner_in_the_other_seat_is_read_at_each_episode_s_start(tmp_path):
    game = random_game(4, horizon=2)
    trace = tmp_path / "trace.csv"
    found = best(game, "regret-matching", "markov-policies", 6, runs=1, trace=trace)["markov-policies"]
    rows = np.genfromtxt(trace, delimiter=",", names=True, dtype=int)
    gets = game.opponent_reward.mean.reshape(-1, 2, 2)
    regret = np.zeros((game.states, 2))
    opponents = []
    for index, (s, a, b) in enumerate(zip(rows["s"], rows["p1"], rows["p2"], strict=True)):
        if index % 2 == 0:
            table = np.maximum(regret, 0) + (regret <= 0).all(axis=1, keepdims=True)
            opponents.append((1 / 6, lambda _, state, table=table: table[state] / table[state].sum()))
        state = 2 * (index % 2) + s
        regret[state] += gets[state, a] - gets[state, a, b]
    assert found == pytest.approx(brute_force.markov_values(game, opponents).max())


def test_memory_that_outlasts_an_episode_and_changes_within_it(tmp_path):
    source = "strategy tally { memory n = 0  play if n > 0 then 0 else 1  update { n += 2 * other - 1 } }"
    game = random_game(0, programs=source)
    trace = tmp_path / "trace.csv"
    found = best(game, "tally", ["markov-policies", "general-policies"], 5, runs=1, trace=trace)
    counts = np.append(0, np.cumsum(2 * np.genfromtxt(trace, delimiter=",", names=True)["p1"] - 1))[:-1:3]
    opponents = [
        (1 / 5, lambda history, _, n=n: (1, 0) if n + sum(2 * a - 1 for _, a, _ in history) > 0 else (0, 1))
        for n in counts
    ]
    expected = [brute_force.markov_values(game, opponents).max(), brute_force.best_general(game, opponents)]
    assert len(set(counts)) > 1 and list(found.values()) == pytest.approx(expected)


def test_refusals_give_the_figure_and_a_way_forward():
    game = gamelang.load("patrol", horizon=40)
    with pytest.raises(gamelang.GamelangError, match=r"about 10\^36 deterministic Markov") as refusal:
        gamelang.simulate(game, "uniform", "switching", baseline="markov-policies")
    assert "--experts pure --baseline expert-policies" in str(refusal.value)
    assert best(game, "switching", "expert-policies", 3, experts="pure")["expert-policies"] > 0
    with pytest.raises(limits.LimitError, match=r"about 10\^36 deterministic Markov.*--experts"):
        gamelang.simulate(game, "op-exp3", "fixed")
    with limits.with_limits(histories=5), pytest.raises(limits.LimitError, match="histories"):
        gamelang.evaluate(random_game(0), "echo", "moody")


def test_a_fixed_markov_opponent_needs_no_enumeration():
    game = gamelang.load("patrol", horizon=40)
    dynamics = game.dynamics
    answers = player_factory(game, "fixed", 1).stationary().reshape(-1, 1, 2)
    values = np.zeros(game.states)
    for _ in range(40):
        later = np.add.reduceat(dynamics.probability * values[dynamics.successor], dynamics.outcome_start[:-1])
        worth = game.reward.mean.reshape(-1, 2, 2) + later.reshape(-1, 2, 2)
        values = (worth * answers).sum(axis=2).max(axis=1)
    assert best(game, "fixed", "markov-policies", 2)["markov-policies"] == pytest.approx(values @ game.start)


def test_a_fault_in_a_history_that_was_not_played_is_explained():
    game = random_game(0, programs="strategy brittle = if step == 0 then episode else 1 // (1 - last(other))")
    with pytest.raises(gamelang.GamelangError, match=r"(?s)division by zero.*`brittle` can reach this in episode 0"):
        gamelang.simulate(game, "pure(0)", "brittle", steps=2, runs=2, baseline="markov-policies")


@pytest.mark.parametrize("few_scores", [0, 4096], ids=["by beliefs", "by histories"])
def test_an_outcome_that_only_the_opponent_sees_is_weighed_by_its_probability(few_scores, monkeypatch):
    monkeypatch.setattr(episodic, "_FEW_SCORES", few_scores)
    game = gamelang.parse("""
        horizon = 2
        actions p1: 0..1
        actions p2: 0..1
        reward p1 = step == 1 and p1 == p2
        reward p2 = {0: 0.1, 1: 0.9}
        strategy telltale for p2 { memory paid = 0 each episode  play paid  update { if reward > 0 { paid = 1 } } }
    """)
    assert best(game, "telltale", "general-policies", 3) == pytest.approx({"general-policies": 0.9})
