"""Checks scores against the Axelrod library, and times matches and a whole tournament beside it.

It needs the dependency group `peers`. If Axelrod is in another environment, set AXELROD_PYTHON to that one's Python.
Times are processor time, with bytecode and kernels already cached.
"""

import json
import os
import resource
import runpy
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SCORES = runpy.run_path(str(Path(__file__).parent.parent / "tests/specs/axelrod_scores.py"))
PEER_PYTHON = os.environ.get("AXELROD_PYTHON", sys.executable)
TURNS, REPETITIONS, NOISE = 200, 10, 0.05
MATCH_TURNS, MATCH_RUNS = 100_000, 1024
AUTOMATA = SCORES["random_automata"](30, seed=1)
FAMILY_SIZES = (10, 30, 100)
PERIODIC = """
param members = 10
actions row: heads, tails
actions col: heads, tails
reward row = [[1, -1], [-1, 1]]
family every(k in 1..members) = if t % k == 0 then tails else heads
"""


def comparisons() -> Iterator[tuple[str, str | None, float, float | None]]:
    """The work, the peer, our seconds and the peer's."""
    import gamelang

    peer = json.loads(_run(PEER_PYTHON, __file__, "--matches")[1])
    name, game = f"Axelrod {peer['axelrod']}", gamelang.parse(SCORES["spec_with"](AUTOMATA))
    matches = gamelang.tournament(game, list(peer["scores"]), steps=SCORES["TURNS"], runs=1).matches
    theirs = [score for row in peer["scores"].values() for score in row]
    if [round(each.reward.mean * SCORES["TURNS"]) for each in matches] != theirs:
        raise AssertionError(f"some of the {len(theirs)} scores differ from those of {name}")

    def play() -> float:
        began = time.process_time()
        options = {"steps": MATCH_TURNS, "runs": MATCH_RUNS, "noise": NOISE, "jobs": 1, "baseline": "none"}
        gamelang.simulate(game, "machine_0", "machine_1", **options)
        return time.process_time() - began

    work = f"{MATCH_TURNS:,} noisy turns of two automata, in each of {MATCH_RUNS:,} runs (the peer's scaled from one)"
    yield work, name, min(play() for _ in range(2)), peer["seconds"] * MATCH_RUNS

    options = f"--steps {TURNS} --runs {REPETITIONS} --noise {NOISE} --jobs 1".split()
    ours, (whole, playing) = _gamelang("tournament", *options), _run(PEER_PYTHON, __file__, "--tournament")
    yield "a noisy round robin of 20, as a whole process", name, ours, whole
    yield "the same, with the peer's import left out", name, ours, float(playing)
    yield "`check` of those 20 programs, as a whole process", None, _gamelang("check"), None
    yield "their tournament with default options, as a whole process", None, _gamelang("tournament"), None

    for members in FAMILY_SIZES:
        for steps, runs in ((200, 10), (10_000, 64)):
            work = f"{members**2:,} matches within a family of periodic strategies, {runs} runs of {steps:,} stages"
            yield work, None, _family_tournament(members, steps, runs), None


def _family_tournament(members: int, steps: int, runs: int) -> float:
    import gamelang

    game = gamelang.parse(PERIODIC, members=members)
    began = time.process_time()
    gamelang.tournament(game, "every", steps=steps, runs=runs, jobs=1)
    return time.process_time() - began


def _gamelang(command: str, *options: str) -> float:
    return min(_run(sys.executable, "-m", "gamelang", command, "prisoners-dilemma", *options)[0] for _ in range(3))


def _run(*command: str) -> tuple[float, str]:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, output = used(), subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return used() - before, output


def _peer_matches() -> dict[str, Any]:
    import axelrod

    players = [SCORES["axelrod_machine"](AUTOMATA[name]) for name in ("machine_0", "machine_1")]
    began = time.process_time()
    axelrod.Match(players, turns=MATCH_TURNS, noise=NOISE, seed=0).play()
    return {"seconds": time.process_time() - began, **SCORES["recorded"](AUTOMATA)}


def _peer_tournament() -> float:
    """It plays each pair in one order only: 210 matches to our 400."""
    import axelrod

    began = time.process_time()
    players = [
        getattr(axelrod, name)() for name in [*SCORES["NAMES"].values(), *SCORES["MEMORY_ONE"].values(), "Random"]
    ]
    axelrod.Tournament(players, turns=TURNS, repetitions=REPETITIONS, noise=NOISE, seed=0).play(progress_bar=False)
    return time.process_time() - began


if __name__ == "__main__":  # the peer's side, in a process of its own
    print(json.dumps({"--matches": _peer_matches, "--tournament": _peer_tournament}[sys.argv[1]]()))
