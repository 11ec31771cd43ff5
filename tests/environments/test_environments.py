"""The PettingZoo and Gymnasium environments: observations, masks, seeds, copies and refusals."""

import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

import gamelang
from gamelang.support.errors import GamelangError, UsageError

SPECS = {
    "guarded": """
        actions gate: reject   actions gate: admit when queue < 5   actions server: fast, slow
        state queue: 3..5 = uniform(3..5)
        chance served = bernoulli(if server == fast then 0.7 else 0.2)
        transition queue = max(3, queue + (gate == admit) - served)
        reward gate = 2 * (gate == admit) + served - queue
        duration = 1 + served
        signal = served
    """,
    "episodic": """
        horizon = 3   actions a: x, y   actions b: x, y   reward a = b == y
        strategy later for b = if episode == 0 then x else y
    """,
    "alone": "actions a: 1..3  state lit: bool  transition lit = a == 2  reward a = a * lit",
}
unmasked = pytest.mark.filterwarnings("ignore:.*is not available to")


@pytest.fixture(scope="module")
def games():
    return {"repeated": gamelang.load("prisoners-dilemma"), **{name: gamelang.parse(SPECS[name]) for name in SPECS}}


@unmasked
@pytest.mark.filterwarnings("error::UserWarning:pettingzoo", "error::UserWarning:gymnasium")
@pytest.mark.parametrize("name", ["repeated", *SPECS])
def test_the_libraries_own_tests(games, name):
    parallel_api_test(gamelang.parallel_env(games[name], steps=30, noise=0.1), num_cycles=50)
    parallel_seed_test(lambda: gamelang.parallel_env(games[name], steps=30, noise=0.1))
    check_env(gamelang.gym_env(games[name], "uniform", steps=30), skip_render_check=True)


@pytest.mark.parametrize("seat", [0, 1])
def test_runs_are_those_of_simulate(games, seat):
    runs = []

    class First:
        def start(self, seat):
            runs.append([])
            self.stages = runs[-1]

        def play(self, state):
            return 0

        def update(self, outcome):
            self.stages.append((outcome.reward, outcome.duration))

    game = games["guarded"]
    options = {"steps": 50, "noise": 0.2}
    players = ("hedge", First) if seat else (First, "hedge")
    gamelang.simulate(game, *players, runs=3, seed=7, baseline="none", **options)
    env = gamelang.gym_env(game, "hedge", player=game.players[seat], **options)
    for seed, simulated in zip((7, None, None), runs, strict=True):
        env.reset(seed=seed)
        stages = [env.step(0) for _ in range(50)]
        assert [each[2:4] for each in stages] == [(False, False)] * 49 + [(False, True)]
        assert [(each[1], each[4]["duration"]) for each in stages] == simulated


def test_what_each_agent_sees_and_earns(games):
    env = gamelang.parallel_env(games["repeated"])
    observations, _ = env.reset()
    assert env.features["col"] == dict.fromkeys(["last(col)", "last(row)"], ("cooperate", "defect", None))
    assert observations["row"].tolist() == [2, 2]
    observations, rewards, *_ = env.step({"row": 1, "col": 0})
    assert (observations["row"].tolist(), observations["col"].tolist()) == ([1, 0], [0, 1])
    assert rewards == {"row": 5, "col": 0}


def test_masks_and_feedback(games):
    env = gamelang.gym_env(games["guarded"], "uniform", feedback="signal")
    assert list(env.features) == ["queue", "last(gate)", "last(signal)"]
    seen, _ = env.reset(seed=0)
    queue = env.features["queue"][seen["observation"][0]]
    assert queue < 5
    while queue < 5:
        assert seen["action_mask"].tolist() == [1, 1]
        seen, reward, *_ = env.step(1)
        assert reward == 2 + env.features["last(signal)"][seen["observation"][2]] - queue
        queue = env.features["queue"][seen["observation"][0]]
    assert seen["action_mask"].tolist() == env.action_masks().tolist() == [1, 0]
    with pytest.warns(UserWarning, match="`admit` is not available to gate"):
        seen, *_, info = env.step(1)
    assert info["replaced"]
    assert seen["observation"][1] == 0


def test_the_opponent_remembers_across_episodes_until_the_run_ends(games):
    env = gamelang.gym_env(games["episodic"], "later", steps=3)
    totals = []
    for seed in (0, None, None, None, None, 0):
        env.reset(seed=seed)
        stages = [env.step(0) for _ in range(3)]
        assert [each[2] for each in stages] == [False, False, True]
        totals.append(sum(each[1] for each in stages))
    assert totals == [0, 3, 3, 0, 3, 0]
    with pytest.raises(UsageError, match="call `reset`"):
        env.step(0)


def test_refusals(games, monkeypatch):
    game = games["repeated"]
    env = gamelang.parallel_env(games["repeated"])
    with pytest.raises(UsageError, match="call `reset` first"):
        env.step({"row": 0, "col": 0})
    env.reset()
    for actions in ({"row": 0}, {"row": 0, "col": 2}, {"row": -1, "col": 0}, {"row": 0.5, "col": 0}):
        with pytest.raises(UsageError, match="action"):
            env.step(actions)
    with pytest.raises(UsageError, match="name the opponent"):
        gamelang.gym_env(game)
    with pytest.raises(UsageError, match="one opponent, not 2"):
        gamelang.gym_env(game, "pure")
    with pytest.raises(UsageError, match="no player `p3`"):
        gamelang.gym_env(game, "grim", player="p3")
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(GamelangError, match=r"gamelang\[environments\]"):
        gamelang.parallel_env(game)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("settings", [{}, {"horizon": 3}])
@pytest.mark.parametrize("played", [0, 3, 7])
def test_a_copy_goes_on_as_the_original_does(duplicate, settings, played):
    def play(env, actions):
        for action in actions:
            seen, reward, ended, _, _ = env.step(action)
            yield seen.tolist(), reward
            if ended:
                env.reset()

    env = gamelang.gym_env(gamelang.load("prisoners-dilemma", **settings), "hedge", noise=0.2)
    env.reset(seed=4)
    env.reset()
    list(play(env, [0, 1, 1, 0, 1, 0, 0][:played]))
    twin = duplicate(env)
    later = [1, 0, 0, 1] * 5
    assert list(play(twin, later)) == list(play(env, later))


def test_a_copy_made_between_episodes_stays_in_the_same_run(games):
    env = gamelang.gym_env(games["episodic"], "later")
    env.reset(seed=0)
    assert [env.step(0)[1] for _ in range(3)] == [0, 0, 0]

    twin = copy.deepcopy(env)
    with pytest.raises(UsageError, match="call `reset`"):
        twin.step(0)
    twin.reset()
    assert [twin.step(0)[1] for _ in range(3)] == [1, 1, 1]


class Counting:
    """An opponent that counts, across all its instances, how often it is asked to play."""

    asked = 0

    def start(self, seat):
        self.rng = seat.rng

    def play(self, state):
        Counting.asked += 1
        return int(self.rng.integers(2))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_shows_the_same_without_replaying_the_run(games, duplicate):
    env = gamelang.gym_env(games["repeated"], Counting, render_mode="ansi")
    with pytest.raises(UsageError, match="call `reset` first"):
        duplicate(env).step(0)
    env.reset(seed=1)
    for _ in range(20):
        env.step(1)

    asked = Counting.asked
    twin = duplicate(env)
    assert Counting.asked == asked
    assert "last(row) = defect" in twin.render()
    assert [twin.step(0)[1] for _ in range(30)] == [env.step(0)[1] for _ in range(30)]


def test_gymnasiums_own_seed_decides_an_unseeded_run():
    def rewards(env, **seed):
        env.reset(**seed)
        return [env.step(0)[1] for _ in range(40)]

    first, second, third = (gamelang.gym_env("rock-paper-scissors", "uniform") for _ in range(3))
    assert rewards(first) == rewards(first, seed=first.np_random_seed)
    second.np_random = np.random.default_rng(1)
    third.np_random = np.random.default_rng(1)
    assert rewards(second) == rewards(third)


def test_an_opponent_may_recurse_deeper_than_the_callers_stack():
    terms = "".join(f"sin(z + {k}.5) * (" for k in range(30))
    spec = f"""actions a: x, y actions b: x, y reward a = 1
        let f(k, z) = if k <= 0 then z else {terms} f(k - 1, z + 1.0) {")" * 30}
        strategy deep = if f(5000 + t, 1.0 * t) > 0 then x else y"""
    script = f"""if True:
        import gamelang, threading
        env = gamelang.gym_env(gamelang.parse({spec!r}), "deep")
        env.reset(seed=0)
        env.step(0)
        threading.stack_size(2**18)
        threading.Thread(target=lambda: print(env.step(0)[1])).start()"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1.0\n"


def test_the_state_shows_what_the_feedback_hides(games):
    env = gamelang.parallel_env(games["guarded"], feedback="reward")
    with pytest.raises(UsageError, match="reset"):
        env.state()

    def named():
        assert env.state() in env.state_space
        return {
            name: values[code] for (name, values), code in zip(env.state_features.items(), env.state(), strict=True)
        }

    env.reset(seed=1)
    assert (named()["last(gate)"], named()["last(server)"]) == (None, None)
    seen = env.step({"gate": 0, "server": 1})[0]["gate"]["observation"]
    assert "last(server)" not in env.features["gate"]
    assert named() == {"queue": env.features["gate"]["queue"][seen[0]], "last(gate)": "reject", "last(server)": "slow"}


def test_render_modes_through_gymnasiums_make(games):
    spec = gymnasium.envs.registration.EnvSpec("Lamp-v0", gamelang.gym_env, kwargs={"game": "prisoners-dilemma"})
    assert gymnasium.make(spec, opponent="grim", render_mode=None).render_mode is None
    with pytest.warns(UserWarning, match="no render mode `rgb_array`"):
        gymnasium.make(spec, opponent="grim", render_mode="rgb_array").reset()
    for env, action in [
        (gymnasium.make(spec, game=games["alone"], render_mode="ansi"), 1),
        (gamelang.parallel_env(games["alone"], render_mode="ansi"), {"a": 1}),
    ]:
        env.reset(seed=0)
        env.step(action)
        assert env.render() == "a sees: lit = true, last(a) = 2"
