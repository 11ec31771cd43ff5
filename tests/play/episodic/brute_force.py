"""Small random episodic games, with each program written again in Python, and answers by plain enumeration.

A history is a tuple of (state, P1's action, P2's action). A policy maps a history and a state to the probability of
each action, and a *mixture* is a list of (weight, policy).
"""

from functools import cache
from itertools import product

import numpy as np

import gamelang
from gamelang.model.dynamics import group_of_items

PROGRAMS = """
strategy leaning = {0: 0.2 + 0.3 * s + 0.1 * step, 1: 0.8 - 0.3 * s - 0.1 * step}
strategy echo = if step == 0 then {0: 0.4, 1: 0.6} else {last(other): 0.9, 1 - last(other): 0.1}
strategy cycling = (episode + step * s) % 3 % 2
strategy moody {
  memory angry = false each episode
  play if angry then 1 else {0: 0.75, 1: 0.25}
  update { if other == 1 { angry = bernoulli(0.6) } }
}
strategy drifting = {0: 1 / (episode + 2), 1: 1 - 1 / (episode + 2)}
strategy coin {
  memory side = {0: 0.3, 1: 0.7} each episode
  play side
}
"""


def leaning(game, seat, episode=0):
    return lambda history, state: _two(0.8 - 0.3 * game.valuation[state, 0] - 0.1 * len(history))


def echo(game, seat, episode=0):
    return lambda history, state: _two(0.1 + 0.8 * history[-1][2 - seat] if history else 0.6)


def cycling(game, seat, episode=0):
    return lambda history, state: _two((episode + len(history) * game.valuation[state, 0]) % 3 % 2)


def drifting(game, seat, episode=0):
    return lambda history, state: _two(1 - 1 / (episode + 2))


def moody(game, seat, episode=0):
    def policy(history, state):
        angry = 0.0  # the probability, by Bayes' rule
        for _, *actions in history:
            angry = angry / (angry + 0.25 * (1 - angry)) if actions[seat] else 0.0
            angry = 0.6 if actions[1 - seat] else angry
        return _two(angry + 0.25 * (1 - angry))

    return policy


def coin(game, seat, episode=0):
    return lambda history, state: _two(history[0][1 + seat] if history else 0.7)


def _two(second):
    return 1 - second, second


@cache
def random_game(seed, horizon=3, steered=True, programs=PROGRAMS):
    """Two states, either of which may be first, and two actions each. Everything depends on the step."""
    rng = np.random.default_rng(seed)
    shape = horizon, 2, 2, 2
    moves = rng.integers(1, 10, shape) / 10
    pays = rng.integers(-9, 10, shape)
    gets = rng.integers(10, size=shape)
    return gamelang.parse(f"""
        horizon = {horizon}
        state s: 0..1 = {{0: 0.35, 1: 0.65}}
        actions p1: 0..1
        actions p2: 0..1
        let moves = {moves.tolist()}
        let pays = {pays.tolist()}
        let gets = {gets.tolist()}
        chance up = bernoulli(moves[step][s][{"p1" if steered else 0}][p2])
        transition s = if up then 1 else 0
        reward p1 = pays[step][s][p1][p2]
        reward p2 = gets[step][s][p1][p2]
        {programs}
    """)


@cache
def _arrays(game):
    dynamics = game.dynamics
    moves = np.zeros((game.cells, game.states))
    np.add.at(moves, (group_of_items(dynamics.outcome_start), dynamics.successor), dynamics.probability)
    return moves.reshape(game.states, 2, 2, -1)


def value(game, first, second, seat=0):
    reward = game.reward_of(seat).mean.reshape(-1, 2, 2)

    def onward(history, state):
        total = 0.0
        for a, b in product(range(2), repeat=2):
            chance = first(history, state)[a] * second(history, state)[b]
            if chance:
                total += chance * reward[state, a, b]
                if len(history) + 1 < game.horizon:
                    row = _arrays(game)[state, a, b]
                    total += chance * sum(row[to] * onward((*history, (state, a, b)), to) for to in np.flatnonzero(row))
        return total

    return sum(game.start[state] * onward((), state) for state in np.flatnonzero(game.start))


def markov_values(game, mixture):
    """Of every deterministic Markov policy, with the first state's action changing slowest."""
    return np.array(
        [
            sum(
                weight * value(game, lambda _, state, table=table: _two(table[state]), each) for weight, each in mixture
            )
            for table in product(range(2), repeat=game.states)
        ]
    )


def best_general(game, mixture):
    reward = game.reward.mean.reshape(-1, 2, 2)

    def onward(history, state, weights):
        totals = [0.0, 0.0]
        for a, b in product(range(2), repeat=2):
            after = weights * [policy(history, state)[b] for _, policy in mixture]
            totals[a] += after.sum() * reward[state, a, b]
            if len(history) + 1 < game.horizon and after.any():
                row = _arrays(game)[state, a, b]
                totals[a] += sum(onward((*history, (state, a, b)), to, after * row[to]) for to in np.flatnonzero(row))
        return max(totals)

    weights = np.array([weight for weight, _ in mixture])
    return sum(onward((), state, weights * game.start[state]) for state in np.flatnonzero(game.start))


def best_of_every_table(game, mixture):
    """The same as `best_general` for two steps, by trying every policy that differs on the histories it can reach."""
    total = 0.0
    later = np.flatnonzero(game.step == 1).tolist()
    for first_state in np.flatnonzero(game.start):
        values = []
        for opening, *replies in product(range(2), repeat=1 + 2 * len(later)):

            def policy(history, state, opening=opening, replies=replies, first_state=first_state):
                if (history[0][0] if history else state) != first_state:
                    return 0, 0
                return _two(replies[2 * later.index(state) + history[0][2]] if history else opening)

            values.append(sum(weight * value(game, policy, each) for weight, each in mixture))
        total += max(values)
    return total
