"""Times `op-exp3` beside a vectorised NumPy version."""

from functools import partial

import numpy as np

from benchmarks.timing import timed
from gamelang.model.dynamics import group_of_items
from gamelang.play.engine.match import Conditions, play
from gamelang.play.engine.totals import Totals
from gamelang.play.players.build import player_factory
from gamelang.play.players.options import PlayerOptions
from tests.play.episodic.games import random_game

EPISODES = 10_000


def numpy_op_exp3(game, opponent, episodes, rate=0.5, bonus=0.4):
    """The mean reward. Every step has the same states, and the opponent is a Markov policy [step, state, action].

    It shares values between policies that agree on the later steps, and evaluates only the episode's first state, as
    ours does. It is spared the work of tuning the rate.
    """
    rng, (horizon, states, answers), dynamics = np.random.default_rng(0), opponent.shape, game.dynamics
    reward = game.reward.mean.reshape(horizon, states, -1, answers)
    actions, moves = reward.shape[2], np.zeros((*reward.shape, states))
    np.add.at(
        moves.reshape(-1, states),
        (group_of_items(dynamics.outcome_start), dynamics.successor % states),
        dynamics.probability,
    )
    moves, answering, counts = moves.cumsum(axis=-1), opponent.cumsum(axis=-1), np.zeros(moves.shape)
    rules = np.indices((actions,) * states).reshape(states, -1)
    totals, earned = np.zeros(rules.shape[1] ** horizon), 0.0
    for _ in range(episodes):
        # The floor spares NumPy its slow path for underflow, and a draw in two stages spares it one long sum.
        weights = np.exp(np.maximum(rate * (totals - totals.max()), -50)).reshape(rules.shape[1], -1)
        chunk = np.searchsorted(sums := weights.sum(axis=1).cumsum(), rng.random() * sums[-1])
        pick = weights.shape[1] * chunk + np.searchsorted(sums := weights[chunk].cumsum(), rng.random() * sums[-1])
        first = state = rng.integers(states)
        for step, rule in enumerate(np.unravel_index(pick, (rules.shape[1],) * horizon)):
            cell = step, state, rules[state, rule], np.searchsorted(answering[step, state, :-1], rng.random())
            earned, state = earned + reward[cell], np.searchsorted(moves[cell][:-1], rng.random())
            counts[cell][state] += 1
        visits = np.maximum(counts.sum(axis=-1, keepdims=True), 1e-9)
        values = np.zeros((states, 1))
        for step in reversed(range(horizon)):
            here, left = slice(None) if step else slice(first, first + 1), horizon - 1 - step
            later = (counts[step, here] / visits[step, here]) @ values + bonus * left / np.sqrt(visits[step, here])
            worth = (opponent[step, here, None, None] @ (reward[step, here, ..., None] + np.minimum(later, left)))[
                :, :, 0
            ]
            values = worth[np.arange(len(worth))[:, None], rules[here]].reshape(len(worth), -1)
        totals += values[0]
    return earned / episodes


def comparisons():
    for states, horizon, episodes in ((4, 4, EPISODES), (2, 3, EPISODES)):
        game = random_game(7, states, horizon, random_start=True)
        pair = player_factory(game, "op-exp3", 0, PlayerOptions(episodes * horizon)), player_factory(game, "fixed", 1)

        def ours(episodes=episodes, game=game, pair=pair):
            record = play(game, pair, [Totals()], [episodes * game.horizon], Conditions(runs=1))
            return record.readings[0]["reward"].item() / episodes

        ours(1)
        opponent = pair[1].stationary().reshape(horizon, states, -1)
        our_seconds, our_reward = timed(ours)
        peer_seconds, peer_reward = timed(partial(numpy_op_exp3, game, opponent, episodes))
        assert abs(our_reward - peer_reward) < 0.05, (our_reward, peer_reward)
        yield f"op-exp3, {2**game.states:,} policies, {episodes:,} episodes", "NumPy", our_seconds, peer_seconds
