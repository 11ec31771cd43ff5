"""Mutated files for the readers. For a long run: python -m tests.formats.fuzz CASES"""

import contextlib
import json
import logging
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse

import gamelang
from gamelang.formats import nfg, npz
from gamelang.formats.game_source import game_source
from gamelang.model.dynamics import group_of_items
from gamelang.support.errors import GamelangError, Source
from tests.formats.games import assert_same, random_game, random_matrix_game, round_trip

TOKENS = ["{", "}", '"', '""', ",", "\\", "0", "-1", "3", "1/0", "1e999", "nan", "9" * 30, "9" * 5000, "²", "\0", "\n"]
TOKENS += ["999999", '{ "" 1 2 }', "{ }", "1/" + "9" * 400, "9" * 400 + "/1", "\x1c", "٣"]
FIELDS = [None, True, -1, 0, 1, 2, 10**30, 2**63 - 1, 0.5, float("nan"), "", "\ud800", [], {}, [[]], ["a", "a"], [1]]
FIELDS += ["inf", "-inf", "nan"]
ROUTE = "state at: 0..2 actions p: walk, wait transition at = uniform(at..2) reward p = -1 until at == 2"
ROUTE_ENDS = ["", "else -inf", "discount = 0.5", "horizon = 2"]
NUMBERS = [-1, 0, 0.5, 1, 2, 99, 1e308, np.nan, np.inf, -np.inf]


def fuzz_nfg(cases, folder):
    """Counts the mutated files that were read and those that were refused. Any other result raises."""
    texts = []
    tally = Counter()
    for seed in range(12):
        round_trip(random_matrix_game(seed, True), folder / "seed.nfg", payoff_form=seed % 2 == 0)
        texts.append((folder / "seed.nfg").read_text("utf-8"))
    for case in range(cases):
        rng = random.Random(case)
        pieces = re.split(r'(\s+|")', rng.choice(texts))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(pieces) + 1)
            pieces[at : at + rng.choice([0, 1, 1, 1, 3, 999])] = rng.choices(TOKENS + pieces, k=rng.randint(0, 2))
        tally[_try_reading(lambda pieces=pieces: nfg.parse(Source("fuzz.nfg", "".join(pieces)))[0])] += 1
    return tally


def fuzz_npz(cases, folder):
    """As `fuzz_nfg`. A third of the files have damaged bytes, and the rest a wrong value in a sound archive."""
    path = folder / "fuzz.npz"
    seeds = []
    tally = Counter()
    for game in [*map(random_game, range(20)), *(gamelang.parse(f"{ROUTE} {end}") for end in ROUTE_ENDS * 2)]:
        npz.write(game, path)
        with np.load(path) as arrays:
            seeds.append((game, path.read_bytes(), dict(arrays)))
    for case in range(cases):
        rng = random.Random(case)
        game, packed, arrays = rng.choice(seeds)
        if case % 3:
            np.savez(path, **_with_a_wrong_value(rng, arrays))
        else:
            at = rng.randrange(len(packed))
            path.write_bytes(packed[:at] + rng.randbytes(rng.randint(0, 2)) + packed[at + rng.choice([1, 2, 9999]) :])
            with contextlib.suppress(GamelangError):
                assert_same(npz.read(path)[0], game)  # checksums catch any change that matters
        tally[_try_reading(lambda: npz.read(path)[0])] += 1
    return tally


def _with_a_wrong_value(rng, arrays):
    name = rng.choice([*arrays, "header", "header"])
    array = arrays[name].copy()
    if name == "header":
        header = json.loads(array.item())
        parent = header
        key = rng.choice(list(header))
        while isinstance(parent[key], list | dict) and parent[key] and rng.random() < 0.7:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = rng.choice(FIELDS)
        array = np.array(json.dumps(header).encode())
    elif array.size and rng.random() < 0.7:
        extremes = [np.iinfo(array.dtype).max, -(2**31)] if array.dtype.kind == "i" else [np.nan, np.inf, 1e308]
        array.flat[rng.randrange(array.size)] = rng.choice([-2, -1, 0, 1, 2, 3, array.size, *extremes])
    else:
        array = rng.choice([array[:-1], array[:0], array[None], array.T, array[::-1], array.astype(object), None])
    return {key: value for key, value in {**arrays, name: array}.items() if value is not None}


def fuzz_mdp(cases):
    """As `fuzz_nfg`, for `Game.from_mdp` with one wrong argument."""
    tally = Counter()
    for case in range(cases):
        rng = random.Random(case)
        arguments = _mdp_arguments(rng)
        name = rng.choice([*arguments, "discount", "horizon", "layout", "actions", "states", "terminal", "title"])
        arguments[name] = _spoiled(rng, arguments.get(name))
        if name != "transition" and "s_indices" in arguments and rng.random() < 0.5:
            arguments["transition"] = sparse.csr_array(arguments["transition"])
        tally[_try_reading(lambda arguments=arguments: gamelang.Game.from_mdp(**arguments))] += 1
    return tally


def _mdp_arguments(rng):
    """The arguments for a sound MDP, in one of its layouts."""
    states = rng.randint(1, 4)
    actions = rng.randint(1, 3)
    numbers = np.random.default_rng(rng.randrange(1000))
    transition = numbers.dirichlet(np.ones(states), (states, actions))
    reward = numbers.normal(size=(states, actions))
    state, action = np.divmod(np.arange(reward.size), actions)
    layouts = [
        {"transition": transition, "reward": reward, "layout": "sas"},
        {"transition": transition, "reward": numbers.normal(size=transition.shape), "layout": "sas"},
        {"transition": transition.swapaxes(0, 1), "reward": reward, "layout": "ass"},
        {"transition": list(map(sparse.csr_array, transition.swapaxes(0, 1))), "reward": reward[:, 0]},
        {"transition": transition[state, action], "reward": reward.ravel(), "s_indices": state, "a_indices": action},
    ]
    ends = [{}, {"discount": 0.9}, {"horizon": 2}, {"terminal": np.array([states - 1])}]
    return {**rng.choice(layouts), **rng.choice(ends), "start": np.eye(states)[0]}


def _spoiled(rng, value):
    if not isinstance(value, np.ndarray) or rng.random() < 0.2:
        return rng.choice(FIELDS)
    if rng.random() < 0.5:
        return rng.choice([value[:-1], value[:0], value[None], value.T, value.astype(str), value > 0, value + 0j])
    value = value.astype(float)
    value.flat[rng.randrange(value.size)] = rng.choice(NUMBERS)
    return value


def _try_reading(read):
    try:
        game = read()
    except GamelangError as error:
        assert error.render().replace("\n", "").isprintable()
        return "refused"
    dynamics = game.dynamics
    assert np.allclose(np.bincount(group_of_items(dynamics.outcome_start), dynamics.probability, game.cells), 1)
    assert 0 <= dynamics.successor.min() <= dynamics.successor.max() < game.states
    assert game.cells == dynamics.cell_start[-1]
    assert np.isfinite(game.reward.mean).all()
    if game.cells < 1000:
        assert game_source(game)[0].encode()  # visits every label and index
    return "read"


if __name__ == "__main__":
    logging.disable()  # notices would bury the faults
    with tempfile.TemporaryDirectory() as scratch:
        print(".nfg", fuzz_nfg(int(sys.argv[1]), Path(scratch)))
        print(".npz", fuzz_npz(int(sys.argv[1]) // 10, Path(scratch)))
    print("from_mdp", fuzz_mdp(int(sys.argv[1]) // 4))
