"""An agent plays as `simulate` does, refuses bad calls unharmed, and copes with a system that leaves the model."""

import copy
import logging
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gamelang
from gamelang import GamelangError, SpecError, UsageError
from gamelang.play.players.registry import BUILT_IN
from gamelang.play.players.resolve import library
from tests.play.agent.following import follow, simulated
from tests.playing import load, parse, rows_of

# The game, the learner, its opponent, and any options.
PAIRINGS = [
    ("admission", "regret-matching", "outages", {}),
    ("admission", "hedge", "threshold(3)", {"seat": 1}),
    ("admission", "approach", "outages", {}),
    ("admission", "blackwell", "outages", {}),
    ("admission", "minimax", "uniform", {"seat": 1}),
    ("admission", "outages", "threshold(3)", {"seat": 1}),
    ("inventory", "q-learning", "undercutter", {}),
    ("jamming", "approach", "sweeper", {"feedback": "signal"}),
    ("rock-paper-scissors", "regret-matching-plus", "biased", {}),
    ("rock-paper-scissors", "fictitious-play", "biased", {}),
    ("rock-paper-scissors", "smooth-fictitious-play", "biased", {}),
    ("rock-paper-scissors", "swap-regret", "biased", {}),
    ("rock-paper-scissors", "exp3", "biased", {"feedback": "reward"}),
    ("rock-paper-scissors", "tsallis-inf", "biased", {"feedback": "reward"}),
    ("rock-paper-scissors", "ucb", "biased", {"feedback": "reward"}),
    ("rock-paper-scissors", "thompson-sampling", "biased", {"feedback": "reward"}),
    ("rock-paper-scissors", "predictive-regret-matching-plus", "biased", {}),
    ("rock-paper-scissors", "optimistic-hedge", "biased", {}),
    ("rock-paper-scissors", "fixed-share", "biased", {}),
    ("rock-paper-scissors", "projected-gradient", "biased", {}),
    ("rock-paper-scissors", "follow-the-perturbed-leader", "biased", {}),
    ("rock-paper-scissors", "calibrated", "fictitious-play", {}),
    ("rock-paper-scissors", "uniform", "biased", {}),
    ("rock-paper-scissors", 'dominate("fictitious-play")', "biased", {}),
    ("experts", "regret-matching", "noisy_fifth", {"experts": ("every", "uniform"), "seat": 0}),
    ("third-order", "conditional-fictitious-play", "uniform", {"classifier": "order", "seat": 1}),
    ("patrol", "op-exp3", "switching", {}),
    ("patrol", "adaptive-op-exp3", "switching", {}),
]


@pytest.mark.parametrize(("spec", "learner", "opponent", "options"), PAIRINGS)
def test_it_plays_as_the_engine_does_and_resumes_exactly(spec, learner, opponent, options, tmp_path):
    game = load(spec)
    played = simulated(game, learner, opponent, 150, seed=5, **options)
    options = dict(options)
    player = game.players[options.pop("seat", 0)]
    shown = opponent if "op-exp3" in learner else None
    agent = gamelang.agent(game, learner, seed=5, player=player, opponent=shown, **options)

    follow(agent, played[:70])
    agent.act(played[70].state)
    agent.save(tmp_path / "agent.npz")
    follow(agent, played[70:])
    follow(gamelang.load_agent(tmp_path / "agent.npz"), played[70:])


def test_every_built_in_player_has_a_pairing():
    learners = [name for name, source in library().programs.items() if source.kind == "learner"]
    tested = {learner.partition("(")[0].replace("-", "_") for _, learner, _, _ in PAIRINGS}
    assert tested >= {*learners, *BUILT_IN}


def test_it_chooses_as_the_trace_of_simulate_shows(tmp_path):
    trace = tmp_path / "trace.csv"
    game = load("admission")
    gamelang.simulate(game, "regret-matching", "outages", steps=200, runs=2, seed=3, baseline="bayes", trace=trace)
    agent = gamelang.agent(game, "regret-matching", seed=3)
    for row in rows_of(trace):  # the values are text, as a service would get them
        assert agent.act({"queue": row["queue"]}) == row["gate"]
        agent.observe(other=row["server"])


def test_a_python_learner_is_told_the_observed_reward_but_cannot_be_saved(tmp_path):
    told = []

    class Listener:
        def play(self, state):
            return [0.25, 0.75]

        def update(self, outcome):
            told.append((outcome.state, outcome.other, outcome.reward, outcome.next_state))

    game = load("admission")
    agent = gamelang.agent(game, Listener)
    agent.act(game.assignment(2))
    assert agent.probabilities() == {"reject": 0.25, "admit": 0.75}
    agent.observe(other="slow", reward=77.5, next_state=game.assignment(9))
    assert told == [(2, 1, 77.5, 9)]
    with pytest.raises(GamelangError, match="written in Python"):
        agent.save(tmp_path / "agent.npz")


BAD_STATES = [
    (None, "lacks `queue`"),
    (3, "a state is a dict"),
    ({"queue": 11}, "from 0 to 10"),
    ({"queue": 2.5}, "cannot be 2.5"),
    ({"queue": math.nan}, "cannot be nan"),
    ({"queue": [1]}, "cannot be"),
    ({"queu": 1}, "did you mean `queue`"),
]
BAD_REPORTS = [
    ({"other": "sloow"}, "did you mean `slow`"),
    ({"other": ["slow"]}, "not an action of `server`"),
    ({"reward": math.nan}, "finite"),
    ({"reward": -math.inf}, "finite"),
    ({"reward": 10**400}, "finite"),
    ({"reward": "1.5"}, "finite"),
    ({"reward": None}, "needs `reward`"),
    ({"next_state": None}, "needs `next_state`"),
    ({"next_state": {"queue": -1}}, "cannot be -1"),
    ({"duration": 2}, "no `duration`"),
    ({"signal": 1}, "no `signal`"),
]


def test_a_refused_call_leaves_it_as_it_was():
    game = load("admission")
    agent = gamelang.agent(game, "q-learning")
    for stage in simulated(game, "q-learning", "outages", 20):
        for state, message in BAD_STATES:
            with pytest.raises(UsageError, match=message):
                agent.act(state)
        with pytest.raises(UsageError, match="call `act` first"):
            agent.observe(**stage.report)
        with pytest.raises(UsageError, match="after `act`"):
            agent.probabilities()

        agent.act(stage.state)
        with pytest.raises(UsageError, match="call `observe`"):
            agent.act({"queue": 10})
        for change, message in BAD_REPORTS:
            with pytest.raises(UsageError, match=message):
                agent.observe(**{**stage.report, **change})
        follow(agent, [stage])


@pytest.mark.parametrize(
    ("spec", "learner", "options", "message"),
    [
        ("admission", "hedge", {"player": "gat"}, "no player `gat`"),
        ("admission", "threshold", {}, "is a family"),
        ("admission", "hedge", {"feedback": "reward", "player": "server"}, "hides"),
        ("admission", "hedge", {"seed": -1}, "seed"),
        ("admission", "hedge", {"opponent": "outages"}, "takes no `opponent`"),
        ("patrol", "op-exp3", {}, "name the strategy"),
    ],
)
def test_bad_arguments(spec, learner, options, message):
    with pytest.raises(GamelangError, match=message):
        gamelang.agent(load(spec), learner, **options)


def test_what_the_feedback_hides_is_ignored():
    agent = gamelang.agent(load("rock-paper-scissors"), "exp3", feedback="reward")
    agent.act()
    with pytest.raises(UsageError, match="needs `reward`"):
        agent.observe(other="rock")
    agent.observe(other="no such action", reward=np.float32(1))
    assert agent.t == 1


LISTENING = """
actions p: no, yes
actions q: a
actions q: b when x[0] == 0
state x[i in 0..1]: 0..3 = 0
transition x[i in 0..1] = (x[i] + 1) % 4
reward p = 1
duration = 2
signal = if q == a then quiet else loud

strategy checker for p {
  memory heard = false
  play if heard then yes else no
  update { heard = reward == 1e6 and duration == 5000 and signal == loud and next(x[1]) == 3 }
}
strategy starter for p { memory first = x[0]  play if first == 2 then yes else no }
strategy fragile for p { memory seen: 0..3 = 0  play no  update { seen = floor(reward) } }
strategy echo for p = if t >= 100 and last(other, 100) == b then yes else no
strategy recaller for p = if t > 0 and last(other, t) == b then yes else no
"""


def test_a_program_reads_what_was_observed_though_the_game_rules_it_out():
    agent = gamelang.agent(parse(LISTENING), "checker")
    assert agent.act({"x": np.array([0, 0])}) == "no"
    agent.observe(other="a", reward=1e6, duration=5000, signal="loud", next_state={"x[0]": 3, "x[1]": 3})
    assert agent.act({"x": [1, 1]}) == "yes"

    with pytest.raises(UsageError, match="`b` is not available to `q` when"):
        agent.observe(other="b")
    with pytest.raises(UsageError, match="`x` must be a list of 2 entries"):
        agent.observe(other="a", next_state={"x": [1]})
    with pytest.raises(UsageError, match="never lead there"):
        agent.observe(other="a", signal="loud", next_state={"x": [1, 2]})
    with pytest.raises(UsageError, match="must be positive"):
        agent.observe(other="a", signal="loud", next_state={"x": [1, 1]}, duration=0)


def test_start_values_come_from_the_first_real_state():
    assert gamelang.agent(parse(LISTENING), "starter").act({"x": [2, 2]}) == "yes"


def test_it_plays_on_after_its_program_fails():
    agent = gamelang.agent(parse(LISTENING), "fragile")
    agent.act({"x": [0, 0]})
    with pytest.raises(SpecError, match="`seen` would be 9"):
        agent.observe(reward=9)
    assert agent.act({"x": [0, 0]}) == "no"
    agent.observe(reward=2)
    assert agent.t == 2


@pytest.mark.parametrize(("strategy", "first_yes"), [("echo", 100), ("recaller", 1)])
def test_history_is_kept_without_a_set_length_of_run(strategy, first_yes):
    agent = gamelang.agent(parse(LISTENING), strategy, steps=10 if strategy == "echo" else None)
    actions = []
    for time in range(101):
        actions.append(agent.act({"x": [0, 0]}))
        agent.observe(other="a" if time else "b")
    assert actions == ["no"] * first_yes + ["yes"] * (101 - first_yes)


def test_a_whole_history_that_is_full_is_an_error():
    agent = gamelang.agent(parse(LISTENING), "recaller", steps=40)
    for _ in range(40):
        agent.act({"x": [0, 0]})
        agent.observe(other="a")
    with pytest.raises(GamelangError, match="room for 40 stages"):
        agent.act({"x": [0, 0]})


@pytest.mark.parametrize("learner", ["exp3", "q-learning"])
@pytest.mark.parametrize("wild", [-1e308, 1e308])
def test_it_learns_the_real_best_action_despite_a_wild_reward(learner, wild, caplog):
    game = parse("actions p: bad, good  reward p = if p == bad then 1 else 0")  # the spec has it backwards
    agent = gamelang.agent(game, learner)
    victim = "good" if wild < 0 else "bad"
    hits = 0
    actions = []
    with caplog.at_level(logging.INFO, "gamelang"):
        for time in range(3000):
            actions.append(agent.act())
            is_hit = time > 20 and actions[-1] == victim and hits < 2
            hits += is_hit
            agent.observe(reward=wild if is_hit else float(actions[-1] == "good"))
    assert hits == 2
    assert actions[-500:].count("good") > 450
    assert caplog.text.count("outside the game's range") == 1


@pytest.mark.parametrize(
    ("spec", "learner", "options"),
    [
        ("admission", "approach", {}),
        ("admission", "q-learning", {}),
        ("patrol", "adaptive-op-exp3", {"opponent": "switching"}),
        ("patrol", "op-exp3", {"opponent": "switching", "experts": "uniform, minimax"}),
    ],
)
def test_it_plays_on_when_states_and_rewards_are_random(spec, learner, options):
    game = load(spec)
    agent = gamelang.agent(game, learner, **options)
    generator = np.random.default_rng(0)

    def any_state(time):
        states = np.flatnonzero(game.step == time % game.horizon) if game.horizon else game.states
        return int(generator.choice(states))

    for time in range(300):
        state = any_state(time)
        action = agent.act(game.assignment(state))
        probabilities = agent.probabilities()
        assert probabilities[action] > 0
        assert sum(probabilities.values()) == pytest.approx(1)
        other = generator.choice(game.actions[1].available(state))
        agent.observe(other=other, reward=1e6 * generator.normal(), next_state=game.assignment(any_state(time + 1)))


def test_a_copy_plays_on_by_itself():
    game = load("admission")
    played = simulated(game, "regret-matching", "outages", 40)
    agent = gamelang.agent(game, "regret-matching")
    follow(agent, played[:20])
    for each in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), agent):
        follow(each, played[20:])


def test_it_counts_the_steps_of_an_episode_itself():
    game = load("patrol")
    agent = gamelang.agent(game, "q-learning")
    for stage in simulated(game, "q-learning", "fixed", 30):
        del stage.state["step"]
        if stage.report["next_state"].pop("step") == 0:
            del stage.report["next_state"]
        follow(agent, [stage])


def test_another_thread_may_save_while_it_plays(tmp_path):
    game = load("admission")
    played = simulated(game, "regret-matching", "outages", 1500)
    agent = gamelang.agent(game, "regret-matching")
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(follow, agent, played)
        agent.save(tmp_path / "agent.npz")
        playing.result()
    loaded = gamelang.load_agent(tmp_path / "agent.npz")
    follow(loaded, played[loaded.t :])


def test_a_recursive_program_gets_a_deep_stack():
    source = """
    actions p: no, yes
    reward p = 0
    let depth(n) = if n <= 0 then 0 else 1 + depth(n - 1)
    strategy deep { memory found = 0  play if found == 500 then yes else no  update { found = depth(floor(reward)) } }
    """
    agent = gamelang.agent(parse(source), "deep")
    assert agent.act() == "no"
    agent.observe(reward=500)
    assert agent.act() == "yes"
