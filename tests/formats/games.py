"""Random games with every feature and awkward names, and a way to compare games whatever their states' order."""

import itertools
import random
from collections import defaultdict

import numpy as np
import pytest

from gamelang.formats.registry import read_game, write_game
from gamelang.model.dynamics import group_starts, make_dynamics
from gamelang.model.game import PASS, Actions, Game, Quantity, Signal, Variable, format_label

WORDS = ["up", "down", "t", "if", "_", "max", "uniform", "row", "s", "outcome", "go-left", "é", "a b", "x;y", "1.5"]
WORDS += ['say "hi"', "=1+1", "-", "a\\", "#", "007", "日本", "'"]
NUMBERS = [0, 1, -1, 2, 1 / 3, -2 / 7, 0.1, 0.1 + 0.2, 1.234, 1e-9, 1e9, 1e22, -1.5e300, 5e-324, 2.0**63]


def labels(rng, count):
    return tuple(rng.sample(rng.choice([WORDS, WORDS, range(-2, 6)]), count))


def values(rng, count):
    pool = rng.choice([NUMBERS, NUMBERS[:2], [rng.gauss(0, 1) for _ in range(20)]])
    return np.array(rng.choices(pool, k=count), float)


def chances(rng, count):
    weights = np.array([rng.randint(1, 5) for _ in range(count)])
    return weights / weights.sum()


def random_matrix_game(seed, general_sum=False):
    rng = random.Random(seed)
    shape = rng.randint(1, 4), rng.choice([1, 2, 3, 4])
    reward = values(rng, shape[0] * shape[1]).reshape(shape)
    return Game.from_arrays(
        reward,
        opponent_reward=abs(reward) + 1 + abs(reward[::-1]) if general_sum else None,
        actions=[labels(rng, count) for count in shape],
        players=("row", "col"),
        title=rng.choice(WORDS) if general_sum else "",
    )


def random_game(seed):
    rng = random.Random(seed)
    domains = [rng.choice([range(-1, 2), (False, True), labels(rng, 2)]) for _ in range(rng.randint(0, 2))]
    codes = list(itertools.product(*(each if isinstance(each, range) else range(len(each)) for each in domains)))
    rng.shuffle(codes)
    states = len(codes)
    actions = tuple(_actions(rng, player, states) for player in ("row", "col"))
    rows, columns = ((each.menus >= 0).sum(axis=1)[each.menu_of] for each in actions)
    counts = [rng.randint(1, 3) for _ in range(rows @ columns)]
    first = group_starts(np.array(counts))
    successor = np.array(rng.choices(range(states), k=first[-1]))
    successor[first[group_starts(rows * columns)[:-1]]] = np.roll(np.arange(states), -1)  # so every state is reachable
    probability = np.concatenate([chances(rng, count) for count in counts])

    def quantity(least=-np.inf):
        if rng.random() < 0.7:
            return Quantity(np.maximum(least, values(rng, len(counts))))
        realised = np.maximum(least, values(rng, first[-1]))
        return Quantity(np.add.reduceat(realised * probability, first[:-1]), realised)

    start = np.eye(states)[0]
    if rng.random() < 0.3:
        marginals = [
            dict(zip(set(each), chances(rng, len(set(each))), strict=True)) for each in zip(*codes, strict=True)
        ]
        start = np.array([np.prod([each[code] for each, code in zip(marginals, row, strict=True)]) for row in codes])
    objective = rng.choice([{}, {}, {"discount": 0.9}, {"horizon": rng.randint(1, 3)}])
    signals = rng.choice([None, None, labels(rng, 2), (0.5, 1.5), (False, True)])
    game = Game(
        title=rng.choice(["", *WORDS]),
        actions=actions,
        variables=tuple(map(Variable, "sz", domains)),
        valuation=np.array(codes, np.int64).reshape(states, len(domains)),
        start=start,
        dynamics=make_dynamics(rows, columns, first, successor, probability),
        reward=quantity(),
        opponent_reward=quantity() if rng.random() < 0.3 else None,
        duration=quantity(0.5) if not objective and rng.random() < 0.4 else None,
        signal=signals and Signal(signals, np.array(rng.choices([0, 1], k=first[-1]))),
    )
    return game.with_objective(**objective)


def _actions(rng, player, states):
    names = labels(rng, rng.randint(1, 3))
    everything = tuple(range(len(names)))
    guarded = rng.random() < 0.5
    offered = [everything] + [
        tuple(i for i in everything if not guarded or rng.random() < 0.6) for _ in range(states - 1)
    ]
    if () in offered:
        names += (PASS,)
    menus = list(dict.fromkeys(offered))
    padded = [[*(menu or [len(everything)]), -1, -1][: len(everything)] for menu in menus]
    return Actions(player, names, np.array(padded), np.array([menus.index(each) for each in offered]))


def round_trip(game, path, **options):
    """Writes a game and reads it back. Returns the game that was read, and the notes from writing."""
    notes = write_game(game, path, **options)
    return read_game(path), notes


def assert_same(game, other):
    """Names and rewards must be equal. Probabilities, which the compiler adds and scales, may differ by rounding."""
    facts, probabilities = _describe(game)
    other_facts, other_probabilities = _describe(other)
    assert facts == other_facts
    assert probabilities == pytest.approx(other_probabilities, rel=1e-14, abs=0)


def _describe(game):
    """Returns a game's declarations, and the probability of each start and each outcome, all by name."""
    dynamics = game.dynamics
    names = [game.state_name(state) for state in range(game.states)]
    quantities = [each for each in (game.reward, game.opponent_reward, game.duration) if each]
    probabilities = defaultdict(float, {names[state]: game.start[state] for state in np.flatnonzero(game.start)})
    for state, name in enumerate(names):
        pairs = itertools.product(*(each.available(state) for each in game.actions))
        for cell, pair in enumerate(pairs, dynamics.cell_start[state]):
            for outcome in range(*dynamics.outcome_start[cell : cell + 2]):
                yields = [each.mean[cell] if each.realised is None else each.realised[outcome] for each in quantities]
                signal = game.signal and format_label(game.signal.labels[game.signal.index[outcome]])
                key = (name, *pair, names[dynamics.successor[outcome]], *yields, signal)
                probabilities[key] += dynamics.probability[outcome]
    actions = [[label for label in each.labels if label != PASS] for each in game.actions]
    variables = [(each.name, list(each.values)) for each in game.variables]
    facts = game.title, game.players, actions, variables, game.discount, game.horizon
    return (*facts, game.duration is None), dict(probabilities)
