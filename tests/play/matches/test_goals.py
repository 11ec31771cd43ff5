"""Playing games that end at a goal: in matches, as agents, and as environments."""

import copy
import math

import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

import gamelang
from gamelang import GamelangError, parse, simulate

# Finishing at once earns most per stage, but the long way earns most in all.
CORRIDOR = """
actions walker: leave, stroll
state at: 0..3
transition at = if walker == leave then 3 else at + 1
until at == 3
reward walker = if walker == leave then 1.5 else 1
strategy strolls for walker = stroll
"""
TOSSES = """
actions tosser: toss
state face: tails, heads, edge
transition face = if face == edge then edge else {heads: 0.1, tails: 0.9 - jam, edge: jam}
param jam = 0
until face == heads
"""


def only_result(*arguments, **options):
    (result,) = simulate(*arguments, **options).results
    return result


def test_a_certain_play_has_exact_figures_whatever_is_left_unfinished():
    result = only_result(parse(CORRIDOR), "strolls", "uniform", steps=11, runs=4)
    assert (result.reward.ci95, result.length.ci95) == ((3, 3), (3, 3))
    assert (result.episodes.finished, result.episodes.unended) == (12, 0)
    assert result.regret["best-response"].mean == pytest.approx(0.5, abs=1e-6)


def test_the_discount_restarts_with_each_episode():
    result = only_result(parse(CORRIDOR, discount=0.5), "strolls", "uniform", steps=100, runs=2)
    assert result.discounted_return.mean == 1.75
    assert result.regret["best-response"].mean == pytest.approx(0.125, abs=1e-6)


def test_short_runs_estimate_a_play_that_is_cut_off_without_bias():
    game = parse(TOSSES + "reward tosser = -1")
    result = only_result(game, "uniform", "uniform", steps=20, runs=20_000, seed=1, baseline="none")
    low, high = result.reward.ci95
    assert low < -(1 - 0.9**20) / 0.1 < high < low + 0.2


@pytest.mark.parametrize("jam", [0.05, 0.0002])
def test_plays_that_never_end_are_counted_and_allowed_for(jam):
    game = parse(TOSSES + "reward tosser = next(face) == heads", jam=jam)
    simulation = simulate(game, "uniform", "uniform", steps=20_000, baseline="none")
    (result,) = simulation.results
    low, high = result.reward.ci95
    assert low < 0.1 / (0.1 + jam) < high
    assert result.episodes.unended > 50
    assert f"{result.episodes.unended} of " in simulation.notes[0]


def test_the_interval_allows_for_a_costly_state_that_no_run_met():
    game = parse("""
        actions p: go  state at: road, pit, home  until at == home  reward p = if at == pit then -1e7 else -1
        transition at = if at == road then {pit: 1e-7, road: 0.5, home: 0.5 - 1e-7} else home
    """)
    reward = only_result(game, "uniform", "uniform", steps=500, baseline="none").reward
    assert reward.ci95[0] < -4 < -2.1 < reward.mean


def test_a_play_that_must_end_and_does_not_has_no_lower_bound():
    game = parse("""
        actions p: stay, go  state home: bool  transition home = p == go  until home else -inf
        reward p = -(p == go)  strategy idle = stay
    """)
    result = only_result(game, "idle", "uniform", steps=50, runs=4)
    assert (result.reward.ci95, result.regret["best-response"].ci95[1]) == ((-math.inf, 0), math.inf)
    assert "idle against uniform: 4 of 4 plays did not end" in gamelang.tournament(game, steps=50, runs=4).notes[0]


def test_a_start_that_may_be_terminal_counts_as_an_empty_episode():
    game = parse(CORRIDOR.replace("at: 0..3", "at: 0..3 = {0: 0.25, 2: 0.25, 3: 0.5}"))
    low, high = only_result(game, "strolls", "uniform", steps=2000, baseline="none").reward.ci95
    assert low < 0.25 * 3 + 0.25 * 1 < high < low + 0.02


@pytest.mark.parametrize("params", [{}, {"horizon": 5}])
def test_q_learning_maximises_the_total_and_not_the_rate(params):
    result = only_result(parse(CORRIDOR, **params), "q-learning", "uniform", steps=20_000, runs=4, baseline="none")
    assert 3.4 < result.reward.mean <= 3.5


def test_q_learning_searches_for_a_reward_that_the_first_action_leads_away_from():
    spec = "actions p: back, on  state at: 0..12  transition at = max(0, at + 2 * (p == on) - 1)  until at == 12"
    game = parse(spec + "  reward p = next(at) == 12")
    assert only_result(game, "q-learning", "uniform", steps=5000, runs=8, baseline="none").length.mean < 40


def test_minimax_earns_the_value_and_a_tournament_ranks_by_totals():
    route = gamelang.load("route")
    simulation = simulate(route, "minimax", "minimax", steps=5000, seed=1)
    low, high = simulation.results[0].reward.ci95
    assert low < simulation.value.lower < high

    ranking = gamelang.tournament(parse(CORRIDOR), ["minimax", "strolls"], steps=100, runs=2).ranking
    assert [(each.entrant, each.reward.mean) for each in ranking] == [("minimax", 3.5), ("strolls", 3)]


def test_programs_see_the_goal_and_keep_all_but_an_episodes_memory():
    spec = """
        actions caller: low, high  actions dealer: low, high
        state round: 0..2  transition round = round + 1  until round == 2
        reward caller = dealer == high
        strategy fresh for dealer {
          memory n: 0..2 = round each episode
          play if n == 1 then high else low
          update { n += 1 }
        }
        strategy veteran for dealer {
          memory games = 0
          play if games >= 3 then high else low
          update { games += next(round) == 2 and continuation() == 0 }
        }
    """
    fresh, veteran = simulate(parse(spec), "uniform", steps=20, runs=2).results
    assert (fresh.reward.mean, list(fresh.regret)) == (1, ["best-response"])
    assert (veteran.reward.mean, list(veteran.regret)) == (pytest.approx(1.4), ["fixed-policies"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda game: simulate(game, "approach"), "`approach` promises a long-run average.*`until`"),
        (lambda game: simulate(game, baseline="bayes"), "`bayes` does not apply to a game with `until`"),
        (lambda game: gamelang.attack(game, "hedge"), "`attack` does not take a game with `until`"),
        (lambda game: gamelang.audit(game, "log.csv"), "`audit` does not take"),
        (lambda game: gamelang.fit(game, "log.csv", param="p"), "`fit` does not take"),
        (lambda _: simulate(parse(CORRIDOR.replace("== 3\n", ">= 0\n"))), "starts at its goal"),
        (lambda _: parse(CORRIDOR + "learner l { memory n = 0 each episode  play leave }"), "cannot restart"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(call, message):
    with pytest.raises(GamelangError, match=message):
        call(parse(CORRIDOR))


def test_an_agent_learns_across_episodes_and_can_be_saved(tmp_path):
    agent = gamelang.agent(parse(CORRIDOR), "q-learning")
    totals = []
    for episode in range(1500):
        at = 0
        totals.append(0)
        while at < 3:
            leaves = agent.act({"at": at}) == "leave"
            at = 3 if leaves else at + 1
            totals[-1] += 1.5 if leaves else 1
            agent.observe(reward=1.5 if leaves else 1, next_state={"at": at})
        if episode == 500:
            agent.save(tmp_path / "agent.npz")
            agent = gamelang.load_agent(tmp_path / "agent.npz")
    assert math.fsum(totals[-500:]) / 500 > 3.35
    with pytest.raises(gamelang.UsageError, match="play has ended when at = 3"):
        agent.act({"at": 3})


def test_an_agent_starts_its_steps_again_after_a_goal():
    agent = gamelang.agent(parse(CORRIDOR + "strategy early = if step == 0 then leave else stroll", horizon=5), "early")
    for _ in range(2):
        assert agent.act({"at": 0}) == "leave"
        agent.observe(next_state={"at": 3})
        agent = copy.deepcopy(agent)


@pytest.mark.parametrize("params", [{}, {"horizon": 5}])
def test_an_environment_terminates_in_the_goal_and_starts_again(params):
    env = gamelang.gym_env(parse(CORRIDOR, **params))
    assert (env.actions, env.action_space.n) == (("leave", "stroll"), 2)
    at = list(env.features).index("at")
    for seed in (0, None, None):
        observation, _ = env.reset(seed=seed)
        assert observation[at] == 0
        assert env.step(1)[1:4] == (1, False, False)
        observation, *rest, _ = env.step(0)
        assert (observation[at], *rest) == (3, 1.5, True, False)
        env = copy.deepcopy(env)


@pytest.mark.filterwarnings("ignore:.*is not available to")
def test_environments_pass_their_libraries_checks():
    check_env(gamelang.gym_env(parse(CORRIDOR), steps=7), skip_render_check=True)
    parallel_api_test(gamelang.parallel_env("route", steps=50), num_cycles=50)


def test_regret_allows_for_the_costs_that_a_play_was_spared_by_being_cut_off():
    game = gamelang.parse("""
        state home: bool
        actions p: go, stay
        transition home = bernoulli(if p == go then 1e-9 else 0)
        until home
        reward p = -1
    """)
    result = gamelang.simulate(game, ["minimax", "uniform"], steps=100, runs=4)
    optimal, other = result.results
    low, high = optimal.regret["best-response"].ci95
    assert low <= 0 <= high
    assert other.regret["best-response"].ci95[1] >= 1e9
    assert result.differences[0].regret["best-response"].ci95[1] >= 1e9
