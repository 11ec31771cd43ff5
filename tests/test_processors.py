"""The same seed gives the same numbers whatever processor the code is built for."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

# Prints what is most sensitive to rounding: the last bits of weights, and bandit learners, which amplify them.
PLAY = """
import hashlib, os
import numpy as np
from llvmlite import binding

if processor := os.environ.get("NUMBA_CPU_NAME"):
    binding.get_host_cpu_name = lambda: processor
    binding.get_host_cpu_features = lambda: binding.FeatureMap(sse2=True)

import gamelang
from gamelang.play.episodic.hedge import Hedges
from tests.playing import block

rng = np.random.default_rng(0)
game = gamelang.parse('''
    actions a: 1..37
    actions b: 1..37
    reward a = (a * 7 + b * b) % 11 / 11
    strategy some for b {
      memory n = 1
      play softmax(k: k * n / 1000 for k in 1..37 if k % 5 != 0)
      update { n += 1 }
    }
''')
for pair in (["exp3", "exp3"], ["hedge", "some"], ["regret-matching", "hedge"]):
    print(gamelang.simulate(game, *pair, steps=500, runs=2, baseline="none").results[0].reward)
for learner in ("thompson-sampling", "follow-the-perturbed-leader", "tsallis-inf", "projected-gradient", "fixed-share"):
    played = block(game, learner, "some", range(2))
    played.play_until(200)
    print(hashlib.sha256(played.players[0].memory()[0].tobytes()).hexdigest())
print(gamelang.simulate("rock-paper-scissors", "exp3", "exp3", steps=100_000, runs=2).results[0].reward)

hedges = Hedges(np.ones(1, np.uint64), np.array([0, 5, 700]), 0.3, np.zeros((1, 2), np.int64))
for _ in range(20):
    hedges.scores[:] = rng.random(700)
    hedges.step(0)()
print(hashlib.sha256(b"".join(each.tobytes() for each in hedges.memory)).hexdigest())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for the first x86-64 processors")
def test_a_processor_without_fma_or_wide_vectors_gives_the_same_numbers():
    def play_with(**settings):
        command = [sys.executable, "-c", PLAY]
        environment = {**os.environ, **settings}
        root = Path(__file__).parent.parent  # for the import from `tests`
        return subprocess.run(command, env=environment, cwd=root, stdout=subprocess.PIPE, check=True).stdout

    without_fma = {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": "+sse2",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2",
    }
    assert play_with(**without_fma).splitlines() == play_with().splitlines()
