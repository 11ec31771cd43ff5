"""What the tests of `attack` and of its searches share."""

import numpy as np
import pytest

import gamelang
from gamelang import Game
from gamelang.commands.attack import switching
from gamelang.commands.attack.trials import Trials
from gamelang.play.matches.options import Options
from gamelang.play.players import build

IDENTITY = Game.from_arrays(np.eye(2))


@pytest.fixture(autouse=True)
def brief_search(monkeypatch):
    """A small part of the real search."""
    monkeypatch.setattr(switching, "_MOST_STARTS", 6)
    monkeypatch.setattr(switching, "_MOST_CHANGES", 5)
    monkeypatch.setattr("gamelang.commands.attack.search._FINALISTS", 1)
    monkeypatch.setattr("gamelang.commands.attack.sequences._HISTORIES", 64)
    monkeypatch.setattr("gamelang.commands.attack.sequences._HISTORIES_IF_COSTLY", 16)


def attack(game, learner="regret-matching", steps=300, **more):
    return gamelang.attack(game, learner, steps=steps, **{"nodes": 1, "time_limit": 600, **more})


def trials_of(game, learner, steps, baseline="bayes", **more):
    options = Options(steps, baseline=baseline, **more)
    return Trials(game, build.player_factory(game, learner, 0, options.player_options(game)), options)
