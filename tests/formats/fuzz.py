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

from gamelang.formats import nfg, npz
from gamelang.formats.game_source import game_source
from gamelang.model.dynamics import group_of_items
from gamelang.support.errors import GamelangError, Source
from tests.formats.games import assert_same, random_game, random_matrix_game, round_trip

TOKENS = ["{", "}", '"', '""', ",", "\\", "0", "-1", "3", "1/0", "1e999", "nan", "9" * 30, "9" * 5000, "²", "\0", "\n"]
TOKENS += ["999999", '{ "" 1 2 }', "{ }", "1/" + "9" * 400, "9" * 400 + "/1", "\x1c", "٣"]
FIELDS = [None, True, -1, 0, 1, 2, 10**30, 2**63 - 1, 0.5, float("nan"), "", "\ud800", [], {}, [[]], ["a", "a"], [1]]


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
    for seed in range(20):
        npz.write(random_game(seed), path)
        with np.load(path) as arrays:
            seeds.append((random_game(seed), path.read_bytes(), dict(arrays)))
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
        extremes = [np.nan, np.inf, 1e308] if array.dtype == float else [np.iinfo(array.dtype).max, -(2**31)]
        array.flat[rng.randrange(array.size)] = rng.choice([-2, -1, 0, 1, 2, 3, array.size, *extremes])
    else:
        array = rng.choice([array[:-1], array[:0], array[None], array.T, array[::-1], array.astype(object), None])
    return {key: value for key, value in {**arrays, name: array}.items() if value is not None}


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
