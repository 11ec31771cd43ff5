"""One `act` and `observe` of an agent, beside the same rule in plain NumPy and the bandits of River and MABWiser.

Every side plays the same recorded rewards, one decision at a time, and must end up on the best arm.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from river import bandit

import gamelang
from benchmarks.timing import Comparison, timed

STAGES = 20_000

Rewards = list[list[float]]  # [stage][arm]


def agent_bandit(agent: gamelang.Agent, rewards: Rewards) -> list[int]:
    arms = []
    for row in rewards:
        arm = agent.act()
        agent.observe(reward=row[arm])
        arms.append(arm)
    return arms


def numpy_exp3(rewards: Rewards) -> list[int]:
    """The rule of `exp3`. It draws by `searchsorted`, which is several times as fast as `Generator.choice`."""
    count = len(rewards[0])
    loss = np.zeros(count)
    draw = np.random.default_rng(0).random
    first_pace = float(np.sqrt(np.log(count) / count))
    arms = []
    for time, row in enumerate(rewards):
        pace = first_pace / (time + 1) ** 0.5
        weights = np.exp(pace * (loss.min() - loss))
        sums = weights.cumsum()
        arm = sums.searchsorted(draw() * sums[-1])
        loss[arm] += (1 - row[arm]) / (weights[arm] / sums[-1] + pace / 2)
        arms.append(arm)
    return arms


def river_bandit(make_policy: Callable[[], bandit.base.Policy], rewards: Rewards) -> list[int]:
    policy = make_policy()
    choices = list(range(len(rewards[0])))
    arms = []
    for row in rewards:
        arm = policy.pull(choices)
        policy.update(arm, row[arm])
        arms.append(arm)
    return arms


def mabwiser_bandit(rewards: Rewards) -> list[int]:
    choices = list(range(len(rewards[0])))
    policy = MAB(choices, LearningPolicy.EpsilonGreedy(0.1), seed=0)
    policy.fit(choices, rewards[0])
    arms = []
    for row in rewards:
        arm = policy.predict()
        policy.partial_fit([arm], [row[arm]])
        arms.append(arm)
    return arms


GREEDY = """
param arms = 2
actions player: 0..arms - 1
reward player = player / (arms - 1)

learner greedy {
  memory mean[a in actions(me)] = 0.0
  memory pulls[a in actions(me)] = 0
  play {uniform(actions(me)): 0.1, argmax(mean[a] for a in actions(me)): 0.9}
  update {
    pulls[me] += 1
    mean[me] += (reward - mean[me]) / pulls[me]
  }
}
"""


def seconds_a_stage(play: Callable[[Rewards], list[int]], rewards: Rewards) -> float:
    seconds, arms = timed(partial(play, rewards))
    assert np.bincount(arms[len(arms) // 2 :]).argmax() == len(rewards[0]) - 1
    return seconds / len(rewards)


def bandit_comparisons(count: int) -> Iterator[Comparison]:
    means = np.append(np.linspace(0.1, 0.5, count - 1), 0.9)
    rewards = (np.random.default_rng(0).random((STAGES, count)) < means).astype(float).tolist()
    game = gamelang.parse(GREEDY, arms=count)

    work = f"Exp3, {count} arms, a decision"
    ours = seconds_a_stage(partial(agent_bandit, gamelang.agent(game, "exp3")), rewards)
    yield work, "NumPy", ours, seconds_a_stage(numpy_exp3, rewards)
    river_exp3 = partial(bandit.Exp3, gamma=0.1, seed=0)
    yield work, "River", ours, seconds_a_stage(partial(river_bandit, river_exp3), rewards)

    work = f"ε-greedy, {count} arms, a decision"
    ours = seconds_a_stage(partial(agent_bandit, gamelang.agent(game, "greedy")), rewards)
    river_greedy = partial(bandit.EpsilonGreedy, epsilon=0.1, seed=0)
    yield work, "River", ours, seconds_a_stage(partial(river_bandit, river_greedy), rewards)
    yield work, "MABWiser", ours, seconds_a_stage(mabwiser_bandit, rewards[:2000])


def hedge_comparison() -> Comparison:
    """Hedge with a memory for each state of a queue. Both sides see the same stages, so they end with the same mix."""
    game = gamelang.load("admission")
    generator = np.random.default_rng(0)
    queues = generator.integers(10, size=STAGES).tolist()
    servers = generator.integers(2, size=STAGES).tolist()
    state_of = {game.assignment(state)["queue"]: state for state in range(game.states)}
    payoff = gamelang.Seat(game, 0, STAGES).payoff[[state_of[queue] for queue in range(10)]]
    rate = 0.001
    sharpness = rate / np.ptp(game.reward.bounds)
    fresh_agents = [gamelang.agent(game, f"hedge(rate={rate})") for _ in range(50)]

    def with_agent() -> float:
        agent = fresh_agents.pop()
        labels = game.actions[1].labels
        for queue, server in zip(queues, servers, strict=True):
            agent.act({"queue": queue})
            agent.observe(other=labels[server])
        agent.act({"queue": 0})
        return agent.probabilities()["admit"]

    def with_numpy() -> float:
        scores = list(np.zeros((10, 2)))
        gains = [list(sharpness * table.T) for table in payoff]
        draw = np.random.default_rng(0).random
        for queue, server in zip(queues, servers, strict=True):
            score = scores[queue]
            sums = np.exp(score - score.max()).cumsum()
            sums.searchsorted(draw() * sums[-1])
            score += gains[queue][server]
        return np.exp(scores[0][1]) / np.exp(scores[0]).sum()

    ours, our_mix = timed(with_agent)
    theirs, their_mix = timed(with_numpy)
    assert abs(our_mix - their_mix) < 1e-9
    return "Hedge in a queue, a decision", "NumPy", ours / STAGES, theirs / STAGES


def comparisons() -> Iterator[Comparison]:
    for count in (3, 20):
        yield from bandit_comparisons(count)
    yield hedge_comparison()
